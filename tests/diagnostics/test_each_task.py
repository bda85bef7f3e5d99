"""Plots, diagnostics and the report for ranking, survival, several targets and intervals."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pages import read_page
from samples import regression
from scipy.stats import rankdata
from sklearn.metrics import confusion_matrix, ndcg_score, r2_score, roc_auc_score

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
    GradientBoostingSurvival,
    plot,
)
from stagewise.diagnostics import hardest_rows, margins
from stagewise.diagnostics.lifetimes import kaplan_meier
from stagewise.report import write_report

MARKUP = "_<b>$\\frac{$"
PLAIN = {"n_estimators": 10, "learning_rate": 0.3, "max_depth": 2}
X, SIGNAL = regression(n_features=2)
RANDOM = np.random.default_rng(1)
GRADES = np.digitize(SIGNAL + RANDOM.normal(size=300), [1, 2])
QUERIES = np.array([f"{MARKUP}{number}" for number in RANDOM.permutation(300) % 40])
LIFETIMES = pd.DataFrame(
    {"time": RANDOM.exponential(np.exp(-SIGNAL)), "event": RANDOM.random(300) < 0.7}
)
NUMBERS = pd.DataFrame({MARKUP: SIGNAL, "large": 1000 * (X[:, 1] + RANDOM.normal(size=300))})
NUMBERS = NUMBERS.mask(RANDOM.random((300, 2)) < 0.1)
LABELS = (NUMBERS > 0).astype(float).mask(NUMBERS.isna())


@pytest.fixture(scope="module")
def models():
    return {
        "ranker": GradientBoostingRanker(ndcg_at=3, **PLAIN).fit(X, GRADES, groups=QUERIES),
        "cox": GradientBoostingSurvival(**PLAIN).fit(X, LIFETIMES),
        "aft": GradientBoostingSurvival(loss="aft", **PLAIN).fit(X, LIFETIMES),
        "numbers": GradientBoostingRegressor(**PLAIN).fit(X, NUMBERS),
        "labels": GradientBoostingClassifier(**PLAIN).fit(X, LABELS),
        "normal": GradientBoostingRegressor(loss="normal", **PLAIN).fit(X, SIGNAL),
    }


def drawn(function, *arguments, **options):
    return function(*arguments, **options, ax=Figure().subplots())


@pytest.fixture
def report(tmp_path):
    """Writes one, and gives its tables as frames of text, and the text of its pictures."""

    def read(*arguments, **options):
        write_report(*arguments, tmp_path / "r.html", **options)
        assert "_<b>" not in (tmp_path / "r.html").read_text(encoding="utf-8")
        return read_page(tmp_path / "r.html")

    return read


def ndcgs(scores, cutoff):
    """scikit-learn's, by the name of each query that has a relevant row."""
    rows = {name: name == QUERIES for name in np.unique(QUERIES[GRADES > 0])}
    return pd.Series(
        {
            name: ndcg_score([2.0 ** GRADES[own] - 1], [scores[own]], k=cutoff)
            for name, own in rows.items()
        }
    )


def test_the_plots_of_a_ranker(models):
    model = models["ranker"]
    own, random = drawn(plot.ndcg_by_cutoff, model, X, GRADES, groups=QUERIES).lines
    assert_array_equal(own.get_xdata(), range(1, 9))  # no query is longer
    assert own.get_ydata()[4] == pytest.approx(ndcgs(model.predict(X), 5).mean())
    assert random.get_ydata()[1] == pytest.approx(ndcgs(np.zeros(300), 2).mean())

    ax, expected = (
        drawn(plot.ndcg_by_query, model, X, GRADES, groups=QUERIES),
        ndcgs(model.predict(X), 3),
    )
    assert sum(bar.get_height() for bar in ax.patches) == len(expected) < 40
    assert ax.lines[0].get_xdata()[0] == pytest.approx(expected.mean())
    assert drawn(plot.learning_curves, model).get_ylabel() == "1 − NDCG@3"


def test_the_report_of_a_ranker(models, report):
    scores = models["ranker"].predict(X)
    parts, expected = report(models["ranker"], X, GRADES, groups=QUERIES), ndcgs(scores, 3)
    worst = parts["The worst queries"]
    assert_allclose(worst["NDCG@3"].astype(float), np.sort(expected)[:10], atol=6e-4)
    assert_allclose(worst["NDCG@3"].astype(float), expected[worst["Query"]], atol=6e-4)

    hardest = parts["The hardest rows"].iloc[0]
    row = int(hardest["Row"]) - 1
    rivals = np.flatnonzero(QUERIES[row] == QUERIES)
    rank = list(rivals[np.argsort(-scores[rivals], kind="stable")]).index(row) + 1
    assert (hardest["Query"], hardest["Rank"]) == (QUERIES[row], f"{rank} of {len(rivals)}")


