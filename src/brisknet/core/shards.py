"""The gradients of several shards, each at weights of its own, in one call of the kernel."""

from collections.abc import Sequence

import numpy as np

from brisknet.core.backend import Dataset, ThreadBackend
from brisknet.core.crew import SHARING_WORK
from brisknet.core.network import Network
from brisknet.kernels import codes, layout, schedule
from brisknet.kernels.records import Job

MAX_WEIGHTS = 50_000_000  # Of all shards together.


class ShardBackend(ThreadBackend):
    """Shards are consecutive runs of rows. Their sums are in units of the data's `weight_unit`.

    Attributes
    ----------
    weights : (shards, weights), to be written in place
    parts, pitch : where `evaluate` leaves the gradients: `pitch` apart, from the first cache line
    """

    def __init__(
        self, network: Network, data: Dataset, loss: str, n_jobs: int | None, sizes: Sequence[int]
    ) -> None:
        super().__init__(network, data, loss, n_jobs)
        if min(sizes) < 0 or sum(sizes) != len(data):
            raise ValueError(f"The shards' sizes must add up to the {len(data):,} rows.")
        if len(sizes) * network.n_weights > MAX_WEIGHTS:
            raise ValueError(
                f"{len(sizes):,} copies of {network.n_weights:,} weights are past the limit of "
                f"{MAX_WEIGHTS:,}. Use fewer nodes or smaller layers."
            )
        plan, dtype = self._engine.plan, network.dtype
        work, self.pitch = layout.row_work(plan, 3), schedule.part_size(plan.n_sums)
        self.weights = np.zeros((len(sizes), network.n_weights), dtype)
        memory = np.zeros(len(sizes) * self.pitch + 32, dtype)
        self.parts = memory[-memory.ctypes.data % 64 // dtype.itemsize :]
        bounds = np.cumsum([0, *sizes], dtype=np.int32)
        self._split = layout.split_shards(sizes, work, plan.tile_rows)
        self._job = Job(codes.GRADIENT, self._loss, self.weights, None, self.parts, bounds=bounds)
        self._threads = min(self._threads, len(sizes), len(data) * work // SHARING_WORK + 1)

    def evaluate(self) -> float:
        """Return the sum of the shards' losses."""
        return self._engine.run(self._rows, self._split, self._job, self._threads)[0]

    def gradients(self) -> np.ndarray:
        count, size = self.weights.shape
        return self.parts[: count * self.pitch].reshape(count, -1)[:, :size].astype(np.float64)
