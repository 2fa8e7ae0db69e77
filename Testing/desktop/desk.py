"""Mouse, keyboard and dialogs in desktop Slicer, and a watch on what goes wrong there."""

import faulthandler
import itertools
import json
import subprocess
import sys
import time
import types
from collections import deque
from pathlib import Path

import ctk
import qt
import slicer

HANG_SECONDS = 90
# A new size climbs one layout in each pass of the event loop, however long a pass takes.
LAYOUT_PASSES = 8
LOG_ENTRY = (
    "entryAdded(QDateTime,QString,ctkErrorLogLevel::LogLevel,QString,ctkErrorLogContext,QString)"
)
# What Slicer logs also without the extension.
NOT_OURS = (
    "missing values for PatientsName",
    # Qt, when a dialog closes under the mouse.
    "XCB error: 3 (BadWindow)",
    # Its slice controllers, when a scene with two segmentations closes.
    "so per-segment subject hierarchy node cannot be created",
    # Its Paint effect, if a view is drawn after the mouse enters it and before the mouse moves.
    "Input port 0 of algorithm vtkTransformPolyDataFilter",
)
DOUBLE_CLICK_SECONDS = 0.5
COMMAND = "cmd" if sys.platform == "darwin" else "ctrl"


class Desk:
    """`answers` are given to the next dialogs: True or False to a question, or a path."""

    def __init__(self, python, screen, theme):
        self.answers, self.errors, self.opened, self._faults = deque(), [], [], []
        self._dialog, self._clicked = None, (0.0, qt.QPoint())
        self._pointer = subprocess.Popen(
            [python, "-I", __file__.replace("desk.py", "pointer.py")],
            env=slicer.util.startupEnvironment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        # Slicer pipes the error stream through its log, which dies with it.
        self._stacks = Path("stacks.log").open("a", encoding="utf-8")  # noqa: SIM115
        faulthandler.enable(self._stacks)
        qt.QCoreApplication.setAttribute(qt.Qt.AA_DontUseNativeDialogs, True)
        qt.QDesktopServices = types.SimpleNamespace(
            openUrl=lambda url: self.opened.append(url.toLocalFile())
        )
        slicer.app.settingsDialog().findChild("qSlicerSettingsStylesPanel").currentStyle = theme
        self.window = slicer.util.mainWindow()
        self.window.resize(*screen)
        if sys.platform == "linux":
            self.window.showMaximized()
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._answer_dialog)
        self._timer.start(200)
        assert slicer.app.errorLogModel().connect(LOG_ENTRY, self._note_log_entry)
        self.pause(0.5)

    def leave(self):
        self._timer.stop()
        self._pointer.communicate()

    # Waiting

    def pause(self, seconds):
        """Let Slicer work. If it does not come back, it ends with every thread's stack."""
        deadline = time.monotonic() + seconds
        for passes in itertools.count(1):
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=self._stacks)
            slicer.app.processEvents()
            if passes >= LAYOUT_PASSES and time.monotonic() > deadline:
                return
            time.sleep(0.005)

    def settle(self):
        """Raise what Slicer only printed, and any error dialog that no test has taken."""
        self.pause(0.08)
        while getattr(sys.modules.get("nodulekit.panel.waiting"), "unfinished", None):
            self.pause(0.08)
        assert not self._faults, "\n".join(self._faults)

    def _note_log_entry(self, _time, _thread, level, _origin, _context, text):
        if level >= ctk.ctkErrorLogLevel.Warning and not any(each in text for each in NOT_OURS):
            self._faults.append(text)

    def wait_until(self, condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited too long"
            self.pause(0.02)
        self.settle()

    # Mouse and keyboard

    def click(self, control, *answers, at=None):
        """Scroll to it if need be, and click where the user sees it."""
        assert control.enabled, f"{control.objectName} is disabled: {control.toolTip}"
        self.answers.extend(answers)
        # On a busy computer, a click can take a while to arrive.
        arrived = [True] * (not control.inherits("QPushButton"))
        if not arrived:
            control.connect("released()", note := lambda: arrived.append(True))
        # Data Probe changes its height when the mouse leaves a view, and the panel with it.
        point = self.reach(control, at)
        self.do(("move", point.x(), point.y()))
        self.click_at(self.reach(control, at))
        self.wait_until(lambda: arrived and not self.answers, seconds=30)
        if control.inherits("QPushButton"):
            control.disconnect("released()", note)

    def reach(self, control, at=None):
        self.pause(0.05)
        at = control.rect.center() if at is None else at
        for area in slicer.util.findChildren(self.window, className="QScrollArea"):
            if area.isAncestorOf(control) and not control.visibleRegion().contains(at):
                inside = control.mapTo(area.widget(), at)
                area.ensureVisible(inside.x(), inside.y())
                self.pause(0.05)
        found = qt.QApplication.widgetAt(point := control.mapToGlobal(at))
        is_seen = found and (found == control or control.isAncestorOf(found))
        assert is_seen, f"{control.objectName} cannot be seen; {found} is there"
        return point

    def click_at(self, point, button="left"):
        last_time, last_point = self._clicked
        if (
            qt.QPoint(point.x() - last_point.x(), point.y() - last_point.y())
        ).manhattanLength() < 24:
            self.pause(DOUBLE_CLICK_SECONDS - (time.monotonic() - last_time))
        self.do(("move", point.x(), point.y()))
        self._clicked = time.monotonic(), point
        self.do(("press", button), ("release", button))

    def drag(self, *points):
        self.do(("move", points[0].x(), points[0].y()))
        self.do(("press", "left"))
        for point in points[1:]:
            self.do(("move", point.x(), point.y()))
        self.do(("release", "left"))

    def press(self, *keys, answers=()):
        self.answers.extend(answers)
        self.do(("keys", *keys))
        self.wait_until(lambda: not self.answers, seconds=20)

    def type(self, field, text):
        self.click(field)
        self.do(("keys", COMMAND, "a"), ("type", text) if text else ("keys", "delete"))

    def choose_row(self, combo, row):
        """Open a drop-down list, and click an entry."""
        self.click(
            combo, at=qt.QPoint(combo.width - 10, combo.height // 2) if combo.editable else None
        )
        self.pause(DOUBLE_CLICK_SECONDS)
        view = combo.view()
        view.scrollTo(entry := view.model().index(row, 0, view.rootIndex()))
        place = view.visualRect(entry)
        self.click_at(view.viewport().mapToGlobal(qt.QPoint(10, place.center().y())))

    def do(self, *actions):
        self._send(actions)
        self.settle()

    def photograph(self, path):
        slicer.util.forceRenderAllViews()
        self.pause(0.4)
        assert slicer.app.screens()[0].grabWindow(0).save(str(path))

    def _send(self, actions):
        print(json.dumps(actions), file=self._pointer.stdin, flush=True)
        assert self._pointer.stdout.readline(), "the mouse cannot be moved on this system"

    # Dialogs

    def _answer_dialog(self):
        dialog = qt.QApplication.activeModalWidget()
        is_new, self._dialog = dialog and dialog != self._dialog, dialog
        if is_new and dialog.inherits("QFileDialog"):
            self.asked_in = dialog.directory().absolutePath()
            answer = self._answer(dialog.windowTitle)
            typing = [("keys", COMMAND, "a"), ("type", str(answer)), ("keys", "enter")]
            self._later(typing if answer else [("keys", "esc")])
        elif is_new and dialog.inherits("QMessageBox"):
            button = self._button_to_press(dialog)
            qt.QTimer.singleShot(200, lambda: self.press_in(button))

    def press_in(self, button):
        """For a modal dialog, which keeps the scenario itself waiting."""
        point = button.mapToGlobal(button.rect.center())
        self._send([("move", point.x(), point.y()), ("press", "left"), ("release", "left")])

    def _later(self, actions):
        qt.QTimer.singleShot(300, lambda: self._send(actions))

    def _button_to_press(self, box):
        buttons = {button.text.replace("&", ""): button for button in box.buttons()}
        if discards := [text for text in buttons if "discard" in text]:
            return buttons[discards[0]]
        if "No" in buttons:
            return buttons["Yes" if self._answer(box.text) else "No"]
        if "Cancel" in buttons:
            agrees = "Install them now?" in box.text or self._answer(box.text)
            return buttons["OK" if agrees else "Cancel"]
        self.errors.append(box.text)
        return buttons["OK"]

    def _answer(self, question):
        if self.answers:
            return self.answers.popleft()
        self._faults.append(f"the test has no answer to: {question}")
        return False
