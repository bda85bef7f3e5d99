"""The rows' weights by round, and the pictures that teach with them."""

import re
import runpy
from pathlib import Path
from typing import ClassVar

import matplotlib as mpl
import numpy as np
import oracle
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, column, customers, problems, regression
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import compute_sample_weight

import stagewise
from stagewise import AdaBoostClassifier, GradientBoostingClassifier, plot
from stagewise.diagnostics import error_bounds, row_weights

ROOT = Path(__file__).parents[2]
TOY = np.c_[1:11, [5, 2, 1, 6, 8, 3, 9, 7, 10, 4]], np.array([1, 1, 0, 0, 1, 0, 1, 1, 0, 0])


def new_axes():
    return Figure().subplots()


def test_weights_worked_by_hand():
    """A round scales the wrong rows' weights, and the right rows', to a half each."""
    X, y = column(0, 1, 2, 3, 4), [0, 0, 1, 1, 0]
    weights = row_weights(AdaBoostClassifier(n_estimators=3).fit(X, y), X, y)
    parts = np.array([[1, 1, 1, 1, 1], [1, 1, 1, 1, 4], [1, 1, 3, 3, 4], [5, 5, 3, 3, 4]])
    assert_allclose(weights, parts / parts.sum(axis=1, keepdims=True))

    X, y = column(0, 0, 0, 0, 1, 1, 1, 1), [0, 0, 0, 1, 1, 1, 1, 0]
    model = AdaBoostClassifier(algorithm="real", smoothing=0, n_estimators=1).fit(X, y)
    assert_allclose(row_weights(model, X, y, [1]) * 12, [[1, 1, 1, 3, 1, 1, 1, 3]])


@given(problems(), st.integers(1, 2), st.sampled_from([0.3, 1]), st.booleans())
def test_weights_are_those_that_the_oracle_fits(problem, depth, rate, real):
    X, y, counts = problem
    used = []
    _, errors = oracle.adaboost(X, y, counts, 4, depth, "gini", rate, real, used)
    if not len(errors):
        reject()
    model = AdaBoostClassifier(
        n_estimators=len(errors),
        max_depth=depth,
        criterion="gini",
        learning_rate=rate,
        algorithm="real" if real else "discrete",
    ).fit(X, y, counts)
    assert_allclose(row_weights(model, X, y, sample_weight=counts)[: len(used)], used, rtol=1e-8)


class Recording(DecisionTreeClassifier):
    given: ClassVar = []

    def fit(self, X, y, sample_weight=None):
        self.given.append(sample_weight / sample_weight.sum())
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("algorithm", ["discrete", "real"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 1: 1, 2: 0.5}])
def test_weights_are_those_that_an_estimator_was_given(algorithm, class_weight):
    X, y = classification(90, n_classes=3)
    counts = np.random.default_rng(0).integers(0, 4, 90)
    Recording.given.clear()
    weak = Recording(max_depth=1)
    model = AdaBoostClassifier(weak, n_estimators=5, algorithm=algorithm, class_weight=class_weight)
    weights = row_weights(model.fit(X, y, counts), X, y, sample_weight=counts)
    assert_allclose(weights[:5, counts > 0], Recording.given)
    assert not weights[:, counts == 0].any()


def test_weights_give_each_trees_error_on_a_frame_after_saving(tmp_path):
    X, signal = customers(200)
    y, class_weight = np.where(signal > 0.5, "yes", "no"), {"yes": 2.5, "no": 1}
    model = AdaBoostClassifier(n_estimators=8, subsample=0.6, class_weight=class_weight)
    model.fit(X, y).save(tmp_path / "model")
    weights = row_weights(stagewise.load(tmp_path / "model"), X, y)
    votes = np.diff(list(model.staged_decision_function(X)), axis=0, prepend=0)
    wrong = (votes > 0) != (y == "yes")
    assert_allclose((weights[:-1] * wrong).sum(axis=1), model.estimator_errors_)
    assert_allclose((weights[1:] * wrong).sum(axis=1), 0.5)
    first = compute_sample_weight(class_weight, y)
    assert_allclose(weights[0], first / first.sum())
    assert_array_equal(row_weights(model, X, y, [8, 0, 8]), weights[[8, 0, 8]])


def test_weights_follow_a_refit():
    X, y = classification(seed=1)
    model = AdaBoostClassifier(n_estimators=4).fit(*classification()).refit(X, y)
    votes = np.diff(list(model.staged_decision_function(X)), axis=0, prepend=0)
    errors = (row_weights(model, X, y)[:-1] * ((votes > 0) != y)).sum(axis=1)
    assert_allclose(errors, error_bounds(model).errors)


