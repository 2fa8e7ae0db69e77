"""The files of a study folder, and how they stay whole under a kill, a full disk or two writers.

Records are plain files, and SQLite gives only the lock. Studies often lie on shared drives, where
a failed lock can damage a whole database; here it costs at most one change to one case.
"""

import contextlib
import errno
import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from nodulekit.cohort.cases import Case
from nodulekit.cohort.fingerprints import Identity
from nodulekit.cohort.store import format1
from nodulekit.cohort.store.contact_sheet import remove_contact_sheet
from nodulekit.cohort.store.records import RECORD_FORMAT, Record, case_key, digest
from nodulekit.cohort.store.settings import read_extraction, settings_differences
from nodulekit.cohort.store.sources import Source
from nodulekit.cohort.store.table_state import TableState, file_digest
from nodulekit.cohort.store.tables import FAILURES_FILE
from nodulekit.cohort.tables.columns import composed, first_few
from nodulekit.cohort.tables.files import (
    CONTACT_SHEET_FILE,
    FEATURES_FILE,
    RECORDS_FOLDER,
    SETTINGS_FILE,
    SLICES_FILE,
    write_settings,
)
from nodulekit.errors import InputError, NodulekitError, name_too_long
from nodulekit.imaging.files.masks import write_outline
from nodulekit.imaging.outline import Outline
from nodulekit.pipeline import ExtractionSettings
from nodulekit.segmentation.settings import SegmenterSettings
from nodulekit.storage import (
    DRAFT_PREFIX,
    as_document,
    atomic_path,
    read_document,
    remove_file,
    remove_stale,
    when_free,
    write_text,
)

MASK_SUFFIX = ".seg.nrrd"
SECONDS_TO_WAIT_FOR_A_WRITER = 120
_PLAIN_NAME = re.compile(r"\w(?:[\w .+()-]*[\w)])?")
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|(com|lpt)[\d¹²³])( *\..*)?", re.IGNORECASE)
_MAX_NAME_BYTES = 100
_KEPT_FILE = re.compile(r"scans/[0-9a-f-]{16,}(\.seg)?\.nrrd")
_OUR_RECORD = re.compile(r"lock|c[0-9a-f]{20}\.json")
_OUR_NAMES = (FEATURES_FILE, SLICES_FILE, FAILURES_FILE, SETTINGS_FILE, CONTACT_SHEET_FILE, "masks")


