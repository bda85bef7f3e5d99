"""The commands on files as other programs write them, run within this process."""

import datetime
import decimal
import io
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

from stagewise import GradientBoostingRegressor, load
from stagewise.cli import terminal
from stagewise.cli.files import delimited
from stagewise.cli.main import app

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RANDOM.normal(size=200),
        "shop": RANDOM.choice(["Köln", "Wien"], 200),
        "y": np.repeat([0, 1], 100),  # which the rows' first order gives away
    }
).sample(frac=1, random_state=0)
AMOUNTS = TABLE.assign(y=TABLE.x + 3.0 * (TABLE.shop == "Köln")).reset_index(drop=True)


@pytest.fixture
def predict(run):
    return lambda line: pd.read_csv(io.StringIO(run(f"predict m {line}").out)).prediction


@pytest.fixture(params=["here", "on a cluster"])
def train_anywhere(request, run):
    where = "" if request.param == "here" else f"--scheduler {request.getfixturevalue('scheduler')}"
    return lambda name: run(f"train {Path(name).resolve()} --target y --json {where}")


def features():
    return sorted(load("m").feature_names_in_)


INDEXED = {
    "unnamed": TABLE,
    "named": TABLE.rename_axis("row"),
    "reset": TABLE.reset_index(),
    "two levels": pd.concat([TABLE[TABLE.y == 0], TABLE[TABLE.y == 1]], keys=["no", "yes"]),
    "a real level": TABLE.rename_axis("row").set_index("shop", append=True),
}


@pytest.mark.parametrize("name", INDEXED)
def test_an_index_in_parquet_is_no_feature(train_anywhere, name):
    INDEXED[name].to_parquet("t.pq")
    assert "a data frame's index" in train_anywhere("t.pq").err
    assert features() == ["shop", "x"]


@pytest.mark.parametrize("name", INDEXED)
def test_an_index_in_feather_is_no_feature(run, name):
    INDEXED[name].to_feather("t.feather")
    assert "a data frame's index" in run("train t.feather --target y").err
    assert features() == ["shop", "x"]


@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_csv(),
        INDEXED["reset"].to_csv(index=False),
        INDEXED["two levels"].to_csv(),
        pd.read_csv(io.StringIO(TABLE.to_csv())).to_csv(),
        TABLE.to_csv(quoting=2),
        TABLE.rename(index=str).to_csv(sep=" ", quoting=2, index_label=False),
        TABLE.to_csv(sep="\t", index_label=False),
        TABLE.to_string(),
    ],
    ids=["pandas", "reset", "two levels", "twice", "write.csv", "write.table", "tabs", "printed"],
)
def test_an_index_in_text_is_no_feature(run, predict, text):
    Path("t.csv").write_text(text, encoding="utf-8")
    assert "a data frame's index" in run("train t.csv --target y").err
    assert features() == ["shop", "x"]
    assert len(predict("t.csv")) == 200


def test_an_index_that_dask_cannot_read_is_named(run, scheduler):
    TABLE.set_index("shop", append=True).to_parquet("t.pq")
    line = f"train {Path('t.pq').resolve()} --target y --scheduler {scheduler}"
    with pytest.raises(ValueError, match=r"cannot read 'shop'.*reset_index"):
        run(line)
    run(f"{line} --ignore shop")
    assert features() == ["x"]


def test_columns_that_may_be_data_are_kept(run):
    TABLE.to_csv("t.csv")
    run("train t.csv --target y --numeric column_1")
    assert features() == ["column_1", "shop", "x"]
    TABLE.rename_axis("step").rename(columns={"x": "index"}).to_csv("t.csv")
    assert "'step' numbers the rows" in run("train t.csv --target y").err
    assert features() == ["index", "shop", "step"]


def test_an_index_stored_as_a_range_can_be_kept_as_a_key(run):
    AMOUNTS.set_index(pd.RangeIndex(1000, 1400, 2, name="key")).to_parquet("t.pq")
    run("train t.pq --target y")
    assert features() == ["shop", "x"]
    assert run("predict m t.pq --keep key").out.splitlines()[-1].startswith("1398,")


