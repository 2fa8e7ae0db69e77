"""The figures of Docs/ready-model.md and of the findings. FOLDER keeps the outlines between runs.

python -m Tools.validation.ready_model FOLDER
"""

import functools
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from nodulekit.evaluation.metrics import weighted_aucs
from nodulekit.evaluation.statistics import bootstrap_interval, exact_interval
from nodulekit.features.anchored import anchored_features
from nodulekit.features.anchored_names import ANCHORED_FEATURES, FINE_FEATURES
from nodulekit.features.findings.findings import find
from nodulekit.features.findings.ratings import ESTIMATES
from nodulekit.features.table import LABELS, FeatureTable
from nodulekit.models.fitting import fit_models
from nodulekit.models.model import FIRST_READY_MODEL, READY_MODEL, Model
from nodulekit.models.settings import TrainingSettings
from nodulekit.pipeline import extraction_of
from nodulekit.segmentation.measurements import measure
from Tools.ready_model.changes import AS_IT_IS, CLICK, SPECK, THICK, VIEWS, outlined
from Tools.ready_model.method import Seen, out_of_fold
from Tools.ready_model.nodules import rated_nodules

NO_SCORE = -1e9  # Every case counts: a nodule without an outline ranks lowest.


def feature_table(nodules, pairs):
    values = np.full((len(nodules), len(ANCHORED_FEATURES)), np.nan)
    for row, pair in enumerate(pairs):
        if pair:
            values[row] = list((anchored_features(*pair) | find(*pair)[1]).values())
    columns = {
        "case_id": [each.case_id for each in nodules],
        "patient_id": [each.patient_id for each in nodules],
        "label": [(*LABELS, "")[each.label] for each in nodules],
    }
    return FeatureTable(columns, tuple(ANCHORED_FEATURES), values)


def print_aucs(nodules, scores):
    """The lead is that of the first of `scores`."""
    labels, patients, sizes = (
        np.array([getattr(each, name) for each in nodules])
        for name in ("label", "patient_id", "diameter_mm")
    )

    def interval(rows, *compared):
        def statistic(weights):
            known = (np.nan_to_num(each[rows], nan=NO_SCORE) for each in compared)
            first, *others = (weighted_aucs(labels[rows], each, weights) for each in known)
            return first - sum(others)

        return bootstrap_interval(statistic, patients[rows])

    for rows in (labels >= 0, (labels >= 0) & (sizes >= 6) & (sizes <= 15)):
        print(f"\n| {rows.sum()} nodules | AUC | lead |")
        for name, each in scores.items():
            lead = interval(rows, next(iter(scores.values())), each)
            print(f"| {name} | {interval(rows, each)} | {lead} |")


def print_steadiness(name, nodules, scores, threshold):
    """Flips are counted among the nodules that have an outline both times."""
    labels, usual = np.array([each.label for each in nodules]), scores[AS_IT_IS]
    print(f"\n{name}, from {threshold:.3f}; {np.isnan(usual).sum()} of {len(usual)} unscored")
    for what, label in (("sensitivity", 1), ("specificity", 0)):
        right = ((usual >= threshold) == label)[labels == label]
        print(f"{what}: {exact_interval(int(right.sum()), len(right)):.1%}")
    for view, each in scores.items():
        both = ~np.isnan(each + usual)
        flips = ((each >= threshold) != (usual >= threshold))[both]
        known = np.nan_to_num(each[labels >= 0], nan=NO_SCORE)
        auc = weighted_aucs(labels[labels >= 0], known, np.ones((1, len(known))))[0]
        print(
            f"| {view} | {flips.sum()} of {len(flips)}, {flips.mean():.1%} | AUC {auc:.3f} | "
            f"mean change {np.abs(each - usual)[both].mean():.3f} | {(~both).sum()} unscored | "
            f"sensitivity {np.mean(each[labels == 1] >= threshold):.1%}, "
            f"specificity {np.mean(each[labels == 0] < threshold):.1%} |"
        )
    is_large = np.array([each.diameter_mm >= 8 for each in nodules])
    for kind, rows in (("all", True), ("rated above 3", labels == 1), ("from 8 mm", is_large)):
        cleared = scores[SPECK][rows & (usual >= threshold)] < threshold
        print(f"cleared by a speck, {kind}: {cleared.sum()} of {len(cleared)}")


def print_agreement(name, nodules, found, of_ratings, statistic):
    """Ours, and each reader's, against the other readers; and ours against all of a nodule's."""
    everyone, rows = [], []
    for nodule, ours in zip(nodules, found, strict=True):
        ratings = {scale: np.array(each) for scale, each in nodule.ratings.items()}
        everyone.append((nodule.patient_id, ours, of_ratings(ratings, slice(None))))
        if not nodule.is_cube:
            for is_reader in np.eye(len(ratings["malignancy"]), dtype=bool):
                both = (of_ratings(ratings, readers) for readers in (is_reader, ~is_reader))
                rows.append((nodule.patient_id, ours, *both))
    said = []
    for table, column in ((everyone, 1), (rows, 1), (rows, 2)):
        usable = [row for row in table if row[column] is not None and row[-1] is not None]
        patients, one, other = (np.array([row[i] for row in usable]) for i in (0, column, -1))
        each = functools.partial(statistic, one, other)
        interval = bootstrap_interval(lambda w, f=each: np.array(list(map(f, w))), patients)
        shown = "undefined" if interval is None else f"{interval:.2f}"
        said.append(f"{shown}, {np.mean(one == other):.0%} equal, n={len(usable)}")
    print(f"| {name} | {' | '.join(said)} |")


