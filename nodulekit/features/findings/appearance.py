"""What the ratings are estimated from: size, shape, density and margin, seen at a coarse scale.

The scan is blurred beyond the difference between kernels, which also takes away its noise.
Densities are cut off at soft tissue, so that calcium and contrast look like any solid nodule.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nodulekit.features import planes
from nodulekit.features.findings.sections import FINE_MM, Sections, core_of
from nodulekit.features.planes import length, mean_over, ramp, slope, sphere_diameter
from nodulekit.imaging.volume import Floats

# The first cut leaves room for noise, which would otherwise darken a solid nodule.
NOISY_TOP_HU, SOFT_TISSUE_HU = 250.0, 50.0
FURTHER_MM, HALO_MM = 1.2, 2.5
LEAST_CONTRAST_HU, DENSEST_LUNG_HU = 100.0, -500.0


@dataclass(frozen=True, eq=False)
class _Maps:
    """`inside` and `halo` are the mask at two blurs, and `hu` and `coarse` the scan at two.

    `free` is where the margin faces lung.
    """

    mask: NDArray[np.bool_]
    inside: Floats
    halo: Floats
    hu: Floats
    coarse: Floats
    tissue: Floats
    free: Floats

    @classmethod
    def of(cls, nodule: Sections) -> Self:
        blurred, mask = nodule.blurred, nodule.mask
        hu = np.minimum(blurred(np.minimum(nodule.hu, NOISY_TOP_HU), FINE_MM), SOFT_TISSUE_HU)
        tissue = ramp(hu, -400, -100)
        free = (1.001 - ramp(blurred(tissue * ~mask, 1.5), 0, 0.5)) ** 2
        halo, coarse = blurred(mask, HALO_MM), blurred(hu, FURTHER_MM)
        return cls(mask, nodule.inside, halo, hu, coarse, tissue, free)

    def within(self, part: tuple[slice, ...]) -> Self:
        return type(self)(*(each[part].copy() for each in vars(self).values()))


def appearance(nodule: Sections) -> dict[str, float]:
    """Empty if the outline leaves no surroundings, and NaN for whatever else is undefined."""
    spacing_mm, areas = nodule.spacing_mm, nodule.areas_mm2
    # All weights end with the halo, and most with the soft edge, so little else is computed.
    wide = _Maps.of(nodule).within(planes.around(nodule.mask, HALO_MM, spacing_mm))
    middle = planes.around(wide.mask, FINE_MM, spacing_mm)
    close = wide.within(middle)

    outside = ~wide.mask * (1 - wide.inside)
    lung = np.sqrt(wide.halo) * planes.eighth_power(outside) * (1.001 - wide.tissue) ** 2
    if np.isnan(lung_hu := mean_over(lung, areas)(wide.hu)):
        return {}
    shell = wide.halo * outside**2
    in_shell = mean_over(shell * wide.free, areas)

    mask, inside, hu = close.mask, close.inside, close.hu
    in_core = mean_over(core_of(mask, inside), areas)
    core_hu = in_core(hu)
    contrast_hu = max(core_hu - lung_hu, LEAST_CONTRAST_HU)
    relative = (hu - lung_hu) / contrast_hu

    # The body takes in the blurred rim, wherever the outline happens to cut it.
    reach = ramp(inside, 0, 1 / 3) * (1 - ~mask * close.tissue)
    body = reach * ramp(relative, 0, 1) + 0.01 * mask
    mass = reach * ramp(hu, min(lung_hu, DENSEST_LUNG_HU), SOFT_TISSUE_HU)
    voxel_mm3 = spacing_mm.prod()
    return {
        "diameter_mm": sphere_diameter(mask.sum() * voxel_mm3),
        "axial_diameter_mm": nodule.axial_diameter_mm,
        "mass_diameter_mm": sphere_diameter(mass.sum() * voxel_mm3),
        "solid_diameter_mm": sphere_diameter(ramp(hu[mask], -500, -100).sum() * voxel_mm3),
        "body_diameter_mm": sphere_diameter(body.sum() * voxel_mm3),
        "irregularity": planes.irregularity(inside, areas, spacing_mm),
        **_shape(
            nodule, inside**2 / (inside**2 + (1 - inside) ** 2), mask.astype(float), "outline"
        ),
        **_shape(nodule, body**2, body, "body"),
        "core_hu": core_hu,
        "mean_hu": mean_over(mask, areas)(hu),
        "ground_glass_share": in_core(ramp(hu, -200, -500)),
        "lucency_hu": in_core(np.maximum(close.coarse - hu, 0)),
        "lung_hu": lung_hu,
        "near_haze": mean_over(~mask * inside * close.free, areas)(relative),
        "haze_hu": in_shell(wide.hu) - lung_hu,
        "contact_share": mean_over(shell, areas)(wide.tissue),
        **_margins(nodule, wide, middle, in_shell, (lung_hu, contrast_hu)),
    }


def _shape(nodule: Sections, sections: Floats, solid: Floats, name: str) -> dict[str, float]:
    """How like an ellipsoid `solid` is, and how far `sections` bulge in three and four lobes."""
    _, covariance = planes.spread(solid, nodule.spacing_mm)
    axes = np.sqrt(20 * np.linalg.eigvalsh(covariance))
    short, long = np.sqrt(np.linalg.eigvalsh(covariance[:2, :2]))
    y, x = np.indices(solid.shape[1:]) * nodule.spacing_mm[1::-1, None, None]
    shares = sections.reshape(len(solid), -1) + 1e-12
    shares /= shares.sum(axis=1, keepdims=True)
    x, y = (each - (shares @ each)[:, None] for each in (x.ravel(), y.ravel()))
    radii = length(x, y)
    turns, moments = (x + 1j * y) * (1 / (radii + 1e-6)), shares * radii**2
    by_slice = nodule.areas_mm2**2 / (nodule.areas_mm2**2).sum() / (moments.sum(axis=1) + 1e-6)
    three = moments * turns * turns * turns
    return {
        f"{name}_roundness": short / long,
        f"{name}_flatness": axes[0] / axes[2],
        f"{name}_fill": solid.sum() * nodule.spacing_mm.prod() / (np.pi / 6 * axes.prod()),
        f"{name}_three_lobes": np.abs(three.sum(axis=1)) @ by_slice,
        f"{name}_four_lobes": np.abs((three * turns).sum(axis=1)) @ by_slice,
    }


def _margins(
    nodule: Sections,
    wide: _Maps,
    middle: tuple[slice, ...],
    in_shell: planes.Mean,
    levels_hu: tuple[float, float],
) -> dict[str, float]:
    """`middle` is the part that holds the edge. `levels_hu` are the lung's and the step from it."""
    (lung_hu, contrast_hu), spacing_mm, areas = levels_hu, nodule.spacing_mm, nodule.areas_mm2
    inward_x, inward_y = planes.inward(wide.halo, spacing_mm)
    inside, free = wide.inside[middle], wide.free[middle]
    on_edge = mean_over(inside * (1 - inside) * free, areas)
    by_edge = ramp(inside, 0, 0.25) * free
    values: dict[str, float] = {}
    for name, hu in (("fine", wide.hu), ("coarse", wide.coarse)):
        relative = (hu - lung_hu) / contrast_hu
        x, y = planes.gradient(relative, spacing_mm)
        # A smooth margin changes only across the outline. Spicules change along it too.
        steepness, along = length(x, y), np.abs(x * inward_y - y * inward_x)
        streaks, shell_steepness = in_shell(along), in_shell(steepness)

        x, y, steepness = (each[middle].copy() for each in (x, y, steepness))
        across, edge_steepness = x * inward_x[middle] + y * inward_y[middle], on_edge(steepness)
        # The curvature of the line halfway between lung and nodule, times its steepness.
        (xx, xy), yy = planes.gradient(x, spacing_mm), slope(y, 1, spacing_mm)
        bend = (2 * xy * x * y - xx * y**2 - yy * x**2) / (steepness**2 + 1e-5)
        on_contour = mean_over(by_edge * np.exp((relative[middle] - 0.45) ** 2 / -0.08), areas)
        contour_steepness = on_contour(steepness) + 1e-3
        values |= {
            f"{name}_gradient": edge_steepness * contrast_hu,
            f"{name}_sharpness": on_edge(across),
            f"{name}_roughness": on_edge(along[middle]) / (edge_steepness + 1e-3),
            f"{name}_streaks": streaks * contrast_hu,
            f"{name}_streak_share": streaks / (shell_steepness + 1e-3),
            f"{name}_notches": on_contour(np.maximum(-bend, 0)) / contour_steepness,
            f"{name}_bends": on_contour(np.abs(bend))
            / contour_steepness
            * nodule.axial_diameter_mm,
        }
    return values
