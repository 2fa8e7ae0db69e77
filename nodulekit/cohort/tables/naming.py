"""What the user says a table's sheet, columns and label words mean."""

import contextlib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.tables.cells import MISSING_WORDS, parse_number
from nodulekit.cohort.tables.columns import find_column, first_few, standard_cell
from nodulekit.cohort.tables.csv_files import cell_text
from nodulekit.cohort.tables.ids import is_id_heading
from nodulekit.cohort.tables.user_tables import UserTable, read_user_table
from nodulekit.errors import InputError
from nodulekit.features.roles import SOURCE_COLUMNS, Role, column_key, known_name, role_of
from nodulekit.features.table import LABELS, FeatureTable
from nodulekit.settings import Settings

UNREAD_LABEL = "given_label"
"""A file's column label, until all tables are together and its words can be judged."""
_NO_WILDCARD = (Role.IDENTIFIER, Role.OUTCOME, Role.PRIVATE, Role.ACQUISITION)


@dataclass(frozen=True)
class Naming(Settings):
    """Each field is the option of its name. An empty one leaves the choice to the reader."""

    sheet: str = ""
    join_sheet: str = ""
    id_column: str = ""
    patient_column: str = ""
    label_column: str = ""
    positive_label: tuple[str, ...] = ()
    negative_label: tuple[str, ...] = ()

    @property
    def ids(self) -> dict[str, str]:
        named = {"case_id": self.id_column, "patient_id": self.patient_column}
        return {ours: theirs for ours, theirs in named.items() if theirs}

    @property
    def labels(self) -> str:
        """The column of the labels, if the user has said anything about them."""
        return self.label_column or ("label" if self.positive_label or self.negative_label else "")

    def refuse_for_study(self, path: Path) -> None:
        if self != UNNAMED:
            raise InputError(f"{path} is a study; name a sheet or columns only for a case list")


UNNAMED = Naming()


def with_named_ids(table: UserTable, naming: Naming) -> UserTable:
    """A named column may be in another file, so it is not missed yet. Names become codes."""
    columns, present = dict(table.columns), table.columns | table.codes
    if table.index:
        present |= dict.fromkeys(("Unnamed: 0", "X"), table.index) | present
    for ours, theirs in naming.ids.items():
        if (name := _spelling(theirs, present)) in present:
            columns[name] = columns[ours] = present[name]
    return replace(table, columns=columns)


def with_named_patients(study: FeatureTable, naming: Naming) -> FeatureTable:
    """For a study, whose case ids are fixed."""
    name = naming.patient_column and _spelling(naming.patient_column, study.columns)
    return (
        study.with_columns({"patient_id": study.column(name)}) if name in study.columns else study
    )


def with_unread_label(table: UserTable, naming: Naming) -> UserTable:
    renamed = {"label": UNREAD_LABEL} if naming.labels else {}
    return replace(table, columns={renamed.get(n, n): cells for n, cells in table.columns.items()})


def read_case_table(path: Path, naming: Naming = UNNAMED) -> UserTable:
    """A case list, with our names for the columns that the user has named."""
    return as_named_cases(read_user_table(path, naming.sheet), naming)


def as_named_cases(table: UserTable, naming: Naming) -> UserTable:
    table = with_named_ids(table, naming)
    used = _named_columns(naming, table.columns, table.source)
    columns = {n: cells for n, cells in table.columns.items() if n not in used or known_name(n)}
    if naming.labels:
        columns["label"] = _labels(table.cells(used[-1]), naming, table.source)[0]
    return replace(table, columns=columns)


def as_named(table: FeatureTable, naming: Naming) -> FeatureTable:
    """The whole table with its labels, and without the columns that they and the ids came from."""
    if naming.labels:
        unread = table.cells(UNREAD_LABEL)
        table = table.with_columns({"label": np.where(unread == "", table.cells("label"), unread)})
    used = _named_columns(naming, (*table.columns, *table.names), table.source)
    if naming.labels:
        cells = table.numbers(used[-1]) if used[-1] in table.names else table.column(used[-1])
        labels, note = _labels(list(map(cell_text, cells)), naming, table.source)
        table = replace(table.with_columns({"label": np.array(labels)}), notes=(*table.notes, note))
    if set(used) & set(table.names):
        table = table.with_features([name for name in table.names if name not in used])
    return table.without_columns(UNREAD_LABEL, *(name for name in used if not known_name(name)))


