"""An outline against the densities in and round it: does it lie on a nodule, and on that alone?"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from nodulekit.imaging.outline import Outline
from nodulekit.imaging.small_arrays import grown, percentiles
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.segmentation.regions import ALL_NEIGHBOURS, WITHIN_SLICE, Mask, largest_component

HU_RANGE = (-1000, 100)
SHELL_MM = 3.0
AERATED_HU, LARGE_MM3, LEAST_AERATED_SHARES = -400, 4000, (0.25, 0.05)
"""Of the shell, round a small and a large outline. A mass may be almost enclosed by tissue."""
FAINT_HU, DISTINCT_HU = 50, 100
"""Above the lung round the outline."""
FILLED_HU = (30, 180)
OFF_CENTRE, AT_CONTRASTS_HU, OFF_CENTRE_INDISTINCT = (0.55, 0.38), (200, 500), 0.2
"""In standard deviations of the outline's voxels. Readers are less exact round ground glass."""
STROKE_CONTRAST_HU = 400
STROKE_MM, BODY_SHARE, ROOT_SHARE, GENEROUS_SHARE = 4.0, 0.25, 0.75, 0.1


@dataclass(frozen=True, eq=False)
class Placement:
    """`hu` is denoised and has the shape of `outline`. `inside` and `shell` are samples of it."""

    outline: Outline
    hu: NDArray[np.float32]
    inside: NDArray[np.float32]
    shell: NDArray[np.float32]
    lung_hu: float

    @classmethod
    def of(cls, scan: Volume, outline: Outline) -> Self:
        """Both are in LPS order and on one grid."""
        reach = np.maximum(np.ceil(SHELL_MM / outline.spacing_mm[:2].round(6)), 2).astype(np.int64)
        part, outline = outline.with_scan(scan, np.append(reach, 0))
        hu = ndimage.uniform_filter(np.clip(part.array.astype(np.float32), *HU_RANGE), (1, 3, 3))
        # The small sections at a nodule's ends are mostly lung.
        areas = outline.array.sum(axis=(1, 2))
        is_large = areas >= areas.max() / 2
        mask, middle = outline.array[is_large], hu[is_large]
        shell = middle[grown(mask, (0, *reach[::-1])) & ~grown(mask, (0, 1, 1))]
        lung_hu = percentiles(shell, 25)[0] if shell.size else float(HU_RANGE[0])
        return cls(outline, hu, middle[mask], shell, lung_hu)

    def is_on_nodule(self) -> bool:
        """A nodule borders on lung, is denser than that, and fills its outline evenly."""
        if not self.shell.size:
            return True
        median, high = (hu - self.lung_hu for hu in percentiles(self.inside, 50, 75))
        is_large = self.outline.array.sum() * self.outline.voxel_mm3 > LARGE_MM3
        in_tissue = np.mean(self.shell < AERATED_HU) < LEAST_AERATED_SHARES[int(is_large)]
        if in_tissue or (median < FAINT_HU and high < DISTINCT_HU and not self._is_cyst()):
            return False
        limit = float(np.interp(high, AT_CONTRASTS_HU, OFF_CENTRE))
        if median + self.lung_hu - percentiles(self.shell, 50)[0] < FAINT_HU:
            limit = OFF_CENTRE_INDISTINCT
        filled = np.interp(self.hu - self.lung_hu, FILLED_HU, (1e-6, 1))
        return self._off_centre(filled) <= limit or (
            self._off_centre(np.maximum(filled, self._cavities())) <= limit
        )

    def without_stroke(self) -> Outline:
        """The outline without a tail that runs from a narrow root out over plain lung."""
        mask, spacing_mm = self.outline.array, self.outline.spacing_mm[::-1].round(6)
        contrast_hu = percentiles(self.inside, 75)[0] - self.lung_hu
        if contrast_hu < STROKE_CONTRAST_HU:
            return self.outline  # Ground glass may itself fade into the lung.
        body = largest_component(mask & (self.hu > self.lung_hu + BODY_SHARE * contrast_hu))
        reach = np.ceil(STROKE_MM / spacing_mm)
        if not (tail := mask & ~grown(body, reach)).any():
            return self.outline
        tail &= ~self._cavities()
        if not tail.any() or np.median(self.hu[tail]) > self.lung_hu + FAINT_HU:
            return self.outline
        stroke = mask & grown(tail, reach + 1) & ~body
        labels, _ = ndimage.label(mask & ~stroke, ALL_NEIGHBOURS)
        rest = labels == labels[body][0]
        # What a shifted outline adds has a broad root, and a generous one holds lung all round.
        root_mm2 = (stroke & grown(rest, (1, 1, 1))).sum() * spacing_mm[:2].prod()
        widest_mm2 = rest.sum(axis=(1, 2)).max() * spacing_mm[1:].prod()
        is_generous = np.mean(self.hu[rest] < self.lung_hu + FAINT_HU) > GENEROUS_SHARE
        if is_generous or root_mm2 > ROOT_SHARE * widest_mm2:
            return self.outline
        return Outline(rest, self.outline.ijk_to_lps)

    def _off_centre(self, weights: Floats) -> float:
        """How far the centre of what is dense lies from the outline's own."""
        mask = self.outline.array
        points = np.argwhere(mask).astype(np.float64)
        points -= points.mean(axis=0)
        shift = np.average(points, axis=0, weights=weights[mask])
        covariance = points.T @ points / len(points) + np.eye(3) / 12
        return float(np.sqrt(shift @ np.linalg.solve(covariance, shift)))

    def _cavities(self) -> Mask:
        is_dense = self.hu > self.lung_hu + DISTINCT_HU
        return np.asarray(ndimage.binary_fill_holes(is_dense, WITHIN_SLICE) & ~is_dense)

    def _is_cyst(self) -> bool:
        return bool(self._cavities()[self.outline.array].mean() > 1 / 3)
