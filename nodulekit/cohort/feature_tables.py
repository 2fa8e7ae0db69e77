"""The TABLE of a command: one or several tables or studies, joined and filtered as asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.luna import is_luna_table
from nodulekit.cohort.tables.columns import find_column, first_few
from nodulekit.cohort.tables.conditions import conditions_of
from nodulekit.cohort.tables.files import (
    FEATURES_FILE,
    RECORDS_FOLDER,
    SETTINGS_FILE,
    as_feature_table,
    read_table_folder,
)
from nodulekit.cohort.tables.filters import selected
from nodulekit.cohort.tables.headers import names_a_feature
from nodulekit.cohort.tables.joins import joined, stacked
from nodulekit.cohort.tables.naming import (
    UNNAMED,
    Naming,
    as_named,
    named_features,
    with_named_ids,
    with_named_patients,
    with_unread_label,
)
from nodulekit.cohort.tables.user_tables import read_headings, read_user_table
from nodulekit.errors import InputError
from nodulekit.features.roles import ID_COLUMNS
from nodulekit.features.table import FeatureTable
from nodulekit.settings import Settings

# Reports set size alone beside every model, so it outlives a choice of other features.
_SIZE_FEATURE = "original_shape_Maximum2DDiameterSlice"


@dataclass(frozen=True)
class TableSource(Settings):
    """Where a table comes from. `where` holds (column, value) or (column, operator, value).

    `keep_columns` are those of the user's own that may go into the tables made from it.
    """

    paths: tuple[str, ...]
    join: str | None = None
    where: tuple[tuple[str, ...], ...] = ()
    features: tuple[str, ...] = ()
    rows_are_patients: bool = False
    keep_columns: tuple[str, ...] = ()
    naming: Naming = UNNAMED

    def __post_init__(self) -> None:
        paths = [self.paths] if isinstance(self.paths, str | Path) else self.paths
        object.__setattr__(self, "paths", tuple(map(str, paths)))
        object.__setattr__(self, "join", str(self.join) if self.join else None)
        object.__setattr__(self, "where", conditions_of(self.where))
        if not self.paths:
            raise InputError("no table is given; name a study folder or a feature table")
        if self.naming.join_sheet and not self.join:
            raise InputError("`join_sheet=` has no effect without `join=`; add that, or drop it")
        taken = (*ID_COLUMNS, "label", *self.naming.ids.values(), self.naming.labels or "label")
        for name in self.features:
            if find_column(name, set(taken)) in taken:
                raise InputError(f"{name} cannot be a feature; leave it out of `features=`")


AnyTable = FeatureTable | TableSource | Path | str


def as_source(table: TableSource | Path | str) -> TableSource:
    return table if isinstance(table, TableSource) else TableSource((str(table),))


def read_feature_table(source: TableSource | Path | str) -> FeatureTable:
    source = as_source(source)
    tables = [_read_one(Path(path), source.features, source.naming) for path in source.paths]
    table = stacked(tables, only_shared_features=bool(source.features))
    if not len(table):
        raise InputError(f"{table.source} holds no nodules; check that it is the right table")
    if source.join:
        extra = read_user_table(Path(source.join), source.naming.join_sheet, "join_sheet")
        extra = with_unread_label(with_named_ids(extra, source.naming), source.naming)
        table = joined(table, extra, source.features)
    table = as_named(table, source.naming)
    for name in table.columns:
        table.typed.numbers(name)  # Parsed now, and not again in every part that is picked.
    if source.where:
        kept, table = selected(table, source.where, "where")
        table = table.rows(kept)
    if source.features:
        table = _with_named_features(table, source.features)
    if not table.names:
        raise InputError(
            f"{table.source} has no column named like original_glcm_Contrast. If it is a case "
            "list, run nodulekit extract on it first; otherwise name its features with `features=`."
        )
    if source.rows_are_patients:
        table = table.with_columns({"patient_id": table.patient_or_case_ids})
    for name in source.keep_columns:
        table.column(find_column(name, table.columns))  # Refuses a misspelt name.
    filtered = (each[0] for each in source.where)
    return replace(table, named=(*table.named, *source.keep_columns, *filtered))


def is_case_list(path: Path | str, features: Sequence[str] = (), sheet: str = "") -> bool:
    """Whether the path is a list of scans to read, and not a study or a table of features."""
    if Path(path).is_dir():
        return False
    names = read_headings(Path(path), sheet)
    has_named = bool(features) and set(named_features(features, names)) <= set(names)
    has_scans = "image" in names or is_luna_table(names)
    return has_scans and not has_named and not any(map(names_a_feature, names))


def _read_one(path: Path, features: Sequence[str], naming: Naming) -> FeatureTable:
    # The settings beside a features.csv say whether it was harmonized, and must not be bypassed.
    if path.name == FEATURES_FILE and (path.parent / SETTINGS_FILE).is_file():
        path = path.parent
    if (path / RECORDS_FOLDER).is_dir():
        from nodulekit.cohort.store.study import Study

        return with_named_patients(Study(path).table(features), naming)
    if path.is_dir():
        return read_table_folder(path, features, naming)
    return as_feature_table(read_user_table(path, naming.sheet), features, naming)


def _with_named_features(table: FeatureTable, features: Sequence[str]) -> FeatureTable:
    names = named_features(features, table.names)
    if absent := [name for name in names if name not in table.names]:
        raise InputError(f"{table.source} has no column {first_few(absent)}; correct `features=`")
    columns, slices = dict(table.columns), table.slices
    if _SIZE_FEATURE in table.names and _SIZE_FEATURE not in names:
        columns[_SIZE_FEATURE] = table.numbers(_SIZE_FEATURE).astype(np.str_)
    if slices:
        kept = tuple(name for name in names if name in slices.names)
        slices = replace(slices, names=kept, values=slices.matrix(kept)) if kept else None
    return replace(
        table.with_features(names), columns=table.typed.changed_to(columns), slices=slices
    )
