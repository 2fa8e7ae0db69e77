"""A study's tables, made from its records one at a time: as files, or as a `FeatureTable`."""

import itertools
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nodulekit.cohort.store.records import (
    FIRST_ADDED,
    Cells,
    Record,
    case_key,
    digest,
    public_names,
)
from nodulekit.cohort.store.row_index import HEADER, RowIndex
from nodulekit.cohort.tables.csv_files import csv_line, write_rows
from nodulekit.cohort.tables.files import (
    FEATURES_FILE,
    RECORDS_FOLDER,
    SLICES_FILE,
    text_and_numbers,
)
from nodulekit.cohort.tables.split_text import own_numbers
from nodulekit.cohort.tables.user_tables import UserTable
from nodulekit.errors import InputError
from nodulekit.features.roles import ID_COLUMNS, ROW_KEY, SLICE_POSITION, SOURCE_COLUMNS
from nodulekit.features.table import FeatureTable, SliceTable
from nodulekit.imaging.volume import Floats
from nodulekit.storage import atomic_path

FAILURES_FILE = "failures.csv"
# Always there, so that they can be typed in.
FIRST_COLUMNS = (*ID_COLUMNS[:2], "label")
_RECORDS_AT_ONCE = 100


class RowKey(NamedTuple):
    """The study_row cell: the finding, its revision, and which table of how many rows it is in.

    So a deleted row can be told from one that was added while a spreadsheet had the file open.
    After rows were appended, the edition with the most rows is the sheet's.
    """

    finding: str = ""
    revision: int = sys.maxsize
    edition: str = ""
    rows: int = 0

    @classmethod
    def parse(cls, cell: str) -> "RowKey":
        parts = re.fullmatch(r"(\w+)-([1-9][0-9]{0,8})-(\w+)(?:-([0-9]{1,9}))?", cell)
        return cls(parts[1], int(parts[2]), parts[3], int(parts[4] or 0)) if parts else cls()


def edition_of(keys: Iterable[str]) -> str:
    """Of the rows alone, so that an open sheet stays the latest while no row comes or goes."""
    return digest(ascii(sorted(keys)).encode())[:6]


class TableLayout:
    """The rows and columns of the tables, found without holding any record's numbers.

    A `private` layout is never written, and also has the columns that nobody has named.
    """

    def __init__(self, records: Iterable[Record], private: bool = False) -> None:
        self.keys: list[str] = []
        self.flags: dict[str, int] = {}
        """For each flagged case, how many reasons there are to look at its outline."""
        self.is_synthetic, self.next_position = False, FIRST_ADDED
        rows, failures = [], []
        headings: dict[Any, tuple[str, int, str]] = {}
        for record in records:
            place = record.place
            self.next_position = max(self.next_position, record.position + 1)
            if record.failure:
                failures.append((place, record.failure))
            if record.has_row and (values := record.values):
                rows.append(place)
                self.keys.append(record.key)
                self.is_synthetic |= record.columns.get("synthetic") == "yes"
                if reasons := record.reasons:
                    self.flags[record.case_id] = len(reasons)
                own = tuple(record.own_cells(private))
                heading = (own, tuple(mark_cells(record)), tuple(values.columns))
                key = (*heading, values.names, values.slice_names)
                headings[key] = min(headings.get(key, place), place)
        self.case_ids = [place[2] for place in sorted(rows)]
        self.failures = [(place[2], failure) for place, failure in sorted(failures)]
        ordered = sorted(headings, key=headings.__getitem__)
        used_sources = {name for heading in ordered for name in heading[1]}
        self.text_names = _union(
            [
                FIRST_COLUMNS,
                *(heading[0] for heading in ordered),
                filter(used_sources.__contains__, SOURCE_COLUMNS),
                *(heading[2] for heading in ordered),
                [ROW_KEY],
            ]
        )
        self.names = _union(heading[3].split(",") for heading in ordered)
        self.slice_names = _union(heading[4].split(",") for heading in ordered)
        self.edition = edition_of(self.keys)

    def write(
        self, folder: Path, record_of: Callable[[str], Record], before_replacing: Callable[[], None]
    ) -> RowIndex:
        public = [(case_id, failure.public_cause) for case_id, failure in self.failures]
        whole = [(case_id, failure.cause) for case_id, failure in self.failures]
        write_rows(folder / FAILURES_FILE, ["case_id", "cause"], public)
        write_rows(folder / RECORDS_FOLDER / FAILURES_FILE, ["case_id", "cause"], whole)
        names, failed = self.names, [case_key(case_id) for case_id, _ in self.failures]
        index = RowIndex(
            self.edition, self.text_names, names, self.slice_names, failed, self.next_position
        )
        headers = [*self.text_names, *names], ["case_id", SLICE_POSITION, *self.slice_names]
        rows = ((r.key, lines_of(r, index, len(self.keys))) for r in map(record_of, self.case_ids))
        header = HEADER, (_encoded([csv_line(headers[0])]), _encoded([csv_line(headers[1])]))
        # features.csv is replaced first, so that both stay as they are while Excel holds it.
        with (
            atomic_path(folder / SLICES_FILE) as slices_draft,
            slices_draft.open("wb") as slices_file,
            atomic_path(folder / FEATURES_FILE) as draft,
            draft.open("wb") as file,
        ):
            for key, (row, slices) in itertools.chain([header], rows):
                file.write(row)
                slices_file.write(slices)
                index.note(key, row, slices)
            before_replacing()
        return index


