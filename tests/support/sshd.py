"""A real sshd on loopback, with keys of its own, a banner, and start-up files that chatter."""

import contextlib
import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from .cluster import free_ports
from .project import Project
from .replacing import COMMAND
from .waiting import wait_for

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
CHATTER = (
    """printf 'Welcome!\\n{"type": "result", "value": 0}\\nno newline'; echo Quota 99% >&2\n"""
)


def why_no_ssh():
    if not (SSHD and shutil.which("ssh") and shutil.which("rsync")):
        return "SSH tests need sshd, ssh and rsync; see docs/development.md"
    return None


class Sshd:
    """The host `far` in `config` leads to it, and `behind` does so through a jump."""

    def __init__(self, folder, env):
        self.folder, self.home, self.config = folder, folder / "home", folder / "config"
        self.home.mkdir(parents=True)
        (self.port,) = free_ports(1)
        for name in ("host", "user", "stranger"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
            subprocess.run(keygen, check=True)
        shutil.copy(folder / "user.pub", folder / "authorized")
        (folder / "known").write_text(f"far {(folder / 'host.pub').read_text()}")
        (folder / "banner").write_text("Authorised use only. Submitted batch job 7\n")
        (self.home / ".bashrc").write_text(CHATTER)
        (self.home / ".bash_profile").write_text(f"{CHATTER}PATH={folder.parent}/bin:$PATH\n")
        variables = " ".join(f"{k}={v}" for k, v in (env | {"HOME": self.home}).items())
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/authorized\nBanner {folder}/banner\nSetEnv {variables}\n"
            "StrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitRootLogin yes\n"
            "KbdInteractiveAuthentication no\n"
        )
        self.config.write_text(
            f"Host behind\nProxyJump far\nHost *\nHostName 127.0.0.1\nPort {self.port}\n"
            f"User {getpass.getuser()}\nIdentityFile {folder}/user\nIdentitiesOnly yes\n"
            f"HostKeyAlias far\nUserKnownHostsFile {folder}/known\nStrictHostKeyChecking yes\n"
            "KexAlgorithms curve25519-sha256\n"
        )
        self.start()

    def start(self):
        if not os.geteuid():
            Path("/run/sshd").mkdir(exist_ok=True)
        options = ["-D", "-f", self.folder / "sshd_config", "-E", self.folder / "log"]
        self._daemon = subprocess.Popen([SSHD, *options], stdin=subprocess.DEVNULL)
        wait_for(self._listens, "sshd")

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")

    def cut(self, how=signal.SIGKILL):
        """End every connection without a goodbye."""
        found = subprocess.run(["pgrep", "-P", str(self._daemon.pid)], capture_output=True)
        for pid in map(int, found.stdout.split()):
            sessions = subprocess.run(["pgrep", "-P", str(pid), "sshd"], capture_output=True)
            for doomed in (*map(int, sessions.stdout.split()), pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(doomed, how)

    def stop(self):
        if self._daemon.poll() is None:
            self._daemon.send_signal(signal.SIGSTOP)
            self.cut()
            self._daemon.kill()
            self._daemon.wait()


class Laptop(Project):
    """A project whose cluster, `north`, is behind an sshd and has a folder of its own."""

    def __init__(self, folder, cluster=None):
        super().__init__(folder)
        self.slurm = cluster
        self.far = folder / "far $HOME; it's `here`"
        names = (
            "GRIDLIB_GRACE_S",
            "LANGUAGE",
            "MALLOC_ARENA_MAX",
            "OPENBLAS_NUM_THREADS",
            "PYTHONDONTWRITEBYTECODE",
        )
        kept = {name: self.env[name] for name in names}
        self._far_env = kept | (cluster.env if cluster else {})
        self.sshd = Sshd(folder / "sshd", self._far_env)
        self.preload("import gridlib.remote.cluster.listing, gridlib.remote.notebook", COMMAND)
        self.settings = {
            "host": "far",
            "project_folder": str(self.far),
            "python": str(folder / "bin/warm-python"),
            "ssh_options": ["-F", str(self.sshd.config)],
        } | ({} if cluster else {"backend": "local", "workers": 8})
        self.set()
        self.env["GRIDLIB_CLUSTER"] = "north"

    def preload(self, code, *roles):
        super().preload(code, *roles)
        self.warm_script("warm-python", [], self._far_env)

    def set(self, more="", **settings):
        """The cluster's settings, in the user's own file."""
        self.settings |= settings
        lines = [f"{key} = {json.dumps(value)}" for key, value in self.settings.items()]
        self.write("../config/gridlib/gridlib.toml", "\n".join(["[clusters.north]", *lines, more]))

    def offline(self, *words, **options):
        return self.xps(*words, "--cluster", "none", **options)

    def close(self):
        super().close()
        self.sshd.stop()
        if self.slurm:
            self.slurm.drain()
