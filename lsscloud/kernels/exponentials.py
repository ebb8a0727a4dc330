"""Exponentials and logarithms that have the same bits on every processor.

NumPy and the C library choose among several routines by what the processor offers, and those round
differently. A threshold can turn that last bit into another score. These use only operations whose
result IEEE 754 fixes. `exp` and `log` are for kernels, and the others take arrays.
"""

import math
from collections.abc import Callable
from decimal import Context, Decimal
from typing import Any

import numpy as np

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.simd import intrinsic

_EXACT = Context(prec=40)
_LN2 = 0.6931471805599453
_LN2_REST = float(_EXACT.ln(2) - Decimal(_LN2))
_STEPS = 16
_EXACT_POWERS = [_EXACT.power(2, Decimal(step / _STEPS)) for step in range(_STEPS)]
_POWERS = np.array(_EXACT_POWERS, float)
_POWER_ERRORS = np.array(
    [_EXACT.divide(p, Decimal(float(p))).fma(1, -1) for p in _EXACT_POWERS], float
)
#: The polynomial for (exp(r) - 1) / r on one step that NumPy uses with AVX-512, from Intel's SVML.
#: Stored slope-relief curves pass exactly through cells, whose scores were settled by its rounding.
_C0, _C1, _C2 = 0.999999999999984, 0.5000000000059126, 0.1666666658485894
_C3, _C4, _C5 = 0.0416667205488057, 0.008331512908898442, 0.0014193283516881214
#: Past this, every exponential is 0 or infinite.
_LARGEST = 750.0
_BIAS, _FRACTION_BITS = 1023, 52
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@intrinsic
def _fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c`` with one rounding. A processor that lacks the instruction emulates it."""
    return a(a, b, c), lambda _context, builder, _signature, values: builder.fma(*values)


@inline
def _power_of_two(exponent: int) -> float:
    return np.int64((exponent + _BIAS) << _FRACTION_BITS).view(np.float64)


@inline
def exp(x: float) -> float:
    """Within one unit in the last place, by the table method of Tang (1989)."""
    bounded = np.float64(min(x, _LARGEST) if x > -_LARGEST else -_LARGEST)
    octaves = np.floor(bounded * (_STEPS / _LN2)) / _STEPS
    r = _fused(-octaves, _LN2_REST, _fused(-octaves, _LN2, bounded))
    series = _fused(_fused(_C5, r, _C4), r * r, _fused(_C3, r, _C2))
    series = _fused(series, r * r, _fused(_C1, r, _C0))
    steps = np.int32(octaves * _STEPS)
    step, whole = np.uint64(steps & (_STEPS - 1)), steps >> 4
    fraction = _fused(_fused(series, r, _POWER_ERRORS[step]), _POWERS[step], _POWERS[step])
    # In two halves, so that overflow and underflow come out as they should.
    power = fraction * _power_of_two(whole >> 1) * _power_of_two(whole - (whole >> 1))
    return power if x == x else np.nan


@inline
def log(x: float) -> float:
    """Within two units in the last place, for 1e-307 and above. 0 gives minus infinity."""
    bits = np.float64(x).view(np.int64)
    octaves = (bits - _ROOT_HALF_BITS) >> _FRACTION_BITS
    excess = np.int64(bits - (octaves << _FRACTION_BITS)).view(np.float64) - 1
    # The logarithm of 1 + excess is twice the inverse hyperbolic tangent of t.
    t = excess / (2 + excess)
    s = t * t
    tail = 2 / 13 + s * (2 / 15 + s * (2 / 17 + s * (2 / 19 + s * (2 / 21))))
    series = s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11 + s * tail)))))
    result = np.int32(octaves) * _LN2 + (excess - t * (excess - series))
    return result if 0 < x < np.inf else -np.inf if x == 0 else x if x > 0 else np.nan


@kernel
def _exps(values: np.ndarray, out: np.ndarray) -> None:
    for index in range(values.size):
        out[index] = exp(values[index])


@kernel
def _logs(values: np.ndarray, out: np.ndarray) -> None:
    for index in range(values.size):
        out[index] = log(values[index])


def _each(loop: Callable[..., None], values: Any) -> np.ndarray:
    values = np.require(values, np.float64, ["C", "W", "E"])
    out = np.empty(values.shape)
    loop(values.ravel(), out.ravel())
    return out


def exponential(values: Any) -> np.ndarray:
    """`exp` of each value, as float64."""
    return _each(_exps, values)


def logarithm(values: Any) -> np.ndarray:
    """`log` of each value, as float64."""
    return _each(_logs, values)


def logistic(logits: Any) -> np.ndarray:
    """The probabilities that have these log odds."""
    return 1 / (1 + exponential(np.negative(logits)))
