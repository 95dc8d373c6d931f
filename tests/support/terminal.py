"""A command in a real pseudo-terminal, with the screen that a person would see."""

import contextlib
import sys

import pexpect
import pyte

from .waiting import wait_for


class Screen(pyte.Screen):
    """pyte's own screen with a history is several times slower."""

    has_scrolled = False

    def index(self):
        self.has_scrolled |= self.cursor.y == self.lines - 1
        super().index()


class Terminal:
    def __init__(self, project, *words, columns=80, rows=24, env=None, encoding="utf-8"):
        self.screen = Screen(columns, rows)
        self.raw = ""
        self._stream = pyte.Stream(self.screen)
        self.process = pexpect.spawn(
            sys.executable,
            ["-m", "gridlib", *map(str, words)],
            cwd=project.root,
            env=project.env | {"TERM": "xterm"} | (env or {}),
            dimensions=(rows, columns),
            encoding=encoding,
        )

    @property
    def text(self):
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            while data := self.process.read_nonblocking(1 << 16, timeout=0.02):
                self.raw += data
                self._stream.feed(data)
        if self.screen.dirty:
            self.screen.dirty.clear()
            self._text = "\n".join(line.rstrip() for line in self.screen.display)
        return self._text

    def await_text(self, wanted):
        return wait_for(lambda: wanted in (text := self.text) and text, lambda: self.text)

    def await_exit(self):
        wait_for(lambda: self.text and not self.process.isalive(), lambda: self.text)
        return self.process.exitstatus
