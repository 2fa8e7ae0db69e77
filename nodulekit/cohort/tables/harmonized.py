"""The way back from harmonized output to the raw values.

Harmonizing a whole table and then cross-validating leaks, so training refits in each fold. For
that, the output keeps a copy of the raw values, and every row has that copy's
digest. It has no path, as the table is passed on; the copy is looked for near the table.
"""

import contextlib
import itertools
import json
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.feature_tables import AnyTable, TableSource, as_source, read_feature_table
from nodulekit.cohort.tables.columns import first_few, id_key
from nodulekit.cohort.tables.csv_files import cell_text
from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable, SliceTable
from nodulekit.harmonization.harmonizer import MARK_COLUMN, is_harmonized
from nodulekit.harmonization.protocols import level_codes
from nodulekit.harmonization.settings import HarmonizationSettings
from nodulekit.parallel.resume import fingerprint
from nodulekit.storage import as_document, atomic_path, parse_document

RAW_FILE = "raw_values.npz"
KIND, FORMAT_VERSION = "raw-values", 2
SEPARATOR = " | "
MAPPED_COLUMN = "mapped_with"
_DAMAGED = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile)

Raw = tuple[FeatureTable, HarmonizationSettings]


def read_training_table(source: TableSource) -> tuple[FeatureTable, HarmonizationSettings | None]:
    """The table with raw values, and the settings that it had been harmonized with, if any."""
    table, settings = raw_table(read_feature_table(source), [Path(path) for path in source.paths])
    _refuse_two_spellings_of_a_patient(table)
    if settings and source.features and (slices := table.slices):
        names = tuple(name for name in table.names if name in slices.names)
        chosen = replace(slices, names=names, values=slices.matrix(names)) if names else None
        table = replace(table, slices=chosen)
    return table, settings


def as_raw_table(table: AnyTable) -> tuple[FeatureTable, HarmonizationSettings | None]:
    if isinstance(table, FeatureTable):
        return raw_table(table)
    return read_training_table(as_source(table))


def raw_table(
    table: FeatureTable, near: Sequence[Path] = ()
) -> tuple[FeatureTable, HarmonizationSettings | None]:
    """The same rows and columns with raw values and slices. A raw table is returned as it is.

    The copy is looked for near the table's source and the paths `near`.
    """
    if not is_harmonized(table):
        return table, None
    marks = table.cells(MARK_COLUMN)
    values, parts, settings = table.values.copy(), [], set()
    columns = {name: cells.astype(object) for name, cells in table.columns.items()}
    columns.pop(MARK_COLUMN, None)
    for mark in np.unique(marks[marks != ""]).tolist() or [""]:
        rows = np.flatnonzero(marks == mark)
        raw, used = _find_raw(mark, [*near, Path(table.source)], table.source)
        raw = _same_cases(raw, table.rows(rows))
        shared = [name for name in table.names if name in raw.names]
        values[rows[:, None], [table.names.index(name) for name in shared]] = raw.matrix(shared)
        # A harmonized feature that is not chosen now may still serve as the size baseline.
        for name in columns.keys() & raw.names:
            columns[name][rows] = [cell_text(value) for value in raw.numbers(name)]
        parts.append((rows, raw))
        settings.add(used)
    extractions = [raw.extraction for _, raw in parts]
    if "" in marks:
        extractions.append(table.extraction)
    if len(settings) > 1 or any(each != extractions[0] for each in extractions):
        raise InputError(
            f"{table.source} mixes rows that were extracted or harmonized with different "
            "settings; give the raw tables, with `batch=`"
        )
    restored = replace(
        table,
        columns=columns,
        values=values,
        slices=None if "" in marks else _joined_slices(parts),
        extraction=extractions[0],
        harmonized_with=None,
    )
    return restored, settings.pop()


def table_to_score(
    table: FeatureTable, near: Sequence[Path], model_batch: Sequence[str]
) -> FeatureTable:
    """The values for a model that itself harmonizes over `model_batch`: as a rule the raw ones.

    Rows that were mapped onto a reference stay mapped, since they stand for that protocol's raw
    values. In ComBat's other modes labels may have shaped them, which would flatter a validation.
    """
    raw, used = raw_table(table, near)
    if used is None or used.mode not in (None, "collective") or set(used.batch) & set(model_batch):
        return raw
    if set(used.batch) != set(dict(used.reference)):
        return raw
    onto = " and ".join(f"{column} {name}" for column, name in used.reference)
    how = f"mapped onto {onto} by {used.method_name}, from the scans themselves and without labels"
    if np.allclose(table.values, raw.values, rtol=1e-9, atol=0, equal_nan=True):
        how = f"compared with {onto} by {used.method_name}, and left as they were"
    raw = raw.with_columns({MAPPED_COLUMN: np.where(table.cells(MARK_COLUMN) == "", "", how)})
    # Slices are not mapped, so a network must not score them as if they were.
    return replace(raw, values=table.values, slices=None)


def mapping_notes(table: FeatureTable) -> list[str]:
    """Of a table from `table_to_score`."""
    ways = sorted(set(table.cells(MAPPED_COLUMN).tolist()) - {""})
    return [f"Before scoring, the features were {how}." for how in ways]


