"""Print XPs' arguments as a short text, from which `gridlib import` recreates their signatures.

The text also has the XPs that those need.
"""

import graphlib
import re
from pathlib import Path

from ...errors import UsageError
from ...experiment.core import SIG_LENGTH, Experiment, stored_xp
from ...experiment.tags import MAIN
from ...secrets import secrets_in
from ...settings import Settings
from ...store.exchange import Exported, pack
from ..console import Console, stdout_reserved
from ..flags.parser import Flags, Parser
from ..project import choose_xp, open_main
from ..stored import find_anywhere, open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "sigs", nargs="+", help="signatures or their starts; or a grid and patterns"
    )


def run(flags: Flags, console: Console) -> None:
    with stdout_reserved():
        xps = _with_inputs(_named(console.settings, flags.sigs))
    if not xps:
        raise UsageError("No XP matches, so there is nothing to export.")
    for xp in xps:
        if secrets_in(xp.words):
            raise UsageError(
                f"XP {xp.sig} has a secret among its arguments, which the text would give away. "
                "Let the program take the secret from the environment."
            )
    text = pack([_exported(xp, console.settings) for xp in xps])
    print(text)
    console.report(text=text, sigs=[xp.sig for xp in xps])


def _named(settings: Settings, words: list[str]) -> list[Experiment]:
    try:
        return [status.xp for status in find_anywhere(open_store(settings).store, words)]
    except UsageError:
        if not all(re.fullmatch("[0-9a-f]+", Path(word).name) for word in words):
            raise
    # Only the main knows a store of its own, and its team's `shared` folder.
    return [choose_xp(open_main(settings, [], sig)[0], sig, []) for sig in words]


def _exported(xp: Experiment, settings: Settings) -> Exported:
    module = xp.main_name.partition(":")[0]
    is_the_projects = not module or f".{module}".endswith(f".{settings.main_module}")
    if is_the_projects and MAIN not in xp.config:
        return Exported(xp.words)
    return Exported(xp.words, xp.config.get(MAIN), module, xp.digest[:SIG_LENGTH])


def _with_inputs(xps: list[Experiment]) -> list[Experiment]:
    """Each comes after all that it needs."""
    known = {xp.sig: xp for xp in xps}
    needs = {}
    left = list(xps)
    while left:
        xp = left.pop(0)
        needs[xp.sig] = xp.inputs
        for sig in set(xp.inputs) - known.keys():
            record = xp.store.xp(sig).read_record()
            if not record:
                raise UsageError(f"XP {xp.sig} needs XP {sig}, which is not in the store.")
            known[sig] = stored_xp(xp.store, sig, record)
            left.append(known[sig])
    return [known[sig] for sig in graphlib.TopologicalSorter(needs).static_order()]
