"""Whether a study's tables show its records, and whether anybody has edited features.csv."""

import contextlib
import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nodulekit.cohort.store.records import digest
from nodulekit.cohort.store.row_index import RowIndex, stamps_of
from nodulekit.cohort.tables.csv_files import unguarded
from nodulekit.cohort.tables.files import FEATURES_FILE, RECORDS_FOLDER
from nodulekit.cohort.tables.user_tables import UserTable
from nodulekit.errors import NodulekitError
from nodulekit.features.roles import ROW_KEY
from nodulekit.storage import remove_file, when_free


class TableState:
    """A mark is set before any record changes, and goes once the tables show that change."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._sheet = folder, folder / FEATURES_FILE
        self._behind = folder / RECORDS_FOLDER / "tables-are-behind"
        self._format1_digest = folder / RECORDS_FOLDER / "features-digest"

    @property
    def are_behind(self) -> bool:
        return self._behind.exists() or not self._sheet.exists()

    @property
    def are_of_format1(self) -> bool:
        return self._format1_digest.exists()

    def untouched_index(self) -> RowIndex | None:
        """The tables' index, if they show every record and nobody seems to have touched them."""
        index = None if self._behind.exists() else RowIndex.read(self._folder)
        return index if index and index.is_untouched(self._folder) else None

    def sheet_was_edited(self) -> bool:
        """By its content. A row that was being appended when the writer was killed is no edit."""
        if not (index := RowIndex.read(self._folder)):
            found = file_digest(self._sheet)
            return bool(found) and file_digest(self._format1_digest) != digest(found.encode())
        with _reading(self._sheet):
            return not index.describes(self._sheet, _bytes_of(self._behind) or b"")
        return False

    def mark_behind(self) -> None:
        if not self._behind.exists():
            when_free(self._behind.touch)

    def announce_row(self, row: bytes) -> None:
        when_free(self._behind.write_bytes, row)

    def with_row_finished(self, sheet: UserTable) -> UserTable:
        """A spreadsheet may have saved the start of an announced row. It gets its other cells."""
        line = _bytes_of(self._behind) or b""
        index = RowIndex.read(self._folder) if line.endswith(b"\n") else None
        if not (index and {"case_id", ROW_KEY} <= sheet.columns.keys()):
            return sheet
        cells = map(unguarded, next(csv.reader([line.decode(errors="replace")])))
        whole = dict(zip([*index.text_names, *index.names], cells, strict=False))
        for row, key in enumerate(sheet.cells(ROW_KEY)):
            name = ROW_KEY if key else "case_id"
            if whole.get(name, "").startswith(sheet.columns[name][row].strip()):
                break
        else:
            return sheet
        columns = dict(sheet.columns)
        for name in filter(columns.__contains__, reversed(whole)):
            cell = columns[name][row]
            if name in index.names or whole[name].startswith(cell):
                columns[name] = [*columns[name][:row], whole[name], *columns[name][row + 1 :]]
            if cell:
                break
        short_rows = [number for number in sheet.short_rows if number != sheet.rows[row]]
        return replace(sheet, columns=columns, short_rows=short_rows)

    def mark_published(self, index: RowIndex) -> None:
        index.stamps = stamps_of(self._folder)
        index.write(self._folder)
        remove_file(self._format1_digest)
        remove_file(self._behind)


def file_digest(path: Path) -> str:
    """Empty if there is no such file."""
    return "" if (data := _bytes_of(path)) is None else digest(data)


def _bytes_of(path: Path) -> bytes | None:
    with _reading(path):
        return when_free(path.read_bytes)
    return None


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Leaves the block if there is no such file."""
    try:
        yield
    except FileNotFoundError:
        pass
    except OSError as error:
        raise NodulekitError(
            f"cannot read {path}: {error.strerror}; close it if another program has it open"
        ) from error
