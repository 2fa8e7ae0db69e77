"""The small grid round a box on which the network looks at a scan."""

import numpy as np
from numpy.typing import NDArray

from nodulekit.imaging.box import Box
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.segmentation.network import Singles, Tensor
from nodulekit.segmentation.regions import box_coordinates

CELLS = np.array([24, 24, 12])
ENLARGEMENT = 1.2
SMALLEST_STEP = 0.5
SMALLEST_EDGE_MM, LARGEST_EDGE_MM = 13.0, 190.0
"""The cubes round a click that the spotter has learned from."""
HU_RANGE = (-1050, 450)
CLICK_DENSEST_HU = 400
"""Some of the spotter's training scans were clipped here."""


class Window:
    """`CELLS` cells along the axes of a scan in LPS order, centred on the box.

    The cells span the enlarged box, or more where they would be under half a voxel. Past the
    scan's edge, the last voxel repeats.
    """

    def __init__(self, scan: Volume, box: Box) -> None:
        corners = np.round(scan.to_ijk(box.corners_mm()), 6)
        self.step = np.maximum(np.ptp(corners, axis=0) * ENLARGEMENT / CELLS, SMALLEST_STEP)
        first = np.round(corners.mean(axis=0) - self.step * (CELLS - 1) / 2, 5)
        self.start = np.clip(np.ceil(first - self.step / 2), 0, scan.size - 1).astype(int)
        last = np.floor(first + self.step * (CELLS - 0.5))
        self.stop = np.clip(last + 1, self.start + 1, scan.size).astype(int)

        self.box = box
        self.part = scan.crop(self.start, self.stop)
        # A mass has millions of voxels, so they are changed in place.
        self.density = self.part.array.astype(np.float32, order="C")
        np.clip(self.density, *HU_RANGE, out=self.density)
        self.density += 400
        self.density /= 400
        self._cells = [
            position + step * np.arange(count)
            for position, step, count in zip(first - self.start, self.step, CELLS, strict=True)
        ]

    def inputs(self) -> Singles:
        """`[k, j, i, channel]`: density, soft-tissue contrast, two for the box, two for scale."""
        averages = map(cell_averages, self._cells, self.step, self.part.size)
        density = along_axes(self.density, *averages)
        in_box = np.abs(box_coordinates(self.box, self.part, self._cells))
        cell_mm = self.step * self.part.spacing_mm
        channels = np.empty((*density.shape, 6), dtype=np.float32)
        channels[..., 0] = density
        channels[..., 1] = np.clip(3 * (density - 0.6), 0, 2.5)
        channels[..., 2] = np.clip(4 * (1 - in_box.max(axis=0)), -1, 1)
        channels[..., 3] = 2 * np.exp(-(in_box**2).sum(axis=0))
        channels[..., 4] = np.clip(np.log(cell_mm[:2].mean() / 0.8), -1, 1)
        channels[..., 5] = np.clip(np.log(cell_mm[2] / 1.6), -1.2, 1.2)
        return channels

    def click_inputs(self) -> Singles:
        """For the spotter, whose box is a cube round a click.

        In place of the box's channels come where the scan is and how near the click is.
        """
        averages = map(cell_averages, self._cells, self.step, self.part.size)
        density = along_axes(np.minimum(self.density, CLICK_DENSEST_HU / 400 + 1), *averages)
        i, j, k = (
            np.clip((np.minimum(cells, length - 1 - cells) + 0.5) / step + 0.5, 0, 1)
            for cells, step, length in zip(self._cells, self.step, self.part.size, strict=True)
        )
        distance = np.linalg.norm(box_coordinates(self.box, self.part, self._cells), axis=0)
        channels = np.empty((*density.shape, 6), dtype=np.float32)
        channels[..., 0] = density
        channels[..., 1] = np.clip(3 * (density - 0.6), 0, 2.5)
        channels[..., 2] = k[:, None, None] * j[:, None] * i - 1
        channels[..., 3] = 4 * np.exp(-3 * distance)
        channels[..., 4] = np.log((self.step * self.part.spacing_mm)[:2].mean() / 1.6)
        channels[..., 5] = max(-np.log(self.step[2]), 0)
        return channels

    def to_voxels(self) -> list[Singles]:
        """For i, j and k, the matrix that interpolates from cells to the voxels of `part`."""
        matrices = []
        for cells, step, length in zip(self._cells, self.step, self.part.size, strict=True):
            voxels = np.clip(np.arange(length), cells[0], cells[-1])
            shares = np.maximum(1 - np.abs(voxels[:, None] - cells) / step, 0)
            matrices.append(shares.astype(np.float32))
        return matrices


def along_axes(array: Tensor, along_i: Tensor, along_j: Tensor, along_k: Tensor) -> Tensor:
    """Apply one matrix to each axis of `[..., k, j, i]`. The matrices may be stacks."""
    planes = along_j[..., None, :, :] @ array @ along_i[..., None, :, :].swapaxes(-1, -2)
    *samples, _, height, width = planes.shape
    return (along_k @ planes.reshape(*samples, -1, height * width)).reshape(
        *samples, -1, height, width
    )


def voxel_logits(maps: Tensor, density: Tensor, to_voxels: list[Tensor]) -> Tensor:
    """The level plus the gain times the density, at the scan's own voxels."""
    level, gain = (along_axes(maps[..., channel], *to_voxels) for channel in (0, 1))
    gain *= density
    gain += level
    return gain


def cell_averages(cells: Floats, step: float, length: int) -> NDArray[np.float32]:
    """`[cell, voxel]`: the share of each cell that each voxel covers."""
    width = max(step, 1.0)
    edges = np.r_[-np.inf, np.arange(length - 1) + 0.5, np.inf]
    return np.diff(np.clip((edges - cells[:, None]) / width + 0.5, 0, 1)).astype(np.float32)
