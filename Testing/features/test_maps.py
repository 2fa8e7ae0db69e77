"""Feature maps: PyRadiomics' voxel-based values, in their right place, from each interface."""

import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

import nodulekit
from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.store.study import Study
from nodulekit.errors import InputError, ResultExistsError
from nodulekit.features.engine import OwnEngine
from nodulekit.features.maps import DEFAULT_MAPS, MAP_FEATURES, feature_maps, map_names
from nodulekit.features.parameters.recipe import parameters_for
from nodulekit.features.settings import FeatureSettings
from nodulekit.features.standard import window_features
from nodulekit.imaging.files.images import from_itk, to_itk
from Testing import commands
from Testing.cohort.small_cohort import run_extract, write_cohort
from Testing.features.agreement import lump, nodule, noise

UNRESAMPLED = FeatureSettings(voxel_mm=None, range_hu=None)
COARSE = parameters_for(FeatureSettings(voxel_mm=1.3, bin_width_hu=100))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("radius", "setting"),
    [
        (2, {}),
        (1, {"force2D": True, "voxelArrayShift": 1000, "resampledPixelSpacing": [0.7, 0.8, 0]}),
        (2, {"distances": [1, 2], "weightingNorm": "euclidean", "symmetricalGLCM": False}),
    ],
)
def test_maps_have_pyradiomics_values_at_the_same_points(monkeypatch, radius, setting):
    monkeypatch.setattr(window_features, "_VALUES_AT_ONCE", 5000)
    scan, outline = nodule(noise(), lump(), degrees=(10, 0, 20))
    # PyRadiomics gives no MCC as soon as one window lacks a pair in one direction.
    names = [name for name in MAP_FEATURES if name != "glcm_MCC"]
    parameters = {
        "setting": COARSE["setting"] | setting,
        "featureClass": {"firstorder": [], "glcm": [n[5:] for n in names if n[:4] == "glcm"]},
    }
    window = {"voxelSetting": {"kernelRadius": radius, "initValue": float("nan")}}
    theirs = RadiomicsFeatureExtractor(parameters | window).execute(
        to_itk(scan), to_itk(outline), voxelBased=True
    )
    for name, ours in feature_maps(scan, outline, names, radius, parameters=parameters).items():
        expected = from_itk(theirs[f"original_{name}"], name)
        voxels = np.argwhere(np.isfinite(expected.array))
        place = ours.to_ijk(expected.to_lps(voxels[:, ::-1]))
        assert place == pytest.approx(np.rint(place), abs=1e-6)
        found = ours.array[tuple(np.rint(place).astype(int).T[::-1])]
        assert found == pytest.approx(expected.array[tuple(voxels.T)], rel=1e-6, abs=1e-6), name
        # PyRadiomics has no JointAverage where a direction has no pair.
        assert len(voxels) == np.isfinite(ours.array).sum() or name == "glcm_JointAverage"


def test_a_window_that_holds_the_whole_nodule_gives_the_nodules_features():
    scan, outline = nodule(noise(shape=(3, 4, 4)), noise(1, (3, 4, 4)) > -600)
    whole = OwnEngine().volume_features(scan, outline, UNRESAMPLED)
    for name, found in feature_maps(scan, outline, "all", 3, UNRESAMPLED).items():
        assert found.array[outline.array] == pytest.approx(whole.values[f"original_{name}"], 1e-6)


def test_a_lone_voxel_has_a_mean_and_no_texture():
    mask = np.zeros((3, 4, 9), bool)
    mask[1, 1, [0, 1, 8]] = True
    values = noise(shape=mask.shape)
    maps = feature_maps(*nodule(values, mask), "all", 1, UNRESAMPLED)
    assert maps["firstorder_Mean"].array[0, 0, 8] == values[1, 1, 8]
    assert np.isfinite(maps["glcm_MCC"].array[0, 0]).tolist() == [True] * 2 + [False] * 7


def test_memory_grows_only_with_the_maps_themselves():
    scan, outline = nodule(noise(shape=(30, 40, 40)), np.ones((30, 40, 40), bool))
    tracemalloc.start()
    feature_maps(scan, outline, "firstorder_Mean", 2, UNRESAMPLED)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < outline.array.size * 125 * 8 / 4


def test_names_are_forgiving_and_mistakes_are_refused():
    assert map_names(["original_glcm_Id", "entropy"]) == ("glcm_Id", "firstorder_Entropy")
    assert (len(map_names("glcm")), len(map_names("all")), map_names([])) == (24, 42, DEFAULT_MAPS)
    with pytest.raises(InputError, match="no map of 'glszm_ZoneEntropy'"):
        map_names("glszm_ZoneEntropy")
    with pytest.raises(InputError, match="from 1 to 5"):
        feature_maps(*nodule(noise(), lump()), radius=0)
    with pytest.raises(InputError, match="between -700 and 500 HU"):
        feature_maps(*nodule(noise(low=900, high=999), lump()))


