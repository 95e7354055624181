"""Runs the CUDA code on a machine with no GPU: kernels in Triton's interpreter, on CPU tensors."""

import os
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import torch
import triton.language as tl
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from brisknet.gpu import card

_WAIT_FOR_THE_CARD = {"_local_scalar_dense", "item", "nonzero", "is_nonzero", "lift_fresh", "index"}


class Graph(TorchDispatchMode):
    """As a CUDA graph: it replays the same operators on the same memory, and no other Python."""

    def __init__(self, step, count):
        super().__init__()
        self.calls, self.launch, self.count = [], card.launch, count
        with self, patch.object(card, "launch", self.record_launch):
            step()

    def __torch_dispatch__(self, operator, types, args=(), options=None):
        assert operator.overloadpacket.__name__ not in _WAIT_FOR_THE_CARD
        result = operator(*args, **(options or {}))
        self.calls.append((operator, args, options or {}, result))
        return result

    def record_launch(self, *args, **options):
        self.calls.append((self.launch, args, options, None))
        with _disable_current_modes():
            self.launch(*args, **options)

    def __call__(self):
        for function, args, options, kept in self.calls * self.count:
            for old, new in zip(*map(tree_leaves, (kept, function(*args, **options))), strict=True):
                if old is not None and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def strict_launch(kernel, n_programs, *args, launch=card.launch, **options):
    """The interpreter takes grids that a card would not, and warns where a card would not."""
    assert 0 < n_programs < 2**31
    with np.errstate(all="ignore"):
        launch(kernel, n_programs, *args, **options)


def cut(values, largest):
    """Towards 0, to the 24 bits of `largest`."""
    unit = np.ldexp(1.0, np.frexp(largest)[1] - 24)
    return np.trunc(values / unit) * unit


def tensor_core_dot(self, a, b, c, *_):
    """Pessimistic cores: 16 exact products at a time, each cut to the largest's float32 bits.

    The interpreter itself would multiply the bits of bfloat16 numbers as integers.
    """
    assert a.dtype == b.dtype == tl.bfloat16
    (a, b), total = ((x.data.astype("u4") << 16).view("f4").astype(float) for x in (a, b)), c.data
    for at in range(0, len(b), 16):
        terms = np.concatenate([a.T[at : at + 16, :, None] * b[at : at + 16, None], [total]])
        total = cut(terms, np.abs(terms).max(axis=0)).sum(axis=0)
        total = cut(total, total).astype("f4")
    return TensorHandle(total, tl.float32)


@contextmanager
def card_or_cpu():
    if os.environ.get("TRITON_INTERPRET") != "1":
        yield card.device()
        return
    cpu, working = torch.device("cpu"), card.working

    @contextmanager
    def strictly(
        lane=None,
    ):  # A tensor that is made without naming the card's device holds no data.
        with working(), torch.device("meta"):
            yield

    changes = {
        "device": lambda: cpu,
        "captured": Graph,
        "launch": strict_launch,
        "working": strictly,
    }
    with (
        patch.multiple(card, **changes),
        patch.object(InterpreterBuilder, "create_dot", tensor_core_dot),
    ):
        yield cpu
