"""A nodule on the grid that PyRadiomics would resample it to, at a cost set by its own size."""

import functools
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from nodulekit.features.limits import require_box_within_limit
from nodulekit.features.standard.interpolation import interpolate
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Floats, Integers, Volume


@dataclass(frozen=True, eq=False)
class Patch:
    """Values and mask as equal arrays, indexed [k, j, i]. The mask may be empty.

    Values outside the mask mean nothing, unless the patch was made for filters. Then `image` is
    all that PyRadiomics would filter, and the patch begins at its voxel `start`. `first_ijk` is
    where the first voxel lies in the scan.
    """

    values: NDArray[Any]
    mask: NDArray[np.bool_]
    spacing_mm: Floats
    first_ijk: Floats | Integers
    image: Volume | None = None
    start: Integers | int = 0


def resample(
    scan: Volume,
    outline: Outline,
    voxel_mm: float | tuple[float, ...] | None,
    interpolator: str,
    padding: int = 5,
    *,
    for_filters: bool = False,
    is_hu: bool = True,
) -> Patch:
    """The new grid starts at the corner of the whole scan, and runs along its axes.

    An axis keeps its spacing if its `voxel_mm` is 0, or the outline is one voxel thick along it.
    Whole HU give whole HU, cut toward zero, as they do when ITK resamples an integer image.
    """
    crop, inside = with_scan_within_limit(scan, outline)
    start, size = np.rint(scan.to_ijk(crop.origin_mm)).astype(np.int64), inside.size
    old_mm, wanted_mm = scan.spacing_mm, np.asarray(voxel_mm or 0.0)
    new_mm = np.where((size > 1) & (wanted_mm > 0), wanted_mm, old_mm)
    if (np.abs(old_mm - new_mm) <= 1e-8 + 1e-5 * new_mm).all():
        if voxel_mm is None or not for_filters:
            whole = scan if for_filters else None
            return Patch(crop.array, inside.array, old_mm, start, whole, start)
        image = scan.crop(start - padding, start + size + padding)
        return Patch(crop.array, inside.array, old_mm, start, image, np.minimum(start, padding))

    positions = _new_grid(scan, start, size, new_mm, padding, for_filters)
    padded = np.zeros(size[::-1] + 2, bool)
    padded[1:-1, 1:-1, 1:-1] = inside.array
    nearest = [
        np.minimum(np.maximum(np.floor(axis + 0.5).astype(np.int64) - first, -1), length) + 1
        for axis, first, length in zip(positions, start, size, strict=True)
    ]
    mask = wanted = padded.take(
        (nearest[2] * (size[1] + 2) + nearest[1]) * (size[0] + 2) + nearest[0]
    )
    if for_filters:
        # The last new voxel of an axis may lie beyond the scan, and ITK makes it 0.
        i, j, k = (axis < edge - 0.5 for axis, edge in zip(positions, scan.size, strict=True))
        wanted = i & j & k

    values = interpolate(scan, positions, wanted, interpolator)
    values = np.trunc(values) if is_hu and is_whole(crop.array) else values.astype(crop.array.dtype)
    first_ijk = np.array([axis.flat[0] for axis in positions])
    if not for_filters:
        return Patch(values, mask, new_mm, first_ijk)
    values[~wanted] = 0
    return Patch(values, mask, new_mm, first_ijk, Volume.axial(values, new_mm))


def with_scan_within_limit(scan: Volume, outline: Outline) -> tuple[Volume, Outline]:
    tight = outline.tight()
    require_box_within_limit(tight.size)
    return tight.with_scan(scan)


def is_whole(values: NDArray[Any]) -> bool:
    return values.dtype.kind != "f" or bool((values == np.rint(values)).all())


def _new_grid(
    scan: Volume, start: Integers, size: Integers, new_mm: Floats, padding: int, is_padded: bool
) -> list[Floats]:
    """The scan's i, j and k at the new voxels over a box, as arrays that broadcast to [k, j, i].

    New voxels often lie halfway between two slices (every fifth one does at 1.25 and 2.5 mm), and
    then the last bit decides whose mask they take. So ITK places each line of PyRadiomics' own
    padded grid, and the line is divided as ITK's resampler divides it.
    """
    old_mm, direction = scan.spacing_mm, scan.direction
    ratio = old_mm / new_mm
    low, high = (start - 0.5) * ratio, (start + size - 0.5) * ratio
    first = np.maximum(np.floor(low - padding), 0)
    last = np.minimum(np.ceil(high + padding), np.ceil(scan.size * ratio) - 1)
    line_length = int(last[0] - first[0]) + 1
    # Only the voxels that can fall in the box, numbered from the padded grid's first.
    needed_start = np.floor(start * ratio - 0.5 - 1e-6).clip(first, last) - first
    needed_stop = np.ceil((start + size) * ratio - 0.5 + 1e-6).clip(first, last) - first + 1
    if is_padded:
        needed_start, needed_stop = np.zeros(3), last - first + 1
    require_box_within_limit(needed_stop - needed_start)
    columns, rows, slices = map(range, needed_start.astype(int), needed_stop.astype(int))

    old, new = _blank_images(threading.get_ident())
    _place(old, scan.origin_mm.tolist(), old_mm, direction)
    first_index = 0.5 * (new_mm - old_mm) / old_mm + first / ratio
    origin = old.TransformContinuousIndexToPhysicalPoint(first_index.tolist())
    _place(new, origin, new_mm, direction)
    to_point = new.TransformIndexToPhysicalPoint
    to_index = old.TransformPhysicalPointToContinuousIndex

    def line_ends(column: int, rows: range, slices: range) -> Floats:
        ends = [[to_index(to_point((column, j, k))) for j in rows] for k in slices]
        return np.array(ends).transpose(2, 0, 1)[..., None]

    along = np.array(columns) / line_length
    if np.count_nonzero(direction) > 3:
        near, far = line_ends(0, rows, slices), line_ends(line_length, rows, slices)
        return [near[axis] + along * (far[axis] - near[axis]) for axis in range(3)]
    # On a scan that is not oblique, each index depends on its own axis alone.
    by_row, by_slice = line_ends(0, rows, slices[:1]), line_ends(0, rows[:1], slices)
    near, far = by_slice[0, :1], line_ends(line_length, rows[:1], slices[:1])[0]
    return [near + along * (far - near), by_row[1], by_slice[2]]


@functools.lru_cache(maxsize=8)
def _blank_images(thread: int) -> tuple[sitk.Image, sitk.Image]:
    """Kept for each thread, as making two takes longer than resampling a nodule."""
    return sitk.Image(1, 1, 1, sitk.sitkUInt8), sitk.Image(1, 1, 1, sitk.sitkUInt8)


def _place(image: sitk.Image, origin_mm: Any, spacing_mm: Floats, direction: Floats) -> None:
    image.SetOrigin(origin_mm)
    image.SetSpacing(spacing_mm.tolist())
    image.SetDirection(direction.ravel().tolist())
