"""Declaring and running XPs in the test's own process."""

import sys
import tempfile

from gridlib import UsageError, run_grid


def declared(main, *args, **params):
    """The XP that a launcher makes of the arguments."""
    xps = []
    explorer = lambda launcher: xps.append(launcher.get_xp(*args, **params))  # noqa: E731
    run_grid(main, explorer, "g", dry_run=True, silent=True)
    return xps[0]


def received(main, *args, **params):
    """What the main returns when it runs from the XP's stored words, as in a job."""
    main.dir = tempfile.mkdtemp(dir=".")
    return in_a_global(main)(declared(main, *args, **params).argv)


def in_a_global(main):
    """Or its first run would search all of pytest's modules for a variable that holds it."""
    sys.modules[main._function.__module__]._main = main
    return main


def signatures(main, points):
    """Those of one grid with all the points. None for a point that is refused."""
    sigs = []

    def explorer(launcher):
        for point in points:
            try:
                launcher(point)
                sigs.append(launcher.get_xp(point).sig)
            except UsageError:
                sigs.append(None)

    run_grid(main, explorer, "g", dry_run=True, silent=True)
    return sigs
