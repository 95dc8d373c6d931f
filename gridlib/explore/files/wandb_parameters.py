"""The `parameters` of a W&B sweep file, as axes."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ...errors import UsageError, refuse_unknown, unknown
from ...search.space import Axis, Range, tidy, values_of
from ..helpers import check_size
from .source import located

_RANGES: dict[str, Callable[[float, float], Range]] = {
    "uniform": Range,
    "log_uniform": lambda low, high: Range(math.exp(low), math.exp(high), log=True),
    "log_uniform_values": lambda low, high: Range(low, high, log=True),
    "inv_log_uniform": lambda low, high: Range(math.exp(-high), math.exp(-low), log=True),
    "inv_log_uniform_values": lambda low, high: Range(low, high, log=True),
}
_BELLS = ("normal", "log_normal")
_QUANTIZED = ("q_uniform", "q_log_uniform", "q_log_uniform_values", "q_normal", "q_log_normal")
_KINDS = ("constant", "categorical", "int_uniform", *_RANGES, *_BELLS, *_QUANTIZED)
_QUANTILES = Range(0.0001, 0.9999)
"""A sampler needs bounds, so it chooses a normal value by its quantile."""


class Parameter(NamedTuple):
    axis: Axis
    value_of: Callable[[Any], Any] = lambda value: value
    """From what was picked on the axis."""
    is_suspect: bool = False
    """Whether its bounds look like values, where exponents are due."""


def parameters_in(block: Any, method: str, prefix: str = "") -> Iterator[tuple[str, Parameter]]:
    """Nested ones have dotted names."""
    if not (isinstance(block, dict) and block):
        raise UsageError("It must map each parameter's name to its values or its distribution.")
    for name, spec in block.items():
        with located(name):
            if not isinstance(spec, dict):
                raise UsageError(f"It needs a key such as `values`, or `value: {spec}`.")
            if "parameters" in spec:
                refuse_unknown("key", map(str, spec), ["parameters"])
                yield from parameters_in(spec["parameters"], method, f"{prefix}{name}.")
            else:
                yield f"{prefix}{name}", _parameter(spec, method)


def _parameter(spec: Mapping[str, Any], method: str) -> Parameter:
    kind = spec.get("distribution") or _implied_kind(spec)
    if kind not in _KINDS:
        raise unknown("distribution", str(kind), _KINDS)
    base = kind.removeprefix("q_")
    keys = {"constant": ["value"], "categorical": ["values", "probabilities"]}.get(kind)
    keys = keys or (["mu", "sigma"] if base in _BELLS else ["min", "max"]) + ["q"] * (base != kind)
    refuse_unknown(f"key for the distribution {kind}:", map(str, spec), ["distribution", *keys])
    if kind == "constant":
        return Parameter([spec.get("value")])
    if kind == "categorical":
        return Parameter(_choice(spec, method))
    q = _number(spec, "q", 1) if base != kind else None
    if q is not None and q <= 0:
        raise UsageError("q must be above 0.")
    try:
        axis, unbent = _bell(spec, base) if base in _BELLS else (_range(spec, base), float)
    except OverflowError:
        raise UsageError(f"For {kind}, min and max are exponents. Use {kind}_values.") from None

    def value_of(picked: float) -> float:
        value = picked if axis.is_whole else unbent(picked)
        return value if q is None else (int if type(q) is int else tidy)(round(value / q) * q)

    if method != "grid":
        return Parameter(axis, value_of, base == "log_uniform" and 0 < spec["min"] < 0.1)
    if kind not in ("int_uniform", "q_uniform"):
        raise UsageError(f"The method `grid` cannot go through all of {kind}. Give `values`.")
    first, last = round(axis.low / (q or 1)), round(axis.high / (q or 1))
    check_size(last - first)
    return Parameter([value_of(steps * (q or 1)) for steps in range(first, last + 1)])


def _implied_kind(spec: Mapping[str, Any]) -> str:
    if "value" in spec or "values" in spec:
        return "constant" if "value" in spec else "categorical"
    return "int_uniform" if type(spec.get("min")) is type(spec.get("max")) is int else "uniform"


def _choice(spec: Mapping[str, Any], method: str) -> Axis:
    values = values_of("values", spec.get("values"))
    if (weights := spec.get("probabilities")) is None:
        return values
    if method != "random":
        raise UsageError("probabilities: Only the method `random` can follow them.")
    are_numbers = isinstance(weights, list) and all(type(w) in (int, float) for w in weights)
    if not (are_numbers and len(weights) == len(values) and min(weights) >= 0 < sum(weights)):
        raise UsageError("probabilities: Give a number of 0 or more for each value.")
    return lambda source: source.choices(values, weights)[0]


def _range(spec: Mapping[str, Any], kind: str) -> Range:
    low, high = _number(spec, "min"), _number(spec, "max")
    if low > high:
        raise UsageError(f"Its min, {low}, is above its max.")
    return Range(low, high, 1, is_whole=True) if kind == "int_uniform" else _RANGES[kind](low, high)


def _bell(spec: Mapping[str, Any], kind: str) -> tuple[Range, Callable[[float], float]]:
    mu, sigma = _number(spec, "mu", 0), _number(spec, "sigma", 1)
    if sigma <= 0:
        raise UsageError("sigma must be above 0.")

    def value_at(quantile: float) -> float:
        value = statistics.NormalDist(mu, sigma).inv_cdf(quantile)
        value = math.exp(value) if kind == "log_normal" else value
        return float(f"{value:.6g}")

    value_at(_QUANTILES.high)  # It must overflow now, if ever.
    return _QUANTILES, value_at


def _number(spec: Mapping[str, Any], key: str, default: float | None = None) -> Any:
    if type(value := spec.get(key, default)) not in (int, float) or not abs(value) < 1e300:
        raise UsageError(f"{key} must be a number, not {value!r}.")
    return value
