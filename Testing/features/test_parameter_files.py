"""Parameter files on our engine: what is refused, and how a run is put into words."""

import re

import pytest

from nodulekit.cohort.store.files import settings_differences
from nodulekit.errors import InputError
from nodulekit.features.parameters.description import described
from nodulekit.features.parameters.schema import IMAGE_RULES, SCAN_RULES
from nodulekit.features.settings import FeatureSettings
from nodulekit.pipeline import ExtractionSettings
from nodulekit.workflows.engines import read_parameter_file


def read(folder, content, name="params.yaml"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_parameter_file(folder / name)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("setting: {binwidth: 25}", "no setting binwidth; did you mean binWidth?"),
        ("settings: {binWidth: 25}", "no section settings"),
        ("binWidth: 25", "no section binWidth"),
        ("setting: {binWidth: '25'}", "binWidth cannot be '25'"),
        ("setting: {binWidth: .nan}", "binWidth cannot be nan"),
        ("setting: {normalize: no}", "normalize cannot be 'no'; give true or false"),
        ("setting: {resampledPixelSpacing: [1, 1]}", "three numbers"),
        ("setting: {resegmentRange: [1, 2, 3]}", "one or two numbers"),
        ("setting: {wavelet: morl}", "wavelet cannot be 'morl'"),
        ("setting: {interpolator: sitkLabelGaussian}", "lacks the interpolator sitkLabelGaussian"),
        ("setting: {lbp2DRadius: 2}", "lacks the setting lbp2DRadius"),
        ("setting:\n  binWidth: 5\n  binWidth: 10\n", 'duplicate key "binWidth"'),
        ("setting: [1, 2\n", "line 2"),
        ("imageType: {Original: {}, LBP3D: {}}", "lacks the image type LBP3D"),
        ("imageType: [Original]", "no image type with its value"),
        ("imageType: {LoG: {}}", "LoG has no sigma"),
        ("imageType: {LoG: {sigma: 2}}", "sigma cannot be 2; give a list"),
        ("imageType: {Wavelet: {normalize: true}}", "normalize has no effect under Wavelet"),
        ("featureClass: {glcm: [Contrats]}", "did you mean Contrast?"),
        ("featureClass: {glcm: Contrast}", "give a list of features"),
        ("featureClass: {glcm: [Homogeneity1]}", "no feature that can be computed"),
        ("", "no settings"),
    ],
)
def test_a_faulty_file_is_refused_with_its_name_and_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"params\.yaml.*{re.escape(cause)}"):
        read(tmp_path, content)


@pytest.mark.parametrize("name", [*SCAN_RULES, *IMAGE_RULES])
@pytest.mark.parametrize("value", ["{a: 1}", "[[1]]", "text"])
def test_no_setting_takes_a_value_of_the_wrong_kind(tmp_path, name, value):
    with pytest.raises(InputError, match=f"{name} cannot be"):
        read(tmp_path, f"setting: {{{name}: {value}}}")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.yaml", "setting:\r\n  binWidth: 5e-1\r\n".encode("utf-8-sig")),
        ("Params.YML", "setting:\n  binWidth: 0.5 # größer\n".encode("utf-16")),
        ("ansi.yaml", "setting:\n  binWidth: 0.5 # größer\n".encode("cp1252")),
        ("params.JSON", '{"setting": {"binWidth": 0.5}}'.encode("utf-8-sig")),
    ],
)
def test_a_file_as_users_save_it_is_read_like_the_clean_one(tmp_path, name, content):
    assert read(tmp_path, content, name) == {"setting": {"binWidth": 0.5}}


def test_the_description_says_what_ran():
    assert described(FeatureSettings(filters=("wavelet", "log")), None) == (
        "in 3D, after Lanczos resampling to 1 mm, with bins of 25 HU, on voxels from -700 to 500 "
        "HU. The 1,130 features came from these images: original; 8 undecimated coif1 wavelet "
        "bands (level 1); Laplacian of Gaussian (sigma 1, 2, 3 mm). The filters were applied to "
        "the outline's bounding box and 5 more voxels on each side."
    )
    parameters = {
        "setting": {"normalize": True, "normalizeScale": 100, "force2D": True, "binWidth": 5},
        "imageType": {"Original": {}, "SquareRoot": {"binCount": 16}},
        "featureClass": {"ngtdm": []},
    }
    assert described(FeatureSettings(), parameters) == (
        "with texture within each slice, on the scan's own voxels, with bins of 5, on all voxels. "
        "The whole scan was first converted to z-scores and multiplied by 100. The 10 features "
        "came from these images: original; square root, with texture within each slice, with 16 "
        "bins. The filters were applied to the whole scan."
    )


def test_a_whole_sigma_is_another_setting_as_it_names_other_columns():
    whole, decimal, again = (
        ExtractionSettings(parameters={"imageType": {"LoG": {"sigma": [sigma]}}})
        for sigma in (1, 1.0, 1.0)
    )
    assert whole != decimal == again
    assert settings_differences(whole, decimal)[0].endswith("sigma ([1] and [1.0])")
