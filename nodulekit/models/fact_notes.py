"""What a prediction says about a patient's clinical variables. Each function answers by row."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.facts import Fact
from nodulekit.models.reasons import SMALLEST_SHARE

# A number this many training ranges beyond the range is a typing error, or in another unit.
FAR_SPANS = 1.0

Notes = dict[int, list[str]]


def missing_facts(table: FeatureTable, facts: Sequence[Fact]) -> Notes:
    """The names of those that took the training mean because their cell is empty."""
    names = defaultdict(list)
    for fact in facts:
        values, unread = fact.read(table)
        for row in np.flatnonzero(np.isnan(values[:, 0]) & (unread == "")).tolist():
            names[row].append(fact.name)
    return dict(names)


def fact_remarks(table: FeatureTable, facts: Sequence[Fact]) -> dict[int, str]:
    """For an evaluation, which counts equal remarks and quotes no patient's cell."""
    remarks = dict.fromkeys(missing_facts(table, facts), "a missing clinical value took the mean")
    for fact in facts:
        unknown = f"{fact.name} has a value that was not learned, and took the mean"
        remarks |= dict.fromkeys(np.flatnonzero(fact.read(table)[1] != "").tolist(), unknown)
    return remarks


def fact_objections(table: FeatureTable, facts: Sequence[Fact]) -> Notes:
    """To values that the model cannot read, or that lie far from all that it has seen."""
    objections = defaultdict(list)
    for fact in facts:
        values, unread = fact.read(table)
        reach = FAR_SPANS * (fact.high - fact.low)
        is_far = ((values < fact.low - reach) | (values > fact.high + reach)).any(axis=1)
        for row in np.flatnonzero(is_far | (unread != "")).tolist():
            given = repr(str(unread[row])[:40]) if unread[row] else fact.shown(values[row])
            objections[row].append(f"{fact.name} is {given}, and {fact.expected}")
    return dict(objections)


def fact_reasons(
    table: FeatureTable, facts: Sequence[Fact], names: Sequence[str], contributions: Floats
) -> Notes:
    """A sentence for each fact that clearly moved the score."""
    sentences, least = defaultdict(list), SMALLEST_SHARE * np.abs(contributions).sum(axis=1)
    for fact in facts:
        values = fact.read(table)[0]
        pushes = contributions[:, [name in fact.terms for name in names]].sum(axis=1)
        subject = fact.name[0].upper() + fact.name[1:].replace("_", " ")
        usual = "" if fact.categories else f" (typical: {fact.means[0]:.3g})"
        for row in np.flatnonzero((np.abs(pushes) > least) & ~np.isnan(values[:, 0])).tolist():
            verb = "raises" if pushes[row] > 0 else "lowers"
            sentences[row].append(f"{subject} {verb} the score: {fact.shown(values[row])}{usual}")
    return dict(sentences)
