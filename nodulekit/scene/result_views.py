"""Bringing charts and tables into view, and giving the user's layout back."""

import json
from typing import Any

import slicer
import vtk

from nodulekit.scene.state import PART, PREVIEW, nodes_of, referenced_node, remove_referenced
from nodulekit.scene.tables import write_rows_to_node

LAYOUT_BEFORE = "nodulekit.layout"
BAR_NAMES = "nodulekit.barNames"
TABLE_VIEW = "vtkMRMLTableViewNode"
MOST_CELLS_SHOWN = 15_000
_watched_views: set[Any] = set()


def show_table(table: Any) -> None:
    """It gets all the room, as Slicer's layouts leave a table only a few rows."""
    if view := _open_view(scene := table.GetScene(), TABLE_VIEW):
        view.SetTableNodeID(_shortened(table).GetID())
        for layout in nodes_of(scene, "vtkMRMLLayoutNode"):
            layout.AddMaximizedViewNode(view)


def _shortened(table: Any) -> Any:
    """Slicer's view makes an object for each cell, and would hang for minutes on a million."""
    whole = table.GetTable()
    count = MOST_CELLS_SHOWN // max(whole.GetNumberOfColumns(), 1)
    if (left := whole.GetNumberOfRows() - count) <= 0:
        return table
    columns = [whole.GetColumn(place) for place in range(whole.GetNumberOfColumns())]
    rows = [[column.GetValue(row) for column in columns] for row in range(count)]
    rest = [f"{left:,} more rows are in the result's folder", *[""] * (len(columns) - 1)]
    preview = referenced_node(table, PREVIEW, "vtkMRMLTableNode", f"{table.GetName()}, first rows")
    preview.SetHideFromEditors(True)
    preview.SetLocked(True)
    return write_rows_to_node(preview, [column.GetName() for column in columns], [rest, *rows])


def show_chart(chart: Any) -> None:
    """It gets all the room: a cohort's chart has nothing to do with the scan in view."""
    if view := _open_view(chart.GetScene(), "vtkMRMLPlotViewNode"):
        view.SetPlotChartNodeID(chart.GetID())
    _adjust_plot_views()


def redraw_after_loading(scene: Any) -> None:
    # A loaded camera keeps the former one's clipping range, which hides a nodule close to it.
    for camera in nodes_of(scene, "vtkMRMLCameraNode"):
        camera.ResetClippingRange()
    # While a scene loads, the plot view's controller can take a series out of its chart.
    for chart in nodes_of(scene, "vtkMRMLPlotChartNode"):
        parts = range(chart.GetNumberOfNodeReferences(PART))
        series_ids = [chart.GetNthNodeReferenceID(PART, index) for index in parts]
        if not all(map(chart.HasPlotSeriesNodeID, series_ids)):
            # All again, as bars stand in the order of their series.
            chart.RemoveAllPlotSeriesNodeIDs()
            for series_id in series_ids:
                chart.AddAndObservePlotSeriesNodeID(series_id)
    _adjust_plot_views()


def _adjust_plot_views(*_event: object) -> None:
    """Slicer draws a legend over the data, and bars without names. No node can change that."""
    layouts: Any = hasattr(slicer, "app") and slicer.app.layoutManager()
    for index in range(layouts.plotViewCount if layouts else 0):
        widget = layouts.plotWidget(index)
        drawn = widget.plotView().chart()
        drawn.GetLegend().SetInline(False)
        node, axis = widget.mrmlPlotViewNode(), drawn.GetAxis(vtk.vtkAxis.BOTTOM)
        shown = node and node.GetPlotChartNode()
        if names := json.loads((shown and shown.GetAttribute(BAR_NAMES)) or "[]"):
            places, labels = vtk.vtkDoubleArray(), vtk.vtkStringArray()
            for place, name in enumerate(names):
                places.InsertNextValue(place)
                labels.InsertNextValue(name)
            axis.SetCustomTickPositions(places, labels)
            # The names must go when any other chart comes into this view.
            if node not in _watched_views:
                _watched_views.add(node)
                node.AddObserver(vtk.vtkCommand.ModifiedEvent, _adjust_plot_views)
        elif node in _watched_views:
            axis.SetCustomTickPositions(None, None)


def close_charts_and_tables(scene: Any) -> None:
    """Go back to the layout that they displaced, unless the user has chosen another since."""
    layout = scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if layout is not None:
        layout.RemoveMaximizedViewNode(scene.GetFirstNodeByClass(TABLE_VIEW))
        layout.SetViewArrangement(_users_arrangement(layout))
        layout.RemoveAttribute(LAYOUT_BEFORE)


def remove_results(owner: Any, *roles: str) -> None:
    """Remove these charts and tables. A view that stayed open would show another in their place."""
    if any(map(owner.GetNodeReference, roles)):
        close_charts_and_tables(owner.GetScene())
    remove_referenced(owner, *roles)


def _open_view(scene: Any, view_class: str) -> Any:
    # The application makes the view's node when the layout changes, so that comes first.
    if layout := scene.GetFirstNodeByClass("vtkMRMLLayoutNode"):
        before, ours = _users_arrangement(layout), layout.SlicerLayoutOneUpPlotView
        layout.RemoveAllMaximizedViewNodes()
        if view_class == TABLE_VIEW:
            ours = slicer.vtkSlicerTablesLogic.GetLayoutWithTable(before)
        layout.SetViewArrangement(ours)
        layout.SetAttribute(LAYOUT_BEFORE, f"{before} {ours}")
    return scene.GetFirstNodeByClass(view_class)


def _users_arrangement(layout: Any) -> int:
    """One that shows a scan. A reopened scene no longer knows what a chart displaced."""
    before, _space, ours = (layout.GetAttribute(LAYOUT_BEFORE) or "").partition(" ")
    now = layout.GetViewArrangement()
    if ours == str(now):
        return int(before)
    return int(layout.SlicerLayoutFourUpView if now == layout.SlicerLayoutOneUpPlotView else now)
