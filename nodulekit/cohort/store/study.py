"""A study: nodules with their outlines, labels and features. Needs only what Slicer bundles."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nodulekit.cohort.cases import Case
from nodulekit.cohort.fingerprints import Fingerprint, OtherFindingError, center_of
from nodulekit.cohort.store.contact_sheet import write_contact_sheet
from nodulekit.cohort.store.edits import (
    edited_sheet,
    fitting_sheet,
    readable_sheet,
    take_in_edits,
    with_edits,
)
from nodulekit.cohort.store.files import StudyStore
from nodulekit.cohort.store.patches import patch_tables
from nodulekit.cohort.store.records import CORRECTED, FIRST_ADDED, Record, Values
from nodulekit.cohort.store.row_index import RowIndex, stamps_of
from nodulekit.cohort.store.sheet import Sheet
from nodulekit.cohort.store.sources import Source
from nodulekit.cohort.store.study_case import KeptCases, StudyCase, listed_cases
from nodulekit.cohort.store.tables import TableLayout, table_of_records
from nodulekit.cohort.tables.columns import checked_cells, first_few
from nodulekit.cohort.tables.files import FEATURES_FILE, read_table_folder
from nodulekit.errors import InputError, NodulekitError
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.files.images import read_image
from nodulekit.imaging.files.masks import read_outline
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Volume
from nodulekit.pipeline import ExtractionSettings, Nodule
from nodulekit.progress import long_step
from nodulekit.segmentation.pictures import thumbnail

RECORDS_HELD = 500


class CaseExistsError(InputError):
    """The study has a case with this id, and replacing it was not asked for."""


@dataclass
class _Change:
    """With an `index`, the tables need only the rows of the `records` written again."""

    index: RowIndex | None
    records: list[Record] = dataclasses.field(default_factory=list)
    notice: str = ""


class Study:
    """A study folder, made by the first `add`. Several programs may use one at the same time.

    Methods that change the study return a notice, normally empty: if features.csv cannot be
    rewritten, as when Excel has it open, the change is stored and the notice says what to do.
    """

    def __init__(self, folder: Path | str) -> None:
        self.store = StudyStore(folder)
        self.folder = self.store.folder

    def __contains__(self, case_id: str) -> bool:
        record = self.store.record(case_id)
        return bool(record and record.values)

    def settings(self) -> ExtractionSettings | None:
        """The settings that every case is computed with; None while there is no case."""
        return self.store.settings()

    def cases(self, flagged_first: bool = False, kept: KeptCases | None = None) -> list[StudyCase]:
        """Every case that has an outline, in the order of features.csv.

        Whoever asks again and again passes the same `kept`, and only changed cases are then read.
        """
        self.require_study()
        return listed_cases(self.store, flagged_first, {} if kept is None else kept)

    @long_step
    def case(self, case_id: str) -> StudyCase:
        sheet = None if self.store.tables.untouched_index() else readable_sheet(self.store)
        return StudyCase.of(self._record(case_id, sheet), self.store)

    def outline(self, case_id: str, scan: Volume | None = None) -> Outline:
        """The case's outline as it is stored, or aligned with `scan`."""
        path = self.store.masks / self._record(case_id).mask
        return read_outline(path, read_image(path) if scan is None else scan)

    def fingerprint(self, case_id: str, scan: Volume) -> Fingerprint | None:
        """The case's fingerprint if the study has the case, and `scan` is its scan."""
        record = self.store.record(case_id)
        return self.store.case(record).identities[0].on(scan) if record and record.values else None

    @long_step
    def add(
        self,
        case: Case,
        nodule: Nodule,
        settings: ExtractionSettings,
        scan: Volume,
        *,
        replace: bool = False,
        discard_correction: bool = False,
    ) -> str:
        """Store a nodule that `analyze` found in `scan`.

        With `replace`, a case of that id gets the new outline, and keeps the columns not given.
        If that case is another nodule or on another scan, nothing of it is kept.
        """
        if not case.case_id.strip() or case.case_id != case.case_id.strip():
            raise InputError("the case id is empty or has spaces round it; type it again")
        columns = checked_cells({n: c for n, c in case.columns.items() if n != "case_id"})
        values = Values.of(nodule, thumbnail(scan, nodule.outline))
        marks_mm = center_of(case.mark or nodule.outline), center_of(nodule.outline)
        with self._changing() as change:
            record = earlier = self.store.record(case.case_id) or Record(case.case_id)
            self._refuse_to_overwrite(record, values, replace, discard_correction)
            self.store.adopt_settings(settings)
            known = self.fingerprint(case.case_id, scan)
            if record.values and not (known and any(map(known.is_marked_at, marks_mm))):
                self.store.remove(earlier)
                record, change.index = Record(case.case_id), None
            if not record.values:
                record.origin, record.position = "", self._next_position(change.index)
            record.source = Source.of(case, self.folder)
            record.set_values(values, Fingerprint.of(scan, nodule.outline, marks_mm[0]))
            record.set_columns(columns)
            self.store.save(record, nodule.outline)
            self.store.remove_unused_files([] if earlier is record else [earlier])
            change.records.append(record)
        return change.notice

    @long_step
    def correct(self, case_id: str, nodule: Nodule, scan: Volume) -> str:
        """Replace a case's outline with one that a person corrected, which no batch overwrites.

        `nodule` is `analyze(scan, outline, study.settings(), corrected=True)`.
        """
        values = Values.of(nodule, thumbnail(scan, nodule.outline))
        values.columns["outline_source"] = CORRECTED
        with self._changing() as change:
            record = self._record(case_id)
            if not (known := self.fingerprint(case_id, scan)):
                raise OtherFindingError(
                    f"this is not the scan of {case_id} in {self.folder}; open the case again"
                )
            self.store.adopt_settings(nodule.settings)
            record.set_values(values, Fingerprint.of(scan, nodule.outline, np.array(known.mark_mm)))
            self.store.save(record, nodule.outline)
            change.records.append(record)
        return change.notice

    @long_step
    def accept(self, case_id: str) -> str:
        """A person has found the outline right, so it is flagged no longer."""
        with self._changing() as change:
            record = self._record(case_id)
            record.overruled["review"] = ""
            self.store.save(record)
            change.records.append(record)
        return change.notice

    def set_columns(self, case_id: str, /, **columns: str) -> str:
        """Change a case's label, stage or other own columns. Outline and features stay."""
        return self.set_many({case_id: columns})

    @long_step
    def set_many(self, columns_by_case: Mapping[str, Mapping[str, str]]) -> str:
        """`set_columns` for several cases: all are changed, or none if one is refused."""
        with self._changing() as change:
            changes = [(self._record(i), checked_cells(c)) for i, c in columns_by_case.items()]
            for record, cells in changes:
                record.set_columns(cells)
                if "nodule_type" in cells:  # The later word counts, also over one in the table.
                    record.overruled.pop("nodule_type", None)
                self.store.save(record)
                change.records.append(record)
        return change.notice

    @long_step
    def remove(self, *case_ids: str) -> str:
        """Delete cases with their labels, their outlines, and scans kept for them alone."""
        with self._changing() as change:
            self.store.remove_for_good(list(map(self._record, case_ids)))
        return change.notice

    def table(self, features: Sequence[str] = ()) -> FeatureTable:
        """What features.csv shows, with whatever a spreadsheet spoilt in it made good."""
        self.require_study()
        settings, sheet, lacking = self.settings(), edited_sheet(self.store), set[str]()
        # What the study cannot take in, commands still read as the user left it.
        if sheet and sheet.misfit(lacking):
            return read_table_folder(self.folder, features)
        records = self._up_to_date(with_edits(self.store.records(), sheet))
        table = table_of_records(records, str(self.folder), features)
        if lacking:
            kept = [name for name in table.names if name not in lacking]
            table = table.without_columns(*lacking).with_features(kept)
        extraction = settings.to_dict() if settings else None
        return dataclasses.replace(table, source=str(self.folder), extraction=extraction)

    def records(self, strict: bool = False) -> Iterator[Record]:
        """Every record, with what was typed into features.csv: if `strict`, all or an error."""
        sheet = fitting_sheet(self.store) if strict else readable_sheet(self.store)
        return with_edits(self.store.records(), sheet)

    @long_step
    def catch_up(self) -> None:
        """Store what was typed into features.csv, if there is a study and it can take that in."""
        if self.store.exists() and not self.store.tables.untouched_index():
            with self.store.locked(), contextlib.suppress(InputError):
                take_in_edits(self.store)

    def publish(self, contact_sheet: bool = False) -> TableLayout:
        """Bring the tables up to date, and the contact sheet if asked or if it was withdrawn."""
        with self.store.locked():
            seen = stamps_of(self.folder)[0]

            def require_unchanged() -> None:
                if stamps_of(self.folder)[0] != seen:
                    raise NodulekitError(f"{self.folder / FEATURES_FILE} was saved just now; retry")

            take_in_edits(self.store)
            self.store.upgrade()
            # The first records are read only once. Holding all would take memory without limit.
            records = self.store.records()
            held = {each.case_id: each for each in itertools.islice(records, RECORDS_HELD)}

            def record_of(case_id: str) -> Record:
                return held.get(case_id) or self._record(case_id)

            layout = TableLayout(itertools.chain(held.values(), records))
            self.store.tables.mark_published(
                layout.write(self.folder, record_of, require_unchanged)
            )
            self.store.remove_drafts()
            if contact_sheet or self.store.owes_contact_sheet:
                write_contact_sheet(self.folder, layout, record_of)
                self.store.owes_contact_sheet = False
        return layout

    @contextlib.contextmanager
    def _changing(self) -> Iterator[_Change]:
        with self.store.locked():
            change = _Change(self.store.tables.untouched_index())
            # Earlier typing must not undo this change. A sheet that cannot be taken in stays
            # untouched, and publishing says why.
            if not change.index:
                with contextlib.suppress(InputError):
                    take_in_edits(self.store)
            yield change
            if (
                change.index
                and change.records
                and patch_tables(self.store, change.index, change.records)
            ):
                return
        try:
            self.publish()
        except NodulekitError as error:
            change.notice = (
                f"The change is stored, but the study's tables do not show it yet: {error}"
            )

    def _next_position(self, index: RowIndex | None) -> int:
        if index:
            return index.next_position
        return max([FIRST_ADDED, *(record.position + 1 for record in self.store.records())])

    def _refuse_to_overwrite(
        self, record: Record, new: Values, replace: bool, discard: bool
    ) -> None:
        if record.values and not replace:
            raise CaseExistsError(
                f"{self.folder} already has {record.case_id}; replace it, or change the id"
            )
        is_corrected = new.columns.get("outline_source") == CORRECTED
        if self.store.correction(record) and not (is_corrected or discard):
            raise InputError(
                f"the outline of {record.case_id} in {self.folder} was corrected by hand; "
                "edit that outline, or discard the correction first"
            )

    def require_study(self) -> None:
        if not self.store.exists():
            raise InputError(f"{self.folder} is not a study; choose a folder that nodulekit wrote")

    def _up_to_date(self, records: Iterable[Record]) -> Iterator[Record]:
        edited = []
        for record in records:
            if record.has_row and self.store.outline_changed(record):
                edited.append(record.case_id)
            yield record
        if edited:
            raise InputError(
                f"the outline of {first_few(sorted(edited))} was edited after its features were "
                f"computed; run extract with {self.folder} as both the cases and `out=`"
            )

    def _record(self, case_id: str, sheet: Sheet | None = None) -> Record:
        record = next(with_edits([self.store.record(case_id)], sheet), None)
        if not (record and record.values):
            raise InputError(f"{self.folder} has no case {case_id}; check the id")
        return record
