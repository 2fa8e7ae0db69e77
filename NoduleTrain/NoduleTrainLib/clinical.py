"""Clinical variables on the panel: choosing them for training, and entering them for a nodule."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import qt
from slicer.i18n import tr as _

from nodulekit.features.roles import Role, role_of
from nodulekit.features.table import FeatureTable
from nodulekit.models.facts import Fact
from nodulekit.panel.base import Panel
from nodulekit.panel.choices import choose, chosen, fill_choices
from nodulekit.panel.display import fill_grid, say, show_ticks, stretch_column
from nodulekit.scene.state import read_state, write_state

STATE = "clinical"
ON_THE_SCAN = ("long_axis_mm", "nodule_type", "margin")
EXAMPLES = 3


class ClinicalChoice:
    """A grid of the table's columns, with a tick box for each."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.ui, grid = panel, panel.ui, panel.ui.clinicalGrid
        self._table: FeatureTable | None = None
        self._rows: dict[str, list[str]] = {}
        grid.columnCount = 3
        grid.setHorizontalHeaderLabels([_("Column"), _("Values"), _("Missing")])
        stretch_column(grid, 1)
        grid.connect("cellChanged(int,int)", self._on_tick)

    def read(self, table: FeatureTable | None) -> None:
        if table is not self._table:
            self._table, self._rows = table, _candidates(table) if table else {}

    def ticked(self) -> list[str]:
        stored = read_state(self.panel.parameters, STATE, lambda state: list(state["columns"]))
        return [name for name in self._rows if name in (stored or ())]

    def refresh(self) -> None:
        ui, ticked = self.ui, self.ticked()
        fill_grid(ui.clinicalGrid, list(self._rows.values()))
        show_ticks(ui.clinicalGrid, [name in ticked for name in self._rows])
        title = _("Clinical variables: {count}") if ticked else _("Clinical variables")
        ui.clinicalSection.title = title.format(count=len(ticked))
        hint = _("To add age, sex or other facts, choose their file under “Labels and columns”.")
        say(ui.clinicalHint, "" if Role.CLINICAL in map(role_of, self._rows) else hint)

    def _on_tick(self, *_cell: int) -> None:
        grid = self.ui.clinicalGrid
        ticked = [
            name
            for row, name in enumerate(self._rows)
            if grid.item(row, 0).checkState() == qt.Qt.Checked
        ]
        write_state(self.panel.parameters, STATE, {"columns": ticked})


def _candidates(table: FeatureTable) -> dict[str, list[str]]:
    """The known facts first, then the user's own columns, then what a reader sees on the scan."""
    roles = (Role.CLINICAL, Role.CARRIED)
    names = [name for role in roles for name in table.columns if role_of(name) is role]
    rows = {}
    for name in (*names, *filter(table.columns.__contains__, ON_THE_SCAN)):
        cells = table.column(name)
        if len(values := np.unique(cells[cells != ""]).tolist()) < 2:
            continue
        shown = ", ".join(values[:EXAMPLES]) + ", …" * (len(values) > EXAMPLES)
        if (numbers := table.typed.numbers(name)) is not None:
            shown = _("{:.4g} to {:.4g}").format(np.nanmin(numbers), np.nanmax(numbers))
        rows[name] = [name, shown, str((cells == "").sum())]
    return rows


class FactsForm:
    """A field for each fact that the model needs. `store` gets what the user enters."""

    def __init__(self, holder: Any, store: Callable[[str, str], None]) -> None:
        self.holder, self._store = holder, store
        self.fields: dict[str, Any] = {}
        # Rows are hidden and shown again, as one that is deleted inside its own signal crashes.
        self._rows: dict[Fact, tuple[Any, Any]] = {}

    def show(self, facts: Sequence[Fact], cells: Mapping[str, str]) -> None:
        """`cells` are the nodule's own, so one patient's facts never pass to the next."""
        self._rows |= {fact: self._row(fact) for fact in facts if fact not in self._rows}
        self.fields = {fact.name: self._rows[fact][1] for fact in facts}
        self.holder.visible = bool(facts)
        for fact, (label, field) in self._rows.items():
            label.visible = field.visible = fact in facts
            cell = cells.get(fact.name, "")
            if fact.categories:
                words = {word: word for word in (*fact.categories, cell) if word}
                fill_choices(field, {"": _("Unknown")} | words)
                choose(field, cell)
            elif field.text.strip() != cell:
                field.text = cell

    def _row(self, fact: Fact) -> tuple[Any, Any]:
        label = qt.QLabel()
        label.textFormat = qt.Qt.PlainText
        label.text = f"{fact.name.replace('_', ' ').capitalize()}:"
        if fact.categories:
            field = qt.QComboBox()
            field.connect("activated(int)", lambda: self._store(fact.name, chosen(field)))
        else:
            field = qt.QLineEdit()
            field.placeholderText = _("Unknown (trained on {low:g} to {high:g})").format(
                **vars(fact)
            )
            field.connect("textEdited(QString)", lambda: self._store(fact.name, field.text))
        self.holder.layout().addRow(label, field)
        return label, field