class StudyStore:
    """Reading needs no lock, as each record is replaced whole. All writing is inside `locked()`."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).resolve()
        self.masks = self.folder / "masks"
        self.records_folder = self.folder / RECORDS_FOLDER
        self.tables = TableState(self.folder)
        self._settled: ExtractionSettings | None = None
        self.owes_contact_sheet = False

    def exists(self) -> bool:
        """Other people's folders are called records too."""
        return any(map(_OUR_RECORD.fullmatch, _names_in(self.records_folder)))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """SQLite has the standard library's one portable lock that a killed writer gives up."""
        try:
            self._create()
            lock = sqlite3.connect(self.records_folder / "lock", SECONDS_TO_WAIT_FOR_A_WRITER)
            with contextlib.closing(lock):
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                yield
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "errno", None) == errno.ENAMETOOLONG:
                raise name_too_long(self.folder) from None
            raise NodulekitError(
                f"cannot write to the study {self.folder}: {error}. Wait for any other program "
                "that is writing to it, check the free space and your access, then try again."
            ) from error

    def record(self, case_id: str) -> Record | None:
        return self.read(self._record_path(case_id).name)

    def records(self) -> Iterator[Record]:
        """In no particular order."""
        return filter(None, map(self.read, list(self.record_names())))

    def record_names(self) -> Iterator[str]:
        names = _names_in(self.records_folder)
        return (name for name in names if name.startswith("c") and name.endswith(".json"))

    def read(self, name: str) -> Record | None:
        """The record in that file, if it is still there."""
        if not (path := self.records_folder / name).exists():
            return None
        record = read_document(path, "study-case", RECORD_FORMAT, _parse_record)
        if name != f"{case_key(record.case_id)}.json":
            raise InputError(
                f"{path} is a renamed, copied or damaged record of the case {record.case_id}; "
                "move it out of the study"
            )
        return record

    def save(self, record: Record, outline: Outline | Path | None = None) -> None:
        """Store the record, and with it a new outline or a copy of an outline's file."""
        self.tables.mark_behind()
        record.note_revision()
        if outline is None:
            self._write(record)
            return
        record.mask = record.mask or self.mask_name(record.case_id, must_be_free=True)
        # The record goes first and names both outlines, so that after a kill in between, the old
        # file is known to be ours, and is not taken for a correction.
        with atomic_path(self.masks / record.mask) as draft:
            if isinstance(outline, Path):
                draft.write_bytes(when_free(outline.read_bytes))
            else:
                write_outline(outline, draft, record.case_id)
                record.former_mask_digest = self.mask_digest(record)
                record.mask_digest = digest(when_free(draft.read_bytes))
            self._write(record)

    def remove(self, record: Record) -> None:
        """The outline goes first, so that after a kill none is left for a new case to take."""
        self.tables.mark_behind()
        self.withdraw_contact_sheet()
        if record.mask:
            remove_file(self.masks / record.mask)
        remove_file(self._record_path(record.case_id))

    def remove_for_good(self, records: Sequence[Record]) -> None:
        """With the scans kept for them alone, and so that their list does not add them again."""
        for record in records:
            # A case that has just failed is removed to make way for its list's new scan.
            if record.origin and not record.failure:
                write_text(self.removal_mark(record.case_id, record.source), "")
            self.remove(record)
        self.remove_unused_files(records)

    def withdraw_contact_sheet(self) -> None:
        self.owes_contact_sheet |= remove_contact_sheet(self.folder)

    def removal_mark(self, case_id: str, source: Source) -> Path:
        """An empty file, which says that the user has removed this row, whichever list has it."""
        row = ascii((case_id, sorted(source.files.items()), source.mark))
        return self.records_folder / "removed" / digest(row.encode())

    def kept_files(self, record: Record) -> dict[str, Path]:
        """The copies of the case's scan and mask that the study holds, named by their content."""
        files = record.source.files.items()
        return {name: self.folder / file for name, file in files if _KEPT_FILE.fullmatch(file)}

    def remove_unused_files(self, removed: Iterable[Record]) -> None:
        if files := {file for record in removed for file in self.kept_files(record).values()}:
            used = {file for record in self.records() for file in self.kept_files(record).values()}
            remove_stale(*files - used)

    def case(self, record: Record) -> Case:
        """The finding as a case that loads on its own scan and no other."""
        case = record.source.case(record.case_id, record.columns, self.folder)
        return replace(case, identities=(self.identity(record, case.image),))

    def identity(self, record: Record, image: Path | None) -> Identity:
        """What tells whether the scan in `image` is the finding's."""
        assert record.values
        if record.fingerprint:
            return record.fingerprint
        source = record.source
        places = (source.find("image", source.anchor), self.kept_files(record).get("image"))
        is_lost = record.corrected and self.mask_digest(record) != record.mask_digest
        return format1.StoredResults(
            source.case(record.case_id, {}, self.folder),
            self.masks / record.mask,
            self._segmenter,
            record.values.columns,
            record.values.thumbnail,
            goes_by_place=is_lost and image is not None and image in places,
        )

    def mask_digest(self, record: Record) -> str:
        """Of the outline's file as it is now; empty if there is none."""
        return file_digest(self.masks / record.mask) if record.mask else ""

    def correction(self, record: Record | None) -> str:
        """The digest of the case's outline if a person corrected it, here or in its file."""
        found = self.mask_digest(record) if record else ""
        if record and not record.corrected:
            return "" if found in (record.mask_digest, record.former_mask_digest) else found
        return found

    def outline_changed(self, record: Record) -> bool:
        """Whether the outline's file was edited after the case's numbers were computed."""
        return self.correction(record) not in ("", record.mask_digest)

    def mask_name(self, case_id: str, must_be_free: bool = False) -> str:
        """The id itself where every system can hold it, and no other id differs only in case."""
        plain = case_id + MASK_SUFFIX
        if (
            _PLAIN_NAME.fullmatch(case_id)
            and len(case_id.encode()) <= _MAX_NAME_BYTES
            and not _RESERVED_ON_WINDOWS.fullmatch(case_id)
            and self._mask_owners.setdefault(_folded(plain), case_id) == case_id
            and not (must_be_free and (self.masks / plain).exists())
        ):
            return plain
        readable = re.sub(r"[^A-Za-z0-9-]+", "_", case_id)[:40].strip("_-")
        return "_".join(filter(None, [readable, case_key(case_id)])) + MASK_SUFFIX

    def settings(self) -> ExtractionSettings | None:
        """The settings of the study's results; None while it has no result."""
        if not any(record and record.values for record in map(self.read, self.record_names())):
            return None
        if not (self.folder / SETTINGS_FILE).exists():
            raise InputError(f"{self.folder} has lost its {SETTINGS_FILE}; restore a copy of it")
        return read_extraction(self.folder / SETTINGS_FILE)

    def adopt_settings(self, settings: ExtractionSettings) -> None:
        """Refuse other settings than those of the study's results. An empty study takes any."""
        if settings is self._settled:
            return
        if (own := self.settings()) is None:
            write_settings(self.folder, settings.to_dict())
        elif found := settings_differences(own, settings):
            raise InputError(
                f"{self.folder} was made with other settings than these: {first_few(found)}. One "
                "study holds one kind of result: use another folder, or the study's settings "
                f"(`settings=` {self.folder / SETTINGS_FILE})."
            )
        else:
            self._settled = settings

    def upgrade(self) -> None:
        """Write the records of a format 1 study again, as they hold cells that were erased."""
        if self.tables.are_of_format1:
            self.withdraw_contact_sheet()
            for record in self.records():
                self._write(record)

    def remove_drafts(self) -> None:
        """Only a killed writer leaves drafts here, since every writer holds the lock."""
        for folder in (self.folder, self.masks, self.records_folder):
            for draft in folder.glob(DRAFT_PREFIX + "*"):
                with contextlib.suppress(OSError):  # One that is held goes the next time.
                    draft.unlink()

    @cached_property
    def _segmenter(self) -> SegmenterSettings:
        return read_extraction(self.folder / SETTINGS_FILE).segmenter

    @cached_property
    def _mask_owners(self) -> dict[str, str]:
        names = (name for name in _names_in(self.masks) if name.endswith(MASK_SUFFIX))
        return {_folded(name): name.removesuffix(MASK_SUFFIX) for name in names}

    def _create(self) -> None:
        if self.exists():
            return
        found = [name for name in _OUR_NAMES if (self.folder / name).exists()]
        found += [RECORDS_FOLDER for _ in self.records_folder.glob("[!.]*")]
        # Another writer may have made the study since the look above.
        if found and not self.exists():
            raise InputError(
                f"{self.folder} is not a study, yet holds {found[0]}, which a study needs for "
                "its own; choose a new or empty folder"
            )
        self.records_folder.mkdir(parents=True, exist_ok=True)

    def _record_path(self, case_id: str) -> Path:
        return self.records_folder / f"{case_key(case_id)}.json"

    def _write(self, record: Record) -> None:
        document = as_document("study-case", RECORD_FORMAT, record.to_dict())
        write_text(self._record_path(record.case_id), json.dumps(document))


def _parse_record(stored: dict[str, Any]) -> Record:
    return format1.migrated(stored) if stored["format_version"] == 1 else Record.from_dict(stored)


def _names_in(folder: Path) -> Iterator[str]:
    """One by one, so that a look at the first costs nothing in a folder of thousands."""
    absent = contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError)
    with absent, os.scandir(folder) as entries:
        yield from (entry.name for entry in entries)


def _folded(name: str) -> str:
    """Windows and macOS take two names for one file if these are equal."""
    return composed(name).casefold()
