"""Telling apart mains that no module holds. In every notebook, the main may be `__main__:main`."""

import os
import sys
from collections.abc import Callable
from typing import Any

THIS_KERNEL = os.urandom(8).hex()


def notebook_of(function: Callable[..., Any]) -> dict[str, str]:
    """Its notebook's `file`, if the front end tells that. Empty if a module has the function.

    Otherwise its `origin` is a script's path, or this kernel. One program may have several.
    """
    if function.__module__ != "__main__":
        return {}
    names = vars(sys.modules["__main__"])
    if os.path.isfile(names.get("__file__", "")):
        return {"origin": os.path.abspath(names["__file__"])}
    # VS Code sets the first, and Jupyter the second.
    file = names.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
    if file.endswith(".ipynb"):
        return {"file": file}
    return {"origin": THIS_KERNEL}
