"""Decide from a column's cells whether it holds numbers, times or categories, and how it is spelt.

The decision rests on a sample of the distinct cells, with the rows of each. Whatever the sample
misses is still read or refused, by the `Field`.
"""

import datetime
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stagewise.data.cells import Doubt, Kind, Unreadable, as_datetime, kind_of, level_name
from stagewise.data.centuries import choose_last_year, doubt_about
from stagewise.data.clocks import Clock
from stagewise.data.columns import Coded, code_cells
from stagewise.data.embeddings import is_vector
from stagewise.data.fields import Field
from stagewise.data.notation import (
    ANY_YEAR,
    DATE_ORDERS,
    DECIMALS,
    currency_of,
    parse_date,
    parse_duration,
    parse_number,
    short_year,
)
from stagewise.data.sampling import SAMPLE_SIZE, sample_cells
from stagewise.data.spelling import UNKNOWN, Spelling

FEW_CODES = 32  # as categories, so few values lose next to nothing
_HANDFUL = 5

_PLAIN_CODE = re.compile(r"-?\d+|true|false", re.IGNORECASE)
_PADDED_CODE, _LONG_CODE = re.compile(r"0\d+"), re.compile(r"\d{16,}")
_GRADE = re.compile(r"\d+-")  # among few values, its dash is no sign
_QUANTITY = re.compile(r"[<>≤≥~]?\s?(?P<amount>[-+]?\d[\d.,]*)\s?(?P<unit>[A-Za-zµ°]{0,4})")
_SERIAL = re.compile(r"\d{4,}[A-Z]+")  # its letters are no unit
_ADDRESS = re.compile(r"([12]?\d?\d\.){3}[12]?\d?\d")  # its points mark no thousands
_DATE_OR_CODE = re.compile(r"[-.\d]{1,8}")  # such as 2019-20 and 18.00.00


