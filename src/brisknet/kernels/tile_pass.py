"""Carries one tile of rows forward, and back, through every layer while it stays in cache."""

import numpy as np

from brisknet.kernels import codes, inputs, outputs, radial, tiles
from brisknet.kernels.bridge import Address, inline, present, recast
from brisknet.kernels.curvature import add_curvature
from brisknet.kernels.differences import pull_lines
from brisknet.kernels.product import ADD, RECTIFY, STORE, add_line_products, product
from brisknet.kernels.records import Job, Member, Plan, Rows

_UNIT_SIZE = len(codes.UNIT_FIELDS)
_CACHED_CELLS = 2_000_000  # Larger data comes from main memory, so the next tile is prefetched.

# Reading a wider layer's weights down their columns would miss the cache, so the forward pass
# copies a strip of them at a time.
WIDE, PACKED_COLUMNS = 256, 96
DEPTH = 256  # A longer sum goes in steps, whose weights and lines stay in the cache.


@inline
def load(
    plan: Plan, rows: Rows, index: Address, start: int, live: int, width: int, tile: Address
) -> bool:
    """Bring rows into the tile, and return whether a cell was infinite.

    Lanes past the last live row repeat it with weight 0, so they hold nothing that it does not.
    """
    picks, stride = recast(tile + plan.picks_at, np.int64), plan.stride
    # The processor's own prefetcher follows a long row.
    ahead = width if plan.n_columns <= WIDE and rows.n_rows * plan.n_columns > _CACHED_CELLS else 0
    for i in range(width):
        picks[i] = start + min(i, live - 1)
    for i in range(ahead):
        picks[width + i] = min(start + live + i, rows.n_rows - 1)
    if present(index):
        for i in range(width + ahead):
            picks[i] = index[picks[i]]
    steps, infinite = (rows.row_step, rows.column_step), False
    for first in range(0, plan.n_columns, WIDE):  # Scale a strip while it is still in cache.
        count, strip = min(WIDE, plan.n_columns - first), tile + first * stride
        at, scaling = first * rows.column_step, rows.scaling + 3 * first
        if rows.doubles:  # Centre them before narrowing.
            x, raw = recast(rows.x, np.float64) + at, recast(tile + plan.spare_at, np.float64)
            tiles.gather(x, steps[0], steps[1], picks, ahead, count, raw, width, stride)
            infinite |= inputs.scale(strip, raw, count, width, stride, scaling)
        else:
            tiles.gather(rows.x + at, steps[0], steps[1], picks, ahead, count, strip, width, stride)
            if present(rows.scaling):
                infinite |= inputs.scale(strip, strip, count, width, stride, scaling)
    if present(rows.targets):
        targets, weights = tile + plan.targets_at, tile + plan.row_weights_at
        tiles.gather(
            rows.targets, rows.n_targets, 1, picks, ahead, rows.n_targets, targets, width, stride
        )
        if rows.n_targets < plan.n_outputs:
            outputs.one_hot(targets, plan.n_outputs, width, stride)
        if present(rows.weights):
            tiles.gather(rows.weights, 1, 1, picks, ahead, 1, weights, width, stride)
        else:
            tiles.fill(weights, 1, width, stride, 1.0)
        tiles.fill(weights + live, 1, width - live, stride, 0.0)
    return infinite


@inline
def goes_back(job: Job) -> bool:
    return (codes.GRADIENT <= job.mode <= codes.ADAM) | (job.mode == codes.SLOPES)


@inline
def _dense(
    w: Address,
    x: Address,
    y: Address,
    depth: int,
    n_out: int,
    width: int,
    stride: int,
    panel: Address,
    how: int,
) -> None:
    across = PACKED_COLUMNS if n_out > WIDE else n_out
    step = depth if depth <= DEPTH + 1 else DEPTH // 2 if n_out > WIDE else DEPTH // 4
    for first in range(0, n_out, across):
        count, part = min(across, n_out - first), y + first * stride
        for at in range(0, depth, step):
            length, some = min(step, depth - at), w + (at * n_out + first)
            if n_out > WIDE:
                tiles.pack(some, length, count, n_out, 1, panel, count)
                some = panel
            way = how if step == depth else ADD if at else STORE
            product(
                some, 1, count, x + at * stride, stride, part, stride, count, width, length, way
            )
        if step < depth and how == RECTIFY:
            tiles.rectify(part, count, width, stride)


@inline
def forward(plan: Plan, job: Job, member: Member, live: int, width: int, tile: Address) -> None:
    stride = plan.stride
    if member.n_units:
        table = plan.units + member.first_unit * _UNIT_SIZE
        units = tile + plan.layers[member.first_layer].in_at
        inputs.expand(tile, table, member.n_units, units, width, stride)
    stop = job.choice if job.mode == codes.FEATURES else member.stop_layer
    for number in range(member.first_layer, stop):
        n_in, n_out, activation, weights_at, in_at, out_at = plan.layers[number]
        w, x, y = job.weights + weights_at, tile + in_at, tile + out_at
        tiles.fill(x + n_in * stride, 1, width, stride, 1.0)  # The input that biases multiply.
        how = RECTIFY if activation == codes.RELU else STORE
        if activation >= codes.DISTANCE:
            radial.forward(plan, plan.layers[number], job.weights, width, tile, goes_back(job))
        elif live == 1 and job.mode > codes.ADAM:  # A lone row: put the outputs across the lanes.
            row = tile + plan.panel_at
            product(x, 0, stride, w, n_out, row, 0, 1, n_out, n_in + 1, how)
            for unit in range(n_out):
                tiles.fill(y + unit * stride, 1, 1, stride, row[unit])
        else:
            _dense(w, x, y, n_in + 1, n_out, width, stride, tile + plan.panel_at, how)
        tiles.squash(y, n_out, width, stride, activation)


