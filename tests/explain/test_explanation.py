"""`explain` feeds the plots of the `shap` package."""

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from business import embedded, reviews
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, customers, several
from scipy import sparse

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.runtime import extras

SIZES = ["small", "medium", "large"]
FRAME, SIGNAL = customers(120)
FRAME = FRAME.assign(
    size=pd.Categorical.from_codes(np.arange(120) % 4 - 1, SIZES, ordered=True),
    wait=pd.to_timedelta(np.arange(120) * 6, "h"),
    review=reviews(120)[0].review,
    vector=embedded(120, 4)[0].vector,
    band=np.resize(["$5_ to $10", "$$"], 120),
)
FRAME.loc[0, ["joined", "review", "wait"]] = None
FRAME.loc[1, ["joined", "zip", "plan"]] = [pd.Timestamp("2024-07-10"), "01000", "pro"]


@pytest.fixture(autouse=True)
def figures():
    mpl.use("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return GradientBoostingRegressor(n_estimators=10, text_features=["review"]).fit(FRAME, SIGNAL)


def ticks(draw, explanation, axis, **options):
    figure = plt.figure()
    draw(explanation, show=False, **options)
    figure = plt.gcf()
    figure.draw_without_rendering()
    return [each.get_text() for each in getattr(figure.axes[0], axis).get_ticklabels()]


def test_it_holds_the_values_and_adds_up(model):
    explanation = model.explain(FRAME[FRAME.columns[::-1]])
    assert explanation.feature_names == list(FRAME)
    assert_array_equal(explanation.values, model.shap_values(FRAME))
    assert_allclose(explanation.base_values + explanation.values.sum(axis=1), model.predict(FRAME))
    assert_array_equal(explanation[:, "spend"].data.astype(float), FRAME.spend)
    assert explanation[1, "joined"].data == pytest.approx(2024.52, abs=0.01)
    assert explanation[:, "size"].data[1:4].tolist() == [0, 1, 2]
    one = model.explain(FRAME[1:2].to_dict("records"))
    assert list(map(str, one.display_data[0])) == list(map(str, explanation.display_data[1]))


def test_a_waterfall_names_each_cell(model):
    explanation = model.explain(FRAME)
    gaps, full = (
        " | ".join(ticks(shap.plots.waterfall, explanation[row], "yaxis", max_display=20))
        for row in (0, 1)
    )
    for name in ("joined", "review", "wait"):
        assert f"missing = {name}" in gaps
    assert "missing or new = plan" in gaps
    for label in ("2024-07-10 = joined", "pro = plan", "6:00:00 = wait", "small = size"):
        assert label in full
    assert f"{FRAME.review[1][:35]}… = review" in full
    assert "01000  = zip" in ticks(shap.plots.bar, explanation[1], "yaxis", max_display=20)


@pytest.mark.parametrize("draw", [shap.plots.beeswarm, shap.plots.bar])
def test_summaries_list_every_column(model, draw):
    assert set(ticks(draw, model.explain(FRAME), "yaxis", max_display=20)) == set(FRAME)


@pytest.mark.parametrize("name", ["spend", "plan", "joined", "size", "band"])
def test_a_scatter_has_levels_or_numbers_on_its_axis(model, name):
    explanation = model.explain(FRAME)
    labels = ticks(shap.plots.scatter, explanation[:, name], "xaxis", color=explanation)
    if name in ("plan", "size"):
        assert set(labels) >= set(FRAME[name].dropna())
    assert 1 < len(labels) < 15


@pytest.mark.parametrize("n_rows", [3, 11, 120])  # as many as the outputs, and as the columns
def test_an_output_is_picked_by_its_name(n_rows):
    classes = np.array(["low", "mid", "top"])[np.digitize(SIGNAL, [0, 1])]
    for model, y, name in (
        (GradientBoostingClassifier(n_estimators=3), classes, "mid"),
        (GradientBoostingRegressor(n_estimators=3), several(FRAME, SIGNAL), "b"),
    ):
        scores = getattr(model.fit(FRAME, y), "decision_function", model.predict)(FRAME[:n_rows])
        picked = model.explain(FRAME[:n_rows])[:, :, name]
        assert_allclose(picked.base_values + picked.values.sum(axis=1), scores[:, 1])
    assert "pro = plan" in ticks(shap.plots.waterfall, picked[1], "yaxis", max_display=20)


def test_numeric_tables_stay_numeric():
    X, y = classification(50)
    model = GradientBoostingClassifier(n_estimators=3).fit(X, y)
    for table in (X, sparse.csr_array(X), pl.DataFrame(X).lazy()):
        explanation = model.explain(table)
        assert explanation.data.dtype == float
        assert_array_equal(explanation.data, X)
    assert "x0" in ticks(shap.plots.beeswarm, explanation, "yaxis")


def test_without_shap_the_error_says_how_to_get_it(model, monkeypatch):
    monkeypatch.setattr(extras.importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match="pip install shap"):
        model.explain(FRAME)
