import numpy as np
import pytest
import slicer
from hypothesis import given
from hypothesis import strategies as st

from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.alignment import align
from nodulekit.imaging.box import Box
from nodulekit.imaging.files.masks import read_outline
from nodulekit.imaging.files.rois import read_mark
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.volume import RAS_TO_LPS, Volume
from nodulekit.scene import rois, segments, views
from nodulekit.scene.frames import world_point
from nodulekit.scene.volumes import add_volume_node, volume_from_node
from Testing.scene.mrml import (
    draw,
    motion,
    new_scene,
    put_under,
    put_under_a_warp,
    saved_and_reopened,
)

SCAN = Volume(
    np.arange(12 * 14 * 16, dtype=np.int16).reshape(12, 14, 16),
    motion((5, -10, 30), (10, -20, 30)) @ np.diag([0.7, 0.8, 2.5, 1]),
)
BOX = Box([12.5, -8.25, 40], [6, 7, 8], motion((10, 20, 30))[:3, :3])
angles = st.tuples(*[st.floats(-180, 180)] * 3)


def an_outline(start=(3, 4, 2), seed=0):
    grid = SCAN.crop(start, np.add(start, (5, 4, 3)))
    return Outline(np.random.default_rng(seed).random(grid.array.shape) > 0.3, grid.ijk_to_lps)


def assert_same_corners(one, other):
    distances = np.linalg.norm(one.corners_mm()[:, None] - other.corners_mm(), axis=-1)
    assert distances.min(axis=1).max() < 1e-4


def test_a_volume_node_is_read_without_a_copy(scene):
    node = add_volume_node(scene, SCAN, "CT")
    volume = volume_from_node(node)
    assert np.shares_memory(volume.array, slicer.util.arrayFromVolume(node))
    assert np.array_equal(volume.array, SCAN.array)
    assert np.allclose(volume.ijk_to_lps, SCAN.ijk_to_lps, atol=1e-12)


def test_a_file_loaded_by_slicer_is_the_volume_that_the_command_reads(scene, real_data):
    path = real_data / "slicer" / "CTChest4.nrrd"
    ours = read_scan(path).runs[0]
    theirs = volume_from_node(scene.logics["Volumes"].AddArchetypeVolume(str(path), "CT", 0))
    assert np.allclose(theirs.in_lps_order().ijk_to_lps, ours.in_lps_order().ijk_to_lps)


@pytest.mark.parametrize(
    ("kind", "shape", "words"),
    [("LabelMap", (3, 3, 3), "a label map"), ("Vector", (3, 3, 3, 3), "colour")],
)
def test_volumes_that_are_no_scan_are_refused(scene, kind, shape, words):
    node = scene.AddNewNodeByClass(f"vtkMRML{kind}VolumeNode")
    with pytest.raises(InputError, match="holds no image"):
        volume_from_node(node)
    slicer.util.updateVolumeFromArray(node, np.zeros(shape, np.uint8))
    with pytest.raises(InputError, match=words):
        volume_from_node(node)


def test_a_turned_box_is_the_same_in_the_node_and_in_its_file(scene, tmp_path):
    volume = add_volume_node(scene, SCAN, "CT")
    roi = rois.write_box_to_node(rois.add_roi_node(scene, "R"), BOX, volume)
    assert_same_corners(rois.box_from_node(roi, volume), BOX)
    storage = roi.CreateDefaultStorageNode()
    storage.SetFileName(str(tmp_path / "R.mrk.json"))
    assert storage.WriteData(roi)
    assert_same_corners(read_mark(tmp_path / "R.mrk.json"), BOX)


@given(angles, angles, st.floats(0.5, 2))
def test_a_box_is_where_slicer_shows_it_under_any_transforms(of_scan, of_box, scale):
    scene = new_scene()
    volume = add_volume_node(scene, SCAN, "CT")
    roi = rois.write_box_to_node(rois.add_roi_node(scene, "R"), BOX, volume)
    put_under(motion(of_scan, (1, 2, 3)), volume)
    put_under(motion(of_box, (-4, 5, 6), scale), roi)
    shown = Box.from_matrix(
        slicer.util.arrayFromVTKMatrix(roi.GetObjectToWorldMatrix()), roi.GetSize()
    )
    corners = rois.box_from_node(roi, volume).corners_mm()
    in_world = np.array([world_point(corner, volume) for corner in corners])
    assert np.linalg.norm(in_world[:, None] - shown.corners_mm(), axis=-1).min(axis=1).max() < 1e-3


def test_moving_a_scan_keeps_its_frame_and_resizing_it_counts(scene):
    volume = add_volume_node(scene, SCAN, "CT")
    put_under(motion((10, 20, 30), (1, 2, 3)), volume)
    assert np.allclose(volume_from_node(volume).ijk_to_lps, SCAN.ijk_to_lps)
    put_under(motion(scale=2), volume)
    assert np.allclose(volume_from_node(volume).spacing_mm, 2 * SCAN.spacing_mm)
    roi = rois.write_box_to_node(rois.add_roi_node(scene, "R"), BOX, volume)
    assert_same_corners(rois.box_from_node(roi, volume), BOX)


