"""A smooth function of ranks. The kernel model and the estimated ratings are both of this form."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nodulekit.imaging.volume import Floats


@dataclass(frozen=True, eq=False)
class KernelRegression:
    """A sum of Gaussian bumps over ranks. Each column of `quantiles` rises through one feature."""

    quantiles: Floats
    relevance: Floats
    centres: Floats
    weights: Floats

    def positions(self, values: Floats) -> Floats:
        return centred_ranks(values, self.quantiles) * self.relevance

    def at(self, positions: Floats) -> Floats:
        return similarity(positions, self.centres) @ self.weights

    def slopes(self, positions: Floats) -> Floats:
        pulls = similarity(positions, self.centres) * self.weights
        return 2 * (pulls @ self.centres - pulls.sum(axis=1, keepdims=True) * positions)


def quantiles_of(values: Floats, shares: ArrayLike) -> Floats:
    """Of each column, at rising shares. `np.nanquantile` takes several times as long."""
    ordered = np.sort(np.ascontiguousarray(values.T))
    places = np.outer(np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0), np.array(shares))
    low, high = (np.take_along_axis(ordered, f(places).astype(int), 1) for f in (np.floor, np.ceil))
    return np.maximum.accumulate((low + (high - low) * (places % 1)).T)


def centred_ranks(values: Floats, quantiles: Floats) -> Floats:
    """Each value's place among the quantiles, with mean 0 and variance 1; 0 where it is missing."""
    levels = np.linspace(-1, 1, len(quantiles)) * np.sqrt(3)
    ranks, least_steps = np.empty(values.T.shape), np.diff(quantiles, axis=0).min(axis=0, initial=1)
    for column, knots in enumerate(quantiles.T):
        middles = levels
        if least_steps[column] <= 0:
            knots, which, counts = np.unique(knots, return_inverse=True, return_counts=True)
            middles = np.bincount(which, levels) / counts
        ranks[column] = np.interp(values[:, column], knots, middles)
    ranks[np.isnan(ranks)] = 0
    return np.ascontiguousarray(ranks.T)


def similarity(positions: Floats, centres: Floats) -> Floats:
    squares = (positions**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1)
    exponents = np.subtract(2 * positions @ centres.T, squares, out=squares)
    return np.exp(exponents, out=exponents)