def test_kaplan_meier_on_a_worked_example():
    """At risk: 7 at time 1; 6 at time 2, with the row censored then; and 2 at time 5."""
    lifetimes = np.array([[2, 1], [1, 1], [2, 0], [7, 0], [2, 1], [3, 0], [5, 1.0]])
    found = kaplan_meier(lifetimes, np.full(7, 0.125))
    assert_array_equal(found.times, [0, 1, 2, 5, 7])
    assert_allclose(found.survival, [1, 6 / 7, 4 / 7, 2 / 7, 2 / 7])
    greenwood = np.cumsum([0, 1 / (7 * 6), 2 / (6 * 4), 1 / (2 * 1), 0])
    assert_allclose(found.standard_errors, found.survival * np.sqrt(greenwood))
    assert_array_equal(kaplan_meier(np.array([[3, 0.0]]), np.ones(1)).survival, [1, 1])
    assert_array_equal(kaplan_meier(np.array([[3, 1.0]]), np.ones(1)).survival, [1, 0, 0])


def test_equal_risks_stay_in_one_group(models):
    extremes = X[np.argsort(models["cox"].predict(X))[[0, 0, 0, 0, -1, -1]]]
    ax = drawn(plot.survival_curves, models["cox"], extremes, LIFETIMES[:6])
    assert [each.get_label() for each in ax.lines[::2]] == (
        ["lowest risk (4 rows)", "highest risk (2 rows)"]
    )


@pytest.mark.parametrize("loss", ["cox", "aft"])
def test_survival_curves_by_risk(loss, models):
    model = models[loss]
    low = rankdata(model.predict(X)) <= 150
    seen, predicted, _, _ = drawn(plot.survival_curves, model, X, LIFETIMES, 2).lines
    assert_allclose(
        seen.get_ydata(), kaplan_meier(LIFETIMES[low].to_numpy(float), np.ones(low.sum())).survival
    )
    expected = model.predict_survival(X[low], predicted.get_xdata()).mean(axis=0)
    assert_allclose(predicted.get_ydata(), expected)


def test_the_report_of_a_survival_model(models, report):
    model, y = models["cox"], LIFETIMES.copy()
    row = model.predict(X).argmax()
    y.loc[row] = (y.time.max(), False)  # the highest risk outlasts all
    parts = report(model, X, y.to_records(index=False))
    assert "Kaplan-Meier" in parts["Who lasts how long"]
    hardest = parts["The hardest rows"].iloc[0]
    assert (hardest["Row"], hardest["Outcome"]) == (str(row + 1), "censored")


def test_the_plots_of_several_numbers(models):
    model, known = models["numbers"], NUMBERS.large.notna()
    ax = drawn(plot.predicted_against_actual, model, X, NUMBERS[["large", MARKUP]], target="large")
    expected = np.c_[model.predict(X)[known, 1], NUMBERS.large[known]]
    assert set(map(tuple, ax.collections[0].get_offsets().data)) == set(map(tuple, expected))
    pooled = drawn(plot.predicted_against_actual, model, X, NUMBERS).collections[0].get_offsets()
    assert len(pooled) == NUMBERS.count().sum()
    assert pooled[:, 1].std() == pytest.approx(1, abs=0.01)

    (own,) = drawn(plot.effect, model, X, 1, target=1).lines
    changed = np.c_[X[:, 0], np.full(300, own.get_xdata()[3])]
    assert own.get_ydata()[3] == pytest.approx(model.predict(changed)[:, 1].mean())
    standardised = drawn(plot.effect, model, X, 1).lines[1].get_ydata()
    assert np.ptp(standardised) == pytest.approx(
        np.ptp(own.get_ydata()) / NUMBERS.large.std(ddof=0)
    )


def test_the_plots_of_several_labels(models):
    model, known = models["labels"], LABELS.large.notna()
    counts = [
        int(each.get_text()) for each in drawn(plot.confusion, model, X, LABELS, target=1).texts
    ]
    assert counts == list(confusion_matrix(LABELS.large[known], model.predict(X)[known, 1]).flat)
    (point,) = drawn(plot.calibration, model, X, LABELS, 1).lines[0].get_xydata()
    assert_allclose(point, [model.predict_proba(X)[LABELS.notna()].mean(), np.nanmean(LABELS)])


