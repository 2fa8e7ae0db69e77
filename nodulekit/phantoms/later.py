"""Any chest as a later scan might show it, with the truth about what moved where."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage, optimize
from scipy.spatial.transform import Rotation

from nodulekit.imaging.files.images import to_itk
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.simulation import SimulatedProtocol
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.phantoms.anatomy import AIR_HU
from nodulekit.phantoms.grafts import Graft, erase
from nodulekit.screening.sampling import voxel_indices

FIELD_STEP_MM, RIPPLE_LENGTH_MM = 8.0, 24.0


@dataclass(frozen=True)
class Visit:
    """What differs at the later scan.

    `shift_mm` moves the scanner's coordinates and `turn_degrees` the patient, about L, P and S.
    A deeper breath lowers the bottom of the scan by `breath_mm`, widens the chest and darkens the
    lung. `ripple_mm` is the standard deviation, along each axis, of a smooth random warp on top.
    `cut_mm` is left off at the foot and at the head.
    """

    shift_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)
    turn_degrees: tuple[float, float, float] = (0.0, 0.0, 0.0)
    breath_mm: float = 0.0
    ripple_mm: float = 0.0
    cut_mm: tuple[float, float] = (0.0, 0.0)
    protocol: SimulatedProtocol = field(default_factory=SimulatedProtocol)


@dataclass(frozen=True, eq=False)
class LaterScan:
    scan: Volume
    to_earlier: sitk.Transform

    def place_of(self, earlier_mm: ArrayLike) -> Floats:
        """Where a point of the earlier scan truly lies on this one."""

        def miss_mm(point_mm: Floats) -> Floats:
            return np.asarray(np.subtract(self.to_earlier.TransformPoint(point_mm), earlier_mm))

        middle_mm = self.scan.corners_mm().mean(axis=0)
        return np.asarray(optimize.root(miss_mm, middle_mm - miss_mm(middle_mm)).x)


def later_scan(
    scan: Volume,
    visit: Visit,
    added: Sequence[Graft] = (),
    changed: Sequence[tuple[Outline, float]] = (),
    seed: int = 0,
) -> LaterScan:
    """`changed` pairs nodules of the scan with their later volume ratios, where 0 removes one.

    `added` nodules lie in the earlier scan's coordinates. Both kinds move with the lung, but the
    breath does not stretch them, so that their true volumes are known.
    """
    grafts = [*added, *(Graft.cut_from(scan, o).grown(ratio) for o, ratio in changed if ratio)]
    scan = Volume(scan.array.astype(np.float32), scan.ijk_to_lps)
    for outline, _ in changed:
        erase(scan, outline)
    rotation = Rotation.from_euler("xyz", visit.turn_degrees, degrees=True).as_matrix()
    to_earlier = _motion(scan, visit, rotation, np.random.default_rng(seed))
    later = LaterScan(_moved(scan, visit, to_earlier), to_earlier)
    # The same tissue in a larger lung. The factor fades out towards soft tissue.
    hu, thinning = later.scan.array, 1.4 * visit.breath_mm / np.ptp(scan.corners_mm()[:, 2])
    hu -= np.float32(np.clip(thinning, -0.3, 0.3)) * (hu - AIR_HU) * np.clip(hu / -800, 0, 1)
    for graft in grafts:
        graft.turned(rotation).at(later.place_of(graft.center_mm)).paint(later.scan)
    return LaterScan(visit.protocol.apply(later.scan, seed), to_earlier)


def _motion(
    scan: Volume, visit: Visit, rotation: Floats, random: np.random.Generator
) -> sitk.Transform:
    """From the later scan's points to the earlier one's."""
    corners = scan.corners_mm()
    middle_mm, extent_mm = corners.mean(axis=0), np.ptp(corners, axis=0)
    size = (1.5 * extent_mm // FIELD_STEP_MM).astype(int) + 8
    offsets_mm = (voxel_indices(size) - (size - 1) / 2) * FIELD_STEP_MM
    down = np.clip(0.5 - offsets_mm[..., 2:] / extent_mm[2], 0, 1)
    # The back rests on the table, and the lung moves most at its base and behind.
    behind = offsets_mm[..., 1:2] / extent_mm[1]
    breath = np.concatenate(
        [-0.3 * offsets_mm[..., :1] / extent_mm[0], 0.3 * (0.3 - behind), down**1.5 * (1 + behind)],
        axis=-1,
    )
    ripple = ndimage.gaussian_filter(
        random.standard_normal(breath.shape),
        RIPPLE_LENGTH_MM / FIELD_STEP_MM,
        axes=(0, 1, 2),
        mode="wrap",
    )
    bending_mm = visit.breath_mm * breath + visit.ripple_mm * ripple / ripple.std()
    image = sitk.GetImageFromArray(bending_mm, isVector=True)
    image.SetOrigin((middle_mm + offsets_mm[0, 0, 0]).tolist())
    image.SetSpacing([FIELD_STEP_MM] * 3)
    shift_mm = np.array(visit.shift_mm, dtype=float)
    rigid = sitk.AffineTransform(rotation.T.ravel(), -shift_mm, middle_mm + shift_mm)
    return sitk.CompositeTransform([sitk.DisplacementFieldTransform(image), rigid])


def _moved(scan: Volume, visit: Visit, to_earlier: sitk.Transform) -> Volume:
    scan = scan.in_lps_order()
    below, above = (int(cut_mm / scan.spacing_mm[2]) for cut_mm in visit.cut_mm)
    image = to_itk(scan)
    moved = sitk.Resample(
        image,
        (scan.size - (0, 0, below + above)).tolist(),
        to_earlier,
        outputOrigin=(origin_mm := scan.to_lps([0, 0, below]) + visit.shift_mm).tolist(),
        outputSpacing=image.GetSpacing(),
        outputDirection=image.GetDirection(),
        useNearestNeighborExtrapolator=True,
    )
    return Volume(sitk.GetArrayFromImage(moved), scan.matrix_from(scan.to_ijk(origin_mm)))
