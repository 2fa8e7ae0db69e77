"""Paired comparisons of the study's arms, each in the trials where both have a figure."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nodulekit.evaluation.auc import delong_p_value
from nodulekit.evaluation.augmentation.intervals import (
    corrected_p_value,
    mean_of_known,
    wilcoxon_p_value,
)
from nodulekit.evaluation.augmentation.results import Results
from nodulekit.evaluation.metrics import auc
from nodulekit.evaluation.statistics import holm
from nodulekit.harmonization.settings import MODES

ALPHA = 0.05
MODE_PAIRS = tuple((second, first) for first, second in itertools.combinations(MODES, 2))

Pair = tuple[str, str]


@dataclass(frozen=True)
class Comparison:
    """`difference` is the first arm's mean minus the second's. Both p-values are Holm-adjusted."""

    pair: Pair
    trials: int
    difference: float
    wilcoxon_p: float | None
    corrected_t_p: float | None

    @property
    def is_clear(self) -> bool:
        return self.corrected_t_p is not None and self.corrected_t_p <= ALPHA


@dataclass(frozen=True)
class DeLongCount:
    """In how many trials each arm of the pair had the significantly higher AUC."""

    pair: Pair
    trials: int
    first_higher: int
    second_higher: int


def compare(results: Results, metric: str, pairs: Sequence[Pair] = MODE_PAIRS) -> list[Comparison]:
    gaps = [results.by_trial(one, metric) - results.by_trial(other, metric) for one, other in pairs]
    wilcoxon = holm([wilcoxon_p_value(gap) for gap in gaps])
    corrected = holm([corrected_p_value(gap, results.folds) for gap in gaps])
    return [
        Comparison(pair, int((~np.isnan(gap)).sum()), float(mean_of_known(gap)), *p_values)
        for pair, gap, *p_values in zip(pairs, gaps, wilcoxon, corrected, strict=True)
    ]


def delong_counts(results: Results) -> list[DeLongCount]:
    """Within each trial: DeLong's test on the scans that both scored, Holm over the three pairs."""
    runs = {mode: results.runs_of(mode) for mode in MODES}
    all_labels, all_patients = results.table.labels, results.table.patient_ids
    verdicts: dict[Pair, list[float]] = {pair: [] for pair in MODE_PAIRS}
    for trial, split in enumerate(results.splits):
        labels, patients = all_labels[split.test], all_patients[split.test]
        tests = [
            _delong(labels, patients, *(runs[arm][trial].scores for arm in pair))
            for pair in MODE_PAIRS
        ]
        adjusted = holm([p_value for p_value, _ in tests])
        for pair, p_value, (_, gap) in zip(MODE_PAIRS, adjusted, tests, strict=True):
            if p_value is not None:
                verdicts[pair].append(np.sign(gap) if p_value <= ALPHA else 0)
    return [
        DeLongCount(pair, len(signs), signs.count(1), signs.count(-1))
        for pair, signs in verdicts.items()
    ]


def _delong(
    labels: np.ndarray, patients: np.ndarray, one: list[float], other: list[float]
) -> tuple[float | None, float]:
    if not (one and other):
        return None, 0
    both = ~np.isnan([one, other]).any(axis=0)
    labels, first, second = labels[both], np.array(one)[both], np.array(other)[both]
    gap = (auc(labels, first) or 0) - (auc(labels, second) or 0)
    return delong_p_value(labels, first, second, patients[both]), gap
