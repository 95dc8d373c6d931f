"""Submit one XP, outside any grid, and follow its log: gridlib launch -g 2 lr=0.01

Words that are not among the flags below go to the main, as does everything after `--`.
"""

from ...experiment.state import FAILURES
from ...shepherd.declare.declare import declare
from ...shepherd.passes import raise_refusals, run_pass
from ...shepherd.request import Action, Request, Selection
from ...store.caches.locator import remember_store
from ...tables.assemble.builder import lone_row
from ...watch.gridrun import run_declared
from ...watch.logs import follow_log
from ..console import Console, say
from ..flags.launching import add_launch_flags, options_from, resources_from
from ..flags.parser import Flags, Parser
from ..project import choose_xp, open_main


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("-a", "--attach", action="store_true", help="let Ctrl-C cancel the job")
    add("--no-tail", action="store_true", help="return once it is submitted")
    add("--cluster", metavar="NAME", help="use the settings of this cluster")
    add_launch_flags(parser)
    parser.add_xp_arguments()
    parser.set_defaults(monitor=False)


def run(flags: Flags, console: Console) -> int:
    settings = console.settings
    program, workspace = open_main(settings, flags.words, flags.from_sig)
    xp = choose_xp(program, flags.from_sig, flags.words)
    request, args = options_from(flags, console)
    arguments = [a if isinstance(a, str) else dict([a]) for a in program.arguments_of(xp)]
    resources = resources_from(flags, settings)
    declaration = declare(program, lambda launch: launch(arguments), None, resources, settings)
    ask = console.ask if console.interactive else None
    ran = run_declared(declaration, request, args, console.view, console.resume, ask)
    raise_refusals(ran.refusals)
    remember_store(settings, workspace.store.root)
    if flags.no_tail or flags.dry_run or flags.cancel or ran.declined:
        return int(ran.declined)
    try:
        status = follow_log(workspace, ran.grid.statuses[0])
    except KeyboardInterrupt:
        if flags.attach:
            run_pass(workspace, Selection(None, ran.grid.statuses), Request(Action.CANCEL))
        else:
            say(f"\nStopped following. The job goes on. To stop it: gridlib cancel {xp.sig}")
        return 130
    say(f"XP {xp.sig} is {': '.join(filter(None, [status.state.value, status.note]))}")
    console.report(xps=[lone_row(status).as_json()])
    return int(status.state in FAILURES)
