"""Fits and predictions on a GPU, beside every peer that can use it, and beside our own processor.

Each starts from an array on the host, with the settings of `peers.py` and all cores. Nothing else
may use the GPU meanwhile: its memory is read from outside, and includes each library's context.
"""

import json
import re
import time
import warnings
from concurrent.futures import wait
from functools import partial
from typing import NamedTuple

import joblib
import measure
import numpy as np
import tables
from peers import LIBRARIES, Shape
from shared_trees import OURS, PATIENCE, ROUNDS

PEERS = ("bonsai-gbt", "hessboost", "xgboost")
FITS = {
    "tall 10,000,000 × 28": (10_000_000, 28, Shape(2)),
    "depth 8 4,000,000 × 128": (4_000_000, 128, Shape(2, depth=8)),
    "wide 500,000 × 1,000": (500_000, 1000, Shape(2)),
    "255 leaves 10,000,000 × 28": (10_000_000, 28, Shape(2, leaves=255, depth=None)),
}
SIZES = (10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000, 10_000_000)


class Setup(NamedTuple):
    device: str
    scale: float
    repeats: int

    def table(self, n_rows, n_features, n_classes=2):
        n_rows = max(round(n_rows * self.scale), 500)
        table = tables.generated(n_rows, n_features, n_classes)
        return table._replace(X_test=table.X_test[:n_rows], y_test=table.y_test[:n_rows])

    def model(self, library, shape):
        threads = {"n_threads" if library == "bonsai-gbt" else "n_jobs": joblib.cpu_count()}
        return LIBRARIES[library](shape).set_params(device=self.device, **threads)

    def on_cpu(self):
        return self._replace(device="cpu")

    def warm_up(self, library, shape, table):
        """Load or compile the code that such a fit needs."""
        return self.model(library, shape._replace(rounds=2)).fit(
            table.X[:20_000].copy(), table.y[:20_000]
        )

    def timed_fit(self, library, shape, table):
        self.warm_up(library, shape, table)
        model = self.model(library, shape)
        return measure.seconds(lambda: model.fit(table.X, table.y)), model


# What each new process does


def obstacle(library, setup):
    """Why the library cannot fit on that device, or None."""
    try:
        model = setup.warm_up(library, Shape(2), tables.generated(500, 28))
    except Exception as error:  # each has its own class
        return f"{type(error).__name__}: {error}"
    if library == "xgboost":  # which moves to the processor with only a warning
        used = json.loads(model.get_booster().save_config())["learner"]["generic_param"]["device"]
        return None if used.startswith(setup.device) else "it finds no GPU"
    return None


def fit(library, setup, n_rows, n_features, shape):
    table = setup.table(n_rows, n_features)
    taken, model = setup.timed_fit(library, shape, table)
    figures = {"test loss": table.test_loss(model)}
    if library == "stagewise":
        figures["s on our CPU"], twin = setup.on_cpu().timed_fit(library, shape, table)
        figures["same model"] = model.dump_trees().equals(twin.dump_trees())
    return taken, figures


def validation_curve(library, model, table):
    """The loss after each round, until it stops falling."""
    validation = (table.X_test, table.y_test)
    if library == "stagewise":
        model.set_params(n_iter_no_change=PATIENCE)
        model.fit(table.X, table.y, X_val=table.X_test, y_val=table.y_test)
        return np.array(model.history_["validation_loss"])
    model.set_params(early_stopping_rounds=PATIENCE)
    if library == "bonsai-gbt":
        model.fit(table.X, table.y, eval_set=validation)
    else:
        model.fit(table.X, table.y, eval_set=[validation], verbose=False)
    (by_metric,) = model.evals_result().values()
    (losses,) = by_metric.values()
    return np.array(losses)


def fit_to_loss(library, setup, goal):
    """Find the rounds that reach the goal, or without one the best loss, then time that many."""
    table = setup.table(2_000_000, 50, 20)

    def model_of(rounds):
        model = setup.model(library, Shape(20, rounds))
        return model.set_params(multiclass="shared", **OURS) if library == "stagewise" else model

    losses = validation_curve(library, model_of(ROUNDS), table)
    reached = np.flatnonzero(losses <= (goal or losses.min()))
    if not len(reached):
        return np.inf, {"validation loss": losses.min()}
    rounds = int(reached[0]) + 1
    model = model_of(rounds)
    taken = measure.seconds(lambda: model.fit(table.X, table.y))
    return taken, {"validation loss": table.test_loss(model), "rounds": rounds}


