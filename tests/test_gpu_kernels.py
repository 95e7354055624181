"""The CUDA kernels against the CPU's results: on a GPU, or else in Triton's interpreter."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import reference
import test_distances
import test_rbf_layer
from numpy.testing import assert_allclose, assert_array_equal
from reference import shuffled
from scipy.spatial.distance import cdist
from test_kernels import UNITS, both_types, close, problem

import brisknet as bn
from brisknet.core.backend import Dataset, ThreadBackend
from brisknet.kernels.codes import ACTIVATIONS, LOSSES

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

from brisknet.gpu import CardMemoryError, differences, distances, fused, ordering  # noqa: E402
from brisknet.gpu.backend import CardBackend  # noqa: E402
from brisknet.gpu.layered import LayeredPass  # noqa: E402
from brisknet.gpu.population import padded_rows  # noqa: E402
from brisknet.torch import RBF  # noqa: E402

pytestmark = pytest.mark.usefixtures("card")


def check_distances(card, x, centres, slopes, layout=lambda tensor: tensor):
    given = [layout(torch.tensor(array, device=card)) for array in (slopes, x, centres)]
    slopes, x, centres = (tensor.cpu().numpy() for tensor in given)
    out, expected = distances.minus_distances(*given[1:]), -cdist(x, centres)
    assert_allclose(out.cpu(), expected, rtol=test_distances.RELATIVE[x.dtype.name], atol=0)
    rates = np.divide(slopes, expected, out=np.zeros_like(expected), where=expected != 0)
    wanted = reference.distance_gradients(x, centres, rates)
    for actual, exact in zip(distances.gradients(*given, out, True, True), wanted, strict=True):
        close(actual.cpu(), exact, x.dtype.name)


@both_types
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (64, 64, 16), (65, 17, 66), (3, 130, 5), (140, 2, 33)]
)
def test_distances_on_both_sides_of_each_tile_and_part(card, dtype, shape):
    check_distances(card, *test_distances.problem(*shape, dtype))


@pytest.mark.parametrize("shape", [(1, 1, 32), (70, 66, 40), (3, 200, 97), (130, 5, 64)])
@pytest.mark.parametrize("offset", [0, 1000])
def test_far_points_go_by_products(card, monkeypatch, shape, offset):
    if card.type == "cpu":  # A compiled kernel cannot be changed.
        monkeypatch.setattr(differences, "measure", None)
        monkeypatch.setattr(differences, "pull", None)
    check_distances(card, *test_distances.problem(*shape, "float32", offset=offset))


@pytest.mark.parametrize("spread", [1, 0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-6, 0])
@pytest.mark.parametrize("scales", [1, np.logspace(-3, 6, 70)], ids=["even", "uneven"])
def test_clusters_of_any_tightness_keep_their_accuracy(card, spread, scales):
    x, centres, slopes = test_distances.problem(70, 6, 70, "float32")
    x = centres[np.arange(70) % 6] + np.float32(spread) * x
    check_distances(card, x * np.float32(scales), centres * np.float32(scales), slopes)


def test_long_flat_rows_whose_roundings_all_go_one_way(card):
    x, centres = (np.outer(v, np.ones(12288)).astype("f") for v in ([0, 0.7, 0.72], [0.47, 1.05]))
    out = distances.minus_distances(*(torch.tensor(each, device=card) for each in (x, centres)))
    assert_allclose(out.cpu(), -cdist(x, centres), rtol=1e-5)


def test_distances_over_many_columns(card):
    check_distances(card, *test_distances.problem(2, 3, 1030, "float32"))


@pytest.mark.parametrize("n_columns", [24, 40])
@pytest.mark.parametrize("scale", [1, 1e-30, 1e-20, 1e19, 1e30])
def test_uncentred_near_and_equal_pairs_at_any_scale(card, scale, n_columns):
    x, centres, slopes = test_distances.problem(20, 10, n_columns, "float32", offset=1000)
    check_distances(card, x * np.float32(scale), centres * np.float32(scale), slopes)
    x[:5], x[5:10] = centres[:5], centres[5:] + 0.01
    check_distances(card, x * np.float32(scale), centres * np.float32(scale), slopes)


@pytest.mark.parametrize(
    "layout",
    [
        lambda t: t.T.contiguous().T,
        lambda t: t[:1, :1].expand_as(t),
        lambda t: t.repeat(1, 2)[:, ::2],
    ],
)
@pytest.mark.parametrize("n_columns", [5, 35])
def test_distances_of_views(card, layout, n_columns):
    check_distances(card, *test_distances.problem(9, 7, n_columns, "float32"), layout)


def test_empty_inputs_one_gradient_and_bad_shapes(card):
    x, centres = torch.randn(5, 3, device=card), torch.randn(4, 3, device=card)
    assert distances.minus_distances(x[:0], centres).shape == (0, 4)
    out = distances.minus_distances(x, centres)
    both = distances.gradients(out, x, centres, out, True, True)
    for side in range(2):
        alone = distances.gradients(out, x, centres, out, side == 0, side == 1)
        assert torch.equal(alone[side], both[side])
        assert alone[1 - side].shape == (0, 3)
    assert not distances.gradients(out[:0], x[:0], centres, out[:0], True, True)[1].any()
    with pytest.raises(ValueError, match="not the shapes"):
        distances.minus_distances(x, centres[:, :2])
    with pytest.raises(TypeError, match="on one device"):
        distances.minus_distances(x, centres.to("meta"))


def test_the_layer_sends_cuda_tensors_to_these_kernels(card):
    x, layer = torch.randn(6, 4, device=card), RBF(4, 5, device=card).requires_grad_(False)
    ops = torch.ops.brisknet
    with (
        patch.object(distances, "pulls", wraps=distances.pulls) as pulls,
        patch.object(torch.Tensor, "is_cuda", True),
    ):
        out = ops.rbf(x, layer.centers)
        slopes, _ = ops.rbf_backward(out, x, layer.centers, out, True, True)
    assert pulls.call_count == 2
    torch.testing.assert_close(out, layer(x))
    torch.testing.assert_close(slopes, (x[:, None] - layer.centers).sum(dim=1))


def test_pytorchs_own_checks_on_a_real_card(card):
    if card.type != "cuda":
        pytest.skip("needs a GPU")
    x, centers = (torch.randn(n, 4, dtype=float, device=card, requires_grad=True) for n in (6, 5))
    assert torch.autograd.gradcheck(torch.ops.brisknet.rbf, (x, centers))
    assert set(torch.library.opcheck(torch.ops.brisknet.rbf.default, (x, centers)).values()) == {
        "SUCCESS"
    }


def check(network, X, Y, loss="squared_error", weights=None, index=None):
    data, dtype = Dataset(X, Y, weights, index=index), network.dtype.name
    ours, host = CardBackend(network, data, loss), ThreadBackend(network, data, loss, 1)
    (value, gradient), (expected, slopes) = (
        b.loss_and_gradient(network.weights) for b in (ours, host)
    )
    close([value, ours.loss(network.weights)], expected, dtype)
    close(gradient, slopes, dtype)
    assert ours.row_weight == host.row_weight
    return ours


@both_types
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_activation_and_loss(dtype, activation, loss):
    network, X, Y = problem((7, 19, 11, 3), 150, dtype, activation, loss)
    assert fused.suits(network) == (dtype == "float32")
    check(network, X, Y, loss, np.random.default_rng(1).uniform(0, 3e40, 150))


@pytest.mark.parametrize(
    ("sizes", "narrow"),
    [
        ((1, 1), True),
        ((16, 30, 2), True),
        ((16, 64, 32, 32, 5), True),
        ((3, 9, 9, 9, 9, 64), True),
        ((16, 128, 26), True),
        ((129, 4, 2), False),
        ((5, 200, 70), False),
    ],
)
@pytest.mark.parametrize("n_rows", [1, 65])
def test_narrow_and_wide_networks(sizes, narrow, n_rows):
    network, X, Y = problem(sizes, n_rows, "float32")
    assert fused.suits(network) == narrow
    check(network, X, Y)


def test_shuffles_equal_the_cpus(card):
    rows, seeds = [np.arange(n) * 3 for n in (1, 2, 300, 129, 0)], [0, 5, 2**63 - 1, 77, 1]
    padded = padded_rows(rows)
    order = torch.empty_like(padded)
    ordering.shuffle(order, padded, torch.tensor(seeds, device=card))
    assert torch.equal(order, padded_rows([*map(shuffled, rows, seeds)]))


def test_a_program_sums_several_tiles(monkeypatch):
    monkeypatch.setattr(fused, "_PROGRAMS", 2)
    check(*problem((4, 9, 2), 330, "float32"))


def test_a_card_with_little_shared_memory_goes_by_layers():
    def launch(kernel, *args, launch=fused.card.launch, **options):
        if kernel is fused._pass:
            raise fused.triton.OutOfResources(2, 1, "shared memory")
        launch(kernel, *args, **options)

    with patch.object(fused.card, "launch", launch):
        check(*problem((4, 9, 2), 30, "float32"))


@pytest.mark.parametrize("hidden", [10, 130])
def test_input_units_class_numbers_and_a_subset(hidden):
    network, X, _ = problem((3, hidden, 4), 100, "float32", "relu", "logits", units=UNITS)
    X[:, 1], Y = np.arange(100) % 4, np.arange(100, dtype="f")[:, None] % 4
    X[::7, 0] = X[::9, 1] = np.nan
    check(network, X, Y, "softmax_cross_entropy", index=np.arange(99, 0, -3))


@pytest.mark.parametrize("hidden", [9, 130])
@pytest.mark.parametrize("loss", ["softmax_cross_entropy", "binary_cross_entropy"])
def test_huge_logits_and_saturated_units(hidden, loss):
    network, X, Y = problem((4, hidden, 3), 50, "float32", "tanh", loss)
    X[3, 1] = 1e9
    list(network.unpack(network.weights))[-1][0][:] *= 300
    check(network, X, Y, loss)


@both_types
@pytest.mark.parametrize("names", test_rbf_layer.STACKS, ids="-".join)
def test_rbf_layers(dtype, names):
    check(*test_rbf_layer.problem((4, *(9, 6, 3)[-len(names) :]), names, 20, dtype))


def test_the_public_objective_and_its_checks():
    network, X, Y = problem((5, 8, 2), 40, "float32")
    ours, host = (kind(network, X, Y, alpha=0.5) for kind in (bn.gpu.Objective, bn.Objective))
    close(ours(network.weights)[1], host(network.weights)[1], "float32")
    with pytest.raises(ValueError, match="Expected rows of 5 columns"):
        bn.gpu.Objective(network, X[:, :4], Y)
    with pytest.raises(ValueError, match="Expected 66 weights"):
        ours(np.ones(3))


def test_rows_go_in_smaller_pieces_when_memory_runs_out(monkeypatch):
    def limited(self, weights, rows, picks, *rest, sums=LayeredPass.sums):
        sizes.append(picks.shape[1])
        if picks.shape[1] > room:
            raise torch.OutOfMemoryError
        return sums(self, weights, rows, picks, *rest)

    monkeypatch.setattr(LayeredPass, "sums", limited)
    sizes, room, (network, X, Y) = [], 30, problem((5, 130, 2), 100, "float32")
    backend = check(network, X, Y)
    assert_array_equal(sizes, [100, 50, *[25] * 8])
    room = 0
    with pytest.raises(CardMemoryError, match="device='cpu'"):
        backend.loss(network.weights)


def test_every_launch_compiles_for_sm_90():
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    script = Path(__file__).with_name("compile_for_gpu.py")
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    kernels = {line.split()[0] for line in done.stdout.splitlines()}
    assert kernels == {
        "_measure",
        "_divide",
        "_pull",
        "_expand",
        "_judge",
        "_pass",
        "_adamw",
        "_begin",
        "_link",
        "_trace",
    }
