"""Previous, Accept and Next, above all that changes its height, so that they never move."""

from slicer.i18n import tr as _

from nodulekit.panel.waiting import one_shot_timer
from nodulekit.scene.nodules import SceneNodule
from NoduleRadiomicsLib import showing, studies
from NoduleRadiomicsLib.following_panel import ACCEPT_KEYS
from NoduleRadiomicsLib.sections.base import Section
from NoduleRadiomicsLib.sections.cases import CasesSection

# A second press of Accept must not accept an outline that the user has not yet seen.
LOOK_MS = 600


class StepSection(Section):
    """It steps through the study's cases during a review, and else through the scan's nodules."""

    def __init__(self, cases: CasesSection) -> None:
        self.cases = cases
        super().__init__(cases.panel)

    def build(self) -> None:
        ui, panel = self.ui, self.panel
        self.timer = one_shot_timer(panel.update)
        panel.act(ui.previousButton, lambda: self._step(-1))
        panel.act(ui.nextButton, lambda: self._step(1))
        panel.act(ui.acceptButton, self._accept)
        panel.keys.add(ui.previousButton, "P")
        panel.keys.add(ui.nextButton, "N")
        panel.keys.add(ui.acceptButton, *ACCEPT_KEYS)

    def refresh(self) -> None:
        ui, require, cases = self.ui, self.panel.require, self.cases
        place, count = self._place()
        text = (
            _("Case {place} of {count}") if cases.is_reviewing else _("Nodule {place} of {count}")
        )
        if place < 0:
            text = _("{count} cases") if cases.is_reviewing else ""
        ui.stepLabel.text = text.format(place=place + 1, count=count)
        require(ui.previousButton, "" if place > 0 else _("None comes before."))
        require(ui.nextButton, "" if place + 1 < count else _("None comes after."))
        require(ui.acceptButton, self._why_not_accept())

    def _why_not_accept(self) -> str:
        if self.cases.is_reviewing and not self.cases.is_case_in_view():
            return _("Open a case first.")
        if self.timer.active:
            return _("Look at the outline first.")
        has_outline = self.panel.follower.result_of(self.logic.currentNodule())
        return "" if has_outline else _("This needs an outline.")

    def _nodules(self) -> list[SceneNodule]:
        scan, outcomes = self.logic.currentScan(), self.panel.follower.outcomes
        return [each for each in outcomes if each.volume is scan]

    def _place(self) -> tuple[int, int]:
        """The position, or -1 before the first, and how many there are."""
        if self.cases.is_reviewing:
            return self.cases.place(), len(self.cases.ids)
        nodules, current = self._nodules(), self.logic.currentNodule()
        return nodules.index(current) if current in nodules else -1, len(nodules)

    def _step(self, by: int) -> bool:
        place, count = self._place()
        if not 0 <= place + by < count:
            return False
        if self.cases.is_reviewing:
            self.cases.open(self.cases.ids[place + by])
        else:
            self.logic.showNodule(self._nodules()[place + by])
        self.panel.scroll_to(self.ui.noduleList)
        return True

    def _accept(self) -> None:
        """While a box is being adjusted, that ends first, so that the outline is seen clean."""
        nodule, cases = self.nodule(), self.cases
        if showing.is_box_shown(nodule):
            showing.show_mark(nodule, False)
            return
        self.logic.acceptOutline(nodule)
        self.panel.catch_up()
        if studies.link_to(self.logic.study(), nodule) and not cases.study.save(nodule):
            return
        if cases.is_reviewing and not cases.save_open_cases():
            return
        self.panel.catch_up()
        if not self._step(1):
            self.panel.tell(_("{name} is accepted. It is the last.").format(name=nodule.name))
        self.timer.start(LOOK_MS)
