"""Real nodules, and the boxes and scans with which the segmenters are tried on them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from nodulekit.cohort.case_batches import load_cases
from nodulekit.cohort.cases import read_cases
from nodulekit.errors import NoNoduleError
from nodulekit.imaging.box import Box
from nodulekit.imaging.files.masks import read_outline
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Point
from nodulekit.imaging.volume import Volume
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.segmentation.segment import segment
from Testing.held_out import is_held_out_cube


@dataclass(frozen=True, eq=False)
class Trial:
    """`clicked` puts a point in the place of the box."""

    case_id: str
    scan: Volume
    box: Box | Point
    truth: Outline | None

    def segmented(self, settings=None):
        try:
            return segment(self.scan, self.box, settings)
        except NoNoduleError:
            return None

    def dice(self, found):
        """A refusal counts as 0."""
        return found.outline.dice(self.truth) if found else 0.0


def phantom_trial(**settings):
    phantom = make_phantom(PhantomSettings(**settings))
    return Trial("phantom", phantom.scan, phantom.box, phantom.outline)


def lidc_trials(data, takes_patient=lambda patient_id: True):
    cases = read_cases(data / "lidc" / "cases.csv")
    chosen = [case for case in cases if takes_patient(case.columns["patient_id"])]
    return _loaded(data, chosen)


def whole_scan_trials(data):
    """Ten nodules that are also among the crops, and two masses that have no outline."""
    return _loaded(data, read_cases(data / "dicom" / "cases.csv"))


def cube_trials(data, random, held_out=True):
    """Nodules with 25 mm of surroundings and one radiologist's outline."""
    trials = []
    for _, loaded in load_cases(cube_cases(data, held_out)):
        truth = loaded.region.tight()
        trials.append(
            Trial(loaded.case.case_id, loaded.scan, box_round(truth, 0, 0.2, random), truth)
        )
    return trials


def cube_cases(data, held_out):
    with_crops = {case.columns["patient_id"] for case in read_cases(data / "lidc" / "cases.csv")}
    return [
        case
        for case in read_cases(data / "cubes" / "cases.csv")
        if is_held_out_cube(case.columns["patient_id"], with_crops) == held_out
    ]


def _loaded(data, cases):
    trials = []
    for _, loaded in load_cases(cases):
        mask = data / "lidc" / "mask" / f"{loaded.case.case_id}.nii.gz"
        truth = read_outline(mask, loaded.scan) if mask.exists() else None
        trials.append(Trial(loaded.case.case_id, loaded.scan, loaded.region, truth))
    return trials


def with_faces_out(trial, least, most, random, axes=None):
    return replace(trial, box=box_round(trial.truth, least, most, random, axes))


def box_round(outline, least, most, random, axes=None):
    """Each face lies outside the nodule by a random share of the nodule's extent."""
    axes = np.eye(3) if axes is None else axes
    points = outline.to_lps(np.argwhere(outline.array)[:, ::-1]) @ axes
    half_voxel = np.linalg.norm(axes.T @ outline.ijk_to_lps[:3, :3], axis=1) / 2
    low, high = points.min(axis=0) - half_voxel, points.max(axis=0) + half_voxel
    out_mm = (high - low) * random.uniform(least, most, (2, 3))
    low, high = low - out_mm[0], high + out_mm[1]
    return Box(axes @ (low + high) / 2, high - low, axes)


def off_centre(trial, random):
    """On each axis one face touches the nodule, and the other is 60% too far out."""
    box = with_faces_out(trial, 0.3, 0.3, random).box
    shift_mm = box.size_mm / 1.6 * 0.3 * random.choice((-1, 1), 3)
    return replace(trial, box=Box(box.center_mm + shift_mm, box.size_mm))


def rotated(trial, random):
    return with_faces_out(trial, 0, 0.2, random, Rotation.random(random_state=random).as_matrix())


