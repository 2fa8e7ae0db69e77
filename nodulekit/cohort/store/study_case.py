"""A study's cases, as its readers see them."""

import base64
import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nodulekit.cohort.cases import Case
from nodulekit.cohort.store.edits import readable_sheet, with_edits
from nodulekit.cohort.store.files import StudyStore
from nodulekit.cohort.store.records import Record


@dataclass(frozen=True, eq=False)
class StudyCase:
    """A case as the study holds it. `case` finds its scan and box, and has its ids and labels.

    `results` has the measurements and flags. `outline_changed` says that the outline's file was
    edited after they were computed. A case with a `failure` is in no table. `overruled` are the
    results that a reader changed, and `named` the user's own columns that features.csv shows.
    """

    case: Case
    results: dict[str, str]
    outline_path: Path
    corrected: bool
    outline_changed: bool
    failure: str
    thumbnail: bytes
    overruled: dict[str, str]
    named: list[str]

    @classmethod
    def of(cls, record: Record, store: StudyStore) -> Self:
        assert record.values
        corrected = bool(store.correction(record))
        return cls(
            store.case(record),
            record.results,
            store.masks / record.mask,
            corrected=corrected,
            outline_changed=corrected and store.outline_changed(record),
            failure=record.failure.cause if record.failure and not record.has_row else "",
            thumbnail=base64.b64decode(record.values.thumbnail),
            overruled=record.overruled,
            named=record.named,
        )

    @property
    def case_id(self) -> str:
        return self.case.case_id

    @property
    def outlined(self) -> Case:
        """The case with the study's outline as its mask, so that nothing is outlined again."""
        return self.case.with_mask(self.outline_path)

    @property
    def review(self) -> str:
        """Why the outline deserves a look; empty if it does not, or if a person corrected it."""
        return "" if self.corrected else self.results.get("review", "")


KeptCases = dict[str, tuple[object, tuple[str, int, str], StudyCase]]
"""By the name of its record: the stamp of a case's files, its place, and the case."""


def listed_cases(store: StudyStore, flagged_first: bool, kept: KeptCases) -> list[StudyCase]:
    """Reads only those whose files have changed since they were `kept`, and keeps them there."""
    sheet = None if kept and store.tables.untouched_index() else readable_sheet(store)
    found: KeptCases = {}
    for name in list(store.record_names()):
        before = None if sheet else kept.get(name)
        of_record = _stamp(store.records_folder, name)
        if before and before[0] == (of_record, _stamp(before[2].outline_path)):
            found[name] = before
            continue
        for record in with_edits([store.read(name)], sheet):
            stamp = None if sheet else (of_record, _stamp(store.masks, record.mask))
            if record.values:
                found[name] = stamp, record.place, StudyCase.of(record, store)
    kept.clear()
    kept.update(found)
    listed = sorted(found.values(), key=lambda e: (flagged_first and not e[2].review, e[1]))
    return [case for _, _, case in listed]


def _stamp(*parts: Path | str) -> object:
    """Quicker than `file_stamp`, for thousands of files. A replaced file has another number."""
    path = os.path.join(*parts)  # noqa: PTH118
    with contextlib.suppress(OSError):
        stat = os.stat(path)  # noqa: PTH116
        return path, stat.st_ino, stat.st_size, stat.st_mtime_ns
    return None
