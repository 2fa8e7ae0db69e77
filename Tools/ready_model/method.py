"""The recipe: ratings from a nodule's appearance, then the score from those ratings.

Both steps are kernel ridge regressions with a second penalty, on how far the result moves between
a nodule as it is and its simulated twins. Their bumps sit on made-up points, so no file holds a
real nodule's row. Tried without gain: the segmenter's inner features (0.003 of AUC in the folds),
the slice thickness as an input, more weight on the twins with thick slices, and a direct regression
on the appearance, alone or averaged with this one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from sklearn.linear_model import LogisticRegression

from nodulekit.features.anchored_names import (
    BENIGN_CALCIUM,
    LOBULATION,
    SOLIDITY,
    SPICULATION,
    STEADY_DIAMETER,
)
from nodulekit.features.findings.appearance import appearance
from nodulekit.features.findings.calcium import calcification
from nodulekit.features.findings.ratings import ESTIMATES, Ratings
from nodulekit.features.findings.sections import Sections
from nodulekit.features.regression import KernelRegression, centred_ranks, similarity
from nodulekit.models.inner import ThresholdSettings
from nodulekit.models.kernel.classifier import KERNEL_LENGTH, KernelClassifier
from nodulekit.models.kernel.fitting import QUANTILES
from nodulekit.models.model import Model, digest_of
from nodulekit.models.settings import TrainingSettings
from nodulekit.models.training_range import TrainingRange
from nodulekit.pipeline import ExtractionSettings
from nodulekit.segmentation.measurements import axial_axes_mm
from Tools.ready_model.changes import AS_IT_IS, CONSENSUS, SHARPER, SOFTER, SPECK

SCORED_FEATURES = (STEADY_DIAMETER, SPICULATION, LOBULATION, SOLIDITY, BENIGN_CALCIUM)
# A speck sometimes collapses the outline, and a few such twins must not rule the fit.
TWIN_WEIGHTS = {CONSENSUS: 0.4, SOFTER: 2.0, SHARPER: 2.0, SPECK: 0.5}
RATING_CENTRES, SCORE_CENTRES, FOLDS = 200, 80, 5
# The ridge, and the weight of steadiness.
FOR_RATINGS, FOR_SIZE, FOR_SCORE = (0.5, 4.0), (0.2, 15.0), (0.5, 6.0)
CALCIFIED_RATING, CALCIUM_RELEVANCE = 1.0, 1.0
EVENNESS, RISE_A_POINT_OF_SPICULATION = 0.3, 0.3
THICKEST_MM = 5.0


@dataclass(frozen=True, eq=False)
class Seen:
    """One view of every nodule. A row is NaN where no outline was found."""

    names: tuple[str, ...]
    appearance: np.ndarray
    benign_calcium: np.ndarray
    long_axis_mm: np.ndarray

    @classmethod
    def of(cls, outlined):
        rows = []
        for scan, outline in filter(None, outlined):
            values = appearance(sections := Sections.of(scan, outline))
            long_axis_mm = axial_axes_mm(outline.in_lps_order())[0]
            rows.append([*values.values(), calcification(sections)[1], long_axis_mm])
        table = np.full((len(outlined), len(rows[0])), np.nan)
        table[list(map(bool, outlined))] = rows
        return cls(tuple(values), table[:, :-2], table[:, -2], table[:, -1])

    @property
    def diameter_mm(self):
        return self.appearance[:, self.names.index("diameter_mm")]

    def features(self, ratings):
        found = ratings.estimate(self.appearance) | {BENIGN_CALCIUM: self.benign_calcium}
        values = np.column_stack([found[name] for name in SCORED_FEATURES])
        return np.where(np.isnan(self.diameter_mm)[:, None], np.nan, values)


def mean_rating(nodules, name):
    return np.array([np.mean(each.ratings[name]) for each in nodules])


def patient_folds(nodules):
    patients, owner = np.unique([each.patient_id for each in nodules], return_inverse=True)
    return np.random.default_rng(0).permutation(len(patients))[owner] % FOLDS


def _start(values, rows, count, relevance=None):
    """A regression without weights. Its centres follow only the rows' mean and covariance."""
    quantiles = np.nanquantile(values[AS_IT_IS][rows], np.linspace(0.002, 0.998, QUANTILES), axis=0)
    # Ranks alone would crowd together the few nodules that are subsolid or spiculated.
    low, median, high = quantiles[:: QUANTILES // 2]
    halves = [np.linspace(*ends, QUANTILES // 2 + 1) for ends in ((low, median), (median, high))]
    quantiles += EVENNESS * (np.vstack([halves[0], halves[1][1:]]) - quantiles)
    ranks = centred_ranks(values[AS_IT_IS][rows], quantiles)
    relevance = np.ones(ranks.shape[1]) if relevance is None else relevance
    relevance = relevance / np.linalg.norm(relevance) / KERNEL_LENGTH
    root = np.linalg.cholesky(np.cov(ranks.T) + 1e-3 * np.eye(ranks.shape[1]))
    centres = ranks.mean(axis=0) + np.random.default_rng(0).normal(size=(count, len(root))) @ root.T
    return KernelRegression(quantiles, relevance, centres * relevance, np.zeros(count))


def _bumps(start, values):
    """For each view, the bumps' heights and a constant; NaN for a nodule without an outline."""
    return {
        view: np.c_[similarity(start.positions(each), start.centres), np.ones(len(each))]
        * np.where(np.isnan(each).all(axis=1), np.nan, 1)[:, None]
        for view, each in values.items()
    }


def _steady_weights(start, bumps, wanted, trust, penalties):
    """The bumps' weights and then the constant. `wanted` is by view, and `trust` by nodule."""
    ridge, steadiness = penalties
    twins = {view: TWIN_WEIGHTS.get(view, 1.0) for view in bumps if view != AS_IT_IS}
    terms = [(0.5, bumps[view], wanted[view]) for view in (AS_IT_IS, CONSENSUS)] + [
        (
            steadiness * weight / sum(twins.values()),
            bumps[view] - bumps[AS_IT_IS],
            wanted[view] - wanted[AS_IT_IS],
        )
        for view, weight in twins.items()
    ]
    gram = ridge * linalg.block_diag(similarity(start.centres, start.centres), 0)
    gram, moment = gram + 1e-5 * np.eye(len(gram)), 0
    for weight, rows, target in terms:
        used = (trust > 0) & ~np.isnan(rows[:, 0])
        weighted = rows[used].T * (weight * trust[used])
        gram, moment = gram + weighted @ rows[used], moment + weighted @ target[used]
    return linalg.solve(gram, moment, assume_a="pos")


def fit_ratings(nodules, seen, rows):
    """A cube counts half, as it has one reader. The size is a correction to the outline's own."""
    values = {view: each.appearance for view, each in seen.items()}
    start = _start(values, rows, RATING_CENTRES)
    bumps, trust = _bumps(start, values), rows * [0.5 if n.is_cube else 1 for n in nodules]
    true_mm = seen[CONSENSUS].diameter_mm
    corrections = {view: np.log(true_mm / each.diameter_mm) for view, each in seen.items()}
    columns = [_steady_weights(start, bumps, corrections, trust, FOR_SIZE)]
    for name in ESTIMATES.values():
        wanted = dict.fromkeys(seen, mean_rating(nodules, name))
        columns.append(_steady_weights(start, bumps, wanted, trust, FOR_RATINGS))
    weights = np.column_stack(columns)
    return Ratings(seen[AS_IT_IS].names, replace(start, weights=weights[:-1]), weights[-1])


def fit_score(nodules, features, rows):
    """The mean malignancy rating above that of a calcified nodule, learned from the others.

    Benign calcium then enters as a distance from every bump, so it can only lower the result.
    """
    values = {view: each[:, :-1] for view, each in features.items()}
    rows = rows & (features[CONSENSUS][:, -1] == 0) & [not each.is_cube for each in nodules]
    wanted = dict.fromkeys(values, mean_rating(nodules, "malignancy") - CALCIFIED_RATING)
    # Few small nodules are spiculated. Without this twin, spicules might lower their score.
    values["spiculated"] = values[AS_IT_IS] + [0, 0.5, 0, 0]
    wanted["spiculated"] = wanted[AS_IT_IS] + 0.5 * RISE_A_POINT_OF_SPICULATION
    relevance = None
    for _ in range(2):  # The first fit's slopes say how much each feature matters.
        fit = _start(values, rows, SCORE_CENTRES, relevance)
        weights = _steady_weights(fit, _bumps(fit, values), wanted, rows * 1.0, FOR_SCORE)
        fit = replace(fit, weights=weights[:-1])
        slopes = fit.slopes(fit.positions(values[AS_IT_IS][rows]))
        relevance = np.sqrt((slopes**2).mean(axis=0))
    # A model file has no constant, so the bumps take it in, over all possible ranks.
    anywhere = np.random.default_rng(0).uniform(-1, 1, (4000, len(relevance)))
    bumps = similarity(anywhere * np.sqrt(3) * fit.relevance, fit.centres)
    ones = linalg.solve(bumps.T @ bumps + 1e-4 * np.eye(SCORE_CENTRES), bumps.sum(axis=0))
    knots = np.r_[np.zeros(QUANTILES - 1), 1][:, None]
    none = centred_ranks(np.zeros((SCORE_CENTRES, 1)), knots) * CALCIUM_RELEVANCE
    return KernelRegression(
        np.c_[fit.quantiles, knots],
        np.r_[fit.relevance, CALCIUM_RELEVANCE],
        np.c_[fit.centres, none],
        fit.weights + weights[-1] * ones,
    )


def out_of_fold(nodules, seen):
    """For each view, the score's regression for patients that neither step has seen."""
    folds, raw = patient_folds(nodules), {view: np.empty(len(nodules)) for view in seen}
    for fold in range(FOLDS):
        ratings = fit_ratings(nodules, seen, folds != fold)
        features = {view: each.features(ratings) for view, each in seen.items()}
        score = fit_score(nodules, features, folds != fold)
        for view, values in features.items():
            found = np.where(np.isnan(values[:, 0]), np.nan, score.at(score.positions(values)))
            raw[view][folds == fold] = found[folds == fold]
    return raw


def threshold_for(positive_scores, sensitivity):
    """The k-th lowest of n scores, which a new positive reaches with chance 1 - k / (n + 1)."""
    k = int((1 - sensitivity) * (len(positive_scores) + 1) + 1e-9)
    return float(np.sort(positive_scores)[max(k, 1) - 1])


def fit_ready_model(nodules, seen, ratings, segmenter):
    features = {view: each.features(ratings) for view, each in seen.items()}
    score = fit_score(nodules, features, np.full(len(nodules), True))
    unseen, labels = out_of_fold(nodules, seen)[AS_IT_IS], np.array([n.label for n in nodules])
    known = (labels >= 0) & ~np.isnan(unseen)
    curve = LogisticRegression().fit(unseen[known, None], labels[known], np.full(known.sum(), 10))
    slope, intercept = float(curve.coef_[0, 0]), float(curve.intercept_[0])
    classifier = KernelClassifier(SCORED_FEATURES, score, FOR_SCORE[0], slope, intercept, 0.0)
    positives = classifier.calibrated(unseen[known & (labels == 1)])
    threshold = threshold_for(positives, ThresholdSettings().sensitivity)

    crops = [each for each in nodules if not each.is_cube]
    is_crop = [not each.is_cube for each in nodules]
    sizes = np.r_[seen[AS_IT_IS].long_axis_mm[is_crop], seen[CONSENSUS].long_axis_mm[is_crop]]
    spans = np.nanquantile(np.vstack(list(features.values())), [0, 0.5, 1], axis=0)
    spans[1] = np.median(score.quantiles, axis=0)
    trained_on = TrainingRange(
        (float(np.nanmin(sizes)), float(np.nanmax(sizes))),
        (round(float(min(each.scan.spacing_mm[2] for each in crops)), 2), THICKEST_MM),
        ("given", "learned"),
        spans,
    )
    return Model(
        replace(classifier, threshold=threshold),
        None,
        ExtractionSettings(segmenter).to_dict(),
        trained_on,
        TrainingSettings(target="rating_mean", label_meaning="suspicion"),
        nodules=len(crops),
        patients=len({each.patient_id for each in crops}),
        patients_digest=digest_of(each.patient_id for each in nodules),
    )
