"""The rows that meet some conditions, and the record of that choice."""

import contextlib
import math
import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nodulekit.cohort.tables.cells import (
    ISO_DATE,
    MISSING_WORDS,
    day_comes_first,
    parse_date,
    parse_number,
)
from nodulekit.cohort.tables.columns import composed, find_column, first_few, standard_cell
from nodulekit.cohort.tables.conditions import HOW_TO_WRITE, Condition, conditions_of
from nodulekit.cohort.tables.csv_files import cell_text, write_rows
from nodulekit.errors import InputError
from nodulekit.features.roles import ID_COLUMNS, Role, numbers_of, role_of
from nodulekit.features.selection import Selection
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.storage import remove_stale

FILTERS_FILE = "filters.csv"
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Mask = NDArray[np.bool_]
Conditions = Sequence[Sequence[str]]
"""Anything that `conditions_of` reads."""


def selected(table: FeatureTable, where: Conditions, option: str) -> tuple[Mask, FeatureTable]:
    """The rows that meet the conditions, and the whole table with a record of that filter.

    Several values that = gives one column are alternatives.
    """
    alternatives = defaultdict(list)
    for each in conditions_of(where):
        name = find_column(each.column, (*table.columns, *table.names))
        if name != each.column and each.column.endswith((":", "-", "/", "%")):
            raise InputError(f"{each} has an unknown operator; {HOW_TO_WRITE}")
        each = each._replace(column=name)
        alternatives[each.column if each.operator == "=" else each].append(each)
    met, possible = np.ones((2, len(table)), dtype=bool)
    if not alternatives:
        return met, table
    for group in alternatives.values():
        fits, unknown = np.any([_compared(table, each) for each in group], axis=0)
        met &= fits
        possible &= fits | unknown
    text = " and ".join(map(_described, alternatives.values()))
    if not met.any():
        raise InputError(f"no row of {table.source} has {text}; change or drop a condition")
    record = Selection(option, text, len(table), int(met.sum()), int((possible & ~met).sum()))
    return met, replace(table, filters=(*table.filters, record))


def write_filters(path: Path, table: FeatureTable | None) -> None:
    """For a result that has no other file to hold them."""
    if table and (rows := [each.to_dict() for each in table.filters]):
        write_rows(path, list(rows[0]), (row.values() for row in rows))
    else:
        remove_stale(path)


def _described(group: Sequence[Condition]) -> str:
    """Results are passed on, and a path may hold a name."""
    is_private = role_of(group[0].column) is Role.PRIVATE
    texts = [
        str(each._replace(value="(not shown)" if is_private else each.value or "(empty)"))
        for each in group
    ]
    return texts[0] if len(texts) == 1 else f"({' or '.join(texts)})"


def _compared(table: FeatureTable, wanted: Condition) -> tuple[Mask, Mask]:
    """The rows that meet the condition, and those that have no value to compare."""
    if wanted.operator in _ORDERS:
        values, limit = _ordered(table, wanted)
        return _ORDERS[wanted.operator](values, limit), np.isnan(values)
    name, value = wanted.column, standard_cell(wanted.column, composed(wanted.value))
    if (numbers := numbers_of(table, name)) is not None:
        found, index = np.unique(numbers, return_inverse=True)
        cells = [cell_text(number).removesuffix(".0") for number in found.tolist()]
    else:
        found, index = np.unique(table.column(name), return_inverse=True)
        cells = found.tolist()
    unknown = np.array([cell.casefold() in MISSING_WORDS for cell in cells])
    meant = _comparable(name, value)
    equal = np.array([_comparable(name, cell) == meant for cell in cells]) if value else unknown
    # A misspelt value after != would keep every row, and nobody would notice.
    if not equal.any() and (value or wanted.operator == "="):
        remedy = f". To compare, {HOW_TO_WRITE}" if value.startswith(("=", "!", "<", ">")) else ""
        raise InputError(
            f"no row of {table.source} has {name}={wanted.value}; "
            f"it has {first_few([repr(cell) for cell in cells], 8)}{remedy}"
        )
    fits = equal if wanted.operator == "=" else ~equal & ~unknown
    return fits[index], (unknown & ~equal & bool(value))[index]


def _ordered(table: FeatureTable, wanted: Condition) -> tuple[Floats, float]:
    """The column and the limit as numbers; a date counts as 20240131."""
    name, value = wanted.column, wanted.value
    try:
        if name == "scan_date" or ISO_DATE.fullmatch(value):
            cells = table.column(name).tolist()
            day_first = day_comes_first(cells)
            dates = [*(parse_date(cell, day_first) for cell in cells), parse_date(value, None)]
            days = np.array([float(date.replace("-", "") or "nan") for date in dates])
            values, limit = days[:-1], float(days[-1])
        else:
            limit, values = parse_number(value, "" if "," in value else "."), table.numbers(name)
    except InputError:
        raise
    except ValueError as error:
        cause = str(error).partition(";")[0]
        raise InputError(
            f"{wanted} cannot be tested: {cause}; {HOW_TO_WRITE} and a number"
        ) from error
    if math.isnan(limit):
        raise InputError(f"{wanted} has nothing to compare with; give a number, or a date")
    return values, limit


def _comparable(column: str, cell: str) -> str | float:
    """120 equals 120.0 and GE equals ge, but ids are equal only letter for letter."""
    if column in ID_COLUMNS:
        return cell
    with contextlib.suppress(ValueError):
        if not math.isnan(number := parse_number(cell, ".")):
            return number
    return cell.casefold()
