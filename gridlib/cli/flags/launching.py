"""The flags that say how XPs are launched."""

import argparse
from typing import Any

from ...errors import UsageError
from ...settings import Settings
from ...settings.checks import CHOICES
from ...shepherd.request import ON_DRIFT, Request, SubmitRules
from ...watch.options import RunGridArgs, merge_options
from ..console import Console
from .parser import Flags, Parser, add_metrics_flag, name_and_value


def add_launch_flags(parser: Parser) -> None:
    def switch(*flags: str, help: str) -> None:
        add(*flags, action="store_true", help=help)

    add = parser.add_argument_group("what to do").add_argument
    switch("-r", "--retry", help="launch failed, lost and cancelled XPs again")
    switch("-U", "--update", help="replace pending jobs whose resources have changed")
    switch("-R", "--replace", help="cancel pending and running XPs, and launch them again")
    switch("-D", "--replace-done", help="launch completed XPs again, in their folders")
    switch("-C", "--cancel", help="cancel the XPs, and launch nothing")
    switch("--clear", help="move the XPs' folders to the trash, and launch them afresh")
    add("--on-drift", choices=ON_DRIFT, help="what to do with XPs under which a default changed")
    switch("--dry-run", help="print the plan, and change nothing")
    switch("--confirm", help="print the plan, and ask before applying it")
    switch("-y", "--yes", help="agree to every question")

    group = parser.add_argument_group("where, and with what")
    add = group.add_argument
    add("--backend", choices=CHOICES["backend"], help="default: Slurm if there is a cluster")
    add("--workers", type=int, metavar="N", help="run N XPs at a time on this machine")
    add("--code", choices=CHOICES["code"], help="which code jobs run (default: snapshot)")
    add("--no-git-save", dest="code", action="store_const", const="off", help="--code off")
    add_resource_flags(group)
    add_metrics_flag(parser)


def add_resource_flags(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("-g", "--gpus", type=int, metavar="N", help="GPUs an XP, unless the grid says otherwise")
    add("-p", "--partition", help="likewise")
    add("-c", "--comment", help="likewise")
    add("--constraint", help="likewise")
    add("--dev", action="store_true", help="use the partition that the dev_partition setting names")
    help = "any other field of SlurmConfig, as in --slurm time=60; may be repeated"
    add("--slurm", action="append", type=name_and_value, metavar="OPTION=VALUE", help=help)


def resources_from(flags: Flags, settings: Settings) -> dict[str, Any]:
    from ...mains.literals import from_literal

    names = ("gpus", "partition", "comment", "constraint")
    resources = {name: getattr(flags, name) for name in names if getattr(flags, name) is not None}
    for name, text in flags.slurm or ():
        resources[name.replace("-", "_")] = from_literal(text)
    if flags.dev:
        if not settings.dev_partition:
            raise UsageError('--dev needs the setting dev_partition = "NAME". Or use --partition.')
        resources["partition"] = settings.dev_partition
    return resources


def options_from(flags: Flags, console: Console) -> tuple[Request, RunGridArgs]:
    fields = {*vars(SubmitRules()), *vars(RunGridArgs())}
    options = {key: value for key, value in vars(flags).items() if key in fields}
    options["confirm"] = (flags.confirm or flags.clear) and console.ask
    return merge_options(SubmitRules(), RunGridArgs(), options)
