"""Putting text, grids and scores on a panel. Users' own words stay plain text."""

import base64
import html
from collections.abc import Sequence
from typing import Any

import qt
from slicer.i18n import tr as _

from nodulekit.models.model import Model
from nodulekit.panel.dialogs import for_panel

# Slicer's dark theme draws an empty tick box in the colour of its surroundings.
EMPTY_TICK_BOX = "::indicator:unchecked { border: 1px solid gray; width: 12px; height: 12px }"


def say(label: Any, text: str) -> None:
    label.text = text
    label.visible = bool(text)


def show_picture(label: Any, png: bytes) -> None:
    """In a label of rich text. With no picture, the label is hidden."""
    say(label, f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}">' * bool(png))


def bullets(sentences: Sequence[str]) -> str:
    return "\n".join(f"• {for_panel(sentence)}" for sentence in sentences)


def plain_tip(text: str) -> str:
    """A tool tip has no plain format: Qt reads markup in it wherever it sees a tag."""
    return f"<qt>{html.escape(text)}</qt>" if "<" in text else text


def fill_grid(grid: Any, rows: Sequence[Sequence[str]], most_rows: int = 8) -> None:
    """Fill a QTableWidget without signals, and make it as high as its rows, up to `most_rows`."""
    blocked = grid.blockSignals(True)
    grid.rowCount = len(rows)
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            # Items are kept, since this may run inside the signal of one of them.
            if grid.item(row, column) is None:
                grid.setItem(row, column, qt.QTableWidgetItem())
            grid.item(row, column).setText(text)
            grid.item(row, column).setToolTip(plain_tip(text))
    grid.blockSignals(blocked)
    lines = max((text.count("\n") + 1 for cells in rows for text in cells), default=1)
    row_height = lines * grid.fontMetrics().lineSpacing() + 8
    for row in range(len(rows)):
        grid.setRowHeight(row, row_height)
    rows_height = min(len(rows), most_rows) * grid.rowHeight(0)
    grid.setFixedHeight(grid.horizontalHeader().sizeHint.height() + rows_height + 4)
    grid.visible = bool(rows)


def show_ticks(grid: Any, ticks: Sequence[bool]) -> None:
    """Give each row a tick box, without signals."""
    grid.styleSheet = EMPTY_TICK_BOX
    blocked = grid.blockSignals(True)
    for row, is_ticked in enumerate(ticks):
        grid.item(row, 0).setCheckState(qt.Qt.Checked if is_ticked else qt.Qt.Unchecked)
    grid.blockSignals(blocked)


def stretch_column(grid: Any, stretched: int) -> None:
    """That column takes the room that the others' contents leave."""
    header = grid.horizontalHeader()
    header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    header.setSectionResizeMode(stretched, qt.QHeaderView.Stretch)


def score_details(
    score: float, score_range: tuple[float, float] | None, reasons: Sequence[str], model: Model
) -> str:
    """For a nodule that has a prediction. Without one, a number would be read as one."""
    text = _("Score {score}; {word} starts at {threshold}.").format(
        score=model.shown(score),
        word=model.words[1],
        threshold=model.shown(model.classifier.threshold),
    )
    spread = ""
    if score_range:
        low, high = map(model.shown, score_range)
        span = low if low == high else _("{low} to {high}").format(low=low, high=high)
        spread = _("Slightly different outlines give {span}.").format(span=span)
    return "\n".join(filter(None, [text, bullets(reasons), spread]))
