"""What a model expects of a file, and how to read one as the file that it was trained on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from stagewise.cli.columns import CATEGORY, NUMBER, Interpreter, gaps_among, with_spellings
from stagewise.cli.files import TableFile, is_libsvm, open_table
from stagewise.cli.files.libsvm import Batch, join_batches, libsvm_batches, require_queries
from stagewise.cli.files.names import folded
from stagewise.cli.files.streams import is_utf8
from stagewise.cli.files.table import noted_outcomes, noted_targets
from stagewise.cli.labelled import Labelled, read_labelled, whole_numbers_as_integers
from stagewise.cli.options import Reading
from stagewise.cli.roles import Roles
from stagewise.cli.row_keys import RowKeys
from stagewise.cli.terminal import remark
from stagewise.estimators.internal import fitted_model
from stagewise.runtime.arrays import Array


class Expected(NamedTuple):
    kinds: dict[str, str]  # of the feature columns, if they have names
    n_features: int
    labels: Array  # examples of the targets
    notes: dict[str, Any]
    task: str
    target_names: Sequence[str] = ()  # the model's, if it has several targets
    not_gaps: Mapping[str, set[str]] = {}  # by column, the levels that look like a gap

    @classmethod
    def by(
        cls,
        model: Any,
        target: str | list[str] | None,
        offset: str | None,
        event: str | None = None,
        group: str | None = None,
    ) -> Self:
        """The arguments after `model` name columns, in place of those that it records."""
        trained = fitted_model(model)
        fitted, task, names = trained.fitted, trained.objective.task, trained.settings.target_names
        if event and task != "survival":
            raise ValueError(f"--event needs a survival model, but this one is for {task}.")
        if group and task != "ranking":
            raise ValueError(f"--group needs a ranking model, but this one is for {task}.")
        columns = list(zip(fitted.schema.names or (), fitted.schema.fields, strict=False))
        kinds = {name: field.kind.value for name, field in columns}
        notes = with_spellings(trained.notes, fitted.schema)
        if names:
            notes.setdefault("target", list(names))
        given = {"target": target, "offset": offset, "event": event, "group": group}
        notes |= {role: name for role, name in given.items() if name}
        if fitted.needs_offset and not notes.get("offset"):
            raise ValueError("The model was fitted with an offset: name its column with --offset.")
        not_gaps = {name: gaps_among(field.levels) for name, field in columns if not field.literal}
        not_gaps |= dict.fromkeys(noted_targets(notes), gaps_among(fitted.classes))
        return cls(kinds, model.n_features_in_, fitted.classes, notes, task, names, not_gaps)

    @property
    def offset(self) -> str | None:
        return self.notes.get("offset")

    def completed(self, reading: Reading, path: Path) -> Reading:
        """With the training file's options, where none is given.

        Most encodings accept any bytes, and so would garble a file in UTF-8 without a word.
        """
        encoding = self.notes.get("encoding")
        if encoding and not reading.encoding and not is_utf8(path):
            reading = replace(reading, encoding=encoding)
        return replace(reading, na_values=reading.na_values or self.notes.get("na_values"))

    def sparse_batches(self, path: Path, reading: Reading) -> Iterator[Batch] | None:
        """The rows of a libsvm file; None if it is in another format."""
        if not is_libsvm(path, reading, presumed="libsvm" in self.notes):
            return None
        if self.kinds or self.offset:
            raise ValueError(f"{path} is in libsvm format, but the model needs named columns.")
        return libsvm_batches(path, reading, self.n_features, self.notes)

    def table(self, path: Path, reading: Reading, *also: str) -> tuple[Interpreter, dict[str, str]]:
        """A file with the features, the offset and the columns in `also`; the features' kinds."""
        needed = [*self.kinds, *also, *filter(None, [self.offset])]
        file = open_table(path, reading, list(dict.fromkeys(needed)), self.notes)
        if file.headerless and reading.header:
            remark(f"Read {path} without a header, like the file that was trained on.")
        kinds = self.kinds or dict.fromkeys(self._in_order(file), NUMBER)
        return Interpreter(file, reading, self.notes, self.not_gaps), kinds

    def labelled(self, path: Path, reading: Reading, keys: RowKeys | None = None) -> Labelled:
        reading = self.completed(reading, path)
        if batches := self.sparse_batches(path, reading):
            if self.task == "survival" or self.target_names:
                raise ValueError(f"{path} is in libsvm format, which has one target to a row.")
            if keys and keys.wanted:
                raise ValueError(f"{path} is in libsvm format, which has no named columns to keep.")
            rows = join_batches(batches, path)
            queries = require_queries(rows, path) if self.task == "ranking" else None
            return Labelled(rows.X, whole_numbers_as_integers(rows.y), groups=queries)
        roles = self._roles()
        interpret, kinds = self.table(path, reading, *roles.special)
        target_kind = NUMBER if self.labels.dtype.kind in "biuf" else CATEGORY
        roles = roles._replace(weight=self._weight(interpret.file))
        data = read_labelled(interpret, kinds, roles, target_kind, keys=keys)
        if not data.has_several_columns:
            return data._replace(y=whole_numbers_as_integers(data.y))
        if self.target_names and set(roles.targets) != set(self.target_names):
            data.y.columns = list(self.target_names)  # under other names, they go by their order
        return data

    def _roles(self) -> Roles:
        """All but the weights, which a file may lack."""
        targets, n_targets = noted_targets(self.notes), len(self.target_names) or 1
        if not targets:
            raise ValueError("The model does not know its target's column: name it with --target.")
        if len(targets) != n_targets:
            raise ValueError(f"The model has {n_targets} target(s): pass --target once for each.")
        event, group = self.notes.get("event"), self.notes.get("group")
        if self.task == "survival" and not event:
            raise ValueError("The model does not know its event's column: name it with --event.")
        return Roles(targets, event, offset=self.offset, group=group, ranks=self.task == "ranking")

    def _in_order(self, file: TableFile) -> list[str]:
        """A model without column names takes the file's columns that have no other role."""
        special = [*noted_outcomes(self.notes), self.offset, self.notes.get("group")]
        names = [name for name in file.names if name not in special]
        if len(names) > self.n_features:
            names = [name for name in names if name not in file.unnamed_index]
        if len(names) != self.n_features:
            raise ValueError(
                f"{file.path} has {len(names)} feature columns, but the model, which has no names "
                f"for them, needs {self.n_features}."
            )
        return names

    def _weight(self, file: TableFile) -> str | None:
        weight: str | None = self.notes.get("weight")
        if weight is None or weight in file.names:
            return weight
        spelling = next((name for name in file.names if folded(name) == folded(weight)), None)
        if spelling is None:
            remark(f"{file.path} has no weights in {weight!r}, so each of its rows counts once.")
        return spelling
