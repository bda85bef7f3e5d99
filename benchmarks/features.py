"""Time what surrounds the engine: losses, frames, records, SHAP, export and the command line."""

import re
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import measure
import numpy as np
import pandas as pd
import peers
import polars as pl
import tables
from measure import seconds

import stagewise
from stagewise import diagnostics


def race(case, **work):
    for call in work.values():
        call()
    measure.report(case, {name: (seconds(call, 1), {}) for name, call in work.items()})


class Squared:
    def loss(self, y, scores):
        return (y - scores) ** 2 / 2

    def derivatives(self, y, scores):
        return scores - y, np.ones_like(y)


def losses(_):
    table, shape = tables.generated(100_000, 20, 0), peers.Shape(0, rounds=50)
    X, y, rising, groups = (
        table.X,
        np.exp(table.y / 3),
        [1] + [0] * 19,
        [list(range(10)), list(range(10, 20))],
    )
    cases = {
        name: ({"loss": name}, {"objective": name})
        for name in ("huber", "quantile", "poisson", "gamma", "tweedie")
    }
    cases |= {
        "absolute_error": ({"loss": "absolute_error"}, {"objective": "l1"}),
        "custom": (
            {"loss": Squared()},
            {"objective": lambda y, scores: Squared().derivatives(y, scores)},
        ),
        "monotonic": ({"monotonic_cst": rising}, {"monotone_constraints": rising}),
        "interactions": ({"interaction_cst": groups}, {"interaction_constraints": groups}),
    }
    cases["quantile"][1]["alpha"] = 0.5
    for case, (ours, theirs) in cases.items():
        race(
            case,
            stagewise=lambda s=ours: peers.stagewise(shape, **s).fit(X, y),
            lightgbm=lambda s=theirs: peers.lightgbm(shape, **s).fit(X, y),
        )
    race(
        "offset",
        stagewise=lambda: peers.stagewise(shape).fit(X, y, offset=y / 2),
        lightgbm=lambda: peers.lightgbm(shape).fit(X, y, init_score=y / 2),
    )
    race(
        "three quantiles",
        stagewise=lambda: peers.stagewise(shape, loss="quantile", quantile=[0.1, 0.5, 0.9]).fit(
            X, y
        ),
        lightgbm=lambda: [
            peers.lightgbm(shape, objective="quantile", alpha=each).fit(X, y)
            for each in (0.1, 0.5, 0.9)
        ],
    )


def frames(_):
    for shape in ((5000, 20), (200_000, 28)):
        table, model = tables.generated(*shape), peers.stagewise(peers.Shape(2))
        forms = {
            "stagewise": table.X,
            "from pandas": pd.DataFrame(table.X).add_prefix("x"),
            "from polars": pl.DataFrame(table.X),
        }
        race(
            f"fit {shape}",
            **{name: lambda X=X, m=model, y=table.y: m.fit(X, y) for name, X in forms.items()},
        )


def record(folder):
    import catboost

    table = tables.read_frame(folder, "telco_churn")
    text = [name for name in table.X if table.X[name].dtype.kind not in "biuf"]
    coded, one = table.X.astype(dict.fromkeys(text, "category")), table.X[:1].to_dict("records")
    ours, row, cells = (
        stagewise.GradientBoostingClassifier().fit(table.X, table.y),
        coded[:1],
        list(one[0].values()),
    )
    light = peers.lightgbm(peers.Shape(2)).fit(coded, table.y)
    cat = catboost.CatBoostClassifier(100, verbose=False, allow_writing_files=False).fit(
        table.X, table.y, cat_features=text
    )
    race(
        "one record of telco_churn",
        stagewise=lambda: ours.predict_proba(one),
        lightgbm=lambda: light.predict_proba(row),
        catboost=lambda: cat.predict_proba(cells),
    )


def shap(_):
    import xgboost

    for shape in (
        peers.Shape(2, 20, depth=4),
        peers.Shape(2),
        peers.Shape(2, depth=10),
        peers.Shape(5, 30),
    ):
        table = tables.generated(30_000, 28, shape.n_classes)
        ours, light, xgb = (
            make(shape).fit(table.X, table.y)
            for make in (peers.stagewise, peers.lightgbm, peers.xgboost)
        )
        X = table.X_test[:500]
        race(
            f"SHAP of 500 rows, {shape}",
            stagewise=lambda m=ours, X=X: m.shap_values(X),
            lightgbm=lambda m=light, X=X: m.predict(X, pred_contrib=True),
            xgboost=lambda m=xgb, X=X: m.get_booster().predict(
                xgboost.DMatrix(X), pred_contribs=True
            ),
        )


def interactions(_):
    """Each library explains its own trees, so their splits are counted. Times are on one thread."""
    import xgboost

    for n_columns, n_rows, shape in (
        (8, 1000, peers.Shape(2, 20, depth=3)),
        (28, 1000, peers.Shape(2, 20, depth=4)),
        (28, 500, peers.Shape(2)),
        (8, 200, peers.Shape(0, 30, depth=12)),
        (28, 200, peers.Shape(0, 30, depth=12)),
        (28, 500, peers.Shape(5, 30)),
        (300, 200, peers.Shape(2, depth=4)),
        (300, 200, peers.Shape(0, 30, depth=10)),
    ):
        table = tables.generated(10_000, n_columns, shape.n_classes)
        ours, xgb = (
            make(shape, n_jobs=1).fit(table.X, table.y) for make in (peers.stagewise, peers.xgboost)
        )
        X, booster = table.X_test[:n_rows], xgb.get_booster()
        matrix = xgboost.DMatrix(X, nthread=1)
        work = {
            "stagewise": partial(ours.shap_interaction_values, X),
            "xgboost": partial(booster.predict, matrix, pred_interactions=True),
        }
        splits = {
            "stagewise": ours.importances("split").sum(),
            "xgboost": sum(booster.get_fscore().values()),
        }
        work["stagewise"]()  # compiles
        measure.report(
            f"interactions of {n_rows:,} rows × {n_columns} columns, {shape}",
            {
                name: (seconds(call, 1, time.process_time), {"splits": splits[name]})
                for name, call in work.items()
            },
        )


