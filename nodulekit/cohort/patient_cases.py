"""The rows of a case list or a study, patient by patient."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nodulekit.cohort.cases import Case, cases_from_table
from nodulekit.cohort.store.records import CORRECTED, Record
from nodulekit.cohort.store.study import Study
from nodulekit.cohort.store.study_case import StudyCase
from nodulekit.cohort.tables.files import FEATURES_FILE
from nodulekit.cohort.tables.naming import UNNAMED, Naming, read_case_table
from nodulekit.errors import InputError, NodulekitError
from nodulekit.features.roles import CONFIRMED
from nodulekit.segmentation.settings import SegmenterSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredCase(Case):
    """A study's case, whose mask is the study's outline. `source` says who drew that."""

    source: str
    review: tuple[str, ...]
    is_accepted: bool


@dataclass(frozen=True, eq=False)
class PatientCases:
    """Without a `patient_id`, they are the rows of one scan."""

    patient_id: str
    cases: list[Case]

    @property
    def name(self) -> str:
        return self.patient_id or self.cases[0].case_id


@dataclass(frozen=True, eq=False)
class Listing:
    """`origin` is the list's file. A study has its own `segmenter`."""

    cases: list[Case]
    origin: Path | None = None
    segmenter: SegmenterSettings | None = None
    private_columns: Sequence[str] = field(default=())


def read_listing(path: Path, naming: Naming = UNNAMED) -> Listing:
    if path.name == FEATURES_FILE and Study(path.parent).store.exists():
        path = path.parent
    if not path.is_dir():
        table = read_case_table(path, naming)
        cases = cases_from_table(table, path.parent, allow_unmarked=True)
        return Listing(cases, path, None, table.private_columns)
    naming.refuse_for_study(path)
    study = Study(path)
    cases = list(map(_stored, study.cases()))
    cases += _never_outlined(study, [r for r in study.records(strict=True) if not r.values])
    if not cases:
        raise InputError(f"{path} has no cases yet; add some")
    settings = study.settings()
    return Listing(cases, None, settings.segmenter if settings else None)


def by_patient(cases: Sequence[Case]) -> list[PatientCases]:
    """A row without a patient_id joins others only where they name the very same scan."""
    owners = defaultdict(set)
    for case in cases:
        owners[case.image, case.series].add(case.columns.get("patient_id", ""))
    groups: dict[object, PatientCases] = {}
    for case in cases:
        patient_id = case.columns.get("patient_id", "")
        if not patient_id and case.image and len(of := owners[case.image, case.series] - {""}) == 1:
            [patient_id] = of
        key = patient_id or (case.image or case.case_id, case.series)
        groups.setdefault(key, PatientCases(patient_id, [])).cases.append(case)
    return list(groups.values())


def _stored(stored: StudyCase) -> StoredCase:
    columns = dict(stored.case.columns)
    if nodule_type := stored.overruled.get("nodule_type"):
        columns["nodule_type"] = nodule_type
    if is_accepted := stored.overruled.get("review") == "" and not stored.outline_changed:
        columns[CONFIRMED] = "yes"
    # A correction is computed anew from its file, so an earlier failure says nothing about it.
    problem = "" if stored.corrected else stored.failure
    return StoredCase(
        **vars(replace(stored.outlined, columns=columns, problem=problem)),
        source=CORRECTED if stored.corrected else stored.results["outline_source"],
        review=tuple(filter(None, stored.review.split("; "))),
        is_accepted=is_accepted,
    )


def _never_outlined(study: Study, records: Sequence[Record]) -> Iterator[Case]:
    """The study knows only their ids. Their list knows whose they are, and which are only scans."""
    listed: dict[tuple[str, str], Case] = {}
    for origin in {record.origin for record in records if record.origin}:
        with contextlib.suppress(NodulekitError):
            path = study.folder / origin
            rows = cases_from_table(read_case_table(path), path.parent, allow_unmarked=True)
            listed |= {(origin, case.case_id): case for case in rows}
    for record in sorted(records, key=lambda each: each.place):
        case = listed.get((record.origin, record.case_id))
        if case and case.is_unmarked:
            yield case
        elif record.failure:
            cause = f"the study has no outline of it: {record.failure.public_cause}"
            yield replace(case or Case(record.case_id), problem=cause)
