"""The RBF layer as a Keras layer."""

from numbers import Integral
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.saved_model.save_context import in_save_context

from brisknet.keras.operator import minus_distances, portable


@keras.saving.register_keras_serializable("brisknet")
class RBF(keras.layers.Layer):
    """Maps (..., features) to (..., n_centers): minus the Euclidean distance to each centre.

    Its one weight, `centers`, is (n_centers, features). They start uniform in -1 to 1, unless an
    initializer is given.
    """

    def __init__(self, n_centers: int, centers_initializer: Any = None, **options: Any) -> None:
        if keras.backend.backend() != "tensorflow":
            raise RuntimeError(
                f"This layer needs Keras's tensorflow backend, not {keras.backend.backend()}."
            )
        if not (isinstance(n_centers, Integral) and n_centers > 0):
            raise ValueError(f"n_centers must be a positive integer, not {n_centers!r}.")
        # Under mixed precision, distances still need float32.
        super().__init__(**{**options, "autocast": False})
        self.n_centers: int = int(n_centers)
        self.centers_initializer: Any = keras.initializers.get(
            keras.initializers.RandomUniform(-1, 1)
            if centers_initializer is None
            else centers_initializer
        )
        self.supports_jit = False  # XLA cannot call the kernels, so Keras must not choose it.
        self.supports_masking = True

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.input_spec = keras.InputSpec(min_ndim=1, axes={-1: input_shape[-1]})
        self.centers = self.add_weight(
            name="centers",
            shape=(self.n_centers, input_shape[-1]),
            initializer=self.centers_initializer,
            autocast=False,
        )

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        centers = tf.cast(self.centers, self._result_type)
        rows = tf.reshape(tf.cast(inputs, centers.dtype), [-1, centers.shape[1]])
        out = (portable if in_save_context() else minus_distances)(rows, centers)
        out = tf.reshape(out, tf.concat([tf.shape(inputs)[:-1], [self.n_centers]], 0))
        return tf.ensure_shape(out, self.compute_output_shape(inputs.shape))

    @property
    def _result_type(self) -> str:
        return "float64" if self.variable_dtype == "float64" else "float32"

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return *input_shape[:-1], self.n_centers

    def compute_output_spec(self, inputs: Any) -> Any:
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), self._result_type)

    def get_config(self) -> dict[str, Any]:
        initializer = keras.initializers.serialize(self.centers_initializer)
        own = {"n_centers": self.n_centers, "centers_initializer": initializer}
        return super().get_config() | own
