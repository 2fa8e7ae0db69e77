"""AUCs of several scores on the same nodules, and their paired differences."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodulekit.evaluation.auc import Difference, auc_difference, auc_interval
from nodulekit.evaluation.statistics import Estimate, holm
from nodulekit.imaging.volume import Floats


@dataclass(frozen=True, eq=False)
class Scores:
    """NaN where a baseline does not apply. `origin` says how the scores were obtained."""

    name: str
    values: Floats
    origin: str
    is_baseline: bool = False


@dataclass(frozen=True)
class Pair:
    """The first AUC minus the second, on the `nodules` that have both scores."""

    first: str
    second: str
    nodules: int
    first_auc: float
    second_auc: float
    difference: Difference
    holm_p_value: float | None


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
    labels: NDArray[np.int64], patient_ids: NDArray[np.str_], scores: Sequence[Scores], seed: int
) -> Comparison:
    """Every result is set against the later ones, and against each baseline."""

    def auc_of(each: Scores, rows: NDArray[np.bool_]) -> Estimate | None:
        return auc_interval(labels[rows], each.values[rows], patient_ids[rows])

    aucs = {each.name: auc for each in scores if (auc := auc_of(each, np.isfinite(each.values)))}
    scores = [each for each in scores if each.name in aucs]
    found = []
    for one, other in itertools.combinations(scores, 2):
        rows = np.isfinite(one.values) & np.isfinite(other.values)
        if not one.is_baseline and (first := auc_of(one, rows)) and (second := auc_of(other, rows)):
            paired = (labels[rows], one.values[rows], other.values[rows], patient_ids[rows])
            difference = auc_difference(*paired, seed)
            assert difference
            found.append(
                (one.name, other.name, int(rows.sum()), first.value, second.value, difference)
            )
    p_values = [each[-1].p_value for each in found]
    adjusted = iter(holm([each for each in p_values if each is not None]).tolist())
    pairs = (
        Pair(*each, None if p is None else next(adjusted))
        for each, p in zip(found, p_values, strict=True)
    )
    return Comparison(labels, patient_ids, tuple(scores), aucs, tuple(pairs))
