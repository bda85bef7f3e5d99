"""Which century a column's years of two digits are in. The choice is made once, in training."""

import datetime
from collections.abc import Collection

from stagewise.data.notation import full_year

_USUAL_FIRST_YEAR = 1969  # POSIX reads two digits as this year or a later one
_LONGEST_GAP, _FURTHEST_AHEAD = 5, 40


def choose_last_year(short_years: Collection[int]) -> int:
    """They are past, as births are, except for those that run on from today and soon end."""
    today = reach = datetime.date.today().year
    for year in sorted(full_year(each, today + 100) for each in short_years):
        if year - reach <= _LONGEST_GAP:
            reach = year
    if reach > today + _FURTHEST_AHEAD:
        reach = today
    years = [full_year(each, reach) for each in short_years]
    return max(reach, (max(years) + min(years) + 100) // 2)  # leaves room on both sides


def doubt_about(short_years: Collection[int], last_year: int) -> str | None:
    """What to say of a column whose years could well be of another century."""
    years = [full_year(each, last_year) for each in short_years]
    first, last = min(years), max(years)
    if first >= _USUAL_FIRST_YEAR and last <= datetime.date.today().year:
        return None
    span = f"{first} to {last}" if first < last else first
    return f"has years of two digits, read as {span}. If the century is wrong, write all four."
