"""What programs may rely on is listed in surface.txt. Its lines may be added to, and never changed.

`python -m tests.promises.test_surface` prints the present list.
"""

import dataclasses
import enum
import inspect
from pathlib import Path

import gridlib
from gridlib import compat, distrib, sweep
from gridlib.cli.commands import COMMANDS, command_parser
from gridlib.compat import spellings
from gridlib.settings.checks import CHOICES, KINDS, OF_A_HOST

MADE_BY_GRIDLIB = ("XP", "Launcher", "Link", "Main", "PlanSummary", "Results", "Sheep", "Trials")
MADE_BY_GRIDLIB += ("Checkpoint", "ComparisonTable")


def callable_lines(name, function):
    yield f"{name}()"
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        bare = parameter.replace(annotation=parameter.empty)
        how = {bare.KEYWORD_ONLY: "keyword", bare.VAR_KEYWORD: "keywords"}.get(bare.kind, place)
        if parameter.name != "self":
            yield f"{name}({how}: {bare})"


def class_lines(name, kind):
    if issubclass(kind, Exception):
        yield from (f"{name} is {base.__name__}" for base in kind.__bases__)
        return
    if kind.__name__ not in MADE_BY_GRIDLIB and not issubclass(kind, enum.Enum):
        yield from callable_lines(name, kind)
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    inherited = dir(list if issubclass(kind, list | tuple) else object)
    for member in set(dir(kind)) - set(fields) - set(inherited):
        if not member.startswith("_") or member == "__call__":
            value, path = getattr(kind, member), f"{name}.{member}"
            yield from callable_lines(path, value) if inspect.isfunction(value) else [path]


def command_lines(command):
    for action in command_parser(command)._actions:
        takes = {0: "", None: " VALUE"}.get(action.nargs, f" VALUE{action.nargs}")
        for word in action.option_strings or [f"<{action.dest}>"]:
            yield f"gridlib {command} {word}{takes}"
            yield from (f"gridlib {command} {word}={choice}" for choice in action.choices or ())


def surface():
    """With the spellings that only projects written for Dora get."""
    spellings.add_to_mains_and_xps()
    spellings.add_to_grids()
    lines = {f"setting {name}: {kind.__name__}" for name, kind in (KINDS | OF_A_HOST).items()}
    lines |= {f"setting {name}={choice}" for name in CHOICES for choice in CHOICES[name]}
    for module in (gridlib, sweep, distrib, compat):
        for name in module.__all__:
            describe = class_lines if inspect.isclass(getattr(module, name)) else callable_lines
            lines.update(describe(f"{module.__name__}.{name}", getattr(module, name)))
    return lines.union(*map(command_lines, COMMANDS))


def test_nothing_is_taken_away_and_nothing_is_added_by_accident():
    pinned = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
    assert sorted(pinned - surface()) == [], "this would break programs"
    assert sorted(surface() - pinned) == [], "make these private, or add them to surface.txt"


def test_other_projects_have_none_of_doras_spellings(local):
    code = "from gridlib import XP, Launcher, Main; print(*dir(XP), *dir(Launcher), *dir(Main))"
    assert not {"dora", "_argv"} & set(local.python(code).stdout.split())


def test_the_attributes_of_an_xp_and_a_sheep(here):
    main = gridlib.function_main(lambda x=0: None)
    (sheep,) = gridlib.run_grid(main, lambda launch: launch(), "g", dry_run=True, silent=True)
    public = [[n for n in vars(item) if n[0] != "_"] for item in (sheep, sheep.xp, sheep.xp.link)]
    assert list(map(set, public)) == [
        {"xp", "job_id", "note"},
        {"argv", "delta", "config", "sig", "link"},
        {"history"},
    ]


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
