"""The features of a date follow its local clock and the calendar."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from samples import rmse

from stagewise import GradientBoostingRegressor
from stagewise.data.features import Features
from stagewise.data.recipes import Operation, recipe


def test_month_and_day_of_any_date():
    days = np.random.default_rng(0).integers(-719_162, 2_932_896, 5000).astype("datetime64[D]")
    days = np.r_[days, np.arange("1999-12-01", "2001-04-01", dtype="datetime64[D]")]
    seconds = days.astype(float)[:, None] * 86_400 + 86_399.5
    found = Features(1, recipes=recipe(Operation.CALENDAR, 0, b=100)).extend_few(seconds)[:, 1]
    assert_array_equal(found, [100 * day.month + day.day for day in days.tolist()])


@pytest.mark.parametrize(
    ("step", "spike"),
    [
        ("h", lambda times: times.hour == 8),
        ("h", lambda times: (times.hour == 17) & (times.dayofweek == 4)),
        ("D", lambda times: times.day == 1),
        ("D", lambda times: times.is_month_end),
    ],
    ids=["08:00", "Friday at 17:00", "first of the month", "last of the month"],
)
def test_a_spike_by_the_clock_or_the_calendar_is_foreseen(step, spike):
    times = pd.date_range("2011-01-01", periods=9000, freq=step, tz="Europe/Berlin")
    X, truth = pd.DataFrame({"when": times}), 50.0 * spike(times)
    y = truth + np.random.default_rng(0).normal(size=9000)
    model = GradientBoostingRegressor().fit(X[:4000], y[:4000])
    assert rmse(model.predict(X[4000:]), truth[4000:]) < 0.7
