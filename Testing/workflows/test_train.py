import json
from pathlib import Path

import numpy as np
import pytest

from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.evaluation.metrics import auc
from nodulekit.models.model import Model
from Testing.commands import nodulekit
from Testing.models.tables import risk_table, saved

pytestmark = pytest.mark.usefixtures("undrawn_figures")


def metrics_of(folder, name="metrics.json"):
    return json.loads((folder / name).read_text("utf-8"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("trained"), risk_table(80)
    table = table.with_columns(
        {
            "case_id": np.char.add("<b>", table.case_ids),
            "stage": np.where(table.numbers("long_axis_mm") < 10, "early", "later"),
            "note": np.full(80, "lives at 12 Elm Street"),
        }
    )
    assert nodulekit("train", saved(table, folder / "table.csv"), "--out", folder / "model") == 0
    return folder


def test_the_figures_are_those_of_the_saved_out_of_fold_scores(trained):
    rows = read_rows(trained / "model" / "cv_predictions.csv")
    labels = [row["label"] == "malignant" for row in rows]
    scores = [float(row["score"]) for row in rows]
    assert len(rows) == 80
    assert metrics_of(trained / "model")["auc"]["value"] == pytest.approx(auc(labels, scores))


def test_columns_beside_the_features_are_never_learned_from(trained):
    assert Model.load(trained / "model").needed_features == risk_table().names


def test_the_report_leads_with_early_scans_and_holds_no_path_or_carried_column(trained):
    page = (trained / "model" / "report.html").read_text("utf-8")
    assert page.index("Early scans") < page.index("All nodules")
    assert "&lt;b&gt;case" in page
    assert not [text for text in ("<b>case", "Elm Street", trained.name) if text in page]


def test_a_test_set_and_its_patients_change_nothing_that_is_learned(tmp_path):
    table = risk_table(80)
    table = table.with_columns({"part": np.where(np.arange(80) < 21, "test", "train")})
    for name in ("first", "second"):
        path = saved(table, tmp_path / "table.csv")
        assert nodulekit("train", path, "--out", tmp_path / name, "--test-where", "part=test") == 0
        # Row 21 is marked for training, but its patient also owns row 20.
        table.values[:22] *= 3
    first, second = (tmp_path / name / "model.json" for name in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()
    assert metrics_of(tmp_path / "first")["test"]["nodules"] == 21
    assert Model.load(first).nodules == 58


def test_without_patient_ids_training_stops_until_rows_are_called_patients(tmp_path, capsys):
    path = saved(risk_table(30).without_columns("patient_id"), tmp_path / "table.csv")
    assert nodulekit("train", path, "--out", tmp_path / "model") == 2
    assert "--rows-are-patients" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()
    assert nodulekit("train", path, "--out", tmp_path / "model", "--rows-are-patients") == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "lasso-svm", "--target", "rating"], "learns from labels alone"),
        (["--alpha", "0.1"], "a setting of --model lasso-svm"),
        (["--sensitivity", "95"], "such as 0.95"),
        (["--target", "site"], "site must hold numbers, not 'north';"),
        (["--model", "ffn"], "slice"),
        (["--model", "ffn", "--features", "rating"], "drop --features"),
        (["--drop-dependent"], "needs --batch"),
        (["--target", "Rating", "--batch", "site", "--covariates", "RATING"], "would leak"),
        (["--where", "label=benign"], "0 malignant patients"),
    ],
)
def test_choices_that_cannot_work_are_refused_with_their_cause(trained, options, cause, capsys):
    assert nodulekit("train", trained / "table.csv", "--out", trained / "refused", *options) == 2
    assert cause in capsys.readouterr().err


def test_a_validation_is_called_external_only_when_that_was_checked(trained, tmp_path):
    def kind_of(table, model):
        out = ["--out", tmp_path / "scores.csv", "--overwrite"]
        assert nodulekit("predict", table, "--model", model, *out) == 0
        return metrics_of(tmp_path, "scores.metrics.json")["evaluation"]

    new = saved(risk_table(20, seed=1), tmp_path / "new.csv")
    lone_model = tmp_path / "model.json"
    lone_model.write_bytes((trained / "model" / "model.json").read_bytes())
    assert kind_of(new, trained / "model") == "external"
    assert kind_of(trained / "table.csv", trained / "model") == "overlapping"
    assert kind_of(new, lone_model) == "unchecked"


def test_training_patients_are_recognized_under_spoilt_or_missing_ids(trained, tmp_path):
    def kind_of(table, model, *options):
        path = saved(table, tmp_path / "cohort.csv")
        assert (
            nodulekit(
                "predict",
                path,
                "--model",
                model,
                "--out",
                tmp_path / "s.csv",
                "--overwrite",
                *options,
            )
            == 0
        )
        return metrics_of(tmp_path, "s.metrics.json")["evaluation"]

    old = risk_table(12).with_columns({"case_id": [f"<b>case-0-{row}" for row in range(12)]})
    nameless, model = old.without_columns("patient_id"), trained / "model"
    shouted = old.with_columns({"patient_id": np.char.upper(old.patient_ids)})
    assert kind_of(shouted, model) == "overlapping"
    assert kind_of(nameless, model, "--rows-are-patients") == "overlapping"
    strangers = risk_table(12, seed=1)
    assert kind_of(strangers.without_columns("patient_id"), model, "--rows-are-patients") == (
        "unchecked"
    )
    assert kind_of(strangers.with_columns({"case_id": old.case_ids}), model) == "external"
    path = saved(nameless, tmp_path / "table.csv")
    assert nodulekit("train", path, "--rows-are-patients", "--out", tmp_path / "rows") == 0
    assert kind_of(old, tmp_path / "rows") == "overlapping"


