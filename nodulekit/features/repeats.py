"""Features that were measured more than once, and how well the measurements agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.imaging.volume import Floats

LEAST_NODULES, FEATURES_AT_ONCE = 3, 64
# Values that differ by less than this share of their size differ only by rounding.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Repeats:
    """`values[nodule, repeat, feature]`, NaN where one is missing.

    `source` says what the repeats are, as in "the outlines of 4 readers".
    """

    case_ids: NDArray[np.str_]
    names: tuple[str, ...]
    values: Floats
    source: str

    def stable(self, names: Sequence[str], case_ids: NDArray[np.str_], min_icc: float) -> list[str]:
        """The names whose ICC reaches `min_icc`, judged on those cases and no others.

        A column that was not repeated, such as age, is no image feature and stays.
        """
        rows = np.isin(self.case_ids, case_ids)
        if rows.sum() < LEAST_NODULES:
            raise InputError(
                f"only {rows.sum()} training nodules were measured more than once, and an ICC "
                f"needs {LEAST_NODULES}; give `repeats=` of these nodules, or drop `min_icc=`"
            )
        icc = dict(zip(self.names, MeanSquares.of(self.values[rows]).icc, strict=True))
        kept = [name for name in names if icc.get(name, 1.0) >= min_icc]
        if icc.keys().isdisjoint(kept):
            raise InputError(f"no feature has an ICC of {min_icc:g} or more; lower `min_icc=`")
        return kept


@dataclass(frozen=True, eq=False)
class MeanSquares:
    """The two-way analysis of variance of each feature, on the nodules that have all its repeats.

    They are NaN for a feature that is constant, or that too few nodules have.
    """

    repeats: int
    nodules: NDArray[np.int64]
    of_nodules: Floats
    of_repeats: Floats
    of_error: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        """A few features at a time, which spares memory when there are a thousand."""
        blocks = np.array_split(values, 1 + values.shape[2] // FEATURES_AT_ONCE, axis=2)
        nodules, *squares = map(np.concatenate, zip(*map(cls._of_block, blocks), strict=True))
        return cls(values.shape[1], nodules, *squares)

    @staticmethod
    def _of_block(values: Floats) -> tuple[NDArray[np.int64], Floats, Floats, Floats]:
        complete = np.isfinite(values).all(axis=1, keepdims=True)
        nodules, k = complete.sum(axis=(0, 1)), values.shape[1]
        n = np.where(nodules < LEAST_NODULES, np.nan, nodules)
        known = np.where(complete, values, 0.0)
        mean = known.sum(axis=(0, 1)) / (n * k)
        centred = (known - mean) * complete
        by_nodule, by_repeat = centred.mean(axis=1, keepdims=True), centred.sum(axis=0) / n
        error = (centred - by_nodule - by_repeat) * complete
        varies = np.abs(centred).max(axis=(0, 1), initial=0) > ROUNDING * np.abs(mean)
        n = np.where(varies, n, np.nan)
        return (
            nodules,
            k * np.square(by_nodule).sum(axis=(0, 1)) / (n - 1),
            n * np.square(by_repeat).sum(axis=0) / (k - 1),
            np.square(error).sum(axis=(0, 1)) / ((n - 1) * (k - 1)),
        )

    @property
    def icc(self) -> Floats:
        """Shrout and Fleiss's ICC(2,1): random effects, absolute agreement, one measurement."""
        k, error = self.repeats, self.of_error
        total = self.of_nodules + (k - 1) * error + k * (self.of_repeats - error) / self.nodules
        return np.asarray((self.of_nodules - error) / total)
