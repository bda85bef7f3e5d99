"""Default fits on tables of text, of categories in combination, and of series in time.

The data folder has the tables, and the peers' test losses in `PEERS.tsv`. With `--race yes`,
CatBoost is also timed in this run; on text it gets 250 rounds instead of its usual 1,000.
"""

import re
import time

import measure
import numpy as np
import pandas as pd
from peers import THREADS
from sklearn.metrics import log_loss, root_mean_squared_error

import stagewise

TABLES = (
    "clothing_reviews",
    "employee_salaries",
    "amazon_access",
    "open_payments",
    "metro_traffic",
    "walmart_sales",
)
SEEDS = range(3)


def timed(model, X, y, **arguments):
    start = time.perf_counter()
    model.fit(X, y, **arguments)
    return time.perf_counter() - start


def catboost_seconds(kind, X, y):
    import catboost

    strings = [name for name in X if X[name].dtype.kind not in "biufM"]
    texts = [name for name in strings if name.startswith("text_")]
    X = X.astype(dict.fromkeys(strings, object)).fillna(dict.fromkeys(strings, "missing"))
    X = X.astype({name: "int64" for name in X if X[name].dtype.kind == "M"})
    model = getattr(catboost, f"CatBoost{kind}")(
        250 if texts else None, thread_count=THREADS, verbose=False, allow_writing_files=False
    )
    categories = [name for name in strings if name not in texts]
    return timed(model, X, y, cat_features=categories or None, text_features=texts or None)


def compare(folder, name, race):
    table, peers = (
        pd.read_parquet(folder / f"{name}.parquet"),
        pd.read_csv(folder / "PEERS.tsv", sep="\t"),
    )
    is_test, y = table.pop("is_test"), table.pop("target")
    peers = peers[(peers["dataset"] == name) & ~peers["peer"].str.startswith("stagewise")]
    best = peers.loc[peers["value"].idxmin()]
    kind = "Classifier" if best["metric"] == "log_loss" else "Regressor"
    losses, seconds = [], []
    for seed in SEEDS:
        model = getattr(stagewise, f"GradientBoosting{kind}")(n_jobs=THREADS, random_state=seed)
        seconds.append(timed(model, table[~is_test], y[~is_test]))
        if kind == "Classifier":
            losses.append(log_loss(y[is_test], model.predict_proba(table[is_test])))
        else:
            losses.append(root_mean_squared_error(y[is_test], model.predict(table[is_test])))
    ratios, ours = np.array(losses) / best["value"], np.median(seconds)
    line = f"{name:18} {np.mean(losses):9.4g} {ratios.mean():.3f} (at most {ratios.max():.3f})"
    line += f" of {best['peer']:20} {ours:5.2f} s"
    if race:
        theirs = catboost_seconds(kind, table[~is_test], y[~is_test])
        line += f", {theirs / ours:.1f} × CatBoost's speed"
    print(line, flush=True)
    return ratios.mean()


def growth():
    """The time of a default fit on generated prose, with ten times the rows or the words."""
    random = np.random.default_rng(0)
    words = np.array(["".join(each) for each in random.choice(list("etaoinshrdlu"), (30_000, 6))])
    effects = random.normal(size=len(words))

    def seconds(n_rows, n_words):
        chosen = random.zipf(1.2, (n_rows, n_words)) % len(words)
        X = pd.DataFrame({"text": [" ".join(each) for each in words[chosen]]})
        y = effects[chosen].sum(axis=1) / np.sqrt(n_words) + random.normal(size=n_rows) > 0
        return timed(stagewise.GradientBoostingClassifier(n_jobs=THREADS), X, y)

    base = min(seconds(5000, 40) for _ in range(2))
    print(f"5,000 texts of 40 words: {base:.2f} s")
    print(f"Ten times the rows: {seconds(50_000, 40) / base:.1f} times that")
    print(f"Ten times the words: {seconds(5000, 400) / base:.1f} times that")


def main():
    options = measure.arguments(__doc__, race="yes, to time CatBoost too")
    names = [name for name in TABLES if options.data and re.search(options.only, name)]
    if ratios := [compare(options.data, name, options.race) for name in names]:
        print(f"Geometric mean over the best peer's loss: {np.exp(np.mean(np.log(ratios))):.3f}")
    if re.search(options.only, "growth"):
        growth()


if __name__ == "__main__":
    main()
