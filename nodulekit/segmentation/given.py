"""The nodule in an outline that a person or another program drew, and the doubts about it.

A piece belongs to the nodule if it is denser than the lung and lies within a few millimetres or one
skipped slice, or further off if tissue joins it. Tools.validation.mask_checks measures the rules.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from nodulekit.imaging.alignment import align
from nodulekit.imaging.outline import BareOutline, Outline
from nodulekit.imaging.small_arrays import grown
from nodulekit.imaging.volume import Floats, Integers, Volume
from nodulekit.segmentation.faults import Fault
from nodulekit.segmentation.placement import DISTINCT_HU, Placement
from nodulekit.segmentation.plausibility import find_waist
from nodulekit.segmentation.regions import ALL_NEIGHBOURS, Mask, largest_component
from nodulekit.segmentation.segment import TWO_NODULES, Segmentation

STRAYS = "stray marks in the outline were left out"
NO_GEOMETRY = "the mask lacks the scan's geometry, and was laid on it voxel for voxel"
SPUR = "a long spur in one slice, perhaps a brush stroke, was measured with the nodule"
IN_PIECES = "the outline is in pieces, which were measured as one nodule"

LEAST_NODULE_MM3 = 14.0
"""A ball of 3 mm."""
MOST_GROUPS = 5
NEAR_RADII, NEAR_MM, FAR_MM = 0.4, (2.5, 4.0), 8.0
ALWAYS_DENSE_HU = -650
"""Round a fragment there may be no lung to compare with, only more of the nodule."""
SPECK_VOXELS = 10
SPUR_MM, BRUSH_RADIUS_MM, ROOT_MM = 7.0, 2.5, 1.0
AERATED_SHARE = 0.4
"""Of the way from the lung's density to the nodule's."""
PIECE_SHARE, PIECE_MM = 0.1, 2.5


def checked(scan: Volume, drawn: Outline) -> tuple[Segmentation, tuple[Fault, ...]]:
    """The outline on the scan's grid, without whatever is not its nodule."""
    review = (NO_GEOMETRY,) * isinstance(drawn, BareOutline)
    ordered, drawn = scan.in_lps_order(), align(drawn, scan)
    groups, nodules = itertools.islice(_groups(ordered, drawn.in_lps_order()), MOST_GROUPS), []
    for rank, (group, is_in_pieces) in enumerate(groups):
        if rank and group.array.sum() * group.voxel_mm3 < LEAST_NODULE_MM3:
            continue
        placement = Placement.of(ordered, group)
        trimmed = placement.without_stroke()
        if trimmed is placement.outline and not is_in_pieces:
            trimmed = _without_spur(placement)
        if trimmed is not placement.outline:
            placement = Placement.of(ordered, trimmed)
        if placement.is_on_nodule():
            nodules.append((trimmed, is_in_pieces))
    if not nodules:
        return Segmentation(drawn, review), (Fault.MISPLACED,)
    outline, is_in_pieces = max(nodules, key=lambda each: np.count_nonzero(each[0].array))
    has_lost = bool(np.count_nonzero(outline.array) < np.count_nonzero(drawn.array))
    review += (STRAYS,) * (has_lost and len(nodules) == 1) + (IN_PIECES,) * is_in_pieces
    review += (SPUR,) * (not is_in_pieces and bool(_beyond_body_mm(outline).max() > SPUR_MM))
    if not is_in_pieces and (waist := find_waist(ordered, outline)) and waist.is_clear:
        review += (TWO_NODULES,)
    faults = (Fault.SEVERAL,) * (len(nodules) > 1)
    return Segmentation(align(outline, scan) if has_lost else drawn, review), faults


def _beyond_body_mm(outline: Outline) -> Floats:
    """For each pixel of the axial plane, how far it lies from what two slices or more cover.

    All are 0 if the outline plainly has no spur.
    """
    slices, pixel_mm = outline.array.sum(axis=0), outline.spacing_mm[1::-1].round(6)
    if slices.max() < 2 or grown(slices > 1, SPUR_MM / np.sqrt(2) / pixel_mm)[slices > 0].all():
        return np.zeros(slices.shape)
    reach_mm = ndimage.distance_transform_edt(slices < 2, pixel_mm)
    return np.asarray(reach_mm * (slices > 0))


def _without_spur(placement: Placement) -> Outline:
    """A narrow spur in one slice is a brush stroke if it crosses lung, as no vessel does."""
    outline, mask = placement.outline, placement.outline.array
    reach_mm, pixel_mm = _beyond_body_mm(outline), outline.spacing_mm[1::-1].round(6)
    if reach_mm.max() <= SPUR_MM or ndimage.label(mask, ALL_NEIGHBOURS)[1] > 1:
        return outline
    level = mask.reshape(len(mask), -1)[:, reach_mm.argmax()].argmax()
    plane, hu = mask[level], placement.hu[level]
    is_deep = ndimage.distance_transform_edt(plane, pixel_mm) > BRUSH_RADIUS_MM
    is_narrow = plane & (reach_mm > 0)
    if is_deep.any():
        is_narrow &= ndimage.distance_transform_edt(~is_deep, pixel_mm) > BRUSH_RADIUS_MM
    labels, _ = ndimage.label(is_narrow & (reach_mm > ROOT_MM), np.ones((3, 3)))
    spur = np.isin(labels, labels[reach_mm > SPUR_MM]) & (labels > 0)
    body_hu = np.percentile(placement.hu[mask & (reach_mm == 0)], 75)
    aerated_hu = placement.lung_hu + AERATED_SHARE * (body_hu - placement.lung_hu)
    if not spur.any() or np.percentile(hu[spur], 25) > aerated_hu:
        return outline
    is_root = ndimage.distance_transform_edt(~spur, pixel_mm) <= ROOT_MM + pixel_mm.max() / 2
    rest = mask.copy()
    rest[level] &= ~(spur | (is_narrow & is_root & (hu < aerated_hu)))
    rest = largest_component(rest)
    # If next to nothing is left, the spur was the nodule.
    is_nodule = rest.sum() * outline.voxel_mm3 >= LEAST_NODULE_MM3
    return Outline(rest, outline.ijk_to_lps) if is_nodule else outline


