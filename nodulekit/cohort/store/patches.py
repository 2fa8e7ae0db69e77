"""One change shown in a study's tables, without reading any other case's record.

A new row is appended in place, which costs the same in a study of any size. It is the one write
that is not whole or nothing, so the row is announced first: after a kill, its start at the end of
features.csv is known to be ours, and the next change writes the tables anew.
"""

import contextlib
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, Literal

from nodulekit.cohort.store.files import StudyStore
from nodulekit.cohort.store.records import Record, case_key
from nodulekit.cohort.store.row_index import HEADER, TABLES, Part, RowIndex, stamps_of
from nodulekit.cohort.store.tables import edition_of, fits, lines_of
from nodulekit.errors import NodulekitError
from nodulekit.storage import atomic_path, when_free

_BYTES_COPIED_AT_ONCE = 2**20


def patch_tables(store: StudyStore, index: RowIndex, records: Sequence[Record]) -> bool:
    """False if the tables must be written anew. Call it inside `store.locked()`."""
    if not all(
        fits(each, index) and case_key(each.case_id) not in index.failed for each in records
    ):
        return False
    try:
        if all(record.key in index.rows for record in records):
            _replace_rows(store, index, records)
        elif len(records) > 1 or not _append_row(store, index, records[0]):
            return False
        store.tables.mark_published(index)
    except (OSError, NodulekitError):  # Writing them anew meets the same fault, and reports it.
        return False
    return True


def _append_row(store: StudyStore, index: RowIndex, record: Record) -> bool:
    """The first row also gets the new edition. Otherwise a sheet from which the new row was
    deleted would look like one that was opened before it came.
    """
    count, first = len(index.rows) - 1, index.keys[0]
    edition = edition_of([*index.keys, record.key])
    old, new = f"-{index.edition}-{count},".encode(), f"-{edition}-{count + 1},".encode()
    has_old_row = case_key(record.case_id) in "".join(index.rows)  # Its record was deleted by hand.
    if len(old) != len(new) or record.position != index.next_position or has_old_row:
        return False
    index.edition, index.next_position = edition, record.position + 1
    lines = lines_of(record, index, count + 1)
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(_opened(store.folder / n, "r+b")) for n in TABLES]
        _require_untouched(store, index)
        files[0].seek(start := index.part(HEADER, 0).size)
        before, found, after = files[0].read(index.part(first, 0).size).rpartition(old)
        if not found:
            return False
        store.tables.announce_row(lines[0])
        _append_whole(files, lines)
        files[0].seek(start + len(before))
        files[0].write(new)
    index.note_parts(first, Part.of(before + new + after), index.part(first, 1))
    index.note(record.key, *lines)
    return True


def _append_whole(files: Sequence[BinaryIO], lines: Sequence[bytes]) -> None:
    sizes = [file.seek(0, os.SEEK_END) for file in files]
    try:
        for file, line in zip(files, lines, strict=True):
            if file.write(line) != len(line):
                raise OSError("the disk is full")
    except OSError:
        for file, size in zip(files, sizes, strict=True):
            file.truncate(size)
        raise


def _replace_rows(store: StudyStore, index: RowIndex, records: Sequence[Record]) -> None:
    lines = {record.key: lines_of(record, index, len(index.rows) - 1) for record in records}
    for table, name in enumerate(TABLES):
        new = {key: each[table] for key, each in lines.items()}
        if any(Part.of(line) != index.part(key, table) for key, line in new.items()):
            with atomic_path(store.folder / name) as draft, draft.open("wb") as target:
                with _opened(store.folder / name, "rb") as source:
                    _copy_with(new, index, table, source, target)
                _require_untouched(store, index)
            index.stamps = stamps_of(store.folder)
    for key, each in lines.items():
        index.note(key, *each)


def _copy_with(
    new: Mapping[str, bytes], index: RowIndex, table: int, source: BinaryIO, target: BinaryIO
) -> None:
    for is_new, keys in itertools.groupby(index.rows, new.__contains__):
        if is_new:
            for key in keys:
                if Part.of(source.read(index.part(key, table).size)) != index.part(key, table):
                    raise NodulekitError("the row was edited")
                target.write(new[key])
        else:
            size = sum(index.part(key, table).size for key in keys)
            for done in range(0, size, _BYTES_COPIED_AT_ONCE):
                target.write(source.read(min(size - done, _BYTES_COPIED_AT_ONCE)))


def _opened(path: Path, mode: Literal["rb", "r+b"]) -> BinaryIO:
    """Writing is unbuffered, so that a row is one write."""
    return when_free(lambda: path.open("rb") if mode == "rb" else path.open(mode, buffering=0))


def _require_untouched(store: StudyStore, index: RowIndex) -> None:
    if not index.is_untouched(store.folder):
        raise NodulekitError("the table was saved just now")
