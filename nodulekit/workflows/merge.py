"""Combine several studies into one."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nodulekit.cohort.store.edits import take_in_edits
from nodulekit.cohort.store.records import FailedRun, Record
from nodulekit.cohort.store.settings import settings_differences
from nodulekit.cohort.store.sources import Source
from nodulekit.cohort.store.study import Study
from nodulekit.cohort.tables.columns import first_few
from nodulekit.errors import InputError
from nodulekit.pipeline import ExtractionSettings
from nodulekit.progress import Progress, no_progress
from nodulekit.storage import atomic_path, relative

_EDITED = "its outline was edited; run extract on the study"


@dataclass(frozen=True)
class MergeSummary:
    """`repeated` counts cases that were the same in several studies, and are kept once.

    `twins` are cases whose very voxels another of the studies has under another patient id.
    """

    study: Path
    cases: int
    added: int
    repeated: int
    failed: int
    twins: tuple[str, ...]


def merge(
    studies: Sequence[Path], out: Path, prefix_ids: bool = False, progress: Progress = no_progress
) -> MergeSummary:
    """Copy every case of `studies` into `out`, which may be new or a study itself.

    If settings differ, or one id stands for different cases, nothing is written. `prefix_ids` puts
    each study's folder name before its case and patient ids, with as many of the folders above it
    as tell the studies apart.
    """
    target = Study(out)
    folders = dict.fromkeys(Path(each).resolve() for each in studies)
    sources = [Study(folder) for folder in folders if folder != target.folder]
    for study in sources:
        study.require_study()
    prefixes = _prefixes(sources, target) if prefix_ids else dict.fromkeys(sources, "")
    everything = {target: "", **prefixes}
    settings = _shared_settings(list(everything))
    chosen, repeated, twins = _choose_cases(everything)
    to_copy = sum(study is not target for study in chosen.values())
    with target.store.locked():
        target.store.adopt_settings(settings)
        take_in_edits(target.store)
    done = 0
    for study, prefix in prefixes.items():
        for record in _records(study, prefix):
            if chosen.get(record.case_id) is study:
                _copy_case(record, study, target)
                progress(done := done + 1, to_copy)
    layout = target.publish(contact_sheet=True)
    cases, failed = len(layout.case_ids), len(layout.failures)
    return MergeSummary(target.folder, cases, done, repeated, failed, tuple(sorted(twins)))


def _prefixes(sources: Sequence[Study], target: Study) -> dict[Study, str]:
    """A study that was merged before gets the same prefix, and no other study gets that one."""

    def choices(study: Study) -> list[str]:
        names = study.folder.parts[1:]
        return ["_".join(names[-depth:]) + "_" for depth in range(1, len(names) + 1)]

    def findings(study: Study) -> dict[str, object]:
        stored = study.records()
        return {r.case_id: r.token or (r.values and hash(r.values.features)) for r in stored}

    held, prefixes = findings(target), dict[Study, str]()
    for study in sources:
        own = [pair for pair in findings(study).items() if pair[1]]
        rivals = {prefix for other in sources if other is not study for prefix in choices(other)}
        earlier = [p for p in choices(study) if any(held.get(p + i) == found for i, found in own)]
        free = [p for p in choices(study) if not any(i.startswith(p) for i in held)]
        usable = [p for p in earlier if p not in prefixes.values()]
        usable += [p for p in free if p not in rivals]
        if not usable:
            raise InputError(f"{study.folder} would share its prefix with another study; rename it")
        prefixes[study] = usable[0]
    return prefixes


def _records(study: Study, prefix: str) -> Iterator[Record]:
    for record in study.records(strict=True):
        record.case_id = prefix + record.case_id
        if patient := record.patient_id:
            record.columns["patient_id"] = prefix + patient
        yield record


def _shared_settings(studies: Sequence[Study]) -> ExtractionSettings:
    stored = [(study, settings) for study in studies if (settings := study.settings())]
    if not stored:
        raise InputError("the studies hold no cases; extract or add some first")
    first, wanted = stored[0]
    for study, settings in stored[1:]:
        if found := settings_differences(wanted, settings):
            raise InputError(
                f"{first.folder} and {study.folder} differ in their settings: {first_few(found)}. "
                "Give one of them to nodulekit extract with the other's settings, and merge that."
            )
    return wanted


def _choose_cases(prefixes: dict[Study, str]) -> tuple[dict[str, Study], int, list[str]]:
    """The study to take each case from. A case that only failed gives way to one that did not."""
    chosen: dict[str, Study] = {}
    seen: dict[str, dict[str, object]] = {}
    without_outline: set[str] = set()
    owners: dict[str, tuple[Study, str]] = {}
    conflicts, twins, repeated = [], [], 0
    for study, prefix in prefixes.items():
        for record in _records(study, prefix):
            case_id = record.case_id
            if record.values is None:
                chosen.setdefault(case_id, study)
                continue
            facts: dict[str, object] = {name: cell for name, cell in record.columns.items() if cell}
            facts |= {"outline": study.store.mask_digest(record) or record.mask_digest}
            facts |= {"features": hash(record.values.features), **record.overruled}
            if case_id not in seen:
                chosen[case_id], seen[case_id] = study, facts
                voxels = record.fingerprint.voxels if record.fingerprint else case_id
                first, patient = owners.setdefault(voxels, (study, record.patient_id))
                twins += [case_id] * (first is not study and patient != record.patient_id)
                # A merge that was killed can leave a record whose outline has not arrived.
                if not study.store.mask_digest(record):
                    without_outline.add(case_id)
            elif facts == (earlier := seen[case_id]):
                repeated += 1
                if case_id in without_outline:
                    without_outline.remove(case_id)
                    chosen[case_id] = study
            else:
                names = [n for n in {**earlier, **facts} if earlier.get(n) != facts.get(n)]
                where = f"{chosen[case_id].folder} and {study.folder}"
                conflicts.append(f"{case_id} ({where} differ in {first_few(names, 3)})")
    if conflicts:
        raise InputError(
            f"one id stands for different cases: {first_few(sorted(conflicts), 20)}. Make the two "
            "cases equal, or remove one. If they are different patients, use `prefix_ids=True`."
        )
    return chosen, repeated, twins


def _copy_case(record: Record, source: Study, target: Study) -> None:
    outline = source.store.masks / record.mask if source.store.mask_digest(record) else None
    if record.values and source.store.outline_changed(record):
        record.inputs, record.failure = "", FailedRun(_EDITED, _EDITED)
        record.values.is_copied_correction = False
    elif record.has_row:
        record.failure = None
    case = record.source.case(record.case_id, record.columns, source.folder)
    kept = {name: file for name, file in source.store.kept_files(record).items() if file.exists()}
    record.origin = relative(source.folder / record.origin, target.folder)
    record.revisions = []
    with target.store.locked():
        earlier = target.store.record(record.case_id)
        if earlier and target.store.mask_digest(earlier):
            raise InputError(f"{record.case_id} was just added to {target.folder}; merge again")
        if record.values:
            record.mask = target.store.mask_name(record.case_id, must_be_free=True)
        # A scan that the study itself keeps must outlive that study.
        record.source = Source.of(case, target.folder)
        for name, file in kept.items():
            copy = target.folder / file.relative_to(source.folder)
            if not copy.exists():
                with atomic_path(copy) as draft:
                    shutil.copyfile(file, draft)
            record.source.files[name] = relative(copy, target.folder)
        target.store.save(record, outline)
