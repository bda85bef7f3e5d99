"""A model's schema as keys of the file's header, and back."""

from typing import Any

from stagewise.data.cells import Kind
from stagewise.data.schema import Field, Schema
from stagewise.storage.container import require


def encode_schema(schema: Schema) -> dict[str, Any]:
    return {
        "names": schema.names,
        "array_dtype": schema.array_dtype,
        "kinds": [field.kind for field in schema.fields],
        "levels": [field.levels for field in schema.fields if field.kind == Kind.CATEGORY],
    }


def decode_schema(header: dict[str, Any]) -> Schema:
    levels = iter(header["levels"])
    kinds = list(map(Kind, header["kinds"]))
    fields = tuple(
        Field(kind, distinct_texts(next(levels, None)) if kind == Kind.CATEGORY else ())
        for kind in kinds
    )
    names = None if header["names"] is None else distinct_texts(header["names"])
    return Schema(fields, names, header["array_dtype"])


def distinct_texts(values: Any) -> tuple[str, ...]:
    require(
        isinstance(values, list) and all(isinstance(each, str) for each in values),
        "a list of names",
    )
    require(len(set(values)) == len(values), "a list of names, which repeats one,")
    return tuple(values)