def test_weights_start_from_a_baseline_and_an_offset():
    X, y = classification(100)
    model = GradientBoostingClassifier(loss="exponential", n_estimators=3)
    weights = row_weights(model.fit(X, y, offset=X[:, 1]), X, y, offset=X[:, 1])
    assert weights[0, y == 1].sum() == pytest.approx(0.5)  # where the best constant leaves them
    losses = np.exp((1 - 2 * y) * model.decision_function(X, offset=X[:, 1]))
    assert_allclose(weights[3], losses / losses.sum())


def test_weights_outlast_the_underflow_of_every_loss():
    model = AdaBoostClassifier(n_estimators=3500).fit(*TOY)
    assert (np.abs(model.decision_function(TOY[0])) > 750).all()
    before, after = row_weights(model, *TOY, [3499, 3500])
    assert before[after > before].sum() == pytest.approx(model.estimator_errors_[-1])


def test_weights_refuse_what_they_cannot_answer():
    model = AdaBoostClassifier(n_estimators=3).fit(*TOY)
    for rounds in ([], [4], [-1], [1.5], 2, "1"):
        with pytest.raises(ValueError, match="rounds must list whole numbers from 0 to 3"):
            row_weights(model, *TOY, rounds)
    for counts, cause in ((-np.ones(10), "negative"), (np.zeros(10), "zero"), ([1], "10 rows")):
        with pytest.raises(ValueError, match=cause):
            row_weights(model, *TOY, sample_weight=counts)
    with pytest.raises(ValueError, match=r"row_weights needs .* loss='exponential'"):
        row_weights(GradientBoostingClassifier(n_estimators=2).fit(*TOY), *TOY)


def class_at(ax, points):
    """By the hue of the background under each point."""
    image, (left, right, bottom, top) = ax.images[0].get_array(), ax.images[0].get_extent()
    cells = (np.asarray(points) - (left, bottom)) / (right - left, top - bottom) * len(image)
    inks = 1 - np.asarray(image)[cells[:, 1].astype(int), cells[:, 0].astype(int), :3]
    known = 1 - np.array(mpl.colormaps["tab10"].colors)
    return (inks @ (known / np.linalg.norm(known, axis=1, keepdims=True)).T).argmax(axis=1)


def ringed(ax):
    return np.asarray(ax.collections[-1].get_offsets()).tolist()


def test_the_toy_round_by_round():
    X, y = TOY
    model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    above, below = plot.round_by_round(model, X, y, figure=Figure())
    stumps = X[:, 0] < 2.5, X[:, 0] < 8.5, X[:, 1] > 6.5
    for ax, stump in zip(above, stumps, strict=True):
        assert_array_equal(class_at(ax, X), stump)
        assert ringed(ax) == X[stump != y].tolist()
    for ax, vote in zip(below, model.staged_predict(X), strict=True):
        assert_array_equal(class_at(ax, X), vote)
        assert ringed(ax) == X[vote != y].tolist()
    areas = np.array([ax.collections[-2].get_sizes() for ax in above])  # of the second class
    weights = np.array([[1] * 5, [3, 3, 7, 7, 7], [3, 3, 7, 7, 7]]) / [[10], [42], [66]]
    assert_allclose(areas / areas[0, 0], weights * 10)
    assert above[1].get_title() == "Round 2: e = 0.21, α = 1.30"
    assert below[2].get_title() == "After round 3: 0 of 10 wrong"


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostClassifier(n_estimators=6, algorithm="real"),
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=6),
        GradientBoostingClassifier(n_estimators=6, max_depth=2, multiclass="per_class"),
    ],
)
def test_regions_are_the_predictions_with_other_columns_at_their_medians(model):
    X, y = classification(101, 3, n_classes=3)
    X = X.round()  # so that no row is near a threshold
    model.fit(X, y)
    ax = plot.decision_regions(
        model, sparse.csr_array(X), y, features=[2, 0], n_rounds=4, ax=new_axes()
    )
    held = np.c_[X[:, 0], np.full(101, np.median(X[:, 1])), X[:, 2]]
    assert_array_equal(class_at(ax, X[:, [2, 0]]), list(model.staged_predict(held))[3])
    assert ringed(ax) == X[list(model.staged_predict(X))[3] != y][:, [2, 0]].tolist()


