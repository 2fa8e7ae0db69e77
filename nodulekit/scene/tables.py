"""Table nodes to and from rows and feature tables.

Slicer saves a column of doubles with six digits, so numbers are kept as text, with all of theirs.
What the user sees and edits in the Tables module is then also what is read back.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer
import vtk

from nodulekit.cohort.tables.csv_files import cell_text
from nodulekit.cohort.tables.files import as_feature_table, slices_of
from nodulekit.cohort.tables.naming import UNNAMED, Naming
from nodulekit.cohort.tables.user_tables import UserTable, table_from_rows
from nodulekit.errors import InputError
from nodulekit.features.roles import SLICE_POSITION
from nodulekit.features.table import FeatureTable
from nodulekit.progress import long_step
from nodulekit.scene.state import PART, read_state, referenced_node, remove_referenced, write_state

# Slicer writes these into its table files unescaped, and then reads back other rows and columns.
_TO_SAFE = str.maketrans('"\t\n\r', "\uff02\u2409\u240a\u240d")
_FROM_SAFE = {safe: plain for plain, safe in _TO_SAFE.items()}


def write_rows_to_node(node: Any, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> Any:
    """Replace the node's table, and return the node. None and NaN become empty cells."""
    return _with_table(node, _text_table(header, _columns(header, rows)))


def _columns(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> Iterator[Sequence[Any]]:
    yield from list(zip(*rows, strict=True)) or [()] * len(header)


@long_step
def _text_table(header: Sequence[str], columns: Iterable[Sequence[Any]]) -> Any:
    table = vtk.vtkTable()
    for name, cells in zip(header, columns, strict=True):
        table.AddColumn(text_column(name, cells))
    return table


def _with_table(node: Any, table: Any) -> Any:
    with slicer.util.NodeModify(node):
        node.SetAndObserveTable(table)
        node.SetUseColumnTitleAsColumnHeader(True)
    return node


def text_column(name: str, cells: Sequence[Any]) -> Any:
    column = vtk.vtkStringArray()
    column.SetName(name.translate(_TO_SAFE))
    column.SetNumberOfValues(len(cells))
    for row, cell in enumerate(cells):
        column.SetValue(row, cell_text(cell).translate(_TO_SAFE))
    return column


def rows_from_node(node: Any) -> list[list[str]]:
    """The header and every row of any table node, as text."""
    table = node.GetTable()
    columns = [table.GetColumn(index) for index in range(table.GetNumberOfColumns())]
    return [list(row) for row in zip(*map(_name_and_cells, columns), strict=True)]


def write_table_to_node(node: Any, table: FeatureTable) -> Any:
    """Put a feature table in the node, with its slices and settings, and return the node."""
    columns = (each.tolist() for each in (*table.columns.values(), *table.values.T))
    _with_table(node, _text_table([*table.columns, *table.names], columns))
    settings = {"extraction": table.extraction, "harmonized_with": table.harmonized_with}
    folder = str(Path(table.source).absolute()) if table.harmonized_with else ""
    write_state(node, "table", {"features": table.names, "settings": settings, "folder": folder})
    if (slices := table.slices) is None:
        remove_referenced(node, PART)
        return node
    part = referenced_node(node, PART, "vtkMRMLTableNode", f"{node.GetName()} by slice")
    part.SetHideFromEditors(True)
    arrays = (table.case_ids[slices.owner], slices.position_mm, *slices.values.T)
    columns = (each.tolist() for each in arrays)
    _with_table(part, _text_table(["case_id", SLICE_POSITION, *slices.names], columns))
    return node


def table_from_node(
    node: Any, features: Sequence[str] = (), naming: Naming = UNNAMED
) -> FeatureTable:
    """Any table node as a feature table: ours, SlicerRadiomics', or a CSV that the user loaded."""
    stored = read_state(node, "table", lambda state: (state["features"], state["settings"]))
    own_features, settings = stored or ((), {})
    table = as_feature_table(_user_table(node), [*own_features, *features], naming)
    part = node.GetNodeReference(PART)
    return replace(table, slices=slices_of(_user_table(part), table) if part else None, **settings)


def places_of_node(node: Any) -> list[Path]:
    """Where a harmonized node's raw values may lie: the folder or the file that it came from."""
    storage = node.GetStorageNode()
    folder = read_state(node, "table", lambda state: state.get("folder"))
    return [Path(each) for each in (folder, storage and storage.GetFileName()) if each]


def _user_table(node: Any) -> UserTable:
    source, rows = f"the table {node.GetName()}", rows_from_node(node)
    if not rows:
        raise InputError(f"{source} is empty; choose another")
    return table_from_rows(rows, source)


def _name_and_cells(column: Any) -> list[str]:
    # A vtkVariant would print a double with six digits.
    count = column.GetNumberOfTuples()
    if column.IsA("vtkStringArray") or column.GetNumberOfComponents() == 1:
        cells = [cell_text(column.GetValue(row)) for row in range(count)]
    else:
        cells = [" ".join(map(cell_text, column.GetTuple(row))) for row in range(count)]
    return [cell.translate(_FROM_SAFE) for cell in (column.GetName() or "", *cells)]
