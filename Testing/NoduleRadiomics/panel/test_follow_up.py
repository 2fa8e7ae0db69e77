"""Two scans of one patient in the panel. The side-by-side views are tried in desktop Slicer."""

import numpy as np
import pytest
import qt

from nodulekit.errors import InputError
from nodulekit.imaging.point import Point
from nodulekit.parallel.tasks import Workers
from nodulekit.phantoms.follow_up import follow_up_pair
from nodulekit.scene.segments import write_outline_to_segment
from nodulekit.scene.volumes import add_volume_node
from nodulekit.workflows.report import report
from NoduleRadiomicsLib import marking
from NoduleRadiomicsLib.logic import NoduleRadiomicsLogic
from Testing.NoduleRadiomics.actions import (
    LPS_TO_RAS,
    SERIES,
    SERIES_BOX,
    add_scan,
    load_series,
    phantom,
    read_rows,
)
from Testing.NoduleRadiomics.panel.user import rows_of
from Testing.scene.mrml import draw, saved_and_reopened


@pytest.fixture
def found(user):
    """The later scan's nodules by name, after Find nodules."""
    user.click(user.ui.samplePairButton)
    user.wait()
    user.click(user.ui.findButton)
    user.wait()
    return {each.name: each for each in user.logic.nodules(user.logic.currentScan())}


def statuses(user):
    return {row[0]: row[3].partition(", check")[0] for row in rows_of(user.ui.noduleList)}


def test_nodules_are_found_confirmed_judged_and_kept_in_a_scene(user, found, tmp_path):
    ui = user.ui
    assert statuses(user) == {
        "Nodule 1": "growing, unconfirmed",
        "Nodule 2": "stable, unconfirmed",
        "Nodule 3": "not found",
        "Nodule 4": "new",
    }
    assert (ui.thisDate.text, ui.otherDate.text) == ("2025-03-04", "2024-03-04")
    assert ui.changeText.text.startswith("Growing since 2024-03-04")
    assert [row[0] for row in rows_of(ui.historyGrid)] == ["2024-03-04", "2025-03-04"]
    assert (ui.growthChart.visible, ui.compareButton.checked) == (True, True)

    user.unfold(ui.guidelinesSection)
    assert ui.lungRadsTitle.text.startswith("Lung-RADS 4B")
    assert ui.placeText.text.startswith("Right upper lobe (suggested), slice")
    assert not ui.riskText.visible
    user.click(ui.riskButton)
    assert ui.riskText.text.count("%") == 1
    assert ui.marginChoice.currentText.endswith("(auto)")
    user.type(ui.ageField, "66")
    for combo, value in ((ui.smokingChoice, "former"), (ui.priorCancerChoice, "no")):
        user.pick(combo, value)
    user.pick(ui.marginChoice, "spiculated")
    assert ui.riskText.text.count("%") == 2
    user.click(ui.copyButton)
    assert "4B" in qt.QApplication.clipboard().text()
    user.pick(ui.typeChoice, "non-solid")
    assert ui.headline.text.endswith("non-solid")
    user.click(ui.acceptButton)
    assert statuses(user)["Nodule 1"] == "growing"
    assert not ui.riskText.visible

    before = [each.cells() for each in user.logic.read(user.logic.currentScan()).readings]
    (tmp_path / "scenes").mkdir()
    logic = NoduleRadiomicsLogic(saved_and_reopened(user.scene, tmp_path / "scenes" / "s.mrb"))
    assert [each.cells() for each in logic.read(logic.currentScan()).readings] == before
    logic.setStudy(tmp_path / "study")
    assert not logic.runBatch(tmp_path / "scenes", jobs=1).failures
    ids = [row["nodule_id"] for row in read_rows(tmp_path / "study" / "features.csv").values()]
    assert sorted(ids) == ["N1", "N1", "N2", "N2", "N3", "N4"]


