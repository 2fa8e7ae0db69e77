"""Compare the AUCs of any results on the same nodules, with size, Brock and Mayo as baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nodulekit.cohort.score_tables import score_files
from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.cohort.tables.naming import UNNAMED, Naming
from nodulekit.errors import InputError
from nodulekit.evaluation.comparison import Comparison, compare_scores
from nodulekit.outputs import Outputs
from nodulekit.parallel.tasks import Workers
from nodulekit.progress import Progress, no_progress
from nodulekit.reports.comparison import comparison_figures, write_comparison_report
from nodulekit.reports.provenance import Call, Provenance
from nodulekit.settings import DEFAULT_SEED
from nodulekit.workflows.same_cases import SameCases, same_cases

REPORT_FILE, AUC_FILE, DIFFERENCES_FILE = "report.html", "auc.csv", "differences.csv"
CASES_FILE, LEFT_OUT_FILE = "compared.csv", "left_out.csv"
FILES = (REPORT_FILE, AUC_FILE, DIFFERENCES_FILE, CASES_FILE, LEFT_OUT_FILE)
FEW_NODULES = 10


@dataclass(frozen=True, eq=False)
class CompareSummary:
    comparison: Comparison
    notes: tuple[str, ...]
    report: Path


def compare(
    results: Sequence[Path | str],
    out: Path | str,
    names: Sequence[str] = (),
    join: Sequence[Path | str] = (),
    score_columns: Sequence[str] = (),
    naming: Naming = UNNAMED,
    seed: int = DEFAULT_SEED,
    workers: Workers | None = None,
    progress: Progress = no_progress,
    *,
    overwrite: bool = False,
    keep: Sequence[Path] = (),
    call: Call | None = None,
) -> CompareSummary:
    """A result is a folder from `train` or `search`, a file from `predict`, or a table of scores.

    `join` are studies and tables that give labels, patients, or the inputs of Brock and Mayo.
    """
    out, paths, joins = Path(out), list(map(Path, results)), list(map(Path, join))
    if seed < 0:
        raise InputError(f"the seed cannot be negative, as {seed} is")
    if any(path.is_dir() and path.resolve() == out.resolve() for path in paths):
        raise InputError(f"{out} is one of the results; choose another folder")
    cases = same_cases(paths, names, joins, score_columns, naming)
    table, provenance = cases.table, Provenance.of(call)
    files = [*(out / name for name in FILES), *comparison_figures(out), *provenance.files(out)]
    run = (table.case_ids, table.labels, table.patient_or_case_ids, cases.scores, seed)
    read = [file for path in paths for file in score_files(path)]
    outputs = Outputs(files, run, overwrite, [*read, *joins, *keep])

    comparison = compare_scores(
        table.labels, table.patient_or_case_ids, cases.scores, seed, workers, progress
    )
    notes = [*_cautions(comparison), *cases.notes]
    with outputs.writing():
        _write_tables(out, cases, comparison)
        provenance.write(out)
        write_comparison_report(
            out / REPORT_FILE, comparison, notes, provenance, table.is_synthetic
        )
    return CompareSummary(comparison, tuple(notes), out / REPORT_FILE)


def _cautions(comparison: Comparison) -> list[str]:
    notes = [
        f"{name} is below chance. Check that a higher score means more likely malignant."
        for name, auc in comparison.aucs.items()
        if auc.high < 0.5
    ]
    labels = comparison.labels
    if (fewest := min(labels.sum(), (1 - labels).sum())) < FEW_NODULES:
        notes.append(f"One class has only {fewest} nodules, so these figures are very uncertain.")
    return notes


def _write_tables(out: Path, cases: SameCases, comparison: Comparison) -> None:
    aucs = (
        (each.name, comparison.nodules(each), *comparison.aucs[each.name].three, each.origin)
        for each in comparison.scores
    )
    write_rows(out / AUC_FILE, ("result", "nodules", "auc", "low", "high", "origin"), aucs)
    header = ("first", "second", "nodules", "first_auc", "second_auc", "difference", "low", "high")
    differences = (
        (
            *(each.first, each.second, each.nodules, each.first_auc, each.second_auc),
            *vars(each.difference).values(),
            each.holm_p_value,
        )
        for each in comparison.pairs
    )
    write_rows(out / DIFFERENCES_FILE, (*header, "p_value", "holm_p_value"), differences)
    known = ("case_id", "patient_id", "label")
    columns = [*map(cases.table.cells, known), *(each.values for each in comparison.scores)]
    write_rows(out / CASES_FILE, (*known, *comparison.aucs), zip(*columns, strict=True))
    write_rows(out / LEFT_OUT_FILE, ("case_id", "reason"), cases.left_out.items())
