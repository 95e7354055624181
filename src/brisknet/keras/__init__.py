"""An exact, fast RBF layer for Keras on TensorFlow."""

from brisknet.extras import needs_extra

with needs_extra("keras", "keras", "tensorflow"):
    from brisknet.keras.layer import RBF

__all__ = ["RBF"]
