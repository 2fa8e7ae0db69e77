"""GLCM's maximal correlation coefficient, which costs more than the other 23 features together."""

import numpy as np

from nodulekit.features.standard.texture.matrices import Matrices
from nodulekit.imaging.volume import Floats, Integers

_MATRIX_CELLS_AT_ONCE = 2**17


def maximal_correlation(
    pairs: Matrices, p: Floats, first: Floats, second: Floats, symmetric: bool
) -> Floats:
    """The root of the second largest eigenvalue of Haralick's Q.

    That is the second largest singular value of p(i, j) / sqrt(p(i) p(j)), which comes out real
    however few pairs there are. `first` and `second` are the margins p(i) and p(j).
    """
    i, j = (pairs.owner * pairs.span + side for side in (pairs.level, pairs.column))
    # PyRadiomics' epsilon shows in the sixth digit for a mass with rare levels.
    by_chance = first.take(i) * second.take(j)
    scaled = p / np.sqrt(by_chance + np.spacing(1.0))
    # Each matrix keeps only the levels that it uses.
    place: Integers = np.cumsum(first + second > 0, axis=1, dtype=np.int64)
    size = place[:, -1]
    row, column = place.take(j) - 1, place.take(i) - 1

    # Two levels that meet only each other give a singular value of 1, which is the highest.
    lone_pair = np.maximum.reduceat(scaled * (p * p >= by_chance), pairs.starts)
    is_known = (size == 1) | ((lone_pair > 0) & (size > 2))
    result = lone_pair * (is_known & (size > 1))
    for group in _groups_of_like_size(np.flatnonzero(~is_known), size):
        cells, owner = pairs.cells_of(group)
        side = size[group[0]]
        # In its last rows, as LAPACK skips the empty first ones.
        start = (side - size[group])[owner]
        dense = np.zeros((len(group), side, side))
        dense[owner, row[cells] + start, column[cells] + start] = scaled[cells]
        if symmetric:
            result[group] = np.abs(np.linalg.eigvalsh(dense)[:, [0, -2]]).max(axis=1)
        else:
            result[group] = np.linalg.svd(dense, compute_uv=False)[:, 1]
    return result


def _groups_of_like_size(matrices: Integers, size: Integers) -> list[Integers]:
    """Each starts with its largest."""
    left, groups = matrices[np.argsort(-size[matrices])], []
    while len(left):
        group = left[: max(1, _MATRIX_CELLS_AT_ONCE // size[left[0]] ** 2)]
        groups.append(group[size[group] >= 0.6 * size[group[0]]])
        left = left[len(groups[-1]) :]
    return groups
