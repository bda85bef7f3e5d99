"""Like-for-like fits beside every peer: time, ratio, test loss and peak memory."""

import re
import warnings

import measure
import tables
from peers import LIBRARIES, TAKE_SPARSE, Shape

GENERATED = {
    "tall 1,000,000 × 28": (tables.generated, (1_000_000, 28), None),
    "wide 100,000 × 200": (tables.generated, (100_000, 200), None),
    "regression 1,000,000 × 28": (tables.generated, (1_000_000, 28, 0), None),
    "7 classes 200,000 × 28": (tables.generated, (200_000, 28, 7), None),
    "255 leaves 500,000 × 28": (tables.generated, (500_000, 28), 255),
    "weights and gaps 500,000 × 28": (tables.generated, (500_000, 28, 2, True), None),
    "small 5,000 × 20": (tables.generated, (5000, 20), None),
    "small 500 × 10": (tables.generated, (500, 10), None),
    "sparse 200,000 × 20,000": (tables.generated_sparse, (200_000, 20_000, 0.002), None),
}
REAL = (
    "magic", "credit_default", "electricity", "protein_casp", "kin8nm", "spambase", "letter",
    "dry_bean", "mnist10k",
)  # fmt: skip


def fit(library, make_table, table_arguments, leaves):
    warnings.simplefilter("ignore")
    table = make_table(*table_arguments)
    weights = {} if table.weights is None else {"sample_weight": table.weights}
    shape = Shape(table.n_classes, leaves=leaves, depth=None if leaves else 6)
    rows = slice(None, None, max(len(table.y) // 20_000, 1))
    LIBRARIES[library](shape._replace(rounds=2)).fit(
        table.X[rows].copy(), table.y[rows]
    )  # loads code
    model = LIBRARIES[library](shape)
    taken, peak = measure.with_peak(
        lambda: measure.seconds(lambda: model.fit(table.X, table.y, **weights))
    )
    return taken, {"test loss": table.test_loss(model), "peak MB": round(peak)}


def main():
    options = measure.arguments(__doc__)
    cases = dict(GENERATED)
    if options.data:
        cases |= {name: (tables.read_numeric, (options.data, name), None) for name in REAL}
        cases["255 leaves protein_casp"] = (
            tables.read_numeric,
            (options.data, "protein_casp"),
            255,
        )
    for case, recipe in cases.items():
        if re.search(options.only, case):
            able = TAKE_SPARSE if recipe[0] is tables.generated_sparse else LIBRARIES
            libraries = measure.chosen(able, options.libraries)
            measure.report(case, {name: measure.isolated(fit, name, *recipe) for name in libraries})


if __name__ == "__main__":
    main()
