"""A seeded random walk through Nodule Radiomics, for the test host's user and desktop Slicer's."""

import random
from collections import Counter

from nodulekit.cohort.cases import Case
from nodulekit.cohort.store.study import Study
from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.point import Point
from nodulekit.pipeline import ExtractionSettings, analyze
from nodulekit.scene.volumes import untransformed_volume
from NoduleRadiomicsLib.follower import ct_scans
from Testing.NoduleRadiomics.actions import box_cells, twins, write_cases
from Testing.walk import agreement

SCANS = 3
# How often each action is drawn, and when a user could do it.
ACTIONS = {
    "load": (2, lambda walk: len(walk.scans) < SCANS),
    "add": (6, lambda walk: walk.scan and len(walk.logic.nodules(walk.scan)) < 4),
    "cancel_drawing": (2, lambda walk: walk.scan),
    "choose_nodule": (2, lambda walk: walk.nodule),
    "adjust": (2, lambda walk: walk.nodule),
    "edit": (4, lambda walk: walk.nodule),
    "outline_again": (4, lambda walk: walk.nodule and walk.ui.againButton.enabled),
    "remove": (4, lambda walk: walk.nodule),
    "map": (2, lambda walk: walk.nodule and walk.nodule.table),
    "score": (1, lambda walk: walk.nodule),
    "switch_scan": (4, lambda walk: len(walk.scans) > 1),
    "add_to_study": (3, lambda walk: walk.nodule),
    "change_tab": (2, lambda walk: True),
    "next": (4, lambda walk: walk.ui.nextButton.enabled),
    "previous": (3, lambda walk: walk.ui.previousButton.enabled),
    "accept": (3, lambda walk: walk.ui.acceptButton.enabled and walk.can_save()),
    "save": (3, lambda walk: walk.scans),
    "reopen": (2, lambda walk: walk.saved_scene is not None),
    "close": (1, lambda walk: True),
    "cancel_batch": (1, lambda walk: True),
    "visit": (3, lambda walk: True),
    "reload": (1, lambda walk: True),
}
CHANGES_THE_SCAN = ("load", "switch_scan", "next", "previous", "accept", "reopen", "close")


