"""Fixed point: its definition, the kernel, its accuracy, its file, and the Splash 2 machine."""

import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from conftest import EXAMPLES
from numpy.testing import assert_allclose, assert_array_equal
from shipped import MLPS, fitted, quantized, random_network
from sklearn.neural_network import MLPClassifier, MLPRegressor

import brisknet as bn
from brisknet.fixed.calibration import calibration
from brisknet.model import container
from brisknet.model.probes import probe_codes, probe_rows


def by_python_integers(network, codes):
    """One row, with no width to overflow. Also the largest sum."""
    results, largest = [], []
    for layer in network.layers:
        given = [x for n in layer.sources for x in results[n]] or codes.tolist()
        pairs = zip(layer.weights.tolist(), layer.biases.tolist(), strict=True)
        sums = [bias + sum(map(int.__mul__, row, given)) for row, bias in pairs]
        shifted = map(int.__rshift__, sums, layer.shifts.tolist())
        own = [min(max(x, layer.low), layer.high) for x in shifted]
        results.append(
            own if layer.table is None else [int(layer.table[x - layer.low]) for x in own]
        )
        largest.append(max(map(abs, sums)))
    return results[-1], largest


@pytest.mark.parametrize("name", MLPS)
def test_twelve_bits_agree_with_the_float_model(name):
    (model, X), fixed = fitted(name), quantized(name)
    found, wanted = fixed.predict(X), model.predict(X)
    assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
    if fixed.decoding.task == "regression":
        assert (np.std(found - wanted, axis=0) < 0.004 * wanted.std(axis=0)).all()
        assert fixed.loss["rms"] < 0.004
    else:
        assert np.mean(found == wanted) >= 0.995
        assert_allclose(fixed.predict_proba(X), model.predict_proba(X), atol=0.01)
    assert_array_equal(fixed.out_of_range(X), model.out_of_range(X))


@pytest.mark.parametrize("bits", [4, 7, 12, 16])
@pytest.mark.parametrize("name", MLPS)
def test_the_kernel_has_the_bits_of_the_definition_and_no_sum_overflows(name, bits):
    fixed = quantized(name, bits)
    rows, network = probe_rows(fixed, 333), fixed.integers
    codes = network.inputs.codes(fixed.encoding.slots(rows))
    assert_array_equal(fixed.encode(rows), codes, strict=True)
    assert_array_equal(fixed.outputs(rows), network.run(codes))
    for row in probe_codes(network, codes[-2:])[::5]:
        outputs, largest = by_python_integers(network, row)
        assert network.run(row[None])[0].tolist() == outputs
        assert all(
            x < 2 ** (layer.sum_bits(bits) - 1)
            for x, layer in zip(largest, network.layers, strict=True)
        )


@pytest.mark.parametrize("seed", range(8))
def test_any_shape_layout_and_threads_give_the_same_bits(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 70, rng.integers(2, 6)).tolist()
    sizes[0] += 250 * (seed > 5)  # Several strips of columns.
    fixed = random_network(sizes, ("tanh", "relu")[seed % 2], int(rng.integers(4, 17)), seed)
    X = rng.normal(size=(int(rng.choice([1, 63, 65, 20_000])), sizes[0])).astype("f")
    wanted = fixed.integers.run(codes := fixed.integers.inputs.codes(X))
    for rows, n_jobs in ((X, 1), (X, 2), (np.asfortranarray(X), 2), (X.astype(float), None)):
        assert_array_equal(fixed.encode(rows), codes)
        assert_array_equal(fixed.outputs(rows, n_jobs), wanted)
    assert fixed.predict(X[:0]).shape[0] == 0


@pytest.mark.parametrize("bits", [4, 8, 12, 16])
@pytest.mark.parametrize("blend", [False, True])
@pytest.mark.filterwarnings("ignore:At .* bits")
def test_sparse_rows_have_the_bits_of_the_definition(bits, blend, monkeypatch):
    rng = np.random.default_rng(bits)
    X = scipy.sparse.random(700, 150, 0.01, "lil", float, rng, rng.standard_cauchy)
    X[:, 0], X[:300, 1] = rng.normal(50, 1, (700, 1)), rng.integers(-3, 9, (300, 1))
    X, y = X.tocsr(), rng.integers(3, size=700)
    (gappy := X.toarray())[::9, 5] = np.nan
    shapes = [((133, 5), "relu", 4), ((7,), "tanh", 0), ((), "relu", 2)][0 if blend else 2 :]
    models = [
        bn.MLPClassifier(*shape, numeric_bins=bins, max_iter=2, random_state=0).fit(gappy, y).model_
        for *shape, bins in shapes
    ]
    fixed = bn.quantize(replace(models[0], networks=tuple(m.networks[0] for m in models)), X, bits)
    X.data[::7] *= 1e6
    X.data[::5] = 0
    network, dense = fixed.integers, X.toarray()
    first, *later = network.layers
    if blend:  # As if another processor had made its table.
        later = [x if x.table is None else x._replace(table=x.table[::-1].copy()) for x in later]
    fixed = replace(fixed, integers=(network := replace(network, layers=(first, *later))))
    monkeypatch.setattr(type(X), "toarray", None)
    assert_array_equal(fixed.outputs(X), network.run(network.inputs.codes(dense)))
    assert_array_equal(fixed.predict(X), fixed.predict(dense))
    assert_array_equal(fixed.predict_proba(X.astype("f")), fixed.predict_proba(dense.astype("f")))


