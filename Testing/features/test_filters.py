"""Filters and parameter files on our engine, beside PyRadiomics itself."""

import copy
import logging

import numpy as np
import pytest
import pywt
from radiomics.featureextractor import RadiomicsFeatureExtractor

from nodulekit.errors import InputError
from nodulekit.features.engine import OwnEngine
from nodulekit.features.parameters.recipe import parameters_for
from nodulekit.features.settings import FILTERS, FeatureSettings
from nodulekit.features.standard.filters.wavelet import low_pass_taps, wavelet_bands
from nodulekit.imaging.files.images import to_itk
from nodulekit.imaging.volume import Volume
from nodulekit.reference.pyradiomics_comparison import relative_differences
from Testing.features.agreement import lump, nodule, noise

EVERY_TYPE = parameters_for(FeatureSettings(filters=FILTERS, log_sigma_mm=(1, 2.5)))["imageType"]
FEW = {"firstorder": ["Mean", "Variance", "Entropy"], "glcm": ["Contrast"]}
TO_1_MM = {"resampledPixelSpacing": [1, 1, 1]}


def off_centre(shape=(13, 31, 26), corner=(3, 12, 7), **geometry):
    """A small lump in a scan with odd and even sides, and the brightest voxel far from it."""
    values, mask = noise(1, shape), np.zeros(shape, bool)
    values[-1, 0, 0] = 1800
    mask[tuple(slice(c, c + n) for c, n in zip(corner, (7, 9, 9), strict=True))] = lump((7, 9, 9))
    return nodule(values, mask, **geometry)


def ours(scan, outline, parameters):
    return OwnEngine(parameters).volume_features(scan, outline, FeatureSettings())


def assert_as_pyradiomics(scan, outline, setting, types=EVERY_TYPE, classes=FEW):
    parameters = {"setting": setting, "imageType": types, "featureClass": classes}
    logging.getLogger("radiomics").setLevel(logging.CRITICAL)
    extractor = RadiomicsFeatureExtractor(copy.deepcopy(parameters), additionalInfo=False)
    theirs, own = extractor.execute(to_itk(scan), to_itk(outline)), ours(scan, outline, parameters)
    assert list(own.values) == list(theirs)
    rows = (np.real(np.array(list(each.values()))) for each in (own.values, theirs))
    differences = relative_differences(*rows)
    assert differences.max() < 1e-6, list(theirs)[differences.argmax()]


def test_every_feature_of_every_filter_is_pyradiomics():
    parameters = parameters_for(FeatureSettings(filters=FILTERS, log_sigma_mm=(2,)))
    assert_as_pyradiomics(*off_centre(), *parameters.values())


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"preCrop": True, "padDistance": 2},
        {"normalize": True, "normalizeScale": 100, "removeOutliers": 1.5, "binWidth": 5},
        {"normalize": True, "normalizeScale": 100, "voxelArrayShift": 300, **TO_1_MM},
        {"padDistance": 0, "interpolator": "sitkLinear", **TO_1_MM},
        {"padDistance": 12, "interpolator": "sitkWelchWindowedSinc", **TO_1_MM},
        {"interpolator": None, **TO_1_MM},
        {"resampledPixelSpacing": [0.9, 1.1, 0], "force2D": True, "binCount": 16},
        {"resampledPixelSpacing": [0, 0, 0], "force2D": True, "force2Ddimension": 2},
        {"resegmentRange": [-500], "gradientUseSpacing": False, "binWidth": 3.3},
        {"resegmentRange": [0.9, -1.5], "resegmentMode": "relative"},
        {"resegmentRange": [-1, 1], "resegmentMode": "sigma", **TO_1_MM},
        {"wavelet": "bior1.3", "level": 2, "start_level": 1},
    ],
    ids=str,
)
def test_each_way_to_prepare_the_scan_gives_pyradiomics_filtered_values(setting):
    assert_as_pyradiomics(*off_centre(), setting)


@pytest.mark.parametrize("corner", [(0, 0, 0), (6, 22, 17)])
@pytest.mark.parametrize("setting", [{}, {"resampledPixelSpacing": [1.3, 0.6, 1.2]}], ids=str)
def test_at_the_edge_of_an_oblique_scan_the_filters_wrap_and_repeat_as_in_pyradiomics(
    corner, setting
):
    assert_as_pyradiomics(*off_centre(corner=corner, degrees=(5, -10, 20)), setting)


def test_fractional_and_clipped_values_fall_in_pyradiomics_bins():
    scan, outline = off_centre()
    for values in (scan.array * np.float32(1.01), np.minimum(scan.array, -750)):
        assert_as_pyradiomics(Volume(values, scan.ijk_to_lps), outline, {})


