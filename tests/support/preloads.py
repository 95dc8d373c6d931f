"""The code that warm servers run before they fork."""

from .replacing import COMMAND, PASS, QUEUE

FOR_ALL = """
import gridlib.collector, gridlib.compat.spellings, gridlib.worker.racing.should_stop, jiter
"""
FOR_EXPLORERS = """
import gridlib.backends.slurm.executor, gridlib.explore.custom_rule, gridlib.sweep
import concurrent.futures.thread, cloudpickle, filelock
"""
# A server for each, so that they differ in their imports and their hashes, as cold ones do.
IMPORTS = {
    COMMAND: f"""{FOR_ALL}{FOR_EXPLORERS}
import gridlib.cli.commands.doctor, gridlib.cli.commands.info, gridlib.cli.commands.run
import gridlib.cli.remotely, treetable
for name in ("grid", "status"):  # argparse compiles its patterns as it meets them.
    gridlib.cli.command_parser(name).read(["g", "--json"], gridlib.cli.Flags())
""",
    QUEUE: f"""{FOR_ALL}
import gridlib.backends.local.queue, gridlib.worker.racing.monitor
import gridlib.backends.slurm.node.keeper, gridlib.backends.slurm.node.pack
""",
    PASS: f"""{FOR_ALL}{FOR_EXPLORERS}
import gridlib.backends.slurm.node.job, gridlib.shepherd.unattended.errand, gridlib.worker.guard
import argparse
""",
}
HYDRA = """
import gridlib.mains.hydra.composer, hydra
with hydra.initialize(version_base=None):  # It finds its plugins, and its parser learns.
    hydra.compose(overrides=["+a.b=1", "+c=[0.5, 'd']"])
gridlib.mains.hydra.composer.Composer(None, None, "job", {"version_base": None}).defaults()
"""
WANDB = """
import importlib.machinery, os, sys
os.environ["WANDB_ERROR_REPORTING"] = "false"
import wandb

class Imported:  # `import wandb` finds gridlib's shim as ever. Only the real one is not run again.
    def find_spec(name, path, target=None):
        found = name == "wandb" and importlib.machinery.PathFinder.find_spec(name)
        if found and found.origin == wandb.__file__:
            found.loader = Imported
            return found

    def create_module(spec):
        return wandb

    def exec_module(module):
        pass

del sys.modules["wandb"]
sys.meta_path.insert(0, Imported)
"""
