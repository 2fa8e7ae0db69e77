"""What the panel's sections share."""

from collections.abc import Sequence
from typing import Any

import qt

from nodulekit.errors import InputError
from nodulekit.panel.waiting import draw_window
from nodulekit.scene.nodules import SceneNodule
from NoduleRadiomicsLib.following_panel import FollowingPanel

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
        table.setColumnWidth(column, min(table.columnWidth(column) + 12, 200))


def selected_rows(table: Any) -> list[int]:
    return sorted(index.row() for index in table.selectionModel().selectedRows())
