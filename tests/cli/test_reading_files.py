"""A file as people save it reads as the clean one does, or names what is ambiguous."""

import bz2
import datetime
import gzip
import io
import lzma
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from stagewise.cli import files
from stagewise.cli.columns import Interpreter
from stagewise.cli.files import delimited
from stagewise.cli.options import Reading

CLEAN = (
    "size,code,day,note,y\n1234.5,01234,2024-01-31,big,a\n,00007,2024-02-01,,b\n-0.25,01234,,né,a\n"
)


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return content.getvalue()


@pytest.fixture
def cells(tmp_path):
    """The names and rows of a file, before any cell is interpreted."""

    def cells(content, *needed, **options):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        assert not files.is_libsvm(tmp_path / "t", Reading(**options))
        file = files.open_table(tmp_path / "t", Reading(**options), needed)
        return [tuple(file.names), *pl.concat(file.batches()).rows()]

    return cells


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", target="y", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        reading = Reading(**options)
        file = files.open_table(tmp_path / name, reading, [target])
        interpret, kinds = Interpreter(file, reading), dict.fromkeys(file.names)
        return interpret(pl.concat(interpret.batches(kinds), how="vertical_relaxed"), kinds)

    return read


def test_the_clean_file(read):
    first_day = datetime.datetime(2024, 1, 31)
    assert read(CLEAN).row(0) == (1234.5, "01234", first_day, "big", "a")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,50").replace("0.25", "0,25"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "−25%"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Sales of y, by day\n\n" + CLEAN,
        "Title,,,,\n,,,,\n" + CLEAN,
        CLEAN.replace("a\n", "a\n\n,,,,\n  \n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n,", "\n?,").replace(",,", ",NA,"),
        CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
        CLEAN.replace("2024-01-31", "1/31/24").replace("2024-02-01", "2/1/24"),
        CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", "2024-02-01T00:00:00"),
        CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/24"),
        CLEAN.rstrip(),
        "Target,y\nExported,today\n" + CLEAN,
        "sep=:\n" + CLEAN.replace(",", ":"),
        CLEAN.replace(",y", ",Y"),
        CLEAN.replace(",y\n", ",y,\n"),
        CLEAN.replace(",y\n", ",y\n----,----,---,----,-\n"),
        CLEAN.replace(",a\n", ",a\nsize,code,day,note,y\n"),
        CLEAN + "Total,,,,\n",
        CLEAN + "(3 rows)\n",
        CLEAN + "\nSource: ONS, 2024\nNote: provisional",
        CLEAN + "Source: ONS,,,,\n",
        CLEAN.replace(",", " ") + "(3 rows)\n",
        CLEAN.replace(",", " "),
        CLEAN.replace("\n,", "\n?,").replace(",,", ",NA,").replace(",", "   "),
        "  size   code         day  note  y\n"
        "1234.5  01234  2024-01-31   big  a\n"
        "        00007  2024-02-01        b\n"
        " -0.25  01234                né  a\n",
        gzip.compress(CLEAN.encode(), mtime=0),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
        zipped(table=CLEAN),
    ],
)
def test_the_same_table_saved_another_way(read, content):
    assert_frame_equal(read(content), read(CLEAN))