def test_the_report_of_several_numbers(models, report):
    model, y, known = models["numbers"], NUMBERS.copy(), NUMBERS.large.notna()
    y.loc[17, MARKUP] = 30  # a smaller error than most of the other target's
    weights = 1 + np.arange(300) % 3
    parts = report(model, X, y, sample_weight=weights)
    own = parts["Target by target"].set_index("Target").loc["large"]
    r2 = r2_score(y.large[known], model.predict(X)[known, 1], sample_weight=weights[known])
    assert (own["Rows"], own["R²"]) == (str(known.sum()), f"{r2:.4g}")
    assert list(parts["The hardest rows"].iloc[0, :3]) == ["18", MARKUP, "30"]
    for title in ("Predicted against actual", "The effect of one column"):
        assert MARKUP in parts[title]


def test_the_report_of_many_labels(report):
    y = (X @ np.random.default_rng(0).normal(size=(2, 50)) + SIGNAL[:, None] > 0).astype(float)
    model = GradientBoostingClassifier(**PLAIN).fit(X, y)
    y[:, 0], y[:, 1] = np.nan, 0
    parts = report(model, X, y)
    areas = roc_auc_score(y[:, 2:], model.predict_proba(X)[:, 2:], average=None)
    table = parts["Label by label"]
    *order, constant = table["Label"]
    assert_allclose(areas[[int(name[1:]) - 2 for name in order]], np.sort(areas))
    assert (constant, table["Rows with a 1"].iloc[-1]) == ("y1", "0")
    panels = re.findall(r"y\d+", parts["Can the probabilities be trusted?"])
    assert (len(panels), panels[0], panels[-1]) == (6, order[0], order[-1])


def test_the_plots_of_normal_loss(models):
    model = models["normal"]
    low, high = model.predict_distribution(X).interval(0.8)
    inside = (low <= SIGNAL) & (high >= SIGNAL)
    assert dict(drawn(plot.coverage, model, X, SIGNAL).lines[0].get_xydata())[0.8] == inside.mean()

    ax = drawn(plot.intervals, model, X[:99], SIGNAL[:99], 0.8)
    order = np.argsort(model.predict(X[:99]), kind="stable")
    assert_allclose([bar.get_y() for bar in ax.patches], low[order])
    assert_array_equal(ax.lines[2].get_ydata(), SIGNAL[order][~inside[order]])

    upper, mean, _ = drawn(plot.effect, model, X, 1).lines
    spreads = model.predict_distribution(np.c_[X[:, 0], np.full(300, mean.get_xdata()[3])]).std()
    assert upper.get_ydata()[3] - mean.get_ydata()[3] == pytest.approx(spreads.mean())


@pytest.mark.parametrize("y", [SIGNAL, NUMBERS], ids=["one", "several"])
def test_the_report_of_a_default_regressor_judges_its_intervals(y, report):
    model = GradientBoostingRegressor().fit(X[:60], y[:60])  # too few rows for 99%
    parts, actual = report(model, X, y), np.reshape(np.asarray(y), (300, -1))
    low, high = model.predict_interval(X, 0.8).reshape(300, -1, 2).transpose(2, 0, 1)
    inside = np.ma.array((low <= actual) & (actual <= high), mask=np.isnan(actual))
    own = parts["How good its intervals are"].set_index("Nominal coverage").loc["80%"]
    assert own["Actual coverage"] == f"{inside.mean(axis=0).mean():.1%}"
    if y is SIGNAL:
        assert float(own["Mean width"]) == pytest.approx((high - low).mean(), rel=1e-3)
    assert "nominal coverage" in parts["Can the intervals be trusted?"]


@pytest.mark.parametrize(
    ("function", "name", "y"),
    [
        (plot.survival_curves, "cox", LIFETIMES),
        (plot.coverage, "normal", SIGNAL + X[::-1, 0]),
        (plot.margins, "classes", GRADES),
    ],
)
def test_a_weight_draws_like_copies_of_its_row(function, name, y, models):
    counts = np.arange(300) % 4
    rows = np.repeat(np.arange(300), counts)
    model = models.get(name) or GradientBoostingClassifier(**PLAIN).fit(X, y)
    weighted = drawn(function, model, X, y, sample_weight=counts)
    copied = drawn(function, model, X[rows], y.take(rows))
    for own, expected in zip(weighted.lines, copied.lines, strict=True):
        assert_allclose(own.get_xydata(), expected.get_xydata(), atol=1e-12)


def test_a_dot_is_as_large_as_its_weight(models):
    weights = np.arange(300) % 4
    ax = drawn(plot.predicted_against_actual, models["normal"], X, SIGNAL, sample_weight=weights)
    actual, areas = ax.collections[0].get_offsets()[:, 1], ax.collections[0].get_sizes()
    expected = weights[np.argsort(SIGNAL)]
    assert_allclose(areas[np.argsort(actual)] / areas.min(), expected[expected > 0])


