"""Where nodes lie: Slicer's RAS matrices and parent transforms, as the core's LPS matrices."""

from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from nodulekit.cohort.scene_nodules import TILT_STATE, parse_tilt
from nodulekit.errors import InputError
from nodulekit.imaging.files.scenes import HARDEN, ROUNDING_MM, into_scan_frame
from nodulekit.imaging.volume import RAS_TO_LPS, Floats
from nodulekit.scene.state import read_state


def read_matrix(getter: Any) -> Floats:
    """The matrix that a VTK method such as `node.GetIJKToRASMatrix` fills in."""
    matrix = vtk.vtkMatrix4x4()
    getter(matrix)
    return np.asarray(slicer.util.arrayFromVTKMatrix(matrix))


def drop_loader_warp(volume_node: Any) -> None:
    """Take the scan out of the DICOM loader's warp, if that only mends rounding or a tilt.

    Hardening it would resample the scan, and so give other numbers than the files do. The node's
    own matrix can hold a tilt, and the views then show the same as before.
    """
    parent = volume_node.GetParentTransformNode()
    warp = parent and parent.GetTransformToParentAs("vtkOrientedGridTransform", False)
    # The loader's grid has a point at each corner of each slice.
    if not (warp and (grid := warp.GetDisplacementGrid()) and grid.GetDimensions()[:2] == (2, 2)):
        return
    shifts_mm = vtk_to_numpy(grid.GetPointData().GetScalars()).reshape(-1, 4, 3)
    if np.abs(shifts_mm).max() > ROUNDING_MM:
        even_mm = np.linspace(shifts_mm[0, 0], shifts_mm[-1, 0], len(shifts_mm))
        count = volume_node.GetImageData().GetDimensions()[2]
        if (
            np.abs(shifts_mm - even_mm[:, None]).max() > ROUNDING_MM
            or not len(even_mm) == count > 1
        ):
            return
        ijk_to_ras = read_matrix(volume_node.GetIJKToRASMatrix)
        ijk_to_ras[:3, 2:] += np.column_stack([even_mm[1] - even_mm[0], even_mm[0]])
        volume_node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras))
    volume_node.SetAndObserveTransformNodeID(parent.GetTransformNodeID())


def to_world(node: Any) -> Floats:
    """From the node's own RAS to the world's. A transform that bends is refused."""
    parent = node.GetParentTransformNode()
    if parent is None:
        return np.eye(4)
    if not parent.IsTransformToWorldLinear():
        why = " (Slicer adds one to unevenly spaced slices)" * node.IsA("vtkMRMLVolumeNode")
        raise InputError(f"{node.GetName()} is under a non-linear transform{why}. {HARDEN}.")
    return read_matrix(parent.GetMatrixTransformToWorld)


def to_scan_lps(node: Any, volume_node: Any) -> Floats:
    """From the own RAS of `node` to the LPS in which nodules on that scan are computed."""
    shown = RAS_TO_LPS @ into_scan_frame(to_world(node), to_world(volume_node))
    tilt = read_state(volume_node, TILT_STATE, parse_tilt)
    return shown if tilt is None else tilt @ shown


def world_matrix(volume_node: Any) -> Floats:
    """From the LPS in which nodules on that scan are computed to the world's RAS."""
    return to_world(volume_node) @ np.linalg.inv(to_scan_lps(volume_node, volume_node))


def world_point(lps_mm: Floats, volume_node: Any) -> Floats:
    """The world's RAS of a point that was computed on that scan."""
    return (world_matrix(volume_node) @ np.append(lps_mm, 1.0))[:3]
