"""Terms that add to a model's log odds, each from one column. Needs numpy alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.classifier import stored_numbers


@dataclass(frozen=True, eq=False)
class LinearTerms:
    """Each adds `weight * (value - mean) / scale`. A missing value adds nothing.

    A term with a floor above 0 reads the logarithm to base 2 of its column, or of the floor if
    that is higher.
    """

    names: tuple[str, ...]
    floors: Floats
    mean: Floats
    scale: Floats
    weights: Floats

    @classmethod
    def of(cls, table: FeatureTable, names: Sequence[str], logged: Collection[str] = ()) -> Self:
        """Standardized over these rows, with no weights yet. Only positive columns are logged."""
        values, none = table.matrix(names), np.zeros(len(names))
        lowest = np.fmin.reduce(values)
        is_logged = np.isin(names, list(logged)) & (lowest > 0)
        # A power of two, far enough down that it is no nodule's value and seldom met.
        floors = np.where(is_logged, 2 ** np.floor(np.log2(np.where(is_logged, lowest, 1)) - 3), 0)
        terms = cls(tuple(names), floors, none, none + 1, none)
        values = terms.transformed(values)
        mean, spread = (np.nanmean, np.nanstd) if np.isnan(values).any() else (np.mean, np.std)
        scale = spread(values, axis=0)
        return replace(terms, mean=mean(values, axis=0), scale=np.where(scale > 0, scale, 1))

    def transformed(self, values: Floats) -> Floats:
        values, logged = np.array(values, order="F"), self.floors > 0
        values[:, logged] = np.log2(np.maximum(values[:, logged], self.floors[logged]))
        return values

    def standardized(self, table: FeatureTable) -> Floats:
        values = (self.transformed(table.matrix(self.names)) - self.mean) / self.scale
        return np.where(np.isnan(values), 0, values)

    def contributions(self, table: FeatureTable) -> Floats:
        return self.standardized(table) * self.weights

    @property
    def typical(self) -> Floats:
        """The values that add nothing."""
        logged = self.floors > 0
        return np.where(logged, 2 ** np.where(logged, self.mean, 0), self.mean)

    def weighted(self, weights: Floats) -> Self:
        """With those weights, and without the terms whose weight is 0."""
        kept = np.flatnonzero(weights)
        arrays = (each[kept] for each in (self.floors, self.mean, self.scale, weights))
        return type(self)(tuple(self.names[index] for index in kept), *arrays)

    def to_dict(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        names = tuple(map(str, stored["names"]))
        arrays = (
            stored_numbers(stored, key, len(names), positive=key == "scale")
            for key in ("floors", "mean", "scale", "weights")
        )
        return cls(names, *arrays)


NO_TERMS = LinearTerms((), *np.empty((4, 0)))


def log_odds_of(probabilities: Floats, surest: float = 1e-15) -> Floats:
    """Finite also where a probability has been rounded to 0 or 1."""
    clipped = np.clip(probabilities, surest, 1 - surest)
    return np.asarray(np.log(clipped / (1 - clipped)))


def probability(log_odds: Floats) -> Floats:
    return (1 + np.tanh(log_odds / 2)) / 2
