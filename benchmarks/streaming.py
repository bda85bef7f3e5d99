"""Peak memory of fits that stream a Parquet or CSV file, over the table's size as float64.

The peak is the whole process's resident memory, with the interpreter. Files go to `TMPDIR`.
"""

import re
import tempfile
import time
from pathlib import Path

import measure
import numpy as np
import polars as pl

N_COLUMNS, ROWS_PER_GROUP, ROUNDS = 100, 125_000, 10


def write(path, n_rows):
    import pyarrow.parquet

    random, names = np.random.default_rng(0), [f"x{at}" for at in range(N_COLUMNS)]

    def groups():
        for start in range(0, n_rows, ROWS_PER_GROUP):
            X = random.standard_normal((N_COLUMNS, min(ROWS_PER_GROUP, n_rows - start)))
            signal = X[0] * X[1] + np.sin(2 * X[2]) + X[3:16].mean(axis=0)
            y = signal + random.logistic(0, 0.5, len(signal)) > 0
            yield pl.DataFrame(X, names, orient="col").with_columns(y=y.astype(np.int8))

    if path.suffix == ".csv":
        with path.open("wb") as file:
            for number, group in enumerate(groups()):
                group.write_csv(file, include_header=number == 0, float_precision=4)
        return
    schema = next(groups()).to_arrow().schema
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for group in groups():
            writer.write_table(group.to_arrow())


def in_python(path, callbacks=(), **parameters):
    import stagewise

    table = pl.scan_csv(path) if path.suffix == ".csv" else pl.scan_parquet(path)
    model = stagewise.GradientBoostingClassifier(**parameters)
    model.fit(table.drop("y"), table.select("y"), callbacks=callbacks)


def plain(path):
    in_python(path, n_estimators=ROUNDS)


def default(path):
    """All of the trials, and the first rounds."""
    in_python(path, [lambda state: state.round >= ROUNDS])


def command(path):
    from stagewise.cli.main import app

    options = ["--target", "y", "--n-estimators", str(ROUNDS), "--model", f"{path}.stagewise"]
    app(["train", str(path), *options], standalone_mode=False)


def measured(fit, path):
    start, processor = time.perf_counter(), time.process_time()
    fit(path)
    return time.perf_counter() - start, time.process_time() - processor, measure.megabytes("VmHWM")


CASES = {
    ".parquet": {"LazyFrame": plain, "command line": command, "LazyFrame, defaults": default},
    ".csv": {"LazyFrame": plain, "command line": command},
}

if __name__ == "__main__":
    options = measure.arguments(__doc__, rows="of the table; 5,000,000 unless given")
    n_rows = int(options.rows or 5_000_000)
    size = n_rows * N_COLUMNS * 8 / 2**20
    print(f"{n_rows:,} × {N_COLUMNS}: {size:,.0f} MB as float64")
    for suffix, fits in CASES.items():
        cases = {f"{suffix[1:]}, {name}": fit for name, fit in fits.items()}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"table{suffix}"
            for case in filter(re.compile(options.only).search, cases):
                if not path.exists():
                    write(path, n_rows)
                seconds, processor, peak = measure.isolated(measured, cases[case], path)
                print(
                    f"{case}: peak {peak:,.0f} MB, {peak / size:.2f} of the table; "
                    f"{seconds:.0f} s, {processor:.0f} s of processor time",
                    flush=True,
                )
