"""How often the 95% intervals hold the truth, in cohorts whose patients have several nodules.

python -m Tools.validation.interval_coverage
"""

import numpy as np
from scipy import special

from nodulekit.evaluation.auc import auc_difference, auc_interval
from nodulekit.evaluation.performance import f1_score, mean_of
from nodulekit.evaluation.statistics import exact_interval, proportion

COHORTS, PREVALENCE = 1000, 0.4
# The share of a score's variance that is the patient's.
CORRELATION = 0.6


def cohort(random, patients, auc, prevalence=PREVALENCE):
    """Labels, two scores whose true AUC is `auc`, patients, and the scores' distance apart."""
    owner = np.repeat(np.arange(patients), random.geometric(0.5, patients))
    labels = random.random(patients) < prevalence
    labels[:4] = (True, True, False, False)
    # A fifth of the nodules get a label of their own, so some patients have both.
    is_own = random.random(len(owner)) < 0.2
    labels = np.where(is_own, random.random(len(owner)) < prevalence, labels[owner])
    noise = np.sqrt(CORRELATION) * random.normal(size=(3, patients))[:, owner]
    noise += np.sqrt(1 - CORRELATION) * random.normal(size=noise.shape)
    distance = np.sqrt(2) * special.ndtri(auc)
    return labels, distance * labels + (noise[0] + noise[1:]) / np.sqrt(2), owner, distance


def coverage(patients, auc, cohorts=COHORTS, differences=True):
    random, held = np.random.default_rng(patients), {}
    for _ in range(cohorts):
        labels, (one, other), owner, distance = cohort(random, patients, auc)
        found, sensitivity = one[labels] > distance / 2, special.ndtr(distance / 2)
        intervals = {
            "AUC": (auc_interval(labels, one, owner), auc),
            "sensitivity": (proportion(found, owner[labels]), sensitivity),
            "sensitivity, nodules as independent": (
                exact_interval(found.sum(), len(found)),
                sensitivity,
            ),
        }
        # Both classes are right equally often, so both errors have one rate.
        right = (one > distance / 2) == labels
        counted = labels | ~right
        of_classes = (proportion(right[side], owner[side]) for side in (labels, ~labels))
        intervals["balanced accuracy"] = (mean_of(*of_classes), sensitivity)
        f1 = 2 * PREVALENCE * sensitivity / (2 * PREVALENCE * sensitivity + 1 - sensitivity)
        intervals["F1"] = (f1_score(proportion(right[counted], owner[counted])), f1)
        if differences and (difference := auc_difference(labels, one, other, owner)):
            intervals["AUC difference"] = (difference, 0)
            held.setdefault("p above 0.05", []).append(
                difference.p_value is None or difference.p_value > 0.05
            )
        for name, (interval, truth) in intervals.items():
            if interval:
                held.setdefault(name, []).append(interval.low <= truth <= interval.high)
    return {name: float(np.mean(each)) for name, each in held.items()}


if __name__ == "__main__":
    for count in (15, 40, 150):
        for true_auc in (0.7, 0.9, 0.98):
            shares = (f"{name} {share:.1%}" for name, share in coverage(count, true_auc).items())
            print(f"{count} patients, AUC {true_auc}: {'; '.join(shares)}", flush=True)
