"""The screening paper's features of every axial slice, all slices in one pass."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.limits import require_outline_within_limit
from nodulekit.features.names import GLCM_FEATURES, SLICE_FEATURES, column
from nodulekit.features.settings import SliceSettings
from nodulekit.features.standard.first_order import energy_features, histogram_features
from nodulekit.features.standard.resampling import with_scan_within_limit
from nodulekit.features.standard.texture.glcm import glcm_features
from nodulekit.features.standard.texture.gldm import gldm_features
from nodulekit.features.standard.texture.glrlm import glrlm_features
from nodulekit.features.standard.texture.grey_levels import (
    GreyLevels,
    levels_by_count,
    levels_by_width,
)
from nodulekit.features.standard.texture.neighbours import Neighbours
from nodulekit.features.values import SliceValues
from nodulekit.imaging.hounsfield import AIR_HU
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Floats, Volume

INTENSITY_PER_HU = 24 / 4000
"""The paper maps the 4000 HU above air to intensities from 0 to 24."""


@dataclass(frozen=True, eq=False)
class AxialSlices:
    """The slices that an outline touches, as stored: no value is interpolated."""

    hu: NDArray[Any]
    mask: NDArray[np.bool_]
    position_mm: Floats
    pixel_mm: Floats

    def described_by(self, values: Floats) -> SliceValues:
        """From a row of SLICE_FEATURES for each slice, in which a slice without a pair has NaN."""
        paired = np.isfinite(values[:, SLICE_FEATURES.index(GLCM_FEATURES[0])])
        return SliceValues(
            self.position_mm[paired], SLICE_FEATURES, values[paired], int((~paired).sum())
        )


def axial_slices(scan: Volume, outline: Outline) -> AxialSlices:
    """Of an oblique scan, the planes of voxels that lie nearest to axial."""
    crop, inside = (volume.in_lps_order() for volume in with_scan_within_limit(scan, outline))
    require_outline_within_limit(int(np.count_nonzero(inside.array)))
    touched = np.flatnonzero(inside.array.any(axis=(1, 2)))
    middle = (crop.size - 1) / 2 * (1, 1, 0)
    position_mm = crop.to_lps(middle)[2] + touched * crop.ijk_to_lps[2, 2]
    return AxialSlices(crop.array[touched], inside.array[touched], position_mm, crop.spacing_mm[:2])


def describe_slices(slices: AxialSlices, settings: SliceSettings) -> SliceValues:
    hu = slices.hu[slices.mask].astype(np.float64)
    above_air = hu - AIR_HU
    if settings.binning == "count":
        binned, width = levels_by_count(hu, settings.bin_count).astype(np.float64), 1.0
    else:
        binned, width = above_air, settings.bin_width_hu
    # PyRadiomics, given one slice, counts the levels from that slice's lowest bin.
    pixels = np.count_nonzero(slices.mask, axis=(1, 2))
    lowest = np.minimum.reduceat(binned, np.cumsum(pixels) - pixels).repeat(pixels)
    levels = levels_by_width(binned, width, lowest)
    grey = GreyLevels(Neighbours(slices.mask, (1,), flat_axis=0), levels[None], by_slice=True)
    energy = np.bincount(grey.region, (above_air * INTENSITY_PER_HU) ** 2)

    classes = {
        "firstorder": histogram_features(grey.histogram)
        | energy_features(energy, float(slices.pixel_mm.prod())),
        "glcm": glcm_features(grey),
        "gldm": gldm_features(grey),
        "glrlm": glrlm_features(grey),
    }
    columns = {
        column(feature_class, name): values
        for feature_class, features in classes.items()
        for name, values in features.items()
    }
    return slices.described_by(np.array([columns[name] for name in SLICE_FEATURES]).T)
