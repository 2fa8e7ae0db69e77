"""The screening paper's segmenter: Otsu's threshold in the enlarged box, within the lungs."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from nodulekit.errors import NoNoduleError
from nodulekit.imaging.box import Box
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Volume
from nodulekit.segmentation.regions import (
    WITHIN_SLICE,
    Mask,
    describe_content,
    largest_component,
    voxels_in,
)

ENLARGEMENT = 1.15
CHANGED_BOX_SCALES = (0.92, 1.08)
LUNG_HU = (-950, -300)
OUTSIDE_AIR_HU = -980
LEAST_LUNG_SHARE, LEAST_DENSE_SHARE = 0.05, 0.01
LOWEST_HU = -1024
FAINTEST_NODULE_HU = -850


def otsu_outlines(scan: Volume, box: Box) -> list[Outline]:
    """The outline, then those from a slightly smaller and larger box. `scan` is in LPS order."""
    radius_mm = float(np.ptp(box.corners_mm(), axis=0)[:2].max() / 2)
    start, stop = box.voxel_bounds(scan, ENLARGEMENT * max(CHANGED_BOX_SCALES))
    margin = np.r_[np.ceil(np.round(radius_mm / scan.spacing_mm[:2], 6)), 0].astype(int)
    surroundings, part = scan.crop(start - margin, stop + margin), scan.crop(start, stop)
    lungs = Volume(lung_mask(surroundings, radius_mm), surroundings.ijk_to_lps)
    offset = part.offset_in(surroundings)
    in_lungs = lungs.crop(offset, offset + part.size).array
    if in_lungs.mean() < LEAST_LUNG_SHARE:
        # Emphysema can be as dark as the air outside, but only inside is tissue ringed by air.
        air = part.array <= LUNG_HU[1]
        in_lungs = in_lungs | (ndimage.binary_fill_holes(air, WITHIN_SLICE) & ~air)

    hu = np.maximum(part.array, LOWEST_HU)
    masks = [
        _dense_part(hu, voxels_in(box, part, ENLARGEMENT * scale), in_lungs)
        for scale in (1.0, *CHANGED_BOX_SCALES)
    ]
    if not masks[0].any() or hu[masks[0]].mean() < FAINTEST_NODULE_HU:
        raise NoNoduleError(describe_content(scan, box))
    return [Outline(mask, part.ijk_to_lps).tight() for mask in masks if mask.any()]


def otsu_threshold(values: NDArray[np.number]) -> float:
    """The highest value of the darker class, for the split with most variance between classes."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 2:
        return float(levels[0])
    below = np.cumsum(counts)[:-1] / len(values)
    centred = (levels - values.mean(dtype=np.float64)) * counts
    between = np.cumsum(centred)[:-1] ** 2 / (below * (1 - below))
    return float(levels[between.argmax()])


def lung_mask(scan: Volume, radius_mm: float) -> Mask:
    """Aerated lung, with each axial slice closed and filled so that the nodule is part of it.

    Without the closing, the paper's range of densities would leave out the nodule itself.
    """
    air, count = ndimage.label(scan.array <= LUNG_HU[1])
    # Lung holds tissue, so it is denser on the whole than the air round the patient.
    denser = np.bincount(air.ravel(), weights=(scan.array > OUTSIDE_AIR_HU).ravel())
    is_lung = (denser > np.bincount(air.ravel()) / 2) & (np.arange(count + 1) > 0)
    aerated = is_lung[air] & (scan.array >= LUNG_HU[0])

    pixel_mm = np.round(scan.spacing_mm[1::-1], 6)
    rows, columns = np.ceil(radius_mm / pixel_mm).astype(int) + 1
    closed = np.zeros_like(aerated)
    for index in np.flatnonzero(aerated.any(axis=(1, 2))):
        padded = np.pad(aerated[index], ((rows, rows), (columns, columns)))
        grown = ndimage.distance_transform_edt(~padded, pixel_mm) <= radius_mm
        shrunk = ndimage.distance_transform_edt(grown, pixel_mm) > radius_mm
        closed[index] = shrunk[rows:-rows, columns:-columns]
    return np.asarray(ndimage.binary_fill_holes(closed, WITHIN_SLICE))


def _dense_part(hu: NDArray[np.number], in_box: Mask, in_lungs: Mask) -> Mask:
    allowed = in_box & in_lungs
    if not allowed.any():
        return allowed
    dense = allowed & (hu > otsu_threshold(hu[in_box]))
    if dense.sum() < LEAST_DENSE_SHARE * allowed.sum():
        # The threshold parted wall from lung, and ground glass fell on the lung's side.
        dense = allowed & (hu > otsu_threshold(hu[allowed]))
    return largest_component(dense)
