"""Features and feature maps beside PyRadiomics, flash-radiomics and MIRP, by CPU time.

The last two are no dependencies of ours. To time them too, put them on PYTHONPATH:

    pip install --no-deps --target FOLDER flash-radiomics h5py
    pip install --target FOLDER mirp
"""

import functools
import importlib.util
import logging
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor
from radiomics.glcm import RadiomicsGLCM

from nodulekit.cohort.cases import read_cases
from nodulekit.features.engine import OwnEngine
from nodulekit.features.maps import MAP_FEATURES, feature_maps
from nodulekit.features.names import GLCM_FEATURES
from nodulekit.features.parameters.recipe import parameters_for
from nodulekit.features.settings import FeatureSettings, SliceSettings
from nodulekit.features.standard.slice_features import axial_slices
from nodulekit.imaging.files.images import from_itk, read_header
from nodulekit.parallel.tasks import Workers
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.pipeline import ExtractionSettings
from nodulekit.reference.pyradiomics_comparison import TOLERANCE, relative_differences
from nodulekit.workflows.extract import extract
from Testing.features.lidc import read_nodule
from Testing.imaging.files import write_any_image
from Tools.benchmarks.timing import Timing

EVERY_NTH_NODULE = 11
SETTINGS = {
    "107 features": FeatureSettings(),
    "1,130 features": FeatureSettings(
        interpolator="bspline", range_hu=None, filters=("wavelet", "log")
    ),
}
MAPS = {
    "22 maps (18 first-order)": MAP_FEATURES[:18]
    + tuple(f"glcm_{name}" for name in ("Contrast", "Correlation", "Idm", "JointEntropy")),
    "22 maps (all GLCM)": tuple(
        name for name in MAP_FEATURES[18:] if name not in ("glcm_MCC", "glcm_SumAverage")
    ),
}


def run(data: Path) -> list[Timing]:
    # The peers log every step, which would flatter us.
    logging.disable(logging.WARNING)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        return list(timings(data, Path(folder)))


def timings(data, folder):
    cases = read_cases(data / "lidc" / "cases_with_masks.csv")[::EVERY_NTH_NODULE]
    # PyRadiomics' B-spline gives random values on a crop of two slices.
    cases = [case for case in cases if read_header(case.image).grid.size.min() > 2]
    files = [(case.image, case.mask) for case in cases]
    for name, settings in SETTINGS.items():
        task = f"{name}, mean of {len(files)} nodules"
        cohort = beside(task, files, settings, "PyRadiomics", pyradiomics(settings))
        yield cohort
        if importlib.util.find_spec("flash_radiomics"):
            yield beside(name, files[::3], settings, "flash-radiomics", flash(settings, folder))
        if importlib.util.find_spec("mirp") and not settings.filters:
            yield beside(name, files[::3], settings, "MIRP", mirp)
        seconds = min(
            cpu_seconds(extract, cases, out, ExtractionSettings(features=settings), Workers(1))[0]
            for out in (folder / f"{name} {repeat}" for repeat in range(2))
        )
        task = f"all of `extract` with {name}"
        yield Timing(task, seconds / len(cases), "PyRadiomics", cohort.peer_seconds)
    yield slices_beside_pyradiomics([read_nodule(*pair) for pair in files])

    for diameter_mm in (30, 80):
        pair = phantom_files(folder, diameter_mm)
        for name, settings in SETTINGS.items():
            task = f"{name}, {diameter_mm} mm"
            yield beside(task, [pair], settings, "PyRadiomics", pyradiomics(settings))
    for name, features in MAPS.items():
        yield maps_beside_pyradiomics(name, phantom_files(folder, 22), features)


