"""First-order and GLCM features in a window round each voxel, as PyRadiomics' voxel-based mode.

Each window is a region of its own in the formulas. The grey levels are those of the whole mask,
and a window holds only voxels of the mask.
"""

import itertools
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.standard.first_order import distribution_features, histogram_features
from nodulekit.features.standard.formula_settings import FormulaSettings
from nodulekit.features.standard.stack_features import grey_levels
from nodulekit.features.standard.texture.glcm import pair_cells, pair_features
from nodulekit.features.standard.texture.grey_levels import over_directions
from nodulekit.features.standard.texture.matrices import Features, Matrices, tally_sorted
from nodulekit.features.standard.texture.neighbours import directions_at
from nodulekit.imaging.volume import Floats, Integers

_VALUES_AT_ONCE = 2**16


def window_features(
    values: NDArray[Any],
    mask: NDArray[np.bool_],
    spacing_mm: Floats,
    settings: FormulaSettings,
    names: Collection[str],
    radius: int,
) -> Iterator[Features]:
    """For `names` such as "glcm_Contrast", a value for each of `values`, which is `image[mask]`.

    They come in pieces, so that memory stays low and the caller can show progress.
    """
    windows = _Windows(values, mask, spacing_mm, settings, radius)
    step = max(1, _VALUES_AT_ONCE // max(len(windows.offsets), 2 * windows.span))
    of_pairs = [name.removeprefix("glcm_") for name in names if name.startswith("glcm_")]
    for start in range(0, len(values), step):
        centres = windows.position[start : start + step, None]
        classes = {
            "firstorder": windows.first_order(centres) if len(of_pairs) < len(names) else {},
            "glcm": windows.glcm(centres, of_pairs) if of_pairs else {},
        }
        found = {f"{kind}_{n}": each[n] for kind, each in classes.items() for n in each}
        yield {name: found[name] for name in names}


class _Windows:
    """Arrays are flat, with a rim. `centres` are places in them, as a column."""

    def __init__(
        self,
        values: NDArray[Any],
        mask: NDArray[np.bool_],
        spacing_mm: Floats,
        settings: FormulaSettings,
        radius: int,
    ) -> None:
        self._settings, self._spacing_mm = settings, spacing_mm
        padded = np.pad(mask, max(radius, *settings.distances))
        self.position = np.flatnonzero(padded)
        self._strides = np.array([padded[0].size, padded.shape[2], 1])
        self._values = np.full(padded.size, np.inf)
        self._values[self.position] = values
        self._levels = np.zeros(padded.size, np.uint16)
        self._levels[self.position] = grey_levels(values, settings)
        self._histogram = np.bincount(self._levels[self.position])
        self.span = len(self._histogram)

        self._reach = [0 if axis == settings.flat_axis else radius for axis in range(3)]
        self.offsets = np.array(list(itertools.product(*(range(-r, r + 1) for r in self._reach))))

    def first_order(self, centres: Integers) -> Features:
        window = centres + self.offsets @ self._strides
        rows = np.arange(len(centres))[:, None] * self.span + self._levels.take(window)
        histogram = np.bincount(rows.reshape(-1), minlength=len(centres) * self.span)
        voxel_mm3 = float(self._spacing_mm.prod())
        return distribution_features(
            self._values.take(window), voxel_mm3, self._settings.shift
        ) | histogram_features(histogram.reshape(-1, self.span)[:, 1:])

    def glcm(self, centres: Integers, names: Collection[str]) -> Features:
        symmetric = self._settings.symmetric_glcm
        directions = directions_at(self._settings.distances, self._settings.flat_axis)
        weights = self._settings.pair_weights(directions, self._spacing_mm)
        return over_directions(
            (self._pairs(centres, direction) for direction in directions),
            lambda pairs: pair_features(pairs, self._histogram[None], symmetric, names),
            len(centres),
            None if weights is None else weights[:, None],
        )

    def _pairs(self, centres: Integers, direction: Integers) -> Matrices:
        """Both voxels of a pair lie in the window."""
        starts = self.offsets[(np.abs(self.offsets + direction) <= self._reach).all(axis=1)]
        window = centres + starts @ self._strides
        # Neighbouring windows share their pairs, so each pair's cell is found once.
        first, last = window.min(initial=centres[0, 0]), window.max(initial=centres[0, 0])
        step = direction @ self._strides
        i, j = self._levels[first : last + 1], self._levels[first + step : last + step + 1]
        cells = pair_cells(i, j, self.span, self._settings.symmetric_glcm) * ((i != 0) & (j != 0))

        keys = np.sort(cells.take(window - first), axis=1)
        is_pair = keys != 0
        keys += np.arange(len(centres), dtype=np.int32)[:, None] * self.span**2
        return Matrices(*tally_sorted(keys[is_pair]), self.span, self.span)
