"""Show what differs between two XPs in config, code and final metrics.

With one XP, compare it with the working tree. Name XPs by their signatures or job ids, or by a
grid and rows: gridlib diff mygrid 0 3
"""

import sys
from collections.abc import Iterator
from typing import Any

from ...errors import UsageError
from ...settings import Settings
from ...shepherd.lookup import stored_name
from ...status.refresh import refresh_to_show
from ...tables.assemble.builder import lone_row
from ...tables.differences import changed_values, code_diff, side_of, working_tree_side
from ...text import one_line, summarize
from ..console import Console, say, stdout_reserved
from ..flags.parser import Flags, Parser
from ..project import NoMain, choose_xp, open_main
from ..stored import find_xp, open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("xps", nargs="+", metavar="XP", help="one XP or two")


def run(flags: Flags, console: Console) -> None:
    workspace = open_store(console.settings)
    store = workspace.store
    grid = flags.xps[:1] if stored_name(store, flags.xps[0]) in store.grid_names() else []
    words = flags.xps[len(grid) :]
    if len(words) > 2:
        raise UsageError("`diff` takes one XP or two. See: gridlib diff --help")
    named = [find_xp(store, [*grid, word]) for word in words] or [find_xp(store, grid)]
    statuses = refresh_to_show(workspace, named)[0]
    rows = list(map(lone_row, statuses))
    left = side_of(statuses[0], rows[0])
    if rows[1:]:
        right = side_of(statuses[1], rows[1])
    else:
        record = statuses[0].facts.record
        left = left._replace(config=record.config | record.kept if record else None)
        right = working_tree_side(statuses[0], _config_today(left.name, console.settings))
    code = []
    for row in rows:
        code += [f"{row.sig} went on from results of code {old}." for old in row.earlier_code]
    parts = {
        "config": changed_values(left.config, right.config),
        "code": [*code, *code_diff(left, right)],
        "metrics": changed_values(left.metrics, right.metrics),
    }
    console.report(a=left.name, b=right.name, **parts)
    if not flags.json:
        say("\n".join([f"{left.name} -> {right.name}", *_lines(parts)]))


def _config_today(sig: str, settings: Settings) -> dict[str, Any] | None:
    """What its arguments give with today's defaults."""
    try:
        with stdout_reserved():
            return choose_xp(open_main(settings, [], sig)[0], sig, []).config
    except Exception as error:  # The code may be broken, which is when a diff is wanted most.
        if not isinstance(error, NoMain):
            print(f"The config is not compared: {summarize(error)}", file=sys.stderr)
        return None


def _lines(parts: dict[str, Any]) -> Iterator[str]:
    for title, part in parts.items():
        if part is not None:
            yield f"\n{title.capitalize()}{'' if part else ': the same'}"
        if isinstance(part, dict):
            width = max(map(len, part), default=0)
            for key, pair in part.items():
                old, new = (repr(pair[name]) if name in pair else "(none)" for name in "ab")
                yield one_line(f"  {key:{width}}  {old} -> {new}")
        elif part:
            yield from part
