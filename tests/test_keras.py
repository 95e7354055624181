"""The Keras layer, under TensorFlow."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

tf = pytest.importorskip("tensorflow")

import keras  # noqa: E402

from brisknet.keras import RBF  # noqa: E402

X = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)
Y = (np.linalg.norm(X, axis=1) > 1.2).astype(int)


@pytest.fixture
def model():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([2]), keras.layers.Dense(16, "relu"), RBF(2)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.05), loss, metrics=["accuracy"])
    return model


@pytest.mark.parametrize("leading", [(1,), (0,), (40,), (3, 5)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "graph"])
def test_values_and_gradients_equal_tensorflows_own(leading, dtype, wrap):
    layer = RBF(9, keras.initializers.RandomNormal(100, 1, seed=0), dtype=dtype)
    x = tf.constant(np.random.default_rng(0).normal(100, 1, (*leading, 6)), dtype)
    layer.build(x.shape)

    def results(function):
        with tf.GradientTape() as tape:
            tape.watch(x)
            out = function(x)
            loss = tf.reduce_sum(tf.sin(out))
        return out, *tape.gradient(loss, [x, layer.centers])

    expected = results(lambda x: -tf.norm(x[..., None, :] - layer.centers, axis=-1))
    for actual, wanted in zip(wrap(lambda: results(layer))(), expected, strict=True):
        assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "graph"])
def test_second_derivatives(wrap):
    layer, x = RBF(4, X[-4:]), tf.constant(X[:5])
    layer.build(x.shape)

    def results(function):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                loss = tf.reduce_sum(tf.sin(function(x)))
            penalty = tf.reduce_sum(inner.gradient(loss, x) ** 2)
        return outer.gradient(penalty, [x, layer.centers])

    expected = results(lambda x: -tf.norm(x[:, None] - layer.centers, axis=-1))
    for actual, wanted in zip(wrap(lambda: results(layer))(), expected, strict=True):
        assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5)


def test_a_point_on_a_centre_has_no_gradient():
    layer = RBF(1, "ones")
    with tf.GradientTape() as tape:
        out = layer(tf.ones((2, 3)))
    assert_array_equal(out, 0)
    assert_array_equal(tape.gradient(out, layer.centers), 0)


def test_it_trains_saves_and_goes_on(model, tmp_path):
    model.fit(X, Y, epochs=25, verbose=0)
    assert model.evaluate(X, Y, verbose=0)[1] > 0.95
    model.save(tmp_path / "m.keras")
    loaded = keras.models.load_model(tmp_path / "m.keras")
    assert_array_equal(loaded.predict(X, verbose=0), model.predict(X, verbose=0))
    loaded.fit(X, Y, verbose=0)
    assert not np.array_equal(loaded.layers[-1].centers, model.layers[-1].centers)


def test_an_exported_model_runs_without_brisknet(model, tmp_path):
    model.export(tmp_path / "served", verbose=False)
    code = (
        "import sys, tensorflow as tf; model = tf.saved_model.load(sys.argv[1]);"
        "print(*model.serve([[1., 2.]])[0].numpy())"
    )
    served = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "served"], capture_output=True, check=True
    )
    assert_allclose([*map(float, served.stdout.split())], model(np.array([[1, 2]]))[0], rtol=1e-5)


def test_mixed_precision_keeps_distances_in_float32():
    layer = RBF(3, dtype="mixed_bfloat16")
    assert layer(keras.Input([2], dtype="bfloat16")).dtype == "float32"
    assert_allclose(layer(X), -cdist(X, layer.centers.numpy()), rtol=1e-6)


def test_misuse_is_named():
    with pytest.raises(ValueError, match="positive integer"):
        RBF(0)
    layer = RBF(3)
    layer(X)
    with pytest.raises(ValueError, match="expected axis -1"):
        layer(np.ones((4, 4)))
