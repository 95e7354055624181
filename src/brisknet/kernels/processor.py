"""Atomic counters, waiting, and the denormal mode."""

import sys

from llvmlite import ir
from numba import types

from brisknet.kernels.bridge import routine
from brisknet.kernels.emitter import I32, Emitter, Value
from brisknet.kernels.target import X86

_FLUSH_TO_ZERO = 0x8000


@routine(types.int64)
def atomic_read(g: Emitter, counter: Value) -> Value:
    return Value(g, g.builder.load_atomic(counter.ir, "seq_cst", 8))


@routine()
def atomic_add(g: Emitter, counter: Value, amount: Value) -> None:
    g.builder.atomic_rmw("add", counter.ir, amount.ir, "seq_cst")


@routine(types.int64)
def atomic_raise(g: Emitter, counter: Value, floor: Value) -> Value:
    """Raise a counter to at least `floor`, and return what it was."""
    return Value(g, g.builder.atomic_rmw("max", counter.ir, floor.ir, "seq_cst"))


@routine()
def pause(g: Emitter, spins: Value) -> None:
    """Wait a moment. After a short spin, give up the core: the awaited thread may need it."""
    if X86:
        g.call("llvm.x86.sse2.pause", ir.VoidType())
    with g.when(spins > 200):
        g.call("SwitchToThread" if sys.platform == "win32" else "sched_yield", I32)


def _control_word(g: Emitter, instruction: str, word: Value) -> Value:
    slot = g.builder.alloca(I32)
    g.builder.store(g.convert(word, I32).ir, slot)
    g.call(f"llvm.x86.sse.{instruction}", ir.VoidType(), slot)
    return Value(g, g.builder.load(slot))


@routine(types.int64)
def flush_denormals(g: Emitter) -> Value:
    """Round denormal results to 0 on x86, where they are very slow. Return the old mode.

    Adam's moments decay into that range on dead units.
    """
    if not X86:
        return g.integer(0)
    mode = _control_word(g, "stmxcsr", g.integer(0))
    _control_word(g, "ldmxcsr", mode | _FLUSH_TO_ZERO)
    return mode


@routine()
def restore_denormals(g: Emitter, mode: Value) -> None:
    if X86:
        _control_word(g, "ldmxcsr", mode)
