"""Type the text in a file's columns by the rules of `data`, and by what the file itself shows."""

import contextlib
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import polars as pl

from stagewise.cli.files import TableFile
from stagewise.cli.options import Reading
from stagewise.cli.terminal import remark
from stagewise.data.cells import Doubt, Kind, Unreadable
from stagewise.data.clocks import Clock
from stagewise.data.fields import Field
from stagewise.data.frames import open_series
from stagewise.data.sampling import SAMPLE_SIZE
from stagewise.data.schema import Schema
from stagewise.data.spelling import GAPS, UNKNOWN, Spelling
from stagewise.data.spill import Spill
from stagewise.data.survey import Survey, common_spelling
from stagewise.storage.columns import encode_details, with_details

NUMBER, TIME, CATEGORY = Kind.NUMBER.value, Kind.TIME.value, Kind.CATEGORY.value

_REMEDIES = {
    Doubt.STRAY: (
        "Pass --na-values if it means missing; `train` also takes --categorical and --ignore."
    ),
    Doubt.DECIMAL: "Pass --decimal , or --decimal .",
    Doubt.DATE_ORDER: "Pass --date-order dmy or mdy.",
    Doubt.CENTURY: "Write the year with four digits.",
    Doubt.UNITS: "Write bare numbers of one unit, or pass --categorical or --ignore.",
    Doubt.ZONE: "Write the times on the training file's clock, without a zone.",
}
_GLANCE = 20  # rows, in which plain numbers usually show their decimal mark
_CODE = r"^(0\d+|\d{16,})$"  # digits that a number would lose
_FORMAT_1_LAST_YEAR = 2069