def test_the_voxel_settings_of_a_parameter_file_are_followed_or_refused():
    def mean(radius=None, outside=None, **stated):
        given = {"parameters": {"voxelSetting": stated}, "outside": outside}
        maps = feature_maps(*nodule(noise(), lump()), "Mean", radius, **given)
        return maps["firstorder_Mean"].array

    np.testing.assert_array_equal(mean(kernelRadius=1, initValue=0), np.nan_to_num(mean(1)))
    np.testing.assert_array_equal(mean(2, kernelRadius=1, initValue="nan"), mean())
    np.testing.assert_array_equal(mean(outside=np.nan, kernelRadius=1, initValue=0), mean(1))
    with pytest.raises(InputError, match="maskedKernel"):
        mean(maskedKernel=False)


def test_the_command_and_python_save_the_same_maps(tmp_path, capsys):
    cases, study, out = write_cohort(tmp_path, "ab"), tmp_path / "study", tmp_path / "maps"
    assert run_extract(cases, study, "--voxel-size", "1.5") == 0
    assert commands.nodulekit("maps", study, "--out", out, "--only", "a") == 0
    assert "1 mapped" in capsys.readouterr().out
    files = sorted(out.glob("*/*"))
    assert [file.stem for file in files] == sorted(DEFAULT_MAPS)

    stored = Study(study)
    case, own = stored.case("a").outlined, tmp_path / "own"
    maps = nodulekit.feature_maps(case.image, case.mask, settings=stored.settings(), out=own)
    for file in files:
        assert file.read_bytes() == (own / file.name).read_bytes()
        read = from_itk(sitk.ReadImage(str(file)), "map")
        assert read.spacing_mm == pytest.approx(1.5)
        assert read.ijk_to_lps == pytest.approx(maps[file.stem].ijk_to_lps)
        np.testing.assert_array_equal(read.array, maps[file.stem].array)

    assert commands.nodulekit("maps", study, "--out", tmp_path / "wide", "--bin-width", 50) == 0
    assert sitk.ReadImage(str(next((tmp_path / "wide").glob("*/*")))).GetSpacing()[0] == 1.5
    assert commands.nodulekit("maps", study, "--out", tmp_path / "all", "--no-hu-range") == 0
    whole = sitk.ReadImage(str(next((tmp_path / "all").glob("*/*"))))
    assert whole.GetSpacing() == pytest.approx([1.5] * 3)
    assert commands.nodulekit("maps", study, "--out", out) == 0
    assert commands.nodulekit("maps", study, "--out", out, "--radius", 1) == 2
    assert commands.nodulekit("maps", study, "--out", out, "--only", "z") == 2
    with pytest.raises(ResultExistsError):
        nodulekit.feature_maps(case.image, case.mask, radius=1, out=own)


def test_no_map_of_an_earlier_run_stays_among_the_new_ones(tmp_path):
    cases, out = write_cohort(tmp_path, "abc"), tmp_path / "maps"

    def run(*options):
        status = commands.nodulekit("maps", cases, "--out", out, "--jobs", 1, *options)
        return status, sorted(f"{f.parent.name[0]} {f.stem[11:]}" for f in out.glob("*/*"))

    assert run("--features", "Mean") == (0, ["a Mean", "b Mean", "c Mean"])
    assert run("--features", "Range", "--only", "a")[1] == ["a Mean", "a Range", "b Mean", "c Mean"]
    now = ["a Median", "b Mean", "c Mean"]
    assert run("--features", "Median", "--only", "a", "--overwrite") == (0, now)
    other = ("--features", "Range", "--only", "a", "--radius", 1)
    assert run(*other) == (2, now)
    (edited := next(out.glob("b*/*"))).write_bytes(b"changed by the user")
    edited.with_stem("firstorder_Energy").write_bytes(b"the user's own")
    assert run(*other, "--overwrite") == (0, ["a Range", "b Energy", "b Mean"])
    assert not list(out.glob("c*"))


def test_a_bad_case_fails_alone(tmp_path, capsys):
    cases = write_cohort(tmp_path, "ab")
    read_cases(cases)[0].image.write_bytes(b"damaged")
    assert commands.nodulekit("maps", cases, "--out", tmp_path / "maps", "--features", "Mean") == 1
    assert "1 mapped, 1 failed" in capsys.readouterr().out
    assert [file.parent.name[0] for file in (tmp_path / "maps").glob("*/*")] == ["b"]
