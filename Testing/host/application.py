"""Stand-ins for `slicer.app` and what hangs from it. Names are checked like any widget's."""

from typing import ClassVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication, QMainWindow

from Testing.host.ctk_widgets import stored


class qSlicerLayoutManager(QObject):
    """The scene's views have no widgets here."""

    plotViewCount = stored(int, "plotViewCount", 0)


class qSlicerModuleSelectorToolBar(QObject):
    moduleSelected = Signal(str)


class qSlicerCommandOptions(QObject):
    runPythonAndExit = stored(bool, "runPythonAndExit", False)


class qSlicerApplication(QObject):
    SIGNALS: ClassVar = {"focusChanged(QWidget*,QWidget*)": "focusChanged"}
    startupCompleted = Signal()
    focusChanged = Signal(object, object)
    applicationName = stored(str, "applicationName", "Slicer")
    majorVersion = stored(int, "majorVersion", 5)
    minorVersion = stored(int, "minorVersion", 12)
    temporaryPath = stored(str, "temporaryPath", "")
    cachePath = stored(str, "cachePath", "")
    defaultScenePath = stored(str, "defaultScenePath", "")

    def __init__(self, application_logic, folder):
        super().__init__()
        self._logic, self._layouts = application_logic, qSlicerLayoutManager()
        self._options = qSlicerCommandOptions()
        self._window = QMainWindow(objectName="qSlicerMainWindow")
        self.exit_status = None
        for name in ("temporaryPath", "cachePath", "defaultScenePath"):
            self.setProperty(name, str(folder))

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return self._layouts

    def commandOptions(self):
        return self._options

    def exit(self, status):
        self.exit_status = status

    def processEvents(self, *flags):
        QApplication.processEvents(*flags)

    def topLevelWidgets(self):
        return [self._window]

    def testingEnabled(self):
        return False

    def pauseRender(self):
        """There is nothing to pause."""

    def resumeRender(self):
        """There is nothing to resume."""