def test_a_match_is_moved_or_unlinked_and_a_second_search_leaves_that(user, found):
    ui, logic, gone = user.ui, user.logic, found["Nodule 3"]
    logic.showNodule(gone)
    user.wait()
    assert (ui.headline.text, ui.scoreButton.enabled) == ("Not seen on this scan", False)
    user.click(ui.moveButton)
    user.give_up_drawing()
    user.wait()
    assert (gone.is_unseen, marking.next_mark(gone)) == (True, None)

    logic.removeNodule(found["Nodule 4"])
    logic.showNodule(gone)
    user.click(ui.moveButton)
    draw(marking.next_mark(gone), (place_mm := follow_up_pair()[1].places_mm["new"]) * LPS_TO_RAS)
    user.wait()
    assert np.allclose(gone.mark().center_mm, place_mm)
    assert (gone.table is not None, gone.state.columns["nodule_id"]) == (True, "N3")
    assert (statuses(user)["Nodule 3"], "mm from the nodule" in ui.changeText.text) == (
        "not compared",
        True,
    )
    assert (ui.checkFlag.text, "mm from the" in ui.outlineWarning.text) == ("Check match", True)
    logic.acceptOutline(gone)
    user.wait()
    assert statuses(user)["Nodule 3"] == "stable"

    logic.process(logic.currentScan(), Point(place_mm + 1))
    user.wait()
    assert statuses(user)[logic.currentNodule().name].startswith("same as Nodule 3")
    assert len(logic.findingsText(logic.currentScan()).split("nodule, ")) == 1 + 3
    logic.removeNodule(logic.currentNodule())

    logic.showNodule(found["Nodule 2"])
    user.click(ui.unlinkButton)
    user.click(ui.findButton)
    assert found["Nodule 2"].name == "Nodule 5"
    assert statuses(user)["Nodule 2"] == "not compared"
    user.click(ui.findButton)
    assert statuses(user)["Nodule 2"] == "not compared"

    user.scene.RemoveNode(logic.comparedScan())
    user.wait()
    assert (ui.changeText.text, ui.compareButton.checked) == ("", False)


def test_what_was_found_from_a_mark_does_not_outlast_its_move(user, found):
    logic, later = user.logic, user.logic.currentScan()
    earlier, places_mm = logic.comparedScan(), follow_up_pair()[0].places_mm
    first, second, third = logic.nodules(earlier)[:3]

    logic.segmentToEdit(found["Nodule 3"])
    logic.boxToAdjust(found["Nodule 2"])
    user.wait()
    assert [statuses(user)[f"Nodule {n}"] for n in "23"] == ["stable, unconfirmed", "not found"]
    user.paint(found["Nodule 2"])
    with pytest.raises(InputError, match="Outline again first"):
        logic.markAgain(found["Nodule 2"], Point(places_mm["growing"]))

    # The stable nodule's id goes to the growing one, whose match would then show it shrinking.
    logic.setColumns(second, benign_calcification="yes")
    logic.removeNodule(first)
    logic.markAgain(second, Point(places_mm["growing"]))
    before, after = logic.read(later).of("N2")
    assert before.judgement.lung_rads.category == "4A"
    assert (after.change, after.judgement.lung_rads.category) == ("", "")
    with pytest.raises(InputError, match="Accept or Unlink"):
        logic.follow(later, earlier)
    logic.outlineAgain(found["Nodule 2"])
    logic.removeNodule(found["Nodule 1"])
    logic.removeNodule(third)
    changes = {r.finding.nodule_id: r.change for r in logic.follow(later, earlier).readings}
    assert changes == {"N2": "growing", "N4": "new"}
    assert [each.name for each in logic.nodules(later)] == ["Nodule 2", "Nodule 4"]


def test_a_confirmed_match_lapses_when_the_earlier_mark_is_moved(user, found):
    logic, later, nodule = user.logic, user.logic.currentScan(), found["Nodule 2"]
    first, second = logic.nodules(logic.comparedScan())[:2]
    places_mm = follow_up_pair()[0].places_mm
    logic.removeNodule(first)
    logic.acceptOutline(nodule)
    logic.markAgain(second, Point(places_mm["stable"] + 1))
    assert logic.read(later).of("N2")[1].change == "stable"
    # First an accepted match lapses, and then one that the reader insisted on.
    for name, change in (("growing", "shrinking"), ("stable", "stable")):
        logic.markAgain(second, Point(places_mm[name]))
        reading = logic.read(later).of("N2")[1]
        assert (reading.change, "has been moved" in reading.finding.note) == ("", True)
        assert not nodule.state.columns.get("confirmed_match")
        logic.acceptOutline(nodule)
        assert logic.read(later).of("N2")[1].change == change