def cpu_seconds(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def phantom_files(folder, diameter_mm):
    phantom = make_phantom(PhantomSettings(diameter_mm=diameter_mm, irregularity=0.4))
    pair = (folder / "scan.nii.gz", folder / "mask.nii.gz")
    write_any_image(phantom.scan, pair[0])
    write_any_image(phantom.outline.on_grid_of(phantom.scan), pair[1])
    return pair


def beside(task, files, settings, peer, peer_features):
    """From files to values. The two take turns, so that a busy machine slows them alike."""

    def ours(pairs):
        return [OwnEngine().volume_features(*read_nodule(*p), settings).values for p in pairs]

    def theirs(pairs):
        return [peer_features(*map(str, pair)) for pair in pairs]

    ours(files[:1])
    if len(files) > 1:
        theirs(files[:1])
    seconds, differences = np.zeros(2), []
    for start in range(0, len(files), 8):
        own_seconds, own = cpu_seconds(ours, files[start : start + 8])
        peer_seconds, other = cpu_seconds(theirs, files[start : start + 8])
        seconds += (own_seconds, peer_seconds)
        for a, b in zip(own, other, strict=True):
            shared = [(a[name], float(b[name])) for name in a if name in b]
            differences += list(relative_differences(*np.reshape(shared, (-1, 2)).T))
    note = f"{np.mean(np.array(differences) <= TOLERANCE):.1%} equal" if differences else ""
    if peer == "PyRadiomics":
        assert max(differences) <= TOLERANCE, f"{task}: values differ by {max(differences):g}"
        note = f"{peak_mb(lambda: ours(files))} MB" if len(files) == 1 else ""
    return Timing(task, seconds[0] / len(files), peer, seconds[1] / len(files), note)


def peak_mb(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def quiet_parameters(settings):
    parameters = parameters_for(settings)
    parameters["setting"]["additionalInfo"] = False
    return parameters


def pyradiomics(settings):
    return RadiomicsFeatureExtractor(quiet_parameters(settings)).execute


def flash(settings, folder):
    from flash_radiomics import RadiomicsFeatureExtractor as FlashExtractor

    extractor = FlashExtractor(
        quiet_parameters(settings), backend="cpu", num_threads=1, hdf5OutputDirectory=str(folder)
    )
    # It also saves each result as HDF5, which would flatter us.
    extractor._save_extraction_hdf5 = lambda *arguments, **keywords: None
    return extractor.execute


def mirp(image, mask):
    """The nearest that it offers. Its shape features are left out, as some take very long."""
    from mirp import extract_features

    (table,) = extract_features(
        image=image,
        mask=mask,
        image_modality="ct",
        new_spacing=1.0,
        resegmentation_intensity_range=[-700.0, 500.0],
        base_discretisation_method="fixed_bin_size",
        base_discretisation_bin_width=25.0,
        base_feature_families=["statistical", "glcm", "glrlm", "glszm", "ngtdm", "ngldm"],
        write_features=False,
        export_features=True,
    )
    return table


def maps_beside_pyradiomics(task, pair, features):
    parameters = quiet_parameters(FeatureSettings()) | {
        "featureClass": {},
        "voxelSetting": {"kernelRadius": 2, "initValue": float("nan"), "voxelBatch": 1000},
    }
    for kind, name in (feature.split("_") for feature in features):
        parameters["featureClass"].setdefault(kind, []).append(name)
    extractor = functools.partial(RadiomicsFeatureExtractor(parameters).execute, voxelBased=True)
    peer_seconds, theirs = cpu_seconds(extractor, *map(str, pair))
    seconds, ours = cpu_seconds(lambda: feature_maps(*read_nodule(*pair), features, 2))

    for name, own in ours.items():
        other = from_itk(theirs[f"original_{name}"], name)
        voxels = np.argwhere(np.isfinite(other.array))
        place = np.rint(own.to_ijk(other.to_lps(voxels[:, ::-1]))).astype(int)
        found, expected = own.array[tuple(place.T[::-1])], other.array[tuple(voxels.T)]
        assert relative_differences(found, expected).max() <= TOLERANCE, f"{name} differs"
    note = f"{np.isfinite(own.array).sum():,} voxels"
    return Timing(task, seconds, "PyRadiomics", peer_seconds, note)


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
    peer_seconds, results = cpu_seconds(
        lambda: [RadiomicsGLCM(*plane, binWidth=24 / 128).execute() for plane in planes]
    )

    theirs = np.array([[float(row[n.split("_")[2]]) for n in GLCM_FEATURES] for row in results])
    own = np.vstack([described.values[:, : len(GLCM_FEATURES)] for described in our_slices()])
    assert relative_differences(own, theirs).max() <= TOLERANCE
    return Timing(
        "GLCM of every axial slice",
        cpu_seconds(our_slices)[0] / len(nodules),
        "PyRadiomics",
        peer_seconds / len(nodules),
    )
