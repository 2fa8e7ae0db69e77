"""The Nodule Train and Predict panel: a tab for each. Only the one in view reads anything."""

from pathlib import Path
from typing import Any

from nodulekit.panel.base import Panel
from NoduleTrainLib.analysis_tabs import CompareTab, RobustnessTab
from NoduleTrainLib.logic import NoduleTrainLogic
from NoduleTrainLib.predict_tab import PredictTab
from NoduleTrainLib.train_tab import TrainTab

PREDICT, TRAIN, COMPARE, ROBUSTNESS = range(4)
USUAL_MIN_ICC = 0.8


class NoduleTrainWidget(Panel):
    logic: NoduleTrainLogic

    def build(self) -> None:
        self.logic = NoduleTrainLogic()
        self.predicting = PredictTab(self, self.logic)
        self.training = TrainTab(self, self.logic, self.predict_with, self.compare)
        self.comparing = CompareTab(self, self.logic)
        self.measuring = RobustnessTab(self, self.logic, self.train_with_repeats)
        self.bind(self.ui.tabs, "Tab")

    def train_on(self, source: Any) -> None:
        """Open the Train tab on a folder, a file or a table node."""
        self.training.tables.set_sources([source])
        self.ui.tabs.currentIndex = TRAIN
        self.update()

    def predict_with(self, model_path: str) -> None:
        self.logic.setModel(model_path)
        self.ui.tabs.currentIndex = PREDICT

    def compare(self, folder: str) -> None:
        """Open the Compare tab with one more result."""
        self.comparing.tables.set_sources([*self.comparing.tables.sources(), Path(folder)])
        self.ui.tabs.currentIndex = COMPARE

    def train_with_repeats(self, folder: str) -> None:
        """Open the Train tab with a minimum ICC, from what `robustness` wrote there."""
        if not self.training.tables.sources():
            self.training.tables.set_sources(self.measuring.tables.sources()[:1])
        self.ui.iccSpin.value = self.ui.iccSpin.value or USUAL_MIN_ICC
        self.ui.iccSourcePath.currentPath = folder
        self.ui.tabs.currentIndex = TRAIN

    def cleanup(self) -> None:
        super().cleanup()
        self.predicting.let_go()

    def scene_replaced(self) -> None:
        self.predicting.follow(None)

    def list_choices(self) -> None:
        self._tab().list_choices()

    def refresh(self) -> None:
        ui = self.ui
        footers = (
            (ui.predictHeadline, ui.scoreButton, ui.cohortButton),
            (ui.trainHeadline, ui.trainButton),
            (ui.compareFooter, ui.compareButton),
            (ui.robustnessFooter, ui.robustnessButton),
        )
        for tab, controls in enumerate(footers):
            for control in controls:
                control.visible = tab == ui.tabs.currentIndex
        self._tab().refresh()

    def _tab(self) -> PredictTab | TrainTab | CompareTab | RobustnessTab:
        tabs = (self.predicting, self.training, self.comparing, self.measuring)
        return tabs[int(self.ui.tabs.currentIndex)]
