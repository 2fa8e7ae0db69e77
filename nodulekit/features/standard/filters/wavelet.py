"""The undecimated wavelet transform, as PyRadiomics takes it from PyWavelets.

wavelets.json has the low-pass taps of each of PyWavelets' discrete wavelets (MIT licence), because
Slicer does not bundle that package.
"""

import functools
import itertools
import json
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.imaging.volume import Integers, Volume


@functools.cache
def low_pass_taps() -> dict[str, list[float]]:
    return dict(json.loads(Path(__file__).with_name("wavelets.json").read_bytes()))


def band_names(axes: int, levels: int) -> list[str]:
    """The first letter of a band is for i. Only the last level has a band that is all L."""
    smooth, *details = map("".join, itertools.product("LH", repeat=axes))
    prefixes = [f"wavelet{level if level > 1 else ''}" for level in range(1, levels + 1)]
    names = [f"{prefix}-{band}" for prefix in prefixes for band in details]
    return [*names, f"{prefixes[-1]}-{smooth}"]


def wavelet_bands(
    image: Volume,
    box: tuple[Integers, Integers],
    wavelet: str,
    axes: Sequence[int],
    first_level: int,
    levels: int,
) -> list[NDArray[Any]]:
    """The bands of `band_names` within the box. `axes` are those of the array, from i to k.

    As in PyRadiomics, each level applies the same taps again, without spreading them.
    """
    half = len(low_pass_taps()[wavelet]) // 2
    before, after = (np.isin((2, 1, 0), axes) * reach for reach in (half - 1, half))
    passes = first_level + levels
    smooth = _wrapped(image, box[0] - passes * before, box[1] + passes * after)
    if smooth.dtype != np.float32:
        smooth = smooth.astype(np.float64, copy=False)
    taps = _taps(wavelet, smooth.dtype.name)
    bands: list[NDArray[Any]] = []
    for left in reversed(range(passes)):
        stack = smooth[None]
        for axis in axes:
            first, size = box[0][2 - axis] - left * (half - 1), image.size[2 - axis]
            stack = _split(stack, taps, axis, int(first), int(size + size % 2))
        smooth = stack[0]
        if left < levels:
            inner = map(slice, left * before, left * before + box[1] - box[0])
            bands.extend(stack[1:, *reversed(list(inner))])
    return [*bands, smooth]


def _wrapped(image: Volume, start: Integers, stop: Integers) -> NDArray[Any]:
    """The image repeats without end. An odd axis is first made even with its own first voxel."""
    i, j, k = (
        np.arange(low, high) % (size + size % 2) % size
        for low, high, size in zip(start, stop, image.size, strict=True)
    )
    first = np.array([i.min(), j.min(), k.min()])
    part = image.crop(first, (i.max() + 1, j.max() + 1, k.max() + 1)).array
    return part.take(k - first[2], 0).take(j - first[1], 1).take(i - first[0], 2)


@functools.cache
def _taps(wavelet: str, dtype: str) -> NDArray[Any]:
    """A row for each tap: its weight in the low-pass and in the high-pass filter."""
    dual = {"bior": "rbio", "rbio": "bior"}.get(wavelet[:4], wavelet[:4]) + wavelet[4:]
    low, high = (np.array(low_pass_taps()[name]) for name in (wavelet, dual))
    high = high[::-1] * (-1.0) ** np.arange(1, len(high) + 1)
    taps = np.column_stack([low, high])
    if dtype == "float32" and wavelet.startswith("coif"):
        # PyWavelets rounds a coiflet's taps before it scales them.
        return np.asarray((taps / np.sqrt(2)).astype(dtype) * np.float32(np.sqrt(2)))
    return taps.astype(dtype)


def _split(
    stack: NDArray[Any], taps: NDArray[Any], axis: int, first: int, period: int
) -> NDArray[Any]:
    """Each image's low and high band along an axis, from the image's voxel `first` on.

    The taps are added one by one in PyWavelets' order, which takes those that wrap round the far
    end backwards. Where the image is flat, a high band is 0 but for rounding, and 0 is the edge
    of a bin: so the last bit decides the grey level.
    """
    lines = np.ascontiguousarray(stack.swapaxes(1, axis + 1))[:, None]
    count = len(taps)
    total = _convolved(lines, taps, range(count))
    for index in range(total.shape[2]):
        wrapped = (first + index) % period + count // 2 - period + 1
        if wrapped > 2:
            order = [*reversed(range(wrapped)), *range(wrapped, count)]
            total[:, :, index, None] = _convolved(lines[:, :, index : index + count], taps, order)
    return np.asarray(total.reshape(-1, *total.shape[2:]).swapaxes(1, axis + 1))


def _convolved(lines: NDArray[Any], taps: NDArray[Any], order: Sequence[int]) -> NDArray[Any]:
    last, length = len(taps) - 1, lines.shape[2]
    terms = (taps[n, :, None, None, None] * lines[:, :, last - n : length - n] for n in order)
    return np.asarray(functools.reduce(operator.iadd, terms))
