"""Telling apart mains that no file holds. In every notebook, the main may be `__main__:main`."""

import os
import sys
from collections.abc import Callable
from typing import Any

THIS_KERNEL = os.urandom(8).hex()


def notebook_of(function: Callable[..., Any]) -> dict[str, str]:
    """Its `file` if the front end tells that, or else this `kernel`. Empty if a module has it."""
    names = vars(sys.modules["__main__"])
    if function.__module__ != "__main__" or os.path.isfile(names.get("__file__", "")):
        return {}
    # VS Code sets the first, and Jupyter the second.
    file = names.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
    if file.endswith(".ipynb"):
        return {"file": file}
    return {"kernel": THIS_KERNEL}
