"""The stages of a fixed-point tile, as `core/integers.py` defines them.

A line has a 32-bit lane for each row. Between layers a lane is a word that holds the codes of two
units, or of four if they are bytes, so that one instruction multiplies and adds them all.
"""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir

from brisknet.kernels import target
from brisknet.kernels.bridge import routine
from brisknet.kernels.codes import GAP_READING, MOST_READING, RAMP
from brisknet.kernels.elementary import tanh
from brisknet.kernels.emitter import F32, I32, I64, Emitter, Value, Variable

ROWS, STRIDE, BLOCK = 64, 80, 4  # A tile's rows, the step between its lines, and neurons at once.


def _instruction(name: str, **features: int) -> str | None:
    """`name`, if the processor has one of the features at that size of vector."""
    has = {feature for feature, size in features.items() if size == target.VECTOR_BYTES}
    return f"llvm.x86.{name}" if {f"+{f}" for f in has} & {*target.FEATURES.split(",")} else None


_PAIRS = _instruction("avx512.pmaddw.d.512", avx512bw=64) or _instruction("avx2.pmadd.wd", avx2=32)
BYTES = _instruction(f"avx512.vpdpbusd.{8 * target.VECTOR_BYTES}", avx512vnni=64, avxvnni=32)


def _words(g: Emitter) -> Emitter:
    """Whose vectors have 32-bit lanes."""
    return Emitter(g.builder, F32)


def _as(g: Emitter, x: Value | float, element: ir.Type = I32) -> Value:
    return g.convert(x, ir.VectorType(element, g.lanes))


def _across(g: Emitter, lines: Value) -> Iterator[tuple[Value, Value]]:
    for line in g.range(lines):
        for at in g.range(ROWS, g.lanes):
            yield line, line * STRIDE + at