def with_thick_slices(trial, thickness_mm):
    """Slices are averaged. A thick voxel is nodule if the nodule fills at least half of it."""
    merged = round(thickness_mm / trial.scan.spacing_mm[2])
    padding = ((0, -trial.scan.size[2] % merged), (0, 0), (0, 0))
    hu = np.pad(trial.scan.array, padding, mode="edge")
    truth = np.pad(trial.truth.on_grid_of(trial.scan).array, padding)
    hu, share = (each.reshape(-1, merged, *each.shape[1:]).mean(axis=1) for each in (hu, truth))
    matrix = trial.scan.matrix_from((0, 0, (merged - 1) / 2)) * (1, 1, merged, 1)
    truth = Outline(share >= min(0.5, share.max()), matrix)
    return replace(trial, scan=Volume(hu, matrix), truth=truth)


def with_other_kernel(trial, is_sharp, random):
    hu = trial.scan.array.astype(np.float32)
    soft = ndimage.gaussian_filter(hu, 0.8, axes=(1, 2))
    hu = 2 * hu - soft + random.normal(0, 50, hu.shape) if is_sharp else soft
    return replace(trial, scan=Volume(hu, trial.scan.ijk_to_lps))


def with_touching_nodule(trial):
    """A copy lies to one side, as near as it can without sharing a voxel."""
    mask = trial.truth.tight().array
    overlapping = [n for n in range(1, mask.shape[2]) if (mask[..., n:] & mask[..., :-n]).any()]
    return replace(with_second_nodule(trial, 1 + max(overlapping, default=0)), box=trial.box)


def with_second_nodule(trial, shift=None):
    """A copy lies two voxels to one side, and the box is widened to take in half of it."""
    shift = shift or trial.truth.size[0] + 2
    padding = ((0, 0), (0, 0), (0, shift))
    hu = np.pad(trial.scan.array, padding, mode="edge")
    blurred = ndimage.binary_dilation(np.pad(trial.truth.on_grid_of(trial.scan).array, padding))
    hu = np.where(np.roll(blurred, shift, axis=2), np.maximum(np.roll(hu, shift, axis=2), hu), hu)
    wider_mm = trial.scan.ijk_to_lps[:3, 0] * shift / 2
    box = Box(trial.box.center_mm + wider_mm / 2, trial.box.size_mm + np.abs(wider_mm))
    return replace(trial, scan=Volume(hu, trial.scan.ijk_to_lps), box=box)


def cut_along_z(trial, spare_slices):
    """The scan ends that many slices past the nodule."""
    start = trial.truth.offset_in(trial.scan)[2]
    low, high = start - spare_slices, start + trial.truth.size[2] + spare_slices
    return replace(trial, scan=trial.scan.crop((0, 0, low), (*trial.scan.size[:2], high)))


def stored_otherwise(scan, order, flips):
    """The same voxels in the same places, with the axes in another order and direction."""
    matrix, array = scan.ijk_to_lps.copy(), scan.array
    for axis in np.flatnonzero(flips):
        matrix[:, 3] += matrix[:, axis] * (scan.size[axis] - 1)
        matrix[:, axis] *= -1
        array = np.flip(array, 2 - axis)
    array = array.transpose([2 - axis for axis in order[::-1]])
    return type(scan)(np.ascontiguousarray(array), matrix[:, [*order, 3]])


def click_in(outline, random, share=0.5):
    """Anywhere in that share of the nodule's voxels which lies deepest."""
    depth_mm = ndimage.distance_transform_edt(np.pad(outline.array, 1), outline.spacing_mm[::-1])
    depth_mm = depth_mm[1:-1, 1:-1, 1:-1]
    inner = np.argwhere(depth_mm >= np.quantile(depth_mm[outline.array], 1 - share))
    return Point(outline.to_lps(random.choice(inner)[::-1] + random.uniform(-0.45, 0.45, 3)))


def clicked(trial, random, share=0.5):
    return replace(trial, box=click_in(trial.truth, random, share))


def clicked_beside(trial, random, gap_mm=1.5):
    """That far outside the nodule, in its largest slice."""
    truth = trial.truth.on_grid_of(trial.scan)
    level = truth.array.sum(axis=(1, 2)).argmax()
    distance_mm = ndimage.distance_transform_edt(~truth.array[level], truth.spacing_mm[1::-1])
    j, i = random.choice(np.argwhere(abs(distance_mm - gap_mm - truth.spacing_mm[0] / 2) < 0.5))
    return replace(trial, box=Point(truth.to_lps((i, j, level))))
