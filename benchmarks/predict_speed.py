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
}


def predict(library, shape, per_class):
    warnings.simplefilter("ignore")
    table = tables.generated(30_000, 28, shape.n_classes)
    model = LIBRARIES[library](shape)
    if library == "stagewise" and not per_class:
        model.set_params(multiclass="shared")
    model.fit(table.X, table.y)
    row = table.X_test[:1]
    table.predict(model), table.predict(model, row)
    batch = measure.seconds(lambda: model.predict_proba(table.X_test), 0.5)
    return batch, measure.seconds(lambda: model.predict_proba(row), 0.1)


def main():
    options = measure.arguments(__doc__)
    for case, shape in CASES.items():
        if re.search(options.only, case):
            libraries = measure.chosen(LIBRARIES, options.libraries)
            times = measure.best_of(options.repeats, libraries, predict, shape, "each" in case)
            measure.report(f"batch, {case}", {name: (each[0], {}) for name, each in times.items()})
            if case == "depth 6":
                measure.report("one row", {name: (each[1], {}) for name, each in times.items()})


if __name__ == "__main__":
    main()
