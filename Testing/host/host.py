"""Enough of the desktop application, over a real MRML scene, to load a module and use its panel."""

import importlib.util
import sys
import tempfile
import time
import traceback
import types
from pathlib import Path

import slicer
from PySide6.QtCore import QCoreApplication, QEvent, qInstallMessageHandler
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QApplication, QVBoxLayout

from Testing.host import mrml_widgets, scripted_module
from Testing.host.application import qSlicerApplication, qSlicerModuleSelectorToolBar
from Testing.host.mrml_widgets import qSlicerScriptedLoadableModuleWidget
from Testing.host.proxy import faults, unwrap, wrap
from Testing.host.qt_modules import QSettings, make_ctk, make_qt, user
from Testing.host.segment_editor import SegmentEditor
from Testing.scene.mrml import new_scene

CHECKOUT = Path(__file__).parents[2]
MODULES = ("NoduleRadiomics", "NoduleHarmonize", "NoduleTrain")
# What a panel gets on a screen of 1366 by 768, below Help & Acknowledgement.
PANEL_SIZE = (440, 425)


def install_modules():
    """Make `qt`, `ctk` and the desktop's parts of `slicer` importable. They hold no state."""
    if "qt" in sys.modules:
        return
    application = QApplication.instance() or QApplication(["host", "-platform", "offscreen"])
    qInstallMessageHandler(_note_qt_message)
    application.setStyle("Fusion")
    application.setFont(QFont("Liberation Sans", 10))
    i18n = types.ModuleType("slicer.i18n")
    i18n.tr = lambda text: text
    i18n.translate = lambda context, text: text
    slicer.i18n, slicer.ScriptedLoadableModule = i18n, scripted_module
    sys.modules["slicer.i18n"], sys.modules["slicer.ScriptedLoadableModule"] = i18n, scripted_module
    sys.modules["qt"], sys.modules["ctk"] = make_qt(), make_ctk()


def _note_qt_message(kind, context, text):
    """Qt's complaints about a `.ui` file are faults, unless they concern a stand-in's own enum."""
    if text.startswith(("Designer:", "QLayout")) and "ctkPathLineEdit::" not in text:
        faults.append(text)


def cells_of(grid):
    """The text of a QTableWidget, row by row."""
    columns = range(grid.columnCount)
    return [[grid.item(row, each).text() for each in columns] for row in range(grid.rowCount)]


class SameProcess:
    """Stands in for `Child`."""

    done = total = 0

    def __init__(self, command, keywords):
        self._request = command, keywords | {"jobs": 1}

    def poll(self):
        from nodulekit.commands import handover

        with tempfile.TemporaryDirectory() as name:
            handover.write_request(Path(name), *self._request)
            handover.answer_request(Path(name))
            return handover.read_answer(Path(name))

    def seconds_left(self):
        return None

    def cancel(self):
        """It has not begun."""


