"""Another scan of the patient: finding the nodules on it, and how the current one has changed."""

from functools import partial
from typing import Any

import slicer
from slicer.i18n import tr as _

from nodulekit.errors import InputError
from nodulekit.panel.dialogs import as_sentence
from nodulekit.panel.display import fill_grid, say, show_picture, stretch_column
from nodulekit.reports.growth_chart import growth_chart
from nodulekit.screening import sentences
from nodulekit.screening.reading import Reading
from nodulekit.screening.suggestions import why_unfit
from NoduleRadiomicsLib import marking, patients, read_wording, wording
from NoduleRadiomicsLib.follower import ct_scans
from NoduleRadiomicsLib.sections.base import Section


class FollowUpSection(Section):
    def build(self) -> None:
        ui, panel = self.ui, self.panel
        self._others: list[Any] = []
        self._charted: object = None
        stretch_column(ui.historyGrid, 3)
        ui.otherScanChoice.connect("activated(int)", self._choose_other)
        ui.thisDate.connect("textEdited(QString)", partial(self._keep_date, self.logic.currentScan))
        ui.otherDate.connect("textEdited(QString)", partial(self._keep_date, self._other))
        panel.act(ui.findButton, self._find)
        panel.act(ui.compareButton, self._compare)
        panel.act(ui.moveButton, lambda: self.logic.markAgain(self.nodule()))
        panel.act(ui.unlinkButton, lambda: self.logic.unlinkNodule(self.nodule()))
        panel.act(ui.samplePairButton, self._load_sample)

    def refresh(self) -> None:
        ui, require, view = self.ui, self.panel.require, self.panel.patient
        scan, nodule = self.logic.currentScan(), self.logic.currentNodule()
        ui.samplePairButton.visible = not scan
        self._list_others(scan)
        other = self._other()
        for field, node in ((ui.thisDate, scan), (ui.otherDate, other)):
            field.enabled = node is not None
            if field.text != (text := _date_or_nothing(node)):
                field.text = text
        no_other = "" if other else _("Load an earlier or later scan of this patient first.")
        require(ui.findButton, no_other)
        not_found_yet = "" if other in view.scans else _("Press Find nodules first.")
        require(ui.compareButton, no_other or not_found_yet)
        ui.compareButton.checked = self.logic.comparedScan() is not None
        is_linked = any(patients.twin_on(node, nodule) for node in view.scans if node is not scan)
        alone = "" if is_linked else _("This nodule is on one scan only.")
        fixed = marking.why_not_move(nodule) if nodule and is_linked else ""
        require(ui.unlinkButton, alone)
        require(ui.moveButton, as_sentence(fixed) if fixed else alone)
        say(ui.followHint, as_sentence(view.problem) if view.problem else no_other)
        self._show_change(view.reading_of(nodule))

    def _show_change(self, reading: Reading | None) -> None:
        ui, view = self.ui, self.panel.patient
        history = view.read.of(reading.finding.nodule_id) if view.read and reading else []
        history = history if view.scans[1:] else []
        text = (why_unfit(reading.finding) or sentences.change(reading)) if reading else ""
        say(ui.changeText, text if view.scans[1:] else "")
        fill_grid(ui.historyGrid, list(map(_row, history)))
        if history != self._charted:
            self._charted = history
            measured = [each for each in history if each.finding.nodule and each.exam.date]
            show_picture(ui.growthChart, growth_chart(measured) if measured[1:] else b"")

    def _list_others(self, scan: Any) -> None:
        """The one that is compared, or else a scan of this patient, is chosen first."""
        combo, before = self.ui.otherScanChoice, self._other()
        others = [node for node in ct_scans(self.logic.scene) if node is not scan]
        names = [node.GetName() for node in others]
        if others != self._others or names != list(map(combo.itemText, range(combo.count))):
            combo.clear()
            combo.addItems(names)
            self._others = others
        liked = (self.logic.comparedScan(), before, *self.panel.patient.scans, *others[::-1])
        combo.currentIndex = next((others.index(node) for node in liked if node in others), -1)

    def _other(self) -> Any:
        index = self.ui.otherScanChoice.currentIndex
        return self._others[index] if 0 <= index < len(self._others) else None

    def _choose_other(self, _index: int) -> None:
        if self.logic.comparedScan() is not None:
            self.logic.compare(self._other() if self._other() in self.panel.patient.scans else None)
        self.panel.catch_up()

    def _keep_date(self, which: Any, text: str) -> None:
        if (node := which()) is not None:
            marking.keep_scan_columns(node, {"scan_date": text})

    def _find(self) -> None:
        scan, other = self.logic.currentScan(), self._other()
        if not all(patients.date_text(node).strip() for node in (scan, other)):
            raise InputError("type the date of both scans first, such as 2024-03-31")
        with slicer.util.WaitCursor():
            read = self.logic.follow(scan, other)
        found = patients.patient_of([scan, other], self.logic.result)
        earlier, later = (found.volumes[exam] for exam in found.patient.exams)
        nodule = self.logic.currentNodule()
        shown = patients.twin_on(later, nodule) or next(iter(self.logic.nodules(later)), None)
        self.logic.showNodule(shown or self.nodule())
        self.logic.compare(earlier if shown else later)
        self.panel.tell(read_wording.follow_up_summary(read))
        self.panel.reveal(self.ui.historyGrid, self.ui.followSection)

    def _compare(self) -> None:
        self.logic.compare(None if self.logic.comparedScan() else self._other())

    def _load_sample(self) -> None:
        with slicer.util.WaitCursor():
            self.logic.loadFollowUpPhantom()
        self.ui.followSection.collapsed = False


def _date_or_nothing(volume_node: Any) -> str:
    try:
        return patients.date_text(volume_node) if volume_node else ""
    except InputError:  # It is no CT, which Find nodules will say.
        return ""


def _row(reading: Reading) -> list[str]:
    nodule = reading.finding.nodule
    sizes = [wording.size(nodule), f"{nodule.measurements.volume_mm3:,.0f}"] if nodule else ["", ""]
    return [str(reading.exam.date or ""), *sizes, read_wording.change(reading)]
