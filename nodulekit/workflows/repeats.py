"""Measure each nodule's features more than once: from readers' studies, or by perturbing it."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.case_batches import Failure, LoadedCase, run_cases
from nodulekit.cohort.store.pending import without_paths
from nodulekit.cohort.store.study import Study
from nodulekit.cohort.store.study_case import StudyCase
from nodulekit.cohort.tables.columns import first_few
from nodulekit.cohort.tables.files import FEATURES_FILE, RECORDS_FOLDER
from nodulekit.cohort.tables.ids import ROW_ID
from nodulekit.errors import InputError
from nodulekit.evaluation.robustness.agreement import Measured
from nodulekit.evaluation.robustness.perturbation import Perturbation
from nodulekit.evaluation.robustness.readers import Reading, matching_rows
from nodulekit.features.anchored import anchored_features
from nodulekit.features.anchored_names import FINE_FEATURES
from nodulekit.features.engine import FeatureEngine
from nodulekit.features.findings.findings import find
from nodulekit.features.names import is_anchored_feature, is_feature_name, is_steady_feature
from nodulekit.features.repeats import LEAST_NODULES, Repeats
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.shear import squared
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.parallel.resume import fingerprint
from nodulekit.parallel.tasks import Workers
from nodulekit.pipeline import ExtractionSettings
from nodulekit.progress import Progress
from nodulekit.segmentation.measurements import measure
from nodulekit.settings import differences
from nodulekit.workflows.engines import feature_engine

SECONDS_A_COPY = 0.03


def study_cases(paths: Sequence[Path | str]) -> dict[str, StudyCase]:
    """The cases of those paths that are studies."""
    folders = (path.parent if path.name == FEATURES_FILE else path for path in map(Path, paths))
    studies = (Study(folder) for folder in folders if (folder / RECORDS_FOLDER).is_dir())
    return {each.case_id: each for study in studies for each in study.cases()}


def reading_of(table: FeatureTable, paths: Sequence[Path | str]) -> Reading:
    return Reading(table, {case: each.outline_path for case, each in study_cases(paths).items()})


def require_same_settings(table: FeatureTable, other: dict[str, Any] | None, name: str) -> None:
    """The segmenter may differ: its outlines are what is compared."""
    if table.extraction and other:
        parts = [
            {part: each.get(part) for part in ("features", "parameters")}
            for each in (table.extraction, other)
        ]
        if found := differences(*parts):
            raise InputError(
                f"the features of {table.source} and {name} were computed with different "
                f"settings ({first_few(found)}); extract them again with the same"
            )


def between_readers(anchor: Reading, readers: Sequence[Reading], names: Sequence[str]) -> Measured:
    """The nodules of `anchor` that every reader has, under the anchor's ids."""
    for reader in readers:
        if np.char.startswith(reader.table.case_ids, ROW_ID).all():
            raise InputError(
                f"{reader.table.source} has no case ids, so its nodules cannot be matched with "
                "another reader's; add the column case_id, or name it with `id_column=`"
            )
        require_same_settings(anchor.table, reader.table.extraction, reader.table.source)
    rows = np.column_stack(
        [
            np.arange(len(anchor.table)) if each is anchor else matching_rows(anchor, each)
            for each in readers
        ]
    )
    shared = (rows >= 0).all(axis=1)
    if shared.sum() < LEAST_NODULES:
        raise InputError(
            f"only {shared.sum()} nodules of {anchor.table.source} are in every one of "
            f"{first_few([each.table.source for each in readers])}, and an ICC needs "
            f"{LEAST_NODULES}. Give the same nodule the same case id and patient id in each."
        )
    rows, case_ids = rows[shared], anchor.table.case_ids
    values = np.stack([each.table.matrix(names)[rows[:, j]] for j, each in enumerate(readers)], 1)
    dice = {}
    for i, j in itertools.combinations(range(len(readers)), 2):
        if np.array_equal(values[:, i], values[:, j], equal_nan=True):
            raise InputError(
                f"{readers[i].table.source} and {readers[j].table.source} hold the very same "
                "values, so their agreement says nothing; give each reader's own study once"
            )
        dice[i, j] = np.array([readers[i].dice(row[i], readers[j], row[j]) for row in rows])
    unshared = case_ids[~shared].tolist()
    if anchor in readers:
        for j, reader in enumerate(readers):
            unshared += np.delete(reader.table.case_ids, rows[:, j]).tolist()
    repeats = Repeats(
        case_ids[shared], tuple(names), values, f"the measurements of {len(readers)} readers"
    )
    left_out = dict.fromkeys(unshared, "it has no match in another reader's study")
    return Measured(repeats, dice, left_out, is_perturbed=False)


