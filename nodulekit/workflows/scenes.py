"""Extract every nodule of a folder of saved Slicer scenes into a study."""

import contextlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from nodulekit.cohort.cases import Case
from nodulekit.cohort.discovery.patients import UNCONFIRMED, believed_ids
from nodulekit.cohort.discovery.scene_cases import SceneCase, cases_in_scene, failed_scene
from nodulekit.cohort.store.study import Study
from nodulekit.cohort.tables.csv_files import read_rows, write_rows
from nodulekit.cohort.tables.files import SETTINGS_FILE
from nodulekit.errors import InputError, ResultExistsError
from nodulekit.parallel.tasks import Workers, results_in_order
from nodulekit.pipeline import ExtractionSettings
from nodulekit.progress import Progress, no_progress
from nodulekit.workflows.extract import ExtractSummary, extract

SECONDS_A_SCENE = 0.5
COLUMNS = ("case_id", "patient_id", "scene", "marked_as")


def scene_list_of(study: Path | str) -> Path:
    """The file that says which scene each case came from. It names files, so it lies outside."""
    study = Path(study).resolve()
    return study.with_name(f"{study.name}-scenes.csv")


def extract_scenes(
    folder: Path | str,
    out: Path | str,
    settings: ExtractionSettings | None = None,
    workers: Workers | None = None,
    progress: Progress = no_progress,
    overwrite: bool = False,
    keep_columns: Collection[str] = (),
) -> ExtractSummary:
    """Read every .mrb file in and below `folder`. A rerun computes only what has changed."""
    folder, out = Path(folder).resolve(), Path(out).resolve()
    # macOS leaves a hidden "._" twin of each file on other systems' disks.
    paths = sorted(path for path in folder.rglob("[!.]*.[mM][rR][bB]") if path.is_file())
    if not paths:
        raise InputError(f"{folder} holds no saved scene (.mrb); choose the folder that has them")
    earlier = _earlier_rows(out, overwrite)
    keys = [path.relative_to(folder).as_posix() for path in paths]
    found = results_in_order(
        _read_scene,
        list(zip(paths, keys, strict=True)),
        workers,
        out,
        lambda done, total: progress(done, 2 * total),
        SECONDS_A_SCENE,
        lambda task, cause: failed_scene(task[1], cause),
    )
    listed = [(key, each) for key, in_scene in zip(keys, found, strict=True) for each in in_scene]
    cases = _told_apart(_with_patients([each for _, each in listed], Study(out)))
    rows = [
        (case.case_id, case.columns.get("patient_id", ""), key, each.marked_as)
        for case, (key, each) in zip(cases, listed, strict=True)
    ]
    write_rows(scene_list_of(out), COLUMNS, (earlier | {row[0]: row for row in rows}).values())

    def second_half(done: int, total: int) -> None:
        progress(total + done, 2 * total)

    corrected = [each.case.case_id for _, each in listed if each.is_corrected]
    return extract(
        cases, out, settings, workers, second_half, corrected=corrected, keep_columns=keep_columns
    )


def _earlier_rows(out: Path, overwrite: bool) -> dict[str, tuple[str, ...]]:
    """Those of the study's cases, by id. They may have come from another folder of scenes."""
    path, study = scene_list_of(out), Study(out)
    with contextlib.suppress(InputError):
        rows = read_rows(path)
        if rows and tuple(rows[0]) == COLUMNS:
            return {row["case_id"]: tuple(row.values()) for row in rows if row["case_id"] in study}
    if path.exists() and not overwrite:
        raise ResultExistsError(f"{path} exists, and is not this study's list of scenes")
    return {}


def _read_scene(task: tuple[Path, str], study: Path) -> list[SceneCase]:
    return cases_in_scene(*task, study)


def _with_patients(found: Sequence[SceneCase], study: Study) -> list[Case]:
    """Where nobody typed a patient id, cases share one if they share a scan or a DICOM patient.

    A scan without a DICOM patient may belong with any other, so its id is only a guess. An id that
    the study already has for a case stays.
    """
    typed = {e.case.image: own for e in found if (own := e.case.columns.get("patient_id"))}
    # Scans that were given different ids by hand are not one patient's, whatever DICOM says.
    stated = {
        each.case.image: replace(patient, facts=(*patient.facts, typed.get(each.case.image, "")))
        for each in found
        if (patient := each.dicom_patient).id
    }
    known = believed_ids(stated)
    ids = {known.get(image, image): own for image, own in typed.items()}
    earlier = study.cases() if (study.folder / SETTINGS_FILE).is_file() else []
    stored = {each.case_id: each.case.columns.get("patient_id") for each in earlier}
    cases = []
    for case in (each.case for each in found):
        if case.image and not case.columns.get("patient_id"):
            made_up = f"patient-{case.image.stem[:10]}{'' if case.image in known else UNCONFIRMED}"
            patient_id = ids.setdefault(known.get(case.image, case.image), made_up)
            patient_id = stored.get(case.case_id) or patient_id
            case = replace(case, columns={**case.columns, "patient_id": patient_id})
        cases.append(case)
    return cases


def _told_apart(cases: Sequence[Case]) -> list[Case]:
    """Scenes that give one id to several nodules fail alone, as nothing says which is meant."""
    counts, seen = Counter(case.case_id for case in cases), Counter[str]()
    told_apart = []
    for case in cases:
        if counts[case.case_id] > 1:
            seen[case.case_id] += 1
            problem = (
                f"{counts[case.case_id]} nodules have the id {case.case_id}; give each its own"
            )
            case = Case(f"{case.case_id} ({seen[case.case_id]})", problem=problem)
        told_apart.append(case)
    return told_apart
