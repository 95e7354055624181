"""Cuts a matrix of distances, or its gradients, into tasks. Shapes alone decide the cuts."""

from brisknet.kernels.layout import CALL_WORK, round_up
from brisknet.kernels.records import Cut, DistanceSplit

PANEL = 24_576  # Numbers in a packed part of a matrix.
SCRATCH = 4 * PANEL
SCRATCH_BYTES = 8 * SCRATCH
DEPTH = 256  # Columns of the centres that a panel holds at once.
PULL_ROWS = 128  # Points that pull at once, and the most rows of a gradient in one task.
_TASKS = 32
_LEAST_WORK = 200_000  # Of a task, in multiply-adds.
_ROOT_WORK = 16  # Of a square root or a division, and the memory that it passes over.
_NO_TASKS = Cut(0, 1, 1, 1)


def _work(n_rows: int, n_centres: int, n_columns: int) -> int:
    return n_rows * round_up(n_centres, 16) * (n_columns + _ROOT_WORK)


def _pieces(count: int, size: int) -> int:
    return -(-count // size)


def _even(count: int, most: int, step: int) -> int:
    """The size of equal pieces, as a multiple of `step`, as `most` is."""
    return round_up(_pieces(count, _pieces(count, most)), step)


def _split(shape: tuple[int, int, int], first: Cut, second: Cut, step: int = 0) -> DistanceSplit:
    n_tasks = first.n_tasks + second.n_tasks
    work = _work(*shape) * (bool(first.n_tasks) + bool(second.n_tasks))
    return DistanceSplit(
        n_tasks, CALL_WORK * n_tasks // work + 1, work, *shape, step, first, second
    )


def forward(n_rows: int, n_centres: int, n_columns: int) -> DistanceSplit:
    """A task is some rows by one panel of centres."""
    lines = round_up(min(n_columns, DEPTH), 16)
    width = _even(n_centres, min(max(8192 // lines // 64 * 64, 64), 256), 16)
    n_across, row_work = _pieces(n_centres, width), _work(1, width, n_columns)
    # Filling a panel costs as much as a dozen rows.
    height = max(n_rows * n_across // _TASKS, _LEAST_WORK // row_work, 192)
    height = _even(n_rows, round_up(min(height, CALL_WORK // 8 // row_work + 1), 6), 6)
    # Sums that are complete after one panel leave for the result while in the first cache.
    step = _even(height, (2 * PANEL if n_columns > DEPTH else 3072) // width // 6 * 6, 6)
    cut = Cut(_pieces(n_rows, height) * n_across, n_across, height, width)
    return _split((n_rows, n_centres, n_columns), cut, _NO_TASKS, step)


def _pulls(n_own: int, n_other: int) -> Cut:
    """A task is some rows of a gradient. If those are few, parts of their sums are tasks too."""
    height = _even(n_own, PULL_ROWS, 16)
    n_down = _pieces(n_own, height)
    width = _even(n_other, max(round_up(n_other * n_down // _TASKS + 1, 16), 1024), 16)
    n_across = _pieces(n_other, width)
    return Cut(n_down * n_across, n_across, height, width)


def backward(
    n_rows: int, n_centres: int, n_columns: int, by_x: bool, by_centres: bool
) -> DistanceSplit:
    return _split(
        (n_rows, n_centres, n_columns),
        _pulls(n_rows, n_centres) if by_x else _NO_TASKS,
        _pulls(n_centres, n_rows) if by_centres else _NO_TASKS,
    )
