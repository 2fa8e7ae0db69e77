"""The current nodule: its measurements and flags, its correction, and on request its score."""

import slicer
from slicer.i18n import tr as _

from nodulekit.errors import NoNoduleError
from nodulekit.features.roles import is_confirmed
from nodulekit.models.model import Model
from nodulekit.panel.dialogs import as_sentence, ask_report_path, confirm, open_file
from nodulekit.panel.display import say
from nodulekit.pipeline import Assessment, Nodule
from nodulekit.scene.analysis import last_outcome
from nodulekit.scene.nodules import SceneNodule
from nodulekit.segmentation.faults import Fault
from NoduleRadiomicsLib import showing, wording
from NoduleRadiomicsLib.editing import Editing
from NoduleRadiomicsLib.following_panel import FollowingPanel
from NoduleRadiomicsLib.sections.base import Section


class ResultSection(Section):
    def __init__(self, panel: FollowingPanel, editing: Editing) -> None:
        self._editing = editing
        super().__init__(panel)

    def build(self) -> None:
        self._scored: tuple[Nodule, Assessment] | None = None
        self.panel.act(self.ui.editButton, lambda: self._editing.start(self.nodule()))
        self.panel.keys.add(self.ui.editButton, "E")
        self.panel.act(self.ui.adjustButton, self._adjust)
        self.panel.act(self.ui.confirmButton, lambda: self.logic.confirmNodule(self.nodule()))
        self.panel.act(self.ui.againButton, self._outline_again)
        self.panel.act(self.ui.removeButton, self._remove)
        self.panel.act(self.ui.scoreButton, self._show_or_hide_score)
        self.panel.act(self.ui.reportButton, self._save_report)

    def refresh(self) -> None:
        ui, follower = self.ui, self.panel.follower
        nodule = self.logic.currentNodule()
        result = follower.result_of(nodule)
        ui.resultPanel.visible = ui.headlinePanel.visible = nodule in follower.outcomes
        # Accept also confirms a match, so a doubt about that must be seen without scrolling.
        reading = self.panel.patient.reading_of(nodule) if result else None
        doubt = (reading.finding.problem or reading.finding.note) if reading else ""
        ui.checkFlag.text = _("Check match") if doubt else _("Check outline")
        ui.checkFlag.visible = bool(result and (doubt or result.review or result.touches_scan_edge))
        ui.adjustButton.checked = showing.is_box_shown(nodule)
        ui.adjustButton.text = _("Hide box") if ui.adjustButton.checked else _("Adjust box")
        self._draw_score(result)
        if nodule is None or nodule not in follower.outcomes:
            return
        if result is None:
            ui.headline.text = _("Not seen on this scan") if nodule.is_unseen else _("No outline")
            say(ui.outlineWarning, as_sentence(str(follower.outcomes[nodule])))
        else:
            ui.headline.text = wording.headline(result, nodule.state)
            say(ui.outlineWarning, wording.flags(result, nodule.state, doubt))
        # The model may outline with another segmenter, and have doubts of its own.
        scored = self._scored[1].nodule if self._scored else None
        ui.confirmButton.visible = _is_in_doubt(nodule, result) or _has_doubt(scored)
        say(ui.measurements, wording.measurements(result) if result else "")
        say(ui.outlineNote, wording.origin(result) if result else "")
        no_outline = "" if result else _("This needs an outline. Adjust the box, or draw one.")
        self.panel.require(ui.scoreButton, no_outline)
        self.panel.require(ui.reportButton, "" if nodule.is_unseen else no_outline)
        self.panel.require(ui.adjustButton, "" if nodule.markup else _("This nodule has no mark."))
        self.panel.require(ui.againButton, _why_not_again(nodule, result))

    def _draw_score(self, result: Nodule | None) -> None:
        """A score is for one result, and goes as soon as anything changes."""
        ui = self.ui
        if self._scored and self._scored[0] is not result:
            self._scored = None
        ui.scorePanel.visible = ui.verdict.visible = self._scored is not None
        ui.scoreButton.text = _("Hide score") if self._scored else _("Show score")
        if self._scored:
            shown, assessment = self._scored
            warnings = wording.score_warnings(assessment, shown)
            ui.verdict.text = wording.verdict(assessment)
            say(ui.scoreDetails, wording.score_details(assessment, Model.load()))
            say(ui.scoreWarning, "\n".join(warnings))
            say(ui.scoreNote, wording.score_note(assessment, shown))

    def _show_or_hide_score(self) -> None:
        if self._scored:
            self._scored = None
            return
        with slicer.util.WaitCursor():
            self._scored = self.logic.result(self.nodule()), self.logic.score(self.nodule())
        self.panel.reveal(self.ui.scorePanel, self.ui.scoreButton)

    def _save_report(self) -> None:
        if path := ask_report_path(self.nodule()):
            with slicer.util.WaitCursor():
                self.logic.writeReport(self.nodule(), path, overwrite=True)
            open_file(path)

    def _adjust(self) -> None:
        is_wanted = not showing.is_box_shown(self.nodule())
        self.logic.boxToAdjust(self.nodule())
        showing.show_mark(self.nodule(), is_wanted)

    def _outline_again(self) -> None:
        nodule = self.nodule()
        question = _("Discard your correction of {name}, and outline it again?")
        if not _is_corrected(nodule) or confirm(question.format(name=nodule.name)):
            self.logic.outlineAgain(nodule)

    def _remove(self) -> None:
        nodule = self.nodule()
        question = _("Remove {name} with your corrected outline?")
        is_lost = _is_corrected(nodule) and nodule.owns_outline
        if not is_lost or confirm(question.format(name=nodule.name)):
            self.logic.removeNodule(nodule)
            if following := self.logic.currentNodule():
                self.logic.showNodule(following)


def _has_doubt(result: Nodule | None) -> bool:
    return result is not None and Fault.DOUBTFUL in result.faults


def _is_in_doubt(nodule: SceneNodule, result: Nodule | None) -> bool:
    if result is not None:
        return _has_doubt(result)
    was_refused = isinstance(last_outcome(nodule), NoNoduleError) and not _is_corrected(nodule)
    return was_refused and not is_confirmed(nodule.state.columns)


def _is_corrected(nodule: SceneNodule) -> bool:
    drawn = nodule.drawn_outline()
    return drawn is not None and nodule.was_edited(drawn)


def _why_not_again(nodule: SceneNodule, result: Nodule | None) -> str:
    if nodule.markup is None:
        return _("This nodule has no point or box to outline.")
    is_automatic = result is not None and result.source != "corrected"
    return _("The outline has not been edited.") if is_automatic else ""