def test_options_settle_what_the_file_cannot_say(read):
    expected = read(CLEAN)
    assert_frame_equal(read(gzip.compress(CLEAN.encode()), "t.csv.gz"), expected)
    assert_frame_equal(read(CLEAN.encode("cp1252"), encoding="cp1252"), expected)
    assert read(CLEAN.split("\n", 1)[1], target="column_5", header=False).rows() == expected.rows()
    assert read("d,y\n01/02/2024,a\n", date_order="mdy")["d"][0].month == 1
    assert read("x\ty\n1,234\ta\n", decimal=",")["x"][0] == 1.234
    assert read("x,y\n-999,NA\n", na_values=["-999"]).row(0) == (None, "NA")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("d,y\n01/02/2024,a\n", "--date-order"),
        ("x\ty\n1,234\ta\n", "--decimal"),
        ("1,2\n3,4\n", "--no-header"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding.*utf-16"),
        (CLEAN + "New York\n", "Line 5 .* 1 cell"),
        ("x,y\n1,a\n2,b\n3x,a\n", "'3x' in data row 3.*--na-values"),
        ("x,y\n" + "".join(f"{each} kg,a\n" for each in range(30)), "units"),
        (CLEAN + "1,2,3,4,5,6\n", "Line 5 .* 6 cell"),
        ('x,n,y\n"a,b",1,\n"c,d",2\n', "Line 3 .* 2 cell"),
        (CLEAN + "1,2\n", "Line 5 .* 2 cell"),
        ('x,y\n"open, ended,a\nb,c\n', "Line"),
        ('x,y\n"5" disk, new",a\nplain,c\n', "Line 2 .* doubled"),
        ("x,y\napple,1,5\npear,2,5\n", "Line 2 .* 3 cell"),
        ("when   y\n1 2 3  a\n4      b\n" + "5      a\n" * 200 + "1234567890\n", "Line 204"),
        ('{"x": 1, "y": 2}\n', "is JSON"),
        (b"\x28\xb5\x2f\xfd\x00", "zstd"),
        (lzma.compress(CLEAN.encode())[:-30], "cut short"),
        (bz2.compress(CLEAN.encode())[:-30], "cut short"),
        (zipped(a=CLEAN, b=CLEAN), "archive of 2 files"),
        (b"PAR1\x15\x04", "Cannot read"),
        (b"ARROW1\0\0", "Cannot read"),
        ('picks,x,y\n"1,2",1.234,a\n"2,3",2.500,b\n', "--decimal"),
        ("x,y\n" + "missing,a\n" * 3 + "1.5,a\n2.5,b\n", "'missing' in data row 1"),
        ("x,z\n1,Y\n2,N\n3,Y\n", "no column 'y'"),
        ("x,x,y\n1,2,3\n", "2 columns named 'x'"),
        ("\n\n", "empty"),
    ],
)
def test_ambiguous_or_broken_files_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_file_without_evidence_follows_the_training_file(tmp_path):
    (tmp_path / "t.csv").write_text("n;day\n2.500;01/02/2024\n")
    file = files.open_table(tmp_path / "t.csv", Reading(), ["n"])
    interpret = Interpreter(
        file, Reading(), {"separator": ";", "decimal": ",", "date_order": "mdy"}
    )
    number, day = interpret(next(file.batches()), {"n": "number", "day": "time"}).row(0)
    assert (number, day.month) == (2500, 1)


def test_a_first_row_of_numbers_is_never_taken_as_a_header(tmp_path):
    (tmp_path / "t.csv").write_text("1,2.5\n3,4\n")
    with pytest.raises(ValueError, match="--no-header"):
        files.open_table(tmp_path / "t.csv", Reading(), [])


def test_a_late_marker_among_parsed_numbers(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 100)
    assert read("x,y\n" + "1.25,a\n" * 200 + "?,b\n")["x"].to_list() == [1.25] * 200 + [None]


def test_line_numbers_count_blank_rows_in_earlier_batches(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 20)
    with pytest.raises(ValueError, match="Line 62 "):
        read("x,y\n" + "1.5,a\n\n" * 30 + "1,2,3\n")


def test_batches_end_between_rows(read, monkeypatch):
    content = "x,y\n" + '1,"two\nlines, ""quoted"""\n' * 20
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 3)
    assert read(content).rows() == [(1, 'two\nlines, "quoted"')] * 20


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("t,y\n" + "2024-01-01 10:30:00,5\n" * 9, ("2024-01-01 10:30:00", "5")),
        ("t\ty\n" + "1\t10:30\n" * 9, ("1", "10:30")),
        ('t,y\n5" disk,a\n3" disk,b\n', ('5" disk', "a")),
        ('t, y\n1, "a, b"\n', ("1", "a, b")),
        ("'t','y'\n1,'a, b'\n", ("1", "a, b")),
        ('t  y\n"New York"   1\nRome 2\n', ("New York", "1")),
        ("t\t\ty\n1\t\t\ta\n2\tb\n", ("1", "a")),
        ('t,y\n"a" ,1\n', ("a", "1")),
        ('t\ty\n"Hi" she said\t1\n"Bye\t2\n', ('"Hi" she said', "1")),
        ("# t y\n1 2\n", ("1", "2")),
        ("t,y\n" + "long " * 40_000 + ",a\n", ("long " * 40_000, "a")),
        ('t,y\n"' + "a; b; c\n" * 200 + '",a\n', ("a; b; c\n" * 200, "a")),
    ],
    ids=range(12),
)
def test_awkward_first_rows(cells, content, row):
    assert cells(content, "y")[:2] == [("t", "y"), row]


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("2024-01-01 10:30:00,5", ("2024-01-01 10:30:00", "5")),
        ("1,5;2,5;3,5", ("1,5", "2,5", "3,5")),
        ("1,2,a;b", ("1", "2", "a;b")),
        ("the quick brown fox,1", ("the quick brown fox", "1")),
        ("  1.5   2  3", ("1.5", "2", "3")),
    ],
)
def test_the_separator_of_a_file_without_a_header(cells, line, row):
    assert cells(f"{line}\n{line}\n", header=False)[1:] == [row, row]


