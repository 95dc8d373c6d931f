"""One login through the system's ssh, with gridlib running at its other end."""

import contextlib
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections import deque
from pathlib import Path
from typing import Any

from ... import __version__
from ...errors import RemoteError
from ...settings import Remote
from ...text import one_line, without_escapes
from ..wire import PING_S, PROTOCOL, Dropped, Message, encode
from . import shell

_ALWAYS = ("RemoteCommand=none", "RequestTTY=no", "ClearAllForwardings=yes")
_UNLESS_SET = {"serveraliveinterval": 15, "connecttimeout": 30}


class Connection:
    def __init__(self, remote: Remote, folder: str, afresh: bool) -> None:
        """`afresh` passes over a login that the user shares, which may be the one that died."""
        self.remote = remote
        self._afresh = afresh
        self.mark = f"gridlib-{os.urandom(8).hex()}:"
        self.hello: Message = {}
        self._folder = folder
        self._messages: queue.Queue[bytes] = queue.Queue(maxsize=16)
        self._said: deque[str] = deque(maxlen=50)
        self._step: int | None = None
        self._sending = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> "Connection":
        with contextlib.ExitStack() as stack:
            # Not under TMPDIR, which on macOS is too long for a socket's name.
            self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
            self.ssh = _ssh_command(self.remote, self.scratch / "socket", self._afresh)
            self._start()
            stack.callback(self._stop)
            self._await_hello()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def send(self, kind: str, /, **fields: Any) -> None:
        self._write(encode(kind, **fields))

    def receive(self, patience_s: float | None = None) -> Message:
        try:
            message: Message = json.loads(self._messages.get(timeout=patience_s))
        except (queue.Empty, ValueError):
            raise Dropped(f"The connection to {self.remote.host} dropped.") from None
        return message

    def _start(self) -> None:
        # Ctrl-C is passed on as a message, so ssh must outlive it.
        self._process = subprocess.Popen(
            ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *self.ssh, shell.LOGIN_SHELL],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session="ipykernel" in sys.modules,  # Its terminal is not the user's.
        )
        self._listener = threading.Thread(target=self._read_errors, daemon=True)
        self._listener.start()
        threading.Thread(target=self._read_messages, daemon=True).start()
        self._write(shell.script(self.remote, self._folder, self.mark))

    def _await_hello(self) -> None:
        try:
            while (message := self.receive())["type"] == "step":
                self._step = message["number"]
        except Dropped:
            status = self._process.wait()
            self._listener.join(1)
            raise shell.diagnosis(self.remote, self._step, status, "".join(self._said)) from None
        if (message.get("protocol"), message.get("version")) != (PROTOCOL, __version__):
            raise RemoteError(
                f"{self.remote.host} has gridlib {one_line(message.get('version'))}, and this "
                f"machine has {__version__}. {shell.install_cure(self.remote)}"
            )
        self.hello = message
        threading.Thread(target=self._ping, daemon=True).start()

    def _stop(self) -> None:
        self._closed.set()
        if self.hello and self._process.stdin and self._sending.acquire(timeout=1):
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                self._process.stdin.close()
                self._sending.release()
                self._process.wait(2)
        self._process.terminate()
        self._process.wait()
        self._listener.join(0.2)

    def _write(self, data: bytes) -> None:
        assert self._process.stdin
        with self._sending, contextlib.suppress(OSError, ValueError):  # Receiving reports the end.
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def _ping(self) -> None:
        while not self._closed.wait(PING_S):
            self.send("ping")

    def _read_messages(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if (marked := line.partition(self.mark.encode()))[1] and not marked[0]:
                    self._deliver(marked[2])
        while not self._closed.is_set():
            self._deliver(b"")

    def _deliver(self, line: bytes) -> None:
        while not self._closed.is_set():
            with contextlib.suppress(queue.Full):
                return self._messages.put(line, timeout=0.5)
        return None

    def _read_errors(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in lines:
                text = without_escapes(line.decode(errors="replace")).replace("\r", "")
                self._said.append(text)
                # A login may need its banner read; what the setup prints matters only if it fails.
                if self.hello or (self._step is None and sys.stderr.isatty()):
                    print(text, end="", file=sys.stderr)


def _ssh_command(remote: Remote, socket: Path, afresh: bool) -> list[str]:
    """The user's own configuration comes first, above all a login that it shares already."""
    try:
        shown = subprocess.run(
            ["ssh", *remote.ssh_options, "-G", "--", remote.host],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise RemoteError("This machine has no `ssh`. Install an OpenSSH client.") from None
    if shown.returncode:
        raise RemoteError(
            f"ssh does not take the host or options of cluster {remote.name!r}: "
            f"{shown.stderr.strip()}"
        )
    config = dict(line.partition(" ")[::2] for line in shown.stdout.splitlines())
    options = [*_ALWAYS]
    options += [f"{k}={v}" for k, v in _UNLESS_SET.items() if config.get(k) in ("0", "none")]
    shares = config.get("controlmaster", "").startswith("auto") and "controlpath" in config
    shares = shares or os.path.exists(config.get("controlpath", ""))
    if afresh or not shares:
        options += ["ControlMaster=auto", f"ControlPath={socket}", "ControlPersist=no"]
    return ["ssh", *(f"-o{option}" for option in options), *remote.ssh_options, "--", remote.host]
