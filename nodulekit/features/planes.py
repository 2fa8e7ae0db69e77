"""Blurs, gradients and weighted means within the axial slices of a nodule, `[k, j, i]`.

Each runs dozens of times for one nodule, on arrays so small that numpy's general functions would
spend most of their time on their arguments.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.imaging.volume import Floats

Mean = Callable[[Floats], float]

BLUR_REACH = 3.0
"""In standard deviations. The bell is lowered so that it ends there without a step."""


def blur(slices: NDArray[Any], sigma_mm: float, spacing_mm: Floats) -> Floats:
    """A Gaussian within each slice, as two matrix products: quicker than a filter at this size."""
    step_x, step_y, _ = spacing_mm.tolist()
    _, height, width = slices.shape
    columns = _bells(height, step_y, sigma_mm) @ slices.astype(np.float64, copy=False)
    return (columns.reshape(-1, width) @ _bells(width, step_x, sigma_mm).T).reshape(slices.shape)


@functools.lru_cache(maxsize=32)
def _bells(count: int, step_mm: float, sigma_mm: float) -> Floats:
    steps = np.arange(count)
    bell = np.exp(-((steps * step_mm / sigma_mm) ** 2) / 2) - np.exp(-(BLUR_REACH**2) / 2)
    kernel = np.maximum(bell, 0)[np.abs(steps[:, None] - steps)]
    return np.asarray(kernel / kernel.sum(axis=1, keepdims=True))


def around(mask: NDArray[Any], sigma_mm: float, spacing_mm: Floats) -> tuple[slice, ...]:
    """The part of the slices that a blur of the mask reaches, and two pixels for derivatives."""
    part = [slice(None)]
    for axis in (1, 0):
        used = np.flatnonzero(mask.any(axis=(0, 1 + axis)))
        reach = int(BLUR_REACH * sigma_mm / spacing_mm[axis] + 1e-9) + 2
        part.append(slice(max(used[0] - reach, 0), used[-1] + reach + 1))
    return tuple(part)


def slope(values: Floats, axis: int, spacing_mm: Floats) -> Floats:
    """`np.gradient` along x (0) or y (1). The array is taken as one line, then edges mended."""
    flat, result = values.ravel(), np.empty(values.shape)
    apart, step_mm = values.shape[2] ** axis, float(spacing_mm[axis])
    np.subtract(flat[2 * apart :], flat[: -2 * apart], out=result.ravel()[apart:-apart])
    lines, ends = values.swapaxes(0, 2 - axis), result.swapaxes(0, 2 - axis)
    ends[0], ends[-1] = 2 * (lines[1] - lines[0]), 2 * (lines[-1] - lines[-2])
    result *= 0.5 / step_mm
    return result


def gradient(values: Floats, spacing_mm: Floats) -> tuple[Floats, Floats]:
    values = np.ascontiguousarray(values)
    return slope(values, 0, spacing_mm), slope(values, 1, spacing_mm)


def length(x: Floats, y: Floats) -> Floats:
    """Several times as quick as `np.hypot`."""
    return np.sqrt(x * x + y * y)


def eighth_power(values: Floats) -> Floats:
    """numpy has a quick path for squares only."""
    return np.square(np.square(np.square(values)))


def mean_over(weights: NDArray[Any], areas_mm2: Floats) -> Mean:
    """A weighted mean, NaN without weights. Large slices count most: the ends are mostly lung."""
    flat = (weights * (areas_mm2**2)[:, None, None]).ravel()
    total = float(flat.sum())
    return lambda values: float(values.ravel() @ flat) / total if total > 0 else np.nan


def spread(weights: NDArray[Any], spacing_mm: Floats) -> tuple[Floats, Floats]:
    """The centre and covariance of weighted voxels, in mm along L, P and S."""
    k, j, i = (np.arange(count)[:, None] ** np.arange(3.0) for count in weights.shape)
    # `[a, b, c]` is the mean of k**a * j**b * i**c.
    moments = (k.T @ (j.T @ (weights @ i)).reshape(-1, 9)).reshape(3, 3, 3)
    moments /= moments[0, 0, 0]
    powers = np.eye(3, dtype=np.intp)[::-1]
    centre = moments[tuple(powers.T)]
    covariance = moments[tuple((powers[:, None] + powers).T)] - centre[:, None] * centre
    # Each voxel is a small box, not a point, which gives a one-slice nodule its thickness.
    return centre * spacing_mm, (covariance + np.eye(3) / 12) * spacing_mm[:, None] * spacing_mm


def irregularity(inside: Floats, areas_mm2: Floats, spacing_mm: Floats) -> float:
    """The sections' perimeters over those of equal circles. `inside` is the mask, blurred."""
    perimeters = length(*gradient(inside, spacing_mm)).sum(axis=(1, 2)) * spacing_mm[:2].prod()
    return float(perimeters @ areas_mm2 / (2 * np.sqrt(np.pi * areas_mm2) @ areas_mm2))


def inward(halo: Floats, spacing_mm: Floats) -> tuple[Floats, Floats]:
    """Unit vectors towards the nodule, from a broad blur of its mask."""
    x, y = gradient(halo, spacing_mm)
    norm = length(x, y) + 1e-6
    return x / norm, y / norm


def sphere_diameter(volume_mm3: float) -> float:
    return float(np.cbrt(6 * volume_mm3 / np.pi))


def ramp(values: Any, start: float, end: float) -> Any:
    """From 0 at `start` to 1 at `end`: a threshold that noise cannot flip at once."""
    return np.minimum(np.maximum((values - start) / (end - start), 0.0), 1.0)
