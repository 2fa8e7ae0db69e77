"""PyRadiomics' normalization, which takes the mean and standard deviation of the whole scan."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.imaging.lazy_volume import LazyVolume
from nodulekit.imaging.volume import Floats, Region, Volume

_SLAB_VOXELS = 500_000


def normalized(scan: Volume, scale: float, limit_sd: float | None) -> Volume:
    """In standard deviations from the mean, cut off at `limit_sd`, and then times `scale`."""
    count, total, squares = int(scan.size.prod()), 0.0, 0.0
    for slab in slabs(scan):
        values = slab.astype(np.float64).ravel()
        total, squares = total + values.sum(), squares + float(values @ values)
    spread = squares - total * total / count
    if not spread > 0:
        raise InputError("the scan cannot be normalized, as all its voxels are equal")
    mean, per_sd = total / count, 1 / math.sqrt(spread / (count - 1))
    limit = limit_sd or math.inf

    def read(region: Region) -> Floats:
        values = scan.voxels(region).astype(np.float64)
        return np.asarray(np.clip((values - mean) * per_sd, -limit, limit) * scale)

    return LazyVolume(scan.size, scan.ijk_to_lps, read)


def slabs(image: Volume) -> Iterator[NDArray[Any]]:
    """All the voxels, a few slices at a time, so that a whole scan is never copied."""
    width, height, depth = image.size.tolist()
    step = max(1, _SLAB_VOXELS // (width * height))
    for first in range(0, depth, step):
        yield image.crop((0, 0, first), (width, height, first + step)).array