@pytest.mark.parametrize("warped", [0, 1, 2])
def test_a_non_linear_transform_is_refused_with_how_to_harden_it(scene, warped):
    volume = add_volume_node(scene, SCAN, "CT")
    roi = rois.write_box_to_node(rois.add_roi_node(scene, "R"), BOX, volume)
    node, segment_id = segments.add_outline_node(volume, "N")
    segments.write_outline_to_segment(node, segment_id, an_outline(), volume)
    inner = put_under(motion(), (volume, roi, node)[warped])
    put_under_a_warp(inner)
    with pytest.raises(InputError, match="Harden transform"):  # noqa: PT012
        rois.box_from_node(roi, volume)
        segments.outline_from_segment(node, segment_id, volume)


@pytest.mark.parametrize("rounding_mm", [0, 3e-5])
def test_two_clicks_in_one_slice_give_a_box_with_depth(scene, rounding_mm):
    roi = rois.add_roi_node(scene, "R")
    rois.start_placing(roi)
    mouse = scene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
    draw(roi, (10, 20, -100))
    assert rois.is_being_placed(roi)
    assert mouse.GetCurrentInteractionMode() == mouse.Place
    draw(roi, (25, 32, -100 + rounding_mm))
    assert not rois.is_being_placed(roi)
    rois.give_depth(roi)
    assert roi.GetSize() == pytest.approx((15, 12, 12))


def test_an_outline_survives_rewriting_and_a_saved_scene(scene, tmp_path):
    volume = add_volume_node(scene, SCAN, "CT")
    node, segment_id = segments.add_outline_node(volume, "N")
    surfaces = []
    for outline in (an_outline(), an_outline((9, 8, 7), seed=1)):
        segments.write_outline_to_segment(node, segment_id, outline, volume)
        assert segments.outline_from_segment(node, segment_id, volume).dice(outline) == 1
        surfaces.append(node.GetClosedSurfaceInternalRepresentation(segment_id).GetCenter())
        centre_ras = outline.corners_mm().mean(axis=0) @ RAS_TO_LPS[:3, :3]
        assert np.allclose(surfaces[-1], centre_ras, atol=2)
    assert node.GetBinaryLabelmapInternalRepresentation(segment_id).GetDimensions() == (5, 4, 3)

    again = saved_and_reopened(scene, tmp_path / "scene.mrb")
    node, volume = again.GetNodeByID(node.GetID()), again.GetNodeByID(volume.GetID())
    assert segments.outline_from_segment(node, segment_id, volume).dice(outline) == 1
    segments.write_outline_to_segment(node, segment_id, None, volume)
    with pytest.raises(NoNoduleError, match="empty"):
        segments.outline_from_segment(node, segment_id, volume)


def test_rewriting_an_outline_spares_a_segment_that_shares_its_layer(scene):
    volume = add_volume_node(scene, SCAN, "CT")
    node, first = segments.add_outline_node(volume, "N")
    other, second = an_outline((9, 8, 7)), segments.add_segment(node, "vessel")
    segments.write_outline_to_segment(node, first, an_outline(), volume)
    segments.write_outline_to_segment(node, second, other, volume)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    assert node.GetSegmentation().GetNumberOfLayers() == 1
    segments.write_outline_to_segment(node, first, an_outline(seed=2), volume)
    assert segments.outline_from_segment(node, second, volume).dice(other) == 1
    assert segments.outline_from_segment(node, first, volume).dice(an_outline(seed=2)) == 1


def test_each_of_overlapping_segments_is_what_the_command_reads(scene, real_data):
    scan_path, path = (
        real_data / "slicer" / n for n in ("CTChest4.nrrd", "SegmentationOverlapping.seg.nrrd")
    )
    volume = scene.logics["Volumes"].AddArchetypeVolume(str(scan_path), "CT", 0)
    node = scene.logics["Segmentations"].LoadSegmentationFromFile(str(path))
    scan = volume_from_node(volume)
    for name in ("right lung", "overlapping sphere"):
        ours = segments.outline_from_segment(node, segments.find_segment(node, name), volume)
        assert align(ours, scan).dice(read_outline(path, scan, name)) == 1
    with pytest.raises(InputError, match=r"name one segment.*right lung"):
        segments.find_segment(node)


def test_slices_and_cameras_jump_to_a_point(scene):
    red = scene.AddNewNodeByClass("vtkMRMLSliceNode")
    camera = scene.AddNewNodeByClass("vtkMRMLCameraNode")
    distance = camera.GetCamera().GetDistance()
    views.jump_to(scene, np.array([10.0, -20.0, 30.0]))
    assert slicer.util.arrayFromVTKMatrix(red.GetSliceToRAS())[:3, 3].tolist() == [10, -20, 30]
    assert camera.GetFocalPoint() == (10, -20, 30)
    assert camera.GetCamera().GetDistance() == pytest.approx(distance)
