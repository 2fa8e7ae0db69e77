import numpy as np
import pytest
import SimpleITK as sitk
from radiomics.glcm import RadiomicsGLCM

from nodulekit.cohort.case_batches import load_cases
from nodulekit.cohort.cases import read_cases
from nodulekit.features.engine import OwnEngine
from nodulekit.features.names import GLCM_FEATURES, VOLUME_FEATURES
from nodulekit.features.settings import FeatureSettings, SliceSettings
from nodulekit.reference.pyradiomics_comparison import combined, compare_values
from nodulekit.segmentation.segment import segment
from nodulekit.segmentation.settings import SegmenterSettings
from Testing.features.agreement import assert_agrees
from Testing.features.lidc import nodule_files, read_nodule, stored_features


def test_the_107_features_of_all_707_nodules_are_those_stored_from_pyradiomics(real_data):
    comparisons = []
    for case_id, stored in stored_features(real_data).items():
        nodule = read_nodule(*nodule_files(real_data, case_id))
        values = OwnEngine().volume_features(*nodule, FeatureSettings()).values
        assert tuple(values) == VOLUME_FEATURES
        comparisons.append(compare_values(VOLUME_FEATURES, list(values.values()), stored, case_id))
    result = combined(comparisons)
    assert (len(comparisons), len(VOLUME_FEATURES), result.unchecked) == (707, 107, 0)
    assert result.agrees, "\n".join(result.lines())


def test_glcm_of_each_slice_is_pyradiomics_on_that_slice_of_the_papers_scaled_image(real_data):
    """The files go to PyRadiomics directly, so that no code of ours cuts or scales its slices."""
    slices = 0
    for case_id in list(stored_features(real_data))[::20]:
        files = nodule_files(real_data, case_id)
        image, mask = (sitk.GetArrayFromImage(sitk.ReadImage(path)) for path in files)
        theirs = []
        for hu, inside in zip(image.astype(float), mask.astype(np.uint8), strict=True):
            if inside.sum() > 1:
                planes = map(sitk.GetImageFromArray, ((hu + 1024) / 4000 * 24, inside))
                values = RadiomicsGLCM(*planes, binWidth=24 / 128).execute()
                theirs.append([float(values[name.split("_")[2]]) for name in GLCM_FEATURES])
        theirs = [row for row in theirs if np.isfinite(row[0])]
        ours = OwnEngine().slice_features(*read_nodule(*files), SliceSettings())
        result = compare_values(GLCM_FEATURES, ours.values[:, :24], theirs, case_id)
        assert result.agrees, "\n".join(result.lines())
        slices += len(theirs)
    assert slices > 150


def test_whole_dicom_scans_with_our_outlines_agree_with_live_pyradiomics(real_data):
    cases = read_cases(real_data / "dicom" / "cases.csv")
    # Eight lie on one scan, which PyRadiomics goes through for each. Two of those are enough.
    for _, loaded in load_cases(cases[:3] + cases[-3:]):
        outline = segment(loaded.scan, loaded.region, SegmenterSettings()).outline
        # PyRadiomics takes ten seconds over a mass at 1 mm.
        is_mass = outline.array.sum() * outline.voxel_mm3 > 30_000
        comparison = assert_agrees(loaded.scan, outline, FeatureSettings(2.0 if is_mass else 1.0))
        assert (len(comparison.largest), comparison.unchecked) == (11, 0)
    assert len(cases) == 12


@pytest.mark.parametrize(
    ("features", "slices"),
    [
        (FeatureSettings(0.8, "bspline", bin_width_hu=23.3), SliceSettings("count")),
        (FeatureSettings(2.0, "linear", bin_count=32), SliceSettings(bin_width_hu=10)),
        (FeatureSettings(1.5, "nearest", range_hu=(-400, 100)), SliceSettings("count", 1, 16)),
        (FeatureSettings(None, range_hu=None), SliceSettings(bin_width_hu=100)),
    ],
    ids=["bspline", "linear", "nearest", "unresampled"],
)
def test_other_settings_agree_with_live_pyradiomics(real_data, features, slices):
    for case_id in list(stored_features(real_data))[3:600:150]:
        assert_agrees(*read_nodule(*nodule_files(real_data, case_id)), features, slices)
