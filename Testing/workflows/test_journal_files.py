"""The figures, tables, Methods and provenance that a result holds for a paper."""

import hashlib
import json
import shlex
import string
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import auc

import nodulekit as api
from nodulekit.cli.main import main
from nodulekit.cohort.tables.csv_files import read_rows
from Testing.commands import nodulekit
from Testing.models.tables import clinical_table, saved

ODD = "-$(a) 'b' <i>"
OPTIONS = (
    *("--clinical", "age", "sex", "--describe", "note", "ward", "--prevalence", 0.05, "--folds", 3),
    *("--where", "age>=52", "--test-where", f"ward={ODD}", "--seed", 7),
)


def cohort():
    """Rows 0 to 4 have no label, and rows 5 and 6 are one patient on both sides of the split."""
    table = clinical_table(90, features=3)
    columns = {name: cells.astype(object) for name, cells in table.columns.items()}
    columns["label"][:5], columns["age"][:7] = "", "60"
    columns["patient_id"][5] = columns["patient_id"][6]
    columns["ward"] = np.where(np.arange(90) % 3 == 0, ODD, "East")
    columns["note"] = np.array(["Seen"] * 89 + ["Zymurgy"])
    columns["age"][89] = "60"
    return replace(table, columns={name: cells.astype(str) for name, cells in columns.items()})


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Doe Jane")
    assert (
        nodulekit("train", saved(cohort(), folder / "t.csv"), *OPTIONS, "--out", folder / "m") == 0
    )
    return folder


def stored(path):
    return json.loads(path.read_text("utf-8"))


def repeat(record, monkeypatch, **paths):
    """Run the stored command where its record lies, with the variables set as a shell would."""
    monkeypatch.chdir(record.parent)
    words = shlex.split(stored(record)["command"])[1:]
    assert main([str(paths.get(word[1:], word)) if word[0] == "$" else word for word in words]) == 0


def test_each_figure_is_there_as_svg_png_and_numbers_at_column_width(trained):
    for name in ("roc", "calibration", "decision_curve", "predictive_values"):
        for stem in (trained / "m/figures" / each for each in (name, f"test_{name}", "flow")):
            picture = Image.open(stem.with_suffix(".png"))
            assert (picture.width, round(picture.info["dpi"][0])) == (1005, 300)
            assert ElementTree.parse(stem.with_suffix(".svg")).getroot().get("width") == "241.2pt"
            assert len(read_rows(stem.with_suffix(".csv"))) > 1


def test_the_numbers_of_the_figures_are_those_of_the_metrics(trained):
    metrics = stored(trained / "m/metrics.json")
    for prefix, figures in (("", metrics), ("test_", metrics["test"])):
        curve = pd.read_csv(trained / f"m/figures/{prefix}roc.csv").query("curve == 'Combined'")
        area = auc(curve.false_positive_rate, curve.sensitivity)
        assert area == pytest.approx(figures["auc"]["value"])
        values = pd.read_csv(trained / f"m/figures/{prefix}predictive_values.csv", index_col=0)
        found, alarms = figures["sensitivity"]["value"], 1 - figures["specificity"]["value"]
        assert values.ppv[0.05] == pytest.approx(found / (found + 19 * alarms))
        assert values.ppv[0.05] == pytest.approx(figures["ppv"]["value"])
        slope = figures["calibration"]["slope"]["value"]
        svg = (trained / f"m/figures/{prefix}calibration.svg").read_text("utf-8")
        assert f"Slope {slope:.2f}" in svg


def test_the_flow_accounts_for_every_nodule(trained):
    flow = {row["step"]: int(row["nodules"]) for row in read_rows(trained / "m/figures/flow.csv")}
    young = int((cohort().numbers("age") < 52).sum())
    assert flow == {
        "Nodules considered": 90,
        "Excluded: Outside the filter age>=52": young,
        "Excluded: No label": 5,
        "Excluded: Its patient is in the test set": 1,
        "Included": 84 - young,
        "Training set": len(read_rows(trained / "m/cv_predictions.csv")),
        "Test set": len(read_rows(trained / "m/test_predictions.csv")),
    }
    assert flow["Training set"] + flow["Test set"] == flow["Included"]


def test_table_one_equals_pandas_and_shows_no_rare_word(trained):
    rows = {row.pop("Variable"): row for row in read_rows(trained / "m/figures/table1.csv")}
    frame = pd.read_csv(trained / "t.csv").set_index("case_id")
    for name, file in (("Training", "cv"), ("Test", "test")):
        own = frame.loc[pd.read_csv(trained / f"m/{file}_predictions.csv").case_id]
        for label, group in own.groupby("label"):
            column, women = f"{name}, {label}", group.sex.str.lower().str[0] == "f"
            ages = "{:.3g} ({:.3g} to {:.3g})".format(*group.age.quantile([0.5, 0.25, 0.75]))
            assert rows["age: median (quartiles)"][column] == ages
            assert rows["sex: female"][column] == f"{women.sum()} ({women.mean():.0%})"
    assert {f"ward: {ODD}", "note: Seen", "note: other", "smoking: never"} <= set(rows)
    for path in filter(Path.is_file, (trained / "m").rglob("*")):
        assert not any(text in path.read_bytes() for text in (b"Zymurgy", b"Doe Jane")), path
    assert "<i>" not in (trained / "m/report.html").read_text("utf-8")


