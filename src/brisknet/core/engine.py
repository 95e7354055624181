"""Runs networks' jobs on their kernel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from brisknet.core.crew import SHARING_WORK, WAKING_WORK, Crew, memory
from brisknet.core.windows import Windows
from brisknet.kernels import codes, layout, schedule
from brisknet.kernels.records import Call, Job, Plan, Rows, Split

if TYPE_CHECKING:
    from brisknet.core.network import Layer, Network


@cache
def load_kernel(dtype: np.dtype) -> Crew:
    return Crew(schedule.kernel(dtype), Call)


def plan_for(
    n_columns: int, networks: Sequence[Network], dtype: np.dtype, long_tiles: bool = False
) -> Plan:
    if len(networks) == 1 and networks[0].units is None:
        return _plain_plan(n_columns, networks[0].layers, dtype, long_tiles)
    shapes = [(net.units, _shape(net.layers)) for net in networks]
    return layout.make_plan(n_columns, shapes, dtype, long_tiles)


def _shape(layers: Sequence[Layer]) -> list[tuple[int, int]]:
    return [(layer.size, codes.EVERY_ACTIVATION[layer.activation]) for layer in layers]


@lru_cache(maxsize=64)
def _plain_plan(
    n_columns: int, layers: tuple[Layer, ...], dtype: np.dtype, long_tiles: bool
) -> Plan:
    """Planning takes longer than a small network's prediction."""
    return layout.make_plan(n_columns, [(None, _shape(layers))], dtype, long_tiles)


class Engine:
    """A plan, ready to run. Callers check each job."""

    def __init__(self, plan: Plan, dtype: np.dtype) -> None:
        self.plan, self.dtype = plan, dtype
        self._crew = load_kernel(dtype)
        self._part_bytes = schedule.part_size(plan.n_sums) * dtype.itemsize
        self._scratch_bytes = plan.scratch_size * dtype.itemsize

    def rows(self, X: np.ndarray | Windows, scaling: np.ndarray | None) -> Rows:
        """Describe a matrix in any order. It is read in place if the kernel can read its type."""
        if isinstance(X, Windows):
            assert scaling is None
            return X.rows(self.plan.n_columns, self.dtype)
        if X.ndim != 2 or X.shape[1] != self.plan.n_columns:
            raise ValueError(
                f"Expected rows of {self.plan.n_columns} columns, not the shape {X.shape}."
            )
        doubles = scaling is not None and X.dtype != self.dtype
        if X.dtype != self.dtype or not X.flags.aligned:
            X = np.require(X, np.float64 if doubles else self.dtype, "A")
        row_step, column_step = X.strides
        return Rows(X, row_step // X.itemsize, column_step // X.itemsize, len(X), scaling, doubles)

    def split(
        self, n_rows: int, passes: int, batch_rows: int | None = None, training: bool = True
    ) -> tuple[Split, int]:
        """Cut rows into tasks. Also return the most threads that are worth waking for them."""
        plan, work = self.plan, layout.row_work(self.plan, passes)
        split = layout.split_rows(n_rows, batch_rows or n_rows, work, plan.n_sums, plan.tile_rows)
        enough = SHARING_WORK if training else WAKING_WORK
        return split, min(split.n_blocks, n_rows * work // enough + 1)

    def parts(self, split: Split) -> np.ndarray:
        """The blocks' gradient buffers, for a job that this thread is about to run."""
        parts, size = memory.parts, split.n_blocks * self._part_bytes + 64
        if len(parts) < size:
            parts = memory.parts = np.zeros(size, np.uint8)
        return parts

    def run(self, rows: Rows, split: Split, job: Job, n_threads: int) -> tuple[float, int]:
        """Return the job's summed loss and its faults."""
        fields = self.plan, rows, split, job
        return self._crew.run(fields, split.n_blocks, self._scratch_bytes, n_threads)
