"""The tile's share of J'HJ, the Gauss-Newton matrix, with no Jacobian.

An output's slope by a weight is the weight's input x times its unit's delta d. So the entry for two
weights sums, over the rows, (x x') times (d d' summed over the outputs). The kernel multiplies such
pairs of lines, and adds up their products as it does a gradient. Within a layer both pairs are
symmetric, which leaves a quarter of the entries, whatever the number of outputs.

An RBF layer's rates stand in for deltas; `pairing.py` turns the result into that of its centres.
"""

import numpy as np

from brisknet.kernels import outputs, radial, tiles
from brisknet.kernels.bridge import Address, inline, recast, routine
from brisknet.kernels.codes import BINARY, DISTANCE, SOFTMAX
from brisknet.kernels.differences import pull_lines
from brisknet.kernels.emitter import Emitter, Value, Variable
from brisknet.kernels.product import add_line_products, product
from brisknet.kernels.records import Job, Patch, Plan


@routine()
def _seed(
    g: Emitter,
    seeds: Value,
    predicted: Value,
    weights: Value,
    column: Value,
    lines: Value,
    width: Value,
    stride: Value,
    loss: Value,
) -> None:
    """Write a column of L, where LL' is the row's weight times the loss's Hessian H."""
    for at in g.range(width, g.lanes):
        p = g.load(predicted + (column * stride + at))
        share = g.select(loss.equals(SOFTMAX), p, g.select(loss.equals(BINARY), p - p * p, 1))
        root = g.math("sqrt", share * g.load(weights + at))
        for line in g.range(lines):
            place = line * stride + at
            mean = g.select(loss.equals(SOFTMAX), g.load(predicted + place), 0)
            g.store(seeds + place, (g.select(line.equals(column), g.splat(1), 0) - mean) * root)


@routine()
def _multiply_pairs(
    g: Emitter,
    tile: Value,
    pairs: Value,
    count: Value,
    copy_size: Value,
    out: Value,
    width: Value,
    stride: Value,
) -> None:
    """A pair is two lines' offsets, and the number of copies over which their product is summed."""
    g = Emitter(g.builder, g.real, registers=4)  # A tile's length is a multiple of this.
    for pair in g.range(count):
        first, second, copies = (pairs[3 * pair + field] for field in range(3))
        for at in g.range(width, g.lanes):
            x, y = tile + (first + at), tile + (second + at)
            summed = Variable(g.load(x) * g.load(y))
            for copy in g.range(copies * copy_size, copy_size, copy_size):
                summed.value = g.fma(g.load(x + copy), g.load(y + copy), summed.value)
            g.store(out + (pair * stride + at), summed.value)


@inline
def add_curvature(
    plan: Plan, job: Job, live: int, width: int, tile: Address, sums: Address
) -> None:
    """After the forward pass, which it leaves as it is."""
    n_patches, copy_size, copies_at, left_at, right_at = job.pairing[0]
    patches = recast(job.pairing + 1, Patch(0, 0, 0, 0, 0))
    pairs = recast(patches + n_patches, np.int64)
    n_layers, stride = plan.members[0].stop_layer, plan.stride
    first, top = plan.layers[0], plan.layers[n_layers - 1]
    seeds, weights, panel = tile + right_at, tile + plan.row_weights_at, tile + plan.panel_at
    for column in range(top.n_out):  # Each gets a copy of the layers, and turns it into deltas.
        copy = tile + (copies_at + column * copy_size - first.out_at)
        tiles.pack(tile + first.out_at, 1, copy_size, 0, 1, copy + first.out_at, 0)
        predicted = copy + top.out_at
        outputs.link(predicted, top.n_out, width, stride, job.loss)
        _seed(seeds, predicted, weights, column, top.n_out, width, stride, job.loss)
        outputs.start_backward(predicted, seeds, top.n_out, width, stride, top.activation)
        for number in range(n_layers - 1, -1, -1):
            n_in, n_out, activation, weights_at, in_at, out_at = plan.layers[number]
            w, deltas, below = job.weights + weights_at, copy + out_at, copy + in_at
            if activation >= DISTANCE:
                squares, widths = deltas + tiles.squares_after(n_out, stride), w + n_in * n_out
                radial.to_rates(squares, deltas, widths, panel, n_out, width, stride, activation)
            if number == 0:
                break
            how = radial.way_back(plan.layers[number - 1].activation)
            if activation >= DISTANCE:
                pull_lines(deltas, w, below, below, n_in, n_out, width, stride, how)
            else:
                product(w, n_out, 1, deltas, stride, below, stride, n_in, width, n_out, how)
    left, right, held = tile + left_at, tile + right_at, -1
    for number in range(n_patches):
        left_pairs, n_left, right_pairs, n_right, sums_at = patches[number]
        _multiply_pairs(tile, pairs + 3 * left_pairs, n_left, copy_size, left, width, stride)
        if right_pairs != held:
            _multiply_pairs(tile, pairs + 3 * right_pairs, n_right, copy_size, right, width, stride)
            held = right_pairs
        add_line_products(left, n_left, right, n_right, live, width, stride, panel, sums + sums_at)