def flipped_labels(folder):
    table, random = tables.read_numeric(folder, "pendigits"), np.random.default_rng(0)
    flipped, y = random.choice(len(table.y), len(table.y) // 20, replace=False), table.y.copy()
    y[flipped] = (y[flipped] + random.integers(1, 10, len(flipped))) % 10
    for model in (
        stagewise.GradientBoostingClassifier(),
        stagewise.AdaBoostClassifier(n_estimators=200, max_depth=8),
    ):
        found = diagnostics.hardest_rows(model.fit(table.X, y), table.X, y, len(flipped))
        print(f"{model}: {np.isin(flipped, found).mean():.1%} of the flips are in the top 5%")


def inspection(folder):
    from stagewise.report import write_report

    for name in ("telco_churn", "letter"):
        table = tables.read_frame(folder, name)
        model, X, y = (
            stagewise.GradientBoostingClassifier().fit(table.X, table.y),
            table.X_test,
            table.y_test,
        )
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "model")
            work = {
                "predict_proba": (model.predict_proba, X),
                "margins": (diagnostics.margins, model, X, y),
                "hardest_rows": (diagnostics.hardest_rows, model, X, y),
                "shap_values of 100 rows": (model.shap_values, X[:100]),
                "dump_trees": (model.dump_trees,),
                "save": (model.save, path),
                "load": (stagewise.load, path),
                "to_onnx": (model.to_onnx,),
                "report": (write_report, model, X, y, Path(scratch, "page")),
            }
            times = {
                what: seconds(lambda call=call: call[0](*call[1:]), 0.5)
                for what, call in work.items()
            }
            print(
                f"\n{name}: {model.n_estimators_} rounds, {path.stat().st_size / 1e6:.1f} MB, "
                f"{len(y):,} rows"
            )
        print("".join(f"  {what:<26}{taken:.3f} s\n" for what, taken in times.items()), flush=True)


BY_HAND = {
    "train": "frame = pl.read_csv('data.csv')\n"
    "stagewise.GradientBoostingClassifier(n_estimators=100).fit(frame.drop('y'), "
    "frame['y']).save('model')",
    "predict": "p = stagewise.load('model').predict_proba(pl.read_csv('data.csv'))\n"
    "scored = pl.DataFrame({'prediction': p.argmax(axis=1), 'p0': p[:, 0], 'p1': p[:, 1]})\n"
    "scored.write_csv('out.csv')",
}
PEAK = """
import atexit, re
from stagewise.cli.main import main
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
atexit.register(lambda: print(peak()))
main()
"""


def command_line(_):
    table = tables.generated(1_000_000, 28)
    with tempfile.TemporaryDirectory() as scratch:

        def python(*arguments):
            return subprocess.run(
                [sys.executable, *arguments],
                cwd=scratch,
                check=True,
                capture_output=True,
                text=True,
            )

        frame = pl.DataFrame(table.X).with_columns(y=table.y)
        frame.write_csv(Path(scratch, "data.csv"), float_precision=4)
        lines = {
            "train": "train data.csv --target y --model model --n-estimators 100",
            "predict": "predict model data.csv --output out.csv",
        }
        for name, line in lines.items():
            script = f"import polars as pl, stagewise\n{BY_HAND[name]}"
            race(
                f"{name}, 1,000,000 × 28",
                stagewise=lambda line=line: python("-m", "stagewise", *line.split()),
                by_hand=lambda script=script: python("-c", script),
            )
        small = python("-c", PEAK, *lines["predict"].split()).stdout.strip()
        pl.concat([frame.lazy()] * 10).sink_csv(Path(scratch, "data.csv"), float_precision=4)
        print(
            f"predict peaks at {small} MB, and at "
            f"{python('-c', PEAK, *lines['predict'].split()).stdout.strip()} MB on ten times the "
            "rows"
        )


def split_by_time(folder):
    """Train on the first three quarters of a table in time order, and test on the rest."""
    import catboost

    for name in ("bike_sharing", "electricity"):
        frame = pd.read_parquet(folder / f"{name}.parquet").drop(columns="is_test")
        y, n_classes, cut = frame.pop("target"), 2 * (name == "electricity"), len(frame) * 3 // 4
        y, X = (y == "UP").astype(int) if n_classes else y, pd.get_dummies(frame)
        table = tables.Table(X[:cut], y[:cut], X[cut:], y[cut:], n_classes)
        kind = "Classifier" if n_classes else "Regressor"
        ours = getattr(stagewise, f"GradientBoosting{kind}")
        models = {
            "validation_split='last'": ours(validation_split="last"),
            "a random split": ours(),
            "catboost": getattr(catboost, f"CatBoost{kind}")(verbose=0, allow_writing_files=False),
        }
        print(f"\n{name}, split by time")
        for title, model in models.items():
            print(f"  {title:<26}test loss {table.test_loss(model.fit(table.X, table.y)):.4g}")


def main():
    warnings.simplefilter("ignore")
    options = measure.arguments(__doc__)
    need_data = (record, flipped_labels, inspection, split_by_time) if options.data else ()
    for part in (losses, frames, shap, interactions, command_line, *need_data):
        if re.search(options.only, part.__name__):
            part(options.data)


if __name__ == "__main__":
    main()
