"""The study's folder, and the current nodule's ids, label and acquisition parameters."""

from pathlib import Path

import ctk
import slicer
from slicer.i18n import tr as _

from nodulekit.cohort.store.study import CaseExistsError
from nodulekit.panel.dialogs import as_sentence, ask_folder, confirm
from nodulekit.panel.display import say
from nodulekit.panel.places import last_study, remember_study
from nodulekit.scene.nodules import STUDY, SceneNodule
from NoduleRadiomicsLib import studies
from NoduleRadiomicsLib.sections.base import ColumnFields, Section
from NoduleRadiomicsLib.studies import Standing

NEW_FOLDER = "nodule-study"


class StudySection(Section):
    def build(self) -> None:
        ui = self.ui
        ui.studyFolder.filters = ctk.ctkPathLineEdit.Dirs
        self.panel.bind(ui.studyFolder, STUDY)
        self._folder = ""
        self.changes = 0
        """Counts this panel's writes, which a folder's time may be too coarse to show."""
        texts = {
            "patient_id": ui.patientId,
            "case_id": ui.caseId,
            "nodule_id": ui.noduleId,
            "scan_date": ui.scanDate,
            "manufacturer": ui.manufacturer,
            "model": ui.scannerModel,
            "kernel": ui.kernel,
            "kvp": ui.kvp,
            "slice_thickness": ui.sliceThickness,
            "focal_spot": ui.focalSpot,
        }
        choices = {
            "label": (ui.labelChoice, ("benign", "malignant")),
            "stage": (ui.stageChoice, ("early", "later")),
            "contrast": (ui.contrastChoice, ("yes", "no")),
        }
        self._fields = ColumnFields(self.panel, texts, choices)
        self.panel.act(ui.saveButton, lambda: self.save(self.nodule()))

    def refresh(self) -> None:
        ui, nodule = self.ui, self.logic.currentNodule()
        self._follow_folder()
        columns = nodule.state.columns if nodule else {}
        self._fields.show(columns)
        ui.caseFields.enabled = nodule is not None
        ui.acquisitionGroup.title = _acquisition_title(columns)
        is_linked = bool(nodule and studies.link_to(self.logic.study(), nodule))
        ui.caseId.readOnly = is_linked
        ui.saveButton.text = _("Save changes") if is_linked else _("Add to study")
        missing = self.why_not_save(nodule)
        self.panel.require(ui.saveButton, missing)
        say(ui.saveHint, missing)

    def why_not_save(self, nodule: SceneNodule | None) -> str:
        result = self.panel.follower.result_of(nodule)
        if nodule is None or result is None:
            return _("Add a nodule first.") if nodule is None else _("This needs an outline.")
        if (standing := studies.standing(self.logic.study(), nodule, result)) != Standing.ABSENT:
            reasons = {
                Standing.SAVED: _("It is in the study, as shown."),
                Standing.OVERTAKEN: _("The study has a newer outline. Open it on the Cases tab."),
            }
            return reasons.get(standing, "")
        has_patient = nodule.state.columns.get("patient_id", "").strip()
        return "" if has_patient else _("Type a patient id first.")

    def save(self, nodule: SceneNodule) -> bool:
        """False if the user thinks better of it."""
        if not self.ensure_folder():
            return False
        try:
            with slicer.util.WaitCursor():
                notice = self.logic.addToStudy(nodule)
        except CaseExistsError as error:
            if not confirm(as_sentence(str(error)) + " " + _("Replace its outline with this one?")):
                return False
            notice = self.logic.addToStudy(nodule, overwrite=True)
        self.changed(notice)
        return True

    def ensure_folder(self) -> bool:
        """Before writing. False if the user names no folder that a study can have to itself."""
        if self.logic.study() is None:
            self.logic.setStudy(ask_folder(_("Choose a study, or an empty folder for a new one")))
        if (study := self.logic.study()) is None:
            return False
        if study.store.exists() or not any(study.folder.glob("[!.]*")):
            return True
        question = _("{folder} holds other files. Keep the study in a folder {name} inside it?")
        if not confirm(question.format(folder=study.folder, name=NEW_FOLDER)):
            return False
        self.logic.setStudy(study.folder / NEW_FOLDER)
        return True

    def changed(self, notice: str = "") -> None:
        """Call it after writing to the study."""
        self.panel.jobs.say(notice)
        self.changes += 1

    def recall_folder(self) -> None:
        """Annotators close the scene after each patient, and go on with the same study."""
        before, study = last_study(), self.logic.study()
        if study is None:
            self.logic.setStudy(before)
        elif before and Path(before).resolve() != study.folder:
            text = _("The study is now {name}, which this scene belongs to. It was {before}.")
            self.panel.jobs.say(text.format(name=study.folder.name, before=Path(before).name))

    def _follow_folder(self) -> None:
        """It is remembered as soon as it is chosen, before anything has been written there."""
        folder = self.panel.parameters.GetParameter(STUDY).strip()
        if folder and not self._folder:
            self.ui.studySection.collapsed = False
        if folder != self._folder:
            remember_study(folder)
        self._folder = folder


def _acquisition_title(columns: dict[str, str]) -> str:
    """Short, since the panel cannot be narrower than a title."""
    forms = {"manufacturer": "{}", "kernel": "{}", "kvp": "{} kVp", "slice_thickness": "{} mm"}
    words = {name: columns.get(name, "").split() for name in forms}
    known = [form.format(words[name][0][:10]) for name, form in forms.items() if words[name]]
    # In a title, one ampersand would mark a shortcut key.
    return _("Scanner: {}").format(", ".join(known).replace("&", "&&") or _("unknown"))
