"""Put the scores of the folds' models on one scale, so that they can be ranked together.

Leaving patients out moves a model against them. Without a malignant case its intercept falls, and
without the cases that support it its weights shrink. Pooled as they are, such scores give a weak
model too low an AUC, down to 0.2 for noise with leave-one-out. No label is read here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from nodulekit.imaging.volume import Floats
from nodulekit.models.linear import log_odds_of

# Scores that differ only by the order of a sum are a tie.
COMPARED_DIGITS = 10


@dataclass(frozen=True, eq=False)
class Standing:
    """The held-out nodules' standard scores, among all nodules as their fold's model scores them.

    `mean` and `spread` are that model's. For probabilities, they are of the log odds.
    """

    standard: Floats
    mean: float
    spread: float

    @classmethod
    def of(cls, scores: Floats, held_out: NDArray[np.bool_], is_probability: bool) -> Self:
        values = log_odds_of(scores) if is_probability else scores
        known = values[~np.isnan(values)]
        distinct, counts = np.unique(known, return_counts=True)
        if 2 * len(distinct) <= len(known):
            # Nodules of one category must still tie, so they go by rank. Other models cannot: one
            # that overfits would rank a new nodule just above the benign ones that it has learned.
            ranks = (np.cumsum(counts) - counts / 2) / len(known)
            values = np.interp(values, distinct, special.ndtri(ranks))
        standard = (values - np.nanmean(values)) / (np.nanstd(values) or 1)
        return cls(standard[held_out], float(known.mean()), float(known.std()))


def on_one_scale(
    standings: Mapping[int, Standing], folds: NDArray[np.int64], is_probability: bool
) -> Floats:
    """Scores with the mean and spread of the average fold. NaN for a fold without a standing."""
    standard = np.full(len(folds), np.nan)
    for fold, each in standings.items():
        standard[folds == fold] = each.standard.round(COMPARED_DIGITS)
    mean, spread = np.mean([(e.mean, e.spread) for _, e in sorted(standings.items())], axis=0)
    values = mean + spread * standard
    return np.asarray(special.expit(values) if is_probability else values)
