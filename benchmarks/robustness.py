"""Test loss of the default model on generated tables, over LightGBM's default and a plain run's."""

import argparse
import time
import warnings

import lightgbm
import numpy as np
import pandas as pd
from messy_tables import messy_table

import stagewise


def models(n_classes):
    kind = "Classifier" if n_classes else "Regressor"
    ours = getattr(stagewise, f"GradientBoosting{kind}")
    return {
        "default": ours(n_jobs=1),
        "plain": ours(n_estimators=100, n_jobs=1),
        "LightGBM": getattr(lightgbm, f"LGBM{kind}")(n_jobs=1, verbose=-1),
    }


def compare(seed):
    table, facts = messy_table(seed)
    losses, seconds = {}, {}
    for name, model in models(table.n_classes).items():
        start = time.perf_counter()
        model.fit(table.X, table.y, sample_weight=table.weights)
        seconds[name], losses[name] = time.perf_counter() - start, table.test_loss(model)
    ratios = {f"over {name}": losses["default"] / losses[name] for name in ("LightGBM", "plain")}
    return {"seed": seed} | ratios | {"seconds": seconds["default"]} | facts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=30_000)
    parser.add_argument("--tables", type=int, default=200)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(options.first_seed, options.first_seed + options.tables)
    results = pd.DataFrame(map(compare, seeds)).set_index("seed")
    for name in ("over LightGBM", "over plain"):
        ratios = results[name]
        print(results.nlargest(8, name).to_string(float_format="{:.3g}".format))
        print(
            f"{name}: geometric mean {np.exp(np.log(ratios).mean()):.3f}; within 1.1 on "
            f"{(ratios <= 1.1).sum()} of {len(ratios)}; worst {ratios.max():.3f}\n"
        )


if __name__ == "__main__":
    main()
