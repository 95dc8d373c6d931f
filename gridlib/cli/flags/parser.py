"""What the commands' parsers share."""

import argparse
from typing import Any, NoReturn

from ...compat import settings_in_doras_variables
from ...errors import UsageError, unknown
from ...settings import Settings, load_settings


class Flags(argparse.Namespace):
    """A command line, as read. What only some commands take counts as not given in the others."""

    # argparse takes these for the defaults, whatever a flag's `default` says.
    json = old_code = dry_run = dashboard = follow = False
    format: str | None = None
    interval: float | None = None
    tail: int | None = None

    @property
    def exports(self) -> bool:
        """Whether standard output is for a program."""
        return bool(self.json or self.format)

    def settings(self) -> Settings:
        of_the_project = ("package", "main_module", "dir", "cluster")
        of_a_launch = ("backend", "workers", "code", "metrics_from")
        given = {name: getattr(self, name, None) for name in of_the_project + of_a_launch}
        for name, value in settings_in_doras_variables().items():
            given[name] = given[name] or value
        return load_settings(**given)


class Parser(argparse.ArgumentParser):
    """Takes `-` and `_` alike in flags, and flags anywhere among the other words."""

    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(prog, None, description, formatter_class=layout, **options)
        self.allow_abbrev = False
        self.takes_an_xp = False

    def add_xp_arguments(self) -> None:
        """The `words` that are not its flags, and all after `--`, then go to the main."""
        self.takes_an_xp = True
        self.add_argument("-f", "--from-sig", metavar="SIG", help="start from this XP's arguments")

    def accept_underscores(self) -> None:
        for flag, action in list(self._option_string_actions.items()):
            self._option_string_actions.setdefault(flag[:2] + flag[2:].replace("-", "_"), action)

    def read(self, argv: list[str], flags: Flags) -> None:
        """Add to the `flags` that came before the command."""
        self.accept_underscores()
        if self.takes_an_xp:
            flags.separated = "--" in argv
            end = argv.index("--") if flags.separated else len(argv)
            _, words = self.parse_known_args(argv[:end], flags)
            flags.words = words + argv[end + 1 :]
        else:
            _, extra = self.parse_known_intermixed_args(argv, flags)
            if extra:
                known = [flag for action in self._actions for flag in action.option_strings]
                raise unknown("argument", extra[0].partition("=")[0], known)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[:1].upper()}{message[1:]}. See: {self.prog} --help")


def add_project_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("project").add_argument
    add("-P", "--package", help="the package that has the main and the grids")
    add("--main-module", metavar="NAME", help="its module with the main (default: train)")
    add("--dir", help="the store")
    add("--cluster", metavar="NAME", help="use the settings of this cluster")
    add("-v", "--verbose", action="store_true", help="say more; in a dry run, show the scripts")


def add_metrics_flag(parser: argparse.ArgumentParser) -> None:
    help = "take metrics from the TensorBoard, CSV or JSON Lines files that match, in the XP's "
    help += "folder; may be repeated"
    parser.add_argument("--metrics-from", action="append", metavar="GLOB", help=help)


def name_and_value(word: str) -> list[str]:
    if "=" not in word:
        raise argparse.ArgumentTypeError(f"it takes NAME=VALUE, not {word!r}")
    return word.split("=", 1)
