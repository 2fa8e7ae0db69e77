import json

import pydicom
import pytest

from nodulekit.cohort.tables.csv_files import read_rows, write_rows
from nodulekit.imaging.files.images import write_image
from nodulekit.phantoms.scan import make_phantom
from Testing.cohort.small_cohort import write_cohort
from Testing.commands import nodulekit
from Testing.held_out import is_held_out
from Testing.imaging.dicom_builders import save, slices_of

pytestmark = pytest.mark.usefixtures("undrawn_figures")


def write_cases(path, box, images):
    header = ["case_id", "patient_id", "image"]
    header += [f"{part}_{axis}" for part in ("center", "size") for axis in "lps"]
    numbers = [*box.center_mm.tolist(), *box.size_mm.tolist()]
    write_rows(path, header, [[name, "p", image, *numbers] for name, image in images.items()])
    return path


def test_the_real_series_score_alike_from_images_and_from_their_study(real_data, tmp_path):
    cases = real_data / "dicom" / "cases.csv"
    assert nodulekit("extract", cases, "--out", tmp_path / "study") == 0
    assert nodulekit("predict", cases, "--out", tmp_path / "images.csv") == 0
    assert nodulekit("predict", tmp_path / "study", "--out", tmp_path / "study.csv") == 0
    from_images, from_study = (read_rows(tmp_path / f"{name}.csv") for name in ("images", "study"))
    assert len(from_images) == 12
    for one, other in zip(from_images, from_study, strict=True):
        assert float(one["score"]) == pytest.approx(float(other["score"]), abs=1e-12)
        assert one["prediction"] == other["prediction"]
    assert [row["prediction"] for row in from_images[:2]] == ["higher suspicion"] * 2
    for mass in from_images[-2:]:
        assert mass["prediction"] == ""
        assert "outside the model's range" in mass["warnings"]


def test_the_ready_model_beats_size_on_patients_that_it_never_saw(real_data, tmp_path):
    rows = read_rows(real_data / "lidc" / "cases.csv")
    rows = [
        row | {"image": str(real_data / "lidc" / row["image"])}
        for row in rows
        if is_held_out(row["patient_id"]) and row["label"]
    ]
    write_rows(tmp_path / "cases.csv", list(rows[0]), [row.values() for row in rows])
    assert nodulekit("predict", tmp_path / "cases.csv", "--out", tmp_path / "scores.csv") == 0
    figures = json.loads((tmp_path / "scores.metrics.json").read_text("utf-8"))
    assert figures["evaluation"] == "unchecked"
    assert figures["auc"]["value"] > max(0.93, figures["size_auc"]["value"])


def test_a_bad_case_fails_alone_and_an_odd_id_stays_text_inside_the_folder(tmp_path):
    phantom = make_phantom()
    write_image(phantom.scan, tmp_path / "scan.nrrd")
    images = {"../<b>x": "scan.nrrd", "=1+1": "scan.nrrd", "lost": "absent.nrrd"}
    cases, out = write_cases(tmp_path / "cases.csv", phantom.box, images), tmp_path / "out"
    assert nodulekit("predict", cases, "--out", out / "scores.csv", "--reports", out / "pages") == 1
    rows = read_rows(out / "scores.csv")
    assert [row["case_id"] for row in rows] == list(images)
    assert [bool(row["score"]) for row in rows] == [True, True, False]
    assert "absent.nrrd" in rows[2]["warnings"]
    assert "\n=1+1" not in (out / "scores.csv").read_text("utf-8")
    pages = "".join(page.read_text("utf-8") for page in (out / "pages").iterdir())
    assert pages.count("<h1>") == 2
    assert "&lt;b&gt;x" in pages
    assert not [word for word in ("<b>x", "benign", "malignant") if word in pages.lower()]


def test_a_model_that_reads_age_and_a_measurement_scores_images_as_it_does_their_study(tmp_path):
    cases = write_cohort(tmp_path, "abcdefgh", Age=range(50, 58), label=[0, 0, 0, 1, 0, 1, 1, 1])
    study, model = tmp_path / "study", tmp_path / "model"
    assert nodulekit("extract", cases, "--out", study) == 0
    assert nodulekit("train", study, "--features", "age", "volume_mm3", "--out", model) == 0
    scores = []
    for source in (cases, study):
        assert (
            nodulekit(
                "predict", source, "--model", model, "--out", tmp_path / "scores.csv", "--overwrite"
            )
            == 0
        )
        scores.append([float(row["score"]) for row in read_rows(tmp_path / "scores.csv")])
    assert scores[0] == pytest.approx(scores[1])
    assert len(set(scores[0])) > 4
    assert "as PyRadiomics" not in (model / "report.html").read_text("utf-8")
    assert nodulekit("predict", cases, "--out", study / "features.csv") == 2


def test_no_output_holds_a_name_or_birth_date(tmp_path, capfd):
    phantom = make_phantom()
    slices = slices_of(phantom.scan)
    for each in slices:
        each.PatientName, each.PatientBirthDate, each.PatientID = "Quibble^Ada", "19470312", "MRN55"
    save(slices, tmp_path / "series")
    assert pydicom.dcmread(next((tmp_path / "series").iterdir())).PatientName == "Quibble^Ada"
    cases, out = write_cases(tmp_path / "cases.csv", phantom.box, {"a": "series"}), tmp_path / "out"
    assert nodulekit("extract", cases, "--out", out / "study") == 0
    assert nodulekit("predict", cases, "--out", out / "scores.csv", "--reports", out / "pages") == 0
    written = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    written += "".join(capfd.readouterr()).encode()
    assert not [text for text in (b"Quibble", b"19470312", b"MRN55") if text in written]
