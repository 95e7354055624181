"""An exact, fast RBF layer for PyTorch."""

from brisknet.extras import needs_extra

with needs_extra("torch", "torch"):
    from brisknet.torch.layer import RBF

__all__ = ["RBF"]
