"""A user's table file as rows of text, in each way that it might be laid out."""

import csv
import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.errors import InputError, cannot_read
from nodulekit.features.roles import ID_COLUMNS, known_name
from nodulekit.storage import when_free
from nodulekit.text import decoded

MAX_TABLE_MB = 300
MAX_TABLE_CELLS = 15_000_000
MAX_TABLE_ROWS = 500_000

SEPARATORS = (",", ";", "\t", "|")
_WORKBOOK, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_END = "\ufdd0"
_CASE_LINE = re.compile(r"^(Case-\d+)_([^:\s]+): ([^\r\n]*)", re.MULTILINE)
_QUOTED_BY_R = re.compile(r'"[^"\r\n]*"([ ,;\t|])"[^\r\n]*"[\r\n]')
_DECIMAL = re.compile(r"-?\d*[.,]\d+(e[-+]?\d+)?", re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class StoredNumber(str):
    """The text of a workbook's numeric cell, whose point is sure to be a decimal point."""

    __slots__ = ()


@dataclass(frozen=True)
class Grid:
    """One reading of a file: a sheet of a workbook, or the text split at one separator.

    `text` is given if the rows below the header are as the separator splits it.
    """

    rows: Callable[[], Iterator[list[str]]]
    separator: str = ""
    sheet: str = ""
    is_turned: bool = False
    text: str = ""


def read_grids(path: Path, sheet: str = "") -> list[Grid]:
    """Of a workbook, only the `sheet` if one is named."""
    data = read_limited(path)
    if data.startswith(_WORKBOOK):
        grids = _sheets(data, path)
        named = [
            each for each in grids if each.sheet.strip().casefold() == sheet.strip().casefold()
        ]
        if sheet and not named:
            sheets = ", ".join(each.sheet for each in grids)
            raise InputError(f"{path} has no sheet {sheet}; choose from {sheets}")
        return named or grids
    if data.startswith(_OLD_WORKBOOK):
        raise InputError(f"{path} is an old or locked Excel file; save it as plain xlsx or CSV")
    rows = _commonest(data, "\r\n")
    check_extent(rows, rows + _commonest(data, SEPARATORS), path)
    text = decoded(data, path)
    return _pyradiomics_text(text) or text_grids(text, path)


def read_limited(path: Path) -> bytes:
    try:
        _check_size(path.stat().st_size, path)
        return when_free(path.read_bytes)
    except (OSError, UnicodeError) as error:
        raise cannot_read(path, error) from error


def text_grids(text: str, source: object) -> list[Grid]:
    quoted = _QUOTED_BY_R.match(text)
    # R's write.table parts its cells with spaces, unless it is told otherwise.
    marks = (" ",) if quoted and quoted[1] == " " else SEPARATORS
    grids = [
        # Several spaces are one separator.
        Grid(partial(_text_rows, text, mark, source), mark, text="" if mark == " " else text)
        for mark in marks
    ]
    # Without quotation marks, a cell too many may as well come from a comma in a cell.
    is_sure = bool(quoted and text[quoted.end() : quoted.end() + 2].lstrip().startswith('"'))
    return [_with_row_names(each) if is_sure or each.separator == "\t" else each for each in grids]


def _with_row_names(grid: Grid) -> Grid:
    """R's write.table starts each row with its name, and gives that column no heading."""
    rows, names, is_last_filled = grid.rows(), set[str](), False
    try:
        header = next(rows, None) or [""]
        has_ids_first = known_name(header[0]) in ID_COLUMNS
        for row in filter(None, rows):
            is_odd = len(row) != len(header) + 1 or row[0] in names
            # If measurements would become the ids, it is the last heading that is missing.
            if is_odd or (has_ids_first and _DECIMAL.fullmatch(row[1])):
                return grid
            names.add(row[0])
            is_last_filled |= bool(row[-1].strip())
    except InputError:
        return grid

    def with_heading() -> Iterator[list[str]]:
        return itertools.chain([["", *header]], itertools.islice(grid.rows(), 1, None))

    return replace(grid, rows=with_heading) if is_last_filled else grid


def check_extent(rows: int, cells: int, source: object) -> None:
    if rows > MAX_TABLE_ROWS or cells > MAX_TABLE_CELLS:
        raise InputError(
            f"{source} is over the limit of {MAX_TABLE_ROWS:,} rows or {MAX_TABLE_CELLS:,} cells "
            "a table; delete the rows and columns that are not needed, or split it"
        )


def _check_size(size: int, path: Path) -> None:
    if size > MAX_TABLE_MB * 1e6:
        raise InputError(
            f"{path} holds {size / 1e6:.0f} MB, and the limit for a table is {MAX_TABLE_MB} MB; "
            "check that it is the right file, or split it"
        )


def _pyradiomics_text(text: str) -> list[Grid]:
    """PyRadiomics' command writes lines such as "Case-1_Image: a.nrrd" unless it is told not to."""
    if not _CASE_LINE.match(text):
        return []
    rows = [["id", "feature", "value"], *map(list, _CASE_LINE.findall(text))]
    return [Grid(lambda: iter(rows), separator=",")]


def _commonest(data: bytes, signs: Iterable[str]) -> int:
    """How often the commonest of these signs occurs."""
    codes, present = np.frombuffer(data, np.uint8), filter(data.__contains__, map(ord, signs))
    return max((int(np.count_nonzero(codes == code)) for code in present), default=0)


def _text_rows(text: str, separator: str, source: object) -> Iterator[list[str]]:
    # A quote that is never closed swallows the rest of the file, and with it this last line.
    lines = itertools.chain((line[0] for line in _LINE.finditer(text)), [_END])
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first_line = 1
    try:
        for row in rows:
            if row and row[-1].endswith(_END):
                if row == [_END]:
                    return
                break
            yield row
            first_line = rows.line_num + 1
    except csv.Error:
        pass
    raise InputError(
        f"{source}, line {first_line}: a cell never ends, as when a quotation mark is not closed; "
        "correct it, or check that the file is a table"
    )


def _sheets(data: bytes, path: Path) -> list[Grid]:
    import openpyxl

    # openpyxl passes on whatever its zip and XML readers raise, so no narrower type will do.
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()), path)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except InputError:
        raise
    except Exception as error:
        raise _damaged_workbook(path) from error
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return [Grid(partial(_sheet_rows, sheet, path), sheet=sheet.title) for sheet in sheets]


def _sheet_rows(sheet: Any, path: Path) -> Iterator[list[str]]:
    # The stored extent is often wrong: too small, or a million rows after a column was formatted.
    sheet.reset_dimensions()
    cells = 0
    try:
        for row in sheet.iter_rows():
            check_extent(0, cells := cells + len(row) + 1, path)
            yield [_sheet_text(cell) for cell in row]
    except InputError:
        raise
    except Exception as error:
        raise _damaged_workbook(path) from error


def _sheet_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if value % 1 or abs(value) >= 1e15:
        return StoredNumber(value)
    # The format 000 shows 7 as 007, and what the user sees is the id.
    shown = cell.number_format or ""
    return str(int(value)).zfill(0 if shown.strip("0") else len(shown))


def _damaged_workbook(path: Path) -> InputError:
    return InputError(f"{path} is damaged or is not an xlsx workbook; save it again as xlsx or CSV")