@pytest.mark.parametrize("name", ["default search", "binary", "multi-label", "squashed", "linear"])
def test_the_loss_counts_the_labels_that_differ(name):
    (model, X), fixed = fitted(name), quantized(name, 4)
    assert fixed.loss["labels"] == np.mean(fixed.predict(X) != model.predict(X))


def test_a_table_from_another_processor_is_followed():
    fixed, X = random_network([5, 9, 2]), np.random.default_rng(0).normal(size=(200, 5))
    first, last = fixed.integers.layers
    network = replace(fixed.integers, layers=(first._replace(table=first.table[::-1].copy()), last))
    assert_array_equal(replace(fixed, integers=network).outputs(X), network.run(fixed.encode(X)))


def test_more_bits_lose_less_and_wild_inputs_saturate():
    losses = [quantized("dollars", bits).loss["rms"] for bits in (6, 8, 12, 16)]
    assert all(finer < coarser / 2 for coarser, finer in pairwise(losses))
    fixed = random_network([2, 8, 1], "relu")
    assert np.ptp(fixed.predict(np.array([[100.0, 0], [1e9, 0], [1e300, 0]]))) == 0


def test_rounding_errors_are_made_up_for(monkeypatch):
    from brisknet.fixed import quantizing

    usual = quantized("dollars", 8).loss["rms"]
    monkeypatch.setattr(quantizing, "_TOGETHER", 1)
    assert usual < 0.8 * bn.quantize(*fitted("dollars"), 8).loss["rms"]


def test_the_report_gives_formats_and_the_loss():
    report = quantized("dollars").report()
    assert "'adc': " in report
    assert "RMS error 0." in report
    assert "Layer 3: 6 to 1; sums of at most" in report
    assert "100.00% of labels agree" in quantized("default search").report()


def test_what_cannot_be_quantised_is_refused():
    model, X = fitted("linear")
    for arguments, fault in [
        ((model, X, 17), "bits must be 4 to 16"),
        ((model, X[:1]), "Calibration needs rows"),
        (fitted("gaussians"), "for MLPs"),
        ((quantized("linear"), X), "already"),
    ]:
        with pytest.raises(ValueError, match=fault):
            bn.quantize(*arguments)


@pytest.mark.parametrize("name", ["mixed blend", "binary", "squashed"])
def test_it_saves_loads_and_pickles(name, tmp_path):
    fixed, X = quantized(name), fitted(name)[1]
    bn.save(fixed, tmp_path / "m")
    for copy in (bn.load(tmp_path / "m"), pickle.loads(pickle.dumps(fixed))):
        assert_array_equal(copy.predict(X), fixed.predict(X))
        assert copy.report() == fixed.report()


def test_a_tampered_file_is_refused_or_still_matches_its_definition(tmp_path):
    bn.save(quantized("mixed blend"), path := tmp_path / "m")
    rng, X, refused = np.random.default_rng(0), fitted("mixed blend")[1][:70], 0
    whole = container.read(path)
    for _ in range(300):
        arrays = {name: array.copy() for name, array in whole.arrays.items()}
        layers = [dict(layer) for layer in whole.settings["layers"]]
        if rng.random() < 0.3:
            odd = [-1, 0, 2**40, [0], [1, 0], [], None][rng.integers(7)]
            layers[rng.integers(len(layers))][rng.choice(["low", "high", "sources", "step"])] = odd
        elif (array := arrays[name := rng.choice([*arrays])]).dtype != bool and rng.random() < 0.7:
            array.flat[rng.integers(array.size)] = rng.choice([-30_000, -1, 0, 3, 30_000])
        else:
            arrays[name] = array[:-1]
        container.write(
            path, replace(whole, settings=whole.settings | {"layers": layers}, arrays=arrays)
        )
        try:
            fixed = bn.load(path)
        except bn.ModelFileError:
            refused += 1
        else:
            assert_array_equal(fixed.outputs(X), fixed.integers.run(fixed.encode(X)))
    assert refused > 100


