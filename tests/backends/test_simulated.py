"""Tiny fits with a thread for each of the GPU's, against the processor's."""

import copy

import golden
import numpy as np
import pytest
import stand_ins
from numpy.testing import assert_array_equal

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor

TINY = {"n_estimators": 2, "max_depth": 2, "max_bins": 8, "n_jobs": 1}
FITS = {
    "samme": (AdaBoostClassifier(min_samples_leaf=2, **TINY), 3),
    "binary": (GradientBoostingClassifier(subsample=0.7, categorical_features=[3], **TINY), 2),
    "softmax": (GradientBoostingClassifier(**TINY), 3),
    "huber": (GradientBoostingRegressor(loss="huber", init="zero", **TINY), 0),
}


@pytest.mark.parametrize(("estimator", "n_classes"), FITS.values(), ids=FITS)
def test_a_tiny_fit_gives_the_processors_model(estimator, n_classes):
    rows = golden.table(50, n_classes, weights=True)
    rows["X"] = np.ascontiguousarray(rows["X"][:, :5])
    predict = getattr(estimator, "predict_proba", estimator.predict)
    expected = (
        golden.fingerprint(estimator.set_params(device="cpu").fit(**rows)),
        predict(rows["X"]),
    )
    with stand_ins.simulated():
        assert golden.fingerprint(estimator.set_params(device="cuda").fit(**rows)) == expected[0]
        assert_array_equal(predict(stand_ins.OnGpu(rows["X"])), expected[1])


def test_a_refit_and_its_metrics_are_the_processors():
    X, y = golden.table(30, 2).values()
    model = GradientBoostingClassifier(**TINY, metrics="log_loss").fit(X[:, :3].copy(), y)
    expected = copy.copy(model).refit(X[:, 3:6].copy(), y)
    with stand_ins.simulated():
        model.set_params(device="cuda").refit(X[:, 3:6].copy(), y)
    assert golden.fingerprint(model) == golden.fingerprint(expected)
    assert_array_equal(model.history_["train_log_loss"], expected.history_["train_log_loss"])
