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

    return out, partial(_backward, x, centers, out)


@tf.custom_gradient
def _backward(x: tf.Tensor, centers: tf.Tensor, out: tf.Tensor, slopes: tf.Tensor) -> Any:
    both = tf.numpy_function(
        partial(gradients, n_jobs=_n_jobs()),
        [x, centers, out, slopes],
        [x.dtype] * 2,
        stateful=False,
    )

    def second_derivatives(*upstream: tf.Tensor) -> list[tf.Tensor | None]:
        """By matrix products, which cancel, and so in float64."""
        with tf.GradientTape() as tape:
            tape.watch([x, centers, slopes])
            a, b, y, g = (tf.cast(each, tf.float64) for each in (x, centers, out, slopes))
            # The distances' values, with their slopes by x and the centres.
            squares = (
                tf.reduce_sum(a**2, 1)[:, None] + tf.reduce_sum(b**2, 1) - 2 * a @ tf.transpose(b)
            )
            y += tf.math.divide_no_nan(squares - tf.stop_gradient(squares), 2 * y)
            rates = tf.math.divide_no_nan(g, y)
            by_x = tf.reduce_sum(rates, 1)[:, None] * a - rates @ b
            by_centers = tf.reduce_sum(rates, 0)[:, None] * b - tf.transpose(rates) @ a
            firsts = [tf.cast(each, x.dtype) for each in (by_x, by_centers)]
        found = tape.gradient(firsts, [x, centers, slopes], list(upstream))
        return [*found[:2], None, found[2]]

    shapes = x.shape, centers.shape
    return [tf.ensure_shape(*pair) for pair in zip(both, shapes, strict=True)], second_derivatives


def portable(x: tf.Tensor, centers: tf.Tensor) -> tf.Tensor:
    """The same in TensorFlow's own operations, one centre at a time, for a SavedModel."""
    return -tf.transpose(tf.map_fn(lambda center: tf.norm(x - center, axis=1), centers))
