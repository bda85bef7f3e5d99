"""The ways in which people write numbers, dates and durations.

Each function takes text without padding, and gives None if it is not written in that way.
"""

import datetime
import functools
import math
import re

from stagewise.data.cells import duration_seconds

DECIMALS, DATE_ORDERS = (".", ","), ("dmy", "mdy")
_REMEMBERED = 2**14  # days, and times of day, which recur where whole timestamps do not
ANY_YEAR = 2099  # as `last_year`, where the century does not matter

_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: -math.inf if sign == "-" else math.inf
    for sign in ("", "+", "-")
    for word in ("inf", "infinity")
}
_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "BRL": "R$"}
_CURRENCY_SIGN = r"(?:US|R|A|C|HK|NZ|S)?\$|[€£¥₹]"
# Any three capitals would make numbers of codes such as ABC 123.
_CURRENCY_CODE = "USD|EUR|GBP|JPY|INR|BRL|CHF|CAD|AUD|NZD|CNY|HKD|SGD|SEK|NOK|DKK|PLN|CZK|MXN|ZAR"
_CURRENCY = re.compile(f"{_CURRENCY_SIGN}|{_CURRENCY_CODE}")
_NUMBER = {
    decimal: re.compile(
        rf"""(?P<bracket>\()? (?P<sign>[-+−])?
        (?: (?: (?:{_CURRENCY_SIGN})\s? | (?:{_CURRENCY_CODE})\s ) (?P<later_sign>[-+−])? )?
        (?=[{decimal}]?\d)
        (?P<whole> \d* | [1-9]\d{{0,2}} (?:[{group}\ \u00a0\u202f'’]\d{{3}})+
                       | [1-9]\d? (?:,\d\d)+ ,\d{{3}} )
        (?:[{decimal}](?P<fraction>\d*))? (?P<exponent>[eE][-+]?\d+)?
        (?(sign)|(?P<last_sign>(?<=\d)-)?)
        \s? (?P<unit>%|{_CURRENCY.pattern})? (?(bracket)\))""",
        re.VERBOSE,
    )
    for decimal, group in (".,", ",.")
}

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_MONTH = f"(?P<name>{'|'.join(_MONTHS)})"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )"
_TIME_START = re.compile(r"(?:[Tt]|,? +|(?<=/\d{4}):)(?=\d\d?[:.]\d\d)|(?<=-\d\d)[T ](?=\d\d$)")
_WITHOUT_COLONS = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)[T_](\d\d)(-?)(\d\d)\5(\d\d)(.*)")
_YEAR_LAST = re.compile(r"(?P<day>\w{3} \w{3} +\d\d?) (?P<time>\d\d:.*) (?P<year>\d{4})")  # ctime
_TIME_OF_DAY = re.compile(
    r"""(?P<hour>\d\d?) (?: [:.] (?P<minute>\d\d) )?
    (?: [:.] (?P<second>\d\d) (?:[.,](?P<fraction>\d+))? )?
    \ ?(?P<half>[ap]m)? \ ?(?P<utc>z|utc|gmt)? (?P<offset>[-+]\d\d(?::?\d\d)?)?
    (?P<label> \ [a-z]{3,4} | \[[\w/+-]+\] )?""",
    re.VERBOSE | re.IGNORECASE,
)
# Where the day and the month could be either way round, they are `first` and `next`.
_DATES = [
    re.compile(date, re.VERBOSE | re.IGNORECASE)
    for date in (
        r"(?P<year>\d{4}) ([-/.]) (?P<month>\d\d?) \2 (?P<day>\d\d?)",
        r"(?P<first>\d\d?) ([-/]) (?P<next>\d\d?) \2 (?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?) \.\ ? (?P<month>\d\d?) \.\ ? (?P<year>\d{4})",
        r"(?P<day>\d\d) \. (?P<month>\d\d) \. (?P<year>\d\d)",  # unpadded, it is a version
        r"(?P<year>[12]\d{3}) (?: [-/](?P<month>\d\d) | [-\ ]?q(?P<quarter>[1-4]) )",
        r"(?P<year>[12]\d{3}) -w (?P<week>\d\d) (?: -(?P<day>\d) )?",
        r"(?P<month>\d\d) / (?P<year>[12]\d{3})",
        rf"{_MONTH} [-/] (?P<year>\d{{4}})",
        r"(?P<year>\d{4}) 年 (?P<month>\d\d?) 月 (?: (?P<day>\d\d?) 日 )?",
        rf"{_WEEKDAY}? (?P<day>\d\d?) [-/\ ]? {_MONTH} [-/\ ]? (?P<year>\d{{4}}|\d\d)",
        rf"{_WEEKDAY}? {_MONTH} \.?\ +(?:(?P<day>\d\d?)(?:st|nd|rd|th)?,?\ )? (?P<year>\d{{4}})",
    )
]
_DATE_START = re.compile(  # rejects most other text at once
    rf"\d{{1,4}}[-/. q年]|\d{{8}}[T_]|(?:\d\d?)?{_MONTH}|{_WEEKDAY}", re.IGNORECASE
)

