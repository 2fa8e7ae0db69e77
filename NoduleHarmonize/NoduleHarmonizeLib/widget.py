"""The Nodule Harmonize panel."""

import contextlib
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from NoduleHarmonizeLib.logic import HarmonizeResult, NoduleHarmonizeLogic
from nodulekit.commands.result import Result
from nodulekit.errors import NodulekitError
from nodulekit.harmonization.paper import PRESET
from nodulekit.panel.base import Panel
from nodulekit.panel.choices import chosen, fill_choices, fill_methods
from nodulekit.panel.dialogs import ask_file, ask_save_path, for_panel, open_file
from nodulekit.panel.display import bullets, fill_grid, say, stretch_column
from nodulekit.panel.protocols_part import ProtocolsPart
from nodulekit.panel.tables_part import TablesPart, leave_to_write, show_folder
from nodulekit.scene import result_views
from nodulekit.scene.commands import Job
from nodulekit.scene.protocols import column_title, feature_title

HARMONIZER_FILES = "JSON (*.json)"


class NoduleHarmonizeWidget(Panel):
    logic: NoduleHarmonizeLogic

    def build(self) -> None:
        ui = self.ui
        self.logic = NoduleHarmonizeLogic()
        self.tables = TablesPart(self, ui.tablesHolder, "tables")
        self.protocols = ProtocolsPart(self, ui.protocolsHolder, self.tables)
        self._listed_for: object = None
        self._ranking = self.background()
        fill_methods(ui.methodCombo, (PRESET,))
        stretch_column(ui.resultGrid, 0)
        self.bind(ui.methodCombo, "Method")
        self.bind(ui.outPath, "Out")
        ui.methodCombo.connect("activated(int)", lambda: self.guarded(self.protocols.forget_ticks))
        ui.columnCombo.connect("activated(int)", lambda: self.guarded(self._plot_most_affected))
        ui.featureCombo.connect("activated(int)", lambda: self.guarded(self._plot_feature))
        for button, action in (
            (ui.harmonizeButton, self._harmonize),
            (ui.applyButton, self._apply),
            (ui.verifyButton, self._verify),
            (ui.overviewButton, self.logic.plotDependence),
            (ui.featureButton, self._plot_feature),
            (ui.tableButton, lambda: result_views.show_table(self.logic.harmonizedTable())),
            (ui.leftOutButton, lambda: result_views.show_table(self.logic.leftOutTable())),
            (ui.reportButton, lambda: open_file(Path(self.logic.requiredResult().report))),
            (ui.folderButton, lambda: open_file(Path(self.logic.requiredResult().folder))),
            (ui.saveButton, self._save),
            (ui.trainButton, self._train),
        ):
            self.on_click(button, action)

    def list_choices(self) -> None:
        self.protocols.as_paper = bool(chosen(self.ui.methodCombo))
        self.tables.read()
        self.protocols.read()

    def refresh(self) -> None:
        ui, protocols = self.ui, self.protocols
        self.tables.refresh(protocols.table)
        protocols.refresh()
        ui.protocolsSection.visible = self.tables.table is not None
        self.require(ui.harmonizeButton, self.busy() or protocols.missing())
        say(ui.harmonizeHint, protocols.missing())
        self.require(ui.verifyButton, self.busy() or protocols.missing())
        self.require(ui.applyButton, self.busy() or protocols.problem)
        result = self.logic.result()
        planned = self._folder() if ui.harmonizeButton.enabled else None
        show_folder(ui.outLabel, planned, result.folder if result else None)
        ui.resultSection.visible = result is not None
        say(ui.headline, _headline(result) if result else "")
        if result is not None:
            self._draw(result)

    def _draw(self, result: HarmonizeResult) -> None:
        ui = self.ui
        say(ui.notes, "\n".join(map(for_panel, result.notes)))
        say(ui.warnings, bullets(result.warnings))
        ui.leftOutButton.visible = bool(result.left_out)
        ui.leftOutButton.text = _("{count} left out: see why").format(count=len(result.left_out))
        rows = [
            [column_title(column), f"{before:.0%}", f"{result.after[column]:.0%}"]
            for column, before in result.before.items()
        ]
        fill_grid(ui.resultGrid, rows)
        ui.comparePanel.visible = bool(rows)
        fill_choices(ui.columnCombo, {column: column_title(column) for column in result.before})
        column = chosen(ui.columnCombo)
        if rows and self._listed_for != (result, column):
            self._list_features(result, column)

    def _list_features(self, result: HarmonizeResult, column: str) -> None:
        """The most affected first. If the folder is gone, the buttons say so when pressed."""
        self.ui.featureCombo.clear()
        self._listed_for = None
        key, comparison_of = (result, column), self.logic.comparisonOf
        if done := self._ranking.outcome(key, lambda: comparison_of(result).most_affected(column)):
            self._listed_for = key
            with contextlib.suppress(NodulekitError):
                names = done.result()
                fill_choices(self.ui.featureCombo, {name: feature_title(name) for name in names})

    def _folder(self) -> Path:
        return self.tables.results_folder(self.ui.outPath.currentPath, "harmonized")

    def _harmonize(self) -> None:
        if leave := leave_to_write(folder := self._folder()):
            options = self.protocols.options(preset_names_them=True) | leave
            job = self.logic.harmonizeJob(
                self.protocols.choice(), folder, preset=chosen(self.ui.methodCombo), **options
            )
            self.start(_("Harmonizing"), job, self.ui.resultSection)

    def _apply(self) -> None:
        harmonizer = ask_file(_("Choose a saved harmonizer"), HARMONIZER_FILES)
        if harmonizer and (leave := leave_to_write(folder := self._folder())):
            job = self.logic.harmonizeJob(
                self.protocols.choice(), folder, apply=harmonizer, **leave
            )
            self.start(_("Applying the harmonizer"), job, self.ui.resultSection)

    def _verify(self) -> None:
        options = self.protocols.options() | {"engine": None}
        options.pop("method", None)
        job = self.logic.verifyJob(self.protocols.choice(), **options)

        def say_verdict_first(result: Result) -> None:
            self.jobs.say("\n".join([*result.notes, *result.headline]))

        self.run_job(
            _("Comparing with neuroCombat"), Job(job.command, job.keywords, say_verdict_first)
        )

    def _plot_most_affected(self) -> None:
        self.logic.plotFeature(chosen(self.ui.columnCombo))

    def _plot_feature(self) -> None:
        self.logic.plotFeature(chosen(self.ui.columnCombo), chosen(self.ui.featureCombo))

    def _save(self) -> None:
        beside_result = Path(f"{self.logic.requiredResult().folder}.json")
        if path := ask_save_path(_("Save the harmonizer"), beside_result, HARMONIZER_FILES):
            self.logic.saveHarmonizer(path, overwrite=True)

    def _train(self) -> None:
        slicer.util.getModuleWidget("NoduleTrain").train_on(
            Path(self.logic.requiredResult().folder)
        )
        slicer.util.selectModule("NoduleTrain")


def _headline(result: HarmonizeResult) -> str:
    text = result.headline or _("Harmonized {count} nodules.").format(count=result.nodules)
    if result.left_out:
        text += " " + _("Nodules left out: {count}.").format(count=len(result.left_out))
    return text
