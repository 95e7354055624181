"""The operator `torch.ops.brisknet.rbf`: minus the distance from each row to each centre."""

from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from brisknet.core.distances import gradients, measure
from brisknet.torch.pool import POOL

_PLAIN_TYPES, _DEVICES = (Tensor, torch.nn.Parameter), ("cpu", "cuda")
_count_modes, _is_traced = torch._C._len_torch_dispatch_stack, torch._C._is_tracing
_is_transformed = torch._C._are_functorch_transforms_active
_is_batched = torch._C._functorch.is_legacy_batchedtensor
_is_autocast, _is_grad_enabled = torch._C._is_any_autocast_enabled, torch.is_grad_enabled


@cache
def _on_card() -> ModuleType:
    return import_module("brisknet.gpu.distances")  # It needs Triton.


def _forward(x: Tensor, centers: Tensor) -> Tensor:
    if x.is_cuda or centers.is_cuda:
        return _on_card().minus_distances(x, centers)
    out, _ = measure(
        x.numpy(force=True), centers.numpy(force=True), -1, torch.get_num_threads(), POOL
    )
    return torch.from_numpy(out)


def _backward(
    slopes: Tensor, x: Tensor, centers: Tensor, out: Tensor, by_x: bool, by_centers: bool
) -> tuple[Tensor, Tensor]:
    if x.is_cuda:
        return _on_card().gradients(slopes, x, centers, out, by_x, by_centers)
    first, second = gradients(
        x.numpy(force=True),
        centers.numpy(force=True),
        out.numpy(force=True),
        slopes.numpy(force=True),
        by_x,
        by_centers,
        torch.get_num_threads(),
        POOL,
    )
    return torch.from_numpy(first), torch.from_numpy(second)


rbf = torch.library.custom_op("brisknet::rbf", _forward, mutates_args=(), device_types=_DEVICES)
rbf_backward = torch.library.custom_op(
    "brisknet::rbf_backward", _backward, mutates_args=(), device_types=_DEVICES
)


@rbf.register_fake
def _(x: Tensor, centers: Tensor) -> Tensor:
    torch._check(x.device == centers.device, lambda: "Rows and centres must be on one device.")
    torch._check(
        x.shape[1] == centers.shape[1], lambda: "Rows and centres differ in their columns."
    )
    return x.new_empty(x.shape[0], centers.shape[0])


@rbf_backward.register_fake
def _(
    slopes: Tensor, x: Tensor, centers: Tensor, out: Tensor, by_x: bool, by_centers: bool
) -> tuple[Tensor, Tensor]:
    n_rows, n_centers = x.shape[0] if by_x else 0, centers.shape[0] if by_centers else 0
    return x.new_empty(n_rows, x.shape[1]), x.new_empty(n_centers, x.shape[1])


@rbf.register_vmap
def _(info: Any, axes: tuple[int | None, ...], x: Tensor, centers: Tensor) -> tuple[Tensor, int]:
    x = x.expand(info.batch_size, *x.shape) if axes[0] is None else x.movedim(axes[0], 0)
    if axes[1] is None:
        return rbf(x.flatten(end_dim=1), centers).unflatten(0, x.shape[:2]), 0
    return torch.stack([*map(rbf, x, centers.movedim(axes[1], 0))]), 0


def _keep(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs, output)


def _widened(x: Tensor, centers: Tensor, out: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Both centred, and 1 / out. Matrix products cancel, so they are taken in float64."""
    apart, middle = out != 0, centers.detach().double().mean(dim=0, keepdim=True)
    return x - middle, centers - middle, apart / torch.where(apart, out, 1).double()


def _tangents(ctx: Any, by_x: Tensor, by_centers: Tensor) -> Tensor:
    x, centers, out = ctx.saved_tensors
    (x, centers, inverse), u, v = _widened(x, centers, out), by_x.double(), by_centers.double()
    moves = (x * u).sum(dim=1)[:, None] + (centers * v).sum(dim=1) - u @ centers.T - x @ v.T
    return (moves * inverse).to(out.dtype)


def _differentiable_backward(
    slopes: Tensor, x: Tensor, centers: Tensor, out: Tensor
) -> tuple[Tensor, Tensor]:
    x, centers, inverse = _widened(x, centers, out)
    rates = slopes * inverse
    by_x = rates.sum(dim=1)[:, None] * x - rates @ centers
    by_centers = rates.sum(dim=0)[:, None] * centers - rates.T @ x
    return by_x.to(out.dtype), by_centers.to(out.dtype)


def _gradients(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, Tensor | None]:
    (x, centers, out), (by_x, by_centers) = ctx.saved_tensors, ctx.needs_input_grad
    if torch.is_grad_enabled() or _is_dual() or _is_batched(slopes):
        first, second = _differentiable_backward(slopes, x, centers, out)
    else:
        backward = _backward if is_plain(slopes) and is_plain(x) else rbf_backward
        first, second = backward(slopes, x, centers, out, by_x, by_centers)
    return first if by_x else None, second if by_centers else None


rbf.register_autograd(_gradients, setup_context=_keep)
rbf.register_autocast("cpu", torch.float32)
rbf.register_autocast("cuda", torch.float32)


def _is_dual() -> bool:
    return forward_ad._current_level >= 0


def is_plain(tensor: Tensor) -> bool:
    """Whether nothing watches the dispatcher, whose round trip costs more than a small layer."""
    return (
        not is_compiling()
        and type(tensor) in _PLAIN_TYPES
        and (tensor.is_cpu or tensor.is_cuda)
        and not (
            _count_modes() or _is_transformed() or _is_traced() or forward_ad._current_level >= 0
        )
    )


class _Transformable(torch.autograd.Function):
    """Neither `torch.func` nor forward mode can use what is registered with an operator."""

    generate_vmap_rule = True
    backward, jvp = staticmethod(_gradients), staticmethod(_tangents)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        _keep(ctx, inputs, output)
        ctx.save_for_forward(*inputs, output)

    @staticmethod
    def forward(x: Tensor, centers: Tensor) -> Tensor:
        return rbf(x, centers)


class _Direct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, centers: Tensor) -> Tensor:
        out = _forward(x, centers)
        ctx.save_for_backward(x, centers, out)
        return out

    backward = staticmethod(_gradients)


# `Function.apply` only adds checks that `is_plain` has made.
_direct = super(torch.autograd.Function, _Direct).apply


def minus_distances(x: Tensor, centers: Tensor) -> Tensor:
    plain = is_plain(x) and type(centers) in _PLAIN_TYPES and (centers.is_cpu or centers.is_cuda)
    if plain and not _is_autocast():
        needs_graph = (centers.requires_grad or x.requires_grad) and _is_grad_enabled()
        return _direct(x, centers) if needs_graph else _forward(x, centers)
    if not is_compiling() and (_is_transformed() or _is_dual()):
        return _Transformable.apply(x, centers)
    return rbf(x, centers)
