"""One click as the mark, and what happens where it is not on a nodule."""

import shutil

import numpy as np
import pytest

from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.point import Point
from nodulekit.scene import rois
from nodulekit.segmentation.faults import Fault
from NoduleRadiomicsLib.logic import NoduleRadiomicsLogic
from Testing.NoduleRadiomics.actions import (
    add_scan,
    add_twin_scan,
    assert_table_is,
    extracted,
    phantom,
    read_rows,
    save_node,
    table_cells,
)
from Testing.scene.mrml import motion, put_under, saved_and_reopened


@pytest.fixture
def clicked(user):
    user.look_at(add_scan(user.scene))
    return user.point_at(phantom().box.center_mm + 1)


def test_a_click_gives_the_commands_numbers_and_leaves_the_outline_clean(user, clicked, tmp_path):
    assert user.logic.result(clicked).outline.dice(phantom().outline) > 0.8
    assert not clicked.markup.GetDisplayVisibility()
    assert not user.ui.confirmButton.visible
    write_image(phantom().scan, scan := tmp_path / "scan.nrrd")
    point = save_node(clicked.markup, tmp_path / "point.mrk.json")
    assert_table_is(clicked, extracted(tmp_path, image=scan, roi=point))


def test_the_other_button_changes_the_kind_of_mark_and_its_own_cancels(user):
    ui = user.ui
    user.look_at(add_scan(user.scene))
    user.click(ui.addButton)
    assert (ui.addButton.text, ui.addHint.text[:19]) == ("Cancel", "Click on the nodule")
    user.click(ui.boxButton)
    assert [each.roi is not None for each in user.logic.nodules()] == [True]
    user.click(ui.boxButton)
    assert user.scene.GetNumberOfNodesByClass("vtkMRMLMarkupsNode") == 0


def test_adjusting_turns_the_point_into_a_box_round_the_outline(user, clicked):
    before, point = user.logic.result(clicked).outline, clicked.markup
    user.click(user.ui.adjustButton)
    assert (point.GetScene(), clicked.roi.GetDisplayVisibility()) == (None, 1)
    assert np.abs(clicked.mark().to_unit(before.tight().corners_mm())).max() < 1
    assert user.logic.result(clicked).outline.dice(before) > 0.9


def test_a_point_outside_the_scan_stays_in_view_until_it_is_moved_to_a_nodule(user):
    user.look_at(add_scan(user.scene))
    nodule = user.point_at(phantom().box.center_mm + 400)
    assert "outside" in user.ui.outlineWarning.text
    assert (nodule.markup.GetDisplayVisibility(), user.ui.confirmButton.visible) == (1, False)
    rois.write_mark_to_node(nodule.markup, Point(phantom().box.center_mm), nodule.volume)
    user.wait()
    assert (nodule.table is not None, nodule.markup.GetDisplayVisibility()) == (True, 0)


def test_a_point_with_its_diameter_outlasts_a_transform_a_scene_and_a_study(user, tmp_path):
    volume, point = user.look_at(add_scan(user.scene)), Point(phantom().box.center_mm, 11.5)
    put_under(motion((0, 0, 20), (5, 0, 3)), volume)
    nodule = user.logic.process(volume, point)
    user.logic.setColumns(nodule, patient_id="p", case_id="c")
    volume_mm3 = table_cells(nodule)["volume_mm3"]
    (tmp_path / "scenes").mkdir()
    logic = NoduleRadiomicsLogic(saved_and_reopened(user.scene, tmp_path / "scenes" / "one.mrb"))
    logic.setStudy(tmp_path / "by-hand")
    logic.addToStudy(logic.nodules()[0])
    logic.setStudy(tmp_path / "batch")
    logic.runBatch(tmp_path / "scenes", jobs=1)
    shutil.rmtree(tmp_path / "scenes")
    for study in ("by-hand", "batch"):
        assert read_rows(tmp_path / study / "features.csv")["c"]["volume_mm3"] == volume_mm3
        logic.setStudy(tmp_path / study)
        mark = logic.openCase("c", discardChanges=True).mark()
        assert [*mark.center_mm, mark.diameter_mm] == pytest.approx([*point.center_mm, 11.5])


@pytest.mark.parametrize("button", ["confirmButton", "acceptButton"])
def test_a_doubted_mark_is_scored_once_confirmed_and_until_it_moves(user, doubting, button):
    ui, (volume, boxes) = user.ui, add_twin_scan(user.scene)
    user.look_at(volume)
    nodule = user.point_at(boxes[0].center_mm)
    assert Fault.DOUBTFUL.flag in ui.outlineWarning.text
    user.click(ui.scoreButton)
    assert (ui.verdict.text, ui.scoreDetails.text) == ("No prediction", "")
    user.click(getattr(ui, button))
    user.click(ui.scoreButton)
    assert (ui.verdict.text.endswith("suspicion"), ui.confirmButton.visible) == (True, False)
    rois.write_mark_to_node(nodule.markup, Point(boxes[1].center_mm), volume)
    user.wait()
    assert ui.confirmButton.visible
    assert user.logic.score(nodule).prediction.score is None
