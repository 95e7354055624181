"""Minus the distance from each row to each centre, as a TensorFlow function with a gradient."""

from functools import partial
from typing import Any

import tensorflow as tf

from brisknet.core.distances import gradients, measure


def _n_jobs() -> int | None:
    return tf.config.threading.get_intra_op_parallelism_threads() or None


@tf.custom_gradient
def minus_distances(x: tf.Tensor, centers: tf.Tensor) -> Any:
    out = tf.numpy_function(
        lambda x, centers: measure(x, centers, -1, _n_jobs())[0],
        [x, centers],
        x.dtype,
        stateful=False,
    )
    out.set_shape([x.shape[0], centers.shape[0]])

    def backward(slopes: tf.Tensor) -> list[tf.Tensor]:
        both = tf.numpy_function(
            partial(gradients, n_jobs=_n_jobs()),
            [x, centers, out, slopes],
            [x.dtype] * 2,
            stateful=False,
        )
        return [tf.ensure_shape(*pair) for pair in zip(both, (x.shape, centers.shape), strict=True)]

    return out, backward


def portable(x: tf.Tensor, centers: tf.Tensor) -> tf.Tensor:
    """The same in TensorFlow's own operations, one centre at a time, for a SavedModel."""
    return -tf.transpose(tf.map_fn(lambda center: tf.norm(x - center, axis=1), centers))
