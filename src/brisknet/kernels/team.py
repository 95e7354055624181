"""The desk on which a leading thread posts its call for helpers, with no need of Python's lock.

Waking a thread takes 20 to 60 µs, more than many jobs. So a helper keeps watching the desk for a
fraction of a millisecond after a job, and joins the next in under a microsecond.
"""

from typing import Any

from numba.extending import register_jitable

from brisknet.kernels.bridge import Address, recast
from brisknet.kernels.processor import atomic_add, atomic_raise, atomic_read, pause

# The ticket is odd while a call is open. Then come the helpers inside it, a lock and the call.
_TICKET, _INSIDE, _TAKEN, _CALL = 0, 16, 32, 48
_BATON, DESK_SIZE = 128, 144
_PATIENCE, _BATON_PATIENCE = 1000, 300


@register_jitable
def post(desk: Address, call: Any) -> int:
    """Open a call and return its ticket, or 0 if another leader has the helpers."""
    if atomic_raise(desk + _TAKEN, 1):
        return 0
    recast(desk + _CALL, call)[0] = call
    atomic_add(desk + _TICKET, 1)
    return atomic_read(desk + _TICKET)


@register_jitable
def close(desk: Address) -> None:
    """End the call. On return no helper holds any of its pointers."""
    atomic_add(desk + _TICKET, 1)
    spins = 0
    while atomic_read(desk + _INSIDE):
        pause(spins)
        spins += 1
    atomic_add(desk + _TAKEN, -1)


@register_jitable
def is_open(desk: Address, ticket: int) -> bool:
    return atomic_read(desk + _TICKET) == ticket


@register_jitable
def leave(desk: Address) -> None:
    atomic_add(desk + _INSIDE, -1)


@register_jitable
def join(desk: Address, last: int) -> int:
    """Enter the next call after ticket `last` and return its ticket, or 0 if none comes soon."""
    for spins in range(_PATIENCE):
        ticket = atomic_read(desk + _TICKET)
        if ticket % 2 and ticket != last:
            atomic_add(desk + _INSIDE, 1)
            if is_open(desk, ticket):
                return ticket
            leave(desk)
        pause(spins)
    return 0


@register_jitable
def posted(desk: Address, like: Any) -> Any:
    return recast(desk + _CALL, like)[0]


@register_jitable
def drop_baton(desk: Address) -> None:
    desk[_BATON] = 0


@register_jitable
def take_baton(desk: Address) -> None:
    """Before going back to Python, wait a little for another caller to leave it.

    A thread that finds Python's lock taken goes to sleep, for longer than a small job takes.
    """
    for spins in range(_BATON_PATIENCE):
        if not atomic_read(desk + _BATON) and not atomic_raise(desk + _BATON, 1):
            return
        pause(spins)
