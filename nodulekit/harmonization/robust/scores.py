"""Normal scores: a rising map of each feature that takes the weight out of a heavy tail."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from nodulekit.imaging.volume import Floats

KNOTS = 13
# In spans from the median to a bound.
FAR = 1e6
PINNED_SHARE = 0.2
_FEATURES_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class NormalScores:
    """Straight lines between `knots` and their `scores`, both knots by features.

    The first and last knots are the lowest and highest training values.
    """

    knots: Floats
    scores: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        ordered, counts = np.sort(values.T), np.maximum((~np.isnan(values)).sum(axis=0), 1)
        shares = ndtr(np.linspace(1, -1, KNOTS) * ndtri(0.5 / len(values)))
        places = (shares[:, None] * counts).astype(np.int64)
        knots = np.nan_to_num(np.take_along_axis(ordered.T, places, axis=0))
        # Tied values share the middle of their ranks.
        ranks = [
            each.searchsorted(own) + each.searchsorted(own, "right")
            for each, own in zip(ordered, knots.T, strict=True)
        ]
        return cls(knots, ndtri(np.maximum(np.transpose(ranks), 1) / (2 * counts)))

    def forward(self, values: Floats) -> Floats:
        return _interpolated(values, *self._lines)

    def moved(self, values: Floats, scores: Floats, change: Floats) -> Floats:
        """The values whose `scores` are changed by so much.

        None leaves the training range, or goes further outside it. A value at a bound that many
        scans share, as 0 is for calcium, stays. So does the 0 of any feature that is mostly 0.
        """
        (low, high), (first, last) = self.knots[[0, -1]], self.scores[[0, -1]]
        result = _interpolated(scores + change, *self._lines[::-1])
        result = np.clip(result, np.fmin(values, low), np.fmax(values, high))
        crowded = ndtri(PINNED_SHARE / 2)
        pinned = ((values == low) & (first > crowded)) | ((values == high) & (last < -crowded))
        pinned |= (values == 0) & (self.knots[len(self.knots) // 2] == 0)
        return np.where(pinned | (change == 0), values, result)

    @cached_property
    def _lines(self) -> tuple[Floats, Floats]:
        """With a far knot at either end, so that a new site beyond the range keeps its order."""
        half = len(self.knots) // 2
        knots, scores = (
            np.vstack([at[0] - FAR * (at[half] - at[0]), at, at[-1] + FAR * (at[-1] - at[half])])
            for at in (self.knots, self.scores)
        )
        return np.ascontiguousarray(knots.T), np.ascontiguousarray(scores.T)


def _interpolated(values: Floats, start: Floats, end: Floats) -> Floats:
    """Block by block, as turning a large matrix at once is slow."""
    result = np.empty(values.shape)
    for first in range(0, values.shape[1], _FEATURES_AT_ONCE):
        block = slice(first, first + _FEATURES_AT_ONCE)
        columns = zip(values[:, block].T.copy(), start[block], end[block], strict=True)
        result[:, block] = np.transpose([np.interp(*column) for column in columns])
    return result
