"""Every loss, offsets and constraints."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import STUMP, classification, regression
from scipy.optimize import minimize_scalar
from scipy.special import huber, softmax
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.backends.cpu.rows import CpuRows
from stagewise.data.dataset import Dataset
from stagewise.data.table import DenseTable
from stagewise.data.targets import Numbers
from stagewise.objectives import REGISTRY, names_for, objective_for
from stagewise.runtime.team import Team

X, SIGNAL = regression(500)
Y = np.exp(SIGNAL / 3)
WEIGHTS = np.random.default_rng(0).uniform(1, 3, len(Y))


def tweedie(power):
    return lambda y, p, w: mean_tweedie_deviance(y, p, sample_weight=w, power=power) / 2


LOSSES = [
    ({"loss": "squared_error"}, tweedie(0)),
    ({"loss": "absolute_error"}, lambda y, p, w: np.average(np.abs(y - p), weights=w)),
    (
        {"loss": "huber", "huber_delta": 0.2},
        lambda y, p, w: np.average(huber(0.2, y - p), weights=w),
    ),
    (
        {"loss": "quantile", "quantile": 0.8},
        lambda y, p, w: mean_pinball_loss(y, p, sample_weight=w, alpha=0.8),
    ),
    ({"loss": "log_cosh"}, lambda y, p, w: np.average(np.log(np.cosh(y - p)), weights=w)),
    ({"loss": "poisson"}, tweedie(1)),
    ({"loss": "gamma"}, tweedie(2)),
    ({"loss": "tweedie", "tweedie_power": 1.3}, tweedie(1.3)),
]
every_loss = pytest.mark.parametrize(
    ("parameters", "loss"), LOSSES, ids=[each["loss"] for each, _ in LOSSES]
)


def test_every_regression_loss_is_tested():
    with_two_scores = {"normal"}  # has tests of its own
    assert {each["loss"] for each, _ in LOSSES} == {*names_for("regression")} - with_two_scores


def minimiser(loss, y, weights):
    bounds, options = (y.min(), y.max()), {"xatol": 1e-10}
    return minimize_scalar(
        lambda c: loss(y, np.full(len(y), c), weights), bounds=bounds, options=options
    ).x


@every_loss
def test_the_first_score_is_the_best_constant(parameters, loss):
    model = GradientBoostingRegressor(n_estimators=1, learning_rate=1e-12, **parameters)
    assert_allclose(model.fit(X, Y, WEIGHTS).predict(X), minimiser(loss, Y, WEIGHTS), rtol=1e-6)


@every_loss
def test_the_gradient_is_the_slope_and_the_hessian_at_least_the_curvature(parameters, loss):
    objective, step = objective_for(parameters, 0), 1e-4
    for y, score in np.random.default_rng(0).uniform([0.1, -2], [4, 2], (20, 2)):
        data = Dataset(DenseTable((np.zeros((1, 1)),)), Numbers(np.array([y])))
        rows = CpuRows(data, None, 1, Team(1))
        rows.write_scores(score)
        below, at, above = (
            loss(data.target.values, objective.predict(np.array([[score + shift]])), None)
            for shift in (-step, 0, step)
        )
        assert objective.bind_gradients(rows)() == pytest.approx(at)
        found = rows._gradients.arrays
        assert found.gradients[0, 0] == pytest.approx((above - below) / (2 * step), rel=1e-5)
        assert found.hessians[0, 0] >= (above - 2 * at + below) / step**2 - 1e-5


@every_loss
def test_leaves_hold_the_minimiser_or_reach_it_in_steps(parameters, loss):
    n_rounds = 1 if REGISTRY[parameters["loss"]].exact_leaves else 30
    groups = np.digitize(SIGNAL, [-1, 0, 1])
    model = GradientBoostingRegressor(
        **STUMP | parameters | {"max_depth": 3, "n_estimators": n_rounds}
    ).fit(groups[:, None], Y, WEIGHTS)
    leaves, predicted = model.apply(groups[:, None])[:, 0], model.predict(groups[:, None])
    assert model.history_["train_loss"][-1] == pytest.approx(loss(Y, predicted, WEIGHTS))
    assert leaves.max() >= 1
    for rows in leaves == np.unique(leaves)[:, None]:
        assert_allclose(predicted[rows], minimiser(loss, Y[rows], WEIGHTS[rows]), rtol=1e-6)


@every_loss
@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_a_plain_run_learns_in_any_unit(parameters, loss, unit):
    y, settings = (
        unit * Y,
        {name: value for name, value in parameters.items() if name != "huber_delta"},
    )
    model = GradientBoostingRegressor(n_estimators=60, **settings).fit(X, y)
    assert model.history_["train_loss"][-1] < 0.4 * model.history_["train_loss"][0]


@every_loss
def test_defaults_learn_and_ignore_the_thread_count(parameters, loss):
    X, signal = regression(6000)
    y, ones = np.exp(signal / 3), np.ones(6000)
    one, three = (
        GradientBoostingRegressor(n_estimators=30, n_jobs=n, **parameters).fit(X, y).predict(X)
        for n in (1, 3)
    )
    assert_array_equal(one, three)
    assert loss(y, one, ones) < 0.6 * loss(y, ones * y.mean(), ones)


@every_loss
def test_an_offset_is_part_of_the_score(parameters, loss):
    offset = np.random.default_rng(1).normal(size=len(Y))
    logarithmic = REGISTRY[parameters["loss"]].log_link
    y = 2 * np.exp(offset) if logarithmic else 2 + offset
    model = GradientBoostingRegressor(n_estimators=2, **parameters)
    model.fit(X, y, offset=offset, X_val=X, y_val=y, offset_val=offset)
    assert_allclose(model.predict(X, offset=offset), y, atol=1e-7)
    assert_allclose(model.predict(X, offset=0), 2, atol=1e-7)
    assert model.history_["validation_loss"][-1] == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    ("loss", "n_classes"), [("log_loss", 2), ("log_loss", 3), ("exponential", 2)]
)
def test_a_classifier_goes_on_from_an_offset(loss, n_classes):
    X, y = classification(n_classes=n_classes)

    def fit(n_estimators, init="zero", **arguments):
        return GradientBoostingClassifier(loss=loss, n_estimators=n_estimators, init=init).fit(
            X, y, **arguments
        )

    offset = fit(3).decision_function(X)
    assert_allclose(fit(2, offset=offset).predict_proba(X, offset=offset), fit(5).predict_proba(X))
    shift = np.broadcast_to(
        np.arange(1.0, 4)[: offset.ndim**2 - (n_classes > 2)], (len(y), offset[0].size)
    ).squeeze()
    assert_allclose(
        fit(2, "prior", offset=shift).predict_proba(X, offset=shift),
        fit(2, "prior").predict_proba(X),
        atol=1e-6,
    )


def test_a_leaf_of_zero_counts_stays_finite():
    y = np.where(X[:, 0] > 0, 3.0, 0.0)
    predicted = (
        GradientBoostingRegressor(loss="poisson", **STUMP | {"max_bins": 500}).fit(X, y).predict(X)
    )
    assert (predicted > 0).all()
    assert_allclose(predicted, y, atol=1e-6)


def test_several_quantiles_cover_and_never_cross():
    X, y = regression(4000)
    model = GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.49, 0.5, 0.9]).fit(X, y)
    X, y = regression(4000, seed=1)
    assert model.score(X, y) > 0.5
    predicted = model.predict(X)
    assert (np.diff(predicted, axis=1) >= 0).all()
    assert_allclose((y[:, None] <= predicted).mean(axis=0), [0.1, 0.49, 0.5, 0.9], atol=0.05)


class Squared:
    def loss(self, y, scores):
        return (y - scores) ** 2 / 2

    def derivatives(self, y, scores):
        return scores - y, np.ones_like(y)


class Deviance:
    def loss(self, y, scores):
        return -np.log(softmax(scores, axis=1)[np.arange(len(y)), y])

    def derivatives(self, y, scores):
        p = softmax(scores, axis=1)
        return p - np.eye(p.shape[1])[y], p * (1 - p)


class Poisson:
    def loss(self, y, scores):
        return np.exp(scores) - y * scores

    def derivatives(self, y, scores):
        return np.exp(scores) - y, np.exp(scores)

    def inverse_link(self, scores):
        return np.exp(scores)


def test_custom_losses_match_the_built_in_ones():
    custom, built_in = (
        GradientBoostingRegressor(loss=loss, n_estimators=9).fit(X, Y, WEIGHTS)
        for loss in (Squared(), "squared_error")
    )
    assert_allclose(custom.predict(X), built_in.predict(X))
    features, y = classification(n_classes=3)
    custom, built_in = (
        GradientBoostingClassifier(loss=loss, n_estimators=9).fit(features, y)
        for loss in (Deviance(), "log_loss")
    )
    assert_allclose(custom.predict_proba(features), built_in.predict_proba(features), atol=1e-6)


def test_a_custom_link_finds_a_distant_constant():
    model = GradientBoostingRegressor(loss=Poisson(), n_estimators=1).fit(X * 0, Y * 1e4)
    assert_allclose(model.predict(X), 1e4 * Y.mean())


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"loss": "quantile", "n_estimators": 40},
        {"loss": "poisson", "max_leaf_nodes": 20, "n_estimators": 40},
    ],
)
def test_monotonic_constraints_hold_everywhere(parameters):
    model = GradientBoostingRegressor(monotonic_cst={0: 1, 4: -1}, **parameters).fit(X, Y)
    for column, direction in ((0, 1), (4, -1)):
        rows = np.repeat(X[:40, None], 50, axis=1)
        rows[:, :, column] = np.linspace(-3, 3, 50)
        steps = direction * np.diff(model.predict(rows.reshape(-1, 5)).reshape(40, 50))
        assert steps.min() >= -1e-12
    assert model.score(X, Y) > 0.3


@pytest.mark.parametrize(
    ("constraint", "allowed"),
    [
        ([[0, 1], [1, 2]], lambda used: used <= {0, 1} or used <= {1, 2} or used <= {3, 4}),
        ("pairwise", lambda used: len(used) <= 2),
        ("no_interactions", lambda used: len(used) == 1),
    ],
)
def test_branches_obey_interaction_constraints(constraint, allowed):
    model = GradientBoostingRegressor(interaction_cst=constraint, n_estimators=30, max_features=3)
    branches, used = [], {}
    for node in model.fit(X, Y).dump_trees().iter_rows(named=True):
        above = used[node["node"]] if node["node"] else set()
        if node["feature"] is None:
            branches.append(above)
        else:
            used[node["left"]] = used[node["right"]] = above | {int(node["feature"][1:])}
    assert all(map(allowed, branches))
    assert max(map(len, branches)) == (1 if constraint == "no_interactions" else 2)


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({"quantile": 0.3}, Y, "quantile=0.3 would be ignored"),
        ({"loss": "poisson", "huber_delta": 1}, Y, "huber_delta=1 would be ignored"),
        ({"loss": "poisson"}, -Y, "no negative"),
        ({"loss": "gamma"}, 0 * Y, "positive"),
        ({"loss": "quantile", "quantile": [0.9, 0.1]}, Y, "ascending"),
        (
            {"loss": "quantile", "quantile": [0.1, 0.9], "monotonic_cst": [1] * 5},
            Y,
            "not supported",
        ),
        ({"monotonic_cst": [1]}, Y, "each of 5 columns"),
        ({"interaction_cst": [["age"]]}, Y, "interaction_cst names 'age'"),
        ({"monotonic_cst": {0: 1}, "categorical_features": [0]}, Y, "categories have no order"),
    ],
)
def test_unsupported_combinations_are_named(parameters, y, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostingRegressor(**parameters).fit(X, y)
