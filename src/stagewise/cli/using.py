"""The commands that start from a saved model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stagewise.cli import summaries
from stagewise.cli.columns import CATEGORY, NUMBER, Interpreter
from stagewise.cli.files import kind_of, open_table
from stagewise.cli.labelled import (
    Labelled,
    listed,
    protect_inputs,
    read_labelled,
    whole_numbers_as_integers,
)
from stagewise.cli.libsvm import join_batches, libsvm_batches
from stagewise.cli.options import Reading
from stagewise.cli.output import write_batches
from stagewise.cli.terminal import print_json, print_table, remark
from stagewise.diagnostics import metrics
from stagewise.estimators.persistence import load
from stagewise.runtime.arrays import Array
from stagewise.storage.container import replacing


def predict(
    model_path: Path,
    path: Path,
    output: Path | None,
    keep: list[str],
    reading: Reading,
    as_json: bool,
) -> None:
    protect_inputs(output, model_path, path)
    n_rows = write_batches(_scored_batches(load(model_path), path, keep, reading), output, as_json)
    if output and as_json:
        print_json({"output": str(output), "rows": n_rows})
    elif output:
        remark(f"Wrote {n_rows:,} rows to {output}.")


def evaluate(
    model_path: Path, path: Path, target: str | None, reading: Reading, as_json: bool
) -> None:
    model = load(model_path)
    data = _read_labelled(model, path, target, reading)
    found = metrics.evaluate(model, data.X, data.y, data.sample_weight, data.offset)
    if as_json:
        print_json({"rows": len(data.y), "metrics": summaries.by_name(found)})
    else:
        summaries.print_metrics(found, f"metric, on {len(data.y):,} rows")


def describe(model_path: Path, as_json: bool) -> None:
    model = load(model_path)
    facts = summaries.facts(model)
    if as_json:
        print_json(facts)
        return
    print_table(
        ["model", ""],
        (
            (name, value)
            for name, value in facts.items()
            if value and name not in ("parameters", "columns")
        ),
    )
    print_table(["parameter", "value"], facts["parameters"].items())
    summaries.print_columns(model)


def report(
    model_path: Path, path: Path, output: Path, target: str | None, reading: Reading
) -> None:
    from stagewise.report import write_report

    protect_inputs(output, model_path, path)
    model = load(model_path)
    data = _read_labelled(model, path, target, reading)
    write_report(
        model,
        data.X,
        data.y,
        output,
        title=f"{model_path.name} on {path.name}",
        sample_weight=data.sample_weight,
        offset=data.offset,
    )
    remark(f"Wrote {output}.")


def export(model_path: Path, output: Path) -> None:
    protect_inputs(output, model_path)
    data = load(model_path).to_onnx().SerializeToString()
    with replacing(output) as temporary:
        temporary.write_bytes(data)
    remark(f"Wrote {output}.")


def read_for_model(
    path: Path,
    reading: Reading,
    kinds: dict[str, str],
    notes: dict[str, Any],
    labels: Array,
    n_features: int,
) -> Labelled:
    """Labelled rows, typed as a model's own were. `labels` are examples of its targets."""
    if kind_of(path, reading) == "libsvm":
        if kinds:
            raise ValueError(f"{path} is in libsvm format, but the model needs named columns.")
        data = Labelled(*join_batches(libsvm_batches(path, reading, n_features, "libsvm" in notes)))
    else:
        if not notes.get("target"):
            raise ValueError("The model does not know its target's column: name it with --target.")
        interpret, features = _interpreter(path, reading, kinds, notes, n_features)
        weight = notes.get("weight") if notes.get("weight") in interpret.file.names else None
        target_kind = NUMBER if labels.dtype.kind in "biuf" else CATEGORY
        data = read_labelled(
            interpret, features, notes["target"], target_kind, weight, notes.get("offset")
        )
    return data._replace(y=whole_numbers_as_integers(data.y))


def _read_labelled(model: Any, path: Path, target: str | None, reading: Reading) -> Labelled:
    notes = model._notes | ({"target": target} if target else {})
    return read_for_model(
        path, reading, _kinds(model), notes, model._server.fitted.classes, model.n_features_in_
    )


def _kinds(model: Any) -> dict[str, str]:
    schema = model._server.fitted.schema
    return {
        name: field.kind.value
        for name, field in zip(schema.names or (), schema.fields, strict=False)
    }


def _interpreter(
    path: Path, reading: Reading, kinds: dict[str, str], notes: dict[str, Any], n_features: int
) -> tuple[Interpreter, dict[str, str]]:
    """A model without column names takes the file's columns in order, less the target's."""
    reading = replace(reading, na_values=reading.na_values or notes.get("na_values"))
    file = open_table(path, reading, [*kinds, *filter(None, [notes.get("offset")])])
    if not kinds:
        kinds = {name: NUMBER for name in file.names if name != notes.get("target")}
        if len(kinds) != n_features:
            raise ValueError(
                f"{path} has {len(kinds)} feature columns, but the model, which has no names for "
                f"them, needs {n_features}."
            )
    return Interpreter(file, reading, notes), kinds


def _scored_batches(
    model: Any, path: Path, keep: list[str], reading: Reading
) -> Iterator[pl.DataFrame]:
    kinds, offset = _kinds(model), model._notes.get("offset")
    if kind_of(path, reading) == "libsvm":
        if kinds or keep:
            raise ValueError(f"{path} is in libsvm format, which has no named columns.")
        yield from (
            _score(model, X, None)
            for X, _ in libsvm_batches(
                path, reading, model.n_features_in_, "libsvm" in model._notes
            )
        )
        return
    interpret, kinds = _interpreter(path, reading, kinds, model._notes, model.n_features_in_)
    keep = listed(keep, interpret.file.names, path)
    if taken := set(keep) & set(_output_names(model)):
        raise ValueError(f"Cannot keep {taken.pop()!r}: the output has a column of that name.")
    n_rows = 0
    needed = kinds | ({offset: NUMBER} if offset else {})
    for batch in interpret.batches(
        {name: kind for name, kind in needed.items() if name not in keep}
    ):
        typed = interpret(batch, needed)
        X = pl.DataFrame([typed[name] for name in kinds])
        scored = _score(model, X, typed[offset].to_numpy() if offset else None)
        n_rows += len(batch)
        yield pl.DataFrame([*(batch[name] for name in keep), *scored])
    if not n_rows:
        yield pl.DataFrame(schema=dict.fromkeys([*keep, *_output_names(model)], pl.String))


def _output_names(model: Any) -> list[str]:
    quantile = model._server.settings.quantile
    if isinstance(quantile, tuple):
        return [f"quantile_{each}" for each in quantile]
    return ["prediction", *(f"probability_{label}" for label in model._server.fitted.classes)]


def _score(model: Any, X: Any, offset: Array | None) -> pl.DataFrame:
    if hasattr(model, "classes_"):
        probabilities = model.predict_proba(X, offset=offset)
        labels = pl.Series(model.classes_.tolist()).gather(probabilities.argmax(axis=1))
        columns = [labels, *probabilities.T]
    else:
        columns = list(np.atleast_2d(model.predict(X, offset=offset).T))
    return pl.DataFrame(dict(zip(_output_names(model), columns, strict=True)))
