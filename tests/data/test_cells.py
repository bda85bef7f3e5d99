"""What text in a column means, in Python and in a file alike."""

import contextlib
import datetime
import decimal
import io
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from samples import customers

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor, load
from stagewise.cli.columns import Interpreter, spelt_as, with_spellings
from stagewise.cli.expected import Expected
from stagewise.cli.files import open_table
from stagewise.cli.options import Reading
from stagewise.data.cells import as_array
from stagewise.data.partitions import Declared, infer_table, read_table

RANDOM = np.random.default_rng(0)
AMOUNTS = [f"{each:.3f}" for each in RANDOM.normal(50, 30, 300)]
DAYS = pd.date_range("2024-01-01", periods=300)


def infer(cells, **others):
    """The field of a column in a frame, and its values."""
    schema, table = infer_table(
        pd.DataFrame({"c": pd.Series(cells, dtype=object), **others}), Declared()
    )
    return schema.fields[0], table.column(0)


def at(*parts):
    return (datetime.datetime(*parts) - datetime.datetime(1970, 1, 1)).total_seconds()


@pytest.fixture
def from_file(tmp_path):
    def from_file(cells, kind=None, notes=None, name="c"):
        pd.DataFrame({name: cells, "y": "a"}).to_csv(tmp_path / "t.tsv", sep="\t", index=False)
        interpret = Interpreter(
            open_table(tmp_path / "t.tsv", Reading(), ["y"]), Reading(), notes or {}
        )
        (batch,) = interpret.batches({name: kind})
        return interpret(batch, {name: kind}), interpret.conventions

    return from_file


@pytest.fixture(params=["python", "file"])
def read(request, from_file):
    def read(cells):
        if request.param == "python":
            return infer(cells)
        schema, table = infer_table(from_file(cells)[0], Declared())
        return schema.fields[0], table.column(0)

    return read


