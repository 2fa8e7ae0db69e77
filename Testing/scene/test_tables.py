import numpy as np
import pytest
import vtk

from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable, SliceTable
from nodulekit.scene import result_views, state, tables
from nodulekit.scene.plots import Series, draw_chart
from Testing.scene.mrml import saved_and_reopened

NAMES = ("original_glcm_Contrast", "my_own_feature")
TABLE = FeatureTable(
    {
        "case_id": np.array(["007", '"a" <b>', "=1+1", "é\tü,\nx"]),
        "label": np.array(["benign", "", "malignant", ""]),
    },
    NAMES,
    np.array([[1 / 3, np.nan], [1e-300, -np.pi], [123456789.123456789, 0], [2 / 7, np.nan]]),
    SliceTable(np.array([0, 0, 3]), np.arange(3) / 3, NAMES[:1], np.array([[1 / 7], [2], [np.e]])),
    extraction={"engine": "nodulekit", "width": 1 / 3},
    harmonized_with={"batch": ["kvp"]},
)


def a_table_node(scene):
    return scene.AddNewNodeByClass("vtkMRMLTableNode", "Features")


def test_a_feature_table_keeps_every_digit_and_letter_in_a_saved_scene(scene, tmp_path):
    node = tables.write_table_to_node(a_table_node(scene), TABLE)
    again = saved_and_reopened(scene, tmp_path / "scene.mrb")
    read = tables.table_from_node(again.GetNodeByID(node.GetID()))
    assert {name: cells.tolist() for name, cells in read.columns.items()} == {
        name: cells.tolist() for name, cells in TABLE.columns.items()
    }
    assert (read.names, read.extraction) == (NAMES, TABLE.extraction)
    assert read.harmonized_with == TABLE.harmonized_with
    assert np.array_equal(read.values, TABLE.values, equal_nan=True)
    for part in ("owner", "position_mm", "values"):
        assert np.array_equal(getattr(read.slices, part), getattr(TABLE.slices, part))


def test_what_the_user_edits_in_the_table_is_read(scene):
    node = tables.write_table_to_node(a_table_node(scene), TABLE)
    node.SetCellText(1, 1, "Malignant")
    node.RemoveRow(0)
    read = tables.table_from_node(node)
    assert read.labels.tolist() == [1, 1, -1]
    assert read.slices.owner.tolist() == [2]


def test_a_column_of_doubles_is_read_in_full(scene):
    node, column = a_table_node(scene), vtk.vtkDoubleArray()
    with pytest.raises(InputError, match="empty"):
        tables.table_from_node(node)
    tables.write_rows_to_node(node, ["Case ID"], [["a"]])
    column.SetName(NAMES[0])
    column.InsertNextValue(1 / 3)
    node.AddColumn(column)
    assert tables.table_from_node(node).values.tolist() == [[1 / 3]]


def test_state_is_saved_with_the_scene_and_a_newer_format_is_refused(scene, tmp_path):
    content = {"text": 'a;b:"<c>" %3B é\n', "number": 1 / 3}
    state.write_state(state.parameter_node(scene, "Module"), "result", content)
    node = state.parameter_node(saved_and_reopened(scene, tmp_path / "scene.mrb"), "Module")
    assert state.read_state(node, "result", dict) == content
    stored = node.GetAttribute("nodulekit.result")
    for text, words in ((stored.replace('n": ', 'n": 9'), "update nodulekit"), ("{", "damaged")):
        node.SetAttribute("nodulekit.result", text)
        with pytest.raises(InputError, match=words):
            state.read_state(node, "result", dict)
    state.write_state(node, "result", None)
    assert state.read_state(node, "result", dict) is None


def test_closing_the_scene_empties_the_parameter_node(scene):
    node = state.parameter_node(scene, "Module")
    node.SetParameter("Study", "somewhere")
    state.write_state(node, "result", {"auc": 0.5})
    scene.Clear(0)
    node = state.parameter_node(scene, "Module")
    assert (node.GetParameter("Study"), state.has_state(node, "result")) == ("", False)


def test_a_chart_is_redrawn_and_removed_without_leaving_nodes(scene):
    owner = state.parameter_node(scene, "Module")
    before = scene.GetNumberOfNodes()
    chart = state.referenced_node(owner, "Chart", "vtkMRMLPlotChartNode", "ROC")
    draw_chart(chart, [Series("a", [0, 1], [0, 1]), Series("b", [0], [1], True)], "", "", "")
    draw_chart(chart, [Series("c", [0, 1], [3, 4])], "Counts", "", "n")
    assert chart.GetNumberOfPlotSeriesNodes() == 1
    plotted = tables.rows_from_node(chart.GetPlotSeriesNode().GetTableNode())
    assert plotted[1:] == [["0.0", "3.0"], ["1.0", "4.0"]]
    state.remove_referenced(owner, "Chart")
    assert scene.GetNumberOfNodes() == before


def test_tables_and_charts_get_room_and_give_the_users_layout_back(scene):
    layout = scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    table, chart = map(scene.AddNewNodeByClass, ("vtkMRMLTableNode", "vtkMRMLPlotChartNode"))
    result_views.show_chart(chart)
    assert layout.GetViewArrangement() == layout.SlicerLayoutOneUpPlotView
    assert scene.GetFirstNodeByClass("vtkMRMLPlotViewNode").GetPlotChartNodeID() == chart.GetID()
    result_views.show_table(table)
    assert layout.GetViewArrangement() == layout.SlicerLayoutFourUpTableView
    assert scene.GetFirstNodeByClass("vtkMRMLTableViewNode").GetTableNodeID() == table.GetID()
    assert layout.GetMaximizedViewNode(0).GetTableNodeID() == table.GetID()
    chart.SetNodeReferenceID("Table", table.GetID())
    result_views.remove_results(chart, "Table")
    assert layout.GetViewArrangement() == layout.SlicerLayoutFourUpView
    assert not layout.GetNumberOfMaximizedViewNodes()

    result_views.show_chart(chart)
    layout.SetViewArrangement(layout.SlicerLayoutOneUpRedSliceView)
    result_views.close_charts_and_tables(scene)
    assert layout.GetViewArrangement() == layout.SlicerLayoutOneUpRedSliceView


def test_a_large_table_is_shown_by_its_first_rows_and_says_so(scene, monkeypatch):
    monkeypatch.setattr(result_views, "MOST_CELLS_SHOWN", 4)
    table = scene.AddNewNodeByClass("vtkMRMLTableNode")
    tables.write_rows_to_node(table, ["id", "score"], [[name, 0.5] for name in "abcde"])
    view = scene.AddNewNodeByClass("vtkMRMLTableViewNode")
    result_views.show_table(table)
    _, note, *rows = tables.rows_from_node(view.GetTableNode())
    assert (note[0][:11], rows) == ("3 more rows", [["a", "0.5"], ["b", "0.5"]])
    assert table.GetNumberOfRows() == 5
    state.remove_node(table)
    assert not scene.GetFirstNodeByClass("vtkMRMLTableNode")
