"""From a box to an outline, beside the same steps as users script them in SimpleITK."""

import numpy as np
import SimpleITK as sitk

from nodulekit.imaging.volume import Volume
from nodulekit.segmentation.measurements import measure
from nodulekit.segmentation.otsu import ENLARGEMENT, LUNG_HU
from nodulekit.segmentation.segment import segment
from nodulekit.segmentation.settings import SegmenterSettings
from Testing.held_out import is_held_out
from Testing.segmentation.trials import lidc_trials, whole_scan_trials
from Tools.benchmarks.timing import Timing, best_seconds

OTSU = SegmenterSettings("otsu")


def run(data):
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    crops = lidc_trials(data, is_held_out)[::3]
    for name, work in {
        "Learned outline": lambda: [trial.segmented() for trial in crops],
        "Otsu outline": lambda: [trial.segmented(OTSU) for trial in crops],
        "Measurements": lambda: [measure(trial.scan, trial.truth) for trial in crops],
    }.items():
        task = f"{name}, a nodule (mean of {len(crops)} from LIDC)"
        yield Timing(task, best_seconds(work) / len(crops))

    whole = {trial.case_id: trial for trial in whole_scan_trials(data)}
    nodule, mass = whole["LIDC-IDRI-0012_R_4"], whole["Lung_Dx-A0002"]
    chest, thick = (Volume(np.array(t.scan.array), t.scan.ijk_to_lps) for t in (nodule, mass))
    longer = Volume(np.tile(chest.array, (10, 1, 1)), chest.ijk_to_lps)
    for what, scan, box in (
        ("10 mm nodule", chest, nodule.box),
        ("10 mm nodule", longer, nodule.box),
        ("8 cm mass", thick, mass.box),
    ):
        where = f"{what} in a loaded scan of {scan.size[2]} slices"
        yield Timing(f"Learned outline, {where}", seconds_for(scan, box, None))
        if scan is not longer:
            peer_seconds = best_seconds(lambda s=scan, b=box: otsu_in_simpleitk(s, b), repeats=1)
            yield Timing(
                f"Otsu outline, {where}",
                seconds_for(scan, box, OTSU),
                "SimpleITK",
                peer_seconds,
                "the peer masks the lungs of the whole scan, as the paper does, with no closing",
            )


def seconds_for(scan, box, settings):
    return best_seconds(lambda: segment(scan, box, settings))


def otsu_in_simpleitk(scan, box):
    image = sitk.GetImageFromArray(scan.array)
    parts = sitk.ConnectedComponent(sitk.BinaryThreshold(image, *LUNG_HU))
    lungs = sitk.BinaryThreshold(sitk.RelabelComponent(parts), 1, 2)
    region = tuple(map(slice, *(each.tolist() for each in box.voxel_bounds(scan, ENLARGEMENT))))
    dense = sitk.OtsuThreshold(image[region], 0, 1) & sitk.BinaryFillhole(lungs[region])
    return sitk.RelabelComponent(sitk.ConnectedComponent(dense)) == 1
