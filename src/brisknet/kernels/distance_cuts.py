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
    work = _work(*shape) * (first.by_x + first.by_centres + second.by_centres or 1)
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


def _part(n_own: int, n_other: int) -> int:
    """The points in one part of a sum. Each part has a copy of the gradient, so few is best."""
    wanted = n_other * _pieces(n_own, PULL_ROWS) // _TASKS + 1
    return _even(n_other, max(round_up(wanted, 16), 1024), 16)


def backward(
    n_rows: int, n_centres: int, n_columns: int, by_x: bool, by_centres: bool
) -> DistanceSplit:
    shape = n_rows, n_centres, n_columns

    def cut(height: int, width: int, *wanted: bool) -> Cut:
        n_across = _pieces(n_centres, width)
        n_tasks = _pieces(n_rows, height) * n_across * any(wanted)
        return Cut(n_tasks, n_across, height, width, *map(int, wanted))

    # If the centres' gradient is small beside the slopes, one pass over those serves both.
    height = max(round_up(n_rows // _TASKS + 1, PULL_ROWS), 4 * n_columns)
    work = _work(height, n_centres, n_columns)
    if (n_rows >= 8 * height and work < CALL_WORK) or _work(*shape) < 10 * _LEAST_WORK:
        return _split(shape, cut(height, n_centres, by_x, by_centres), _NO_TASKS)
    return _split(
        shape,
        cut(_even(n_rows, PULL_ROWS, 16), _part(n_rows, n_centres), by_x, False),
        cut(_part(n_centres, n_rows), _even(n_centres, PULL_ROWS, 16), False, by_centres),
    )


def copies(split: DistanceSplit) -> tuple[int, int]:
    """Of the gradient by x, and of that by the centres."""
    last = split.second if split.second.n_tasks else split.first
    return split.first.n_across, _pieces(split.n_rows, last.height)
