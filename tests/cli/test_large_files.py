"""A file too large for memory is read by the same rules, and gives the same model."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import customers, graded

from stagewise.cli import training
from stagewise.cli.files import columnar, delimited
from stagewise.data import spill


@pytest.fixture
def files(run):
    """Some of what decides a column's type comes only in the last rows."""
    frame, signal = customers(2100)
    grades, queries = graded(signal)
    late = [f"{each:.2f}" for each in signal[:-1]]
    table = (
        pl.DataFrame(frame)
        .with_columns(
            pl.Series("y", signal).scatter([3, 1500], None),
            pl.Series("grade", grades),
            pl.Series("query", queries),
            pl.Series("died", np.where(signal > 0, "yes", "no")),
            pl.Series("marker", [*late, "n/a"]),
            pl.Series("code", [*map(str, queries[:-1] % 7), "007"]),
            pl.Series("day", ["01/02/2024", "03/02/2024"] * 1049 + ["04/02/2024", "25/02/2024"]),
            pl.Series("index", range(2100)),
            pl.Series("empty", [None] * 2100, pl.String),
        )
        .rename({"active": "^a$"})
    )
    table.write_csv("t.csv")
    table.write_parquet("t.parquet")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    "line",
    [
        "t.csv --target y --skip-unlabelled --weight age",
        "t.parquet --target y --skip-unlabelled --categorical age",
        "t.csv --target died --ignore y --n-estimators auto --learning-rate 1 --n-iter-no-change 1",
        "t.csv --target grade --task ranking --group query",
        "t.parquet --target age --event died --validation t.parquet",
    ],
)
def test_the_model_and_the_output_are_the_same(run, monkeypatch, line):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 80_000)
    monkeypatch.setattr(columnar, "_BATCH_CELLS", 0)
    in_memory, model = run(f"train {line} --json"), Path("m").read_bytes()

    spills, partitions_of = [], training.partitions_of
    monkeypatch.setattr(spill, "_MOST_CELLS_IN_MEMORY", 20_000)
    monkeypatch.setattr(
        training, "partitions_of", lambda X, *more: spills.append(X) or partitions_of(X, *more)
    )
    streamed = run(f"train {line} --json")
    assert len(spills[0].sizes) > 2
    assert spills[0]._file.closed
    assert Path("m").read_bytes() == model
    assert streamed.out == in_memory.out
    assert streamed.err.splitlines()[:-2] == in_memory.err.splitlines()[:-2]  # before the timed bar
