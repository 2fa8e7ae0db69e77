"""A parameter file sees a scan's padding, as PyRadiomics does. Nothing else sees it."""

import pickle

import numpy as np
import pytest
import SimpleITK as sitk

import nodulekit
from nodulekit.cohort.discovery.scene_cases import stored_scan
from nodulekit.evaluation.robustness.perturbation import Perturbation
from nodulekit.features.descriptions import is_in_hu
from nodulekit.features.engine import OwnEngine
from nodulekit.imaging import hounsfield
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.shear import squared
from nodulekit.imaging.volume import Volume
from nodulekit.models.reasons import reasons
from nodulekit.pipeline import ENGINES, ExtractionSettings, analyze
from nodulekit.workflows.verify import verify_cases
from Testing.cohort.small_cohort import ball, read_csv, run_extract, write_mask
from Testing.features.padded import FEW, NORMALIZED, by_pyradiomics, padded_scan, write_padded
from Testing.imaging.dicom_builders import BOX, SERIES, itk_series, save, slices_of
from Testing.imaging.files import write_any_image

FILTERED = {
    "imageType": {"Square": {}, "Wavelet": {}, "LoG": {"sigma": [2.0]}},
    "featureClass": FEW,
}
RESAMPLED = {"setting": {"resampledPixelSpacing": [0.7] * 3}, "featureClass": FEW}


def assert_has(values, expected):
    assert {name: float(values[name]) for name in expected} == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("parameters", [NORMALIZED, FILTERED, RESAMPLED])
def test_extract_gives_what_pyradiomics_gives_on_the_same_files(tmp_path, parameters, engine):
    cases, file = write_padded(tmp_path, parameters)
    assert run_extract(cases, tmp_path / "study", "--params", file, "--engine", engine) == 0
    expected = by_pyradiomics(tmp_path)
    assert_has(read_csv(tmp_path / "study" / "features.csv")[0], expected)
    assert verify_cases(tmp_path / "study").agrees
    write_any_image(padded_scan(-1024), tmp_path / "air.nrrd")
    assert by_pyradiomics(tmp_path, "air.nrrd") != pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("lazy_above", [0, 10**6])
def test_the_padding_survives_every_way_in(tmp_path, monkeypatch, lazy_above):
    monkeypatch.setattr(hounsfield, "_LAZY_ABOVE_VOXELS", lazy_above)
    write_padded(tmp_path)
    file, expected = tmp_path / "scan0.nrrd", by_pyradiomics(tmp_path)
    read = read_scan(file).runs[0]
    for scan in (
        sitk.ReadImage(str(file), sitk.sitkFloat32),
        save(slices_of(padded_scan()), tmp_path / "dicom"),
        pickle.loads(pickle.dumps(read)),
        stored_scan(read, tmp_path / "study"),
    ):
        nodule = nodulekit.analyze(scan, ball(3), ExtractionSettings(parameters=NORMALIZED))
        assert_has(nodule.features.values, expected)


def test_a_map_has_pyradiomics_values(tmp_path):
    write_padded(tmp_path)
    theirs = by_pyradiomics(tmp_path, voxelBased=True)["original_firstorder_Mean"]
    settings = ExtractionSettings(parameters=NORMALIZED)
    [ours] = nodulekit.feature_maps(tmp_path / "scan0.nrrd", ball(3), "Mean", 1, settings).values()
    expected = sitk.GetArrayFromImage(theirs)
    assert ours.array[np.isfinite(ours.array)] == pytest.approx(expected[expected != 0], rel=1e-6)


def test_a_reason_does_not_call_normalized_densities_hu():
    def reason(parameters):
        in_hu = is_in_hu(ExtractionSettings(parameters=parameters).to_dict())
        numbers = np.array([[1.0], [1.27], [0.2]])
        return reasons(["original_firstorder_Mean"], *numbers, {}, in_hu)[0]

    assert reason(NORMALIZED).endswith("is 1.27 (typical: 0.2)")
    assert reason(None) == reason(FILTERED)
    assert reason(None).endswith("is 1 HU (typical: 0 HU)")


def test_all_else_reads_it_as_air():
    padded, air = (hounsfield.as_ct(padded_scan(value), "") for value in (-2048, -1024))
    assert analyze(padded, ball(3)).features.values == analyze(air, ball(3)).features.values


def test_tilted_and_perturbed_copies_keep_it():
    matrix = np.eye(4)
    matrix[1, 2] = 0.3
    tilted = hounsfield.as_ct(Volume(padded_scan().array, matrix), "")
    scan, random = hounsfield.as_ct(padded_scan(), ""), np.random.default_rng(0)
    for copy, _ in (
        squared(tilted, Outline(ball(3).array, matrix)),
        Perturbation().apply(scan, ball(3), random),
    ):
        assert (copy.with_padding.array[:, :, :6] == -3024).all()
        assert (copy.array[:, :, :6] == -1024).all()


def test_a_real_padded_series_has_pyradiomics_values(real_data, tmp_path):
    write_padded(tmp_path)
    scan, raw = read_scan(real_data / SERIES).runs[0], itk_series(real_data / SERIES)
    assert raw.array.min() <= -2000
    box = scan.crop(*BOX.voxel_bounds(scan))
    outline = Outline(box.array > -300, box.ijk_to_lps)
    write_any_image(raw, tmp_path / "scan0.nrrd", compress=False)
    write_mask(outline.on_grid_of(raw), tmp_path / "mask0.nrrd")
    found = OwnEngine(NORMALIZED).volume_features(scan, outline, ExtractionSettings().features)
    assert_has(found.values, by_pyradiomics(tmp_path))
