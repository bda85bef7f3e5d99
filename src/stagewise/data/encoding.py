"""Give a table the features of its categories, texts, embeddings and dates."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stagewise.data.cells import Kind
from stagewise.data.dataset import Dataset
from stagewise.data.extractors import Learnt, are_same
from stagewise.data.features import (
    DAY,
    LEARNT,
    Features,
    Operation,
    Role,
    join_recipes,
    recipe,
)
from stagewise.data.learner import Encoder, Learner, ranks_of
from stagewise.data.levels import read_slots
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
    start = earlier or Features(len(schema.fields))
    recipes, lookups = list(start.recipes[:, None]), [start.lookups]
    starts = [len(start.lookups)]
    learner, by_fold = Learner(data, encoder), {}
    all_slots = read_slots(data.table, schema.categories)
    # The old lookups are for the old trees: they may hold the labels of these very rows.
    learnt = np.isin(start.recipes["operation"], LEARNT)
    offered = set(np.flatnonzero(~learnt).tolist())

    def add(new: Array, values: Array) -> int:
        """Return the recipe's number, which is that of an earlier one if that is the same."""
        for number in np.flatnonzero(start.recipes["first"] == new["first"]).tolist():
            old = start.recipes[number]
            new["start"] = old["start"]
            same = np.array_equal(start.lookups[old["start"] :][: len(values)], values, True)
            if same and new == old:
                return number
        new["start"] = starts[-1] if len(values) else 0
        starts.append(starts[-1] + len(values))
        recipes.append(new)
        lookups.append(values)
        return len(recipes) - 1

    for column in (*schema.categories, *_time_columns(schema)) if not schema.all_numbers else ():
        field, constrained = schema.fields[column], encoder.monotonic and encoder.monotonic[column]
        if field.kind == Kind.TIME:
            for new in () if constrained else _calendar(column):
                offered.add(add(new, np.empty(0, np.float32)))
            continue
        found = [ranks_of(field)] if field.order else []
        if not constrained:
            found += learner.lookups(all_slots[column], len(field.levels) + 1)
        for role, values, own_fold in found:
            n_codes = np.nanmax(values) + 1 if role == Role.LEVELS else 0
            new = recipe(Operation.LOOKUP, column, role=role, b=n_codes)
            number = add(new, values.astype(np.float32))
            offered.add(number)
            if own_fold is not None:
                by_fold[number] = all_slots[column], own_fold

    for new in _gaps(schema, encoder) if encoder.date_gaps and not schema.all_numbers else ():
        offered.add(add(new, np.empty(0, np.float32)))

    extractors, out_of_fold = list(start.extractors), []
    for made in (*texts, *learner.embeddings(schema), *learner.combinations(schema, all_slots)):
        olds = zip(start.extractors, start.extracted, strict=True)
        own = next((at for old, at in olds if are_same(old, made.extractor)), None)
        if own is None:
            own = slice(len(recipes), len(recipes) + len(made.roles))
            first, number = made.extractor.columns[0], len(extractors)
            recipes += [
                recipe(Operation.EXTRACT, first, start=number, a=at, role=each)
                for at, each in enumerate(made.roles)
            ]
            extractors.append(made.extractor)
        offered.update(range(own.start, own.stop))
        out_of_fold.append((own, made.training))

    features = replace(
        start,
        extractors=tuple(extractors),
        categories=schema.categories,
        recipes=join_recipes(recipes),
        lookups=np.concatenate(lookups),
        offset_column=encoder.offset_column,
    )
    folds = learner.folds if by_fold else np.empty(0, np.uint8)

    def widened(piece: Piece, rows: slice) -> Piece:
        table = as_dense(piece) if schema.categories else piece
        derived = features.derive(table, team, len(start.extractors))
        for own, values in out_of_fold:
            derived[:, own] = values[rows]
        for number, (slots, means) in by_fold.items():
            derived[:, number] = means[slots[rows], folds[rows]]
        return table.widened(derived)

    if recipes:
        data = replace(data, table=data.table.changed(widened, len(features.sources)))
    columns = features.usable[features.usable < features.n_columns]
    return Encoded(
        features, data, np.r_[columns, np.array(sorted(offered), int) + len(schema.fields)]
    )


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


def _time_columns(schema: Schema) -> list[int]:
    return [column for column, field in enumerate(schema.fields) if field.kind == Kind.TIME]


def _gaps(schema: Schema, encoder: Encoder) -> list[Array]:
    """The days between each two of the first columns of times."""
    free = [at for at in _time_columns(schema) if not (encoder.monotonic and encoder.monotonic[at])]
    return [
        recipe(Operation.SUM, later, earlier, c=1 / DAY, d=-1 / DAY)
        for earlier, later in itertools.combinations(free[:_MOST_DATES], 2)
    ]


def _calendar(column: int) -> list[Array]:
    return [
        recipe(Operation.CYCLE, column, b=DAY),
        recipe(Operation.CYCLE, column, a=3 * DAY, b=7 * DAY),  # weeks start on Monday
        recipe(Operation.CALENDAR, column, b=100),
        recipe(Operation.CALENDAR, column),
        recipe(Operation.CALENDAR, column, a=7 * DAY),  # which lines up the ends of months
    ]
