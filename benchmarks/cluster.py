"""Fits on a `LocalCluster` of two single-threaded workers, beside XGBoost's and LightGBM's.

Workers and trackers meet on loopback. It also counts our traffic, and fits Parquet files that are
larger than the cluster's memory.
"""

import contextlib
import pickle
import re
import tempfile
import time
import warnings
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import measure
import numpy as np
import pandas as pd
import peers
import tables

HOST, WORKERS, PARTITIONS = "127.0.0.1", 2, 10


@contextlib.contextmanager
def local_client(**options):
    options |= {"n_workers": WORKERS, "threads_per_worker": 1, "dashboard_address": None}
    cluster = distributed.LocalCluster(host=HOST, **options)
    with cluster, distributed.Client(cluster) as client:
        yield client


def persisted(client, array):
    parts = np.array_split(array, PARTITIONS)
    workers = sorted(client.nthreads()) * PARTITIONS
    chunks = [
        da.from_delayed(client.scatter(part, workers=[worker]), part.shape, part.dtype)
        for part, worker in zip(parts, workers, strict=False)
    ]
    whole = da.concatenate(chunks).persist()
    distributed.wait(whole)
    return whole


def dask_model(library, shape):
    if library == "stagewise":
        return peers.stagewise(shape, n_jobs=None)
    if library == "xgboost":
        import xgboost.dask

        tracker = xgboost.collective.Config(tracker_host_ip=HOST)
        settings = peers.xgboost(shape, n_jobs=1).get_params()
        return xgboost.dask.DaskXGBClassifier(coll_cfg=tracker, **settings)
    import lightgbm

    # LightGBM has no tracker: its workers meet at their Dask addresses, which are on loopback.
    return lightgbm.DaskLGBMClassifier(**peers.LIBRARIES[library](shape).get_params())


def fit(library, n_rows):
    warnings.simplefilter("ignore")
    table, shape = tables.generated(n_rows, 28), peers.Shape(2)
    with local_client() as client:
        X, y = (persisted(client, each[:50_000]) for each in (table.X, table.y))
        dask_model(library, shape._replace(rounds=2)).fit(X, y)  # loads code
        X, y = persisted(client, table.X), persisted(client, table.y)
        model = dask_model(library, shape)
        taken = measure.seconds(lambda: model.fit(X, y))
        probabilities = model.predict_proba(da.from_array(table.X_test)).compute()
    return taken, {"test loss": tables.log_loss(table.y_test, probabilities)}


def race(options):
    libraries = ("stagewise", "xgboost", "lightgbm")  # quantised LightGBM diverges on Dask
    libraries = measure.chosen(libraries, options.libraries)
    results = measure.best_of(options.repeats, libraries, fit, 5_000_000)
    measure.report("5,000,000 × 28 on two workers", results)


def default_fits(_):
    """On the cluster over in memory: as it comes, and with the rows kept on the workers."""
    import stagewise

    table, model = tables.generated(200_000, 28), stagewise.GradientBoostingClassifier()
    model.fit(table.X[:20_000], table.y[:20_000])  # loads code
    alone = measure.seconds(lambda: model.fit(table.X, table.y))
    with local_client() as client:
        X, y = persisted(client, table.X), persisted(client, table.y)
        gathered = measure.seconds(lambda: model.fit(X, y))
        with dask.config.set({"stagewise.gather-below": 0}):
            spread = measure.seconds(lambda: model.fit(X, y))
    print(
        f"\ndefaults on 200,000 × 28: {alone:.1f} s in memory, {gathered / alone:.2f} times that "
        f"from Dask, and {spread / alone:.1f} times on the workers"
    )


def traffic(_):
    """What passes between one worker and its parent for each tree, as pickled."""
    from stagewise.distributed.leader import Leader

    counts, collect = np.zeros(3), Leader._collect

    def counted(leader):
        offer = collect(leader)
        counts[:] += 1, len(pickle.dumps(offer)), sum(map(len, leader._answers[-1:]))
        return offer

    Leader._collect, table, marks = counted, tables.generated(200_000, 28), []
    with local_client() as client:
        X, y = persisted(client, table.X), persisted(client, table.y)
        note = [lambda _: marks.append([*counts, time.perf_counter()])]
        dask_model("stagewise", peers.Shape(2)).fit(X, y, callbacks=note)
    trips, up, down, taken = np.median(np.diff(marks, axis=0), axis=0)
    print(
        f"\nper tree: {trips:.0f} round trips, {up / 1e6:.2f} MB up, {down / 1e3:.1f} kB down, "
        f"{taken * 1e3:.0f} ms on 200,000 rows; before the first: {marks[0][1] / 1e6:.1f} MB up"
    )


def beyond_memory(_):
    limit, n_files, rows, columns = 1_200_000_000, 100, 20_000, 160
    with tempfile.TemporaryDirectory() as folder:
        for number in range(n_files):
            X = np.random.default_rng(number).normal(size=(rows, columns))
            frame = pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] * X[:, 1] + X[:, 2] > 0)
            frame["kind"] = np.where(X[:, 3] > 0, "a long name " * 20, "another " * 20)
            frame.to_parquet(Path(folder, f"{number}.parquet"), use_dictionary=False)
        with local_client(memory_limit=limit) as client:
            workers, frame = set(client.nthreads()), dd.read_parquet(folder)
            model = dask_model("stagewise", peers.Shape(2, rounds=20))
            taken = measure.seconds(lambda: model.fit(frame.drop(columns="y"), frame["y"]))
            peak = max(client.run(measure.megabytes, "VmHWM").values())
            print(
                f"\n{n_files * rows * columns * 8 / 1e6:,.0f} MB of values on {WORKERS} workers of "
                f"{limit / 1e6:,.0f} MB: {taken:.0f} s, a peak of {peak:.0f} MB on a worker, "
                f"{len(workers - set(client.nthreads()))} workers lost"
            )


def main():
    options = measure.arguments(__doc__)
    for part in (race, default_fits, traffic, beyond_memory):
        if re.search(options.only, part.__name__):
            part(options)


if __name__ == "__main__":
    main()
