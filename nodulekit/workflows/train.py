"""Train a model, evaluate its method by patient, and write the model with its report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.clinical import require_variation, with_clinical
from nodulekit.cohort.feature_tables import AnyTable, TableSource
from nodulekit.cohort.tables.columns import find_column
from nodulekit.cohort.tables.filters import Conditions, selected
from nodulekit.cohort.tables.harmonized import as_raw_table
from nodulekit.cohort.training_patients import guessed_patient_notes
from nodulekit.errors import InputError
from nodulekit.evaluation.cross_validation import cross_validate
from nodulekit.evaluation.duplicates import with_patients_linked
from nodulekit.evaluation.outcomes import Outcomes, outcomes_of
from nodulekit.evaluation.parts import Part, part_recipes
from nodulekit.evaluation.splits import require_both_classes
from nodulekit.evaluation.summary import Evaluation, evaluate
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.checks import fit_warnings
from nodulekit.harmonization.combat import StepFitter
from nodulekit.harmonization.groups import with_mode
from nodulekit.harmonization.paper import as_far_as_recorded
from nodulekit.harmonization.robust.columns import with_size_kept
from nodulekit.models.fitting import features_to_learn_from, fit_models, training_rows
from nodulekit.models.model import Model
from nodulekit.models.settings import TrainingSettings
from nodulekit.parallel.tasks import Workers
from nodulekit.progress import Progress, no_progress
from nodulekit.reference.neurocombat import step_fitter
from nodulekit.reports.findings import PLAIN_REPORTING, Basis, Findings, Reporting
from nodulekit.workflows.results import REPORT_FILE, result_outputs, write_results
from nodulekit.workflows.stable_features import hashes_of, with_repeats
from nodulekit.workflows.table_outputs import files_of

EVENTS_A_VARIABLE = 10  # Peduzzi et al. 1996


@dataclass(frozen=True, eq=False)
class TrainSummary:
    """`test` is there if a test set was named. `notes` are what the user should know.

    With clinical variables, each evaluation has the clinical and radiomic models as its `parts`.
    """

    model: Model
    cross_validation: Evaluation
    test: Evaluation | None
    notes: tuple[str, ...]
    report: Path


def train(
    source: AnyTable,
    out: Path | str,
    settings: TrainingSettings | None = None,
    test_where: Conditions = (),
    workers: Workers | None = None,
    progress: Progress = no_progress,
    *,
    overwrite: bool = False,
    keep: Sequence[Path] = (),
    repeats: Sequence[Path] = (),
    reporting: Reporting = PLAIN_REPORTING,
) -> TrainSummary:
    """Rows that meet `test_where` are a test set: neither they nor their patients are learned."""
    out, keep = Path(out), [*files_of(source), *keep]
    table, settings, notes = raw_table_and_settings(source, settings or TrainingSettings())
    run = (settings, test_where, hashes_of(repeats))
    basis = Basis.of(table, reporting)
    outputs = result_outputs(out, basis, run, overwrite, keep)
    table, test, left_out = split_off_test_set(table, test_where)
    notes = [*table.remarks, *notes]
    if left_out:
        notes.append(f"Nodules left out because their patient is in the test set: {len(left_out)}.")
    useful = training_rows(table, settings)
    if idle := len(table) - len(useful):
        notes.append(f"{idle} of {len(table)} nodules have no label, and take no part.")
    if settings.target and (
        unrated := np.isnan(table.numbers(settings.target))[table.labels >= 0].sum()
    ):
        notes.append(
            f"Labelled nodules without {settings.target}, scored but not learned: {unrated}."
        )
    table = useful
    require_both_classes(table)
    require_variation(table, settings.clinical)
    table, on_repeats = with_repeats(table, source, repeats, settings, workers, progress)
    notes += on_repeats

    fitter = step_fitter(settings.harmonization)
    [fit] = fit_models([table], settings, fitter)
    if settings.harmonization:
        notes += fit_warnings(
            with_size_kept(table, features_to_learn_from(table, settings)), settings.harmonization
        )
    outcomes, folds = cross_validate(table, settings, fitter, workers, progress)
    if np.isnan(outcomes.scores).all():
        raise InputError(f"no nodule could be evaluated: {next(iter(outcomes.unscored.values()))}")
    model = fit.model
    if settings.folds:
        model = replace(model, settings=replace(settings, folds=int(folds.max()) + 1))
    validation = evaluate("cross-validation", outcomes, model, reporting.prevalence)
    tested = evaluate_test_set(model, test, reporting.prevalence) if test else None
    for name, (own, recipe) in part_recipes(table, settings).items():
        found, _ = cross_validate(own, recipe, fitter, workers, progress)
        validation.parts[name] = Part.of(found, outcomes, settings.seed)
        if test and tested:
            found = _tested_part(own, recipe, fitter, test)
            tested.parts[name] = Part.of(found, tested.outcomes, settings.seed)
        if np.isnan(found.scores).all():
            notes.append(f"There is no {name} model: {next(iter(found.unscored.values()))}")

    notes += _few_events(model, table)
    evaluations = [each for each in (tested, validation) if each]
    findings = Findings(model, evaluations, basis, table, notes, left_out | fit.excluded)
    with outputs.writing():
        write_results(out, findings, folds)
    return TrainSummary(model, validation, tested, tuple(notes), out / REPORT_FILE)


def _few_events(model: Model, table: FeatureTable) -> list[str]:
    """For the logistic model, or else for the clinical one that it is compared with."""
    linear, events = model.classifier.log_odds(), require_both_classes(table)
    terms = len(linear[0].names) if linear else sum(len(fact.terms) for fact in model.clinical)
    note = (
        f"The {'logistic' if linear else 'clinical'} model has too few events per variable, so its "
        f"coefficients are uncertain. It has {terms} of them, and the rarer class has {events} "
        f"patients, where {EVENTS_A_VARIABLE * terms} are advised. Use fewer variables, or add "
        "patients."
    )
    return [note] if events < EVENTS_A_VARIABLE * terms else []


def evaluate_test_set(
    model: Model, test: FeatureTable, prevalence: float | None = None
) -> Evaluation:
    """A new site is mapped from all its rows, so it does not matter which of them have a label."""
    outcomes = outcomes_of(model.with_sites_of(test), test.rows(test.labels >= 0))
    if np.isnan(outcomes.scores).all():
        raise InputError(
            f"no test nodule could be scored: {next(iter(outcomes.unscored.values()))}"
        )
    return evaluate("test", outcomes, model, prevalence)


def _tested_part(
    table: FeatureTable, settings: TrainingSettings, fitter: StepFitter | None, test: FeatureTable
) -> Outcomes:
    """A part that cannot be fitted has no scores, and does not stop the combined model."""
    labelled = test.rows(test.labels >= 0)
    try:
        [fit] = fit_models([replace(table, source="the table")], settings, fitter)
    except InputError as error:
        return Outcomes.unscored_for(labelled, str(error))
    return outcomes_of(fit.model.with_sites_of(test), labelled)


def split_off_test_set(
    table: FeatureTable, test_where: Conditions
) -> tuple[FeatureTable, FeatureTable | None, dict[str, str]]:
    """The training rows, the test rows, and why other rows are in neither."""
    if not test_where:
        return table, None, {}
    in_test, table = selected(table, test_where, "test_where")
    of_test_patient = np.isin(table.patient_ids, table.patient_ids[in_test])
    test = table.rows(in_test)
    has_labels = (test.labels >= 0).any()
    if of_test_patient.all() or not has_labels:
        lacking = "no patient to train on" if has_labels else "no labelled nodule to test on"
        raise InputError(f"`test_where=` leaves {table.source} with {lacking}; change it")
    shared = table.case_ids[of_test_patient & ~in_test].tolist()
    return (
        table.rows(~of_test_patient),
        test,
        dict.fromkeys(shared, "its patient is in the test set"),
    )


def raw_table_and_settings(
    source: AnyTable, settings: TrainingSettings
) -> tuple[FeatureTable, TrainingSettings, list[str]]:
    """The table before any harmonization, the settings completed from it, and notes on both."""
    table, earlier = as_raw_table(source)
    table, clinical, clinical_notes = with_clinical(table, settings.clinical)
    features = tuple(name for name in settings.features if name not in clinical)
    settings = replace(settings, clinical=clinical, features=features)
    if isinstance(source, TableSource) and source.features:
        settings = replace(settings, features=table.names)
    if settings.target:
        settings = replace(settings, target=find_column(settings.target, table.columns))
    if settings.family.reads_slices and settings.features:
        raise InputError("a network reads the features of its `embedding=`; drop `features=`")
    can_drop = (settings.harmonization or earlier) and not settings.family.reads_slices
    if settings.drop_dependent and not (can_drop or settings.preset):
        raise InputError("`drop_dependent=True` needs `batch=` and a model other than ffn; drop it")
    table, notes = with_patients_linked(table)
    notes += [*guessed_patient_notes(table), *clinical_notes]
    if earlier:
        notes.append(
            "The table had been harmonized as a whole, which would leak. Its raw values were "
            "used, and harmonization was fitted again inside each fold."
        )
    if harmonization := settings.harmonization or earlier:
        if settings.preset:
            harmonization = as_far_as_recorded(harmonization, table)
        settings = replace(settings, harmonization=with_mode(harmonization, table))
    return table, settings, notes
