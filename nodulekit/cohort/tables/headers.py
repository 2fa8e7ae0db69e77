"""Where the table lies in a file: its sheet or separator, its header, and which way it runs."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from nodulekit.cohort.tables.columns import first_few
from nodulekit.cohort.tables.csv_files import unguarded
from nodulekit.cohort.tables.grids import Grid, check_extent
from nodulekit.errors import InputError
from nodulekit.features.names import is_feature_name, is_other_tools_feature
from nodulekit.features.roles import column_key, known_name

ROWS_SEARCHED_FOR_HEADER = 100
MAX_TABLE_COLUMNS = 16_384
FEATURE_HEADINGS = ("featurename", "feature", "features", "variable", "name", "key")
VALUE_HEADINGS = ("value", "values", "featurevalue")
# What pandas, R and the tidyverse call a first column that came to them without a name.
_NO_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|X|\.\.\.1")
_LUNA_HEADINGS = {"coordx", "coordy", "coordz"}
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class _Reading:
    """One grid's best header, with its `known` names and `filled` cells, among its first rows."""

    grid: Grid
    rows: list[list[str]]
    place: int
    known: int
    filled: int

    @property
    def could_be_the_table(self) -> bool:
        """Notes and lists of column names are not. The sheet with more known names need not be."""
        below = self.rows[self.place + 1 :]
        numbers = max((sum(map(_is_number, row)) for row in below), default=0)
        return self.known > 1 or (self.filled > 1 and numbers >= 2 - self.known)


def find_header(grids: Sequence[Grid], source: str, option: str = "sheet") -> tuple[Grid, int]:
    """The grid and row with the most names that we know; failing that, the first widest row."""
    readings, errors = [], []
    for grid in grids:
        rows, scores = [], []
        try:
            for row in itertools.islice(grid.rows(), ROWS_SEARCHED_FOR_HEADER):
                rows.append(row[: MAX_TABLE_COLUMNS + 1])
                scores.append(_score(rows[-1]))
                if scores[-1][0] > 2:
                    break
        except InputError as error:
            errors.append(error)
        if scores:
            best = max(scores, key=lambda score: (score[0], 0 if score[0] else score[1]))
            readings.append(_Reading(grid, rows, scores.index(best), *best))
    tables = [each for each in readings if each.grid.sheet and each.could_be_the_table]
    # Decimal commas can split a later row into as many cells as semicolons split the header.
    found = max(tables or readings, key=lambda e: (e.known, e.filled, -e.place), default=None)
    if not (found and found.filled):
        raise errors[0] if errors else InputError(f"{source} is empty; check that it was saved")
    rivals = tables or [e for e in readings if e.grid.sheet and e.known == found.known > 0]
    if len(rivals) > 1:
        sheets = first_few([each.grid.sheet for each in rivals])
        raise InputError(
            f"{source} has a table on several sheets ({sheets}); name yours with `{option}=`, "
            "or save it as a file of its own"
        )
    if found.known < 2 and _runs_down(found.rows):
        turned = partial(_turned, found.grid, source)
        return replace(found.grid, rows=turned, is_turned=True, text=""), 1
    return found.grid, found.place + 1


def column_names(header: Sequence[str], source: str) -> dict[int, str]:
    """Names by position. A column without a name, such as pandas' row numbers, is left out."""
    typed = [unguarded(cell.strip()) for cell in header]
    if _NO_NAME.fullmatch(typed[0]):
        typed[0] = ""
    names = {place: known_name(name) or name for place, name in enumerate(typed) if name}
    if not names:
        raise InputError(f"{source} has no header; add a row with the names of its columns")
    if max(names) >= MAX_TABLE_COLUMNS:
        raise InputError(
            f"{source} is over the limit of {MAX_TABLE_COLUMNS:,} columns; "
            "check that each row is one nodule, and delete the columns that are not needed"
        )
    place_of: dict[str, int] = {}
    for place, name in names.items():
        if (earlier := place_of.setdefault(name, place)) != place:
            raise InputError(
                f"{source}: columns {earlier + 1} and {place + 1} have the same name"
                f"{f' ({name})' if known_name(name) else ''}; rename or delete one"
            )
    return names


def names_a_feature(cell: str) -> bool:
    name = cell.strip()
    return _is_word(name) and (
        is_feature_name(known_name(name) or "") or is_other_tools_feature(name)
    )


def _score(row: Sequence[str]) -> tuple[int, int]:
    filled = [cell.strip() for cell in row if cell.strip()]
    words = list(filter(_is_word, filled))
    known = set(map(known_name, words)) - {None} | set(map(column_key, words)) & _LUNA_HEADINGS
    # Without the last, a table of one value per row would take its first feature for the header.
    return len(known) + sum(map(is_other_tools_feature, words)) + _heads_values(words), len(filled)


def _heads_values(row: Sequence[str]) -> bool:
    keys = set(map(column_key, row))
    return not (keys.isdisjoint(FEATURE_HEADINGS) or keys.isdisjoint(VALUE_HEADINGS))


def _is_word(cell: str) -> bool:
    return len(cell) < 200 and cell[:1].isalpha()


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _runs_down(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the features' names stand in the first column, with a column for each nodule."""
    is_long = any(_heads_values(row) for row in rows)
    return not is_long and sum(len(row) > 1 and names_a_feature(row[0]) for row in rows) > 1


def _turned(grid: Grid, source: str) -> Iterator[list[str]]:
    filled = (row for row in grid.rows() if any(map(str.strip, row)))
    rows = list(itertools.dropwhile(lambda row: not any(map(str.strip, row[1:])), filled))
    check_extent(width := max(map(len, rows)), width * len(rows), source)
    if grid.separator and len(rows[-1]) < len(rows[-2]):
        raise InputError(f"{source} may be cut short, as its last row is; copy or save it again")
    # The corner says what the first column holds, and the cells beside it are the ids.
    if column_key(rows[0][0]) in FEATURE_HEADINGS:
        rows[0][0] = ""
    return map(list, itertools.zip_longest(*rows, fillvalue=""))
