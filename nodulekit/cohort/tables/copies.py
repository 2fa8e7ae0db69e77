"""Lasting copies of the tables that a DataFrame or a table node became for one command."""

import fnmatch
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from nodulekit.cohort.tables.conditions import condition
from nodulekit.cohort.tables.csv_files import read_rows, write_columns
from nodulekit.cohort.tables.files import FEATURES_FILE
from nodulekit.cohort.tables.headers import names_a_feature
from nodulekit.cohort.tables.privacy import is_harmless, is_private
from nodulekit.features.roles import Role, column_key, known_name, role_of
from nodulekit.storage import atomic_path

_SCRATCH_FOLDER = re.compile(r"nodulekit-(tables-)?[a-z0-9_]{8}")


def is_scratch(path: Path) -> bool:
    """Whether it lies in a folder that the Python API or a panel made, and will delete."""
    return any(map(_SCRATCH_FOLDER.fullmatch, path.parts))


def can_copy(path: Path) -> bool:
    """A case list is of no use without its paths, which no result may hold."""
    if not is_scratch(path):
        return False
    table = path / FEATURES_FILE if path.is_dir() else path
    if table.name != FEATURES_FILE:
        return True
    with table.open(encoding="utf-8-sig") as file:
        header = file.readline().strip().split(",")
    return "image" not in map(known_name, header) or any(map(names_a_feature, header))


def copy_without_names(file: Path, copy: Path, words: Sequence[str]) -> None:
    """A column that may hold a name stays behind, unless one of the command's `words` names it."""
    if file.name != FEATURES_FILE:
        with atomic_path(copy) as draft:
            shutil.copyfile(file, draft)
        return
    rows = read_rows(file)
    named = [condition(w).column if re.search(".[=<>]", w) else w for w in words]
    keys, patients = set(map(column_key, named)), [row.get("patient_id", "") for row in rows]

    def may_stay(name: str, cells: list[str]) -> bool:
        role = role_of(known_name(name) or name)
        if role is Role.PRIVATE or is_private(name, cells):
            return False
        is_named = column_key(name) in keys or any(fnmatch.fnmatch(name, w) for w in named)
        return role is not Role.CARRIED or is_named or is_harmless(cells, patients)

    columns = {name: [row[name] for row in rows] for name in rows[0]}
    write_columns(copy, {name: cells for name, cells in columns.items() if may_stay(name, cells)})
