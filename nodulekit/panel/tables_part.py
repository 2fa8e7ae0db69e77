"""The list of studies, files and table nodes that a panel works on, and where its results go."""

import itertools
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from nodulekit.cohort.tables.files import FEATURES_FILE
from nodulekit.cohort.tables.harmonized import raw_table
from nodulekit.cohort.tables.naming import UNNAMED, Naming
from nodulekit.errors import MissingPackageError, NodulekitError
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.harmonizer import is_harmonized
from nodulekit.panel.base import Panel
from nodulekit.panel.choices import chosen_pairs, fill_pairs, typed_words
from nodulekit.panel.dialogs import ask_files, ask_folder, confirm, for_panel
from nodulekit.panel.display import plain_tip, say
from nodulekit.panel.install import ensure_packages
from nodulekit.panel.packages import COHORT
from nodulekit.panel.places import current_study
from nodulekit.panel.waiting import one_shot_timer, patiently
from nodulekit.scene.protocols import grouping_columns
from nodulekit.scene.state import read_state, write_state
from nodulekit.scene.table_choice import TableChoice

ROWS_SHOWN = 4
TYPING_PAUSE_MS = 600
TYPED_ROWS = (
    *("features", "sheet", "joinSheet", "idColumn", "patientColumn"),
    *("labelColumn", "positiveLabel", "negativeLabel"),
)
FINISHED_FILES = ("report.html", "scores.csv")