def test_a_model_without_names_passes_over_the_index(predict):
    X = RANDOM.normal(size=(50, 2))
    model = GradientBoostingRegressor(n_estimators=3).fit(X, X[:, 0])
    model.save("m")
    pd.DataFrame(X).to_csv("t.csv")
    assert_allclose(predict("t.csv"), model.predict(X))


def test_a_decimal_target_is_a_number(train_anywhere):
    AMOUNTS.assign(y=[decimal.Decimal(f"{y:.2f}") for y in AMOUNTS.y]).to_parquet("t.pq")
    summary = json.loads(train_anywhere("t.pq").out)
    assert summary["task"] == "regression"


def test_a_target_of_durations_is_not_taken_for_classes(run):
    AMOUNTS.assign(y=pd.to_timedelta(AMOUNTS.y, unit="D")).to_parquet("t.pq")
    with pytest.raises(ValueError, match="200 different dates or durations"):
        run("train t.pq --target y")


def test_na_values_apply_to_typed_columns(run, predict):
    gaps = AMOUNTS.assign(x=AMOUNTS.x.where(AMOUNTS.x < 0), shop=AMOUNTS.shop.replace("Wien", None))
    gaps.to_parquet("gaps.pq")
    gaps.fillna({"x": -999, "shop": "none"}).astype({"shop": "category"}).to_parquet("t.pq")
    run("train t.pq --target y --na-values -999,none")
    assert_array_equal(predict("t.pq"), predict("gaps.pq"))
    assert_allclose(predict("t.pq"), load("m").predict(gaps))


def test_a_zone_that_is_an_offset(run):
    zone = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    AMOUNTS.assign(at=pd.date_range("2024-01-01", periods=200, freq="h", tz=zone)).to_parquet("t")
    run("train t --target y")
    assert "\n2024-01-01T01:00:00+05:30," in run("predict m t --keep at").out
    run("predict m t --keep at --output o.feather")
    assert pd.read_feather("o.feather")["at"][1].isoformat() == "2024-01-01T01:00:00+05:30"


@pytest.mark.parametrize("name", ["^a$", "*"])
@pytest.mark.parametrize("column", ["x", "shop", "y"])
def test_a_name_that_looks_like_a_pattern(run, predict, column, name):
    AMOUNTS.to_csv("t.csv", index=False)
    run("train t.csv --target y")
    expected = predict("t.csv")
    AMOUNTS.rename(columns={column: name}).to_csv("t.csv", index=False)
    run(f"train t.csv --target {name if column == 'y' else 'y'}")
    assert_array_equal(predict(f"t.csv --keep {name}"), expected)


def test_how_the_training_file_was_read_is_remembered(run, predict):
    table, options = AMOUNTS[["y", "shop", "x"]], {"index": False, "header": False, "sep": "~"}
    table.to_csv("t.csv", encoding="cp1252", **options)
    run("train t.csv --target column_1 --no-header --separator ~ --encoding cp1252")
    expected = load("m").predict(table.set_axis(["y", "column_2", "column_3"], axis=1))
    assert_allclose(predict("t.csv"), expected)
    table.drop(columns="y").to_csv("new.csv", encoding="utf-8", **options)
    assert_allclose(predict("new.csv"), expected)


@pytest.mark.parametrize(("gap", "row"), [(" ", "1  5"), ("  ", "1  ?  5")])
def test_two_spaces_mean_what_they_did_in_training(run, predict, gap, row):
    Path("t.txt").write_text("".join(f"{n % 2}{gap}{n % 7}{gap}{n % 7}.5\n" for n in range(200)))
    run("train t.txt --no-header --target column_3")
    Path("new.txt").write_text(row)
    assert_allclose(predict("new.txt"), load("m").predict([[1, np.nan]]))


