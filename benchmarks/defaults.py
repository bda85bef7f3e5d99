"""Test loss at default settings against CatBoost's, and fit time beside CatBoost and chimeraboost.

The peers' losses come from `peer_defaults.tsv` in the data folder. With `--race yes`, the peers
are also timed in this run, on the tables that CatBoost fitted there within a minute.
"""

import contextlib
import re
import time
import warnings

import measure
import numpy as np
import pandas as pd
import tables
from peers import THREADS

UNRANKED = ("shuttle", "connect4")  # a loss near zero; no figure for CatBoost
WARM_UP = ("segment", "waveform", "telco_churn", "kin8nm", "dry_bean")  # to load compiled code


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


def fitted(library, folder, name, **parameters):
    """The table as the library takes it, its model, and the seconds of the fit."""
    warnings.simplefilter("ignore")
    table = tables.read_frame(folder, name)
    text = [column for column in table.X if table.X[column].dtype.kind not in "biuf"]
    if library != "stagewise":
        filled = (
            X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "missing"))
            for X in (table.X, table.X_test)
        )
        table = table._replace(X=next(filled), X_test=next(filled))
    categories = [table.X.columns.get_loc(each) for each in text]
    model, arguments = default_model(library, table, categories)
    model.set_params(**parameters)
    start = time.perf_counter()
    model.fit(table.X, table.y, **arguments)
    return table, model, time.perf_counter() - start


def fit(library, folder, name, onnx=False):
    """Seconds and test loss, and the gap under ONNX if that is asked for."""
    table, model, taken = fitted(library, folder, name)
    return taken, table.test_loss(model), onnx_gap(model, table) if onnx else np.nan


def fit_in_turns(libraries, folder, names, onnx=False):
    """A frame for each library. They take turns on each table, so that noise hits them alike."""
    with contextlib.ExitStack() as stack:
        processes = {each: stack.enter_context(measure.new_process()) for each in libraries}
        results = {library: {} for library in libraries}
        for number, name in enumerate((*WARM_UP, *names)):
            for library, process in processes.items():
                if number >= len(WARM_UP) or library != "catboost":
                    results[library][name] = process.submit(
                        fit, library, folder, name, onnx
                    ).result()
    rows = ["seconds", "loss", "ONNX gap"]
    return [pd.DataFrame(own, rows).T.loc[list(names)].dropna(axis=1) for own in results.values()]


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
    (results,) = fit_in_turns(["stagewise"], options.data, names, options.onnx)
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
        libraries = measure.chosen(("stagewise", "chimeraboost", "catboost"), options.libraries)
        ours, *others = fit_in_turns(libraries, options.data, quick)
        for peer, own in zip(libraries[1:], others, strict=True):
            lead = geometric_mean(own.seconds / ours.seconds)
            print(f"{lead:.2f}× as fast as {peer} on {len(quick)} tables")


if __name__ == "__main__":
    main()
