"""Which place on one scan is which on another.

The whole chest is shifted into place first. Then small blocks of lung are found again by their
pattern of vessels, from coarse to fine, and a smooth warp joins them. Vessels move with the lung
where ribs do not, and no two people have the same, so they also show whose chest it is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from nodulekit.errors import InputError
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.screening.location import Chest
from nodulekit.screening.sampling import (
    AIR_HU,
    Singles,
    correlation,
    covers,
    cube_of_points,
    peak,
    sample,
)
from nodulekit.screening.vessels import THICK_HU, have_same_vessels
from nodulekit.screening.warp import Warp
from nodulekit.threads import one_blas_thread

# Denser things count as this dense, so that bone and contrast do not lead the match.
BRIGHTEST_HU = -300
BLOCK_REACH = 5
LEAST_OVERLAP = 0.5
LEAST_LIKENESS = 0.3
# The likeness that shows one person, by the litres of lung that were matched.
SAME_PERSON_BY_LITRES = ((0.15, 0.8), (0.5, 0.28))
SMALL_CROP_LITRES = 0.25
STARTS = 4
SURROUNDINGS_MM, NEAR_STEPS, NEAR_SEARCH = 17.0, 13, 5


class _Level(NamedTuple):
    """One round of finding blocks. A start is given up at a likeness below `hopeless`."""

    step_mm: float
    search_steps: int
    blocks: int
    wall_weight: float
    hopeless: float


LEVELS = (
    _Level(6.0, 6, 70, 0.2, 0.05),
    _Level(3.5, 4, 120, 0.02, 0.2),
    _Level(2.5, 3, 400, 0.0, 0.1),
)


class DifferentChestsError(InputError):
    """The two scans have no stretch of lung in common."""


class OutsideScanError(InputError):
    """The other scan does not reach this place, so it says nothing about a nodule there."""

    def __init__(self, expected_mm: Floats) -> None:
        super().__init__("this place lies outside the other scan; choose a scan that covers it")
        self.expected_mm = expected_mm


@dataclass(frozen=True, eq=False)
class Registration:
    """`likeness` is the mean correlation of the two scans' vessels: 1 for identical ones."""

    source: Chest
    target: Chest
    warp: Warp
    likeness: float

    def reversed(self) -> "Registration":
        return Registration(self.target, self.source, self.warp.reversed(), self.likeness)

    @one_blas_thread()
    def to_target(self, point_mm: ArrayLike, radius_mm: float = 0.0) -> Floats:
        """The same place on the target, by its surroundings. Raises OutsideScanError.

        What lies within `radius_mm` is ignored, since a nodule may have changed or gone.
        """
        point_mm = np.asarray(point_mm, dtype=float)
        rough_mm, axes = self.warp(point_mm), self.warp.axes_at(point_mm)
        step_mm = (radius_mm + SURROUNDINGS_MM) / NEAR_STEPS
        near, wide = (cube_of_points(NEAR_STEPS + more, step_mm) for more in (0, NEAR_SEARCH))
        resolution_mm = np.maximum(self.resolution_mm, 1.5 * step_mm)
        distance_mm = np.linalg.norm(near, axis=-1)
        weights = np.nan_to_num(sample(self.source.inner_lung, point_mm + near)) + 0.02
        weights *= (distance_mm > 1.3 * radius_mm + 1) & (distance_mm <= NEAR_STEPS * step_mm)
        weights *= np.exp(-np.maximum(distance_mm - radius_mm, 0) / 8)
        window = sample(self.target.scan, rough_mm + wide @ axes, resolution_mm)
        # A nodule that has grown would push the match away, so thick things near it are hidden.
        thick = ndimage.maximum_filter(ndimage.minimum_filter(window > THICK_HU, 3), 5)
        window[thick & (np.linalg.norm(wide, axis=-1) < 2.5 * radius_mm)] = np.nan
        scores = _scores(sample(self.source.scan, point_mm + near, resolution_mm), weights, window)
        offset, likeness = peak(scores)
        place_mm = rough_mm + (likeness >= LEAST_LIKENESS) * step_mm * offset @ axes
        # Beyond a scan's round field of view, every voxel is one value of air or below.
        around = sample(self.target.scan, place_mm + cube_of_points(1, 1.0))
        if not covers(self.target.scan, place_mm) or (around <= AIR_HU + 1).all():
            raise OutsideScanError(place_mm)
        return np.asarray(place_mm)

    @property
    def resolution_mm(self) -> Floats:
        """The coarser of the two scans' spacings, along L, P and S."""
        spacings = [each.scan.in_lps_order().spacing_mm for each in (self.source, self.target)]
        return np.asarray(np.max(spacings, axis=0))


@one_blas_thread()
def register(source: Volume | Chest, target: Volume | Chest) -> Registration:
    """Align two scans of one chest, or raise DifferentChestsError. Passing a Chest saves time."""
    source, target = (s if isinstance(s, Chest) else Chest.of(s) for s in (source, target))
    # The smaller is looked for in the larger, so that a crop is found in a whole scan.
    if source.map.array.size > target.map.array.size:
        return register(target, source).reversed()
    if not (source.inner_lung.array.any() and target.air.any()):
        raise DifferentChestsError("one of the two scans shows no lung; choose CT scans of a chest")
    for warp in _starts(source, target):
        for level in LEVELS[-1:] * 2 if source.is_crop else LEVELS:
            warp, likeness = _improved(warp, source, target, level)
            if likeness < level.hopeless:
                break
        else:
            if _is_beyond_chance(found := Registration(source, target, warp, likeness)):
                return found
    raise DifferentChestsError(
        "the two scans do not seem to show the same person's chest, as the vessels of their lungs "
        "do not match. Check the patient, and that both scans cover the same part of the lungs. "
        "If they do, mark the nodule on each scan"
    )


