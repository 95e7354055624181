"""Tables as they come: the same values give the same model, whatever holds them."""

import datetime as dt
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import brisknet as bn
from brisknet.model import intake
from brisknet.model.intake import as_table
from brisknet.model.summary import STEPS, summarise
from brisknet.model.table import Table


def fitted(X, y, **settings):
    return bn.MLPRegressor((16,), max_iter=20, random_state=0, **settings).fit(X, y)


def column_of(values, **settings):
    return fitted(
        pd.DataFrame({"x": values}), np.arange(len(values)), **settings
    ).model_.encoding.columns[0]


NUMBERS = np.random.default_rng(0).integers(-3, 40, (200, 5)).clip(0).astype(float)
HOLDERS = {
    "float32": lambda X: X.astype(np.float32),
    "uint8": lambda X: X.astype(np.uint8),
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0)[::2],
    "lists": lambda X: X.tolist(),
    "objects": lambda X: X.astype(object),
    "text": lambda X: X.astype(str),
    "masked": np.ma.masked_invalid,
    "CSR": scipy.sparse.csr_matrix,
    "COO": scipy.sparse.coo_array,
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "sparse pandas": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "Polars": pl.DataFrame,
    "Decimal": lambda X: pl.DataFrame(X).cast(pl.Decimal(10, 2)),
}


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_numbers_go_by_value(holder, monkeypatch):
    y = NUMBERS[:, 0] * NUMBERS[:, 1]
    expected, model = fitted(NUMBERS, y), fitted(holder(NUMBERS), y)
    assert_array_equal(model.model_.networks[0].weights, expected.model_.networks[0].weights)
    monkeypatch.setattr(intake, "CHUNK_CELLS", 1)  # Several pieces.
    many = np.tile(NUMBERS, (3, 1))
    assert_allclose(model.predict(holder(many)), expected.predict(many), atol=1e-3)
    assert not model.out_of_range(holder(many)).any()


def mixed_columns(n_rows=400):
    rng = np.random.default_rng(0)
    columns = {
        "text": rng.choice(["a", "b", "c"], n_rows).tolist(),
        "flag": (rng.random(n_rows) < 0.5).tolist(),
        "count": rng.integers(9, size=n_rows).tolist(),
        "day": [dt.date(2020, 1, 1) + dt.timedelta(int(n)) for n in rng.integers(900, size=n_rows)],
        "moment": [
            dt.datetime(2024, 1, 1) + dt.timedelta(hours=int(n))
            for n in rng.integers(999, size=n_rows)
        ],
        "wait": [dt.timedelta(seconds=int(n)) for n in rng.integers(99, size=n_rows)],
        "clock": [dt.time(int(n)) for n in rng.integers(24, size=n_rows)],
        "price": [Decimal(int(n)) / 4 for n in rng.integers(99, size=n_rows)],
    }
    y = np.array(columns["count"]) + 3.0 * np.array(columns["flag"])
    for offset, values in enumerate(columns.values()):
        values[offset::50] = [None] * len(values[offset::50])
    return columns, y


def test_pandas_polars_and_plain_rows_give_one_model():
    columns, y = mixed_columns()
    frames = [
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes().astype({"text": "category"}),
        pd.DataFrame(columns).assign(
            moment=lambda f: f.moment.dt.tz_localize("UTC").dt.tz_convert("Etc/GMT+5")
        ),
        pl.DataFrame(columns),
        pl.DataFrame(columns).cast({"text": pl.Categorical}),
        list(zip(*columns.values(), strict=True)),
    ]
    model = fitted(frames[0], y)
    kinds = [column.kind for column in model.model_.encoding.columns]
    assert kinds == ["category", "number", "number", "date", "date", "number", "number", "number"]
    for frame in frames[1:]:
        assert_array_equal(model.predict(frame), model.predict(frames[0]))
        assert_array_equal(fitted(frame, y).predict(frame), model.predict(frames[0]))


def test_integer_categories_stay_categories_and_match_other_spellings():
    codes = np.arange(300) % 6
    y = np.array([5.0, -3, 8, 0, 9, 1])[codes]
    model = bn.MLPRegressor(random_state=0).fit(pd.DataFrame({"x": pd.Categorical(codes)}), y)
    assert model.model_.encoding.columns[0].levels == tuple("012345")
    for spelled in (codes, codes.astype(float), codes.astype(str), codes.astype(float).astype(str)):
        assert_allclose(model.predict(pd.DataFrame({"x": spelled})), y, atol=0.1)


