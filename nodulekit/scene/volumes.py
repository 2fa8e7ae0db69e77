"""Volume nodes to and from the core's volumes."""

from typing import Any

import numpy as np
import slicer
from vtk.util.numpy_support import vtk_to_numpy

from nodulekit.cohort.scene_nodules import GRID_STATE, grid_state
from nodulekit.errors import InputError
from nodulekit.imaging.volume import RAS_TO_LPS, Floats, Volume
from nodulekit.scene.frames import read_matrix, to_scan_lps
from nodulekit.scene.state import write_state


def volume_from_node(node: Any) -> Volume:
    """A view of the node's voxels, not a copy: use it before the node changes again."""
    return in_scan_frame(untransformed_volume(node), node)


def in_scan_frame(untransformed: Volume, node: Any) -> Volume:
    matrix = to_scan_lps(node, node) @ RAS_TO_LPS @ untransformed.ijk_to_lps
    return Volume(untransformed.array, matrix)


def untransformed_volume(node: Any) -> Volume:
    """As the node would be saved, which leaves out the transform above it."""
    image = node.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None:
        raise InputError(f"{node.GetName()} holds no image; load the scan again")
    if node.IsA("vtkMRMLLabelMapVolumeNode") or image.GetNumberOfScalarComponents() != 1:
        kind = "a label map" if image.GetNumberOfScalarComponents() == 1 else "a colour or 4D image"
        raise InputError(f"{node.GetName()} is {kind}, not a CT in HU; choose the CT scan")
    return volume_from_image(image, RAS_TO_LPS @ read_matrix(node.GetIJKToRASMatrix))


def volume_from_image(image: Any, ijk_to_lps: Floats) -> Volume:
    """A view of a `vtkImageData`, whose first voxel need not have the index 0."""
    array = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    first_voxel = np.eye(4)
    first_voxel[:3, 3] = image.GetExtent()[::2]
    return Volume(array, ijk_to_lps @ first_voxel)


def add_volume_node(scene: Any, volume: Volume, name: str) -> Any:
    node = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", scene.GenerateUniqueName(name))
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(RAS_TO_LPS @ volume.ijk_to_lps))
    slicer.util.updateVolumeFromArray(node, volume.with_padding.array)
    write_state(node, GRID_STATE, grid_state(volume.ijk_to_lps))
    node.CreateDefaultDisplayNodes()
    return node
