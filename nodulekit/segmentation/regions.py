"""Small geometric steps that both segmenters share."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from nodulekit.imaging.box import MAX_BOX_EDGE_MM, Box
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Floats, Volume

Mask = NDArray[np.bool_]

ALL_NEIGHBOURS = np.ones((3, 3, 3), dtype=bool)
WITHIN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
MARGIN_MM, FURTHEST_OUT_MM = 0.5, 12.0


def snug_box(outline: Outline, share_out: float = 0.1) -> Box:
    """A box along the scan's axes, with each face that share of the outline's extent outside it."""
    outline = outline.tight().in_lps_order()
    extent_mm = outline.size * outline.spacing_mm
    size_mm = extent_mm + 2 * (np.minimum(share_out * extent_mm, FURTHEST_OUT_MM) + MARGIN_MM)
    center_mm = outline.to_lps((outline.size - 1) / 2)
    return Box(center_mm, np.minimum(size_mm, MAX_BOX_EDGE_MM), outline.direction)


def box_coordinates(box: Box, volume: Volume, indices: list[Floats] | None = None) -> Floats:
    """`[axis, k, j, i]`: where voxels lie in the box's frame, whose faces are at -1 and 1.

    `indices` lists positions along i, j and k; the default is every voxel of `volume`.
    """
    i, j, k = indices or [np.arange(length) for length in volume.size]
    first, *neighbours = box.to_unit(volume.to_lps(np.eye(4, 3, -1)))
    step_i, step_j, step_k = (np.array(neighbours) - first)[..., None, None, None]
    row = first[:, None, None, None] + step_i * i
    # Single precision drops the last bits, which depend on how the scan was stored.
    return (row + step_j * j[:, None] + step_k * k[:, None, None]).astype(np.float32)


def voxels_in(box: Box, volume: Volume, scale: float = 1.0) -> Mask:
    """Voxels whose centre is in the enlarged box. A box thinner than a voxel takes the nearest."""
    half_voxel = np.abs(box.axes.T @ volume.ijk_to_lps[:3, :3]).sum(axis=1) / box.size_mm
    reach = np.maximum(scale, half_voxel)[:, None, None, None] + 1e-5
    return np.asarray((np.abs(box_coordinates(box, volume)) <= reach).all(axis=0))


def voxel_places_mm(outline: Outline) -> Floats:
    """`[voxel, axis]`: the centres of the outline's voxels, in the array's order."""
    return outline.to_lps(np.argwhere(outline.array)[:, ::-1])


def center_of_mass_mm(outline: Outline) -> Floats:
    """From counts of voxels, which for a mass is far quicker than from their places."""
    plane, by_slice = (
        outline.array.sum(axis=0, dtype=np.int32),
        map(np.count_nonzero, outline.array),
    )
    counts = plane.sum(axis=0), plane.sum(axis=1), np.array(list(by_slice))
    return outline.to_lps([np.arange(len(each)) @ each / each.sum() for each in counts])


def center_and_radius_mm(outline: Outline) -> tuple[Floats, float]:
    """The outline's centre of mass, and the radius of a sphere of its volume."""
    outline = outline.tight()
    radius_mm = np.cbrt(3 * np.count_nonzero(outline.array) * outline.voxel_mm3 / (4 * np.pi))
    return center_of_mass_mm(outline), float(radius_mm)


def largest_component(mask: Mask) -> Mask:
    labels, count = ndimage.label(mask)
    if count < 2:
        return mask
    return np.asarray(labels == 1 + np.bincount(labels.ravel())[1:].argmax())


def is_uniform(scan: Volume, box: Box) -> bool:
    """Whether the box holds no tissue at all, or no lung at all."""
    low, high = np.percentile(scan.crop(*box.voxel_bounds(scan)).array, [5, 99])
    return bool(low > -400 or high < -700)


def describe_content(scan: Volume, box: Box) -> str:
    """Why a box in which no nodule was found holds none, and what to do."""
    low, middle, high = np.percentile(scan.crop(*box.voxel_bounds(scan)).array, [5, 50, 99])
    if middle < -970 and high < -800:
        content = "only air"
    elif low > -400:
        content = "solid tissue, such as chest wall, and no lung"
    elif high < -650:
        content = "only aerated lung"
    else:
        content = "nothing shaped like a nodule, only what looks like vessels, airways or wall"
    return f"the box holds {content}. Draw it round the whole nodule, or outline the nodule by hand"
