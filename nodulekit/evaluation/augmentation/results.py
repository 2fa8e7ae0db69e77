"""All trials' runs, and each arm's figures over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodulekit.evaluation.auc import widened, widening
from nodulekit.evaluation.augmentation.intervals import mean_of_known, t_interval
from nodulekit.evaluation.augmentation.settings import ARMS, SIZE_ALONE, AugmentationSettings
from nodulekit.evaluation.augmentation.splits import Split
from nodulekit.evaluation.augmentation.trials import Run
from nodulekit.evaluation.metrics import roc_points, weighted_aucs
from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.performance import performance
from nodulekit.evaluation.statistics import TAILS, Estimate, bootstrap_patients
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.training_range import sizes_mm

METRICS = ("auc", "weighted_accuracy", "sensitivity", "specificity")
ROC_GRID = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Mean:
    """A metric's mean over the trials that have it, with three intervals."""

    trials: int
    bootstrap: Estimate | None
    t: Estimate | None
    corrected_t: Estimate | None


@dataclass(frozen=True, eq=False)
class Results:
    """`runs` has a list for each split. Where no percent is given, an arm's last one is meant."""

    table: FeatureTable
    settings: AugmentationSettings
    splits: Sequence[Split]
    runs: Sequence[Sequence[Run]]

    @cached_property
    def folds(self) -> int:
        return max(2, *(split.fold for split in self.splits))

    @cached_property
    def arms(self) -> tuple[str, ...]:
        return ARMS if np.isnan(sizes_mm(self.table)).all() else (*ARMS, SIZE_ALONE)

    def runs_of(self, arm: str, percent: int | None = None) -> list[Run]:
        if arm == SIZE_ALONE:
            sizes = sizes_mm(self.table)
            return [Run(arm, 0, scores=sizes[split.test].tolist()) for split in self.splits]
        return [
            next(run for run in reversed(runs) if run.arm == arm and percent in (None, run.percent))
            for runs in self.runs
        ]

    def by_trial(self, arm: str, metric: str, percent: int | None = None) -> Floats:
        """One of `METRICS`, or a number that `Run` holds. NaN where a trial has none."""
        runs = self.runs_of(arm, percent)
        if metric not in METRICS:
            return np.array([getattr(run, metric) for run in runs], dtype=np.float64)
        pairs = zip(runs, self.splits, strict=True)
        return np.array([self.metrics_of(*pair)[0, METRICS.index(metric)] for pair in pairs])

    def metrics_of(self, run: Run, split: Split, weights: Floats | None = None) -> Floats:
        """`METRICS` for each row of case weights, over the test scans that have a score."""
        weights = np.ones((1, len(self.table))) if weights is None else weights
        result = np.full((len(weights), len(METRICS)), np.nan)
        if not run.scores:
            return result
        scores = np.array(run.scores)
        scored = ~np.isnan(scores)
        rows = np.flatnonzero(split.test)[scored]
        malignant, weights = self._labels[rows] == 1, weights[:, rows]
        result[:, 0] = weighted_aucs(malignant, scores[scored], weights)
        if run.positive:
            right = np.array(run.positive)[scored] == malignant
            for column, kind in ((2, malignant), (3, ~malignant)):
                total = weights @ kind
                result[:, column] = weights @ (kind & right) / np.where(total > 0, total, np.nan)
            result[:, 1] = result[:, 2:].mean(axis=1)
        return result

    @cached_property
    def means(self) -> dict[str, dict[str, Mean]]:
        """By arm and metric."""
        return {arm: self._means_of(arm) for arm in self.arms}

    @property
    def aucs(self) -> dict[str, Estimate]:
        """Of the arms that have one."""
        return {arm: auc for arm, means in self.means.items() if (auc := means["auc"].bootstrap)}

    def mean_roc(self, arm: str) -> Floats | None:
        """The trials' mean sensitivity at each false-positive rate of `ROC_GRID`."""
        curves = []
        for run, split in zip(self.runs_of(arm), self.splits, strict=True):
            if not np.isnan(self.metrics_of(run, split)[0, 0]):
                scores = np.array(run.scores)
                scored = ~np.isnan(scores)
                points = roc_points(self._labels[split.test][scored], scores[scored])
                curves.append(np.interp(ROC_GRID, *points))
        return np.mean(curves, axis=0) if curves else None

    @cached_property
    def _labels(self) -> np.ndarray:
        return self.table.labels

    @cached_property
    def _surest(self) -> dict[str, float]:
        """The lower limits of a faultless result, for which a bootstrap would give 1 to 1."""
        tested = np.any([split.test for split in self.splits], axis=0)
        labels = self._labels[tested]
        table = self.table.rows(tested)
        best = performance(Outcomes(table, labels.astype(np.float64), labels == 1, {}), 0)
        figures = (best.auc, best.balanced_accuracy, best.sensitivity, best.specificity)
        return {
            name: each.low if each else 0.0 for name, each in zip(METRICS, figures, strict=True)
        }

    def _means_of(self, arm: str) -> dict[str, Mean]:
        pairs = list(zip(self.runs_of(arm), self.splits, strict=True))
        draws = bootstrap_patients(
            lambda weights: mean_of_known([self.metrics_of(*pair, weights) for pair in pairs]),
            self.table.patient_ids,
            self.settings.seed,
        )
        means = {}
        for metric, (value, *redrawn) in zip(METRICS, draws.T.tolist(), strict=True):
            values, bootstrap = self.by_trial(arm, metric), None
            if trials := int((~np.isnan(values)).sum()):
                low, high = np.nanquantile(redrawn, TAILS).tolist()
                if metric == "auc" and arm != SIZE_ALONE:
                    _, low, high = widened(
                        Estimate(value, low, high), widening(value, True), 0
                    ).three
                    high = max(high, 0.5)
                surest = self._surest[metric]
                bootstrap = Estimate(value, min(low, surest), max(high, 1 - surest))
            means[metric] = Mean(
                trials, bootstrap, t_interval(values), t_interval(values, self.folds)
            )
        return means
