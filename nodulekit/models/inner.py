"""What the calibrated families share: their rows, their inner folds, and their two thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.classifier import Classifier
from nodulekit.models.facts import is_term
from nodulekit.settings import Settings

INNER_FOLDS = 5
MAX_MISSING_SHARE = 0.25
# With this many malignant nodules, scores and labels count alike for the threshold.
TRUST_IN_SCORES = 20


@dataclass(frozen=True)
class ThresholdSettings(Settings):
    """The threshold is set so that this share of new positives reaches it."""

    sensitivity: float = 0.95

    def __post_init__(self) -> None:
        if not 0 < self.sensitivity <= 1:
            raise InputError(
                f"the sensitivity is a share from 0 to 1, such as 0.95, not {self.sensitivity:g}"
            )


def rows_to_learn(
    table: FeatureTable, clinical: Sequence[str], target: str | None = None
) -> tuple[FeatureTable, Floats]:
    """Those that have features and the target or label, and that number for each."""
    wanted = table.numbers(target) if target else np.where(table.labels < 0, np.nan, table.labels)
    missing = np.isnan(table.values)[:, [not is_term(name, clinical) for name in table.names]]
    rows = np.isfinite(wanted) & ~(missing.all(axis=1) & missing.any(axis=1))
    table, wanted = (table, wanted) if rows.all() else (table.rows(rows), wanted[rows])
    if not {0, 1} <= set(table.labels.tolist()) or np.ptp(wanted) == 0:
        raise InputError(
            f"{table.source} needs benign and malignant rows with features and with different "
            f"values of {target or 'label'}; fill that column in"
        )
    return table, wanted


def usable_features(table: FeatureTable, without: Sequence[str] = ()) -> list[str]:
    usable = np.fmax.reduce(table.values) > np.fmin.reduce(table.values)
    usable &= np.isnan(table.values).mean(axis=0) <= MAX_MISSING_SHARE
    usable &= ~np.isin(table.names, without)
    if not usable.any():
        raise InputError(
            f"every feature of {table.source} is constant or mostly missing; choose others with "
            "`features=`"
        )
    return [name for name, keep in zip(table.names, usable, strict=True) if keep]


def inner_folds(table: FeatureTable, seed: int) -> NDArray[np.int64]:
    """Patients dealt out in order of label, so that each fold gets its share of each."""
    patients, owner = np.unique(table.patient_ids, return_inverse=True)
    worst_label = np.full(len(patients), -1)
    np.maximum.at(worst_label, owner, table.labels)
    order = np.lexsort((np.random.default_rng(seed).random(len(patients)), worst_label))
    return np.argsort(order)[owner] % INNER_FOLDS


def thresholds(
    unseen: Floats, labels: NDArray[np.int64], settings: ThresholdSettings
) -> tuple[float, float]:
    """The sensitive threshold and the balanced one, from scores of patients left out of a fit.

    With few malignant nodules, the lowest of their scores is a matter of luck. So every nodule
    also counts as malignant in proportion to its score, the more so the fewer they are.

    A calibrated score has its highest sum of sensitivity and specificity at the prevalence, and
    that is far steadier than the best point of a small cohort's ROC curve.
    """
    if settings.sensitivity == 1:
        return float(unseen[labels == 1].min()), float(labels.mean())
    rising = np.argsort(unseen)
    trust = TRUST_IN_SCORES / (TRUST_IN_SCORES + labels.sum())
    malignant = (trust * unseen + (1 - trust) * labels)[rising]
    missed = (np.cumsum(malignant) - malignant / 2) / malignant.sum()
    return float(np.interp(1 - settings.sensitivity, missed, unseen[rising])), float(labels.mean())


def threshold_sentence(classifier: Classifier, settings: ThresholdSettings) -> str:
    sentence = (
        f"The inner folds' scores gave the threshold ({classifier.threshold:.3f}) for a "
        f"sensitivity of {100 * settings.sensitivity:g}%."
    )
    if classifier.balanced_threshold is None:
        return sentence
    return (
        f"{sentence} The balanced threshold ({classifier.balanced_threshold:.3f}) was the share of "
        "malignant nodules in the training data."
    )
