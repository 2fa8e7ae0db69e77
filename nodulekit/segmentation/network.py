"""The 3D U-Net of outliner and spotter, written once over operations from numpy or torch."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Tensor = Any
"""A numpy array or a torch tensor, `[sample, k, j, i, channel]`."""

INPUT_CHANNELS = 6
FINE, MIDDLE, COARSE = 16, 32, 48


class Layer(NamedTuple):
    """A convolution with a cubic kernel of edge 1 or 3. Training normalizes some layers' output."""

    inputs: int
    outputs: int
    edge: int
    normalized: bool = True


LAYERS = {
    "fine_in": Layer(INPUT_CHANNELS, FINE, 3),
    "fine_down": Layer(FINE, FINE, 3),
    "to_middle": Layer(8 * FINE, MIDDLE, 1),
    "middle_down": Layer(MIDDLE, MIDDLE, 3),
    "to_coarse": Layer(8 * MIDDLE, COARSE, 1),
    "coarse_first": Layer(COARSE, COARSE, 3),
    "coarse_second": Layer(COARSE, COARSE, 3),
    "summary": Layer(COARSE, COARSE, 1),
    "context": Layer(COARSE, COARSE, 1, normalized=False),
    "from_coarse": Layer(COARSE, 8 * MIDDLE, 1),
    "middle_up": Layer(MIDDLE, MIDDLE, 3),
    "from_middle": Layer(MIDDLE, 8 * FINE, 1),
    "fine_up": Layer(FINE, FINE, 3),
    "outline": Layer(FINE, 2, 1, normalized=False),
    "presence": Layer(COARSE, 1, 1, normalized=False),
}


class Operations(Protocol):
    def convolve(self, layer: str, x: Tensor) -> Tensor: ...
    def relu(self, x: Tensor) -> Tensor: ...
    def permute(self, x: Tensor, order: tuple[int, ...]) -> Tensor: ...


def forward(ops: Operations, x: Tensor, mapped: int | None = None) -> tuple[Tensor, Tensor]:
    """Two maps for the first `mapped` samples, and for all the logit that they show a nodule.

    A voxel's logit is the first map plus the second times its own density. The maps vary slowly, so
    a large nodule that is seen coarsely still gets its margin from the scan's own voxels.
    """

    def layer(name: str, x: Tensor) -> Tensor:
        return ops.relu(ops.convolve(name, x))

    def residual(name: str, x: Tensor) -> Tensor:
        return x + layer(name, x)

    fine = residual("fine_down", layer("fine_in", x))
    middle = residual("middle_down", layer("to_middle", _fold(ops, fine)))
    coarse = layer("to_coarse", _fold(ops, middle))
    coarse = residual("coarse_second", residual("coarse_first", coarse))
    summary = layer("summary", coarse).mean((1, 2, 3))[:, None, None, None]
    presence = ops.convolve("presence", summary).reshape(-1)
    if mapped == 0:
        return None, presence
    fine, middle = fine[:mapped], middle[:mapped]
    coarse = (coarse + ops.convolve("context", summary))[:mapped]
    middle = residual("middle_up", middle + _unfold(ops, layer("from_coarse", coarse)))
    fine = residual("fine_up", fine + _unfold(ops, layer("from_middle", middle)))
    return ops.convolve("outline", fine), presence


def _fold(ops: Operations, x: Tensor) -> Tensor:
    """Halve the grid: every 2 x 2 x 2 block becomes one cell with eight times the channels."""
    n, depth, height, width, channels = x.shape
    blocks = x.reshape(n, depth // 2, 2, height // 2, 2, width // 2, 2 * channels)
    cells = ops.permute(blocks, (0, 1, 3, 5, 2, 4, 6))
    return cells.reshape(n, depth // 2, height // 2, width // 2, 8 * channels)


def _unfold(ops: Operations, x: Tensor) -> Tensor:
    n, depth, height, width, channels = x.shape
    cells = x.reshape(n, depth, height, width, 2, 2, channels // 4)
    blocks = ops.permute(cells, (0, 1, 4, 2, 5, 3, 6))
    return blocks.reshape(n, 2 * depth, 2 * height, 2 * width, channels // 8)


class NumpyOperations:
    """`arrays` holds each layer's `.kernel`, as `[k, j, i, input, output]`, and its `.bias`."""

    def __init__(self, arrays: Mapping[str, NDArray[np.floating]]) -> None:
        self.arrays = {name: array.astype(np.float32) for name, array in arrays.items()}

    def convolve(self, layer: str, x: Singles) -> Singles:
        kernel, bias = self.arrays[f"{layer}.kernel"], self.arrays[f"{layer}.bias"]
        inputs, outputs, edge, _ = LAYERS[layer]
        if edge == 1:
            return (x.reshape(-1, inputs) @ kernel[0, 0, 0] + bias).reshape(*x.shape[:-1], outputs)
        n, depth, height, width, _ = x.shape
        padded = np.zeros((n * depth, height + 2, width + 2, inputs), dtype=np.float32)
        padded[:, 1:-1, 1:-1] = x.reshape(-1, height, width, inputs)
        # Only in-plane neighbours are copied; the three slices of the kernel then share them.
        patches = sliding_window_view(padded, (3, 3), axis=(1, 2)).transpose(0, 1, 2, 4, 5, 3)
        kernels = kernel.reshape(3, 9 * inputs, outputs)
        planes = np.empty((3, n * depth, height * width, outputs), dtype=np.float32)
        for index, plane in enumerate(patches):  # One plane's copy stays in the processor's cache.
            np.matmul(plane.reshape(-1, 9 * inputs), kernels, out=planes[:, index])
        below, level, above = planes.reshape(3, n, depth, height, width, outputs)
        level[:, 1:] += below[:, :-1]
        level[:, :-1] += above[:, 1:]
        level += bias
        return level

    def relu(self, x: Singles) -> Singles:
        return np.maximum(x, 0, out=x)

    def permute(self, x: Singles, order: tuple[int, ...]) -> Singles:
        return x.transpose(order)
