"""Reading a scan at any points, and finding where a small picture fits into a larger one."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray
from scipy import fft, ndimage

from nodulekit.imaging.files.images import to_itk
from nodulekit.imaging.volume import Floats, Volume

Singles = NDArray[np.float32]

AIR_HU, DENSEST_HU = -1000, 200
WIDTH_PER_SIGMA = 2.355
SLICES_AT_ONCE = 16


def coarse_map(scan: Volume, step_mm: float) -> Volume:
    """The scan averaged into cubes along L, P and S, with NaN where it has no voxels."""
    scan = scan.in_lps_order()
    block = np.clip(np.rint(step_mm / scan.spacing_mm), 1, scan.size).astype(int)
    size, slabs = scan.size // block * block, []
    for first in range(0, size[2], depth := SLICES_AT_ONCE * block[2]):
        slab = scan.crop((0, 0, first), (*size[:2], min(first + depth, size[2]))).array
        slab = np.clip(slab, AIR_HU, DENSEST_HU).astype(np.float32)
        for axis, count in enumerate(block[::-1]):
            lines = slab.swapaxes(0, axis)
            slab = np.asarray(sum(lines[at::count] for at in range(count))).swapaxes(0, axis)
        slabs.append(slab / np.float32(block.prod()))
    means = Volume(np.concatenate(slabs), scan.matrix_from((block - 1) / 2) * np.r_[block, 1])
    corners = means.corners_mm()
    size = np.maximum(np.ptp(corners, axis=0) // step_mm, 1).astype(int)
    origin_mm = corners.mean(axis=0) - step_mm * (size - 1) / 2
    image = sitk.Resample(
        to_itk(means),
        size.tolist(),
        outputOrigin=origin_mm.tolist(),
        outputSpacing=[step_mm] * 3,
        outputDirection=np.eye(3).ravel().tolist(),
        defaultPixelValue=np.nan,
    )
    return Volume.axial(sitk.GetArrayFromImage(image), step_mm, origin_mm)


def voxel_indices(size: ArrayLike) -> Floats:
    """Each voxel's i, j and k, as `[k, j, i, axis]`."""
    return np.moveaxis(np.indices(np.flip(size).tolist(), np.float64)[::-1], 0, -1)


def cube_of_points(reach: int, step_mm: float) -> Floats:
    """Offsets in mm, as `[k, j, i, axis]`, of `reach` steps to each side along L, P and S."""
    return (voxel_indices([2 * reach + 1] * 3) - reach) * step_mm


def covers(scan: Volume, points_mm: ArrayLike) -> NDArray[np.bool_]:
    ijk = scan.to_ijk(points_mm)
    return np.asarray(((ijk >= -0.5) & (ijk <= scan.size - 0.5)).all(axis=-1))


def sample(scan: Volume, points_mm: Floats, resolution_mm: ArrayLike = 0.0) -> Singles:
    """Values at the points, NaN outside the scan, blurred to a resolution along L, P and S."""
    scan = scan.in_lps_order()
    ijk = np.ascontiguousarray(scan.to_ijk(points_mm.reshape(-1, 3)).T)
    in_voxels = np.asarray(resolution_mm) / scan.spacing_mm
    sigma = np.sqrt(np.maximum(in_voxels**2 - 1, 0)) / WIDTH_PER_SIGMA
    start = np.clip(ijk.min(axis=1) - 2 * sigma, 0, scan.size - 1).astype(int)
    stop = np.clip(ijk.max(axis=1) + 2 * sigma + 2, start + 1, scan.size).astype(int)
    part = scan.crop(start, stop).array.astype(np.float32)
    if sigma.any():
        part = ndimage.gaussian_filter(part, sigma[::-1], truncate=2.5)
    values = ndimage.map_coordinates(part, (ijk - start[:, None])[::-1], order=1, mode="nearest")
    values[((ijk < -0.5) | (ijk > scan.size[:, None] - 0.5)).any(axis=0)] = np.nan
    return np.asarray(values.reshape(points_mm.shape[:-1]))


def correlation(template: Singles, weights: Singles, window: Singles) -> tuple[Singles, Singles]:
    """For each place of the template in the window: their weighted correlation, and their overlap.

    The overlap is the share of the weight that meets numbers, not NaN. The pictures lie on the
    last three axes. This is Padfield's masked correlation by Fourier transforms.
    """
    axes, shape = (-3, -2, -1), [fft.next_fast_len(n, real=True) for n in window.shape[-3:]]
    places = [slice(w - t + 1) for w, t in zip(window.shape[-3:], template.shape[-3:], strict=True)]
    weights = np.where(np.isnan(template), 0, weights).astype(np.float32)
    weights /= np.maximum(weights.sum(axis=axes, keepdims=True), np.float32(1e-6))
    # Near 0 and in units of 100 HU, the sums of squares keep their digits in single precision.
    own, other = (np.nan_to_num((each + 800) / 100) for each in (template, window))
    w, wa, waa = (fft.rfftn(weights * own**power, shape, axes).conj() for power in range(3))
    seen, b, bb = (
        fft.rfftn(each, shape, axes)
        for each in (np.isfinite(window).astype(np.float32), other, other**2)
    )
    overlap, *sums = (
        fft.irfftn(product, shape, axes)[(..., *places)]
        for product in (w * seen, wa * seen, waa * seen, w * b, w * bb, wa * b)
    )
    mean_a, mean_aa, mean_b, mean_bb, mean_ab = np.array(sums) / np.maximum(overlap, 1e-3)
    variances = np.maximum(mean_aa - mean_a**2, 0.01) * np.maximum(mean_bb - mean_b**2, 0.01)
    return (mean_ab - mean_a * mean_b) / np.sqrt(variances), overlap


def peak(scores: Singles) -> tuple[Floats, float]:
    """The highest score's offset from the middle, in fractions of i, j and k, and that score."""
    best = np.array(np.unravel_index(scores.argmax(), scores.shape))
    top, offset = float(scores[tuple(best)]), best - (np.array(scores.shape) - 1) / 2
    for axis, step in enumerate(np.eye(3, dtype=int)):
        if 0 < best[axis] < scores.shape[axis] - 1:
            before, after = float(scores[tuple(best - step)]), float(scores[tuple(best + step)])
            offset[axis] += (after - before) / max(2 * (2 * top - before - after), 1e-9)
    return offset[::-1], top
