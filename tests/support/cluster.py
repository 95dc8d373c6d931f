"""A real Slurm cluster on loopback: two nodes of 16 CPUs and 4 pretend GPUs."""

import contextlib
import os
import shutil
import socket
import stat
import subprocess
import tempfile
import time
from pathlib import Path

from .waiting import wait_for

PROGRAMS = ("slurmctld", "slurmd", "slurmdbd", "sbatch", "munged", "mariadbd")
NODES = ("n1", "n2")
MEASURED_EACH_SECOND = "launcher.slurm_(sbatch={'acctg-freq': 'task=1'})"
"""For a grid. Otherwise Slurm looks at a job's memory twice a minute."""


def why_unavailable():
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        return f"real-Slurm tests need {', '.join(missing)}; see docs/development.md"
    return "real-Slurm tests start slurmd, which needs root" if os.geteuid() else None


def version():
    said = subprocess.check_output(["slurmctld", "-V"], text=True)
    return tuple(map(int, said.split()[-1].split(".")[:2]))


def free_ports(count):
    """Below the ephemeral range, so that no connection takes one before its server has."""
    ports, port = [], 20000 + os.getpid() % 500 * 20
    while len(ports) < count:
        port += 1
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # As the servers do.
            probe.bind(("", port))
            ports.append(port)
    return ports


