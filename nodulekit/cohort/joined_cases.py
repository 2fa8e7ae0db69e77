"""A case list with the columns of a second file, such as each patient's age."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.cases import Case, read_cases
from nodulekit.cohort.tables.columns import find_column
from nodulekit.cohort.tables.joins import joined
from nodulekit.cohort.tables.naming import Naming, as_named, with_named_ids, with_unread_label
from nodulekit.cohort.tables.user_tables import read_user_table
from nodulekit.features.table import FeatureTable


def read_joined_cases(path: Path, join: Path, naming: Naming) -> list[Case]:
    """A column that `naming` names may be in either file."""
    listed = read_user_table(path, naming.sheet).columns
    case, patient, label = (
        name if find_column(name, listed) in listed else ""
        for name in (naming.id_column, naming.patient_column, naming.labels)
    )
    words = Naming(
        label_column=naming.label_column,
        positive_label=naming.positive_label,
        negative_label=naming.negative_label,
    )
    of_list, of_join = (words, Naming()) if label else (Naming(), words)
    own = replace(of_list, sheet=naming.sheet, id_column=case, patient_column=patient)
    cases = read_cases(path, own)
    extra = with_named_ids(read_user_table(join, naming.join_sheet, "join_sheet"), naming)
    table = joined(columns_of(cases, str(path)), with_unread_label(extra, of_join))
    columns = dict(as_named(table, of_join).columns)
    del columns["case_id"]
    return [
        replace(each, columns={name: str(cells[row]) for name, cells in columns.items()})
        for row, each in enumerate(cases)
    ]


def columns_of(cases: Sequence[Case], source: str) -> FeatureTable:
    """As a table with no features."""
    names = dict.fromkeys(name for case in cases for name in case.columns)
    columns = {name: np.array([case.columns.get(name, "") for case in cases]) for name in names}
    columns["case_id"] = np.array([case.case_id for case in cases])
    return FeatureTable(columns, (), np.empty((len(cases), 0)), source=source)
