import sys
import types

import numpy as np
import pytest
import slicer

from nodulekit.imaging.volume import Volume
from nodulekit.pipeline import ExtractionSettings
from nodulekit.scene import marks, rois
from nodulekit.scene.segments import add_outline_node, write_outline_to_segment
from nodulekit.scene.volumes import add_volume_node
from nodulekit.segmentation.segment import AT_BOX_EDGE
from Testing.NoduleRadiomics.actions import (
    LPS_TO_RAS,
    SERIES,
    SERIES_BOX,
    add_scan,
    add_twin_scan,
    assert_table_is,
    count_nodes,
    erase_a_slice,
    extracted,
    load_series,
    moved,
    phantom,
    save_node,
    table_cells,
)
from Testing.NoduleRadiomics.panel.user import move, rows_of
from Testing.scene.mrml import draw, motion, put_under


def test_two_clicks_on_a_dicom_series_give_the_commands_numbers(user, real_data, tmp_path):
    ui = user.ui
    assert not ui.addButton.enabled
    assert ui.addHint.text.startswith("Load a CT scan")
    volume = user.look_at(load_series(user.scene, real_data / SERIES))
    assert ui.scanSelector.currentNode() is volume

    user.click(ui.boxButton)
    assert "opposite corner" in ui.addHint.text
    nodule, half_mm = user.logic.currentNodule(), SERIES_BOX.size_mm / 2 * [1, 1, 0]
    draw(nodule.roi, *(SERIES_BOX.center_mm + np.outer([-1, 1], half_mm)) * LPS_TO_RAS)
    user.wait()
    roi = save_node(nodule.roi, tmp_path / "box.mrk.json")
    row = extracted(tmp_path, image=real_data / SERIES, roi=roi)
    assert_table_is(nodule, row)
    assert ui.headline.text.startswith(f"{float(row['long_axis_mm']):.1f}")
    assert f"{float(row['volume_mm3']):,.0f} mm³" in ui.measurements.text
    assert ui.featureTable.mrmlTableNode() is nodule.table
    assert nodule.segment.GetRepresentation("Closed surface").GetNumberOfCells() > 100
    assert (ui.kernel.text, ui.kvp.text, ui.patientId.text) == ("STANDARD", "120", "")
    ends = slicer.util.arrayFromMarkupsControlPoints(marks.mark_nodes(user.scene)[marks.LONG_AXIS])
    assert np.linalg.norm(ends[0] - ends[1]) == pytest.approx(float(row["long_axis_mm"]))
    assert ends[:, 2] == pytest.approx([user.slice.GetSliceOffset()] * 2)
    assert min(user.slice.GetFieldOfView()[:2]) < 100
    assert not nodule.roi.GetDisplayVisibility()
    assert ui.existingSection.collapsed
    assert not ui.scorePanel.visible


@pytest.mark.parametrize("how", ["button", "right click", "another scan"])
def test_giving_up_drawing_leaves_nothing(user, how):
    user.look_at(add_scan(user.scene))
    user.click(user.ui.boxButton)
    draw(user.logic.currentNodule().roi, phantom().box.center_mm * LPS_TO_RAS)
    user.wait()
    mouse = rois.mouse_nodes(user.scene)[1]
    if how == "button":
        assert user.ui.boxButton.text == "Cancel"
        user.click(user.ui.boxButton)
    elif how == "right click":
        mouse.SwitchToViewTransformMode()
    else:
        user.look_at(add_scan(user.scene, seed=1))
    user.wait()
    assert (count_nodes(user.scene), user.logic.nodules()) == ((0, 0, 0), [])
    assert mouse.GetCurrentInteractionMode() == mouse.ViewTransform
    assert user.ui.boxButton.text == "Draw box"


def test_the_outline_follows_the_box_through_a_failure_and_back(user, nodule):
    ui, good, box = user.ui, table_cells(nodule), rois.box_from_node(nodule.roi, nodule.volume)
    transform = put_under(motion(shift=(0, 0, 400)), nodule.roi)
    user.wait()
    assert (ui.headline.text, nodule.table) == ("No outline", None)
    assert "outside" in ui.outlineWarning.text
    assert not any([ui.scoreButton.enabled, ui.saveButton.enabled, ui.featuresSection.visible])
    assert rows_of(ui.noduleList) == [["Nodule 1", "", "", "no outline"]]
    user.scene.RemoveNode(transform)
    user.wait()
    assert table_cells(nodule) == good

    user.pick(ui.methodChoice, "screening-paper")
    move(user, nodule, moved(box, scale=0.6))
    assert table_cells(nodule)["outline_source"] == "otsu"
    assert AT_BOX_EDGE in ui.outlineWarning.text
    assert rows_of(ui.noduleList)[0][3] == "check the outline"


def test_the_list_jumps_to_each_nodule_and_turns_to_the_one_that_moves(user):
    volume, boxes = add_twin_scan(user.scene)
    user.look_at(volume)
    nodules = [user.add(box) for box in boxes]
    for row in (0, 1):
        user.ui.noduleList.selectRow(row)
        assert user.logic.currentNodule() == nodules[row]
        center = slicer.util.arrayFromVTKMatrix(user.slice.GetSliceToRAS())[:3, 3]
        assert center == pytest.approx(boxes[row].center_mm * LPS_TO_RAS, abs=2)
    move(user, nodules[0], moved(boxes[0], 0.5))
    assert user.logic.currentNodule() == nodules[0]
    user.click(user.ui.removeButton)
    assert [row[0] for row in rows_of(user.ui.noduleList)] == ["Nodule 2"]


