"""The whole search: one to choose the model, and more to learn how well such a choice does.

The best of thousands of settings flatters itself on the folds that chose it. So each outer fold's
patients are scored by the winner of a search that never saw them.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.evaluation.outcomes import Outcomes, outcomes_of, pooled
from nodulekit.evaluation.search.ranking import RANKINGS, Candidate, Trial
from nodulekit.evaluation.search.rounds import FINALISTS, Round, plan_rounds
from nodulekit.evaluation.search.selection import Search, rank_settings
from nodulekit.evaluation.search.settings import SearchSettings
from nodulekit.evaluation.search.trials import Rows, SearchData
from nodulekit.evaluation.splits import patient_folds, require_both_classes
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.combat import StepFitter
from nodulekit.models.fitting import Fit, fit_models
from nodulekit.models.network.classifier import slices_of
from nodulekit.models.network.fitting import DivergedError
from nodulekit.models.network.inputs import training_set
from nodulekit.models.settings import TrainingSettings
from nodulekit.parallel.resume import ResultStore
from nodulekit.parallel.tasks import Workers, run_tasks
from nodulekit.progress import Progress, no_progress

# An outer fold takes one patient of a class, and its own search needs two, with one to spare.
MIN_PATIENTS_A_CLASS = 4
# A worker holds every fold's training slices at once: 400 bytes each, if they are harmonized.
MAX_FOLD_SLICES = 3_000_000


@dataclass(frozen=True, eq=False)
class Choice:
    """A search's winner, trained on all of that search's patients."""

    winner: Trial
    fit: Fit
    one_class: bool = False


@dataclass(frozen=True, eq=False)
class SearchResult:
    """`ranked`, `rounds` and `choice` come from the search on all patients.

    `outer` holds the outer folds' own choices, `outcomes` what they said of the patients that they
    never saw, and `folds` each row's outer fold. With a test set there are no outer folds.
    """

    ranked: list[Trial]
    rounds: list[Round]
    choice: Choice
    outer: list[Choice]
    outcomes: Outcomes | None
    folds: Rows | None


def run_search(
    tables: Sequence[FeatureTable],
    settings: SearchSettings,
    store: ResultStore,
    step_fitter: StepFitter | None = None,
    workers: Workers | None = None,
    progress: Progress = no_progress,
) -> SearchResult:
    """`tables` holds the same labelled nodules, with raw features, once for each binning."""
    table, training = tables[0], settings.training
    for embedding in settings.grid.embedding:
        training_set(table, embedding, training.seed)  # Fails now, not in a worker an hour later.
    workers = workers or Workers()
    if training.network.device == "cuda" and workers.jobs is None:
        workers = replace(workers, jobs=1)  # Each process would hold its own batch on the one GPU.
    networks = settings.grid.runs(training.network.device)
    runs = [Candidate(network, binning) for binning in range(len(tables)) for network in networks]
    plan = functools.partial(plan_rounds, len(runs), training.folds, settings.grid.epochs)
    ranking = RANKINGS[settings.rank_by]
    searches = [Search(np.ones(len(table), dtype=bool), plan(settings.exhaustive), ranking)]
    folds = None if settings.test_where else _outer_folds(table, settings)
    if folds is not None:
        # Exhaustive outer searches would make the run five times as long.
        searches += [Search(folds != fold, plan(False), ranking) for fold in range(folds.max() + 1)]

    data = search_data(tables, searches, training, step_fitter)
    rankings = rank_settings(searches, runs, data, store, workers, progress)
    tasks = [
        (each.rows, ranked[:FINALISTS]) for each, ranked in zip(searches, rankings, strict=True)
    ]
    trained = dict(run_tasks(_train_winner, tasks, workers, (tables, training, step_fitter)))
    choice, *outer = (trained[index] for index in range(len(tasks)))
    outcomes = None if folds is None else _outer_outcomes(tables, outer, folds)
    # A class with few patients allows fewer folds than were asked for.
    rounds = [
        replace(each, folds=each.folds and int(data.test_folds[0, each.folds].max()) + 1)
        for each in searches[0].rounds
    ]
    return SearchResult(rankings[0], rounds, choice, outer, outcomes, folds)


def search_data(
    tables: Sequence[FeatureTable],
    searches: Sequence[Search],
    training: TrainingSettings,
    step_fitter: StepFitter | None = None,
) -> SearchData:
    test_folds = {}
    for cohort, search in enumerate(searches):
        seen = tables[0].rows(search.rows)
        if cohort:
            seen = replace(seen, source=f"{seen.source}, without outer fold {cohort},")
        for folds in {each.folds for each in search.rounds}:
            test_fold = test_folds[cohort, folds] = np.full(len(search.rows), -1)
            test_fold[search.rows] = patient_folds(seen, folds, training.seed)
            if (held := test_fold.max() * len(slices_of(seen).owner)) > MAX_FOLD_SLICES:
                raise InputError(
                    f"{test_fold.max() + 1:,} folds of {seen.source} hold {held:,} slices, and a "
                    f"search's limit is {MAX_FOLD_SLICES:,}; give fewer with `folds=`"
                )
    slices_only = tuple(table.with_features(()) for table in tables)
    return SearchData(slices_only, test_folds, training, step_fitter)


def _outer_folds(table: FeatureTable, settings: SearchSettings) -> Rows:
    if (rarest := require_both_classes(table)) < MIN_PATIENTS_A_CLASS:
        raise InputError(
            f"{table.source} has only {rarest} patients in one class, and a search needs "
            f"{MIN_PATIENTS_A_CLASS} so that its winner can be tested on other patients; "
            "add patients, or train one network with train `model='ffn'`"
        )
    return patient_folds(table, settings.outer_folds, settings.training.seed)


def _train_winner(
    task: tuple[NDArray[np.bool_], Sequence[Trial]],
    shared: tuple[Sequence[FeatureTable], TrainingSettings, StepFitter | None],
) -> Choice:
    """The best setting that, trained on all these rows, neither diverges nor gives one class."""
    (rows, ranked), (tables, training, step_fitter) = task, shared
    one_class = None
    for trial in ranked:
        if trial.scores is None or (one_class and trial.scores.one_class):
            break
        table = tables[trial.candidate.binning].rows(rows)
        settings = replace(training, network=trial.candidate.network)
        try:
            [fit] = fit_models([table], settings, step_fitter)
        except DivergedError:
            continue
        outcomes = outcomes_of(fit.model, table)
        if len(set(outcomes.positive[~np.isnan(outcomes.scores)])) > 1:
            return Choice(trial, fit)
        one_class = one_class or Choice(trial, fit, one_class=True)
    if one_class is None:
        raise InputError("every setting of the grid diverged; add a lower learning rate")
    return one_class


def _outer_outcomes(
    tables: Sequence[FeatureTable], choices: Sequence[Choice], folds: Rows
) -> Outcomes:
    parts = {
        fold: outcomes_of(each.fit.model, tables[each.winner.candidate.binning].rows(folds == fold))
        for fold, each in enumerate(choices)
    }
    return pooled(tables[0], folds, parts)
