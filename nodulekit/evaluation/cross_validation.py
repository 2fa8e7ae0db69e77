"""Score every labelled nodule with a model that never saw its patient."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.evaluation.fold_scales import Standing, on_one_scale
from nodulekit.evaluation.outcomes import Outcomes, outcomes_of, pooled
from nodulekit.evaluation.splits import patient_folds
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.combat import StepFitter
from nodulekit.models.fitting import fit_models
from nodulekit.models.settings import TrainingSettings
from nodulekit.parallel.tasks import Workers, results_in_order
from nodulekit.progress import Progress, no_progress


def cross_validate(
    table: FeatureTable,
    settings: TrainingSettings,
    step_fitter: StepFitter | None = None,
    workers: Workers | None = None,
    progress: Progress = no_progress,
) -> tuple[Outcomes, NDArray[np.int64]]:
    """Out-of-fold outcomes of the labelled rows, and the fold of each."""
    labelled = table.rows(table.labels >= 0)
    folds = patient_folds(labelled, settings.folds, settings.seed)
    count, together = folds.max() + 1, settings.family.fits_at_once
    tasks = [list(range(count))[start : start + together] for start in range(0, count, together)]
    # A fold's failure names the table, and reports hold no paths.
    shared = (replace(table, source="the table"), labelled, folds, settings, step_fitter)
    seconds = together * len(table) * settings.family.seconds_a_row
    results = results_in_order(_score_folds, tasks, workers, shared, progress, seconds)
    by_fold = dict(zip(chain(*tasks), chain(*results), strict=True))
    parts = {fold: part for fold, (part, _) in by_fold.items()}
    standings = {fold: standing for fold, (_, standing) in by_fold.items() if standing}
    outcomes = pooled(labelled, folds, parts)
    if standings:
        scores = on_one_scale(standings, folds, settings.family.is_calibrated)
        outcomes = replace(outcomes, scores=np.where(np.isnan(outcomes.scores), np.nan, scores))
    return outcomes, folds


def _score_folds(
    wanted: Sequence[int],
    shared: tuple[
        FeatureTable, FeatureTable, NDArray[np.int64], TrainingSettings, StepFitter | None
    ],
) -> list[tuple[Outcomes, Standing | None]]:
    table, labelled, folds, settings, step_fitter = shared
    tests = [labelled.rows(folds == fold) for fold in wanted]
    trainings = [table.rows(~np.isin(table.patient_ids, test.patient_ids)) for test in tests]
    try:
        fits = fit_models(trainings, settings, step_fitter)
    except InputError as error:
        if len(wanted) > 1:
            return [_score_folds([fold], shared)[0] for fold in wanted]
        return [(Outcomes.unscored_for(tests[0], f"its fold gave no model: {error}"), None)]
    results = []
    for fit, test, fold in zip(fits, tests, wanted, strict=True):
        outcomes, standing = outcomes_of(fit.model, test), None
        # The slices' vote has one scale already, as a network weights both classes alike.
        if not settings.family.reads_slices and not np.isnan(outcomes.scores).all():
            scores = fit.model.score(labelled).scores
            standing = Standing.of(scores, folds == fold, settings.family.is_calibrated)
        results.append((outcomes, standing))
    return results
