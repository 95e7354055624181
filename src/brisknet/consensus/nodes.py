"""All nodes of a graph in one process: their states, and a round of the update rule."""

import numpy as np

from brisknet.consensus.mixing import Mixing
from brisknet.core.shards import ShardBackend
from brisknet.kernels import gossip


class Nodes:
    """`penalties` is (2, weights): the factors of w^2 / 2 and of |w| that go with summed losses."""

    def __init__(
        self, shards: ShardBackend, mixing: Mixing, start: np.ndarray, penalties: np.ndarray
    ) -> None:
        count, size = shards.weights.shape
        if mixing.links.shape != (count, count) or penalties.shape != (2, size):
            raise ValueError("The graph or the penalties do not match the shards.")
        self._shards, self.penalties = shards, np.ascontiguousarray(penalties, np.float64)
        self._states = np.zeros((count, gossip.N_PARTS * size + 1))
        self.weights = self._states[:, :size]
        self._last_gradients = np.zeros_like(shards.weights)
        targets, sources = np.nonzero(mixing.links | np.eye(count, dtype=bool))
        shares = [matrix[targets, sources] for matrix in (mixing.weights, mixing.trackers)]
        self.rounding = 4 * float(np.finfo(shards.weights.dtype).eps)  # Of a loss.
        self._kernel = gossip.kernel(shards.weights.dtype)
        self._gossip = gossip.Gossip(
            self._states,
            np.zeros_like(self._states),
            shards.parts,
            self._last_gradients,
            shards.weights,
            self.penalties,
            np.searchsorted(targets, range(count + 1)).astype(np.int32),
            sources.astype(np.int32),
            np.column_stack(shares),
            count,
            size,
            shards.pitch,
            mixing.masses,
            mixing.push_sum,
        )
        self.restart(start)

    def restart(self, weights: np.ndarray) -> None:
        """From these weights, with no momentum, and each tracker at its node's own gradient."""
        self._states[:], self._states[:, -1], self._last_gradients[:] = 0, 1, 0
        self.weights[:] = self._shards.weights[:] = weights
        self.loss = self._shards.evaluate()

    def step(self, tau: float, rate: float, momentum: float) -> None:
        self._kernel(self._gossip, tau, rate, momentum)
        self.loss = self._shards.evaluate()

    def penalty(self) -> float:
        """The mean of the nodes'."""
        squares, sizes = self.penalties
        each = np.abs(self.weights) * (sizes + squares / 2 * np.abs(self.weights))
        return float(each.sum() / len(each))

    def drift(self) -> float:
        """To first order, what the nodes' losses gain from each having weights of its own.

        In the exact forms, gradients and trackers have one sum, and the average drops out.
        """
        trackers = self._states[:, -1 - self.weights.shape[1] : -1]
        return float(
            np.einsum(
                "ij,ij", trackers - self._last_gradients, self.weights - self.weights.mean(axis=0)
            )
        )

    def disagreement(self) -> float:
        """The mean distance of the nodes' weights from their average."""
        gaps = self.weights - self.weights.mean(axis=0)
        return float(np.sqrt(np.einsum("ij,ij->i", gaps, gaps)).mean())

    def curvature(self, rng: np.random.Generator) -> float:
        """The number of nodes times the largest curvature of any one's loss, by power iteration."""
        shards, start = self._shards, self.weights.copy()
        base, direction = (
            shards.gradients(),
            np.tile(rng.normal(size=start.shape[1]), (len(start), 1)),
        )
        for _ in range(16):
            sizes = np.sqrt(np.einsum("ij,ij->i", direction, direction))[:, None]
            shards.weights[:] = start + 0.01 * direction / np.maximum(sizes, 1e-300)
            shards.evaluate()
            direction = (shards.gradients() - base) / 0.01
        self.restart(start)
        return len(start) * float(sizes.max())
