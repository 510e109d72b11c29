"""Elementary functions on vectors, each accurate to a few ulp on its stated range."""

from math import factorial, pi

from boundcheck.engine.compiler import inlined
from boundcheck.engine.simd import Vector, fma, reinterpret, where

# Series have their highest power first.
# (e^r − 1 − r) / r² for |r| ≤ ln(2) / 2, by Chebyshev interpolation. The error is 1e-16.
_EXP_SERIES = (
    2.510038549551032e-08,
    2.7620088445409746e-07,
    2.7557268459997064e-06,
    2.4801521295954376e-05,
    0.00019841269863053618,
    0.0013888888917213717,
    0.008333333333330062,
    0.04166666666662413,
    0.16666666666666669,
    0.5000000000000001,
)
_ATANH_SERIES = tuple(2 / k for k in range(21, 0, -2))
_SINE_SERIES = tuple((-1) ** (k // 2) * pi**k / factorial(k) for k in range(21, 0, -2))
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # a multiple of the first is exact
_ROUNDER = 1.5 * 2**52 + 1023  # adding it rounds to an integer, and leaves that as a biased exponent in the low bits
_ONE, _ROOT_OF_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD  # as bits


@inlined
def _horner(series: tuple[float, ...], x: Vector) -> Vector:
    total = fma(x, series[0], series[1])
    for power in range(2, len(series)):
        total = fma(total, x, series[power])
    return total


@inlined
def exp(x: Vector) -> Vector:
    """For x up to 709. It is 0 below e^−600, so that no slow subnormal numbers follow from it."""
    rounded = fma(x, 1.4426950408889634, _ROUNDER)
    doublings = rounded - _ROUNDER
    r = fma(doublings, -_LN2_LOW, fma(doublings, -_LN2_HIGH, x))
    scale = reinterpret(reinterpret(rounded) << 52)
    return where(x < -600.0, 0.0, fma(fma(_horner(_EXP_SERIES, r), r, 1.0), r, 1.0) * scale)


@inlined
def log(x: Vector) -> Vector:
    """For positive normal numbers: x = 2^k·m with m within √2 of 1, and ln m = 2·atanh((m − 1) / (m + 1))."""
    biased = (reinterpret(x) + (_ONE - _ROOT_OF_HALF)) >> 52
    m = reinterpret(reinterpret(x) + _ONE - (biased << 52))
    k, s = as_float(biased) - 1023.0, (m - 1.0) / (m + 1.0)
    return fma(k, _LN2_HIGH, fma(_horner(_ATANH_SERIES, s * s), s, k * _LN2_LOW))


@inlined
def sin_pi(x: Vector) -> Vector:
    """sin(π·x) for |x| ≤ ½."""
    return _horner(_SINE_SERIES, x * x) * x


@inlined
def as_float(whole: Vector) -> Vector:
    """For words below 2^52."""
    return reinterpret(whole | (1075 << 52)) - 2.0**52