@inline
def backward(
    plan: Plan, job: Job, member: Member, live: int, width: int, tile: Address, gradient: Address
) -> None:
    """From the deltas in the targets' place, overwrite each layer's outputs with its deltas."""
    stride, top = plan.stride, plan.layers[member.stop_layer - 1]
    deltas = tile + plan.targets_at
    outputs.start_backward(tile + top.out_at, deltas, top.n_out, width, stride, top.activation)
    for number in range(member.stop_layer - 1, member.first_layer - 1, -1):
        n_in, n_out, activation, weights_at, in_at, out_at = layer = plan.layers[number]
        x, deltas, panel = tile + in_at, tile + out_at, tile + plan.panel_at
        is_radial, sums = activation >= codes.DISTANCE, job.mode != codes.SLOPES
        if is_radial:
            radial.backward(plan, layer, job.weights, live, width, tile, gradient, sums)
        elif sums:
            out = gradient + weights_at
            add_line_products(x, n_in + 1, deltas, n_out, live, width, stride, panel, out)
        if number > member.first_layer:
            below, how = x, radial.way_back(plan.layers[number - 1].activation)
        elif sums:
            break
        elif member.n_units:
            below, how = x, STORE
        else:
            below, how = tile + plan.spare_at, ADD
        w = job.weights + weights_at
        if is_radial:
            pull_lines(deltas, w, x, below, n_in, n_out, width, stride, how)
        else:
            product(w, n_out, 1, deltas, stride, below, stride, n_in, width, n_out, how)
    if job.mode == codes.SLOPES:
        table = plan.units + member.first_unit * _UNIT_SIZE
        units, slopes = tile + plan.layers[member.first_layer].in_at, tile + plan.spare_at
        inputs.expand_back(tile, table, member.n_units, units, slopes, width, stride)


@inline
def store(
    plan: Plan, rows: Rows, job: Job, start: int, live: int, width: int, tile: Address
) -> bool:
    """Write the rows' results, and return whether one of them overflowed."""
    result, lines, stride = tile + plan.targets_at, plan.n_outputs, plan.stride
    if job.mode == codes.SCALED or not plan.n_members:
        result, lines = tile, plan.n_columns
    if job.mode == codes.FEATURES:
        result, lines = tile + plan.layers[job.choice].in_at, plan.layers[job.choice].n_in
    elif job.mode == codes.SLOPES:
        result, lines = tile + plan.spare_at, plan.n_columns
        if present(rows.scaling):
            inputs.scale_back(tile, result, lines, width, stride, rows.scaling)
    elif job.choice:
        outputs.pair_up(
            result, width, stride, job.settings[0] if job.mode == codes.LARGEST else 0.0
        )
        lines = 2
    fault = job.mode != codes.SCALED and outputs.overflowed(result, lines, width, stride)
    if job.mode == codes.NEAREST:
        radial.nearest(result, lines, width, stride)
        lines = 2
    if job.mode == codes.LARGEST:
        outputs.largest(result, lines, width, stride)
        labels, chosen = recast(job.labels, np.int64), recast(job.out, np.int64) + start
        for i in range(live):
            chosen[i] = labels[np.int64(result[i])]
    elif job.mode == codes.UNITS:
        out = recast(job.out, np.float64) + start * lines
        tiles.scatter_in_units(result, lines, live, stride, out, job.settings)
    else:
        outputs.link(result, lines, width, stride, job.loss)
        tiles.scatter(result, lines, live, stride, job.out + start * lines, lines)
    return fault


@inline
def run_tile(
    plan: Plan, rows: Rows, job: Job, start: int, live: int, tile: Address, gradient: Address
) -> tuple[float, int]:
    """Do the job's work on `live` rows from `start`. Return their summed loss, and any faults."""
    width, stride = live + -live % tiles.lanes_of(tile), plan.stride
    index = job.order if job.mode == codes.ADAM else rows.index
    faults = 0
    if present(rows.offsets):
        tiles.gather_windows(rows.x + start, rows.offsets, plan.n_columns, tile, width, stride)
    elif load(plan, rows, index, start, live, width, tile):
        faults = codes.INFINITE_INPUT
    loss, share, lines = 0.0, 1 / plan.n_members, plan.n_outputs
    targets, weights = tile + plan.targets_at, tile + plan.row_weights_at
    if job.mode == codes.SLOPES:
        tiles.fill(tile + plan.spare_at, plan.n_columns, width, stride, 0.0)
    if job.mode > codes.ADAM:
        tiles.fill(targets, lines, width, stride, 0.0)
    for number in range(0 if job.mode == codes.SCALED else plan.n_members):
        member = plan.members[number]
        forward(plan, job, member, live, width, tile)
        top = tile + plan.layers[member.stop_layer - 1].out_at
        if job.mode == codes.CURVATURE:
            add_curvature(plan, job, live, width, tile, gradient)
        if job.mode <= codes.ADAM:
            loss = outputs.loss_and_deltas(top, targets, weights, lines, width, stride, job.loss)
        elif job.mode == codes.SLOPES:
            tiles.fill(targets + job.choice * stride, 1, width, stride, share)
        elif job.mode != codes.FEATURES:
            tiles.add_scaled(targets, top, lines, width, stride, share)
        if goes_back(job):
            backward(plan, job, member, live, width, tile, gradient)
    if job.mode > codes.ADAM and store(plan, rows, job, start, live, width, tile):
        faults |= codes.OVERFLOW
    return loss, faults
