import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from nodulekit.cohort.case_batches import load_cases
from nodulekit.cohort.cases import read_cases
from nodulekit.errors import NoNoduleError
from nodulekit.features.anchored import anchored_features
from nodulekit.features.anchored_names import FINE_FEATURES
from nodulekit.imaging.box import Box
from nodulekit.imaging.outline import Outline
from nodulekit.models.model import Model
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.pipeline import ExtractionSettings, assess, extraction_of, meets_scan_quality_rule
from Testing.imaging.shapes import stored_as

STORAGES = [((0, 1, 2), (0, 1)), ((0, 1, 2), (2,)), ((0, 2, 1), (1,)), ((2, 0, 1), (0, 2))]


def phantom(**settings):
    return make_phantom(PhantomSettings(**settings))


def own_features(**settings):
    made = phantom(**settings)
    return anchored_features(made.scan, made.outline)


@pytest.fixture(scope="module")
def real_nodules(real_data):
    return [each for _, each in load_cases(read_cases(real_data / "lidc" / "cases.csv")[::180])]


@pytest.mark.parametrize(("order", "flips"), STORAGES)
def test_flips_and_axis_swaps_change_no_score(real_nodules, order, flips):
    for nodule in real_nodules:
        usual = assess(nodule.scan, nodule.region)
        other = assess(stored_as(nodule.scan, order, flips), nodule.region)
        assert other.prediction.score == pytest.approx(usual.prediction.score, abs=1e-9)
        assert other.score_range == pytest.approx(usual.score_range, abs=1e-9)


def test_a_crop_and_a_storage_type_change_no_score():
    made = phantom(kind="vessel-attached", irregularity=0.6)
    whole = assess(made.scan, made.box).prediction.score
    crop = made.scan.crop([7, 4, 1], made.scan.size - [3, 6, 2])
    as_floats = replace(crop, array=crop.array.astype(np.float32))
    assert assess(as_floats, made.box).prediction.score == pytest.approx(whole, abs=1e-6)


def test_own_features_cannot_tell_where_the_scan_ends_along_z():
    made = phantom(irregularity=0.5)
    tight, _ = made.outline.with_scan(made.scan, np.array([99, 99, 0]))
    assert anchored_features(tight, made.outline) == anchored_features(made.scan, made.outline)


def test_own_features_of_a_sphere_are_those_of_geometry():
    values = own_features(diameter_mm=16, scanner="B")
    assert list(values) == list(FINE_FEATURES)
    for name in ("diameter", "axial_diameter", "major_axis", "least_axis", "axial_long_axis"):
        assert values[f"nodule_{name}_mm"] == pytest.approx(16, abs=0.3)
    for name in ("flatness", "axial_roundness", "ellipsoid_fill", "contour_irregularity"):
        assert values[f"nodule_{name}"] == pytest.approx(1, abs=0.03)
    assert values["nodule_core_hu"] == pytest.approx(52, abs=15)
    assert values["nodule_surrounding_lung_hu"] == pytest.approx(-848, abs=25)


@pytest.mark.parametrize(
    ("trait", "name"),
    [
        ({"calcified": True}, "calcified_share"),
        ({"kind": "part-solid"}, "ground_glass_share"),
        ({"kind": "wall-attached"}, "wall_contact"),
        ({"irregularity": 1.0}, "contour_irregularity"),
    ],
)
def test_a_trait_raises_the_feature_that_is_named_for_it(trait, name):
    assert own_features(**trait)[f"nodule_{name}"] > own_features()[f"nodule_{name}"] + 0.02


def test_the_ready_model_speaks_of_suspicion_and_gives_its_reasons():
    small, large = phantom(diameter_mm=5), phantom(diameter_mm=22, irregularity=1)
    low, high = assess(small.scan, small.box), assess(large.scan, large.box)
    assert (low.prediction.word, high.prediction.word) == ("lower suspicion", "higher suspicion")
    assert high.prediction.reasons[0].startswith("Size raises the score")
    assert high.score_range[0] <= high.prediction.score <= high.score_range[1]
    assert Model.load().shown(0.998) == "0.99"
    assert all(name.startswith("nodule_") for name in Model.load().needed_features)