@pytest.mark.parametrize("marker", ["", " ", "?", " ?", "n/a", "NA", "NULL", "-", "None", "nan"])
@pytest.mark.parametrize("numbers", [AMOUNTS, list(map(float, AMOUNTS)), list("123") * 100])
def test_a_marker_among_numbers_is_missing(read, numbers, marker):
    field, values = read([*numbers, marker])
    assert field.kind == "number"
    assert_array_equal(values, [*map(float, numbers), np.nan])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234,5", "2.000"], [1.5, 1234.5, 2000]),
        (["$1,234.50", "-$3", "(4)", "12%", "1,23,456"], [1234.5, -3, -4, 0.12, 123456]),
        (["$12,500", "$7,000"], [12500, 7000]),
        (["750", "1,200", "2,345", "3,001", "9,999", "4,500"], [750, 1200, 2345, 3001, 9999, 4500]),
        (["USD 255.91", "-3 USD", "$4", "US$ 5"], [255.91, -3, 4, 5]),
        (["R$ 255,91", "R$ 1.200"], [255.91, 1200]),
        (["12.50-", "3.25", "7-"], [-12.5, 3.25, -7]),
        (["950", "1.200", "1.200.000"], [950, 1200, 1_200_000]),
        (["1e-3", "inf", ".5"], [0.001, np.inf, 0.5]),
    ],
)
def test_numbers_as_people_write_them(read, cells, expected):
    assert_array_equal(read(cells)[1], expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-01-13", at(2024, 1, 13)),
        ("2024/1/13 9:05", at(2024, 1, 13, 9, 5)),
        ("1749-01", at(1749, 1, 1)),
        ("2024Q3", at(2024, 7, 1)),
        ("2024-01-13 10:00:00 UTC", at(2024, 1, 13, 10)),
        ("2024-01-13T10:00Z", at(2024, 1, 13, 10)),
        ("2024-01-13 10:00:00.250 +0100", at(2024, 1, 13, 10, 0, 0, 250_000)),
        ("Sat, 13 Jan 2024 10:00:00 GMT", at(2024, 1, 13, 10)),
        ("1/13/2024 12:30 AM", at(2024, 1, 13, 0, 30)),
        ("13.01.24", at(2024, 1, 13)),
        ("13-Jan-99", at(1999, 1, 13)),
        ("January 13, 2024", at(2024, 1, 13)),
        ("Sept 2024", at(2024, 9, 1)),
        ("Dec-2015", at(2015, 12, 1)),
        ("2024-01-13 07", at(2024, 1, 13, 7)),
        ("Wed Jan  3 10:00:00 +0000 2024", at(2024, 1, 3, 10)),
        ("2024年1月13日", at(2024, 1, 13)),
        ("20220527T194308", at(2022, 5, 27, 19, 43, 8)),
        ("2022-05-27_19-10-08", at(2022, 5, 27, 19, 10, 8)),
        ("27/May/2022:19:43:08 +0000", at(2022, 5, 27, 19, 43, 8)),
        ("27. 05. 2022", at(2022, 5, 27)),
        ("27. 5. 2022 19:43", at(2022, 5, 27, 19, 43)),
        ("2022-W21", at(2022, 5, 23)),
        ("2024-01-13 10:00:00 EST", at(2024, 1, 13, 10)),
        ("9999-12-31", at(9999, 12, 31)),
        ("0001-01-01T00:00:00Z", at(1, 1, 1)),
    ],
)
def test_dates_as_people_write_them(read, text, expected):
    field, values = read([text, "?"])
    assert field.kind == "time"
    assert_array_equal(values, [expected, np.nan])


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "99501", "?"],
        ["2.0.10", "2.1.10", "1.12.10"],
        ["10.0.10.0", "10.0.11.0"],
        ["18.00.00", "10.10.10", "11.11.11"],
        [f"20{year:02}-{year + 1:02}" for year in range(20)],
        ["0", "1", "2", "3+"] * 20,
        ["1_2", "1_3"],
        ["1", "2", "2-", "3", "3-"] * 20,
        [f"ABC {each}" for each in range(100)],
        ["192.168.171.124", "192.168.200.100"],
        [f"{each}A" for each in range(1000, 1100)],
        [str(1_500_000_000_000_000_000 + each) for each in range(6)] * 5,
        [*map(str, range(1000, 1200)), *(f"PC {each}" for each in range(50))],
        [*(f"{each}.1" for each in range(99)), *(f"V{each}" for each in range(9))] * 5,
    ],
)
def test_codes_stay_categories(read, cells):
    field, _ = read(cells)
    assert field.kind == "category"
    assert set(field.levels) - {"?", ""} == set(cells) - {"?"}


def test_whole_numbers_that_were_left_as_text_are_codes_if_they_recur():
    shops = RANDOM.integers(100, 160, 300).astype(str)
    assert infer(["20", "30", "20"])[0].levels == ("20", "30")
    assert infer(["1.1", "1.10", "1.2"])[0].kind == "category"
    assert infer(shops, x=1.5)[0].kind == "category"
    assert infer(shops, x=AMOUNTS)[0].kind == "number"  # nothing in this table was parsed
    assert infer(RANDOM.zipf(1.2, 5000).clip(0, 10**9).astype(str), x=1.5)[0].kind == "category"
    assert infer(np.arange(300).astype(str), x=1.5)[0].kind == "number"


