"""The Laplacian of Gaussian, with the values of ITK's recursive filter.

That filter is linear along each axis, so three matrix products give it for just the wanted voxels.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from nodulekit.imaging.volume import Floats, Integers, Volume

# Deriche's two damped waves, with ITK's constants: each has an exponent, and a complex weight in
# the Gaussian and in its second derivative.
_EXPONENTS = np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j])
_GAUSSIAN = np.array([1.3530 - 1.8151j, -0.3531 - 0.0902j])
_CURVATURE = np.array([-1.3563 - 5.2318j, 0.3446 + 2.2355j])
_REACH_SIGMAS = 20
"""There the waves have fallen to 1e-12."""


def fits(image: Volume, sigma_mm: float) -> bool:
    """PyRadiomics skips the filter on a smaller image."""
    return bool((image.size >= np.maximum(np.ceil(sigma_mm / image.spacing_mm) + 1, 4)).all())


def laplacian_of_gaussian(
    image: Volume, box: tuple[Integers, Integers], sigma_mm: float
) -> NDArray[np.float32]:
    """Within the box, times sigma squared. As in ITK, every pass is rounded to float32."""
    spacing_mm = image.spacing_mm
    reach = np.ceil(_REACH_SIGMAS * sigma_mm / spacing_mm).astype(np.int64)
    first = np.maximum(box[0] - reach, 0)
    values = image.crop(first, box[1] + reach).array.astype(np.float64, copy=False)
    matrices = [
        _matrices(length, sigma_mm / edge_mm)[:, start:stop]
        for length, edge_mm, start, stop in zip(
            values.shape[::-1], spacing_mm.tolist(), box[0] - first, box[1] - first, strict=True
        )
    ]
    total = np.zeros((box[1] - box[0])[::-1], np.float32)
    for axis, edge_mm in enumerate(spacing_mm):
        term = _along(values, matrices[axis][1] * sigma_mm**2, axis)
        for other in range(3):
            if other != axis:
                term = _along(term, matrices[other][0], other)
        total = (total + term * (1 / (edge_mm * edge_mm))).astype(np.float32)
    return total


def _along(values: Floats, matrix: Floats, axis: int) -> Floats:
    """`axis` is 0 for i."""
    depth, height, width = values.shape
    if axis == 0:
        result = (values.reshape(-1, width) @ matrix.T).reshape(depth, height, -1)
    elif axis == 1:
        result = matrix @ values
    else:
        result = (matrix @ values.reshape(depth, -1)).reshape(-1, height, width)
    return result.astype(np.float32).astype(np.float64)


@functools.lru_cache(maxsize=256)
def _matrices(length: int, sigma: float) -> Floats:
    """Those that smooth a line and take its second derivative. The end voxels repeat outward."""
    ratio = np.exp(_EXPONENTS / sigma)
    sums = (1 + ratio) / (1 - ratio)
    second_moments = ratio * (1 + ratio) / (1 - ratio) ** 3
    gaussian = _GAUSSIAN / (_GAUSSIAN @ sums).real
    curvature = _CURVATURE - gaussian * (_CURVATURE @ sums).real
    weights = np.array([gaussian, curvature / (curvature @ second_moments).real])

    distance = np.arange(length)
    waves = ratio[:, None] ** distance
    matrices = (weights @ waves).real[:, np.abs(distance[:, None] - distance)]
    beyond = (weights / (1 - ratio) @ waves).real
    matrices[:, :, 0], matrices[:, :, -1] = beyond, beyond[:, ::-1]
    return np.asarray(matrices)
