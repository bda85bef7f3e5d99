"""A default model's file and batch prediction beside CatBoost's default, and what `n_runs` trades.

It takes the tables that CatBoost fits within `--limit` seconds, going by `peer_defaults.tsv`.
"""

import re
import tempfile
from pathlib import Path

import defaults
import measure
import numpy as np
import pandas as pd

BATCH_ROWS = 20_000


def figures(library, folder, name, **parameters):
    """Megabytes, seconds for a batch, and the test loss."""
    table, model, _ = defaults.fitted(library, folder, name, **parameters)
    batch = table.X_test.iloc[np.arange(BATCH_ROWS) % len(table.X_test)]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model"
        (model.save if library == "stagewise" else model.save_model)(str(path))
        size = path.stat().st_size / 1e6
    loss = table.test_loss(model)
    return np.array([size, measure.seconds(lambda: table.predict(model, batch), 0.3), loss])


def main():
    options = measure.arguments(__doc__, limit="seconds", runs="values of n_runs, such as 1,2")
    published = pd.read_csv(options.data / "peer_defaults.tsv", sep="\t").query(
        "peer == 'catboost'"
    )
    quick = published["fit_seconds"] < float(options.limit or "inf")
    names = [name for name in published["dataset"][quick] if re.search(options.only, name)]
    over_catboost, over_default = (
        [],
        {int(each): [] for each in re.findall(r"\d+", options.runs or "")},
    )
    for name in names:
        ours = figures("stagewise", options.data, name)
        over_catboost.append(ratios := ours / figures("catboost", options.data, name))
        print(
            f"{name:19} {ours[0]:6.2f} MB: file {ratios[0]:.2f}, time {ratios[1]:.2f}",
            flush=True,
        )
        for n_runs, own in over_default.items():
            own.append(figures("stagewise", options.data, name, n_runs=n_runs) / ours)
    summaries = {"Over CatBoost's": over_catboost}
    summaries |= {f"n_runs={n} over the default": own for n, own in over_default.items()}
    for title, ratios in summaries.items():
        size, seconds, loss = np.exp(np.log(ratios).mean(axis=0))
        print(f"{title}, by geometric mean: file {size:.2f}, time {seconds:.2f}, loss {loss:.3f}")


if __name__ == "__main__":
    main()
