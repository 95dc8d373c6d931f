"""Print XPs' arguments as a short text, from which `gridlib import` recreates their signatures."""

from ...errors import UsageError
from ...secrets import secrets_in
from ...store.exchange import pack
from ..console import Console, stdout_reserved
from ..flags.parser import Flags, Parser
from ..project import choose_xp, open_main


def add_arguments(parser: Parser) -> None:
    parser.add_argument("sigs", nargs="+", help="signatures, or their starts")


def run(flags: Flags, console: Console) -> None:
    with stdout_reserved():
        program, _ = open_main(console.settings, [])
        argvs = [choose_xp(program, sig, []).words for sig in flags.sigs]
    for sig, argv in zip(flags.sigs, argvs, strict=True):
        if secrets_in(argv):
            raise UsageError(
                f"XP {sig} has a secret among its arguments, which the text would give away. "
                "Let the program take the secret from the environment."
            )
    print(pack(argvs))
