"""Read the arguments of `fit` into the training and validation rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from stagewise.data.dataset import Dataset
from stagewise.data.holdout import ask_splitter
from stagewise.data.partitions import Declared, continue_table, infer_table, read_table
from stagewise.data.schema import Schema
from stagewise.data.sources import Arguments
from stagewise.data.table import Table
from stagewise.data.targets import Target
from stagewise.estimators.offsets import read_offset
from stagewise.estimators.weights import weigh_rows
from stagewise.runtime.arrays import Array


class Datasets(NamedTuple):
    schema: Schema
    training: Dataset
    validation: Dataset | None


@dataclass(frozen=True)
class DatasetReader:
    name: str  # the estimator's, for messages
    read_target: Callable[[Any, str, int], Target]  # from y, its argument's name and the row count
    read_groups: Callable[[Any, str, int], Array | None]  # likewise

    def training(
        self, given: Arguments, earlier: Schema | None, declared: Declared, splitter: Any
    ) -> tuple[Schema, Dataset]:
        """`earlier` is the schema that a warm start continues. `splitter` may be None."""
        if earlier is None:
            schema, table = infer_table(given.X, declared)
        else:
            schema, table = continue_table(given.X, earlier, self.name)
        return schema, self._rows(table, given, "", splitter)

    def known(self, given: Arguments, schema: Schema, splitter: Any) -> Dataset:
        """Training rows, read as they would be to predict."""
        return self._rows(read_table(given.X, schema, "X", self.name), given, "", splitter)

    def validation(self, given: Arguments, schema: Schema) -> Dataset | None:
        if all(each is None for each in given):
            return None
        if given.X is None or given.y is None:
            raise ValueError("X_val and y_val must be given together.")
        return self._rows(read_table(given.X, schema, "X_val", self.name), given, "_val")

    def _rows(self, table: Table, given: Arguments, suffix: str, splitter: Any = None) -> Dataset:
        if given.y is None:
            raise ValueError(f"{self.name} requires y to be passed, but the target y is None.")
        data = Dataset(
            table,
            self.read_target(given.y, f"y{suffix}", table.n_rows),
            groups=self.read_groups(given.groups, f"groups{suffix}", table.n_rows),
            offset=read_offset(given.offset, f"offset{suffix}", table.n_rows),
        )
        if splitter is not None:
            data = replace(data, sides=ask_splitter(data, splitter))
        return weigh_rows(data, given.sample_weight, f"sample_weight{suffix}")
