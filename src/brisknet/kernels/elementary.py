"""exp, log and the activations on vectors, to the precision of either float type."""

import math

from brisknet.kernels.codes import IDENTITY, LOGISTIC, RELU, TANH
from brisknet.kernels.emitter import Emitter, Value

_LN2 = math.log(2)


def _float_format(g: Emitter) -> tuple[int, int]:
    """Fraction bits and exponent bias."""
    return (23, 127) if g.size == 4 else (52, 1023)


def _polynomial(g: Emitter, x: Value, coefficients: list[float]) -> Value:
    total = g.splat(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = g.fma(total, x, coefficient)
    return total


def _split_exp(g: Emitter, x: Value, rate: int) -> tuple[Value, Value]:
    """Return (s, p) with exp(rate x) = s (1 + p), where s is a power of two."""
    fraction, bias = _float_format(g)
    magic = 1.5 * 2**fraction + bias  # Adding it leaves the biased exponent in the low bits.
    shifted = g.fma(x, rate / _LN2, magic)
    exponent = shifted - magic
    rest = g.fma(exponent, -_LN2 / rate, x)
    terms = range(1, 7 if g.size == 4 else 13)
    series = _polynomial(g, rest, [rate**k / math.factorial(k) for k in terms])
    return g.from_bits(g.bits(shifted) << fraction), series * rest


def exp(g: Emitter, x: Value) -> Value:
    """exp(x) for x < 80. The floor gives an exponent field of 0, so it underflows to exactly 0."""
    scale, rest = _split_exp(g, g.at_least(x, -_float_format(g)[1] * _LN2), 1)
    return g.fma(scale, rest, scale)


def log(g: Emitter, x: Value) -> Value:
    """log(x) for finite x >= 1, as 2 atanh((m - 1) / (m + 1)) of a mantissa m near 1."""
    fraction, _ = _float_format(g)
    exponent = (g.bits(x) - g.bits(g.splat(math.sqrt(0.5)))) >> fraction
    mantissa = g.from_bits(g.bits(x) - (exponent << fraction))
    ratio = (mantissa - 1) / (mantissa + 1)
    terms = range(5 if g.size == 4 else 11)
    series = _polynomial(g, ratio * ratio, [2 / (2 * k + 1) for k in terms])
    return g.fma(g.splat(exponent), _LN2, series * ratio)


def tanh(g: Emitter, x: Value) -> Value:
    """e / (e + 2) with e = exp(2x) - 1: accurate near 0, and exactly 1 or -1 far from it."""
    scale, rest = _split_exp(g, g.at_most(g.at_least(x, -20), 20), 2)
    e = g.fma(scale, rest, scale - 1)
    return e / (e + 2)


def logistic(g: Emitter, x: Value) -> tuple[Value, Value]:
    """The logistic function, and 1 + exp(-|x|), which cross-entropy needs too."""
    e = exp(g, -abs(x))
    total = e + 1
    return g.select(x > 0, 1, e) / total, total


def times_slope(g: Emitter, delta: Value, y: Value, activation: int) -> Value:
    """`delta` times the activation's slope at the point where its output is `y`."""
    if activation == RELU:
        return g.select(y > 0, delta, 0)
    if activation == TANH:
        return delta * g.fma(-y, y, 1)
    if activation == LOGISTIC:
        return delta * g.fma(-y, y, y)
    assert activation == IDENTITY
    return delta
