"""Naming one XP on a command line: by its arguments, from a signature, or both."""

import contextlib
import pkgutil

from ..experiment.core import Experiment
from ..experiment.tags import MAIN
from ..experiment.xp import experiment_of
from ..mains.base import Main
from ..mains.program import Program
from ..settings import Settings
from ..shepherd.lookup import sigs_named
from ..status.workspace import Workspace
from .console import say
from .project import Project, command_line_of


def open_main(
    settings: Settings, words: list[str], sig: str | None = None
) -> tuple[Program, Workspace]:
    """The project's main, or the one that the XP `sig` belongs to."""
    with command_line_of(words):
        program = Program(Project(settings).main())
        store = program.store(settings)
        found = sigs_named(store, sig or "")
        record = store.xp(found[0]).record_if_readable() if len(found) == 1 else None
        if record and record.config.get(MAIN) != program.given_name:
            batch = store.batch(record.token).read() if record.token else None
            with contextlib.suppress(ImportError, AttributeError):  # `choose_xp` says whose it is.
                program = Program(pkgutil.resolve_name((batch and batch.main) or record.main))
    program.pin(store)
    return program, Workspace(store, settings, say)


def choose_xp(program: Program, sig: str | None, words: list[str]) -> Experiment:
    main = program.main
    assert isinstance(main, Main)
    if sig is None:
        return experiment_of(main.get_xp(words))
    found = sigs_named(program.store(), sig)
    base = experiment_of(main.get_xp_from_sig(found[0] if len(found) == 1 else sig))
    return experiment_of(main.get_xp([*base.words, *words])) if words else base
