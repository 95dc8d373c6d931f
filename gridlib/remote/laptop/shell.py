"""What the cluster's shell is told to do, and what its failures mean."""

import json
import re
import shlex

from ... import __version__
from ...errors import RemoteError
from ...settings import Remote
from ..wire import Dropped

LOGIN_SHELL = "exec bash -l -s"
"""The script goes to its standard input, so that the user's own shell never has to parse it."""


def script(remote: Remote, folder: str, mark: str) -> str:
    """In braces, which the shell reads whole before it starts; what follows them is gridlib's."""
    python = " ".join(map(path_word, remote.python))
    steps = [
        f"mkdir -p -- {path_word(folder)} && cd -- {path_word(folder)} && GRIDLIB_TOP=$PWD",
        # `eval` runs in this very shell, so that `module` and `conda activate` have their effect.
        *(f"eval {shlex.quote(line)} </dev/null >&2" for line in remote.setup),
        f'exec {python} -m gridlib.cli.serve {mark} "$GRIDLIB_TOP"',
    ]
    lines = []
    for number, step in enumerate(steps):
        note = shlex.quote(mark + json.dumps({"type": "step", "number": number}))
        lines += [f"printf '\\n%s\\n' {note}", f"{step} || exit 1"]
    return "\n".join(["{", *lines, "}", ""])


def path_word(path: str) -> str:
    """Quoted, but for a `~` or a `$VARIABLE` that is its whole first part."""
    first, slash, rest = path.partition("/")
    variable = re.fullmatch(r"~|\$(\w+)|\$\{(\w+)\}", first)
    if variable:
        name = variable[1] or variable[2] or "HOME"
        return f'"${{{name}:?}}"{slash}{rest and shlex.quote(rest)}'
    return shlex.quote(path)


def install_cure(remote: Remote) -> str:
    return (
        f"Install gridlib {__version__} there, with `pip install` and the path or git URL of a "
        f"clone, or set `python` or `setup` of cluster {remote.name!r} to an environment with it."
    )


def diagnosis(remote: Remote, step: int | None, status: int, said: str) -> Exception:
    """Why the connection ended before gridlib answered. `step` is the last one that began."""
    host = remote.host
    quoted = "".join(f"\n  {line}" for line in said.splitlines()[-5:] if line)
    if step is None and status == 255:
        return _login_failure(host, said, quoted)
    if status == 255 or status < 0:
        return Dropped(f"The connection to {host} dropped.{quoted}")
    if step is None:
        cure = f"Check that `ssh {host} bash -l` gives a shell without asking anything."
        return RemoteError(f"The shell on {host} ended before it had begun.{quoted}\n{cure}")
    cure = f"in the settings of cluster {remote.name!r}."
    if step == 0:
        return RemoteError(
            f"The folder on {host} cannot be entered.{quoted}\nMend `project_folder` {cure}"
        )
    if step <= len(remote.setup):
        line = remote.setup[step - 1]
        return RemoteError(f"`{line}` failed on {host}.{quoted}\nMend `setup` {cure}")
    python = shlex.join(remote.python)
    return RemoteError(f"{python} on {host} cannot start gridlib.{quoted}\n{install_cure(remote)}")


def _login_failure(host: str, said: str, quoted: str) -> Exception:
    if re.search("Host key verification failed|IDENTIFICATION HAS CHANGED", said):
        return RemoteError(
            f"The host key of {host} is unknown, or has changed.{quoted}\n"
            f"Run `ssh {host}` in a terminal, and compare the key with the one your site gives."
        )
    if re.search("Permission denied|authentication failures|Authentication failed", said):
        return RemoteError(
            f"{host} refused the login.{quoted}\nCheck that `ssh {host}` works. Where it asks for "
            "a password and there is no terminal, as in a notebook, set ControlMaster, "
            "ControlPath and ControlPersist in ~/.ssh/config, and log in once from a terminal."
        )
    return Dropped(
        f"{host} cannot be reached.{quoted}\nCheck the network, any VPN, and `ssh {host}`."
    )
