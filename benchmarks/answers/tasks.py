"""Configs that were recorded on several seeds: a file for each task."""

import functools
import gzip
import json
import random
import statistics
from dataclasses import dataclass
from typing import NamedTuple

CONFIGS = 64
STEPS = 10


class Task(NamedTuple):
    name: str
    runs: list
    """For each config and each of its seeds, the value at each checkpoint. Higher is better."""


@dataclass
class Draw:
    """Some of a task's configs. A run is one of its config's recorded seeds, with replacement."""

    task: Task
    number: int

    @functools.cached_property
    def configs(self):
        return random.Random(f"{self.task.name} {self.number}").sample(self.task.runs, CONFIGS)

    @functools.cached_property
    def truths(self):
        return [statistics.fmean(curve[-1] for curve in seeds) for seeds in self.configs]

    @functools.cached_property
    def scale(self):
        """From the median config to the best."""
        return max(self.truths) - statistics.median(self.truths)

    def curve(self, config, seed):
        source = random.Random(f"{self.task.name} {self.number} {config} {seed}")
        return source.choice(self.configs[config])

    def values(self, config, seeds):
        return [self.curve(config, seed)[-1] for seed in seeds]

    def regret(self, config):
        return (max(self.truths) - self.truths[config]) / self.scale

    def bias(self, config, mean):
        return (mean - self.truths[config]) / self.scale


def draws_of(tasks, count):
    """Where the median config is as good as the best, regret has no scale."""
    draws = (Draw(task, number) for task in tasks for number in range(count))
    return [draw for draw in draws if draw.scale]


def read_tasks(folder):
    tasks = []
    for path in sorted(folder.glob("*.json.gz")):
        data = json.loads(gzip.decompress(path.read_bytes()))
        runs = [run["curves"] for run in data["runs"]]
        tasks.append(Task(path.name.removesuffix(".json.gz"), runs))
    return tasks


def made_up_task():
    """Seeds differ half as much as configs do."""
    source = random.Random(0)

    def curve(quality):
        return [quality * step / STEPS + source.gauss(0, 0.5) for step in range(1, STEPS + 1)]

    qualities = [source.gauss(0, 1) for _ in range(256)]
    return Task("made up", [[curve(quality) for _ in range(10)] for quality in qualities])
