"""scikit-learn's X as a feature table, for our transformers and classifiers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nodulekit.errors import InputError
from nodulekit.features.frames import slices_for, standard_rows, texts
from nodulekit.features.names import is_feature_name
from nodulekit.features.table import FeatureTable

Column = str | int
NEVER_FEATURES = ("case_id", "patient_id", "nodule_id", "label", "stage")


def column_name(column: object) -> str:
    """An array's columns go by position."""
    return f"x{column}" if isinstance(column, int | np.integer) else str(column)


def column_names(columns: Column | Sequence[Column]) -> tuple[str, ...]:
    return tuple(map(column_name, [columns] if isinstance(columns, str | int) else columns))


def as_frame(X: Any) -> pd.DataFrame:
    return pd.DataFrame(X).rename(columns=column_name)


def feature_columns(
    frame: pd.DataFrame, named: Sequence[Column] | None, described: Sequence[str] = ()
) -> tuple[str, ...]:
    """Those named, or those with PyRadiomics' names or ours, or else all that have no other use."""
    if named is not None:
        return column_names(named)
    taken = set(map(str.casefold, (*described, *NEVER_FEATURES)))
    others = [name for name in frame.columns if name.casefold() not in taken]
    return tuple(filter(is_feature_name, others)) or tuple(others)


def as_table(
    frame: pd.DataFrame, features: Sequence[str], described: Sequence[str] = ()
) -> FeatureTable:
    """A row's case id is its position. Of the other columns, those `described` are kept."""
    wanted = set(map(str.casefold, described))
    columns = {name.casefold(): texts(frame[name]) for name in frame if name.casefold() in wanted}
    try:
        values = frame[list(features)].to_numpy(dtype=np.float64, na_value=np.nan)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"X must have numbers in every feature column ({error}); name those with features="
        ) from error
    ids = np.arange(len(frame)).astype(np.str_)
    return FeatureTable({**columns, "case_id": ids}, tuple(features), values, source="X")


def table_of_cases(frame: pd.DataFrame) -> FeatureTable:
    """With all its columns, its case ids, and the slices that `nodulekit.extract` gave it."""
    rows = standard_rows(frame)
    features = [name for name in rows if is_feature_name(name)]
    table = as_table(rows, features, [name for name in rows if name not in features])
    ids = texts(rows["case_id"])
    if len(set(ids)) < len(ids):
        raise InputError("the DataFrame has a case id twice; give each row its own")
    table = table.with_columns({"case_id": ids})
    return replace(table, slices=slices_for(rows), source="the DataFrame")
