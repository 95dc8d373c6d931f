"""Drawing a grid until nothing in it is under way."""

from ..errors import UsageError
from ..progress import drawn_by
from ..results.builder import TableBuilder
from ..results.options import TableOptions
from ..shepherd.follower import Follower
from ..views.view import View
from .controls import StoreControls


def watch(
    follower: Follower, builder: TableBuilder, options: TableOptions, view: View, dashboard: bool
) -> None:
    try:
        if dashboard:
            controls = StoreControls(follower, builder, options)
            with drawn_by(None):  # A bar would garble what is drawn in place.
                return view.open_dashboard(controls)
        builder.table(follower.statuses, options)  # The first reading may be worth a bar.
        with drawn_by(None):
            while follower.advance():
                view.show(builder.table(follower.statuses, options, follower.warning))
                follower.sleep()
                follower.observe()
    finally:
        view.close()


def interval_in_seconds(minutes: float | None) -> float | None:
    if minutes is not None and not minutes >= 0:
        raise UsageError(f"The interval must be a number of minutes, not {minutes!r}.")
    return None if minutes is None else max(minutes * 60, 0.1)