def keep_raw_values(
    harmonized: FeatureTable, raw: FeatureTable, settings: HarmonizationSettings, folder: Path
) -> FeatureTable:
    """Save the raw values in `folder`, and return the table with their digest in each row."""
    content = {"settings": settings.to_dict(), "extraction": raw.extraction}
    arrays: dict[str, Any] = {
        "header": np.array(json.dumps(as_document(KIND, FORMAT_VERSION, content))),
        "case_ids": raw.case_ids,
        "names": np.array(raw.names),
        "values": raw.values,
    }
    if raw.slices:
        arrays |= {f"slice_{name}": np.asarray(part) for name, part in vars(raw.slices).items()}
    digest = fingerprint(arrays)
    with atomic_path(folder / RAW_FILE) as draft:
        np.savez(draft, digest=np.array(digest), **arrays)
    marks = np.char.add(harmonized.column(MARK_COLUMN), SEPARATOR + digest)
    return replace(harmonized.with_columns({MARK_COLUMN: marks}), source=str(folder.resolve()))


def with_raw_paths(table: FeatureTable, near: Sequence[Path]) -> FeatureTable:
    """For a temporary copy, which lies far from its raw values and is never passed on."""
    if MARK_COLUMN not in table.columns:
        return table
    marks, index = np.unique(table.columns[MARK_COLUMN], return_inverse=True)
    placed = []
    for mark in marks.tolist():
        path = _raw_path(mark, near)
        placed.append(SEPARATOR.join([*mark.split(SEPARATOR)[:2], str(path)]) if path else mark)
    return table.with_columns({MARK_COLUMN: np.array(placed)[index]})


def _refuse_two_spellings_of_a_patient(table: FeatureTable) -> None:
    first: dict[str, str] = {}
    ids = sorted(set(table.cells("patient_id").tolist()) - {""})
    pairs = [f"{other} and {i}" for i in ids if (other := first.setdefault(id_key(i), i)) != i]
    if pairs:
        raise InputError(
            f"{table.source} has patient ids that differ only in letter case or leading zeros "
            f"({first_few(pairs, 3)}), so one patient could end up on both sides of a split; "
            "if this is one patient, use one spelling; if not, give them clearly different ids"
        )


def _raw_path(mark: str, near: Sequence[Path]) -> Path | None:
    """The copy with the mark's digest: beside one of `near`, or in a folder that is beside it.

    A mark of release 0.1.0 also says where the copy was written.
    """
    _, digest, written_to = [*mark.split(SEPARATOR, 2), "", ""][:3]
    folders = [path if path.is_dir() else path.parent for path in near]
    below = (path for folder in folders for path in folder.glob(f"*/{RAW_FILE}"))
    for path in itertools.chain((each / RAW_FILE for each in folders), [Path(written_to)], below):
        if path.name == RAW_FILE:
            with (
                contextlib.suppress(*_DAMAGED),
                path.open("rb") as file,
                np.load(file, allow_pickle=False) as stored,
            ):
                if str(stored["digest"]) == digest:
                    return path.absolute()
    return None


def _find_raw(mark: str, near: Sequence[Path], source: str) -> Raw:
    if (path := _raw_path(mark, near)) and (raw := _read_raw(path)):
        return raw
    raise InputError(
        f"{source} is harmonized, and its raw values cannot be found. Training on "
        f"harmonized values would leak between folds. Put that run's {RAW_FILE} beside the "
        "table, or give the raw table with `batch=`."
    )


def _read_raw(path: Path) -> Raw | None:
    """None unless the file is whole."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        header = json.loads(str(arrays["header"]))
    except _DAMAGED:
        return None

    def parse(document: dict[str, Any]) -> Raw:
        slices = None
        if "slice_owner" in arrays:
            names = tuple(arrays["slice_names"].tolist())
            owner, positions = arrays["slice_owner"], arrays["slice_position_mm"]
            slices = SliceTable(owner, positions, names, arrays["slice_values"])
        names, cases = tuple(arrays["names"].tolist()), {"case_id": arrays["case_ids"]}
        table = FeatureTable(cases, names, arrays["values"], slices, document["extraction"])
        return table, HarmonizationSettings.from_dict(document["settings"])

    return parse_document(header, KIND, FORMAT_VERSION, parse, path)


def _same_cases(raw: FeatureTable, table: FeatureTable) -> FeatureTable:
    rows = level_codes(table.case_ids, raw.case_ids.tolist())
    if (rows < 0).any():
        raise InputError(
            f"{table.source} is harmonized, and its raw values lack the case "
            f"{first_few(table.case_ids[rows < 0].tolist())}. Restore the case ids, or give the "
            "raw table with `batch=`."
        )
    return raw.rows(rows)


def _joined_slices(parts: Sequence[tuple[Any, FeatureTable]]) -> SliceTable | None:
    tables = [raw.slices for _, raw in parts if raw.slices]
    if len(tables) < len(parts) or len({each.names for each in tables}) > 1:
        return None
    owner = np.concatenate(
        [rows[each.owner] for (rows, _), each in zip(parts, tables, strict=True)]
    )
    order = np.argsort(owner, kind="stable")
    positions = np.concatenate([each.position_mm for each in tables])
    values = np.concatenate([each.values for each in tables])
    return SliceTable(owner[order], positions[order], tables[0].names, values[order])
