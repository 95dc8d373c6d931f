"""Drawing a grid until nothing in it is under way."""

from ..errors import UsageError
from ..progress import drawn_by
from ..tables.assemble.builder import TableBuilder
from ..tables.options import TableOptions
from ..views.view import View
from .controls import StoreControls
from .follower import Follower


def watch(
    follower: Follower, builder: TableBuilder, options: TableOptions, view: View, dashboard: bool
) -> None:
    try:
        with drawn_by(None):  # A bar would garble what is drawn in place.
            if dashboard:
                return view.open_dashboard(StoreControls(follower, builder, options))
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