def test_names_match_in_any_letter_case(run, predict):
    AMOUNTS.to_csv("t.csv", index=False)
    run("train t.csv --target y")
    AMOUNTS.rename(columns=str.upper).to_csv("upper.csv", index=False)
    assert_array_equal(predict("upper.csv"), predict("t.csv"))
    assert run("evaluate m upper.csv").out == run("evaluate m t.csv").out


def test_evaluate_says_when_it_has_no_weights(run):
    AMOUNTS.assign(w=2).to_csv("t.csv", index=False)
    AMOUNTS.to_csv("new.csv", index=False)
    run("train t.csv --target y --weight w")
    assert "no weights in 'w'" in run("evaluate m new.csv").err


@pytest.mark.parametrize("named", [True, False])
def test_a_model_fitted_in_python_with_an_offset(run, predict, named):
    table = AMOUNTS.drop(columns="shop").assign(start=np.arange(200.0), y=AMOUNTS.y + AMOUNTS.index)
    X = table[["x"]] if named else table[["x"]].to_numpy()
    model = GradientBoostingRegressor(n_estimators=5).fit(X, table.y, offset=table.start)
    model.save("m")
    table.to_csv("t.csv", index=False)
    table.drop(columns="y").to_csv("new.csv", index=False)
    assert_allclose(predict("new.csv --offset start"), model.predict(X, offset=table.start))
    summary = json.loads(run("evaluate m t.csv --target y --offset start --json").out)
    assert summary["metrics"]["rmse"]["model"] < 2
    run("report m t.csv --target y --offset start --output r.html")
    for line in ("predict m t.csv", "evaluate m t.csv", "report m t.csv --output r.html"):
        with pytest.raises(ValueError, match="--offset"):
            run(line)


def test_the_offset_of_training_is_remembered(run, predict):
    AMOUNTS.assign(start=10.0).to_csv("t.csv", index=False)
    AMOUNTS.assign(other=11.0).to_csv("new.csv", index=False)
    run("train t.csv --target y --offset start --feature-pairs false")
    assert load("m").feature_pairs is False
    assert_allclose(predict("new.csv --offset other"), predict("t.csv") + 1)


def test_nominal_attributes_are_categories(run):
    rows = "".join(f"{at % 7},{at % 40}\n" for at in range(200))
    levels = ",".join(map(str, range(40)))
    header = f"@relation r\n@attribute x {{0,1,2,3,4,5,6}}\n@attribute y {{{levels}}}\n@data\n"
    Path("t.arff").write_text(header + rows)
    summary = json.loads(run("train t.arff --target y --json").out)
    assert (summary["task"], summary["columns"][0]["type"]) == ("classification", "category")


def test_altered_keys_are_counted_and_can_be_kept_exact(run):
    AMOUNTS.assign(key=["+44 20", "-7A", "-7", "b"] * 50).to_csv("t.csv", index=False)
    run("train t.csv --target y --ignore key")
    done = run("predict m t.csv --keep key --output o.csv.xz")
    assert "100 cell(s)" in done.err
    assert ".parquet" in done.err
    assert list(pd.read_csv("o.csv.xz").key[:3]) == ["'+44 20", "'-7A", "-7"]
    assert "apostrophe" not in run("predict m t.csv --keep key --output o.parquet").err
    assert list(pd.read_parquet("o.parquet").key[:2]) == ["+44 20", "-7A"]
    with pytest.raises(ValueError, match=r"Cannot write \.xlsx"):
        run("predict m t.csv --output o.xlsx")


@pytest.mark.filterwarnings("always")
def test_a_warning_shows_once_for_each_column(run, monkeypatch):
    AMOUNTS.assign(town=AMOUNTS.shop).to_csv("t.csv", index=False)
    unseen = [f"new {row // 20}" for row in range(200)]
    AMOUNTS.assign(shop=unseen, town=unseen).to_csv("new.csv", index=False)
    run("train t.csv --target y")
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 2000)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)
    terminal.show_each_warning_once()
    shop, town = run("predict m new.csv").err.splitlines()
    assert "'shop'" in shop
    assert "'town'" in town


