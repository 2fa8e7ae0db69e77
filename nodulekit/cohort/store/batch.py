"""Run a case list into a study: what is still good, what must be computed, and storing it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from nodulekit import __version__
from nodulekit.cohort.case_batches import Failure
from nodulekit.cohort.cases import Case
from nodulekit.cohort.fingerprints import Identity, SameGrid
from nodulekit.cohort.store.edits import take_in_edits
from nodulekit.cohort.store.pending import Computed, Pending, without_paths
from nodulekit.cohort.store.records import CORRECTED, Cells, FailedRun, Record, checksum, digest
from nodulekit.cohort.store.sources import Source
from nodulekit.cohort.store.study import Study
from nodulekit.cohort.store.study_case import StudyCase
from nodulekit.cohort.tables.columns import first_few
from nodulekit.errors import InputError, NodulekitError
from nodulekit.features.anchored_names import STEADY_DIAMETER
from nodulekit.features.roles import is_confirmed
from nodulekit.imaging.scan import scan_files
from nodulekit.pipeline import ExtractionSettings
from nodulekit.storage import file_stamp, relative


class StudyBatch:
    """`origin` is the case list's file or the study that the cases came from, if any.

    The masks of the cases named in `corrected` are a person's corrections. `named` are columns for
    features.csv to show. `originals` are the cases as another study holds them.
    """

    def __init__(
        self,
        study: Study,
        cases: Sequence[Case],
        settings: ExtractionSettings,
        origin: Path | None,
        corrected: Collection[str] = (),
        named: Collection[str] = (),
        originals: Sequence[StudyCase] = (),
    ) -> None:
        self.study, self.store, self.cases = study, study.store, cases
        self.corrected = self.removed = self.deleted = 0
        self._settings, self._named = settings, named
        self._list = origin if origin and origin.is_file() else None
        self._originals = {each.case_id: each for each in originals}
        self._corrected_elsewhere = {*corrected, *(c.case_id for c in originals if c.corrected)}
        self._origin = relative(origin.resolve(), study.folder) if origin else ""
        self._is_own_study = self._origin == "."
        self._stamp = cache(_stamp)

    def plan(self) -> list[Pending]:
        """Take over changed labels and columns, and list the cases whose results are not good."""
        with self.store.locked():
            self.store.adopt_settings(self._settings)
            self.deleted = take_in_edits(self.store)
            self._check_earlier_cases()
        pending = (self._plan_case(position, case) for position, case in enumerate(self.cases))
        return [each for each in pending if each]

    def keep(self, pending: Pending, result: Computed | Failure) -> Failure | None:
        """Store one result, or return why there is none. A failure changes nothing of a finding."""
        case = self.cases[pending.position]
        with self.store.locked():
            record = self.store.record(case.case_id) or Record(case.case_id)
            if self._own_correction(record) != pending.correction:
                return None  # Someone has corrected the outline since this result was begun.
            if isinstance(result, Failure):
                return self._keep_failure(record, pending, result)
            # Two runs of one list may add the same finding.
            token, found = record.token if record.values else None, record.fingerprint
            if token != pending.token and found != result.fingerprint:
                cause = "another program has just added, replaced or removed it; run again"
                return Failure(case.case_id, cause)
            self.store.adopt_settings(self._settings)
            if result.is_another_finding:
                self.store.remove(record)
                record = Record(case.case_id)
            if pending.correction:
                is_copy = pending.correction == record.mask_digest and _is_copy(record)
                record.mask_digest = pending.correction
            else:
                is_copy = case.case_id in self._corrected_elsewhere
            result.values.is_copied_correction = is_copy
            if pending.correction or is_copy:
                result.values.columns["outline_source"] = CORRECTED
            record.set_values(result.values, result.fingerprint)
            record.header, record.inputs = result.header, pending.inputs
            found_at = case if result.image == case.image else case.at_former_place()
            self._take_row(record, found_at, pending.position)
            self.store.save(record, None if pending.correction else result.outline)
        return None

    def _keep_failure(self, record: Record, pending: Pending, failure: Failure) -> Failure:
        """The stored numbers stay in the tables, unless the outline or the mark is a new one."""
        has_new_mark = record.origin == self._origin and not failure.lacks_its_scan
        is_outdating = has_new_mark or not record.has_row or self.store.outline_changed(record)
        public_cause = without_paths(failure.cause, pending, self._list)
        record.failure = FailedRun(failure.cause, public_cause, is_outdating)
        if not record.values:
            record.origin, record.position = self._origin, pending.position
        self.store.save(record)
        return failure

    def _check_earlier_cases(self) -> None:
        """Refuse another patient's nodule under a known id, and forget unlisted failures."""
        patient_of = {case.case_id: case.columns.get("patient_id", "") for case in self.cases}
        clashes = []
        for record in self.store.records():
            patient, is_its_list = patient_of.get(record.case_id), record.origin == self._origin
            if patient is None and is_its_list and not record.values:
                self.store.remove(record)
            elif patient is None and record.failure and record.has_row:
                record.failure = None
                self.store.save(record)
            # Only the list that a case came from may correct its patient's id.
            elif patient and record.patient_id and not (self._origin and is_its_list):
                known = (checksum(record.patient_id), record.listed.get("patient_id"))
                if checksum(patient) not in known and not self._succeeds_its_list(record):
                    clashes.append(record.case_id)
        if clashes:
            raise InputError(
                f"{self.study.folder} already has {first_few(sorted(clashes))}, for other patients "
                "than this list names; give these cases ids of their own, or use another folder"
            )

    def _succeeds_its_list(self, record: Record) -> bool:
        """The case's list is gone, as when it was renamed, and this one names the same scan."""
        image = record.source.find("image", record.source.anchor)
        return not (self.study.folder / record.origin).exists() and any(
            (case.case_id, case.image) == (record.case_id, image) for case in self.cases
        )

    def _own_correction(self, record: Record) -> str:
        """`store.correction`, except for an untouched copy, which follows its original."""
        found = self.store.correction(record)
        if record.case_id in self._corrected_elsewhere and _is_copy(record):
            return "" if found in (record.mask_digest, record.former_mask_digest) else found
        return found

    def _plan_case(self, position: int, case: Case) -> Pending | None:
        record = self.store.record(case.case_id) or Record(case.case_id)
        if not record.values and self._was_removed(case):
            self.removed += 1
            return None
        # Names are given out in the list's order, whichever case finishes first.
        self.store.mask_name(case.case_id)
        correction = self._own_correction(record)
        self.corrected += bool(correction)
        inputs = self._inputs(case, correction)
        # Without its files, a study's own case is as good as it can be.
        is_good = inputs == record.inputs if inputs else self._is_own_study
        # A row from before the steady features gains them as soon as its files are at hand.
        is_good &= not (inputs and record.values and STEADY_DIAMETER not in record.values.names)
        # Where a drive keeps coarse times, two sites' 1.nrrd can have one stamp.
        folders = (self.study.folder, record.source.anchor)
        is_good &= case.image in (record.source.find("image", folder) for folder in folders)
        if record.values and is_good and self.store.mask_digest(record) == record.mask_digest:
            self._reuse(record, case if inputs else None, position)
            return None
        to_load = case.with_mask(self.store.masks / record.mask) if correction else case
        identities, may_restart = case.identities, False
        if record.values and not self._is_own_study:
            may_restart = record.origin == self._origin and not (correction or record.is_typed)
            identities += (self._identity(record, case, may_restart),)
        return Pending(
            **vars(replace(to_load, identities=identities)),
            position=position,
            inputs=inputs,
            correction=correction,
            listed=None if self._is_own_study else case,
            token=record.token if record.values else None,
            may_restart=may_restart,
        )

    def _was_removed(self, case: Case) -> bool:
        source = Source.of(case, self.study.folder)
        return self.store.removal_mark(case.case_id, source).exists()

    def _identity(self, record: Record, case: Case, may_restart: bool) -> Identity:
        """Only an unchanged row's own file may get other voxels, and only on the same grid."""
        is_same_file = case.image == record.source.find("image", record.source.anchor)
        is_same_row = is_same_file and not _listed_changes(record, case, is_same_list=True)
        if record.fingerprint and may_restart and is_same_row:
            return SameGrid(record.fingerprint)
        return self.store.identity(record, case.image)

    def _reuse(self, record: Record, case: Case | None, position: int) -> None:
        def is_changed(record: Record) -> bool:
            before, record.failure = replace(record), None
            if case:
                self._take_row(record, case, position)
            return record != before

        if is_changed(record):
            with self.store.locked():
                current = self.store.record(record.case_id)
                if current and current.token == record.token and is_changed(current):
                    self.store.save(current)

    def _take_row(self, record: Record, case: Case, position: int) -> None:
        """Bring the record into line with its row in the list."""
        if not self._is_own_study:
            changes = _listed_changes(record, case, is_same_list=record.origin == self._origin)
            record.columns = record.columns | changes
            record.listed = record.listed | {name: checksum(c) for name, c in changes.items()}
            record.origin, record.position = self._origin, position
        named = [*record.named, *self._named]
        if original := self._originals.get(case.case_id):
            named += original.named
            if word := original.overruled.get("nodule_type"):
                record.overruled = record.overruled | {"nodule_type": word}
        record.named = list(dict.fromkeys(named))
        record.source = Source.of(case, self.study.folder)

    def _inputs(self, case: Case, correction: str) -> str:
        """A digest of all that a result depends on besides the settings; empty without a file."""
        if case.problem or case.image is None:
            return ""
        region_file = case.mask or case.roi
        try:
            scan = self._stamp(case.image)
            region = self._stamp(region_file) if region_file and region_file.exists() else ""
        except (OSError, ValueError, NodulekitError):
            return ""
        if region_file and not (region or correction):
            return ""
        drawn = (
            case.mark and Source.of(case, Path()).mark,
            case.segment,
            *filter(None, [correction, is_confirmed(case.columns)]),
        )
        return digest(ascii((__version__, scan, case.series, region, drawn)).encode())


def _is_copy(record: Record) -> bool:
    return bool(record.values and record.values.is_copied_correction)


def _listed_changes(record: Record, case: Case, is_same_list: bool) -> Cells:
    """The cells that changed in the list since it last ran. Others keep what was typed since."""
    changes = {}
    for name in dict.fromkeys([*case.columns, *record.header, *record.listed]):
        given, before = case.columns.get(name, ""), record.listed.get(name, "")
        cell = given or record.header.get(name, "")
        # A gap in the list never wipes out what a person typed, or what another list gave.
        may_change = given or (is_same_list and checksum(record.columns.get(name, "")) == before)
        is_new = name not in record.columns and name not in record.listed
        if is_new or (checksum(cell) != before and may_change):
            changes[name] = cell
    return changes


def _stamp(path: Path) -> str:
    stamps = [(file.name, *file_stamp(file)) for file in sorted(scan_files(path))]
    return digest(ascii(stamps).encode())