class Walk:
    """`volumes` is what the study must hold: each case's volume as it was shown when saved."""

    def __init__(self, user, folder, seed):
        self.user, self.folder, self.random = user, folder, random.Random(seed)
        self.study, self.saved_scene, self.done = Study(folder / "study"), None, Counter()
        self.boxes, self.volumes, rows = {}, {}, []
        for number in range(SCANS):
            scan, boxes = twins(seed=number, diameter_mm=9 + 3 * number)
            path = folder / f"scan{number}.nrrd"
            write_image(scan, path, compress=False)
            self.boxes[int(scan.array.sum())] = boxes  # A scan's name follows its patient id.
            for side, box in enumerate(boxes):
                mark = Point(box.center_mm) if side else box
                case = Case(f"P{number}-{side}", path, columns={"patient_id": f"P{number}"})
                case, nodule = case.with_mark(mark), analyze(scan, mark)
                self.study.add(case, nodule, ExtractionSettings(), scan)
                self.volumes[case.case_id] = nodule.measurements.volume_mm3
            # So many that a batch is still running when Cancel is pressed.
            row = {"image": path, **box_cells(boxes[0])}
            rows += [row | {"case_id": f"B{number}-{copy}"} for copy in range(100)]
        self.case_list = write_cases(folder / "cases.csv", *rows)

    ui = property(lambda self: self.user.ui)
    logic = property(lambda self: self.user.logic)
    scan = property(lambda self: self.logic.currentScan())
    scans = property(lambda self: ct_scans(self.logic.scene))
    nodule = property(lambda self: self.logic.currentNodule())

    def run(self, steps, before_each=lambda action: None):
        self.user.type_path(self.ui.studyFolder, self.study.folder)
        for _ in range(steps):
            weights = {name: weight for name, (weight, can) in ACTIONS.items() if can(self)}
            # So that every walk has every action, whatever its seed.
            weights |= {name: 20 for name in weights if not self.done[name]}
            [action] = self.random.choices(list(weights), weights.values())
            before_each(action)
            scan = self.scan
            getattr(self, action)()
            self.user.wait()
            assert action in CHANGES_THE_SCAN or self.scan is scan, action
            self._check()
            self.done[action] += 1
        return self.done

    def _check(self):
        agreement.check(self.user.panel)
        assert self.ui.studyFolder.currentPath == str(self.study.folder)
        rows = agreement.study_rows(self.study.folder)
        assert {name: float(row["volume_mm3"]) for name, row in rows.items()} == self.volumes

    def _is_corrected(self):
        return self.nodule.was_edited(self.nodule.drawn_outline())

    def _saving(self, nodules, act):
        """Note what the user saw of the nodules that `act` saves."""
        new = filter(self._is_new, nodules)
        shown = {each: self.logic.result(each).measurements.volume_mm3 for each in new}
        act()
        self.volumes |= {each.state.columns["case_id"]: mm3 for each, mm3 in shown.items()}

    def _conflicts(self, nodules):
        """A reopened scene may be older than the study, and the user is then asked."""
        keys = agreement.outline_keys
        linked = [(each.state.link, *keys(self.study, each)) for each in nodules if each.state.link]
        return any(link.outline not in (shown, stored) for link, shown, stored in linked)

    def map(self):
        self.user.unfold(self.ui.featuresSection)
        self.user.pick(self.ui.mapChoice, self.random.choice(["", "firstorder_Entropy"]))

    def load(self):
        volume = self.user.load(self.folder / f"scan{self.random.randrange(SCANS)}.nrrd")
        assert self.scan is volume

    def add(self):
        scan, before = self.scan, self.logic.nodules(self.scan)
        box = self.random.choice(self.boxes[int(untransformed_volume(scan).array.sum())])
        self.user.add(box) if self.random.random() < 0.4 else self.user.point_at(box.center_mm)
        assert {*self.logic.nodules(scan)} == {*before, self.nodule} != {*before}
        assert self.nodule.table is not None
        assert not self.ui.adjustButton.checked

    def cancel_drawing(self):
        before = self.logic.nodules()
        self.user.click(button := self.random.choice([self.ui.addButton, self.ui.boxButton]))
        if self.random.random() < 0.5:
            self.user.click(button)
        else:
            self.user.give_up_drawing()
        self.user.wait()
        assert self.logic.nodules() == before

    def choose_nodule(self):
        nodules = self.logic.nodules(self.scan)
        row = self.random.randrange(len(nodules))
        self.user.click_row(self.ui.noduleList, row)
        assert self.nodule == nodules[row]

    def adjust(self):
        self.user.click(self.ui.adjustButton)
        if self.ui.adjustButton.checked and self.nodule.roi.GetSize()[0] < 25:
            self.user.widen_box(self.nodule)

    def edit(self):
        nodule = self.nodule
        self.user.click(self.ui.editButton)
        if self.random.random() < 0.7 and not self._is_corrected():
            self.user.paint(nodule)
            assert self._is_corrected()
        self.user.click(self.user.panel.editing.done_button)
        assert self.nodule == nodule

    def outline_again(self):
        self.user.click(self.ui.againButton, *[True] * self._is_corrected())
        assert not self._is_corrected()

    def remove(self):
        others = [each for each in self.logic.nodules() if each != self.nodule]
        self.user.click(self.ui.removeButton, *[True] * self._is_corrected())
        assert self.logic.nodules() == others

    def score(self):
        was_shown = self.ui.verdict.visible
        self.user.click(self.ui.scoreButton)
        assert self.ui.verdict.visible != was_shown

    def switch_scan(self):
        scan = self.random.choice([n for n in self.scans if n is not self.scan])
        self.user.pick_scan(scan)
        self.user.wait()
        assert self.scan is scan

    def add_to_study(self):
        self.user.open_tab(self.ui.nodulePage)
        if not self.ui.patientId.text:
            self.user.type(self.ui.patientId, f"Q{self.done.total()}")
        if self.ui.saveButton.enabled:
            answers = [True] * self._conflicts([self.nodule])
            self._saving([self.nodule], lambda: self.user.click(self.ui.saveButton, *answers))

    def change_tab(self):
        self.user.open_tab(self.random.choice([self.ui.casesPage, self.ui.nodulePage]))

    def next(self):
        self._step(self.ui.nextButton)

    def previous(self):
        self._step(self.ui.previousButton)

    def _step(self, button):
        before, unsaved = self.ui.stepLabel.text, self._unsaved()
        if not self.can_save():
            self.user.click(button, False)
            assert self._unsaved() == unsaved
            return
        self._saving(unsaved, lambda: self.user.click(button, *[True] * bool(unsaved)))
        assert self.ui.stepLabel.text != before

    def _unsaved(self):
        cases = self.user.panel.cases
        return cases.unsaved() if cases.is_reviewing else []

    def can_save(self):
        has_ids = all(each.state.columns.get("patient_id") for each in self._unsaved())
        return has_ids and not self._conflicts(self._unsaved())

    def accept(self):
        saved = {*self._unsaved(), *[self.nodule] * bool(self.nodule.state.link)}
        saved = set() if self.ui.adjustButton.checked else saved
        answers = [True] * self._conflicts(saved)
        self._saving(saved, lambda: self.user.click(self.ui.acceptButton, *answers))

    def _is_new(self, nodule):
        """Saving writes an outline only if it was changed here."""
        link = nodule.state.link
        return not link or link.outline != agreement.outline_keys(self.study, nodule)[0]

    def save(self):
        self.user.save_scene(self.folder / "scene.mrb")
        self.saved_scene = self._summary()

    def _summary(self):
        return {
            (each.name, each.volume.GetName(), self.logic.result(each).measurements)
            for each in self.logic.nodules()
        }

    def reopen(self):
        self.close()
        self.user.open_scene(self.folder / "scene.mrb")
        self.user.wait()
        assert self._summary() == self.saved_scene

    def close(self):
        self.user.close_scene()
        assert not self.logic.nodules()

    def cancel_batch(self):
        """Into another study, so that what it finished before Cancel does not matter."""
        self.user.type_path(self.ui.studyFolder, other := self.folder / "other")
        self.user.open_tab(self.ui.batchPage)
        self.user.click(self.ui.runListButton, self.case_list)
        self.user.click(self.user.panel.jobs.cancel_button)
        assert self.ui.studyFolder.currentPath == str(other)
        self.user.type_path(self.ui.studyFolder, self.study.folder)

    def visit(self):
        # With no outline in the scene, Segment Editor would add an empty segmentation.
        modules = [
            "NoduleHarmonize",
            "NoduleTrain",
            *["SegmentEditor"] * bool(self.logic.nodules()),
        ]
        self.user.go_to(self.random.choice(modules))
        self.user.go_to("NoduleRadiomics")

    def reload(self):
        before = type(self.user.panel)
        self.user.reload()
        assert type(self.user.panel) is not before