def test_a_marker_among_other_text_is_a_level():
    field, values = infer(["NA", "EU", "None", None, ""])
    assert set(field.levels) == {"NA", "EU", "None"}
    assert_array_equal(values, [0, 1, 2, np.nan, np.nan])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*AMOUNTS, "unknown"], "'unknown'.* not a number"),
        ([*AMOUNTS, *["unknown"] * 900], "'unknown'.* not a number"),
        ([*map(float, AMOUNTS), "<0.5"], "'<0.5'.* not a number"),
        ([*map(str, np.arange(30_000) / 8), "x"], "'x'.* not a number"),
        ([*map(str, range(200)), *(f"{each} kg" for each in range(99))], "kg'.* not a number"),
        ([*AMOUNTS * 3, *(f"<{each}" for each in range(9))], "'<0'.* not a number"),
        ([f"{each} kg" for each in AMOUNTS], "kg'.* units"),
        ([*DAYS.astype(str), "soon"], "'soon'.* not a date"),
        ([*DAYS.astype(str), "2024-02-30"], "'2024-02-30'.* not a date"),
        (["1,234", "5,678"], "'1,234'.* decimals or thousands"),
        (["950", "1.200", "2.559", "12.000", "480"], "'1.200'.* decimals or thousands"),
        (["950 €", "1.234 €", "2.559 €"], "'1.234 €'.* decimals or thousands"),
        (["USD 1.50", "USD 3.50", "EUR 2.50"], r"'EUR 2.50'.* in \$"),
        (["01/02/2024", "01/03/2024"], "'01/02/2024'.* either way round"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "'01/15/2024'.* with the day first"),
    ],
)
def test_a_cell_in_doubt_is_named_with_its_column_and_a_fix(read, cells, message):
    with pytest.raises(ValueError, match=f"Column 'c' .*{message}.*(categorical|--)"):
        read(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["950", "1.200", "0.125"],
        ["950", "1.234", "1.2"],
        ["3", "1.234", "2.559"],
        ["250", "123.456", "301.125"],
        ["0", "-999", "1.200", "2.559"],
        ["4800", "1.200", "2.559"],
        ["1.200", "2.559"],
    ],
)
def test_decimals_of_three_places_are_not_in_doubt(read, cells):
    assert_array_equal(read(cells)[1], list(map(float, cells)))


def test_what_settles_a_point_that_may_mark_thousands(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text)
        reading, kinds = Reading(**options), {"y": "number"}
        interpret = Interpreter(open_table(tmp_path / "t.csv", reading, ["y"]), reading)
        return interpret(*interpret.batches(kinds), kinds)["y"].to_list()

    assert read("c,y\na,950\nb,1.200\n") == [950, 1.2]
    assert read("c;y\na;950\nb;1.200\n", decimal=",") == [950, 1200]
    with pytest.raises(ValueError, match=r"Column 'y' .* row 2, .* --decimal"):
        read("c;y\na;950\nb;1.200\n")
    assert_array_equal(infer(["950", "1.200"], x=["0.5", "1"])[1], [950, 1.2])


def test_the_currency_is_saved(from_file, tmp_path):
    frame = pd.DataFrame({"c": ["$1.50", "$2.50"]})
    GradientBoostingRegressor(n_estimators=1).fit(frame, [0, 1]).save(tmp_path / "m")
    with pytest.raises(ValueError, match=r"'€2.50', but its other amounts are in \$"):
        load(tmp_path / "m").predict([{"c": "€2.50"}])
    with pytest.raises(ValueError, match="its other amounts"):
        from_file(["€2.50"], "number", from_file(frame.c)[1])


def test_bytes_are_text():
    assert_array_equal(infer([b"0.51", "0.51", b"?", None])[1], [0.51, 0.51, np.nan, np.nan])
    assert infer([b"2024-01-13"])[1] == at(2024, 1, 13)
    assert infer([b"a", "a", b"b"])[0].levels == ("a", "b")


def test_a_gap_that_the_model_knows_as_a_level_is_that_level_in_a_file(tmp_path):
    frame = pd.DataFrame({"region": ["NA", "EU"] * 20, "plan": ["a", "b"] * 20})
    model = GradientBoostingClassifier(n_estimators=1).fit(frame, frame.region)
    (tmp_path / "t.csv").write_text("region,plan,y\nNA,NA,NA\nN/A,a,EU\n,b,EU\n")
    data = Expected.by(model, "y", None).labelled(tmp_path / "t.csv", Reading())
    assert data.X.rows() == [("NA", None), (None, "a"), (None, "b")]
    assert data.y.tolist() == ["NA", "EU", "EU"]