def test_calcification_lowers_the_ready_models_score():
    plain, calcified = phantom(diameter_mm=11), phantom(diameter_mm=11, calcified=True)
    scores = [assess(each.scan, each.box).prediction.score for each in (calcified, plain)]
    assert scores[0] < scores[1] / 2


def test_thick_slices_get_a_statement_in_place_of_a_prediction():
    made = phantom(diameter_mm=20, slice_thickness_mm=5)
    assert assess(made.scan, made.box).prediction.word == "higher suspicion"
    made = phantom(diameter_mm=20, slice_thickness_mm=7)
    prediction = assess(made.scan, made.box).prediction
    assert prediction.word == ""
    assert "the slices measure 7 mm" in prediction.warnings[0]


def test_a_box_on_air_never_gets_a_score():
    made = phantom(whole_chest=True, scanner="C")
    with pytest.raises(NoNoduleError):
        assess(made.scan, Box([150, 110, made.box.center_mm[2]], [12, 12, 12]))


def test_an_outline_of_one_voxel_gets_no_prediction_and_says_what_is_missing():
    made = phantom()
    middle = made.scan.matrix_from(made.scan.to_ijk(made.box.center_mm).round())
    result = assess(made.scan, Outline(np.ones((1, 1, 1)), middle))
    assert result.prediction.word == ""
    assert result.prediction.warnings
    assert result.nodule.why_missing()


@pytest.mark.parametrize(
    ("thickness", "pixel_mm", "meets"),
    [("2.5", 0.7109, True), ("2.5", 0.72, False), ("1.5", 0.859, True), ("", 0.6, False)],
)
def test_the_screening_papers_scan_quality_rule(thickness, pixel_mm, meets):
    assert meets_scan_quality_rule(thickness, pixel_mm, spacing_mm=3.0) is meets


ANNOTATOR = """
import importlib.metadata, sys
from pathlib import Path

bundled = {"nodulekit", "numpy", "scipy", "SimpleITK", "pydicom", "PIL", "charset_normalizer"}
for name in importlib.metadata.packages_distributions().keys() - bundled - sys.modules.keys():
    sys.modules[name] = None

from nodulekit.cohort.cases import Case
from nodulekit.cohort.store.study import Study
from nodulekit.imaging.box import Box
from nodulekit.imaging.scan import read_scan
from nodulekit.models.model import Model
from nodulekit.pipeline import ExtractionSettings, analyze, assess

series, formats, out = map(Path, sys.argv[1:])
box = Box([56.36, 83.42, -115.64], [29.15, 36.87, 23.05])
volume = read_scan(series).volume_for(box.corners_mm())
result = assess(volume, box)
case = Case("a", series, box=box, columns={"patient_id": "p"})
Study(out).add(case, result.nodule, result.nodule.settings, volume)
print(result.prediction.word, len(Study(out).cases()))
for path in sorted(formats.glob("model-v1/*.json")):
    print(assess(volume, box, Model.load(path), {"manufacturer": "SYNTHETIC A"}).prediction.score)
wavelets = {"imageType": {"Wavelet": {"wavelet": "db2"}, "LoG": {"sigma": [2]}, "Gradient": {}}}
settings = ExtractionSettings.from_dict({"parameters": wavelets})
print(analyze(volume, result.nodule.outline, settings).features.values["wavelet-HHH_glcm_Id"])
"""


def test_an_annotators_work_needs_only_what_slicer_bundles(real_data, tmp_path, pytestconfig):
    series = real_data / "dicom" / "LIDC-IDRI-0001_GE_STANDARD_partial"
    formats = pytestconfig.rootpath / "Testing" / "formats"
    command = [sys.executable, "-c", ANNOTATOR, series, formats, tmp_path / "study"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    first, *scores = done.stdout.splitlines()
    assert first == "higher suspicion 1"
    assert len(scores) >= 3
    assert np.isfinite(np.array(scores, dtype=float)).all()


def test_the_ready_model_outlines_and_describes_as_a_default_study_does():
    assert extraction_of(Model.load()) == ExtractionSettings()
