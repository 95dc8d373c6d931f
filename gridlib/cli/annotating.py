"""What `tag` and `note` share."""

import time
from collections.abc import Sequence

from ..errors import UsageError
from ..shepherd.lookup import matching_xps, sigs_named, stored_xps
from ..shepherd.observe.users import this_user
from ..status.status import Status
from ..store.layout import Store
from ..store.xp.annotations import Annotation, annotate, take_back
from ..text import count, one_line, some
from .console import Console
from .flags.parser import Flags, Parser
from .stored import TARGET_HELP, find_xps, open_store

ALL = "*"


def add_target_arguments(parser: Parser) -> None:
    parser.add_argument("xps", nargs="*", help=f"{TARGET_HELP}; or patterns, as for find")
    parser.add_argument("--remove", action="store_true", help=f"take it back; '{ALL}' takes all")


def change_annotations(kind: str, texts: Sequence[str], flags: Flags, console: Console) -> None:
    workspace = open_store(console.settings)
    store = workspace.store
    if not flags.xps or (not flags.remove and _is_swapped(store, texts[0], flags.xps)):
        raise UsageError(f"Give the {kind} first, and then the XPs: gridlib {kind} TEXT XP...")
    changed = {}
    with workspace.lock():  # So `gc` and `prune` see a tag, or have ended before it.
        xps = [status.xp for status in _targets(store, flags.xps) if status.xp.files.exists()]
        if not xps:
            raise UsageError(f"No XP matches: {' '.join(flags.xps)}")
        for xp in xps:
            for text in texts:
                if flags.remove:
                    is_changed = take_back(xp.files, kind, None if text == ALL else text)
                else:
                    is_changed = annotate(
                        xp.files, Annotation(kind, text, this_user(), time.time())
                    )
                if is_changed:
                    changed[xp.sig] = xp
    verb = "Took the {} from" if flags.remove else "Put the {} on"
    lines = [f"{verb.format(kind)} {count(len(changed))}{':' if changed else '.'}"]
    lines += [one_line(f"  {sig}  {xp.name or '(defaults)'}") for sig, xp in changed.items()]
    console.view.say(some(lines, 21, "\n"))
    if len(changed) < len(xps):
        had = "did not have it" if flags.remove else "had it already"
        console.view.say(f"{count(len(xps) - len(changed))} {had}.")
    console.report(matched=[xp.sig for xp in xps], changed=list(changed))


def _is_swapped(store: Store, text: str, words: Sequence[str]) -> bool:
    def names_xps(word: str) -> bool:
        return word in store.grid_names() or bool(sigs_named(store, word))

    return names_xps(text) and not (names_xps(words[0]) or _is_a_comparison(words[0]))


def _is_a_comparison(word: str) -> bool:
    return any(sign in word for sign in "=<>")


def _targets(store: Store, words: Sequence[str]) -> list[Status]:
    if words[0] in store.grid_names() or not _is_a_comparison(words[0]):
        return find_xps(store, words)
    return matching_xps(stored_xps(store), words)
