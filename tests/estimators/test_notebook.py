"""The display of a model, as IPython asks for it."""

import runpy
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn
from IPython.core.formatters import DisplayFormatter
from numpy.testing import assert_allclose
from samples import classification, customers, every_estimator, regression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from stagewise import AdaBoostClassifier, GradientBoostingRegressor
from stagewise.estimators import curve_svg, notebook

START = '<div class="stagewise-summary"'


def shown(model):
    return DisplayFormatter().format(model)[0]


def summary(model):
    """Parsed strictly, so that a stray tag fails."""
    diagram, own = shown(model)["text/html"].split(START)
    assert "sk-estimator" in diagram
    assert "learning_rate" in diagram
    return ElementTree.fromstring(START + own)


def words(element):
    return "".join(element.itertext())


def table(element):
    return [[words(cell) for cell in row] for row in element.iter("tr")]


def curves(element):
    lines = (line.get("points").split() for line in element.findall(".//{*}polyline"))
    return [np.array([point.split(",") for point in line], float) for line in lines]


def test_every_estimator_shows_its_columns_and_curve():
    X, signal = customers(120)
    for model in every_estimator(X, signal):
        own = summary(model)
        rows, shares = table(own)[1:], model.feature_importances_
        assert {row[0] for row in rows} == set(X)
        assert (rows[0][0], rows[0][2]) == (X.columns[shares.argmax()], f"{shares.max():.1%}")
        assert ["plan", "category, 4 levels"] in [row[:2] for row in rows]
        assert words(own).startswith(f"{model.n_estimators_} rounds")
        assert len(curves(own)[0]) == len(model.history_["round"])
        assert model._repr_html_().count(START) == 1


def test_the_curves_lie_on_their_axes():
    X, y = regression()
    model = GradientBoostingRegressor(n_estimators=200, learning_rate=0.3, n_iter_no_change=9)
    own, history = summary(model.fit(X, y)), model.history_
    labels = {words(each): each for each in own.findall(".//{*}text")}
    ticks = [(float(text), each) for text, each in labels.items() if text[0].isdigit()]
    down = [
        (float(each.get("y")) - 4, at) for at, each in ticks if each.get("text-anchor") == "end"
    ]
    loss_at = np.poly1d(np.polyfit(*np.transpose(down), 1))
    for curve, key in zip(curves(own), ("train_loss", "validation_loss"), strict=True):
        assert_allclose(loss_at(curve[:, 1]), history[key], atol=0.005)
    kept = model.n_estimators_ - 1
    assert float(labels["kept"].get("x")) - 4 == pytest.approx(curve[kept, 0])
    assert f"validation {history['validation_loss'][kept]:.4g}" in labels
    assert "chosen by early stopping" in words(own)


def test_the_diagram_stands_alone_where_it_did():
    X, y = classification(50)
    fitted = make_pipeline(AdaBoostClassifier(n_estimators=2)).fit(X, y)
    for each in (AdaBoostClassifier(), make_pipeline(AdaBoostClassifier()), fitted):
        page = shown(each)["text/html"]
        assert "sk-estimator" in page
        assert "AdaBoostClassifier" in page
        assert START not in page
    with sklearn.config_context(display="text"):
        assert shown(fitted[0]) == {"text/plain": "AdaBoostClassifier(n_estimators=2)"}
        assert not hasattr(fitted[0], "_repr_html_")


def test_text_stays_text():
    name, label = "<img src=x>&amp; $a$ \\(b\\)", "</p><script>"
    X = pd.DataFrame({name: np.arange(40.0), "\x00" + "long" * 999: 1})
    model = AdaBoostClassifier().fit(X, np.where(X[name] > 9, label, "no"))
    own = summary(model)
    assert table(own)[1][0] == name
    assert len(table(own)[2][0]) == 40
    assert label in words(own)
    assert all(text.count("$") < 2 for text in own.itertext())
    assert not any(each in shown(model)["text/html"] for each in ("<img", label))


def test_the_size_is_bounded():
    X, y = classification(30, 20_000)
    wide = AdaBoostClassifier(n_estimators=3, n_jobs=1).fit(X, y)
    assert len(table(summary(wide))) == 11
    assert "19,990 more columns (19,990 never split on)" in words(summary(wide))
    long = AdaBoostClassifier(n_estimators=2000).fit(X[:, :2], np.arange(30) % 15)
    assert len(curves(summary(long))[0]) == 300
    assert "15 classes: 0, 1, 2, 3, 4, …" in words(summary(long))
    assert all(len(shown(each)["text/html"].split(START)[1]) < 15_000 for each in (wide, long))


@pytest.mark.filterwarnings("ignore:No weak classifier")
@pytest.mark.parametrize(
    ("model", "X", "y", "said"),
    [
        (AdaBoostClassifier(), [[0], [0]], [0, 1], "0 rounds, stopped when no weak classifier"),
        (AdaBoostClassifier(), [[0], [1]], [0, 1], "1 round, stopped at a perfect fit"),
        (AdaBoostClassifier(GaussianNB(), n_estimators=2), *classification(50), "x4"),
        (GradientBoostingRegressor(n_estimators=3), [[0], [1]], [7, 7], "training 0"),
        (GradientBoostingRegressor(n_estimators=3), [[0], [0]], [0, 1e99], "unusable: constant"),
    ],
)
def test_odd_models(model, X, y, said):
    assert said in words(summary(model.fit(X, y)))


def test_a_refitted_model_with_metrics():
    model = AdaBoostClassifier(n_estimators=4, metrics=["roc_auc"]).fit(*classification())
    own = summary(model.refit(*classification(seed=1)))
    assert words(own).startswith("4 rounds, with leaves refitted")
    assert len(curves(own)[0]) == 4


def test_it_needs_no_extra(monkeypatch):
    for name in list(sys.modules):
        if name.startswith(("matplotlib", "jinja2", "stagewise.plot", "stagewise.report")):
            monkeypatch.setitem(sys.modules, name, None)
    for name in ("matplotlib", "jinja2"):
        monkeypatch.setitem(sys.modules, name, None)
    for module in (curve_svg, notebook):
        runpy.run_path(module.__file__)  # as if it were imported only now
    assert curves(summary(AdaBoostClassifier(n_estimators=3).fit(*classification(50))))
