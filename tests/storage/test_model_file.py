import collections
import hashlib
import json
import os
import pickle
import pkgutil
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import STUMP, classification, customers, pairs
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from test_losses import Squared

from stagewise import (
    AdaBoostClassifier,
    Checkpoint,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    load,
)
from stagewise.diagnostics import error_bounds
from stagewise.storage import container
from stagewise.storage.migrations import MOVED_NAMES

FIXTURES = Path(__file__).parents[1] / "fixtures"
FILES = sorted(FIXTURES.glob("*/*.stagewise"))
FRAME, SIGNAL = customers()


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize(
    "path",
    [*FILES, *FIXTURES.glob("*/*.pickle")],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_files_of_every_format_version_open(path):
    expected = json.loads((path.parent / "expected.json").read_text())
    model = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else load(path)
    assert_allclose(outputs(model, expected["rows"]), expected[path.stem], rtol=1e-12)
    for method, argument, values in expected.get(f"{path.stem} methods", ()):
        assert_allclose(getattr(model, method)(expected["rows"], argument), values, rtol=1e-12)


def test_a_file_keeps_byte_leaves_and_the_history_of_its_metrics():
    path = FIXTURES / "format_2_options" / "byte_leaves.stagewise"
    header, arrays = container.unpack(path.read_bytes())
    (compression,) = [entry[3:] for entry in header["arrays"] if entry[0] == "values"]
    assert compression
    assert (arrays["values"].dtype, arrays["values"].shape[1]) == (np.int8, 3)
    history = json.loads((path.parent / "expected.json").read_text())["byte_leaves history"]
    assert {"train_accuracy", "validation_accuracy"} < history.keys()
    np.testing.assert_equal(load(path).history_, history)


def test_a_file_keeps_its_penalties_and_that_it_was_refitted():
    penalised = load(FIXTURES / "format_2_options" / "l1.stagewise")
    for parameters in (penalised.get_params(), penalised.params_):
        assert (parameters["l1_regularization"], parameters["min_split_gain"]) == (2, 0.5)
    assert load(FIXTURES / "format_2_options" / "refitted.stagewise").stop_reason_ == "refit"


@pytest.mark.parametrize(("old", "new"), MOVED_NAMES.items())
def test_a_moved_class_is_found_under_its_old_name(old, new):
    module, name = old.split(":")
    assert pickle.loads(f"c{module}\n{name}\n.".encode()) is pkgutil.resolve_name(new)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (AdaBoostClassifier(class_weight={1: 2}), (SIGNAL > 0).astype(np.int8)),
        (
            GradientBoostingClassifier(),
            np.array(["a", "b", "ü"], object)[np.digitize(SIGNAL, [0, 1])],
        ),
        (GradientBoostingRegressor(loss="huber", n_estimators=9, monotonic_cst={"age": 1}), SIGNAL),
    ],
)
def test_a_loaded_model_is_the_same_model(model, y, tmp_path):
    model.fit(FRAME, y).save(tmp_path / "m")
    for copy in (load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(outputs(copy, FRAME), outputs(model, FRAME))
        assert_array_equal(copy.shap_values(FRAME[:5]), model.shap_values(FRAME[:5]))
        assert copy.predict(FRAME).dtype == y.dtype
        assert (copy.get_params(), copy.params_) == (model.get_params(), model.params_)
        np.testing.assert_equal(copy.history_, model.history_)
    assert b"stagewise.model" not in pickle.dumps(model)
    if isinstance(model, AdaBoostClassifier):
        assert_array_equal(error_bounds(copy).product_bound, error_bounds(model).product_bound)


def test_neighbouring_timestamps_stay_apart(tmp_path):
    _, y = pairs()
    X = (y[:, None] + 1_700_000_000).astype("datetime64[s]")
    GradientBoostingRegressor(**STUMP).fit(X, y).save(tmp_path / "m")
    assert_allclose(load(tmp_path / "m").predict(X), y, atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [AdaBoostClassifier(GaussianNB()), GradientBoostingRegressor(loss=Squared(), n_estimators=3)],
)
def test_models_that_hold_code_pickle_but_do_not_save(model, tmp_path):
    X, y = classification()
    assert_array_equal(pickle.loads(pickle.dumps(model.fit(X, y))).predict(X), model.predict(X))
    with pytest.raises(ValueError, match="Pickle it instead"):
        model.save(tmp_path / "m")


def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        load(FILES[0]).save(tmp_path / "m")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@pytest.fixture(scope="module")
def reload(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "m"

    def reload(data):
        path.write_bytes(data)
        return load(path)

    return reload


@given(st.sampled_from(FILES), st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_any_damage_is_noticed(reload, path, place, flip):
    data = bytearray(path.read_bytes())
    at = int(place * len(data))
    data[at] ^= flip
    with pytest.raises(ValueError, match="Cannot load"):
        reload(data if flip else data[:at])


def test_newer_and_foreign_files_are_named(reload):
    data = FILES[0].read_bytes()
    body = data[:12] + struct.pack("<I", 99) + data[16:-32]
    with pytest.raises(ValueError, match="newer format version 99"):
        reload(body + hashlib.sha256(body).digest())
    with pytest.raises(ValueError, match="not a Stagewise model"):
        reload(pickle.dumps(list(range(99))))


def use_or_refuse(reload, path, header, arrays):
    """An edited file with a fresh checksum is refused, or is a model that can be used."""
    try:
        model = reload(container.pack(header, arrays))
    except ValueError:
        return "refused"
    rows = json.loads((path.parent / "expected.json").read_text())["rows"]
    with np.errstate(all="ignore"):
        try:
            assert len(outputs(model, rows)) == len(rows)
        except ValueError:  # a column was renamed, or lost its time zone
            return "for other columns"
        assert len(outputs(model, rows * 9)) == len(model.shap_values(rows * 9))
    return "used"


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_file_that_is_only_repacked_is_used(reload, path):
    assert use_or_refuse(reload, path, *container.unpack(path.read_bytes())) == "used"


def edit_an_array(header, arrays, data):
    name = data.draw(
        st.sampled_from([name for name in arrays if "history" not in name and arrays[name].size])
    )
    array = arrays[name]
    if data.draw(st.booleans()):
        value = data.draw(st.sampled_from([-1, 0, 1, 2, 3, 7, 2**31, 2**63 - 1]))
        array.flat[data.draw(st.integers(0, array.size - 1))] = np.array(value).astype(array.dtype)
    else:
        arrays[name] = data.draw(
            st.sampled_from([array[1:], array[:0], array[::-1], array.reshape(1, -1)])
        )


def edit_the_header(header, arrays, data):
    part = data.draw(st.sampled_from([header, header["settings"], header["parameters"]]))
    junk = [
        None,
        -1,
        0,
        3,
        10**30,
        0.5,
        "x",
        "auto",
        "per_class",
        [],
        [[]],
        ["number"],
        {},
        {"tuple": [1]},
    ]
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(st.sampled_from(junk))


@pytest.mark.parametrize("edit", [edit_an_array, edit_the_header])
def test_edits_never_reach_a_kernel_unchecked(reload, edit):
    """Some edits are harmless and some are not, so neither outcome may be the only one."""
    outcomes = collections.Counter()

    @settings(max_examples=400)
    @given(st.sampled_from(FILES), st.data())
    def try_one(path, data):
        header, arrays = container.unpack(path.read_bytes())
        edit(header, arrays, data)
        outcomes[use_or_refuse(reload, path, header, arrays)] += 1

    try_one()
    assert min(outcomes["used"], outcomes["refused"]) >= 40 > outcomes["for other columns"]


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostClassifier(subsample=0.8),
        GradientBoostingClassifier(
            n_estimators=300, n_iter_no_change=60, learning_rate=0.9, random_state=3
        ),
        GradientBoostingClassifier(),
        GradientBoostingClassifier(validation_split="last"),
    ],
)
def test_a_killed_fit_resumes_to_the_same_model(model, tmp_path):
    def kill(state):
        if state.round == 45:
            raise KeyboardInterrupt

    y, rounds = SIGNAL > 0, []
    with pytest.raises(KeyboardInterrupt):
        clone(model).fit(FRAME, y, callbacks=[Checkpoint(tmp_path / "m", every=20), kill])
    resumed = load(tmp_path / "m").fit(
        FRAME, y, callbacks=[lambda state: rounds.append(state.round)]
    )
    assert rounds[0] == 41
    assert_array_equal(resumed.predict_proba(FRAME), model.fit(FRAME, y).predict_proba(FRAME))
    np.testing.assert_equal(resumed.history_, model.history_)


def test_a_fit_with_an_offset_resumes_too(tmp_path):
    model = GradientBoostingRegressor(n_estimators=300, n_iter_no_change=20)
    offset = np.random.default_rng(0).normal(size=len(SIGNAL))
    model.fit(FRAME, SIGNAL + offset, offset=offset)
    late = [Checkpoint(tmp_path / "m", every=model.n_estimators_ + 3)]
    clone(model).fit(FRAME, SIGNAL + offset, offset=offset, callbacks=late)
    resumed = load(tmp_path / "m").fit(FRAME, SIGNAL + offset, offset=offset)
    assert_array_equal(resumed.predict(FRAME, offset=0), model.predict(FRAME, offset=0))


def test_an_average_with_added_rounds_loads(tmp_path):
    X, y = classification()
    model = GradientBoostingClassifier(loss="exponential", warm_start=True).fit(X, y)
    model.set_params(n_estimators=model.n_estimators_ + 5).fit(X, y).save(tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict_proba(X), model.predict_proba(X))


def test_labels_of_numpys_string_type_are_saved(tmp_path):
    X, y = pairs()
    labels = np.array(["no", "yes"], np.dtypes.StringDType())[y]
    GradientBoostingClassifier(n_estimators=5).fit(X, labels).save(tmp_path / "m")
    assert load(tmp_path / "m").predict(X).tolist() == labels.tolist()
