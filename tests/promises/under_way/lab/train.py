import argparse
from pathlib import Path

from gridlib import argparse_main, function_main, get_xp, hydra_main, should_stop

from .starts import note_start


@function_main(exclude=["threads"])
def main(x: float = 0, seed: int = 0, scale: float = 1.0, threads: int = 1):
    note_start()
    xp = get_xp()
    saved = xp.folder / "epoch"
    done = int(saved.read_text()) if saved.exists() else 0
    for epoch in range(done + 1, 5):
        xp.link.push_metrics({"valid": {"loss": scale * x + 1 / epoch}}, step=epoch)
        saved.write_text(str(epoch))
        if should_stop():
            return
    (xp.folder / "model.txt").write_text(str(x))


@function_main(name="use")
def use(model: Path):
    note_start()
    get_xp().link.push_metrics({"got": float(model.read_text())})


parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--rate", type=float, default=1)
parser.add_argument("--no-amp", dest="amp", action="store_false")


@argparse_main(parser, name="parsed")
def parsed(args):
    note_start()
    get_xp().link.push_metrics({"got": f"{args.batch_size} {args.rate} {args.amp}"})


@hydra_main(config_name="config", config_path="conf", version_base="1.2", name="composed")
def composed(cfg):
    note_start()
    get_xp().link.push_metrics({"got": f"{cfg.width} {cfg.hidden} {cfg.optim.lr}"})
