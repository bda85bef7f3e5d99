"""Tables of text, of categories that matter in combination, and of series in time."""

import numpy as np
import pandas as pd

ALPHABETS = {
    "latin": ("abcdefghijklmnoprstuvé", " "),
    "cyrillic": ("абвгдежзиклмнопрстуф", " "),
    "devanagari": (["का", "कि", "मु", "ने", "रो", "सी", "ता", "पू", "दे", "लो"], " "),
    "chinese": ([chr(0x4E00 + at) for at in range(300)], ""),
    "thai": ("กขคงจชดตทนบปพมยรลวสห", ""),
}


def reviews(n_rows, script="latin", seed=0):
    """Texts of eight words, of which some add 1 to the signal and some take 1 from it."""
    letters, space = ALPHABETS[script]
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    length = 2 if script == "chinese" else 5
    words = np.array(["".join(fixed.choice(list(letters), length)) for _ in range(60)])
    chosen = random.integers(0, 60, (n_rows, 8))
    frame = pd.DataFrame(
        {"review": [space.join(each) for each in words[chosen]], "x": random.normal(size=n_rows)}
    )
    return frame, np.r_[np.ones(10), -np.ones(10), np.zeros(40)][chosen].sum(axis=1)


def grants(n_rows, n_levels=(30, 30), seed=0):
    """Categories with an effect for each combination of them, and one more that has none."""
    random = np.random.default_rng(seed + 1)
    codes = [random.integers(0, count, n_rows) for count in (*n_levels, 9)]
    frame = pd.DataFrame({f"c{at}": [f"k{code}" for code in own] for at, own in enumerate(codes)})
    return frame, np.random.default_rng(0).normal(size=n_levels)[tuple(codes[:-1])]


def sales(kind, n_days=600, n_shops=4):
    """Daily rows of some shops: X and y up to a day, and then for the last fifth of the days."""
    random = np.random.default_rng(0)
    day, shop = np.divmod(np.arange(n_days * n_shops), n_shops)
    X = pd.DataFrame({"date": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"), "shop": shop})
    X["promotion"] = 1.0 * (random.random(len(X)) < 0.2)
    course = {
        "trend": day * (shop - 1) / 10,
        "shift": 15.0 * (day > 0.3 * n_days),
        "late shift": 15.0 * (day > 0.71 * n_days),
        "fairs": 9.0 * ((day + 15) % 256 < 30) + 6 * np.sin(2 * np.pi * day / 365.25),
    }[kind]
    y = course + 10 * shop + 3 * X["promotion"] + 2 * (day % 7 == 3) + random.normal(size=len(X))
    early = day < 0.8 * n_days
    return X[early], y[early], X[~early], y[~early]


def embedded(n_rows, length=64, seed=0):
    """An embedding whose components all add a little to the signal, and a column of noise."""
    random = np.random.default_rng(seed + 1)
    vectors = random.normal(size=(n_rows, length))
    frame = pd.DataFrame({"vector": list(vectors), "x": random.normal(size=n_rows)})
    return frame, vectors.sum(axis=1) / 4
