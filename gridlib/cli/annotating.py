"""What `tag` and `note` share."""

import reprlib
import time
from collections.abc import Sequence

from ..errors import UsageError
from ..experiment.core import Experiment
from ..shepherd.lookup import sigs_named
from ..shepherd.observe.users import this_user
from ..store.layout import Store
from ..store.xp.annotations import Annotation, annotate, take_back
from ..text import count, one_line, some
from .console import Console
from .flags.parser import Flags, Parser
from .stored import TARGET_HELP, find_anywhere, open_store

ALL = "*"
SHORTEST_SIG = 6
"""A shorter text may begin a signature, or be a job's id, by chance."""


def add_target_arguments(parser: Parser) -> None:
    parser.add_argument("xps", nargs="*", help=f"{TARGET_HELP}; or patterns, as for find")
    parser.add_argument("--remove", action="store_true", help=f"take it back; '{ALL}' takes all")


def change_annotations(kind: str, texts: Sequence[str], flags: Flags, console: Console) -> None:
    workspace = open_store(console.settings)
    store = workspace.store
    advice = f"Give the {kind} first, as one word, and then the XPs: gridlib {kind} 'TEXT' XP..."
    if not flags.xps or (not flags.remove and _is_misplaced(store, texts[0], flags.xps)):
        raise UsageError(advice)
    with workspace.lock():  # So `gc` and `prune` see a tag, or have ended before it.
        xps = _targets(store, flags.xps, advice)
        changed = {
            xp.sig: xp for xp in xps for text in texts if _change(xp, kind, text, flags.remove)
        }
    verb = "Took the {} from" if flags.remove else "Put the {} on"
    what = f"{kind} {reprlib.repr(', '.join(texts))}"
    lines = [f"{verb.format(what)} {count(len(changed))}{':' if changed else '.'}"]
    lines += [one_line(f"  {sig}  {xp.name or '(defaults)'}") for sig, xp in changed.items()]
    console.view.say(some(lines, 21, "\n"))
    if len(changed) < len(xps):
        had = "did not have it" if flags.remove else "had it already"
        console.view.say(f"{count(len(xps) - len(changed))} {had}.")
    console.report(matched=[xp.sig for xp in xps], changed=list(changed))


def _change(xp: Experiment, kind: str, text: str, removes: bool) -> bool:
    """False if there was nothing to do."""
    if removes:
        return take_back(xp.files, kind, None if text == ALL else text)
    return annotate(xp.files, Annotation(kind, text, this_user(), time.time()))


def _is_misplaced(store: Store, text: str, words: Sequence[str]) -> bool:
    """Whether the text is what names the XPs, since it comes last or was forgotten."""
    is_followed_by_xps = words[0] in store.grid_names() or sigs_named(store, words[0])
    if text in store.grid_names():
        return not is_followed_by_xps
    return len(text) >= SHORTEST_SIG and bool(sigs_named(store, text))


def _targets(store: Store, words: Sequence[str], advice: str) -> list[Experiment]:
    try:
        xps = [status.xp for status in find_anywhere(store, words) if status.xp.files.exists()]
    except UsageError as error:
        raise UsageError(f"{error}\n{advice}") from None
    if not xps:
        raise UsageError(f"No XP matches: {' '.join(words)}\n{advice}")
    return xps