def test_python_and_the_command_line_share_the_training_files_spelling(run, predict):
    days = pd.date_range("2024-01-01", periods=200).strftime("%d/%m/%Y")
    table = pd.DataFrame({"day": days, "y": np.arange(200) / 2})
    table.to_csv("t.csv", index=False)
    table[:12].to_csv("doubtful.csv", index=False)
    run("train t.csv --target y")
    assert_allclose(load("m").predict(table[:12]), predict("t.csv")[:12])
    GradientBoostingRegressor(n_estimators=5).fit(table[["day"]], table.y).save("m")
    assert_allclose(predict("doubtful.csv"), predict("t.csv")[:12])


def test_dates_stored_as_text_are_dates(train_anywhere):
    AMOUNTS.assign(x=pd.date_range("2024-01-01", periods=200).astype(str)).to_parquet("t.pq")
    summary = json.loads(train_anywhere("t.pq").out)
    assert [each["type"] for each in summary["columns"]] == ["time", "category"]


SPARSE = RANDOM.normal(size=(200, 4))


def test_the_rows_of_a_query_stay_together(run, monkeypatch):
    queries, fit, seen = np.arange(200) // 10, GradientBoostingRegressor.fit, {}
    monkeypatch.setattr(
        GradientBoostingRegressor,
        "fit",
        lambda self, **given: seen.update(given) or fit(self, **given),
    )
    dump_svmlight_file(SPARSE, SPARSE[:, 1], "t.svm", query_id=queries)
    run("train t.svm")
    assert_array_equal(seen["groups"].astype(int), queries)


def test_libsvm_rows_may_be_empty(run, predict):
    Path("t.svm").write_text("0.5\n" * 300 + "2.5 3:1\n" * 50)
    run("train t.svm")
    Path("empty.svm").write_text("0\n0\n")
    assert predict("t.svm").iloc[-1] > predict("empty.svm")[0] == predict("t.svm")[0]


def test_the_base_for_a_model_fitted_on_an_array(predict):
    model = GradientBoostingRegressor(n_estimators=5).fit(SPARSE, SPARSE[:, 1])
    model.save("m")
    inner, y = SPARSE * [0, 1, 1, 0], np.zeros(200)
    for zero_based in (True, False):
        dump_svmlight_file(SPARSE, y, "t.svm", zero_based=zero_based)
        assert_allclose(predict("t.svm"), model.predict(SPARSE))
        dump_svmlight_file(inner, y, "t.svm", zero_based=zero_based, comment="states its base")
        assert_allclose(predict("t.svm"), model.predict(inner))
        dump_svmlight_file(inner, y, "t.svm", zero_based=zero_based)
        assert_allclose(predict(f"t.svm --index-base {int(not zero_based)}"), model.predict(inner))
        with pytest.raises(ValueError, match="--index-base"):
            predict("t.svm")
    Path("t.svm").write_text("0 5:1\n")
    with pytest.raises(ValueError, match="more than the model's 4"):
        predict("t.svm")


@pytest.mark.parametrize("base", [0, 1])
def test_the_base_of_the_training_file_is_recorded(run, predict, base):
    dump_svmlight_file(SPARSE, SPARSE[:, 1], "t.svm", zero_based=base == 0)
    dump_svmlight_file(SPARSE, SPARSE[:, 1], "other.svm", zero_based=base == 1)
    dump_svmlight_file(SPARSE * [0, 1, 1, 0], SPARSE[:, 1], "inner.svm", zero_based=base == 0)
    run("train t.svm")
    assert np.corrcoef(predict("inner.svm"), SPARSE[:, 1])[0, 1] > 0.9
    assert_array_equal(predict(f"other.svm --index-base {1 - base}"), predict("t.svm"))
    with pytest.raises(ValueError, match=f"--index-base {1 - base} if its features are shifted"):
        predict("other.svm")


COUNTS = AMOUNTS.assign(y=np.random.default_rng(1).poisson(3, 200))