@dataclass
class Interpreter:
    """Types the batches of one file. What it learns about the file's conventions, it keeps."""

    file: TableFile
    reading: Reading
    usual: Mapping[str, Any] = field(default_factory=dict)  # `conventions` of the training file
    not_gaps: Mapping[str, Collection[str]] = field(default_factory=dict)  # see `gaps_among`
    _shown: Spelling = UNKNOWN  # by the file as a whole
    _shown_by: dict[str, Spelling] = field(default_factory=dict)  # by each column
    _fields: dict[str, Field] = field(default_factory=dict)  # of text that is no category
    _rows_before: int = 0

    def __call__(self, frame: pl.DataFrame, kinds: Mapping[str, str | None]) -> pl.DataFrame:
        """The named columns, each as its kind, or as what it seems to be where that is None."""
        columns = {name: frame[name] for name in kinds}
        self.type_columns(columns, kinds)
        self._rows_before += len(frame)
        return pl.DataFrame(columns)

    def type_columns(
        self, columns: dict[str, pl.Series] | Spill, kinds: Mapping[str, str | None]
    ) -> None:
        """In place, and one at a time, so that a `Spill` is typed as it would be in memory."""
        surveys, glances = {}, []
        for name in kinds:
            column = columns[name].alias("")  # Polars would take a name like ^a$ for a pattern
            if column.dtype != pl.String:
                if (parsed := self._parsed(column, kinds[name])) is not column:
                    columns[name] = parsed
            elif kinds[name] == CATEGORY:
                columns[name] = self._clean(column, self.not_gaps.get(name, ()))
            elif kinds[name] in (None, NUMBER) and (plain := self._plain(name, column)) is not None:
                columns[name] = plain
                glances.append(self._survey(name, column.head(_GLANCE)))
            else:
                columns[name] = column = self._clean(column)
                surveys[name] = self._survey(name, column)
        self._shown = self._shown.otherwise(common_spelling([*glances, *surveys.values()]))
        for name, survey in surveys.items():
            text = columns[name].alias("")
            with self._naming(name, text):
                if (typed := self._typed(name, text, survey, kinds[name])) is not text:
                    columns[name] = typed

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
    def decimal(self) -> str | None:
        return self.reading.decimal or self._shown.decimal

    @property
    def conventions(self) -> dict[str, Any]:
        return {
            "separator": self.file.separator,
            "decimal": self.decimal,
            "date_order": self.reading.date_order or self._shown.date_order,
            "columns": {name: encode_details(each) for name, each in self._fields.items()},
        }

    @property
    def _markers(self) -> tuple[str, ...] | None:
        return None if self.reading.na_values is None else (*dict.fromkeys(self.reading.markers),)

    def _parsed(self, column: pl.Series, kind: str | None) -> pl.Series:
        """A column that came with a type."""
        if self.file.separator and self.decimal is None and (column != column.floor()).any():
            self._shown = replace(self._shown, decimal=".")
        return (
            column.cast(pl.Float64) if column.dtype == pl.Decimal and kind != CATEGORY else column
        )

    def _plain(self, name: str, text: pl.Series) -> pl.Series | None:
        """The numbers of a text file's column, if there can be no doubt of them. It saves time."""
        if not self.file.separator or self.reading.na_values:
            return None
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count() or text.str.contains(_CODE).any():
            return None
        glance = self._survey(name, text.head(_GLANCE))
        has_point = glance.given.otherwise(glance.evidence).decimal == "."
        return numbers if has_point or not text.str.contains(".", literal=True).any() else None

    def _clean(self, text: pl.Series, not_gaps: Collection[str] = ()) -> pl.Series:
        """A text file's cells without their padding, and with its gaps as nulls."""
        if not self.file.separator:
            return text
        text = text.str.strip_chars()
        if text.str.starts_with('"').any():  # a space came before the quote
            text = text.str.replace(r'^"(.*)"$', "$1").str.strip_chars()
        usual = [gap for gap in GAPS if gap not in not_gaps]
        gaps = usual if self._markers is None else ["", *self._markers]
        return text.set(text.is_in(gaps).fill_null(False), None)

    def _survey(self, name: str, text: pl.Series) -> Survey:
        """Sampled by Polars, which is faster. A rare cell that is no plain number is not missed."""
        counts = text.drop_nulls().alias("cell").value_counts()
        if len(counts) > SAMPLE_SIZE:
            cell = pl.col("cell")
            odd = cell.cast(pl.Float64, strict=False).is_null() | cell.str.contains(_CODE)
            samples = ((counts, SAMPLE_SIZE), (counts.filter(odd), _GLANCE))
            counts = pl.concat(cells.bottom_k(size, by=cell.hash()) for cells, size in samples)
        given = Spelling(self.reading.decimal, self.reading.date_order, markers=self._markers)
        return Survey(dict(counts.rows()), given.otherwise(self._shown_by.get(name, UNKNOWN)))

    def _typed(self, name: str, text: pl.Series, survey: Survey, asked: str | None) -> pl.Series:
        # In a text file, being text is no sign that whole numbers are codes.
        kind = Kind(asked) if asked else survey.kind(0 if self.file.separator else math.inf)
        if kind == Kind.CATEGORY:
            return text
        if kind == Kind.EMBEDDING:
            raise ValueError(f"{name!r} is an embedding, which needs lists in a Parquet file.")
        trained = self._trained(name, kind)
        own = self._field(name, kind, survey, trained)
        if kind == Kind.NUMBER:
            return _numbers(text, own)
        if kind == Kind.DURATION:
            return _microseconds(text, own).cast(pl.Duration("us"))
        if asked and not trained and own.clock != Clock():  # the model has a zone to convert to
            own = replace(own, clock=Clock("UTC"))
        times = _microseconds(text, own).cast(pl.Datetime("us"))
        return times.dt.replace_time_zone("UTC") if own.zone and not trained else times

    def _trained(self, name: str, kind: Kind) -> Field | None:
        """The column as the training file wrote it."""
        details = self.usual.get("columns", {}).get(name)
        return details and with_details(Field(kind), details)

    def _field(self, name: str, kind: Kind, survey: Survey, trained: Field | None) -> Field:
        """Options come first, then the column's evidence, the file's, and the training file's."""
        noted = (trained and trained.spelling) or UNKNOWN
        noted = noted.otherwise(Spelling(self.usual.get("decimal"), self.usual.get("date_order")))
        if self.usual.get("separator", self.file.separator) != self.file.separator:
            noted = replace(noted, decimal=None)
        if _are_of_format_1(self.usual):
            noted = replace(noted, last_year=_FORMAT_1_LAST_YEAR)
        binding = Spelling(last_year=noted.last_year, currency=noted.currency)
        survey = replace(survey, given=survey.given.otherwise(binding))
        usual = self._shown.otherwise(noted).otherwise(self._by_separator(survey))
        own = survey.field(kind, replace(usual, markers=None))
        self._shown_by[name] = survey.given.otherwise(survey.evidence)
        if self.file.separator == "," and not self._shown_by[name].decimal:
            self._refuse_lists(name, survey, own)
        if (
            name not in self._fields
            and not noted.last_year
            and (said := survey.century_remark(own))
        ):
            remark(f"Column {name!r} {said}")
        self._fields[name] = replace(own, clock=trained.clock) if trained else own
        return self._fields[name]

    def _by_separator(self, survey: Survey) -> Spelling:
        """Semicolons part the cells where commas mark decimals."""
        has_commas = any("," in cell for cell in survey.counts)
        if self.file.separator == ";" and has_commas:
            return Spelling(",")
        if _are_of_format_1(self.usual) and not has_commas:  # it has no doubts about a point
            return Spelling(".")
        return Spelling(".") if self.file.separator == "," else UNKNOWN

    def _refuse_lists(self, name: str, survey: Survey, own: Field) -> None:
        """Between commas, "1,2" is too likely a list to make 1.234 a thousand and more."""
        has_points = own.kind == Kind.NUMBER and any("." in cell for cell in survey.counts)
        if has_points and self._shown.decimal == ",":
            raise ValueError(
                f"{self.file.path} has numbers like 1,2 and, in {name!r}, like 1.234. "
                "Pass --decimal, or --categorical for a column of lists."
            )

    @contextlib.contextmanager
    def _naming(self, name: str, text: pl.Series) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            rows = (text.str.strip_chars() == str(error.cell)).arg_true()
            where = f" in data row {self._rows_before + rows[0] + 1:,}" if len(rows) else ""
            raise ValueError(
                f"Column {name!r} of {self.file.path} holds {error.cell!r:.60}{where}, "
                f"{error.reason}. {_REMEDIES[error.doubt]}"
            ) from None


