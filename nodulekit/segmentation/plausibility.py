"""Plain facts of shape and anatomy that speak against an outline being one lung nodule."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.segmentation.regions import ALL_NEIGHBOURS, center_of_mass_mm, voxel_places_mm

NARROWEST_CHEST_MM = 200.0
RAYS, RAY_MM = 48, 150.0
TISSUE_HU, OPEN_AIR_HU = -500, -960
FAINT_HU = 80
BLUR_PER_RADIUS, DEPTH_POWER = 0.18, 0.5
SLIGHT_DIP, CLEAR_DIP, NARROW_NECK = 0.97, 0.9, 0.75


@dataclass(frozen=True, eq=False)
class Waist:
    """The plane between two bodies in one outline. If it `is_clear`, they are surely two."""

    place_mm: Floats
    normal: Floats
    is_clear: bool

    def side_of(self, outline: Outline, click_mm: Floats) -> Outline:
        """The clicked side of the outline, or all of it if it has nothing on that side."""
        towards = np.copysign(1, (click_mm - self.place_mm) @ self.normal) * self.normal
        kept = outline.array.copy()
        kept[outline.array] = ((voxel_places_mm(outline) - self.place_mm) @ towards).round(4) >= 0
        return Outline(kept, outline.ijk_to_lps).tight() if kept.any() else outline


def lies_on_the_skin(scan: Volume, outline: Outline) -> bool:
    """Whether open air lies beside the outline, as beside a nipple. Both are in LPS order.

    Rays leave the outline in its axial slice. In a lung they meet vessels and then the chest wall.
    A crop shows too little to tell.
    """
    if (scan.size * scan.spacing_mm)[:2].min() < NARROWEST_CHEST_MM:
        return False
    middle = np.round(scan.to_ijk(center_of_mass_mm(outline)), 4)
    radius_mm = (outline.size * outline.spacing_mm)[:2].max() / 2
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    along_mm = radius_mm + np.arange(4, RAY_MM)
    steps = np.stack([np.cos(angles), np.sin(angles)], axis=1) / scan.spacing_mm[:2]
    pixels = np.rint(middle[:2] + steps[:, None] * along_mm[:, None]).astype(int)
    seen = ((pixels >= 0) & (pixels < scan.size[:2])).all(axis=2)
    pixels, level = np.clip(pixels, 0, scan.size[:2] - 1), round(middle[2])
    start = pixels.min(axis=(0, 1))
    plane = scan.crop((*start, level), (*pixels.max(axis=(0, 1)) + 1, level + 1)).array[0]
    hu = plane[pixels[..., 1] - start[1], pixels[..., 0] - start[0]]
    # Below -1100 HU is the padding round the field of view, which may cut through a lung.
    seen &= hu > -1100
    is_open = (seen.sum(axis=1) >= 15) & ~(seen & (hu > TISSUE_HU)).any(axis=1)
    return bool(is_open.mean() >= 0.25 and np.median(hu[seen & is_open[:, None]]) < OPEN_AIR_HU)


def is_faint(scan: Volume, outline: Outline) -> bool:
    """Whether the outline is hardly denser than the lung round it. Real ground glass is denser."""
    part, outline = outline.with_scan(scan, np.ceil(np.round(4 / scan.spacing_mm, 4)).astype(int))
    lung = part.array[~outline.array & (part.array < TISSUE_HU)]
    return bool(lung.size and np.median(part.array[outline.array]) - np.median(lung) < FAINT_HU)


def find_waist(scan: Volume, outline: Outline) -> Waist | None:
    """Two touching nodules still have two peaks of density and depth after a blur."""
    part, outline = outline.with_scan(scan)
    stride = np.ceil(outline.size / 40).astype(int)
    thinned = tuple(slice(None, None, step) for step in stride[::-1])
    tissue = outline.array[thinned] * np.clip(part.array[thinned] / 900 + 1, 0.05, 1)
    grid = Volume(tissue, part.ijk_to_lps * np.r_[stride, 1])
    depth_mm = ndimage.distance_transform_edt(np.pad(tissue, 1), grid.spacing_mm[::-1].round(4))
    tissue = tissue * depth_mm[1:-1, 1:-1, 1:-1] ** DEPTH_POWER
    radius_mm = (3 / 4 / np.pi * outline.array.sum() * outline.voxel_mm3) ** (1 / 3)
    sigma = np.round(BLUR_PER_RADIUS * radius_mm / grid.spacing_mm[::-1], 4)
    blurred = ndimage.gaussian_filter(tissue, sigma, mode="constant")
    is_peak = (blurred == ndimage.maximum_filter(blurred, 3)) & (blurred > blurred.max() / 2)
    if np.count_nonzero(is_peak) < 2:  # As in most nodules, which spares them the search.
        return None
    for level in np.linspace(0.1, 0.95, 18) * blurred.max():
        labels, count = ndimage.label(blurred > level, ALL_NEIGHBOURS)
        if count < 2:
            continue
        peaks = ndimage.maximum_position(blurred, labels, range(1, count + 1))
        lower, higher = sorted(peaks, key=blurred.__getitem__)[-2:]
        if blurred[lower] > max(blurred.max() / 2, level / SLIGHT_DIP):
            line = np.linspace(lower, higher, 41)
            lowest = line[ndimage.map_coordinates(blurred, line.T, order=1).argmin()]
            places_mm = grid.to_lps(np.array([lower, lowest, higher])[:, ::-1])
            return _waist_along(outline, places_mm, bool(level < CLEAR_DIP * blurred[lower]))
    return None


def _waist_along(outline: Outline, places_mm: Floats, has_clear_dip: bool) -> Waist:
    """The places are a peak, the dip and the other peak. A ring round a cavity has no neck."""
    normal = (places_mm[2] - places_mm[0]) / np.linalg.norm(places_mm[2] - places_mm[0])
    apart_mm = (voxel_places_mm(outline) @ normal)[:, None] - places_mm @ normal
    voxel_mm = np.abs(normal) @ outline.spacing_mm
    first, neck, second = np.exp(-np.square(apart_mm / voxel_mm)).sum(axis=0)
    is_narrow = bool(neck < NARROW_NECK * min(first, second))
    return Waist(places_mm[1], normal, has_clear_dip and is_narrow)