def _cut(g: Emitter, bits: int, *words: Value) -> list[ir.Value]:
    parts = ir.VectorType(ir.IntType(bits), 32 // bits * g.lanes)
    return [g.builder.bitcast(word.ir, parts) for word in words]


def _add_pairs(g: Emitter, total: Value, x: Value, y: Value) -> Value:
    """Add low half times low half, and high times high."""
    if _PAIRS:
        products = g.call(_PAIRS, x.ir.type, *_cut(g, 16, x, y))
    else:
        products = ((x << 16) >> 16) * ((y << 16) >> 16) + (x >> 16) * (y >> 16)
    return total + g.convert(products, total.ir.type)


def _add_bytes(g: Emitter, total: Value, x: Value, y: Value) -> Value:
    """The bytes of `x` have no sign."""
    assert BYTES
    return g.call(BYTES, x.ir.type, total.ir, *_cut(g, 8, x, y))


def reading(g: Emitter, x: Value, offset: Value, gain: Value, bend: Value) -> Value:
    """Of a number or a vector. Every step is exact in float64."""
    whole = g.math("floor", (x - offset) * gain + 0.5)
    plain = Variable(g.at_most(g.at_least(whole, -MOST_READING), MOST_READING))
    far = abs(plain.value) > bend
    with g.when(g.any(far) if isinstance(far.ir.type, ir.VectorType) else far):
        bent = 2 * bend - g.math("floor", bend * bend / abs(plain.value))
        plain.value = g.select(far, g.math("copysign", bent, plain.value), plain.value)
    return g.select(x.is_nan(), GAP_READING, plain.value)


@routine()
def read(g: Emitter, raw: Value, columns: Value, readings: Value, out: Value) -> None:
    g = _words(g)
    for column in g.range(columns):
        offset, gain, bend = (g.widen(readings[3 * column + field]) for field in range(3))
        for at in g.range(column * STRIDE + ROWS, g.lanes, column * STRIDE):
            g.store(out + at, reading(g, g.widen(g.load(raw + at)), offset, gain, bend))


@routine()
def expand(
    g: Emitter, readings: Value, units: Value, count: Value, bits: Value, out: Value
) -> None:
    g = _words(g)
    one, shift = _as(g, 1), _as(g, 30 - bits)
    lowest, rounding = 0 - (one << (bits - 1)), one << (shift - 1)
    for unit in g.range(count):
        kind, slot = (g.integer(units[5 * unit + field]) for field in range(2))
        left, right, factor = (_as(g, units[5 * unit + field]) for field in range(2, 5))
        for is_ramp in g.cases(g.integer(kind.equals(RAMP)), (0, 1)):
            for at in g.range(ROWS, g.lanes):
                x = g.load(readings + (slot * STRIDE + at))
                if is_ramp:
                    x = g.at_most(g.at_least(g.select(x.equals(GAP_READING), 0, x), left), right)
                    code = (((x - left) * factor + rounding) >> shift) + lowest
                else:
                    code = g.select(x.equals(left), ~lowest, lowest)
                g.store(out + (unit * STRIDE + at), code)


@routine()
def pack(g: Emitter, codes: Value, count: Value, per_word: Value, out: Value) -> None:
    """Bytes are raised by 128."""
    g = _words(g)
    for size in g.cases(per_word, (2, 4)):
        bits = 32 // size
        for word, at in _across(g, (count + (size - 1)) >> size // 2):
            own, total = codes + (at + word * (size - 1) * STRIDE), _as(g, 0)
            for n in range(size):
                code = g.load(own + n * STRIDE) + 128 * (size == 4)
                total |= (code & (2**bits - 1)) << bits * n
            g.store(out + at, total)


def _narrowed(g: Emitter, total: Value, shift: Value, low: Value, high: Value) -> Value:
    return g.at_most(g.at_least(total >> shift, low), high)


@routine()
def narrow_sums(
    g: Emitter, sums: Value, count: Value, shifts: Value, low: Value, high: Value, out: Value
) -> None:
    """Shift and saturate whole numbers that are given in float64."""
    for line, at in _across(g, count):
        g.store(out + at, _narrowed(g, _as(g, g.load(sums + at), I64), shifts[line], low, high))


def _neurons(element: ir.Type, n_vectors: int, add: Callable[..., Value]) -> Any:
    def neurons(
        g: Emitter,
        words: Value,
        n_words: Value,
        weights: Value,
        biases: Value,
        shifts: Value,
        count: Value,
        low: Value,
        high: Value,
        out: Value,
    ) -> None:
        """Sum, shift and saturate. `weights` is (count / BLOCK, words, BLOCK)."""
        g, cells = _words(g), [(i, j) for i in range(BLOCK) for j in range(n_vectors)]
        for first in g.range(count, BLOCK):
            for at in g.range(ROWS, n_vectors * g.lanes):
                sums = {(i, j): Variable(_as(g, biases[first + i], element)) for i, j in cells}
                for word in g.range(n_words):
                    line, own = (
                        words + (word * STRIDE + at),
                        weights + (first * n_words + word * BLOCK),
                    )
                    codes = [g.load(line + j * g.lanes) for j in range(n_vectors)]
                    for i, j in cells:
                        sums[i, j].value = add(g, sums[i, j].value, codes[j], _as(g, own[i]))
                for (i, j), total in sums.items():
                    result = _narrowed(g, total.value, shifts[first + i], low, high)
                    g.store(out + ((first + i) * STRIDE + at + j * g.lanes), result)

    neurons.__name__ += f"_{element}{add.__name__}"
    return routine()(neurons)


narrow_neurons = _neurons(I32, target.BLOCK_VECTORS, _add_pairs)
byte_neurons = _neurons(I32, target.BLOCK_VECTORS, _add_bytes) if BYTES else narrow_neurons
wide_neurons = _neurons(I64, target.BLOCK_VECTORS // 2, _add_pairs)


@routine()
def computed_tanh(g: Emitter, lines: Value, count: Value, step: Value, highest: Value) -> None:
    """A table's entries, without the table. That is far faster than a gather on most processors."""
    g = Emitter(g.builder, F32, registers=4)
    for _, at in _across(g, count):
        y = tanh(g, g.splat(g.load(lines + at)) * step) * highest
        g.store(lines + at, g.math("rint", y))


@routine()
def look_up(g: Emitter, lines: Value, count: Value, table: Value) -> None:
    for line in g.range(count):
        for at in g.range(line * STRIDE + ROWS, 1, line * STRIDE):
            lines[at] = table[lines[at]]


@routine()
def largest(g: Emitter, lines: Value, count: Value, threshold: Value) -> None:
    """Over the first line: the first largest's number, or for one line whether it passes."""
    g = _words(g)
    for at in g.range(ROWS, g.lanes):
        peak = Variable(g.load(lines + at))
        best = Variable(_as(g, (peak.value > threshold) & count.equals(1)))
        for line in g.range(count, start=1):
            y = g.load(lines + (line * STRIDE + at))
            best.value = g.select(y > peak.value, line, best.value)
            peak.value = g.at_least(peak.value, y)
        g.store(lines + at, best.value)
