"""An order of the tests in which the cores are seldom idle."""

import itertools


def in_lanes(tests, processes):
    """xdist deals each process an equal stretch of the list, and idle ones take from the ends.

    Half of the stretches begin with the tests that wait, so the other processes need no cluster.
    The rest begin with the property tests, which never wait and are too long to come last.
    """
    waiting = _marked(tests, "waits", "slurm")
    working = [test for test in _marked(tests, "hypothesis") if test not in waiting]
    starts = _dealt(waiting, (processes + 1) // 2) + _dealt(working, processes // 2)
    early = set(itertools.chain(*starts))
    others = (test for test in tests if test not in early)
    ordered = []
    for start in starts:
        room = max(0, len(tests) // processes - len(start))
        ordered += [*start, *itertools.islice(others, room)]
    return [*ordered, *others]


def _marked(tests, *marks):
    """In the order of the marks."""
    found = (test for mark in marks for test in tests if test.get_closest_marker(mark))
    return list(dict.fromkeys(found))


def _dealt(tests, hands):
    return [tests[hand::hands] for hand in range(hands)]
