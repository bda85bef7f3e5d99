"""A seeded generator of tables that differ in every way that an automatic rule might miss."""

import numpy as np
import pandas as pd
from tables import Table

MOST_CELLS, TEST_ROWS, MOST_TEST_CELLS = 4_000_000, 10_000, 20_000_000

DISTRIBUTIONS = {
    "normal": lambda random, size: random.standard_normal(size),
    "uniform": lambda random, size: random.uniform(-1, 1, size),
    "skewed": lambda random, size: random.lognormal(0, 1.5, size),
    "heavy": lambda random, size: random.standard_t(2, size),
    "counts": lambda random, size: random.poisson(3, size),
    "mostly zero": lambda random, size: random.exponential(1, size) * (random.random(size) < 0.2),
}


def log_uniform(random, low, high):
    return round(np.exp(random.uniform(np.log(low), np.log(high))))


def standardised(values):
    return (values - values.mean()) / (values.std() or 1)


# A shape maps the columns that matter, (rows, columns) and mostly in (0, 1), to a signal.
def additive(random, ranks):
    bends = random.uniform(0, 5, ranks.shape[1])
    return np.sin(bends * ranks + random.uniform(0, 6, len(bends))) @ random.normal(size=len(bends))


def linear(random, ranks):
    return ranks @ random.normal(size=ranks.shape[1])


def products(random, ranks):
    centred = ranks - random.uniform(0.3, 0.6)
    return (centred * np.roll(centred, 1, axis=1)) @ random.normal(size=ranks.shape[1])


def steps(random, ranks):
    cuts = random.uniform(0.1, 0.9, (random.integers(1, 5), 1, ranks.shape[1]))
    return ((ranks > cuts) * random.normal(size=cuts.shape)).sum(axis=(0, 2))


def waves(random, ranks):
    return np.sin(random.uniform(20, 80) * ranks[:, 0]) + 0.3 * standardised(linear(random, ranks))


def spikes(random, ranks):
    inside = np.abs(ranks[:, 0] - random.uniform(0, 1)) < random.uniform(0.003, 0.02)
    return 10 * inside + standardised(additive(random, ranks))


SHAPES = (additive, linear, products, steps, waves, spikes)


def numbers(random, n_rows, n_columns, facts):
    """The numeric columns, and their signal."""
    facts["values"] = random.choice([*DISTRIBUTIONS, "mixed", "correlated"])
    if facts["values"] == "correlated":
        X = random.standard_normal((n_rows, n_columns), np.float32)
        X += random.standard_normal((n_rows, 1), np.float32)
    else:
        X = np.empty((n_rows, n_columns), np.float32)
        draws = [each for name, each in DISTRIBUTIONS.items() if facts["values"] in (name, "mixed")]
        for first, draw in enumerate(draws):
            own = X[:, first :: len(draws)]
            own[:] = draw(random, own.shape)
    facts["matter"] = min(log_uniform(random, 1, 30), n_columns)
    chosen = random.permutation(n_columns)[: facts["matter"]]
    shape = SHAPES[random.integers(len(SHAPES))]
    facts["shape"] = shape.__name__
    ranks = pd.DataFrame(X[:, chosen]).rank(pct=True).to_numpy()
    facts["acts by"] = random.choice(["rank", "value"])
    if facts["acts by"] == "value":  # so that the columns' tails reach the target
        ranks = 0.5 + np.apply_along_axis(standardised, 0, X[:, chosen].astype(float)) / 4
    return X, ranks, standardised(shape(random, ranks))


def add_categories(random, frame, ranks, n_rows, facts):
    """Return their signal: of a level alone, or of a slope for each level."""
    signal, facts["levels"] = np.zeros(len(frame)), []
    for number in range(random.choice([0, 0, 0, 1, 1, 3])):
        n_levels = log_uniform(random, 2, min(n_rows, 2000))
        shares = 1 / np.arange(1, n_levels + 1) ** random.choice([0, 1])
        codes = random.choice(n_levels, len(frame), p=shares / shares.sum())
        frame[f"category{number}"] = pd.Categorical.from_codes(
            codes, [f"L{at}" for at in range(n_levels)]
        )
        effects, use = random.normal(size=n_levels)[codes], random.choice(["none", "mean", "slope"])
        signal += effects * {"none": 0, "mean": 1, "slope": standardised(ranks[:, 0])}[use]
        facts["levels"].append(f"{n_levels} {use}")
    return signal


def messy_table(seed):
    """A table, and a dict of what was drawn for it."""
    random, facts = np.random.default_rng(seed), {}
    n_rows = facts["rows"] = log_uniform(random, 100, 20_000)
    widest = 20_000 if random.random() < 0.25 else 200
    n_columns = facts["columns"] = log_uniform(random, 1, min(widest, MOST_CELLS // n_rows))
    n_all = n_rows + min(TEST_ROWS, MOST_TEST_CELLS // n_columns)
    X, ranks, signal = numbers(random, n_all, n_columns, facts)
    facts["gaps"] = random.choice([0, 0, 0, 0.05, 0.3])
    X[random.random(X.shape, np.float32) < facts["gaps"]] = np.nan
    frame = pd.DataFrame(X, columns=[f"x{at}" for at in range(n_columns)])
    signal = standardised(signal + add_categories(random, frame, ranks, n_rows, facts))

    facts["noise"] = random.choice([0, 0.03, 0.1, 0.3, 1, 2])
    facts["tails"] = random.choice(["normal", "normal", "normal", "heavy"])
    noise = random.standard_t(3 if facts["tails"] == "heavy" else 1000, n_all)
    y = signal + (facts["noise"] + 1e-6) * noise  # which breaks ties between classes
    n_classes = facts["classes"] = int(random.choice([0, 0, 0, 0, 2, 2, 2, 3, 5, 12]))
    if n_classes:
        shares = random.dirichlet(np.full(n_classes, 2.0)) + 5 / n_rows
        cuts = np.quantile(y[:n_rows], np.cumsum(shares / shares.sum())[:-1])
        y = random.permutation(n_classes)[np.digitize(y, cuts)]

    rows, tested = np.arange(n_rows), np.arange(n_rows, n_all)
    facts["copies"] = random.choice(["none"] * 7 + ["doubled", "resampled", "some"])
    if facts["copies"] != "none":
        some = rows[y[:n_rows] <= np.quantile(y[:n_rows], 0.1)]
        further = {
            "doubled": rows,
            "resampled": random.choice(rows, n_rows),
            "some": np.tile(some, 3),
        }
        rows = random.permutation(np.r_[rows, further[facts["copies"]]])
    if facts["copies"] == "some":  # new rows come in the same proportions
        tested = np.r_[tested, np.tile(tested[y[tested] <= np.quantile(y[:n_rows], 0.1)], 3)]
    facts["weights"] = random.choice(["none"] * 7 + ["large", "uneven", "small"])
    weights = {
        "none": None,
        "large": random.uniform(100, 300, len(rows)),
        "uneven": random.lognormal(0, 1, len(rows)),
        "small": random.uniform(0.05, 0.2, len(rows)),
    }[facts["weights"]]
    return Table(
        frame.iloc[rows], y[rows], frame.iloc[tested], y[tested], n_classes, weights
    ), facts
