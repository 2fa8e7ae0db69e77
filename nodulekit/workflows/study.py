"""Run the augmentation and harmonization study, and write its tables, models and report."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.feature_tables import AnyTable, TableSource
from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.cohort.tables.filters import FILTERS_FILE, write_filters
from nodulekit.cohort.tables.harmonized import as_raw_table
from nodulekit.cohort.training_patients import (
    FILE_NAME,
    guessed_patient_notes,
    write_training_patients,
)
from nodulekit.errors import InputError
from nodulekit.evaluation.augmentation.results import METRICS, ROC_GRID, Results
from nodulekit.evaluation.augmentation.settings import HARMONIZED, AugmentationSettings
from nodulekit.evaluation.augmentation.splits import Split, draw_splits, read_splits, write_splits
from nodulekit.evaluation.augmentation.trials import Materials, Run, run_trial
from nodulekit.evaluation.duplicates import with_patients_linked
from nodulekit.evaluation.shortcuts import shortcut_warnings
from nodulekit.evaluation.statistics import Estimate
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.fitting import fit_harmonizer
from nodulekit.harmonization.groups import EARLY, LATER_GROUPS, stage_groups
from nodulekit.harmonization.paper import as_far_as_recorded
from nodulekit.harmonization.settings import COMBAT
from nodulekit.models.fitting import features_to_learn_from, fit_models
from nodulekit.models.training_range import SIZE_COLUMNS
from nodulekit.parallel.resume import ResultStore
from nodulekit.parallel.tasks import Workers
from nodulekit.progress import Progress, no_progress
from nodulekit.reference.neurocombat import step_fitter
from nodulekit.reports.augmentation import write_augmentation_report
from nodulekit.reports.provenance import Call, Provenance
from nodulekit.storage import DRAFT_PREFIX, remove_file
from nodulekit.workflows.table_outputs import files_of, table_outputs

REPORT_FILE, MODEL_FILE = "report.html", "model-{}.json"
SPLITS_FILE = "splits.csv"
RESULT_FILES = (
    REPORT_FILE,
    "trials.csv",
    "summary.csv",
    "roc.csv",
    *map(MODEL_FILE.format, HARMONIZED),
)
SECONDS_A_FRACTION = 0.2
TRIAL_COLUMNS = (
    *("trial", "repeat", "fold", "arm", "percent", "training_scans", "test_scans", "scored_scans"),
    *("excluded_scans", "independent_share", "selected_count", *METRICS, "selected", "failure"),
)


@dataclass(frozen=True, eq=False)
class StudySummary:
    """`aucs` has each arm's mean over trials and its interval over patients, if it has models."""

    aucs: dict[str, Estimate]
    models: dict[str, Path]
    notes: tuple[str, ...]
    results: Results
    report: Path


def study(
    table: AnyTable,
    out: Path | str,
    settings: AugmentationSettings | None = None,
    workers: Workers | None = None,
    progress: Progress = no_progress,
    splits_file: Path | None = None,
    *,
    overwrite: bool = False,
    keep: Sequence[Path] = (),
    call: Call | None = None,
) -> StudySummary:
    """Finished trials are kept in `out`, so that a stopped run goes on where it was."""
    out, keep = Path(out), [*files_of(table), *keep]
    materials, notes = _materials(table, settings or AugmentationSettings())
    names = [*RESULT_FILES, "excluded.csv", FILE_NAME, SPLITS_FILE, FILTERS_FILE]
    if splits_file:
        keep.append(Path(splits_file))
        if Path(splits_file).resolve() == (out / SPLITS_FILE).resolve():
            names.remove(SPLITS_FILE)
        splits = read_splits(Path(splits_file), materials.table)
        materials = replace(materials, settings=_as_split(materials.settings, splits))
    else:
        splits = draw_splits(materials.table, materials.settings)
    # Causes of failure name the table, and reports hold no paths.
    table, settings = replace(materials.table, source="the table"), materials.settings
    materials = replace(materials, table=table)
    provenance = Provenance.of(call, table)
    outputs = table_outputs(out, names, provenance, (settings, splits), overwrite, keep)

    store, runs = ResultStore(out, table, settings), {}
    seconds = SECONDS_A_FRACTION * len(settings.fractions)
    progress(0, len(splits) + 1)
    for index, stored in store.run(run_trial, splits, workers, materials, seconds_each=seconds):
        runs[index] = [Run(**each) for each in stored]
        progress(len(runs), len(splits) + 1)
    results = Results(table, settings, splits, [runs[index] for index in range(len(splits))])

    with outputs.writing():
        _clear_earlier_results(out)
        models = _write_models(materials, out, notes)
        if SPLITS_FILE in names:
            write_splits(out / SPLITS_FILE, table, splits)
        _write_tables(results, out)
        write_filters(out / FILTERS_FILE, table)
        provenance.write(out)
        report = out / REPORT_FILE
        write_augmentation_report(results, materials.harmonization, notes, provenance, report)
    store.clear()
    progress(len(splits) + 1, len(splits) + 1)
    return StudySummary(results.aucs, models, tuple(notes), results, report)