def test_a_box_or_segment_made_elsewhere_can_be_used(user):
    ui, volume = user.ui, user.look_at(add_scan(user.scene))
    assert ui.useRoiButton.toolTip == "Choose a box first."
    roi = rois.write_box_to_node(rois.add_roi_node(user.scene, "R"), phantom().box, volume)
    user.wait()
    assert not ui.existingSection.collapsed
    user.click(ui.useRoiButton)
    assert user.logic.currentNodule().roi is roi

    node, segment_id = add_outline_node(volume, "<b>mine")
    write_outline_to_segment(node, segment_id, phantom().outline, volume)
    ui.segmentSelector.setCurrentNode(node)
    ui.segmentSelector.setCurrentSegmentID(segment_id)
    user.wait()
    user.click(ui.useSegmentButton)
    assert user.logic.result(user.logic.currentNodule()).outline.dice(phantom().outline) == 1
    assert len(rows_of(ui.noduleList)) == 2


def test_a_scan_that_is_no_ct_gets_a_plain_sentence(user):
    scan = phantom().scan
    user.look_at(add_volume_node(user.scene, Volume(scan.array + 1024, scan.ijk_to_lps), "<b>MR"))
    user.click(user.ui.addButton)
    assert user.host.take_error().startswith("<b>MR is not a CT in HU")
    assert count_nodes(user.scene) == (0, 0, 0)


@pytest.mark.parametrize("part", ["volume", "roi", "segmentation", "table", "node"])
def test_deleting_any_node_leaves_a_true_panel(user, nodule, part):
    ui, before = user.ui, user.ui.headline.text
    user.scene.RemoveNode(getattr(nodule, part))
    user.wait()
    if part in ("roi", "table"):
        assert (ui.headline.text, count_nodes(user.scene)[2]) == (before, 1)
    elif part == "segmentation":
        assert (ui.headline.text, count_nodes(user.scene)[2]) == ("No outline", 0)
        user.click(ui.againButton)
        assert ui.headline.text == before
    else:
        assert not any([ui.resultPanel.visible, ui.noduleList.visible, ui.saveButton.enabled])
        assert ui.addButton.enabled == (part == "node")
        assert part == "node" or count_nodes(user.scene)[2] == 0


def test_closing_empties_the_panel_and_reopening_restores_it(user, nodule, tmp_path):
    ui = user.ui
    user.pick(ui.methodChoice, "screening-paper")
    user.type(ui.patientId, "007")
    erase_a_slice(nodule)
    user.wait()

    def shown():
        table = ui.featureTable.mrmlTableNode()
        cells = table and table_cells(types.SimpleNamespace(table=table))
        return rows_of(ui.noduleList), ui.patientId.text, ui.methodChoice.currentText, cells

    before = shown()
    assert user.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    user.click(ui.addButton)
    user.scene.Clear(0)
    user.wait()
    assert shown() == ([], "", "Recommended", None)
    assert user.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    user.wait()
    assert shown() == before


def test_pyradiomics_can_compute_and_check_the_features(user, nodule, tmp_path):
    pytest.importorskip("radiomics")
    ui, ours = user.ui, user.logic.result(nodule).features.values
    user.click(ui.verifyButton)
    assert "The values agree" in ui.comparison.text
    user.pick(ui.engineChoice, "pyradiomics")
    assert user.logic.result(nodule).settings.engine == "pyradiomics"
    assert user.logic.result(nodule).features.values == pytest.approx(ours, rel=1e-6, abs=1e-6)
    assert not ui.comparison.visible

    path = tmp_path / "params.yaml"
    ui.parameterFile.currentPath = str(path)
    user.wait()
    assert "params.yaml" in ui.outlineWarning.text
    path.write_text("imageType:\n  Square: {}\nfeatureClass:\n  firstorder: [Mean]\n")
    user.go_to("NoduleRadiomics")
    assert "square_firstorder_Mean" in table_cells(nodule)


def test_without_pyradiomics_the_panel_says_how_to_get_it(user, nodule, monkeypatch):
    monkeypatch.setitem(sys.modules, "radiomics", None)
    user.pick(user.ui.engineChoice, "pyradiomics")
    assert "SlicerRadiomics" in user.ui.outlineWarning.text
    assert nodule.table is None


def test_settings_from_the_console_show_as_a_method_of_their_own(user):
    user.logic.setSettings(ExtractionSettings())
    assert user.ui.methodChoice.currentText == "As set in the Python console"
    user.pick(user.ui.methodChoice, "screening-paper")
    assert user.logic.settings().segmenter.method == "otsu"


def test_a_scene_from_a_newer_release_is_named_as_such(user, nodule):
    text = nodule.node.GetAttribute("nodulekit.nodule")
    nodule.node.SetAttribute("nodulekit.nodule", text.replace('_version": ', '_version": 9'))
    user.wait()
    assert "update nodulekit" in user.panel.jobs.message.text


def test_an_idle_panel_does_no_work(user, nodule):
    user.panel.catch_up()
    user.host.settle()
    assert not user.panel.timer.active


def test_sample_data_offers_the_phantom_with_its_nodule_in_view(user, monkeypatch):
    sources = []
    logic = types.SimpleNamespace(registerCustomSampleDataSource=lambda **kw: sources.append(kw))
    monkeypatch.setitem(sys.modules, "SampleData", types.SimpleNamespace(SampleDataLogic=logic))
    user.host.app.startupCompleted.emit()
    [source] = sources
    volume, box = source["customDownloader"](source)
    user.wait()
    assert user.ui.scanSelector.currentNode() is volume
    assert user.slice.GetSliceOffset() == pytest.approx(box.center_mm[2])
    user.add(box)
    assert "solid" in user.ui.headline.text
