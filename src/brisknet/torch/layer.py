"""The RBF layer as a PyTorch module."""

from typing import Any

import torch
from torch import Tensor

from brisknet.torch.operator import minus_distances

_HALVES = {torch.float16, torch.bfloat16}


class RBF(torch.nn.Module):
    """Maps (..., in_features) to (..., n_centers): minus the Euclidean distance to each centre.

    Its one parameter, `centers`, is (n_centers, in_features). They start uniform in -1 to 1.
    """

    def __init__(
        self, in_features: int, n_centers: int, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.in_features, self.n_centers = in_features, n_centers
        self.centers = torch.nn.Parameter(
            torch.empty(n_centers, in_features, device=device, dtype=dtype)
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.uniform_(self.centers, -1, 1)

    def forward(self, x: Tensor) -> Tensor:
        # A module's own look-up costs a twentieth of a small layer's time.
        centers = self._parameters.get("centers")
        centers = self.centers if centers is None else centers
        if x.ndim == 2 and centers.dtype not in _HALVES:
            return minus_distances(x, centers)
        if x.ndim == 0:
            raise ValueError(f"Expected rows of {self.in_features} features, not one number.")
        rows = x.flatten(end_dim=-2) if x.ndim > 1 else x[None]
        if centers.dtype in _HALVES:
            out = minus_distances(rows.float(), centers.float()).to(centers.dtype)
        else:
            out = minus_distances(rows, centers)
        return out.reshape(*x.shape[:-1], centers.shape[0])

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, n_centers={self.n_centers}"