class TablesPart:
    """Its state is kept under `name`. One that only `lists` reads nothing, and takes case lists.

    After `read`, `table` holds the raw values of all the tables, or `problem` says why not.
    While it `is_reading`, `table` is still the earlier one, so that the lists keep their entries.
    """

    def __init__(self, panel: Panel, holder: Any, name: str, lists: bool = False) -> None:
        self.panel, self.name, self._lists = panel, name, lists
        self.fills_name, self.starts_with_study = f"{name}Fills", True
        self.ui = ui = panel.add_form(Path(__file__).with_suffix(".ui"), holder)
        self.table: FeatureTable | None = None
        self.problem, self.was_harmonized = "", False
        self._stamp: object = None
        self._reading = panel.background()
        self.is_reading = False
        self._lacks_packages = False
        if lists:
            for control in (ui.whereLabel, ui.whereCombo, ui.featuresLabel, ui.featuresEdit):
                control.visible = False
        panel.on_click(ui.addStudyButton, self._add_study)
        panel.on_click(ui.addFileButton, self._add_files)
        panel.on_click(ui.installButton, self._install)
        panel.on_click(ui.removeButton, self._remove)
        ui.tableSelector.connect("nodeActivated(vtkMRMLNode*)", self._add_node)
        panel.bind(ui.joinPath, f"{name}Join")
        panel.bind(ui.whereCombo, f"{name}Where")
        self._edits = [getattr(ui, f"{row}Edit") for row in TYPED_ROWS]
        for row, edit in zip(TYPED_ROWS, self._edits, strict=True):
            panel.bind(edit, f"{name}{row[0].upper()}{row[1:]}")
        self._typing_timer = one_shot_timer(panel.update)
        panel.bind(ui.patientsCheck, f"{name}RowsArePatients")

    def sources(self) -> list[Any]:
        """Until the user changes the list, it holds the study that Nodule Radiomics has open."""
        parameters = self.panel.parameters
        paths = read_state(parameters, self.name, lambda state: list(state["paths"]))
        if paths is None:
            study = current_study() if self.starts_with_study else ""
            paths = [study] if study and Path(study, FEATURES_FILE).is_file() else []
        count = parameters.GetNumberOfNodeReferences(self.name)
        nodes = (parameters.GetNthNodeReference(self.name, index) for index in range(count))
        return [*map(Path, paths), *filter(None, nodes)]

    def set_sources(self, sources: list[Any]) -> None:
        parameters, sources = self.panel.parameters, list(dict.fromkeys(sources))
        paths = [str(each.absolute()) for each in sources if isinstance(each, Path)]
        with slicer.util.NodeModify(parameters):
            # What the user filled in for some scans need not be true of others.
            if set(sources) - set(self.sources()):
                write_state(parameters, self.fills_name, None)
            write_state(parameters, self.name, {"paths": paths})
            parameters.RemoveNodeReferenceIDs(self.name)
            for node in (each for each in sources if not isinstance(each, Path)):
                parameters.AddNodeReferenceID(self.name, node.GetID())

    def choice(self) -> TableChoice:
        ui = self.ui
        return TableChoice(
            tuple(self.sources()),
            ui.joinPath.currentPath.strip(),
            tuple(chosen_pairs(ui.whereCombo).items()),
            tuple(typed_words(ui.featuresEdit)),
            ui.patientsCheck.checked,
            naming=Naming(
                sheet=ui.sheetEdit.text.strip(),
                join_sheet=ui.joinSheetEdit.text.strip()
                if _is_workbook(ui.joinPath.currentPath)
                else "",
                id_column=ui.idColumnEdit.text.strip(),
                patient_column=ui.patientColumnEdit.text.strip(),
                label_column=ui.labelColumnEdit.text.strip(),
                positive_label=tuple(typed_words(ui.positiveLabelEdit)),
                negative_label=tuple(typed_words(ui.negativeLabelEdit)),
            ),
        )

    def read(self) -> None:
        """Read the tables if they have changed, and list what depends on them."""
        choice = self.choice()
        # A large table would take seconds to read again at each key.
        if typed := [edit for edit in self._edits if edit.modified]:
            typed[0].modified = False
            self._typing_timer.start(TYPING_PAUSE_MS)
        elif (self.is_reading or choice.stamp() != self._stamp) and not self._typing_timer.active:
            self._read(choice)
        groups = grouping_columns(self.table) if self.table else {}
        fill_pairs(self.ui.whereCombo, _("All"), groups)

    def refresh(self, table: FeatureTable | None = None) -> None:
        """`table` is what is left of the tables after the user's choices."""
        ui, sources = self.ui, self.sources()
        names = [_listed(each) for each in sources]
        if names != [ui.sourceList.item(row).text() for row in range(ui.sourceList.count)]:
            ui.sourceList.clear()
            ui.sourceList.addItems(names)
            rows_height = min(len(names), ROWS_SHOWN) * max(ui.sourceList.sizeHintForRow(0), 0)
            ui.sourceList.setFixedHeight(rows_height + 6)
        for row, source in enumerate(sources):
            ui.sourceList.item(row).setToolTip(
                plain_tip(str(source)) if isinstance(source, Path) else ""
            )
        ui.sourceList.visible = ui.removeButton.visible = bool(sources)
        ui.tableSelector.setCurrentNodeID("")
        has_workbook = any(map(_is_workbook, self.choice().paths))
        ui.sheetLabel.visible = ui.sheetEdit.visible = has_workbook or bool(ui.sheetEdit.text)
        joins_workbook = _is_workbook(ui.joinPath.currentPath)
        ui.joinSheetLabel.visible = ui.joinSheetEdit.visible = joins_workbook
        ui.installButton.visible = self._lacks_packages
        say(ui.summary, self.problem if self.is_reading else _summary(table) if table else "")
        lacks_patients = table is not None and not has_patient_ids(table)
        ui.patientsCheck.visible = lacks_patients or ui.patientsCheck.checked

    def results_folder(self, typed: str, suffix: str) -> Path:
        """The folder typed; else one beside the first table that holds no finished run."""
        if typed.strip():
            return Path(typed.strip()).absolute()
        first = next(iter(self.choice().paths), Path(slicer.app.defaultScenePath, "nodules"))
        first = first.parent if first.name == FEATURES_FILE else first
        base = f"{first.name if first.is_dir() else first.stem}-{suffix}"
        names = itertools.chain([base], (f"{base}-{number}" for number in itertools.count(2)))
        return next(each for name in names if not _is_finished(each := first.parent / name))

    def _read(self, choice: TableChoice) -> None:
        table, self.table, self.problem = self.table, None, ""
        self._stamp, self._lacks_packages, self.is_reading = choice.stamp(), False, False
        try:
            if not choice.sources:
                self.problem = _("Add a study or a table first.")
            elif self._lists:
                pass
            elif not all(isinstance(each, Path) for each in choice.sources):
                # The user must not edit or delete a table node while it is read.
                self.table, self.was_harmonized, self._stamp = patiently(lambda: _raw(choice))
            elif done := self._reading.outcome(choice.stamp()[0], lambda: _raw(choice)):
                self.table, self.was_harmonized, self._stamp = done.result()
            else:
                self.table, self.problem, self.is_reading = table, _("Reading the tables…"), True
        except (ModuleNotFoundError, MissingPackageError):
            self.problem = _("Reading these tables needs more packages. Install them above.")
            self._lacks_packages = True
        except NodulekitError as error:
            self.problem = for_panel(str(error))
            options = (*vars(UNNAMED), "features")
            if choice.naming != UNNAMED or any(f"`{each}=" in str(error) for each in options):
                self.ui.readingSection.collapsed = False

    def _install(self) -> None:
        if ensure_packages(COHORT):
            self._stamp = None

    def _add(self, sources: list[Any]) -> None:
        self.set_sources([*self.sources(), *sources])
        self.panel.update()
        if self._lacks_packages:
            self._install()

    def _add_study(self) -> None:
        if folder := ask_folder(_("Choose a folder")):
            self._add([folder])

    def _add_files(self) -> None:
        name_filter = _("Tables") + " (*.csv *.tsv *.txt *.xlsx)"
        if paths := ask_files(_("Choose tables"), name_filter):
            self._add(paths)

    def _add_node(self, node: Any) -> None:
        if node is not None:
            self.panel.guarded(lambda: self._add([node]))

    def _remove(self) -> None:
        """The selected one, or else the last."""
        sources = self.sources()
        sources.pop(self.ui.sourceList.currentRow)
        self.set_sources(sources)