def test_the_commands_take_a_fixed_model(run):
    data = EXAMPLES / "penguins.csv"
    run("train", data, "--quick")
    assert "of labels agree" in run("quantize", "penguins.brisk", data, "--bits", 10).out
    assert "10 bits" in run("info", "penguins-fixed.brisk").out
    found, wanted = (run("predict", f"penguins{n}.brisk", data).frame() for n in ("-fixed", ""))
    assert np.mean(found["species"] == wanted["species"]) > 0.99
    assert run("evaluate", "penguins-fixed.brisk", data).scores("accuracy")[0] > 0.97


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("labels", [None, ["b", "a"], [7, 3, 5]])
def test_weights_come_from_scikit_learn_and_go_back(labels, tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 4))
    y = X[:, :2] if labels is None else np.take(labels, X[:, : len(labels)].argmax(axis=1))
    kind = MLPRegressor if labels is None else MLPClassifier
    theirs = kind(hidden_layer_sizes=(6, 5), activation="tanh", max_iter=20).fit(X, y)
    ours = bn.from_weights(
        theirs.coefs_, theirs.intercepts_, "tanh", classes=getattr(theirs, "classes_", None)
    )
    bn.save(ours, tmp_path / "m")
    method = "predict" if labels is None else "predict_proba"
    assert_allclose(
        getattr(bn.load(tmp_path / "m"), method)(X), getattr(theirs, method)(X), atol=1e-9
    )
    X, kind = X * [1, 1e3, 1e-3, 1] + 50, bn.MLPRegressor if labels is None else bn.MLPClassifier
    ours = kind((6, 5), "tanh", numeric_bins=0, clip=None, max_iter=9).fit(
        X, y * 1e4 if labels is None else y
    )
    theirs.coefs_, theirs.intercepts_ = bn.to_weights(ours)
    assert_allclose(getattr(theirs, method)(X), getattr(ours, method)(X), rtol=1e-6, atol=1e-7)


def test_two_logits_and_unsorted_classes_are_understood():
    logits = np.random.default_rng(0).normal(size=(50, 3))
    for classes in (["z", "a", "m"], ["z", "a"]):
        count = len(classes)
        model = bn.from_weights([np.eye(count)], [np.zeros(count)], classes=classes)
        assert_array_equal(
            model.predict(logits[:, :count]), np.take(classes, logits[:, :count].argmax(axis=1))
        )
    with pytest.raises(ValueError, match="transposing"):
        bn.from_weights([np.ones((8, 3)), np.ones((1, 8))], [np.ones(8), np.ones(1)])


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("dollars", "categories or dates"),
        ("multi-label", "bins or clips"),
        ("mixed blend", "one float"),
        ("textbook", "RBF"),
    ],
)
def test_weights_that_would_not_be_exact_are_refused(name, fault):
    with pytest.raises(ValueError, match=fault):
        bn.to_weights(fitted(name)[0])


def test_splash_gives_the_published_vector_from_its_tables():
    machine = bn.Splash2([np.array([[1.5], [0.75], [-3.2]]) / 4], [[-0.1 / 4]], calibrated=False)
    codes = np.array([[1024, -2048, 300]])
    table = machine.product_table(0, 0)
    assert (table.nbytes, table[machine.address(np.arange(3), codes[0])].tolist()) == (
        2**19,
        [1536, -1536, -960],
    )
    assert machine.accumulators(0, codes).item() == -1165
    assert machine.outputs(codes / 2048).item() == -290


def test_splash_adds_up_its_tables_entries_and_wraps():
    rng = np.random.default_rng(0)
    machine = bn.Splash2([weights := 5 * rng.normal(size=(9, 19))], [np.zeros(19)], False)
    codes = rng.integers(-2048, 2048, (50, 9))
    entries = np.floor(codes[:, :, None] * 4 * weights + 0.5).astype(int).astype(np.int16)
    assert_array_equal(machine.accumulators(0, codes), entries.sum(axis=1, dtype=np.int16))
    table = machine.product_table(0, 18)
    assert_array_equal(table[machine.address(np.arange(9), codes)], entries[:, :, 18])


def test_splash_overflows_only_if_taken_literally_and_counts_its_cycles():
    rng = np.random.default_rng(0)
    coefs, biases = (
        [rng.normal(size=(20, 20)), rng.normal(size=(20, 3))],
        [np.zeros(20), np.zeros(3)],
    )
    X = rng.uniform(-1, 1, (2000, 20))
    wanted = (np.tanh(X @ coefs[0]) @ coefs[1]).argmax(axis=1)
    machine = bn.Splash2(coefs, biases)
    assert np.mean(machine.predict(X) == wanted) > 0.99
    assert np.mean(bn.Splash2(coefs, biases, calibrated=False).predict(X) == wanted) < 0.8
    assert (machine.boards, machine.cycles(1024**2), machine.cycles(1, boards=2)) == (
        3,
        41_943_040,
        60,
    )
    assert machine.seconds(10**6) == pytest.approx(1.81, abs=0.01)
    with pytest.raises(ValueError, match="64 inputs"):
        bn.Splash2([np.ones((65, 1))], [[0]])


