"""Mains and explorers, for another interpreter: by name where it can import them, or by value."""

import io
import types
from typing import NamedTuple

from ..errors import UsageError
from ..mains.base import Main
from ..mains.program import Program, importable_name
from .explorer import Explorer


class Packed(NamedTuple):
    data: bytes
    has_bytecode: bool
    """If so, only the same version of Python can read it."""


def packed(*objects: object, to: str) -> Packed:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        has_bytecode = False

        def persistent_id(self, item: object) -> str | None:
            self.has_bytecode |= isinstance(item, types.CodeType)
            if isinstance(item, Main | Explorer):
                function = Program(item).function if isinstance(item, Main) else item.explore
                return importable_name(item, function)
            return None

    data = io.BytesIO()
    pickler = Pickler(data)
    try:
        pickler.dump(objects)
    except Exception as error:
        raise UsageError(
            f"The main or the explorer cannot be sent to {to}: {error}. It uses a global "
            "that cannot be pickled. Create that inside the function, or move it to a module."
        ) from None
    return Packed(data.getvalue(), pickler.has_bytecode)
