"""`predict_proba` beside every peer: on a batch of 100,000 rows, and on one row.

With `--data`, also a default model beside CatBoost's, on one row of a frame with strings.
"""

import re
import warnings
from functools import partial

import measure
import tables
from peers import LIBRARIES, THREADS, Shape

CASES = {
    "depth 6": Shape(2),
    "255 leaves": Shape(2, leaves=255, depth=None),
    "depth 12": Shape(2, depth=12),
    "7 classes": Shape(7),  # shared trees are our default, and CatBoost's only kind
    "7 classes, a tree for each": Shape(7),
    "one row, depth 6": Shape(2),
}
WITH_STRINGS = ("telco_churn", "adult", "ames")
STRING_TYPES = ("object", "str", "category")


def predict(library, shape, per_class, n_rows):
    warnings.simplefilter("ignore")
    table = tables.generated(30_000, 28, shape.n_classes)
    model = LIBRARIES[library](shape)
    if library == "stagewise" and not per_class:
        model.set_params(multiclass="shared")
    model.fit(table.X, table.y)
    rows = table.X_test[:n_rows]
    model.predict_proba(rows)
    return measure.seconds(lambda: model.predict_proba(rows)), {}


def one_row_of_a_frame(library, folder, name):
    """The seconds for each type that pandas may hold strings in."""
    table = tables.read_frame(folder, name)
    strings = list(table.X.select_dtypes(exclude=["number", "bool"]))
    X = table.X[:2000].astype(dict.fromkeys(strings, object)).fillna(dict.fromkeys(strings, "NA"))
    kind = "Classifier" if table.n_classes else "Regressor"
    if library == "stagewise":
        import stagewise

        model = getattr(stagewise, f"GradientBoosting{kind}")(n_jobs=THREADS)
    else:
        import catboost

        model = getattr(catboost, f"CatBoost{kind}")(
            cat_features=strings, thread_count=THREADS, verbose=False, allow_writing_files=False
        )
    model.fit(X, table.y[:2000])
    rows = {each: X.astype(dict.fromkeys(strings, each)).iloc[[5]] for each in STRING_TYPES}
    table.predict(model, rows["object"])
    return {each: measure.seconds(partial(table.predict, model, rows[each])) for each in rows}


def main():
    options = measure.arguments(__doc__)
    for case, shape in CASES.items():
        if re.search(options.only, case):
            libraries = measure.chosen(LIBRARIES, options.libraries)
            recipe = (shape, "each" in case, 1 if "one row" in case else None)
            measure.report(case, measure.best_of(options.repeats, libraries, predict, *recipe))
    for name in WITH_STRINGS if options.data else ():
        case = f"one row of a frame, {name}"
        if re.search(options.only, case):
            taken = {
                library: measure.isolated(one_row_of_a_frame, library, options.data, name)
                for library in ("stagewise", "catboost")
            }
            for each in STRING_TYPES:
                results = {library: (own[each], {}) for library, own in taken.items()}
                measure.report(f"{case}, {each}", results)


if __name__ == "__main__":
    main()
