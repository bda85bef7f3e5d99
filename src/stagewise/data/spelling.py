"""How one column writes its numbers or dates as text. A cell is read by this and by itself."""

import datetime
import math
from dataclasses import dataclass
from typing import Self

from stagewise.data.cells import Doubt, Unreadable
from stagewise.data.notation import (
    ANY_YEAR,
    DATE_ORDERS,
    currency_of,
    parse_date,
    parse_duration,
    parse_number,
    short_year,
)

# A file writes a gap in any column like this. In Python, these are levels among other text.
GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "?")
# Among numbers and dates these mean missing, in either case.
MARKERS = frozenset(
    {*GAPS, "-", "--", "–", "—", ".", "None", "NaT", "\\N", "0000-00-00", "0000-00-00 00:00:00"}
)
_FOLDED_MARKERS = frozenset(map(str.lower, MARKERS))

_ORDER_NAMES = {"dmy": " with the day first", "mdy": " with the month first", None: ""}


@dataclass(frozen=True)
class Spelling:
    """None stands for what is not known. A cell that turns on it is refused."""

    decimal: str | None = None
    date_order: str | None = None
    last_year: int | None = None  # the latest that two digits can mean
    markers: tuple[str, ...] | None = None  # what means missing, if not `MARKERS`
    currency: str | None = None  # if it is known, a cell in another is refused

    def otherwise(self, other: Self) -> Self:
        """This spelling, with what it leaves open taken from the other."""
        known = {name: value for name, value in vars(self).items() if value is not None}
        return type(self)(**vars(other) | known)

    def is_marker(self, text: str) -> bool:
        text = text.strip()
        if self.markers is None:
            return text.lower() in _FOLDED_MARKERS
        return not text or text in self.markers

    def number(self, text: str) -> float:
        if self.is_marker(text):
            return math.nan
        if self.decimal != ",":
            try:
                return float(text)
            except ValueError:
                pass
        text = text.strip()
        value = parse_number(text, self.decimal or ".")
        if value is None:
            mark = " with a decimal comma" if self.decimal == "," else ""
            raise Unreadable(text, f"which is not a number{mark}")
        if self.decimal is None and parse_number(text, ",") not in (None, value):
            raise Unreadable(text, "whose comma may mark decimals or thousands", Doubt.DECIMAL)
        if self.currency and currency_of(text) not in (None, self.currency):
            raise Unreadable(text, f"but its other amounts are in {self.currency}", Doubt.UNITS)
        return value

    def moment(self, text: str) -> datetime.datetime | None:
        """None if it is missing. ISO 8601 is read whatever the column's own spelling."""
        if self.is_marker(text):
            return None
        text = text.strip()
        try:
            return datetime.datetime.fromisoformat(text)
        except ValueError:
            pass
        if self.last_year is None and short_year(text) is not None:
            raise Unreadable(text, "whose century is not known", Doubt.CENTURY)
        orders = (self.date_order,) if self.date_order else DATE_ORDERS
        readings = {parse_date(text, each, self.last_year or ANY_YEAR) for each in orders} - {None}
        if not readings:
            raise Unreadable(text, f"which is not a date{_ORDER_NAMES[self.date_order]}")
        if len(readings) > 1:
            reason = "whose day and month could be either way round"
            raise Unreadable(text, reason, Doubt.DATE_ORDER)
        return readings.pop()

    def duration(self, text: str) -> float:
        if self.is_marker(text):
            return math.nan
        value = parse_duration(text.strip())
        if value is None:
            raise Unreadable(text, "which is not a duration")
        return value


UNKNOWN = Spelling()
