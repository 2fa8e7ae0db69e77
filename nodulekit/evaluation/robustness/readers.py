"""Find the same nodule in several readers' studies."""

import contextlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import NodulekitError
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.files.images import read_image
from nodulekit.imaging.outline import Outline


@dataclass(frozen=True, eq=False)
class Reading:
    """One reader's features. A study also has the file of each case's outline."""

    table: FeatureTable
    masks: Mapping[str, Path] = field(default_factory=dict)
    _outlines: dict[int, Outline | None] = field(default_factory=dict)

    def outline(self, row: int) -> Outline | None:
        if row not in self._outlines:
            self._outlines[row] = None
            if path := self.masks.get(self.table.case_ids[row]):
                with contextlib.suppress(NodulekitError):
                    mask = read_image(path).in_lps_order()
                    self._outlines[row] = Outline(mask.array, mask.ijk_to_lps).tight()
        return self._outlines[row]

    def differs(self, row: int, other: "Reading", other_row: int, column: str) -> bool:
        """Whether both say something in the column, and not the same."""
        cells = [
            each.table.columns[column][at] if column in each.table.columns else ""
            for each, at in ((self, row), (other, other_row))
        ]
        return all(cells) and cells[0] != cells[1]

    def dice(self, row: int, other: "Reading", other_row: int) -> float:
        """NaN without both outlines, and between two scans, as in a test and retest."""
        own, theirs = self.outline(row), other.outline(other_row)
        if own and theirs and not self.differs(row, other, other_row, "scan_date"):
            with contextlib.suppress(NodulekitError):
                return own.dice(theirs)
        return np.nan


def matching_rows(first: Reading, other: Reading) -> NDArray[np.int64]:
    """For each row of `first`, the row of `other` that is the same nodule, or -1.

    Readers who work apart number a patient's nodules in different orders. So an id counts only
    where neither the patient nor the outlines speak against it, and overlap finds the rest.
    """
    row_of = {case: row for row, case in enumerate(other.table.case_ids.tolist())}
    rows = np.array([row_of.get(case, -1) for case in first.table.case_ids.tolist()])
    for own in np.flatnonzero(rows >= 0).tolist():
        pair = (own, other, rows[own])
        if first.differs(*pair, "patient_id") or first.dice(*pair) == 0:
            rows[own] = -1

    free, taken = defaultdict[str, list[int]](list), set(rows.tolist())
    for row, patient in enumerate(other.table.cells("patient_id").tolist()):
        if patient and row not in taken:
            free[patient].append(row)
    patients = first.table.cells("patient_id")
    overlaps = [
        (dice, own, row)
        for own in np.flatnonzero(rows < 0).tolist()
        for row in free[patients[own]]
        if (dice := first.dice(own, other, row)) > 0
    ]
    for _, own, row in sorted(overlaps, reverse=True):
        if rows[own] < 0 and row not in taken:
            rows[own] = row
            taken.add(row)
    return rows
