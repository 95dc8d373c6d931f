"""How one Hydra config differs from another. Published signatures depend on every detail here."""

import contextlib
from collections.abc import Iterator
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ...experiment.values import flatten, plain_or_described


def differences(base: DictConfig, cfg: DictConfig, prefix: str = "") -> Iterator[list[Any]]:
    """Leaves are compared resolved. A list or a new subtree is one value, as it is written."""
    old_keys = set(base.keys())
    new_keys = set(cfg.keys())
    old_nodes = vars(base)["_content"]
    new_nodes = vars(cfg)["_content"]
    for key in sorted(old_keys, key=str):
        if key not in new_keys:
            yield [f"~{prefix}{key!s}", None]
            continue
        if _is_plainly_equal(old_nodes[key]._value(), new_nodes[key]._value()):
            continue
        old = _value(base, key)
        new = _value(cfg, key)
        if isinstance(old, DictConfig) and isinstance(new, DictConfig):
            yield from differences(old, new, f"{prefix}{key!s}.")
        elif _unequal(old, new):
            yield [f"{prefix}{key!s}", _as_written(new)]
    for key in sorted(new_keys - old_keys, key=str):
        yield [f"{prefix}{key!s}", _as_written(_value(cfg, key))]


def leaves(cfg: DictConfig) -> tuple[dict[str, Any], dict[str, Any]]:
    """Every leaf, resolved where it can be; and those with interpolations, as they are written."""
    written = flatten(_as_written(cfg))
    interpolations = {key: value for key, value in written.items() if "${" in str(value)}
    resolved = {}
    for key in interpolations:
        with contextlib.suppress(OmegaConfBaseException):
            value = OmegaConf.select(cfg, key, throw_on_missing=True)
            resolved[key] = _as_written(value, resolve=True)
    return written | resolved, interpolations


def _is_plainly_equal(old: Any, new: Any) -> bool:
    """True of most leaves, and far quicker to see than through OmegaConf."""
    simple = isinstance(old, int | float | None) or (isinstance(old, str) and "${" not in old)
    return simple and type(old) is type(new) and bool(old == new)


def _value(cfg: DictConfig, key: Any) -> Any:
    try:
        return cfg[key]
    except OmegaConfBaseException:  # `???`, or a resolver that the program registers later.
        return cfg._get_node(key)._value()  # type: ignore[union-attr]


def _unequal(old: Any, new: Any) -> bool:
    try:
        return bool(old != new)
    except OmegaConfBaseException:
        return bool(_as_written(old) != _as_written(new))


def _as_written(value: Any, resolve: bool = False) -> Any:
    nests = OmegaConf.is_config(value)
    return plain_or_described(OmegaConf.to_container(value, resolve=resolve) if nests else value)