def test_a_weekly_pattern_is_learned_from_a_date_and_carries_into_the_future():
    days = pd.date_range("2021-01-01", periods=700)
    frame, y = pd.DataFrame({"day": days}), days.day_of_week >= 5
    assert (
        bn.MLPClassifier(random_state=0).fit(frame[:600], y[:600]).score(frame[600:], y[600:]) == 1
    )


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y",
                 "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"]
)  # fmt: skip
def test_text_dates_equal_real_ones(spelling):
    days, y = pd.date_range("2021-01-01", periods=60), np.arange(60.0)
    real, text = pd.DataFrame({"day": days}), pd.DataFrame({"day": days.strftime(spelling)})
    model = fitted(text, y)
    assert_array_equal(model.predict(real), fitted(real, y).predict(real))
    assert_array_equal(
        model.predict(text[1:3]), model.predict(real[1:3])
    )  # Ambiguous by themselves.


def test_ambiguous_dates_are_never_guessed():
    dates = [f"0{day}/0{month}/2024" for day in range(1, 6) for month in range(1, 6)]
    with pytest.raises(ValueError, match="'x' holds dates such as '01/02/2024'"):
        column_of(dates)
    assert column_of(dates, date_order="mdy").date_order == "mdy"
    model = fitted(pd.DataFrame({"x": pd.date_range("2024-01-01", periods=30)}), np.arange(30))
    with pytest.raises(ValueError, match="not an unambiguous date"):
        model.predict(pd.DataFrame({"x": ["01/02/2024"]}))
    with pytest.raises(ValueError, match="not an unambiguous date"):
        model.predict(pd.DataFrame({"x": ["01/02/2024", "13/01/2024", "01/13/2024"]}))
    expected = model.predict(pd.DataFrame({"x": ["2024-01-02", None, "2024-01-13"]}))
    for spelled in (["02/01/2024", "NA", "13/01/2024"], ["1/2/2024", "", "1/13/2024"]):
        assert (model.predict(pd.DataFrame({"x": spelled})) == expected).all()


def test_a_stray_word_never_turns_numbers_into_categories():
    values = [str(n) for n in range(30)]
    assert column_of([*values, "NA", "?"]).kind == "number"
    with pytest.raises(ValueError, match="'x' holds numbers and also 'broken'"):
        column_of([*values, "broken"])
    assert column_of([*values, "broken"], missing_values="broken").kind == "number"
    assert column_of(["2", "4", "more"] * 9).levels == ("2", "4", "more")
    assert column_of(["1.2.10", "1.3.11"] * 9).kind == "category"


def test_identifiers_are_not_copied_into_the_model():
    with pytest.warns(UserWarning, match="'x' has too many different values"):
        assert column_of([f"patient {n}" for n in range(20)]).levels == ()
        column = column_of([f"patient {n}" for n in range(200)] + ["unknown"] * 9)
    assert (column.levels, column.pooled) == (("unknown",), True)


@pytest.mark.parametrize("holder", [np.array, np.asfortranarray, pd.DataFrame])
def test_infinity_is_refused_by_column(holder):
    spoiled = NUMBERS.copy()
    spoiled[7, 3] = -np.inf
    model = fitted(holder(NUMBERS), NUMBERS[:, 0])
    for call in (
        lambda X: fitted(X, NUMBERS[:, 0]),
        model.predict,
        lambda X: model.partial_fit(X, NUMBERS[:, 0]),
    ):
        with pytest.raises(ValueError, match=r"Column '?3'? holds infinity"):
            call(holder(spoiled))


def test_text_in_a_number_column_is_named_at_prediction(penguins):
    X, y = penguins
    with pytest.raises(ValueError, match="'year' holds 'last', which is not a number"):
        bn.MLPClassifier(max_iter=1).fit(X, y).predict(X.assign(year="last"))