def _is_beyond_chance(found: Registration) -> bool:
    """The less lung the scans share, the more alike it can be by chance."""
    # Roughly, from the cubes of 20 mm that hold a matched point.
    shared_litres = 0.008 * len(np.unique(found.warp.from_mm // 20, axis=0))
    if found.likeness < np.interp(shared_litres, *SAME_PERSON_BY_LITRES):
        return False
    source, target = found.source.scan, found.target.scan
    is_small = source.size.prod() * source.voxel_mm3 / 1e6 < SMALL_CROP_LITRES
    return not is_small or have_same_vessels(source, target, found.warp, found.resolution_mm)


def _starts(source: Chest, target: Chest) -> list[Warp]:
    """The shifts that best lay one chest on the other, well apart, the best first."""
    stride = 1 if target.is_crop else 2 if source.is_crop else 3
    template, window = (
        _smoothed(chest.map.array, stride)[::stride, ::stride, ::stride]
        for chest in (source, target)
    )
    near_lung = ndimage.maximum_filter(source.air[::stride, ::stride, ::stride], 5)
    margins = np.array(template.shape) * (3, 1, 1) // 4
    window = np.pad(window, np.c_[margins, margins], constant_values=np.nan)
    missing = np.maximum(np.array(template.shape) - window.shape, 0)
    window = np.pad(window, np.c_[missing, missing], constant_values=np.nan)
    likeness, overlap = correlation(template, near_lung.astype(np.float32), window)
    scores = np.where(overlap > 0.15, likeness * np.abs(overlap / overlap.max()) ** 0.15, -1)
    center_mm, starts = source.map.corners_mm().mean(axis=0), []
    apart = (2, 2, 2) if source.is_crop else (4, 99, 99)
    for _ in range(STARTS):
        best = np.array(np.unravel_index(scores.argmax(), scores.shape))
        corner_mm = target.map.to_lps(stride * (best - margins - missing)[::-1])
        starts.append(Warp(center_mm[None], (center_mm + corner_mm - source.map.origin_mm)[None]))
        scores[tuple(map(slice, np.maximum(best - apart, 0), best + apart + 1))] = -1
    return starts


def _improved(warp: Warp, source: Chest, target: Chest, level: _Level) -> tuple[Warp, float]:
    """The warp after one round of finding blocks, and how alike the blocks then are."""
    centers_mm = _spread(source.inner_lung, warp, target.scan, level)
    if not len(centers_mm):
        return warp, 0.0
    block, wide = (cube_of_points(BLOCK_REACH + n, level.step_mm) for n in (0, level.search_steps))
    rough_mm, axes = warp(centers_mm), warp.axes_at(centers_mm)
    own_mm = centers_mm[:, None, None, None] + block
    other_mm = rough_mm[:, None] + wide.reshape(-1, 3) @ axes
    scores = _scores(
        sample(source.map, own_mm, level.step_mm),
        np.nan_to_num(sample(source.inner_lung, own_mm)) + level.wall_weight,
        sample(target.map, other_mm, level.step_mm).reshape(-1, *wide.shape[:3]),
    )
    offsets, likeness = map(np.array, zip(*map(peak, scores), strict=True))
    found_mm = rough_mm + level.step_mm * np.einsum("ni,nij->nj", offsets, axes)
    if not (alike := likeness >= LEAST_LIKENESS).any():
        return warp, 0.0
    warp = Warp.without_outliers(centers_mm[alike], found_mm[alike], level.step_mm / 2)
    agrees = np.linalg.norm(warp(centers_mm) - found_mm, axis=1) < level.step_mm
    return warp, float(np.mean(likeness * agrees))


def _spread(inner: Volume, warp: Warp, target: Volume, level: _Level) -> Floats:
    """Evenly spread points of the lung that both scans show."""
    points_mm = inner.to_lps(2 * np.argwhere(inner.array[::2, ::2, ::2])[:, ::-1])
    points_mm = points_mm[:: len(points_mm) // 3000 + 1]
    points_mm = points_mm[covers(target, warp(points_mm))]
    chosen: list[np.intp] = []
    gaps_mm = np.full(len(points_mm), np.inf)
    while len(chosen) < level.blocks and gaps_mm.max(initial=0) > 2 * level.step_mm:
        chosen.append(gaps_mm.argmax())
        gaps_mm = np.minimum(gaps_mm, np.linalg.norm(points_mm - points_mm[chosen[-1]], axis=1))
    return points_mm[chosen]


def _scores(template: Singles, weights: Singles, window: Singles) -> Singles:
    """Correlations, less a little for distance, which settles a tie along a vessel or the wall."""
    template, window = np.minimum(template, BRIGHTEST_HU), np.minimum(window, BRIGHTEST_HU)
    likeness, overlap = correlation(template, weights, window)
    reach = likeness.shape[-1] // 2
    distance = np.square(cube_of_points(reach, 1 / reach)).sum(axis=-1)
    overlaps = overlap > LEAST_OVERLAP * overlap.max(axis=(-3, -2, -1), keepdims=True)
    return np.asarray(np.where(overlaps, likeness, 0) - 0.05 * distance)


def _smoothed(hu: Singles, width: int) -> Singles:
    return np.asarray(ndimage.gaussian_filter(hu, (width - 1) / 2, truncate=2))
