"""The order of an epoch's rows, as `kernels.ordering` makes it, but for all places at once.

There, step t moves what is at a random place j(t) <= t to place t, and puts row t at j(t). So a
place holds the row of the last step that chose it. If none did, it holds what its own step moved
there, which is the same question about an earlier place and time.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from brisknet.gpu import card

_BLOCK = 128


@triton.jit
def _chosen(seed: tl.tensor, step: tl.tensor) -> tl.tensor:
    count = step.to(tl.uint64) + 1
    bits = seed.to(tl.uint64) + count * 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return (((bits >> 32) * count) >> 32).to(tl.int32)


@triton.jit
def _block(
    rows: tl.tensor, seeds: tl.tensor, length: tl.tensor, BLOCK: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """Where a member's line starts, some of its places, which of them have rows, and its seed."""
    n_blocks = tl.cdiv(length, BLOCK)
    member = tl.program_id(0) // n_blocks
    line, i = (
        member.to(tl.int64) * length,
        tl.program_id(0) % n_blocks * BLOCK + tl.arange(0, BLOCK),
    )
    return line, i, tl.load(rows + line + i, i < length, -1) >= 0, tl.load(seeds + member)


@triton.jit(do_not_specialize=["length"])
def _link(
    heads: tl.tensor, links: tl.tensor, rows: tl.tensor, seeds: tl.tensor, length: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Make a linked list, in any order, of the steps that choose each place."""
    line, step, real, seed = _block(rows, seeds, length, BLOCK)
    earlier = tl.atomic_xchg(heads + line + _chosen(seed, step), step, real, sem="relaxed")
    tl.store(links + line + step, earlier, real)


@triton.jit(do_not_specialize=["length"])
def _trace(
    order: tl.tensor, heads: tl.tensor, links: tl.tensor, rows: tl.tensor, seeds: tl.tensor,
    length: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    line, own, real, seed = _block(rows, seeds, length, BLOCK)
    place, time, last = own, tl.zeros_like(own) + length, tl.zeros_like(own) - 1
    step = tl.load(heads + line + place, real, -1)
    while tl.max((step >= 0) | (real & (last < 0))) > 0:
        last = tl.where(step < time, tl.maximum(last, step), last)
        back = real & (step < 0) & (last < 0)
        time, place = tl.where(back, place, time), tl.where(back, _chosen(seed, place), place)
        step = tl.load(tl.where(back, heads + place, links + step) + line, back | (step >= 0), -1)
    tl.store(order + line + own, tl.load(rows + line + last, real, -1), own < length)


def shuffle(order: Tensor, rows: Tensor, seeds: Tensor) -> None:
    """Fill `order` from `rows`. Both are (members, places): row numbers, and then -1."""
    (count, length), heads, links = rows.shape, torch.full_like(rows, -1), torch.empty_like(rows)
    count, given = count * triton.cdiv(length, _BLOCK), (heads, links, rows, seeds, length, _BLOCK)
    card.launch(_link, count, *given)
    card.launch(_trace, count, order, *given, num_warps=1)
