"""The rows below a table's header as columns, and the signs that they do not fit that header."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nodulekit.cohort.tables.cells import PLAIN_NUMBER
from nodulekit.cohort.tables.grids import Grid, check_extent
from nodulekit.cohort.tables.headers import column_names, names_a_feature
from nodulekit.cohort.tables.split_text import split_columns
from nodulekit.errors import InputError

_SUMMARY_WORDS = ("total", "totals", "grand total", "sum", "mean", "average", "median")
# Rows such as SD, Min and Max may follow, and those words could be ids.
_LAST_ROWS_SEARCHED = 8


class Body(NamedTuple):
    """`names` and `columns` are by place. `rows` are the numbers of the filled rows."""

    names: dict[int, str]
    rows: list[int]
    columns: list[Sequence[str]]
    short_rows: Sequence[int] = ()


def read_body(grid: Grid, header_row: int, source: str) -> Body:
    numbered = itertools.islice(enumerate(grid.rows(), start=1), header_row - 1, None)
    header = next(numbered)[1]
    names, width = column_names(header, source), len(header)
    if split := grid.text and split_columns(grid.text, grid.separator, header_row, width):
        body = Body(names, *split)
    else:
        # A workbook does not store the empty cells at the end of a row.
        body = _row_by_row(numbered, names, width, max(names) if grid.separator else -1, source)
    last = slice(-_LAST_ROWS_SEARCHED, None)
    for row, cell in zip(body.rows[last], body.columns[0][last], strict=True):
        if (word := cell.strip().rstrip(":")).casefold() in _SUMMARY_WORDS:
            raise InputError(f"{source}, row {row} ({word}) is not a nodule; delete such rows")
    if _has_shifted_headings(names, body.columns):
        raise InputError(
            f"{source} has a last column of numbers without a heading, as when a table from R is "
            "saved by a spreadsheet. If the headings stand one column too far left, move them; if "
            "not, name or delete that column"
        )
    return body


def _row_by_row(
    numbered: Iterator[tuple[int, list[str]]],
    names: dict[int, str],
    width: int,
    last_needed: int,
    source: str,
) -> Body:
    numbers, rows, short_rows = [], [], []
    for number, row in numbered:
        if not any(map(str.strip, row)):
            continue
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"{source}, row {number} has more cells than the header has names; name each "
                f"column, and put quotation marks round any cell that holds a separator"
            )
        if len(row) <= last_needed:
            short_rows.append(number)
        numbers.append(number)
        check_extent(len(numbers), len(numbers) * width, source)
        rows.append(row)
    # Short rows are filled out only now, so that a table past the limit never takes that memory.
    columns = list(itertools.islice(itertools.zip_longest(*rows, fillvalue=""), width))
    empty = [("",) * len(rows)] * (width - len(columns))
    return Body(names, numbers, [*columns, *empty], short_rows)


def _has_shifted_headings(names: dict[int, str], columns: Sequence[Sequence[str]]) -> bool:
    """A full, unnamed column follows the features, and the first could hold the rows' names."""
    last = max(names)
    if not (0 in names and last + 1 < len(columns) and names_a_feature(names[last])):
        return False
    extra = [cell.strip().replace(",", ".") for cell in columns[last + 1]]
    is_numbers = bool(extra) and all(cell and PLAIN_NUMBER.fullmatch(cell) for cell in extra)
    return is_numbers and len(set(columns[0])) == len(extra)
