"""What the user asked for, and the model in training that answers it."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from stagewise.boosting.loop import Stepper
from stagewise.boosting.run import Fitted
from stagewise.boosting.settings import Settings
from stagewise.boosting.training import Problem, Scorer
from stagewise.data.dataset import Dataset
from stagewise.data.encoding import encode, keep_seen_levels
from stagewise.data.features import Features
from stagewise.data.schema import Schema
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team


class Plan(NamedTuple):
    schema: Schema
    features: Features
    stepper: Stepper


@dataclass(frozen=True)
class Request:
    given: dict[str, Any]  # the fields of `Settings`, of which any may be "auto"
    schema: Schema
    data: Dataset
    validation: Dataset | None
    classes: Array
    validation_split: Any
    reports: bool  # on validation rows, which are then held out even without early stopping
    make_scorer: Callable[[Settings], Scorer | None]
    earlier: Fitted | None  # the fit that a warm start continues
    deadline: float
    team: Team
    resources: contextlib.ExitStack  # closed when the fit ends

    @property
    def in_order(self) -> bool:
        """Whether rows may be validated only as the user's split says."""
        return not (isinstance(self.validation_split, str) and self.validation_split == "auto")

    def settings(self, **chosen: Any) -> Settings:
        """The given settings, with `chosen` values wherever the user left the choice to us."""
        free = {name: value for name, value in chosen.items() if self.is_free(name)}
        return Settings(**self.given | free)

    def is_free(self, name: str) -> bool:
        return isinstance(value := self.given.get(name, "auto"), str) and value == "auto"

    def problem(
        self, training: Dataset, validation: Dataset | None, settings: Settings
    ) -> tuple[Schema, Problem]:
        """Learn features from the training rows, and give them to both."""
        schema, datasets = keep_seen_levels(self.schema, training, *filter(None, [validation]))
        directly = settings.loss == "exponential"
        features, training = encode(
            schema,
            datasets[0],
            self.in_order,
            directly,
            settings.monotonic_cst,
            settings.random_state,
            self.team,
        )
        validation = validation and self.extended(datasets[1], features)
        return schema, Problem(
            training, validation, features, self.classes, self.make_scorer(settings), self.reports
        )

    def extended(self, data: Dataset, features: Features) -> Dataset:
        return replace(data, table=features.extend(data.table, self.team))
