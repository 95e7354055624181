"""The holders of one table's rows. Code that asks them for its totals works on any split of it."""

from collections.abc import Callable
from typing import Any

import numpy as np

Sums = Callable[[np.ndarray], np.ndarray]  # From weights to a float64 vector.


class Peers:
    """One process with all the rows. `MpiPeers` is one of several.

    Every holder must make the same calls in the same order, and all get the same answer.
    """

    rank, size, is_alone = 0, 1, True
    are_alike = True  # Whether the holders round alike, so that each can run the solver.
    checkpoint: str | None = None  # The folder that the user named.

    def meet(self, purpose: str) -> None:
        """Wait for all."""

    def scatter(self, part_for: Callable[[int], Any]) -> Any:
        """The first holder makes each one's plain data, by rank."""
        return part_for(0)

    def sum[T](self, values: T) -> T:
        return values

    def max[T](self, values: T) -> T:
        return values

    def gather(self, value: Any) -> list[Any]:
        """Each holder's plain data, by rank."""
        return [value]

    def share(self, value: Any) -> Any:
        """The first holder's plain data."""
        return value

    def mean(self, values: np.ndarray, weights: np.ndarray | None = None) -> Any:
        """Over the first axis."""
        return np.average(values, 0, weights)

    def draws(self, draw: Callable[..., np.ndarray], count: int) -> np.ndarray:
        """Our rows' part of the random numbers that a holder of all the rows would draw."""
        return draw(size=count)

    def summed(self, function: Sums, work: float) -> Sums:
        """`function`, added over the holders, for a training loop.

        It must return a fresh array. `work` is the most multiply-adds that it takes any holder.
        """
        return function

    def led(self, loop: Callable[[], None], n_weights: int) -> bool:
        """Run a loop that calls only `summed` functions. True if the first holder alone ran it."""
        loop()
        return False

    def any(self, flag: Any) -> bool:
        return bool(self.max(int(flag)))

    def tally(
        self, numbers: np.ndarray, weights: np.ndarray | None = None, length: int = 0
    ) -> np.ndarray:
        """As `numpy.bincount`. A `length` above every number saves a message."""
        if self.size > 1 and not length:
            length = self.max(int(numbers.max(initial=0))) + 1
        return self.sum(np.bincount(numbers, weights, length))

    def before(self, values: Any) -> Any:
        """The sum over the holders of lower rank."""
        return sum(self.gather(values)[: self.rank], 0 * values)

    def extremes(self, values: np.ndarray) -> tuple[Any, Any]:
        """The least and the greatest over the first axis, as float64; infinite with no rows."""
        own = np.full((2, *values.shape[1:]), -np.inf)
        if len(values):
            own[:] = -values.min(axis=0).astype(float), values.max(axis=0)
        low, high = self.max(own)
        return -low, high


ALONE = Peers()
