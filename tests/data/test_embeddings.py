"""Columns whose cells are lists of numbers."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from business import embedded
from numpy.testing import assert_allclose, assert_array_equal

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    load,
)
from stagewise.report import write_report

X, Y = embedded(800)
X_NEW, Y_NEW = embedded(200, seed=1)


@pytest.fixture(scope="module")
def model():
    return GradientBoostingRegressor().fit(X, Y)


def test_a_direction_across_all_components_is_found(model):
    assert model.score(X_NEW, Y_NEW) > 0.95
    assert (
        GradientBoostingClassifier()
        .fit(X, np.digitize(Y, [-1, 1]))
        .score(X_NEW, np.digitize(Y_NEW, [-1, 1]))
        > 0.8
    )


def test_a_short_list_keeps_its_components():
    points = np.random.default_rng(0).normal(size=(600, 2))
    rows, labels = pd.DataFrame({"point": points.tolist()}), points.prod(axis=1) > 0
    fitted = AdaBoostClassifier(max_depth=3).fit(rows[:400], labels[:400])
    assert fitted.score(rows[400:], labels[400:]) > 0.95


def test_no_label_leaks_into_its_own_row():
    rows, _ = embedded(300, length=400)
    noise = np.random.default_rng(5).normal(size=300)
    fitted = GradientBoostingRegressor(n_estimators=20, max_depth=2).fit(rows, noise)
    assert fitted.predict(embedded(200, length=400, seed=1)[0]).std() < 0.3


def test_a_row_scores_the_same_however_it_comes(model, tmp_path):
    lists = [None, *(each.tolist() for each in X_NEW["vector"][1:])]
    columns = {"vector": lists, "x": X_NEW["x"].tolist()}
    expected, records = (
        model.predict(pd.DataFrame(columns)),
        pd.DataFrame(columns).to_dict("records"),
    )
    model.save(tmp_path / "m")
    fixed = pl.DataFrame(columns).cast({"vector": pl.Array(pl.Float32, 64)})
    in_arrow = pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)
    for rows in (pl.DataFrame(columns), fixed, pa.table(columns), in_arrow, records):
        assert_array_equal(load(tmp_path / "m").predict(rows), expected)
    assert_array_equal([model.predict([each])[0] for each in records[:20]], expected[:20])


def test_explanations_credit_the_column(model, tmp_path):
    values = model.shap_values(X_NEW)
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(X_NEW))
    assert model.feature_importances_[0] > 0.9
    assert model.columns_.row(0)[1] == "embedding"
    assert "linear fit of vector" in model.dump_trees()["feature"].to_list()
    write_report(model, X_NEW, Y_NEW, tmp_path / "report.html")
    assert "vector" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1.0, 2.0], "lists of 2 and of 64"),
        (["a"] * 64, "not a list of 64"),
        (3.0, "not a list of 64"),
    ],
)
def test_other_cells_are_refused(model, cell, message):
    rows = X.assign(vector=[*X["vector"][1:], cell])
    with pytest.raises(ValueError, match=f"'vector'.*{message}"):
        GradientBoostingRegressor().fit(rows, Y)
    with pytest.raises(ValueError, match=r"'vector'.*not a list of 64"):
        model.predict(rows)


def test_an_embedding_written_as_text_is_named():
    vectors = np.random.default_rng(0).normal(size=(40, 6)).round(3)
    rows = [{"place": str(each)} for each in vectors.tolist()]
    with pytest.warns(UserWarning, match="'place'.* lists of numbers as text"):
        GradientBoostingRegressor(n_estimators=1).fit(rows, vectors[:, 0])
