"""The Nodule Radiomics panel, put together from its sections."""

from functools import partial
from typing import Any

from nodulekit.panel.base import LAYOUT_MS
from nodulekit.panel.waiting import one_shot_timer
from nodulekit.scene import marks, overlay, result_views
from NoduleRadiomicsLib import marking, showing
from NoduleRadiomicsLib.editing import Editing
from NoduleRadiomicsLib.following_panel import FollowingPanel
from NoduleRadiomicsLib.sections.batch import BatchSection
from NoduleRadiomicsLib.sections.cases import CasesSection
from NoduleRadiomicsLib.sections.features import FeaturesSection
from NoduleRadiomicsLib.sections.follow_up import FollowUpSection
from NoduleRadiomicsLib.sections.guidelines import GuidelinesSection
from NoduleRadiomicsLib.sections.marking import MarkingSection
from NoduleRadiomicsLib.sections.method import MethodSection
from NoduleRadiomicsLib.sections.result import ResultSection
from NoduleRadiomicsLib.sections.step import StepSection
from NoduleRadiomicsLib.sections.study import StudySection


class NoduleRadiomicsWidget(FollowingPanel):
    def build(self) -> None:
        super().build()
        self.editing, self.marking = Editing(self), MarkingSection(self)
        self._zoom_timer = one_shot_timer(self._zoom_again)
        self.features = FeaturesSection(self)
        self.study = StudySection(self)
        self.cases = CasesSection(self.study)
        self.steps = StepSection(self.cases)
        self._sections = (
            self.marking,
            ResultSection(self, self.editing),
            FollowUpSection(self),
            GuidelinesSection(self),
            self.features,
            self.study,
            self.cases,
            self.steps,
            BatchSection(self.study),
            MethodSection(self),
        )
        for control in vars(self.ui).values():
            if control.inherits("ctkCollapsibleButton"):
                control.connect("contentsCollapsed(bool)", partial(self._on_fold, control))

    def _on_fold(self, section: Any, is_collapsed: bool) -> None:
        """A section is computed only while it is unfolded. Drawing the panel may unfold one too."""
        if not self._updating:
            self.timer.start(0)
            if not is_collapsed:
                self.reveal(section)

    def enter(self) -> None:
        super().enter()
        result_views.close_charts_and_tables(self.logic.scene)
        self.catch_up()

    def exit(self) -> None:
        super().exit()
        if self.follower.side_by_side.other is not None:
            self.catch_up()

    def cleanup(self) -> None:
        self.editing.let_go()
        self.steps.timer.stop()
        self._zoom_timer.stop()
        marks.remove_marks(self.logic.scene)
        overlay.remove_overlay(self.logic.scene)
        super().cleanup()

    def scene_replaced(self) -> None:
        super().scene_replaced()
        overlay.remove_overlay(self.logic.scene)
        self.editing.stop()
        self.study.recall_folder()

    def follow_scene(self) -> None:
        was_alone = self.follower.side_by_side.other is None
        self.follower.catch_up(self._on_screen, self.editing.is_on)
        if was_alone != (self.follower.side_by_side.other is None):
            self._zoom_timer.start(LAYOUT_MS)
        is_wanted = self._on_screen and not self.ui.guidelinesSection.collapsed
        self.patient.catch_up(self.follower.outcomes, is_wanted)
        self.marking.offer_new_roi()
        self.features.follow_map(self.editing.is_on)

    def _zoom_again(self) -> None:
        """A new layout changes the zoom. A user who pressed Move has just found the slice."""
        if (nodule := self.logic.currentNodule()) and not marking.next_mark(nodule):
            showing.zoom_to(nodule)

    def refresh(self) -> None:
        with self.saying_why_not():
            for section in self._sections:
                section.refresh()
