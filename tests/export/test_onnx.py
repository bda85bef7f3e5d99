import zoneinfo
from datetime import datetime
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from business import embedded, grants, sales
from numpy.testing import assert_allclose, assert_array_equal
from samples import STUMP, TEXTBOOK, classification, customers, regression
from shops import shop_model, shop_visits

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    load,
)
from stagewise.export.builder import Builder
from stagewise.export.zones import on_wall_clock


def run(graph, inputs):
    """The outputs by name, for inputs in the graph's order."""
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    feeds = dict(zip([each.name for each in session.get_inputs()], inputs, strict=True))
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def check(model, X, offset=None):
    inputs = [X] if isinstance(X, np.ndarray) else [as_input(X[name]) for name in X]
    if offset is not None:
        inputs.append(offset.reshape(len(X), -1))
    found = run(model.to_onnx(), inputs)
    if "label" in found:
        assert_allclose(found["probabilities"], model.predict_proba(X, offset=offset), 0, 1e-13)
        assert_array_equal(found["label"], model.predict(X, offset=offset))
    else:
        expected = model.predict(X, offset=offset)
        assert_allclose(found["prediction"], expected, 0, 1e-13 * abs(expected).max(), strict=True)


def as_input(column):
    if column.dtype.kind == "O":
        return column.astype(object).fillna("").to_numpy(object)[:, None]
    if column.dtype.kind == "M":
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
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


@pytest.mark.parametrize("levels", [[3.0, 2.5, -1.0], np.float32([0.1, 0.7, 4]), [True, False]])
def test_a_level_that_was_a_number_is_found_as_str_writes_it(levels):
    frame, y = pd.DataFrame({"c": np.tile(levels, 30)}), np.tile(range(len(levels)), 30)
    model = GradientBoostingRegressor(n_estimators=5, categorical_features=["c"]).fit(frame, y)
    texts = np.array([[str(cell)] for cell in frame.c.tolist()], object)
    assert_allclose(run(model.to_onnx(), [texts])["prediction"], model.predict(frame))


def test_codes_that_a_double_cannot_tell_apart_are_refused():
    y = np.arange(60) % 3
    model = GradientBoostingRegressor(n_estimators=2, categorical_features=[0])
    with pytest.raises(ValueError, match="Fit on a data frame"):
        model.fit(15 * 10**17 + y[:, None], y).to_onnx()


def test_float32_neighbours_of_a_threshold():
    X = np.array([[0.3], [np.nextafter(np.float32(0.3), np.float32(1))]], np.float32)
    check(GradientBoostingRegressor(**STUMP).fit(X, [0, 1]), X)
    X, y = classification()
    model = GradientBoostingClassifier(n_estimators=20).fit(X.astype(np.float32), y)
    edges = model.dump_trees()["threshold"].drop_nulls().to_numpy().astype(np.float32)
    check(model, np.tile(np.r_[edges, np.nextafter(edges, 9), np.nextafter(edges, -9)][:, None], 5))


def test_two_trees_of_three_leaves_use_only_what_old_runtimes_have():
    X, _ = regression()
    y = np.where(X[:, 0] < 0, 0, 10 + 5 * (X[:, 1] > 0))
    settings = TEXTBOOK | {"n_estimators": 2, "max_leaf_nodes": 3, "learning_rate": 0.5}
    model = GradientBoostingRegressor(**settings).fit(X, y)
    check(model, X)
    graph = model.to_onnx()
    assert {each.domain: each.version for each in graph.opset_import} == {"": 19, "ai.onnx.ml": 4}
    assert graph.ir_version == 9


@pytest.mark.parametrize("scale", [1e-90, 1, 1e90])
def test_sums_keep_double_precision_at_any_scale(scale):
    X, y = regression()
    check(GradientBoostingRegressor(n_estimators=500, max_depth=2).fit(X, y * scale), X)


def test_sets_ranks_gaps_in_lookups_and_the_calendar():
    check(shop_model(), shop_visits(seed=1)[0])


@pytest.mark.parametrize("multiclass", ["shared", "per_class"])
def test_more_sets_than_one_group_holds(multiclass):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": [f"shop {at % 250}" for at in range(9000)]})
    model = GradientBoostingClassifier(max_depth=6, multiclass=multiclass)
    model.set_params(n_estimators=40, subsample=0.5).fit(frame, random.integers(0, 3, 9000))
    assert sum(node.op_type == "TreeEnsembleRegressor" for node in model.to_onnx().graph.node) > 1
    check(model, pd.DataFrame({"shop": [None, *(f"shop {at}" for at in range(310))]}))


def test_the_calendar_in_every_century():
    days = np.datetime64("0001-01-01") + np.random.default_rng(0).integers(0, 3_652_000, 3000)
    ends = np.array(["1900-02-28", "1900-03-01", "2000-02-29", "2400-02-29", "9999-12-31"], "M8[D]")
    frame = pd.DataFrame({"when": np.r_[days, ends].astype("M8[s]")})
    y = frame.when.dt.day + np.sin(frame.when.dt.month)
    model = GradientBoostingRegressor(n_estimators=20).fit(frame, y)
    seconds = frame.when.to_numpy().astype(float)[:, None]
    assert_allclose(run(model.to_onnx(), [seconds])["prediction"], model.predict(frame), 1e-13)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "+05:30", "UTC"])
