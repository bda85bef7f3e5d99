"""A classifier's curves and tables, against scikit-learn's."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from samples import regression
from sklearn import metrics

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor, plot
from stagewise.diagnostics import class_table, evaluate, threshold_table

PLAIN = {"n_estimators": 10, "learning_rate": 0.3, "max_depth": 2, "n_jobs": 1}
X, SIGNAL = regression(n_features=2)
NOISY = SIGNAL + np.random.default_rng(3).normal(size=300)
WEIGHTS = np.arange(300) % 4 / 2
WEIGHED = {"sample_weight": WEIGHTS}
TWO, MANY = NOISY > 1, np.array(["_a", "b", "c"])[np.digitize(NOISY, [-1, 1])]
LABELS = np.c_[NOISY > 1, NOISY + X[:, 1] < 0].astype(float)
LABELS[::7, 0] = np.nan


@pytest.fixture(scope="module")
def fitted():
    targets = {"two": TWO, "many": MANY, "labels": LABELS}
    return {
        name: (GradientBoostingClassifier(**PLAIN).fit(X, y), X, y) for name, y in targets.items()
    }


@pytest.fixture(params=["second", "first", "one of many", "one label"])
def case(request, fitted):
    """The arguments; and the truth, the probabilities and the weights of the question asked."""
    name, options, actual, column = {
        "second": ("two", {}, TWO, 1),
        "first": ("two", {"positive": False}, ~TWO, 0),
        "one of many": ("many", {"positive": "b"}, MANY == "b", 1),
        "one label": ("labels", {"target": 0}, LABELS[:, 0], 0),
    }[request.param]
    chances, rows = fitted[name][0].predict_proba(X)[:, column], ~np.isnan(actual) & (WEIGHTS > 0)
    return fitted[name], options | WEIGHED, actual[rows] == 1, chances[rows], WEIGHTS[rows]


def drawn(function, *arguments, **options):
    return function(*arguments, **options, ax=Figure().subplots())


def figures(*arguments, **options):
    return {each.name: each[1:3] for each in evaluate(*arguments, **options)}


def test_each_row_of_the_table(case):
    arguments, options, actual, chances, weights = case
    table = threshold_table(*arguments, **options)
    assert 5 <= len(table) <= 13
    assert table["threshold"].is_sorted(descending=True)
    assert 0.5 in table["threshold"]
    for row in table.iter_rows(named=True):
        flags = chances >= row["threshold"]
        assert row["flagged"] == pytest.approx(np.average(flags, weights=weights))
        for name in ("precision", "recall", "f1", "accuracy"):
            score = getattr(metrics, f"{name}_score")(actual, flags, sample_weight=weights)
            assert row[name] == pytest.approx(score)
        assert row["lift"] == pytest.approx(row["precision"] / np.average(actual, weights=weights))
        counts = ("true_negatives", "false_positives", "false_negatives", "true_positives")
        matrix = metrics.confusion_matrix(actual, flags, sample_weight=weights)
        assert_allclose([row[name] for name in counts], matrix.ravel())
    precision, recall, _ = metrics.precision_recall_curve(actual, chances, sample_weight=weights)
    assert table["f1"].max() == pytest.approx(
        (2 * precision * recall / (precision + recall + 1e-300)).max()
    )


def test_the_curves(case):
    arguments, options, actual, chances, weights = case
    *roc, cuts = metrics.roc_curve(actual, chances, sample_weight=weights, drop_intermediate=False)
    table = threshold_table(*arguments, "all", **options)
    assert_allclose(
        table.select("false_positive_rate", "recall", "threshold"), np.c_[*roc, cuts][1:]
    )
    assert_allclose(drawn(plot.roc_curve, *arguments, **options).lines[0].get_data(), roc)

    precision, recall, _ = metrics.precision_recall_curve(actual, chances, sample_weight=weights)
    own, chance = drawn(plot.precision_recall_curve, *arguments, **options).lines
    assert_allclose(own.get_xydata()[1:], np.c_[recall, precision][-2::-1])
    assert chance.get_ydata()[0] == pytest.approx(np.average(actual, weights=weights))

    shares, lifts = drawn(plot.lift_curve, *arguments, **options).lines[0].get_data()
    order = np.argsort(-chances)
    shared = [
        np.average(actual[chances == each], weights=weights[chances == each])
        for each in chances[order]
    ]
    units = np.repeat(
        shared, (200 * weights[order]).astype(int)
    )  # of weight, each with its tie's mean
    expected = [units[: round(share * len(units))].mean() / units.mean() for share in shares]
    assert_allclose(lifts, expected, rtol=2e-3)


def test_a_long_curve_is_thinned_along_its_length():
    X, y = regression(5000, n_features=2)
    y = y + np.random.default_rng(0).normal(size=5000) > 1
    model = GradientBoostingClassifier(**PLAIN | {"max_depth": 7}).fit(X, y)
    points = drawn(plot.roc_curve, model, X, y).lines[0].get_xydata()
    assert len(points) <= 1200 < len(np.unique(model.decision_function(X)))
    area = metrics.roc_auc_score(y, model.decision_function(X))
    assert metrics.auc(*points.T) == pytest.approx(area, abs=1e-4)


def test_the_figures_of_two_classes(fitted):
    model = fitted["two"][0]
    for positive in (False, True):
        found, actual = figures(*fitted["two"], WEIGHTS, positive=positive), positive == TWO
        precision = metrics.average_precision_score(
            actual, model.predict_proba(X)[:, int(positive)], **WEIGHED
        )
        assert found["average_precision"] == pytest.approx(
            (precision, np.average(actual, weights=WEIGHTS))
        )
        lifts = drawn(plot.lift_curve, *fitted["two"], positive=positive, **WEIGHED).lines[0]
        assert found["lift_0.1"] == pytest.approx((np.interp(0.1, *lifts.get_data()), 1), rel=1e-2)


def test_the_figures_of_many_classes(fitted):
    model = fitted["many"][0]
    found, table = figures(*fitted["many"], WEIGHTS), class_table(*fitted["many"], **WEIGHED)
    chances, predicted, marks = (
        model.predict_proba(X),
        model.predict(X),
        MANY[:, None] == model.classes_,
    )
    for name in ("roc_auc", "average_precision"):
        expected = getattr(metrics, f"{name}_score")(marks, chances, average=None, **WEIGHED)
        assert_allclose(table[name], expected)
        assert found[f"mean_{name}"][0] == pytest.approx(expected.mean())
    expected = metrics.precision_recall_fscore_support(MANY, predicted, **WEIGHED)
    assert_allclose(table.select("precision", "recall", "f1").to_numpy().T, expected[:3])
    assert found["balanced_accuracy"] == pytest.approx((expected[1].mean(), 1 / 3))
    flags = chances >= table["best_threshold"].to_numpy()
    assert_allclose(table["best_f1"], metrics.f1_score(marks, flags, average=None, **WEIGHED))

    legend = drawn(plot.roc_curve, *fitted["many"], **WEIGHED).get_legend()
    names = [each.get_text().split(":")[0].strip() for each in legend.texts]
    assert names == table.sort("roc_auc")["class"].to_list()

    for threshold, answered, accuracy, *_ in threshold_table(*fitted["many"], **WEIGHED).rows():
        sure = chances.max(axis=1) >= threshold
        assert answered == pytest.approx(np.average(sure, weights=WEIGHTS))
        assert accuracy == pytest.approx(model.score(X[sure], MANY[sure], WEIGHTS[sure]))


def test_several_labels_count_together_where_they_are_known(fitted):
    known, chances = ~np.isnan(LABELS), fitted["labels"][0].predict_proba(X)
    weights = np.c_[WEIGHTS, WEIGHTS][known]
    (f1,) = threshold_table(*fitted["labels"], [0.3], **WEIGHED)["f1"]
    assert f1 == pytest.approx(
        metrics.f1_score(LABELS[known], chances[known] >= 0.3, sample_weight=weights)
    )
    each = [
        metrics.average_precision_score(
            LABELS[rows, at], chances[rows, at], sample_weight=WEIGHTS[rows]
        )
        for at, rows in enumerate(known.T)
    ]
    assert_allclose(class_table(*fitted["labels"], **WEIGHED)["average_precision"], each)
    assert figures(*fitted["labels"], WEIGHTS)["mean_average_precision"][0] == pytest.approx(
        np.mean(each)
    )


def test_a_weight_counts_as_copies_in_the_calibration_and_the_confusion(fitted):
    model, copies = fitted["many"][0], np.repeat(np.arange(300), np.arange(300) % 4)
    weighed, copied = (X, MANY, np.arange(300) % 4), (X[copies], MANY[copies], None)
    curves, counts = [], []
    for rows, y, weights in (weighed, copied):
        curves.append(
            drawn(plot.calibration, model, rows, y, sample_weight=weights).lines[0].get_xydata()
        )
        counts.append(
            [
                each.get_text()
                for each in drawn(plot.confusion, model, rows, y, sample_weight=weights).texts
            ]
        )
    assert_allclose(*curves)
    assert_array_equal(*counts)


def test_a_rare_class_is_the_positive_one_and_gets_thresholds_that_reach_it():
    X, signal = regression(6000, n_features=2)
    noisy = signal + 3 * np.random.default_rng(0).normal(size=6000)
    y = np.where(noisy > np.quantile(noisy, 0.995), "fraud", "ok")
    model = GradientBoostingClassifier(**PLAIN | {"learning_rate": 0.1, "max_depth": 3}).fit(X, y)
    table = threshold_table(model, X, y)
    assert table.equals(threshold_table(model, X, y, positive="fraud"))
    assert table["recall"].is_between(0.01, 0.99).sum() >= 5
    assert table.row(0)[:4] == (0.5, 0, None, 0)
    assert max(len(repr(each)) for each in table["threshold"]) <= 7
    assert figures(model, X, y)["average_precision"][1] == pytest.approx(0.005)
    assert drawn(plot.lift_curve, model, X, y).get_xscale() == "log"


def test_a_class_that_the_rows_lack(fitted):
    model, rows = fitted["many"][0], MANY != "c"
    table = class_table(model, X[rows], MANY[rows])
    assert table.select("rows", "recall", "roc_auc").row(2) == (0, None, None)
    assert figures(model, X[rows], MANY[rows])["mean_roc_auc"][0] == pytest.approx(
        table["roc_auc"].mean()
    )
    assert len(drawn(plot.roc_curve, model, X[rows], MANY[rows]).lines) == 2 + 1
    assert threshold_table(model, X[rows], MANY[rows], positive="c")["recall"].to_list() == [None]
    with pytest.raises(ValueError, match="rows with the positive class"):
        plot.roc_curve(model, X[rows], MANY[rows], positive="c")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("many", {"positive": "d"}, "must be one of '_a', 'b', 'c'; got 'd'"),
        ("labels", {"positive": 1}, "one column of classes"),
        ("two", {"target": 0}, "several targets"),
        ("two", {"thresholds": [50]}, "from 0 to 1"),
        ("two", {"thresholds": [np.nan]}, "from 0 to 1"),
        ("two", {"thresholds": "every"}, "from 0 to 1"),
    ],
)
def test_what_has_no_meaning_is_refused(name, options, message, fitted):
    with pytest.raises(ValueError, match=message):
        threshold_table(*fitted[name], **options)


def test_a_regressor_has_no_thresholds():
    with pytest.raises(ValueError, match="needs a classifier"):
        threshold_table(GradientBoostingRegressor(**PLAIN).fit(X, SIGNAL), X, SIGNAL)
