"""Score the nodules of a case list or a feature table, and validate if they have labels."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from nodulekit.cohort.baselines import baseline_columns
from nodulekit.cohort.case_batches import Failure, LoadedCase, run_cases
from nodulekit.cohort.cases import Case
from nodulekit.cohort.feature_tables import (
    AnyTable,
    TableSource,
    as_source,
    is_case_list,
)
from nodulekit.cohort.joined_cases import columns_of
from nodulekit.cohort.score_tables import IN_TRAINING
from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.cohort.tables.files import SETTINGS_FILE
from nodulekit.cohort.tables.filters import FILTERS_FILE, write_filters
from nodulekit.cohort.tables.harmonized import mapping_notes
from nodulekit.cohort.tables.joins import stacked
from nodulekit.errors import InputError
from nodulekit.features.engine import FeatureEngine
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.harmonizer import counted_remarks
from nodulekit.models.model import FIRST_READY_MODEL, READY_MODEL, Model, Prediction
from nodulekit.models.score_warnings import FlagWarning
from nodulekit.outputs import Outputs
from nodulekit.parallel.tasks import Workers
from nodulekit.pipeline import assess, extraction_of
from nodulekit.progress import Progress, no_progress
from nodulekit.reports.findings import PLAIN_REPORTING, Basis, Reporting, validation_files
from nodulekit.reports.patient import write_nodule_report
from nodulekit.reports.provenance import Provenance
from nodulekit.storage import remove_stale
from nodulekit.workflows.drafts import drafts_in, page_name, publish
from nodulekit.workflows.engines import feature_engine
from nodulekit.workflows.scoring_inputs import (
    features_to_score,
    listed_cases,
    may_differ,
    require_facts,
)
from nodulekit.workflows.table_outputs import files_of

if TYPE_CHECKING:
    from nodulekit.evaluation.summary import Evaluation

COLUMNS = ("case_id", "score", "prediction", "warnings", "score_low", "score_high", "reasons")
SECONDS_A_BOX = 0.15
STUDY_TABLES = ("features", "slices", "failures")
UNKNOWN_SETTINGS = (
    "it is unknown whether these features were computed with the same settings as the model's. "
    "If they were, set `trust_features=True`"
)
OLD_TABLE = (
    f"The model {FIRST_READY_MODEL} gave these scores, as some rows are from a release without "
    f"the steady features. For the steadier {READY_MODEL}, run extract on the study again."
)

ScoreRange = tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class PredictSummary:
    """If the nodules have labels, there is an `evaluation`, and `validation` is its report."""

    predictions: list[Prediction]
    validation: Path | None = None
    notes: tuple[str, ...] = ()
    evaluation: "Evaluation | None" = None
    model: str = ""
    """The file or name of the model that scored; empty for the newest ready model."""
    has_unknown_settings: bool = False
    """Whether every prediction was withheld for that reason."""

    @property
    def failures(self) -> list[Prediction]:
        """Those without a score. A nodule outside the model's range has one, and is no failure."""
        return [each for each in self.predictions if each.score is None]


