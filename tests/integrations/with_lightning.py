"""A Lightning program. All its batches are alike, so that their order changes nothing."""

import multiprocessing

import lightning as pl
import torch

from gridlib import attach, function_main, get_xp

from .interruption import Interruption, exit_at_once

SETUPS = {
    "epochs": {"max_epochs": 3},
    "steps": {"max_steps": 8, "max_epochs": 3},
    "longer": {"max_steps": 12, "max_epochs": 9},
    "often": {"max_epochs": 3, "val_check_interval": 2},
    "steps only": {"max_steps": 8, "val_check_interval": 2, "check_val_every_n_epoch": None},
    "accumulating": {"max_epochs": 3, "accumulate_grad_batches": 2},
    "early": {"max_epochs": 9},
    "two": {"max_epochs": 2},
    "skipping": {"max_epochs": 2},
    "finder": {"max_epochs": 3},
    "saving": {"max_epochs": 3},
    "saving often": {"max_epochs": 3, "val_check_interval": 2},
    "long": {"max_epochs": 20},
}


class Model(pl.LightningModule):
    def __init__(self, lr, on_batch, on_validation=int):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.lr, self.on_batch = lr, on_batch
        self.on_validation = on_validation

    def training_step(self, batch, index):
        if any(hasattr(callback, "dirpath") for callback in self.trainer.callbacks):
            self.on_batch()  # Not in the search for a learning rate, which sets callbacks aside.
        self.log("train_loss", loss := self.weight.square().sum(), on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch, index):
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self.on_validation()
        self.log_dict({"val_loss": self.weight.square().sum(), "ranks": self.trainer.world_size})

    def test_step(self, batch, index):
        self.log("test_loss", self.weight.square().sum())

    def teardown(self, stage):
        if self.trainer.world_size > 1 and (stage == "test" or multiprocessing.parent_process()):
            exit_at_once()

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), self.lr, momentum=0.1)
        schedulers = torch.optim.lr_scheduler
        plateau = schedulers.ReduceLROnPlateau(optimizer, "max", factor=0.5, patience=0)
        on_plateau = {"scheduler": plateau, "monitor": "val_loss", "strict": False}
        return [optimizer], [schedulers.ExponentialLR(optimizer, 0.9), on_plateau]


def note_step(trainer):
    with (get_xp().folder / "steps").open("a") as file:
        print(trainer.global_step, file=file)


def at_start():
    """How many entries the history has. It makes the untrained model of each attempt another."""
    history = get_xp().folder / "history.jsonl"
    return history.read_text().count("\n") if history.exists() else 0


@function_main
def main(setup="epochs", at=0, how="signal", devices=1, strategy="auto", lr=0.05, publish=0):
    interruption = Interruption(at, how)
    data = torch.utils.data.DataLoader(torch.zeros(3 * devices))
    for name in ["a", "b"] if setup in ("two", "skipping") else [""]:
        if (done := get_xp().folder / f"done-{name}").exists():
            continue
        stopping = pl.pytorch.callbacks.EarlyStopping("val_loss", min_delta=9, patience=2)
        finder = pl.pytorch.callbacks.LearningRateFinder(0.01, 0.1, 4, update_attr=False)
        saver = pl.pytorch.callbacks.ModelCheckpoint(every_n_train_steps=1)
        callbacks = {"early": [stopping], "finder": [finder], "saving": [saver]}
        trainer = pl.Trainer(
            **SETUPS[setup],
            accelerator="cpu",
            devices=devices,
            strategy=strategy,
            callbacks=callbacks.get(setup.split()[0], []),
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        attach(trainer, name, publish=publish)
        if setup.startswith("saving"):  # These are interrupted in a validation.
            model = Model(lr, lambda: note_step(trainer), interruption)  # noqa: B023
            model.weight.data += 1 / (1 + at_start())
            trainer.validate(model, data, verbose=False)
        else:
            model = Model(lr, interruption)
        trainer.fit(model, data, data)
        if (setup, name) == ("skipping", "a"):
            done.touch()
    trainer.test(model, data, verbose=False)