def test_the_first_weak_classifier_is_drawn_without_the_baseline():
    X, y = np.c_[np.arange(20) // 10, np.zeros(20)], np.arange(20) > 16
    model = GradientBoostingClassifier(loss="exponential", n_estimators=1, learning_rate=0.5)
    (weak,), (vote,) = plot.round_by_round(model.fit(X, y), X, y, figure=Figure())
    assert_array_equal(class_at(weak, X), X[:, 0])
    assert not class_at(vote, X).any()


def test_the_plane_of_a_frame_with_gaps_and_odd_names():
    X, signal = customers(200)
    X, y = X.rename(columns={"age": "$\\frac{$"}), np.where(signal > 0, "_a", "$\\b{$")
    model, figure = AdaBoostClassifier(n_estimators=5).fit(X, y), Figure(layout="constrained")
    panels = plot.round_by_round(model, X, y, [5], features=["$\\frac{$", "spend"], figure=figure)
    figure.draw_without_rendering()
    assert (
        sum(len(each.get_offsets()) for each in panels[0, 0].collections[-3:-1]) == X.spend.count()
    )
    assert [each.get_text().strip() for each in figure.legends[0].texts][1:] == ["_a", "wrong"]
    for features, cause in (
        (None, "6 columns, so name two"),
        ("spend", "two different columns"),
        (["spend", "spend"], "two different columns"),
        (["spend", "plan"], "'plan' was read as a category"),
        (["spend", "height"], "height"),
    ):
        with pytest.raises(ValueError, match=cause):
            plot.decision_regions(model, X, y, features=features)


def test_of_many_rows_some_are_drawn_and_all_are_counted():
    X, y = classification(2000, 2)
    model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    ax = plot.decision_regions(model, X, y, ax=new_axes())
    assert sum(len(each.get_offsets()) for each in ax.collections[-3:-1]) == 500
    assert ax.get_title() == f"After round 3: {np.mean(model.predict(X) != y):.1%} wrong"


def test_the_plane_refuses_what_it_cannot_show():
    model, (X, y) = AdaBoostClassifier(n_estimators=20).fit(*TOY), regression(50, 2)
    with pytest.raises(ValueError, match="from 1 to 20"):
        plot.round_by_round(model, *TOY, [0])
    with pytest.raises(ValueError, match="At most 12"):
        plot.round_by_round(model, *TOY, range(1, 14))
    with pytest.raises(ValueError, match="n_rounds must be"):
        plot.decision_regions(model, *TOY, n_rounds=21)
    with pytest.raises(ValueError, match="needs a classifier"):
        plot.decision_regions(stagewise.GradientBoostingRegressor(n_estimators=1).fit(X, y), X, y)
    with pytest.raises(ValueError, match="2 to 10 classes"):
        plot.decision_regions(model.fit(X, np.arange(50) % 11), X, np.arange(50) % 11)


def test_the_test_error_beside_the_bounds():
    (X, y), (X_test, y_test) = classification(), classification(seed=1)
    model, counts = AdaBoostClassifier(n_estimators=9).fit(X, y), np.arange(300) % 3
    ax = plot.error_bounds(model, X_test, y_test, sample_weight=counts, ax=new_axes())
    curves = {line.get_label(): line.get_ydata() for line in ax.lines}
    shorter = AdaBoostClassifier(n_estimators=4).fit(X, y)
    assert curves["test error"][3] == pytest.approx(1 - shorter.score(X_test, y_test, counts))
    assert curves["training error"][3] == pytest.approx(1 - shorter.score(X, y))
    assert not error_bounds(model).vacuous.any()
    assert not ax.get_title("left")
    for alone in ({"X_test": X_test}, {"sample_weight": counts}):
        with pytest.raises(ValueError, match="both X_test and y_test"):
            plot.error_bounds(model, **alone)


def test_the_plot_says_when_the_bound_says_nothing():
    X, y = classification(n_classes=4)
    model = AdaBoostClassifier(n_estimators=12).fit(X, y)
    e, alpha = model.estimator_errors_, model.estimator_weights_
    bound = np.cumprod((1 - e) * np.exp(-alpha / 2) + e * np.exp(alpha / 2))
    assert_array_equal(error_bounds(model).vacuous, bound > 1)
    ax = plot.error_bounds(model, ax=new_axes())
    assert_allclose(ax.lines[1].get_ydata(), bound)
    assert "above 1 in rounds 1 to 12,\nso it says nothing" in ax.get_title("left")

    model.set_params(algorithm="real").fit(X, y)
    assert error_bounds(model).vacuous.all()
    assert "No bound holds" in plot.error_bounds(model, ax=new_axes()).get_title("left")


def test_the_example_gives_the_pages_figures_and_pictures(tmp_path, monkeypatch, capsys):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples/lecture.py")
    printed, page = capsys.readouterr().out, (ROOT / "docs/lecture.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\((\S+\.png)\)", page)) == {each.name for each in tmp_path.iterdir()}
    errors = re.findall(r"test error (\S+%)", printed)
    assert errors == re.findall(r"\d+\.\d%", page)

    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert_allclose(names["model"].estimator_errors_, [3 / 10, 3 / 14, 3 / 22])
    for weights in names["weights"]:
        assert " | ".join(f"{each:.3f}" for each in weights) in page
