"""The random order of an epoch's rows, which depends on a seed alone."""

import numpy as np
from numba.extending import register_jitable

from brisknet.kernels.bridge import Address, present


@register_jitable
def shuffle(order: Address, index: Address, count: int, seed: int) -> None:
    """Of `index`, or of the numbers up to `count` (SplitMix64)."""
    state = np.uint64(seed)
    for i in range(count):
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        j = ((bits >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        order[i] = order[j]
        order[j] = index[i] if present(index) else i
