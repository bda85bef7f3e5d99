"""Decide what the text in a column means: numbers, dates or categories."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from stagewise.cli.files import TableFile
from stagewise.cli.options import Reading

NUMBER, TIME, CATEGORY = "number", "time", "category"

_MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "?")
_MISSING_AMONG_NUMBERS = ("-", "–", "—", ".", "None", "none", "na", "NaT")
_ORNAMENTS = r"^[$€£¥]\s*|\s*[$€£¥%]$"
_GROUPED = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}([, \u00a0\u202f'’]\d{3})+)(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}([. \u00a0\u202f'’]\d{3})+)(,\d*)?([eE][-+]?\d+)?$",
}
_DATE_LIKE = re.compile(
    r"\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4}(\b|T)|[A-Za-z]{3,9} \d{1,2},? \d{4}"
)
_TIMES = (
    "",
    "T%H:%M:%S%.f",
    " %H:%M:%S%.f",
    "T%H:%M:%S%.f%#z",
    " %H:%M:%S%.f%#z",
    "T%H:%M",
    " %H:%M",
    " %I:%M %p",
    " %I:%M:%S %p",
)
_DATES = {
    None: ("%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%B %d, %Y", "%B %d %Y"),
    "dmy": ("%d/%m/%y", "%d/%m/%Y", "%d.%m.%y", "%d.%m.%Y", "%d-%m-%Y"),
    "mdy": ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"),
}


@dataclass
class Interpreter:
    """Types the batches of one file. What it learns about the file's conventions, it keeps."""

    file: TableFile
    reading: Reading
    usual: Mapping[str, Any] = field(default_factory=dict)  # `conventions` of the training file
    decimal: str | None = field(init=False)
    date_order: str | None = field(init=False)
    _rows_before: int = 0

    def __post_init__(self) -> None:
        self.decimal, self.date_order = self.reading.decimal, self.reading.date_order

    def __call__(self, frame: pl.DataFrame, kinds: Mapping[str, str | None]) -> pl.DataFrame:
        """The named columns, each as its kind, or as what it seems to be where that is None."""
        columns = {name: frame[name] for name in kinds}
        if self.file.separator is not None:
            texts = {name: column for name, column in columns.items() if column.dtype == pl.String}
            parsed = (column for name, column in columns.items() if name not in texts)
            if self.decimal is None and any((column != column.floor()).any() for column in parsed):
                self.decimal = "."
            columns |= self._from_text(texts, {name: kinds[name] for name in texts})
        self._rows_before += len(frame)
        return pl.DataFrame(columns)

    def batches(self, kinds: Mapping[str, str | None]) -> Iterator[pl.DataFrame]:
        """The file's rows. Where numbers can only be plain, they come already parsed."""
        usual = self.file.separator == "," and self.decimal != "," and not self.reading.na_values
        numeric = {
            name
            for name, kind in kinds.items()
            if kind == NUMBER or (kind is None and name in self.file.fractional)
        }
        return filter(len, self.file.batches(numeric if usual else ()))

    @property
    def conventions(self) -> dict[str, Any]:
        return {
            "separator": self.file.separator,
            "decimal": self.decimal,
            "date_order": self.date_order,
        }

    def _from_text(
        self, texts: dict[str, pl.Series], kinds: Mapping[str, str | None]
    ) -> dict[str, pl.Series]:
        quick = [name for name, kind in kinds.items() if kind in (None, NUMBER)]
        cast = pl.DataFrame({name: texts[name] for name in quick}).cast(pl.Float64, strict=False)
        plain = {
            name: cast[name]
            for name in quick
            if self._is_plain(texts[name], cast[name], kinds[name])
        }
        cleaned = {name: self._clean(text) for name, text in texts.items() if name not in plain}
        doubtful = [text for name, text in cleaned.items() if name in quick]
        if self.decimal != "." and (self.decimal or doubtful or self.usual.get("decimal") == ","):
            dotted = [name for name in plain if texts[name].str.contains(".", literal=True).any()]
            self._settle_decimal(doubtful, [texts[name] for name in dotted])
            if self.decimal == ",":  # then 1.234 is a thousand and more
                cleaned |= {name: self._clean(texts[name]) for name in dotted}
        return {
            name: self._typed(cleaned[name], kinds[name]) if name in cleaned else plain[name]
            for name in texts
        }

    def _settle_decimal(self, doubtful: list[pl.Series], dotted: list[pl.Series]) -> None:
        if self.decimal:
            return
        self.decimal = _evident_decimal([*dotted, *doubtful])
        if self.decimal is None and self.usual.get("separator") == self.file.separator:
            self.decimal = self.usual.get("decimal")
        if self.decimal == "," and dotted and self.file.separator == ",":
            raise ValueError(
                f"{self.file.path} has numbers like 1,2 and, in {dotted[0].name!r}, like 1.234. "
                "Pass --decimal, or --categorical for a column of lists."
            )

    def _is_plain(self, text: pl.Series, numbers: pl.Series, kind: str | None) -> bool:
        if numbers.null_count() != text.null_count() or self.reading.na_values:
            return False
        return kind == NUMBER or not _has_leading_zeros(text, numbers)

    def _clean(self, text: pl.Series) -> pl.Series:
        text = text.str.strip_chars()
        if text.str.starts_with('"').any():  # a space came before the quote
            text = text.str.replace(r'^"(.*)"$', "$1").str.strip_chars()
        given = self.reading.na_values
        missing = (
            _MISSING
            if given is None
            else [part.strip() for each in given for part in (each, *each.split(","))]
        )
        return _blank(text, ["", *missing])

    def _typed(self, text: pl.Series, kind: str | None) -> pl.Series:
        if kind == CATEGORY:
            return text
        cells = text if self.reading.na_values else _blank(text, list(_MISSING_AMONG_NUMBERS))
        sample = cells.drop_nulls()
        sample = sample.gather_every(len(sample) // 2000 + 1)
        if kind is None and len(sample):
            if sum(bool(_DATE_LIKE.match(cell)) for cell in sample) * 2 > len(sample):
                kind = TIME
            elif not (_mostly_numbers(sample) or _mostly_numbers(sample.unique())):
                self._refuse_units(sample)
                return text
            elif _has_leading_zeros(cells, cells.cast(pl.Float64, strict=False)):
                return text
        values = self._dates(cells) if kind == TIME else self._numbers(cells)
        if values.null_count() != cells.null_count():
            row = int((values.is_null() & cells.is_not_null()).arg_max() or 0)
            raise ValueError(
                f"{self._where(cells, row)}, which is not a "
                f"{'date' if kind == TIME else 'number'}. "
                "Pass --na-values if it means missing; `train` also takes --categorical and "
                "--ignore."
            )
        return values

    def _numbers(self, cells: pl.Series) -> pl.Series:
        decimal = self.decimal or {",": ".", ";": ","}.get(self.file.separator or "")
        values = _numbers(cells, decimal or ".")
        if self.reading.decimal is None:
            other = _numbers(cells, "." if decimal == "," else ",")
            if other.count() > values.count() and not (
                self.decimal == "." and self.file.separator == ","
            ):
                return other
            if (
                decimal is None
                and (values != other).any()
                and cells.str.contains(",", literal=True).any()
            ):
                row = int((values != other).arg_max() or 0)
                raise ValueError(
                    f"{self._where(cells, row)}, whose comma may mark decimals or thousands. Pass "
                    "--decimal , or --decimal ."
                )
            if self.decimal is None and not cells.str.contains(",", literal=True).any():
                return _numbers(cells, ".")
        return values

    def _dates(self, cells: pl.Series) -> pl.Series:
        if self.date_order:
            return _dates(cells, (*_DATES[self.date_order], *_DATES[None]))
        parsed = {order: _dates(cells, (*_DATES[order], *_DATES[None])) for order in ("dmy", "mdy")}
        day_first, month_first = parsed.values()
        if day_first.count() != month_first.count():
            self.date_order = "dmy" if day_first.count() > month_first.count() else "mdy"
        order = self.date_order or self.usual.get("date_order")
        if order is None and (day_first != month_first).any():
            row = int((day_first != month_first).arg_max() or 0)
            raise ValueError(
                f"{self._where(cells, row)}, whose day and month could be either way round. Pass "
                "--date-order dmy or mdy."
            )
        return parsed[order or "dmy"]

    def _refuse_units(self, sample: pl.Series) -> None:
        parts = sample.str.extract_groups(r"^([-+]?\d[\d.,]*) ?([A-Za-zµ°]{1,4})$").struct.unnest()
        if (
            parts[:, 0].count() * 10 > 9 * len(sample)
            and parts[:, 0].n_unique() > 20
            and parts[:, 1].n_unique() <= 3
        ):
            raise ValueError(
                f"Column {sample.name!r} of {self.file.path} holds numbers with units, such as "
                f"{sample[0]!r}. Remove the units, or pass --categorical or --ignore."
            )

    def _where(self, cells: pl.Series, row: int) -> str:
        return (
            f"Column {cells.name!r} of {self.file.path} holds {cells[row][:60]!r} in data row "
            f"{self._rows_before + row + 1:,}"
        )


def _mostly_numbers(cells: pl.Series) -> bool:
    return any(_numbers(cells, mark).count() * 2 > len(cells) for mark in ".,")


def _blank(text: pl.Series, missing: list[str]) -> pl.Series:
    return text.set(text.is_in(missing).fill_null(False), None)


def _has_leading_zeros(text: pl.Series, numbers: pl.Series) -> bool:
    """Whole numbers written like 01234 are codes."""
    head = numbers.head(100)
    return bool(
        (head == head.floor()).all()
        and (numbers == numbers.floor()).all()
        and text.str.contains(r"^0\d+$").any()
    )


def _evident_decimal(columns: list[pl.Series]) -> str | None:
    """The mark under which some column reads as numbers, while under the other it does not."""
    for text, (mark, other) in itertools.product(columns, ((",", "."), (".", ","))):
        sample = text.head(2000)
        if sample.str.contains(mark, literal=True).any():
            count = _numbers(sample, mark).count()
            if count * 2 > sample.count() and count > _numbers(sample, other).count():
                return mark
    return None


def _numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Null where a cell is not a number with this decimal mark."""
    direct = (cells if decimal == "." else cells.str.replace_many({",": ".", ".": ","})).cast(
        pl.Float64, strict=False
    )
    if direct.null_count() == cells.null_count():
        return direct
    cell = pl.first().str.to_lowercase().replace({"true": "1", "false": "0"})
    cell = (
        cell.str.replace(r"^\((.*)\)$", "-$1")
        .str.replace("−", "-")
        .str.replace(r"^([-+])[$€£¥]", "$1")
    )
    bare = cell.str.replace_all(_ORNAMENTS, "")
    digits = bare.str.replace_all(rf"[^-+\de{decimal}]", "").str.replace(",", ".", literal=True)
    value: pl.Expr = pl.when(bare.str.contains(_GROUPED[decimal])).then(
        digits.cast(pl.Float64, strict=False)
    )
    value = pl.when(cell.str.ends_with("%")).then(value / 100).otherwise(value)
    return cells.to_frame().select(pl.coalesce(direct, value)).to_series()


def _dates(cells: pl.Series, formats: tuple[str, ...]) -> pl.Series:
    """Null where no format fits. Each is tried on the first cell left, before the whole column."""
    values = pl.Series(cells.name, [None] * len(cells), pl.Datetime("us", "UTC"))
    while len(left := cells.filter(values.is_null()).drop_nulls()):
        for pattern in map("".join, itertools.product(formats, _TIMES)):
            options = {"format": pattern, "time_unit": "us", "time_zone": "UTC", "strict": False}
            year = left.head(1).str.to_datetime(**options).dt.year()[0]  # type: ignore[arg-type]
            if year is not None and year >= 1000:
                found = cells.str.to_datetime(**options)  # type: ignore[arg-type]
                values = values.fill_null(found.zip_with(found.dt.year() >= 1000, values))
                break
        else:
            break
    return values
