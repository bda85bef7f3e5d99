"""After `stagewise warmup`, an ordinary fit compiles nothing."""

import multiprocessing
import subprocess
import sys
from unittest import mock

import pytest
from samples import classification, customers, regression

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.cli.warmup import warm_up
from stagewise.runtime.cache import KernelCache


def fit_and_use(parameters):
    frame, signal = customers()
    for estimator, X, y in [
        (GradientBoostingClassifier, frame, signal > 0),
        (GradientBoostingClassifier, *classification(n_classes=3)),
        (GradientBoostingRegressor, *regression()),
        (AdaBoostClassifier, *classification()),
    ]:
        model = estimator(**parameters).fit(X, y)
        for rows in (X, X[:1]):
            getattr(model, "predict_proba", model.predict)(rows)
        model.shap_values(X[:40])


def kernels_asked_for(action, *arguments):
    """Each kernel that was not yet in memory, and whether it was on disk."""
    asked, load = [], KernelCache.load

    def note(cache, signature, processor):
        code = load(cache, signature, processor)
        asked.append((f"{cache._function.__name__}{signature}", code is not None))
        return code

    with mock.patch.object(KernelCache, "load", note):
        action(*arguments)
    return dict(asked)


@pytest.fixture(scope="module")
def warm_process():
    """A new process that has loaded the kernels of the warm-up, and no others.

    What is on disk would prove nothing, since other tests put kernels there too.
    """
    command = [sys.executable, "-m", "stagewise", "warmup"]
    assert "100%" in subprocess.run(command, capture_output=True, encoding="utf-8").stderr
    with multiprocessing.get_context("spawn").Pool(1) as process:
        assert set(process.apply(kernels_asked_for, [warm_up]).values()) == {True}
        yield process


@pytest.mark.parametrize("parameters", [{"n_estimators": 5}, {}], ids=["plain", "default"])
def test_a_later_fit_needs_no_other_kernel(warm_process, parameters):
    assert warm_process.apply(kernels_asked_for, [fit_and_use, parameters]) == {}
