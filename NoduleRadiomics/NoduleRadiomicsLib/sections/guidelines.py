"""The current nodule's place, Lung-RADS and Fleischner, on request its risks, and the outputs."""

import itertools

import qt
import slicer
from slicer.i18n import tr as _

from nodulekit.panel.dialogs import as_sentence, ask_folder
from nodulekit.panel.display import say
from nodulekit.panel.install import ensure_packages
from nodulekit.panel.packages import DICOM_OUTPUT
from nodulekit.scene.scans import scan_of
from nodulekit.screening import sentences
from nodulekit.screening.description import rounded
from nodulekit.screening.reading import Reading
from nodulekit.segmentation.measurements import NODULE_TYPES
from NoduleRadiomicsLib import read_wording
from NoduleRadiomicsLib.sections.base import ColumnFields, Section


class GuidelinesSection(Section):
    def build(self) -> None:
        ui, panel = self.ui, self.panel
        self._risk_of: object = None
        yes_or_no = ("yes", "no")
        choices = {
            "lobe": (ui.lobeChoice, tuple(sentences.LOBES)),
            "nodule_type": (ui.typeChoice, NODULE_TYPES),
            "margin": (ui.marginChoice, ("smooth", "lobulated", "spiculated", "ill-defined")),
            "benign_calcification": (ui.calciumChoice, yes_or_no),
            "juxtapleural": (ui.pleuraChoice, yes_or_no),
            "sex": (ui.sexChoice, ("female", "male")),
            "smoking": (ui.smokingChoice, ("never", "former", "current")),
            "family_history": (ui.familyChoice, yes_or_no),
            "emphysema": (ui.emphysemaChoice, yes_or_no),
            "prior_cancer": (ui.priorCancerChoice, yes_or_no),
        }
        texts = {"age": ui.ageField, "solid_size_mm": ui.solidSizeField}
        self._fields = ColumnFields(panel, texts, choices)
        panel.act(ui.riskButton, self._show_or_hide_risk)
        panel.act(ui.copyButton, self._copy)
        panel.act(ui.dicomButton, self._save_dicom)

    def refresh(self) -> None:
        ui, view, nodule = self.ui, self.panel.patient, self.logic.currentNodule()
        reading = view.reading_of(nodule)
        ui.guidelineFields.visible = nodule is not None
        no_reading = as_sentence(view.problem) if view.problem else _("Add a nodule first.")
        if nodule is not None and not view.problem:
            no_reading = _("This scan does not show the nodule.") if view.read else _("Reading…")
        if first := view.same_as(nodule):
            no_reading = _("This is the same nodule as {name}. Remove one.").format(name=first)
        self._show_fields(nodule.state.columns if nodule else {}, reading)
        for button in (ui.riskButton, ui.copyButton, ui.dicomButton):
            self.panel.require(button, "" if reading else no_reading)
        if reading and not any(scan_of(node).series for node in view.scans):
            self.panel.require(ui.dicomButton, _("The scan was not loaded from DICOM files."))
        say(ui.placeText, as_sentence(sentences.place(reading)) if reading else no_reading)
        # A risk that was asked for one nodule is not shown for the next.
        self._risk_of = self._risk_of if self._risk_of == nodule else None
        ui.riskButton.text = _("Hide cancer risk") if self._risk_of else _("Show cancer risk")
        say(ui.riskText, read_wording.risks(reading) if reading and self._risk_of else "")
        say(
            ui.lungRadsTitle,
            read_wording.lung_rads(view.read, reading) if view.read and reading else "",
        )
        category = reading.judgement.lung_rads if reading else None
        say(ui.lungRadsText, f"{category.rule} {category.next_step}" if category else "")
        say(ui.fleischnerText, read_wording.fleischner(reading) if reading else "")

    def _show_fields(self, columns: dict[str, str], reading: Reading | None) -> None:
        """The first entry of a list is what holds while the reader says nothing."""
        used = reading.description.cells() | reading.facts.cells() if reading else {}
        self._fields.show(columns)
        for column, (combo, _values) in self._fields.choices.items():
            suggested = reading.suggested.get(column, "") if reading else ""
            first = ("" if columns.get(column) else used.get(column)) or suggested
            form = _("{word} (auto)") if first and first == suggested else "{word}"
            combo.setItemText(0, form.format(word=read_wording.word(first) or _("unknown")))
        for column, field in self._fields.texts.items():
            field.placeholderText = (
                f"{rounded(float(used[column])):g}" if used.get(column) else _("unknown")
            )
        is_part_solid = used.get("nodule_type") == "part-solid" or bool(
            columns.get("solid_size_mm")
        )
        self.ui.solidSizeField.enabled = is_part_solid

    def _show_or_hide_risk(self) -> None:
        self._risk_of = None if self._risk_of else self.nodule()
        self.panel.reveal(self.ui.riskText, self.ui.riskButton)

    def _copy(self) -> None:
        qt.QApplication.clipboard().setText(self.logic.findingsText(self.logic.currentScan()))
        self.panel.tell(_("The findings are on the clipboard."))

    def _save_dicom(self) -> None:
        if not ensure_packages(DICOM_OUTPUT):
            return
        if chosen_folder := ask_folder(_("Choose where to save the DICOM files")):
            # A new folder each time, so that no other patient's files are replaced.
            names = (chosen_folder / f"nodule-results-{number}" for number in itertools.count(1))
            folder = next(each for each in names if not each.exists())
            with slicer.util.WaitCursor():
                left_out = self.logic.writeDicom(self.logic.currentScan(), folder)
            saved = _("Saved in {folder}.").format(folder=folder.name)
            self.panel.tell(" ".join([saved, *map(as_sentence, left_out)]))
