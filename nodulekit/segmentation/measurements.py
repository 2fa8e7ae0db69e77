"""The sizes and densities that a radiologist reports, measured in patient space."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nodulekit.imaging.outline import Outline
from nodulekit.imaging.small_arrays import percentiles
from nodulekit.imaging.volume import Floats, Integers, Volume
from nodulekit.segmentation.regions import Mask, largest_component

NODULE_TYPES = ("solid", "part-solid", "non-solid")
# Lung dilutes a small nodule throughout, so the HU that count as solid rise with its diameter.
SOLID_CORE_HU, AT_DIAMETERS_MM, SOLID_SHARE = (-500.0, -300.0), (5.0, 10.0), 0.7
THIN_SLICE_MM = 2.5
"""The limits hold for slices up to this thickness. What a thicker slice dilutes is given back."""
SOLID_PART_HU, SOLID_PART_BLUR_MM = -350.0, 0.5
LEAST_SOLID_MM = 2.5
# In ground glass this faint, a dense streak is a vessel unless it outlasts a broad blur.
FAINT_CORE_HU, THICK_PART_HU, THICK_PART_BLUR_MM = -480.0, -280.0, 1.5
RIM_MM = 0.8
CAVITY_HU = -850.0
CALCIUM_HU = 200.0
LARGEST_TILT_DEGREES = 2.0
LARGEST_NODULE_MM = 30.0

_NO_AXES = (0.0, 0.0)
_ANGLES = np.linspace(0, np.pi, 16, endpoint=False)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
_TILTS = np.linspace(0, np.pi / 2, 12)[:, None]
_TURNS = np.linspace(0, 2 * np.pi, 40, endpoint=False)
_DIRECTIONS_IN_SPACE = np.reshape(
    [np.cos(_TILTS) * np.cos(_TURNS), np.cos(_TILTS) * np.sin(_TURNS), np.sin(_TILTS) + 0 * _TURNS],
    (3, -1),
)
_LEAST_WIDTH_SHARE = np.cos(_ANGLES[1] / 2) - 1e-6


@dataclass(frozen=True)
class Measurements:
    """The field names are the columns of features.csv."""

    long_axis_mm: float
    short_axis_mm: float
    mean_diameter_mm: float
    volume_mm3: float
    mean_hu: float
    solid_size_mm: float
    calcified_share: float
    nodule_type: str
    core_hu: float
    longest_diameter_mm: float
    solid_short_axis_mm: float

    @property
    def is_mass(self) -> bool:
        return round(self.longest_diameter_mm, 1) > LARGEST_NODULE_MM


def measure(scan: Volume, outline: Outline) -> Measurements:
    """`outline` lies on the grid of `scan`, which is in HU."""
    part, outline = outline.with_scan(scan)
    outline = outline.in_lps_order()
    hu, mask = part.in_lps_order().array.astype(np.float64), outline.array
    long_axis_mm, short_axis_mm = axial_axes_mm(outline)
    level = mask.sum(axis=(1, 2)).argmax()
    depth = ndimage.distance_transform_cdt(np.pad(mask[level], 1), "taxicab")[1:-1, 1:-1]
    nodule_type, solid_mm = _solid_component(hu, outline, int(level), depth)
    if nodule_type == "solid":
        solid_mm = long_axis_mm, short_axis_mm
    return Measurements(
        long_axis_mm=long_axis_mm,
        short_axis_mm=short_axis_mm,
        mean_diameter_mm=(long_axis_mm + short_axis_mm) / 2,
        volume_mm3=round(float(mask.sum() * outline.voxel_mm3), 6),
        mean_hu=float(hu[mask].mean()),
        solid_size_mm=solid_mm[0],
        calcified_share=float((hu[mask] >= CALCIUM_HU).mean()),
        nodule_type=nodule_type,
        core_hu=_core_hu(hu[level], depth),
        longest_diameter_mm=max(_longest_diameter_mm(outline), long_axis_mm),
        solid_short_axis_mm=solid_mm[1],
    )


def axial_axes_mm(outline: Outline) -> tuple[float, float]:
    """The longest diameter in any axial slice, and the width across it in that slice.

    `outline` is in LPS order. Of equally long diameters, the one with the greatest width counts.
    """
    return _widest_section(_on_axial_slices(outline))[0]


def calipers_mm(outline: Outline) -> Floats:
    """The two ends of the long axis and of the short axis, in LPS, as [axis, end, coordinate]."""
    outline = _on_axial_slices(outline.tight().in_lps_order())
    _axes, level, long_ends, edge = _widest_section(outline)
    start, end, *edge_mm = outline.to_lps([(*point, level) for point in (*long_ends, *edge)])
    along = (end - start) / np.linalg.norm(end - start)
    across = np.cross(np.cross(*outline.direction.T[:2]), along)
    sides = (edge_mm - start) @ (across := across / np.linalg.norm(across))
    # The two farthest points need not face each other, so the line runs midway between them.
    is_side = (sides < sides.min() + 1e-6, sides > sides.max() - 1e-6)
    foot = start + along * np.mean([((edge_mm - start) @ along)[side].mean() for side in is_side])
    return np.array([[start, end], [foot + across * sides.min(), foot + across * sides.max()]])


def _widest_section(outline: Outline) -> tuple[tuple[float, float], int, Floats, Floats]:
    """Its two axes in mm, its slice, and the (i, j) of its long axis' ends and of its edge."""
    steps_mm = outline.ijk_to_lps[:3, :2]
    levels, points = _edge_points(outline.array)
    points_mm = points @ np.linalg.cholesky(steps_mm.T @ steps_mm)
    # Widths in a few directions rule out most slices, which spares their pairs of points.
    starts = np.searchsorted(levels, np.unique(levels))
    along = points_mm @ _DIRECTIONS
    widths = (np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts)).max(axis=1)
    candidates = levels[starts[widths >= widths.max() * _LEAST_WIDTH_SHARE]]
    axes, ends, level = max((*_axes_of(points_mm[levels == each]), each) for each in candidates)
    edge = points[levels == level]
    return axes, level, edge[ends], edge


