"""The evaluation of a finished model on a labelled cohort, named for what could be checked."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.training_patients import FILE_NAME, read_training_patients, were_trained_on
from nodulekit.evaluation.duplicates import with_patients_linked
from nodulekit.evaluation.outcomes import outcomes_of
from nodulekit.evaluation.summary import Evaluation, evaluate
from nodulekit.features.table import FeatureTable, Texts
from nodulekit.models.model import Model, Prediction, is_ready_model, model_file
from nodulekit.reports.evaluation import write_evaluation_report
from nodulekit.reports.findings import FIGURES_FOLDER, Basis, Findings, validation_files
from nodulekit.storage import write_json


def validate(
    table: FeatureTable,
    model: Model,
    model_path: Path | str | None,
    predictions: Sequence[Prediction],
    out: Path,
    basis: Basis,
    cautions: Sequence[str],
    is_withheld: bool,
) -> tuple[Evaluation, tuple[str, ...]]:
    """Write the report and its figures, and return them with notes for the user."""
    table = table.rows(table.labels >= 0)
    lacks_ids = bool((table.cells("patient_id") == "").any())
    kind, note = _independence(table, model, model_path)
    table = table.with_columns({"patient_id": table.patient_or_case_ids})
    table, linked = with_patients_linked(table)
    notes = [*filter(None, [note]), *linked, *cautions]
    if lacks_ids:
        notes.append("The intervals take each nodule without a patient id for another patient.")
    labelled = set(table.case_ids.tolist())
    outside = [
        each
        for each in predictions
        if each.case_id in labelled and each.score is not None and not each.word
    ]
    if outside:
        notes.append(
            f"{len(outside)} of {len(table)} labelled nodules lie outside the model's range. They "
            "got no prediction, but their scores count in these figures."
        )
    # A cause can name a file, and a report holds no paths.
    failed = {
        each.case_id: "it could not be scored; the predictions file says why"
        for each in predictions
        if each.score is None and each.case_id not in labelled
    }
    if failed:
        notes.append(f"{len(failed)} of {len(predictions)} cases failed, and are left out.")
    outcomes = replace(outcomes_of(model, table), has_predictions=not is_withheld)
    evaluation = evaluate(kind, outcomes, model, basis.reporting.prevalence)
    report, metrics = validation_files(out)[:2]
    findings = Findings(model, [evaluation], basis, None, notes, failed)
    write_evaluation_report(report, out.with_suffix(f".{FIGURES_FOLDER}"), findings)
    write_json(metrics, evaluation.to_dict())
    return evaluation, tuple(notes)


def in_training(table: FeatureTable, model: Model, model_path: Path | str | None) -> Texts | None:
    """For each row "yes" or "no", or "" without a patient id. None if the model has no list."""
    if is_ready_model(model_path):
        return None
    if not (trained_on := read_training_patients(model_file(model_path).parent, model)):
        return None
    seen = were_trained_on(
        table.with_columns({"patient_id": table.patient_or_case_ids}), trained_on
    )
    return np.where(seen, "yes", np.where(table.cells("patient_id") == "", "", "no"))


def _independence(
    table: FeatureTable, model: Model, model_path: Path | str | None
) -> tuple[str, str]:
    if is_ready_model(model_path):
        return "unchecked", (
            "The ready model was trained on LIDC-IDRI. If these nodules come from it, or from a "
            "set drawn from it such as LUNA16, these figures are too good."
        )
    seen, patients = in_training(table, model, model_path), table.patient_or_case_ids
    if seen is not None and (shared := len(set(patients[seen == "yes"]))):
        return "overlapping", (
            f"{shared} of these {len(set(patients))} patients were in the model's training data, "
            "so the figures are too good. They are not an estimate for new patients."
        )
    if seen is not None and (seen == "no").all():
        return "external", ""
    lacking = f"the model's own {FILE_NAME} beside it" if seen is None else "patient ids"
    return "unchecked", f"Without {lacking}, it is unknown whether these patients are new to it."
