"""Lays networks out in scratch memory, and cuts rows into tasks, for this processor."""

from collections.abc import Sequence
from functools import lru_cache
from math import isqrt

import numpy as np

from brisknet.kernels.codes import DISTANCE, UNIT_FIELDS
from brisknet.kernels.records import Layer, Member, Plan, Split
from brisknet.kernels.target import BLOCK_VECTORS, VECTOR_BYTES
from brisknet.kernels.tile_pass import DEPTH, PACKED_COLUMNS, WIDE
from brisknet.kernels.tiles import squares_after

# Work is counted in multiply-adds; a fast core does about 100,000 in a microsecond.
_BLOCK_WORK = 400_000  # A block costs a gradient buffer and a hand-over between cores.
CALL_WORK = 4_000_000_000  # The most between two chances to notice Ctrl-C.
_TASK_WORK = CALL_WORK // 8
_MOST_BLOCKS = 64
_PARTS_BYTES = 1 << 27


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def make_plan(
    n_columns: int,
    networks: Sequence[tuple[np.ndarray | None, Sequence[tuple[int, int]]]],
    dtype: np.dtype,
    long_tiles: bool = False,
) -> Plan:
    """Plan networks given as (input units or None, [(size, activation), ...])."""
    lanes = VECTOR_BYTES // dtype.itemsize
    sizes = [size for _, shape in networks for size, _ in shape]
    # Wide layers outgrow the cache anyway. A long tile then makes fewer passes over their gradient.
    dense = [size for _, shape in networks for size, code in shape if code < DISTANCE]
    long_tiles = long_tiles or max(dense, default=0) > WIDE
    tile_rows = 256 if long_tiles else 128 if WIDE < n_columns <= 1024 else 64
    stride = tile_rows + 64 // dtype.itemsize  # Not a power of two, which would share cache sets.

    def room(lines: int) -> int:
        return (lines + lanes) * stride  # With the bias input, or a transpose's padding.

    layers: list[Layer] = []
    members: list[Member] = []
    tables = [np.empty((0, len(UNIT_FIELDS)))]
    n_weights, end, n_outputs = 0, room(n_columns), 0
    for units, shape in networks:
        first_unit, n_units = sum(map(len, tables)), 0 if units is None else len(units)
        members.append(Member(len(layers), len(layers) + len(shape), first_unit, n_units))
        n_in, in_at, squares = n_columns, 0, 0
        if units is not None:
            tables.append(units)
            n_in, in_at = n_units, room(n_columns)
        for n_outputs, activation in shape:
            out_at = in_at + squares + room(n_in)
            layers.append(Layer(n_in, n_outputs, activation, n_weights, in_at, out_at))
            n_weights += (n_in + (activation != DISTANCE)) * n_outputs
            n_in, in_at = n_outputs, out_at
            squares = squares_after(n_in, stride) * (activation >= DISTANCE)
        end = max(end, in_at + squares + room(n_in))
    row_weights_at = end + room(n_outputs)
    panel_at = row_weights_at + 2 * stride
    strips = [(min(own.n_in, DEPTH) + 1) * PACKED_COLUMNS for own in layers if own.n_out > WIDE]
    panel = max([tile_rows * BLOCK_VECTORS * lanes, *sizes, *strips])
    picks_at = panel_at + round_up(panel, 16) + 16
    spare_at = picks_at + 4 * tile_rows
    return Plan(
        layers=np.array(layers, np.int64),
        members=np.array(members, np.int64),
        units=np.concatenate(tables, dtype=dtype),
        n_members=len(members),
        n_columns=n_columns,
        n_outputs=n_outputs,
        n_weights=n_weights,
        n_sums=n_weights,
        tile_rows=tile_rows,
        stride=stride,
        targets_at=end,
        row_weights_at=row_weights_at,
        panel_at=panel_at,
        picks_at=picks_at,
        spare_at=spare_at,
        scratch_size=round_up(spare_at + 2 * room(n_columns), 1024),
    )


def padded(weights: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Weights for prediction, which reads them in whole vectors when it has a lone row."""
    return np.concatenate([*weights, np.zeros(16)], dtype=dtype)


def row_work(plan: Plan, passes: int) -> int:
    """The cost of one row, with an allowance for loading it and for its activations."""
    return passes * plan.n_sums + 50 * plan.n_columns + 400


def split_shards(sizes: Sequence[int], work: int, tile_rows: int) -> Split:
    """A block for each shard. Tasks are whole tiles, so no shard's sums depend on another."""
    task_rows = round_up(min(_TASK_WORK // work + 1, max(*sizes, 1)), tile_rows)
    rounds, per_call = -(-max(*sizes, 1) // task_rows), CALL_WORK // (task_rows * work) + 1
    return Split(sum(sizes), 1, len(sizes), rounds, task_rows, per_call)


@lru_cache(maxsize=256)
def split_rows(n_rows: int, batch_rows: int, work: int, n_sums: int, tile_rows: int) -> Split:
    """Cut each batch into a power of two of blocks. `work` is that of one row."""
    blocks = min(
        isqrt(batch_rows * work // _BLOCK_WORK),  # Both the blocks and their size grow.
        isqrt(batch_rows // 32),  # A gradient buffer costs as much as a few dozen rows.
        max(batch_rows // (2 * tile_rows), 2),
        _PARTS_BYTES // (8 * n_sums + 1),
        _MOST_BLOCKS,
    )
    blocks = 1 << (max(blocks, 1).bit_length() - 1)
    block_rows = -(-batch_rows // blocks)
    rounds = -(-block_rows // min(max(_TASK_WORK // work, tile_rows), CALL_WORK // work + 16))
    rounds = max(rounds, 1)  # With no rows too, since the first clears the gradient.
    task_rows = round_up(-(-block_rows // rounds), 16)
    tasks_per_call = CALL_WORK // max(task_rows * work, 1) + 1
    return Split(
        batch_rows, -(-n_rows // max(batch_rows, 1)), blocks, rounds, task_rows, tasks_per_call
    )
