"""All that the Nodule Radiomics panel does, as calls for the Python console. No Qt here."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from nodulekit.cohort.store.study import Study
from nodulekit.cohort.store.study_case import StudyCase
from nodulekit.cohort.tables.columns import checked_cells
from nodulekit.errors import InputError
from nodulekit.parallel.tasks import Workers
from nodulekit.progress import Progress, no_progress
from nodulekit.scene.nodules import SceneNodule
from NoduleRadiomicsLib import studies
from NoduleRadiomicsLib.patient_logic import PatientLogic

if TYPE_CHECKING:
    from nodulekit.workflows.discover import DiscoverSummary
    from nodulekit.workflows.extract import ExtractSummary
    from nodulekit.workflows.merge import MergeSummary


class NoduleRadiomicsLogic(PatientLogic):
    """Adds studies and batches to the calls on nodules and patients."""

    def addToStudy(self, nodule: SceneNodule, overwrite: bool = False) -> str:
        """Add the nodule or save its changes. Returns a notice for the user, normally empty.

        Raises `CaseExistsError` rather than replace another outline, unless told to `overwrite`.
        """
        return studies.save_nodule(self.requiredStudy(), nodule, self.result(nodule), overwrite)

    def cases(self) -> list[StudyCase]:
        """The study's cases, flagged ones first."""
        return self.requiredStudy().cases(flagged_first=True)

    def openCase(self, caseId: str, discardChanges: bool = False) -> SceneNodule:
        """Load a case of the study, in place of the one that was opened before."""
        if not discardChanges:
            for volume in studies.opened_scans(self.scene):
                studies.require_saved(self.nodules(volume), self.result)
        nodule = studies.open_case(self.scene, self.requiredStudy(), caseId, self.settings())
        self.showNodule(nodule)
        return nodule

    def labelCases(self, caseIds: list[str], /, **columns: str) -> str:
        """Set the label, stage or other columns of cases, without loading or touching outlines."""
        study, cells = self.requiredStudy(), checked_cells(columns)
        notice = study.set_many(dict.fromkeys(caseIds, cells))
        for nodule in self.nodules():
            if (link := studies.link_to(study, nodule)) and link.case_id in caseIds:
                studies.note_saved_cells(nodule, link, cells)
        return notice

    def removeCase(self, caseId: str, *moreIds: str) -> str:
        """Delete cases from the study, with their labels and outlines, and close them if open."""
        study = self.requiredStudy()
        notice = study.remove(caseId, *moreIds)
        for nodule in self.nodules():
            if (link := studies.link_to(study, nodule)) and link.case_id in (caseId, *moreIds):
                nodule.change(link=None)
                if link.was_opened:
                    self.removeNodule(nodule)
        return notice

    def requiredStudy(self) -> Study:
        if (study := self.study()) is None:
            raise InputError("no study is chosen; choose a folder for it first (setStudy)")
        return study

    # Batches. They run in this process; the panel runs the same commands in a child.

    def runBatch(
        self,
        source: Path | str,
        jobs: int | None = None,
        progress: Progress = no_progress,
        overwrite: bool = False,
    ) -> "ExtractSummary":
        """Add a case list, or a folder of saved scenes, to the study."""
        from nodulekit.workflows.extract import extract
        from nodulekit.workflows.scenes import extract_scenes

        is_scenes = Path(source).is_dir() and not Study(source).store.exists()
        run = partial(extract_scenes, overwrite=overwrite) if is_scenes else extract
        return run(source, self.requiredStudy().folder, self.settings(), Workers(jobs), progress)

    def mergeStudy(self, other: Path | str, prefixIds: bool = False) -> "MergeSummary":
        """Copy every case of another study into this one."""
        from nodulekit.workflows.merge import merge

        return merge([Path(other)], self.requiredStudy().folder, prefixIds)

    def pairFolder(
        self, folder: Path | str, caseList: Path | str, overwrite: bool = False
    ) -> "DiscoverSummary":
        """Pair the folder's scans with its boxes and outlines, into a case list to check."""
        from nodulekit.workflows.discover import discover

        return discover(Path(folder), Path(caseList), overwrite=overwrite)
