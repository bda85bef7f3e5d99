"""Time to reach the better of LightGBM's and XGBoost's best validation loss, all at rate 0.1.

The peers keep their other defaults, and are timed to their own best round. Stagewise grows one
tree per round for all classes, with the settings in `OURS` on every table.
"""

import re
import time

import measure
import numpy as np
import tables
from peers import THREADS

PATIENCE, ROUNDS = 30, 3000
OURS = {"max_depth": 10, "max_features": 0.3, "l2_regularization": 0.1, "min_child_weight": 0}


def lightgbm_curve(table):
    import lightgbm

    model = lightgbm.LGBMClassifier(
        n_estimators=ROUNDS, learning_rate=0.1, n_jobs=THREADS, verbose=-1
    )
    times = [time.perf_counter()]
    callbacks = [
        lambda _: times.append(time.perf_counter()),
        lightgbm.early_stopping(PATIENCE, verbose=False),
    ]
    model.fit(table.X, table.y, eval_X=(table.X_test,), eval_y=(table.y_test,), callbacks=callbacks)
    return times, model.evals_result_["valid_0"]["multi_logloss"]


def xgboost_curve(table):
    import xgboost

    class Clock(xgboost.callback.TrainingCallback):
        def after_iteration(self, *_):
            times.append(time.perf_counter())

    settings = {"early_stopping_rounds": PATIENCE, "callbacks": [Clock()], "n_jobs": THREADS}
    model = xgboost.XGBClassifier(n_estimators=ROUNDS, learning_rate=0.1, **settings)
    times = [time.perf_counter()]
    model.fit(table.X, table.y, eval_set=[(table.X_test, table.y_test)], verbose=False)
    return times, model.evals_result()["validation_0"]["mlogloss"]


def stagewise_curve(table):
    from stagewise import GradientBoostingClassifier

    model = GradientBoostingClassifier(
        learning_rate=0.1, multiclass="shared", n_iter_no_change=PATIENCE, n_jobs=THREADS, **OURS
    )
    validation = {"X_val": table.X_test, "y_val": table.y_test}
    model.set_params(n_estimators=2).fit(table.X, table.y, **validation)  # loads compiled code
    times = [time.perf_counter()]
    model.set_params(n_estimators=ROUNDS).fit(
        table.X, table.y, **validation, callbacks=[lambda _: times.append(time.perf_counter())]
    )
    return times, model.history_["validation_loss"]


def curve(function, folder, name):
    times, losses = function(tables.read_numeric(folder, name))
    return np.array(times[1:]) - times[0], np.array(losses)


def main():
    options = measure.arguments(__doc__)
    for name in ("letter", "pendigits", "covertype") if options.data else ():
        if not re.search(options.only, name):
            continue
        functions = {
            "stagewise": stagewise_curve,
            "lightgbm": lightgbm_curve,
            "xgboost": xgboost_curve,
        }
        curves = {
            who: measure.isolated(curve, each, options.data, name)
            for who, each in functions.items()
        }
        goal = min(curves["lightgbm"][1].min(), curves["xgboost"][1].min())
        results = {}
        for who, (times, losses) in curves.items():
            reached = np.flatnonzero(losses <= (goal if who == "stagewise" else losses.min()))
            results[who] = (
                (times[reached[0]] if len(reached) else np.inf),
                {"best loss": losses.min()},
            )
        measure.report(f"{name}: to a loss of {goal:.4f}", results)


if __name__ == "__main__":
    main()
