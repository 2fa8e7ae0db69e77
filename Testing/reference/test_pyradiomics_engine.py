import json
import re
import subprocess
import sys

import numpy as np
import pytest
from radiomics.featureextractor import RadiomicsFeatureExtractor

from nodulekit.errors import InputError
from nodulekit.features.names import SLICE_FEATURES, VOLUME_FEATURES
from nodulekit.features.settings import FeatureSettings
from nodulekit.imaging.files.images import to_itk
from nodulekit.phantoms.cohort import write_cohort
from nodulekit.reference.pyradiomics_engine import PyRadiomicsEngine
from nodulekit.workflows.engines import read_parameter_file
from Testing.cohort.small_cohort import read_csv
from Testing.commands import nodulekit
from Testing.features.agreement import lump, nodule, noise

FILTERED = """
imageType:
  Original: {}
  LoG: {sigma: [1.0, 2.5]}
  Wavelet: {binWidth: 10}
featureClass:
  shape: [MeshVolume, Sphericity]
  firstorder: [Mean, Variance]
setting:
  resampledPixelSpacing: [1.5, 1.5, 1.5]
"""
WITHOUT_PYRADIOMICS = (
    "import sys; sys.modules['radiomics'] = None; from nodulekit.cli.main import main; "
    "sys.exit(main(sys.argv[1:]))"
)


def numbers(path, names):
    return np.array([[float(row[name]) for name in names] for row in read_csv(path)])


def saved(folder, text, name="params.yaml"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def described(path):
    engine = PyRadiomicsEngine(read_parameter_file(path, "pyradiomics"))
    return engine.volume_features(*nodule(noise(), lump()), FeatureSettings())


@pytest.fixture(scope="module")
def filtered(tmp_path_factory):
    """A folder with a study and a harmonized model from a parameter file, which is then deleted."""
    folder = tmp_path_factory.mktemp("filtered")
    cases, parameters = write_cohort(folder, 12), saved(folder, FILTERED)
    engine = ("--engine", "pyradiomics", "--params", parameters, "--segmenter", "otsu", "--jobs", 1)
    assert nodulekit("extract", cases, "--out", folder / "study", *engine) == 0
    parameters.unlink()
    training = ("--model", "lasso-svm", "--batch", "kernel", "--mode", "collective", "--jobs", 1)
    assert nodulekit("train", folder / "study", "--out", folder / "model", *training) == 0
    (folder / "three.csv").write_text(
        "".join(cases.read_text("utf-8").splitlines(True)[:4]), "utf-8"
    )
    return folder


def test_a_parameter_file_gives_what_pyradiomics_gives_for_it(tmp_path):
    path = saved(tmp_path, FILTERED)
    theirs = RadiomicsFeatureExtractor(str(path)).execute(*map(to_itk, nodule(noise(), lump())))
    expected = {name: float(v) for name, v in theirs.items() if not name.startswith("diagnostics")}
    assert described(path).values == expected
    assert len(expected) == 2 + 2 * 11


def test_a_filter_too_wide_for_the_scan_leaves_its_columns_missing_with_the_reason(tmp_path):
    features = described(saved(tmp_path, FILTERED.replace("2.5]", "40.0]")))
    assert list(features.missing) == [
        f"log-sigma-40-0-mm-3D_firstorder_{name}" for name in ("Mean", "Variance")
    ]
    assert all("padDistance" in reason for reason in features.missing.values())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("label.yaml", FILTERED + "  label: 255\n  correctMask: true\n"),
        ("windows.yaml", FILTERED.replace("\n", "\r\n").encode("utf-8-sig")),
        ("Params.YML", FILTERED.encode("utf-16")),
        ("params.yaml.txt", FILTERED),
    ],
)
def test_a_parameter_file_as_users_save_it_gives_the_clean_files_values(tmp_path, name, content):
    clean = described(saved(tmp_path, FILTERED))
    assert described(saved(tmp_path, content, name)).values == clean.values


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("setting:\n  binwidth: 25\n", "binwidth"),
        ("featureClass:\n  glcm: [Contrats]\n", "Contrats"),
        ("setting: [1, 2\n", "line"),
        ("", "no settings"),
        ("imageType:\n  Original: {}\n  LoG: {}\n", "sigma"),
        ("setting:\n  resampledPixelSpacing: [1, 1]\n", "three numbers"),
    ],
)
def test_a_faulty_parameter_file_is_refused_with_its_name_and_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"params\.yaml.*{cause}"):
        read_parameter_file(saved(tmp_path, content), "pyradiomics")


def test_a_missing_parameter_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml"):
        read_parameter_file(tmp_path / "absent.yaml")


def test_a_nodule_that_the_parameter_file_excludes_is_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match="minimumROISize"):
        described(saved(tmp_path, "setting:\n  minimumROISize: 5000\n"))


def test_both_engines_write_the_same_study(filtered, tmp_path):
    for engine in ("nodulekit", "pyradiomics"):
        options = ("--out", tmp_path / engine, "--engine", engine, "--jobs", 1)
        assert nodulekit("extract", filtered / "three.csv", *options) == 0
    for table, names in (("features.csv", VOLUME_FEATURES), ("slices.csv", SLICE_FEATURES)):
        ours, theirs = (numbers(tmp_path / e / table, names) for e in ("nodulekit", "pyradiomics"))
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)


def test_filtered_columns_are_harmonized(filtered, tmp_path):
    batch = ("--batch", "kernel", "--mode", "collective")
    assert nodulekit("harmonize", filtered / "study", *batch, "--out", tmp_path / "out") == 0
    names = ["wavelet-HHH_firstorder_Variance", "log-sigma-2-5-mm-3D_firstorder_Mean"]
    folders = (filtered / "study", tmp_path / "out")
    raw, harmonized = (numbers(folder / "features.csv", names) for folder in folders)
    assert np.isfinite(harmonized).all()
    assert (raw != harmonized).all()


def test_the_model_remembers_the_file_and_scores_scans_as_it_scores_the_study(filtered, tmp_path):
    model = filtered / "model" / "model.json"
    assert json.loads(model.read_bytes())["extraction"]["parameters"]["imageType"]["LoG"]
    scores = []
    for source in ("three.csv", "study"):
        out = tmp_path / f"{source}.csv"
        assert (
            nodulekit("predict", filtered / source, "--model", model, "--out", out, "--jobs", 1)
            == 0
        )
        scores.append(numbers(out, ["score"])[:3])
    np.testing.assert_allclose(*scores, rtol=1e-9)


@pytest.mark.parametrize(
    "command",
    [
        "extract three.csv --out none --engine pyradiomics",
        "predict three.csv --out none.csv --model model/model.json",
        "verify three.csv",
    ],
)
def test_without_pyradiomics_the_command_says_how_to_get_it(filtered, command):
    words = [sys.executable, "-c", WITHOUT_PYRADIOMICS, *command.split()]
    result = subprocess.run(words, cwd=filtered, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "SlicerRadiomics" in result.stderr
    assert "pip install --no-build-isolation pyradiomics" in result.stderr
    assert not list(filtered.glob("none*"))


def test_a_study_from_a_parameter_file_is_verified_with_that_file(filtered, capsys):
    settings = filtered / "study" / "settings.json"
    assert nodulekit("verify", filtered / "three.csv", "--settings", settings, "--jobs", 1) == 0
    assert re.search(r"\n  log +\S+.*\n  wavelet ", capsys.readouterr().out)
