"""The odds ratios of a logistic model, and intervals from the same terms without a penalty."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodulekit.evaluation.statistics import Z_95, Estimate
from nodulekit.features.table import FeatureTable, Texts
from nodulekit.imaging.volume import Floats
from nodulekit.models.facts import Fact
from nodulekit.models.linear import LinearTerms, probability
from nodulekit.models.penalized import fit_logistic

# A larger coefficient or error for one standard deviation means that its best value is infinite.
MOST_LOG_ODDS = 15


@dataclass(frozen=True)
class OddsRatio:
    """`in_model` is what the score uses. A penalized coefficient has no valid interval.

    `refitted` has one, but it ignores that the LASSO chose the image features from the same data.
    It is None for a term that separates the classes, and if the terms repeat each other.
    """

    name: str
    per: str
    in_model: float
    refitted: Estimate | None


def odds_ratios(terms: LinearTerms, facts: tuple[Fact, ...], rows: FeatureTable) -> list[OddsRatio]:
    """`rows` are the labelled training rows, as the classifier read them."""
    columns = np.column_stack([np.ones(len(rows)), terms.standardized(rows)])
    refit = _refit(columns, rows.labels, rows.patient_ids)
    fact_of, ratios = {term: fact for fact in facts for term in fact.terms}, []
    for index, name in enumerate(terms.names):
        scale = terms.scale[index]
        if (fact := fact_of.get(name)) and fact.categories:
            step, per = 1 / scale, f"against {fact.categories[0]}"
        elif fact:
            units = _readable_step(scale)
            step, per = units / scale, "per unit" if units == 1 else f"per {units:g} units"
        elif terms.floors[index]:
            step, per = 1, f"per SD (times {2**scale:.3g})"
        else:
            step, per = 1, f"per SD ({scale:.3g})"
        limits = np.exp(step * refit[index]).tolist()
        refitted = None if np.isnan(limits).any() else Estimate(*limits)
        in_model = float(np.exp(step * terms.weights[index]))
        ratios.append(OddsRatio(name, per, in_model, refitted))
    return ratios


def _readable_step(spread: float) -> float:
    """One unit of a platelet count has an odds ratio of 1.00, and one of an ADC has 1e300."""
    return 1.0 if 0.3 <= spread < 50 else float(10 ** np.round(np.log10(spread)))


def _refit(columns: Floats, labels: NDArray[np.int64], patients: Texts) -> Floats:
    """Each term's coefficient and Wald limits, with the sandwich variance for clusters."""
    names, owner = np.unique(patients, return_inverse=True)
    rows, terms = columns.shape
    if len(names) <= terms or np.linalg.matrix_rank(columns) < terms:
        return np.full((terms - 1, 3), np.nan)
    weights = fit_logistic(columns, labels, 1e-8)
    risks = probability(columns @ weights)
    bread = np.linalg.pinv((columns.T * (risks * (1 - risks))) @ columns, 0, hermitian=True)
    is_finite = (np.abs(weights) < MOST_LOG_ODDS) & (np.abs(np.diag(bread)) < MOST_LOG_ODDS**2)
    by_patient = np.zeros((len(names), terms))
    np.add.at(by_patient, owner, columns * (labels - risks)[:, None])
    correction = len(names) / (len(names) - 1) * (rows - 1) / (rows - terms)
    errors = np.sqrt(correction * ((by_patient @ bread) ** 2).sum(axis=0))
    limits = weights[:, None] + np.outer(errors, [0, -Z_95, Z_95])
    return np.where(is_finite[:, None], limits, np.nan)[1:]
