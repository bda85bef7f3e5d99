"""Each loss is led by its own figure, beside a baseline that knows the offset."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from samples import regression
from scipy import optimize, special, stats
from sklearn import metrics

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
    GradientBoostingSurvival,
    plot,
)
from stagewise.diagnostics import decile_table, evaluate

PLAIN = {"n_estimators": 10, "learning_rate": 0.3, "max_depth": 2, "n_jobs": 1}
X, SIGNAL = regression(n_features=2)
RANDOM = np.random.default_rng(2)
OFFSET, WEIGHTS = RANDOM.normal(size=300), np.arange(300) % 4
Y = SIGNAL + OFFSET + RANDOM.normal(size=300)
COUNTS = RANDOM.poisson(np.exp(SIGNAL / 3 + OFFSET))


def figures(*arguments, **options):
    return {each.name: each[1:3] for each in evaluate(*arguments, **options)}


def least(loss):
    """Over one constant."""
    return optimize.minimize_scalar(loss, bounds=(-9, 9), options={"xatol": 1e-10}).fun


def mean(values):
    return np.average(values, weights=WEIGHTS)


class Quartic:
    def loss(self, y, scores):
        return (scores - y) ** 4

    def derivatives(self, y, scores):
        return 4 * (scores - y) ** 3, 12 * (scores - y) ** 2


@pytest.mark.parametrize("offset", [None, OFFSET], ids=["", "offset"])
@pytest.mark.parametrize(
    ("options", "name", "formula"),
    [
        ({}, "rmse", lambda e: mean(e**2) ** 0.5),
        ({"loss": "absolute_error"}, "mae", lambda e: mean(abs(e))),
        (
            {"loss": "huber", "huber_delta": 0.7},
            "huber_loss",
            lambda e: mean(np.where(abs(e) < 0.7, e**2 / 2, 0.7 * (abs(e) - 0.35))),
        ),
        ({"loss": "log_cosh"}, "log_cosh_loss", lambda e: mean(np.log(np.cosh(e)))),
        (
            {"loss": "quantile", "quantile": 0.8},
            "pinball_0.8",
            lambda e: metrics.mean_pinball_loss(e, 0 * e, alpha=0.8, sample_weight=WEIGHTS),
        ),
        ({"loss": Quartic()}, "custom_loss", lambda e: mean(e**4)),
    ],
)
def test_a_regressor_is_led_by_its_loss(options, name, formula, offset):
    model = GradientBoostingRegressor(**PLAIN, **options).fit(X, Y, offset=offset)
    first = evaluate(model, X, Y, WEIGHTS, offset)[0]
    rest = Y if offset is None else Y - offset
    assert first.name == name
    assert first.model == pytest.approx(formula(Y - model.predict(X, offset=offset)))
    assert first.baseline == pytest.approx(least(lambda c: formula(rest - c)))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_search_for_a_baseline_takes_any_unit(unit):
    def baseline(unit):
        model = GradientBoostingRegressor(loss="huber", huber_delta=unit, **PLAIN)
        return evaluate(model.fit(X, unit * Y), X, unit * Y)[0].baseline / unit**2

    assert baseline(unit) == pytest.approx(baseline(1))


def test_normal_loss_leads():
    model = GradientBoostingRegressor(loss="normal", **PLAIN).fit(X, Y, offset=OFFSET)
    first, rest = evaluate(model, X, Y, offset=OFFSET)[0], Y - OFFSET
    both = (
        model.predict_distribution(X, offset=OFFSET).logpdf(Y),
        stats.norm(*stats.norm.fit(rest)).logpdf(rest),
    )
    assert first.name == "normal_loss"
    assert_allclose(first[1:3], -np.mean(both, axis=1))


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_the_deviance_beside_that_of_the_exposure_alone(loss, power):
    y, exposure = COUNTS + (loss == "gamma"), np.exp(OFFSET)
    model = GradientBoostingRegressor(loss=loss, **PLAIN).fit(X, y, offset=OFFSET)
    found, predicted = figures(model, X, y, WEIGHTS, OFFSET), model.predict(X, offset=OFFSET)

    def deviance(means):
        return metrics.mean_tweedie_deviance(y, means, sample_weight=WEIGHTS, power=power)

    expected = deviance(predicted), least(lambda c: deviance(exposure * np.exp(c)))
    assert list(found)[:4] == [f"{loss}_deviance", "d2", "gini", "actual_over_expected"]
    for name, oracle in (("rmse", metrics.root_mean_squared_error), ("r2", metrics.r2_score)):
        assert found[name][0] == pytest.approx(oracle(y, predicted, sample_weight=WEIGHTS))
    least_mae = min(mean(np.abs(y - rate * exposure)) for rate in y / exposure)
    assert found["mae"] == pytest.approx((mean(np.abs(y - predicted)), least_mae))
    assert_allclose(found[f"{loss}_deviance"], expected)
    assert found["d2"][0] == pytest.approx(1 - expected[0] / expected[1])
    assert found["actual_over_expected"][0] == pytest.approx(mean(y) / mean(predicted))

    # Gini: how much more often a unit of the total outranks a unit of exposure than the reverse.
    rates, amounts, exposures = model.predict(X, offset=0), WEIGHTS * y, WEIGHTS * exposure
    gini = amounts @ np.sign(rates[:, None] - rates) @ exposures / amounts.sum() / exposures.sum()
    assert found["gini"] == pytest.approx((gini, 0))
    options = {"sample_weight": WEIGHTS, "offset": OFFSET, "ax": Figure().subplots()}
    curve = plot.lorenz_curve(model, X, y, **options).lines[0].get_xydata()
    assert 1 - 2 * metrics.auc(*curve.T) == pytest.approx(gini)


def test_an_offset_column_is_known_to_the_baseline_too():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "log_years": OFFSET})
    given = GradientBoostingRegressor(loss="poisson", **PLAIN).fit(X, COUNTS, offset=OFFSET)
    column = GradientBoostingRegressor(loss="poisson", offset_column="log_years", **PLAIN)
    found = figures(column.fit(frame, COUNTS), frame, COUNTS)
    assert_allclose([*found.values()], [*figures(given, X, COUNTS, offset=OFFSET).values()])
    assert list(figures(column, frame, 0 * COUNTS)) == ["poisson_deviance", "rmse", "mae"]


def test_deciles_have_equal_exposure_and_keep_equal_rates_together():
    model = GradientBoostingRegressor(loss="poisson", **PLAIN | {"max_depth": 4})
    model.fit(X, COUNTS, offset=OFFSET)
    options = {"sample_weight": WEIGHTS, "offset": OFFSET}
    rows = pd.DataFrame(
        {"exposure": np.exp(OFFSET), "actual": COUNTS, "expected": model.predict(X, offset=OFFSET)}
    ).mul(WEIGHTS, axis=0)
    by_rate = rows.groupby(model.predict(X, offset=0)).sum()
    middles = (by_rate.exposure.cumsum() - by_rate.exposure / 2) / by_rate.exposure.sum()
    expected = by_rate.groupby((5 * middles).clip(upper=4).astype(int)).sum()
    table = decile_table(model, X, COUNTS, 5, **options)
    assert_allclose(table.select(*rows).to_numpy(), expected)
    assert_allclose(table["actual_over_expected"], expected.actual / expected.expected)
    ax = plot.actual_against_expected(model, X, COUNTS, 5, **options, ax=Figure().subplots())
    assert_allclose([bar.get_height() for bar in ax.patches], expected.actual / expected.exposure)
    assert_allclose(ax.lines[0].get_ydata(), expected.expected / expected.exposure)

    stump = model.set_params(n_estimators=1, max_depth=1).fit(X, COUNTS, offset=OFFSET)
    assert len(decile_table(stump, X, COUNTS, offset=OFFSET)) == 2


@pytest.mark.parametrize(("loss", "scale"), [("log_loss", 1), ("exponential", 2)])
def test_a_classifier_s_baseline_knows_the_offset(loss, scale):
    y = Y > 1
    model = GradientBoostingClassifier(loss=loss, **PLAIN).fit(X, y, offset=OFFSET)
    found = figures(model, X, y, WEIGHTS, OFFSET)
    best = least(
        lambda c: metrics.log_loss(y, special.expit(scale * OFFSET + c), sample_weight=WEIGHTS)
    )
    assert found["log_loss"][1] == pytest.approx(best)
    area = metrics.roc_auc_score(y, OFFSET, sample_weight=WEIGHTS)
    assert found["roc_auc"][1] == pytest.approx(area)


def test_what_leads_a_classifier():
    class Logistic:
        def loss(self, y, scores):
            return np.logaddexp(0, scores) - y * scores

        def derivatives(self, y, scores):
            return special.expit(scores) - y, special.expit(scores) * special.expit(-scores)

    models = {
        "log_loss": GradientBoostingClassifier(**PLAIN),
        "accuracy": AdaBoostClassifier(n_estimators=3),
        "custom_loss": GradientBoostingClassifier(loss=Logistic(), **PLAIN),
    }
    for name, model in models.items():
        found = figures(model.fit(X, Y > 1), X, Y > 1)
        assert next(iter(found)) == name
    assert found["custom_loss"] == pytest.approx(found["log_loss"])


def test_the_baselines_of_the_other_tasks_know_the_offset():
    both, queries, grades = np.c_[Y, Y + X[:, 0]], np.arange(300) % 30, np.digitize(Y, [0, 2])
    model = GradientBoostingRegressor(**PLAIN).fit(X, both, offset=OFFSET)
    r2 = 1 - (both - OFFSET[:, None]).var(axis=0) / both.var(axis=0)
    assert figures(model, X, both, offset=OFFSET)["r2"][1] == pytest.approx(r2.mean())

    model = GradientBoostingClassifier(**PLAIN).fit(X, both > 0, offset=OFFSET)
    losses = [
        least(lambda c, y=y: metrics.log_loss(y, special.expit(OFFSET + c))) for y in (both > 0).T
    ]
    assert figures(model, X, both > 0, offset=OFFSET)["log_loss"][1] == pytest.approx(
        np.mean(losses)
    )

    model = GradientBoostingRanker(**PLAIN).fit(X, grades, groups=queries, offset=OFFSET)
    ndcg = metrics.ndcg_score(2.0 ** grades.reshape(10, 30).T - 1, OFFSET.reshape(10, 30).T)
    assert evaluate(model, X, grades, None, OFFSET, queries)[0].baseline == pytest.approx(ndcg)

    lives = {"time": np.exp(-Y), "event": np.ones(300)}
    model = GradientBoostingSurvival(loss="aft", **PLAIN).fit(X, lives, offset=OFFSET)
    found, rest = figures(model, X, lives, offset=OFFSET), OFFSET - Y
    assert found["harrell_c"][1] == pytest.approx((1 + stats.kendalltau(Y, OFFSET)[0]) / 2)
    best = stats.logistic(*stats.logistic.fit(rest))
    assert found["aft_loss"][1] == pytest.approx(-best.logpdf(rest).mean())


@pytest.mark.parametrize(
    ("function", "options", "arguments", "message"),
    [
        (decile_table, {"loss": "quantile"}, {}, "not of quantiles"),
        (decile_table, {}, {"n_groups": 0}, "n_groups must be"),
        (plot.lorenz_curve, {}, {}, "Poisson, Tweedie or gamma"),
        (evaluate, {}, {"positive": 1}, "needs a classifier"),
        (evaluate, {}, {"sample_weight": 0 * WEIGHTS}, "must hold a positive value"),
        (evaluate, {}, {"sample_weight": WEIGHTS - 1}, "negative"),
    ],
)
def test_what_has_no_meaning_is_refused(function, options, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(GradientBoostingRegressor(**PLAIN, **options).fit(X, Y), X, Y, **arguments)
