import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import NEWTON, lifetimes, named, regression
from scipy.stats import logistic
from sklearn.model_selection import cross_val_score

from stagewise import GradientBoostingSurvival
from stagewise.diagnostics.metrics import evaluate

X, SIGNAL = regression(300)
Y = lifetimes(SIGNAL)
either_loss = pytest.mark.parametrize("loss", ["cox", "aft"])


def tied_problem(seed):
    X, signal = regression(90, 3, seed)
    y = lifetimes(signal, seed)
    y["time"] = np.ceil(4 * y.time)
    weights = np.random.default_rng(seed).uniform(1, 3, len(y))
    return X.round(1), y, (y.time.to_numpy(), y.event.to_numpy(float), weights)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_cox_equals_the_oracle(seed):
    X, y, known = tied_problem(seed)
    model = GradientBoostingSurvival(**NEWTON).fit(X, y, weights := known[2])

    def derivatives(f):
        return [each[:, None] for each in oracle.cox_derivatives(f[:, 0], *known)]

    f = oracle.newton_boosting(X, 0, derivatives, n_estimators=3, max_depth=2)[:, 0]
    assert_allclose(model.predict(X), f, atol=1e-9)
    loss = oracle.cox_loss(f, *known) / weights.sum()
    assert model.history_["train_loss"][-1] == pytest.approx(loss)
    assert evaluate(model, X, y, weights)[1].model == pytest.approx(loss)
    assert model.score(X, y, weights) == pytest.approx(oracle.concordance(model.predict(X), *known))


def test_an_event_without_weight_is_not_judged():
    model, weights = GradientBoostingSurvival(n_estimators=3).fit(X, Y), np.arange(300) % 2
    found, expected = evaluate(model, X, Y, weights), evaluate(model, X[1::2], Y[1::2])
    assert_allclose([each.model for each in found], [each.model for each in expected])


def test_the_oracles_gradient_is_that_of_its_loss():
    *_, known = tied_problem(0)
    f, steps = SIGNAL[:90], 1e-6 * np.eye(90)
    slopes = [oracle.cox_loss(f + h, *known) - oracle.cox_loss(f - h, *known) for h in steps]
    assert_allclose(oracle.cox_derivatives(f, *known)[0], np.divide(slopes, 2e-6), atol=1e-6)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_accelerated_failure_time_equals_the_oracle(seed):
    X, y, (times, events, weights) = tied_problem(seed)
    model = GradientBoostingSurvival(loss="aft", aft_scale=0.7, init="zero", **NEWTON)
    model.fit(X, y, weights)

    def losses(f):
        z = (np.log(times) + f[:, 0]) / 0.7
        return -(weights * np.where(events, logistic.logpdf(z), logistic.logsf(z)))[:, None]

    f = oracle.newton_boosting(
        X, 0, lambda f: oracle.by_differences(losses, f), n_estimators=3, max_depth=2
    )
    assert_allclose(model.predict(X), f[:, 0], atol=1e-5)
    assert model.history_["train_loss"][-1] == pytest.approx(losses(f).sum() / weights.sum(), 1e-5)
    assert_allclose(model.predict_survival(X, 2), logistic.sf((np.log(2) + f) / 0.7), atol=1e-5)


def test_the_curve_without_a_split_is_that_of_fleming_and_harrington():
    y = {"time": [1, 2, 2, 2, 5], "event": [1, 1, 1, 0, 0]}
    model = GradientBoostingSurvival(n_estimators=1).fit(np.zeros((5, 1)), y)
    hazards = [0, 1 / 5, 1 / 5, *[1 / 5 + 1 / 4 + 1 / 3] * 2]
    assert_allclose(model.predict_survival([[0]], [0, 1, 1.9, 2, 99]), [np.exp(-np.array(hazards))])


@either_loss
def test_the_default_finds_the_risks_and_the_curves(loss):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=4000), "ward": named(random.integers(0, 300, 4000))})
    signal = X.x + (X.ward.str.len() == 3)
    model = GradientBoostingSurvival(loss=loss).fit(X[:3000], lifetimes(signal)[:3000])
    assert np.corrcoef(model.predict(X[3000:]), signal[3000:])[0, 1] > 0.93
    truth = np.exp(-np.outer(np.exp(signal[3000:]), [0.2, 1]))
    assert np.abs(model.predict_survival(X[3000:], [0.2, 1]) - truth).mean() < 0.08


@either_loss
def test_the_unit_of_time_does_not_matter_and_zero_is_a_time(loss):
    y = Y.assign(time=Y.time.round(2))
    assert (y.time == 0).any()
    model = GradientBoostingSurvival(loss=loss, n_estimators=10)
    expected = model.fit(X, y).predict_survival(X, 0.5)
    found = model.fit(X, y.assign(time=y.time * 2**20)).predict_survival(X, 2**19)
    assert_allclose(found, expected, atol=1e-5)


def test_every_container_of_y_gives_the_same_model():
    structured = np.array([*zip(Y.event, Y.time, strict=True)], [("died", bool), ("days", float)])
    others = (structured, pl.from_pandas(Y), Y[["event", "time"]].astype(float), Y.to_dict("list"))
    model = GradientBoostingSurvival(n_estimators=3)
    expected = model.fit(X, Y).predict(X)
    for y in others:
        assert_array_equal(model.fit(X, y).predict(X), expected)
    assert cross_val_score(model, X, structured, cv=2).min() > 0.6


def test_early_stopping_can_watch_the_concordance():
    model = GradientBoostingSurvival(n_estimators=5, scoring="harrell_c")
    model.fit(X[:200], Y[:200], X_val=X[200:], y_val=Y[200:])
    assert model.history_["validation_score"].max() == pytest.approx(model.score(X[200:], Y[200:]))


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({}, Y.assign(time=Y.time - 1), "negative time"),
        ({}, Y.assign(time=Y.time.mask(Y.time > 1)), "time.*NaN"),
        ({}, Y.assign(event=False), "no event"),
        ({}, Y.assign(event=Y.event + 1), "An event in y is 2"),
        ({}, Y.rename(columns={"event": "censored"}), "'time' and 'event'"),
        ({}, Y.time, "'time' and 'event'"),
        ({}, Y.to_numpy(float), "no named columns"),
        ({"aft_scale": 1.0}, Y, "would be ignored"),
        ({"device": "cuda"}, Y, "cannot fit with loss='cox'"),
    ],
)
def test_bad_input_is_named(parameters, y, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostingSurvival(**parameters).fit(X, y)