def test_a_row_without_weight_is_not_among_the_hardest(models, report):
    first, second = hardest_rows(models["cox"], X, LIFETIMES, 2)
    page = report(models["cox"], X, LIFETIMES, sample_weight=1.0 * (np.arange(300) != first))
    assert page["The hardest rows"]["Row"][0] == str(second + 1)


def test_a_ranker_s_pictures_weigh_its_queries(models, report):
    model, weights = models["ranker"], pd.Series(np.arange(40) % 4, np.unique(QUERIES))
    own, options = (
        ndcgs(model.predict(X), 3),
        {"groups": QUERIES, "sample_weight": weights[QUERIES]},
    )
    mean = np.average(own, weights=weights[own.index])
    curve = drawn(plot.ndcg_by_cutoff, model, X, GRADES, **options).lines[0]
    assert curve.get_ydata()[2] == pytest.approx(mean)
    assert f"mean, {mean:.3f}" in report(model, X, GRADES, **options)["How the queries differ"]


def test_the_report_promises_no_bound_for_samme_r(report):
    page = report(AdaBoostClassifier(n_estimators=3, algorithm="real").fit(X, GRADES), X, GRADES)
    assert "No bound holds" in page["The training error"]
    assert "The training error and its guarantees" not in page


def test_leaves_name_their_score(models):
    def leaves(model, index):
        texts = (each.get_text() for each in drawn(plot.tree, model, index).texts)
        return {re.split(" [+-]", text)[0] for text in texts if "weight" in text}

    assert leaves(models["normal"], 2) == {"mean"}
    assert leaves(models["normal"], 3) == {"log spread"}
    by_target = GradientBoostingClassifier(multiclass="per_class", **PLAIN).fit(X, LABELS)
    assert leaves(by_target, 1) == {"large"}
    shared = GradientBoostingRegressor(**PLAIN).fit(
        X, {"a_b": X[:, 0], "noise": RANDOM.random(300) * 1e6}
    )
    assert "a_b" in leaves(shared, 0)


def test_shap_values_sum_to_the_scores(models):
    normal = models["normal"].predict_distribution(X)
    scores = {name: model.predict(X) for name, model in models.items()}
    scores["labels"] = models["labels"].decision_function(X)
    scores["normal"] = np.c_[normal.mean(), np.log(normal.std())]
    for name, model in models.items():
        total = model.expected_value_ + model.shap_values(X).sum(axis=1)
        assert_allclose(total, scores[name], atol=1e-6, err_msg=name)


def test_a_target_s_unit_changes_no_explanation(models):
    model, rescaled = models["numbers"], NUMBERS * [1, 2.0**-20]
    other = GradientBoostingRegressor(**PLAIN).fit(X, rescaled)
    assert_allclose(other.feature_importances_, model.feature_importances_)
    assert_allclose(other.shap_values(X), model.shap_values(X) * [1, 2.0**-20])
    assert_array_equal(hardest_rows(other, X, rescaled), hardest_rows(model, X, NUMBERS))


@pytest.mark.parametrize(
    ("function", "name", "y", "options", "message"),
    [
        (margins, "labels", LABELS, {}, "one column of classes"),
        (hardest_rows, "ranker", GRADES, {}, "needs groups="),
        (plot.ndcg_by_query, "ranker", 0 * GRADES, {"groups": QUERIES}, "No row of y is relevant"),
        (plot.ndcg_by_cutoff, "cox", LIFETIMES, {}, "needs a ranker.*plot.survival_curves"),
        (plot.predicted_against_actual, "ranker", GRADES, {}, "needs a regressor"),
        (plot.calibration, "numbers", NUMBERS, {}, "needs a classifier"),
        (plot.survival_curves, "normal", SIGNAL, {}, "needs a survival model"),
        (plot.survival_curves, "cox", LIFETIMES, {"n_groups": 0}, "n_groups must be"),
        (plot.coverage, "numbers", NUMBERS, {}, "has no intervals"),
        (plot.intervals, "normal", SIGNAL, {"coverage": 90}, "coverage"),
        (plot.intervals, "normal", SIGNAL, {"target": 0}, "needs a model of several targets"),
        (plot.confusion, "labels", LABELS, {"target": "small"}, "must be the name of a target"),
        (plot.confusion, "labels", LABELS * [1, np.nan], {"target": 1}, "'large' is missing"),
        (plot.confusion, "labels", LABELS * np.nan, {}, "Every target is missing"),
    ],
)
def test_what_has_no_meaning_is_refused(function, name, y, options, message, models):
    with pytest.raises(ValueError, match=message):
        function(models[name], X, y, **options)
