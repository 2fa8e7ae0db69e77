"""The folder that `train` and `search` write: a model, its evaluation and their provenance."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.cohort.baselines import baseline_columns
from nodulekit.cohort.score_tables import TEST_FILE, VALIDATION_FILE
from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.cohort.training_patients import FILE_NAME, write_training_patients
from nodulekit.evaluation.summary import Evaluation
from nodulekit.models.model import Model
from nodulekit.outputs import Outputs
from nodulekit.reports.evaluation import write_evaluation_report
from nodulekit.reports.findings import FIGURES_FOLDER, Basis, Findings, journal_files
from nodulekit.storage import remove_stale, write_json
from nodulekit.workflows.table_outputs import table_outputs

MODEL_FILE, METRICS_FILE, REPORT_FILE = "model.json", "metrics.json", "report.html"
FILES = (MODEL_FILE, METRICS_FILE, REPORT_FILE, VALIDATION_FILE, TEST_FILE, FILE_NAME)


def result_outputs(
    out: Path,
    basis: Basis,
    settings: Any,
    overwrite: bool,
    keep: Sequence[Path],
    more_files: Sequence[str] = (),
) -> Outputs:
    names: list[Path | str] = [*FILES, *journal_files(Path(FIGURES_FOLDER)), *more_files]
    run = (settings, replace(basis.reporting, call=None))
    return table_outputs(out, names, basis.provenance, run, overwrite, keep)


def write_results(
    out: Path,
    findings: Findings,
    folds: NDArray[np.int64] | None,
    write_report: Callable[[Path, Path, Findings], None] = write_evaluation_report,
) -> None:
    """The old model goes before any figure comes, and the new one comes last, so they never mix."""
    model, figures = findings.model, out / FIGURES_FOLDER
    assert findings.training
    # A table may be open in a spreadsheet, and then the old model stays.
    remove_stale(out / VALIDATION_FILE, out / TEST_FILE, *journal_files(figures), out / MODEL_FILE)
    metrics: dict[str, Any] = {}
    tested = None
    for each in findings.evaluations:
        if each.kind == "test":
            write_outcomes(out / TEST_FILE, each, model)
            tested = each.to_dict()
        else:
            write_outcomes(out / VALIDATION_FILE, each, model, folds)
            metrics = each.to_dict()
    write_json(out / METRICS_FILE, metrics | {"test": tested})
    findings.provenance.write(out)
    write_report(out / REPORT_FILE, figures, findings)
    write_training_patients(out, findings.training)
    model.save(out / MODEL_FILE)


def write_outcomes(
    path: Path, evaluation: Evaluation, model: Model, folds: NDArray[np.int64] | None = None
) -> None:
    outcomes = evaluation.outcomes
    table, remarks = outcomes.table, outcomes.remarks | outcomes.unscored
    columns: dict[str, Sequence[object]] = {
        "case_id": table.case_ids.tolist(),
        "score": outcomes.scores.tolist(),
        "prediction": np.where(
            np.isnan(outcomes.scores), "", np.take(model.words, outcomes.positive)
        ).tolist(),
        "label": table.column("label").tolist(),
        "patient_id": table.patient_ids.tolist(),
        **baseline_columns(table),
        **{f"{name}_score": p.outcomes.scores.tolist() for name, p in evaluation.parts.items()},
        **({} if folds is None else {"fold": (folds + 1).tolist()}),
        **({"fold_score": outcomes.own_scores.tolist()} if outcomes.is_out_of_fold else {}),
        "warnings": [remarks.get(case, "") for case in table.case_ids.tolist()],
    }
    write_rows(path, list(columns), zip(*columns.values(), strict=True))
