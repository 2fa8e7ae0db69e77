"""Telling CT in Hounsfield units from other images, and giving every CT one form."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.imaging.lazy_volume import LazyVolume, Reader
from nodulekit.imaging.volume import Volume, shear_of

AIR_HU = -1024
PADDING_HU = -1500
"""At or below this, a value marks the outside of the field of view, such as -2048 or -3024."""

VOXEL_EDGE_RANGE_MM = (0.01, 30.0)
MAX_SHEAR = 0.7
"""The largest cosine between two axes. It is 0.5 for 30 degrees, the most that a gantry tilts."""

_CROP_WIDTH_MM = 100.0
_SAMPLES_PER_AXIS = 32
_SLAB_VOXELS = 200_000
_LAZY_ABOVE_VOXELS = 4_000_000
_INT16 = np.iinfo(np.int16)


class PaddedScan(LazyVolume):
    """A scan that may have padding, which it gives as air. It gives all its voxels as `dtype`.

    `read` is for a source that can give them so without a copy.
    """

    def __init__(
        self, stored: Volume, dtype: type[np.number[Any]], read: Reader | None = None
    ) -> None:
        self._stored, self.dtype = stored, dtype
        grid = stored.size, stored.ijk_to_lps
        super().__init__(*grid, read or (lambda part: _copied(stored.voxels(part), dtype, True)))
        self._with_padding = LazyVolume(*grid, lambda part: _copied(stored.voxels(part), dtype))

    @property
    def with_padding(self) -> Volume:
        return self._with_padding

    def __reduce__(self) -> tuple[type[Volume], tuple[Any, ...]]:
        return PaddedScan, (self._stored, self.dtype)


def as_ct(volume: Volume, name: object) -> Volume:
    """The volume with its padding as air: int16 if all its values are whole, or else float32.

    So results do not depend on the type that the values were stored in. `volume` is not changed.
    """
    require_usable_grid(volume, name)
    volume = volume.with_padding
    array = volume.array
    dtype = np.int16 if _is_whole(array, name) else np.float32
    if cause := why_not_hounsfield(volume):
        raise not_ct(name, cause)
    if array.size > _LAZY_ABOVE_VOXELS:
        return PaddedScan(Volume(array, volume.ijk_to_lps), dtype)
    small = Volume(_copied(array, dtype), volume.ijk_to_lps)
    return small if small.array.min() > PADDING_HU else PaddedScan(small, dtype)


def not_ct(name: object, cause: str) -> InputError:
    return InputError(
        f"{name} is not a CT in HU: {cause}. Give the CT's DICOM folder, or a 3D export of it "
        "with its values unchanged."
    )


def require_usable_grid(volume: Volume, name: object) -> None:
    spacing, (finest, coarsest) = volume.spacing_mm, VOXEL_EDGE_RANGE_MM
    if spacing.min() < finest or spacing.max() > coarsest:
        raise InputError(
            f"{name} has voxels of {' x '.join(f'{edge:g}' for edge in spacing)} mm, and a CT's "
            f"lie between {finest:g} and {coarsest:g} mm; export it again with its spacing in mm"
        )
    if volume.size.min() == 1 and _is_wide(volume):
        raise not_ct(name, "it is a single 2D image")
    if shear_of(volume.ijk_to_lps) > MAX_SHEAR:
        raise InputError(
            f"{name} is sheared by 45 degrees or more, further than a gantry tilts, so its "
            "geometry is probably damaged; export it again"
        )


def why_not_hounsfield(volume: Volume) -> str:
    """Why the values cannot be HU, or nothing. Any CT of the lung shows air, or nearly air."""
    sample = _sample(volume.array)
    is_padding = sample <= PADDING_HU
    values, padding = sample[~is_padding], sample[is_padding]
    # Padding is one value. A spread of them is anatomy, from which the intercept was taken twice.
    spread = np.count_nonzero(np.abs(padding - np.median(padding)) > 2) if padding.size else 0
    if not values.size or spread > 0.05 * sample.size:
        return f"much of it lies below {PADDING_HU}, far under air"
    # Without the intercept, soft tissue lies near 1000, and only the padding looks like air.
    bright = np.count_nonzero(values > 700)
    if bright > 0.1 * values.size and _dark_but_not_padding(values) < 0.1 * bright:
        return (
            "much of it is as bright as bone and hardly any as dark as lung, as in MR, PET, or a "
            "CT whose rescale intercept was not applied"
        )
    if np.count_nonzero(values < -400) > 0.005 * values.size:
        return ""
    low, high = values.min(), values.max()
    # A tight crop of a solid nodule may hold no air, but its rim still falls below water.
    if not _is_wide(volume) and (low < -200 or (low < -20 and high < 500)):
        return ""
    return (
        f"its values run from {low:g} to {high:g} and show no air near -1000, as in MR, PET, a "
        "0-255 export, or a CT that was clipped to a window or lacks its rescale intercept"
    )


def _dark_but_not_padding(values: NDArray[Any]) -> int:
    counts = np.unique(values[values < -200], return_counts=True)[1]
    return int(counts.sum() - counts.max(initial=0))


def _copied(array: NDArray[Any], dtype: type[np.number[Any]], as_air: bool = False) -> NDArray[Any]:
    """A copy as `dtype`, made slice by slice so that it needs no memory beyond its own."""
    result = np.empty(array.shape, dtype)
    step = max(1, _SLAB_VOXELS // array[0].size)
    for start in range(0, len(array), step):
        part, target = array[start : start + step], result[start : start + step]
        if dtype is np.int16 and part.dtype != np.int16:
            part = np.clip(np.rint(part.astype(np.float32)), _INT16.min, _INT16.max)
        target[...] = part
        if as_air:
            padding_to_air(target)
    return result


def padding_to_air(array: NDArray[Any]) -> None:
    np.copyto(array, AIR_HU, where=array <= PADDING_HU)


def _is_whole(array: NDArray[Any], name: object) -> bool:
    if array.dtype.kind in "biu":
        return True
    if array.dtype.kind != "f":
        raise not_ct(name, "its values are complex numbers")
    if not max(abs(float(array.min())), abs(float(array.max()))) < 1e9:
        raise not_ct(name, "some of its voxels are not numbers, or are infinite")
    # A scale factor such as 0.1 leaves whole HU a rounding error away from whole.
    return all(np.abs(plane - np.rint(plane)).max() < 1e-3 for plane in array)


def _is_wide(volume: Volume) -> bool:
    """Whether it is wider than a crop of one nodule, along two axes."""
    return bool(np.sort(volume.size * volume.spacing_mm)[1] > _CROP_WIDTH_MM)


def _sample(array: NDArray[Any]) -> NDArray[Any]:
    steps = tuple(slice(None, None, max(1, edge // _SAMPLES_PER_AXIS)) for edge in array.shape)
    return array[steps].astype(np.float32).ravel()