@pytest.mark.parametrize(
    "setting",
    [
        {"distances": [1, 3], "gldm_a": 2, "voxelArrayShift": 1000},
        {"force2D": True, "force2Ddimension": 1, "symmetricalGLCM": False},
        {"weightingNorm": "euclidean", "resegmentRange": [-600, 0], "resegmentShape": True},
    ],
    ids=str,
)
def test_the_settings_of_the_formulas_reach_them(setting):
    classes = dict.fromkeys(("ngtdm", "shape", "glszm", "glrlm", "gldm", "glcm", "firstorder"))
    assert_as_pyradiomics(*off_centre(), setting, {"Original": {}}, classes)


def test_an_image_type_has_its_own_settings_and_columns_come_in_the_files_order():
    types = {"LoG": {"sigma": [2, 0.5], "binCount": 8}, "Square": {"binWidth": 4}, "Original": {}}
    classes = {
        "glcm": ["MCC", "Homogeneity1", "Id"],
        "firstorder": ["StandardDeviation", "Entropy"],
        "shape": ["Compactness2", "SphericalDisproportion", "Compactness1", "Flatness"],
        "shape2D": [],
    }
    assert_as_pyradiomics(*off_centre(), {"binWidth": 40}, types, classes)


def test_shape_in_2d_is_for_an_outline_in_one_slice():
    scan, outline = off_centre()
    parameters = {"setting": {"force2D": True}, "featureClass": {"shape2D": []}}
    assert set(ours(scan, outline, parameters).missing.values()) == {
        "shape2D needs an outline in one slice"
    }
    flat = outline.crop((0, 0, 6), (99, 99, 7)).on_grid_of(scan)
    assert_as_pyradiomics(scan, flat, {"force2D": True}, {"Original": {}}, {"shape2D": []})


def test_every_wavelet_has_the_bands_of_pywavelets_to_the_last_bit():
    assert list(low_pass_taps()) == pywt.wavelist(kind="discrete")
    line = noise(2, (1, 1, 104)).astype(np.float64)
    image = Volume.axial(line)
    for name in low_pass_taps():
        high, low = wavelet_bands(image, (np.zeros(3, int), image.size), name, [2], 0, 1)
        np.testing.assert_array_equal((low, high), pywt.swt(line, name, 1)[0], err_msg=name)


def test_a_crop_too_thin_for_one_filter_loses_only_its_columns():
    settings = FeatureSettings(voxel_mm=None, filters=("log", "wavelet"), log_sigma_mm=(1, 12))
    features = OwnEngine().volume_features(*nodule(noise(), lump()), settings)
    assert len(features.values) == 107 + 10 * 93
    assert {name.split("_")[0] for name in features.missing} == {"log-sigma-12-0-mm-3D"}
    assert set(features.missing.values()) == {
        "the scan or its padded crop is too thin for a LoG filter of 12 mm"
    }
    assert np.isnan(list(features.values.values())).sum() == 93


def test_an_image_with_too_many_grey_levels_loses_only_its_columns():
    types = {"Original": {}, "Square": {"binWidth": 0.01}}
    features = ours(*off_centre(), {"imageType": types, "featureClass": {"ngtdm": ["Contrast"]}})
    assert list(features.values) == ["original_ngtdm_Contrast", *features.missing]
    assert "choose wider bins" in features.missing["square_ngtdm_Contrast"]


def test_filters_leave_the_original_features_as_they_are():
    plain, filtered = (
        OwnEngine().volume_features(*off_centre(), FeatureSettings(filters=filters)).values
        for filters in ((), FILTERS)
    )
    assert {name: filtered[name] for name in plain} == pytest.approx(plain, rel=1e-10)


@pytest.mark.parametrize("setting", [{"minimumROISize": 5000}, {"minimumROIDimensions": 3}])
def test_an_outline_that_the_file_excludes_has_no_values_and_says_why(setting):
    scan, outline = off_centre()
    features = ours(scan, outline.crop((0, 0, 6), (99, 99, 7)), {"setting": setting})
    assert len(features.missing) == len(features.values) == 107
    assert all(next(iter(setting)) in reason for reason in features.missing.values())


def test_equal_choices_of_filters_are_equal_settings_and_none_is_stored_as_before():
    one = FeatureSettings(filters=["log", "wavelet", "log"])
    assert one == FeatureSettings(filters=("wavelet", "log"), log_sigma_mm=(3, 2, 1))
    stored = {"filters": ["wavelet", "log"], "log_sigma_mm": [1.0, 2.0, 3.0]}
    assert one.to_dict() == FeatureSettings().to_dict() | stored
    assert FeatureSettings.from_dict(stored) == one
    assert not {"filters", "log_sigma_mm"} & set(FeatureSettings().to_dict())
    for wrong in ({"filters": ["lbp"]}, {"filters": ["log"], "log_sigma_mm": [0]}):
        with pytest.raises(InputError):
            FeatureSettings(**wrong)