_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_DURATIONS = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        r"""(?:(?P<days>-?\d+)\ days?,?\ \+?)?
        (?P<hours>\d+) : (?P<minutes>[0-5]\d) : (?P<seconds>[0-5]\d(?:\.\d+)?)""",
        r"(?P<hours>[01]?\d|2[0-3]) : (?P<minutes>[0-5]\d)",
        r"(?P<days>-?\d+)\ days?",
        r"""P(?=.*\d[DHMS]) (?:(?P<days>-?\d+)D)?
        (?:T (?:(?P<hours>\d+)H)? (?:(?P<minutes>\d+)M)? (?:(?P<seconds>\d+(?:\.\d+)?)S)? )?""",
    )
]
_WITH_HALF = re.compile(r"\d\d?:\d\d(:\d\d)? ?[ap]m", re.IGNORECASE)


class ZoneLabel(datetime.tzinfo):
    """Such as CST, which is in Chicago or in China, and so gives no offset."""

    def __init__(self, name: str) -> None:
        self.name = name

    def tzname(self, moment: datetime.datetime | None) -> str:
        return self.name

    def utcoffset(self, moment: datetime.datetime | None) -> None:
        return None

    def dst(self, moment: datetime.datetime | None) -> None:
        return None

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.name,)


def parse_number(text: str, decimal: str) -> float | None:
    """Such as 1234.5, $1,234.50, 12%, (3) or 3- for -3, or true. `decimal` is "." or ","."""
    found = _NUMBER[decimal].fullmatch(text)
    if not found:
        return _WORDS.get(text.lower())
    digits = "".join(filter(str.isdecimal, found["whole"]))
    value = float(f"{digits}.{found['fraction'] or 0}{found['exponent'] or ''}")
    if found["unit"] == "%":
        value /= 100
    sign = found["sign"] or found["later_sign"] or found["last_sign"]
    return -value if found["bracket"] or sign in ("-", "−") else value


def currency_of(text: str) -> str | None:
    """Of a number. USD and $ are one."""
    found = _CURRENCY.search(text)
    return _SYMBOLS.get(found[0], found[0]) if found else None


def parse_date(text: str, order: str, last_year: int) -> datetime.datetime | None:
    """`order` is "dmy" or "mdy". A year of two digits is the latest such year up to `last_year`."""
    if not _DATE_START.match(text):
        return None
    date_text, *time_text = _split(text)
    date = _date(date_text, order, last_year)
    time = _time_of_day(*time_text) if time_text else datetime.time()
    return None if date is None or time is None else datetime.datetime.combine(date, time)


def short_year(text: str) -> int | None:
    """The year of a date, if it is written with two digits."""
    year = _date_parts(_split(text)[0]).get("year", "")
    return int(year) if len(year) == 2 else None


def full_year(short: int, last_year: int) -> int:
    return last_year - (last_year - short) % 100


def parse_duration(text: str) -> float | None:
    """Seconds, from a time of day or from a duration as Python, pandas or ISO 8601 writes it."""
    for pattern in _DURATIONS:
        if found := pattern.fullmatch(text):
            parts = found.groupdict("0").items()
            return sum(float(count) * _SECONDS[unit] for unit, count in parts)
    time = _time_of_day(text) if _WITH_HALF.fullmatch(text) else None
    return None if time is None else duration_seconds(time)


def _split(text: str) -> list[str]:
    """The date, and the time of day if there is one."""
    if found := _YEAR_LAST.fullmatch(text):
        return [f"{found['day']} {found['year']}", found["time"]]
    if found := _WITHOUT_COLONS.fullmatch(text):
        return [found.expand(r"\1-\2-\3"), found.expand(r"\4:\6:\7\8")]
    return _TIME_START.split(text, maxsplit=1)


@functools.lru_cache(_REMEMBERED)
def _date_parts(text: str) -> dict[str, str]:
    found = next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)
    return found.groupdict("") if found else {}


@functools.lru_cache(_REMEMBERED)
def _date(text: str, order: str, last_year: int) -> datetime.date | None:
    parts = _date_parts(text)
    if not parts:
        return None
    year, month, day = int(parts["year"]), int(parts.get("month") or 1), int(parts.get("day") or 1)
    if len(parts["year"]) == 2:
        year = full_year(year, last_year)
    if "first" in parts:
        first, following = int(parts["first"]), int(parts["next"])
        day, month = (first, following) if order == "dmy" else (following, first)
    elif "name" in parts:
        month = _MONTHS.get(parts["name"].lower(), 0)
    elif parts.get("quarter"):
        month = 3 * int(parts["quarter"]) - 2
    try:
        if "week" in parts:
            return datetime.date.fromisocalendar(year, int(parts["week"]), day)
        return datetime.date(year, month, day)
    except ValueError:
        return None


@functools.lru_cache(_REMEMBERED)
def _time_of_day(text: str) -> datetime.time | None:
    parts = _TIME_OF_DAY.fullmatch(text)
    if not parts:
        return None
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    seconds = f"{parts['second'] or '00'}.{parts['fraction'] or 0}"
    zone = parts["offset"] or ("Z" if parts["utc"] else "")
    try:
        time = datetime.time.fromisoformat(f"{hour:02}:{parts['minute'] or '00'}:{seconds}{zone}")
    except ValueError:
        return None
    if parts["label"] and not zone:
        return time.replace(tzinfo=ZoneLabel(parts["label"].strip(" []").upper()))
    return time
