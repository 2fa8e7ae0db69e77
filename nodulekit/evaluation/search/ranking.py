"""Selection scores, and the screening paper's cascade that orders settings by them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.evaluation.metrics import Confusion, auc, slice_index
from nodulekit.imaging.volume import Floats
from nodulekit.models.network.classifier import MAJORITY
from nodulekit.models.network.settings import NetworkSettings

# Scores that differ only by the order of a sum are a tie.
COMPARED_DIGITS = 12


@dataclass(frozen=True)
class Candidate:
    """A point of the grid. `binning` is the position of the study whose slices it reads."""

    network: NetworkSettings
    binning: int = 0


@dataclass(frozen=True)
class SelectionScores:
    """From the folds that choose the winner, so never a measure of its performance."""

    sensitivity: float
    specificity: float
    slice_index: float
    auc: float

    @classmethod
    def of(cls, labels: NDArray[np.int64], scores: Floats, malignant_share: Floats) -> Self:
        """Nodules without a score, such as those of a protocol that a fold lacks, are left out."""
        scored = ~np.isnan(scores)
        labels, scores = labels[scored], scores[scored]
        counts, area = Confusion.of(labels, scores >= MAJORITY), auc(labels, scores)
        if area is None or counts.sensitivity is None or counts.specificity is None:
            raise InputError(
                "the search's folds could score nodules of one class only; add patients, check "
                "that their slices have features, or harmonize over fewer columns"
            )
        index = float(slice_index(labels, malignant_share[scored]))
        return cls(counts.sensitivity, counts.specificity, index, area)

    @property
    def one_class(self) -> bool:
        return {self.sensitivity, self.specificity} == {0, 1}


@dataclass(frozen=True)
class Trial:
    """A candidate as last judged: in which round (from 1), and after how many epochs.

    `scores` is None if it diverged in any fold. `inputs` is the median number over the folds.
    """

    candidate: Candidate
    round: int
    epochs_run: int
    inputs: int
    scores: SelectionScores | None

    @property
    def parameters(self) -> int:
        return self.candidate.network.parameter_count(self.inputs)


def cascade(trial: Trial) -> tuple[float, ...]:
    """Sorts the best first: section 2.6, then the fewest parameters and epochs.

    Sensitivity first would crown a network that calls everything malignant, so those come last
    but for the diverged.
    """
    size = (trial.parameters, trial.candidate.network.epochs)
    if trial.scores is None:
        return (2, *size)
    scores = trial.scores
    index = round(scores.slice_index, COMPARED_DIGITS)
    return (scores.one_class, -scores.sensitivity, -scores.specificity, -index, *size)


def highest_auc(trial: Trial) -> tuple[float, ...]:
    """As `cascade`, with the AUC ahead of its steps."""
    usable, *steps = cascade(trial)
    return (usable, -round(trial.scores.auc, COMPARED_DIGITS) if trial.scores else 0, *steps)


Ranking = Callable[[Trial], tuple[float, ...]]
"""A sort key whose first place is 0 for a usable trial, 1 for one class, and 2 if it diverged."""

RANKINGS: dict[str, Ranking] = {"auc": highest_auc, "cascade": cascade}
