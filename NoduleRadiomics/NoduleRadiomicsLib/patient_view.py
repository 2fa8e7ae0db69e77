"""The screening read of the patient in view, which two sections show. No Qt here."""

from typing import Any

from nodulekit.cohort.scene_nodules import NODULE_STATE
from nodulekit.errors import NodulekitError
from nodulekit.scene.state import stored_state
from nodulekit.screening.reading import PatientRead, Reading
from NoduleRadiomicsLib import marking, patients
from NoduleRadiomicsLib.logic import NoduleRadiomicsLogic


class PatientView:
    """`catch_up` reads the patient again only if something has changed that the read rests on."""

    def __init__(self, logic: NoduleRadiomicsLogic) -> None:
        self._logic, self._key = logic, object()
        self._scans: list[Any] = []
        self.found: patients.ScenePatient | None = None
        self.read: PatientRead | None = None
        self.problem = ""

    @property
    def scans(self) -> list[Any]:
        """The panel may be drawn between the deletion of one and the next `catch_up`."""
        return [node for node in self._scans if node.GetScene() is not None]

    def catch_up(self, outcomes: dict[Any, Any], is_wanted: bool) -> None:
        """A single scan is read only if that `is_wanted`, as mapping its lungs takes a moment."""
        scan = self._logic.currentScan()
        self._scans = patients.scans_of_patient(scan) if scan else []
        nodules = [each for node in self.scans for each in marking.nodules_on(node)]
        key = bool(nodules and (is_wanted or self.scans[1:])) and (
            [(node.GetID(), stored_state(node, marking.KNOWN_COLUMNS)) for node in self.scans],
            [(n, n.name, stored_state(n.node, NODULE_STATE), outcomes.get(n)) for n in nodules],
        )
        if key == self._key:
            return
        self._key, self.found, self.read, self.problem = key, None, None, ""
        if key:
            try:
                self.found = patients.patient_of(self.scans, self._logic.result)
                self.read = patients.read(self.found)
            except NodulekitError as error:
                self.problem = str(error)

    def same_as(self, nodule: Any) -> str:
        """The name of the mark that counts, if this is a second mark of one nodule."""
        first = self.found.doubles.get(nodule) if self.found else None
        return first.name if first else ""

    def reading_of(self, nodule: Any) -> Reading | None:
        return self.found.reading_of(self.read, nodule) if self.found and self.read else None
