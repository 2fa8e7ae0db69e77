"""What numpy and SciPy also do, but on an array as small as a nodule's in a fifth of the time."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def percentiles(values: NDArray[Any], *percents: float) -> list[float]:
    """As `np.percentile`."""
    ordered, found = np.sort(values, axis=None), []
    for percent in percents:
        below, share = divmod(percent / 100 * (len(ordered) - 1), 1)
        low, high = float(ordered[int(below)]), float(ordered[int(below) + (share > 0)])
        found.append(low + share * (high - low))
    return found


def grown(mask: NDArray[np.bool_], voxels: Iterable[float]) -> NDArray[np.bool_]:
    """Dilated by a box that reaches that many whole voxels to each side, along each axis."""
    result = mask.copy()
    for axis, reach in enumerate(voxels):
        lines, done = result.swapaxes(0, axis), 0
        while step := min(done + 1, int(reach) - done):
            before = lines.copy(order="K")
            lines[step:] |= before[:-step]
            lines[:-step] |= before[step:]
            done += step
    return result