class Host:
    """One run of Slicer. `patch` is a `pytest.MonkeyPatch`, whose undoing ends the run."""

    def __init__(self, patch, folder):
        install_modules()
        self.scene = new_scene()
        self.app = qSlicerApplication(self.scene.application_logic, folder)
        self.errors, self.questions = user.errors, user.questions
        self.answers, self.opened = user.answers, user.opened
        self.selected_modules = []
        self._panels, self._patch = {}, patch
        for record in (faults, self.errors, self.questions, self.answers, self.opened):
            record.clear()
        QSettings.values.clear()
        desktop = {"mrmlScene": self.scene, "app": wrap(self.app), "modules": self._core_modules()}
        for name, value in desktop.items():
            patch.setattr(slicer, name, value, raising=False)
        self._selector = qSlicerModuleSelectorToolBar()
        patch.setattr(slicer.util, "moduleSelector", lambda: wrap(self._selector))
        patch.setattr(slicer.util, "selectModule", self.open)
        patch.setattr(slicer.util, "getModuleWidget", self.panel)
        # VTK prints an exception in an observer through this hook, and carries on.
        patch.setattr(sys, "excepthook", self._note_exception)

    def load(self, name, folder=None):
        """Run the module's entry file and make its module object, as Slicer does at start-up."""
        path = Path(folder or CHECKOUT / name) / f"{name}.py"
        if str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))
        spec = importlib.util.spec_from_file_location(name, path)
        source = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(source)
        parent = types.SimpleNamespace(name=name, path=str(path))
        setattr(slicer.modules, name.lower(), parent)
        setattr(slicer.modules, f"{name}Instance", getattr(source, name)(parent))
        assert hasattr(source, f"{name}Widget"), "Slicer asks this at once, and would show no panel"
        return source

    def panel(self, name):
        """The module's panel, set up on first use."""
        if name == "SegmentEditor" and name not in self._panels:
            self._panels[name] = SegmentEditor(self.scene)
        if name not in self._panels:
            frame = qSlicerScriptedLoadableModuleWidget()
            QVBoxLayout(frame).setContentsMargins(0, 0, 0, 0)
            frame.setMRMLScene(self.scene)
            frame.resize(*PANEL_SIZE)
            if not hasattr(slicer.modules, name.lower()):
                self.load(name)
            self._set_up(name, frame)
        return self._panels[name]

    def open(self, name):
        """Leave the module that is on screen, and enter this one."""
        for earlier in self.selected_modules[-1:]:
            self._tell(self._panels[earlier], "exit")
        self.selected_modules.append(name)
        self._tell(self.panel(name), "enter")
        self._selector.moduleSelected.emit(name)
        self.settle()
        return self._panels[name]

    def reload(self, name):
        """As Slicer's Reload button, which keeps the frame and does not call `enter`."""
        old = self._panels[name]
        for loaded in [each for each in sys.modules if each.startswith(f"{name}Lib")]:
            self._patch.setitem(sys.modules, loaded, sys.modules[loaded])
        self.load(name)
        frame = unwrap(old.parent)
        old.cleanup()
        while item := frame.layout().takeAt(0):
            item.widget().hide()
        self._set_up(name, frame)

    def _set_up(self, name, frame):
        # However busy the computer is, a panel then has its result when a click returns.
        self._patch.setattr("nodulekit.panel.waiting.UNNOTICED_SECONDS", None)
        panel = self._panels[name] = getattr(sys.modules[name], f"{name}Widget")(wrap(frame))
        setattr(slicer.modules, f"{name}Widget", panel)
        panel.setup()
        frame.show()

    @staticmethod
    def _tell(panel, event):
        unwrap(panel.parent).setProperty("isEntered", event == "enter")
        getattr(panel, event, lambda: None)()

    def click(self, button):
        assert button.enabled, f"{button.text} is disabled: {button.toolTip}"
        assert not unwrap(button).isHidden(), f"{button.text} is hidden"
        button.click()
        self.settle()

    def click_cell(self, grid, row):
        unwrap(grid).cellClicked.emit(row, 0)
        self.settle()

    def pick(self, selector, node):
        """Choose a node from a node selector's list, as the user does."""
        combo = unwrap(selector)._combo
        combo.activated.emit(combo.findData(node.GetID() if node else ""))
        self.settle()

    def choose(self, combo, value):
        """Choose from a drop-down list, by value, as the user does."""
        box = unwrap(combo)
        assert box.findData(value) >= 0, f"{combo.objectName} does not list {value}"
        box.setCurrentIndex(box.findData(value))
        box.activated.emit(box.currentIndex())
        self.settle()

    def settle(self):
        """Let Qt deliver what is pending, and raise what Slicer would only have printed."""
        QApplication.processEvents()
        found, faults[:] = list(faults), []
        assert not found, "\n".join(found)

    def wait_until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited too long"
            time.sleep(0.02)
            self.settle()

    def wait_for_job(self, panel):
        self.wait_until(lambda: not panel.jobs.running)

    def run_jobs_here(self):
        """Spare each job a new process with its imports. It runs at the panel's first poll."""
        self._patch.setattr("nodulekit.panel.job_bar.Child", SameProcess)

    def take_error(self):
        """The one error that the user was shown. Errors that are not taken fail the test."""
        assert len(self.errors) == 1, f"the user saw these errors: {self.errors}"
        return self.errors.pop()

    def close(self):
        for panel in self._panels.values():
            panel.cleanup()
        while mrml_widgets.observations:
            source, tag = mrml_widgets.observations.pop()
            source.RemoveObserver(tag)
        for panel in self._panels.values():
            unwrap(panel.parent).deleteLater()
        QCoreApplication.sendPostedEvents(None, QEvent.DeferredDelete)
        self.settle()
        assert not self.errors, f"the user saw errors that the test did not expect: {self.errors}"

    def _core_modules(self):
        modules = types.SimpleNamespace()
        for name, logic in self.scene.logics.items():
            setattr(modules, name.lower(), types.SimpleNamespace(logic=lambda own=logic: own))
        return modules

    @staticmethod
    def _note_exception(kind, error, trace):
        faults.append("".join(traceback.format_exception(kind, error, trace)))
