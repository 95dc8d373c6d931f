"""Helpers that build an explorer's points, and the reader of sweep files. See docs/sweeps.md."""

from .explore.files.reading import read
from .explore.helpers import (
    ablation,
    integers,
    linear,
    log,
    log_uniform,
    one_hot,
    product,
    repetitions,
    sample,
    shuffle,
    uniform,
    zip,
)

__all__ = [
    "ablation",
    "integers",
    "linear",
    "log",
    "log_uniform",
    "one_hot",
    "product",
    "read",
    "repetitions",
    "sample",
    "shuffle",
    "uniform",
    "zip",
]
