"""What the user asked for."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stagewise.backends.interface import Backend
from stagewise.boosting.problem import Metrics, Problem, Scorer
from stagewise.boosting.results import Fitted
from stagewise.boosting.settings import Settings
from stagewise.data.dataset import Dataset
from stagewise.data.encoding import encode, with_new_levels, with_texts_of
from stagewise.data.extractors import Learnt
from stagewise.data.learner import USUAL_LEVELS, CommonLevels, Encoder, Learner
from stagewise.data.levels import keep_seen_levels, read_slots, recoded
from stagewise.data.schema import Schema
from stagewise.data.table import SparseTable
from stagewise.data.text_learning import Texts
from stagewise.data.trend import Trend
from stagewise.objectives import Objective, objective_for
from stagewise.runtime.team import Team


@dataclass(frozen=True)
class Request:
    given: dict[str, Any]  # the fields of `Settings`, of which any may be "auto"
    schema: Schema
    data: Dataset
    validation: Dataset | None
    offset_column: int | None
    feature_pairs: bool
    n_runs: int | None  # of a default fit, if the user or the loss says
    texts_declared: bool
    validation_split: Any
    reports: bool  # on validation rows, which are then held out even without early stopping
    calibrates: bool  # on whichever validation rows there are
    make_scorer: Callable[[Settings], Scorer | None]
    make_metrics: Callable[[Settings], Metrics | None]
    earlier: Fitted | None  # the fit that a warm start continues
    deadline: float
    backend: Backend
    team: Team
    resources: contextlib.ExitStack  # closed when the fit ends
    common_levels: CommonLevels = USUAL_LEVELS
    combinations: tuple[tuple[int, ...], ...] = ()  # of categories, that get features
    trend: Trend | None = None  # which is then the rows' offset
    # By their rows. Variants of a request share the list, and so learn from the same texts once.
    learnt_texts: list[tuple[Dataset, list[Learnt]]] = field(default_factory=list)

    @property
    def objective(self) -> Objective:
        return objective_for(self.given, self.data.target.n_classes)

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
        self,
        training: Dataset,
        validation: Dataset | None,
        settings: Settings,
        earlier: Fitted | None = None,
    ) -> Problem:
        """Learn features from the training rows, beside any `earlier`, and give them to both."""
        schema = keep_seen_levels(self.schema, earlier and earlier.schema, training)
        as_read = training
        training = replace(training, table=recoded(training.table, self.schema, schema))
        encoder = Encoder(
            log_link=self.objective.log_link,
            monotonic=settings.monotonic_cst,
            offset_column=self.offset_column,
            in_order=self.in_order,
            seed=settings.random_state,
            directly=self.objective.reweighs,
            with_sets=settings.estimator is None,
            common=self.common_levels,
            texts_declared=self.texts_declared,
            combinations=self.combinations,
            date_gaps=self.feature_pairs and settings.interaction_cst is None,
        )
        texts = self._learn_texts(as_read, Learner(training, encoder), settings)
        kept = earlier and with_new_levels(earlier.features, earlier.schema, schema)
        features, training, offered = encode(schema, training, texts, encoder, kept, self.team)
        features = replace(features, trend=self.trend)
        schema = with_texts_of(features, schema)
        # Most columns of a very wide sparse table may be empty. Random cuts go by a feature's
        # position, so the default fit passes over those of any table.
        if isinstance(training.table, SparseTable) or self.is_free("n_estimators"):
            made = offered[offered >= features.n_columns]
            offered = np.r_[np.intersect1d(offered, self.data.filled_columns), made]
        scorer = self.make_scorer(settings)
        reports = self.reports or self.calibrates
        problem = Problem(training, None, schema, features, offered, self.backend, scorer, reports)
        return self.validating(replace(problem, metrics=self.make_metrics(settings)), validation)

    def starting_from(self, trend: Trend | None) -> "Request":
        if trend is None:
            return self
        data, validation = self.data.starting_from(trend), self.validation
        return replace(
            self, trend=trend, data=data, validation=validation and validation.starting_from(trend)
        )

    def _learn_texts(self, as_read: Dataset, learner: Learner, settings: Settings) -> list[Learnt]:
        """The rows `as_read` still tell apart the texts that are too rare to be kept as levels."""
        directions = settings.monotonic_cst
        free = [at for at in self.schema.texts if not (directions and directions[at])]
        if not free:
            return []
        for rows, learnt in self.learnt_texts:
            if rows is as_read:
                return learnt
        columns = [
            Texts(column, self.schema.fields[column].levels, slots)
            for column, slots in read_slots(as_read.table, free).items()
        ]
        self.learnt_texts.append((as_read, list(learner.texts(self.schema, columns))))
        return self.learnt_texts[-1][1]

    def validating(self, problem: Problem, rows: Dataset | None) -> Problem:
        """The problem with these validation rows."""
        if rows is None:
            return problem
        table = problem.features.extend(recoded(rows.table, self.schema, problem.schema), self.team)
        return problem.validated_on(replace(rows, table=table), self.team)
