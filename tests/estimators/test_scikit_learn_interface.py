import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import classification
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor


@parametrize_with_checks(
    [
        AdaBoostClassifier(),
        AdaBoostClassifier(algorithm="real", max_depth=2),
        GradientBoostingClassifier(),
        GradientBoostingClassifier(n_estimators=20, multiclass="per_class"),
        GradientBoostingRegressor(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [AdaBoostClassifier, GradientBoostingClassifier])
def test_in_a_pipeline_a_search_and_a_calibrator(kind):
    X, y = classification(400, n_classes=3)
    step = kind.__name__.lower()
    pipeline = make_pipeline(StandardScaler(), kind(n_estimators=30))
    search = GridSearchCV(pipeline, {f"{step}__max_depth": [1, 4]}, cv=3).fit(X, y)
    assert search.best_params_ == {f"{step}__max_depth": 4}
    calibrated = CalibratedClassifierCV(search.best_estimator_, cv=3).fit(X, y)
    assert calibrated.score(*classification(n_classes=3, seed=1)) > 0.6


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier(max_depth=2)])
def test_pickling(estimator):
    X, y = classification()
    model = AdaBoostClassifier(estimator).fit(X, y)
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert np.argmax(copy.feature_importances_) == np.argmax(model.feature_importances_)
