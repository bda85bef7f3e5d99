"""One plain run of boosting, from data and settings to a model."""

from dataclasses import dataclass, field

import numpy as np

from stagewise.boosting.adaboost import AdaBoost, Learner, TreeLearner, prior_scores
from stagewise.boosting.foreign import ForeignLearner
from stagewise.boosting.gradient import GradientBoosting
from stagewise.boosting.loop import Method, Watch, boost
from stagewise.boosting.losses import smooth_loss
from stagewise.boosting.rows import Rows
from stagewise.boosting.run import Result, Run
from stagewise.boosting.settings import Settings
from stagewise.data.binning import Binning
from stagewise.data.bins import Bins
from stagewise.data.dataset import Dataset
from stagewise.data.edges import choose_edges
from stagewise.model.committee import Committee
from stagewise.model.forest import Forest
from stagewise.model.predictor import Predictor
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team


@dataclass
class Trainer:
    """Training and validation rows, binned once for any number of runs."""

    training: Dataset
    validation: Dataset | None
    classes: Array
    team: Team
    _binned: dict[int, tuple[Binning, list[Bins]]] = field(default_factory=dict)

    def run(self, settings: Settings, watch: Watch, earlier: Result | None = None) -> Result:
        """Boost from the start, or go on from `earlier`."""
        run = Run.resume(earlier) if earlier else Run(self._baseline(settings))
        datasets = [data for data in (self.training, self.validation) if data is not None]
        binning, bins = self._bin(datasets, settings.max_bins * (settings.estimator is None))
        training, *others = (
            Rows(data, own, self._scores(run, data, earlier), self.team)
            for data, own in zip(datasets, bins, strict=True)
        )
        validation = others[0] if others else None
        method = self._method(training, validation, binning, settings)
        n_rounds, stop = boost(method, run, validation, settings, watch)
        if not n_rounds:  # only exponential loss gives up
            run.baseline = prior_scores(self.training, settings.n_classes)
        return run.result(settings, self.classes, n_rounds, stop)

    def _bin(self, datasets: list[Dataset], max_bins: int) -> tuple[Binning, list[Bins]]:
        if max_bins not in self._binned:
            table, counts = self.training.table, self.training.counts
            binning = Binning(choose_edges(table, counts, max_bins, self.team) if max_bins else [])
            bins = [binning.apply(data.table, self.team) for data in datasets]
            self._binned[max_bins] = binning, bins
        return self._binned[max_bins]

    def _baseline(self, settings: Settings) -> Array:
        if settings.init == "zero":
            return np.zeros(settings.n_scores)
        if settings.loss == "exponential":
            return prior_scores(self.training, settings.n_classes)
        return smooth_loss(settings).best_constant(self.training)

    def _scores(self, run: Run, data: Dataset, earlier: Result | None) -> Array:
        if earlier is None or not run.stages:
            return run.baseline[None]
        return predictor_for(earlier.model).predict(data.table, self.team.size)

    def _method(
        self, training: Rows, validation: Rows | None, binning: Binning, settings: Settings
    ) -> Method:
        if settings.loss != "exponential":
            return GradientBoosting(smooth_loss(settings), training, validation, binning, settings)

        def learner(weights: Array) -> Learner:
            if settings.estimator is None:
                return TreeLearner(weights, training, validation, binning, settings)
            return ForeignLearner(weights, training, validation, self.classes, settings)

        return AdaBoost(learner, training, validation, settings)


def predictor_for(model: Forest | Committee) -> Predictor | Committee:
    return Predictor(model) if isinstance(model, Forest) else model
