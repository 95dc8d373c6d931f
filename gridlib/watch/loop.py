"""Drawing a grid until nothing in it is under way."""

from ..errors import UsageError
from ..progress import drawn_by
from ..views.view import View
from .controls import StoreControls
from .live_table import LiveTable


def watch(live: LiveTable, view: View, dashboard: bool) -> bool:
    """False if the user has left while XPs were under way."""
    follower = live.follower
    try:
        live.table()  # Histories are read here, where a bar can be drawn.
        with drawn_by(None):  # From now on a bar would garble what is drawn in place.
            if dashboard:
                view.open_dashboard(StoreControls(live))
                return not any(status.alive for status in follower.statuses)
            while follower.advance():
                view.show(live.table())
                follower.sleep()
                follower.observe()
    except KeyboardInterrupt:
        return False
    finally:
        view.close()
    return True


def interval_in_seconds(minutes: float | None) -> float | None:
    if minutes is not None and not minutes >= 0:
        raise UsageError(f"The interval must be a number of minutes, not {minutes!r}.")
    return None if minutes is None else max(minutes * 60, 0.1)
