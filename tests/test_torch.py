"""The PyTorch layer, against PyTorch's own exact distances and its checking tools."""

import copy
import io
import tracemalloc

import pytest

torch = pytest.importorskip("torch")

from torch.testing import assert_close  # noqa: E402

from brisknet.torch import RBF  # noqa: E402


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def exact(x, centers):
    return -(x.double().unsqueeze(-2) - centers.double()).norm(dim=-1).to(centers.dtype)


def check(layer, x, function=None, outer=torch.sin):
    x = x.detach().requires_grad_()
    results = [
        (out, *torch.autograd.grad(outer(out).sum(), (x, layer.centers)))
        for out in ((layer if function is None else function)(x), exact(x, layer.centers))
    ]
    assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("leading", [(), (1,), (70,), (0,), (3, 5), (2, 0, 3), (2, 1, 3, 4)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_any_leading_dimensions(leading, dtype):
    check(RBF(7, 20, dtype=dtype), torch.randn(*leading, 7, dtype=dtype))


def test_views_and_the_slopes_of_a_sum():
    layer, x = RBF(6, 9), torch.randn(6, 40, 6)
    for view in (x[:, :, 0].T, x[:, ::3], x.transpose(0, 1), x[0, :1].expand(5, 6)):
        check(layer, view, outer=lambda out: out)
        check(layer, view, outer=lambda out: out.mT.contiguous().sin())


def test_gradcheck():
    layer, x = RBF(4, 5).double(), torch.randn(2, 3, 4, dtype=torch.float64, requires_grad=True)

    def call(x, centers):
        return torch.func.functional_call(layer, {"centers": centers}, x)

    assert torch.autograd.gradcheck(call, (x, layer.centers))
    assert torch.autograd.gradgradcheck(call, (x, layer.centers))
    assert torch.autograd.gradcheck(torch.ops.brisknet.rbf, (x[0], layer.centers))


@pytest.mark.parametrize("needs", [(True, True), (True, False), (False, True), (False, False)])
def test_opcheck(needs):
    x, centers = (torch.randn(n, 4, requires_grad=r) for n, r in zip((6, 5), needs, strict=True))
    results = torch.library.opcheck(torch.ops.brisknet.rbf.default, (x, centers))
    out = exact(x, centers).detach()
    given = torch.randn(6, 5), x.detach(), centers.detach(), out, *needs
    backward = torch.library.opcheck(torch.ops.brisknet.rbf_backward.default, given)
    assert {*results.values(), *backward.values()} == {"SUCCESS"}


def test_a_point_on_a_centre_and_large_numbers():
    layer = RBF(1, 2)
    layer.centers.data = torch.tensor([[512695.0], [512804.0]])
    x = torch.full((30, 1), 512695.0, requires_grad=True)
    out = layer(x)
    out.sum().backward()
    assert out.tolist() == [[0, -109]] * 30
    assert_close(x.grad, torch.ones(30, 1))
    assert_close(layer.centers.grad, torch.tensor([[0.0], [-30.0]]))


def test_nan_stays_in_its_row():
    layer, x = RBF(3, 4), torch.randn(5, 3)
    x[2, 1] = torch.nan
    assert_close(layer(x), exact(x, layer.centers), equal_nan=True)


@pytest.mark.parametrize("backend", ["inductor", "aot_eager"])
def test_compiles_into_one_graph(backend):
    layer = RBF(7, 20)
    compiled = torch.compile(layer, backend=backend, fullgraph=True, dynamic=True)
    for leading in ((3, 5), (4, 9)):
        check(layer, torch.randn(*leading, 7), compiled)


def test_export_and_tracing_record_the_operator():
    layer, x = RBF(3, 4), torch.randn(5, 3)
    program = torch.export.export(layer, (x,))
    assert "brisknet.rbf" in str(program.graph)
    assert_close(program.module()(2 * x), layer(2 * x))
    # The older ONNX exporter traces so, and would take an unseen result for a constant.
    assert "brisknet::rbf" in str(torch.jit._get_trace_graph(layer, (x,))[0])


def test_function_transforms():
    layer, x = RBF(3, 4), torch.randn(6, 5, 3)
    assert_close(torch.vmap(layer)(x), layer(x))
    slopes = [
        torch.vmap(torch.func.grad(lambda row, f=f: f(row).sin().sum()))(x)
        for f in (layer, lambda x: exact(x, layer.centers))
    ]
    assert_close(*slopes)
    many = torch.randn(6, 4, 3)
    found = torch.vmap(lambda c: torch.func.functional_call(layer, {"centers": c}, x[0]))(many)
    assert_close(found, exact(x[0], many[:, None]))


def test_forward_mode_and_batched_gradients():
    layer, x = RBF(3, 4).requires_grad_(False), torch.randn(5, 3)
    expected = torch.func.jacrev(lambda x: exact(x, layer.centers))(x)
    assert_close(torch.func.jacfwd(layer)(x), expected)
    assert_close(torch.autograd.functional.jacobian(layer, x, vectorize=True), expected)
    given = x.double().requires_grad_(), layer.centers.double().requires_grad_()
    assert torch.autograd.gradcheck(
        lambda x, c: torch.func.functional_call(layer, {"centers": c}, x),
        given,
        check_forward_ad=True,
    )
    with torch.autograd.forward_ad.dual_level():
        out = layer(torch.autograd.forward_ad.make_dual(x, torch.ones_like(x)))
        assert_close(torch.autograd.forward_ad.unpack_dual(out).tangent, expected.sum(dim=(2, 3)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_keeps_distances_in_float32(dtype):
    dense, layer, x = torch.nn.Linear(5, 8), RBF(8, 3), torch.randn(2, 10, 5)
    with torch.autocast("cpu", dtype):
        hidden = dense(x)
        out = layer(hidden)
    out.sum().backward()
    assert (hidden.dtype, out.dtype) == (dtype, torch.float32)
    assert_close(out, exact(hidden, layer.centers))
    assert dense.weight.grad.abs().sum() > 0


def test_a_half_precision_module():
    layer, x = RBF(8, 3).bfloat16(), torch.randn(10, 8).bfloat16()
    assert_close(layer(x), exact(x, layer.centers))


def test_state_dict_pickle_and_meta_tensors():
    layer, x, file = RBF(3, 4), torch.randn(5, 3), io.BytesIO()
    torch.save(layer.state_dict(), file)
    file.seek(0)
    twin = RBF(3, 4, device="meta")
    assert twin(x.to("meta")).shape == (5, 4)
    twin.load_state_dict(torch.load(file), assign=True)
    assert list(twin.state_dict()) == ["centers"]
    for other in (twin, copy.deepcopy(layer)):
        assert torch.equal(other(x), layer(x))


def test_no_tensor_is_copied():
    layer, x = RBF(500, 4), torch.randn(500, 4000).T
    layer(x).sum().backward()
    tracemalloc.start()  # It sees NumPy's memory, and the profiler PyTorch's.
    with torch.profiler.profile(profile_memory=True) as profile:
        before = tracemalloc.get_traced_memory()[0]
        tracemalloc.reset_peak()
        layer(x).sum().backward()
        peak = tracemalloc.get_traced_memory()[1] - before
    tracemalloc.stop()
    assert peak < x.nbytes / 20
    assert max(event.cpu_memory_usage for event in profile.events()) < x.nbytes / 20


def test_a_classifier_learns():
    x = torch.randn(300, 2)
    y = (x.norm(dim=1) > 1.2).long()
    model = torch.nn.Sequential(torch.nn.Linear(2, 16), torch.nn.ReLU(), RBF(16, 2))
    optimiser = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(200):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(x), y).backward()
        optimiser.step()
    assert (model(x).argmax(dim=1) == y).float().mean() > 0.97


def test_misuse_is_named():
    layer, x = RBF(3, 4), torch.randn(5, 3, requires_grad=True)
    with pytest.raises(ValueError, match=r"\(5, 2\) and \(4, 3\)"):
        layer(x[:, :2])
    with pytest.raises(TypeError, match="float64, float32"):
        layer(x.double())
    out = layer(x)
    with torch.no_grad():
        layer.centers += 1
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        out.sum().backward()
