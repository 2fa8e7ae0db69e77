"""Choosing what to harmonize over, with each column's protocols in view and its gaps filled in."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from nodulekit.errors import InputError, NodulekitError
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.paper import PAPER_SETTINGS, as_far_as_recorded
from nodulekit.harmonization.protocols import as_number
from nodulekit.harmonization.settings import COMBAT, MAX_BATCH_COLUMNS
from nodulekit.panel.base import Panel
from nodulekit.panel.choices import (
    chosen,
    chosen_pairs,
    fill_choices,
    fill_combat_engines,
    fill_pairs,
    typed_decimals,
    typed_words,
)
from nodulekit.panel.dialogs import for_panel
from nodulekit.panel.display import fill_grid, say, show_ticks, stretch_column
from nodulekit.panel.tables_part import TablesPart
from nodulekit.scene import protocols
from nodulekit.scene.protocols import Protocols, column_title
from nodulekit.scene.state import read_state, write_state
from nodulekit.scene.table_choice import Fill, TableChoice

TICKED = "ticked"


class ProtocolsPart:
    """After `read`, `table` is the tables as the commands will see them, or `problem` says why not.

    With `as_paper`, the columns that are ticked at first are the harmonization paper's.
    """

    def __init__(self, panel: Panel, holder: Any, tables: TablesPart) -> None:
        self.panel, self.tables = panel, tables
        self.ui = ui = panel.add_form(Path(__file__).with_suffix(".ui"), holder)
        self.table: FeatureTable | None = None
        self.problem, self.as_paper, self.runs_every_mode = "", False, False
        self.surveyed: dict[str, Protocols] = {}
        self._read_for: object = None
        self._gaps: list[str] = []
        self._surveying = panel.background()
        fill_combat_engines(ui.engineCombo)
        stretch_column(ui.protocolGrid, 1)
        for control in (
            *(ui.modeCombo, ui.groupCombo, ui.covariatesEdit, ui.referenceCombo),
            *(ui.cutCombo, ui.cutEdit, ui.engineCombo, ui.unknownCheck),
        ):
            panel.bind(control, control.objectName)
        ui.protocolGrid.connect("cellChanged(int,int)", self._on_tick)
        ui.fillColumnCombo.connect("activated(int)", panel.update)
        ui.fillValueCombo.connect("editTextChanged(QString)", panel.update)
        panel.on_click(ui.fillButton, self._fill)
        panel.on_click(ui.undoButton, lambda: self._keep_fills([]))

    @property
    def uses_combat(self) -> bool:
        return self.as_paper or self.runs_every_mode or bool(chosen(self.ui.modeCombo))

    def choice(self) -> TableChoice:
        return replace(self.tables.choice(), fills=self._fills())

    def ticked(self) -> list[str]:
        stored = read_state(self.panel.parameters, TICKED, lambda state: list(state["columns"]))
        if stored is None and self.as_paper and self.table:
            stored = list(as_far_as_recorded(PAPER_SETTINGS, self.table).batch)
        elif stored is None:
            stored = protocols.usual_batch(self.surveyed.values())
        return [column for column in stored if column in self.surveyed]

    def set_ticked(self, columns: list[str]) -> None:
        write_state(self.panel.parameters, TICKED, {"columns": columns})

    def forget_ticks(self) -> None:
        write_state(self.panel.parameters, TICKED, None)

    def options(self, preset_names_them: bool = False) -> dict[str, Any]:
        """For a logic call. A preset adapts to the table only if it chooses the columns itself."""
        ui, ticked, mode = self.ui, self.ticked(), chosen(self.ui.modeCombo)
        is_untouched = read_state(self.panel.parameters, TICKED, dict) is None
        return {
            "batch": () if preset_names_them and self.as_paper and is_untouched else ticked,
            "method" if mode == COMBAT else "mode": mode,
            "group": chosen(ui.groupCombo),
            "covariates": typed_words(ui.covariatesEdit),
            "reference": chosen_pairs(ui.referenceCombo),
            "cut_points": {c: cuts for c, cuts in self._cut_points().items() if c in ticked},
            "accept_unknown": ui.unknownCheck.checked,
            "engine": chosen(ui.engineCombo) if self.uses_combat else None,
        }

    def missing(self, learned: FeatureTable | None = None) -> str:
        """What keeps a fit from starting. `learned` has the rows that it would be fitted to."""
        table, ticked = learned or self.table, self.ticked()
        if self.problem or table is None:
            return self.problem
        if not any(each.varies for each in self.surveyed.values()) and not ticked:
            return _(
                "No two protocols have enough scans, so there is nothing to harmonize. "
                "Add a study from another scanner, or fill in the unknown values."
            )
        if not ticked:
            return _("Tick at least one acquisition parameter.")
        if self.uses_combat and len(ticked) > MAX_BATCH_COLUMNS:
            return _("Tick at most {count} parameters for ComBat.").format(count=MAX_BATCH_COLUMNS)
        for column in () if self.ui.unknownCheck.checked else ticked:
            if count := protocols.unknown_count(table, column):
                text = _("{name} is unknown for {count} nodules. Fill it in above, or untick it.")
                return text.format(name=column_title(column), count=count)
        return ""

    def read(self, surveys: bool = True) -> None:
        """After the tables' `read`."""
        ui, choice, whole = self.ui, self.choice(), self.tables.table
        settings = (surveys, ui.cutEdit.text, chosen(ui.cutCombo), chosen(ui.groupCombo))
        if self.tables.is_reading:
            self.problem, self._read_for = self.tables.problem, None
        elif (wanted := (whole, self.tables.problem, choice, settings)) != self._read_for:
            self._read_for = wanted if self._survey(wanted, choice, surveys) else None
        groups = protocols.grouping_columns(whole) if whole else {}
        own = {name: name for name in groups if name != "stage" and len(groups[name]) > 1}
        usual = _("From stage and label") if self.uses_combat else _("None")
        fill_choices(ui.groupCombo, {"": usual} | own)
        self._fill_corrections()
        fill_pairs(ui.fillWhereCombo, _("in all scans"), groups, _("if {column} is {value}"))
        known = {column: self.surveyed[column].known for column in self.ticked()}
        fill_pairs(ui.referenceCombo, _("None") if self.uses_combat else _("The commonest"), known)
        numeric = ("slice_thickness", "kvp", "focal_spot")
        fill_choices(ui.cutCombo, {column: column_title(column) for column in numeric})

    def refresh(self) -> None:
        ui, ticked = self.ui, self.ticked()
        ui.engineLabel.visible = ui.engineCombo.visible = self.uses_combat
        fill_grid(ui.protocolGrid, [_row(each) for each in self.surveyed.values()], most_rows=10)
        show_ticks(ui.protocolGrid, [column in ticked for column in self.surveyed])

        # The row opens on a ticked column, since those are the ones that hold a fit up.
        gaps = [column for column, each in self.surveyed.items() if each.unknown]
        gaps.sort(key=lambda column: (column not in ticked, not self.surveyed[column].known))
        ui.fillPanel.visible = ui.unknownCheck.visible = bool(gaps)
        if gaps != self._gaps:
            self._gaps = gaps
            ui.fillColumnCombo.clear()
        fill_choices(ui.fillColumnCombo, {column: column_title(column) for column in gaps})
        if column := chosen(ui.fillColumnCombo):
            values = ["no", "yes"] if column == "contrast" else self.surveyed[column].known
            fill_choices(ui.fillValueCombo, {value: value for value in ["", *values]})
        no_value = "" if ui.fillValueCombo.currentText.strip() else _("Choose or type the value.")
        self.panel.require(ui.fillButton, no_value)
        filled = [f"{column_title(fill.column)} = {fill.value}" for fill in self._fills()]
        ui.filledPanel.visible = bool(filled)
        say(ui.filledLabel, _("Filled in: {values}.").format(values=", ".join(filled)))

    def _survey(self, key: object, choice: TableChoice, surveys: bool) -> bool:
        """False while it is under way. The earlier survey then stays in view."""
        whole, group = self.tables.table, chosen(self.ui.groupCombo) or None
        self.problem = self.tables.problem
        try:
            cuts = self._cut_points() if whole and surveys else {}

            def work() -> tuple[FeatureTable | None, dict[str, Protocols]]:
                table = whole and choice.narrowed(whole)
                return table, protocols.survey(table, group, cuts) if table and surveys else {}

            if not (done := self._surveying.outcome(key, work)):
                self.problem = self.problem or _("Comparing the protocols…")
                return False
            self.table, self.surveyed = done.result()
        except NodulekitError as error:
            self.table, self.surveyed, self.problem = None, {}, for_panel(str(error))
        return True

    def _fill_corrections(self) -> None:
        corrections = {
            "": _("ComBat, as in the paper") if self.as_paper else _("Robust (recommended)"),
            COMBAT: _("ComBat, with the mode that suits the table"),
            "collective": _("ComBat, collective: all scans alike"),
            "covariate": _("ComBat, covariate: keep the groups' differences"),
            "separate": _("ComBat, separate: each group on its own"),
        }
        fill_choices(self.ui.modeCombo, corrections)

    def _on_tick(self, row: int, _column: int) -> None:
        column, ticked = list(self.surveyed)[row], self.ticked()
        ticked = [each for each in ticked if each != column]
        if self.ui.protocolGrid.item(row, 0).checkState() == qt.Qt.Checked:
            ticked.append(column)
        self.set_ticked(ticked)

    def _fills(self) -> tuple[Fill, ...]:
        stored = read_state(self.panel.parameters, self.tables.fills_name, lambda s: s["fills"])
        return tuple(map(Fill.from_dict, stored or ()))

    def _keep_fills(self, fills: list[Fill]) -> None:
        # From here on the list no longer follows the study that Nodule Radiomics has open.
        self.tables.set_sources(self.tables.sources())
        state = {"fills": [each.to_dict() for each in fills]}
        write_state(self.panel.parameters, self.tables.fills_name, state)

    def _fill(self) -> None:
        ui = self.ui
        where = tuple(chosen_pairs(ui.fillWhereCombo).items())
        fill = Fill(chosen(ui.fillColumnCombo), ui.fillValueCombo.currentText.strip(), where)
        self._keep_fills([*self._fills(), fill])
        ui.fillValueCombo.clearEditText()

    def _cut_points(self) -> dict[str, list[float]]:
        numbers = [as_number(word) for word in typed_decimals(self.ui.cutEdit)]
        if None in numbers:
            raise InputError(_("Write the cut points as numbers, such as 1.25 2.5."))
        cuts = sorted({number for number in numbers if number is not None})
        return {chosen(self.ui.cutCombo): cuts} if cuts else {}


def _row(each: Protocols) -> list[str]:
    by_size = sorted(each.known, key=each.counts.__getitem__, reverse=True)
    counts = [f"{name} ({each.counts[name]})" for name in by_size]
    if each.unknown:
        counts.insert(0, _("unknown ({count})").format(count=each.unknown))
    share = "" if each.dependent_share is None else f"{each.dependent_share:.0%}"
    return [column_title(each.column), ", ".join(counts), share]
