"""The `parameters` of a W&B sweep file, as axes."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ...errors import UsageError, refuse_unknown
from ...search.space import Axis, Range, tidy, values_of
from ..helpers import check_size
from .source import located

_RANGES: dict[str, Callable[[float, float], Range]] = {
    "uniform": Range,
    "int_uniform": lambda low, high: Range(low, high, 1, is_whole=True),
    "log_uniform": lambda low, high: Range(math.exp(low), math.exp(high), log=True),
    "log_uniform_values": lambda low, high: Range(low, high, log=True),
    "inv_log_uniform": lambda low, high: Range(math.exp(-high), math.exp(-low), log=True),
    "inv_log_uniform_values": lambda low, high: Range(low, high, log=True),
}
_BELLS = ("normal", "log_normal")
_QUANTIZED = ("q_uniform", "q_log_uniform", "q_log_uniform_values", "q_normal", "q_log_normal")
_CHOICES = ("categorical", "categorical_w_probabilities")
_QUANTILES = Range(0.0001, 0.9999)
"""A sampler needs bounds, so it chooses a normal value by its quantile."""


class WandbParameter(NamedTuple):
    axis: Axis
    value_of: Callable[[Any], Any] = lambda value: value
    """From what was picked on the axis."""
    is_suspect: bool = False
    """Whether its bounds look like values, where exponents are due."""


def parameters_in(
    block: Any, method: str, prefix: str = ""
) -> Iterator[tuple[str, WandbParameter]]:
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


def _parameter(spec: Mapping[str, Any], method: str) -> WandbParameter:
    kind = str(spec.get("distribution") or _implied_kind(spec))
    refuse_unknown("distribution", [kind], ["constant", *_CHOICES, *_RANGES, *_BELLS, *_QUANTIZED])
    keys = ["distribution", *_keys_of(kind)]
    refuse_unknown(f"key for the distribution {kind}:", map(str, spec), keys)
    if kind == "constant":
        if "value" not in spec:
            raise UsageError("It needs a `value`.")
        return WandbParameter([spec["value"]])
    if kind in _CHOICES:
        return WandbParameter(_choice(spec, method))
    if method == "grid":
        return WandbParameter(_all_steps(spec, kind))
    try:
        return _drawn(spec, kind)
    except OverflowError:
        cure = f"min and max are exponents. Use {kind}_values"
        if "mu" in keys:
            cure = "mu and sigma are those of the logarithm. Give smaller ones"
        raise UsageError(f"For {kind}, {cure}.") from None


def _keys_of(kind: str) -> list[str]:
    if kind == "constant":
        return ["value"]
    if kind in _CHOICES:
        return ["values", "probabilities"]
    if kind in _QUANTIZED:
        return [*_keys_of(kind.removeprefix("q_")), "q"]
    return ["mu", "sigma"] if kind in _BELLS else ["min", "max"]


def _drawn(spec: Mapping[str, Any], kind: str) -> WandbParameter:
    if kind in _BELLS:
        return _bell(spec, kind)
    if kind in _RANGES:
        axis = _range(spec, kind)
        return WandbParameter(axis, is_suspect=kind == "log_uniform" and 0 < spec["min"] < 0.1)
    q = _above_zero(spec, "q")
    smooth = _drawn(spec, kind.removeprefix("q_"))
    span: Any = smooth.axis
    if any(math.isinf(smooth.value_of(end) / q) for end in (span.low, span.high)):
        raise UsageError(f"Its q, {q}, is too small for such large values.")

    def value_of(picked: float) -> Any:
        multiple = round(smooth.value_of(picked) / q) * q
        return multiple if type(q) is int else tidy(multiple)

    return smooth._replace(value_of=value_of)


def _all_steps(spec: Mapping[str, Any], kind: str) -> list[float]:
    """W&B's grid includes the max of int_uniform, and stops short of that of q_uniform."""
    if kind not in ("int_uniform", "q_uniform"):
        raise UsageError(f"The method `grid` cannot go through all of {kind}. Give `values`.")
    bounds = _range(spec, kind.removeprefix("q_"))
    q = _above_zero(spec, "q")
    steps = (bounds.high - bounds.low) / q
    count = int(steps) + 1 if bounds.is_whole else max(1, math.ceil(min(steps, 1e18)))
    check_size(count)
    if type(q) is int and bounds.low % 1 == 0:
        return [int(bounds.low) + step * q for step in range(count)]
    # Rounding to the sizes at hand also turns the error in -0.3 + 3 * 0.1 into 0.
    digits = 12 - math.ceil(math.log10(max(abs(bounds.low), abs(bounds.high), q)))
    return [round(bounds.low + step * q, digits) + 0.0 for step in range(count)]


def _implied_kind(spec: Mapping[str, Any]) -> str:
    if "value" in spec or "values" in spec:
        return "constant" if "value" in spec else "categorical"
    return "int_uniform" if type(spec.get("min")) is type(spec.get("max")) is int else "uniform"


def _choice(spec: Mapping[str, Any], method: str) -> Axis:
    values = values_of("values", spec.get("values"))
    weights = spec.get("probabilities")
    if weights is None:
        return values
    if method != "random":
        raise UsageError("probabilities: Only the method `random` can follow them.")
    are_numbers = isinstance(weights, list) and all(map(_is_number, weights))
    if not (are_numbers and len(weights) == len(values) and min(weights) >= 0 and any(weights)):
        raise UsageError("probabilities: Give a number of 0 or more for each value.")
    return lambda source: source.choices(values, weights)[0]


def _range(spec: Mapping[str, Any], kind: str) -> Range:
    low = _number(spec, "min")
    high = _number(spec, "max")
    if low > high:
        raise UsageError(f"Its min, {low}, is above its max.")
    return _RANGES[kind](low, high)


def _bell(spec: Mapping[str, Any], kind: str) -> WandbParameter:
    bell = statistics.NormalDist(_number(spec, "mu", 0), _above_zero(spec, "sigma"))

    def value_at(quantile: float) -> float:
        value = bell.inv_cdf(quantile)
        value = math.exp(value) if kind == "log_normal" else value
        return float(f"{value:.6g}")

    value_at(_QUANTILES.high)  # It must overflow now, if ever.
    return WandbParameter(_QUANTILES, value_at)


def _above_zero(spec: Mapping[str, Any], key: str) -> Any:
    value = _number(spec, key, 1)
    if value <= 0:
        raise UsageError(f"{key} must be above 0.")
    return value


def _number(spec: Mapping[str, Any], key: str, default: float | None = None) -> Any:
    value = spec.get(key, default)
    if not _is_number(value):
        raise UsageError(f"{key} must be a number, not {value!r}.")
    return value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300
