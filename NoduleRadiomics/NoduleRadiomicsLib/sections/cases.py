"""Stepping through a study's cases, flagged ones first, and labelling them."""

import contextlib

import slicer
from slicer.i18n import tr as _

from nodulekit.cohort.store.study import Study
from nodulekit.cohort.store.study_case import KeptCases, StudyCase
from nodulekit.cohort.tables.columns import first_few
from nodulekit.cohort.tables.files import FEATURES_FILE
from nodulekit.errors import NodulekitError
from nodulekit.panel.choices import chosen, fill_choices
from nodulekit.panel.dialogs import as_sentence, confirm
from nodulekit.scene.nodules import SceneNodule
from NoduleRadiomicsLib import studies
from NoduleRadiomicsLib.sections.base import Section, fill_list, selected_rows
from NoduleRadiomicsLib.sections.study import StudySection


class CasesSection(Section):
    def __init__(self, study: StudySection) -> None:
        self.study = study
        super().__init__(study.panel)

    def build(self) -> None:
        ui, panel = self.ui, self.panel
        self.ids: list[str] = []
        self._folder = self._last_open = ""
        self._place_id = ""
        """The case that Next and Previous step from, even if it was closed or would not open."""
        self._stamp: object = None
        self._listing, self._rows = panel.background(), list[list[str]]()
        self._kept: KeptCases = {}
        self.is_reviewing = False
        """Whether the user is looking at the study's cases, or at one of them."""
        choices = {
            "label=benign": _("Label: benign"),
            "label=malignant": _("Label: malignant"),
            "label=": _("Label: unknown"),
            "stage=early": _("Stage: early"),
            "stage=later": _("Stage: later"),
            "stage=": _("Stage: unknown"),
        }
        fill_choices(ui.bulkChoice, choices)
        ui.studyTabs.connect("currentChanged(int)", panel.update)
        ui.caseList.connect("itemSelectionChanged()", panel.update)
        ui.caseList.connect("cellDoubleClicked(int,int)", lambda *_cell: ui.openButton.click())
        panel.act(ui.openButton, lambda: self.open(self._selected()[0]))
        panel.act(ui.saveCaseButton, self.save_open_cases)
        panel.act(ui.revertButton, self._revert)
        panel.act(ui.bulkButton, self._label)
        panel.act(ui.removeCaseButton, self._remove)

    def refresh(self) -> None:
        ui, require = self.ui, self.panel.require
        # A study may hold thousands of cases, so it is read only when somebody looks.
        is_shown = ui.studyTabs.currentWidget() == ui.casesPage and not ui.studySection.collapsed
        # Hidden, the list leaves the other tabs as short as they can be.
        ui.caseList.visible = is_shown
        self.is_reviewing = False
        if not (is_shown or self._is_scan_of_a_case()):
            return
        study = self.logic.study()
        if (stamp := (self.study.changes, _stamp(study))) != self._stamp:
            self._list(study, stamp)
        if (open_id := self._open_id()) != self._last_open:
            self._last_open, self._place_id = open_id, open_id or self._place_id
        self.is_reviewing, is_selected = bool(self.ids), bool(self._selected())
        no_cases = "" if self.ids else _("Choose a study that has cases.")
        for button in (ui.openButton, ui.bulkButton, ui.removeCaseButton):
            require(button, no_cases or ("" if is_selected else _("Select a case first.")))
        unchanged = "" if self.unsaved() else _("No open case has unsaved changes.")
        require(ui.saveCaseButton, unchanged)
        require(ui.revertButton, unchanged or ("" if open_id else _("No case is open.")))

    def _list(self, study: Study | None, stamp: object) -> None:
        """Cases keep their rows, so that correcting a flagged one does not upset the round."""
        selected, folder = set(self._selected()), str(study.folder) if study else ""

        def read() -> tuple[object, list[StudyCase], str]:
            try:
                cases = study.cases(True, self._kept) if study and study.store.exists() else []
            except NodulekitError as error:
                return stamp, [], as_sentence(str(error))
            return stamp, cases, _summary(cases)

        if done := self._listing.outcome((folder, self.study.changes), read):
            self._stamp, cases, summary = done.result()
            if self._stamp != stamp:  # The study has changed while it was read.
                self.panel.update_soon()
        elif folder == self._folder and self.ids:
            return
        else:
            self._stamp, cases, summary = None, [], _("Reading the study…")
        places = {i: row for row, i in enumerate(self.ids)} if folder == self._folder else {}
        cases.sort(key=lambda each: places.get(each.case_id, len(places)))
        before, self.ids, self._folder = self.ids, [each.case_id for each in cases], folder
        if selected and (before != self.ids or not places):
            self.ui.caseList.clearSelection()
        shown, self._rows = self._rows, [_row(each) for each in cases]
        fill_list(self.ui.caseList, self._rows, shown)
        self.ui.casesSummary.text = summary

    def _selected(self) -> list[str]:
        return [self.ids[row] for row in selected_rows(self.ui.caseList) if row < len(self.ids)]

    def place(self) -> int:
        return self.ids.index(self._place_id) if self._place_id in self.ids else -1

    def is_case_in_view(self) -> bool:
        return self._is_scan_of_a_case() and bool(self._open_id())

    def _is_scan_of_a_case(self) -> bool:
        return self.logic.currentScan() in studies.opened_scans(self.logic.scene)

    def _open_id(self) -> str:
        """Empty if no case of this study is open."""
        links = (studies.link_to(self.logic.study(), each) for each in self._opened())
        return next((link.case_id for link in links if link and link.was_opened), "")

    def _opened(self) -> list[SceneNodule]:
        scans = studies.opened_scans(self.logic.scene)
        nodules = (each for scan in scans for each in self.logic.nodules(scan))
        return [each for each in nodules if each in self.panel.follower.outcomes]

    def unsaved(self) -> list[SceneNodule]:
        results = ((each, self.panel.follower.result_of(each)) for each in self._opened())
        return [each for each, result in results if not (result and studies.is_saved(each, result))]

    def save_open_cases(self) -> bool:
        return all(map(self.study.save, self.unsaved()))

    def open(self, case_id: str) -> None:
        if names := ", ".join(each.name for each in self.unsaved()):
            question = _("Save the changes to {names} and go on? To drop them, press Revert first.")
            if not (confirm(question.format(names=names)) and self.save_open_cases()):
                return
        self.ui.caseList.selectRow(self.ids.index(case_id))
        self._place_id = case_id
        # Otherwise the views are drawn several times on the way.
        with slicer.util.WaitCursor(), slicer.util.RenderBlocker():
            self.logic.openCase(case_id)
            self.panel.catch_up()

    def _revert(self) -> None:
        if confirm(_("Drop the unsaved changes, and load the case again?")):
            with slicer.util.WaitCursor():
                self.logic.openCase(self._open_id(), discardChanges=True)

    def _label(self) -> None:
        column, _equals, cell = chosen(self.ui.bulkChoice).partition("=")
        with slicer.util.WaitCursor():
            self.study.changed(self.logic.labelCases(self._selected(), **{column: cell}))

    def _remove(self) -> None:
        case_ids = self._selected()
        question = _("Delete {cases} from the study, with labels and outlines? This is final.")
        if confirm(question.format(cases=first_few(case_ids))):
            stay = [each for each in self.ids[: self.place() + 1] if each not in case_ids]
            self._place_id = stay[-1] if stay else ""
            self.study.changed(self.logic.removeCase(*case_ids))


def _stamp(study: Study | None) -> object:
    """Changes with the study, also when a colleague or a spreadsheet changes it."""
    if study is None:
        return ""
    times = []
    for path in (study.store.records_folder, study.store.masks, study.folder / FEATURES_FILE):
        with contextlib.suppress(OSError):
            times.append(path.stat().st_mtime_ns)
    return study.folder, times


def _row(each: StudyCase) -> list[str]:
    outline = _("corrected") if each.corrected else _("to check") if each.review else ""
    columns = each.case.columns
    return [
        each.case_id,
        columns.get("label", ""),
        columns.get("stage", ""),
        each.failure or outline,
    ]


def _summary(cases: list[StudyCase]) -> str:
    if not cases:
        return _("Choose a study's folder above, or add a nodule to start one.")
    return _("Cases: {count}. Outlines to check: {flagged}. Without a label: {unlabelled}.").format(
        count=len(cases),
        flagged=sum(bool(each.review) for each in cases),
        unlabelled=sum(not each.case.columns.get("label") for each in cases),
    )