def _materials(source: AnyTable, settings: AugmentationSettings) -> tuple[Materials, list[str]]:
    table, earlier = as_raw_table(source)
    if isinstance(source, TableSource) and source.features:
        settings = replace(settings, features=table.names)
    harmonization = settings.harmonization or earlier
    if harmonization is None:
        raise InputError("name the acquisition columns to harmonize over, with `batch=`")
    if settings.preset:
        harmonization = as_far_as_recorded(harmonization, table)
    harmonization = replace(harmonization, method=COMBAT, mode=None, group=None)
    table, notes = with_patients_linked(table)
    notes += [*guessed_patient_notes(table), *table.remarks]
    if earlier:
        notes.append("The table had been harmonized as a whole, so its raw values were used.")
    usable = (table.labels >= 0) & (table.column("stage") != "") & (stage_groups(table) != "")
    if not usable.all():
        notes.append(
            f"{(~usable).sum()} of {len(table)} nodules lack a label or a stage, and take no part."
        )
    table = _for_trials(table.rows(usable), settings)
    if absent := [name for name in (EARLY, *LATER_GROUPS) if name not in stage_groups(table)]:
        raise InputError(
            f"{table.source} has no labelled {' or '.join(absent)} scan. The study tests on early "
            "scans, and adds later ones of both classes; fill in stage and label, or use train."
        )
    notes = [*shortcut_warnings(table, table.names), *notes]
    # What would fail every trial alike, such as an unknown protocol, is refused now.
    fitter = step_fitter(harmonization)
    fit_harmonizer(table, replace(harmonization, mode="collective"), step_fitter=fitter)
    settings = replace(settings, harmonization=harmonization)
    return Materials(table, settings, harmonization, fitter), notes


def _for_trials(table: FeatureTable, settings: AugmentationSettings) -> FeatureTable:
    """The features to learn from. The others stay as columns, as size alone may be among them."""
    names = features_to_learn_from(table, settings.training())
    sizes = {
        name: table.numbers(name).astype(np.str_)
        for name in SIZE_COLUMNS
        if name in table.names and name not in names
    }
    return replace(table.with_features(names).with_columns(sizes), slices=None)


def _as_split(settings: AugmentationSettings, splits: list[Split]) -> AugmentationSettings:
    """The design that stored splits were drawn with. A fraction that added no scan is not seen."""
    percents = {percent for split in splits for percent in split.from_percent.tolist()}
    return replace(
        settings,
        folds=max(split.fold for split in splits),
        repeats=max(split.repeat for split in splits),
        fractions=tuple(sorted(percent for percent in percents if percent > 0)),
    )


def _clear_earlier_results(out: Path) -> None:
    """So that no old figure lies beside a new model, and no draft of a killed run stays."""
    for path in (*(out / name for name in RESULT_FILES), *out.glob(DRAFT_PREFIX + "*")):
        # A file that another program holds open is reported when it is written.
        with contextlib.suppress(OSError):
            remove_file(path)


def _write_models(materials: Materials, out: Path, notes: list[str]) -> dict[str, Path]:
    """A model for each way of harmonizing, from all the scans."""
    paths = {}
    for mode in HARMONIZED:
        path = out / MODEL_FILE.format(mode)
        try:
            [fit] = fit_models([materials.table], materials.method(mode), materials.step_fitter)
        except InputError as error:
            notes.append(f"There is no {path.name}: {error}")
        else:
            fit.model.save(path)
            paths[mode] = path
    write_training_patients(out, materials.table)
    return paths


def _write_tables(results: Results, out: Path) -> None:
    write_rows(out / "trials.csv", TRIAL_COLUMNS, _trial_rows(results))
    excluded = (
        (trial, run.arm, run.percent, case, reason)
        for trial, runs in enumerate(results.runs, start=1)
        for run in runs
        for case, reason in run.excluded.items()
    )
    write_rows(out / "excluded.csv", ("trial", "arm", "percent", "case_id", "reason"), excluded)
    means = (
        (arm, metric, mean.trials, *mean.bootstrap.three)
        for arm, metrics in results.means.items()
        for metric, mean in metrics.items()
        if mean.bootstrap
    )
    write_rows(out / "summary.csv", ("arm", "metric", "trials", "mean", "low", "high"), means)
    points = (
        (arm, *point)
        for arm in results.arms
        if (curve := results.mean_roc(arm)) is not None
        for point in zip([0, *ROC_GRID], [0, *curve], strict=True)
    )
    write_rows(out / "roc.csv", ("arm", "false_positive_rate", "true_positive_rate"), points)


def _trial_rows(results: Results) -> Iterator[tuple[Any, ...]]:
    for trial, (split, runs) in enumerate(zip(results.splits, results.runs, strict=True), start=1):
        for run in runs:
            yield (
                *(trial, split.repeat, split.fold, run.arm, run.percent, run.trained_on),
                *(split.test.sum(), np.isfinite(run.scores).sum(), len(run.excluded)),
                *(run.independent_share, len(run.selected), *results.metrics_of(run, split)[0]),
                "; ".join(run.selected),
                ": ".join(filter(None, (run.failure, run.cause))),
            )