@pytest.mark.parametrize("seed", range(5))
def test_quantiles_follow_from_weights_summed_over_any_split(seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.standard_cauchy(500).round(1), rng.integers(1, 5, 500)
    shards, grid = np.array_split(rng.permutation(500), 3), np.unique(values)
    below = sum(weights[rows] @ (values[rows, None] <= grid) for rows in shards)
    expected = grid[np.searchsorted(below * STEPS, np.arange(STEPS + 1) * below[-1])]
    assert_array_equal(summarise(values[None], weights).quantiles[0], expected)
    assert_array_equal(summarise(values.repeat(weights)[None], None).quantiles[0], expected)


def test_fit_does_not_copy_an_array_and_predict_works_in_pieces():
    X = np.random.default_rng(0).normal(size=(1_000_000, 16))
    model, y, frame = (
        bn.MLPRegressor((4,), max_iter=1, numeric_bins=0),
        X[:, 0].copy(),
        pd.DataFrame(X),
    )
    model.fit(X[:99], y[:99]).predict(X[:99])
    for call in (
        lambda: model.fit(X, y),
        lambda: model.predict(frame),
        lambda: model.out_of_range(X),
    ):
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes / 3


def test_months_clocks_and_zone_names_are_not_categories():
    months = pd.period_range("2020-01", periods=40, freq="M")
    for values in (months, months.astype(str), months.strftime("%Y-%m-01 00:00:00 UTC")):
        assert column_of(values).kind == "date"
    assert column_of([f"{hour}:45" for hour in range(24)]).kind == "number"


def test_durations_as_targets_are_seconds():
    for unit in ("ns", "us"):
        y = (NUMBERS[:, 0] * np.timedelta64(1, "s")).astype(f"m8[{unit}]")
        assert_array_equal(
            fitted(NUMBERS, y).predict(NUMBERS), fitted(NUMBERS, NUMBERS[:, 0]).predict(NUMBERS)
        )


def test_constant_text_has_no_effect_and_an_empty_polars_frame_has_no_predictions():
    frame = pl.DataFrame({"x": NUMBERS[:, 0], "site": ["A"] * 200})
    model = fitted(frame, NUMBERS[:, 1], missing_values={-1})
    assert model.model_.encoding.missing == ("-1",)
    assert_array_equal(model.predict(frame.with_columns(site=pl.lit("B"))), model.predict(frame))
    assert model.predict(frame[:0]).shape == (0,)


@pytest.mark.parametrize("seed", range(8))
def test_very_sparse_rows_give_the_results_of_dense_ones(seed, monkeypatch):
    rng, dtype = np.random.default_rng(seed), ("float64", "float32")[seed % 2]
    X = scipy.sparse.random(900, 150, 0.01, "lil", dtype, rng, rng.standard_cauchy)
    X[:, 0], X[:300, 1], X[:, 2] = rng.normal(1e3, 1, (900, 1)), rng.integers(-3, 9, (300, 1)), 0
    X = X.tocsr()
    settings = {"activation": ("relu", "tanh", "logistic", "identity")[seed % 4], "max_iter": 3}
    model = bn.MLPClassifier((33, 5), numeric_bins=4, random_state=0, **settings)
    if seed > 5:
        model = bn.CrossStoppingSearch(model, {"hidden_layer_sizes": [(7,), (64,)]}, cv=2)
    y, gappy = rng.integers(3, size=900), X.copy()
    gappy.data[::50] = np.nan
    wanted = model.fit(gappy.toarray(), y).predict_proba(X.toarray())
    assert_array_equal(model.fit(gappy, y).predict_proba(X.toarray()), wanted)
    assert_array_equal(model.predict_proba(gappy), model.predict_proba(gappy.toarray()))
    halves = np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr
    monkeypatch.setattr(type(X), "toarray", None)
    for rows in (X, X.tocoo(), type(X)(halves, X.shape)):
        found = model.predict_proba(rows)
        assert found.dtype == wanted.dtype
        assert_allclose(found, wanted, atol=(1e-11, 1e-4)[seed % 2])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "model",
    [
        bn.RBFClassifier(40, learn_metric=False),
        bn.RBFClassifier(10),
        bn.RBFClassifier(hidden_layer_sizes=8),
        bn.MLPClassifier(()),
    ],
)
def test_centres_and_linear_models_read_only_the_filled_cells(model, dtype, monkeypatch):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(600, 100, 0.02, "csr", dtype, rng, rng.standard_normal)
    model.set_params(max_iter=2, random_state=0).fit(X, rng.integers(2, size=600))
    names = [name for name in ("predict", "predict_proba", "novelty") if hasattr(model, name)]
    wanted = [getattr(model, name)(X.toarray()) for name in names]
    monkeypatch.setattr(type(X), "toarray", None)
    for name, dense in zip(names, wanted, strict=True):
        for rows in (X, Table(X)):
            found = getattr(model, name)(rows)
            assert_allclose(found, dense, atol=1e-4 if dtype == "float32" else 1e-7, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_sparse_rows_are_out_of_range_as_dense_ones_are(dtype, monkeypatch):
    rng = np.random.default_rng(0)
    X, new = (scipy.sparse.random(n, 200, 0.005, "lil", rng=rng) * 99 for n in (3000, 500))
    X[:, 0], new[20:, 0] = rng.uniform(5, 9, (3000, 1)), rng.uniform(4, 8, (480, 1))
    X, new = (each.tocsr().astype(dtype) for each in (X, new))
    model = bn.MLPRegressor(4, max_iter=1, random_state=0).fit(X, rng.normal(size=3000))
    seen, dense = X.toarray(), new.toarray()
    wanted = ((dense < seen.min(axis=0)) | (dense > seen.max(axis=0))).any(axis=1)
    assert wanted[:20].all() and 0.2 < wanted.mean() < 0.8
    monkeypatch.setattr(type(X), "toarray", None)
    assert_array_equal(model.out_of_range(new), wanted, strict=True)
    assert not model.out_of_range(X).any()


def test_centres_far_from_a_row_of_zeros_lose_no_digits():
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(300, 100, 0.01, "lil", rng=rng)
    X[:, 0] = rng.normal(1e9, 1, (300, 1))
    model = bn.RBFRegressor(20, learn_metric=False, clip=None, max_iter=1, random_state=0)
    model.fit(X, rng.normal(size=300))
    for call in (model.predict, model.novelty):
        assert_allclose(call(X), call(X.toarray()), atol=1e-9)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [1, 5])
