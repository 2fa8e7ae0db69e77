"""A feature map in colour over the slice views, with its legend. It is never saved in a scene."""

from typing import Any

import numpy as np
import slicer

from nodulekit.imaging.volume import Volume
from nodulekit.scene.frames import world_matrix
from nodulekit.scene.state import nodes_of, remove_node
from nodulekit.scene.views import slice_layers

IS_MAP = "nodulekit.overlay"
DISPLACED = "nodulekit.displaced"
"""On a view: a reference to its own foreground, such as a PET, and an attribute with the map's id
and the earlier opacity. They are saved with the scene, which then still names the unsaved map."""
COLOURS, OPACITY = "vtkMRMLColorTableNodeFileViridis.txt", 0.85


def show_overlay(volume_node: Any, values: Volume, title: str) -> Any:
    """`values` were computed on that scan, and are NaN where nothing is to be drawn."""
    scene = volume_node.GetScene()
    remove_overlay(scene)
    node = slicer.vtkMRMLScalarVolumeNode()
    node.SetName(title)
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    ijk_to_ras = world_matrix(volume_node) @ values.ijk_to_lps
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras))
    slicer.util.updateVolumeFromArray(node, values.array)
    node.SetAttribute(IS_MAP, "yes")
    scene.AddNode(node).CreateDefaultDisplayNodes()
    _colour(node.GetDisplayNode(), values)
    for view in slice_layers(scene):
        view.SetNodeReferenceID(DISPLACED, view.GetForegroundVolumeID())
        view.SetAttribute(DISPLACED, f"{node.GetID()} {view.GetForegroundOpacity()}")
        view.SetForegroundVolumeID(node.GetID())
        view.SetForegroundOpacity(OPACITY)
    _add_legend(node)  # Last, as it is drawn only in the views that show the map by then.
    return node


def overlay_node(scene: Any) -> Any:
    volumes = nodes_of(scene, "vtkMRMLScalarVolumeNode")
    return next((node for node in volumes if node.GetAttribute(IS_MAP)), None)


def remove_overlay(scene: Any) -> None:
    for view in nodes_of(scene, "vtkMRMLSliceCompositeNode"):
        if displaced := view.GetAttribute(DISPLACED):
            map_id, opacity = displaced.split()
            if view.GetForegroundVolumeID() in (map_id, None):
                view.SetForegroundVolumeID(view.GetNodeReferenceID(DISPLACED))
                view.SetForegroundOpacity(float(opacity))
            view.RemoveAttribute(DISPLACED)
            view.RemoveNodeReferenceIDs(DISPLACED)
    if node := overlay_node(scene):
        remove_node(node)


def _colour(display: Any, values: Volume) -> None:
    low, high = float(np.nanmin(values.array)), float(np.nanmax(values.array))
    span = high - low or 1.0
    display.SetSaveWithScene(False)
    display.SetAndObserveColorNodeID(COLOURS)
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(low, low + span)
    # Interpolating would spread the NaN into the nodule's rim. No threshold lets NaN through.
    display.SetInterpolate(False)
    display.SetThreshold(low - span, high + span)
    display.SetApplyThreshold(True)


def _add_legend(node: Any) -> None:
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)
    legend.SetSaveWithScene(False)
    legend.SetLabelFormat("%.3g")
    legend.SetPosition(0.02, 0.6)  # The nodule's name is on the right.
    legend.SetSize(0.15, 0.6)
    for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
        text.SetBackgroundColor(0, 0, 0)  # White cannot be read on a chest wall.
        text.SetBackgroundOpacity(0.6)
    legend.SetVisibility(True)