def test_times_in_utc_are_read_on_the_fitted_clock(zone):
    frame = pd.DataFrame({"when": pd.date_range("2023", "2025", freq="310min", tz=zone)})
    model = GradientBoostingRegressor(n_estimators=9).fit(frame, 1.0 * (frame.when.dt.hour == 8))
    check(model, frame.mask(frame.index.to_series() % 9 == 0))


@pytest.mark.parametrize("year", [1893, 1969, 2024, 2099, 2100, 2499, 2500, 9998])
def test_clocks_move_at_the_right_second(year):
    add = Builder(["when"])
    local = on_wall_clock(add.input("when", np.float64, 1), "Europe/Berlin")
    add.output("local", local, np.float64, 1)
    hours = np.arange(f"{year}", f"{year + 1}", dtype="M8[h]").astype("M8[s]").astype(float)
    instants = np.r_[hours, hours - 0.5]
    zone = zoneinfo.ZoneInfo("Europe/Berlin")
    offsets = [datetime.fromtimestamp(each, zone).utcoffset().total_seconds() for each in instants]
    assert_array_equal(run(add.model(), [instants[:, None]])["local"][:, 0], instants + offsets)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin"])
def test_times_written_with_offsets_from_utc(zone):
    times = pd.Series(pd.date_range("2023", "2024", freq="7h", tz=zone))
    frame = pd.DataFrame({"when": [each.isoformat() for each in times]})
    model = GradientBoostingRegressor(n_estimators=9).fit(frame, 1.0 * (times.dt.hour == 8))
    inputs = [as_input(times)]
    if zone == "Europe/Berlin":
        assert model.to_onnx().graph.input[1].name == "when_utc_offset"
        inputs.append(as_input(times.dt.tz_localize(None)) - inputs[0])
    assert_allclose(run(model.to_onnx(), inputs)["prediction"], model.predict(frame), atol=1e-13)


@pytest.mark.parametrize(
    ("model", "n_classes", "width"),
    [
        (GradientBoostingRegressor(loss="poisson", offset_column="offset"), 0, 0),
        (GradientBoostingRegressor(loss="poisson", offset_column="offset"), 0, 1),
        (GradientBoostingRegressor(loss="quantile", quantile=[0.2, 0.8]), 0, 1),
        (GradientBoostingRegressor(loss="quantile", quantile=[0.2, 0.8]), 0, 2),
        (GradientBoostingClassifier(offset_column="offset"), 2, 0),
        (GradientBoostingClassifier(), 2, 1),
        (GradientBoostingClassifier(), 3, 3),
    ],
)
def test_offsets(model, n_classes, width):
    X, y = classification(n_classes=n_classes or 9)
    frame = pd.DataFrame(X, columns=["a", "b", "offset", "offset_", "c"])
    offset = np.random.default_rng(1).normal(size=(len(X), width)) if width else None
    check(model.set_params(n_estimators=5).fit(frame, y, offset=offset), frame, offset)
    names = [each.name for each in model.to_onnx().graph.input]
    assert names == (["a", "b", "offset__", "offset_", "c", "offset"] if width else list(frame))


@pytest.mark.parametrize("name", ["default", "per_class", "quantiles"])
def test_a_model_of_format_1(name):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 60))
    frame = pd.DataFrame({"a": a, "b": b, "kind": list("uvwxyz" * 10)})
    check(load(Path(__file__).parents[1] / "fixtures" / "format_1" / f"{name}.stagewise"), frame)


def test_combinations_of_categories():
    X, y = grants(3000, (9, 9, 9))
    model = GradientBoostingRegressor(learning_rate=0.3).fit(X, y)
    assert "combinations" in model.columns_["features"][0]
    X.loc[:1, "c1"] = [None, "new"]
    check(model, X)


@pytest.mark.parametrize(("kind", "size"), [("trend", (600, 4)), ("fairs", (1600, 2))])
def test_dates_after_the_last(kind, size):
    X, y, later, _ = sales(kind, *size)
    model = GradientBoostingRegressor(learning_rate=0.2).fit(X, y)
    assert {"linear trend", "earlier seasons for later dates"} & {*model.columns_["features"][0]}
    rows = pd.concat([X[::9], later]).astype({"shop": float})
    rows.iloc[0], rows.iloc[1, 1] = None, 99
    check(model, rows)


@pytest.mark.parametrize("as_array", [False, True])
def test_gaps_beside_rare_levels(as_array):
    codes = np.r_[np.arange(300) % 200, np.full(100, np.nan)]
    X = pd.DataFrame({"id": [None if np.isnan(each) else f"k{each}" for each in codes]})
    X = codes[:, None] if as_array else X
    model = GradientBoostingRegressor(n_estimators=60, categorical_features=[0])
    assert model.fit(X, np.isnan(codes)).score(X, np.isnan(codes)) > 0.99
    check(model, X)


def test_an_embedding_is_an_input_of_its_length():
    X, y = embedded(300)
    model, vectors = GradientBoostingRegressor(n_estimators=9).fit(X, y), np.stack(X["vector"])
    vectors[0, 5] = np.nan
    found = run(model.to_onnx(), [vectors, as_input(X["x"])])["prediction"]
    assert_allclose(found, model.predict(X.assign(vector=list(vectors))), rtol=1e-12)
