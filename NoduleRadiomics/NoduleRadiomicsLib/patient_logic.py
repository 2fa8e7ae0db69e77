"""The console's calls on a patient: follow-up, guidelines, the report and DICOM. No Qt here."""

import contextlib
from pathlib import Path
from typing import Any

from nodulekit.cohort.tables.columns import checked_cells
from nodulekit.errors import InputError
from nodulekit.imaging.point import Mark
from nodulekit.imaging.volume import Volume
from nodulekit.models.model import Model
from nodulekit.outputs import single_file
from nodulekit.reports.dicom.writing import without_source, write_dicom
from nodulekit.reports.paragraph import findings_paragraph, latest_exams
from nodulekit.reports.patient import write_patient_report
from nodulekit.scene.analysis import assessed
from nodulekit.scene.nodules import SceneNodule, nodule_input
from nodulekit.scene.scans import scan_of
from nodulekit.scene.volumes import add_volume_node
from nodulekit.screening.reading import PatientRead
from NoduleRadiomicsLib import marking, matches, patients
from NoduleRadiomicsLib.nodule_logic import NoduleLogic
from NoduleRadiomicsLib.showing import COMPARED


class PatientLogic(NoduleLogic):
    def loadFollowUpPhantom(self) -> tuple[Any, Any]:
        """Two synthetic scans a year apart, earlier and later, with the nodules' points marked.

        On the later one, only the new nodule is marked.
        """
        from nodulekit.phantoms.follow_up import follow_up_pair

        nodes = []
        for phantom, names in zip(follow_up_pair(), (None, ["new"]), strict=True):
            scan = Volume(phantom.scan.array.copy(), phantom.scan.ijk_to_lps)
            nodes.append(add_volume_node(self.scene, scan, f"Synthetic {phantom.date.year}"))
            cells = {"synthetic": "yes", "scan_date": phantom.date.isoformat()}
            marking.keep_scan_columns(nodes[-1], phantom.acquisition | cells)
            for name in names or phantom.marks:
                self.process(nodes[-1], phantom.marks[name])
        self.showNodule(self.nodules(nodes[0])[0])
        return nodes[0], nodes[1]

    def follow(self, volumeNode: Any, otherNode: Any) -> PatientRead:
        """Look for each scan's nodules on the other one, and on the patient's further scans."""
        matches.follow(volumeNode, otherNode, self.result, self.settings())
        self.selectScan(self.currentScan())
        return self.read(volumeNode)

    def read(self, volumeNode: Any) -> PatientRead:
        """Place, change, guideline categories and risks of every nodule of that scan's patient."""
        return patients.read(self._patient(volumeNode))

    def setScanColumns(self, volumeNode: Any, /, **columns: object) -> None:
        """`scan_date`, `patient_id`, or facts of the patient, such as `age` and `smoking`."""
        marking.keep_scan_columns(volumeNode, checked_cells(columns))

    def markAgain(self, nodule: SceneNodule, mark: Mark | None = None) -> None:
        """Move it, and keep its ids. With no `mark`, the user's next click gives the place."""
        if reason := marking.why_not_move(nodule):
            raise InputError(f"{nodule.name} cannot be moved: {reason}")
        if mark is None:
            marking.ask_to_move(nodule)
        else:
            marking.move(nodule, mark)

    def acceptOutline(self, nodule: SceneNodule) -> None:
        super().acceptOutline(nodule)
        matches.confirm_tie(nodule, self.result)

    def unlinkNodule(self, nodule: SceneNodule) -> None:
        """It is not the nodule that the other scans show under its id."""
        if nodule.is_unseen:
            self.removeNodule(nodule)
        else:
            matches.unlink(nodule, self.result)

    def compare(self, otherNode: Any) -> None:
        """The panel shows that scan of the patient beside the current one. None ends this."""
        self.getParameterNode().SetNodeReferenceID(COMPARED, otherNode and otherNode.GetID())

    def comparedScan(self) -> Any:
        scan, other = self.currentScan(), self.getParameterNode().GetNodeReference(COMPARED)
        is_valid = scan and other is not scan and other in patients.scans_of_patient(scan)
        return other if is_valid else None

    def findingsText(self, volumeNode: Any) -> str:
        """The paragraph on the patient's latest scan, to paste into a radiology report."""
        return findings_paragraph(self.read(volumeNode))

    def writeDicom(self, volumeNode: Any, folder: Path | str, overwrite: bool = False) -> list[str]:
        """A SEG and an SR for each of the patient's scans. Returns why any scan was left out.

        The files carry the patient's identity. Use one folder for each patient.
        """
        found = self._patient(volumeNode)
        sources = {exam: scan_of(node).series for exam, node in found.volumes.items()}
        write_dicom(Path(folder), read := patients.read(found), sources, overwrite)
        return without_source(read, sources)

    def writeReport(
        self,
        nodule: SceneNodule,
        path: Path | str,
        model: Path | str | None = None,
        overwrite: bool = False,
    ) -> None:
        """One HTML page on the nodule's patient, with all of that patient's nodules and scans."""
        found, scorer = self._patient(nodule.volume), Model.load(model)
        if not nodule.is_unseen:
            self.result(nodule)
        read, scores = patients.read(found), {}
        for exam in latest_exams(read):
            for finding in (each for each in exam.findings if each.nodule):
                with contextlib.suppress(InputError):  # The page then has no score for it.
                    given = nodule_input(found.nodules[finding])
                    scores[exam, finding.nodule_id] = assessed(given, scorer)
        with single_file(path, overwrite) as draft:
            write_patient_report(draft, read, scores, scorer)

    def _patient(self, volumeNode: Any) -> patients.ScenePatient:
        return patients.patient_of(patients.scans_of_patient(volumeNode), self.result)