def leave_to_write(folder: Path) -> dict[str, bool]:
    """The job's `overwrite` keyword; or nothing, if the user wants the earlier results kept."""
    question, is_taken = _("{folder} holds earlier results. Replace them?"), _is_finished(folder)
    is_allowed = not is_taken or confirm(question.format(folder=folder))
    return {"overwrite": is_taken} if is_allowed else {}


def show_folder(label: Any, planned: Path | None, saved: str | None) -> None:
    """Say where the result in view was `saved`, or else where a run will write."""
    folder = Path(saved) if saved else planned
    text = _("Saved in the folder {name}.") if saved else _("The results go to the folder {name}.")
    say(label, text.format(name=folder.name) if folder else "")
    label.toolTip = plain_tip(str(folder))


def has_patient_ids(table: FeatureTable) -> bool:
    return "patient_id" in table.columns and bool((table.columns["patient_id"] != "").all())


def _raw(choice: TableChoice) -> tuple[FeatureTable, bool, object]:
    """The raw values, whether the tables were harmonized, and their stamp.

    Tables that change meanwhile are read again, but only once, as a batch may write for hours.
    """
    stamp, whole = choice.stamp(), choice.read_whole()
    if choice.stamp() != stamp:
        stamp, whole = choice.stamp(), choice.read_whole()
    return raw_table(whole, choice.paths)[0], is_harmonized(whole), stamp


def _is_workbook(path: Path | str) -> bool:
    return str(path).strip().lower().endswith((".xlsx", ".xlsm"))


def _is_finished(folder: Path) -> bool:
    return any((folder / name).exists() for name in FINISHED_FILES)


def _listed(source: Any) -> str:
    if isinstance(source, Path):
        return "/".join(source.parts[-2:]) if source.name == FEATURES_FILE else source.name
    return _("{name} (in the scene)").format(name=source.GetName())


def _summary(table: FeatureTable) -> str:
    counts = {
        "nodules": len(table),
        "features": len(table.names),
        "benign": (table.labels == 0).sum(),
        "malignant": (table.labels == 1).sum(),
    }
    text = _("{nodules} nodules ({benign} benign, {malignant} malignant), {features} features.")
    if (table.labels < 0).all():
        text = _("{nodules} nodules without labels, {features} features.")
    return text.format(**counts)
