"""What a user would write with other libraries, where none has a call of its own for the job.

The commands' peers import this in a new process, so each function imports only what it needs.
"""

import numpy as np


def next_rounds(X, Y, weights, mixing, tau=1e7):
    """Rounds of NEXT on a tanh network, with all nodes in each batched product.

    X and Y are (nodes, rows, columns), and `weights` is (nodes, weights).
    """
    (n_nodes, _, d), m = X.shape, Y.shape[2]
    h, X = (weights.shape[1] - m) // (d + 1 + m), np.concatenate([X, X[..., :1] * 0 + 1], 2)
    w, y, old = weights, 0 * weights, 0 * weights
    while True:
        w = mixing @ ((tau * w - n_nodes * y) / (tau + 1))
        first = w[:, : (d + 1) * h].reshape(-1, d + 1, h)
        second = w[:, (d + 1) * h :].reshape(-1, h + 1, m)
        hidden = np.tanh(X @ first)
        delta = hidden @ second[:, :-1] + second[:, -1:] - Y
        back = (delta @ second[:, :-1].mT if m > 1 else delta * second[:, :-1].mT) * (1 - hidden**2)
        parts = X.mT @ back, hidden.mT @ delta, delta.sum(axis=1)
        new = np.concatenate([part.reshape(n_nodes, -1) for part in parts], axis=1)
        y, old = mixing @ y + new - old, new
        yield w


def ring_of_four(X, Y, width, n_rounds):
    """From prepared rows."""
    X, Y = (np.asarray(a[: len(a) // 4 * 4], "f").reshape(4, len(a) // 4, -1) for a in (X, Y))
    count = (X.shape[2] + 1) * width + (width + 1) * Y.shape[2]
    start = np.tile(np.random.default_rng(0).standard_normal(count, "f") / 10, (4, 1))
    rounds = next_rounds(X, Y, start, (1 - np.roll(np.eye(4, dtype="f"), 2, 0)) / 3)
    return [next(rounds) for _ in range(n_rounds)][-1]


def prepared_parts(pipeline, X, size=8192):
    """The float32 inputs of a pipeline's network, a part at a time."""
    for at in range(0, X.shape[0], size):
        part = pipeline[0].transform(X[at : at + size])
        yield (part.toarray() if hasattr(part, "toarray") else part).astype("f")


def quantize_onnx(source, target, batches, **options):
    from onnxruntime import quantization

    class Rows(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    feeds = ({"X": batch} for batch in batches)
    quantization.quantize_static(source, target, Rows(), **options)


def onnx_model(layers, activation, n_classes):
    from onnx import TensorProto, helper, numpy_helper

    nodes, tensors, value = [], [], "X"
    for i, (matrix, biases) in enumerate(layers):
        tensors += [
            numpy_helper.from_array(matrix, f"w{i}"),
            numpy_helper.from_array(biases, f"b{i}"),
        ]
        nodes.append(helper.make_node("Gemm", [value, f"w{i}", f"b{i}"], [value := f"z{i}"]))
        if i < len(layers) - 1:
            nodes.append(helper.make_node(activation.title(), [value], [value := f"a{i}"]))
    kind = TensorProto.FLOAT if n_classes == 1 else TensorProto.INT64
    if n_classes == 2:
        tensors.append(numpy_helper.from_array(np.float32(0), "zero"))
        nodes.append(helper.make_node("Greater", [value, "zero"], ["second"]))
        nodes.append(helper.make_node("Cast", ["second"], [value := "y"], to=kind))
    elif n_classes > 2:
        nodes.append(helper.make_node("ArgMax", [value], [value := "y"], axis=1))
    x = helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, len(layers[0][0])])
    graph = helper.make_graph(
        nodes, "mlp", [x], [helper.make_tensor_value_info(value, kind, None)], tensors
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def write_onnx(network, path):
    """Of a scikit-learn classifier, with class numbers as its output."""
    pairs = zip(network.coefs_, network.intercepts_, strict=True)
    layers = [[part.astype("f") for part in pair] for pair in pairs]
    with open(path, "wb") as file:
        file.write(
            onnx_model(layers, network.activation, len(network.classes_)).SerializeToString()
        )


def _pixel_features(image):
    """By strips, since each pixel has 64 bytes of them."""
    from skimage.feature import multiscale_basic_features

    for at in range(0, len(image), 1024):
        top = max(at - 32, 0)
        features = multiscale_basic_features(image[top : at + 1056], sigma_min=1, sigma_max=8)
        yield at, features[at - top :][:1024]


def fit_pixels(image, mask):
    """scikit-image's trainable segmentation, with a small MLP on about 20,000 pixels."""
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    step = int((mask.size / 20_000) ** 0.5) + 1
    X, y = [], []
    for at, features in _pixel_features(image):
        X.append(features[::step, ::step].reshape(-1, features.shape[2]))
        y.append(mask[at : at + len(features) : step, ::step].ravel())
    model = make_pipeline(StandardScaler(), MLPClassifier((32,), random_state=0))
    return model.fit(np.concatenate(X), np.concatenate(y))


def apply_pixels(method, image):
    """`method` is the `predict` or `predict_proba` of what `fit_pixels` gave."""
    parts = []
    for _, features in _pixel_features(image):
        rows = features.reshape(-1, features.shape[2])
        parts += [method(rows[at : at + 16_384]) for at in range(0, len(rows), 16_384)]
    return np.concatenate(parts).reshape(*image.shape, *parts[0].shape[1:])


def regions_of(labels):
    from skimage import measure

    return measure.regionprops_table(measure.label(labels), properties=("bbox", "area"))
