"""What becomes of a history over several attempts, threads and processes."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from gridlib import command_main, function_main, get_xp, load_grid, run_grid

from ..support.declaring import in_a_global
from ..support.waiting import wait_for


@pytest.fixture
def attempt(here):
    """Runs a function of the Link as a further attempt of one XP, and returns the history."""
    programs = []

    @in_a_global
    @function_main
    def main(seed=0):
        programs.pop()(get_xp().link)
        return get_xp()

    def run(program, seed=0):
        programs.append(program)
        return main.get_xp_history(main(seed=seed))

    return run


def pushes(steps, **metrics):
    return lambda link: [link.push_metrics(metrics, step=step) for step in steps]


def set_aside(here):
    paths = sorted(here.glob("outputs/xps/*/attempts/history.before-*"))
    return [[json.loads(line) for line in path.read_text().splitlines()] for path in paths]


def test_an_attempt_starts_afresh_at_its_first_push_and_keeps_the_old(attempt, here):
    attempt(pushes([None], run=1))
    assert attempt(lambda link: None) == [{"run": 1}]
    assert attempt(pushes([None, None], run=2)) == [{"run": 2}] * 2
    assert set_aside(here) == [[{"run": 1}]]


def test_a_metric_called_step_resumes_nothing(attempt):
    attempt(lambda link: link.push_metrics({"step": 1}))
    assert attempt(lambda link: link.push_metrics({"step": 2})) == [{"step": 2}]


def test_what_is_loaded_may_be_edited_before_the_first_push(attempt):
    def resume(link):
        del link.load()[1:]
        link.push_metrics({"run": 2})

    attempt(pushes([None] * 3, run=1))
    assert attempt(resume) == [{"run": 1}, {"run": 2}]


def test_every_replaced_history_is_kept(attempt, here):
    attempt(lambda link: [link.update_history([{"n": n}]) for n in range(4)])
    assert sorted(kept[0]["n"] for kept in set_aside(here)) == [0, 1, 2]


def test_resuming_by_step_leaves_no_gap_and_no_double(attempt):
    seeds = iter(range(1000))

    @settings(max_examples=25)
    @given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5)), min_size=1, max_size=4))
    def check(attempts):
        seed, expected = next(seeds), []
        for run, (back, count) in enumerate(attempts):
            first = max(0, len(expected) - back)

            def train(link, run=run, steps=range(first, first + count)):
                link.push_metrics({"weights": 10})
                for step in steps:
                    link.push_metrics({"train": run}, step=np.int64(step))
                    link.push_metrics({"valid": run}, step=step)

            history = attempt(train, seed)
            expected = expected[:first] + [run] * count if count else expected
            assert [entry for entry in history if "step" in entry] == [
                {name: own, "step": step}
                for step, own in enumerate(expected)
                for name in ("train", "valid")
            ]

    check()


def test_entries_without_a_step_go_with_those_around_them(attempt):
    def train(steps):
        def program(link):
            link.push_metrics({"weights": 10})
            for step in steps:
                link.push_metrics({}, step=step)
                link.push_metrics({"after": step})

        return program

    attempt(train([0, 1, 2]))
    lines = [line for step in (0, 1) for line in ({"step": step}, {"after": step})]
    assert attempt(train([1])) == [{"weights": 10}, *lines]
    assert attempt(pushes([None], test=1)) == [{"weights": 10}, *lines, {"test": 1}]


def steps_of(history, name):
    return [(entry["step"], entry[name]) for entry in history if name in entry]


def test_what_is_pushed_at_an_old_step_as_the_program_starts_costs_no_history(attempt):
    def train(link, run, steps):
        link.push_metrics({"weights": 10}, step=0)
        link.push_metrics({"valid": run}, step=steps[0] - 1)
        for step in steps:
            link.push_metrics({"train": run}, step=step)
            link.push_metrics({"valid": run}, step=step)

    attempt(lambda link: train(link, "a", [1, 2, 3, 4, 5]))
    history = attempt(lambda link: train(link, "b", [3, 4]))
    assert steps_of(history, "weights") == [(0, 10)]
    assert steps_of(history, "train") == [(1, "a"), (2, "a"), (3, "b"), (4, "b")]
    assert steps_of(history, "valid") == [(0, "a"), (1, "a"), (2, "b"), (3, "b"), (4, "b")]


def test_a_step_that_comes_late_replaces_its_old_entry(attempt):
    attempt(pushes([1, 2, 3], run=1))
    assert sorted(steps_of(attempt(pushes([3, 2], run=2)), "run")) == [(1, 1), (2, 2), (3, 2)]


def test_a_program_that_no_longer_gives_steps_starts_afresh(attempt):
    attempt(pushes([1, 2], run=1))
    assert attempt(pushes([None], run=2)) == [{"run": 2}]


def test_entries_that_only_gain_metrics_set_nothing_aside(attempt, here):
    def train(link):
        for epoch in range(3):
            link.update_history([*link.history, {"train": epoch}])
            link.history[-1]["valid"] = epoch
            link.update_history(link.history)

    assert attempt(train) == [{"train": n, "valid": n} for n in range(3)]
    assert set_aside(here) == []


@pytest.mark.parametrize(
    ("before", "ending", "history"),
    [("1 2 3", "fail", [1, 2]), ("1 3 1", "fail", [2]), ("1 2 3", "complete", [2])],
)
def test_a_command_resumes_by_a_rising_step_if_it_was_cut_short(here, before, ending, history):
    main = command_main("sh fit.sh", scrape={"step": r"\d+"})
    for steps, end in ((before, ending), ("2", "complete")):
        (here / "fit.sh").write_text(f"printf '%s\\n' {steps}; test {end} = complete")
        (sheep,) = run_grid(main, lambda go: go(), "g", silent=True, retry=True, replace_done=True)
    assert [entry["step"] for entry in sheep.xp.link.load()] == history


def test_the_best_of_a_step_has_all_its_metrics_and_a_mixed_grid_counts_entries(here):
    @function_main
    def main(unit=None):
        for epoch, loss in enumerate([3, 1, 2], 1):
            get_xp().link.push_metrics({"loss": loss}, step=unit and epoch * unit)
            get_xp().link.push_metrics({"test": epoch}, step=unit and epoch * unit)

    run_grid(main, lambda launcher: launcher(unit=100), "g", silent=True)
    assert load_grid("g", best="loss").frame()["test"].tolist() == [2]
    mixed = run_grid(main, lambda go: [go(unit=100), go()], "g", silent=True, trim_last=True)
    assert mixed.frame()["test"].tolist() == [3, 3]
    loss, _ = mixed.plot().axes
    assert [list(line.get_xdata()) for line in loss.lines] == [[1, 2, 3]] * 2


def test_tables_and_curves_use_the_step(here):
    @function_main
    def main(every=1):
        for step in range(every, 31, every):
            get_xp().link.push_metrics({"loss": 1 / step}, step=step)
            get_xp().link.push_metrics({"acc": step}, step=step)

    def explorer(launcher):
        launcher(every=10)
        launcher(every=4)

    def metrics(results):
        return results.frame().filter(["epoch", "step", "acc"]).to_dict("records")

    run_grid(main, explorer, "g", silent=True)
    assert metrics(load_grid("g")) == [{"step": 30, "acc": 30}, {"step": 28, "acc": 28}]
    trimmed = run_grid(main, explorer, "g", silent=True, trim_last=True)
    assert metrics(trimmed) == [{"step": 20, "acc": 20}, {"step": 28, "acc": 28}]
    loss, _ = load_grid("g").plot().axes
    assert (loss.get_xlabel(), list(loss.lines[0].get_xdata())) == ("step", [10, 20, 30])


WORKERS = """
    import multiprocessing, os, subprocess, sys, threading
    from dataclasses import dataclass
    from gridlib import function_main, get_xp, to_absolute_path

    @dataclass
    class Config:
        how: str = "thread"
        loads: bool = False
        out: str = "{folder}/out"

    def work(worker, barrier=None):
        xp = get_xp()
        assert type(xp.cfg).__name__ == "Config" and xp.cfg.out == f"{xp.folder}/out"
        barrier and barrier.wait()
        for i in range(50):
            xp.link.push_metrics({"worker": worker, "i": i, "at": to_absolute_path("x")})

    @function_main
    def main(cfg: Config):
        cfg.loads and get_xp().link.load()
        os.chdir("/")
        if cfg.how == "exec":
            code = "from lab.train import work; work({})"
            run = lambda n: subprocess.run(
                [sys.executable, "-c", code.format(n)], cwd=to_absolute_path("."), check=True
            )
            workers = [threading.Thread(target=run, args=(n,)) for n in range(3)]
        else:
            home = threading if cfg.how == "thread" else multiprocessing.get_context(cfg.how)
            start, barrier = getattr(home, "Process", threading.Thread), home.Barrier(3)
            workers = [start(target=work, args=(n, barrier)) for n in range(3)]
        [worker.start() for worker in workers]
        [worker.join() for worker in workers]
        work(3)

    if __name__ == "__main__":
        main()
