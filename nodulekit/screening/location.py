"""Where in the chest a nodule lies: its side, its slice and, as a suggestion, its lobe."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from nodulekit.imaging.outline import used_bounds
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.screening.sampling import AIR_HU, Singles, coarse_map
from nodulekit.segmentation.regions import Mask, largest_component

MAP_MM = 2.5
MARGIN_MM = 30.0
AERATED_HU, OPEN_AIR_HU = -450, -975
NARROWEST_CHEST_MM = 180.0
FARTHEST_FROM_LUNG_MM = 40.0
# A lung is whole if the scan's end slices cut it at less than this share of its widest section.
CUT_SHARE = 0.3
# The usual fissures, in shares of the lung's box. The major one is given by how far down it lies
# at three places from front to back, and the minor one by its level.
MAJOR_FISSURE = {"right": (1.05, 0.48, 0.32), "left": (1.0, 0.4, 0.1)}
FROM_FRONT = (0.0, 0.65, 1.0)
MINOR_FISSURE = 0.46


@dataclass(frozen=True)
class Location:
    """`side` and `lobe` are empty where the scan does not show them. Slice 1 is nearest the head.

    The lobe is a suggestion from the usual course of the fissures, which are not looked for.
    """

    side: str
    lobe: str
    slice_number: int
    slice_count: int


@dataclass(frozen=True)
class Overview:
    """The lungs from the front, as on a radiograph: the head is up and the patient's right is left.

    `picture` runs from 0 (black) to 1, with square pixels. `corner_mm` is L and S of the first.
    """

    picture: Singles
    pixel_mm: float
    corner_mm: tuple[float, float]

    def pixel_of(self, center_mm: ArrayLike) -> tuple[float, float]:
        """Column and row of a point. A whole number is the middle of a pixel."""
        left, _, up = np.asarray(center_mm, dtype=float).tolist()
        return (left - self.corner_mm[0]) / self.pixel_mm, (self.corner_mm[1] - up) / self.pixel_mm


@dataclass(frozen=True, eq=False)
class Chest:
    """A scan with a coarse map of its lungs and their surroundings. `air` lies on that map."""

    scan: Volume
    map: Volume
    air: Mask
    is_crop: bool

    @classmethod
    def of(cls, scan: Volume) -> Self:
        whole = coarse_map(scan, MAP_MM)
        is_crop = bool(whole.size[0] * MAP_MM < NARROWEST_CHEST_MM)
        air = whole.array < AERATED_HU if is_crop else _air_in_lungs(whole.array)
        if not air.any():
            return cls(scan, whole, air, is_crop)
        (start, stop), margin = used_bounds(air), round(MARGIN_MM / MAP_MM)
        part, lungs = (
            each.crop(start - margin, stop + margin)
            for each in (whole, Volume(air, whole.ijk_to_lps))
        )
        return cls(scan, part, lungs.array, is_crop)

    def locate(self, center_mm: ArrayLike) -> Location:
        center_mm, ordered = np.asarray(center_mm, dtype=float), self.scan.in_lps_order()
        count = int(ordered.size[2])
        number = count - int(np.clip(np.rint(ordered.to_ijk(center_mm)[2]), 0, count - 1))
        gaps_mm = {
            side: np.linalg.norm(points - center_mm, axis=1).min()
            for side, points in self._lungs.items()
        }
        side = min(gaps_mm, key=gaps_mm.__getitem__, default="")
        if not side or gaps_mm[side] > FARTHEST_FROM_LUNG_MM:
            return Location("", "", number, count)
        return Location(side, self._lobe(side, center_mm), number, count)

    @functools.cached_property
    def inner_lung(self) -> Volume:
        """The lungs with their vessels, and without the rim that the chest wall brightens."""
        inner = ndimage.minimum_filter(ndimage.maximum_filter(self.air, 3), 5)
        return Volume(inner, self.map.ijk_to_lps)

    def overview(self) -> Overview:
        rows = self.air.any(axis=(0, 2)) | (not self.air.any())
        density = np.nan_to_num(self.map.array[:, rows], nan=AIR_HU).mean(axis=1)[::-1]
        picture = (density - density.min()) / max(np.ptp(density), np.float32(1))
        left, _, up = self.map.to_lps([0, 0, self.map.size[2] - 1]).tolist()
        return Overview(picture, MAP_MM, (left, up))

    def _lobe(self, side: str, center_mm: Floats) -> str:
        points = self._lungs[side]
        levels, areas = np.unique(points[:, 2], return_counts=True)
        ends_mm = np.sort(self.scan.corners_mm()[:, 2])[[3, 4]]
        is_cut = np.array([levels[0] - ends_mm[0], ends_mm[1] - levels[-1]]) < 3 * MAP_MM
        # After a lung's removal or collapse, the other one's lobes are not where they usually are.
        if len(self._lungs) < 2 or (is_cut & (areas[[0, -1]] > CUT_SHARE * areas.max())).any():
            return ""
        low, high = np.percentile(points, [0.5, 99.5], axis=0)
        _, back, up = (center_mm - low) / np.maximum(high - low, MAP_MM)
        if 1 - up > np.interp(back, FROM_FRONT, MAJOR_FISSURE[side]):
            return f"{side[0].upper()}LL"
        return "LUL" if side == "left" else "RUL" if 1 - up < MINOR_FISSURE else "RML"

    @functools.cached_property
    def _lungs(self) -> dict[str, Floats]:
        """Points that fill each lung, by side."""
        air = self.air[::2, ::2, ::2]
        if self.is_crop or not air.any():
            return {}
        # The lungs meet at the airways and in front of the heart, so they are peeled apart.
        depth = ndimage.distance_transform_edt(np.pad(air, ((0, 0), (1, 1), (1, 1))))[:, 1:-1, 1:-1]
        for peeled in (1, 1.5, 2, 3, 4):
            labels, _ = ndimage.label(depth > peeled)
            sizes = np.bincount(labels.ravel(), minlength=3)[1:]
            cores = 1 + np.argsort(-sizes)[:2]
            if sizes[cores[1] - 1] > 0.1 * sizes.max():
                break
        else:
            return self._single_lung()
        gap, nearest = ndimage.distance_transform_edt(~np.isin(labels, cores), return_indices=True)
        owner = np.where(air & (gap <= peeled + 2), labels[tuple(nearest)], 0)
        lungs = [self.map.to_lps(2 * np.argwhere(owner == core)[:, ::-1]) for core in cores]
        right, left = sorted(lungs, key=lambda points: points[:, 0].mean())
        if np.median(left[:, 0]) < np.percentile(right[:, 0], 95):
            return self._single_lung()
        return {"right": right, "left": left}

    def _single_lung(self) -> dict[str, Floats]:
        """Its side shows only if the scan holds the other half of the chest too."""
        points = self.map.to_lps(2 * np.argwhere(self.air[::2, ::2, ::2])[:, ::-1])
        corners = self.scan.corners_mm()[:, 0]
        off_center_mm = points[:, 0].mean() - corners.mean()
        if np.ptp(corners) < 1.6 * NARROWEST_CHEST_MM or abs(off_center_mm) < 40:
            return {}
        return {"left" if off_center_mm > 0 else "right": points}


def _air_in_lungs(hu: Singles) -> Mask:
    """Aerated voxels within the body, without the air round it, in the table or in the bowel."""
    # Every other voxel is enough, and the erosion parts the body from the table.
    tissue = ndimage.minimum_filter(hu[::2, ::2, ::2] >= AERATED_HU, (1, 2, 2))
    body = largest_component(tissue)
    within = np.ones_like(body)
    for axis in (1, 2):
        within &= np.maximum.accumulate(body, axis)
        within &= np.flip(np.maximum.accumulate(np.flip(body, axis), axis), axis)
    within = within[np.ix_(*(np.arange(length) // 2 for length in hu.shape))]
    labels, count = ndimage.label(within & (hu < AERATED_HU))
    inside = labels[labels > 0]
    sizes = np.bincount(inside, minlength=count + 1)
    open_air = np.bincount(inside, hu[labels > 0] < OPEN_AIR_HU, minlength=count + 1)
    sizes[open_air > 0.6 * sizes] = 0
    return np.asarray((sizes > 0.15 * sizes.max())[labels])
