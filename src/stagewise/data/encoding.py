"""Give a table the features of its categories, texts, embeddings and dates."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stagewise.data.cells import Kind
from stagewise.data.dataset import Dataset
from stagewise.data.extractors import Learnt, are_same
from stagewise.data.features import Features
from stagewise.data.learner import Encoder, Learner, ranks_of
from stagewise.data.levels import read_slots
from stagewise.data.recipes import DAY, LEARNT, Operation, Role, join_recipes, recipe
from stagewise.data.schema import Schema
from stagewise.data.table import Piece, as_dense
from stagewise.data.text_model import TextModel
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

_MOST_DATES = 8  # of which differences are taken


class Encoded(NamedTuple):
    features: Features
    data: Dataset  # with the features in its table
    offered: Array  # the features for new trees


def encode(
    schema: Schema,
    data: Dataset,
    texts: Sequence[Learnt],
    encoder: Encoder,
    earlier: Features | None,
    team: Team,
) -> Encoded:
    """Learn the features from `data`. They follow those of an `earlier` fit, which stay."""
    draft = _Draft(earlier or Features(len(schema.fields)))
    learner, all_slots = Learner(data, encoder), read_slots(data.table, schema.categories)
    # Training rows take these values in place of the features' own, which hold their labels.
    by_fold: dict[int, tuple[Array, Array]] = {}  # by recipe: the rows' slots, and (slot, fold)
    by_row: list[tuple[slice, Array]] = []  # recipes, and (rows, recipes)

    for column in schema.categories:
        field, slots = schema.fields[column], all_slots[column]
        found = [ranks_of(field)] if field.order else []
        if not (encoder.monotonic and encoder.monotonic[column]):
            found += learner.lookups(slots, len(field.levels) + 1)
        for role, values, own_fold, of_class in found:
            n_codes = np.nanmax(values) + 1 if role == Role.LEVELS else 0
            new = recipe(Operation.LOOKUP, column, role=role, a=of_class + 1, b=n_codes)
            number = draft.add(new, values.astype(np.float32))
            if own_fold is not None:
                by_fold[number] = slots, own_fold
    for new in _time_recipes(schema, encoder):
        draft.add(new, np.empty(0, np.float32))
    for made in (*texts, *learner.embeddings(schema), *learner.combinations(schema, all_slots)):
        by_row.append((draft.add_extractor(made), made.training))

    features = replace(
        draft.features(), categories=schema.categories, offset_column=encoder.offset_column
    )
    folds = learner.folds if by_fold else np.empty(0, np.uint8)

    def widened(piece: Piece, rows: slice) -> Piece:
        table = as_dense(piece) if schema.categories else piece
        derived = features.derive(table, team, len(draft.earlier.extractors))
        for own, values in by_row:
            derived[:, own] = values[rows]
        for number, (slots, means) in by_fold.items():
            derived[:, number] = means[slots[rows], folds[rows]]
        return table.widened(derived)

    if len(features.recipes):
        data = replace(data, table=data.table.changed(widened, len(features.sources)))
    columns = features.usable[features.usable < features.n_columns]
    return Encoded(
        features, data, np.r_[columns, np.array(sorted(draft.offered), int) + len(schema.fields)]
    )


class _Draft:
    """Features so far. One that an earlier fit already has is not added again."""

    def __init__(self, earlier: Features) -> None:
        self.earlier = earlier
        self._recipes, self._extractors = list(earlier.recipes[:, None]), list(earlier.extractors)
        self._lookups, self._n_values = [earlier.lookups], len(earlier.lookups)
        # What was learnt before is for the old trees: it may hold the labels of these very rows.
        learnt = np.isin(earlier.recipes["operation"], LEARNT)
        self.offered = set(np.flatnonzero(~learnt).tolist())  # recipes, for new trees

    def add(self, new: Array, values: Array) -> int:
        """Offer a recipe with its lookup's values, and return its number."""
        number = self._find(new, values)
        if number is None:
            number = len(self._recipes)
            new["start"] = self._n_values if len(values) else 0
            self._n_values += len(values)
            self._recipes.append(new)
            self._lookups.append(values)
        self.offered.add(number)
        return number

    def add_extractor(self, made: Learnt) -> slice:
        """Offer its features, and return their recipes."""
        olds = zip(self.earlier.extractors, self.earlier.extracted, strict=True)
        own = next((at for old, at in olds if are_same(old, made.extractor)), None)
        if own is None:
            own = slice(len(self._recipes), len(self._recipes) + len(made.roles))
            first, number = made.extractor.columns[0], len(self._extractors)
            for at, role in enumerate(made.roles):
                self._recipes.append(
                    recipe(Operation.EXTRACT, first, start=number, a=at, role=role)
                )
            self._extractors.append(made.extractor)
        self.offered.update(range(own.start, own.stop))
        return own

    def features(self) -> Features:
        return replace(
            self.earlier,
            recipes=join_recipes(self._recipes),
            lookups=np.concatenate(self._lookups),
            extractors=tuple(self._extractors),
        )

    def _find(self, new: Array, values: Array) -> int | None:
        for number in np.flatnonzero(self.earlier.recipes["first"] == new["first"]).tolist():
            old = self.earlier.recipes[number]
            new["start"] = old["start"]
            old_values = self.earlier.lookups[old["start"] :][: len(values)]
            if new == old and np.array_equal(old_values, values, equal_nan=True):
                return number
        return None


def with_new_levels(features: Features, before: Schema, after: Schema) -> Features:
    """The same features for a schema with further levels, which they take as missing."""
    recipes, lookups = features.recipes.copy(), [np.empty(0, np.float32)]
    numbers = np.flatnonzero(recipes["operation"] == Operation.LOOKUP)
    for number in numbers:
        column, start = recipes["first"][number], recipes["start"][number]
        old = features.lookups[start : start + len(before.fields[column].levels) + 1]
        n_new = len(after.fields[column].levels) + 1 - len(old)
        lookups.append(np.r_[old, np.full(n_new, old[0])])
    recipes["start"][numbers] = np.cumsum([*map(len, lookups)])[:-1]
    return replace(features, recipes=recipes, lookups=np.concatenate(lookups))


def with_texts_of(features: Features, schema: Schema) -> Schema:
    """The schema, with a column whose words go unused as a plain category."""
    used = {each.columns[0] for each in features.extractors if isinstance(each, TextModel)}
    fields = list(schema.fields)
    for column in set(schema.texts) - used:
        fields[column] = replace(fields[column], text=False)
    return replace(schema, fields=tuple(fields)) if schema.texts else schema


def _time_recipes(schema: Schema, encoder: Encoder) -> Iterator[Array]:
    """The calendar of each column of times, and the days between each two of the first."""
    fields, directions = () if schema.all_numbers else schema.fields, encoder.monotonic
    times = [at for at, field in enumerate(fields) if field.kind == Kind.TIME]
    free = [at for at in times if not (directions and directions[at])]
    for column in free:
        yield from _calendar(column)
    if encoder.date_gaps:
        for earlier, later in itertools.combinations(free[:_MOST_DATES], 2):
            yield recipe(Operation.SUM, later, earlier, c=1 / DAY, d=-1 / DAY)


def _calendar(column: int) -> list[Array]:
    return [
        recipe(Operation.CYCLE, column, b=DAY),
        recipe(Operation.CYCLE, column, a=3 * DAY, b=7 * DAY),  # weeks start on Monday
        recipe(Operation.CALENDAR, column, b=100),
        recipe(Operation.CALENDAR, column),
        recipe(Operation.CALENDAR, column, a=7 * DAY),  # which lines up the ends of months
    ]
