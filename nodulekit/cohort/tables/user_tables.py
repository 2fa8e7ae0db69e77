"""The one reader of users' tables: it gives named columns of clean text.

numpy, the csv module or openpyxl splits the file. pandas cannot serve: an annotator's Slicer lacks
it, and must still read a study's features.csv.
"""

import contextlib
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from nodulekit.cohort.tables.body import read_body
from nodulekit.cohort.tables.cells import (
    MISSING_WORDS,
    PLAIN_NUMBER,
    decimal_mark,
    mended_number,
    one_spelling,
    parse_dates,
    parse_number,
)
from nodulekit.cohort.tables.columns import (
    check_words,
    composed,
    first_few,
    has_standard_cells,
    id_for_path,
    standard_cell,
)
from nodulekit.cohort.tables.csv_files import cell_text, unguarded
from nodulekit.cohort.tables.grids import Grid, StoredNumber, read_grids
from nodulekit.cohort.tables.headers import column_names, find_header, names_a_feature
from nodulekit.cohort.tables.privacy import is_private
from nodulekit.cohort.tables.split_text import SplitColumn
from nodulekit.errors import InputError
from nodulekit.features.roles import FILE_COLUMNS, ID_COLUMNS
from nodulekit.imaging.volume import Floats

_CELLS_SEARCHED_FOR_MARK = 2000
# By R, pandas, a database or a lookup. A segment may well be called "unknown".
_WRITTEN_FOR_NOTHING = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL", "null", "None"}
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")


