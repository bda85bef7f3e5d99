"""An offset is never dropped in silence."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"age": RANDOM.normal(size=2000)})
OFFSET = np.log(RANDOM.uniform(0.05, 1, 2000))
CLAIMS = RANDOM.poisson(np.exp(2 + X.age / 2 + OFFSET))


def poisson(**parameters):
    return GradientBoostingRegressor(**{"loss": "poisson", "n_estimators": 30} | parameters)


def test_a_model_that_was_fitted_with_an_offset_needs_one():
    model = pickle.loads(pickle.dumps(poisson().fit(X, CLAIMS, offset=OFFSET)))
    for call in (
        lambda: model.predict(X),
        lambda: model.predict(X.to_numpy()[:1]),
        lambda: model.staged_predict(X),
        lambda: model.score(X, CLAIMS),
        lambda: model.set_params(warm_start=True, n_estimators=40).fit(X, CLAIMS),
        lambda: cross_val_score(
            poisson(), X, CLAIMS, params={"offset": OFFSET}, error_score="raise"
        ),
    ):
        with pytest.raises(ValueError, match="an offset"):
            call()
    predicted = model.predict(X, offset=OFFSET)
    assert_allclose(model.predict(X, offset=0) * np.exp(OFFSET), predicted)
    assert model.score(X, CLAIMS, offset=OFFSET) == r2_score(CLAIMS, predicted)


def test_zero_will_do_for_any_number_of_classes():
    X, y = classification(n_classes=3)
    offset = np.random.default_rng(0).normal(size=(300, 3))
    model = GradientBoostingClassifier(n_estimators=5).fit(X, y, offset=offset)
    assert_array_equal(model.predict_proba(X, offset=0), model.predict_proba(X, offset=0 * offset))
    assert model.score(X, y, offset=offset) == np.mean(model.predict(X, offset=offset) == y)


@pytest.mark.parametrize("n_estimators", [30, "auto"])
def test_an_offset_column_travels_inside_x_and_is_no_feature(n_estimators):
    frame = X.assign(log_years=OFFSET)
    model = poisson(n_estimators=n_estimators, offset_column="log_years").fit(frame, CLAIMS)
    expected = poisson(n_estimators=n_estimators).fit(X, CLAIMS, offset=OFFSET)
    model, predicted = pickle.loads(pickle.dumps(model)), expected.predict(X, offset=OFFSET)
    assert_array_equal(model.predict(frame[["log_years", "age"]]), predicted)
    assert_array_equal(model.predict(frame.to_numpy()[:2]), predicted[:2])
    assert_array_equal(list(model.staged_predict(frame))[-1], predicted)
    assert model.feature_importances_[1] == 0
    assert cross_val_score(model, frame, CLAIMS, cv=2).min() > 0.6


@pytest.mark.parametrize(
    ("values", "column", "cause"),
    [
        (np.r_[np.nan, OFFSET[1:]], "o", "missing or infinite"),
        (np.where(OFFSET < -1, "short", "long"), "o", "must hold numbers"),
        (OFFSET, "p", "not a column"),
    ],
)
def test_a_bad_offset_column_is_named(values, column, cause):
    with pytest.raises(ValueError, match=f"offset_column.*{cause}"):
        poisson(offset_column=column).fit(X.assign(o=values), CLAIMS)
