"""Ways in which a model can be right without reading the nodule: a leak, or the scanner."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from nodulekit.cohort.tables.columns import first_few
from nodulekit.cohort.tables.joins import SOURCE_TABLE
from nodulekit.evaluation.auc import auc_interval
from nodulekit.evaluation.metrics import auc
from nodulekit.features.names import is_feature_name
from nodulekit.features.roles import Role, column_key, numbers_of, role_of
from nodulekit.features.table import FeatureTable, Texts
from nodulekit.imaging.volume import Floats
from nodulekit.models.facts import is_term
from nodulekit.models.training_range import SIZE_COLUMNS, nodule_values

LEAK_AUC, OWN_COLUMN_LEAK_AUC, CONFOUNDED_AUC = 0.98, 0.9, 0.65
ALPHA = 0.05
"""For all the columns that are tested, together."""
BEST_REAL_AUC = 0.95
ROWS_A_CATEGORY = 4
MOST_CODES = 12
_OF_ACQUISITION = re.compile(
    r"site|cent(er|re)|hospital|clinic$|institut|scanner|vendor|device|station|batch|protocol"
    r"|cohort|source|dataset|dose|ctdi|current|exposure|^mas?$|pitch|recon|thick|spacing|pixel"
    r"|^(scan|study|acquisition)?year$"
)

Labels = NDArray[np.int64]


def shortcut_warnings(
    table: FeatureTable, inputs: Sequence[str], by_slice: bool = False
) -> list[str]:
    """`inputs` are the columns that a model reads."""
    table = table.rows(table.labels >= 0)
    # A patient counts once for each label, or one with many nodules would look like evidence.
    pairs = np.char.add(table.labels.astype(np.str_), table.patient_or_case_ids)
    table = table.rows(np.sort(np.unique(pairs, return_index=True)[1]))
    if len(set(table.labels.tolist())) < 2:
        return []
    values = nodule_values(table, inputs, by_slice)
    return [*_leaks(table.labels, inputs, values), *_confounders(table, inputs)]


def _leaks(labels: Labels, names: Sequence[str], values: Floats) -> list[str]:
    alone = {
        name: _auc_of_numbers(labels, column, ALPHA / len(names))
        for name, column in zip(names, values.T, strict=True)
    }
    measured = {name for name in names if is_feature_name(name) or name in SIZE_COLUMNS}
    of_image = max((alone[name] for name in measured), default=0)
    found = [
        name
        for name in sorted(names, key=lambda name: (is_feature_name(name), -alone[name]))
        if alone[name] >= LEAK_AUC or alone[name] > max(OWN_COLUMN_LEAK_AUC, of_image)
    ]
    columns = dict(zip(names, values.T, strict=True))
    found = [n for n in found if n not in measured or not _may_be_real(labels, columns[n])]
    listed = first_few([f"{name} (AUC {alone[name]:.3f})" for name in found], 3)
    warning = (
        f"Warning: the label may leak into the model, since one column alone nearly gives it: "
        f"{listed}. If such a column was made from the diagnosis, or is known only after it, the "
        "figures do not hold for new patients. Leave it out of the features."
    )
    return [warning] if found else []


def _may_be_real(labels: Labels, feature: Floats) -> bool:
    """In a small cohort, the best of many image features often reaches LEAK_AUC by chance."""
    known = ~np.isnan(feature)
    area = auc_interval(labels[known], feature[known], np.flatnonzero(known))
    return bool(
        area
        and max(area.value, 1 - area.value) > OWN_COLUMN_LEAK_AUC
        and max(area.low, 1 - area.high) < BEST_REAL_AUC
    )


def _confounders(table: FeatureTable, inputs: Sequence[str]) -> list[str]:
    names = [
        name for name in (*table.columns, *table.names) if _may_be_protocol(table, name, inputs)
    ]
    alone = {name: _auc_of_column(table, name, ALPHA / len(names)) for name in names}
    found = [
        name for name in sorted(names, key=lambda n: -alone[n]) if alone[name] >= CONFOUNDED_AUC
    ]
    listed = first_few([f"{name} (AUC {alone[name]:.3f} alone)" for name in found], 8)
    warning = (
        f"Warning: the label is confounded with {listed}. A model can learn a scanner, protocol or "
        "site in place of the disease, and the figures are then too good. Check them within one "
        "such group. Harmonization cannot repair a group that has only one class."
    )
    return [warning] if found else []


def _may_be_protocol(table: FeatureTable, name: str, inputs: Sequence[str]) -> bool:
    """Any category of the user's own may be a site. Numbers and inputs need such a name."""
    if role_of(name) is Role.CARRIED:
        is_named = name == SOURCE_TABLE or bool(_OF_ACQUISITION.search(column_key(name)))
        is_category = numbers_of(table, name) is None
        is_input = any(is_term(each, [name]) for each in inputs)
        return (is_named and name not in table.names) or (is_category and not is_input)
    return name == "scan_date" or (role_of(name) is Role.ACQUISITION and name != "phantom_kind")


def _auc_of_column(table: FeatureTable, name: str, alpha: float) -> float:
    if name == "scan_date":
        days = [float(re.sub(r"\D", "", cell) or "nan") for cell in table.column(name).tolist()]
        return _auc_of_numbers(table.labels, np.array(days), alpha)
    if (numbers := numbers_of(table, name)) is not None:
        return _auc_of_numbers(table.labels, numbers, alpha)
    return _auc_of_categories(table.labels, table.column(name), alpha)


def _auc_of_numbers(labels: Labels, values: Floats, alpha: float) -> float:
    """By their order, as codes, or by which are empty; one half where chance explains it."""
    known, best = ~np.isnan(values), 0.5
    if not known.all():
        best = _auc_of_categories(labels, known, alpha)
    if known.any() and len(np.unique(values[known])) <= MOST_CODES:
        return max(best, _auc_of_categories(labels, values, alpha))
    if (area := auc(labels[known], values[known])) is None or known.mean() < 0.5:
        return best
    count, malignant = known.sum(), labels[known].sum()
    variance = (count + 1) / (12 * malignant * (count - malignant))  # Mann and Whitney's.
    return max(best, area, 1 - area) if chdtrc(1, (area - 0.5) ** 2 / variance) < alpha else best


def _auc_of_categories(
    labels: Labels, cells: Texts | Floats | NDArray[np.bool_], alpha: float
) -> float:
    """Each category scores its share of malignant nodules. Rare ones count as one category."""
    _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    pooled = np.where(counts[codes] >= ROWS_A_CATEGORY, codes, -1)
    _, codes, counts = np.unique(pooled, return_inverse=True, return_counts=True)
    shares = (np.bincount(codes, labels) / counts)[codes]
    chi_square = len(labels) * shares.var() / labels.var()
    is_clear = len(counts) > 1 and chdtrc(len(counts) - 1, chi_square) < alpha
    return (auc(labels, shares) or 0.5) if is_clear else 0.5
