# ruff: noqa: F811 (tests take the imported fixture `host` as an argument)

import json
from dataclasses import replace

import numpy as np
import pytest

from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.commands.options.reading import read_options
from nodulekit.commands.registry import command_module
from nodulekit.models.model import Model
from nodulekit.scene.tables import rows_from_node
from Testing.host.fixtures import host  # noqa: F401
from Testing.host.host import cells_of
from Testing.NoduleHarmonize.sites import COUNT, command, results_in, saved, sites
from Testing.NoduleTrain import cohorts

pytestmark = pytest.mark.usefixtures("undrawn_figures")

QUICK_GRID = {
    "architecture": "1",
    "width": "6",
    "embedding": "none",
    "initializer": "xavier",
    "optimizer": "adam",
    "learning_rate": "0.01, 0,001",
    "epochs": "20",
}


@pytest.fixture
def panel(host):
    return host.open("NoduleTrain")


def run(host, panel, button):
    host.run_jobs_here()
    host.click(button)
    host.wait_for_job(panel)


def test_a_physician_gets_the_ready_models_score_with_one_click(host, panel, tmp_path):
    ui = panel.ui
    assert (ui.modelName.text, ui.scoreButton.enabled) == ("Ready model", False)
    assert "not a probability of cancer" in ui.modelAbout.text
    host.click(ui.drawButton)
    assert host.selected_modules[-1] == "NoduleRadiomics"
    host.open("NoduleTrain")

    nodule = cohorts.add_nodule(host.scene)
    host.wait_until(lambda: ui.scoreButton.enabled)
    assert not ui.scorePanel.visible
    host.click(ui.scoreButton)
    expected = cohorts.commands_row(tmp_path)
    assert ui.verdict.text == expected["prediction"].capitalize()
    score, low, high = (float(expected[name]) for name in ("score", "score_low", "score_high"))
    assert ui.scoreDetails.text.startswith(
        f"Score {Model.load().shown(score)}; higher suspicion starts at"
    )
    spread = " to ".join(dict.fromkeys(map(Model.load().shown, (low, high))))
    assert f"different outlines give {spread}." in ui.scoreDetails.text
    assert expected["reasons"].partition("; ")[0] in ui.scoreDetails.text

    host.answers.append(tmp_path / "nodule.html")
    host.click(ui.noduleReportButton)
    assert host.opened == [str(tmp_path / "nodule.html")]
    assert Model.load().shown(score) in (tmp_path / "nodule.html").read_text(encoding="utf-8")

    shown = ui.scoreDetails.text
    assert host.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    nodule.roi.SetCenter(np.add(nodule.roi.GetCenter(), 1))
    host.wait_until(lambda: not ui.scorePanel.visible, seconds=20)
    host.scene.Clear(0)
    assert not ui.scoreButton.enabled
    assert host.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert (ui.scorePanel.visible, ui.scoreDetails.text) == (True, shown)
    host.scene.RemoveNode(panel.logic.currentNodule().volume)
    host.wait_until(lambda: not (ui.scorePanel.visible or ui.scoreButton.enabled), seconds=20)


def test_outside_the_models_range_a_statement_takes_the_predictions_place(host, panel, tmp_path):
    ui, ready = panel.ui, Model.load()
    replace(ready, range=replace(ready.range, size_mm=(40, 60))).save(tmp_path / "large.json")
    cohorts.add_nodule(host.scene)
    host.answers.append(tmp_path / "large.json")
    host.click(ui.loadModelButton)
    host.click(ui.scoreButton)
    assert (ui.verdict.text, ui.scoreDetails.visible) == ("No prediction", False)
    assert "the model was trained on 40 to 60 mm" in ui.scoreWarning.text

    (tmp_path / "large.json").unlink()
    host.open("NoduleTrain")
    assert "is not there" in ui.scoreHint.text
    assert not ui.scorePanel.visible
    host.click(ui.readyModelButton)
    assert ui.scoreButton.enabled


def test_a_box_on_air_gives_a_sentence_and_no_score(host, panel):
    nodule = cohorts.add_nodule(host.scene)
    nodule.roi.SetCenter(np.add(nodule.roi.GetCenter(), 500))
    host.click(host.open("NoduleTrain").ui.scoreButton)
    assert "outside the scan" in host.take_error()
    assert not panel.ui.scorePanel.visible


