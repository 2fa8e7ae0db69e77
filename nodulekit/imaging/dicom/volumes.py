"""A DICOM series as evenly spaced volumes in HU."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.imaging.dicom.frames import Frame
from nodulekit.imaging.dicom.pixels import PixelReader
from nodulekit.imaging.dicom.series import Series, heights_mm, plane_axes
from nodulekit.imaging.hounsfield import (
    PaddedScan,
    as_ct,
    padding_to_air,
    require_usable_grid,
    why_not_hounsfield,
)
from nodulekit.imaging.lazy_volume import LazyVolume, empty_grid
from nodulekit.imaging.limits import require_size_within_limit
from nodulekit.imaging.rescale import keeps_whole, rescale_into
from nodulekit.imaging.volume import Region, Volume

EVEN_WITHIN = 0.1
"""How far a slice may lie from its place on an even grid, as a share of the spacing."""
MAX_DRIFT_PIXELS = 0.5
_COARSEST_ROUNDING_MM = 0.1


def even_runs(series: Series, name: Path) -> list[Volume]:
    """The whole series if it is evenly spaced; if not, each even stretch of three slices or more.

    Two slices alone prove nothing: they may be the two sides of a gap.
    """
    frames = series.one_for_each_place()
    require_size_within_limit((frames[0].layout.columns, frames[0].layout.rows, len(frames)), name)
    if 2 * len(series.rival_heights_mm()) >= len(frames):
        raise InputError(
            f"{name} holds different images of one place in one series, as a 4D or multi-phase "
            "scan does; put the slices of one phase in a folder of their own"
        )
    stretches = [frames[a : b + 1] for a, b in itertools.pairwise(_bends(frames))]
    runs = stretches if len(stretches) == 1 else [run for run in stretches if len(run) > 2]
    if not runs:
        raise InputError(f"{name} has unevenly spaced slices throughout; export the whole series")
    return [_volume(run, name) for run in runs]


def grid_of(frames: Sequence[Frame], count: int | None = None, lone_mm: float = 1.0) -> Volume:
    """`count` even planes from the first of `frames` to the last. One alone is `lone_mm` thick.

    As in ITK, the origin is the first slice's and the spacing is the mean from first to last.
    """
    first, matrix, count = frames[0], np.eye(4), count or len(frames)
    between_rows, between_columns = first.pixel_mm
    axes, heights = plane_axes(first), heights_mm(frames)
    step_mm = (heights[-1] - heights[0]) / (count - 1) if count > 1 else lone_mm
    matrix[:3, :3] = axes * (between_columns, between_rows, step_mm)
    matrix[:3, 3] = first.position_mm
    # With a tilted gantry, the table does not move at right angles to the slices.
    travel_mm = np.subtract(frames[-1].position_mm, first.position_mm)
    drift_pixels = travel_mm @ axes[:, :2] / (between_columns, between_rows)
    if count > 1 and np.abs(drift_pixels).max() > MAX_DRIFT_PIXELS:
        matrix[:3, 2] = travel_mm / (count - 1)
    return empty_grid((first.layout.columns, first.layout.rows, count), matrix)


def require_in_line(frames: Sequence[Frame], grid: Volume, name: Path) -> None:
    if np.abs(grid.to_ijk([frame.position_mm for frame in frames])[:, :2]).max() > MAX_DRIFT_PIXELS:
        raise InputError(
            f"the slices of {name} are shifted sideways against one another, and not evenly as by "
            "a tilted gantry; export one reconstruction with one field of view"
        )


def allowed_offset_mm(frames: Sequence[Frame], step_mm: float) -> float:
    """How far a slice may lie from its even place. Some systems round positions to one decimal."""
    tenths = np.array([frame.position_mm for frame in frames]) / _COARSEST_ROUNDING_MM
    is_rounded = np.abs(tenths - np.rint(tenths)).max(axis=0) < 1e-3
    # A slice is off by up to half of the last digit, and so are the two that set the grid.
    rounding_mm = _COARSEST_ROUNDING_MM * float(np.abs(plane_axes(frames[0])[:, 2]) @ is_rounded)
    return max(EVEN_WITHIN * step_mm, min(rounding_mm + 1e-6, 0.3 * step_mm))


def _bends(frames: Sequence[Frame]) -> list[int]:
    """The slices at which the spacing changes, with the first and the last."""
    heights = heights_mm(frames)
    bends, pending = {0, len(heights) - 1}, [(0, len(heights) - 1)]
    while pending:
        first, last = pending.pop()
        even, step = np.linspace(heights[first], heights[last], last - first + 1, retstep=True)
        error = np.abs(heights[first : last + 1] - even)
        if error.max() > allowed_offset_mm(frames[first : last + 1], float(step)):
            worst = first + int(np.round(error, 6).argmax())
            bends.add(worst)
            pending += [(first, worst), (worst, last)]
    return sorted(bends)


def _volume(frames: Sequence[Frame], name: Path) -> Volume:
    grid, count = grid_of(frames), len(frames)
    require_in_line(frames, grid, name)
    require_usable_grid(grid, name)
    is_whole = all(keeps_whole(frame.slope, frame.intercept) for frame in frames)
    slices = _Slices(frames, np.int16 if is_whole else np.float32)
    stored = LazyVolume(grid.size, grid.ijk_to_lps, slices.read)
    # Only all the values can tell whether they are whole, or what is wrong with them.
    if why_not_hounsfield(Volume(slices.plane(count // 2)[None], grid.ijk_to_lps)) or not is_whole:
        return as_ct(stored, name)
    return PaddedScan(stored, np.int16, _Slices(frames, np.int16, as_air=True).read)


class _Slices:
    """Reads each slice when it is first asked for. Untouched pages of the array take no memory."""

    def __init__(
        self, frames: Sequence[Frame], dtype: type[np.number[Any]], as_air: bool = False
    ) -> None:
        self._frames, self._dtype, self._pixels = frames, dtype, PixelReader()
        self._as_air, self._is_read = as_air, np.zeros(len(frames), dtype=bool)

    @functools.cached_property
    def _array(self) -> NDArray[Any]:
        layout = self._frames[0].layout
        return np.empty((len(self._frames), layout.rows, layout.columns), self._dtype)

    def plane(self, index: int, target: NDArray[Any] | None = None) -> NDArray[Any]:
        frame = self._frames[index]
        stored = self._pixels.stored_values(frame)
        target = np.empty(stored.shape, self._dtype) if target is None else target
        rescale_into(target, stored, frame.slope, frame.intercept)
        return target

    def read(self, region: Region) -> NDArray[Any]:
        for index in range(region[0].start, region[0].stop):
            if not self._is_read[index]:
                plane = self.plane(index, self._array[index])
                if self._as_air:
                    padding_to_air(plane)
                self._is_read[index] = True
        return self._array[region]
