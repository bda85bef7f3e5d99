"""Margins, hardest rows, plots and the report."""

import base64
import importlib.util
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, column, customers, regression
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    plot,
)
from stagewise.diagnostics import hardest_rows, margin_distribution, margins
from stagewise.diagnostics.metrics import evaluate
from stagewise.report import write_report


def test_margins_are_shares_of_the_vote():
    X, y = column(0, 1, 2, 3, 4), [0, 0, 1, 1, 0]
    a, b, c = np.log([4, 3, 5]) / np.log(60)
    found = margins(AdaBoostClassifier(n_estimators=3).fit(X, y), X, y)
    assert_allclose(np.unique(found.round(12)), np.sort([1 - 2 * a, 1 - 2 * b, 1 - 2 * c]))

    X, y = classification(n_classes=4)
    model = AdaBoostClassifier(GaussianNB(), n_estimators=5).fit(X, y)
    votes = sum(
        alpha * np.eye(4)[each.predict(X)]
        for alpha, each in zip(model.estimator_weights_, model.estimators_, strict=True)
    )
    lead = votes[np.arange(300), y] - np.where(np.eye(4)[y], -1, votes).max(axis=1)
    assert_allclose(margins(model, X, y), lead / model.estimator_weights_.sum(), atol=1e-12)


@pytest.mark.parametrize("kind", [AdaBoostClassifier, GradientBoostingClassifier])
def test_the_distribution_by_round(kind):
    X, y = classification(n_classes=3)
    model = kind(n_estimators=30, max_depth=3).fit(X, y)
    distribution = margin_distribution(model, X, y, [4, 30])
    assert_allclose(
        distribution.margins[0], np.sort(margins(kind(n_estimators=4, max_depth=3).fit(X, y), X, y))
    )
    assert_array_equal(margins(model, X, y) > 0, model.predict(X) == y)


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostClassifier(max_depth=5, n_estimators=100),
        GradientBoostingClassifier(n_estimators=100),
    ],
)
def test_hardest_rows_find_flipped_labels(model):
    X, y = load_digits(return_X_y=True)
    flipped = np.arange(0, len(y), 20)
    y[flipped] = (y[flipped] + np.random.default_rng(0).integers(1, 10, len(flipped))) % 10
    assert np.isin(hardest_rows(model.fit(X, y), X, y, len(flipped)), flipped).mean() > 0.75


def test_hardest_rows_of_a_regressor():
    X, y = regression()
    y[17] += 30
    assert hardest_rows(GradientBoostingRegressor().fit(X, y), X, y)[0] == 17


def test_learning_curves_draw_any_recorded_figure_against_whole_rounds():
    X, y = regression()
    model = GradientBoostingRegressor(n_estimators=3, metrics=["mae"], scoring="r2")
    model.fit(X[50:], y[50:], X_val=X[:50], y_val=y[:50])
    ax = plot.learning_curves(model, "mae", ax=Figure().subplots())
    assert ax.get_ylabel() == "mae"
    assert (ax.get_xticks() % 1 == 0).all()
    for line, rows in zip(ax.lines, (slice(50, None), slice(50)), strict=False):
        errors = [np.abs(each - y[rows]).mean() for each in model.staged_predict(X[rows])]
        assert line.get_ydata() == pytest.approx(errors)
    line = plot.learning_curves(model, "score", ax=Figure().subplots()).lines[0]
    assert line.get_label() == "validation"
    assert line.get_ydata() == pytest.approx(list(model.staged_score(X[:50], y[:50])))
    with pytest.raises(ValueError, match="which has loss, score, mae; got 'rmse'"):
        plot.learning_curves(model, "rmse")


def test_a_model_without_rounds_has_an_empty_learning_curve():
    with pytest.warns(UserWarning, match="better than chance"):
        model = AdaBoostClassifier().fit([[0]] * 4, [0, 1, 0, 1])
    (line,) = plot.learning_curves(model, ax=Figure().subplots()).lines
    assert len(line.get_ydata()) == 0


def test_plots_draw_on_the_given_axes():
    frame, signal = customers()
    y = signal > 0
    model = AdaBoostClassifier(max_depth=2).fit(frame, y)

    def drawn(function, *arguments):
        ax = Figure().subplots()
        assert function(model, *arguments, ax=ax) is ax
        return ax

    assert_array_equal(
        drawn(plot.learning_curves).lines[0].get_ydata(), model.history_["train_loss"]
    )
    assert len(drawn(plot.error_bounds).lines) == 4
    assert drawn(plot.margins, frame, y, [50]).lines[0].get_xdata()[0] == pytest.approx(
        margins(model, frame, y).min()
    )
    assert drawn(plot.importances).patches[-1].get_width() == model.feature_importances_.max()
    rising = drawn(plot.effect, frame, "age").lines[0].get_ydata()
    assert rising[-1] > rising[0] + 0.2
    assert {each.get_text() for each in drawn(plot.effect, frame, "plan").get_yticklabels()} == {
        *frame.plan.dropna(),
        "missing",
    }
    assert len(drawn(plot.calibration, frame, y).lines[0].get_xdata()) == 10
    assert sum(int(each.get_text()) for each in drawn(plot.confusion, frame, y).texts) == len(y)
    assert model.dump_trees()["condition"][0] in [
        each.get_text().removesuffix("\n(also if missing)") for each in drawn(plot.tree).texts
    ]