def test_a_case_list_is_scored_in_a_child_process_as_by_the_command(host, panel, tmp_path):
    ui = panel.ui
    host.answers.append([cohorts.first_case()[0]])
    host.click(panel.predicting.tables.ui.addFileButton)
    ui.scoresPath.currentPath, ui.reportsCheck.checked = str(tmp_path / "out"), True
    host.click(ui.cohortButton)
    host.wait_for_job(panel)
    expected = cohorts.commands_row(tmp_path)
    assert rows_from_node(panel.logic.scoresTable()) == [list(expected), list(expected.values())]
    assert ui.cohortCounts.text == f"Many nodules: 1 {expected['prediction']} (Ready model)"
    assert len(list((tmp_path / "out" / "nodules").glob("*.html"))) == 1


def test_training_gives_the_commands_figures_and_survives_reopening(host, panel, tmp_path):
    ui, table = panel.ui, saved(sites(), tmp_path / "table")
    panel.train_on(table)
    ui.harmonizeCheck.checked = True
    host.choose(panel.training.tables.ui.whereCombo, "kvp=120")
    run(host, panel, ui.trainButton)
    command("train", table, "--where=kvp=120", "--batch=manufacturer", "--out", tmp_path / "c")
    for name in ("metrics.json", "model.json"):
        assert (tmp_path / "table-model" / name).read_text("utf-8") == (
            tmp_path / "c" / name
        ).read_text("utf-8")
    auc = json.loads((tmp_path / "c" / "metrics.json").read_bytes())["auc"]
    shown = cells_of(ui.figureGrid)
    cell = "{value:.2f}\n{low:.2f}\N{EN DASH}{high:.2f}".format(**auc)
    assert shown[1][:2] == ["All nodules\n(48)", cell]
    assert "ROC" in results_in(host.scene)

    options = panel.training.options()
    assert host.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    host.scene.Clear(0)
    assert not ui.resultSection.visible
    assert host.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert (cells_of(ui.figureGrid), panel.training.options()) == (shown, options)
    assert panel.training.tables.ui.summary.text.startswith("48 nodules")
    host.scene.RemoveNode(host.scene.GetFirstNodeByName("ROC"))
    host.click(ui.rocButton)
    assert results_in(host.scene).count("Model") == 1

    host.click(ui.useModelButton)
    assert ui.modelName.text == "table-model/model.json"
    assert "scores only tables" in ui.scoreHint.text

    panel.train_on(table)
    host.choose(ui.testCombo, "kvp=120")
    run(host, panel, ui.trainButton)
    assert host.take_error().startswith("Training failed: “Test set” leaves")
    assert not any([ui.resultSection.visible, results_in(host.scene)])


def test_the_searchs_winner_asks_for_a_missing_value_and_shows_each_slices_vote(
    host, panel, tmp_path
):
    ui, tab = panel.ui, panel.training
    panel.train_on(cohorts.study())
    host.choose(ui.taskCombo, "search")
    assert ui.gridSection.title == "Grid: 15,552 settings"
    for axis, text in QUICK_GRID.items():
        tab.grid_edits[axis].text = text
    assert ui.gridSection.title == "Grid: 2 settings"
    host.choose(ui.foldsCombo, "3")
    ui.outPath.currentPath, ui.harmonizeCheck.checked = str(tmp_path / "search"), True
    tab.protocols.set_ticked(["kvp"])
    run(host, panel, ui.trainButton)
    assert ui.figureTitle.text.startswith("Nested cross-validation")
    assert "The winner has architecture 1" in ui.trainNotes.text
    host.click(ui.rankingButton)
    assert host.scene.GetFirstNodeByName("Search ranking").GetNumberOfRows() == 2

    cohorts.add_nodule(host.scene)
    host.click(ui.useModelButton)
    assert "synthetic" in ui.modelAbout.text
    host.click(ui.scoreButton)
    assert (ui.verdict.text, ui.neededLabel.text) == ("No prediction", "Tube voltage:")
    host.choose(ui.neededCombo, "120")
    host.click(ui.neededButton)
    score = panel.logic.currentScore()
    expected = cohorts.commands_row(tmp_path, "--model", tmp_path / "search")
    assert score.score == float(expected["score"])
    votes = [row[2] == "malignant" for row in cells_of(ui.voteGrid)]
    assert np.mean(votes) == pytest.approx(score.score, abs=1e-6)

    view = host.scene.AddNewNodeByClass("vtkMRMLSliceNode")
    host.click_cell(ui.voteGrid, 0)
    assert view.GetSliceOffset() == pytest.approx(score.votes[0][0])


