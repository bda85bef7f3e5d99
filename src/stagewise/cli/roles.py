"""The part that each column of a labelled file plays."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stagewise.cli.columns import CATEGORY, NUMBER
from stagewise.cli.files.names import listed
from stagewise.cli.row_labels import without_index


class Roles(NamedTuple):
    targets: Sequence[str]  # for survival, just the time
    event: str | None = None
    weight: str | None = None
    offset: str | None = None
    group: str | None = None
    ranks: bool = False  # whether the groups are a ranker's queries
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()

    @property
    def outcomes(self) -> list[str]:
        """The columns that make up `y`."""
        return [*self.targets, *filter(None, [self.event])]

    @property
    def special(self) -> list[str]:
        """The columns that are not features."""
        if not self.targets:
            raise ValueError("Name the column to predict with --target.")
        if self.ranks and not self.group:
            raise ValueError("Ranking needs each row's query: name its column with --group.")
        names = [*self.outcomes, *filter(None, [self.weight, self.offset, self.group])]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(
                "--target, --event, --weight, --group and --offset must name different columns, "
                f"but {repeated[0]!r} is named twice."
            )
        return names

    @property
    def notes(self) -> dict[str, Any]:
        """What a model records of them. Only a ranker needs its groups again."""
        target = self.targets[0] if len(self.targets) == 1 else list(self.targets)
        notes = {"target": target, "weight": self.weight, "offset": self.offset}
        if self.event:
            notes["event"] = self.event
        if self.ranks:
            notes["group"] = self.group
        return notes

    def marks(self, names: Sequence[str], path: Path) -> dict[str, str | None]:
        """The columns that are not ignored, with the kind that options give them."""
        ignored = listed(self.ignore, names, path)
        marked = dict.fromkeys(listed(self.categorical, names, path), CATEGORY)
        marked |= dict.fromkeys(listed(self.numeric, names, path), NUMBER)
        return {name: marked.get(name) for name in names if name not in ignored}

    def features(
        self, names: Sequence[str], path: Path, index: Collection[str]
    ) -> dict[str, str | None]:
        marks, special = self.marks(names, path), self.special
        features = {name: kind for name, kind in marks.items() if name not in special}
        features = without_index(features, index)
        if not features:
            raise ValueError(
                f"{path} has no column left to learn from. If it has, pass --separator."
            )
        return features
