"""What we write, Slicer reads; and what both read, they read alike. Run on slicer-core."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

from nodulekit.imaging.box import Box
from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.files.masks import read_outline, write_outline
from nodulekit.imaging.files.rois import read_mark
from nodulekit.imaging.hounsfield import as_ct
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.volume import RAS_TO_LPS, Volume
from Testing.imaging import dicom_builders as dicom
from Testing.imaging.files import write_box
from Testing.imaging.shapes import assert_same, random_ct, random_grid, random_outline
from Testing.scene.mrml import new_scene


@pytest.fixture
def scene():
    return new_scene()


def lps_matrix(getter):
    getter(matrix := vtk.vtkMatrix4x4())
    return RAS_TO_LPS @ slicer.util.arrayFromVTKMatrix(matrix)


def as_volume(node):
    return Volume(slicer.util.arrayFromVolume(node), lps_matrix(node.GetIJKToRASMatrix))


@pytest.mark.parametrize("voxels", ["many", "one"])
def test_a_written_outline_loads_as_a_segmentation_and_survives_saving(scene, tmp_path, voxels):
    scan = random_ct(random := np.random.default_rng(3))
    outline = random_outline(random, scan)
    if voxels == "one":
        outline = outline.crop((1, 1, 1), (2, 2, 2))
    write_image(scan, tmp_path / "scan.nrrd")
    write_outline(outline, tmp_path / "outline.seg.nrrd", "Knötchen 1")
    volume = scene.logics["Volumes"].AddArchetypeVolume(str(tmp_path / "scan.nrrd"), "scan", 0)
    assert_same(as_volume(volume), scan)

    logic = scene.logics["Segmentations"]
    node = logic.LoadSegmentationFromFile(str(tmp_path / "outline.seg.nrrd"))
    assert node.GetSegmentation().GetNumberOfSegments() == 1
    assert node.GetSegmentation().GetNthSegment(0).GetName() == "Knötchen 1"
    labels = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    assert logic.ExportAllSegmentsToLabelmapNode(node, labels)
    exported = as_volume(labels)
    assert_same(Outline(exported.array, exported.ijk_to_lps).tight(), outline.tight())

    node.GetStorageNode().SetFileName(str(tmp_path / "again.seg.nrrd"))
    assert node.GetStorageNode().WriteData(node)
    assert_same(read_outline(tmp_path / "again.seg.nrrd", scan), outline.tight())


def test_a_rotated_box_goes_to_slicer_and_back(scene, tmp_path):
    box = Box.from_matrix(random_grid(np.random.default_rng(1)), (5, 7, 9))
    write_box(box, tmp_path / "R.mrk.json")
    node = scene.GetNodeByID(scene.logics["Markups"].LoadMarkups(str(tmp_path / "R.mrk.json")))
    matrix = lps_matrix(lambda target: target.DeepCopy(node.GetObjectToWorldMatrix()))
    np.testing.assert_allclose(
        Box.from_matrix(matrix, node.GetSize()).corners_mm(), box.corners_mm()
    )
    for frame in (slicer.vtkMRMLStorageNode.CoordinateSystemRAS, 1):
        node.GetStorageNode().SetCoordinateSystem(frame)
        assert node.GetStorageNode().WriteData(node)
        np.testing.assert_allclose(
            read_mark(tmp_path / "R.mrk.json").corners_mm(), box.corners_mm()
        )


def test_a_dicom_series_has_the_voxels_and_geometry_that_slicer_gives(scene, real_data):
    files = vtk.vtkStringArray()
    for name in sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(real_data / dicom.SERIES)):
        files.InsertNextValue(name)
    node = scene.logics["Volumes"].AddArchetypeVolume(files.GetValue(0), "scan", 0, files)
    assert_same(read_scan(real_data / dicom.SERIES).runs[0], as_ct(as_volume(node), "scan"))