def test_one_cell_in_a_long_file_settles_its_column(from_file):
    wholes = list(map(str, range(50_000)))
    assert from_file([*wholes, "0,5"])[0]["c"][-1] == 0.5
    assert from_file([*wholes, "007"])[0]["c"][-1] == "007"


def test_a_column_that_cannot_say_follows_the_others():
    assert_array_equal(infer(["1.234", "2.500"], x=["1,5", "2,25"])[1], [1234, 2500])
    assert infer(["01/02/2024"], x=["12/31/2024"])[1] == at(2024, 1, 2)
    assert infer(["2024-01-02"], x=["12/31/2024"])[0].spelling.date_order is None


def test_years_of_two_digits_are_past_unless_they_run_on_from_today(from_file, capsys):
    with pytest.warns(UserWarning, match="Column 'c' .* 1950 to 2004"):
        assert_array_equal(infer(["15/06/50", "15/06/04"])[1], [at(1950, 6, 15), at(2004, 6, 15)])
    assert from_file(["15/06/50"])[0].item().year == 1950
    assert "read as 1950" in capsys.readouterr().err
    years = datetime.date.today().year + np.arange(-3, 20)
    with pytest.warns(UserWarning, match="century"):
        _, values = infer([f"15/06/{year % 100:02}" for year in years])
    assert_array_equal(values, [at(year, 6, 15) for year in years])


def test_a_model_file_of_format_1_keeps_its_centuries_and_utc(from_file):
    frame, _ = from_file(["15/06/50 02:00:00+02:00"], "time", {"separator": "\t"})
    assert frame.item() == datetime.datetime(2050, 6, 15, tzinfo=datetime.UTC)


def test_a_model_file_of_format_1_takes_a_point_for_decimals(from_file):
    frame, _ = from_file(["950", "1.200"], "number", {"separator": "\t"})
    assert frame["c"].to_list() == [950, 1.2]


def test_times_of_day_and_durations(read):
    waits = pd.to_timedelta(np.arange(-20, 20) * 9000.5, "s")
    assert_array_equal(read(list(waits.astype(str)))[1], waits.total_seconds())
    assert_array_equal(read([f"8:{each:02}" for each in range(60)])[1], np.arange(480, 540) * 60)
    times = pd.date_range("2024-01-01", periods=48, freq="30min").strftime("%I:%M %p")
    assert_array_equal(read(list(times))[1], np.arange(48) * 1800)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        pl.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
    ],
)
def test_text_cells_give_the_model_of_typed_ones(convert):
    frame, y = customers()
    text = pd.read_csv(io.StringIO(frame.to_csv(index=False)), dtype={"spend": str, "zip": str})
    text = convert(text.fillna({"spend": "n/a"}))
    typed, model = (GradientBoostingRegressor(n_estimators=5).fit(X, y) for X in (frame, text))
    assert_array_equal(model.predict(text), typed.predict(frame))
    assert_array_equal(model.predict(frame), typed.predict(frame))


def test_the_spelling_is_saved_and_no_row_depends_on_another(tmp_path):
    amounts = [f"{each:,.1f}".translate(str.maketrans(".,", ",.")) for each in range(0, 3000, 10)]
    frame = pd.DataFrame({"amount": amounts, "day": DAYS.strftime("%m/%d/%y")})
    GradientBoostingRegressor(n_estimators=5).fit(frame, np.arange(300)).save(tmp_path / "m")
    read = load(tmp_path / "m")._model.columns_of
    record, other = {"amount": "1.250", "day": "01/02/24"}, {"amount": 1.5, "day": "2024-02-01"}
    for rows in ([record], pd.DataFrame([record]), pd.DataFrame([record, other])):
        assert_array_equal(read(rows).matrix()[0], [1250, at(2024, 1, 2)])
    for wrong, message in (
        ({"amount": "1.25"}, "decimal comma"),
        ({"day": "13/01/24"}, "month first"),
    ):
        with pytest.raises(ValueError, match=message):
            read([record | wrong])


