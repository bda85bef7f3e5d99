"""Test loss at default settings against CatBoost's, and fit time beside CatBoost and chimeraboost.

The peers' losses come from `peer_defaults.tsv` in the data folder. With `--race yes`, the peers
are also timed in this run, on the tables that CatBoost fitted there within a minute.
"""

import re
import time
import warnings

import measure
import numpy as np
import pandas as pd
import tables
from peers import THREADS

UNRANKED = ("shuttle", "connect4")  # a loss near zero; no figure for CatBoost


def default_model(library, table, categories):
    kind = "Classifier" if table.n_classes else "Regressor"
    if library == "stagewise":
        import stagewise

        return getattr(stagewise, f"GradientBoosting{kind}")(n_jobs=THREADS), {}
    if library == "catboost":
        import catboost

        quiet = {"verbose": False, "allow_writing_files": False}
        model = getattr(catboost, f"CatBoost{kind}")(thread_count=THREADS, **quiet)
    else:
        import chimeraboost

        model = getattr(chimeraboost, f"ChimeraBoost{kind}")(thread_count=THREADS)
    return model, {"cat_features": categories or None}


def onnx_gap(model, table):
    """The largest difference under onnxruntime, on test rows with gaps and new categories."""
    import onnxruntime

    X = table.X_test[:200].copy()
    text = [name for name in X if X[name].dtype.kind not in "biuf"]
    X = X.astype({name: object if name in text else float for name in X})
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    X.loc[X.index[::7], text] = "never seen"
    feeds = {name: (X[[name]].fillna("") if name in text else X[[name]]).to_numpy() for name in X}
    served = onnxruntime.InferenceSession(model.to_onnx().SerializeToString()).run(None, feeds)[-1]
    return np.abs(served - table.predict(model, X)).max() / (
        1 if table.n_classes else table.y.std()
    )


def fit_all(library, folder, names, onnx=False):
    """Seconds and test loss on each table, after untimed fits that load compiled code."""
    warnings.simplefilter("ignore")
    results = {}
    warm_up = (
        ()
        if library == "catboost"
        else ("segment", "waveform", "telco_churn", "kin8nm", "dry_bean")
    )
    for name in (*warm_up, *names):
        table = tables.read_frame(folder, name)
        text = [column for column in table.X if table.X[column].dtype.kind not in "biuf"]
        if library != "stagewise":
            filled = (
                X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "missing"))
                for X in (table.X, table.X_test)
            )
            table = table._replace(X=next(filled), X_test=next(filled))
        model, arguments = default_model(
            library, table, [table.X.columns.get_loc(each) for each in text]
        )
        start = time.perf_counter()
        model.fit(table.X, table.y, **arguments)
        results[name] = time.perf_counter() - start, table.test_loss(model)
        results[name] += (onnx_gap(model, table) if onnx else np.nan,)
    frame = pd.DataFrame(results, index=["seconds", "loss", "ONNX gap"]).T
    return frame.loc[list(names)].dropna(axis=1)


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def main():
    options = measure.arguments(
        __doc__, race="yes, to time the peers too", onnx="yes, to check the export"
    )
    published = pd.read_csv(options.data / "peer_defaults.tsv", sep="\t").set_index(
        ["peer", "dataset"]
    )
    names = [name for name in published.loc["lightgbm"].index if re.search(options.only, name)]
    results = measure.isolated(fit_all, "stagewise", options.data, names, options.onnx)
    for peer, column in (("stagewise", "ours"), ("chimeraboost", "chimeraboost's")):
        losses = results.loss if peer == "stagewise" else published.loc[peer].test_loss
        results[f"{column} / CatBoost's"] = losses / published.loc["catboost"].test_loss
    print(results.to_string(float_format="{:.4g}".format), flush=True)
    ratios = results.drop(list(UNRANKED), errors="ignore")["ours / CatBoost's"]
    print(
        f"geometric mean {geometric_mean(ratios):.3f}; lower on {(ratios < 1).sum()} of "
        f"{len(ratios)}; worst {ratios.max():.3f}",
        flush=True,
    )
    if options.race:
        quick = [name for name in ratios.index if published.loc["catboost", name].fit_seconds < 60]
        for peer in measure.chosen(("chimeraboost", "catboost"), options.libraries):
            seconds = measure.isolated(fit_all, peer, options.data, quick).seconds
            print(
                f"{geometric_mean(seconds / results.seconds[quick]):.2f}× as fast as {peer} on "
                f"{len(quick)} tables",
                flush=True,
            )


if __name__ == "__main__":
    main()