@pytest.mark.parametrize("classify", [True, False])
def test_the_report_stands_alone_and_keeps_text_as_text(classify, tmp_path):
    hostile = "<script>$\\frac{$\x07_名前"
    frame, signal = customers()
    frame = frame.rename(columns={"age": hostile}).replace({"plan": {"basic": hostile}})
    y = np.where(signal > 0, hostile, "no") if classify else signal
    model = (AdaBoostClassifier if classify else GradientBoostingRegressor)(n_estimators=20).fit(
        frame, y
    )
    write_report(model, frame, y, tmp_path / "r.html", title=hostile)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    pictures = [
        ElementTree.fromstring(base64.b64decode(each))
        for each in re.findall(r'base64,(.*?)"', page)
    ]
    assert len(pictures) >= 8
    assert any("<script>$\\frac{$" in "".join(picture.itertext()) for picture in pictures)


def test_a_missing_extra_names_its_command(monkeypatch):
    model = AdaBoostClassifier().fit(*classification())
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r'pip install "\.\[onnx\]"'):
        model.to_onnx()


def test_the_area_under_the_curve_with_ties_and_weights():
    X, y = classification()
    model, weights = AdaBoostClassifier(n_estimators=3).fit(X, y), np.arange(300) % 4
    (area,) = (each.model for each in evaluate(model, X, y, weights) if each.name == "roc_auc")
    assert area == pytest.approx(
        roc_auc_score(y, model.predict_proba(X)[:, 1], sample_weight=weights)
    )


def claims(n_rows=400):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": random.normal(size=n_rows), "log_years": random.random(n_rows) + 2}
    )
    return frame, random.poisson(np.exp(frame.age / 2 + frame.log_years))


@pytest.mark.parametrize("by_column", [False, True])
def test_the_effect_includes_the_offset(by_column):
    frame, y = claims()
    offset, column = (None, "log_years") if by_column else (frame.pop("log_years"), None)
    model = GradientBoostingRegressor(loss="poisson", n_estimators=9, offset_column=column)
    model.fit(frame, y, offset=offset)
    for name in frame:
        line = plot.effect(model, frame, name, offset=offset, ax=Figure().subplots()).lines[0]
        changed = frame.assign(**{name: line.get_xdata()[3]})
        assert line.get_ydata()[3] == pytest.approx(model.predict(changed, offset=offset).mean())
    if not by_column:
        with pytest.raises(ValueError, match="needs offset="):
            plot.effect(model, frame, "age")


@pytest.mark.parametrize("kind", ["column", "given", "by class"])
def test_a_report_with_an_offset(kind, tmp_path):
    frame, y = claims()
    y = np.digitize(y, [8, 14] if kind == "by class" else [12])
    offset = {"column": None, "given": frame.log_years, "by class": 9 * np.eye(3)[y]}[kind]
    column = "log_years" if kind == "column" else None
    model = GradientBoostingClassifier(n_estimators=5, offset_column=column, min_child_weight=0)
    model.fit(frame, y, offset=offset)
    write_report(model, frame, y, tmp_path / "r.html", offset=offset)
    right = model.predict(frame, offset=offset) == y
    assert_array_equal(margins(model, frame, y, offset=offset) > 0, right)
    assert f"<b>{right.mean():.4g}</b>" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("far", ["9999-12-31", "0001-01-01"])
def test_a_date_that_stands_for_never(far, tmp_path):
    ends = np.datetime64("2024-01-01", "s") + np.arange(200) * np.timedelta64(1, "D")
    ends[::4] = far
    frame, y = pd.DataFrame({"ends": ends}), 5.0 * (ends == ends[0]) + np.arange(200) / 100
    model = GradientBoostingRegressor(n_estimators=5).fit(frame, y)
    write_report(model, frame, y, tmp_path / "r.html")
    ax = plot.effect(model, frame, "ends", ax=Figure().subplots())
    labels = [each.get_text() for each in ax.get_xticklabels()]
    assert far in labels
    assert sum(label.startswith("2024") for label in labels) == 5


def test_the_effect_in_a_sparse_matrix():
    X, y = regression()
    X[np.abs(X) < 0.5] = 0
    model = GradientBoostingRegressor(n_estimators=5).fit(sparse.csr_array(X), y)
    for at in (0, 4):
        dense, stored = (
            plot.effect(model, rows, at, ax=Figure().subplots()).lines[0].get_xydata()
            for rows in (X, sparse.csr_array(X))
        )
        assert_array_equal(stored, dense)


def test_a_report_on_columns_whose_labels_are_other_positions(tmp_path):
    X, _ = regression(n_features=3)
    frame = pd.DataFrame(X, columns=[1, 0, "other"])
    model = GradientBoostingRegressor(n_estimators=3).fit(frame, X[:, 0] > 0)
    write_report(model, frame, 1.0 * (X[:, 0] > 0), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    picture = re.search(r'alt="The effect of one column".*?base64,(.*?)"', page)[1]
    texts = {each.text for each in ElementTree.fromstring(base64.b64decode(picture)).iter()}
    assert "1" in texts