def gaps_among(levels: Iterable[object]) -> set[str]:
    """A model's levels or classes, such as NA, that a file would otherwise have as missing."""
    return {str(level).strip() for level in levels}.intersection(GAPS) - {""}


def spelt_as(schema: Schema, conventions: Mapping[str, Any]) -> Schema:
    """The schema of a file's typed columns, made to read the file's own text too."""
    details = conventions.get("columns", {})
    fields = tuple(
        with_details(each, details[name]) if name in details else each
        for name, each in zip(schema.labels, schema.fields, strict=True)
    )
    return replace(schema, fields=fields)


def with_spellings(notes: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """A model's notes, with how its columns were written even if it never saw a file."""
    if _are_of_format_1(notes):
        return dict(notes)
    details = {
        name: encode_details(each)
        for name, each in zip(schema.names or (), schema.fields, strict=False)
        if each.spelling or each.kind == Kind.TIME
    }
    return {**notes, "columns": details | notes.get("columns", {})}


def _are_of_format_1(notes: Mapping[str, Any]) -> bool:
    return "separator" in notes and "columns" not in notes


def _read(text: pl.Series, own: Field) -> pl.Series:
    values = own.read(open_series(nw.from_native(text, series_only=True)))
    return pl.Series(values, nan_to_null=True)


def _numbers(text: pl.Series, own: Field) -> pl.Series:
    """Polars parses the plain ones, which leaves few for the field."""
    plain = text
    if own.spelling and own.spelling.decimal == ",":
        plain = text.str.replace_many({",": ".", ".": ","})
    if own.spelling and own.spelling.markers:
        plain = plain.set(text.is_in(own.spelling.markers).fill_null(False), None)
    numbers = plain.cast(pl.Float64, strict=False)
    others = (numbers.is_null() & text.is_not_null()).arg_true()
    return numbers.scatter(others, _read(text.gather(others), own)) if len(others) else numbers


def _microseconds(text: pl.Series, own: Field) -> pl.Series:
    return (_read(text, own) * 1e6).round().cast(pl.Int64)
