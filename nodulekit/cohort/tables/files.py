"""One feature table on disk: a file, or a folder of features.csv, slices.csv and settings.json."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.tables.columns import first_few, id_key
from nodulekit.cohort.tables.csv_files import csv_line, line_writer, number_line
from nodulekit.cohort.tables.naming import UNNAMED, Naming, named_features_of
from nodulekit.cohort.tables.radiomics import in_our_layout
from nodulekit.cohort.tables.user_tables import UserTable, read_user_table
from nodulekit.errors import InputError
from nodulekit.features.columns import Columns
from nodulekit.features.names import is_feature_name, is_other_tools_feature
from nodulekit.features.roles import PATH_COLUMNS, ROW_KEY, SLICE_POSITION
from nodulekit.features.selection import Selection
from nodulekit.features.table import FeatureTable, SliceTable, Texts
from nodulekit.imaging.volume import Floats
from nodulekit.storage import as_document, read_document, remove_stale, write_json

FEATURES_FILE, SLICES_FILE, SETTINGS_FILE = "features.csv", "slices.csv", "settings.json"
CONTACT_SHEET_FILE = "contact_sheet.html"
RECORDS_FOLDER = "records"
STUDY_FORMAT = 1
_FEATURE_LIKE = re.compile(r"(?i)firstorder|glcm|gldm|glrlm|glszm|ngtdm|original.shape")


def as_feature_table(
    table: UserTable, features: Sequence[str] = (), naming: Naming = UNNAMED
) -> FeatureTable:
    """Columns with features' names, and any named in `features`, become numbers; the rest text."""
    table = in_our_layout(table, naming)
    table.require_case_ids()
    are_named = bool(features)
    if not (are_named or any(map(is_feature_name, table.columns))):
        # Some of LIFEx's columns hold coordinates, or nothing.
        features = [n for n in table.columns if is_other_tools_feature(n) and table.has_a_number(n)]
    columns, names, values = text_and_numbers(table, features)
    notes = table.remarks()
    unread = [name for name in filter(_FEATURE_LIKE.search, columns) if table.has_a_number(name)]
    if unread and not are_named:
        notes += (
            f"Not used, as no feature has exactly this name: {first_few(unread, 3)}. If these "
            "columns are features, name all the features; wildcards will do.",
        )
    return FeatureTable(columns, names, values, source=table.source, notes=notes)


def text_and_numbers(
    table: UserTable, features: Sequence[str]
) -> tuple[Columns, tuple[str, ...], Floats]:
    named = named_features_of(table, features)
    names = tuple(name for name in table.columns if name in named or is_feature_name(name))
    values, taken = _matrix(table, names), {*names, ROW_KEY}
    others = [name for name in table.columns if name not in taken]
    parsed = {name: each for name in others if (each := table.measured(name)) is not None}
    return Columns({name: table.text(name) for name in others}, parsed), names, values


def read_table_folder(
    folder: Path, features: Sequence[str] = (), naming: Naming = UNNAMED
) -> FeatureTable:
    if not (folder / FEATURES_FILE).is_file():
        raise InputError(f"{folder} has no {FEATURES_FILE}; choose a study folder or a table file")
    stored = read_settings(folder)
    table = as_feature_table(read_user_table(folder / FEATURES_FILE), features, naming)
    has_slices = (folder / SLICES_FILE).is_file()
    slices = slices_of(read_user_table(folder / SLICES_FILE), table) if has_slices else None
    return replace(table, slices=slices, source=str(folder), **stored)


def write_feature_table(table: FeatureTable, folder: Path) -> None:
    """Write a folder that reads back as the same table, with its slices and its settings."""
    folder = Path(folder)
    if (folder / RECORDS_FOLDER).is_dir():
        raise InputError(f"{folder} is a study, whose values must stay; choose another folder")
    # Settings go first, so that harmonized values never lie there looking raw.
    write_settings(folder, table.extraction, table.harmonized_with, table.filters)
    remove_stale(folder / SLICES_FILE)
    # Paths lead nowhere from another folder, and folders are often named after patients.
    columns = table.without_columns(*PATH_COLUMNS).columns
    _write_numbers(folder / FEATURES_FILE, columns, table.names, table.values)
    if table.slices:
        write_slices(folder, table.slices, table.case_ids)


