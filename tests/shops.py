"""A table that needs every kind of feature and of split."""

import functools

import numpy as np
import pandas as pd

from stagewise import GradientBoostingRegressor

SIZES = ["small", "medium", "large", "huge", "vast"]


def shop_visits(n_rows=2000, seed=0):
    """Common and rare shops, ordered sizes, times and gaps; and a signal from each of them."""
    random = np.random.default_rng(seed)
    shop = np.where(
        random.random(n_rows) < 0.6,
        random.integers(0, 30, n_rows),
        random.integers(30, 200, n_rows),
    )
    size, price = random.integers(0, len(SIZES), n_rows), random.normal(size=n_rows)
    when = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 30_000, n_rows), "h")
    frame = pd.DataFrame(
        {
            "shop": [f"shop {each}" for each in shop],
            "size": pd.Categorical.from_codes(size, SIZES, ordered=True),
            "when": when,
            "price": price,
        }
    )
    days = [when.hour < 8, when.day_of_week > 4, when.day < 4, when.month > 10, when.year > 2022]
    days.append(when.days_in_month - when.day < 3)
    signal = np.sin(shop) * (1 + price) + size / 2 + 2 * np.sum(days, axis=0)
    return frame.mask(random.random(frame.shape) < 0.05), signal


@functools.cache
def shop_model():
    return GradientBoostingRegressor(n_estimators=40, max_depth=6).fit(*shop_visits())