def fits(record: Record, index: RowIndex) -> bool:
    """Whether the record has a row and no failure, and the tables have all its columns."""
    values = record.values
    return (
        values is not None
        and record.failure is None
        and set(_text_cells(record)) <= set(index.text_names)
        and set(values.names.split(",")) <= set(index.names)
        and set(values.slice_names.split(",")) <= {"", *index.slice_names}
    )


def lines_of(record: Record, index: RowIndex, row_count: int) -> tuple[bytes, bytes]:
    """Its row of features.csv, and its rows of slices.csv."""
    values = record.values
    assert values
    cells = _with_gaps_explained(_text_cells(record), values.names, len(index.names))
    key = RowKey(record.key, len(record.revisions), index.edition, row_count)
    cells[ROW_KEY] = "-".join(map(str, key))
    text = csv_line([cells.get(name, "") for name in index.text_names])
    row = f"{text},{_arranged(values.features, values.names, ','.join(index.names))}"
    case_id, own = csv_line([record.case_id]), f"{SLICE_POSITION},{values.slice_names}"
    wanted = ",".join([SLICE_POSITION, *index.slice_names])
    slices = [f"{case_id},{_arranged(each, own, wanted)}" for each in values.slices]
    return _encoded([row]), _encoded(slices)


def _encoded(lines: Sequence[str]) -> bytes:
    return "\n".join([*lines, ""]).encode(errors="backslashreplace")


def _with_gaps_explained(cells: Cells, names: str, feature_count: int) -> Cells:
    """A row's cells, with the reason if its `names` lack features that other rows have."""
    if (lacking := feature_count - names.count(",") - 1) <= 0:
        return cells
    reason = f"{lacking} features: the case is from another release; extract the study again"
    return cells | {"missing": "; ".join(filter(None, [cells.get("missing"), reason]))}


