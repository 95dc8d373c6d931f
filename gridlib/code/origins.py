"""Where the modules of this process come from.

A module is looked up once, however many attempts a notebook starts. Forks inherit what is known.
"""

import contextlib
import functools
import os
import re
import sys

from .packages import Package, PackageFinder, file_of

INSTALLED = re.compile(r"/(site|dist)-packages/")
PYTHON_AND_GRIDLIB = tuple(
    os.path.dirname(os.path.realpath(file)) + os.sep
    for file in (os.__file__, os.path.dirname(__file__))
)


class ModuleOrigin:
    def __init__(self, module: str, file: str, finder: PackageFinder) -> None:
        self._find_package = functools.partial(finder.owner_of, module, file)
        is_a_library = file.startswith(PYTHON_AND_GRIDLIB) or INSTALLED.search(file)
        self.source = os.path.realpath(file) if file.endswith(".py") and not is_a_library else None
        """Its file, if that could be a project's."""

    @functools.cached_property
    def package(self) -> Package | None:
        with contextlib.suppress(AttributeError, LookupError, OSError, TypeError):
            return self._find_package()
        return None


_looked_up: dict[str, object] = {}
_origins: dict[str, ModuleOrigin] = {}


def origins() -> dict[str, ModuleOrigin]:
    """By name, of the imported modules that have a source or that stand for a package."""
    modules = sys.modules.copy()
    finder = PackageFinder()
    _looked_up.pop("__main__", None)  # IPython's `%run -i` gives the same module another file.
    for name, module in modules.items():
        if _looked_up.get(name) is not module:
            _origins.pop(name, None)
            # Not every module has a file, and a relative one needs a working folder.
            with contextlib.suppress(AttributeError, OSError, TypeError):
                origin = ModuleOrigin(name, file_of(module), finder)
                if origin.source or origin.package:
                    _origins[name] = origin
            _looked_up[name] = module
    return {name: origin for name, origin in _origins.copy().items() if name in modules}
