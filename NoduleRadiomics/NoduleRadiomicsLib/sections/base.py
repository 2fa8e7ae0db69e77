"""What the panel's sections share."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from nodulekit.errors import InputError
from nodulekit.panel.choices import choose, chosen, fill_choices
from nodulekit.panel.waiting import draw_window
from nodulekit.scene.nodules import SceneNodule
from NoduleRadiomicsLib.following_panel import FollowingPanel
from NoduleRadiomicsLib.read_wording import word

ROWS_BETWEEN_DRAWINGS = 500


class Section:
    """A subclass connects its controls in `build`, and draws in `refresh`."""

    def __init__(self, panel: FollowingPanel) -> None:
        self.panel, self.ui, self.logic = panel, panel.ui, panel.logic
        self.build()

    def build(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        raise NotImplementedError

    def nodule(self) -> SceneNodule:
        """The current one, for an action. It may have been deleted since the panel was drawn."""
        if (nodule := self.logic.currentNodule()) is None:
            raise InputError("the nodule was deleted; add it again")
        return nodule


class ColumnFields:
    """Text fields, and lists with their entries, that edit the current nodule's columns."""

    def __init__(
        self,
        panel: FollowingPanel,
        texts: Mapping[str, Any],
        choices: Mapping[str, tuple[Any, Sequence[str]]],
    ) -> None:
        self._panel, self.texts, self.choices = panel, texts, choices
        # Both signals come from the user alone, never from `show`.
        for column, field in texts.items():
            field.connect("textEdited(QString)", partial(self._keep, column))
        for column, (combo, values) in choices.items():
            fill_choices(combo, {"": _("unknown")} | {each: word(each) for each in values})
            combo.connect("activated(int)", partial(self._keep_choice, column, combo))

    def show(self, columns: Mapping[str, str]) -> None:
        for column, field in self.texts.items():
            if field.text != columns.get(column, ""):
                field.text, field.cursorPosition = columns.get(column, ""), 0
        for column, (combo, _values) in self.choices.items():
            choose(combo, columns.get(column, ""))

    def _keep(self, column: str, text: str) -> None:
        if nodule := self._panel.logic.currentNodule():
            nodule.keep_columns({column: text})
            self._panel.update()

    def _keep_choice(self, column: str, combo: Any, _index: int) -> None:
        self._keep(column, chosen(combo))
        self._panel.catch_up()


def fill_list(table: Any, rows: Sequence[Sequence[str]], shown: Sequence[object] = ()) -> None:
    """`shown` are the rows that the table has now, which need not be set again."""
    table.setRowCount(len(rows))
    changed = (row for row in range(len(rows)) if row >= len(shown) or shown[row] != rows[row])
    for count, row in enumerate(changed, start=1):
        for column, cell in enumerate(rows[row]):
            table.setItem(row, column, qt.QTableWidgetItem(cell))
        if count % ROWS_BETWEEN_DRAWINGS == 0:
            draw_window()
    for column in range(table.columnCount - 1):
        table.resizeColumnToContents(column)
        table.setColumnWidth(column, min(table.columnWidth(column) + 12, 170))


def selected_rows(table: Any) -> list[int]:
    return sorted(index.row() for index in table.selectionModel().selectedRows())
