"""exp and log1p on vectors, to a few units in the last place, and powers. C's run scalar."""

import math

from clearfit._runtime.jit import step
from clearfit._runtime.simd import (
    ROUNDER,
    Vector,
    binary_exponent,
    polynomial,
    power_of_two,
    splat,
    where,
)

# exp stops falling here, at 5e-131, so that products of its results are never subnormal (slow).
EXP_FLOOR = -300.0

# ln 2 in two parts; the first is short enough that its product with an exponent is exact.
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
_LOG2_E = 1 / math.log(2)
_LARGEST_EXPONENT = 709.0
_SQRT2 = math.sqrt(2)

_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13))
_ATANH_SERIES = tuple(2 / n for n in range(1, 20, 2))


@step
def exp(x: Vector) -> Vector:
    """e^x for x ≤ 709, as 2^k · e^r with |r| ≤ ½ ln 2."""
    x = where(x < EXP_FLOOR, EXP_FLOOR, x)
    rounded = x * _LOG2_E + ROUNDER
    k = rounded - ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    return polynomial(_EXP_SERIES, r) * power_of_two(rounded)


@step
def log1p(x: Vector) -> Vector:
    """ln(1 + x) for x ≥ 0, as k ln 2 + 2 atanh(s), with s = (1 + x − 2^k) / (1 + x + 2^k)."""
    k = binary_exponent((1.0 + x) * _SQRT2)
    near = power_of_two(k + ROUNDER)
    return _logarithm(k, (x + (1.0 - near)) / (x + (1.0 + near)))


@step
def power(x: Vector, exponent: float) -> Vector:
    """x^exponent, by multiplying if the exponent is whole. Otherwise x ≥ 0, by `exp`."""
    if exponent == math.floor(exponent):
        result, left = splat(1.0), int(exponent)
        while left:
            result, x, left = result * x if left & 1 else result, x * x, left >> 1
        return result
    k = binary_exponent(x * _SQRT2)
    near = power_of_two(k + ROUNDER)
    scaled = _logarithm(k, (x - near) / (x + near)) * exponent
    return where(x == 0.0, 0.0, where(scaled < _LARGEST_EXPONENT, exp(scaled), math.inf))


@step
def _logarithm(k: Vector, s: Vector) -> Vector:
    return k * (_LN2_HIGH + _LN2_LOW) + s * polynomial(_ATANH_SERIES, s * s)
