"""The clinical columns that a user names for a model, checked before anything is learned."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nodulekit.cohort.tables.columns import find_column, first_few
from nodulekit.cohort.tables.ids import is_id_heading
from nodulekit.errors import InputError
from nodulekit.features.roles import CLINICAL_COLUMNS, clinical_key, column_key
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.facts import PATIENTS_A_CATEGORY, Fact, as_columns, cells_of

MOST_CATEGORIES = 12
_NAMES_AN_ID = re.compile(r"(?i)(^|[\W_])(u?id|mrn|ssn|accession|date)($|[\W_])|(?-i:[a-z]I[dD]$)")
_NAMES_A_CODE = re.compile(r"(?i)(^|[\W_])(no|nr|num|number|code)\W*$")
_LONG_NUMBER = re.compile(r"\d{6,}(\.0)?|0\d{3,}")
# A count of platelets has six digits. No measurement has seven that matter, or leads with a zero.
_CODE = re.compile(r"0\d+|\d{6,}[1-9]0*(\.0)?")
# Running numbers lie within this share of each other.
SPREAD_OF_CODES = 0.05
_UNKNOWN_CODES = (-9999, -999, -99, -9, -1, 99, 999, 9999)
# A high code is this many times the largest other value.
CODE_FROM_TIMES = 4


def with_clinical(
    table: FeatureTable, names: Sequence[str]
) -> tuple[FeatureTable, tuple[str, ...], list[str]]:
    """The table with none of them among its features, their names in it, and notes on them.

    A variable that we know, such as Gender, gets our spelling, by which a panel asks for it.
    """
    table, spelt = as_columns(table, names), dict[str, None]()
    for typed in names:
        theirs = find_column(typed, table.columns)
        name = next((n for n in CLINICAL_COLUMNS if column_key(n) == clinical_key(theirs)), theirs)
        if find_column(name, table.columns) in set(table.columns) - {theirs}:
            name = theirs  # The table has both sex and gender.
        if name not in table.columns and (cells := cells_of(table, theirs)) is not None:
            # Another heading stays beside ours, as a filter or a covariate may name it.
            respelt = [theirs] * (column_key(theirs) == column_key(name) and theirs != name)
            table = table.with_columns({name: cells}).without_columns(*respelt)
        spelt[name] = None
    notes = [note for name in spelt for note in _checked(table, name)]
    return replace(table, named=(*table.named, *spelt)), tuple(spelt), notes


def _checked(table: FeatureTable, name: str) -> list[str]:
    fact = Fact.of(table, name)
    values, unread = fact.read(table)
    filled = [cell for cell in table.cells(name).tolist() if cell]
    if (_are_codes(name, filled) and not fact.categories) or _NAMES_AN_ID.search(name):
        raise InputError(
            f"{table.source}: {name} looks like an identifier or a date, which a model must not "
            "learn or store; leave it out of `clinical=`"
        )
    if not fact.terms or 2 * (unread != "").sum() > len(filled):
        raise InputError(
            f"{table.source}: {name} needs numbers that differ, or at least two categories that "
            f"{PATIENTS_A_CATEGORY} or more patients share; fill it in, group its values, or leave "
            "it out of `clinical=`"
        )
    if len(fact.categories) > MOST_CATEGORIES:
        raise InputError(
            f"{table.source}: {name} has {len(fact.categories)} different words, and a model takes "
            f"{MOST_CATEGORIES} at most; group them, or write numbers without their unit"
        )
    odd, notes = np.flatnonzero(unread != ""), []
    if not fact.categories and len(wrong := np.union1d(odd, _coded_unknown(values[:, 0]))):
        cells = table.cells(name)
        places = [f"{str(cells[row])[:40]!r} in case {table.case_ids[row]}" for row in wrong]
        raise InputError(
            f"{table.source}: {name} cannot be {first_few(places, 3)}; write the number alone, or "
            "leave the cell empty if it is unknown"
        )
    if len(odd):
        notes.append(
            f"Nodules whose {name} is shared by fewer than {PATIENTS_A_CATEGORY} patients, and "
            f"counts as missing: {first_few(table.case_ids[odd].tolist())}. The model knows "
            f"{', '.join(fact.categories)}."
        )
    if missing := int(np.isnan(values[:, 0]).sum()) - len(odd):
        notes.append(f"{name} is missing for {missing} of {len(table)} nodules.")
    return notes


def _are_codes(name: str, cells: Sequence[str]) -> bool:
    if not (cells and all(map(_LONG_NUMBER.fullmatch, cells))):
        return False
    numbers = np.array(cells, dtype=np.float64)
    return bool(
        _NAMES_A_CODE.search(name)
        or is_id_heading(name)
        or sum(bool(_CODE.fullmatch(cell)) for cell in cells) > len(cells) / 2
        or 0 < np.ptp(numbers) < SPREAD_OF_CODES * numbers.max()
    )


def _coded_unknown(values: Floats) -> NDArray[np.int64]:
    """The rows with a number such as -99 or 999, if the others show that it cannot be a value."""
    is_code = np.isin(values, _UNKNOWN_CODES)
    others = np.unique(values[~is_code & ~np.isnan(values)])
    if len(others) < 3 or others[0] < 0:
        return np.empty(0, dtype=np.int64)
    return np.flatnonzero(is_code & ((values < 0) | (values > CODE_FROM_TIMES * others[-1])))


def require_variation(training: FeatureTable, names: Sequence[str]) -> None:
    """A variable may vary only in the test set, as a centre does. Then no model can use it."""
    labelled = training.rows(training.labels >= 0)
    if same := [name for name in names if not Fact.of(labelled, name).terms]:
        raise InputError(
            f"{training.source}: {first_few(same)} is empty or the same in all labelled training "
            "nodules; leave it out of `clinical=`"
        )
