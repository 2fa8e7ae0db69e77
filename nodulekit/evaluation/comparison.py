"""AUCs of several scores on the same nodules, and their paired differences."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nodulekit.evaluation.auc import Difference, auc_difference, auc_interval
from nodulekit.evaluation.metrics import auc
from nodulekit.evaluation.statistics import Estimate, holm
from nodulekit.imaging.volume import Floats
from nodulekit.parallel.tasks import Workers, results_in_order
from nodulekit.progress import Progress, no_progress

SECONDS_A_NODULE = 1.5e-4


@dataclass(frozen=True, eq=False)
class Scores:
    """NaN where a baseline does not apply. `origin` says how the scores were obtained."""

    name: str
    values: Floats
    origin: str
    is_baseline: bool = False
    is_out_of_fold: bool = False


@dataclass(frozen=True)
class Pair:
    """The first AUC minus the second, on the `nodules` that have both scores."""

    first: str
    second: str
    nodules: int
    first_auc: float
    second_auc: float
    difference: Difference
    holm_p_value: float | None = None


@dataclass(frozen=True, eq=False)
class Comparison:
    """Only scores that cover both classes are in `scores`."""

    labels: NDArray[np.int64]
    patient_ids: NDArray[np.str_]
    scores: tuple[Scores, ...]
    aucs: dict[str, Estimate]
    pairs: tuple[Pair, ...]

    def nodules(self, scores: Scores) -> int:
        return int(np.isfinite(scores.values).sum())


def compare_scores(
    labels: NDArray[np.int64],
    patient_ids: NDArray[np.str_],
    scores: Sequence[Scores],
    seed: int,
    workers: Workers | None = None,
    progress: Progress = no_progress,
) -> Comparison:
    """Every result is set against the later ones, and against each baseline."""
    aucs = {}
    for each in scores:
        rows = np.isfinite(each.values)
        own = labels[rows], each.values[rows], patient_ids[rows]
        if found := auc_interval(*own, each.is_out_of_fold):
            aucs[each.name] = found
    scores = [each for each in scores if each.name in aucs]
    tasks = [pair for pair in itertools.combinations(scores, 2) if not pair[0].is_baseline]
    shared, seconds = (labels, patient_ids, seed), SECONDS_A_NODULE * len(labels)
    pairs = list(filter(None, results_in_order(_paired, tasks, workers, shared, progress, seconds)))
    adjusted = holm([pair.difference.p_value for pair in pairs])
    pairs = [replace(pair, holm_p_value=p) for pair, p in zip(pairs, adjusted, strict=True)]
    return Comparison(labels, patient_ids, tuple(scores), aucs, tuple(pairs))


def _paired(
    pair: tuple[Scores, Scores], shared: tuple[NDArray[np.int64], NDArray[np.str_], int]
) -> Pair | None:
    (one, other), (labels, patient_ids, seed) = pair, shared
    rows = np.isfinite(one.values) & np.isfinite(other.values)
    labels, values = labels[rows], (one.values[rows], other.values[rows])
    first, second = (auc(labels, each) for each in values)
    out_of_fold = one.is_out_of_fold, other.is_out_of_fold
    difference = auc_difference(labels, *values, patient_ids[rows], seed, out_of_fold)
    if first is None or second is None or difference is None:
        return None
    return Pair(one.name, other.name, len(labels), first, second, difference)
