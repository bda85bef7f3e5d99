"""`predict_proba` beside every peer: on a batch of 100,000 rows, and on one row."""

import re
import warnings

import measure
import tables
from peers import LIBRARIES, Shape

CASES = {
    "depth 6": Shape(2),
    "255 leaves": Shape(2, leaves=255, depth=None),
    "depth 12": Shape(2, depth=12),
    "7 classes": Shape(7),  # shared trees are our default, and CatBoost's only kind
    "7 classes, a tree for each": Shape(7),
    "one row, depth 6": Shape(2),
}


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


def main():
    options = measure.arguments(__doc__)
    for case, shape in CASES.items():
        if re.search(options.only, case):
            libraries = measure.chosen(LIBRARIES, options.libraries)
            recipe = (shape, "each" in case, 1 if "one row" in case else None)
            measure.report(case, measure.best_of(options.repeats, libraries, predict, *recipe))


if __name__ == "__main__":
    main()
