"""Early stopping, validation splits, callbacks and warm starts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, regression
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_absolute_error, roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.data.dataset import Dataset
from stagewise.data.holdout import hold_out
from stagewise.data.table import DenseTable
from stagewise.data.targets import Classes, Numbers

X, Y = classification(400)
X_VAL, Y_VAL = classification(200, seed=1)
VALIDATION = {"X_val": X_VAL, "y_val": Y_VAL}


def test_the_best_round_is_the_model():
    model = GradientBoostingClassifier(n_estimators=500, n_iter_no_change=7).fit(X, Y, **VALIDATION)
    losses = model.history_["validation_loss"]
    assert model.stop_reason_ == "early_stopping"
    assert model.n_estimators_ == np.argmin(losses) + 1 == len(losses) - 7
    assert log_loss(Y_VAL, model.predict_proba(X_VAL)) == pytest.approx(losses.min())
    plain = GradientBoostingClassifier(n_estimators=model.n_estimators_).fit(X, Y)
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))


def test_history_holds_the_weighted_losses_of_each_stage():
    weights, gaps = np.linspace(1, 3, 200), np.where(X_VAL > 1, np.nan, X_VAL)
    model = GradientBoostingClassifier(n_estimators=9, early_stopping=False, subsample=0.6)
    model.fit(X, Y, X_val=gaps, y_val=Y_VAL, sample_weight_val=weights)
    assert_array_equal(model.history_["round"], np.arange(1, 10))
    assert_allclose(
        model.history_["train_loss"], [log_loss(Y, p) for p in model.staged_predict_proba(X)]
    )
    expected = [log_loss(Y_VAL, p, sample_weight=weights) for p in model.staged_predict_proba(gaps)]
    assert_allclose(model.history_["validation_loss"], expected)


@pytest.mark.parametrize("kind", [AdaBoostClassifier, GradientBoostingClassifier])
@pytest.mark.parametrize(
    "scoring", ["roc_auc", lambda y, p, w: roc_auc_score(y, p, sample_weight=w)]
)
def test_stopping_on_any_metric(kind, scoring):
    model = kind(n_estimators=300, scoring=scoring, n_iter_no_change=5).fit(X, Y, **VALIDATION)
    best = model.history_["validation_score"].max()
    assert roc_auc_score(Y_VAL, model.decision_function(X_VAL)) == pytest.approx(best)


def test_stopping_a_regressor_by_a_named_scorer():
    X_val, y_val = regression(seed=1)
    model = GradientBoostingRegressor(n_estimators=300, scoring="neg_mean_absolute_error")
    model.fit(*regression(), X_val=X_val, y_val=y_val)
    best = model.history_["validation_score"].max()
    assert -mean_absolute_error(y_val, model.predict(X_val)) == pytest.approx(best)


def test_tol_ends_small_improvements():
    model = GradientBoostingClassifier(n_estimators=99, n_iter_no_change=3, tol=10)
    assert model.fit(X, Y, **VALIDATION).n_estimators_ == 4


@pytest.mark.parametrize("split", ["last", TimeSeriesSplit(3)])
def test_validating_on_the_last_rows(split):
    model = GradientBoostingClassifier(
        n_estimators=50, n_iter_no_change=5, validation_fraction=0.25
    )
    explicit = clone(model).fit(X[:300], Y[:300], X_val=X[300:], y_val=Y[300:])
    model.set_params(validation_split=split).fit(X, Y)
    assert_array_equal(model.predict_proba(X), explicit.predict_proba(X))


def test_a_random_split_is_stratified_and_keeps_lone_rows():
    labels = np.repeat([0, 1, 2], [900, 100, 1]).astype(np.uint16)
    _, validation = hold_out(
        Dataset(DenseTable((labels[:, None],)), Classes(labels, np.unique(labels))),
        "auto",
        0.2,
        seed=0,
    )
    assert_array_equal(np.bincount(labels[validation], minlength=3), [180, 20, 0])


def test_a_random_split_keeps_groups_whole():
    groups = np.arange(400) % 40
    training, validation = hold_out(
        Dataset(DenseTable((X,)), Numbers(Y.astype(float)), groups=groups), "auto", 0.2, 0
    )
    assert len(validation) == 80
    assert not set(groups[training]) & set(groups[validation])


def test_callbacks_see_each_round_and_can_stop():
    states = []
    model = AdaBoostClassifier().fit(
        X, Y, callbacks=[lambda state: state.round == 4, states.append]
    )
    assert (model.n_estimators_, model.stop_reason_) == (4, "callback")
    assert [state.train_loss for state in states] == list(model.history_["train_loss"])
    assert states[0].validation_loss is None


def test_a_failed_refit_keeps_the_earlier_model():
    model = GradientBoostingClassifier(n_estimators=5, warm_start=True).fit(X, Y)
    before = model.predict_proba(X)
    with pytest.raises(ZeroDivisionError):
        model.set_params(n_estimators=9).fit(
            X, Y, callbacks=[lambda state: 1 / (state.round - 8) > 9]
        )
    assert_array_equal(model.predict_proba(X), before)


def test_max_time_keeps_what_was_fitted():
    model = GradientBoostingClassifier(n_estimators=10**6, max_time=1e-9).fit(X, Y)
    assert (model.n_estimators_, model.stop_reason_) == (1, "max_time")


def test_verbose_draws_progress_on_standard_error(capsys):
    AdaBoostClassifier(n_estimators=5, verbose=True).fit(X, Y)
    printed = capsys.readouterr()
    assert "5/5" in printed.err
    assert not printed.out


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostClassifier(max_depth=2, subsample=0.7),
        AdaBoostClassifier(algorithm="real"),
        AdaBoostClassifier(GaussianNB(), learning_rate=0.2),
        GradientBoostingClassifier(subsample=0.5, max_features=2, multiclass="per_class"),
    ],
)
def test_a_warm_start_continues_bit_for_bit(model):
    X, y = classification(5000, n_classes=3)
    whole = clone(model).set_params(n_estimators=9).fit(X, y)
    model.set_params(n_estimators=4, warm_start=True).fit(X, y).set_params(n_estimators=9).fit(X, y)
    assert_array_equal(model.decision_function(X), whole.decision_function(X))
    assert_array_equal(model.history_["train_loss"], whole.history_["train_loss"])
    with pytest.raises(ValueError, match="at least the 9 rounds"):
        model.set_params(n_estimators=3).fit(X, y)
    with pytest.raises(ValueError, match="not a class of the fit that warm_start continues"):
        model.set_params(n_estimators=12).fit(X, y + 1)
