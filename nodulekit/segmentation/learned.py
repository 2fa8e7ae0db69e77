"""The outliner: find the nodule from the drawn box, then outline it from its bounds.

Looking only through the drawn box gave lidc-1 about 0.004 more Dice, but volumes from tight and
loose boxes then differed by 12%, not 2%.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nodulekit.imaging.box import Box
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Volume
from nodulekit.segmentation.network import NumpyOperations, Singles, forward
from nodulekit.segmentation.regions import (
    ALL_NEIGHBOURS,
    box_coordinates,
    snug_box,
)
from nodulekit.segmentation.window import Window, voxel_logits

# How far each face lies outside the nodule, as a share of its extent, and which axes are mirrored.
SETTLING_LOOK = (0.15, (0, 1, 2))
FINAL_LOOKS = ((0.1, (0,)), (0.2, (1, 2)), (0.3, (0, 2)), (0.4, (0, 1)))
RIVAL_SHARE = 0.2


@dataclass(frozen=True)
class BoxOutline:
    """`alternatives` come from single looks through a tighter, a looser and the drawn box.

    `presence` is the log odds of a nodule. Only weights of format 1 have learned it.
    """

    outline: Outline
    alternatives: list[Outline]
    presence: float
    has_rival: bool


@dataclass(frozen=True)
class _Look:
    probability: Volume
    presence: float


def learned_outline(scan: Volume, box: Box, network: NumpyOperations) -> BoxOutline:
    """`scan` is in LPS order, so that the way it was stored changes nothing."""
    first = _look(scan, box, network)
    found, rival_share = _central_part(first.probability, box)
    settling = _look(scan, snug_box(found, SETTLING_LOOK[0]), network, SETTLING_LOOK[1])
    settled, _ = _central_part(settling.probability, snug_box(found, 0))
    looks = [_look(scan, snug_box(settled, out), network, axes) for out, axes in FINAL_LOOKS]
    presence = (first.presence + float(np.mean([look.presence for look in looks]))) / 2

    # A tight box shrinks what is seen through it, so the drawn box has only one vote in five.
    mean, own_box = _mean(scan, [first, *looks]), snug_box(settled, 0)
    outline, *others = (
        _central_part(probability, own_box)[0]
        for probability in (mean, looks[0].probability, looks[-1].probability)
    )
    return BoxOutline(outline, [*others, found], presence, rival_share > RIVAL_SHARE)


def _look(
    scan: Volume, box: Box, network: NumpyOperations, mirrored: tuple[int, ...] = ()
) -> _Look:
    window = Window(scan, box)
    maps, presence = forward(network, np.flip(window.inputs(), mirrored)[None])
    # The logistic function, in place, as a mass has millions of voxels: (1 + tanh(logit / 2)) / 2.
    halves = voxel_logits(np.flip(maps[0] / 2, mirrored), window.density, window.to_voxels())
    probability = np.tanh(halves, out=halves)
    probability += 1
    probability *= 0.5
    return _Look(Volume(probability, window.part.ijk_to_lps), float(presence[0]))


def _mean(scan: Volume, looks: list[_Look]) -> Volume:
    starts = np.array([look.probability.offset_in(scan) for look in looks])
    stops = starts + [look.probability.size for look in looks]
    low = starts.min(axis=0)
    total: Singles = np.zeros((stops.max(axis=0) - low)[::-1], dtype=np.float32)
    for look, start, stop in zip(looks, starts - low, stops - low, strict=True):
        total[tuple(map(slice, start[::-1], stop[::-1]))] += look.probability.array
    total /= len(looks)
    return Volume(total, scan.matrix_from(low))


def _central_part(probability: Volume, box: Box) -> tuple[Outline, float]:
    """The connected part that best fills the box's middle, and the runner-up's relative size."""
    # A faint nodule that the network is unsure of still gets its likeliest voxels.
    least = min(0.5, np.float32(0.6) * probability.array.max())
    likely = Outline(probability.array >= least, probability.ijk_to_lps).tight()
    labels, count = ndimage.label(likely.array, ALL_NEIGHBOURS)
    if count == 1:
        return likely, 0.0
    centrality = np.exp(-3 * (box_coordinates(box, likely)[:, likely.array] ** 2).sum(axis=0))
    best = 1 + np.bincount(labels[likely.array], centrality)[1:].argmax()
    sizes = np.bincount(labels[likely.array])
    outline = Outline(labels == best, likely.ijk_to_lps).tight()
    return outline, float(np.delete(sizes, best).max() / sizes[best])