def by_perturbation(
    table: FeatureTable,
    paths: Sequence[Path | str],
    names: Sequence[str],
    perturbation: Perturbation,
    workers: Workers | None,
    progress: Progress,
) -> Measured:
    """The first repeat is the table's own row. `paths` are the studies that it came from."""
    stored, case_ids = study_cases(paths), table.case_ids.tolist()
    rows = [row for row, case in enumerate(case_ids) if case in stored]
    if not (rows and table.extraction):
        raise InputError(
            f"{table.source} is a table without scans, so its nodules cannot be perturbed. Give "
            "the study that extract wrote, or a table of the same nodules from each reader. "
            "For training, name those with `repeats=`."
        )
    settings = ExtractionSettings.from_dict(table.extraction)
    cases = [stored[case_ids[row]].outlined for row in rows]
    shared = (tuple(names), settings, feature_engine(settings), perturbation)
    left_out = {case: "its table has no scans" for case in case_ids if case not in stored}
    values = np.empty((len(table), 1 + perturbation.copies, len(names)))
    values[:, 0], dice = table.matrix(names), np.empty((len(table), perturbation.copies))
    seconds = SECONDS_A_COPY * perturbation.copies
    for index, result in run_cases(_copies, cases, workers, shared, progress, seconds):
        if isinstance(result, Failure):
            left_out[result.case_id] = without_paths(result.cause, cases[index], None)
        else:
            values[rows[index], 1:], dice[rows[index]] = result
    left_out = {case: left_out[case] for case in case_ids if case in left_out}
    done = ~np.isin(case_ids, list(left_out))
    if done.sum() < LEAST_NODULES:
        first = "".join(f" {case}: {why}" for case, why in itertools.islice(left_out.items(), 1))
        raise InputError(
            f"only {done.sum()} nodules of {table.source} could be perturbed, and an ICC needs "
            f"{LEAST_NODULES}.{first}"
        )
    repeats = Repeats(table.case_ids[done], tuple(names), values[done], perturbation.describe())
    overlaps = {(0, copy): each for copy, each in enumerate(dice[done].T, start=1)}
    return Measured(repeats, overlaps, left_out, is_perturbed=True)


def _copies(
    loaded: LoadedCase,
    shared: tuple[tuple[str, ...], ExtractionSettings, FeatureEngine, Perturbation],
) -> tuple[Floats, list[float]]:
    """Each case has its own random numbers, so neither other cases nor workers change them."""
    names, settings, engine, perturbation = shared
    assert isinstance(loaded.region, Outline)
    random = np.random.default_rng([perturbation.seed, int(fingerprint(loaded.case.case_id), 16)])
    values, dice = [], []
    for _ in range(perturbation.copies):
        scan, outline = perturbation.apply(loaded.scan, loaded.region, random)
        found = features_named(scan, outline, names, settings, engine)
        values.append([found.get(name, np.nan) for name in names])
        dice.append(outline.dice(loaded.region))
    return np.array(values, dtype=np.float64), dice


def features_named(
    scan: Volume,
    outline: Outline,
    names: Sequence[str],
    settings: ExtractionSettings,
    engine: FeatureEngine,
) -> dict[str, Any]:
    """As `pipeline.analyze` computes them, without the groups that are not asked for."""
    square, found = squared(scan, outline), dict[str, Any]()
    if any(map(is_steady_feature, names)):
        found |= find(*square)[1]
    if not FINE_FEATURES.keys().isdisjoint(names):
        found |= anchored_features(*square)
    if any(is_feature_name(name) and not is_anchored_feature(name) for name in names):
        found |= engine.volume_features(*square, settings.features).values
    if not all(map(is_feature_name, names)):
        found |= asdict(measure(scan, outline))
    return found
