"""A regular table's text, split by numpy. A cell becomes a string only when it is asked for.

The cells are those that the csv module gives. A text in which the two might differ, or whose rows
need a message, is left to that module.

No library that Slicer bundles is as fast. On 7,000 rows of 107 features, `numpy.loadtxt` takes
twice as long for the numbers alone, and the csv module with `float` six times as long.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.cohort.tables.decimals import UNREAD, Decimals, Places, read_decimals
from nodulekit.imaging.volume import Floats

# Small enough for the processor's cache, and large enough for numpy's overhead not to count.
_CHARACTERS_AT_ONCE = 150_000
_LONGEST_ROW = 500_000
_QUOTE, _RETURN, _NEWLINE = b'"\r\n'


@dataclass(frozen=True, eq=False)
class _Cells:
    """Cell n lies between the places `edges[n]` and `edges[n + 1]` of the text."""

    text: str
    edges: NDArray[np.int32]
    decimals: Decimals

    def string(self, which: int) -> str:
        return _unquoted(self.text[self.edges[which] + 1 : self.edges[which + 1]])

    def strings(self, which: Places) -> list[str]:
        text, starts, ends = self.text, self.edges[which] + 1, self.edges[which + 1]
        cells = [text[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        joined = "\n".join(["", *cells])
        return list(map(_unquoted, cells)) if '"' in joined or "\n " in joined else cells


@dataclass(frozen=True, eq=False)
class SplitColumn(Sequence[str]):
    _cells: _Cells
    _firsts: Places
    _place: int

    def __len__(self) -> int:
        return len(self._firsts)

    def __getitem__(self, rows: Any) -> Any:
        which = self._firsts[rows] + self._place
        return self._cells.strings(which) if which.ndim else self._cells.string(which)

    def __iter__(self) -> Iterator[str]:
        # Many callers stop after a few cells.
        parts = itertools.starmap(slice, itertools.pairwise([0, 24, 200, 1000, None]))
        return itertools.chain.from_iterable(map(self.__getitem__, parts))

    def numbers(self, mark: str) -> tuple[Floats, Places]:
        """The plain numbers with this decimal mark, and the rows that hold anything else."""
        which, decimals = self._firsts + self._place, self._cells.decimals
        marks = decimals.marks[which]
        return decimals.values[which], np.flatnonzero((marks != 0) & (marks != ord(mark or "\0")))

    def spells_a_number_twice(self, values: Floats) -> bool:
        """Such as 2 and 2.0, in a column whose `values` repeat as those of categories do."""
        order = np.argsort(values)
        which, edges = self._firsts[order] + self._place, self._cells.edges
        is_repeat = np.diff(values[order]) == 0
        forms = 2 * (edges[which + 1] - edges[which]) + np.signbit(values[order])
        is_few = np.count_nonzero(~is_repeat & ~np.isnan(values[order[1:]])) < len(values) / 2
        return bool(is_few and np.diff(forms)[is_repeat].any())


def split_columns(
    text: str, separator: str, header_row: int, width: int
) -> tuple[list[int], list[Sequence[str]]] | None:
    """The numbers of the filled rows below the header, and their columns, if each has `width`."""
    if not (found := _split(text, separator)):
        return None
    cells, lasts, counts = found
    firsts = np.concatenate([[0], lasts[:-1] + 1])
    is_kept = (counts == width) & (np.arange(len(counts)) >= header_row)
    led = cells.strings(firsts)
    for row in range(header_row, len(counts)):
        if not (is_kept[row] and led[row].strip()):
            is_filled = "".join(cells.strings(np.arange(firsts[row], lasts[row] + 1))).strip()
            if is_filled and not is_kept[row]:
                return None
            is_kept[row] = bool(is_filled)
    firsts = firsts[is_kept]
    rows = (np.flatnonzero(is_kept) + 1).tolist()
    return rows, [SplitColumn(cells, firsts, place) for place in range(width)]


def own_numbers(text: str) -> Floats:
    """Of lines that `number_line` wrote, in one row. Raises ValueError for a cell that is none."""
    if not (found := _split(text + "\n", ",")):
        raise ValueError("its numbers are damaged")
    cells = found[0]
    unread = np.flatnonzero(cells.decimals.marks == UNREAD)
    cells.decimals.values[unread] = list(map(float, cells.strings(unread)))
    return cells.decimals.values


def _split(text: str, separator: str) -> tuple[_Cells, Places, Places] | None:
    """All cells, and for each row its last cell and how many it has."""
    # These grow in place, where a list of arrays would need the memory twice.
    edges, values, marks = bytearray(np.int32(-1).tobytes()), bytearray(), bytearray()
    lasts, returns = [], []
    for start, part in _whole_rows(text):
        codes = np.frombuffer(part.encode("ascii", "replace"), np.uint8)
        signs = np.flatnonzero(codes - np.uint8(ord("0")) > 9)
        found = codes[signs]
        is_end = (found == ord(separator)) | (found == _NEWLINE) | (found == _RETURN)
        if '"' in part:
            if not _is_well_quoted(codes, signs[found == _QUOTE], separator):
                return None
            is_end &= ~np.logical_xor.accumulate(found == _QUOTE)
        ends, inner = signs[np.flatnonzero(is_end)], np.flatnonzero(~is_end)
        endings = codes[ends]
        is_lone_return = codes[ends[endings == _RETURN] + 1] != _NEWLINE
        last = np.flatnonzero(endings == _NEWLINE)
        if is_lone_return.any() or np.diff(ends[last], prepend=0).max() >= _LONGEST_ROW:
            return None
        lasts.append(last + len(marks))
        # Between a return and its newline lies an empty cell, which is none of the row's.
        returns.append(codes[ends[last] - 1] == _RETURN)
        decimals = read_decimals(codes, ends, signs[inner], inner - np.arange(len(inner)))
        edges += (ends + start).astype(np.int32).data
        values += decimals.values.data
        marks += decimals.marks.data
    decimals = Decimals(np.frombuffer(values), np.frombuffer(marks, np.uint8))
    last = np.concatenate(lasts)
    counts = np.diff(last, prepend=-1) - np.concatenate(returns)
    return _Cells(text, np.frombuffer(edges, np.int32), decimals), last, counts


def _whole_rows(text: str) -> Iterator[tuple[int, str]]:
    """Parts that end in a newline which no quotation marks enclose, each with its place."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _CHARACTERS_AT_ONCE) + 1 or len(text)
        quotes = text.count('"', start, stop) if text.find('"', start, stop) >= 0 else 0
        while quotes % 2 and stop < len(text):
            before, stop = stop, text.find("\n", stop) + 1 or len(text)
            quotes += text.count('"', before, stop)
        yield start, text[start:stop] + "\n" * (text[stop - 1] != "\n")
        start = stop


def _is_well_quoted(codes: NDArray[np.uint8], quotes: Places, separator: str) -> bool:
    """Whether each quotation mark starts a cell, ends one, or is doubled inside one."""
    beside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    allowed = [ord(separator), _QUOTE, _RETURN, _NEWLINE]
    return len(quotes) % 2 == 0 and bool(np.isin(codes[beside], allowed).all())


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell.lstrip(" ")
