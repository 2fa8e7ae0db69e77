"""Is the AUC from cross-validation unbiased, and does its interval hold the truth?

python -m Tools.validation.cross_validated_auc

The truth is the AUC of the final model on 1,000 new patients.
"""

import itertools
from dataclasses import replace

import numpy as np

from nodulekit.evaluation.auc import auc_difference, auc_interval
from nodulekit.evaluation.cross_validation import cross_validate
from nodulekit.evaluation.metrics import auc
from nodulekit.evaluation.parts import CLINICAL, part_recipes
from nodulekit.models.fitting import fit_models
from nodulekit.models.lasso_svm.classifier import LassoSvmSettings
from nodulekit.models.network.settings import NetworkSettings
from nodulekit.models.settings import TrainingSettings
from nodulekit.parallel.tasks import Workers
from Testing.models.slice_tables import slice_table
from Testing.models.tables import clinical_table

NODULES, NEW_PATIENTS = 40, 1000
AGE_AND_SEX = ("age", "sex")
METHODS = {
    "clinical": TrainingSettings("logistic", clinical=AGE_AND_SEX),
    "categories": TrainingSettings("logistic", clinical=("smoking",)),
    "combined": TrainingSettings(clinical=AGE_AND_SEX),
    "logistic": TrainingSettings("logistic"),
    "lasso-svm": TrainingSettings("lasso-svm", lasso=LassoSvmSettings(alpha=0.02)),
    "network": TrainingSettings("ffn", network=NetworkSettings(learning_rate=0.01, epochs=50)),
}


def cohorts(method, signal, seed, nodules):
    """The training table and the new patients."""
    if method == "network":
        count = nodules + NEW_PATIENTS
        table = slice_table(count // 2, count // 2, 3 * count, signal, seed)
    else:
        table = clinical_table(nodules + NEW_PATIENTS, signal, signal, seed)
    if method in ("clinical", "categories"):
        table = table.with_features([])
    is_new = np.random.default_rng(seed).permutation(len(table)) >= nodules
    return table.rows(~is_new), table.rows(is_new)


def trial(method, signal, folds, seed, nodules=NODULES):
    """The errors of the AUC and of the folds' own scores, and whether the intervals held."""
    table, new = cohorts(method, signal, seed, nodules)
    settings = replace(METHODS[method], folds=folds)

    def run(table, settings):
        outcomes, _ = cross_validate(table, settings, workers=Workers(1))
        if not signal:
            return outcomes, 0.5
        return outcomes, auc(new.labels, fit_models([table], settings)[0].model.score(new).scores)

    (outcomes, truth), labels, patients = run(table, settings), table.labels, table.patient_ids
    found = auc_interval(labels, outcomes.scores, patients, out_of_fold=True)
    fixed = auc_interval(labels, outcomes.scores, patients)
    figures = {
        "error": found.value - truth,
        "error of the folds' own scores": auc(labels, outcomes.fold_scores) - truth,
        "coverage": found.low <= truth <= found.high,
        "coverage as for fixed scores": fixed.low <= truth <= fixed.high,
    }
    if method == "combined":
        clinical, its_truth = run(*part_recipes(table, settings)[CLINICAL])
        gain = auc_difference(labels, outcomes.scores, clinical.scores, patients, 0, (True, True))
        figures["error of the gain"] = gain.value - (truth - its_truth)
        figures["coverage of the gain"] = gain.low <= truth - its_truth <= gain.high
    return figures


def main():
    for folds, method, signal in itertools.product((5, None), METHODS, (0, 1)):
        trials = [trial(method, signal, folds, seed) for seed in range(100 if folds else 20)]
        means = (f"{name} {np.mean([each[name] for each in trials]):.3f}" for name in trials[0])
        spread = np.std([each["error"] for each in trials])
        design = f"{method}, signal {signal}, {folds or 'leave-one-out'}"
        print(f"{design}: SD {spread:.3f}; {'; '.join(means)}", flush=True)


if __name__ == "__main__":
    main()