def correlation(one, other, weights):
    covariance = np.cov(one, other, aweights=weights)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def kappa(one, other, weights):
    kinds = np.union1d(one, other)
    joint = (one[:, None] == kinds).T * weights @ (other[:, None] == kinds) / weights.sum()
    chance = joint.sum(axis=0) @ joint.sum(axis=1)
    return (joint.trace() - chance) / (1 - chance) if chance < 1 else np.nan


def rated_type(ratings, readers):
    texture = np.median(ratings["texture"][readers])
    return "non-solid" if texture <= 2 else "part-solid" if texture < 4 else "solid"


def rated_margin(ratings, readers):
    if np.median(ratings["spiculation"][readers]) >= 3:
        return "spiculated"
    return "ill-defined" if np.median(ratings["margin"][readers]) < 3 else "smooth"


def rated_pattern(ratings, readers):
    """LIDC's codes: 1 popcorn, 2 laminated, 3 solid, 4 non-central, 5 central, 6 absent."""
    if "calcification" in ratings:
        return np.isin(ratings["calcification"][readers], (1, 2, 3, 5)).mean() >= 0.5
    return None


def rated_central(ratings, readers):
    codes = ratings.get("calcification", np.full(1, 6))[readers]
    return (codes == 5).sum() > (codes == 3).sum() if rated_pattern(ratings, readers) else None


def print_findings(nodules, pairs):
    nodules = [nodule for nodule, pair in zip(nodules, pairs, strict=True) if pair]
    findings, values = zip(*(find(*pair) for pair in pairs if pair), strict=True)
    types = [measure(*pair).nodule_type for pair in pairs if pair]
    patterns = [each.calcification_pattern for each in findings]
    print("\n| finding | ours with all readers | ours with the rest | a reader with the rest |")
    for feature, scale in ESTIMATES.items():
        estimates = [each[feature] for each in values]
        print_agreement(
            scale, nodules, estimates, lambda r, i, s=scale: r[s][i].mean(), correlation
        )

    def subsolid(kind):
        return None if kind == "solid" else kind

    for name, found, of_ratings in (
        ("margin", [each.margin for each in findings], rated_margin),
        ("type", types, rated_type),
        ("part- or non-solid", list(map(subsolid, types)), lambda *r: subsolid(rated_type(*r))),
        ("benign calcium", [each in ("diffuse", "central") for each in patterns], rated_pattern),
        ("central", [{"central": True, "diffuse": False}.get(p) for p in patterns], rated_central),
    ):
        print_agreement(name, nodules, found, of_ratings, kappa)


def print_changed_types(usual, thick):
    types = [
        [measure(*pair).nodule_type for pair in both]
        for both in zip(usual, thick, strict=True)
        if all(both)
    ]
    print("\ntypes on thin and on thick slices:", Counter(map(tuple, types)))


def main(data, folder):
    training, held_out = (rated_nodules(data, each) for each in (False, True))
    models = {name: Model.load(name) for name in (READY_MODEL, FIRST_READY_MODEL)}
    segmenter = extraction_of(models[READY_MODEL]).segmenter

    @functools.cache
    def table(view, segmenter):
        return feature_table(held_out, outlined(held_out, view, segmenter, folder))

    taught = feature_table(training, outlined(training, AS_IT_IS, segmenter, folder))
    for name, features in (("steady", ()), ("fine", tuple(FINE_FEATURES))):
        [fit] = fit_models([taught], TrainingSettings(features=features))
        models[f"plain `train` on the {name} features"] = fit.model
    usual = {}
    for name, model in models.items():
        own = extraction_of(model).segmenter if model.extraction else segmenter
        scores = {view: model.score(table(view, own)).scores for view in (*VIEWS, CLICK)}
        print_steadiness(name, held_out, scores, model.classifier.threshold)
        usual[name] = scores[AS_IT_IS]
    pairs = outlined(held_out, AS_IT_IS, segmenter, folder)
    print_aucs(held_out, usual | {"size alone": Seen.of(pairs).long_axis_mm})
    print_findings(held_out, pairs)
    print_changed_types(pairs, outlined(held_out, THICK, segmenter, folder))

    print("\nIn five folds of the training patients")
    seen = {view: Seen.of(outlined(training, view, segmenter, folder)) for view in VIEWS}
    classifier = models[READY_MODEL].classifier
    scores = {view: classifier.calibrated(raw) for view, raw in out_of_fold(training, seen).items()}
    print_steadiness(READY_MODEL, training, scores, classifier.threshold)
    print_aucs(training, {READY_MODEL: scores[AS_IT_IS], "size": seen[AS_IT_IS].long_axis_mm})
    labels = np.array([each.label for each in training])
    for low in np.arange(5) / 5:
        among = labels[(labels >= 0) & (scores[AS_IT_IS] >= low) & (scores[AS_IT_IS] < low + 0.2)]
        print(f"scores from {low:.1f}: {among.sum()} of {len(among)} rated above 3")


if __name__ == "__main__":
    main(Path(os.environ["NODULEKIT_TEST_DATA"]), Path(sys.argv[1]))