def test_a_spelling_passes_between_files_and_python(from_file):
    cells, doubtful = (
        ["01/13/2024 10:00+01:00", "07/14/2024 10:00+02:00"],
        ["01/02/2024 08:00+01:00"],
    )
    frame, conventions = from_file(cells)
    schema = spelt_as(infer_table(frame, Declared())[0], conventions)
    assert schema.fields[0] == infer(cells)[0]
    assert schema.read_records([{"c": doubtful[0]}]).matrix() == at(2024, 1, 2, 8)
    scored, _ = from_file(doubtful, "time", with_spellings({}, schema))
    assert read_table(scored, schema, "X", "").matrix() == at(2024, 1, 2, 8)


@pytest.mark.parametrize("cells", [["a", "b"], ["1.5", "?"], ["2024-01-13", "?"], ["1", "2"]])
def test_a_name_that_looks_like_a_pattern(from_file, cells):
    frame, _ = from_file(cells, name="^a$")
    assert frame.rows() == from_file(cells)[0].rows()
    assert infer_table(frame, Declared())[0].names == ("^a$",)


DECIMALS = [decimal.Decimal("1.25"), None, decimal.Decimal("3.5")]


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (pl.DataFrame({"c": [1, None, -(2**100)]}, {"c": pl.Int128}), [1, np.nan, -(2.0**100)]),
        (pl.DataFrame({"c": [1, 3]}, {"c": pl.Int128}), [1, 3]),
        (pl.DataFrame({"c": DECIMALS}), [1.25, np.nan, 3.5]),
        (pa.table({"c": DECIMALS}), [1.25, np.nan, 3.5]),
        (pa.table({"c": DECIMALS}).to_pandas(types_mapper=pd.ArrowDtype), [1.25, np.nan, 3.5]),
        (pa.table({"c": [True, None]}), [1, np.nan]),
        (pa.table({"c": [None, 2**60 + 1]}), [np.nan, 2.0**60]),
        (pd.DataFrame({"c": pd.array([None, 2**60 + 1], "int64[pyarrow]")}), [np.nan, 2.0**60]),
    ],
)
def test_numbers_that_numpy_has_no_type_for(X, expected):
    schema, table = infer_table(X, Declared())
    assert schema.all_numbers
    assert_array_equal(table.column(0), expected)


def test_a_period_is_its_start():
    frame = pd.DataFrame({"c": pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M")})
    schema, table = infer_table(frame, Declared())
    expected = [at(2024, 1, 1), np.nan, at(2024, 3, 1)]
    assert_array_equal(table.column(0), expected)
    for same in (frame.astype(object), frame.astype(str)):
        assert_array_equal(read_table(same, schema, "X", "").column(0), expected)
    assert_array_equal(schema.read_records(frame.to_dict("records")).column(0), expected)


def test_numpy_strings_of_any_length():
    X = np.array([["1.5", "a"], ["?", "b"]], np.dtypes.StringDType())
    assert_array_equal(infer_table(X, Declared())[1].matrix(), [[1.5, 0], [np.nan, 1]])


@contextlib.contextmanager
def at_most(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


def test_one_long_cell_does_not_widen_the_others():
    notes = ["short"] * 1999 + ["long" * 5000]
    with at_most(5e6):
        assert as_array(notes).tolist() == notes
        _, table = infer_table([[row / 2, note] for row, note in enumerate(notes)], Declared())
    assert_array_equal(table.matrix()[-1], [999.5, 1])


def test_an_array_needs_no_polars():
    program = (
        "import sys, stagewise;"
        "stagewise.GradientBoostingRegressor(n_estimators=1).fit([['1.5'], ['?']], [0, 1]);"
        "assert 'polars' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
