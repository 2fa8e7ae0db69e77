"""Folds that never put a patient on both sides."""

import numpy as np
from numpy.typing import NDArray

from nodulekit.cohort.tables.columns import first_few
from nodulekit.errors import InputError
from nodulekit.features.table import LABELS, FeatureTable
from nodulekit.imaging.volume import Floats

MIN_PATIENTS_A_CLASS = 2


def patient_folds(table: FeatureTable, folds: int | None, seed: int) -> NDArray[np.int64]:
    """The test fold of each row of a labelled table. `folds=None` leaves one patient out.

    Folds are stratified by label, and every training side holds both classes. There are fewer
    folds than asked for when the rarer class has fewer patients than that.
    """
    labels, patients = table.labels, table.patient_ids
    rarest = require_both_classes(table)
    if folds is None:
        return np.unique(patients, return_inverse=True)[1].astype(np.int64)
    if folds < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {folds}")
    names, patient_of_row = np.unique(patients, return_inverse=True)
    shuffled = np.random.RandomState(seed).permutation(len(names)).argsort()[patient_of_row]
    counts = np.column_stack([np.bincount(shuffled, labels == label) for label in (0, 1)])
    fold_of_row = _stratified(counts.astype(np.float64), min(folds, rarest))[shuffled]
    if any(len(set(labels[fold_of_row != fold])) < 2 for fold in np.unique(fold_of_row)):
        raise InputError(
            f"{table.source}: one class has too few patients for {folds} folds; add patients"
        )
    return np.unique(fold_of_row, return_inverse=True)[1].astype(np.int64)


def _stratified(counts: Floats, folds: int) -> NDArray[np.int64]:
    """Each patient, by the counts of each class, joins the fold that leaves the folds most alike.

    These are the folds of scikit-learn's StratifiedGroupKFold, whose import alone takes a second.
    """
    filled, totals, each_fold = np.zeros((folds, 2)), counts.sum(axis=0), np.eye(folds)[..., None]
    fold_of = np.empty(len(counts), dtype=np.int64)
    for patient in np.argsort(-counts.std(axis=1), kind="stable"):
        shares = (filled + each_fold * counts[patient]) / totals
        spreads, sizes = shares.std(axis=1).mean(axis=1).tolist(), filled.sum(axis=1).tolist()
        best = 0
        for fold in range(1, folds):
            is_tie = abs(spreads[fold] - spreads[best]) <= 1e-8 + 1e-5 * spreads[best]
            if spreads[fold] < spreads[best] or (is_tie and sizes[fold] < sizes[best]):
                best = fold
        filled[best] += counts[patient]
        fold_of[patient] = best
    return fold_of


def require_both_classes(table: FeatureTable) -> int:
    """The number of patients in the rarer class, which must be enough to split."""
    counts = [len(set(table.patient_ids[table.labels == label])) for label in (0, 1)]
    if min(counts) < MIN_PATIENTS_A_CLASS:
        found = " and ".join(f"{n} {word}" for n, word in zip(counts, LABELS, strict=True))
        cases = f" ({first_few(table.case_ids[table.labels >= 0].tolist())})" if max(counts) else ""
        raise InputError(
            f"{table.source} has {found} patients{cases}, and each class needs at least "
            f"{MIN_PATIENTS_A_CLASS}; fill in the label column, or bring labels with `join=`"
        )
    return min(counts)