def _groups(scan: Volume, outline: Outline) -> Iterator[tuple[Outline, bool]]:
    """Each part, largest first, with the fragments that belong to it, and whether they matter."""
    # Empty planes are squeezed to one, so that a far speck costs no more than a near one.
    used = [outline.array.any(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    planes = [np.flatnonzero(each | np.roll(each, 1)) for each in used]
    labels, count = ndimage.label(outline.array[np.ix_(*planes)], ALL_NEIGHBOURS)
    if count == 1:
        yield outline, False
        return
    squeezed = np.nonzero(labels)
    voxels = np.column_stack([plane[at] for plane, at in zip(planes, squeezed, strict=True)])
    voxels, parts = voxels[:, ::-1] + outline.offset_in(scan), labels[squeezed]
    while len(parts):
        is_seed = parts == np.bincount(parts).argmax()
        is_member = _with_fragments(scan, voxels, parts, is_seed)
        added_mm = (np.ptp(voxels[is_member], 0) - np.ptp(voxels[is_seed], 0)) * scan.spacing_mm
        matters = is_member.sum() > (1 + PIECE_SHARE) * is_seed.sum() or added_mm.max() > PIECE_MM
        yield _outline_of(voxels[is_member], scan), bool(matters)
        voxels, parts = voxels[~is_member], parts[~is_member]


def _with_fragments(scan: Volume, voxels: Integers, parts: Integers, is_seed: Mask) -> Mask:
    """The seed, the parts that belong to it, those that belong to these, and so on."""
    from scipy.spatial import KDTree  # Slow to load, and few outlines are in parts.

    spacing_mm = scan.spacing_mm.round(6)
    lung_hu = Placement.of(scan, _outline_of(voxels[is_seed], scan)).lung_hu
    dense_hu = min(lung_hu + DISTINCT_HU, ALWAYS_DENSE_HU)
    radii_mm = np.linalg.norm((voxels - voxels[is_seed].mean(axis=0)) * spacing_mm, axis=1)
    radius_mm = radii_mm[is_seed].max()
    # A reader may skip a slice, however thick it is.
    near = np.maximum(np.clip(NEAR_RADII * radius_mm, *NEAR_MM) / spacing_mm, 2.1)

    def belongs(own: Integers, start: Integers, end: Integers) -> bool:
        """`start` and `end` are the part's and the nodule's voxels that lie nearest together."""
        is_near = bool(np.linalg.norm((start - end) / near) <= 1)
        if is_near and radii_mm[own].max() <= radius_mm:
            return True
        is_in_reach = np.linalg.norm((start - end) * spacing_mm) <= min(FAR_MM, radius_mm)
        if not (is_near or (is_in_reach and len(own) >= SPECK_VOXELS)):
            return False
        is_small = len(own) * scan.voxel_mm3 < LEAST_NODULE_MM3
        between = np.rint(np.linspace(start, end, 9)).astype(np.int64)
        is_joined = is_near or is_small or _hu_at(scan, between).min() > dense_hu
        return bool(is_joined and np.median(_hu_at(scan, voxels[own])) > dense_hu)

    is_member, is_new = is_seed.copy(), is_seed
    while is_new.any() and not is_member.all():
        rest = np.flatnonzero(~is_member)
        gaps, nearest = KDTree(voxels[is_new] / near).query(voxels[rest] / near)
        order, ends = np.lexsort((gaps, parts[rest])), voxels[is_new][nearest]
        joined = [
            parts[rest[own[0]]]
            for own in np.split(order, np.flatnonzero(np.diff(parts[rest][order])) + 1)
            if belongs(rest[own], voxels[rest[own[0]]], ends[own[0]])
        ]
        is_new = np.isin(parts, joined)
        is_member |= is_new
    return is_member


def _hu_at(scan: Volume, voxels: Integers) -> NDArray[np.number]:
    start = voxels.min(axis=0)
    part = scan.crop(start, voxels.max(axis=0) + 1)
    return np.asarray(part.array[tuple((voxels - start).T[::-1])])


def _outline_of(voxels: Integers, scan: Volume) -> Outline:
    start = voxels.min(axis=0)
    array = np.zeros(np.ptp(voxels, axis=0)[::-1] + 1, dtype=bool)
    array[tuple((voxels - start).T[::-1])] = True
    return Outline(array, scan.matrix_from(start))
