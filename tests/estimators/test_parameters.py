import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, regression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.tree.rules import MAX_LEAVES


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AdaBoostClassifier(n_estimators=0), "n_estimators must be an integer of at least 1"),
        (AdaBoostClassifier(learning_rate=np.nan), "learning_rate must be"),
        (AdaBoostClassifier(max_bins=65_536), "max_bins must be an integer from 2 to 65,535"),
        (AdaBoostClassifier(max_leaf_nodes=MAX_LEAVES + 1), f"from 2 to {MAX_LEAVES:,} or None"),
        (AdaBoostClassifier(max_features=6), "X has 5 feature"),
        (AdaBoostClassifier(smoothing=0.1), "smoothing=0.1 would be ignored"),
        (AdaBoostClassifier(GaussianNB(), max_depth=3), "max_depth=3 would be ignored"),
        (AdaBoostClassifier(GaussianNB(), max_features=1), "max_features=1 would be ignored"),
        (AdaBoostClassifier(KNeighborsClassifier()), "takes sample_weight"),
        (AdaBoostClassifier(criterion="exponential"), "needs two classes"),
        (AdaBoostClassifier(class_weight={"x": 2}), "class_weight names 'x'"),
        (GradientBoostingClassifier(loss="exponential", l2_regularization=1), "would be ignored"),
        (GradientBoostingClassifier(scoring="auc"), "scoring='auc'"),
        (GradientBoostingRegressor(subsample=0), "subsample must be"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*classification(n_classes=3))


def test_a_constructor_takes_only_its_own_parameters_by_name():
    assert AdaBoostClassifier("weak").estimator == "weak"
    with pytest.raises(TypeError, match="positional"):
        GradientBoostingRegressor("huber")
    with pytest.raises(TypeError, match="class_weight"):
        GradientBoostingRegressor(class_weight="balanced")


def test_an_estimator_is_no_dataclass():
    """Dask would hash and copy it by its parameters, and so lose what was fitted."""
    assert not dataclasses.is_dataclass(GradientBoostingRegressor())


@pytest.mark.parametrize("kind", [AdaBoostClassifier, GradientBoostingClassifier])
def test_class_weights_multiply_the_loss(kind):
    X, y = classification(200, n_classes=3)
    by_class = kind(n_estimators=10, class_weight={0: 5, 2: 2}).fit(X, y)
    by_row = kind(n_estimators=10).fit(X, y, np.array([5, 1, 2])[y])
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X))


def test_balanced_class_weights_even_out_the_prior():
    model = GradientBoostingClassifier(n_estimators=1, class_weight="balanced")
    assert_allclose(model.fit(np.zeros((10, 1)), np.arange(10) < 2).predict_proba([[0]]), 0.5)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [0, 2], [-1.0, 1.0]])
def test_labels_keep_their_type(labels):
    X, y = classification()
    y = np.array(labels)[y]
    model = AdaBoostClassifier(max_depth=4).fit(X, y)
    assert model.predict(X).dtype == y.dtype
    assert_array_equal(model.predict(X), y)


def leaf_sizes(**parameters):
    X, y = regression(2000)
    leaves = GradientBoostingRegressor(n_estimators=3, **parameters).fit(X, y).apply(X)
    return [np.bincount(each) for each in leaves.T]


def test_limits_on_the_tree():
    assert [len(sizes) for sizes in leaf_sizes(max_depth=3)] == [8] * 3
    assert [len(sizes) for sizes in leaf_sizes(max_leaf_nodes=300)] == [300] * 3
    assert all(sizes.min() >= 50 for sizes in leaf_sizes(max_depth=None, min_samples_leaf=50))
    assert all(
        len(sizes) == 2000
        for sizes in leaf_sizes(max_depth=None, max_bins=2000, l2_regularization=0)
    )


def test_sampling_follows_the_seed():
    X, y = regression()

    def predict(**parameters):
        return GradientBoostingRegressor(n_estimators=5, **parameters).fit(X, y).predict(X)

    for sampling in ({"subsample": 0.5}, {"max_features": "sqrt"}):
        assert_array_equal(predict(**sampling), predict(**sampling, random_state=0))
        assert (predict(**sampling) != predict(**sampling, random_state=1)).any()


def test_one_feature_per_node_is_drawn_evenly():
    model = GradientBoostingRegressor(n_estimators=1000, max_depth=1, max_features=1)
    features = model.fit(*regression())._fitted.result.model.splits["feature"]
    assert_allclose(np.bincount(features), 200, atol=50)


def test_importances_find_the_signal():
    importances = (
        GradientBoostingRegressor(n_estimators=30).fit(*regression(2000)).feature_importances_
    )
    assert importances.sum() == pytest.approx(1)
    assert importances[[2, 3]].max() < importances[[0, 1, 4]].min() / 5


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostClassifier(n_estimators=7, max_depth=2),
        AdaBoostClassifier(GaussianNB(), n_estimators=3),
        GradientBoostingClassifier(n_estimators=7, multiclass="shared"),
        GradientBoostingClassifier(n_estimators=7, multiclass="per_class"),
    ],
)
def test_each_stage_is_the_model_of_that_many_rounds(model):
    X, y = classification(n_classes=3)
    model.fit(X, y)
    names = ("predict", "predict_proba", "decision_function")
    stages = {name: list(getattr(model, f"staged_{name}")(X)) for name in names}
    assert_allclose(model.decision_function(X).sum(axis=1), 0, atol=1e-12)
    model.set_params(n_estimators=2).fit(X, y)
    for name in names:
        assert_array_equal(stages[name][1], getattr(model, name)(X))
