"""AdaBoost beside scikit-learn's, and published test errors for the five classifiers."""

import re
import time

import measure
import tables
from peers import THREADS
from sklearn import ensemble
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from stagewise import AdaBoostClassifier, GradientBoostingClassifier
from stagewise.diagnostics import error_bounds


def race(case, table, depth, rounds):
    models = {
        "stagewise": AdaBoostClassifier(n_estimators=rounds, max_depth=depth, n_jobs=THREADS),
        "scikit-learn": ensemble.AdaBoostClassifier(
            DecisionTreeClassifier(max_depth=depth), n_estimators=rounds
        ),
    }
    measure.report(case, {name: timed(model, table) for name, model in models.items()})


def timed(model, table):
    clone(model).set_params(n_estimators=1).fit(table.X, table.y)  # loads compiled code
    start = time.perf_counter()
    model.fit(table.X, table.y)
    return time.perf_counter() - start, {
        "test error %": 100 - 100 * model.score(table.X_test, table.y_test)
    }


def five_algorithms(folder):
    deep = {"n_estimators": 500, "max_leaf_nodes": 1000}
    five_leaves = {"n_estimators": 1000, "max_leaf_nodes": 5}
    runs = [
        ("spambase", "discrete AdaBoost, 400 stumps", AdaBoostClassifier(n_estimators=400)),
        (
            "spambase",
            "real AdaBoost, 400 stumps",
            AdaBoostClassifier(n_estimators=400, algorithm="real", learning_rate=0.5),
        ),
        (
            "spambase",
            "deviance, 5 leaves",
            GradientBoostingClassifier(learning_rate=0.05, **five_leaves),
        ),
        ("letter", "SAMME, 1,000 leaves", AdaBoostClassifier(**deep)),
        (
            "letter",
            "SAMME.R, 1,000 leaves",
            AdaBoostClassifier(algorithm="real", learning_rate=0.1, **deep),
        ),
        ("letter", "deviance, shared trees", GradientBoostingClassifier(n_estimators=500)),
        (
            "letter",
            "deviance, a tree per class",
            GradientBoostingClassifier(n_estimators=200, multiclass="per_class"),
        ),
    ]
    print()
    for name, title, model in runs:
        table = tables.read_numeric(folder, name)
        taken, figures = timed(model, table)
        print(f"{name:<10}{title:<32}{taken:6.2f} s  test error {figures['test error %']:.2f}%")
        if title.startswith("SAMME,"):
            first = (error_bounds(model).training_error == 0).argmax()
            then = list(model.staged_predict(table.X_test))[first]
            print(
                f"{'':<12}no training error from round {first + 1}, at "
                f"{(then != table.y_test).mean():.2%}"
            )


def main():
    options = measure.arguments(__doc__)
    if re.search(options.only, "stumps"):
        race("200 stumps on 100,000 × 28", tables.generated(100_000, 28), 1, 200)
    if options.data and re.search(options.only, "samme"):
        race(
            "SAMME, 100 trees of depth 8 on letter",
            tables.read_numeric(options.data, "letter"),
            8,
            100,
        )
    if options.data and re.search(options.only, "errors"):
        five_algorithms(options.data)


if __name__ == "__main__":
    main()
