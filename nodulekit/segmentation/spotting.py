"""The spotter finds the nodule at a click, and tells a nodule from other anatomy.

It takes the cube round the click that most surely shows a whole nodule, and zooms until that fits.
It judges in wide cubes too, as those show a vessel running on and the anatomy round it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nodulekit.imaging.box import Box
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Point
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.segmentation.network import NumpyOperations, forward
from nodulekit.segmentation.plausibility import is_faint, lies_on_the_skin
from nodulekit.segmentation.regions import center_of_mass_mm, voxel_places_mm
from nodulekit.segmentation.window import (
    CELLS,
    ENLARGEMENT,
    LARGEST_EDGE_MM,
    SMALLEST_EDGE_MM,
    Window,
    voxel_logits,
)

FIRST_EDGES_MM = (22.0, 55.0, 130.0)
EDGE_PER_DIAMETER, CLOSE_EDGE_PER_DIAMETER = 2.0, 1.5
# Each is a cube's least edge in mm, its edge in nodule diameters, and the axes that are mirrored.
JUDGING_LOOKS = ((16, 1.7, ()), (22, 2.2, (0, 1, 2)), (30, 2.8, (1,)), (40, 3.5, (0, 2)))
LEAST_LOGIT, LEAST_LOGIT_IF_WEAK = 1.0, 3.0
NEAR_MM = 3.0
VOXELS_PER_CELL = 2


@dataclass(frozen=True)
class _Sighting:
    """`outline` lies on a grid that may be coarser than the scan's."""

    outline: Outline
    presence: float
    gap_mm: float
    is_cut: bool
    edge_mm: float


def spot(scan: Volume, point: Point, spotter: NumpyOperations) -> Outline:
    """A rough outline of what lies at the point, whatever its size. `scan` is in LPS order."""
    hint = point.diameter_mm
    edges_mm = FIRST_EDGES_MM if hint is None else (EDGE_PER_DIAMETER * hint,)
    sightings = [_sight(scan, point.center_mm, edge_mm, spotter) for edge_mm in edges_mm]
    best = max(sightings, key=_merit)
    for _ in range(3):
        corners_mm = best.outline.corners_mm()
        reach_mm = np.abs(corners_mm - point.center_mm).max()
        fitting_mm = _possible(
            2 * best.edge_mm if best.is_cut else max(3 * reach_mm, FIRST_EDGES_MM[0])
        )
        if 0.75 < fitting_mm / best.edge_mm < 1.33:
            break
        best = _sight(scan, point.center_mm, fitting_mm, spotter)
    # A last, close look from its middle outlines it best, and forgets where the click was.
    middle_mm, diameter_mm = _middle_and_diameter(best.outline)
    return _sight(scan, middle_mm, CLOSE_EDGE_PER_DIAMETER * diameter_mm, spotter).outline


def is_nodule(
    scan: Volume, outline: Outline, spotter: NumpyOperations, is_unstable: bool = False
) -> bool:
    """The outliner draws something even on bare lung, so a weak outline needs more evidence."""
    if lies_on_the_skin(scan, outline):
        return False
    least = LEAST_LOGIT_IF_WEAK if is_unstable or is_faint(scan, outline) else LEAST_LOGIT
    return bool(nodule_logits(scan, outline, spotter).mean() >= least)


def nodule_logits(scan: Volume, outline: Outline, spotter: NumpyOperations) -> Floats:
    """The log odds that the outline holds a nodule, from a close look to a wide one."""
    middle_mm, diameter_mm = _middle_and_diameter(outline)
    inputs = [
        np.flip(_window(scan, middle_mm, max(least_mm, times * diameter_mm)).click_inputs(), axes)
        for least_mm, times, axes in JUDGING_LOOKS
    ]
    return np.array([forward(spotter, each[None], 0)[1][0] for each in inputs])


def _middle_and_diameter(outline: Outline) -> tuple[Floats, float]:
    """The middle is one of the outline's voxels, also where it is bent or hollow."""
    center_mm = center_of_mass_mm(outline)
    voxel = np.rint(outline.to_ijk(center_mm)).astype(int)
    near = outline.crop(voxel - 2, voxel + 3) if outline.array[tuple(voxel[::-1])] else outline
    places_mm = voxel_places_mm(near)
    apart_mm = np.linalg.norm(places_mm - center_mm, axis=1).round(4)
    return places_mm[apart_mm.argmin()], float((outline.size * outline.spacing_mm).max())


def _merit(sighting: _Sighting) -> float:
    """Size counts a little, since a nodule's core or lobe also looks like a nodule."""
    size = np.log(sighting.outline.array.sum() * sighting.outline.voxel_mm3)
    return float(sighting.presence + size - max(sighting.gap_mm - 2, 0) - 3 * sighting.is_cut)


def _possible(edge_mm: float) -> float:
    return float(np.clip(round(edge_mm, 3), SMALLEST_EDGE_MM, LARGEST_EDGE_MM))


def _window(scan: Volume, center_mm: Floats, edge_mm: float) -> Window:
    """A wide view skips voxels, so that it costs no more than a close one."""
    box = Box(center_mm, np.full(3, _possible(edge_mm)), scan.direction)
    cell_mm = ENLARGEMENT * box.size_mm / CELLS
    stride = np.maximum(np.round(cell_mm / scan.spacing_mm / VOXELS_PER_CELL, 4), 1).astype(int)
    middle = np.clip(np.floor(np.round(scan.to_ijk(center_mm), 4) + 0.5), 0, scan.size - 1).astype(
        int
    )
    reach = (np.maximum(cell_mm / scan.spacing_mm, 0.5) * CELLS / 2).astype(int) + 2 * stride
    part = scan.crop(middle - np.minimum(reach, middle) // stride * stride, middle + reach + 1)
    thinned = part.array[:: stride[2], :: stride[1], :: stride[0]]
    return Window(Volume(thinned, part.ijk_to_lps * np.r_[stride, 1]), box)


def _sight(scan: Volume, click_mm: Floats, edge_mm: float, spotter: NumpyOperations) -> _Sighting:
    window = _window(scan, click_mm, edge_mm)
    maps, presence = forward(spotter, window.click_inputs()[None])
    logits = voxel_logits(maps[0], window.density, window.to_voxels())
    likely = Outline(logits >= min(0, logits.max() - 1), window.part.ijk_to_lps).tight()
    gaps_mm = np.linalg.norm(voxel_places_mm(likely) - click_mm, axis=1).round(4)
    labels, _ = ndimage.label(likely.array)
    # Not simply the nearest part: a click beside a nodule may raise a speck of its own.
    nearness = np.exp(-gaps_mm / NEAR_MM)
    chosen = labels == 1 + np.bincount(labels[likely.array], nearness)[1:].argmax()
    outline, gap_mm = (
        Outline(chosen, likely.ijk_to_lps).tight(),
        gaps_mm[chosen[likely.array]].min(),
    )
    ends = np.abs(window.box.to_unit(outline.to_lps(np.outer((0, 1), outline.size - 1))))
    is_cut = bool(ends.max() > 1.02)
    return _Sighting(outline, float(presence[0]), gap_mm, is_cut, window.box.size_mm[0])
