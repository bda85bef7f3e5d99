"""The commands that start from a saved model."""

from pathlib import Path
from typing import Any, NamedTuple

from stagewise.cli import summaries
from stagewise.cli.expected import Expected
from stagewise.cli.files.table import noted_targets
from stagewise.cli.options import Reading
from stagewise.cli.output import protect_inputs, write_batches
from stagewise.cli.predictions import Asked, columns_for
from stagewise.cli.row_keys import RowKeys
from stagewise.cli.scoring import scored_batches
from stagewise.cli.terminal import print_json, print_table, remark
from stagewise.cli.verdicts import Verdict, read_thresholds
from stagewise.diagnostics.metrics import scored
from stagewise.estimators.internal import fitted_model
from stagewise.estimators.persistence import load
from stagewise.storage.replacing import replacing


class Named(NamedTuple):
    """Columns that options name, in place of those that the model records."""

    targets: list[str] | None = None
    offset: str | None = None
    event: str | None = None
    group: str | None = None


def predict(
    model_path: Path,
    path: Path,
    output: Path | None,
    keep: list[str],
    asked: Asked,
    offset: str | None,
    reading: Reading,
    as_json: bool,
) -> None:
    protect_inputs(output, model_path, path)
    model = load(model_path)
    outputs, expected = columns_for(model, asked), _expected(model, Named(offset=offset))
    batches = scored_batches(outputs, expected, path, keep, reading)
    n_rows = write_batches(batches, output, as_json)
    if output and as_json:
        print_json({"output": str(output), "rows": n_rows})
    elif output:
        remark(f"Wrote {n_rows:,} rows to {output}.")


def evaluate(
    model_path: Path,
    path: Path,
    named: Named,
    positive: str | None,
    thresholds: list[str],
    reading: Reading,
    as_json: bool,
) -> None:
    model = load(model_path)
    cuts = read_thresholds(model, thresholds)
    rows = scored(model, **_expected(model, named).labelled(path, reading)._asdict())
    verdict = Verdict.on(model, rows, positive).with_tables(model, rows, cuts)
    if as_json:
        print_json({"rows": len(rows.y)} | verdict.for_json())
    else:
        verdict.print(f"metric, on {len(rows.y):,} rows")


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
    model_path: Path,
    path: Path,
    output: Path,
    named: Named,
    positive: str | None,
    keep: list[str],
    reading: Reading,
) -> None:
    from stagewise.report import write_report

    protect_inputs(output, model_path, path)
    model, keys = load(model_path), RowKeys(keep)
    data = _expected(model, named).labelled(path, reading, keys)._asdict()
    title = f"{model_path.name} on {path.name}"
    write_report(model, path=output, title=title, positive=positive, keys=keys.columns(), **data)
    remark(f"Wrote {output}.")


def export(model_path: Path, output: Path) -> None:
    protect_inputs(output, model_path)
    data = load(model_path).to_onnx().SerializeToString()
    with replacing(output) as temporary:
        temporary.write_bytes(data)
    remark(f"Wrote {output}.")


def _expected(model: Any, named: Named) -> Expected:
    """With the model's levels, so that a row of the level `Total` is not taken for totals."""
    expected, schema = Expected.by(model, *named), fitted_model(model).fitted.schema
    fields = zip(schema.names or (), schema.fields, strict=False)
    levels: dict[str, Any] = {name: field.levels for name, field in fields}
    levels |= dict.fromkeys(noted_targets(expected.notes), expected.labels)
    return expected._replace(notes=expected.notes | {"levels": levels})