def named_features(features: Sequence[str], present: Collection[str]) -> list[str]:
    """The columns that the names and wildcards mean. One that means none stays as it was typed."""
    names = []
    for typed in features:
        name = find_column(typed, present)
        is_pattern = name not in present and not {"*", "?"}.isdisjoint(typed)
        names += (_matching(typed, present) if is_pattern else []) or [name]
    return list(dict.fromkeys(names))


def named_features_of(table: UserTable, features: Sequence[str]) -> set[str]:
    """A wildcard passes over a column that holds no number at all, such as a comment."""
    by_name = {find_column(name, table.columns) for name in features}
    found = set(named_features(features, table.columns)) & set(table.columns)
    return {name for name in found if name in by_name or table.has_a_number(name)}


def _matching(pattern: str, present: Iterable[str]) -> list[str]:
    """Brackets are plain text, as LIFEx's names have them. One punctuation mark fits any other."""
    signs = {"*": ".*", "?": "."}
    squeezed = re.sub(r"\*+", "*", pattern)
    parts = (signs.get(c) or (re.escape(c) if c.isalnum() else r"[\W_]") for c in squeezed)
    fits = re.compile("".join(parts), re.IGNORECASE).fullmatch
    return [
        name
        for name in filter(fits, present)
        if not (role_of(name) in _NO_WILDCARD or name in SOURCE_COLUMNS or is_id_heading(name))
    ]


def _spelling(typed: str, present: Collection[str]) -> str:
    return typed if typed in present else find_column(known_name(typed) or typed, present)


def _named_columns(naming: Naming, present: Collection[str], source: str) -> list[str]:
    """Those of the ids, then that of the labels."""
    names = [_spelling(name, present) for name in (*naming.ids.values(), naming.labels) if name]
    if absent := [name for name in names if name not in present]:
        raise InputError(
            f"{source} has no column {first_few(absent)}; it has {first_few(list(present), 12)}. "
            "Correct the name, or add the column."
        )
    return names


def _labels(cells: Sequence[str], naming: Naming, source: str) -> tuple[list[str], str]:
    """Benign, malignant or empty for each cell, and a sentence that says how they were read."""
    meaning = {cell: _meaning(cell) for cell in dict.fromkeys(cells)}
    spelt = {key: cell for cell, key in meaning.items() if key}
    negative, positive = (
        set(map(_meaning, words)) for words in (naming.negative_label, naming.positive_label)
    )
    listed = first_few([repr(cell[:40]) for cell in sorted(spelt.values())], 8) or "no values"
    found = f"{source}: {naming.labels} has {listed}"
    if (negative or positive) and not spelt:
        raise InputError(f"{found}; name the column of the labels with `label_column=`")
    if not (negative or positive) and "benign" not in column_key(naming.labels):
        negative, positive = (
            {key for key, cell in spelt.items() if standard_cell("label", cell) == word}
            for word in LABELS
        )
        is_clear = negative | positive == set(spelt)
    else:
        rest = set(spelt) - negative - positive
        # Of two other words, one may be "indeterminate" or a slip of the pen.
        is_clear = bool(negative and positive) or (bool(negative or positive) and len(rest) < 2)
        if negative & positive or any(s and s.isdisjoint(spelt) for s in (negative, positive)):
            raise InputError(f"{found}; give each class its own values among those")
        negative, positive = negative or rest, positive or rest
    if not is_clear:
        raise InputError(
            f"{found}; name the malignant values with `positive_label=` and, if more than one "
            "other is left, the benign ones with `negative_label=`"
        )
    word_of = dict.fromkeys(negative, LABELS[0]) | dict.fromkeys(positive, LABELS[1])
    labels = [word_of.get(meaning[cell], "") for cell in cells]
    benign, malignant = (
        " or ".join(sorted(spelt[key] for key in keys if key in spelt)) or "nothing"
        for keys in (negative, positive)
    )
    note = f"In the column {naming.labels}, {malignant} means malignant and {benign} benign."
    others = sum(bool(meaning[c]) and not word for c, word in zip(cells, labels, strict=True))
    return labels, note + (f" Nodules with other values have no label: {others}." if others else "")


def _meaning(cell: str) -> str:
    """One for 1 and 1.0, and for Cancer and cancer; empty for a cell that says nothing."""
    word = " ".join(cell.casefold().split())
    with contextlib.suppress(ValueError):
        word = cell_text(parse_number(word, "."))
    return "" if word in MISSING_WORDS else word
