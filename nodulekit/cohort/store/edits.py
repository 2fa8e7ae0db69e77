"""What was typed into a study's features.csv: shown over its records, or stored in them."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from nodulekit.cohort.store.files import StudyStore
from nodulekit.cohort.store.records import Record
from nodulekit.cohort.store.row_index import RowIndex
from nodulekit.cohort.store.sheet import Sheet
from nodulekit.cohort.tables.columns import first_few
from nodulekit.cohort.tables.files import FEATURES_FILE
from nodulekit.errors import InputError, NodulekitError


def edited_sheet(store: StudyStore) -> Sheet | None:
    return Sheet(store) if store.tables.sheet_was_edited() else None


def readable_sheet(store: StudyStore) -> Sheet | None:
    with contextlib.suppress(NodulekitError):
        return edited_sheet(store)
    return None


def fitting_sheet(store: StudyStore) -> Sheet | None:
    """Refuses one that the study cannot take in whole."""
    sheet, lacking = edited_sheet(store), set[str]()
    if sheet and ((misfit := sheet.misfit(lacking)) or lacking):
        misfit = misfit or f"the column {first_few(sorted(lacking), 3)} cannot be deleted"
        raise InputError(
            f"the study cannot take in what was typed into {store.folder / FEATURES_FILE}: "
            f"{misfit}. The file is left as it is; undo that change, or move it elsewhere."
        )
    return sheet


def with_edits(records: Iterable[Record | None], sheet: Sheet | None) -> Iterator[Record]:
    """Those that the sheet has not deleted, with what was typed. Nothing is stored."""
    for record in filter(None, records):
        if sheet:
            sheet.take_edits(record)
        if not (sheet and sheet.has_deleted(record)):
            yield record


def take_in_edits(store: StudyStore) -> int:
    """Store them, and count the cases that this deletes. Call it inside `store.locked()`."""
    if not (sheet := fitting_sheet(store)):
        return 0
    deleted = []
    for record in store.records():
        overruled = dict(record.overruled)
        if sheet.has_deleted(record):
            deleted.append(replace(record, values=None))
        elif sheet.take_edits(record):
            if record.overruled != overruled:
                store.withdraw_contact_sheet()
            store.save(record)
    if deleted:
        store.remove_for_good(deleted)
        # While the sheet stays open, such a case may be added again, and must then stay.
        if index := RowIndex.read(store.folder):
            index.disown({record.key for record in deleted})
            index.write(store.folder)
    return len(deleted)
