"""`device="cuda"` gives the processor's model and predictions: on a GPU, or else in an emulator."""

import pickle
import subprocess
import sys

import dask.array
import golden
import numpy as np
import pandas as pd
import pytest
import stand_ins
from numba import cuda
from numpy.testing import assert_array_equal
from samples import classification, customers, regression
from scipy import sparse
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

from stagewise import AdaBoostClassifier as Ada
from stagewise import GradientBoostingClassifier as Classifier
from stagewise import GradientBoostingRegressor as Regressor
from stagewise import load
from stagewise.backends.cuda import bins, device, predicting
from stagewise.cli.main import app

HAS_GPU = device.is_available()
without_gpu = pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
ON_THE_HOST = ("sparse", "custom", "cox", "normal", "ranking")
SHORT = {"n_estimators": 3, "max_depth": 5}


def on_gpu(array):
    """A view of the same shape and strides, in a copy of the whole array that it is a view of."""
    if not HAS_GPU:
        return stand_ins.OnGpu(array)
    base = array if array.base is None else array.base
    whole = cuda.to_device(base.ravel("K"))
    start = whole.__cuda_array_interface__["data"][0] + array.ctypes.data - base.ctypes.data
    posing = stand_ins.OnGpu(array)
    posing.whole, posing.__cuda_array_interface__["data"] = whole, (start, False)
    return posing


def assert_same_model(estimator, X, y, **arguments):
    expected = clone(estimator).fit(X, y, **arguments)
    found = clone(estimator).set_params(device="cuda").fit(X, y, **arguments)
    assert golden.fingerprint(found) == golden.fingerprint(expected)
    return found, expected


@pytest.mark.usefixtures("n_rows")
@pytest.mark.parametrize("name", [n for n in golden.NAMES if not n.startswith(ON_THE_HOST)])
def test_the_pinned_models(name, monkeypatch):
    monkeypatch.setattr("stagewise.estimators.devices.CpuBackend", None)
    assert golden.fingerprint(golden.fit(name, device="cuda")) == golden.read_pinned()[name]


@pytest.mark.usefixtures("n_rows")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sampling_by_gradient(n_classes, monkeypatch):
    monkeypatch.setattr("stagewise.defaults.sizes._LONG", 100)
    monkeypatch.setattr("stagewise.defaults.sizes._WIDE", 1)
    monkeypatch.setattr("stagewise.defaults.sizes._SAMPLE_PER_ROOT", 5)
    estimator = Classifier(learning_rate=1.0, max_depth=2, n_runs=1)
    found, _ = assert_same_model(estimator, *classification(400, n_classes=n_classes))
    assert found.params_["subsample"] == 0.25


LARGE = {
    "deep": (Classifier(n_estimators=2, max_depth=11), 30, 2),
    "leaves": (Classifier(n_estimators=2, max_leaf_nodes=255, subsample=0.5), 30, 2),
    "wide": (Classifier(**SHORT, max_features=0.3), 130, 2),
    "many classes": (Classifier(**SHORT), 9, 20),
    "samme": (Ada(**SHORT, min_samples_leaf=3), 9, 20),
    "finest bins": (Regressor(**SHORT, max_bins=65_535), 3, 0),
    "log_cosh": (Regressor(**SHORT, loss="log_cosh"), 5, 0),
    "stopping": (
        Regressor(n_estimators=40, learning_rate=1, n_iter_no_change=2, scoring="r2"),
        5,
        0,
    ),
}


@pytest.mark.parametrize(("estimator", "n_features", "n_classes"), LARGE.values(), ids=LARGE)
def test_larger_fits_and_their_predictions(estimator, n_features, n_classes, n_rows):
    X, y = (
        classification(n_rows, n_features, n_classes)
        if n_classes
        else regression(2 * n_rows, n_features)
    )
    X[::9, 1] = np.nan
    found, expected = assert_same_model(estimator, X, y)
    for method in ("predict", "predict_proba", "decision_function")[: 3 if n_classes else 1]:
        assert_array_equal(getattr(found, method)(X), getattr(expected, method)(X))


