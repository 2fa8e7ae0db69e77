"""The longest that Slicer's event loop has to wait, while a person works with a large study."""

import contextlib
import json
import time
from pathlib import Path

import qt
import slicer

from nodulekit.imaging.point import Point
from Testing.desktop import desk


class Stopwatch:
    """A pause is the time between two turns of the loop.

    On a busy computer the clock also counts other programs, so the processor time that all of
    Slicer's threads have used in that time is noted too.
    """

    def __init__(self, user):
        self._user, self.steps, self._gaps = user, {}, []
        self._last = time.perf_counter(), time.process_time()
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._tick)
        self._timer.start(2)

    def _tick(self):
        before, self._last = self._last, (time.perf_counter(), time.process_time())
        self._gaps.append([now - then for now, then in zip(self._last, before, strict=True)])

    @contextlib.contextmanager
    def step(self, name):
        self._user.pause(0.2)
        self._gaps, start = [], time.process_time()
        yield
        self._user.settle()
        clock, processor = map(max, zip(*self._gaps, strict=True))
        whole = time.process_time() - start
        self.steps[name] = {"clock": clock, "processor": processor, "whole": whole}
        (self._user.folder / "pauses.json").write_text(json.dumps(self.steps, indent=1), "utf-8")


def large_study(user, study, scan, center_mm):
    """Start it in another module than ours. It changes the study."""
    # Slicer's slider says this of a scan with two slices, as some of LIDC's crops have.
    desk.NOT_OURS += ("ctkDoubleSlider::setSingleStep",)
    watch = Stopwatch(user)
    for module in ("NoduleRadiomics", "NoduleHarmonize", "NoduleTrain"):
        with watch.step(f"open {module} for the first time"):
            user.go_to(module)
    _annotate(user, watch, Path(study), scan, Point(json.loads(center_mm)))
    _harmonize_and_score(user, watch, Path(study))


def _annotate(user, watch, study, scan, point):
    ui = user.go_to("NoduleRadiomics").ui
    with watch.step("choose the study"):
        user.type_path(ui.studyFolder, study)
    user.load(scan)
    with watch.step("click on the first nodule"):
        user.point_at(point.center_mm)
    with watch.step("score it"):
        user.click(ui.scoreButton)
    user.type(ui.patientId, "P001")
    with watch.step("add it to the study"):
        user.click(ui.saveButton)
    with watch.step("list the cases"):
        user.open_tab(ui.casesPage)
    for count in ("first", "second"):
        with watch.step(f"Next, the {count} time"):
            user.click(ui.nextButton)
            user.wait()
    with watch.step("Accept"):
        user.click(ui.acceptButton)
        user.wait()
    with watch.step("label a case"):
        user.click(ui.bulkButton)
    user.photograph(user.folder / "cases.png")
    assert ui.caseList.item(2, 1).text() == "benign"
    assert user.logic.currentNodule().name == ui.caseList.item(2, 0).text()


def _harmonize_and_score(user, watch, study):
    with watch.step("read the study and compare its protocols"):
        slicer.util.selectModule("NoduleHarmonize")
        panel = slicer.util.getModuleWidget("NoduleHarmonize")
        assert not panel.ui.harmonizeButton.enabled
    with watch.step("change an option"):
        panel.protocols.ui.unknownCheck.checked = True  # The added nodule has no protocol.
    with watch.step("harmonize, and load the result"):
        user.click(panel.ui.harmonizeButton)
        user.wait_for_job(panel)
    with watch.step("plot a feature"):
        user.click(panel.ui.featureButton)
    user.photograph(user.folder / "harmonized.png")
    assert panel.ui.featureCombo.count > 100
    with watch.step("show the harmonized table"):
        user.click(panel.ui.tableButton)
    panel = user.go_to("NoduleTrain")
    with watch.step("score the study, and show the scores"):
        user.click(panel.ui.cohortButton)
        user.wait_for_job(panel)
    with watch.step("read the study for training"):
        user.open_tab(panel.ui.trainTab, panel.ui.tabs)
    user.photograph(user.folder / "train.png")
    assert panel.ui.trainButton.enabled
