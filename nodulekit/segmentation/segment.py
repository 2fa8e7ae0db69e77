"""From a click or a box on a scan to an outline, with the reasons, if any, to look at it."""

from dataclasses import dataclass, replace

import numpy as np

from nodulekit.errors import NoNoduleError
from nodulekit.imaging.alignment import align
from nodulekit.imaging.box import Box
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Mark, Point
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.segmentation.faults import Fault
from nodulekit.segmentation.learned import BoxOutline, learned_outline
from nodulekit.segmentation.network import NumpyOperations
from nodulekit.segmentation.otsu import otsu_outlines
from nodulekit.segmentation.plausibility import find_waist
from nodulekit.segmentation.regions import describe_content, is_uniform, snug_box, voxels_in
from nodulekit.segmentation.settings import SegmenterSettings, shipped_spotter
from nodulekit.segmentation.specks import despite_a_speck
from nodulekit.segmentation.spotting import is_nodule, spot
from nodulekit.segmentation.weights import Networks

STABLE_DICE = 0.8
OVERHANG_SHARE = 0.02
FAINTEST_HU = -750
FURTHEST_CLICK_MM = 3.0
# Weights of format 1 have no spotter, and judge a box by their outliner.
REFUSAL_LOGIT, DOUBT_LOGIT = -1.0, 2.5

UNSTABLE = "the outline changes with small changes of the box"
AT_BOX_EDGE = "the outline reaches the box's edge"
SECOND_NODULE = "the box may hold a second nodule"
TWO_NODULES = "there may be two touching nodules"
BESIDE_POINT = "the outline lies beside the point"
UNCERTAIN = "the outline's margin is uncertain"


@dataclass(frozen=True)
class Segmentation:
    """`alternatives` are outlines from slightly changed boxes. All lie on the scan's grid."""

    outline: Outline
    review: tuple[str, ...] = ()
    alternatives: tuple[Outline, ...] = ()

    @property
    def is_doubtful(self) -> bool:
        """What was outlined is probably not a nodule."""
        return Fault.DOUBTFUL.flag in self.review


def segment(
    scan: Volume, mark: Mark, settings: SegmenterSettings | None = None, confirmed: bool = False
) -> Segmentation:
    """Outline what is marked, or raise NoNoduleError if there is nothing. `scan` is in HU.

    Where the user has `confirmed` a nodule, the learned segmenter always gives its best outline.
    """
    mark.voxel_bounds(scan)  # Refuses a mark outside the scan.
    settings, ordered = settings or SegmenterSettings(), scan.in_lps_order()
    networks = settings.networks() if settings.method == "learned" else None
    if isinstance(mark, Point):
        found, reasons = _at_point(ordered, mark, networks, confirmed)
    else:
        found, reasons = _in_box(ordered, mark, networks, confirmed)
    return Segmentation(
        align(found.outline, scan),
        tuple(reason for reason, applies in reasons.items() if applies),
        tuple(align(other, scan) for other in found.alternatives),
    )


def _at_point(
    scan: Volume, point: Point, networks: Networks | None, confirmed: bool
) -> tuple[BoxOutline, dict[str, bool]]:
    spotter = (networks and networks.spotter) or shipped_spotter()
    rough = spot(scan, point, spotter)
    if not confirmed:
        _refuse_bare_lung(scan, rough, spotter)
    found = _outlined(scan, snug_box(rough), networks)
    if networks and networks.spotter:
        found = despite_a_speck(
            scan,
            found,
            lambda part: _outlined(part, snug_box(spot(part, point, spotter)), networks),
        )
    waist = find_waist(scan, found.outline)
    if waist and waist.is_clear:
        outline, *others = (
            waist.side_of(each, point.center_mm) for each in (found.outline, *found.alternatives)
        )
        found = replace(found, outline=outline, alternatives=others)
    is_unstable = _is_unstable(found)
    return found, {
        Fault.DOUBTFUL.flag: not (
            confirmed or is_nodule(scan, found.outline, spotter, is_unstable)
        ),
        TWO_NODULES: waist is not None,
        BESIDE_POINT: _gap_mm(found.outline, point.center_mm) > FURTHEST_CLICK_MM,
        UNCERTAIN: is_unstable,
    }


def _in_box(
    scan: Volume, box: Box, networks: Networks | None, confirmed: bool
) -> tuple[BoxOutline, dict[str, bool]]:
    found, spotter = _outlined(scan, box, networks), networks.spotter if networks else None
    if spotter:  # Weights of format 1 keep their released outlines.
        found = despite_a_speck(scan, found, lambda part: _outlined(part, box, networks))
    is_unstable = _is_unstable(found)
    is_doubtful = not confirmed and (
        not is_nodule(scan, found.outline, spotter, is_unstable)
        if spotter
        else found.presence < DOUBT_LOGIT
    )
    if is_doubtful and (found.presence < REFUSAL_LOGIT or (spotter and is_uniform(scan, box))):
        raise NoNoduleError(describe_content(scan, box))
    return found, {
        Fault.DOUBTFUL.flag: is_doubtful,
        TWO_NODULES: bool(spotter and find_waist(scan, found.outline)),
        SECOND_NODULE: found.has_rival,
        AT_BOX_EDGE: _overhang(found.outline, box) > OVERHANG_SHARE,
        UNSTABLE: is_unstable,
    }


def _outlined(scan: Volume, box: Box, networks: Networks | None) -> BoxOutline:
    if networks:
        return learned_outline(scan, box, networks.outliner)
    outline, *alternatives = otsu_outlines(scan, box)
    return BoxOutline(outline, alternatives, presence=np.inf, has_rival=False)


def _is_unstable(found: BoxOutline) -> bool:
    return min(map(found.outline.dice, found.alternatives), default=0) < STABLE_DICE


def touches_scan_edge(scan: Volume, outline: Outline) -> bool:
    """Whether the outline has a voxel on a face of the scan, so that the nodule may be cut off."""
    tight = outline.tight()
    start = tight.offset_in(scan)
    return bool((start <= 0).any() or (start + tight.size >= scan.size).any())


def _refuse_bare_lung(scan: Volume, rough: Outline, spotter: NumpyOperations) -> None:
    part = scan.crop(*snug_box(rough, 0).voxel_bounds(scan))
    if np.percentile(part.array, 90) < FAINTEST_HU and not is_nodule(scan, rough, spotter):
        raise NoNoduleError(
            "there is only air or aerated lung at the point. Click on the nodule itself, "
            "or draw a box round it"
        )


def _gap_mm(outline: Outline, place_mm: Floats) -> float:
    """From the place to the surface of the outline's nearest voxel."""
    apart = np.abs(np.argwhere(outline.array)[:, ::-1] - outline.to_ijk(place_mm)) - 0.5
    return float(np.linalg.norm(apart.clip(0) * outline.spacing_mm, axis=1).min())


def _overhang(outline: Outline, box: Box) -> float:
    """The share of the outline's voxels whose centres are not inside the box."""
    if (np.abs(box.to_unit(outline.corners_mm())) <= 1).all():
        return 0.0
    return float(1 - voxels_in(box, outline)[outline.array].mean())
