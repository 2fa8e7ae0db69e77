"""A nodule as it might have been scanned and outlined another time.

The three kinds of change follow Zwanenburg et al. 2019 (Sci Rep 9, 614).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from nodulekit.errors import InputError
from nodulekit.imaging.hounsfield import PADDING_HU, PaddedScan
from nodulekit.imaging.lazy_volume import LazyVolume
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.simulation import SimulatedProtocol
from nodulekit.imaging.volume import Floats, Region, Volume
from nodulekit.settings import DEFAULT_SEED, Settings, require_choice

KINDS = ("outline", "noise", "position")
# Further from the outline than the features and their filters look.
CHANGED_WITHIN_MM = 16.0
WAVE_MM = 2.0
LANCZOS_LOBES = 3


@dataclass(frozen=True)
class Perturbation(Settings):
    """
    perturb: the kinds of change. Each of the `copies` gets all of them.
    outline_mm: the standard deviation by which the whole edge moves in or out, and that of the
        smooth waves along it.
    noise_hu: the standard deviation of the added noise.
    """

    perturb: tuple[str, ...] = KINDS
    copies: int = 4
    outline_mm: float = 0.3
    noise_hu: float = 20.0
    seed: int = DEFAULT_SEED

    def __post_init__(self) -> None:
        for kind in self.perturb:
            require_choice("`perturb=`", kind, KINDS)
        for name, most in (("copies", 100), ("outline_mm", 5), ("noise_hu", 500)):
            if not 0 < getattr(self, name) <= most:
                raise InputError(f"`{name}=` must be above 0 and at most {most}")
        if self.seed < 0:
            raise InputError(f"the seed cannot be negative, as {self.seed} is")

    def describe(self) -> str:
        words = {
            "outline": f"the outline's edge moved at random (SD {self.outline_mm:g} mm)",
            "noise": f"noise added (SD {self.noise_hu:g} HU)",
            "position": "the nodule shifted by up to half a voxel",
        }
        changes = "; ".join(words[kind] for kind in KINDS if kind in self.perturb)
        copies = "1 perturbed copy" if self.copies == 1 else f"{self.copies} perturbed copies"
        return f"each nodule and {copies} of it ({changes})"

    def apply(
        self, scan: Volume, outline: Outline, random: np.random.Generator
    ) -> tuple[Volume, Outline]:
        """The scan keeps its grid and extent, on which resampling and normalization depend."""
        patch, _ = outline.with_scan(scan, _voxels(scan, CHANGED_WITHIN_MM))
        shift = (random.random(3) - 0.5) * ("position" in self.perturb)
        if shift.any():
            patch = Volume(_shifted(patch.array, shift), patch.ijk_to_lps)
        if "noise" in self.perturb:
            noisy = SimulatedProtocol(noise_hu=self.noise_hu)
            # The noise alone, as the protocol would clip the scan's values to 12 bits.
            blank = Volume(np.zeros(patch.array.shape), patch.ijk_to_lps)
            noise = noisy.apply(blank, int(random.integers(2**32))).array
            patch = Volume(patch.array + noise, patch.ijk_to_lps)
        return _with_patch(scan, patch), self._redrawn(scan, outline, shift, random)

    def _redrawn(
        self, scan: Volume, outline: Outline, shift: Floats, random: np.random.Generator
    ) -> Outline:
        _, outline = outline.with_scan(scan, _voxels(scan, 6 * self.outline_mm) + 1)
        inside, spacing_mm = outline.array, outline.spacing_mm[::-1]
        half_pixel_mm = spacing_mm.min() / 2
        depth_mm = np.where(
            inside,
            ndimage.distance_transform_edt(inside, spacing_mm) - half_pixel_mm,
            half_pixel_mm - ndimage.distance_transform_edt(~inside, spacing_mm),
        )
        depth_mm = ndimage.shift(depth_mm, shift, order=1, mode="nearest")
        if "outline" in self.perturb:
            waves = ndimage.gaussian_filter(
                random.standard_normal(inside.shape), WAVE_MM / spacing_mm, mode="wrap"
            )
            waves = (waves - waves.mean()) / waves.std()
            depth_mm += self.outline_mm * (random.standard_normal() + waves)
        # A reader would outline even the smallest nodule, so its core always stays.
        deepest_mm = depth_mm.max()
        drawn = depth_mm >= min(0.0, deepest_mm - half_pixel_mm)
        return Outline(drawn, outline.ijk_to_lps).tight()


def _voxels(scan: Volume, length_mm: float) -> NDArray[np.int64]:
    return np.array([math.ceil(length_mm / step) for step in scan.spacing_mm])


def _shifted(hu: NDArray[Any], shift: Floats) -> Floats:
    """By Lanczos' kernel. A linear one would smooth the texture, which a moved patient does not."""
    moved = hu.astype(np.float64)
    for axis, step in enumerate(shift):
        apart = np.arange(-LANCZOS_LOBES, LANCZOS_LOBES + 1) + step
        weights = np.sinc(apart) * np.sinc(apart / LANCZOS_LOBES) * (np.abs(apart) < LANCZOS_LOBES)
        moved = ndimage.correlate1d(moved, weights / weights.sum(), axis, mode="nearest")
    return np.rint(moved)


def _with_patch(scan: Volume, patch: Volume) -> Volume:
    if isinstance(scan, PaddedScan):  # Padding is not measured, so it has no noise.
        start = patch.offset_in(scan)
        stored = scan.with_padding.crop(start, start + patch.size).array
        patch = Volume(np.where(stored <= PADDING_HU, stored, patch.array), patch.ijk_to_lps)
        return PaddedScan(_with_patch(scan.with_padding, patch), scan.dtype)

    def read(region: Region) -> NDArray[Any]:
        start, stop = np.array([(axis.start, axis.stop) for axis in region[::-1]]).T
        part = scan.crop(start, stop)
        part = Volume(part.array.astype(np.result_type(part.array, np.int16)), part.ijk_to_lps)
        offset = patch.offset_in(part)
        if (offset < part.size).all() and (offset + patch.size > 0).all():
            changed = patch.crop(-offset, part.size - offset).array
            part.crop(offset, offset + patch.size).array[...] = changed
        return part.array

    return LazyVolume(scan.size, scan.ijk_to_lps, read)
