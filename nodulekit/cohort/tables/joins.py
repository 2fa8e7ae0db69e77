"""Several feature tables as one, and columns brought in from another file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.tables.columns import find_column, first_few, id_for_path
from nodulekit.cohort.tables.files import FEATURES_FILE, refuse_near_misses
from nodulekit.cohort.tables.ids import ROW_ID, by_heading, with_patient_ids
from nodulekit.cohort.tables.naming import named_features_of
from nodulekit.cohort.tables.user_tables import UserTable
from nodulekit.errors import InputError
from nodulekit.features.names import is_feature_name
from nodulekit.features.roles import ROW_KEY, SOURCE_COLUMNS
from nodulekit.features.table import FeatureTable, SliceTable, Texts
from nodulekit.settings import differences

SOURCE_TABLE = "source_table"


def stacked(tables: Sequence[FeatureTable], only_shared_features: bool = False) -> FeatureTable:
    """The rows of all the tables, with the column source_table saying where each came from."""
    if len(tables) == 1:
        return tables[0]
    first = tables[0]
    for table in tables[1:]:
        _require_alike(first, table, only_shared_features)
    names = tuple(sorted(set.intersection(*(set(t.names) for t in tables)), key=first.names.index))
    columns: dict[str, Texts] = {}
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        if find_column(name, columns) not in columns:
            columns[name] = np.concatenate([_cells(table, name) for table in tables])
    origins = np.repeat(_short_names(tables), [len(table) for table in tables])
    columns.setdefault(SOURCE_TABLE, origins)
    columns["case_id"] = _distinct_ids(columns, origins)
    return FeatureTable(
        columns,
        names,
        np.vstack([table.matrix(names) for table in tables]),
        _stacked_slices(tables),
        first.extraction if all(table.extraction for table in tables) else None,
        first.harmonized_with,
        first_few([table.source for table in tables], 3),
        tuple(name for table in tables for name in table.named),
        tuple(each for table in tables for each in table.filters),
        tuple(dict.fromkeys(note for table in tables for note in table.notes)),
    )


def joined(table: FeatureTable, extra: UserTable, features: Sequence[str] = ()) -> FeatureTable:
    """Add `extra`'s columns by case_id, or else by patient_id. Its filled cells win."""
    extra = _with_key(extra, "patient_id" in table.columns)
    key = "case_id" if "case_id" in extra.columns else "patient_id"
    if key not in extra.columns:
        raise InputError(
            f"{extra.source} has no column case_id; add the ids of {table.source}, "
            "or name their column with `id_column=`"
        )
    ids, own_ids = extra.text(key), table.column(key).tolist()
    extra.require_unique(key, ids)
    refuse_near_misses(own_ids, ids, table.source, extra.source)
    row_of = {each: row for row, each in enumerate(ids) if each}
    # Where our id is the code for a file's name, the user's own file may give that name.
    row_of |= {id_for_path(each): row for each, row in row_of.items()}
    rows = np.array([row_of.get(each, -1) for each in own_ids])
    if (rows < 0).all():
        raise InputError(
            f"no {key} of {extra.source} is in {table.source}, whose first is {own_ids[0]}; "
            "use the same ids in both"
        )
    named = named_features_of(extra, features)
    columns, numbers = dict(table.columns), {}
    for name in extra.columns:
        if name in (key, ROW_KEY, *SOURCE_COLUMNS) or find_column(name, table.names) in table.names:
            continue
        # Row -1, for a case that the file does not list, is the empty cell added at the end.
        if name in named or is_feature_name(name):
            numbers[name] = np.append(extra.numbers(name), np.nan)[rows]
        else:
            cells = np.array([*extra.text(name), ""])[rows]
            columns[find_column(name, columns)] = np.where(cells == "", _cells(table, name), cells)
    values = np.column_stack([table.values, *numbers.values()])
    notes = (*table.notes, *(f"In the joined file: {note}" for note in extra.remarks()))
    # Rows left over on both sides may be the same nodules, under ids that are spelt differently.
    if (rows < 0).any() and len(set(rows[rows >= 0])) < len(set(ids) - {""}):
        unmatched = first_few(table.case_ids[rows < 0].tolist(), 3)
        notes += (f"The joined file has no row for {unmatched}. Check how it spells its ids.",)
    names, columns_now = (*table.names, *numbers), table.typed.changed_to(columns)
    return replace(table, columns=columns_now, names=names, values=values, notes=notes)


def _with_key(extra: UserTable, has_patients: bool) -> UserTable:
    """With case_id or patient_id from a column of another name, if it has neither."""
    if not {"case_id", "patient_id"}.isdisjoint(extra.columns):
        return extra
    extra = with_patient_ids(extra)
    found = (ids for _, ids in by_heading(extra) if any(ids))
    ids = next(found, None)
    if ids is None or (has_patients and ids == extra.cells("patient_id")):
        return extra
    return replace(extra, columns={"case_id": ids, **extra.columns})


def _cells(table: FeatureTable, name: str) -> Texts:
    return table.cells(find_column(name, table.columns))


def _require_alike(one: FeatureTable, other: FeatureTable, only_shared_features: bool) -> None:
    both = f"{one.source} and {other.source}"
    if one.harmonized_with != other.harmonized_with:
        raise InputError(f"{both} are not harmonized alike; give the raw tables instead")
    found = differences(one.extraction, other.extraction)
    if found and one.extraction and other.extraction:
        raise InputError(
            f"{both} were extracted with different settings: {first_few(found)}; "
            "extract them again with the same"
        )
    unshared = sorted(set(one.names) ^ set(other.names))
    if unshared and not only_shared_features:
        raise InputError(
            f"only one of {both} has {first_few(unshared, 3)}; "
            "extract them alike, or name the features to use with `features=`"
        )


def _short_names(tables: Sequence[FeatureTable]) -> list[str]:
    paths = [Path(table.source).absolute() for table in tables]
    paths = [path.parent if path.name == FEATURES_FILE else path for path in paths]
    names = [path.name if path.is_dir() else path.stem for path in paths]
    is_unique = len(set(names)) == len(names)
    return names if is_unique else [f"{name}-{n}" for n, name in enumerate(names, start=1)]


def _distinct_ids(columns: dict[str, Texts], origins: Texts) -> Texts:
    ids = columns["case_id"]
    repeated = [each for each, count in Counter(ids.tolist()).items() if count > 1]
    if not repeated:
        return ids
    if np.char.startswith(ids, ROW_ID).all():
        return np.array([f"{ROW_ID}{number}" for number in range(1, len(ids) + 1)])
    # SlicerRadiomics saves a table a scan, and each calls its nodule Segment_1.
    if np.array_equal(ids, columns.get("segment", [])):
        return np.array([id_for_path("/".join(pair)) for pair in zip(origins, ids, strict=True)])
    places = [f"{each} ({', '.join(origins[ids == each])})" for each in repeated[:6]]
    raise InputError(
        f"{len(repeated)} case ids are in more than one table: {', '.join(places)}; "
        "give each nodule its own id, or leave a table out"
    )


def _stacked_slices(tables: Sequence[FeatureTable]) -> SliceTable | None:
    parts = [table.slices for table in tables if table.slices]
    if len(parts) < len(tables) or any(set(p.names) != set(parts[0].names) for p in parts):
        return None
    starts = np.cumsum([0, *map(len, tables[:-1])])
    return SliceTable(
        np.concatenate([part.owner + start for part, start in zip(parts, starts, strict=True)]),
        np.concatenate([part.position_mm for part in parts]),
        parts[0].names,
        np.vstack([part.matrix(parts[0].names) for part in parts]),
    )