def test_the_first_uncovered_column_is_found_in_any_layout(order, dtype, width):
    X, new = np.random.default_rng(0).normal(size=(2, 101, width)).astype(dtype)
    X[0, 0], new[::7, 0], new[::5, -1] = np.nan, np.nan, np.nan
    model = bn.MLPRegressor(2, max_iter=1).fit(X[:20], range(20)).model_
    outside = ~((np.nanmin(X[:20], axis=0) <= new) & (new <= np.nanmax(X[:20], axis=0)))
    outside[:, 0] &= ~np.isnan(new[:, 0])
    wanted = np.where(outside.any(axis=1), outside.argmax(axis=1), -1)
    assert_array_equal(model.uncovered(np.asarray(new, order=order)), wanted)


def test_a_later_fit_names_every_column_that_is_new_in_a_row():
    X = pd.DataFrame({"a": ["x", "y"] * 10, "n": range(20), "b": ["p", "q"] * 10})
    model = bn.MLPRegressor(2, max_iter=2).fit(X, range(20))
    with pytest.warns(UserWarning, match="Column 'a', 'b' has categories"):
        model.partial_fit(pd.DataFrame({"a": ["new"], "n": [99], "b": ["new"]}), [1])


@pytest.mark.parametrize(
    ("code", "cells"),
    [
        ("00:00", ["0:00", "00:00:00", "8:30", "9:15"]),
        (
            "00:00",
            [dt.time(0), dt.time(0), dt.time(8), dt.time(9, 0, 0, 5)],
        ),
        ("false", ["FALSE", "false", "true", "True"]),
        (False, [False, False, True, True]),
    ],
)
def test_a_missing_time_or_truth_leaves_zeros_elsewhere(code, cells):
    X = pd.DataFrame({"coded": cells * 5, "count": [0, 0, 1, 2] * 5})
    model = bn.MLPRegressor(2, missing_values=code, max_iter=1).fit(X, np.arange(20))
    slots = model.model_.encoding.slots(as_table(X))
    assert_array_equal(np.isnan(slots[:, 0]), [True, True, False, False] * 5)
    assert_array_equal(slots[:, 1], X["count"])


def test_codes_in_any_collection_are_saved(tmp_path):
    model = bn.MLPRegressor(2, missing_values=pd.Index([-999]), max_iter=1)
    bn.save(model.fit(np.eye(9), np.arange(9)), tmp_path / "m")
    assert bn.load(tmp_path / "m").missing_values == (-999,)
