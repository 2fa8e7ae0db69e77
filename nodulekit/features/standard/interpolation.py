"""Values between voxels, equal to those of ITK's interpolators to the last whole number."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from nodulekit.imaging.volume import Floats, Volume

LANCZOS_RADIUS = 5
ITK_INTERPOLATORS = {
    "lanczos": "sitkLanczosWindowedSinc",
    "bspline": "sitkBSpline",
    "linear": "sitkLinear",
    "nearest": "sitkNearestNeighbor",
    "gaussian": "sitkGaussian",
    **{
        window: f"sitk{window.capitalize()}WindowedSinc"
        for window in ("hamming", "cosine", "welch", "blackman")
    },
}

# A cubic B-spline feels every voxel, but one that is 36 away by less than a rounding error.
_REACH = dict.fromkeys(ITK_INTERPOLATORS, LANCZOS_RADIUS) | {
    "bspline": 36,
    "linear": 1,
    "nearest": 1,
}
_SPLINE_POLE = math.sqrt(3) - 2
_SPLINE_HORIZON = 18
"""ITK starts the spline of a longer line from only this many voxels."""
_NEARLY_WHOLE = 1e-8
_NEGLIGIBLE_SPACING = 2.0**-100


def interpolate(
    scan: Volume, positions: Sequence[Floats], wanted: NDArray[np.bool_], interpolator: str
) -> Floats:
    """The scan at the `wanted` voxels of a grid that runs along its axes, indexed [k, j, i].

    `positions` are the scan's i, j and k there, as arrays that broadcast to the grid. Only nearby
    voxels are read, and the scan's edges are treated as each of ITK's interpolators treats them.
    """
    size, reach = scan.size, _REACH[interpolator]
    start = np.clip([int(axis.min() // 1) - reach + 1 for axis in positions], 0, size - 1)
    stop = np.clip([int(axis.max() // 1) + reach + 1 for axis in positions], start + 1, size)
    near = scan.crop(start, stop).array.astype(np.float64, order="C")
    if interpolator == "bspline" and 2 in near.shape:
        # ITK's spline reads stray memory along an axis of two voxels. Mirrored, they mean the same.
        near = np.pad(near, [(0, int(length == 2)) for length in near.shape], "reflect")
    within = [axis - first for axis, first in zip(positions, start, strict=True)]
    values, left = np.zeros(wanted.shape), wanted
    if interpolator in ("lanczos", "bspline"):
        values = _by_axis(near, within, interpolator)
        # Cut to a whole number, 39.999... is 39, so there only ITK's own rounding errors will do.
        left = wanted & (np.abs(values - np.rint(values)) < _NEARLY_WHOLE)
    if left.any():
        points = np.stack([np.broadcast_to(axis, left.shape)[left] for axis in within], axis=1)
        values[left] = _at_points(near, points, interpolator)
    return values


def _by_axis(values: Floats, positions: Sequence[Floats], interpolator: str) -> Floats:
    """A matrix product for each axis, where ITK weighs up to a thousand voxels for every point."""
    i, j, k = positions
    lines = i[0, 0], j[0, :, 0], k[:, 0, 0]
    weights = _lanczos_weights if interpolator == "lanczos" else _spline_weights
    along_i, along_j, along_k = map(weights, lines, values.shape[::-1])
    depth, height, width = values.shape
    values = along_j @ (values.reshape(-1, width) @ along_i.T).reshape(depth, height, -1)
    return (along_k @ values.reshape(depth, -1)).reshape(-1, *values.shape[1:])


def _lanczos_weights(positions: Floats, length: int) -> Floats:
    """A row for each position. As in ITK, its weights are not scaled to add up to 1."""
    taps = np.floor(positions)[:, None] + np.arange(1 - LANCZOS_RADIUS, LANCZOS_RADIUS + 1)
    distance = positions[:, None] - taps
    weights = np.sinc(distance) * np.sinc(distance / LANCZOS_RADIUS)
    return _as_matrix(weights, np.minimum(np.maximum(taps, 0), length - 1), length)


def _spline_weights(positions: Floats, length: int) -> Floats:
    """A row for each position. The line is mirrored at its ends."""
    taps = np.floor(positions)[:, None] + np.arange(-1, 3)
    distance = np.abs(positions[:, None] - taps)
    weights = ((2 - distance) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6
    period = max(2 * length - 2, 1)
    mirrored = np.minimum(taps % period, -taps % period)
    return _as_matrix(weights, mirrored, length) @ _spline_coefficients(length)


@functools.lru_cache(maxsize=256)
def _spline_coefficients(length: int) -> Floats:
    """The matrix that takes a line to its cubic spline's coefficients, by Unser's recursion."""
    if length == 1:
        return np.ones((1, 1))
    pole, rows, voxel = _SPLINE_POLE, 6 * np.eye(length), np.arange(length)
    if length > _SPLINE_HORIZON:
        rows[0] = 6 * pole**voxel * (voxel < _SPLINE_HORIZON)
    else:
        mirrored = pole ** (2 * length - 2 - voxel) * (voxel % (length - 1) > 0)
        rows[0] = 6 * (pole**voxel + mirrored) / (1 - pole ** (2 * length - 2))
    for index in range(1, length):
        rows[index] += pole * rows[index - 1]
    rows[-1] = pole / (pole * pole - 1) * (pole * rows[-2] + rows[-1])
    for index in reversed(range(length - 1)):
        rows[index] = pole * (rows[index + 1] - rows[index])
    return rows


def _as_matrix(weights: Floats, columns: Floats, length: int) -> Floats:
    cell = columns.astype(np.int64) + length * np.arange(len(columns))[:, None]
    matrix = np.bincount(cell.ravel(), weights.ravel(), len(columns) * length)
    return np.asarray(matrix, np.float64).reshape(-1, length)


def _at_points(values: Floats, points: Floats, interpolator: str) -> Floats:
    """`points` has a row of i, j and k for each."""
    nearest = np.rint(points)
    # On a voxel's own centre, all but these two give that voxel exactly.
    between = (points != nearest).any(axis=1) | (interpolator in ("bspline", "gaussian"))
    result = np.empty(len(points))
    result[~between] = values[tuple(nearest[~between].astype(np.int64).T[::-1])]
    if between.any():
        result[between] = _by_itk(values, points[between], interpolator)
    return result


def _by_itk(values: Floats, points: Floats, interpolator: str) -> Floats:
    """ITK takes a list of points only as a line of voxels, each displaced to its point.

    The line is so short that adding a voxel's place to its displacement changes no bit.
    """
    shifts = points - np.arange(len(points))[:, None] * (_NEGLIGIBLE_SPACING, 0, 0)
    field = sitk.GetImageFromArray(shifts[None, None], isVector=True)
    field.SetSpacing([_NEGLIGIBLE_SPACING] * 3)
    resampler = sitk.ResampleImageFilter()
    resampler.SetReferenceImage(field)
    resampler.SetTransform(sitk.DisplacementFieldTransform(field))
    resampler.SetInterpolator(getattr(sitk, ITK_INTERPOLATORS[interpolator]))
    return sitk.GetArrayFromImage(resampler.Execute(sitk.GetImageFromArray(values))).ravel()
