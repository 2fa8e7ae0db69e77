"""Docs/nodule-train.md by mouse: robustness, clinical variables, a comparison, and a score."""

from pathlib import Path

import qt

from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.tables.csv_files import read_rows, write_rows
from nodulekit.commands.registry import run_command
from nodulekit.phantoms.cohort import write_cohort
from Testing.desktop.looks import check_in_view

NODULES = 24


def from_a_study_to_a_comparison(user):
    cases, study = write_cohort(user.folder / "cohort", NODULES), user.folder / "study"
    run_command("extract", {"cases": cases, "out": study, "jobs": 1})
    panel = user.go_to("NoduleTrain")
    ui = panel.ui

    def look(name):
        user.photograph(user.folder / f"{name}.png")
        check_in_view(user, panel)

    def run(button, name):
        user.click(button)
        look(f"{name}-running")
        user.wait_for_job(panel)
        assert not user.errors
        look(name)

    user.open_tab(ui.robustnessTab, ui.tabs)
    user.click(panel.measuring.tables.ui.addStudyButton, study)
    run(ui.robustnessButton, "robustness")
    assert "have an ICC of 0.75 or more" in ui.robustnessHeadline.text
    user.click(ui.useIccButton)

    user.pick(ui.familyCombo, "logistic")
    user.unfold(ui.clinicalSection)
    for row in (0, 1):
        cell = ui.clinicalGrid.visualItemRect(ui.clinicalGrid.item(row, 0))
        user.click(ui.clinicalGrid.viewport(), at=qt.QPoint(cell.left() + 9, cell.center().y()))
    user.unfold(ui.advancedSection)
    user.type(ui.prevalenceSpin, "5")
    user.reach(ui.clinicalGrid)
    look("choices")
    options = panel.training.options()
    assert [options[name] for name in ("clinical", "min_icc", "prevalence")] == [
        ["age", "sex"],
        0.8,
        0.05,
    ]
    run(ui.trainButton, "training")
    assert ui.partsGrid.rowCount == 5
    assert ui.balancedLabel.visible
    user.click(ui.picturesButton)
    assert Path(user.opened[-1], "roc.svg").is_file()

    rows = [(row["case_id"], row["age"]) for row in read_rows(cases)]
    write_rows(other := user.folder / "age alone.csv", ("case_id", "score"), rows)
    user.click(ui.toCompareButton)
    user.click(panel.comparing.tables.ui.addFileButton, other)
    run(ui.compareButton, "comparison")
    assert ui.compareHeadline.text.startswith("study-model minus age alone")

    user.open_tab(ui.trainTab, ui.tabs)
    user.click(ui.useModelButton)
    user.go_to("NoduleRadiomics")
    first = read_cases(cases)[0]
    user.load(first.image)
    user.point_at(first.box.center_mm)
    user.go_to("NoduleTrain")
    user.type(panel.predicting.facts.fields["age"], "71")
    user.pick(panel.predicting.facts.fields["sex"], "male")
    user.click(ui.scoreButton)
    look("score")
    assert panel.logic.currentScore().score is not None
    assert panel.logic.currentNodule().state.columns["age"] == "71"
    user.click(panel.predicting.tables.ui.addStudyButton, study)
    user.click(ui.trustCheck, at=qt.QPoint(8, 8))
    run(ui.cohortButton, "scores")
    assert sum(panel.logic.predictionResult().counts.values()) == NODULES
