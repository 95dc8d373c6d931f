"""The keywords of the public functions, for editors and mypy. Only type checkers import it.

`SlurmConfig`, `SubmitRules` and `RunGridArgs` say what they mean.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from .experiment.resources import SlurmConfig

Words = str | Sequence[str]


class SlurmKeywords(TypedDict, total=False):
    gpus: int | None
    time: float | str | None
    cpus_per_task: int | None
    cpus_per_gpu: int | None
    mem: float | str | None
    mem_per_gpu: float | str | None
    mem_per_cpu: float | str | None
    nodes: int | None
    tasks_per_node: int | None
    one_task_per_node: bool | None
    partition: str | int | None
    account: str | int | None
    qos: str | int | None
    reservation: str | int | None
    constraint: str | int | None
    exclude: str | Sequence[str] | None
    nodelist: str | Sequence[str] | None
    comment: str | int | None
    array_parallelism: int | None
    gpus_per_node: int | None
    gpu_type: str | None
    gpu_syntax: str | None
    setup: Sequence[str] | None
    python: str | None
    srun_args: Sequence[str] | None
    sbatch: Mapping[str, str | int | bool | None] | None
    env: Mapping[str, str | int | float] | None
    max_num_timeout: int | None
    signal: str | None
    signal_delay_s: int | None
    grow_mem: float | None
    max_mem: float | str | None
    grow_time: float | None
    max_time: float | str | None
    per_job: int | None
    parallel: int | None
    pin: bool | None
    preload: bool | None
    extra_args: Sequence[str] | None
    dependents: int | None
    container_chdir: bool | None
    force_chdir: bool | None


class TableKeywords(TypedDict, total=False):
    sort: str | None
    reverse: bool
    top: int | None
    columns: Words | None
    best: str | None
    last: bool
    over: Words | None
    maximize: Words | None
    minimize: Words | None
    usage: bool
    cost: bool
    digits: int | None
    spread: str | None
    pivot: Words | None


class BestKeywords(TypedDict, total=False):
    at: str | None
    over: Words | None
    maximize: Words | bool | None
    minimize: Words | bool | None


class CompareKeywords(TypedDict, total=False):
    over: Words | None
    best: str | None
    last: bool
    maximize: Words | None
    minimize: Words | None
    digits: int | None


class PlotKeywords(TypedDict, total=False):
    x: str | None
    against: str | None
    over: Words | None
    spread: str | None
    panel: str | None
    limit: float | None
    ylim: Sequence[float | None] | None
    logx: bool
    logy: bool
    title: str | None
    best: str | None
    last: bool
    maximize: Words | None
    minimize: Words | None


class ChoiceKeywords(TypedDict, total=False):
    patterns: str | int | Sequence[str | int] | None
    state: Words | None
    old_code: bool
    yes: bool


class SettingKeywords(TypedDict, total=False):
    backend: str | None
    workers: int | None
    cluster: str | None
    code: str | None


class RuleKeywords(ChoiceKeywords, total=False):
    retry: bool
    update: bool
    replace: bool
    replace_done: bool
    on_drift: str | None


class LaunchKeywords(RuleKeywords, total=False):
    slurm: SlurmConfig | Mapping[str, Any] | None


class GridKeywords(RuleKeywords, SettingKeywords, TableKeywords, total=False):
    cancel: bool
    clear: bool
    dry_run: bool
    init: bool
    confirm: bool | Callable[[str], bool]
    verbose: bool
    monitor: bool
    interval: float | None
    fail_fast: bool
    dashboard: bool
    trim: int | None
    trim_last: bool
    folder: int | None
    log: int | None
    tail: int | None
    silent: bool
    jupyter: bool | None
