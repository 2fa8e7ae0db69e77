"""The fine `nodule_*` features: size, shape, density, margin and surroundings. Models read them.

They are taken on the scan's own voxels in LPS order, so a flip, an axis swap or a crop changes
nothing. They read only the slices that hold the outline, and so cannot tell where a scan ends.
Regions are soft weights, not sets of voxels, so a slightly different outline moves them little.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodulekit.features import planes
from nodulekit.features.planes import BLUR_REACH, blur, gradient, mean_over, sphere_diameter
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.small_arrays import percentiles
from nodulekit.imaging.volume import Floats, Volume

HU_RANGE = (-1024.0, 2000.0)
SOFT_TISSUE_TOP_HU = 100.0
CALCIUM_HU, WALL_HU, SOLID_HU = 200.0, -200.0, -300.0
NOISE_BLUR_MM, EDGE_BLUR_MM, BROAD_BLUR_MM, SHELL_BLUR_MM = 0.6, 0.8, 1.4, 2.0
# Less than this is noise, which ranking would blow up into a finding.
TRACE_SHARE, TRACE_HU = 0.01, 1.0
MARGIN_MM = BLUR_REACH * (SHELL_BLUR_MM + NOISE_BLUR_MM)


@dataclass(frozen=True, eq=False)
class _Patch:
    """The slices of a nodule.

    `inside` is its mask with a soft edge, `smooth` denoised HU, and `grain` what that took away.
    """

    spacing_mm: Floats
    mask: NDArray[np.bool_]
    inside: Floats
    hu: Floats
    smooth: Floats
    grain: Floats
    areas_mm2: Floats


def anchored_features(scan: Volume, outline: Outline) -> dict[str, float]:
    """NaN where a feature is undefined, as when the outline fills the scan's slices."""
    scan, outline = scan.in_lps_order(), outline.in_lps_order()
    # Rounded, so that the last bit of a flipped matrix cannot move a margin by a voxel.
    spacing = scan.spacing_mm.round(6)
    margin = np.r_[np.ceil(MARGIN_MM / spacing[:2]) + 1, 0].astype(np.int64)
    part, outline = outline.with_scan(scan, margin)
    mask, hu = outline.array, np.clip(part.array.astype(np.float64), *HU_RANGE)
    if min(mask.shape[1:]) < 2:
        mask, hu = (np.pad(each, ((0, 0), (0, 1), (0, 1)), "edge") for each in (mask, hu))
    areas = mask.sum(axis=(1, 2)) * spacing[0] * spacing[1]
    inside, smooth = blur(mask, EDGE_BLUR_MM, spacing), blur(hu, NOISE_BLUR_MM, spacing)
    patch = _Patch(spacing, mask, inside, hu, smooth, np.abs(hu - smooth), areas)
    values = _size_and_shape(patch) | _density(patch)
    values |= _margin_and_surroundings(patch, values["core_hu"])
    return {f"nodule_{name}": float(value) for name, value in values.items()}


def _size_and_shape(patch: _Patch) -> dict[str, float]:
    spacing, areas, hu = patch.spacing_mm, patch.areas_mm2, patch.hu[patch.mask]
    volume = areas.sum() * spacing[2]
    _, covariance = planes.spread(patch.mask, spacing)
    least, middle, major = np.sqrt(20 * np.linalg.eigvalsh(covariance))
    short, long = np.sqrt(20 * np.linalg.eigvalsh(covariance[:2, :2]))
    soft_tissue = _above(hu, SOLID_HU) - _above(hu, CALCIUM_HU)
    relative_mass = (np.minimum(hu, SOFT_TISSUE_TOP_HU) - HU_RANGE[0]) / -HU_RANGE[0]
    return {
        "diameter_mm": sphere_diameter(volume),
        "axial_diameter_mm": 2 * np.sqrt(areas.max() / np.pi),
        "major_axis_mm": major,
        "least_axis_mm": least,
        "axial_long_axis_mm": long,
        "axial_short_axis_mm": short,
        "soft_tissue_diameter_mm": sphere_diameter(volume * soft_tissue.mean()),
        "mass_diameter_mm": sphere_diameter(volume * relative_mass.mean()),
        "flatness": least / major,
        "axial_roundness": short / long,
        "ellipsoid_fill": volume / (np.pi / 6 * least * middle * major),
        "contour_irregularity": planes.irregularity(patch.inside, areas, spacing),
    }