def predict(
    source: AnyTable,
    out: Path | str,
    model_path: Path | str | None = None,
    reports: Path | str | None = None,
    workers: Workers | None = None,
    progress: Progress = no_progress,
    *,
    overwrite: bool = False,
    keep: Sequence[Path] = (),
    reporting: Reporting = PLAIN_REPORTING,
    trust_features: bool = False,
) -> PredictSummary:
    """With no `model_path`, the ready model scores. `reports` is a folder for the nodules' pages.

    `trust_features` vouches that a table was made with the feature settings of the model.
    """
    out, model = _checked_name(Path(out)), Model.load(model_path)
    report, *validation = validation_files(out)
    keep = [*files_of(source), *keep, *([Path(model_path)] if model_path else [])]
    source = source if isinstance(source, FeatureTable) else as_source(source)
    nodules: list[Case] | FeatureTable
    told: tuple[str, ...] = ()
    if isinstance(source, TableSource) and is_case_list(
        source.paths[0], model.settings.features, source.naming.sheet
    ):
        nodules = listed_cases(source)
        case_ids = [case.case_id for case in nodules]
        require_facts(model, columns_of(nodules, source.paths[0]))
    elif reports:
        raise InputError("`reports=` needs the scans; give a case list, or drop that option")
    else:
        nodules = features_to_score(source, model)
        case_ids = nodules.case_ids.tolist()
        require_facts(model, nodules)
        reporting.require_columns(nodules)
        if model_path is None and nodules.predates_steady_features:
            model_path, model, told = FIRST_READY_MODEL, Model.load(FIRST_READY_MODEL), (OLD_TABLE,)
    pages = [Path(reports) / page_name(case_id) for case_id in case_ids] if reports else []
    run = (model.settings, model.patients_digest, replace(reporting, call=None), case_ids)
    filters = out.with_suffix(f".{FILTERS_FILE}")
    provenance = Provenance.of(reporting.call)
    files = [out, report, *validation, filters, *provenance.files(out.parent, f"{out.stem}.")]
    outputs = Outputs([*files, *pages], run, overwrite, keep)

    table: FeatureTable | None
    with drafts_in(Path(reports), out) if reports else contextlib.nullcontext() as drafts:
        if isinstance(nodules, FeatureTable):
            table, ranges = nodules, list[ScoreRange]([None] * len(nodules))
            model = model.with_sites_of(table)
            predictions = _with_outline_flags(model.predict(table), table)
            progress(1, 1)
        else:
            predictions, ranges, table = _assess_cases(nodules, model, drafts, workers, progress)
            if table and (adapted := model.with_sites_of(table)) is not model:
                # A new site is known only now, and pages and ranges need its mapping too.
                model = adapted
                predictions, ranges, table = _assess_cases(
                    nodules, model, drafts, workers, progress
                )
            table = table and replace(table, source=str(keep[0]))
        judged, is_unknown = predictions, bool(table and may_differ(table, model))
        if is_withheld := is_unknown and not trust_features:
            predictions = list(map(_withheld, judged))
            told += (f"There are scores but no predictions: {UNKNOWN_SETTINGS}.",)
        elif is_unknown:
            told += ("The user vouched that the features were computed as the model's were.",)
        scored = [each for each in judged if each.score is not None]
        labelled = _labelled(table, scored) if table else []
        # A rerun may add failed cases, labels or withheld predictions, and change nothing else.
        with outputs.writing([*scored, *labelled, *["trusted"] * (is_unknown and trust_features)]):
            remove_stale(report, *validation, *pages)
            provenance = provenance.with_table(table)
            provenance.write(out.parent, f"{out.stem}.")
            known = _for_comparing(table, model, model_path) if table and labelled else {}
            _write_scores(out, predictions, ranges, known)
            write_filters(filters, table)
            for page in pages:
                if drafts and (draft := drafts / page.name).exists():
                    publish(draft, page)
            cautions = (*told, *((*table.remarks, *mapping_notes(table)) if table else ()))
            summary = PredictSummary(
                predictions, None, cautions, None, str(model_path or ""), is_withheld
            )
            if not (table and labelled):
                remarks = model.score(table).remarks if table and model.harmonizer else {}
                return replace(summary, notes=(*cautions, *counted_remarks(remarks)))
            # Imported here, as scoring without labels needs no package for figures.
            from nodulekit.workflows.validate import validate

            basis = Basis(table, reporting, provenance)
            evaluation, notes = validate(
                table, model, model_path, judged, out, basis, cautions, is_withheld
            )
    return replace(summary, validation=report, notes=notes, evaluation=evaluation)


def _labelled(table: FeatureTable, scored: list[Prediction]) -> list[tuple[str, str, int]]:
    """What a validation rests on beside the scores: each case with its patient and label."""
    case_ids = {each.case_id for each in scored}
    rows = zip(table.case_ids, table.cells("patient_id"), table.labels.tolist(), strict=True)
    return [
        (case, patient, label) for case, patient, label in rows if label >= 0 and case in case_ids
    ]


