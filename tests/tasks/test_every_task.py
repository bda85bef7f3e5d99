"""What every kind of model must do, on a frame with strings, dates, gaps and weights."""

import pickle

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import customers, graded, lifetimes, multilabel, several
from sklearn.base import clone

from stagewise import (
    Checkpoint,
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
    GradientBoostingSurvival,
    load,
)
from stagewise.estimators.internal import fitted_model

FRAME, SIGNAL = customers(500)
FRAME["base"] = np.linspace(-0.1, 0.1, len(FRAME))
WEIGHTS = np.random.default_rng(0).choice([0, 1, 2.5], len(FRAME), p=[0.05, 0.5, 0.45])
GRADES, QUERIES = graded(SIGNAL)
TASKS = {
    "ranking": (GradientBoostingRanker(), {"y": GRADES, "groups": QUERIES}),
    "cox": (GradientBoostingSurvival(), {"y": lifetimes(SIGNAL)}),
    "aft": (GradientBoostingSurvival(loss="aft"), {"y": lifetimes(SIGNAL)}),
    "numbers": (GradientBoostingRegressor(), {"y": several(FRAME, SIGNAL)}),
    "labels": (GradientBoostingClassifier(), {"y": multilabel(FRAME, SIGNAL)}),
    "normal": (GradientBoostingRegressor(loss="normal"), {"y": SIGNAL}),
    "quantile": (GradientBoostingRegressor(loss="quantile", quantile=0.8), {"y": SIGNAL}),
}


@pytest.fixture(scope="module", params=TASKS)
def task(request):
    estimator, arguments = TASKS[request.param]
    estimator = clone(estimator).set_params(learning_rate=0.4, offset_column="base")
    arguments = arguments | {"X": FRAME, "sample_weight": WEIGHTS}
    return estimator.fit(**arguments), arguments


def outputs(model):
    found = [getattr(model, "predict_proba", model.predict)(FRAME)]
    if hasattr(model, "predict_survival"):
        found.append(model.predict_survival(FRAME, [0.1, 1]))
    if hasattr(model, "predict_interval"):
        found.append(model.predict_interval(FRAME))
    return found


def test_it_is_saved_whole(task, tmp_path):
    model, _ = task
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        for found, expected in zip(outputs(copy), outputs(model), strict=True):
            assert_array_equal(found, expected)


def test_threads_and_a_checkpoint_change_nothing(task, tmp_path):
    model, arguments = task
    stopped = clone(model).set_params(n_jobs=3)
    stopped.fit(**arguments, callbacks=[Checkpoint(tmp_path / "fit", 2), lambda at: at.round == 3])
    resumed = load(tmp_path / "fit").fit(**arguments)
    for found, expected in zip(outputs(resumed), outputs(model), strict=True):
        assert_array_equal(found, expected)


def test_a_warm_start_goes_on_as_one_run(task):
    model, arguments = task
    whole = clone(model).set_params(n_estimators=6).fit(**arguments)
    halves = clone(model).set_params(n_estimators=3, warm_start=True).fit(**arguments)
    assert_array_equal(
        halves.set_params(n_estimators=6).fit(**arguments).predict(FRAME), whole.predict(FRAME)
    )


def test_shap_values_sum_to_the_scores(task):
    model, _ = task
    scores = fitted_model(model).predict(FRAME[:40], None, 1)
    sums = model.expected_value_ + model.shap_values(FRAME[:40]).sum(axis=1)
    sizes = np.abs(scores).max(axis=0)
    assert_allclose(sums.reshape(scores.shape) / sizes, scores / sizes, atol=1e-9)


def test_onnx_agrees(task):
    model, arguments = task
    X = FRAME[["age", "spend", "base"]]
    model = clone(model).set_params(n_estimators=5).fit(**arguments | {"X": X})
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    values = session.run(None, {name: X[[name]].to_numpy() for name in X})
    found = dict(zip([each.name for each in session.get_outputs()], values, strict=True))
    expected = {"prediction": model.predict(X)}
    if hasattr(model, "predict_proba"):
        expected = {"label": model.predict(X), "probabilities": model.predict_proba(X)}
    if model.loss == "normal":
        expected["spread"] = model.predict_distribution(X).std()
    assert found.keys() == expected.keys()
    for name, own in expected.items():
        assert_allclose(found[name], own, rtol=1e-9, atol=1e-14, strict=True)
