"""A fitted model says how it read each column, and which it could not use."""

import numpy as np
import pandas as pd
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

from stagewise import AdaBoostClassifier, GradientBoostingRegressor, load
from stagewise.cli import summaries
from stagewise.data.partitions import Declared, infer_table
from stagewise.explain.columns import describe_columns
from stagewise.storage.columns import decode_schema

ROWS = np.arange(400)
FRAME = pd.DataFrame(
    {
        "price": [f"{row % 97},5" for row in ROWS],
        "day": pd.date_range("2024-01-01", periods=400).strftime("%d/%m/%Y"),
        "seen": pd.date_range("2024-01-01", periods=400, freq="37min", tz="Europe/Berlin"),
        "plan": np.array(["basic", "plus", "pro"])[ROWS % 3],
        "key": [f"k{row}" for row in ROWS],
        "one": 1.0,
        "country": "DE",
        "nothing": np.nan,
        "rare": np.where(ROWS == 399, np.nan, 0),
        "exposure": ROWS % 2 / 10,
    }
)
Y = ROWS % 97 + 50 * (ROWS % 3)


@pytest.fixture(scope="module")
def model():
    return GradientBoostingRegressor(n_estimators=5, offset_column="exposure").fit(FRAME, Y)


def described(model):
    return describe_columns(model._fitted)


def test_each_column_says_how_it_was_read(model):
    assert described(model)["name", "kind", "text", "zone", "levels"].rows()[:4] == [
        ("price", "number", "decimal comma", None, None),
        ("day", "time", "day first", None, None),
        ("seen", "time", None, "Europe/Berlin", None),
        ("plan", "category", None, None, 3),
    ]
    assert "time of day" in described(model)["features"][2]


def test_an_unused_column_says_why(model):
    notes = {
        name: (used, note) for name, used, note in described(model)["name", "used", "note"].rows()
    }
    assert notes["price"] == notes["plan"] == (True, None)
    assert notes["key"] == (False, "unusable: identifier")
    assert notes["one"] == notes["country"] == (False, "unusable: constant")
    assert notes["nothing"] == (False, "unusable: empty")
    assert notes["rare"] == (False, "never split on")
    assert notes["exposure"] == (True, "offset: added to the scores")


def test_the_description_is_saved(model, tmp_path):
    model.save(tmp_path / "m")
    assert_frame_equal(described(load(tmp_path / "m")), described(model))


def test_the_commands_show_every_column(model, capsys):
    summaries.print_columns(model, top=2)
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line.strip()}
    assert lines.keys() >= set(FRAME)
    assert "number from text, decimal comma" in lines["price"]
    key = summaries.facts(model)["columns"][4]
    assert (key["type"], key["importance"], key["note"]) == ("category", 0, "unusable: identifier")


def test_models_without_names_or_trees():
    X = np.c_[ROWS % 2, np.zeros(400)]
    model = GradientBoostingRegressor(n_estimators=1).fit(sparse.csr_array(X), ROWS % 2)
    assert described(model)["name", "used"].rows() == [("x0", True), ("x1", False)]
    assert described(AdaBoostClassifier(GaussianNB()).fit(X, ROWS % 2))["used"][0]


def test_a_column_that_varies_only_late_is_not_constant():
    X = np.zeros((50_000, 3))
    X[-1, 0], X[:, 2] = 1, np.nan
    schema, _ = infer_table(X, Declared())
    assert (schema.constant, schema.empty) == ((1,), (2,))


@pytest.mark.parametrize(
    "damage",
    [
        {"zone": "Mars/Olympus"},
        {"zone": "../../etc"},
        {"zone": 1},
        {"offsets": [10**6]},
        {"spelling": {"decimal": ";", "date_order": None, "last_year": None, "markers": None}},
        {"spelling": {"decimal": None, "date_order": "ymd", "last_year": None, "markers": None}},
        {"spelling": {"decimal": None, "date_order": None, "last_year": "x", "markers": None}},
    ],
)
def test_edited_details_are_refused(damage):
    header = {"names": None, "kinds": ["time"], "levels": [], "array_dtype": None}
    details = {"spelling": None, "zone": "UTC", "offsets": []}
    assert decode_schema(header | {"details": [[0, details]]}).fields[0].zone == "UTC"
    with pytest.raises(ValueError, match=r"zone|column's|TZPATH"):
        decode_schema(header | {"details": [[0, details | damage]]})
