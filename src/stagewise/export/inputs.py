"""A graph's inputs, and how they become the numbers that the model's columns hold."""

import re
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import DTypeLike

from stagewise.data.cells import Kind
from stagewise.data.fields import Field
from stagewise.data.matching import GAP
from stagewise.data.schema import Schema
from stagewise.export.builder import ML, Builder, Tensor
from stagewise.export.zones import on_wall_clock
from stagewise.runtime.arrays import Array

_NUMBER = re.compile(r"-?\d{1,30}(\.\d+)?(e-\d+)?")
_FLAGS = {"0": "False", "1": "True"}


def read_columns(
    add: Builder, schema: Schema, reserved: Collection[str]
) -> tuple[Tensor, dict[int, Tensor]]:
    """The columns as one matrix, and any embeddings. No input has a name that is `reserved`."""
    if schema.array_dtype is not None:
        return _read_array(add, schema, schema.array_dtype), {}
    taken = {*schema.labels, *reserved, ""}

    def unused(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    columns: list[Tensor] = []
    embeddings = {}
    for label, field in zip(schema.labels, schema.fields, strict=True):
        name = unused(label) if label in reserved or not label else label
        if field.kind == Kind.CATEGORY:
            codes = {GAP: -1.0} | _spellings(field)
            column = look_up(add.input(name, object, 1), np.array([*codes], object), codes.values())
        elif field.kind == Kind.EMBEDDING:
            vectors = (
                add.input(name, np.float64, field.length).astype(np.float32).astype(np.float64)
            )
            embeddings[len(columns)] = vectors = vectors + add(
                "ReduceSum", vectors * 0, [1]
            )  # NaN spreads
            column = vectors.columns([0])
        else:
            column = add.input(name, np.float64, 1)
        if field.zone:
            column = on_wall_clock(column, field.zone)
        elif len(offsets := field.clock.offsets) == 1:
            column += offsets[0]
        elif offsets:  # each time is read on its own clock, which an instant does not tell
            column += add.input(unused(f"{name}_utc_offset"), np.float64, 1)
        columns.append(column)
    return add.side_by_side(columns), embeddings


def _read_array(add: Builder, schema: Schema, dtype: DTypeLike) -> Tensor:
    matrix = add.input("X", dtype, len(schema.fields)).astype(np.float64)
    if not schema.categories:
        return matrix
    columns = [matrix.columns([at]) for at in range(len(schema.fields))]
    for at in schema.categories:
        codes = {GAP: -1.0} | {level: code for code, level in enumerate(schema.fields[at].levels)}
        columns[at] = look_up(columns[at], _levels_as_numbers(codes, dtype), codes.values())
    return add.side_by_side(columns)


def _spellings(field: Field) -> dict[str, float]:
    """Each level's code under its name, and under what `str` gives for it as a float or a flag."""
    codes = {level: float(code) for code, level in enumerate(field.levels)}
    for level in filter(_NUMBER.fullmatch, field.levels):
        number = float(level)
        for text in (str(number), str(float(np.float32(number))), _FLAGS.get(level, level)):
            if field.read_cell(text) == codes[level]:
                codes[text] = codes[level]
    return codes


def _levels_as_numbers(levels: Iterable[str], dtype: DTypeLike) -> Array:
    names = [{"True": "1", "False": "0", GAP: "nan"}.get(level, level) for level in levels]
    numbers = np.array(names).astype(dtype).astype(np.float64)
    if len(np.unique(numbers)) < len(numbers):
        raise ValueError(
            f"to_onnx takes X as {dtype}, in which some levels of a category are one number. "
            "Fit on a data frame, whose categories it takes as strings."
        )
    return numbers


def look_up(column: Tensor, keys: Array, codes: Iterable[float]) -> Tensor:
    """A value that is not among the keys gets the code -1."""
    return column.add(
        "LabelEncoder",
        column,
        domain=ML,
        keys_tensor=keys,
        values_tensor=np.array([*codes], np.float64),
        default_tensor=np.array([-1.0]),
    )
