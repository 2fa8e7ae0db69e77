"""Thin stand-ins for the CTK widgets that the panels use."""

from typing import ClassVar

from PySide6.QtCore import Property, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGroupBox, QHBoxLayout, QLineEdit, QToolButton, QWidget

UNLIMITED = 16_777_215


def stored(kind, name, default, changed=None):
    """A Qt property kept on the instance. `changed` names the method to call after a write."""

    def write(self, value):
        self.__dict__[f"_{name}"] = value
        if changed:
            getattr(self, changed)()

    return Property(kind, lambda self: self.__dict__.get(f"_{name}", default), write)


class ctkCollapsibleButton(QWidget):
    SIGNALS: ClassVar = {"contentsCollapsed(bool)": "contentsCollapsed"}
    HEADER = 26
    contentsCollapsed = Signal(bool)
    text = stored(str, "text", "", "_redraw")
    collapsed = stored(bool, "collapsed", False, "_fold")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._header = QToolButton(self)
        self._header.setToolButtonStyle(Qt.ToolButtonTextBesideIcon)
        self._header.clicked.connect(lambda: self.setProperty("collapsed", not self.collapsed))
        self.setContentsMargins(0, self.HEADER, 0, 0)
        self._redraw()

    def resizeEvent(self, event):
        self._header.setGeometry(0, 0, self.width(), self.HEADER)
        self._header.raise_()

    def _fold(self):
        self._redraw()
        self.contentsCollapsed.emit(self.collapsed)

    def _redraw(self):
        self._header.setText(self.text)
        self._header.setArrowType(Qt.RightArrow if self.collapsed else Qt.DownArrow)
        self.setMaximumHeight(self.HEADER if self.collapsed else UNLIMITED)


class ctkCollapsibleGroupBox(QGroupBox):
    collapsedHeight = stored(int, "collapsedHeight", 14)
    collapsed = stored(bool, "collapsed", False, "_fold")

    def _fold(self):
        self.setMinimumHeight(20 if self.collapsed else 0)
        self.setMaximumHeight(20 if self.collapsed else UNLIMITED)

    def paintEvent(self, event):
        if not self.collapsed:
            return super().paintEvent(event)
        return QPainter(self).drawText(self.rect(), Qt.AlignVCenter, f"▸ {self.title()}")


class ctkPathLineEdit(QWidget):
    SIGNALS: ClassVar = {
        "currentPathChanged(QString)": "currentPathChanged",
        "validInputChanged(bool)": "validInputChanged",
    }
    # The real values of ctkPathLineEdit::Filter.
    Dirs, Files, Drives, Readable, Writable, NoDotAndDotDot = 0x1, 0x2, 0x4, 0x10, 0x20, 0x1000
    currentPathChanged, validInputChanged = Signal(str), Signal(bool)
    currentPath = Property(
        str, lambda self: self._edit.text(), lambda self, path: self.setCurrentPath(path)
    )
    filters = stored(int, "filters", 0)
    label = stored(str, "label", "")
    minimumContentsLength = stored(int, "minimumContentsLength", 0)
    nameFilters = stored("QStringList", "nameFilters", [])
    settingKey = stored(str, "settingKey", "")
    showHistoryButton = stored(bool, "showHistoryButton", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = QLineEdit()
        self._edit.textChanged.connect(self._tell)
        browse = QToolButton()
        browse.setText("...")
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        row.addWidget(self._edit)
        row.addWidget(browse)

    def _tell(self, path):
        """As in CTK, an empty path is not valid, and is never announced."""
        self.currentPathChanged.emit(path) if path else self.validInputChanged.emit(False)

    def setCurrentPath(self, path):
        self._edit.setText(path)
        kept_in_view = "X" * self.minimumContentsLength or path
        self._edit.setMinimumWidth(self.fontMetrics().horizontalAdvance(kept_in_view))

    def addCurrentPathToHistory(self):
        """The history lives in the user's settings, which the host leaves alone."""


CTK_WIDGETS = (ctkCollapsibleButton, ctkCollapsibleGroupBox, ctkPathLineEdit)
