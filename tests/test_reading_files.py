"""A file as people save it reads as the clean one does, or names what is ambiguous."""

import datetime
import gzip

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stagewise.cli import files
from stagewise.cli.columns import Interpreter
from stagewise.cli.libsvm import libsvm_batches
from stagewise.cli.options import Reading

CLEAN = (
    "size,code,day,note,y\n1234.5,01234,2024-01-31,big,a\n,00007,2024-02-01,,b\n-0.25,01234,,né,a\n"
)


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
    first_day = datetime.datetime(2024, 1, 31, tzinfo=datetime.UTC)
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
        CLEAN.replace("2024-01-31", "31 Jan 2024").replace(
            "2024-02-01", "2024-02-01T01:00:00+01:00"
        ),
        CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/24"),
        CLEAN.rstrip(),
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
        (CLEAN.encode("utf-16"), "--encoding"),
        ("x,y\n1,a\n2,b\n3x,a\n", "'3x' in data row 3.*--na-values"),
        ("x,y\n" + "".join(f"{each} kg,a\n" for each in range(30)), "units"),
        (CLEAN + "1,2,3,4,5,6\n", "Line 5 .* 6 cell"),
        (CLEAN + "1,2\n", "Line 5 .* 2 cell"),
        ('x,y\n"open,a\nb,c\n', "Line"),
        ('x,y\n5" disk,a\n3" disk,b\nplain,c\n', 'stray "'),
        ('picks,x,y\n"1,2",1.234,a\n"2,3",2.500,b\n', "--decimal"),
        ("x,y\n" + "missing,a\n" * 3 + "1.5,a\n2.5,b\n", "'missing' in data row 1"),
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


def test_libsvm_counts_from_one_for_a_model_fitted_on_an_array(tmp_path):
    (tmp_path / "t.svm").write_text("1 1:0.5 3:2\n")
    ((X, _),) = libsvm_batches(tmp_path / "t.svm", Reading(), 3, False)
    assert X.toarray().tolist() == [[0.5, 0, 2]]
    with pytest.raises(ValueError, match="more than the model's 2"):
        next(libsvm_batches(tmp_path / "t.svm", Reading(), 2, False))


def test_a_late_marker_among_parsed_numbers(read, monkeypatch):
    monkeypatch.setattr(files, "_BATCH_CHARACTERS", 100)
    assert read("x,y\n" + "1.25,a\n" * 200 + "?,b\n")["x"].to_list() == [1.25] * 200 + [None]


def test_line_numbers_count_blank_rows_in_earlier_batches(read, monkeypatch):
    monkeypatch.setattr(files, "_BATCH_CHARACTERS", 20)
    with pytest.raises(ValueError, match="Line 62 "):
        read("x,y\n" + "1.5,a\n\n" * 30 + "1,2,3\n")


def test_batches_end_between_rows(read, monkeypatch):
    content = "x,y\n" + '1,"two\nlines, ""quoted"""\n' * 20
    monkeypatch.setattr(files, "_BATCH_CHARACTERS", 3)
    assert read(content).rows() == [(1, 'two\nlines, "quoted"')] * 20
