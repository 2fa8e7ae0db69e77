"""Table 1: the nodules' variables by class, and by training and test set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.roles import Role, column_key, role_of
from nodulekit.features.table import LABELS, FeatureTable, Texts
from nodulekit.imaging.volume import Floats
from nodulekit.models.facts import PATIENTS_A_CATEGORY, Fact, cells_of, is_unknown
from nodulekit.models.training_range import sizes_mm, thicknesses_mm
from nodulekit.reports.findings import Findings
from nodulekit.reports.page import number

MOST_LEVELS = 8
COUNTED_COLUMNS = {
    "stage": "Stage",
    "nodule_type": "Type",
    "manufacturer": "Manufacturer",
    "contrast": "Contrast",
    "outline_source": "Outline",
}

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class _Variable:
    """A number, or whether a nodule is in a category. NaN is unknown."""

    heading: str
    values: Floats
    is_count: bool

    def cell(self, rows: Mask, patients: Texts) -> str:
        """Empty for so few patients that it would give their own values."""
        if len(set(patients[rows & ~np.isnan(self.values)])) < PATIENTS_A_CATEGORY:
            return ""
        known = self._known(rows)
        if self.is_count:
            return f"{known.sum():.0f} ({known.mean():.0%})"
        return "{} ({} to {})".format(*map(_short, np.percentile(known, (50, 25, 75))))

    def difference(self, one: Mask, other: Mask) -> str:
        value = standardized_difference(self._known(one), self._known(other), self.is_count)
        return "" if value is None else number(round(value, 2) + 0.0, ".2f")

    def _known(self, rows: Mask) -> Floats:
        return self.values[rows & ~np.isnan(self.values)]


def table_one(findings: Findings) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows.

    A patient's nodules are not independent, so groups are compared by their standardized mean
    difference (SMD), and not by tests that would take them to be.
    """
    table, (first, *others) = findings.basis.table, findings.sets.values()
    test = others[0] if others else None
    in_first, in_test = (np.isin(table.case_ids, t.case_ids if t else []) for t in (first, test))
    used = (in_first | in_test) & (table.labels >= 0)
    table, in_first, in_test = table.rows(used), in_first[used], in_test[used]
    benign, malignant = table.labels == 0, table.labels == 1
    sets = {"Training, ": in_first, "Test, ": in_test} if test else {"": in_first}
    groups: dict[str, Mask] = {}
    for prefix, rows in sets.items():
        sides = zip((*LABELS, "all"), (rows & benign, rows & malignant, rows), strict=True)
        groups |= {(prefix + name).capitalize(): side for name, side in sides}
    pairs = {"SMD, malignant against benign": (malignant, benign)}
    pairs |= {"SMD, test against training": (in_test, in_first)} if test else {}

    patients, blank = table.patient_or_case_ids, [""] * len(pairs)
    lines = [
        ["Nodules", *(str(rows.sum()) for rows in groups.values()), *blank],
        ["Patients", *(str(len(set(patients[rows]))) for rows in groups.values()), *blank],
    ]
    lines += [
        [
            each.heading,
            *(each.cell(rows, patients) for rows in groups.values()),
            *(each.difference(*p) for p in pairs.values()),
        ]
        for each in _variables(table, findings)
    ]
    # The heading alone of an empty row could tell a patient's category.
    return ["Variable", *groups, *pairs], [line for line in lines if any(line[1:])]


def standardized_difference(one: Floats, other: Floats, is_share: bool) -> float | None:
    """The difference of the means, over the root of the mean variance (Austin 2009)."""
    if min(len(one), len(other)) < 2:
        return None
    variance = (one.var(ddof=not is_share) + other.var(ddof=not is_share)) / 2
    return float((one.mean() - other.mean()) / np.sqrt(variance)) if variance > 1e-24 else None


def _variables(table: FeatureTable, findings: Findings) -> Iterator[_Variable]:
    own = [*findings.model.settings.clinical, *findings.basis.reporting.describe]
    own += [name for name in table.columns if role_of(name) is Role.CLINICAL]
    names = {column_key(name): name for name in own}
    for name in names.values():
        if (cells := cells_of(table, name)) is not None:
            yield from _own_variable(table, name, cells)
    yield from _numbers("Long axis, mm", sizes_mm(table))
    yield from _numbers("Slice thickness, mm", thicknesses_mm(table))
    for column, heading in COUNTED_COLUMNS.items():
        if column_key(column) not in names:
            yield from _categories(heading, table.cells(column))


def _own_variable(table: FeatureTable, name: str, cells: np.ndarray) -> Iterator[_Variable]:
    """Read as a model reads it. So a rare word, which may be a name, counts as "other"."""
    fact = Fact.of(table, name)
    if not fact.terms:
        # A variable that does not vary has no term to be read by, so it gets one.
        fact = replace(fact, categories=fact.categories and (*fact.categories, ""), means=(0.0,))
    values = fact.read(table)[0]
    if not fact.categories and not np.isnan(values).all():
        return _numbers(name, values[:, 0])
    spelt = (
        {} if fact.vocabulary else {cell.casefold(): cell for cell in sorted(set(cells.tolist()))}
    )
    words = [
        "" if is_unknown(cell) else "other" if np.isnan(row).any() else fact.shown(row)
        for cell, row in zip(cells.tolist(), values, strict=True)
    ]
    return _categories(name, np.array([spelt.get(word, word) for word in words]))


def _numbers(heading: str, values: Floats) -> Iterator[_Variable]:
    if not (unknown := np.isnan(values)).all():
        yield _Variable(f"{heading}: median (quartiles)", values, False)
        yield from _missing(heading, unknown)


def _categories(heading: str, words: np.ndarray) -> Iterator[_Variable]:
    """Shares are of the nodules whose category is known."""
    if (unknown := words == "").all():
        return
    names, counts = np.unique(words[~unknown], return_counts=True)
    common = names[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
    words = np.where(np.isin(words, common), words, "other")
    for name in sorted(set(words[~unknown].tolist()), key=lambda word: (word == "other", word)):
        yield _Variable(f"{heading}: {name}", np.where(unknown, np.nan, words == name), True)
    yield from _missing(heading, unknown)


def _missing(heading: str, unknown: Mask) -> Iterator[_Variable]:
    if unknown.any():
        yield _Variable(f"{heading}: missing", unknown.astype(np.float64), True)


def _short(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