def write_slices(folder: Path, slices: SliceTable, case_ids: Texts) -> None:
    owners = {"case_id": case_ids[slices.owner]}
    numbers = np.column_stack([slices.position_mm, slices.values])
    _write_numbers(folder / SLICES_FILE, owners, (SLICE_POSITION, *slices.names), numbers)


def read_settings(folder: Path) -> dict[str, Any]:
    """`extraction`, `harmonized_with` and `filters`, as far as the folder's settings.json says."""
    path = folder / SETTINGS_FILE
    return read_document(path, "study", STUDY_FORMAT, _parse_settings) if path.exists() else {}


def write_settings(
    folder: Path,
    extraction: dict[str, Any] | None,
    harmonized_with: dict[str, Any] | None = None,
    filters: Sequence[Selection] = (),
) -> None:
    content: dict[str, Any] = {"extraction": extraction, "harmonized_with": harmonized_with}
    if filters:
        content["filters"] = [each.to_dict() for each in filters]
    write_json(folder / SETTINGS_FILE, as_document("study", STUDY_FORMAT, content))


def _parse_settings(document: dict[str, Any]) -> dict[str, Any]:
    stored = {name: document[name] for name in ("extraction", "harmonized_with")}
    if not all(isinstance(value, dict | None) for value in stored.values()):
        raise ValueError("its settings are not a set of named values")
    filters = tuple(map(Selection.from_dict, document.get("filters", ())))
    return stored | ({"filters": filters} if filters else {})


def _matrix(table: UserTable, names: Sequence[str]) -> Floats:
    if names and table.short_rows:
        raise InputError(
            f"{table.source}, row {first_few(list(map(str, table.short_rows)))}: fewer cells than "
            "the header has names; the file may be cut short, so copy or save it again"
        )
    values = np.empty((len(table), len(names)))
    for place, name in enumerate(names):
        values[:, place] = table.numbers(name)
    return values


def slices_of(slices: UserTable, table: FeatureTable) -> SliceTable | None:
    if not len(slices):
        return None
    if not {"case_id", SLICE_POSITION} <= set(slices.columns):
        raise InputError(f"{slices.source} lacks case_id or {SLICE_POSITION}; restore a copy")
    row_of = {case_id: row for row, case_id in enumerate(table.case_ids.tolist())}
    ids = slices.cells("case_id")
    refuse_near_misses(list(row_of), ids, table.source, slices.source)
    owner = np.array([row_of.get(case_id, -1) for case_id in ids])
    kept = np.argsort(owner, kind="stable")[np.count_nonzero(owner < 0) :]
    names = tuple(filter(is_feature_name, slices.columns))
    numbers = _matrix(slices, (SLICE_POSITION, *names))[kept]
    return SliceTable(owner[kept], numbers[:, 0], names, numbers[:, 1:])


def refuse_near_misses(ids: Sequence[str], others: Sequence[str], name: str, other: str) -> None:
    """Ids such as 007 and 7, or a1 and A1, that match nothing else are one id spoilt, or two."""
    spare = {id_key(each): each for each in set(others) - set(ids)}
    unmatched = sorted(set(ids) - set(others))
    pairs = [f"{i} and {spare[key]}" for i in unmatched if (key := id_key(i)) in spare]
    if pairs:
        raise InputError(
            f"{name} and {other} spell ids differently ({first_few(pairs, 3)}), as when a "
            "spreadsheet drops leading zeros; use one spelling, in a column formatted as text"
        )


def _write_numbers(
    path: Path, columns: Mapping[str, Texts], names: Sequence[str], values: Floats
) -> None:
    texts = zip(*(cells.tolist() for cells in columns.values()), strict=True)
    with line_writer(path, [*columns, *names]) as write_line:
        for text, numbers in zip(texts, values, strict=True):
            write_line(
                ",".join([csv_line(text), *([number_line(numbers.tolist())] if names else [])])
            )
