"""The default fit: trials, and the mean of several runs."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, customers, regression
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.runtime.team import Team


def test_defaults_beat_a_plain_run():
    X_test, y_test = regression(3000, seed=1)
    default, plain = (
        GradientBoostingRegressor(n_estimators=each).fit(*regression(1500))
        for each in ("auto", 100)
    )
    excess = [np.mean((each.predict(X_test) - y_test) ** 2) - 0.25 for each in (default, plain)]
    assert excess[0] < 0.8 * excess[1]  # over the noise's variance


def test_one_model_whatever_the_threads():
    frame, signal = customers(1500)
    first, *others = (
        GradientBoostingClassifier(n_jobs=n).fit(frame, signal > 0).predict_proba(frame)
        for n in (1, 2, 7)
    )
    assert_array_equal(others, [first] * 2)


def test_runs_that_each_have_two_threads_give_the_same_model():
    frame, signal = customers(3000)  # enough rows for a run to share them out
    alone = GradientBoostingRegressor(n_jobs=1).fit(frame, signal)
    with mock.patch.object(Team, "__init__", autospec=True, side_effect=Team.__init__) as made:
        shared = GradientBoostingRegressor(n_jobs=8).fit(frame, signal)
    sizes = [call.args[0].size for call in made.call_args_list]
    assert [size for size in sizes if size > 1][-4:] == [2] * 4  # the runs come after the trials
    assert_array_equal(shared.predict(frame), alone.predict(frame))


def test_rounds_are_what_callbacks_history_and_stages_count():
    X, y = classification(500, n_classes=3)
    states = []
    model = GradientBoostingClassifier().fit(X, y, callbacks=[states.append])
    assert [state.round for state in states] == list(model.history_["round"])
    assert model.n_estimators_ == np.argmin(model.history_["validation_loss"]) + 1
    stages = list(model.staged_predict_proba(X))
    assert len(stages) == model.n_estimators_
    assert_array_equal(stages[-1], model.predict_proba(X))


def test_params_shows_the_choices_and_obeys_the_user():
    X, y = regression()
    model = GradientBoostingRegressor(max_depth=2, learning_rate=0.07).fit(X, y)
    still_open = {name for name, value in model.params_.items() if value == "auto"}
    assert still_open - {"feature_pairs"} == {"huber_delta", "n_runs", "validation_split"}
    assert ("feature_pairs" in still_open) == ("pairs" in model.columns_["features"].explode())
    assert (model.params_["max_depth"], model.params_["learning_rate"]) == (2, 0.07)
    assert model.dump_trees()["depth"].max() == 2
    assert GradientBoostingRegressor(**model.params_).fit(X, y).score(X, y) > 0.5


def test_with_validation_rows_the_model_is_the_one_that_was_scored():
    X_val, y_val = classification(seed=1)
    model = GradientBoostingClassifier().fit(*classification(), X_val=X_val, y_val=y_val)
    assert log_loss(y_val, model.predict_proba(X_val)) == pytest.approx(
        model.history_["validation_loss"].min()
    )


@pytest.mark.parametrize("split", ["auto", GroupKFold(4)])
def test_groups_are_not_learnt_by_heart(split):
    random = np.random.default_rng(0)
    groups = np.arange(2000) % 100
    X, y = random.normal(size=(100, 4))[groups], random.integers(0, 2, 100)[groups]
    X += random.normal(0, 1e-3, X.shape)  # exact copies would be found without groups
    model = GradientBoostingClassifier(validation_split=split).fit(X, y, groups=groups)
    assert model.history_["validation_loss"].min() > 0.55
    assert GradientBoostingClassifier().fit(X, y).history_["validation_loss"].min() < 0.1


def test_rows_in_time_order_all_reach_the_model():
    time = np.arange(1000.0)
    X, y = np.c_[time, np.sin(time)], 3 * np.sin(time) + (time > 950)
    model = GradientBoostingRegressor(validation_split="last").fit(X, y)
    assert model.history_["validation_loss"].min() > 0.1
    assert np.mean((model.predict(X) - y)[-30:]) > -0.3


@pytest.mark.parametrize("scale", [1e-30, 1e40])
def test_the_targets_scale_does_not_matter(scale):
    X, y = regression()
    scale = 2.0 ** np.round(np.log2(scale))
    expected = GradientBoostingRegressor().fit(X, y).predict(X)
    assert_allclose(GradientBoostingRegressor().fit(X, y * scale).predict(X) / scale, expected)


@pytest.mark.parametrize("n_rows", [2, 10, 15, 16, 100])
def test_tiny_tables(n_rows):
    y = np.arange(n_rows) % 2
    assert GradientBoostingClassifier().fit(y[:, None], y).score(y[:, None], y) == 1


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "poisson"])
def test_constant_targets_and_constant_columns(loss):
    X, y = regression()
    assert_allclose(GradientBoostingRegressor(loss=loss).fit(X, np.full(300, 7)).predict(X), 7)
    assert np.ptp(GradientBoostingRegressor(loss=loss).fit(X * 0, np.abs(y)).predict(X)) == 0


def test_few_heavy_rows_and_a_single_group():
    X, y = classification()
    assert_allclose(
        GradientBoostingRegressor().fit(X[:4], [0, 9, 9, 0], 100).predict(X[:4]),
        [0, 9, 9, 0],
        atol=0.01,
    )
    assert GradientBoostingRegressor().fit(X, y, groups=np.zeros(300)).score(X, y) > 0.5


def test_sparse_input_and_exponential_loss():
    X, y = classification(600, n_classes=3)
    dense, csr = (GradientBoostingClassifier().fit(each, y) for each in (X, sparse.csr_array(X)))
    assert_array_equal(dense.predict_proba(X), csr.predict_proba(sparse.csr_array(X)))
    assert GradientBoostingClassifier(loss="exponential").fit(X, y).score(X, y) > 0.7


def test_a_number_of_rounds_can_be_added_to_a_default_model():
    X, y = regression()
    model = GradientBoostingRegressor(warm_start=True).fit(X, y)
    before, n_rounds = model.predict(X), model.n_estimators_
    model.set_params(n_estimators=n_rounds + 5).fit(X, y)
    assert_array_equal(list(model.staged_predict(X))[n_rounds - 1], before)
    assert np.mean((model.predict(X) - y) ** 2) < np.mean((before - y) ** 2)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_log_link_takes_targets_in_any_units(loss):
    X, signal = regression()
    y, model = np.exp(signal / 3), GradientBoostingRegressor(loss=loss, n_estimators=20)
    assert_allclose(model.fit(X, y * 1e-9).predict(X) * 1e9, model.fit(X, y).predict(X))


@pytest.mark.filterwarnings("ignore:Only one class")
def test_a_score_that_some_folds_cannot_give():
    X, _ = regression()
    y = X[:, 0] >= np.sort(X[:, 0])[-3]
    assert np.isfinite(
        GradientBoostingClassifier(scoring="roc_auc").fit(X, y).history_["validation_score"]
    ).all()
    with pytest.raises(ValueError, match="scoring gave NaN"):
        GradientBoostingClassifier(scoring=lambda *_: np.nan).fit(X, y)


@pytest.mark.parametrize("n_estimators", ["auto", 5])
def test_a_table_without_a_usable_column_gives_a_constant(n_estimators):
    y, model = np.arange(300.0), GradientBoostingRegressor(n_estimators=n_estimators)
    for X in (sparse.csr_array((300, 4)), [{"id": f"u{row}"} for row in range(300)]):
        assert_allclose(model.fit(X, y).predict(X), y.mean(), rtol=0.01)
