"""A project that uses `dora.lightning`."""

import json
from pathlib import Path

from ..support.waiting import wait_for

TRAIN = """
    import argparse, logging, shutil
    import pytorch_lightning as pl, torch
    from dora import argparse_main, get_xp
    from dora.lightning import PLLogProgress, trainer_from_argparse_args
    from .interruption import Interruption, exit_at_once

    parser = argparse.ArgumentParser()
    parser.add_argument("--max_epochs", type=int, default=3)
    interruption = Interruption(6, "wait")

    class Model(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch, index):
            interruption()
            self.log("loss", loss := self.weight.square().sum(), on_epoch=True, prog_bar=True)
            return loss

        def validation_step(self, batch, index):
            self.log_dict({"ranks": self.trainer.world_size, "steps": self.global_step})

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    @argparse_main(parser)
    def main():
        logging.basicConfig(level=logging.INFO)
        progress = PLLogProgress(logging.getLogger("lab"), updates=2)
        trainer = trainer_from_argparse_args(get_xp().cfg, callbacks=[progress])
        data = torch.utils.data.DataLoader(torch.zeros(8))
        trainer.fit(Model(), data, data)
        exit_at_once()
"""


def test_two_nodes_train_whole_epochs_through_a_requeue(slurm, peers):
    slurm.write("lab/train.py", TRAIN)
    interruption = Path(__file__).parents[1] / "integrations/interruption.py"
    slurm.write("lab/interruption.py", interruption.read_text())
    slurm.grid("launcher.slurm(gpus=0, nodes=2, mem=4, cpus_per_task=1)()")
    slurm.preload_for_all("import pytorch_lightning")
    (row,) = slurm.launch(env={"GLOO_SOCKET_IFNAME": "lo"})
    wait_for(Path(row["folder"], "interrupted").exists, lambda: slurm.run("logs", row["sig"]))
    slurm.cluster.warn(row["job_id"])
    slurm.finish()
    history = json.loads(Path(row["folder"], "history.json").read_text())
    assert [(entry["ranks"], entry["steps"]) for entry in history] == [(2, 4), (2, 8), (2, 12)]
    assert history[0].keys() == {"loss", "ranks", "steps"}
    log = slurm.run("logs", row["sig"], "--attempt", 1).stdout
    assert "stopped by SIGUSR2 at step 8" in log and "Train Summary | Epoch 2 | " in log
    assert "Train | Epoch 1 | 2/4 | " in log