def test_one_far_row_among_many_calibration_rows_does_not_saturate():
    rng = np.random.default_rng(0)
    coefs = [rng.normal(size=(3, 16)), rng.normal(size=(16, 1))]
    model, X = bn.from_weights(coefs, [np.zeros(16), np.zeros(1)]), rng.normal(size=(40_000, 3))
    X[-3:] = 25 * np.eye(3)
    assert bn.quantize(model, X, 16).predict(X[-3:]) == pytest.approx(model.predict(X[-3:]), 1e-3)


def test_a_regression_has_no_probabilities():
    X = np.random.default_rng(0).normal(size=(20, 2))
    with pytest.raises(ValueError, match="no probabilities"):
        bn.quantize(bn.from_weights([np.ones((2, 1))], [np.zeros(1)]), X).predict_proba(X)


def off(fixed, model, X):
    return np.std(fixed.predict(X) - model.predict(X)) / np.std(model.predict(X))


def test_a_few_calibration_rows_do_not_saturate_the_training_rows():
    table = pd.read_csv(EXAMPLES / "concrete.csv")
    model = bn.MLPRegressor(16, random_state=0).fit(table.iloc[:, :-1], table.strength)
    for count in (10, 300):
        assert off(bn.quantize(model, table[:count]), model, table) < 0.005


def test_every_one_of_many_calibration_rows_counts_and_sets_an_imported_range():
    model = bn.from_weights([np.eye(3), [[1.0], [1], [100]]], [np.zeros(3), np.zeros(1)])
    X = np.random.default_rng(0).normal(size=(200_000, 3)) * [1, 1, 0]
    X[150_000] = 0, 0, 1
    fixed = bn.quantize(model, X)
    assert fixed.predict([[0, 0, 1]]) == pytest.approx(100, 0.01)
    assert fixed.out_of_range([[0, 0, 1], [0, 0, 5]]).tolist() == [False, True]


def test_a_long_tail_keeps_its_first_bins_apart():
    X = np.random.default_rng(0).lognormal(0, 3, (2000, 1))
    models = (bn.MLPRegressor(16, random_state=n).fit(X, np.log(X[:, 0])) for n in range(5))
    assert np.median([off(bn.quantize(model, X), model, X) for model in models]) < 0.01


def test_a_collapse_is_reported():
    model = bn.from_weights([np.ones((2, 1)), np.ones((1, 1))], [np.zeros(1)] * 2)
    X = np.random.default_rng(0).normal(size=(500, 2))
    X[0, 0] = -1e9
    with pytest.warns(UserWarning, match="remove outliers"):
        assert bn.quantize(model, X).loss["rms"] > 0.9


def test_a_multilabel_network_from_scikit_learn():
    from sklearn.neural_network import MLPClassifier

    X = np.random.default_rng(0).normal(size=(200, 3))
    theirs = MLPClassifier(8, tol=0.1, random_state=0).fit(X, X > 0)
    ours = bn.from_weights(theirs.coefs_, theirs.intercepts_, multilabel=True)
    assert (ours.predict(X) == theirs.predict(X)).all()
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X))


@pytest.mark.parametrize("name", ["penguins", "concrete"])
def test_the_score_is_near_the_float_model_s(name):
    table = pd.read_csv(EXAMPLES / f"{name}.csv")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    kind = bn.MLPRegressor if name == "concrete" else bn.MLPClassifier
    model = kind(2, max_iter=3, random_state=0).fit(X, y)
    assert bn.quantize(model, X).score(X, y) == pytest.approx(model.score(X, y), abs=0.005)


@pytest.mark.parametrize("activation", ["relu", "identity"])
@pytest.mark.parametrize("n_rows", [4001, 4032, 120_007])
def test_calibration_finds_each_column_s_and_each_neuron_s_extremes(n_rows, activation):
    rng = np.random.default_rng(n_rows)
    X, first = rng.normal(size=(n_rows, 3)), rng.normal(size=(3, 9))
    X[-1] = 9, 0, -9
    model = bn.from_weights([first, np.ones((9, 1))], [np.zeros(9), np.zeros(1)], activation)
    rows = calibration(model.model_, X)
    assert_array_equal(rows.ends, [X.min(axis=0), X.max(axis=0)])
    for sign in (1, -1) if activation == "identity" else (1,):
        assert_allclose(*((sign * each @ first).max(axis=0) for each in (rows.telling, X)), 1e-6)
