"""A study with filtered columns, from the options to a new scan's score."""

import json

import pytest

from nodulekit.cohort.store.study import Study
from nodulekit.phantoms.cohort import write_cohort
from Testing.cohort.small_cohort import read_csv
from Testing.commands import nodulekit

PARAMETERS = {
    "imageType": {"Wavelet": {}, "LoG": {"sigma": [1]}},
    "featureClass": {"firstorder": ["Mean", "Energy"]},
    "setting": {"preCrop": True},
}


def extract(cases, out, *options):
    return nodulekit("extract", cases, "--out", out, "--segmenter", "otsu", "--jobs", 1, *options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a study and a default model from a parameter file, and a list of one case."""
    folder = tmp_path_factory.mktemp("filtered")
    cases = write_cohort(folder, 12)
    (folder / "one.csv").write_text("".join(cases.read_text("utf-8").splitlines(True)[:2]), "utf-8")
    (folder / "params.json").write_text(json.dumps(PARAMETERS), "utf-8")
    assert extract(cases, folder / "study", "--params", folder / "params.json") == 0
    assert nodulekit("train", folder / "study", "--out", folder / "model", "--jobs", 1) == 0
    return folder


def predict(folder, source, out):
    model = folder / "model" / "model.json"
    return nodulekit("predict", source, "--model", model, "--out", out, "--jobs", 1)


def test_the_model_learns_the_filtered_columns_and_scores_a_scan_as_its_row(folder, tmp_path):
    model = json.loads((folder / "model" / "model.json").read_bytes())
    assert model["extraction"]["engine"] == "nodulekit"
    assert "log-sigma-1-mm-3D_firstorder_Energy" in model["classifier"]["feature_names"]
    assert "8 undecimated coif1" in (folder / "model" / "report.html").read_text("utf-8")
    scores = []
    for source in ("one.csv", "study"):
        assert predict(folder, folder / source, tmp_path / f"{source}.csv") == 0
        scores.append(float(read_csv(tmp_path / f"{source}.csv")[0]["score"]))
    assert scores[0] == pytest.approx(scores[1], rel=1e-9)


def test_a_table_from_a_file_with_one_more_setting_is_not_scored(folder, tmp_path, capsys):
    shifted = PARAMETERS | {"setting": {"preCrop": True, "voxelArrayShift": 1000}}
    (tmp_path / "other.json").write_text(json.dumps(shifted), "utf-8")
    assert extract(folder / "one.csv", tmp_path / "study", "--params", tmp_path / "other.json") == 0
    assert predict(folder, tmp_path / "study", tmp_path / "scores.csv") == 2
    assert "voxelArrayShift" in capsys.readouterr().err


def test_a_study_keeps_its_filters_and_takes_no_others(folder, tmp_path, capsys):
    cases, study = folder / "one.csv", tmp_path / "study"
    assert extract(cases, study, "--filters", "Square", "--log-sigma", 1.5) == 0
    assert Study(study).settings().features.filters == ("log", "square")
    assert float(read_csv(study / "features.csv")[0]["log-sigma-1-5-mm-3D_glcm_Id"]) > 0
    assert extract(cases, study, "--filters", "square") == 2
    assert "features.filters" in capsys.readouterr().err
    assert extract(cases, study, "--filters", "log", "--params", folder / "params.json") == 2
    assert "parameter file" in capsys.readouterr().err


def test_a_table_needs_only_the_filters_that_the_model_reads(folder, tmp_path, capsys):
    study, model = tmp_path / "study", tmp_path / "model"
    assert extract(folder / "cases.csv", study, "--filters", "square", "logarithm") == 0
    assert nodulekit("train", study, "--out", model, "--jobs", 1, "--features", "square_*") == 0
    for name, status in (("square", 0), ("gradient", 2)):
        assert extract(folder / "one.csv", tmp_path / name, "--filters", name) == 0
        assert predict(tmp_path, tmp_path / name, tmp_path / f"{name}.csv") == status
    assert "no column square_" in capsys.readouterr().err
    assert predict(tmp_path, folder / "one.csv", tmp_path / "scan.csv") == 0
    of_row, of_scan = (read_csv(tmp_path / f"{name}.csv")[0] for name in ("square", "scan"))
    assert float(of_row["score"]) == pytest.approx(float(of_scan["score"]), rel=1e-9)
