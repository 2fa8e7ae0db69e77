"""One case of a study, as its readers see it."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nodulekit.cohort.cases import Case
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
