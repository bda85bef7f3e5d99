"""Where scikit-learn implements the same algorithm, it is an oracle too."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import TEXTBOOK, classification, regression
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor

WEIGHTS = np.random.default_rng(1).uniform(1, 2, 250)


def assert_same_rounds(ours, theirs, X):
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, rtol=1e-6)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, rtol=1e-6)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(("n_classes", "depth", "rate"), [(2, 1, 1), (2, 2, 0.5), (4, 2, 1)])
def test_adaboost_with_gini(n_classes, depth, rate):
    X, y = classification(250, n_classes=n_classes)
    shared = {"n_estimators": 15, "learning_rate": rate}
    ours = AdaBoostClassifier(max_depth=depth, criterion="gini", **shared)
    theirs = ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), **shared)
    assert_same_rounds(ours.fit(X, y, WEIGHTS), theirs.fit(X, y, WEIGHTS), X)


@pytest.mark.parametrize("estimator", [GaussianNB(), LogisticRegression(C=100, tol=1e-10)])
def test_adaboost_over_another_classifier(estimator):
    X, y = classification(250, n_classes=3)
    y = np.array(["a", "b", "c"])[y]
    ours = AdaBoostClassifier(estimator, n_estimators=3).fit(X, y)
    assert_same_rounds(ours, ensemble.AdaBoostClassifier(estimator, n_estimators=3).fit(X, y), X)
    assert len(ours.estimators_) == 3


@pytest.mark.parametrize("n_classes", [2, 4])
def test_textbook_deviance_with_a_tree_per_class(n_classes):
    X, y = classification(250, n_classes=n_classes)
    shared = {"n_estimators": 6, "max_depth": 2, "learning_rate": 0.5, "init": "zero"}
    ours = GradientBoostingClassifier(multiclass="per_class", **TEXTBOOK | shared)
    theirs = ensemble.GradientBoostingClassifier(**shared)
    expected = theirs.fit(X, y, WEIGHTS).predict_proba(X)
    assert_allclose(ours.fit(X, y, WEIGHTS).predict_proba(X), expected, atol=1e-9)


def test_squared_error_grown_best_first():
    X, y = regression(250)
    shared = {"n_estimators": 8, "max_depth": None, "max_leaf_nodes": 9, "learning_rate": 0.3}
    ours = GradientBoostingRegressor(**TEXTBOOK | shared | {"init": "prior"}).fit(X, y)
    theirs = ensemble.GradientBoostingRegressor(**shared).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.01)
