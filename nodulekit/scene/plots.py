"""Line and bar charts as Slicer's plot nodes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import vtk
from numpy.typing import ArrayLike
from vtk.util.numpy_support import numpy_to_vtk

from nodulekit.scene.result_views import BAR_NAMES
from nodulekit.scene.state import PART, nodes_of, remove_node, remove_referenced

Colour = tuple[float, float, float]

# Okabe and Ito's set, which colour-blind readers can tell apart.
COLOURS: tuple[Colour, ...] = (
    (0.0, 0.45, 0.70),
    (0.84, 0.37, 0.0),
    (0.0, 0.62, 0.45),
    (0.80, 0.47, 0.65),
    (0.90, 0.62, 0.0),
    (0.34, 0.71, 0.91),
    (0.35, 0.35, 0.35),
)


@dataclass(frozen=True)
class Series:
    """A line, or a dot if it has one point."""

    name: str
    x: ArrayLike
    y: ArrayLike
    dashed: bool = False
    colour: Colour | None = None


def draw_chart(chart: Any, series: Sequence[Series], title: str, x_title: str, y_title: str) -> Any:
    """Replace what the `vtkMRMLPlotChartNode` shows, and return it."""
    remove_referenced(chart, "plotSeries", PART)
    _remove_orphans(chart.GetScene())
    for index, each in enumerate(series):
        node = _series_node(chart.GetScene(), each)
        node.SetColor(*(each.colour or COLOURS[index % len(COLOURS)]))
        chart.AddAndObservePlotSeriesNodeID(node.GetID())
        chart.AddNodeReferenceID(PART, node.GetID())
    chart.RemoveAttribute(BAR_NAMES)
    chart.SetTitle(title)
    chart.SetXAxisTitle(x_title)
    chart.SetYAxisTitle(y_title)
    chart.SetLegendVisibility(True)
    chart.SetTitleFontSize(20)
    chart.SetAxisTitleFontSize(16)
    chart.SetLegendFontSize(14)
    chart.SetAxisLabelFontSize(14)
    return chart


def draw_bars(
    chart: Any, names: Sequence[str], series: Sequence[Series], title: str, y_title: str
) -> None:
    """A group of bars for each name, with a bar from each series."""
    draw_chart(chart, series, title, "", y_title)
    for node in map(chart.GetNthPlotSeriesNode, range(len(series))):
        node.SetPlotType(node.PlotTypeBar)
        node.GetTableNode().GetTable().SetNumberOfRows(len(names))
    chart.SetAttribute(BAR_NAMES, json.dumps(list(names)))


def set_ranges(chart: Any, x_range: tuple[float, float], y_range: tuple[float, float]) -> None:
    chart.SetXAxisRangeAuto(False)
    chart.SetYAxisRangeAuto(False)
    chart.SetXAxisRange(*x_range)
    chart.SetYAxisRange(*y_range)


def _remove_orphans(scene: Any) -> None:
    """A chart that the user deletes leaves its series behind. Ours are those with a part."""
    charts = nodes_of(scene, "vtkMRMLPlotChartNode")
    for node in nodes_of(scene, "vtkMRMLPlotSeriesNode"):
        is_shown = any(chart.HasPlotSeriesNodeID(node.GetID()) for chart in charts)
        if node.GetNodeReference(PART) and not is_shown:
            remove_node(node)


def _series_node(scene: Any, series: Series) -> Any:
    table, is_dot = vtk.vtkTable(), np.size(series.x) == 1
    # VTK logs an error for a line of one point.
    table.AddColumn(_number_column("x", np.repeat(series.x, 1 + is_dot)))
    table.AddColumn(_number_column("y", np.repeat(series.y, 1 + is_dot)))
    data = scene.AddNewNodeByClass("vtkMRMLTableNode", f"{series.name} (plotted)")
    data.SetHideFromEditors(True)
    data.SetAndObserveTable(table)

    node = scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", series.name)
    node.SetNodeReferenceID(PART, data.GetID())
    node.SetAndObserveTableNodeID(data.GetID())
    node.SetPlotType(node.PlotTypeScatter)
    node.SetXColumnName("x")
    node.SetYColumnName("y")
    node.SetLineStyle(node.LineStyleDash if series.dashed else node.LineStyleSolid)
    node.SetMarkerStyle(node.MarkerStyleCircle if is_dot else node.MarkerStyleNone)
    node.SetMarkerSize(16)
    node.SetLineWidth(3)
    return node


def _number_column(name: str, numbers: ArrayLike) -> Any:
    column = numpy_to_vtk(np.ascontiguousarray(numbers, dtype=np.float64), deep=True)
    column.SetName(name)
    return column