def predict(library, setup):
    """By the faster way, for the peers whose `predict_proba` stays on the processor."""
    table = setup.table(10_000_000, 28)
    X, y = table.X_test, table.y_test  # the smaller part trains
    model = setup.model(library, Shape(2)).fit(X, y)
    ways = [model.predict_proba]
    if library == "hessboost" and setup.device == "cuda":
        ways.append(model.get_booster().to_gpu("cuda").predict)
    if library == "bonsai-gbt":
        from bonsai import Dataset

        edges = Dataset(X, y, max_bin=255, device=setup.device)
        ways.append(lambda rows: model.predict_proba(Dataset(rows, table.y, reference=edges)))
    for way in ways:
        way(table.X)
    taken, figures = min(measure.seconds(partial(way, table.X)) for way in ways), {}
    if library == "stagewise":
        found = model.predict_proba(table.X)
        figures["same result"] = np.array_equal(
            found, model.set_params(device="cpu").predict_proba(table.X)
        )
        figures["s on our CPU"] = measure.seconds(lambda: model.predict_proba(table.X))
    return taken, figures


def first_call(setup):
    table = setup.table(20_000, 28)
    setup.on_cpu().warm_up("stagewise", Shape(2), table)
    times = [time.perf_counter()]
    for _ in range(2):
        setup.warm_up("stagewise", Shape(2), table)
        times.append(time.perf_counter())
    first, second = np.diff(times)
    print(f"\nfirst call: {first - second:.1f} s to start and compile", flush=True)


def crossover(setup):
    print("\ncrossover: 28 features at depth 6")
    ahead_from = None
    for size in SIZES:
        table = setup.table(size, 28)
        own, cpu = (
            each.timed_fit("stagewise", Shape(2), table)[0] for each in (setup, setup.on_cpu())
        )
        print(f"  {len(table.y):>12,} rows{own:>11.4g} s, on our CPU {cpu:.4g} s", flush=True)
        ahead_from = (ahead_from or len(table.y)) if own < cpu else None
    print(f"  => ahead from {ahead_from:,} rows" if ahead_from else "  => behind at the largest")


# What the first process does


def free_megabytes():
    from stagewise.backends.cuda.device import memory

    return memory().free


def watched(function, library, setup, *arguments):
    """Call in a new process, and add the most that it held on the GPU to its figures."""
    if setup.device == "cpu":
        return measure.isolated(function, library, setup, *arguments)
    before = least = free_megabytes()
    with measure.new_process() as pool:
        call = pool.submit(function, library, setup, *arguments)
        while wait([call], timeout=0.01).not_done:
            least = min(least, free_megabytes())
    taken, figures = call.result()
    return taken, {"GPU MB": round(before - least)} | figures


def best(function, libraries, setup, *arguments):
    """Each library's fastest result. All of them repeat, unlike in `measure.best_of`."""
    return {
        library: min(
            (watched(function, library, setup, *arguments) for _ in range(setup.repeats)),
            key=lambda result: result[0],
        )
        for library in libraries
    }


def usable(libraries, setup):
    for library in libraries:
        reason = measure.isolated(obstacle, library, setup)
        if reason is None:
            yield library
        elif library == "stagewise":
            raise SystemExit(reason)
        else:
            print(f"{library} is skipped. {reason}", flush=True)


def race_to_loss(libraries, setup):
    peers = best(fit_to_loss, [name for name in libraries if name != "stagewise"], setup, None)
    goal = min((figures["validation loss"] for _, figures in peers.values()), default=None)
    return best(fit_to_loss, ["stagewise"], setup, goal) | peers


def main():
    options = measure.arguments(
        __doc__, device="cuda, or cpu to try the script", scale="a factor on every table's rows"
    )
    setup = Setup(options.device or "cuda", float(options.scale or 1), int(options.repeats or 1))
    libraries = list(usable(measure.chosen(("stagewise", *PEERS), options.libraries), setup))
    print(f"On {setup.device} with {joblib.cpu_count()} cores, and {setup.scale:g} times the rows")
    races = {case: partial(best, fit, libraries, setup, *each) for case, each in FITS.items()}
    races["20 classes 2,000,000 × 50"] = partial(race_to_loss, libraries, setup)
    races["predict_proba 10,000,000 × 28"] = partial(best, predict, libraries, setup)
    for case, race in races.items():
        if re.search(options.only, case):
            measure.report(case, race())
    for case, function in {"first call": first_call, "crossover": crossover}.items():
        if re.search(options.only, case):
            measure.isolated(function, setup)


warnings.simplefilter("ignore")  # in every process

if __name__ == "__main__":
    main()
