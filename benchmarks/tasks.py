"""Ranking, survival, several targets and intervals: default accuracy, and speed like for like.

`--data` is the folder of the tables for the first three, with `INDEX.tsv` and the peers' scores in
`PEERS.tsv`. `--regression` is the folder of the tables on which intervals are judged.
"""

import re
from pathlib import Path

import measure
import numpy as np
import pandas as pd
import task_peers
from peers import THREADS

import stagewise
from stagewise.objectives.concordance import concordance
from stagewise.objectives.ndcg import Queries

SEEDS, FOLDS = range(3), 4
COVERAGES = (0.8, 0.95)


def load(folder, name):
    """X, y and which rows are for testing. Strings become categories, which every peer takes."""
    X = pd.read_parquet(folder / f"{name}.parquet")
    is_test = X.pop("is_test").to_numpy()
    labels = [each for each in X if re.fullmatch("target.*|query|time|event", each)]
    y, X = X[labels], X.drop(columns=labels)
    strings = [each for each in X if X[each].dtype.kind not in "biufM"]
    return X.astype(dict.fromkeys(strings, "category")), y, is_test


def fit_default(task, X, y, seed=0):
    """A function that predicts."""
    kinds = {"ranking": "Ranker", "survival": "Survival", "multilabel": "Classifier"}
    kind = getattr(stagewise, f"GradientBoosting{kinds.get(task, 'Regressor')}")
    model = kind(n_jobs=THREADS, random_state=seed)
    if task == "ranking":
        return model.fit(X, y["target"], groups=y["query"]).predict
    return getattr(model.fit(X, y), "predict_proba", model.predict)


def judge(task, y, predicted, y_train):
    if task == "ranking":
        relevances = np.c_[y["target"], pd.factorize(y["query"])[0]].astype(float)
        return Queries(relevances, None).ndcg(np.asarray(predicted, float), 10)
    if task == "survival":
        return concordance(y[["time", "event"]].to_numpy(float), predicted, None)
    if task == "multilabel":
        return -np.log(np.where(y == 1, predicted, 1 - predicted).clip(1e-15)).mean()
    return np.mean(np.sqrt(np.square(y - predicted).mean()) / y_train.std(ddof=0))


def on_its_own_split(folder, name, task):
    """Our lead over the best peer, or our loss over its."""
    X, y, test = load(folder, name)
    peers = pd.read_csv(folder / "PEERS.tsv", sep="\t").query("dataset == @name").dropna()
    higher_is_better = task in task_peers.DEFAULTS
    best = peers.sort_values("value").iloc[-1 if higher_is_better else 0]
    models = (fit_default(task, X[~test], y[~test], seed) for seed in SEEDS)
    ours = np.array([judge(task, y[test], predict(X[test]), y[~test]) for predict in models])
    print(f"{name:14} {ours.mean():.4f} ({ours.min():.4f} to {ours.max():.4f}); ", end="")
    print(f"{best['peer']} {best['value']:.4f}", flush=True)
    return ours.mean() - best["value"] if higher_is_better else np.log(ours.mean() / best["value"])


def by_cross_validation(folder, name, task):
    X, y, _ = load(folder, name)
    units = pd.factorize(y["query"])[0] if task == "ranking" else np.arange(len(y))
    folds = (np.random.default_rng(1).permutation(units.max() + 1) % FOLDS)[units]
    fitters = {"stagewise": lambda X, y: fit_default(task, X, y)} | task_peers.DEFAULTS[task]
    means = {}
    for library, fit in fitters.items():
        tests = (folds == fold for fold in range(FOLDS))
        means[library] = np.mean([judge(task, y[t], fit(X[~t], y[~t])(X[t]), None) for t in tests])
    print(f"{name:14}", *(f"{library} {mean:.4f}" for library, mean in means.items()), flush=True)


def accuracy(folder, only):
    index = pd.read_csv(folder / "INDEX.tsv", sep="\t", index_col="name")["task"]
    for tasks in (["ranking"], ["survival"], ["multilabel", "multitarget"]):
        tables = index[index.isin(tasks)]
        if re.search(only, title := f"accuracy {' '.join(tasks)}"):
            print(f"\n{title}")
            mean = np.mean([on_its_own_split(folder, *each) for each in tables.items()])
            print(f"=> {mean:+.4f} ahead" if len(tasks) == 1 else f"=> {np.exp(mean):.3f} of it")
        if len(tasks) == 1 and re.search(only, title := f"cross-validation {tasks[0]}"):
            print(f"\n{title}")
            for each in tables.items():
                by_cross_validation(folder, *each)


def interval_score(low, high, y, coverage):
    misses = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return np.mean(high - low + 2 / (1 - coverage) * misses)


def intervals(folder):
    print("\nintervals: coverage, and the interval score over LightGBM's conformalised quantiles")
    index = pd.read_csv(folder / "INDEX.tsv", sep="\t", index_col="name")["task"]
    for name in index.index[index == "regression"]:
        X, y, test = load(folder, name)
        y, line = y["target"].to_numpy(float), f"{name:19}"
        model = stagewise.GradientBoostingRegressor(n_jobs=THREADS).fit(X[~test], y[~test])
        for coverage in COVERAGES:
            ends = [round((1 - coverage) / 2, 6), round((1 + coverage) / 2, 6)]
            theirs = task_peers.conformalised_quantiles(X[~test], y[~test], X[test], ends)
            pair = stagewise.GradientBoostingRegressor(
                loss="quantile", quantile=ends, n_jobs=THREADS
            )
            ours = {
                "interval": model.predict_interval(X[test], coverage),
                "quantiles": pair.fit(X[~test], y[~test]).predict(X[test]),
            }
            for method, (low, high) in ((key, each.T) for key, each in ours.items()):
                ratio = interval_score(low, high, y[test], coverage) / interval_score(
                    *theirs, y[test], coverage
                )
                line += (
                    f" | {method} {np.mean((low <= y[test]) & (y[test] <= high)):.1%} {ratio:.2f}"
                )
        print(line, flush=True)


def speed(options):
    for task, sizes in task_peers.SIZES.items():
        for n_rows in sizes:
            if re.search(options.only, case := f"speed {task}, {n_rows:,} rows"):
                libraries = measure.chosen(task_peers.libraries_for(task), options.libraries)
                results = measure.best_of(options.repeats, libraries, task_peers.race, task, n_rows)
                measure.report(case, results)


def main():
    options = measure.arguments(__doc__, regression="folder of Parquet tables with one target")
    if options.data:
        accuracy(options.data, options.only)
    if options.regression and re.search(options.only, "intervals"):
        intervals(Path(options.regression))
    speed(options)


if __name__ == "__main__":
    main()
