"""The report page and its plots."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection, metrics
from test_search import search, wave

import brisknet as bn

HOSTILE = ["<script>alert(1)</script>", r"$\nope{$ & <b>", '"><img src=x onerror=y>\x07 名前']


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], {}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            kind, data = dict(attributes)["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            self.pictures[dict(attributes)["alt"]] = ElementTree.fromstring(base64.b64decode(data))

    def handle_data(self, text):
        self.texts.append(text)


@pytest.mark.filterwarnings("error")
def test_names_and_labels_stay_text(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=HOSTILE)
    y = pd.Series(np.take(HOSTILE, X.to_numpy().argmax(axis=1)), name=HOSTILE[0])
    model = search(kind=bn.MLPClassifier).fit(X[:150], y[:150])
    bn.report.write(tmp_path / "r.html", model, X[150:], y[150:], train=(X[:150], y[:150]))
    page = Page(tmp_path / "r.html")
    assert page.tags <= {
        *["html", "meta", "style", "title", "h1", "h2", "p", "table", "tr", "th", "td", "img"]
    }
    assert {HOSTILE[0], "network", "linear", "trivial"} <= set(page.texts)
    assert list(page.pictures) == [
        "Confusion matrix", "Permutation importances", "Error surface", "Learning curves"
    ]  # fmt: skip
    for name in ("Confusion matrix", "Permutation importances"):
        assert set(HOSTILE[:2]) <= set(page.pictures[name].itertext())
        assert not any(element.tag.endswith("script") for element in page.pictures[name].iter())
    assert not re.search("https?:", (tmp_path / "r.html").read_text("utf-8"))


def test_a_single_fit_of_several_targets_has_a_page(tmp_path):
    X, y = wave(99)
    Y = pd.DataFrame({"a": y, "b": X[:, 0]})
    model = bn.MLPRegressor(max_iter=20, random_state=0).fit(X, Y)
    bn.report.write(tmp_path / "r.html", model, X, Y[["b", "a"]])
    assert list(Page(tmp_path / "r.html").pictures) == [
        "Residuals",
        "Permutation importances",
        "Learning curves",
    ]
    points = bn.report.residuals(model, X, Y[["b", "a"]]).axes[1].collections[0].get_offsets()
    assert_allclose(points[:, 1], y - model.predict(X)[:, 0])
    with pytest.raises(TypeError, match="CrossStoppingSearch"):
        bn.report.error_surface(model)
    with pytest.raises(ValueError, match="no confusion matrix"):
        bn.report.confusion_matrix(model, X, Y)


def test_importances_agree_with_scikit_learn(concrete):
    X, y = concrete
    model = bn.MLPRegressor(random_state=0).fit(X, y)
    theirs = inspection.permutation_importance(model, X, y, n_repeats=10, random_state=0)
    ours = bn.report.permutation_importances(model, X, y)
    # The loss is half the squared error over the variance, so half the fall in R².
    assert_allclose([2 * ours[name] for name in X], theirs.importances_mean, rtol=0.15)


def test_the_confusion_matrix_counts_as_scikit_learn_does(penguins):
    X, y = penguins
    model = bn.MLPClassifier(max_iter=1, random_state=0).fit(X[["year", "island"]], y)
    shown = np.zeros((3, 3))
    for text in bn.report.confusion_matrix(model, X, y).axes[0].texts:
        shown[text.get_position()[::-1]] = int(text.get_text())
    assert_array_equal(shown, metrics.confusion_matrix(y, model.predict(X)))


def test_many_classes_and_one_never_seen_are_pooled():
    X, y = np.random.default_rng(0).normal(size=(500, 2)), np.arange(500) % 50
    model = bn.MLPClassifier(4, max_iter=1).fit(X, y)
    (axes,) = bn.report.confusion_matrix(model, X, y + 1).axes
    assert [label.get_text() for label in axes.get_yticklabels()][30:] == ["(others)"]
    assert sum(int(text.get_text()) for text in axes.texts) == 500
    assert len(bn.report.permutation_importances(model, X, y + 1)) == 2


def test_the_surface_and_the_curves_show_the_search_s_own():
    model = search(exhaustive=True).fit(*wave(200))
    assert_array_equal(
        bn.report.error_surface(model).axes[0].collections[0].get_array(), model.validation_curves_
    )
    _, held_out, chosen = bn.report.learning_curves(model).axes[0].lines
    assert_array_equal(held_out.get_ydata(), model.validation_curves_[model.best_index_])
    assert chosen.get_xdata()[0] == model.best_epoch_


@pytest.mark.parametrize("scale", [2e-4, 0.02, 9e4, 3e5, 1e12])
def test_labels_fit_the_fixed_margins(scale):
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = bn.MLPRegressor(max_iter=5, random_state=0).fit(X, Y := X * scale)
    for figure in (bn.report.residuals(model, X, Y), bn.report.learning_curves(model)):
        boxes = [axes.get_tightbbox() for axes in figure.axes]
        assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_importances_find_the_few_rows_of_known_classes():
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    model = bn.MLPClassifier(4, random_state=0).fit(X[:500], (y := (X[:, 1] > 0) * 1)[:500])
    assert [*bn.report.permutation_importances(model, X, y)] == [1, 0]
    y[20:] = 7
    wanted = bn.report.permutation_importances(model, X[:20], y[:20])
    assert bn.report.permutation_importances(model, X, y)[1] == pytest.approx(wanted[1], rel=0.4)
    with pytest.raises(ValueError, match="No row is of a class"):
        bn.report.permutation_importances(model, X[20:], y[20:])
