"""An order of the tests in which the cores are seldom idle."""

import itertools


def in_lanes(tests, processes):
    """xdist deals each process an equal stretch of the list, and idle ones take from the ends.

    Half of the stretches begin with the tests that wait, so the other processes need no cluster.
    """
    slow = [test for test in tests if _is_slow(test)]
    slow.sort(key=lambda test: not test.get_closest_marker("waits"))
    others = itertools.filterfalse(_is_slow, tests)
    lanes = (processes + 1) // 2
    ordered = []
    for lane in range(lanes):
        start = slow[lane::lanes]
        ordered += [*start, *itertools.islice(others, max(0, len(tests) // processes - len(start)))]
    return [*ordered, *others]


def _is_slow(test):
    return test.get_closest_marker("slurm") or test.get_closest_marker("waits")
