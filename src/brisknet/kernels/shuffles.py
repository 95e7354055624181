"""Transposes and lane sums in registers.

Both split pairs of vectors into even and odd parts: first single numbers within 16-byte groups,
then whole groups. Each such split is one instruction on AVX-512, AVX2 and NEON.
"""

from brisknet.kernels.emitter import Emitter, Value


def _unzip(g: Emitter, vectors: list[Value], unit: int, span: int) -> list[list[Value]]:
    """Even and odd runs of `unit` lanes of each pair, within every `span` lanes."""
    return [
        [
            g.shuffle(x, y, [
                source + start + run + lane
                for start in range(0, g.lanes, span)
                for source in (0, g.lanes)
                for run in range(parity * unit, span, 2 * unit)
                for lane in range(unit)
            ])
            for x, y in zip(vectors[::2], vectors[1::2], strict=True)
        ]
        for parity in (0, 1)
    ]  # fmt: skip


def _transpose_runs(g: Emitter, vectors: list[Value], unit: int, span: int) -> list[Value]:
    for _ in range(len(vectors).bit_length() - 1):
        evens, odds = _unzip(g, vectors, unit, span)
        vectors = evens + odds
    return vectors


def transpose(g: Emitter, rows: list[Value]) -> list[Value]:
    """The columns of a square of `g.lanes` vectors."""
    group = 16 // g.size
    bundles = [_transpose_runs(g, rows[r : r + group], 1, group) for r in range(0, g.lanes, group)]
    columns = [
        _transpose_runs(g, list(parts), group, g.lanes) for parts in zip(*bundles, strict=True)
    ]
    return [columns[c % group][c // group] for c in range(g.lanes)]


def lane_sums(g: Emitter, vectors: list[Value]) -> Value:
    """One vector whose lane i is the sum of `vectors[i]`, and 0 past the last of them."""
    group, covered = 16 // g.size, 1
    vectors = vectors + [g.splat(0)] * (g.lanes - len(vectors))
    while len(vectors) > 1:
        evens, odds = _unzip(g, vectors, *((1, group) if covered < group else (group, g.lanes)))
        vectors = [even + odd for even, odd in zip(evens, odds, strict=True)]
        covered *= 2
    return vectors[0]


def total(g: Emitter, x: Value) -> Value:
    """The sum of a vector's lanes."""
    for step in range(g.lanes.bit_length() - 1):
        x = x + g.shuffle(x, x, [lane ^ (1 << step) for lane in range(g.lanes)])
    return Value(g, g.builder.extract_element(x.ir, g.integer(0).ir))