def test_the_largest_sums_of_one_bin_do_not_overflow(n_rows):
    X = (np.arange(100 * min(n_rows, 200_000)) % 50 == 0)[:, None].astype(np.float32)
    estimator = Regressor(n_estimators=1, init="zero", max_depth=1)
    assert_same_model(estimator, X, np.where(X[:, 0], 0.9, -1.0) * (1 - 2**-30))


def test_a_frame_with_validation_rows_and_an_offset(n_rows):
    X, y = customers(n_rows)
    estimator = Regressor(**SHORT, offset_column="age")
    found, expected = assert_same_model(estimator, X, y + X.age, X_val=X[:500], y_val=y[:500])
    assert_array_equal(found.predict(X), expected.predict(X))


@pytest.mark.parametrize("order", "CF")
def test_rows_travel_in_several_chunks(order, n_rows, monkeypatch):
    X, y = regression(n_rows)
    monkeypatch.setattr(bins, "_VALUES_PER_COPY", X.size // 4 - 7)
    monkeypatch.setattr(bins, "_VALUES_PER_THREAD", 100)
    assert_same_model(Regressor(**SHORT, n_jobs=3), np.asarray(X, np.float32, order), y)


def test_a_warm_start_may_change_the_device(n_rows):
    X, y = classification(n_rows, n_classes=3)
    model = Classifier(n_estimators=2, multiclass="per_class", warm_start=True).fit(X, y)
    model.set_params(n_estimators=4, device="cuda").fit(X, y)
    whole = Classifier(n_estimators=4, multiclass="per_class").fit(X, y)
    assert_array_equal(model.predict_proba(X), whole.predict_proba(X))


VIEWS = {
    "by row": lambda X: X,
    "by column": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "strided": lambda X: X[::-2, 1::2],
    "integers": lambda X: (4 * X).astype(np.int32),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_an_array_on_the_gpu_is_read_in_place(view, n_rows):
    X, y = classification(n_rows, 8)
    X, y = view(X), y[: len(view(X))].copy()
    weights, estimator = 1.0 + y, Classifier(**SHORT, n_iter_no_change=2)
    expected = clone(estimator).fit(X, y, weights)
    found = estimator.set_params(device="cuda").fit(on_gpu(X), on_gpu(y), on_gpu(weights))
    assert golden.fingerprint(found) == golden.fingerprint(expected)
    assert_array_equal(found.predict_proba(on_gpu(X)), expected.predict_proba(X))
    assert found.score(on_gpu(X), on_gpu(y)) == expected.score(X, y)
    assert_array_equal(found.shap_values(on_gpu(X[:30].copy())), expected.shap_values(X[:30]))


def test_only_a_sample_of_such_an_array_comes_to_the_host(n_rows, monkeypatch):
    X, y = regression(max(n_rows, 400_000), 6)
    sizes, download = [], device.download

    def noting(array, *shape, **options):
        sizes.append(np.prod(shape) if array.dtype == np.float32 else 0)
        return download(array, *shape, **options)

    monkeypatch.setattr(device, "download", noting)
    X = on_gpu(X.astype(np.float32))
    Regressor(n_estimators=1, device="cuda").fit(X, y).predict(X)
    assert 65_536 * 6 <= sum(sizes) < 66_000 * 6


@pytest.mark.usefixtures("n_rows")
def test_a_default_fit_of_such_an_array_with_a_category():
    rows = golden.table(golden.SMALL)
    expected = Regressor(categorical_features=[3]).fit(**rows)
    found = clone(expected).set_params(device="cuda").fit(on_gpu(rows["X"]), rows["y"])
    assert_array_equal(found.predict(on_gpu(rows["X"])), expected.predict(rows["X"]))


def test_only_large_batches_go_to_the_gpu(n_rows, monkeypatch):
    X, y = regression(n_rows)
    model, calls, predict = Regressor(**SHORT, device="cuda").fit(X, y), [], predicting.predict
    monkeypatch.setattr(predicting, "predict", lambda *given: calls.append(1) or predict(*given))
    assert_array_equal(model.predict(X[:100]), model.predict(X)[:100])
    model.set_params(device="cpu").predict(X)
    assert len(calls) == 1


def test_a_model_from_a_gpu_opens_without_one(n_rows, tmp_path):
    X, y = regression(20_000)
    model = Regressor(**SHORT, device="cuda").fit(X, y)
    model.save(tmp_path / "model")
    (tmp_path / "rest").write_bytes(pickle.dumps((model, X, model.predict(X))))
    program = """
import pickle, sys
sys.modules["numba_cuda"] = None
import stagewise
model, X, expected = pickle.load(open("rest", "rb"))
assert (model.predict(X) == expected).all()
assert (stagewise.load("model").predict(X) == expected).all()
model.fit(X, expected)
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stderr.splitlines()[-1].startswith("ImportError: A GPU needs numba-cuda")


def test_the_command_line(n_rows, tmp_path):
    X, y = regression(2000)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    models = []
    for name in ("cpu", "cuda"):
        options = f"--target y --n-estimators 3 --device {name} --model {tmp_path / name}"
        assert CliRunner().invoke(app, f"train {tmp_path / 't.csv'} {options}").exit_code == 0
        models.append(load(tmp_path / name))
    assert models[1].device == "cuda"
    assert golden.fingerprint(models[0]) == golden.fingerprint(models[1])


X, Y = classification()


@pytest.mark.parametrize(
    ("estimator", "arguments", "named"),
    [
        (Classifier(), {"X": sparse.csr_array(X)}, "a sparse matrix"),
        (Classifier(), {"X_val": sparse.csr_array(X), "y_val": Y}, "a sparse matrix"),
        (Classifier(), {"X": dask.array.from_array(X)}, "a Dask collection"),
        (Regressor(loss=golden.Cauchy()), {}, "a custom loss"),
        (Ada(DecisionTreeClassifier()), {}, "an estimator="),
    ],
)
def test_what_the_gpu_cannot_do_is_refused_by_name(estimator, arguments, named):
    with pytest.raises(ValueError, match=f"device='cuda' cannot fit with {named}"):
        estimator.set_params(device="cuda").fit(**{"X": X, "y": Y} | arguments)


@pytest.mark.usefixtures("n_rows")
@pytest.mark.parametrize(
    ("array", "message"),
    [
        (X.astype(np.float16), "not of type float16"),
        (X[:, 0].copy(), "two dimensions"),
        (X[:0], "shape"),
    ],
)
def test_an_unusable_array_on_the_gpu_is_named(array, message):
    with pytest.raises(ValueError, match=message):
        Classifier(device="cuda").fit(stand_ins.OnGpu(array), Y)


@without_gpu
def test_no_gpu_is_one_clear_error():
    X, y = regression(20_000)
    model = Regressor(**SHORT).fit(X, y)
    expected = model.predict(X)
    with pytest.raises(OSError, match="needs an NVIDIA GPU and its driver: CUDA driver"):
        model.set_params(device="cuda").fit(X, -y)
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("n_allowed", [0, 5, 25])
def test_too_little_memory_leaves_the_estimator_as_it_was(n_allowed, n_rows, monkeypatch):
    model = Classifier(**SHORT, device="cuda").fit(X, Y)
    expected, allocate, allowed = model.predict_proba(X), device.cuda.device_array, [n_allowed]

    def run_out(*arguments):
        allowed[0] -= 1
        if allowed[0] < 0:
            raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY: out of memory")
        return allocate(*arguments)

    monkeypatch.setattr(device.cuda, "device_array", run_out)
    with pytest.raises(MemoryError, match="The GPU lacks memory"):
        model.fit(X, 1 - Y)
    assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
def test_the_driver_words_a_lack_of_memory_as_expected():
    with pytest.raises(MemoryError, match="The GPU lacks memory"):
        device.empty(2**42, np.uint8)


@pytest.mark.parametrize("n_launches", [1, 20, 33])
def test_ctrl_c_between_launches_leaves_the_gpu_fit_for_use(n_launches, n_rows, monkeypatch):
    model = Classifier(**SHORT, device="cuda").fit(X, Y)
    expected, launch, left = golden.fingerprint(model), device.Kernel.__call__, [n_launches]

    def interrupted(*arguments, **options):
        launch(*arguments, **options)
        left[0] -= 1
        if not left[0]:
            raise KeyboardInterrupt

    monkeypatch.setattr(device.Kernel, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, 1 - Y)
    assert golden.fingerprint(model) == expected == golden.fingerprint(model.fit(X, Y))
