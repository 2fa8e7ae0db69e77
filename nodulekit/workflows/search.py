"""Search the grid of networks, and write the winner with its performance on unseen patients."""

import importlib.metadata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from nodulekit.cohort.feature_tables import AnyTable
from nodulekit.evaluation.search.nested import Choice, SearchResult, run_search
from nodulekit.evaluation.search.selection import PROGRESS_STEPS
from nodulekit.evaluation.search.settings import SearchSettings
from nodulekit.evaluation.splits import require_both_classes
from nodulekit.evaluation.summary import Evaluation, evaluate
from nodulekit.features.table import FeatureTable
from nodulekit.models.model import Model
from nodulekit.models.network.fitting import require_torch
from nodulekit.parallel.resume import ResultStore
from nodulekit.parallel.tasks import Workers
from nodulekit.progress import Progress, no_progress
from nodulekit.reference.neurocombat import step_fitter
from nodulekit.reports.findings import PLAIN_REPORTING, RANKING_FILE, Basis, Findings, Reporting
from nodulekit.reports.search import write_search_report
from nodulekit.workflows.results import REPORT_FILE, result_outputs, write_results
from nodulekit.workflows.search_binning import rebinned_tables
from nodulekit.workflows.table_outputs import files_of
from nodulekit.workflows.train import evaluate_test_set, raw_table_and_settings, split_off_test_set

LOW_SPECIFICITY = 0.5


@dataclass(frozen=True, eq=False)
class SearchSummary:
    """`evaluation` is on patients that the search never saw; `result` holds selection scores."""

    model: Model
    evaluation: Evaluation
    result: SearchResult
    notes: tuple[str, ...]
    report: Path


def search(
    source: AnyTable,
    out: Path | str,
    settings: SearchSettings | None = None,
    workers: Workers | None = None,
    progress: Progress = no_progress,
    *,
    overwrite: bool = False,
    keep: Sequence[Path] = (),
    reporting: Reporting = PLAIN_REPORTING,
) -> SearchSummary:
    """Finished work is kept in `out` until the end, so the same call goes on after a kill."""
    out, settings = Path(out), settings or SearchSettings()
    require_torch()
    table, training, notes = raw_table_and_settings(source, settings.training)
    settings = replace(settings, training=training)
    keep = [*files_of(source), *keep]
    basis = Basis.of(table, reporting)
    outputs = result_outputs(out, basis, settings, overwrite, keep, [RANKING_FILE])
    seen, test, left_out = split_off_test_set(table, settings.test_where)
    notes += seen.remarks
    if idle := np.count_nonzero(seen.labels < 0):
        notes.append(f"{idle} of {len(seen)} nodules have no label, and take no part.")
    seen = seen.rows(seen.labels >= 0)
    require_both_classes(seen)

    used = _cases(table, seen, test)
    binned = rebinned_tables(used, source, settings.binnings, workers) or [used]
    tables = [_cases(each, seen) for each in binned]
    store = ResultStore(out, tables, settings, np.__version__, importlib.metadata.version("torch"))
    result = run_search(
        tables, settings, store, step_fitter(training.harmonization), workers, progress
    )

    model, winner = result.choice.fit.model, result.choice.winner
    model = replace(model, settings=replace(model.settings, folds=result.rounds[-1].folds))
    prevalence = reporting.prevalence
    nested = evaluate("nested", result.outcomes, model, prevalence) if result.outcomes else None
    tested = None
    if test:
        tested = evaluate_test_set(
            model, _cases(binned[winner.candidate.binning], test), prevalence
        )
    evaluation = nested or tested
    assert evaluation
    notes += _warnings(result.choice, settings)

    excluded = left_out | result.choice.fit.excluded
    findings = Findings(model, [evaluation], basis, seen, notes, excluded)
    with outputs.writing():
        write_results(out, findings, result.folds, partial(write_search_report, result, settings))
    store.clear()
    progress(PROGRESS_STEPS, PROGRESS_STEPS)
    return SearchSummary(model, evaluation, result, tuple(notes), out / REPORT_FILE)


def _warnings(choice: Choice, settings: SearchSettings) -> list[str]:
    scores = choice.winner.scores
    if scores is None or scores.one_class or choice.one_class:
        return ["No setting told the classes apart: the winner gave every nodule one class."]
    if settings.rank_by == "cascade" and scores.specificity < LOW_SPECIFICITY:
        return [
            "The paper's cascade puts sensitivity first, and here that chose a network that calls "
            "most benign nodules malignant. To weigh both kinds of error, rank by AUC."
        ]
    return []


def _cases(table: FeatureTable, *wanted: FeatureTable | None) -> FeatureTable:
    case_ids = np.concatenate([each.case_ids for each in wanted if each])
    return table.rows(np.isin(table.case_ids, case_ids))
