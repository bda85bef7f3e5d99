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
    "categories 200,000 × 20": (tables.generated_categories, (200_000, 2), None),
    "categories, 7 classes": (tables.generated_categories, (200_000, 7), None),
    "sparse 200,000 × 20,000": (tables.generated_sparse, (200_000, 20_000, 0.002), None),
}
REAL = (
    "magic", "credit_default", "electricity", "protein_casp", "kin8nm", "spambase", "letter",
    "dry_bean", "covertype", "adult", "mnist10k",
)  # fmt: skip

ABLE = {
    tables.generated_sparse: TAKE_SPARSE,
    tables.generated_categories: ("stagewise", "lightgbm", "xgboost"),
}

_HALF_AND_30 = {"subsample": 0.5, "colsample_bytree": 0.3}
# Other settings on the table of 500,000 × 28, for the libraries that have them.
VARIANTS = {
    "sampled": {
        "stagewise": {"subsample": 0.5, "max_features_per_tree": 0.3},
        "lightgbm": _HALF_AND_30 | {"subsample_freq": 1},
        "xgboost": _HALF_AND_30,
        "hessboost": _HALF_AND_30,
    },
    "500 rounds at depth 3": {
        library: {"n_estimators": 500, "max_depth": 3}
        for library in ("stagewise", "lightgbm", "xgboost", "hessboost")
    },
}


def fit(library, make_table, table_arguments, leaves, rounds=100, variant=None):
    warnings.simplefilter("ignore")
    table = make_table(*table_arguments)
    weights = {} if table.weights is None else {"sample_weight": table.weights}
    shape = Shape(table.n_classes, rounds, leaves=leaves, depth=None if leaves else 6)
    rows = slice(None, None, max(len(table.y) // 20_000, 1))
    LIBRARIES[library](shape._replace(rounds=2)).fit(
        table.X[rows].copy(), table.y[rows]
    )  # loads code
    model = LIBRARIES[library](shape)
    if variant:
        model.set_params(**VARIANTS[variant][library])
    taken, peak = measure.with_peak(
        lambda: measure.seconds(lambda: model.fit(table.X, table.y, **weights))
    )
    return taken, {"test loss": table.test_loss(model), "peak MB": round(peak)}


def main():
    options = measure.arguments(
        __doc__,
        rounds="in place of 100",
        limit="seconds after which a library is stopped",
        chart="a PNG file to draw the ratios in",
    )
    cases = dict(GENERATED)
    if options.data:
        cases |= {name: (tables.read_numeric, (options.data, name), None) for name in REAL}
        cases["255 leaves protein_casp"] = (
            tables.read_numeric,
            (options.data, "protein_casp"),
            255,
        )
    ratios, rounds = {}, int(options.rounds or 100)
    for case, recipe in cases.items():
        if re.search(options.only, case):
            able = ABLE.get(recipe[0], LIBRARIES)
            libraries = measure.chosen(able, options.libraries)
            results = measure.best_of(
                options.repeats, libraries, fit, *recipe, rounds, limit=options.limit
            )
            lead = measure.report(case, results)
            if sum(map(bool, results.values())) > 1:  # some peer finished
                ratios[case] = lead
    for variant, able in VARIANTS.items():
        if re.search(options.only, variant):
            libraries, recipe = (
                measure.chosen(able, options.libraries),
                (tables.generated, (500_000, 28), None),
            )
            measure.report(
                variant, measure.best_of(options.repeats, libraries, fit, *recipe, rounds, variant)
            )
    if options.chart:
        draw(ratios, options.chart)


def draw(ratios, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 1 + 0.25 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    ax.bar_label(ax.barh(list(ratios), list(ratios.values())), fmt="%.1f×", padding=3)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("the fastest peer's fit time over Stagewise's")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
