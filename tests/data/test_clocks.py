"""Times are read on the wall clock of the zone that was trained on."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from stagewise import GradientBoostingRegressor, load
from stagewise.data.partitions import Declared, infer_table, read_table
from stagewise.storage.columns import decode_schema, encode_schema

# Both changes of the clocks, to the quarter of an hour, and the months between them.
INSTANTS = pd.DatetimeIndex(
    [
        *pd.date_range("2024-03-30 22:00", periods=24, freq="15min"),
        *pd.date_range("2024-04-01 06:00", periods=20, freq="10D"),
        *pd.date_range("2024-10-26 22:00", periods=24, freq="15min"),
        pd.NaT,
    ],
    tz="UTC",
)


def in_zone(zone):
    return pd.DataFrame({"t": INSTANTS.tz_convert(zone)})


def through_csv(frame):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)))


def wall_clock(zone):
    return (INSTANTS.tz_convert(zone).tz_localize(None) - pd.Timestamp(0)).total_seconds()


def read(schema, X):
    table = schema.read_records(X) if isinstance(X, list) else read_table(X, schema, "X", "")
    return table.column(0)


CONTAINERS = [
    lambda frame: frame,
    lambda frame: frame.astype(object),
    lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    lambda frame: frame.to_dict("records"),
    pl.from_pandas,
    pa.Table.from_pandas,
]


@pytest.mark.parametrize("convert", CONTAINERS)
def test_a_zoned_column_is_read_on_its_own_clock(convert):
    schema, table = infer_table(convert(in_zone("Europe/Berlin")), Declared())
    assert schema.fields[0].zone == "Europe/Berlin"
    assert_array_equal(table.column(0), wall_clock("Europe/Berlin"))


@pytest.mark.parametrize("convert", [*CONTAINERS, through_csv])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "+05:30", "UTC"])
def test_other_zones_are_converted_and_naive_times_are_not(zone, convert):
    schema, _ = infer_table(in_zone(zone), Declared())
    assert schema.fields[0].zone == zone
    naive = pd.DataFrame({"t": in_zone(zone).t.dt.tz_localize(None)})
    for X in (in_zone("America/New_York"), in_zone("UTC"), naive):
        assert_array_equal(read(schema, convert(X)), wall_clock(zone))


@pytest.mark.parametrize("convert", [*CONTAINERS, through_csv])
def test_text_with_offsets_follows_the_clock_as_written(convert):
    schema, table = infer_table(through_csv(in_zone("Europe/Berlin")), Declared())
    assert_array_equal(table.column(0), wall_clock("Europe/Berlin"))
    assert_array_equal(read(schema, convert(in_zone("Europe/Berlin"))), table.column(0))
    for zone in ("UTC", "Asia/Tokyo"):
        with pytest.raises(ValueError, match=r"Column 't' .* as written \(\+01:00, \+02:00\)"):
            read(schema, convert(in_zone(zone)))


def test_text_of_one_winter_goes_on_into_summer():
    schema, _ = infer_table(through_csv(in_zone("Europe/Berlin")[:5]), Declared())
    assert_array_equal(read(schema, in_zone("Europe/Berlin")), wall_clock("Europe/Berlin"))
    assert_array_equal(read(schema, in_zone("UTC")), wall_clock("+01:00"))


@pytest.mark.parametrize("convert", [*CONTAINERS, through_csv])
def test_a_model_of_naive_times_takes_only_utc(convert):
    schema, table = infer_table(pd.DataFrame({"t": INSTANTS.tz_localize(None)}), Declared())
    assert schema.fields[0].zone is None
    assert_array_equal(read(schema, convert(in_zone("UTC"))), table.column(0))
    with pytest.raises(ValueError, match=r"Column 't' .* fitted on times without a zone"):
        read(schema, convert(in_zone("Europe/Berlin")))


@pytest.mark.parametrize("convert", [lambda frame: frame, through_csv])
def test_a_spike_at_eight_in_berlin_is_learnt_and_saved(convert, tmp_path):
    random = np.random.default_rng(0)
    hours = pd.to_timedelta(random.integers(0, 365 * 24, 3000), "h")
    times = pd.Timestamp("2024-01-01", tz="Europe/Berlin") + hours
    X, y = convert(pd.DataFrame({"t": times})), 20.0 * (times.hour == 8)
    model = GradientBoostingRegressor(n_estimators=10, learning_rate=0.8, max_depth=3)
    model.fit(X[:2000], y[:2000]).save(tmp_path / "m")
    assert load(tmp_path / "m").score(X[2000:], y[2000:]) > 0.99


def test_a_file_of_format_1_reads_times_in_utc():
    header = {"names": ["t"], "kinds": ["time"], "levels": [], "array_dtype": None}
    schema = decode_schema(header)
    assert decode_schema(json.loads(json.dumps(encode_schema(schema)))) == schema
    (field,) = schema.fields
    assert field.read_cell("1970-01-01 02:00+01:00") == field.read_cell("1970-01-01 01:00") == 3600


def abbreviated(zone):
    return pd.DataFrame({"t": in_zone(zone).t.dt.strftime("%Y-%m-%d %H:%M:%S %Z")})


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin", "Europe/London"])
@pytest.mark.parametrize("written", [in_zone, abbreviated])
def test_an_abbreviation_must_be_of_the_fitted_clock(written, zone):
    schema, _ = infer_table(written(zone), Declared())
    schema = decode_schema(json.loads(json.dumps(encode_schema(schema))))
    assert_array_equal(read(schema, abbreviated(zone)), wall_clock(zone))
    with pytest.raises(ValueError, match=r"Column 't' .* zone PST, but the model was fitted on"):
        read(schema, [{"t": "2023-02-01 05:00:00 PST"}])


def test_abbreviations_go_on_into_summer_but_give_no_offset():
    schema, _ = infer_table(abbreviated("Europe/Berlin")[:5], Declared())
    assert_array_equal(read(schema, abbreviated("Europe/Berlin")), wall_clock("Europe/Berlin"))
    with pytest.raises(ValueError, match=r"as written \(CET\)"):
        read(schema, in_zone("UTC"))
