import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import STUMP, classification, customers, regression

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor


def check(model, X):
    graph = model.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    feeds = (
        {"X": X}
        if isinstance(X, np.ndarray)
        else {
            each.name: as_input(X[name], each.type)
            for name, each in zip(X, session.get_inputs(), strict=True)
        }
    )
    found = dict(
        zip([each.name for each in session.get_outputs()], session.run(None, feeds), strict=True)
    )
    if "label" in found:
        assert_allclose(found["probabilities"], model.predict_proba(X), atol=1e-10)
        assert_array_equal(found["label"], model.predict(X))
    else:
        assert_allclose(found["prediction"], model.predict(X), atol=1e-10, strict=True)


def as_input(column, kind):
    if kind == "tensor(string)":
        return column.fillna("").to_numpy(object)[:, None]
    if column.dtype.kind == "M":
        column = (column - np.datetime64(0, "s")).dt.total_seconds()
    return column.to_numpy(float)[:, None]


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (AdaBoostClassifier(), lambda signal: signal > 0),
        (AdaBoostClassifier(max_depth=3), lambda signal: np.digitize(signal, [0, 1])),
        (
            GradientBoostingClassifier(),
            lambda signal: np.array(["a", "b", "ü"])[np.digitize(signal, [0, 1])],
        ),
        (GradientBoostingClassifier(multiclass="per_class", n_estimators=9), np.rint),
        (GradientBoostingRegressor(), lambda signal: signal),
        (GradientBoostingRegressor(n_estimators=2), lambda signal: signal * 0),
        (GradientBoostingRegressor(loss="gamma", n_estimators=9), np.exp),
        (GradientBoostingRegressor(loss="quantile", quantile=[0.4, 0.5], n_estimators=40), np.abs),
    ],
)
def test_frames_with_gaps_and_unseen_categories(model, target):
    frame, signal = customers()
    model.fit(frame.rename(columns={"age": "label"}), target(signal))
    frame = customers(seed=1)[0].rename(columns={"age": "label"})
    frame.loc[::7, ["label", "zip", "joined"]] = np.nan, "new", None
    check(model, frame)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_with_pairs_codes_and_infinities(dtype):
    X, y = regression(1500)
    X[:, 2] = np.rint(X[:, 2])
    model = GradientBoostingRegressor(categorical_features=[2]).fit(X.astype(dtype), y + X[:, 2])
    assert model.dump_trees()["feature"].str.contains("×").any()
    X[::5, 0], X[::7, 1], X[::9, 2], X[::11, 2] = np.nan, np.inf, 99, np.nan
    check(model, X.astype(dtype))


def test_float32_neighbours_of_a_threshold():
    X = np.array([[0.3], [np.nextafter(np.float32(0.3), np.float32(1))]], np.float32)
    check(GradientBoostingRegressor(**STUMP).fit(X, [0, 1]), X)
    X, y = classification()
    model = GradientBoostingClassifier(n_estimators=20).fit(X.astype(np.float32), y)
    edges = model.dump_trees()["threshold"].drop_nulls().to_numpy().astype(np.float32)
    check(model, np.tile(np.r_[edges, np.nextafter(edges, 9), np.nextafter(edges, -9)][:, None], 5))