def _density(patch: _Patch) -> dict[str, float]:
    hu, smooth = patch.hu[patch.mask], patch.smooth[patch.mask]
    in_core = mean_over(
        patch.mask * planes.eighth_power(patch.inside / patch.inside.max()), patch.areas_mm2
    )
    core_hu, spread, deviations = in_core(patch.smooth), hu.std(), hu - hu.mean()
    low, median, high = percentiles(hu, 10, 50, 90)
    broad = blur(patch.hu, BROAD_BLUR_MM, patch.spacing_mm)
    dips = np.minimum(broad, SOFT_TISSUE_TOP_HU) - patch.smooth
    calcified = np.clip((smooth - SOFT_TISSUE_TOP_HU) / CALCIUM_HU, 0, 1).mean()
    return {
        "mean_hu": hu.mean(),
        "low_hu": low,
        "median_hu": median,
        "high_hu": high,
        "core_hu": core_hu,
        "spread_hu": spread,
        "core_spread_hu": np.sqrt(in_core((patch.smooth - core_hu) ** 2)),
        "skewness": (deviations**2 * deviations).mean() / spread**3 if spread else np.nan,
        "ground_glass_share": 1 - _above(hu, SOLID_HU).mean(),
        "lucency_hu": in_core(np.maximum(dips, 0)),
        "core_grain_hu": in_core(patch.grain),
        "peak_hu": smooth.max(),
        "broad_peak_hu": broad[patch.mask].max(),
        "calcified_share": max(calcified - TRACE_SHARE, 0),
        "calcium_hu": max(np.maximum(smooth - CALCIUM_HU, 0).mean() - TRACE_HU, 0),
    }


def _margin_and_surroundings(patch: _Patch, core_hu: float) -> dict[str, float]:
    soft, outside = np.minimum(patch.smooth, SOFT_TISSUE_TOP_HU), 1 - patch.inside
    halo, wall = blur(patch.mask, SHELL_BLUR_MM, patch.spacing_mm), _above(soft, WALL_HU)
    near, lung = ~patch.mask * patch.inside, 1.001 - wall
    far = ~patch.mask * np.sqrt(halo) * planes.eighth_power(outside)
    on_edge, near_by, in_near_lung, far_off, in_lung = (
        mean_over(weights, patch.areas_mm2)
        for weights in (patch.inside * outside, near, near * lung, far, far * lung)
    )

    x, y = gradient(soft, patch.spacing_mm)
    inward_x, inward_y = planes.inward(halo, patch.spacing_mm)
    steepness = planes.length(x, y)
    # A smooth margin changes only across the outline. Spicules change along it too.
    across, along = x * inward_x + y * inward_y, np.abs(x * inward_y - y * inward_x)

    steep, lung_hu, streaks = on_edge(steepness), in_lung(soft), far_off(along)
    contrast_hu = np.maximum(min(core_hu, SOFT_TISSUE_TOP_HU) - lung_hu, 50.0)
    return {
        "margin_gradient": steep,
        "margin_sharpness": steep / contrast_hu,
        "margin_variation": np.sqrt(on_edge((steepness - steep) ** 2)) / (steep + 1),
        "margin_alignment": on_edge(across) / (steep + 1),
        "margin_streaks": near_by(along),
        "margin_haze_hu": in_near_lung(soft) - lung_hu,
        "wall_contact": near_by(wall),
        "surrounding_hu": far_off(soft),
        "surrounding_lung_hu": lung_hu,
        # It tells a model how much of a peak or a streak may be noise.
        "surrounding_grain_hu": in_lung(patch.grain),
        "surrounding_streaks": streaks,
        "surrounding_streak_share": streaks / (far_off(steepness) + 1),
    }


def _above(hu: Floats, threshold_hu: float) -> Floats:
    """A step at the threshold, spread over 100 HU so that noise does not flip it."""
    return np.asarray(planes.ramp(hu, threshold_hu - 50, threshold_hu + 50))
