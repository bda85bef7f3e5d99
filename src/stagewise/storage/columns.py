"""A model's schema as keys of the file's header, and back."""

from dataclasses import asdict, replace
from typing import Any

from stagewise.data.cells import Kind
from stagewise.data.clocks import Clock, find_zone
from stagewise.data.embeddings import common_length
from stagewise.data.fields import Field
from stagewise.data.notation import DATE_ORDERS, DECIMALS
from stagewise.data.schema import Schema
from stagewise.data.spelling import Spelling
from stagewise.storage.container import require

_BARE = {kind: Field(kind) for kind in Kind}
_DAY = 86_400


def encode_schema(schema: Schema) -> dict[str, Any]:
    fields = schema.fields
    details = {at: encode_details(each) for at, each in enumerate(fields) if _has_details(each)}
    return {
        "names": schema.names,
        "string_labels": schema.string_labels,
        "array_dtype": schema.array_dtype,
        "kinds": [field.kind for field in fields],
        "levels": [fields[at].levels for at in schema.categories],
        "details": list(details.items()),
        "constant": schema.constant,
        "empty": schema.empty,
    }


def decode_schema(header: dict[str, Any]) -> Schema:
    """A header without `details` is of format 1."""
    bare = _BARE if "details" in header else {kind: Field.of_format_1(kind) for kind in Kind}
    require(set(header["kinds"]) <= bare.keys(), "a column's kind")
    fields, levels = [bare[kind] for kind in header["kinds"]], iter(header["levels"])
    for at, kind in enumerate(header["kinds"]):
        if kind == Kind.CATEGORY:
            fields[at] = replace(fields[at], levels=distinct_texts(next(levels, None)))
    details = dict(header.get("details", ()))
    constant, empty = tuple(header.get("constant", ())), tuple(header.get("empty", ()))
    require(
        all(type(at) is int and 0 <= at < len(fields) for at in (*details, *constant, *empty)),
        "a column's position",
    )
    for at, own in details.items():
        fields[at] = with_details(fields[at], own)
    names = None if header["names"] is None else distinct_texts(header["names"])
    string_labels = header.get("string_labels", True)
    require(isinstance(string_labels, bool), "the type of the labels")
    return Schema(tuple(fields), names, header["array_dtype"], string_labels, constant, empty)


def encode_details(field: Field) -> dict[str, Any]:
    """What a field knows besides its kind and its levels."""
    if field.kind == Kind.CATEGORY:
        own = {"order": list(field.order), "novelty": field.novelty, "literal": field.literal}
        return own | ({"text": True} if field.text else {})
    if field.kind == Kind.EMBEDDING:
        return {"length": field.length}
    details: dict[str, Any] = {"spelling": None}
    if field.spelling:
        markers = field.spelling.markers
        details["spelling"] = asdict(field.spelling) | {"markers": markers and list(markers)}
        if field.spelling.currency is None:
            del details["spelling"]["currency"]
    if field.kind == Kind.TIME:
        details |= {"zone": field.clock.zone, "offsets": list(field.clock.offsets)}
        if field.clock.labels:
            details["zone_labels"] = list(field.clock.labels)
    return details


def with_details(field: Field, details: Any) -> Field:
    require(isinstance(details, dict), "a column's details")
    if field.kind == Kind.CATEGORY:
        novelty, literal = details["novelty"], details["literal"]
        require(type(novelty) is float and 0 <= novelty <= 1, "a category's novelty")
        require(isinstance(literal, bool), "a category's matching")
        order, text = distinct_texts(details["order"]), details.get("text") is True
        return replace(field, order=order, novelty=novelty, literal=literal, text=text)
    if field.kind == Kind.EMBEDDING:
        require(type(details["length"]) is int, "an embedding's length")
        return replace(field, length=common_length(frozenset([details["length"]])))
    if field.kind == Kind.TIME:
        clock = _clock(details["zone"], details["offsets"], details.get("zone_labels", []))
        field = replace(field, clock=clock)
    spelling = details["spelling"]
    return replace(field, spelling=None if spelling is None else _spelling(**spelling))


def distinct_texts(values: Any) -> tuple[str, ...]:
    require(
        isinstance(values, list) and all(isinstance(each, str) for each in values),
        "a list of names",
    )
    require(len(set(values)) == len(values), "a list of names, which repeats one,")
    return tuple(values)


def _has_details(field: Field) -> bool:
    return field.kind is not Kind.NUMBER or field.spelling is not None


def _spelling(
    decimal: Any, date_order: Any, last_year: Any, markers: Any, currency: Any = None
) -> Spelling:
    require(decimal in (None, *DECIMALS), "a column's decimal mark")
    require(date_order in (None, *DATE_ORDERS), "a column's date order")
    is_year = type(last_year) is int and 100 <= last_year <= 9999
    require(last_year is None or is_year, "a column's century")
    require(currency is None or isinstance(currency, str), "a column's currency")
    markers = None if markers is None else distinct_texts(markers)
    return Spelling(decimal, date_order, last_year, markers, currency)


def _clock(zone: Any, offsets: Any, labels: Any) -> Clock:
    require(zone is None or (isinstance(zone, str) and find_zone(zone)), "a column's zone")
    require(
        isinstance(offsets, list)
        and all(type(each) is int and abs(each) < _DAY for each in offsets),
        "a column's offsets",
    )
    return Clock(zone, tuple(sorted(offsets)), distinct_texts(labels))