@dataclass(frozen=True)
class Survey:
    counts: dict[Any, int]  # the rows of each sampled cell
    given: Spelling = UNKNOWN  # what the user said, which no evidence overrides
    lengths: frozenset[int] = frozenset()  # of the cells that are lists

    @classmethod
    def of(cls, column: Coded) -> Self:
        examples = dict(zip(map(type, column.cells), column.cells, strict=True)).values()
        if any(map(is_vector, examples)):
            return cls({}, lengths=frozenset(map(len, filter(is_vector, column.cells))))
        for cell in examples:
            kind_of(cell)  # refuses a dict or the like
        if any(isinstance(cell, bytes) for cell in examples):
            column = _decoded(column)
        return cls(sample_cells(column.cells, column.counts()))

    def __add__(self, other: Self) -> Self:
        counts = Counter(self.counts) + Counter(other.counts)
        sample = sample_cells(list(counts), np.array(list(counts.values())))
        return type(self)(sample, self.given, self.lengths | other.lengths)

    @property
    def is_whole(self) -> bool:
        """Whether it has all of the column's cells."""
        return len(self.counts) < SAMPLE_SIZE

    def kind(self, most_codes: float) -> Kind:
        """Up to `most_codes` whole numbers, if they recur, are codes for being written as text."""
        values = self._values
        if not values:
            return Kind.CATEGORY if self.counts else Kind.NUMBER
        if not self._has_text and len(kinds := set(map(kind_of, values))) == 1:
            return kinds.pop()
        if 2 * len(self._numbers) > len(values):
            return Kind.CATEGORY if self._numbers_are_codes(most_codes) else Kind.NUMBER
        if 2 * len(self._moments) > len(values):
            return Kind.CATEGORY if self._dates_are_codes() else Kind.TIME
        if self._are_durations():
            return Kind.DURATION
        self._refuse_units()
        return Kind.CATEGORY

    def field(self, kind: Kind, usual: Spelling) -> Field:
        """For any kind but a category. `usual` settles what the column's own cells leave open."""
        if all(text[:4].isdigit() for text in self._texts):  # a date that starts with its year
            usual = replace(usual, date_order=None)
        known = self.given.otherwise(self.evidence).otherwise(usual)
        if kind == Kind.TIME:
            spelling = Spelling(None, known.date_order, known.last_year, known.markers)
            clock = Clock.of(self._moments.values())
        elif kind == Kind.NUMBER:
            if known.decimal is None:
                self._refuse_points_that_may_group()
            currency = self.given.otherwise(self.evidence).currency
            spelling, clock = Spelling(known.decimal, None, None, known.markers, currency), Clock()
        else:
            spelling, clock = Spelling(markers=known.markers), Clock()
        return Field(kind, spelling=spelling if self._has_text else None, clock=clock)

    @cached_property
    def evidence(self) -> Spelling:
        """What the cells themselves show of their spelling."""
        if 2 * len(self._numbers) > len(self._values):
            return Spelling(decimal=self._evident_decimal(), currency=self._commonest_currency())
        if 2 * len(self._moments) > len(self._values):
            last_year = choose_last_year(self._short_years) if self._short_years else None
            return Spelling(date_order=_fits_most(self._dates_by_order), last_year=last_year)
        return UNKNOWN

    @property
    def is_typed_numbers(self) -> bool:
        return not self._has_text and bool(self._numbers)

    @property
    def has_fractions(self) -> bool:
        """Whether it is numbers written as text, which are not all whole."""
        return self._has_text and len(self._numbers) == len(self._values) and not self._all_whole

    @property
    def reads_throughout(self) -> bool:
        return len(self._values) in (len(self._numbers), len(self._moments))

    def century_remark(self, field: Field) -> str | None:
        """What to say of the column, if its years of two digits could be of another century."""
        if not (field.spelling and field.spelling.last_year and self._short_years):
            return None
        return doubt_about(self._short_years, field.spelling.last_year)

    @cached_property
    def _values(self) -> dict[Any, int]:
        """The cells that are not markers, without padding."""
        values: dict[Any, int] = {}
        for cell, count in self.counts.items():
            if isinstance(cell, str):
                if self.given.is_marker(cell):
                    continue
                cell = cell.strip()
            values[cell] = values.get(cell, 0) + count
        return values

    @cached_property
    def _has_text(self) -> bool:
        return any(isinstance(cell, str) for cell in self.counts)

    @cached_property
    def _texts(self) -> list[str]:
        return [cell for cell in self._values if isinstance(cell, str)]

    def _typed(self, kind: Kind) -> list[Any]:
        return [cell for cell in self._values if type(cell) is not str and kind_of(cell) == kind]

    def _strays(self, readable: Collection[Any]) -> list[str]:
        return [str(cell) for cell in self._values if cell not in readable]

    def _recur(self, cells: Collection[Any], most_alone: float = 0.1) -> bool:
        """Whether these cells can be learnt as levels: few rows, the commonest aside, are alone."""
        counts = [self._values[cell] for cell in cells]
        if len(counts) <= FEW_CODES:
            return sum(counts) >= 2 * len(counts)
        return counts.count(1) <= most_alone * (sum(counts) - max(counts))

    # Numbers

    @cached_property
    def _numbers_by_decimal(self) -> dict[str, dict[str, float]]:
        texts = [] if all(map(_ADDRESS.fullmatch, self._texts)) else self._texts
        parsed = {mark: {each: parse_number(each, mark) for each in texts} for mark in DECIMALS}
        return {mark: _present(values) for mark, values in parsed.items()}

    @cached_property
    def _numbers(self) -> dict[Any, Any]:
        """The cells that are numbers under either decimal mark, with their values."""
        by_point, by_comma = self._numbers_by_decimal.values()
        return by_comma | by_point | {cell: cell for cell in self._typed(Kind.NUMBER)}

    @cached_property
    def _all_whole(self) -> bool:
        return all(abs(each) != math.inf and each % 1 == 0 for each in self._numbers.values())

    def _evident_decimal(self) -> str | None:
        if mark := _fits_most(self._numbers_by_decimal):
            return mark
        # Beside $5 or 750, a comma that always comes before three digits marks thousands.
        grouped = [text for text in self._texts if "," in text and text in self._numbers]
        dollars = any(currency_of(text) in ("$", "£") for text in grouped)
        hundreds = any(len(text) == 3 and text.isdigit() for text in self._texts)
        return "." if dollars or (hundreds and len(grouped) >= _HANDFUL) else None

    def _commonest_currency(self) -> str | None:
        counts = Counter(currency_of(text) for text in self._texts if text in self._numbers)
        return max(sorted(filter(None, counts)), key=counts.__getitem__, default=None)

    def _refuse_points_that_may_group(self) -> None:
        """Such as 1.200 beside 950, where no cell shows that the point marks decimals."""
        by_point, by_comma = self._numbers_by_decimal.values()
        dotted = [text for text in by_point if "." in text]
        if not dotted or not all(text in by_comma and "%" not in text for text in dotted):
            return
        wholes = [value for text, value in by_point.items() if "." not in text and value]
        if len(wholes) < 2 and sum(wholes) <= 0:  # 0, or a code such as -1, may stand beside any
            return
        largest = max(map(abs, wholes))
        if largest >= min(abs(by_comma[text]) for text in dotted):  # it would be grouped too
            return
        # Whatever writes 5.000 as 5 writes 1.200 as 1.2, and its whole numbers lie among the rest.
        keeps_zeros = any(by_comma[text] % 10 == 0 for text in dotted)
        highest = max(abs(by_point[text]) for text in dotted)
        if keeps_zeros or largest >= max(100, 10 * highest):
            reason = "whose point may mark decimals or thousands"
            raise Unreadable(min(dotted), reason, Doubt.DECIMAL)

    def _numbers_are_codes(self, most_codes: float) -> bool:
        n_values = len(self._values)
        if self._all_whole and any(map(_PADDED_CODE.fullmatch, self._texts)):
            return True
        if self._all_whole and n_values <= FEW_CODES and any(map(_GRADE.fullmatch, self._texts)):
            return True
        too_few_to_tell = self._all_whole and n_values <= min(most_codes, _HANDFUL)
        if strays := self._strays(self._numbers):
            return too_few_to_tell or self._strays_are_codes(strays)
        recur = self._recur(self._numbers, most_alone=0.5)
        if recur and any(map(_LONG_CODE.fullmatch, self._texts)):
            return True
        dotted = [self._numbers[text] for text in self._texts if "." in text]
        if n_values <= min(most_codes, FEW_CODES) and len(set(dotted)) < len(dotted):
            return True  # versions, of which 1.1 is not 1.10
        # A marker, a comma or a currency is reason enough for numbers to have stayed text.
        texts = (cell.strip() for cell in self.counts if isinstance(cell, str))
        plain = self._all_whole and all(map(_PLAIN_CODE.fullmatch, texts))
        return plain and (too_few_to_tell or (recur and n_values <= most_codes))

    def _strays_are_codes(self, strays: list[str]) -> bool:
        """Such as 3+ beside 1 and 2, or V45 beside 250.1. Otherwise they are faults in numbers."""
        n_names = sum(not _QUANTITY.fullmatch(stray) for stray in strays)
        if self._recur(self._numbers):
            n_codes = len(strays) if self._all_whole else n_names
            return len(self._values) <= FEW_CODES or n_codes > _HANDFUL
        return self._all_whole and n_names > max(_HANDFUL, len(self._values) / 10)

    def _refuse_units(self) -> None:
        found = [each for each in map(_QUANTITY.fullmatch, self._texts) if each]
        if (
            10 * len(found) > 9 * len(self._values)
            and len({each["amount"] for each in found}) > 20
            and len({each["unit"] for each in found} - {""}) in (1, 2, 3)
            and not (self._recur(self._values) or all(map(_SERIAL.fullmatch, self._texts)))
        ):
            example = min(each.string for each in found if each["unit"])
            raise Unreadable(example, "and other numbers with units", Doubt.UNITS)

    # Times

    @cached_property
    def _dates_by_order(self) -> dict[str, dict[str, datetime.datetime]]:
        day_first = {text: parse_date(text, "dmy", ANY_YEAR) for text in self._texts}
        month_first = {text: parse_date(text, "mdy", ANY_YEAR) for text in self._texts}
        return dict(zip(DATE_ORDERS, map(_present, (day_first, month_first)), strict=True))

    @cached_property
    def _moments(self) -> dict[Any, datetime.datetime]:
        """The cells that are times with the day or the month first."""
        day_first, month_first = self._dates_by_order.values()
        return (
            month_first | day_first | {each: as_datetime(each) for each in self._typed(Kind.TIME)}
        )

    @cached_property
    def _short_years(self) -> set[int]:
        years = (short_year(text) for text in self._texts if text in self._moments)
        return {year for year in years if year is not None}

    def _dates_are_codes(self) -> bool:
        strays = self._strays(self._moments)
        if strays and len(self._values) <= FEW_CODES and self._recur(self._moments):
            return True
        return any(map(_DATE_OR_CODE.fullmatch, strays)) and all(
            map(_DATE_OR_CODE.fullmatch, map(str, self._moments))
        )

    def _are_durations(self) -> bool:
        """A few are left as levels. Beside 1:02:03, 12:30 may be minutes and seconds."""
        if not self._texts:
            return 2 * len(self._typed(Kind.DURATION)) > len(self._values)
        return (
            len(self._values) > FEW_CODES
            and all(parse_duration(text) is not None for text in self._texts)
            and len(self._texts) + len(self._typed(Kind.DURATION)) == len(self._values)
            and not {1, 2} <= {text.count(":") for text in self._texts}
        )


def common_spelling(surveys: Iterable[Survey]) -> Spelling:
    """The decimal mark and the date order of a table, where its columns agree on them."""
    shown = [survey.evidence for survey in surveys if survey.reads_throughout]
    decimals = {each.decimal for each in shown} - {None}
    orders = {each.date_order for each in shown} - {None}
    return Spelling(
        decimals.pop() if len(decimals) == 1 else None, orders.pop() if len(orders) == 1 else None
    )


def _decoded(column: Coded) -> Coded:
    """The column with its bytes as text."""
    own = code_cells(
        [level_name(each) if isinstance(each, bytes) else each for each in column.cells]
    )
    return own._replace(codes=np.append(own.codes, -1)[column.codes])


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {text: value for text, value in values.items() if value is not None}


def _fits_most(readings: dict[str, dict[str, Any]]) -> str | None:
    """Of two ways to read the cells, the one that reads more of them."""
    fewer, more = sorted(readings, key=lambda way: len(readings[way]))
    return more if len(readings[more]) > len(readings[fewer]) else None
