"""How well each feature can be measured again: by other readers, or after small perturbations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.feature_tables import TableSource
from nodulekit.cohort.tables.columns import first_few
from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.cohort.tables.harmonized import read_training_table
from nodulekit.cohort.tables.naming import named_features
from nodulekit.errors import InputError
from nodulekit.evaluation.robustness.agreement import (
    GRADES,
    Icc,
    Measured,
    icc_of,
    limits_of_agreement,
)
from nodulekit.evaluation.robustness.perturbation import Perturbation
from nodulekit.evaluation.statistics import Estimate
from nodulekit.features.roles import image_features
from nodulekit.features.table import FeatureTable
from nodulekit.outputs import Outputs
from nodulekit.parallel.tasks import Workers
from nodulekit.progress import Progress, no_progress
from nodulekit.reports.provenance import Call, Provenance
from nodulekit.reports.robustness import MOST_PLOTS, robustness_figures, write_robustness_report
from nodulekit.workflows.repeats import between_readers, by_perturbation, reading_of
from nodulekit.workflows.stable_features import ABOUT_FILE, REPEATS_FILE, write_repeats
from nodulekit.workflows.table_outputs import files_of

REPORT_FILE, ICC_FILE, DICE_FILE = "report.html", "icc.csv", "dice.csv"
LIMITS_FILE, LEFT_OUT_FILE = "bland_altman.csv", "left_out.csv"
FILES = (REPORT_FILE, ICC_FILE, DICE_FILE, LIMITS_FILE, LEFT_OUT_FILE, REPEATS_FILE, ABOUT_FILE)
USUALLY_PLOTTED = (
    "original_shape_Maximum2DDiameterSlice",
    "original_shape_MeshVolume",
    "original_firstorder_Mean",
)
ADVISED_NODULES = 30  # Koo and Li 2016


@dataclass(frozen=True, eq=False)
class RobustnessSummary:
    """`icc` has a value for each of `measured.repeats.names`."""

    measured: Measured
    icc: Icc
    dice: Estimate | None
    notes: tuple[str, ...]
    report: Path

    @property
    def counts(self) -> dict[str, int]:
        """The number of features of each grade."""
        found = Counter(self.icc.grades)
        return {grade: found[grade] for grade in GRADES}


def robustness(
    source: TableSource,
    out: Path | str,
    perturbation: Perturbation | None = None,
    plotted: Sequence[str] = (),
    workers: Workers | None = None,
    progress: Progress = no_progress,
    *,
    overwrite: bool = False,
    keep: Sequence[Path] = (),
    call: Call | None = None,
) -> RobustnessSummary:
    """Each of the source's paths is one reader. If there is only one, its nodules are perturbed.

    `plotted` are the features that get a Bland-Altman plot.
    """
    out, paths = Path(out), source.paths
    if perturbation and len(paths) > 1:
        raise InputError("only a single study is perturbed; give one, or drop those settings")
    perturbation = perturbation or Perturbation()
    tables = [read_training_table(replace(source, paths=(path,)))[0] for path in paths]
    names, notes = _shared_features(tables)
    plotted = _plotted(plotted, names)
    provenance = Provenance.of(call, tables[0])
    files = [*(out / name for name in FILES), *robustness_figures(out), *provenance.files(out)]
    run = ([replace(table, source="") for table in tables], perturbation, plotted)
    outputs = Outputs(files, run, overwrite, [*files_of(source), *keep])

    if len(paths) == 1:
        measured = by_perturbation(tables[0], paths, names, perturbation, workers, progress)
    else:
        readers = [reading_of(table, [path]) for table, path in zip(tables, paths, strict=True)]
        measured = between_readers(readers[0], readers, names)
        progress(1, 1)
    icc = icc_of(measured.repeats.values)
    first = tables[0]
    dice = measured.mean_dice(
        first.patient_or_case_ids[np.isin(first.case_ids, measured.repeats.case_ids)]
    )
    notes += [*first.remarks, *_notes(measured, icc)]
    if dice is None:
        notes.append("There is no Dice, which needs studies with outlines on the same scans.")
    with outputs.writing():
        _write_tables(out, measured, icc)
        write_repeats(out, measured.repeats, first)
        provenance.write(out)
        write_robustness_report(
            out / REPORT_FILE, measured, icc, dice, plotted, notes, provenance, first.is_synthetic
        )
    return RobustnessSummary(measured, icc, dice, tuple(notes), out / REPORT_FILE)


def _shared_features(tables: Sequence[FeatureTable]) -> tuple[list[str], list[str]]:
    counts = Counter(name for table in tables for name in image_features(table))
    names = [name for name, count in counts.items() if count == len(tables)]
    if not names:
        raise InputError(
            f"no image feature is in all of {first_few([table.source for table in tables])}; "
            "extract them with the same settings"
        )
    others = [name for name, count in counts.items() if count < len(tables)]
    return names, [f"Not in every table, and left out: {first_few(others)}."] * bool(others)


def _plotted(asked: Sequence[str], names: Sequence[str]) -> list[str]:
    usual = [name for name in USUALLY_PLOTTED if name in names] or list(names[:3])
    chosen = named_features(asked, names) if asked else usual
    if absent := [name for name in chosen if name not in names]:
        raise InputError(f"there is no feature {first_few(absent)}; correct `plot=`")
    if len(chosen) > MOST_PLOTS:
        raise InputError(f"`plot=` takes up to {MOST_PLOTS} features, not {len(chosen)}")
    return chosen


def _notes(measured: Measured, icc: Icc) -> list[str]:
    notes, nodules = [], len(measured.repeats.case_ids)
    if left_out := len(measured.left_out):
        notes.append(f"Nodules left out: {left_out}. {LEFT_OUT_FILE} says why.")
    if nodules < ADVISED_NODULES:
        notes.append(
            f"With {nodules} nodules the ICCs are uncertain. At least {ADVISED_NODULES} are usual."
        )
    if undefined := np.isnan(icc.value).sum():
        notes.append(f"Features without an ICC: {undefined}. {ICC_FILE} gives the reasons.")
    return notes


def _write_tables(out: Path, measured: Measured, icc: Icc) -> None:
    repeats, labels = measured.repeats, measured.labels
    columns = (repeats.names, icc.value, icc.low, icc.high, icc.nodules, icc.reasons)
    header = ("feature", "icc", "low", "high", "nodules", "reason")
    write_rows(out / ICC_FILE, header, zip(*columns, strict=True))
    overlaps = (
        (case, labels[i], labels[j], dice)
        for (i, j), each in measured.dice.items()
        for case, dice in zip(repeats.case_ids, each, strict=True)
    )
    write_rows(out / DICE_FILE, ("case_id", "first", "second", "dice"), overlaps)
    limits = (
        (name, labels[i], labels[j], *numbers)
        for i, j in measured.dice
        for name, *numbers in zip(
            repeats.names,
            *limits_of_agreement(repeats.values[:, i], repeats.values[:, j]),
            strict=True,
        )
    )
    write_rows(out / LIMITS_FILE, ("feature", "first", "second", "bias", "low", "high"), limits)
    write_rows(out / LEFT_OUT_FILE, ("case_id", "reason"), measured.left_out.items())
