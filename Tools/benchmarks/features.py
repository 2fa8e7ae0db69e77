"""Features from files, beside PyRadiomics and flash-radiomics, each on one thread.

flash-radiomics is no dependency of ours. To time it too, put it on PYTHONPATH:

    pip install --no-deps --target FOLDER flash-radiomics h5py
"""

import importlib.util
import logging
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor
from radiomics.glcm import RadiomicsGLCM

from nodulekit.cohort.cases import read_cases
from nodulekit.features.engine import OwnEngine
from nodulekit.features.names import GLCM_FEATURES, VOLUME_FEATURES
from nodulekit.features.parameters.recipe import parameters_for
from nodulekit.features.settings import FeatureSettings, SliceSettings
from nodulekit.features.standard.slice_features import axial_slices
from nodulekit.parallel.tasks import Workers
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.reference.pyradiomics_comparison import TOLERANCE, relative_differences
from nodulekit.workflows.extract import extract
from Testing.features.lidc import read_nodule
from Testing.imaging.files import write_any_image
from Tools.benchmarks.timing import Timing, best_seconds, command_seconds

EVERY_NTH_NODULE = 7
PARAMETERS = parameters_for(FeatureSettings())
PARAMETERS["setting"]["additionalInfo"] = False


def run(data: Path) -> list[Timing]:
    # The peers log every step, which would flatter us.
    logging.disable(logging.WARNING)
    threads = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    try:
        with tempfile.TemporaryDirectory() as folder:
            return list(timings(data, Path(folder)))
    finally:
        logging.disable(logging.NOTSET)
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)


def timings(data, folder):
    case_list = data / "lidc" / "cases_with_masks.csv"
    cases = read_cases(case_list)[::EVERY_NTH_NODULE]
    files = [(case.image, case.mask) for case in cases]
    task = f"107 features from files, a nodule (mean of {len(files)} from LIDC)"
    cohort = beside_pyradiomics(task, files)
    yield cohort
    yield beside_flash(task, files, cohort.seconds, folder)

    studies = (folder / f"study-{number}" for number in range(3))
    seconds = best_seconds(lambda: extract(cases, next(studies), workers=Workers(jobs=1)))
    yield Timing(
        "all of extract with a ready mask, a nodule",
        seconds / len(cases),
        "PyRadiomics",
        cohort.peer_seconds,
        "the peer computes the 107 alone, and writes nothing",
    )
    yield the_command(case_list, folder / "all", cohort.peer_seconds)
    yield slices_beside_pyradiomics([read_nodule(*pair) for pair in files])
    for diameter_mm in (30, 80):
        phantom = make_phantom(PhantomSettings(diameter_mm=diameter_mm, irregularity=0.4))
        pair = (folder / "scan.nii.gz", folder / "mask.nii.gz")
        write_any_image(phantom.scan, pair[0])
        write_any_image(phantom.outline.on_grid_of(phantom.scan), pair[1])
        task = f"107 features from files, a phantom of {diameter_mm} mm"
        large = beside_pyradiomics(task, [pair])
        yield large
        yield beside_flash(task, [pair], large.seconds, folder)


def the_command(case_list, study, peer_seconds):
    seconds = command_seconds("extract", case_list, "--out", study, "--jobs", 1, repeats=1)
    count = len(read_cases(case_list))
    return Timing(
        f"`nodulekit extract --jobs 1` with ready masks, a nodule (mean of {count})",
        seconds / count,
        "PyRadiomics",
        peer_seconds,
        f"ours includes starting up; the peer is timed on every {EVERY_NTH_NODULE}th",
    )


def ours(files):
    results = (OwnEngine().volume_features(*read_nodule(*p), FeatureSettings()) for p in files)
    return np.array([list(result.values.values()) for result in results])


def timed(extractor, files):
    """The peer's seconds a nodule, and how far our values lie from its."""
    start = time.perf_counter()
    results = [extractor.execute(str(image), str(mask)) for image, mask in files]
    seconds = (time.perf_counter() - start) / len(files)
    values = np.array([[float(result[name]) for name in VOLUME_FEATURES] for result in results])
    return seconds, relative_differences(ours(files), values)


def beside_pyradiomics(task, files):
    peer_seconds, differences = timed(RadiomicsFeatureExtractor(PARAMETERS), files)
    assert differences.max() <= TOLERANCE, f"{task}: values differ by {differences.max():g}"
    tracemalloc.start()
    ours(files)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    note = f"equal to {differences.max():.0e}; ours needs {peak_mb:.0f} MB"
    seconds = best_seconds(lambda: ours(files)) / len(files)
    return Timing(task, seconds, "PyRadiomics", peer_seconds, note)


def beside_flash(task, files, seconds, folder):
    if not importlib.util.find_spec("flash_radiomics"):
        return Timing(task, seconds, "flash-radiomics", None, "not timed: it is not installed")
    from flash_radiomics import RadiomicsFeatureExtractor as FlashExtractor

    extractor = FlashExtractor(
        PARAMETERS, backend="cpu", num_threads=1, hdf5OutputDirectory=str(folder)
    )
    # It also saves each result as HDF5, which would flatter us.
    extractor._save_extraction_hdf5 = lambda *arguments, **keywords: None
    peer_seconds, differences = timed(extractor, files)
    note = f"{(differences <= TOLERANCE).mean():.1%} of its values are equal; its saving is off"
    return Timing(task, seconds, "flash-radiomics", peer_seconds, note)


def slices_beside_pyradiomics(nodules):
    def our_slices():
        return [OwnEngine().slice_features(*nodule, SliceSettings()) for nodule in nodules]

    planes = [
        [sitk.GetImageFromArray(array) for array in ((hu + 1024) / 4000 * 24, mask.view(np.uint8))]
        for slices, described in zip(
            (axial_slices(*nodule) for nodule in nodules), our_slices(), strict=True
        )
        for hu, mask, position in zip(slices.hu, slices.mask, slices.position_mm, strict=True)
        if position in described.position_mm
    ]
    start = time.perf_counter()
    results = [RadiomicsGLCM(*plane, binWidth=24 / 128).execute() for plane in planes]
    peer_seconds = time.perf_counter() - start

    theirs = np.array([[float(row[n.split("_")[2]]) for n in GLCM_FEATURES] for row in results])
    own = np.vstack([described.values[:, : len(GLCM_FEATURES)] for described in our_slices()])
    assert relative_differences(own, theirs).max() <= TOLERANCE
    return Timing(
        "features of every axial slice, a nodule",
        best_seconds(our_slices) / len(nodules),
        "PyRadiomics' GLCM class, slice by slice",
        peer_seconds / len(nodules),
        "ours also cuts the slices and adds 9 features to the 24",
    )