class Cluster:
    """Partitions: `main` (default), `short` (a minute), `hidden`, and three that `main` preempts:
    `low` by requeueing, `kind` likewise after a grace time, and `spot` by cancelling. With
    accounting, the QOS `few` allows 3 jobs, and `four` 4."""

    def __init__(self, accounting=True, **overrides):
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))  # Short, for sockets.
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self._accounting = accounting
        self._overrides = overrides
        self._daemons = {}

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self._stop_daemons()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.drain()
        finally:
            self._stop_daemons()
            shutil.rmtree(self.folder)

    def run(self, *command, check=True):
        done = subprocess.run(
            command, env=os.environ | self.env, capture_output=True, text=True, timeout=120
        )
        assert not (check and done.returncode), f"{command}: {done.stderr}"
        return done.stdout

    def queue(self):
        """The state of each job that has not ended, by its id."""
        rows = self.run("squeue", "-h", "-a", "-r", "-o", "%i %T").splitlines()
        return dict(row.split() for row in rows)

    def hasten(self, job_id):
        """Slurm holds a requeued job back for a while."""
        wait_for(lambda: self.queue().get(job_id) in ("PENDING", "RUNNING", None), "the requeue")
        # A node refuses a job that starts in the very second in which the node has killed it.
        second = int(time.time())
        wait_for(lambda: int(time.time()) > second)
        self.run("scontrol", "update", f"JobId={job_id}", "StartTime=now", check=False)

    def warn(self, job_id, signal="USR2"):
        """As Slurm does before a time limit."""
        self.run("scancel", "--batch", f"--signal={signal}", job_id)

    def drain(self):
        def is_empty():
            jobs = self.queue()
            if set(jobs.values()) - {"COMPLETING"}:  # A pass may have submitted one meanwhile.
                self.run("scancel", "--user=root", check=False)
            return not jobs

        wait_for(is_empty, "the queue to empty")

    def stop_controller(self):
        self._stop("slurmctld")

    def start_controller(self):
        self._spawn("slurmctld", "slurmctld", "-D")
        wait_for(lambda: "UP" in self.run("scontrol", "ping", check=False), "slurmctld")

    def _start(self):
        here, host = self.folder, socket.gethostname().partition(".")[0]
        controller, database, accountant, *node_ports = free_ports(3 + len(NODES))
        self.run("mungekey", "--create", f"--keyfile={here}/munge.key")
        files = [f"--{name}-file={here}/munge.{name}" for name in ("key", "pid", "seed")]
        self._spawn("munged", "munged", "-F", "--force", f"--socket={here}/munge.sock", *files)
        wait_for((here / "munge.sock").exists, "munged")
        for number in range(4):
            os.mknod(here / f"gpu{number}", stat.S_IFCHR | 0o666, os.stat(os.devnull).st_rdev)
        (here / "gres.conf").write_text(f"Name=gpu File={here}/gpu[0-3]\n")
        (here / "cgroup.conf").write_text("CgroupPlugin=disabled\n" * (version() >= (24, 5)))
        common = {"AuthType": "auth/munge", "SlurmUser": "root"}
        common["AuthInfo"] = f"socket={here}/munge.sock"
        config = common | {
            "AuthInfo": f"socket={here}/munge.sock,cred_expire=10",
            "ClusterName": "tests",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "DefMemPerCPU": 1000,
            "GresTypes": "gpu",
            "JobAcctGatherParams": "OverMemoryKill",
            "JobAcctGatherType": "jobacct_gather/linux",
            "KillWait": 8,
            "MailProg": "/bin/true",
            "MpiDefault": "none",
            "PreemptMode": "REQUEUE",
            "PreemptType": "preempt/partition_prio",
            "ProctrackType": "proctrack/linuxproc",
            "ReturnToService": 2,
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,sched_min_interval=0",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core_Memory",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmctldPidFile": here / "slurmctld.pid",
            "SlurmctldPort": controller,
            "SlurmdParameters": "config_overrides",
            "SlurmdPidFile": here / "%n.pid",
            "SlurmdSpoolDir": here / "spool-%n",
            "StateSaveLocation": here / "state",
            "TaskPlugin": "task/none",
        }
        if self._accounting:
            config |= {
                "AccountingStorageEnforce": "limits,qos",
                "AccountingStorageHost": "127.0.0.1",
                "AccountingStoragePass": here / "munge.sock",
                "AccountingStoragePort": accountant,
                "AccountingStorageType": "accounting_storage/slurmdbd",
            }
        lines = [
            f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} "
            "CPUs=16 RealMemory=64000 Gres=gpu:4"
            for name, port in zip(NODES, node_ports, strict=True)
        ]
        lines += [
            "PartitionName=main Nodes=ALL PriorityTier=2 PreemptMode=OFF Default=YES",
            "PartitionName=short Nodes=ALL PriorityTier=2 PreemptMode=OFF MaxTime=1",
            "PartitionName=hidden Nodes=ALL PriorityTier=2 PreemptMode=OFF Hidden=YES",
            "PartitionName=low Nodes=ALL PriorityTier=1 PreemptMode=REQUEUE",
            "PartitionName=kind Nodes=ALL PriorityTier=1 PreemptMode=REQUEUE GraceTime=100",
            "PartitionName=spot Nodes=ALL PriorityTier=1 PreemptMode=CANCEL",
        ]
        self._write("slurm.conf", config | self._overrides, lines)
        if self._accounting:
            self._start_accounting(common, database, accountant)
        self.start_controller()
        for name in NODES:
            self._spawn(name, "slurmd", "-D", "-N", name)
        idle = ("sinfo", "-h", "-p", "main", "-t", "idle", "-o", "%D")
        wait_for(lambda: self.run(*idle, check=False).strip() == "2", f"the nodes; see {here}")

    def _start_accounting(self, common, database, accountant):
        here = self.folder
        options = ["--no-defaults", "--user=root", f"--datadir={here}/db", f"--tmpdir={here}"]
        options += ["--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=8M"]
        self.run("mariadb-install-db", *options, "--auth-root-authentication-method=normal")
        address = [f"--socket={here}/db.sock", "--bind-address=127.0.0.1", f"--port={database}"]
        self._spawn("mariadbd", "mariadbd", *options, *address)
        ping = ("mariadb-admin", "--no-defaults", address[0], "ping")
        wait_for(lambda: "alive" in self.run(*ping, check=False), "MariaDB")
        storage = {"StorageType": "accounting_storage/mysql", "StorageUser": "root"}
        storage |= {"StorageHost": "127.0.0.1", "StoragePort": database}
        storage |= {"CommunicationParameters": "NoInAddrAny"} if version() >= (24, 5) else {}
        daemon = {"DbdHost": "localhost", "DbdPort": accountant, "PidFile": here / "slurmdbd.pid"}
        self._write("slurmdbd.conf", common | storage | daemon)
        self._spawn("slurmdbd", "slurmdbd", "-D")
        wait_for(lambda: "normal" in self.run("sacctmgr", "show", "qos", check=False), "slurmdbd")
        self.run("sacctmgr", "-i", "add", "cluster", "tests")
        self.run("sacctmgr", "-i", "add", "qos", "few", "MaxSubmitJobsPerUser=3")
        self.run("sacctmgr", "-i", "add", "qos", "four", "MaxSubmitJobsPerUser=4")
        self.run("sacctmgr", "-i", "modify", "user", "root", "set", "qos=normal,few,four")

    def _write(self, name, settings, lines=()):
        text = "\n".join([*(f"{key}={value}" for key, value in settings.items()), *lines, ""])
        (self.folder / name).touch(mode=0o600)
        (self.folder / name).write_text(text)

    def _spawn(self, name, *command):
        with (self.folder / f"{name}.log").open("a") as log:
            self._daemons[name] = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _stop(self, name):
        daemon = self._daemons.pop(name)
        daemon.terminate()
        try:
            daemon.wait(30)
        except subprocess.TimeoutExpired:
            daemon.kill()
            daemon.wait()

    def _stop_daemons(self):
        for name in reversed(list(self._daemons)):
            self._stop(name)