@pytest.mark.parametrize("y", [COUNTS.y, TABLE.y.to_numpy()])
def test_a_stray_cell_among_a_targets_numbers(run, y):
    table = COUNTS.assign(y=y.astype(str))
    table.loc[7, "y"] = "tbd"
    table.to_csv("t.csv", index=False)
    for task in ("auto", "regression"):
        with pytest.raises(ValueError, match=r"'tbd'.*--na-values.*--task classification"):
            run(f"train t.csv --target y --task {task}")
    assert "199 rows" in run("train t.csv --target y --na-values tbd --skip-unlabelled").err
    for option in ("--task classification", "--categorical y"):
        run(f"train t.csv --target y {option}")
        assert "tbd" in load("m").classes_


def test_a_stray_cell_in_a_target_of_text(train_anywhere):
    COUNTS.assign(y=["tbd", *COUNTS.y[1:].astype(str)]).to_parquet("t.parquet")
    with pytest.raises(ValueError, match="'tbd'"):
        train_anywhere("t.parquet")


def test_a_common_word_among_few_numbers_is_a_class(run):
    COUNTS.assign(y=np.resize(["1", "2", "3+"], 200)).to_csv("t.csv", index=False)
    assert "into 3 classes" in run("train t.csv --target y").err


def test_counts_with_an_offset_are_a_regression(run):
    COUNTS.to_csv("t.csv", index=False)
    assert "Task: regression" in run("train t.csv --target y --offset x").err
    TABLE.to_csv("t.csv", index=False)
    assert "Task: classification" in run("train t.csv --target y --offset x").err


def test_numbers_without_a_leading_zero(run):
    AMOUNTS.to_csv("t.csv", index=False)
    run("train t.csv --target y --learning-rate .1 --subsample .5 --loss quantile --quantile .1,.9")
    model = load("m")
    assert (model.learning_rate, model.subsample, list(model.quantile)) == (0.1, 0.5, [0.1, 0.9])


def test_a_level_named_total_is_scored(run, predict):
    AMOUNTS.replace("Wien", "Total").to_csv("t.csv", index=False)
    run("train t.csv --target y")
    for rows in ("Köln,1\nKöln,2\nTotal,3\n", "Total,3\nKöln,1\nKöln,2\n"):
        Path("new.csv").write_text("shop,x\n" + rows, "utf-8")
        assert len(predict("new.csv")) == 3


@pytest.mark.parametrize("names", [["y", "x"], ["x", "y"]])
def test_a_header_as_numpy_writes_it(run, predict, names):
    np.savetxt("t.csv", AMOUNTS[names], delimiter=",", header=",".join(names))
    AMOUNTS.to_csv("plain.csv", index=False)
    run("train t.csv --target y")
    assert_allclose(predict("t.csv"), predict("plain.csv"))


def test_a_partitioned_parquet_folder(run, predict):
    AMOUNTS.to_parquet("parts", partition_cols=["shop"])
    Path("parts/_SUCCESS").touch()
    AMOUNTS.sort_values("shop", kind="stable").to_csv("t.csv", index=False)
    run("train parts --target y")
    assert list(load("m").feature_names_in_) == ["x", "shop"]
    assert_allclose(predict("parts"), predict("t.csv"))
    with pytest.raises(ValueError, match="within the input"):
        run("predict m parts --output parts/scored.parquet")
    with pytest.raises(ValueError, match="not one of Parquet files alone"):
        run("predict m .")


@pytest.mark.parametrize(
    ("n_rows", "rounds", "has_metrics", "holds_out"),
    [(99, 5, False, False), (100, 5, True, True), (99, "auto", True, False)],
)
def test_only_a_plain_run_gives_up_rows_for_metrics(
    run, capsys, n_rows, rounds, has_metrics, holds_out
):
    AMOUNTS[:n_rows].to_csv("t.csv", index=False)
    line = f"train t.csv --target y --model m --json --early-stopping false --n-estimators {rounds}"
    app(line.split(), standalone_mode=False)
    out, err = capsys.readouterr()
    assert (bool(json.loads(out)["metrics"]), "Holding out" in err) == (has_metrics, holds_out)
