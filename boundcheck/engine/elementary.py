"""Elementary functions on vectors, each accurate to a few ulp on its stated range."""

from math import factorial, pi

from boundcheck.engine.compiler import inlined
from boundcheck.engine.simd import Simd, fma, native, reinterpret, where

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
_ATANH_SERIES = tuple(2 / k for k in range(21, 2, -2))  # (2·atanh s − 2s) / s³, in s²
_SINE_SERIES = tuple((-1) ** (k // 2) / factorial(k) for k in range(21, 2, -2))  # (sin r − r) / r³, in r²
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # a multiple of the first is exact
_PI = 3.1415926534682512, 1.2154201012607932e-10, 4.044532497422333e-21, 1.69568553207378e-31  # in parts of 33 bits
LARGEST_ANGLE = 1e6  # up to here, the multiples of those parts are exact
_ROUNDER = 1.5 * 2**52 + 1023  # adding it rounds to an integer, and leaves that as a biased exponent in the low bits
_ONE, _ROOT_OF_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD  # as bits


@inlined
def _horner(series: tuple[float, ...], x: Simd) -> Simd:
    """For an even number of terms. The odd and the even powers go separately, which halves the wait."""
    square = x * x
    odd, even = fma(square, series[0], series[2]), fma(square, series[1], series[3])
    for power in range(4, len(series), 2):
        odd, even = fma(odd, square, series[power]), fma(even, square, series[power + 1])
    return fma(odd, x, even)


@inlined
def _exp_parts(x: Simd) -> tuple[Simd, Simd, Simd]:
    """2^k, r and s such that e^x = 2^k·(1 + r·s)."""
    rounded = fma(x, 1.4426950408889634, _ROUNDER)
    doublings = rounded - _ROUNDER
    r = fma(doublings, -_LN2_LOW, fma(doublings, -_LN2_HIGH, x))
    return reinterpret(reinterpret(rounded) << 52), r, fma(_horner(_EXP_SERIES, r), r, 1.0)


@inlined
def exp(x: Simd) -> Simd:
    """For x up to 709. It is 0 below e^−600, so that no slow subnormal numbers follow from it."""
    scale, r, s = _exp_parts(x)
    return where(x < -600.0, 0.0, fma(s, r, 1.0) * scale)


@inlined
def tanh(x: Simd) -> Simd:
    size = native("fabs", x)
    scale, r, s = _exp_parts(where(size > 20.0, 20.0, size) * 2.0)
    less_one = fma(r * s, scale, scale - 1.0)
    return reinterpret(reinterpret(less_one / (less_one + 2.0)) | (reinterpret(x) ^ reinterpret(size)))


@inlined
def log(x: Simd) -> Simd:
    """For positive normal numbers: x = 2^k·m with m within √2 of 1, and ln m = 2·atanh((m − 1) / (m + 1))."""
    biased = (reinterpret(x) + (_ONE - _ROOT_OF_HALF)) >> 52
    m = reinterpret(reinterpret(x) + _ONE - (biased << 52))
    k, s = as_float(biased) - 1023.0, (m - 1.0) / (m + 1.0)
    return fma(k, _LN2_HIGH, fma(fma(_horner(_ATANH_SERIES, s * s), s * s, 2.0), s, k * _LN2_LOW))


@inlined
def _sine(x: Simd, shift: float) -> Simd:
    """sin(x + shift·π), which is ±sin r for r = x + (shift − k)·π within π/2 of 0."""
    rounded = fma(x, 1 / pi, shift) + 1.5 * 2**52
    turns, r = shift - (rounded - 1.5 * 2**52), x
    for piece in range(len(_PI)):
        r = fma(turns, _PI[piece], r)
    square = r * r
    return reinterpret(reinterpret(fma(_horner(_SINE_SERIES, square) * square, r, r)) ^ (reinterpret(rounded) << 63))


@inlined
def sin(x: Simd) -> Simd:
    return _sine(x, 0.0)


@inlined
def cos(x: Simd) -> Simd:
    return _sine(x, 0.5)


@inlined
def as_float(whole: Simd) -> Simd:
    """For words below 2^52."""
    return reinterpret(whole | (1075 << 52)) - 2.0**52