"""


def pushed(row):
    lines = Path(row["folder"], "history.jsonl").read_text().splitlines()
    return sorted((entry["worker"], entry["i"], entry["at"]) for entry in map(json.loads, lines))


def test_every_thread_and_process_only_appends(local):
    local.write("lab/train.py", WORKERS)
    local.grid("""
        for how in ["thread", "fork", "spawn", "forkserver", "exec"]:
            launcher(how=how)
        launcher(how="spawn", loads=True)
    """)
    once = [(worker, i, str(local.root / "x")) for worker in range(4) for i in range(50)]
    assert list(map(pushed, local.finish())) == [once] * 6
    rows = local.finish("--replace-done")
    assert list(map(pushed, rows)) == [once] * 5 + [sorted(once * 2)]
    (kept,) = local.info(rows[0]["sig"])["histories_set_aside"]
    assert kept in local.run("info", rows[0]["sig"]).stdout


def test_the_workers_of_a_script_in_the_foreground_find_their_xp(local):
    local.write("script.py", WORKERS)
    local.run("how=spawn", program=["script.py"])
    (folder,) = local.store.glob("xps/*")
    assert len(set(pushed({"folder": folder}))) == 200


def test_a_push_from_a_signal_handler_does_not_wait_for_the_one_that_it_interrupts(attempt):
    class Interrupting(list):
        def append(self, entry):
            super().append(entry)
            if entry == {"n": 1}:
                signal.raise_signal(signal.SIGUSR1)

    def program(link):
        link.history = Interrupting()
        before = signal.signal(signal.SIGUSR1, lambda *_: link.push_metrics({"n": 2}))
        link.push_metrics({"n": 1})
        signal.signal(signal.SIGUSR1, before)

    assert attempt(program) == [{"n": 1}, {"n": 2}]


def test_after_a_requeue_a_history_goes_on_or_the_row_says_that_it_did_not(slurm):
    slurm.write(
        "lab/train.py",
        """
        import time
        from gridlib import function_main, get_xp

        @function_main
        def main(steps: bool = False):
            saved = get_xp().folder / "saved"
            for epoch in range(2, 6) if saved.exists() else range(4):
                get_xp().link.push_metrics({"at": epoch}, step=epoch if steps else None)
            if not saved.exists():
                saved.touch()
                time.sleep(600)
        """,
    )
    slurm.grid("launcher(steps=True); launcher()")
    for row in slurm.launch():
        wait_for(Path(row["folder"], "saved").exists)
        slurm.cluster.warn(row["job_id"])
    resumed, restarted = slurm.finish()
    lines = Path(resumed["folder"], "history.jsonl").read_text().splitlines()
    assert [json.loads(line)["at"] for line in lines] == list(range(6)) and not resumed["note"]
    assert "a requeue restarted its history, and set aside 4 earlier lines" in restarted["note"]


def test_an_exit_handler_still_pushes(local):
    local.start_programs_cold()
    local.write(
        "lab/train.py",
        """
        import atexit, gridlib

        @gridlib.function_main
        def main():
            gridlib.get_xp().link.push_metrics({"train": 1})
            atexit.register(lambda: gridlib.get_xp().link.push_metrics({"test": 2}))
        """,
    )
    local.grid("launcher()")
    assert local.finish()[0]["metrics"] == {"epoch": 2, "train": 1, "test": 2}


def test_a_worker_that_is_kept_from_an_earlier_xp_never_pushes_there(local):
    local.write(
        "script.py",
        """
        import concurrent.futures, multiprocessing, gridlib

        def work(link):
            (link or gridlib.get_xp().link).push_metrics({"given": bool(link)})

        @gridlib.function_main
        def main(seed=0):
            link = gridlib.get_xp().link
            errors = [pool.submit(work, own).exception() for own in (link, None)]
            link.push_metrics({"errors": sum(map(bool, errors))})
            return link

        if __name__ == "__main__":
            pool = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            first, second = main(seed=1), main(seed=2)
            assert first.load() == [{"given": True}, {"given": False}, {"errors": 0}]
            assert second.load() == [{"given": True}, {"errors": 1}]
        """,
    )
    local.run(program=["script.py"])


def test_of_the_ranks_that_a_program_spawns_itself_only_the_first_writes(local, peers):
    local.write(
        "lab/train.py",
        """
        import gridlib, torch

        def work(rank):
            meeting = f"file://{gridlib.get_xp().folder}/meeting"
            torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)
            gridlib.get_xp().link.push_metrics({"rank": rank})
            torch.distributed.barrier()

        @gridlib.function_main
        def main():
            torch.multiprocessing.spawn(work, nprocs=2)
        """,
    )
    local.grid("launcher()")
    assert local.finish()[0]["metrics"] == {"epoch": 1, "rank": 0}
