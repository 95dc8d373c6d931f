"""A plain script, swept with argument strings, with its accuracy read from what it prints."""

import sys

from gridlib import Explorer, command_main

main = command_main(
    [sys.executable, "examples/sweeps/fit.py"], scrape={"valid.accuracy": r"accuracy (\S+)"}
)


@Explorer
def explorer(launcher):
    launcher.slurm_(time=10, mem=1)
    launcher("--loss hinge --average")
    launcher("--loss 'log_loss' --alpha 1e-3")
