"""The Train tab: one model, the network search or the augmentation study, and how it did."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from nodulekit.commands.result import Result
from nodulekit.evaluation.search.settings import Grid
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.groups import has_both_stages
from nodulekit.models.network.settings import NETWORK_PRESETS
from nodulekit.models.settings import FAMILIES
from nodulekit.panel.base import Panel
from nodulekit.panel.choices import (
    chosen,
    chosen_pairs,
    fill_choices,
    fill_methods,
    fill_pairs,
    typed_decimals,
)
from nodulekit.panel.dialogs import open_file
from nodulekit.panel.display import bullets, say
from nodulekit.panel.protocols_part import ProtocolsPart
from nodulekit.panel.tables_part import TablesPart, has_patient_ids, leave_to_write, show_folder
from nodulekit.reports.findings import FIGURES_FOLDER
from nodulekit.scene import result_views
from nodulekit.scene.protocols import grouping_columns, target_columns
from nodulekit.settings import PAPER_PRESETS
from NoduleTrainLib.clinical import ClinicalChoice
from NoduleTrainLib.figures import balanced_point, headline, show_figures, show_parts
from NoduleTrainLib.logic import NoduleTrainLogic

SCREENING, HARMONIZATION = PAPER_PRESETS
PRESETS_OF = {"train": PAPER_PRESETS, "search": (SCREENING,), "study": (HARMONIZATION,)}
FAMILY_OF = {"": "kernel", SCREENING: "ffn", HARMONIZATION: "lasso-svm"}
LEAVE_ONE_OUT = "leave-one-out"


class TrainTab:
    def __init__(
        self,
        panel: Panel,
        logic: NoduleTrainLogic,
        predict_with: Callable[[str], None],
        compare: Callable[[str], None],
    ) -> None:
        self.panel, self.logic, self.ui = panel, logic, panel.ui
        ui = self.ui
        self.tables = TablesPart(panel, ui.tablesHolder, "tables")
        self.protocols = ProtocolsPart(panel, ui.protocolsHolder, self.tables)
        self.clinical = ClinicalChoice(panel)
        self.grid_edits = {
            "architecture": ui.architectureEdit,
            "width": ui.widthEdit,
            "embedding": ui.embeddingEdit,
            "initializer": ui.initializerEdit,
            "optimizer": ui.optimizerEdit,
            "learning_rate": ui.rateEdit,
            "epochs": ui.epochsEdit,
        }
        self._fill_fixed_lists()
        for control in (
            *(ui.taskCombo, ui.methodCombo, ui.familyCombo, ui.meaningCombo, ui.harmonizeCheck),
            *(ui.networkCombo, ui.targetCombo, ui.sensitivitySpin, ui.foldsCombo, ui.testCombo),
            *(ui.repeatsSpin, ui.deviceCombo, ui.seedSpin, ui.outPath),
            *(ui.iccSpin, ui.iccSourcePath, ui.prevalenceSpin),
            *(*self.grid_edits.values(), ui.binWidthEdit, ui.rankCombo, ui.exhaustiveCheck),
        ):
            panel.bind(control, control.objectName)
        ui.methodCombo.connect("activated(int)", lambda: panel.guarded(self.protocols.forget_ticks))
        for button, action in (
            (ui.trainButton, self._start),
            (ui.rocButton, logic.plotRoc),
            (ui.figuresButton, lambda: result_views.show_table(logic.figuresTable())),
            (ui.rankingButton, lambda: result_views.show_table(logic.rankingTable())),
            (ui.reportButton, lambda: open_file(self._saved() / "report.html")),
            (ui.folderButton, lambda: open_file(self._saved())),
            (ui.picturesButton, lambda: open_file(self._saved() / FIGURES_FOLDER)),
            (ui.toCompareButton, lambda: compare(str(self._saved()))),
            (ui.useModelButton, lambda: predict_with(chosen(ui.trainedCombo))),
        ):
            panel.on_click(button, action)

    @property
    def task(self) -> str:
        return chosen(self.ui.taskCombo)

    @property
    def family(self) -> str:
        if self.task == "train":
            return chosen(self.ui.familyCombo) or FAMILY_OF[chosen(self.ui.methodCombo)]
        return "ffn" if self.task == "search" else "lasso-svm"

    @property
    def must_harmonize(self) -> bool:
        """By the panel's choices. A harmonized table brings settings of its own."""
        needs_settings = self.task == "study" and not self.tables.was_harmonized
        return needs_settings or chosen(self.ui.methodCombo) == HARMONIZATION

    @property
    def harmonizes(self) -> bool:
        return self.must_harmonize or self.ui.harmonizeCheck.checked

    def list_choices(self) -> None:
        ui = self.ui
        fill_methods(ui.methodCombo, PRESETS_OF[self.task])
        self._list_families()
        self.tables.read()
        self.protocols.as_paper = chosen(ui.methodCombo) == HARMONIZATION
        self.protocols.runs_every_mode = self.task == "study"
        self.protocols.read(surveys=self.harmonizes)
        table = self.tables.table
        self.clinical.read(table)
        targets = {name: name for name in target_columns(table)} if table else {}
        fill_choices(ui.targetCombo, {"": _("The label")} | targets)
        fill_pairs(ui.testCombo, _("None"), grouping_columns(table) if table else {})

    def refresh(self) -> None:
        ui, panel, task, family = self.ui, self.panel, self.task, self.family
        self.tables.refresh(self.protocols.table)
        self.protocols.refresh()
        has_table = self.tables.table is not None
        is_forced = self.must_harmonize
        ui.harmonizeCheck.visible = has_table and not is_forced
        ui.protocolsHolder.visible = has_table and self.harmonizes
        ui.protocolsLabel.visible = has_table and is_forced
        was_harmonized = has_table and self.tables.was_harmonized
        refit = _("These features were harmonized. That is done again inside each fold.")
        say(ui.harmonizedNote, refit if was_harmonized and not self.harmonizes else "")
        ui.harmonizeCheck.text = (
            _("Harmonize with other settings") if was_harmonized else _("Remove scanner effects")
        )
        for label, control, shown in (
            (ui.familyLabel, ui.familyCombo, task == "train"),
            (ui.networkLabel, ui.networkCombo, self._chooses_network()),
            (ui.targetLabel, ui.targetCombo, FAMILIES[family].learns_numbers),
            (ui.sensitivityLabel, ui.sensitivitySpin, self._sets_threshold()),
            (ui.iccLabel, ui.iccSpin, self._reads_columns()),
            (ui.iccSourceLabel, ui.iccSourcePath, self._reads_columns() and ui.iccSpin.value > 0),
            (ui.prevalenceLabel, ui.prevalenceSpin, task != "study"),
            (ui.testLabel, ui.testCombo, task != "study"),
            (ui.repeatsLabel, ui.repeatsSpin, task == "study"),
            (ui.deviceLabel, ui.deviceCombo, family == "ffn"),
            (self.protocols.ui.modeLabel, self.protocols.ui.modeCombo, task != "study"),
            (self.protocols.ui.groupLabel, self.protocols.ui.groupCombo, task != "study"),
        ):
            label.visible = control.visible = shown
        ui.clinicalSection.visible = has_table and self._reads_columns()
        self.clinical.refresh()
        ui.gridSection.visible = task == "search"
        ui.exhaustiveCheck.visible = not chosen(ui.methodCombo)
        ui.gridSection.title = _("Grid: {count:,} settings").format(count=self._grid_size())
        titles = {"train": _("Train"), "search": _("Search"), "study": _("Run the study")}
        ui.trainButton.text = titles[task]
        panel.require(ui.trainButton, panel.busy() or self._missing())
        say(ui.trainHint, self._missing())
        result = self.logic.trainingResult()
        planned = self._folder() if ui.trainButton.enabled else None
        show_folder(ui.outLabel, planned, result.out if result else None)
        ui.resultSection.visible = result is not None
        say(ui.headline, headline(result.figures) if result else "")
        if result is not None:
            self._draw(result)

    def options(self) -> dict[str, Any]:
        """The keywords of the logic call that the controls stand for."""
        ui, task, folds = self.ui, self.task, chosen(self.ui.foldsCombo)
        options: dict[str, Any] = {
            "preset": chosen(ui.methodCombo),
            "label_meaning": chosen(ui.meaningCombo),
            "seed": ui.seedSpin.value,
            **({"leave_one_out": True} if folds == LEAVE_ONE_OUT else {"folds": folds}),
        }
        if self.harmonizes:
            options |= self.protocols.options(preset_names_them=True)
        if task == "study":
            options.pop("method", None)
            return options | {"mode": None, "group": None, "repeats": ui.repeatsSpin.value}
        options["test_where"] = chosen_pairs(ui.testCombo)
        options["prevalence"] = ui.prevalenceSpin.value / 100 or None
        if self.family == "ffn":
            options["device"] = chosen(ui.deviceCombo)
        if task == "search":
            # Unticked, it must not overrule the paper's method, which runs every setting.
            exhaustive = ui.exhaustiveCheck.checked or None
            return (
                options | self._grid() | {"rank_by": chosen(ui.rankCombo), "exhaustive": exhaustive}
            )
        options["model"] = chosen(ui.familyCombo)
        if self._chooses_network():
            options["preset"] = chosen(ui.networkCombo)
        if FAMILIES[self.family].learns_numbers:
            options["target"] = chosen(ui.targetCombo)
        if self._sets_threshold():
            options["sensitivity"] = ui.sensitivitySpin.value / 100
        if self._reads_columns():
            options["clinical"] = self.clinical.ticked()
            if ui.iccSpin.value:
                options |= {"min_icc": ui.iccSpin.value, "repeats": ui.iccSourcePath.currentPath}
        return options

    def _fill_fixed_lists(self) -> None:
        ui = self.ui
        tasks = {
            "train": _("Train a model"),
            "search": _("Search for the best small network"),
            "study": _("Run the augmentation study"),
        }
        meanings = {
            "diagnosis": _("A confirmed diagnosis"),
            "suspicion": _("Radiologists' suspicion"),
        }
        networks = {
            name: _("The screening paper's Model {number}").format(number=number)
            for number, name in enumerate(NETWORK_PRESETS, start=1)
        }
        folds = {"": _("Default"), "3": "3", "5": "5", "10": "10"}
        rankings = {"auc": _("AUC"), "cascade": _("Sensitivity, then specificity")}
        fill_choices(ui.taskCombo, tasks)
        fill_choices(ui.meaningCombo, meanings)
        fill_choices(ui.networkCombo, {"": _("Recommended")} | networks)
        fill_choices(ui.foldsCombo, folds | {LEAVE_ONE_OUT: _("One for each patient")})
        fill_choices(ui.deviceCombo, {"": _("Processor"), "cuda": _("Graphics card (CUDA)")})
        fill_choices(ui.rankCombo, {"": _("Default")} | rankings)
        for axis, values in Grid().to_dict().items():
            self.grid_edits[axis].placeholderText = " ".join(map(str, values))

    def _list_families(self) -> None:
        """The first entry leaves the choice to the method, and names what that chooses."""
        families = {
            "kernel": _("Kernel regression"),
            "logistic": _("Logistic regression"),
            "lasso-svm": _("LASSO and SVM"),
            "ffn": _("Small network, slice by slice"),
        }
        method = chosen(self.ui.methodCombo)
        usual = _("{family} (as in the paper)") if method else _("{family} (recommended)")
        first = {"": usual.format(family=families[FAMILY_OF[method]])}
        fill_choices(self.ui.familyCombo, first | families)

    def _reads_columns(self) -> bool:
        return self.task == "train" and not FAMILIES[self.family].reads_slices

    def _sets_threshold(self) -> bool:
        return self.family in ("kernel", "logistic")

    def _chooses_network(self) -> bool:
        return self.task == "train" and self.family == "ffn" and not chosen(self.ui.methodCombo)

    def _grid(self) -> dict[str, list[str]]:
        """An empty field leaves that axis as the paper has it."""
        grid = {axis: re.findall(r"[^\s,;]+", edit.text) for axis, edit in self.grid_edits.items()}
        decimals = {"learning_rate": self.ui.rateEdit, "slice_bin_width": self.ui.binWidthEdit}
        return grid | {axis: typed_decimals(edit) for axis, edit in decimals.items()}

    def _grid_size(self) -> int:
        papers = Grid().to_dict()
        return math.prod(
            len(set(typed)) or len(papers.get(axis, [None])) for axis, typed in self._grid().items()
        )

    def _missing(self) -> str:
        table = self.protocols.table
        if self.protocols.problem or table is None:
            return self.protocols.problem
        if not (np.any(table.labels == 0) and np.any(table.labels == 1)):
            return _(
                "Training needs both benign and malignant nodules. Label them in Nodule "
                "Radiomics, or choose a file of labels under “Labels and columns”."
            )
        if not has_patient_ids(table):
            return _(
                "Some nodules have no patient id, so a patient could be on both sides of a split. "
                "Add the ids, or tick “Each row is a different patient”."
            )
        if FAMILIES[self.family].reads_slices and table.slices is None:
            return _("A network reads features by slice, which only a study holds. Add a study.")
        if self.task == "study" and not has_both_stages(table):
            return _("The study needs early and later scans. Give the nodules their stage.")
        if self.task == "study" and chosen(self.ui.foldsCombo) == LEAVE_ONE_OUT:
            return _("The study needs a number of folds. Choose one under “Advanced”.")
        return self.protocols.missing(self._learned(table)) if self.harmonizes else ""

    def _learned(self, table: FeatureTable) -> FeatureTable:
        has_target = FAMILIES[self.family].learns_numbers and chosen(self.ui.targetCombo)
        # Only the columns are looked at, and this runs after every click.
        table = replace(table.with_features(()), slices=None)
        return table if has_target else table.rows(table.labels >= 0)

    def _folder(self) -> Path:
        suffix = {"train": "model", "search": "search", "study": "augmentation"}[self.task]
        return self.tables.results_folder(self.ui.outPath.currentPath, suffix)

    def _start(self) -> None:
        titles = {"train": _("Training"), "search": _("Searching"), "study": _("Running the study")}
        if leave := leave_to_write(folder := self._folder()):
            choice, options = self.protocols.choice(), self.options()
            job = self.logic.trainingJob(self.task, choice, folder, **options, **leave)
            self.panel.start(titles[self.task], job, self.ui.resultSection)

    def _draw(self, result: Result) -> None:
        ui = self.ui
        show_figures(ui.figureTitle, ui.figureGrid, result.figures)
        say(ui.balancedLabel, balanced_point(result.figures))
        show_parts(ui.partsGrid, result.figures)
        ui.picturesButton.visible = ui.toCompareButton.visible = result.command != "study"
        say(ui.trainNotes, bullets(result.notes))
        ui.rankingButton.visible = result.command == "search"
        fill_choices(ui.trainedCombo, {path: Path(path).stem for path in result.models})
        ui.trainedCombo.visible = len(result.models) > 1
        ui.useModelButton.visible = bool(result.models)

    def _saved(self) -> Path:
        return Path((self.logic.trainingResult() or Result()).out)