def test_scans_that_were_followed_apart_are_not_tied_by_their_numbers(user):
    nodes = []
    for visit, name in zip(follow_up_pair(), ("stable", "growing"), strict=True):
        nodes.append(add_volume_node(user.scene, visit.scan, name))
        nodule = user.logic.process(nodes[-1], visit.marks[name])
        user.logic.setColumns(nodule, nodule_id="N1", scan_date=visit.date.isoformat())
    read = user.logic.follow(*nodes)
    assert [read.of(name)[1].change for name in ("N1", "N2")] == ["stable", "growing"]

    twice = add_volume_node(user.scene, visit.scan, "the same again")
    user.logic.setScanColumns(twice, scan_date="2026-03-04")
    with pytest.raises(InputError, match="very same voxels"):
        user.logic.follow(nodes[1], twice)
    user.logic.setScanColumns(nodes[0], patient_id="A")
    user.logic.setScanColumns(nodes[1], patient_id="B")
    with pytest.raises(InputError, match="patient ids A and B"):
        user.logic.read(nodes[1])


def test_a_mark_without_an_outline_keeps_its_scan_from_looking_clear(user):
    scan = add_scan(user.scene)
    nodule = user.logic.process(scan, phantom().box)
    write_outline_to_segment(nodule.segmentation, nodule.segment_id, None, scan)
    assert "No Lung-RADS category" in user.logic.findingsText(scan)
    user.logic.markAgain(nodule, phantom().box)
    assert "No Lung-RADS category" not in user.logic.findingsText(scan)


def test_the_panel_a_study_and_its_report_agree_on_the_readers_words(user, tmp_path):
    logic, scan = user.logic, add_scan(user.scene)
    logic.setStudy(tmp_path / "study")
    nodule = logic.process(scan, phantom().box)
    logic.setColumns(nodule, patient_id="P", nodule_type="non-solid", age="70")
    logic.addToStudy(nodule)
    [shown] = logic.read(scan).readings
    logic.removeNodule(nodule)
    [reopened] = logic.read(logic.openCase("P-N1").volume).readings
    [row] = report(tmp_path / "study", tmp_path / "read", workers=Workers(1)).rows
    assert shown.judgement == reopened.judgement
    assert shown.judgement.cells().items() <= row.items()
    assert row["lung_rads"] == "2"


def test_other_peoples_scans_and_missing_dates_are_refused(user):
    earlier, later = user.logic.loadFollowUpPhantom()
    before = user.logic.nodules()
    with pytest.raises(InputError, match="same person's chest"):
        user.logic.follow(earlier, add_scan(user.scene))
    for node, patient_id in ((earlier, "A"), (later, "B")):
        user.logic.setScanColumns(node, patient_id=patient_id)
    with pytest.raises(InputError, match="patient ids A and B"):
        user.logic.follow(earlier, later)
    user.logic.setScanColumns(earlier, scan_date="")
    user.wait()
    user.click(user.ui.findButton)
    assert user.host.take_error().startswith("Type the date of both scans")
    assert user.logic.nodules() == before


def test_dicom_files_go_to_a_new_folder_each_time(user, real_data, tmp_path):
    user.look_at(load_series(user.scene, real_data / SERIES))
    user.add(SERIES_BOX)
    user.unfold(user.ui.guidelinesSection)
    for _ in range(2):
        user.click(user.ui.dicomButton, tmp_path)
    files = sorted(each.relative_to(tmp_path).as_posix() for each in tmp_path.rglob("*.dcm"))
    assert files == [
        f"nodule-results-{n}/scan-1.{kind}.dcm" for n in "12" for kind in ("seg", "sr")
    ]
    user.look_at(add_scan(user.scene))
    user.add(phantom().box)
    assert user.ui.dicomButton.toolTip == "The scan was not loaded from DICOM files."
