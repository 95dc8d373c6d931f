"""A main as the rest of gridlib uses it: from declared values to an XP, and from that to a run."""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..code.definitions import digest_of_code, text_of
from ..code.recording import recorded
from ..errors import UsageError
from ..experiment import tags
from ..experiment.attempt.data_watch import data_watched
from ..experiment.attempt.distrib_spec import is_other_rank
from ..experiment.attempt.running import Running, announced
from ..experiment.core import Experiment
from ..experiment.placeholders import fill, in_this_job, names_the_folder
from ..experiment.resources import SlurmConfig, with_options
from ..experiment.values import plain, same_in_type
from ..experiment.xp import XP, running_xp
from ..metrics.files.globs import check_readers, checked_globs
from ..metrics.trackers import mirrored
from ..settings import Settings, launch_dir, load_settings, pin_launch_dir
from ..store.batches import Batch
from ..store.layout import Store
from .delivery import Argument, arrives
from .kind import Kind


class Program:
    def __init__(self, main: Kind) -> None:
        if not isinstance(main, Kind):
            raise UsageError(f"{main!r} is not a main. Decorate it with @gridlib.function_main.")
        main._notice_edits()
        self.main = main
        self.name = main._name
        self.function = main._function
        self.given_name = main._given_name
        self.exports_history = main._exports_history
        self.runs_informally = main._runs_informally
        self.own_resources = main._resource_options
        self.is_excluded = main._is_excluded
        self.store = main._store
        self.exploring = main._exploring
        self.code_rule = main._code_rule
        self.help = main._help

    @functools.cached_property
    def notebook(self) -> dict[str, str]:
        """If no module holds the main: where it is from, and a digest of its `code`."""
        if not self.main._notebook:
            return {}
        return {**self.main._notebook, "code": digest_of_code(self.function)}

    def is_same_value(self, key: str, left: Any, right: Any) -> bool:
        """Whether the program cannot tell two values of a parameter apart."""
        if not arrives(left, right):
            return False
        return same_in_type(left, right) or self.main._has_one_number_type(key)

    def pin(self, store: Store) -> None:
        """From now on the main uses this store, whatever the settings say."""
        self.main._pinned_store = store

    def resources(self, site: Settings | None, asked: Mapping[str, Any]) -> SlurmConfig:
        """What the caller asks beats the main's own, which beat the site's settings."""
        resources = SlurmConfig(**self.main._fallback_resources)
        if site:
            try:
                resources = with_options(resources, site.slurm)
            except UsageError as error:
                raise UsageError(f"In the settings of {site.root}: {error}") from None
        return with_options(with_options(resources, self.own_resources()), asked)

    def metrics_from(self, settings: Settings) -> list[str]:
        globs = [*self.main._metrics_from, *checked_globs(settings.metrics_from)]
        check_readers(globs)
        return globs

    def arguments_of(self, xp: Experiment, to_vary: str = "") -> list[Argument]:
        """What declares this XP again. The parameter `to_vary` will be given other values."""
        tagged = [(key, value) for key, value in xp.tags.items() if key != tags.PARAMS]
        if to_vary and to_vary not in tags.KEYS:
            return [*self.main._arguments_to_vary(xp, to_vary), *tagged]
        return [*self.main._arguments_of(xp), *tagged]

    def with_values(self, xp: Experiment, values: Mapping[str, Any]) -> Experiment:
        """For a job, which must not refuse what an earlier release has let its launch declare."""
        return self._spelt([*self.arguments_of(xp), *values.items()], xp.store)

    def declare(self, arguments: Sequence[Argument], store: Store) -> Experiment:
        xp = self._spelt(arguments, store)
        self.main._refuse_unclear(xp)
        return xp

    def _spelt(self, arguments: Sequence[Argument], store: Store) -> Experiment:
        tagged = {}
        for_the_main = []
        for argument in arguments:
            if isinstance(argument, str) or argument[0] not in tags.KEYS:
                for_the_main.append(argument)
            else:
                tagged[argument[0]] = plain(argument[1])
        argv, declared = self.main._spell(for_the_main)
        xp = self.build(tags.join_words(argv, tagged), store)
        for key, value in declared.items():
            self.main._check_arrival(xp, key, value)
        return xp

    def check_merging(self, first: Experiment, second: Experiment) -> None:
        """Raise unless two declarations with one signature give the program the same."""
        one = self.main._inputs(first)
        other = self.main._inputs(second)
        hashed = dict(first.delta)
        computed = first.interpolations | second.interpolations
        for key in sorted({*one, *other} - first.excluded - second.excluded):
            results = first.config.get(key), second.config.get(key)
            if key.startswith("@") or (key in computed and same_in_type(*results)):
                continue
            left = one.get(key)
            right = other.get(key)
            is_other_type = key in hashed and left != right and repr(left) != repr(right)
            if is_other_type or not self.is_same_value(key, left, right):
                raise UsageError(
                    f"{key}={left!r} and {key}={right!r} would be one XP, since signatures do not "
                    "tell them apart. If they mean the same, write them alike. If not, vary "
                    "another parameter too."
                )

    def build(self, words: list[str], store: Store) -> Experiment:
        argv, tagged = tags.split_words(words)
        argv = self.main._simplified(argv)
        cfg, config, delta, interpolations, delta_in_dora = self.main._resolve(argv, tagged)
        counted = {f"@{key}": value for key, value in tagged.get(tags.CONTEXT, {}).items()}
        counted |= {key: tagged[key] for key in (tags.REPETITION, tags.FROM) if key in tagged}
        if self.given_name:
            counted[tags.MAIN] = self.given_name
        added = [list(item) for item in counted.items() if item != (tags.REPETITION, 0)]
        hashed = self._hashed(delta + added)
        words = tags.join_words(argv, tagged)
        xp = Experiment(store, self.name, cfg, words, hashed, config | counted)
        xp.owner = self
        xp.interpolations = dict(interpolations)
        xp.excluded = frozenset(filter(self.is_excluded, config))
        xp.changes_excluded = len(hashed) < len(delta + added)
        if delta_in_dora is not None and not self.given_name:
            xp.delta_in_dora = self._hashed(delta_in_dora + added)
        return xp

    def _hashed(self, delta: list[list[Any]]) -> list[list[Any]]:
        always = tags.MAIN, tags.FROM
        return [item for item in delta if item[0] in always or not self.is_excluded(item[0])]

    def _as_run(self, xp: Experiment, extra_args: Sequence[str]) -> Experiment:
        """The XP with what only its job can add. None of that reaches its signature."""
        amended = xp
        late = xp.tags.get(tags.SWEEP, {}).get("late")
        if late:
            amended = self.with_values(amended, fill(late, in_this_job()))
        if extra_args:
            amended = self.build([*amended.words, *extra_args], xp.store)
        if names_the_folder(amended.config):
            words, values = self.main._in_folder(amended, str(xp.folder))
            amended = self.build(words, xp.store)
            if values:
                amended = self.with_values(amended, values)
        amended.sig = xp.sig
        amended.delta = xp.delta
        return amended

    def run(self, xp: Experiment, batch: Batch | None = None) -> Any:
        """A job gives its batch, whose settings are those of its launch."""
        xp = self._as_run(xp, batch.resources.get("extra_args", ()) if batch else ())
        running = self._running(xp, batch)
        trackers = (batch or load_settings()).trackers
        with self._recorded(xp, batch), _entered(xp, running), mirrored(xp, trackers):
            return self.main._invoke(xp)

    def _running(self, xp: Experiment, batch: Batch | None) -> Running:
        """How a process that the program starts can find its XP, and this main."""
        folders = str(xp.folder), str(launch_dir())
        if batch:
            main_file = xp.store.batch(batch.token).main_file
            return Running(*folders, batch.main or str(main_file), xp.words, None)
        paths = [os.path.abspath(path) for path in sys.path]
        return Running(*folders, self._variable, xp.words, time.time(), paths)

    @functools.cached_property
    def _variable(self) -> str | None:
        """`module:name` of a global that holds the main. Any module may, as for a command."""
        script = sys.modules["__main__"]  # multiprocessing also lists it as `__mp_main__`.
        others = [name for name, module in list(sys.modules.items()) if module is not script]
        return _name_in([self.function.__module__, *others, "__main__"], self.main)

    @property
    def reference(self) -> str | None:
        """`module:name`, if another process could import the main, as it can a script's."""
        module, _, name = (self._variable or "").partition(":")
        if self.function.__module__ != "__main__":
            return None if module == "__main__" else self._variable
        is_in_a_script = module == "__main__" and hasattr(sys.modules[module], "__file__")
        return f"{self.name.partition(':')[0]}:{name}" if is_in_a_script else None

    @property
    def own_text(self) -> str:
        """The text of a main from a notebook or a script, which no job can import."""
        is_gridlibs = self.function.__module__.partition(".")[0] == "gridlib"
        is_importable = is_gridlibs or importable_name(self.main, self.function)
        return "" if is_importable else text_of(self.function)

    @contextlib.contextmanager
    def _recorded(self, xp: Experiment, batch: Batch | None) -> Iterator[None]:
        """Which code and which data the program uses."""
        if is_other_rank():
            yield
            return
        if batch:
            text = "" if batch.main else xp.store.batch(batch.token).main_text()
        else:  # A script that runs here is among the modules.
            has_file = hasattr(sys.modules.get(self.function.__module__), "__file__")
            text = "" if has_file else self.own_text
        with (
            recorded(xp.store, xp.files, self.main._command_of(xp), text, xp.secrets),
            data_watched(xp.store, xp.files, xp.config, self.is_excluded),
        ):
            yield

    def join(self, running: Running, argv: list[str]) -> Any:
        """Run in a process that the program has started by repeating its command line."""
        stored = running_xp(running)
        xp = self.build(tags.join_words(argv, stored.tags), stored.store)
        xp.sig = stored.sig
        xp.delta = stored.delta
        with _entered(xp, running):
            return self.main._invoke(xp)

    def is_repeated(self, running: Running, argv: list[str]) -> bool:
        """Whether a script's arguments are those of the XP whose program has started it."""
        stored = running_xp(running)
        if stored.main_name != self.name:
            return False
        xp = self.build(tags.join_words(argv, stored.tags), stored.store)
        return xp.digest == self.build(stored.words, stored.store).digest


@contextlib.contextmanager
def _entered(xp: Experiment, running: Running) -> Iterator[None]:
    outer = pin_launch_dir(Path(running.launch_dir))  # The program, or Hydra, may change folder.
    before = sys.argv, sys.orig_argv
    # The program may parse its arguments itself, or repeat them to start more processes.
    sys.orig_argv = [*sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1], *xp.argv]
    sys.argv = [*sys.argv[:1], *xp.argv]
    try:
        with announced(running), XP(xp).enter(stack=True):
            yield
    finally:
        pin_launch_dir(outer)
        sys.argv, sys.orig_argv = before


def _name_in(modules: Sequence[str], wrapper: object) -> str | None:
    for module in modules:
        for name, value in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
            if value is wrapper:
                return f"{module}:{name}"
    return None


def importable_name(wrapper: object, function: object) -> str | None:
    """`module:name`, if the module of `function` holds what wraps it, and can be imported."""
    module = getattr(function, "__module__", "")
    has_file = module != "__main__" and getattr(sys.modules.get(module), "__file__", None)
    return _name_in([module], wrapper) if has_file else None
