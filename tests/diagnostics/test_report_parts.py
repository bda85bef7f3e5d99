"""The SHAP summary, the picture of a tree, and how the report names rows."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pages import read_page
from samples import STUMP, classification, regression
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor, plot
from stagewise.plot import contributions
from stagewise.report import page, write_report

PLAIN = {"n_estimators": 10, "learning_rate": 0.3, "max_depth": 2, "n_jobs": 1}
X, SIGNAL = regression(n_features=2)
PLANS = np.array(["free", "plus", "pro"])[np.arange(300) % 3]
FRAME = pd.DataFrame({"a": X[:, 0], "plan": PLANS, "b": X[:, 1]})
Y = SIGNAL + 4 * (PLANS == "free") - 4 * (PLANS == "pro")


def drawn(function, *arguments, **options):
    return function(*arguments, **options, ax=Figure().subplots())


@pytest.mark.parametrize(("positive", "sign"), [(None, 1), (False, -1)])
def test_the_dots_are_the_shap_values(positive, sign):
    model = GradientBoostingClassifier(**PLAIN).fit(FRAME, Y > 0)
    ax = drawn(plot.shap_summary, model, FRAME, 2, positive=positive)
    values = pd.DataFrame(sign * model.shap_values(FRAME), columns=FRAME.columns)
    strongest = values.abs().mean().nlargest(2).index
    assert [each.get_text() for each in ax.get_yticklabels()] == list(strongest)
    for dots, name in zip(ax.collections, strongest, strict=True):
        assert_allclose(np.sort(dots.get_offsets()[:, 0]), np.sort(values[name]))
    assert [each.get_text() for each in ax.texts] == ["pro", "free"][::sign]


def test_a_dot_s_colour_follows_its_value():
    dots = drawn(
        plot.shap_summary, GradientBoostingRegressor(**PLAIN).fit(X, X[:, 1]), X
    ).collections[0]
    red, _, blue, _ = dots.get_facecolors().T
    assert np.corrcoef(red - blue, dots.get_offsets()[:, 0])[0, 1] > 0.9


def test_several_classes_get_bars_and_a_large_model_fewer_rows(monkeypatch):
    X, y = classification(n_classes=3)
    model = GradientBoostingClassifier(**PLAIN).fit(X, y)
    sizes, ax = np.abs(model.shap_values(X)).mean(axis=0), drawn(plot.shap_summary, model, X, 1)
    strongest = sizes[sizes.sum(axis=1).argmax()]
    assert_allclose([bar.get_width() for bar in ax.patches], np.sort(strongest)[::-1])

    monkeypatch.setattr(contributions, "_MOST_WORK", 50 * model._fitted.result.model.codes.size)
    assert len(drawn(plot.shap_summary, model, X, positive=2).collections[0].get_offsets()) == 50


@pytest.mark.parametrize(
    ("cells", "high", "boxes"),
    [
        (
            ["No", "Yes", "Yes", None],
            [1, 0, 0, 1],
            {"x is No\n(also if missing)": "+0.5", "x is Yes": "-0.5"},
        ),
        ([1, 2, 2, None], [0, 1, 1, 0], {"x ≤ 1.5\n(also if missing)": "-0.5", "x > 1.5": "+0.5"}),
        ([1, 2, None, None], [0, 0, 1, 1], {"x is present": "-0.5", "x is missing": "+0.5"}),
    ],
)
def test_each_branch_of_a_tree_says_what_holds_on_it(cells, high, boxes):
    model = GradientBoostingRegressor(**STUMP).fit(pd.DataFrame({"x": cells * 30}), high * 30)
    by_height = {}
    for text in sorted(drawn(plot.tree, model).texts, key=lambda each: each.get_position()):
        by_height.setdefault(text.get_position()[1], []).append(text.get_text())
    assert {own[0]: own[1].split()[0] for own in by_height.values() if own != ["all rows"]} == boxes


def test_a_branch_names_only_what_can_reach_it():
    frame = pd.DataFrame({"x": ["a", "b", "c", "d", None] * 30})
    model = GradientBoostingRegressor(**STUMP | {"max_depth": 2}).fit(frame, [0, 1, 8, 9, 9] * 30)
    boxes = {
        each.get_text() for each in drawn(plot.tree, model).texts if each.get_position()[0] == 2
    }
    assert boxes == {"x is a", "x is b", "x is c", "x is d\n(also if missing)"}


def test_a_branch_that_is_cut_off_gives_the_mean_of_its_leaves():
    model = GradientBoostingRegressor(**STUMP | {"max_depth": 3}).fit(X, SIGNAL)
    feature, threshold = model.dump_trees().select("feature", "threshold").row(0)
    left = X[:, int(feature[1:])] <= threshold
    texts = [each.get_text() for each in drawn(plot.tree, model, max_depth=1).texts]
    assert (
        f"{SIGNAL[left].mean() - SIGNAL.mean():+.3g}\nmean of 4 leaves\nweight {left.sum()}"
        in texts
    )


def test_the_effect_on_a_chosen_class():
    X, y = classification(n_classes=3)
    model = GradientBoostingClassifier(**PLAIN).fit(X, y)
    (line,) = drawn(plot.effect, model, X, 0, positive=2).lines
    X[:, 0] = line.get_xdata()[3]
    assert line.get_ydata()[3] == pytest.approx(model.predict_proba(X)[:, 2].mean())


def test_the_report_of_counts(tmp_path):
    offset = np.log(1 + np.arange(300) % 5)
    y = np.random.default_rng(0).poisson(np.exp(SIGNAL / 3 + offset))
    model = GradientBoostingRegressor(loss="poisson", **PLAIN).fit(X, y, offset=offset)
    write_report(model, X, y, tmp_path / "r.html", offset=offset)
    parts = read_page(tmp_path / "r.html")
    first, deciles = parts["How good it is"].iloc[0], parts["Actual against expected, by decile"]
    baseline = mean_poisson_deviance(y, np.exp(offset) * y.sum() / np.exp(offset).sum())
    assert (first.Metric, first.Baseline) == ("poisson_deviance", f"{baseline:.4g}")
    assert deciles[["Exposure", "Actual"]].astype(float).sum().tolist() == [900, y.sum()]
    assert "Gini" in parts["How well it sorts the risks"]
    hardest = parts["The hardest rows"][["Row", "Exposure"]].astype(int)
    assert_allclose(hardest.Exposure, np.exp(offset[hardest.Row - 1]))


def test_the_report_of_a_classifier(tmp_path):
    y, weights = np.where(Y > 0, "yes", "no"), 1 + np.arange(300) % 2
    frame = FRAME.set_axis(pd.Index(1000 + 2 * np.arange(300), name="customer"))
    model = GradientBoostingClassifier(**PLAIN).fit(frame, y)
    chances = pd.Series(model.predict_proba(frame)[:, 1], frame.index)
    y[chances.argmax()] = "no"
    write_report(model, frame, y, tmp_path / "r.html", sample_weight=weights)
    parts = read_page(tmp_path / "r.html")
    assert f"AUC {roc_auc_score(y, chances, sample_weight=weights):.3f}" in parts["The ROC curve"]
    assert "the score of yes" in parts["How the columns move the predictions"]
    flagged = parts["Where to draw the line"].set_index("Threshold").loc["0.5", "Flagged"]
    assert flagged == f"{np.average(chances >= 0.5, weights=weights):.1%}"
    hardest = parts["The hardest rows"]
    assert hardest.customer[0] == str(chances.idxmax())
    shown = hardest["Probability of yes"].str.rstrip("%").astype(float)
    assert_allclose(shown, 100 * chances[hardest.customer.astype(int)], atol=0.05)


NAMES = [f"<i>{at}" for at in range(300)]


@pytest.mark.parametrize(
    ("table", "keys", "expected"),
    [
        (FRAME, None, {"Index": "17"}),
        (FRAME.set_index([PLANS, NAMES]), None, {"Index 0": "pro", "Index 1": "<i>17"}),
        (FRAME.assign(id=NAMES), None, {"Index": "17", "id": "<i>17"}),
        (pl.from_pandas(FRAME.assign(id=NAMES)), None, {"Row": "18", "id": "<i>17"}),
        (pa.table(FRAME.assign(id=NAMES)), None, {"Row": "18", "id": "<i>17"}),
        (FRAME, NAMES, {"Key": "<i>17"}),
        (FRAME, pd.Series(NAMES, range(300, 0, -1), name="name"), {"name": "<i>17"}),
        (FRAME, pl.DataFrame({"n": np.arange(300) + 1e6}), {"n": "1000017"}),
    ],
)
def test_what_the_hardest_rows_are_named_by(table, keys, expected, tmp_path, monkeypatch):
    for pictures in ("predictions", "training", "model"):  # which take the time
        monkeypatch.setattr(page, f"pictures_of_{pictures}", lambda _: [])
    model = GradientBoostingRegressor(**PLAIN).fit(table, Y)
    write_report(model, table, Y + 50 * (np.arange(300) == 17), tmp_path / "r.html", keys=keys)
    first = read_page(tmp_path / "r.html")["The hardest rows"].iloc[0]
    assert dict(first[:"Actual"].iloc[:-1]) == expected


@pytest.mark.parametrize("keys", [NAMES[1:], "plan", {"id": 3}])
def test_keys_must_match_the_rows(keys, tmp_path):
    model = GradientBoostingRegressor(**PLAIN).fit(FRAME, Y)
    with pytest.raises(ValueError, match="each of the 300 rows"):
        write_report(model, FRAME, Y, tmp_path / "r.html", keys=keys)
