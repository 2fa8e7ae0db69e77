"""Which protocol each scan has. A protocol is one level of one acquisition column."""

import bisect
import functools
import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.features.roles import column_key
from nodulekit.features.table import FeatureTable, Texts
from nodulekit.harmonization.settings import HarmonizationSettings
from nodulekit.imaging.acquisition import ACQUISITION_COLUMNS, normalize_protocol
from nodulekit.imaging.volume import Floats

UNKNOWN = "unknown"
MIN_SCANS = 3
MOST_NUMBERS_COMPARED = 12
_QUANTITY = re.compile(r"thick|kvp|focal|spacing|pixel|dose|ctdi|current|exposure|pitch|mm$|^mas?$")

Mask = NDArray[np.bool_]


def protocol_name(column: str, text: str) -> str:
    """The one spelling of a cell's value."""
    if column in ACQUISITION_COLUMNS:
        return normalize_protocol(column, text) or UNKNOWN
    return plain_word(text) or UNKNOWN


def plain_word(text: str) -> str:
    """One spelling for a cell of the user's own column; empty if it says nothing."""
    if (number := as_number(text)) is not None:
        return f"{number:.12g}"
    word = " ".join(text.casefold().split())
    return "" if word in (UNKNOWN, "n/a", "#n/a", "nan") else word


def protocols_of(table: FeatureTable, column: str, settings: HarmonizationSettings) -> Texts:
    cuts = dict(settings.cut_points).get(column, ())
    return map_cells(table.column(column), lambda text: _interval(column, text, cuts))


def compared_protocols(table: FeatureTable, column: str, settings: HarmonizationSettings) -> Texts:
    """For tests and reports. A quantity with many values, which needs no cut points, gets some."""
    protocols = protocols_of(table, column, settings)
    has_many = len(set(protocols.tolist())) > MOST_NUMBERS_COMPARED
    if not (settings.is_robust and has_many and is_quantity(column, protocols)):
        return protocols
    quartiles = np.nanquantile(numbers_of(protocols), (0.25, 0.5, 0.75), method="lower")
    return map_cells(protocols, lambda text: _interval(column, text, sorted(set(quartiles))))


def is_quantity(column: str, protocols: Texts) -> bool:
    """Whether they are measured numbers, and not words or the numbers of sites."""
    numbers = numbers_of(protocols)
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < max(2 * MIN_SCANS, (protocols != UNKNOWN).sum() / 2):
        return False
    has_fractions = (numbers % 1).any()
    return bool(_QUANTITY.search(column_key(column)) or has_fractions or are_mostly_rare(protocols))


def are_mostly_rare(protocols: Texts) -> bool:
    return 2 * sum(n for n in count_cells(protocols).values() if n < MIN_SCANS) > len(protocols)


def numbers_of(cells: Texts) -> Floats:
    distinct, index = np.unique(cells, return_inverse=True)
    return np.array([as_number(text) for text in distinct.tolist()], dtype=np.float64)[index]


def reference_protocols(settings: HarmonizationSettings) -> dict[str, str]:
    """For a column with cut points, any number inside an interval names it."""
    cuts = dict(settings.cut_points)
    return {name: _interval(name, text, cuts.get(name, ())) for name, text in settings.reference}


def rare_reference_error(column: str, name: str, known: Sequence[str]) -> InputError:
    return InputError(
        f"the reference {column} {name} does not have the {MIN_SCANS} scans that a fit needs; "
        f"choose from {', '.join(known)}"
    )


def map_cells(cells: Texts, convert: Callable[[str], str]) -> Texts:
    """`convert` is called once for each distinct text."""
    distinct, index = np.unique(cells, return_inverse=True)
    return np.array([convert(str(text)) for text in distinct], dtype=np.str_)[index]


def as_number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def count_cells(cells: Texts) -> dict[str, int]:
    distinct, counts = np.unique(cells, return_counts=True)
    return dict(zip(distinct.tolist(), counts.tolist(), strict=True))


def in_reading_order(protocols: Iterable[str]) -> list[str]:
    """Numbers and intervals by size, then words."""

    def place(name: str) -> tuple[float, bool, str]:
        first = name.removeprefix("over ").removeprefix("up to ").partition(" ")[0]
        number = as_number(first)
        return math.inf if number is None else number, name.startswith("over "), name

    return sorted(protocols, key=place)


def protocol_counts(
    table: FeatureTable, settings: HarmonizationSettings
) -> dict[str, dict[str, int]]:
    """Rows by batch column and protocol, the unknown ones included."""
    counts = {
        name: count_cells(compared_protocols(table, name, settings)) for name in settings.batch
    }
    return {
        column: {name: each[name] for name in in_reading_order(each)}
        for column, each in counts.items()
    }


def fill_unknown(
    table: FeatureTable, fills: Iterable[tuple[str, str]], rows: Mask | None = None
) -> FeatureTable:
    """Give each (column, value) to the rows where that column is unknown. Known values stay."""
    columns = dict(table.columns)
    for column, value in fills:
        if column in ("case_id", "patient_id", "label") or column in table.names:
            raise InputError(f"{column} cannot be filled in bulk; name an acquisition column")
        column = next((name for name in columns if name.casefold() == column.casefold()), column)
        cells = columns.get(column, np.full(len(table), ""))
        unknown = map_cells(cells, functools.partial(protocol_name, column)) == UNKNOWN
        columns[column] = np.where(unknown if rows is None else unknown & rows, value, cells)
    return replace(table, columns=columns)


def require_known(protocols: Mapping[str, Texts], source: str) -> None:
    unknown = {column: int((cells == UNKNOWN).sum()) for column, cells in protocols.items()}
    listed = [
        f"{column} is unknown in {count} of {len(protocols[column])} rows"
        for column, count in unknown.items()
        if count
    ]
    if listed:
        raise InputError(
            f"{source}: {'; '.join(listed)}. Fill in the values, or treat unknown as a protocol "
            "with `accept_unknown=True`. The harmonize command fills them in with `fill=`."
        )


def rare_protocol_rows(protocols: Mapping[str, Texts], candidates: Mask) -> dict[int, str]:
    """The candidates to leave out, with reasons. Dropping some can make another protocol rare."""
    kept, reasons = candidates.copy(), dict[int, str]()
    dropped_before = -1
    while len(reasons) > dropped_before:
        dropped_before = len(reasons)
        for column, cells in protocols.items():
            for name, count in count_cells(cells[kept]).items():
                if count < MIN_SCANS:
                    rows = np.flatnonzero(kept & (cells == name))
                    reason = (
                        f"{column} {name} has {count} of the {MIN_SCANS} scans that a fit needs"
                    )
                    reasons |= dict.fromkeys(rows.tolist(), reason)
                    kept[rows] = False
    return reasons


def level_codes(cells: Texts, levels: Sequence[str]) -> NDArray[np.int64]:
    """Each cell's place in `levels`, or -1."""
    place = {name: index for index, name in enumerate(levels)}
    return np.array([place.get(text, -1) for text in cells.tolist()], dtype=np.int64)


def _interval(column: str, text: str, cuts: Sequence[float]) -> str:
    """A value on a cut point belongs to the interval below it."""
    name = protocol_name(column, text)
    number = as_number(name)
    # A word is left as it is, so that one odd cell is a rare protocol and stops nothing else.
    if number is None or not cuts:
        return name
    middle = [f"over {low:g} up to {high:g}" for low, high in itertools.pairwise(cuts)]
    return [f"up to {cuts[0]:g}", *middle, f"over {cuts[-1]:g}"][bisect.bisect_left(cuts, number)]
