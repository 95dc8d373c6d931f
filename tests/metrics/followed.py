"""Attempts of one XP that only write files, run in this process."""

import contextlib
import json

from gridlib import GridlibError, function_main, get_xp
from gridlib.experiment.values import flatten

from ..support.declaring import in_a_global


class Followed:
    def __init__(self, globs="**/*", case=0):
        self._programs = []

        @in_a_global
        @function_main(metrics_from=globs)
        def main(case=0):
            self._programs.pop()(get_xp())

        self._main, self._case = main, case
        self.folder = main.get_xp([f"case={case}"]).folder

    def run(self, program, crashes=False):
        """`program` is a function of the XP, or files to write. A name with + is appended to."""

        def attempt(xp):
            program(xp) if callable(program) else self.write(program)
            assert not crashes, "bad luck"

        self._programs.append(attempt)
        with contextlib.suppress(*[AssertionError] if crashes else []):
            self._main(case=self._case)
        return self

    def error_of(self, program):
        try:
            self.run(program)
        except GridlibError as error:
            return str(error)
        return f"no error, and {self.history}"

    def write(self, files):
        for name, content in files.items():
            path = self.folder / name.lstrip("+")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab" if name.startswith("+") else "wb") as file:
                file.write(content if isinstance(content, bytes) else content.encode())

    @property
    def history(self):
        path = self.folder / "history.jsonl"
        lines = path.read_text().splitlines() if path.exists() else []
        return [flatten(json.loads(line)) for line in lines]

    def values(self, name):
        return [entry[name] for entry in self.history if name in entry]


def table(*lines):
    """A CSV file. In each argument, spaces separate lines."""
    return "".join(f"{line}\n" for text in lines for line in text.split())


def write_events(folder, *scalars, purge_step=None, suffix=""):
    """One writer. Each of `scalars` is a step and its values."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    writer = EventFileWriter(str(folder), filename_suffix=suffix)
    if purge_step is not None:
        writer.add_event(Event(step=purge_step, session_log={"status": "START"}))
    for step, values in scalars:
        writer.add_event(_event(step, values))
    writer.close()


def append_events(path, *scalars):
    """As the writer of that file would."""
    from tensorboard.summary.writer.record_writer import RecordWriter

    with open(path, "ab") as file:
        for step, values in scalars:
            RecordWriter(file).write(_event(step, values).SerializeToString())


def _event(step, values):
    from tensorboard.compat.proto.event_pb2 import Event

    summary = {"value": [{"tag": tag, "simple_value": value} for tag, value in values.items()]}
    return Event(step=step, summary=summary)


def losses(first, *values):
    return [(step, {"loss": value}) for step, value in enumerate(values, first)]