def _withheld(prediction: Prediction) -> Prediction:
    if prediction.score is None:
        return prediction
    warnings = (UNKNOWN_SETTINGS.partition(". ")[0], *prediction.warnings)
    return replace(prediction, word="", warnings=warnings, reasons=())


def _assess_cases(
    cases: list[Case],
    model: Model,
    reports: Path | None,
    workers: Workers | None,
    progress: Progress,
) -> tuple[list[Prediction], list[ScoreRange], FeatureTable | None]:
    shared = (model, feature_engine(extraction_of(model)), reports)
    results = dict(run_cases(_assess_case, cases, workers, shared, progress, SECONDS_A_BOX))
    predictions, ranges, tables = [], list[ScoreRange](), []
    for _, result in sorted(results.items()):
        if isinstance(result, Failure):
            predictions.append(Prediction(result.case_id, None, "", (result.cause,)))
            ranges.append(None)
        else:
            predictions.append(result[0])
            ranges.append(result[1])
            tables.append(result[2])
    return predictions, ranges, stacked(tables) if tables else None


def _assess_case(
    loaded: LoadedCase, shared: tuple[Model, FeatureEngine, Path | None]
) -> tuple[Prediction, ScoreRange, FeatureTable]:
    model, engine, reports = shared
    assessment = assess(loaded.scan, loaded.region, model, loaded.columns, engine)
    if reports:
        page = reports / page_name(loaded.case.case_id)
        dated = {"scan_date": loaded.source.date}
        cells = dated | {name: cell for name, cell in loaded.columns.items() if cell}
        write_nodule_report(page, loaded.scan, assessment, model, cells)
    return assessment.prediction, assessment.score_range, assessment.nodule.as_table(loaded.columns)


def _with_outline_flags(predictions: list[Prediction], table: FeatureTable) -> list[Prediction]:
    flags = table.cells("review").tolist()
    return [
        replace(each, warnings=(*each.warnings, FlagWarning.of(flag))) if flag else each
        for each, flag in zip(predictions, flags, strict=True)
    ]


def _checked_name(out: Path) -> Path:
    if out.suffix.lower() != ".csv":
        raise InputError(
            f"the scores are a CSV file; give `out=` a name like scores.csv, not {out}"
        )
    if out.stem in STUDY_TABLES and out.with_name(SETTINGS_FILE).is_file():
        raise InputError(f"{out} is part of a study; give `out=` another name")
    return out


def _for_comparing(
    table: FeatureTable, model: Model, model_path: Path | str | None
) -> dict[str, Sequence[object]]:
    """The columns that `compare` reads beside the scores of labelled nodules."""
    from nodulekit.workflows.validate import in_training

    known = {name: table.cells(name).tolist() for name in ("case_id", "label", "patient_id")}
    if (seen := in_training(table, model, model_path)) is not None and "yes" in seen:
        known[IN_TRAINING] = seen.tolist()
    return known | baseline_columns(table)


def _write_scores(
    out: Path,
    predictions: list[Prediction],
    ranges: list[ScoreRange],
    known: dict[str, Sequence[object]],
) -> None:
    by_case = {case: cells for case, *cells in zip(*known.values(), strict=True)}
    more = list(known)[1:]
    rows = (
        [*_row(each, span), *by_case.get(each.case_id, [None] * len(more))]
        for each, span in zip(predictions, ranges, strict=True)
    )
    write_rows(out, (*COLUMNS, *more), rows)


def _row(prediction: Prediction, score_range: ScoreRange) -> list[object]:
    return [
        prediction.case_id,
        prediction.score,
        prediction.word,
        "; ".join(prediction.warnings),
        *(score_range or (None, None)),
        "; ".join(prediction.reasons),
    ]
