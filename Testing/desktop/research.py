"""Docs/nodule-harmonize.md and Docs/nodule-train.md by mouse, on the files of `cohorts`."""

import shutil
import subprocess
from pathlib import Path

import qt
import slicer

from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.tables.csv_files import read_rows
from Testing.desktop.looks import check_in_view
from Testing.desktop.tutorial import real_cases

TINY_GRID = {"architecture": "1", "width": "6 7", "embedding": "none", "initializer": "xavier"}
TINY_GRID |= {"optimizer": "adam", "learning_rate": "0.01", "epochs": "30"}


def both_pages(user, is_real, is_short):
    user.type_path(user.ui.studyFolder, user.folder / "study")
    harmonizing = Harmonizing(user, "NoduleHarmonize")
    harmonizing.add_nodules()
    harmonizing.fit()
    harmonizing.apply()
    training = Training(user, "NoduleTrain")
    training.cancel_and_train()
    training.score_with_the_ready_model(is_real)
    if not is_short:
        training.measure_robustness()
        training.combine()
        training.compare()
        training.score_with_facts()
        training.score_many()
        training.reopen_the_scene()
        training.search()
        training.study()
        training.vouch_for_a_table()
        training.quit_during_a_job()
    assert not user.errors


class Reader:
    """Somebody who follows one module's page."""

    def __init__(self, user, module):
        self.user, self.folder, self.panel = user, user.folder, user.go_to(module)
        self.ui, self.logic = self.panel.ui, self.panel.logic
        self.cases = read_cases(self.folder / "cases.csv")

    def look(self, name):
        self.user.photograph(self.folder / f"{name}.png")
        check_in_view(self.user, self.panel)

    def run(self, button, name, *answers):
        self.user.click(button, *answers)
        check_in_view(self.user, self.panel)
        self.user.wait_for_job(self.panel)
        assert not self.user.errors, self.user.errors
        self.look(name)

    def opened_by(self, button):
        self.user.click(button)
        return Path(self.user.opened.pop()).relative_to(self.folder).as_posix()

    def table_from(self, button):
        self.user.click(button)
        view = slicer.app.layoutManager().tableWidget(0).tableView()
        assert view.visible
        return view.mrmlTableNode()

    def chart_from(self, button):
        self.user.click(button)
        view = slicer.app.layoutManager().plotWidget(0).plotView()
        assert view.visible
        chart = view.chart()
        return [chart.GetPlot(index).GetLabel() for index in range(chart.GetNumberOfPlots())]

    def tick(self, check):
        self.user.click(check, at=qt.QPoint(8, check.height // 2))

    def tick_row(self, grid, text):
        [item] = [each for each in grid.findItems(text, qt.Qt.MatchExactly) if not each.column()]
        cell = grid.visualItemRect(item)
        self.user.click(grid.viewport(), at=qt.QPoint(cell.left() + 9, cell.center().y()))

    def type_path(self, field, name):
        self.user.type(field, str(self.folder / name))
        self.user.press("tab")
        if qt.QApplication.activePopupWidget():
            self.user.press("esc")


class Harmonizing(Reader):
    def add_nodules(self):
        user, tables, count = self.user, self.panel.tables.ui, f"{len(self.cases)} nodules"
        assert tables.summary.text.startswith(count)
        self.look("harmonize-start")
        node = slicer.util.loadTable(str(self.folder / "study" / "features.csv"))
        for add in (
            lambda: user.choose_row(tables.tableSelector.findChild("QComboBox"), 1),
            lambda: user.click(tables.addFileButton, self.folder / "study" / "features.csv"),
            lambda: user.click(tables.addStudyButton, self.folder / "study"),
        ):
            user.click(tables.removeButton)
            assert self.ui.harmonizeHint.text.startswith("Add a study")
            add()
            assert tables.summary.text.startswith(count), self.ui.harmonizeHint.text
        user.scene.RemoveNode(node)

    def fit(self):
        user, ui, protocols = self.user, self.ui, self.panel.protocols.ui
        self.tick_row(protocols.protocolGrid, "Contrast")
        assert ui.harmonizeHint.text.startswith("Contrast is unknown")
        self.look("harmonize-unknown")
        for undoes in (True, False):
            user.pick(protocols.fillValueCombo, "no")
            user.click(protocols.fillButton)
            if undoes:
                user.click(protocols.undoButton)
            assert ui.harmonizeButton.enabled != undoes
        self.run(ui.harmonizeButton, "harmonized")
        assert ui.headline.text.startswith("Harmonizing")
        user.choose_row(ui.featureCombo, 1)
        assert {name.split(", ")[-1] for name in self.chart_from(ui.featureButton)} == {
            "before",
            "after",
        }
        self.look("harmonized-feature")
        assert self.chart_from(ui.overviewButton) == ["Before", "After"]
        assert self.table_from(ui.tableButton).GetNumberOfRows() == len(self.cases)
        self.look("harmonized-table")
        assert self.opened_by(ui.reportButton) == "study-harmonized/report.html"
        assert self.opened_by(ui.folderButton) == "study-harmonized"
        user.click(ui.saveButton, self.folder / "saved.json")

    def apply(self):
        self.run(self.ui.applyButton, "applied", self.folder / "saved.json")
        fitted, applied = (self.folder / f"study-harmonized{end}" for end in ("", "-2"))
        assert read_rows(applied / "features.csv") == read_rows(fitted / "features.csv")
        self.user.click(self.ui.trainButton)
        assert self.user.module == "NoduleTrain"


class Training(Reader):
    def cancel_and_train(self):
        """On the harmonized table, with its filled-in values."""
        user, ui = self.user, self.ui
        assert ui.harmonizedNote.visible
        self.look("train-start")
        user.click(ui.trainButton)
        find_job = ["pgrep", "-f", self.panel.jobs._child._folder.name]
        assert subprocess.run(find_job, capture_output=True).stdout
        user.click(self.panel.jobs.cancel_button)
        assert self.panel.jobs.text == "Training: cancelled."
        assert not subprocess.run(find_job, capture_output=True).stdout
        self.look("cancelled")
        self.run(ui.trainButton, "trained")
        assert self.chart_from(ui.rocButton) == ["Model", "Size alone"]
        assert self.table_from(ui.figuresButton).GetNumberOfRows() > 4
        self.look("trained-table")
        assert self.opened_by(ui.reportButton) == f"{self.opened_by(ui.folderButton)}/report.html"
        assert (self.folder / self.opened_by(ui.picturesButton) / "roc.svg").is_file()
        user.click(ui.toCompareButton)

    def measure_robustness(self):
        """Between two readers' studies if there are two, or else by perturbing."""
        user, ui = self.user, self.ui
        user.open_tab(ui.robustnessTab, ui.tabs)
        if (second := self.folder / "second").exists():
            user.click(self.panel.measuring.tables.ui.addStudyButton, second)
        else:
            user.unfold(ui.robustnessAdvanced)
            user.type(ui.copiesSpin, "1")
        self.run(ui.robustnessButton, "robustness")
        assert "have an ICC of 0.75 or more" in ui.robustnessHeadline.text
        assert self.table_from(ui.robustnessTableButton).GetNumberOfRows() > 100
        assert self.opened_by(ui.robustnessReportButton) == "study-robustness/report.html"
        assert self.opened_by(ui.robustnessFiguresButton) == "study-robustness/figures"
        user.click(ui.useIccButton)

    def combine(self):
        user, ui, tables = self.user, self.ui, self.panel.training.tables.ui
        user.click(tables.removeButton)
        user.click(tables.addStudyButton, self.folder / "study")
        user.unfold(tables.readingSection)
        self.type_path(tables.joinPath, "facts.csv")
        user.pick(ui.familyCombo, "logistic")
        user.unfold(ui.clinicalSection)
        for name in ("age", "sex"):
            self.tick_row(ui.clinicalGrid, name)
        self.tick(ui.harmonizeCheck)
        user.reach(self.panel.training.protocols.ui.modeCombo)
        self.look("train-choices")
        user.unfold(ui.advancedSection)
        user.type(ui.prevalenceSpin, "5")
        user.pick(ui.foldsCombo, "3")
        user.pick(ui.testCombo, "contrast=yes")
        self.look("train-advanced")
        self.run(ui.trainButton, "combined")
        command = (self.folder / "study-model" / "provenance.json").read_text("utf-8")
        for words in ("--clinical age sex", "--min-icc 0.8", "--prevalence 0.05", "--batch "):
            assert words in command
        assert "Nomogram" in (self.folder / "study-model" / "report.html").read_text("utf-8")
        assert (ui.partsGrid.rowCount, ui.balancedLabel.visible) == (5, True)
        assert ui.headline.text.startswith("Held-out test set")
        user.pick(ui.testCombo, "")

    def compare(self):
        user, ui = self.user, self.ui
        user.open_tab(ui.compareTab, ui.tabs)
        user.click(self.panel.comparing.tables.ui.addFileButton, self.folder / "age.csv")
        self.run(ui.compareButton, "compared")
        assert "-model minus age" in ui.compareHeadline.text
        assert self.table_from(ui.compareTableButton).GetNumberOfRows() == 3
        assert self.chart_from(ui.compareRocButton)[1:] == ["age", "Size alone"]
        assert self.opened_by(ui.compareReportButton).endswith("-compare/report.html")
        assert self.opened_by(ui.compareFiguresButton).endswith("-compare/figures")

    def score_with_the_ready_model(self, is_real):
        user, ui = self.user, self.ui
        user.open_tab(ui.predictTab, ui.tabs)
        self.look("predict-start")
        user.click(ui.drawButton)
        case = real_cases("0012_R_4")[0] if is_real else self.cases[1]
        (user.load_dicom if is_real else user.load)(case.image)
        user.point_at(case.box.center_mm)
        user.go_to("NoduleTrain")
        user.click(ui.scoreButton)
        assert ui.verdict.text.endswith("suspicion")
        self.look("score-ready")
        user.click(ui.noduleReportButton, report := self.folder / "nodule.html")
        user.wait_until(lambda: user.opened == [str(report)])

    def score_with_facts(self):
        user, ui, logic = self.user, self.ui, self.logic
        user.open_tab(ui.predictTab, ui.tabs)
        assert ui.verdict.visible
        user.click(ui.loadModelButton, self.folder / "study-model" / "model.json")
        assert not ui.verdict.visible
        fields = self.panel.predicting.facts.fields
        user.click(ui.scoreButton)
        self.look("score-unknown")
        user.type(fields["age"], "71")
        assert not ui.verdict.visible
        user.pick(fields["sex"], "male")
        user.click(ui.scoreButton)
        while ui.neededPanel.visible:
            self.look("score-needed")
            user.choose_row(ui.neededCombo, 1)
            user.click(ui.neededButton)
        self.look("score-facts")
        assert logic.currentScore().score is not None
        assert logic.currentNodule().state.columns["age"] == "71"

    def score_many(self):
        user, ui, tables = self.user, self.ui, self.panel.predicting.tables.ui
        user.unfold(tables.readingSection)
        self.type_path(tables.joinPath, "facts.csv")
        self.run(ui.cohortButton, "scores")
        counts = self.logic.predictionResult().counts
        assert counts["malignant"] + counts["benign"] > len(self.cases) / 2
        assert self.table_from(ui.scoresButton).GetNumberOfRows() == len(self.cases)
        assert self.opened_by(ui.scoresFolderButton) == "study-scores"
        assert self.opened_by(ui.validationButton).endswith(".html")

    def reopen_the_scene(self):
        user, ui = self.user, self.ui

        def shown():
            user.go_to("NoduleTrain")
            texts = []
            for tab, label in (
                (ui.robustnessTab, ui.robustnessHeadline),
                (ui.compareTab, ui.compareHeadline),
                (ui.trainTab, ui.headline),
                (ui.predictTab, ui.scoreDetails),
            ):
                user.open_tab(tab, ui.tabs)
                texts.append(label.text)
            harmonize = user.go_to("NoduleHarmonize")
            texts += [harmonize.ui.headline.text, harmonize.protocols.ui.filledLabel.text]
            return [*texts, ui.cohortCounts.text, self.panel.training.options()]

        before = shown()
        user.save_scene(self.folder / "scene.mrb")
        user.close_scene()
        assert self.logic.trainingResult() is None
        user.open_scene(self.folder / "scene.mrb")
        assert all(before)
        assert shown() == before, (shown(), before)
        user.go_to("NoduleTrain")
        self.look("reopened")
        user.click(ui.readyModelButton)
        assert (ui.modelName.text, user.red.visible) == ("Ready model", True)
        camera = slicer.app.layoutManager().threeDWidget(0).threeDView().cameraNode().GetCamera()
        near, far = camera.GetClippingRange()
        assert near < camera.GetDistance() < far

    def search(self):
        user, ui = self.user, self.ui
        user.open_tab(ui.trainTab, ui.tabs)
        self.tick(ui.harmonizeCheck)
        user.pick(ui.taskCombo, "search")
        user.unfold(ui.gridSection)
        for axis, text in TINY_GRID.items():
            user.type(self.panel.training.grid_edits[axis], text)
        assert ui.gridSection.title == "Grid: 2 settings"
        self.look("search-grid")
        self.run(ui.trainButton, "searched")
        assert self.table_from(ui.rankingButton).GetNumberOfRows() == 2
        user.click(ui.useModelButton)
        user.click(ui.scoreButton)
        if self.logic.currentScore().word:
            user.click_row(ui.voteGrid, 0)
        self.look("score-votes")

    def study(self):
        """The scene closes while it runs."""
        user, ui = self.user, self.ui
        user.open_tab(ui.trainTab, ui.tabs)
        user.pick(ui.taskCombo, "study")
        user.type(ui.repeatsSpin, "1")
        self.look("study-choices")
        user.click(ui.trainButton)
        user.close_scene()
        user.wait_for_job(self.panel)
        user.open_tab(ui.trainTab, ui.tabs)
        self.look("studied")
        assert ui.figureGrid.rowCount > 2
        user.choose_row(ui.trainedCombo, 1)
        user.click(ui.useModelButton)
        assert self.logic.model().harmonizer is not None

    def vouch_for_a_table(self):
        """It does not record its feature settings, and the study's model depends on those."""
        user, ui, tables = self.user, self.ui, self.panel.predicting.tables.ui
        plain = shutil.copy(self.folder / "study" / "features.csv", self.folder / "plain.csv")
        user.click(tables.removeButton)
        user.click(tables.addFileButton, plain)
        self.run(ui.cohortButton, "scores-plain")
        assert not {"benign", "malignant"} & set(self.logic.predictionResult().counts)
        self.tick(ui.trustCheck)
        self.run(ui.cohortButton, "scores-vouched")
        assert {"benign", "malignant"} <= set(self.logic.predictionResult().counts)

    def quit_during_a_job(self):
        """The test then looks for what is left of it."""
        self.user.open_tab(self.ui.trainTab, self.ui.tabs)
        self.user.pick(self.ui.taskCombo, "search")
        self.user.click(self.ui.trainButton)
        assert self.panel.jobs.running
