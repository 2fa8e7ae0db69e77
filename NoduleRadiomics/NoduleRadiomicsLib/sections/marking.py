"""The top of the panel: the scan, Add nodule, the list of nodules, and existing boxes."""

import slicer
from slicer.i18n import tr as _

from nodulekit.panel.display import say
from nodulekit.pipeline import Nodule
from nodulekit.scene import views
from nodulekit.scene.nodules import SceneNodule
from NoduleRadiomicsLib import marking, patients, read_wording, showing, studies, wording
from NoduleRadiomicsLib.sections.base import Section, fill_list, selected_rows
from NoduleRadiomicsLib.studies import Standing

MOST_ROWS_SHOWN = 4


class MarkingSection(Section):
    def build(self) -> None:
        ui, panel = self.ui, self.panel
        self._listed: list[SceneNodule] = []
        self._rows: list[list[str]] = []
        self._offered_roi = ""
        self._is_drawing_list = False
        # Not the selector's own signals: it also moves by itself, when its scan is deleted.
        ui.scanSelector.connect("nodeActivated(vtkMRMLNode*)", self._choose_scan)
        ui.noduleList.connect("itemSelectionChanged()", self._show_selected)
        ui.noduleList.connect("cellClicked(int,int)", self._show_selected)
        ui.roiSelector.connect("currentNodeChanged(vtkMRMLNode*)", panel.update_soon)
        ui.segmentSelector.connect("currentSegmentChanged(QString)", panel.update_soon)
        panel.act(ui.lungWindowButton, lambda: views.set_lung_window(self.logic.currentScan()))
        panel.act(ui.wholeScanButton, lambda: views.zoom_out(self.logic.currentScan()))
        panel.act(ui.addButton, lambda: self._start_or_cancel(as_box=False))
        panel.act(ui.boxButton, lambda: self._start_or_cancel(as_box=True))
        panel.keys.add(ui.boxButton, "B")
        panel.keys.add(ui.addButton, "A")
        panel.keys.add(ui.wholeScanButton, "W")
        panel.act(ui.sampleButton, self._load_sample)
        panel.act(ui.useRoiButton, lambda: self._use(ui.roiSelector.currentNode()))
        segments = ui.segmentSelector
        panel.act(
            ui.useSegmentButton,
            lambda: self._use(segments.currentNode(), segments.currentSegmentID()),
        )

    def refresh(self) -> None:
        ui, require = self.ui, self.panel.require
        scan = self.logic.currentScan()
        ui.scanSelector.setCurrentNode(scan)
        nodules = self.logic.nodules(scan) if scan else []
        no_scan = "" if scan else _("Load a CT scan first: drop its DICOM folder on this window.")
        for button in (ui.addButton, ui.boxButton, ui.lungWindowButton, ui.wholeScanButton):
            require(button, no_scan)
        ui.sampleButton.visible = not scan
        unfinished = next(filter(marking.is_being_drawn, nodules), None)
        is_drawing = bool(unfinished and unfinished.roi)
        ui.addButton.text = _("Cancel") if unfinished and not is_drawing else _("Add nodule")
        ui.boxButton.text = _("Cancel") if is_drawing else _("Draw box")
        if is_drawing:
            hint = _("Click one corner of a box round the nodule, then the opposite corner.")
        elif unfinished or any(map(marking.next_mark, nodules)):
            hint = _("Click on the nodule, in any slice view.")
        else:
            hint = "" if nodules else _("Scroll to a slice that shows the nodule.")
        say(ui.addHint, no_scan or hint)
        self._list([each for each in nodules if each in self.panel.follower.outcomes])

        no_roi = "" if ui.roiSelector.currentNode() else _("Choose a box first.")
        require(ui.useRoiButton, no_scan or no_roi)
        no_segment = "" if ui.segmentSelector.currentSegmentID() else _("Choose a segment first.")
        require(ui.useSegmentButton, no_scan or no_segment)

    def _list(self, nodules: list[SceneNodule]) -> None:
        table, rows = self.ui.noduleList, [self._row(each) for each in nodules]
        self._is_drawing_list, self._listed = True, nodules
        if rows != self._rows:
            fill_list(table, rows)
            self._rows = rows
            shown = min(len(rows), MOST_ROWS_SHOWN) * table.verticalHeader().defaultSectionSize
            table.setFixedHeight(table.horizontalHeader().sizeHint.height() + shown + 4)
        table.visible = bool(rows)
        if (current := self.logic.currentNodule()) in nodules:
            table.selectRow(nodules.index(current))
        else:
            table.clearSelection()
        self._is_drawing_list = False

    def _row(self, nodule: SceneNodule) -> list[str]:
        result = self.panel.follower.result_of(nodule)
        if result is None:
            return [nodule.name, "", "", self._change(nodule) or _("no outline")]
        return [
            nodule.name,
            wording.size(result),
            wording.nodule_type(result, nodule.state),
            self._status(nodule, result),
        ]

    def _change(self, nodule: SceneNodule) -> str:
        if reading := self.panel.patient.reading_of(nodule):
            return read_wording.change(reading)
        if first := self.panel.patient.same_as(nodule):
            return _("same as {name}").format(name=first)
        return _("not seen") if nodule.is_unseen else ""

    def _status(self, nodule: SceneNodule, result: Nodule) -> str:
        words = [self._change(nodule), _("check the outline") if result.review else ""]
        if result.source == "corrected":
            words.append(_("corrected"))
        standings = {
            Standing.UNSAVED: _("not saved"),
            Standing.SAVED: _("in the study"),
            Standing.OVERTAKEN: _("the study has another outline"),
        }
        words.append(standings.get(studies.standing(self.logic.study(), nodule, result), ""))
        return ", ".join(filter(None, words)) or _("accepted") * nodule.state.origin.is_accepted

    def offer_new_roi(self) -> None:
        """Somebody who drew or loaded a box elsewhere in Slicer must find what to do with it."""
        roi = marking.newest_unused_roi(self.logic.scene)
        if roi is not None and roi.GetID() != self._offered_roi:
            self.ui.roiSelector.setCurrentNode(roi)
            self.ui.existingSection.collapsed = False
            self.panel.reveal(self.ui.existingSection)
        self._offered_roi = roi.GetID() if roi else ""

    def _choose_scan(self, volume_node: object) -> None:
        """Among the scans of one patient, the views stay on the nodule."""
        scan, nodule = self.logic.currentScan(), self.logic.currentNodule()
        is_further = volume_node is not scan and volume_node in self.panel.patient.scans
        if is_further and (twin := patients.twin_on(volume_node, nodule)):
            self.logic.showNodule(twin)
            return
        self.logic.selectScan(volume_node)
        if volume_node is not None:
            showing.show_scan(volume_node)
            views.zoom_out(volume_node)

    def _show_selected(self, *_cell: int) -> None:
        if not self._is_drawing_list:
            for row in selected_rows(self.ui.noduleList):
                if not self._listed[row].is_gone:
                    self.logic.showNodule(self._listed[row])

    def _start_or_cancel(self, as_box: bool) -> None:
        """The other kind's button changes from a point to a box, or back."""
        scan, cancels = self.logic.currentScan(), False
        for nodule in self.logic.nodules(scan):
            marking.forget_move(nodule)
        for unfinished in filter(marking.is_being_drawn, self.logic.nodules(scan)):
            cancels = as_box == (unfinished.roi is not None)
            self.logic.removeNodule(unfinished)
        if scan is not None and not cancels:
            with slicer.util.WaitCursor():
                self.logic.addNodule(scan, asBox=as_box)
            self.panel.scroll_to(self.ui.noduleList)
            showing.show_scan(scan)

    def _load_sample(self) -> None:
        with slicer.util.WaitCursor():
            self.logic.loadPhantom()

    def _use(self, region: object, segment_id: str | None = None) -> None:
        if region is not None and (scan := self.logic.currentScan()) is not None:
            self.logic.showNodule(self.logic.addNodule(scan, region, segment_id))
            self.panel.scroll_to(self.ui.noduleList)