def _longest_diameter_mm(outline: Outline) -> float:
    """Between the edges of its slices, or the middles of its top and bottom, to within 0.5%."""
    levels, edges = _edge_points(outline.array)
    ends = [
        [*edges[levels == level].mean(axis=0), level + beyond]
        for level, beyond in ((levels[0], -0.5), (levels[-1], 0.5))
    ]
    points_mm = outline.to_lps(np.vstack([np.c_[edges, levels], ends]))
    # A mass has very many points, so it is measured in a few directions at a time.
    parts = np.array_split(_DIRECTIONS_IN_SPACE.T, min(1 + len(points_mm) // 100, 60))
    return round(float(max(np.ptp(part @ points_mm.T, axis=1).max() for part in parts)), 6)


def _core_hu(section: Floats, depth: Integers) -> float:
    """The median of the inner half of the largest section, or of its wall if that is a cavity."""
    tissue = (depth > 0) & (section > CAVITY_HU)
    if not tissue.any():
        tissue = depth > 0
    return percentiles(section[tissue & (depth > depth[tissue].max() / 2)], 50)[0]


def _solid_component(
    hu: Floats, outline: Outline, level: int, depth: Integers
) -> tuple[str, tuple[float, float]]:
    """The nodule's type, and for a part-solid one the two axes of its largest solid part.

    The rim and the end slices are diluted by lung, so the core of the largest section decides.
    The limits were chosen on LIDC-IDRI's ratings, and beat limits on the estimated solidity.
    """
    mask = outline.array
    diameter_mm = 2 * np.sqrt(mask[level].sum() * outline.spacing_mm[:2].prod() / np.pi)
    if (extra_mm := round(outline.spacing_mm[2], 3) - THIN_SLICE_MM) > 0:
        hu = hu + (hu - CAVITY_HU) * extra_mm / diameter_mm
    rim_pixels = max(1, round(RIM_MM / outline.spacing_mm[:2].mean()))
    core = hu[level][depth > min(rim_pixels, depth.max() - 1)]
    tissue = core[core > CAVITY_HU]
    solid_hu = np.interp(diameter_mm, AT_DIAMETERS_MM, SOLID_CORE_HU)
    if len(tissue) and (tissue >= solid_hu).mean() >= SOLID_SHARE:
        return "solid", _NO_AXES
    if core.mean() < FAINT_CORE_HU:
        sigma = (0, *THICK_PART_BLUR_MM / outline.spacing_mm[1::-1])
        broad = ndimage.gaussian_filter(np.where(mask, hu, core.mean()), sigma)
        if broad.max() < THICK_PART_HU:
            return "non-solid", _NO_AXES
    # Without the blur, a sharp kernel's noise joins specks of ground glass to the solid part.
    blurred = ndimage.gaussian_filter(hu, (0, *SOLID_PART_BLUR_MM / outline.spacing_mm[1::-1]))
    solid = largest_component(mask & (blurred >= SOLID_PART_HU))
    axes_mm = axial_axes_mm(Outline(solid, outline.ijk_to_lps)) if solid.any() else _NO_AXES
    return ("part-solid", axes_mm) if axes_mm[0] >= LEAST_SOLID_MM else ("non-solid", _NO_AXES)


def _edge_points(mask: Mask) -> tuple[Integers, Floats]:
    """Slice and (i, j) of the outermost pixel edges of each row and column, as on a mesh."""
    slices, points = [], []
    for lines, order in ((mask, 1), (mask.swapaxes(1, 2), -1)):
        level, line = np.nonzero(lines.any(axis=2))
        used = lines[level, line]
        for along in (used.argmax(axis=1), used.shape[1] - used[:, ::-1].argmax(axis=1)):
            slices.append(level)
            points.append(np.array([along - 0.5, line][::order]))
    levels = np.concatenate(slices)
    by_level = np.argsort(levels, kind="stable")
    return levels[by_level], np.hstack(points).T[by_level]


def _axes_of(points_mm: Floats) -> tuple[tuple[float, float], list[int]]:
    """The long and the short axis, and which two points end the long one."""
    squares = (points_mm**2).sum(axis=1)
    squared_distances = squares[:, None] + squares - 2 * points_mm @ points_mm.T
    longest = squared_distances.max()
    first, second = np.nonzero(squared_distances >= longest * (1 - 1e-6))
    across = (points_mm[first] - points_mm[second])[:, ::-1] * (1, -1) / np.sqrt(longest)
    widths = np.ptp(points_mm @ across.T, axis=0)
    pair = widths.argmax()
    axes = round(float(np.sqrt(longest)), 6), round(float(widths[pair]), 6)
    return axes, [int(first[pair]), int(second[pair])]


def _on_axial_slices(outline: Outline) -> Outline:
    """The outline itself, or for an oblique scan a copy on truly axial slices."""
    if np.abs(outline.direction[2, :2]).max() <= np.sin(np.radians(LARGEST_TILT_DEGREES)):
        return outline
    corners, step_mm = outline.corners_mm(), outline.spacing_mm.min()
    size = np.ceil(np.round(np.ptp(corners, axis=0) / step_mm, 6)).astype(int) | 1
    origin_mm = corners.mean(axis=0) - step_mm * (size // 2)
    grid = Volume.axial(np.empty(size[::-1], dtype=np.float32), step_mm, origin_mm)
    to_source = np.linalg.solve(outline.ijk_to_lps, grid.ijk_to_lps)
    share = ndimage.affine_transform(
        outline.array.T.astype(np.float32),
        to_source,
        output_shape=tuple(size),
        order=1,
        mode="grid-constant",
    ).T
    return Outline(share >= min(0.5, share.max()), grid.ijk_to_lps)
