"""A study's features.csv after a spreadsheet has saved it. Each edit is kept, or refused."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from nodulekit.cohort.store.files import StudyStore
from nodulekit.cohort.store.records import (
    NUMBERS,
    OVERRULABLE,
    Cells,
    Record,
    Values,
    case_key,
    checksum,
)
from nodulekit.cohort.store.row_index import RowIndex
from nodulekit.cohort.store.spoilt_cells import date_in, is_rounded, same_in_a_spreadsheet
from nodulekit.cohort.store.tables import FIRST_COLUMNS, RowKey, mark_cells
from nodulekit.cohort.tables.cells import ISO_DATE, day_comes_first, parse_number
from nodulekit.cohort.tables.columns import find_column, first_few, standard_cell
from nodulekit.cohort.tables.csv_files import cell_text
from nodulekit.cohort.tables.files import FEATURES_FILE
from nodulekit.cohort.tables.split_text import own_numbers
from nodulekit.cohort.tables.user_tables import read_user_table
from nodulekit.errors import NodulekitError
from nodulekit.features.names import is_feature_name
from nodulekit.features.roles import ROW_KEY, SOURCE_COLUMNS
from nodulekit.imaging.volume import Floats
from nodulekit.segmentation.measurements import NODULE_TYPES

_LONGEST_PADDED_NUMBER = 20
_SAME_SHARE = 1e-8
"""A number this near the stored one was rounded by the spreadsheet."""
_TYPED_OVER = " "
"""In a revision, the name that stands for the cells that later saves of its row have replaced."""


class Sheet:
    """The rows of features.csv, each tied to its finding and to the revision that it shows."""

    def __init__(self, store: StudyStore) -> None:
        self._store = store
        self.table = store.tables.with_row_finished(read_user_table(store.folder / FEATURES_FILE))
        self._ids = self.table.cells("case_id")
        self._keys = [RowKey.parse(cell) for cell in self.table.cells(ROW_KEY)]
        self._row_count = max((key.rows for key in self._keys), default=0)
        self._editions = {k.edition for k in self._keys if k.finding and k.rows == self._row_count}
        self._features = list(filter(is_feature_name, self.table.columns))
        self._texts = {
            name: self.table.cells(name)
            for name in self.table.columns
            if name not in ("case_id", ROW_KEY) and not is_feature_name(name)
        }
        self._row_of: dict[str, int] = {}
        for index, (key, case_id) in enumerate(zip(self._keys, self._ids, strict=True)):
            self._row_of.setdefault(key.finding or case_key(case_id), index)
        self._headings: dict[tuple[str, ...], Cells] = {}
        self._ids_in = cache(_listed_ids)

    def misfit(self, lacking: set[str]) -> str:
        """Why the study cannot take in the sheet's rows and cells; empty if it can.

        The deleted columns that the study cannot do without are added to `lacking`.
        """
        table = self.table
        if table.private_columns:
            return f"{first_few(table.private_columns)} may hold names or birth dates"
        if table.unnamed_columns or any(";" in name for name in list(self._texts)[-1:]):
            return "it has cells outside its named columns"
        if table.short_rows and self._features:
            return f"row {table.short_rows[0]} is cut short"
        causes, name_lines, rows, absent = [], set(), set(), []
        for record in self._store.records():
            name_lines.add(record.values.names if record.values else "")
            if (index := self._index(record)) is not None:
                rows.add(index)
                refused = self._refused(record, index, lacking)
                causes += [f"in row {table.rows[index]}, {cause}" for cause in refused]
            elif record.has_row and not self.has_deleted(record):
                absent.append(record)
        computed = set(",".join(name_lines).split(",")) - {""}
        if computed and (added := [name for name in self._features if name not in computed]):
            return f"the study did not compute {first_few(added, 3)}"
        # A row whose finding has left the study since is no stray.
        written = self._published or {key.finding for key in self._keys}
        rows |= {index for finding, index in self._row_of.items() if finding in written}
        strays = [str(row) for index, row in enumerate(table.rows) if index not in rows]
        if strays:
            return f"row {first_few(strays)} is added, repeated or has a changed {ROW_KEY}"
        if causes:
            return first_few(sorted(causes), 3)
        if held := sorted(record.case_id for record in absent if record.key in self._published):
            return (
                f"it lacks the row of {first_few(held)}, whose labels or corrections only the "
                "study holds (to delete such a case, also delete its file in masks/)"
            )
        if unclear := self._perhaps_deleted(absent):
            return f"it lacks {first_few(unclear)}, perhaps because it is an older copy"
        return ""

    def has_deleted(self, record: Record) -> bool:
        """A sheet that was filtered or cut short lacks rows too, and must cost nobody's work."""
        if record.key not in self._published or self._index(record) is not None:
            return False
        if not self._store.mask_digest(record):
            return True
        if record.is_typed or self._store.correction(record):
            return False
        origin = self._store.folder / record.origin
        return not record.columns.get("label") or record.case_id in self._ids_in(origin)

    def take_edits(self, record: Record) -> bool:
        """Put what was typed in the finding's row into its record. Says whether there was any."""
        if (index := self._index(record)) is None:
            return False
        shown, now = self._shown(record, index), record.editable_cells()
        typed, erased = self._edits(record, self._row(record, index, shown), shown, now)
        if not (typed or erased):
            return False
        name_of = {record.heading(name): name for name in record.columns}
        record.overruled |= {name: cell for name, cell in typed.items() if name in OVERRULABLE}
        record.set_columns({name_of.get(n, n): c for n, c in typed.items() if n not in OVERRULABLE})
        # The sheet may stay open and be saved again, and its edits must count only once.
        replaced = [_state(heading, shown.get(heading, "")) for heading in (*typed, *erased)]
        shown[_TYPED_OVER] = " ".join([*shown.get(_TYPED_OVER, "").split(), *sorted(replaced)])
        shown |= {heading: checksum(cell) for heading, cell in typed.items()}
        for heading in erased:
            del shown[heading]
            record.columns.pop(name_of.get(heading, heading), None)
        record.revisions.append(record.revision())
        return True

    def _edits(
        self, record: Record, cells: Cells, shown: Cells, now: Cells
    ) -> tuple[Cells, set[str]]:
        """The cells that were typed, and the headings that were deleted."""
        fixed = {*SOURCE_COLUMNS, *record.results} - {*OVERRULABLE}
        typed = {
            heading: self._typed_value(heading, cell, now.get(heading, ""))
            for heading, cell in cells.items()
            if heading not in fixed and not self._is_untouched(heading, cell, shown, now)
        }
        return typed, shown.keys() - {*cells, NUMBERS, _TYPED_OVER, *OVERRULABLE, *FIRST_COLUMNS}

    def _refused(self, record: Record, index: int, lacking: set[str]) -> Iterator[str]:
        assert record.values
        if self._ids[index] and not same_in_a_spreadsheet(self._ids[index], record.case_id):
            yield "the case_id was changed"
        shown, now = self._shown(record, index), record.editable_cells()
        cells = self._row(record, index, shown)
        if cells.get("nodule_type", NODULE_TYPES[0]).casefold() not in NODULE_TYPES:
            yield f"nodule_type is none of {', '.join(NODULE_TYPES)}"
        for heading, cell in cells.items():
            if ISO_DATE.fullmatch(now.get(heading, "")) and self._is_unclear_date(cell):
                yield f"{cell} may lead with the day or the month, so write it as 2024-01-31"
        yield from self._undone(record, cells, shown, now)
        # Numbers of an earlier outline are not kept, so there is nothing to compare them with.
        if shown.get(NUMBERS) != record.revisions[-1].get(NUMBERS):
            return
        names, numbers = self._differing_features(record.values, index)
        cells |= {
            name: self.table.columns[name][index] for name in numbers if name in self.table.columns
        }
        fixed = record.results | mark_cells(record) | numbers
        lacking |= {*fixed, *FIRST_COLUMNS} - {*cells, "case_id"}
        fixed |= dict.fromkeys(SOURCE_COLUMNS, "") | record.source.cells()  # Format 1 showed paths.
        if shown is not record.revisions[-1] or len(self._features) != len(names):
            for name in ("scan_quality_rule", "missing"):  # They follow other cells and rows.
                fixed.pop(name, None)
        for name in (fixed.keys() & cells.keys()) - {*OVERRULABLE}:
            cell, stored = cells[name], fixed[name]
            if not (is_rounded(cell, stored) or self._is_reformatted(cell, stored)):
                yield f"{name} comes from the scan and its outline, and cannot be typed"

    def _differing_features(self, values: Values, index: int) -> tuple[list[str], Cells]:
        """The names of all the stored features, and the cells of those that need a closer look."""
        names, cells = values.names.split(","), values.features.split(",")
        places: Iterable[int] = range(len(names))
        if names == self._features:
            with contextlib.suppress(ValueError):
                stored = own_numbers(values.features)
                is_same = abs(self._numbers[index] - stored) <= _SAME_SHARE * abs(stored)
                places = np.flatnonzero(~is_same).tolist()
        return names, {names[place]: cells[place] for place in places}

    @cached_property
    def _numbers(self) -> Floats:
        return np.column_stack([self.table.plain_numbers(name) for name in self._features])

    def _undone(self, record: Record, cells: Cells, shown: Cells, now: Cells) -> Iterator[str]:
        if replaced := shown.get(_TYPED_OVER, "").split():
            typed, erased = self._edits(record, cells, shown, now)
            for heading, cell in (typed | dict.fromkeys(erased, "")).items():
                if _state(heading, checksum(cell)) in replaced and cell != now.get(heading, ""):
                    yield f"{heading} is back to what it was, as in an older copy of the file"

    def _is_reformatted(self, cell: str, stored: str) -> bool:
        with contextlib.suppress(ValueError):
            if is_rounded(repr(parse_number(cell, self.table.mark)).removesuffix(".0"), stored):
                return True
        return same_in_a_spreadsheet(cell, stored)

    def _index(self, record: Record) -> int | None:
        by_id = self._row_of.get(case_key(record.case_id))
        by_id = by_id if by_id is None or not self._keys[by_id].finding else None
        return self._row_of.get(record.key, by_id) if record.values else None

    def _shown(self, record: Record, index: int) -> Cells:
        number = self._keys[index].revision
        return record.revisions[number - 1 if number <= len(record.revisions) else -1]

    def _row(self, record: Record, index: int, shown: Cells) -> Cells:
        """Under the study's spelling of each heading, such as review for REVIEW."""
        assert record.values
        ours = tuple({**shown, **record.own_cells(private=True), **record.values.columns})
        if ours not in self._headings:
            self._headings[ours] = {name: find_column(name, ours) for name in self._texts}
        return {own: self._texts[name][index] for name, own in self._headings[ours].items()}

    @cached_property
    def _published(self) -> frozenset[str]:
        """The rows that the sheet was written with, if it is the one that was last written."""
        if not (index := RowIndex.read(self._store.folder)):
            return frozenset()
        # The first row always has the newest edition, unless the sheet was pasted together.
        keys = index.keys
        of_first = {key.edition for key in self._keys if [key.finding] == keys[:1]}
        is_last_written = self._editions and self._editions | of_first == {index.edition}
        return frozenset(keys if is_last_written else ())

    def _perhaps_deleted(self, absent: list[Record]) -> list[str]:
        """Of the findings that the sheet lacks, those that may not be newer than the sheet."""
        keys = {key for key in self._keys if key.finding}
        if self._published:
            return []
        if keys and self._row_count == len(keys) and len(self._editions) == 1:
            return []
        if keys and not any(key.rows for key in keys):  # Format 1 did not count its rows.
            absent = [] if self._store.tables.are_behind else [r for r in absent if not r.token]
        return sorted(record.case_id for record in absent)

    def _is_untouched(self, heading: str, cell: str, shown: Cells, now: Cells) -> bool:
        before, current = shown.get(heading, ""), now.get(heading, "")
        if checksum(cell) == before:
            return True
        if checksum(current) != before:
            padded = map(cell.zfill, range(_LONGEST_PADDED_NUMBER)) if cell.isdigit() else ()
            dates = filter(None, [date_in(cell, True), date_in(cell, False)])
            return before in map(checksum, [self._typed_value(heading, cell, ""), *padded, *dates])
        if ISO_DATE.fullmatch(current) and (date := self._date(cell)):
            return date == current
        return same_in_a_spreadsheet(cell, current) or standard_cell(heading, cell) == current

    def _typed_value(self, heading: str, cell: str, before: str) -> str:
        """Words and dates that make no sense are kept as typed, and refused only when used."""
        if (heading == "scan_date" or ISO_DATE.fullmatch(before)) and (date := self._date(cell)):
            return date
        if "," in cell and self.table.mark == ",":
            with contextlib.suppress(ValueError):
                cell = cell_text(parse_number(cell, ","))
        return cell.casefold() if heading == "nodule_type" else standard_cell(heading, cell)

    def _date(self, cell: str) -> str:
        is_ambiguous = date_in(cell, True) != date_in(cell, False)
        return date_in(cell, self._day_first if is_ambiguous else True)

    def _is_unclear_date(self, cell: str) -> bool:
        return not self._date(cell) and bool(date_in(cell, True) or date_in(cell, False))

    @cached_property
    def _day_first(self) -> bool | None:
        """The order in which the sheet's dates make sense, or else in which most are unchanged."""
        known = day_comes_first([cell for cells in self._texts.values() for cell in cells])
        if known is not None:
            return known
        votes = Counter[bool]()
        for record in self._store.records():
            if (index := self._index(record)) is not None:
                shown = self._shown(record, index)
                for heading, cell in self._row(record, index, shown).items():
                    dates = {order: checksum(date_in(cell, order)) for order in (True, False)}
                    votes.update(o for o, date in dates.items() if date == shown.get(heading))
        return None if votes[True] == votes[False] else votes[True] > votes[False]


def _state(heading: str, cell_checksum: str) -> str:
    return checksum(f"{heading}={cell_checksum}")


def _listed_ids(case_list: Path) -> set[str]:
    with contextlib.suppress(NodulekitError):
        return set(read_user_table(case_list).cells("case_id"))
    return set()