def test_one_patient_under_two_spellings_is_refused(tmp_path, capsys):
    table = risk_table(20).with_columns({"patient_id": ["007", "7", *map(str, range(10, 28))]})
    assert (
        nodulekit("train", saved(table, tmp_path / "table.csv"), "--out", tmp_path / "model") == 2
    )
    assert "007 and 7" in capsys.readouterr().err


def test_a_fold_without_a_model_is_listed_without_the_tables_path(tmp_path):
    table = risk_table(40).with_columns({"patient_id": np.arange(40).astype(str)})
    table = table.with_columns({"rating": np.where(np.arange(40) == 0, "5", "3")})
    path = saved(table, tmp_path / "table.csv")
    assert nodulekit("train", path, "--target", "rating", "--out", tmp_path) == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "its fold gave no model" in page
    assert tmp_path.name not in page


def test_rows_that_taught_nothing_and_figures_that_say_little_are_named(tmp_path, capsys):
    table = risk_table(18)
    gaps = np.arange(18) < 3
    blanked = {name: np.where(gaps, "", table.column(name)) for name in ("rating", "long_axis_mm")}
    path = saved(table.with_columns(blanked), tmp_path / "table.csv")
    assert nodulekit("train", path, "--target", "rating", "--out", tmp_path) == 0
    assert Model.load(tmp_path).nodules == 15
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text("utf-8")):
        assert "scored but not learned: 3." in text
        assert "Size alone cannot be compared for 3 of 18" in text
        assert "1.000 to 1.000" not in text


def test_leave_one_out_on_noise_is_not_read_as_a_reversed_signal(tmp_path):
    table = risk_table(20, features=1, nodules_a_patient=1)
    table = table.with_columns({"label": np.tile(["0", "1"], 10)})
    table.values[:, 0] = np.arange(20) // 2
    path = saved(table, tmp_path / "table.csv")
    assert nodulekit("train", path, "--leave-one-out", "--out", tmp_path) == 0
    assert metrics_of(tmp_path)["auc"]["high"] >= 0.5


@pytest.mark.parametrize(
    ("command", "out", "cause"),
    [
        ("predict", "table.csv", "is one of the inputs"),
        ("predict", "model/model.json", "a name like scores.csv"),
        ("predict", "table.csv/scores.csv", "where a folder is needed"),
        ("train", "table.csv", "where a folder is needed"),
    ],
)
def test_no_input_is_written_over(trained, command, out, cause, capsys):
    before = {path: path.read_bytes() for path in trained.rglob("*.*")}
    model = trained / "model" if command == "predict" else "lasso-svm"
    assert nodulekit(command, trained / "table.csv", "--model", model, "--out", trained / out) == 2
    assert cause in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in trained.rglob("*.*")}


def test_an_old_validation_does_not_stay_beside_new_scores(trained, tmp_path):
    table, out = risk_table(12, seed=1), tmp_path / "out" / "scores.csv"
    for cohort, files in ((table, 4), (table.without_columns("label"), 2)):
        path = saved(cohort, tmp_path / "new.csv")
        assert (
            nodulekit("predict", path, "--model", trained / "model", "--out", out, "--overwrite")
            == 0
        )
        assert sum(map(Path.is_file, out.parent.glob("scores.*"))) == files
    assert not list(out.with_suffix(".figures").glob("*"))


def test_a_table_of_the_users_own_features_may_have_an_image_column(tmp_path):
    table = risk_table(20).with_columns({"image": np.full(20, "scan.nrrd")}).with_features([])
    path = saved(table, tmp_path / "table.csv")
    assert nodulekit("train", path, "--features", "rating", "--out", tmp_path) == 0
    assert nodulekit("predict", path, "--model", tmp_path, "--out", tmp_path / "scores.csv") == 0


def test_the_ready_model_says_why_it_cannot_score_a_pyradiomics_table(trained, tmp_path, capsys):
    assert nodulekit("predict", trained / "table.csv", "--out", tmp_path / "scores.csv") == 2
    assert "computes from scans" in capsys.readouterr().err


def test_a_model_from_a_foreign_table_scores_no_images(trained, tmp_path, capsys):
    cases = tmp_path / "cases.csv"
    cases.write_text("case_id,patient_id,image,mask\na,a,scan.nrrd,mask.nrrd\n", "utf-8")
    assert (
        nodulekit("predict", cases, "--model", trained / "model", "--out", tmp_path / "s.csv") == 2
    )
    assert "scores tables, not images" in capsys.readouterr().err


@pytest.mark.parametrize(("model", "expected"), [("lasso-svm", 0.93), ("kernel", 0.945)])
def test_real_pyradiomics_features_train_with_joined_labels(real_data, tmp_path, model, expected):
    lidc = real_data / "lidc"
    table = [lidc / "pyradiomics.csv", "--join", lidc / "cases.csv"]
    assert nodulekit("train", *table, "--model", model, "--out", tmp_path) == 0
    figures = metrics_of(tmp_path)
    assert figures["nodules"] == 448
    assert figures["auc"]["value"] == pytest.approx(expected, abs=0.015)
    assert figures["size_auc"]["value"] == pytest.approx(0.913, abs=0.01)


def test_guessed_patient_ids_are_counted_in_the_notes_and_the_report(tmp_path, capsys):
    table = risk_table(40, features=4)
    ids = [each + "-unconfirmed" * (row < 7) for row, each in enumerate(table.patient_ids.tolist())]
    guessed = table.with_columns({"patient_id": ids})
    assert nodulekit("train", saved(guessed, tmp_path / "t.csv"), "--out", tmp_path / "model") == 0
    for text in (capsys.readouterr().out, (tmp_path / "model/report.html").read_text("utf-8")):
        assert "7 of 40 nodules are unconfirmed" in text
