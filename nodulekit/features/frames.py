"""What a DataFrame must be to serve as a table, and the slices that travel in its `attrs`."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.features.roles import known_name
from nodulekit.features.table import FeatureTable, SliceTable, Texts

SETTINGS_CODE = "extracted_with"
"""A column, as `concat` drops attrs, and would mix rows of different settings unseen."""
NODULES = "nodules"
"""In `attrs`: each nodule's id, features and slices, as they were when the frame was made."""
SHARE_THAT_IDENTIFIES = 0.25


def texts(cells: pd.Series) -> Texts:
    return np.where(cells.isna(), "", cells.to_numpy(dtype=object)).astype(np.str_)


def with_our_names(frame: pd.DataFrame) -> pd.DataFrame:
    """With our spelling of each column, and the named levels of the index as columns."""
    rows = frame.rename(columns=lambda name: known_name(str(name)) or str(name))
    if len(twice := rows.columns[rows.columns.duplicated()]):
        raise InputError(f"the DataFrame has the column {twice[0]} twice; rename or drop one")
    for level, name in enumerate(frame.index.names):
        if name is not None and (known := known_name(str(name)) or str(name)) not in rows:
            rows[known] = frame.index.get_level_values(level)
    return rows


def standard_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """The same, with the index as case ids if there are none. Mixed settings are refused."""
    rows = with_our_names(frame)
    if "case_id" not in rows:
        rows = rows.assign(case_id=frame.index.to_flat_index())
    if SETTINGS_CODE in rows and rows[SETTINGS_CODE].nunique() > 1:
        raise InputError(
            f"the DataFrame mixes rows that were extracted with different settings, as its column "
            f"{SETTINGS_CODE} shows; extract them again with the same"
        )
    return rows


def packed(table: FeatureTable) -> str:
    """As one text, which pandas can save, and copies at no cost."""
    arrays: dict[str, Any] = {"ids": table.case_ids, "names": table.names, "values": table.values}
    if slices := table.slices:
        numbers = np.column_stack([slices.position_mm, slices.values])
        arrays |= {"owners": slices.owner, "slice_names": slices.names, "slices": numbers}
    np.savez(file := io.BytesIO(), **arrays)
    return base64.b64encode(file.getvalue()).decode()


def slices_for(rows: pd.DataFrame) -> SliceTable | None:
    """Each of the `standard_rows` gets the slices of the nodule whose features it holds."""
    if NODULES not in rows.attrs:
        return None
    stored = dict(np.load(io.BytesIO(base64.b64decode(rows.attrs[NODULES]))))
    by_id = pd.Index(stored["ids"]).get_indexer(pd.Index(texts(rows["case_id"])))
    nodules = _by_features(rows, stored, by_id)
    if rows.attrs.get("harmonized_with") and (nodules != by_id).any():
        raise InputError(
            "the DataFrame is harmonized, and its case ids have changed since, so its rows would "
            "get other raw values; change the ids in the raw table, and harmonize that"
        )
    if "slices" not in stored or (nodules < 0).all():
        return None
    numbers, names = stored["slices"], tuple(stored["slice_names"].tolist())
    return SliceTable(stored["owners"], numbers[:, 0], names, numbers[:, 1:]).of_rows(nodules)


def _by_features(
    rows: pd.DataFrame, stored: dict[str, Any], by_id: NDArray[np.intp]
) -> NDArray[np.int64]:
    """The nodule that most of a row's values are of, or -1. Its id counts if none has misled."""
    votes = []
    for name, values in zip(stored["names"].tolist(), stored["values"].T, strict=True):
        if name in rows:
            known = pd.Series(values).dropna().drop_duplicates(keep=False)
            now = pd.Index(pd.to_numeric(rows[name], errors="coerce"), dtype=np.float64)
            votes.append(np.append(known.index, -1)[pd.Index(known).get_indexer(now)])
    nodules = np.full(len(rows), -1)
    for row, cast in enumerate(np.transpose(votes)):
        counts = np.bincount(cast[cast >= 0])
        if counts.max(initial=0) >= SHARE_THAT_IDENTIFIES * len(cast):
            nodules[row] = counts.argmax()
    is_found = nodules >= 0
    return np.where(is_found | (nodules != by_id)[is_found].any(), nodules, by_id)
