"""Lasting copies of the tables that a DataFrame or a table node became for one command."""

import csv
import fnmatch
import itertools
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from nodulekit.cohort.tables.conditions import condition
from nodulekit.cohort.tables.csv_files import unguarded, write_rows
from nodulekit.cohort.tables.files import FEATURES_FILE
from nodulekit.cohort.tables.headers import names_a_feature
from nodulekit.cohort.tables.privacy import is_harmless, is_private
from nodulekit.features.names import is_feature_name
from nodulekit.features.roles import Role, column_key, known_name, role_of
from nodulekit.storage import atomic_path

SCRATCH_PREFIX = "nodulekit-for-one-run-"
_OUR_OWN = ("slices.csv", "training_patients.csv")


def is_scratch(path: Path) -> bool:
    """Whether it lies in a folder that the Python API or a panel made, and will delete."""
    return any(part.startswith(SCRATCH_PREFIX) for part in path.parts)


def can_copy(path: Path) -> bool:
    """A case list is of no use without its paths, which no result may hold."""
    if not is_scratch(path):
        return False
    table = path / FEATURES_FILE if path.is_dir() else path
    if table.suffix != ".csv" or not table.is_file():
        return True
    header = next(_rows(table))
    return "image" not in map(known_name, header) or any(map(names_a_feature, header))


def copy_without_names(file: Path, copy: Path, words: Sequence[str]) -> None:
    """A column that may hold a name stays behind, unless one of the command's `words` names it."""
    if file.name in _OUR_OWN or file.suffix != ".csv":
        with atomic_path(copy) as draft:
            shutil.copyfile(file, draft)
        return
    header = next(_rows(file))
    own = [place for place, name in enumerate(header) if not is_feature_name(name)]
    by_place = zip(*([row[place] for place in own] for row in _rows(file)), strict=True)
    columns = {name: cells for name, *cells in by_place}
    named = [condition(word).column if re.match(r"[^=]+[=<>]", word) else word for word in words]
    keys = set(map(column_key, named))

    def may_stay(name: str, cells: list[str]) -> bool:
        role = role_of(known_name(name) or name)
        if role is Role.PRIVATE or is_private(name, cells):
            return False
        is_named = column_key(name) in keys or any(fnmatch.fnmatch(name, w) for w in named)
        patients = columns.get("patient_id", [""] * len(cells))
        return role is not Role.CARRIED or is_named or is_harmless(cells, patients)

    kept = [name not in columns or may_stay(name, columns[name]) for name in header]
    rows = (map(unguarded, itertools.compress(row, kept)) for row in _rows(file))
    write_rows(copy, list(next(rows)), rows)


def _rows(file: Path) -> Iterator[list[str]]:
    with file.open(encoding="utf-8-sig", newline="") as lines:
        yield from csv.reader(lines)