def test_the_augmentation_study_shows_every_arm_and_offers_each_modes_model(host, panel, tmp_path):
    ui = panel.ui
    panel.train_on(saved(sites(), tmp_path / "table"))
    host.choose(ui.taskCombo, "study")
    host.choose(ui.foldsCombo, "3")
    ui.repeatsSpin.value = 1
    run(host, panel, ui.trainButton)
    rows = read_rows(tmp_path / "table-augmentation" / "summary.csv")
    aucs = {r["arm"].capitalize(): f"{float(r['mean']):.2f}" for r in rows if r["metric"] == "auc"}
    assert {row[0]: row[1][:4] for row in cells_of(ui.figureGrid)} == aucs
    assert panel.logic.plotRoc().GetNumberOfPlotSeriesNodes() == len(aucs) == 6
    assert f"separate {aucs['Separate']}" in ui.headline.text
    host.choose(ui.trainedCombo, str(tmp_path / "table-augmentation" / "model-separate.json"))
    host.click(ui.useModelButton)
    assert panel.logic.model().settings.harmonization.mode == "separate"


def test_every_task_method_and_model_gives_options_that_its_command_takes(host, panel):
    ui, seen = panel.ui, set()
    panel.train_on(cohorts.study())
    for task in ("train", "search", "study"):
        host.choose(ui.taskCombo, task)
        for method in map(ui.methodCombo.itemData, range(ui.methodCombo.count)):
            host.choose(ui.methodCombo, method)
            for family in map(ui.familyCombo.itemData, range(ui.familyCombo.count)):
                host.choose(ui.familyCombo, family)
                given = {"tables": "table", "out": "o", **panel.training.options()}
                module = command_module(task)
                settings = module.settings_of(read_options(module.OPTIONS, given))
                if task == "train":
                    assert (settings.model, settings.preset) == (
                        panel.training.family,
                        method or None,
                    )
                if task == "search":
                    assert settings.exhaustive == bool(method)
                seen.add((task, method))
    assert len(seen) == 7


@pytest.mark.parametrize(
    ("columns", "task", "hint"),
    [
        ({"label": np.full(COUNT, "benign")}, "train", "needs both benign and malignant"),
        ({"patient_id": None}, "train", "tick “Each row is a different patient”"),
        ({"stage": None}, "study", "needs early and later scans"),
        ({"kvp": None, "manufacturer": None, "contrast": None}, "study", "No two protocols"),
        ({}, "search", "which only a study holds"),
    ],
)
def test_a_disabled_button_says_what_is_missing(host, panel, tmp_path, columns, task, hint):
    panel.train_on(saved(sites(**columns), tmp_path / "table"))
    host.choose(panel.ui.taskCombo, task)
    assert not panel.ui.trainButton.enabled
    assert hint in panel.ui.trainHint.text
    if "patient_id" in columns:
        host.click(panel.training.tables.ui.patientsCheck)
        assert panel.ui.trainButton.enabled


@pytest.mark.parametrize(
    ("axis", "text", "values"),
    [
        ("width", "6,7", ["6", "7"]),
        ("embedding", "none,t-test", ["none", "t-test"]),
        ("learning_rate", "0.01,0.001", ["0.01", "0.001"]),
        ("learning_rate", "0,01, 0,001", ["0.01", "0.001"]),
        ("learning_rate", "0.01; 0,001", ["0.01", "0.001"]),
    ],
)
def test_a_grid_is_read_as_people_type_lists(host, panel, axis, text, values):
    host.choose(panel.ui.taskCombo, "search")
    panel.training.grid_edits[axis].text = text
    assert panel.training.options()[axis] == values


def test_a_cancelled_job_leaves_no_result(host, panel, tmp_path):
    panel.train_on(saved(sites(), tmp_path / "table"))
    host.click(panel.ui.trainButton)
    host.click(panel.jobs.cancel_button)
    assert panel.jobs.message.text == "Training: cancelled."
    assert not any([panel.jobs.running, panel.logic.trainingResult(), results_in(host.scene)])


def test_a_file_in_the_way_is_replaced_only_after_a_yes(host, panel, tmp_path):
    panel.train_on(saved(sites(), tmp_path / "table"))
    panel.ui.outPath.currentPath, model = str(tmp_path), tmp_path / "model.json"
    model.write_text("mine")
    host.answers.append(False)
    run(host, panel, panel.ui.trainButton)
    assert host.questions[-1].endswith("exists, and this run did not write it. Replace it?")
    assert (model.read_text(), panel.logic.trainingResult()) == ("mine", None)
    for seed in (0, 1):
        panel.ui.seedSpin.value = seed
        host.answers.append(True)
        run(host, panel, panel.ui.trainButton)
        assert Model.load(model).settings.seed == seed
    assert "holds earlier results" in host.questions[-1]
