"""Batches, pairing and merging. Each is a `nodulekit` command in a child process."""

import tempfile
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from nodulekit.cohort.tables.files import CONTACT_SHEET_FILE, SETTINGS_FILE, write_settings
from nodulekit.commands.result import Result
from nodulekit.panel.dialogs import ask_file, ask_folder, ask_save_path, open_file
from nodulekit.scene.commands import Job
from NoduleRadiomicsLib.sections.base import Section
from NoduleRadiomicsLib.sections.study import StudySection


class BatchSection(Section):
    def __init__(self, study: StudySection) -> None:
        self.study = study
        super().__init__(study.panel)

    def build(self) -> None:
        ui, panel = self.ui, self.panel
        self._scratch = tempfile.TemporaryDirectory(prefix="nodulekit-panel-")
        panel.bind(ui.prefixIds, "PrefixIds")
        panel.act(ui.runListButton, self._run_list)
        panel.act(ui.runScenesButton, self._run_scenes)
        panel.act(ui.pairButton, self._pair)
        panel.act(ui.mergeButton, self._merge)
        panel.act(ui.sheetButton, lambda: open_file(self._folder() / CONTACT_SHEET_FILE))

    def refresh(self) -> None:
        ui, panel, study = self.ui, self.panel, self.logic.study()
        no_study = "" if study else _("Choose the study's folder above first.")
        for button in (ui.runListButton, ui.runScenesButton, ui.mergeButton):
            panel.require(button, panel.busy() or no_study, ui.batchHint)
        panel.require(ui.pairButton, panel.busy())
        has_sheet = study and (study.folder / CONTACT_SHEET_FILE).is_file()
        panel.require(ui.sheetButton, "" if has_sheet else _("Run a batch first."))

    def _folder(self) -> Path:
        return self.logic.requiredStudy().folder

    def _run_list(self) -> None:
        kinds = _("Case lists") + " (*.csv *.tsv *.txt *.xlsx)"
        if path := ask_file(_("Choose the case list"), kinds):
            self._extract("extract", path)

    def _run_scenes(self) -> None:
        if folder := ask_folder(_("Choose the folder of saved scenes")):
            self._extract("scenes", folder)

    def _extract(self, command: str, source: Path) -> None:
        if not self.study.ensure_folder():
            return
        settings, scratch = self.logic.settings(), Path(self._scratch.name)
        write_settings(scratch, settings.to_dict())
        options = {"settings": scratch / SETTINGS_FILE, "engine": settings.engine}
        options["folder" if command == "scenes" else "cases"] = source
        self._add_to_study(_("Outlining"), command, options)

    def _merge(self) -> None:
        other = ask_folder(_("Choose the study to copy from"))
        if other and self.study.ensure_folder():
            options = {"studies": [other], "prefix_ids": self.ui.prefixIds.checked}
            self._add_to_study(_("Merging"), "merge", options)

    def _add_to_study(self, title: str, command: str, options: dict[str, Any]) -> None:
        self.panel.run_job(
            title, Job(command, {"out": self._folder(), **options}, self._show_cases)
        )

    def _pair(self) -> None:
        folder = ask_folder(_("Choose the folder of scans, ROI files and outlines"))
        out = folder and ask_save_path(_("Save the case list"), folder / "cases.csv", "CSV (*.csv)")
        if out:
            # The dialog has asked before it gave the name of a file that exists.
            options = {"folder": folder, "out": out, "overwrite": out.exists()}
            self.panel.run_job(_("Pairing"), Job("discover", options, self._show_list))

    def _show_list(self, result: Result) -> None:
        self.panel.jobs.say("\n".join(result.lines()))
        open_file(Path(result.out))

    def _show_cases(self, result: Result) -> None:
        said = "\n".join([*result.lines(), *result.problem_lines()])
        self.study.changed(said.replace(result.out, Path(result.out).name))
        # The user may have gone on to other work in the meantime.
        if self.ui.studyTabs.currentWidget() == self.ui.batchPage:
            self.ui.studyTabs.setCurrentWidget(self.ui.casesPage)
            self.panel.reveal(self.ui.studyTabs)
