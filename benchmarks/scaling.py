"""Start-up time, growth with the rows, a fit's serial share, and threads: on small tables, and
where there are more of them than cores."""

import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial

import fit_speed
import measure
import peers
import tables

TINY_FIT = """
import numpy as np, {}
X = np.random.default_rng(0).normal(size=(200, 4))
{}.fit(X, X[:, 0] > 0).predict_proba(X)
"""
CROWDED_FITS = {  # the table's shape, and the rounds
    "5,000 × 20": ((5000, 20), 500),
    "200,000 × 28": ((200_000, 28), 50),
    "defaults on 5,000 × 20": ((5000, 20), "auto"),
}


def start_up():
    ours = TINY_FIT.format("stagewise", "stagewise.GradientBoostingClassifier()")
    theirs = TINY_FIT.format("lightgbm", "lightgbm.LGBMClassifier(verbose=-1)")
    with tempfile.TemporaryDirectory() as cache:

        def run(script):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", script], env=environment, check=True)

        before = measure.seconds(lambda: run(theirs), 5)
        cold = measure.seconds(lambda: run(ours), 1e-9)
        after, warm = (measure.seconds(lambda s=s: run(s), 5) for s in (theirs, ours))
    lightgbm = (before + after) / 2
    measure.report(
        "new process, first time ever", {"stagewise": (cold, {}), "lightgbm": (lightgbm, {})}
    )
    measure.report("new process, warm cache", {"stagewise": (warm, {}), "lightgbm": (lightgbm, {})})


def growth():
    print()
    for n_rows in (1_000_000, 10_000_000):
        taken, figures = measure.isolated(
            fit_speed.fit, "stagewise", tables.generated, (n_rows, 28), None
        )
        print(
            f"{n_rows:>12,} × 28: {taken:.2f} s, {figures['peak MB']} MB over an input of "
            f"{n_rows * 112 >> 20} MB"
        )


def default_fit(n_rows):
    import stagewise

    table, model = tables.generated(n_rows, 28), stagewise.GradientBoostingClassifier()
    taken, peak = measure.with_peak(
        lambda: measure.seconds(lambda: model.fit(table.X, table.y), 1e-9)
    )
    return taken, peak, model.n_estimators_, table.test_loss(model)


def defaults_by_size():
    print()
    for n_rows in (1_000_000, 10_000_000):
        taken, peak, rounds, loss = measure.isolated(default_fit, n_rows)
        print(
            f"defaults on {n_rows:,} × 28: {taken:.0f} s, {peak:.0f} MB, {rounds} rounds, "
            f"test loss {loss:.4f}",
            flush=True,
        )


def serial_share():
    """The share of a one-thread fit spent outside jobs that a team would share."""
    from stagewise.runtime.team import Team

    shared, bind, share_out = [], Team.bind, Team.map

    def clocked(call):
        start = time.perf_counter()
        result = call()
        shared.append(time.perf_counter() - start)
        return result

    class Clocked:
        def __init__(self, *calls):
            self.calls = calls

        def __add__(self, other):
            return Clocked(*self.calls, *other.calls)

        def __call__(self):
            for call in self.calls:
                call()

    def clocked_bind(team, task, n_tasks, *arguments):
        job = bind(team, task, n_tasks, *arguments)
        return Clocked(job if n_tasks == 1 else lambda: clocked(job))

    peers.stagewise(peers.Shape(2, rounds=2)).fit(*tables.generated(50_000, 28)[:2])  # loads code
    Team.bind, Team.map = clocked_bind, lambda *arguments: clocked(lambda: share_out(*arguments))
    for shape in ((1_000_000, 28), (100_000, 200)):
        table, model = tables.generated(*shape), peers.stagewise(peers.Shape(2), n_jobs=1)
        shared.clear()
        taken = measure.seconds(lambda model=model, table=table: model.fit(table.X, table.y), 1e-9)
        print(
            f"serial share of {shape[0]:,} × {shape[1]}: {1 - sum(shared) / taken:.1%}", flush=True
        )


def small_tables():
    for shape in ((100, 5), (500, 10), (900, 10), (1500, 10), (3000, 10), (5000, 20)):
        table = tables.generated(*shape)
        fits = [
            partial(peers.stagewise(peers.Shape(2), n_jobs=n).fit, table.X, table.y) for n in (1, 2)
        ]
        turns = [[measure.seconds(fit, 0.1) for fit in fits] for _ in range(15)]
        ratio = statistics.median(two / one for one, two in turns)
        print(f"{shape[0]:,} × {shape[1]}: two threads take {ratio:.2f} of one's time")


@cache
def crowded_table(shape):
    return tables.generated(*shape)[:2]


def processor_time(fit, n_jobs, n_cores=2, at_once=1):
    """Seconds of processor time for each of some fits in threads of this process (Linux only)."""
    import stagewise

    shape, rounds = CROWDED_FITS[fit]
    X, y = crowded_table(shape)
    models = [
        stagewise.GradientBoostingClassifier(n_estimators=rounds, n_jobs=n_jobs)
        for _ in range(at_once)
    ]

    def fit_on_cores(model):  # the threads that it starts inherit the limit
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:n_cores])
        model.fit(X, y)

    start = time.process_time()
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(fit_on_cores, models))
    return (time.process_time() - start) / at_once


def crowded_cores():
    """The processor time of a fit that lacks a core for each thread, over a lone fit's on two."""
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:

        def in_processes(fit):
            return statistics.mean(pool.map(processor_time, [fit] * 4, [2] * 4))

        cases = {
            "one thread": partial(processor_time, n_jobs=1),
            "n_jobs=64": partial(processor_time, n_jobs=64),
            "n_jobs=8 with one core allowed": partial(processor_time, n_jobs=8, n_cores=1),
            "four threads at once": partial(processor_time, n_jobs=2, at_once=4),
            "four processes at once": in_processes,
        }
        for fit in CROWDED_FITS:
            processor_time(fit, 2), in_processes(fit)  # loads code
            print(f"\n{fit}")
            for case, run in cases.items():
                ratio = statistics.median(run(fit) / processor_time(fit, 2) for _ in range(3))
                print(f"  {case:<32}{ratio:.2f}", flush=True)


def main():
    options = measure.arguments(__doc__)
    for part in (start_up, growth, defaults_by_size, small_tables, crowded_cores):
        if re.search(options.only, part.__name__):
            part()
    if re.search(options.only, "serial_share"):
        measure.isolated(serial_share)


if __name__ == "__main__":
    main()