def test_every_item_of_the_checklists_is_there_once_and_claims_only_what_ran(trained):
    rows = read_rows(trained / "m/figures/checklists.csv")
    parts = {3: 3, 5: 2, 6: 3, 8: 3, 9: 3, 12: 7, 18: 6, 20: 3, 23: 2, 27: 3}
    letters = {item: string.ascii_lowercase[: parts.get(item, 0)] or [""] for item in range(1, 28)}
    assert [(row["checklist"], row["item"]) for row in rows] == [
        *(("CLEAR", str(item)) for item in range(1, 59)),
        *(("METRICS", str(item)) for item in range(1, 31)),
        *(("TRIPOD+AI", f"{item}{letter}") for item in letters for letter in letters[item]),
    ]
    status = {row["item"]: row["status"] for row in rows if row["checklist"] == "METRICS"}
    # No ICC, harmonization or external test ran, and the table does not say how it was made.
    assert {status[item] for item in ("3", "8", "13", "14", "19", "27")} == {"open"}
    assert {status[item] for item in ("18", "22", "24", "26")} == {"reported"}
    page = (trained / "m/report.html").read_text("utf-8")
    assert "The clinical variables were age, sex" in page
    assert not any(word in page for word in ("ICC(2,1)", "ComBat", "torch", "columns were age"))


@pytest.mark.usefixtures("undrawn_figures")
class TestProvenance:
    def test_the_stored_command_repeats_the_result(self, trained, monkeypatch):
        record = stored(trained / "m/provenance.json")
        digest = hashlib.sha256((trained / "t.csv").read_bytes()).hexdigest()
        assert record["inputs"] == {"TABLE": {"file": digest}}
        assert [each["condition"] for each in record["filters"]] == ["age>=52"]
        assert record["test_set"]["condition"] == f"ward={ODD}"
        assert shlex.quote(f"ward={ODD}") in record["command"]
        assert record["versions"]["numpy"] == np.__version__
        repeat(trained / "m/provenance.json", monkeypatch, TABLE=trained / "t.csv")
        for name in ("model.json", "metrics.json", "provenance.json", "figures/table1.csv"):
            assert Path(name).read_bytes() == Path("repeated", name).read_bytes()

    @pytest.mark.filterwarnings("ignore::UserWarning")
    def test_a_call_with_dataframes_can_be_repeated_without_them(self, trained, monkeypatch):
        frame, out = pd.read_csv(trained / "t.csv"), trained / "python"
        frame["Nachname"] = frame["Patient"] = [f"Zymurgy {row}" for row in frame.index]
        sheet = frame[["case_id"]].assign(bmi=frame.pop("age") / 2)
        frame = frame.drop(columns="note")
        model = api.train(frame, out, join=sheet, clinical="bmi", where={"site": "north"}).model
        api.predict(frame, model, out / "scores.csv", join=sheet)
        api.compare(out / "scores.csv", frame.assign(score=frame.risk), out=out / "compared")
        repeat(out / "compared/provenance.json", monkeypatch, RESULT_1=out / "scores.csv")
        assert Path("auc.csv").read_bytes() == Path("repeated/auc.csv").read_bytes()
        repeat(out / "provenance.json", monkeypatch)
        repeat(out / "scores.provenance.json", monkeypatch)
        assert Path("model.json").read_bytes() == Path("repeated/model.json").read_bytes()
        assert Path("scores.csv").read_bytes() == Path("repeated.csv").read_bytes()
        assert not any(b"Zymurgy" in p.read_bytes() for p in out.rglob("*") if p.is_file())

    def test_figures_are_replaced_only_if_asked_and_none_outlives_its_model(self, trained, capsys):
        out, table = trained / "again", trained / "t.csv"
        first = ("train", table, "--folds", 2, "--test-where", "site=north", "--out", out)
        assert nodulekit(*first) == 0
        assert nodulekit(*first, "--prevalence", 0.1) == 2
        (out / "figures/roc.svg").write_text("edited", "utf-8")
        (out / "figures/mine.svg").write_text("mine", "utf-8")
        assert nodulekit(*first) == 2
        assert "roc.svg was changed" in capsys.readouterr().err
        assert nodulekit("train", table, "--folds", 2, "--out", out, "--overwrite") == 0
        assert not list(out.glob("figures/test_*"))
        assert (out / "figures/mine.svg").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--prevalence", 5), "such as 0.05"),
        (("--describe", "agee"), "no column agee"),
        (("--describe", "patient_id"), "identifies a case"),
    ],
)
def test_bad_report_options_are_refused_before_anything_is_written(trained, capsys, words, cause):
    for command, out in (("train", "bad"), ("predict", "bad/scores.csv")):
        model = ("--model", trained / "m") if command == "predict" else ()
        assert nodulekit(command, trained / "t.csv", *model, *words, "--out", trained / out) == 2
        assert cause in capsys.readouterr().err
    assert not (trained / "bad").exists()