def test_one_column_keeps_its_spaces_and_its_missing_values(cells):
    assert cells('y\nNew York\n""\n\nSan Jose\n', "y")[1:] == [("New York",), ("",), ("San Jose",)]


def test_a_frame_as_pandas_prints_it(cells):
    when = pd.to_datetime(["2024-01-01 10:30:00", "2024-01-02 11:00:00"])
    text = pd.DataFrame(
        {"when": when, "home town": ["New York", "Amsterdam"], "y": [1, 2]}
    ).to_string()
    assert cells(text, "y")[:2] == [
        ("column_1", "when", "home town", "y"),
        ("0", "2024-01-01 10:30:00", "New York", "1"),
    ]


def test_totals_are_known_by_their_sums_and_only_at_the_end(cells, monkeypatch):
    rows = "k,x,y\n" + "".join(f"k{at},{at},{at / 2}\n" for at in range(20))
    assert len(cells(rows + "Summe,190,95\n", "y")) == 21
    assert len(cells(rows + "Summe,190,9\n", "y")) == 22
    assert len(cells(rows + "Total,12,3\n", "y")) == 22
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", len(rows) - 5)
    assert cells(rows + "Total,190,95\nk,1,1\n", "y")[-2][0] == "Total"


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Total,190,95\nAverage,9.5,4.75\n"),
        ("", "Mean,9.5,4.8\nSum,190,95\nMax,19,9.5\n\nSource: ONS\n"),
        ("", "Average,9.5,4.75\n"),
        ("Total,190,95\n", ""),
        ("Total,190,95\nAverage,9.5,4.75\n", ""),
        ("Total,190,95\n", "Total,190,95\n"),
    ],
)
def test_totals_and_averages_at_either_end(cells, capsys, above, below):
    rows = "".join(f"k{at},{at},{at / 2}\n" for at in range(20))
    assert cells(f"k,x,y\n{above}{rows}{below}", "y") == cells(f"k,x,y\n{rows}", "y")
    assert "of totals" in capsys.readouterr().err


@pytest.mark.parametrize(
    "row", ["Total,12,3\n", "Average,3,1\n", "Max,19,9.5\n", "Average,9.5,4.75\n" * 2, "# 5,1,1\n"]
)
def test_data_that_only_resembles_totals_or_a_note(cells, row):
    rows = "".join(f"k{at},{at},{at / 2}\n" for at in range(20))
    for body in (row + rows + row, rows + row):
        assert len(cells("k,x,y\n" + body, "y")) == 1 + body.count("\n")


SHEET = [
    ["Sales"],
    [],
    ["size", "code", "day", 2023, "y"],
    [1 / 3, "01234", datetime.date(2024, 1, 31), 5, True],
    [1e-12, "7", datetime.date(2024, 2, 1), None, False],
]


def test_a_workbook_keeps_every_digit(cells):
    assert cells(workbook(notes=[["Read me"], ["first"]], sales=SHEET), "y") == [
        ("size", "code", "day", "2023", "y"),
        ("0.3333333333333333", "01234", "2024-01-31", "5", "true"),
        ("1e-12", "7", "2024-02-01", None, "false"),
    ]


@pytest.mark.parametrize("engine", ["xlsxwriter", "openpyxl"])
def test_a_merged_cell_belongs_to_each_of_its_rows(cells, engine):
    table = pd.DataFrame({"shop": list("aabbb"), "day": range(5), "y": 0}).set_index(
        ["shop", "day"]
    )
    with pd.ExcelWriter(content := io.BytesIO(), engine=engine) as book:
        pd.DataFrame().to_excel(book, sheet_name="empty")
        table.to_excel(book, sheet_name="sales", startrow=2, startcol=27)
    assert [row[0] for row in cells(content.getvalue(), "y")] == ["shop", *"aabbb"]


def test_a_workbook_of_several_tables_needs_a_choice(cells):
    content = workbook(june=SHEET, july=SHEET[:-1])
    with pytest.raises(ValueError, match=r"'june', 'july'.*--sheet"):
        cells(content, "y")
    assert len(cells(content, "y", sheet="july")) == 2


ARFF = """% A comment
@RELATION things
@attribute 'home town' {Rome, 'New York, NY', "it's"}
@attribute x real
@attribute y{0,1}
@data
'New York, NY', 1.5, 1 % another
% and another
'it\\'s',?,0
{1 2, 2 1}
"""


def test_arff(cells):
    assert cells(ARFF, "y") == [
        ("home town", "x", "y"),
        ("New York, NY", "1.5", "1"),
        ("it's", None, "0"),
        ("Rome", "2", "1"),
    ]
    with pytest.raises(ValueError, match=r"Line 11 .* 2 cell"):
        cells(ARFF + "Rome,1\n", "y")