@dataclass(eq=False)
class UserTable:
    """Columns as typed, under our names where we know them. `rows` count as a spreadsheet does.

    `index` is a first column without a name. `codes` stand for the cells of the private columns.
    `spoilt` are the cells that held an error in place of a number, as they are met.
    """

    source: str
    columns: dict[str, Sequence[str]]
    rows: Sequence[int | str]
    separator: str = ""
    short_rows: list[int] = field(default_factory=list)
    private_columns: tuple[str, ...] = ()
    unnamed_columns: tuple[int, ...] = ()
    index: Sequence[str] = ()
    codes: dict[str, Sequence[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    spoilt: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def cells(self, name: str) -> list[str]:
        """The column without stray spaces; empty cells if there is no such column."""
        cells = list(map(str.strip, self.columns.get(name, [""] * len(self))))
        text = "".join(cells)
        cells = list(map(unguarded, cells)) if "'" in text else cells
        return cells if name in FILE_COLUMNS or text.isascii() else list(map(composed, cells))

    def text(self, name: str) -> list[str]:
        """The column in standard spelling. Unknown labels and unclear dates are refused."""
        if name == "scan_date":
            dates, causes = parse_dates(self.cells(name))
            for index, cause in causes.items():
                raise self.error(index, name, cause)
            return dates
        if name in ID_COLUMNS:
            return self.ids(name)
        if (values := self.measured(name)) is not None:
            cells = list(self.columns[name])
            if self.mark == ",":
                pairs = zip(cells, values.tolist(), strict=True)
                cells = [repr(n).removesuffix(".0") if "," in cell else cell for cell, n in pairs]
            return cells
        cells = self.cells(name)
        if name in FILE_COLUMNS:
            return ["" if cell in _WRITTEN_FOR_NOTHING else cell for cell in cells]
        with contextlib.suppress(ValueError):
            cells = self._as_plain_numbers(cells)
        cells = one_spelling(cells)
        if has_standard_cells(name):
            standard = {cell: standard_cell(name, cell) for cell in set(cells)}
            cells = list(map(standard.__getitem__, cells))
        check_words(name, cells, (f"row {row}" for row in self.rows), self.source)
        return cells

    def measured(self, name: str) -> Floats | None:
        """The numbers of a column of plain ones, whose text needs no checks."""
        column = self.columns.get(name)
        is_special = name in (*ID_COLUMNS, *FILE_COLUMNS, "scan_date") or has_standard_cells(name)
        if is_special or not isinstance(column, SplitColumn):
            return None
        values, others = column.numbers(self.mark)
        return None if len(others) or column.spells_a_number_twice(values) else values

    def numbers(self, name: str) -> Floats:
        """The column as numbers, NaN where a cell says that there is none."""
        cells = self.columns[name]
        if not isinstance(cells, SplitColumn):
            return self._parsed(name, cells, range(len(self)))
        values, rows = cells.numbers(self.mark)
        if len(rows):
            values[rows] = self._parsed(name, cells[rows], rows.tolist())
        return values

    def plain_numbers(self, name: str) -> Floats:
        """As far as they were read while the file was split; NaN for any other cell."""
        if not isinstance(column := self.columns[name], SplitColumn):
            return np.full(len(self), np.nan)
        values, others = column.numbers(self.mark)
        values[others] = np.nan
        return values

    def _parsed(self, name: str, cells: Sequence[str], rows: Sequence[int]) -> Floats:
        text = "".join(cells)
        if self.mark and "_" not in text and (self.mark == "." or "." not in text):
            with contextlib.suppress(ValueError):
                plain = [cell.replace(",", ".") for cell in cells] if self.mark == "," else cells
                filled = plain if all(plain) else [cell or "nan" for cell in plain]
                values = np.fromiter(map(float, filled), np.float64, len(cells))
                return np.where(np.isfinite(values), values, np.nan)
        return np.array([self._number(name, *each) for each in zip(rows, cells, strict=True)])

    def number(self, name: str, index: int) -> float:
        return self._number(name, index, self.columns[name][index])

    def _number(self, name: str, index: int, cell: str) -> float:
        if isinstance(cell, StoredNumber):
            return float(cell)
        try:
            return parse_number(unguarded(cell.strip()), self.mark)
        except ValueError as error:
            if (number := mended_number(unguarded(cell.strip()))) is None:
                raise self.error(index, name, error) from error
        if math.isnan(number):
            self.spoilt.append(f"{cell.strip()} in {name}, row {self.rows[index]}")
        return number

    def has_a_number(self, name: str) -> bool:
        for cell in self.columns[name]:
            with contextlib.suppress(ValueError):
                if not math.isnan(parse_number(unguarded(cell.strip()), self.mark or ".")):
                    return True
        return False

    def remarks(self) -> tuple[str, ...]:
        """What was chosen or mended so far."""
        spoilt = f"Cells that hold no real number count as missing: {first_few(self.spoilt, 3)}."
        return (*self.notes, *([spoilt] if self.spoilt else []))

    @cached_property
    def mark(self) -> str:
        """The decimal mark: the one that the numbers show, else a point if commas split cells."""
        sample = itertools.islice(self._marked_cells(), _CELLS_SEARCHED_FOR_MARK)
        return decimal_mark(sample) or ("." if self.separator == "," else "")

    def require_case_ids(self) -> None:
        ids = self.ids("case_id")
        if "" in ids:
            raise self.error(ids.index(""), "case_id", "empty; fill it in, or delete the row")
        self.require_unique("case_id", ids)

    def require_unique(self, name: str, ids: Sequence[str]) -> None:
        if len(set(ids)) == len(ids):
            return
        rows_of = defaultdict(list)
        for row, each in zip(self.rows, ids, strict=True):
            rows_of[each].append(str(row))
        twice = [f"{i} (rows {first_few(r)})" for i, r in rows_of.items() if i and len(r) > 1]
        if twice:
            raise InputError(
                f"{self.source} repeats the {name} {first_few(twice)}; give each row its own"
            )

    def error(self, index: int, name: str, cause: object) -> InputError:
        return InputError(f"{self.source}, row {self.rows[index]}, {name}: {cause}")

    def _marked_cells(self) -> Iterator[str]:
        names = set(self.columns) - {*ID_COLUMNS, *FILE_COLUMNS, "scan_date"}
        for row in zip(*(cells for n, cells in self.columns.items() if n in names), strict=True):
            typed = (cell for cell in row if not isinstance(cell, StoredNumber))
            yield from (cell.strip() for cell in typed if "." in cell or "," in cell)

    def _as_plain_numbers(self, cells: list[str]) -> list[str]:
        """A column of numbers, such as age, with 61,5 as 61.5 and n/a as empty. 007 stays 007."""
        mended = {}
        for cell in itertools.filterfalse(PLAIN_NUMBER.fullmatch, set(cells)):
            if "," in cell and "." not in cell and self.mark != ",":
                raise ValueError("where decimals have points, 1,2 is a list")
            is_error = cell.startswith("#") and mended_number(cell) is not None
            number = math.nan if is_error else parse_number(cell, self.mark)
            mended[cell] = cell_text(number).removesuffix(".0")
        plain = list(map(mended.get, cells, cells)) if mended else cells
        return plain if any(plain) else cells

    def ids(self, name: str) -> list[str]:
        """NA is no id, as it would make strangers one patient. Only a case may be called so."""
        ids = self.cells(name)
        if name != "case_id":
            ids = ["" if each.casefold() in MISSING_WORDS else each for each in ids]
        text = "".join(ids)
        for index, each in enumerate(ids if "+" in text or "#" in text else ()):
            if _ROUNDED_ID.fullmatch(each):
                cause = f"a spreadsheet has rounded the id to {each}; type it again, as text"
                raise self.error(index, name, cause)
            if each.startswith("#") and each.endswith(("!", "?")):
                raise self.error(index, name, f"{each} is a spreadsheet's error; type the id again")
        # A column of whole numbers with a gap in it comes out of pandas and R as 7.0.
        if all(re.fullmatch(r"(\d+[.,]0)?", each) for each in ids):
            return [each[:-2] for each in ids]
        return ids


def read_user_table(path: Path, sheet: str = "", option: str = "sheet") -> UserTable:
    """Read CSV, TSV or xlsx. Columns that hold names or birth dates go no further than this.

    `option` is the one with which the user can name this file's `sheet`.
    """
    return table_from_grids(read_grids(path, sheet), str(path), option)


def read_headings(path: Path, sheet: str = "") -> list[str]:
    """The names of the file's columns, without splitting its rows."""
    grid, header_row = find_header(read_grids(path, sheet), str(path))
    header = next(itertools.islice(grid.rows(), header_row - 1, None))
    return list(column_names(header, str(path)).values())


def table_from_rows(rows: Sequence[Sequence[str]], source: str) -> UserTable:
    """The same for a table in memory, header included, whose numbers have decimal points."""
    return table_from_grids([Grid(lambda: map(list, rows), separator=",")], source)


def table_from_grids(grids: Sequence[Grid], source: str, option: str = "sheet") -> UserTable:
    grid, header_row = find_header(grids, source, option)
    names, rows, by_place, short_rows = read_body(grid, header_row, source)
    columns = {name: by_place[place] for place, name in names.items()}
    private = _private_columns(columns, may_hold_names=not grid.text or "^" in grid.text)
    kept: dict[str, Sequence[str]] = {n: cells for n, cells in columns.items() if n not in private}
    unnamed = tuple(
        p + 1 for p in range(1, len(by_place)) if p not in names and "".join(by_place[p]).strip()
    )
    return UserTable(
        source,
        kept,
        [f"{row} (a column in the file)" for row in rows] if grid.is_turned else rows,
        grid.separator,
        list(short_rows),
        private,
        unnamed,
        index=() if 0 in names else by_place[0],
        codes={
            name: [cell and id_for_path(composed(cell)) for cell in map(str.strip, columns[name])]
            for name in private
        },
    )


def _private_columns(columns: dict[str, Sequence[str]], may_hold_names: bool) -> tuple[str, ...]:
    """R calls the column of features "name" when it puts one value in each row."""
    return tuple(
        name
        for name, cells in columns.items()
        if is_private(name, cells if may_hold_names else ())
        and not any(map(names_a_feature, cells[:100]))
    )
