"""Stacks of texture matrices, kept as their filled cells: most cells of most matrices are empty."""

import functools

import numpy as np

from nodulekit.imaging.volume import Floats, Integers

Features = dict[str, Floats]
"""For each feature, a value for each region or matrix."""

_MOST_COUNTERS = 2**24
_TINY = np.finfo(np.float64).tiny


class Matrices:
    """`cell` numbers the filled cells, in order, in an array of shape (matrices, span, width).

    `numbers` lists the matrices that hold anything. A cell's `owner` is its matrix's place in that
    list, its `level` is its row within the matrix, and its `share` is its part of the `total`.
    """

    def __init__(self, cell: np.ndarray, count: np.ndarray, span: int, width: int) -> None:
        stack_row = cell // width
        matrix = stack_row // span
        self.span = span
        self.count = count.astype(np.float64)
        self.column = (cell - stack_row * width).astype(np.intp, copy=False)
        self.level = (stack_row - matrix * span).astype(np.intp, copy=False)

        self.starts, self._cells = _stretches(matrix)
        self.numbers = matrix[self.starts].astype(np.intp)
        self.total = self.sum(self.count)

    @classmethod
    def counting(
        cls, row: Integers, column: np.ndarray, span: int, weights: Floats | None = None
    ) -> "Matrices":
        """Counts how often each (row, column) occurs. Each matrix takes `span` rows."""
        width = int(column.max(initial=0)) + 1
        keys = row * width + column
        if weights is None:
            return cls(*tally(keys), span, width)
        cell, place = np.unique(keys[weights > 0], return_inverse=True)
        return cls(cell, np.bincount(place, weights[weights > 0]), span, width)

    @functools.cached_property
    def owner(self) -> Integers:
        return self.per_cell(np.arange(len(self.numbers)))

    @functools.cached_property
    def share(self) -> Floats:
        return np.asarray(self.count / self.per_cell(self.total))

    def cells_of(self, owners: Integers) -> tuple[Integers, Integers]:
        """The cells of some matrices, and the place of each one's matrix among those."""
        cells = self._cells[owners]
        place = np.arange(len(owners)).repeat(cells)
        return np.arange(len(place)) + (self.starts[owners] + cells - cells.cumsum())[place], place

    def per_cell(self, per_matrix: np.ndarray) -> np.ndarray:
        return per_matrix.repeat(self._cells)

    def sum(self, per_cell: np.ndarray) -> np.ndarray:
        return np.add.reduceat(per_cell, self.starts)

    def mean(self, per_cell: np.ndarray) -> Floats:
        return self.sum(self.share * per_cell)

    def variance(self, per_cell: np.ndarray) -> Floats:
        return self.mean((per_cell - self.per_cell(self.mean(per_cell))) ** 2)

    def counts_by(self, value: Integers, width: int | None = None) -> Floats:
        """Counts summed by a whole number that each cell has, a row for each matrix."""
        width = width or int(value.max(initial=0)) + 1
        size = len(self.numbers) * width
        counts = np.bincount(self.per_cell(np.arange(0, size, width)) + value, self.count, size)
        return np.asarray(counts, np.float64).reshape(-1, width)


def tally(keys: Integers) -> tuple[Integers, Integers]:
    """The distinct keys in order, and how often each occurs."""
    # Counting beats sorting unless nearly every counter would stay empty.
    if keys.max(initial=0) > 24 * len(keys):
        return tally_sorted(np.sort(keys))
    counts = np.bincount(keys)
    distinct = (counts != 0).nonzero()[0]
    return distinct, counts.take(distinct)


def tally_rows(keys: Integers, size: int) -> tuple[Integers, Integers]:
    """As `tally`, for keys below `size`, where each row's keys follow those of the row before.

    It changes `keys`.
    """
    rows = np.arange(len(keys), dtype=np.int64)[:, None]
    if not keys.shape[1] < size < min(500 * keys.size, _MOST_COUNTERS):
        return tally(np.add(keys, rows * size, out=keys).reshape(-1))
    # The rows use much the same few keys, so only those get a counter in each row.
    is_used, rank = np.zeros(size, bool), np.empty(size, np.int32)
    is_used[keys] = True
    used = is_used.nonzero()[0]
    rank[used] = np.arange(len(used))
    place, counts = tally(np.add(rank.take(keys), rows * len(used), out=keys).reshape(-1))
    row = place // len(used)
    return row * size + used.take(place - row * len(used)), counts


def tally_sorted(keys: np.ndarray) -> tuple[np.ndarray, Integers]:
    starts, lengths = _stretches(keys)
    return keys.take(starts), lengths


def _stretches(values: np.ndarray) -> tuple[Integers, Integers]:
    """Where each stretch of equal values starts, and its length."""
    is_edge = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    return edges[:-1], edges[1:] - edges[:-1]


def row_products(one: np.ndarray, other: np.ndarray) -> Floats:
    return np.einsum("ij,ij->i", one, other)


def entropy(p: Floats) -> Floats:
    """In bits, of each row of probabilities."""
    return 0.0 - row_products(p, np.log2(p + _TINY))


def ratio(above: np.ndarray, below: np.ndarray, otherwise: float) -> Floats:
    """A quotient, and `otherwise` where the divisor is 0."""
    return np.divide(above, below, out=np.full(np.shape(above), otherwise), where=below != 0)


def size_features(things: Matrices, *, small: str, large: str, thing: str, size: str) -> Features:
    """For GLRLM, GLSZM and GLDM, which count things by level and size. Words are PyRadiomics'."""
    level, extent = things.level.astype(np.float64), things.column.astype(np.float64)
    high, big = level * level, extent * extent
    low, little = 1 / high, 1 / big
    of_level, of_size = things.counts_by(things.level), things.counts_by(_ranks(things.column))
    by_level = row_products(of_level, of_level) / things.total
    by_size = row_products(of_size, of_size) / things.total
    # GLDM's LowGrayLevelEmphasis names no thing, where GLRLM has LowGrayLevelRunEmphasis.
    infix = "" if thing == size else thing
    return {
        "GrayLevelNonUniformity": by_level,
        "GrayLevelNonUniformityNormalized": by_level / things.total,
        "GrayLevelVariance": things.variance(level),
        f"LowGrayLevel{infix}Emphasis": things.mean(low),
        f"HighGrayLevel{infix}Emphasis": things.mean(high),
        f"{small}Emphasis": things.mean(little),
        f"{small}LowGrayLevelEmphasis": things.mean(little * low),
        f"{small}HighGrayLevelEmphasis": things.mean(little * high),
        f"{large}Emphasis": things.mean(big),
        f"{large}LowGrayLevelEmphasis": things.mean(big * low),
        f"{large}HighGrayLevelEmphasis": things.mean(big * high),
        f"{size}NonUniformity": by_size,
        f"{size}NonUniformityNormalized": by_size / things.total,
        f"{thing}Entropy": 0.0 - things.mean(np.log2(things.share)),
        f"{thing}Percentage": 1 / things.mean(extent),
        f"{thing}Variance": things.variance(extent),
    }


def _ranks(sizes: np.ndarray) -> np.ndarray:
    """Sizes numbered without gaps, as one zone may hold a million voxels."""
    return np.cumsum(np.bincount(sizes) != 0)[sizes]