def table_of_records(
    records: Iterable[Record], source: str, features: Sequence[str]
) -> FeatureTable:
    """The rows that `TableLayout.write` writes. `features` names other columns to take as such."""
    rows: dict[str, _Row] = {}
    shown: set[str] = set()

    def noted() -> Iterator[Record]:
        unread = iter(records)
        while batch := list(itertools.islice(unread, _RECORDS_AT_ONCE)):
            with_row = [record for record in batch if record.has_row]
            rows.update(_rows_of(with_row, source))
            shown.update(name for record in with_row for name in record.named)
            yield from batch

    layout = TableLayout(noted(), private=True)
    ordered = [rows[case_id] for case_id in layout.case_ids]
    texts = [_with_gaps_explained(row.cells, row.names, len(layout.names)) for row in ordered]
    cells = {name: [text.get(name, "") for text in texts] for name in layout.text_names}
    # Ids are as they were stored, and no rule for mending typed ones may touch them.
    ids = {name: np.array(cells.pop(name), dtype=np.str_) for name in ID_COLUMNS if name in cells}
    typed = UserTable(source, dict(cells), list(map(repr, layout.case_ids)), ",")
    columns, named, numbers = text_and_numbers(typed, features)
    values = _stacked([(row.names, row.features) for row in ordered], layout.names)
    slice_names = [SLICE_POSITION, *layout.slice_names]
    slices = _stacked([(row.slice_names, row.slices) for row in ordered], slice_names)
    owner = np.repeat(np.arange(len(ordered)), [len(row.slices) for row in ordered])
    return FeatureTable(
        {**ids, **columns},
        (*named, *layout.names),
        np.hstack([numbers, values]) if named else values,
        SliceTable(owner, slices[:, 0], tuple(slice_names[1:]), slices[:, 1:])
        if len(owner)
        else None,
        named=tuple(sorted(shown.intersection(columns))),
    )


@dataclass(frozen=True, eq=False)
class _Row:
    cells: Cells
    names: str
    features: Floats
    slice_names: str
    slices: Floats


def _rows_of(records: Sequence[Record], source: str) -> dict[str, _Row]:
    """The numbers of many records are read much faster together."""
    stored = [(record, values) for record in records if (values := record.values)]
    try:
        lines = (line for _, values in stored for line in (values.features, *values.slices))
        numbers = own_numbers("\n".join(lines))
    except ValueError as error:
        if len(records) > 1:
            return {i: row for each in records for i, row in _rows_of([each], source).items()}
        raise InputError(
            f"{source}: the record {case_key(records[0].case_id)}.json of {records[0].case_id} is "
            f"damaged ({error}); restore a copy or make it again"
        ) from error
    rows = {}
    for record, values in stored:
        # Interned, so that the long line of names is held once, and not once a case.
        names, slice_names = map(
            sys.intern, (values.names, f"{SLICE_POSITION},{values.slice_names}")
        )
        count, shape = names.count(",") + 1, (len(values.slices), slice_names.count(",") + 1)
        features, slices, numbers = np.split(numbers, [count, count + math.prod(shape)])
        cells = _text_cells(record, private=True)
        rows[record.case_id] = _Row(
            cells, names, features[None], slice_names, slices.reshape(shape)
        )
    return rows


def _stacked(parts: Sequence[tuple[str, Floats]], wanted: Sequence[str]) -> Floats:
    """Each part under the wanted names, with NaN for those that it lacks."""
    place_of = {name: place for place, name in enumerate(wanted)}
    places_of = cache(lambda names: np.array([place_of[name] for name in names.split(",")]))
    stacked, start = np.full((sum(len(part) for _, part in parts), len(wanted)), np.nan), 0
    for names, part in parts:
        if len(part):
            stacked[start : start + len(part), places_of(names)] = part
            start += len(part)
    return stacked


def mark_cells(record: Record) -> Cells:
    """Where the nodule is, without the paths."""
    cells = record.source.cells()
    return {name: cells[name] for name in public_names((*cells,))}


def _text_cells(record: Record, private: bool = False) -> Cells:
    ours = mark_cells(record) | {"case_id": record.case_id} | record.results
    return record.own_cells(private) | ours


def _arranged(numbers: str, names: str, wanted: str) -> str:
    if names == wanted:
        return numbers
    number_of = dict(zip(names.split(","), numbers.split(","), strict=False))
    return ",".join(number_of.get(name, "") for name in wanted.split(","))


def _union(groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for group in groups for name in group if name))
