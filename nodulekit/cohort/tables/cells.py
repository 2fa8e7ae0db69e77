"""Numbers and dates as people and spreadsheets write them. What has two readings is refused."""

import datetime
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal

MISSING_WORDS = frozenset(
    ("", "nan", "na", "n/a", "#n/a", "<na>", "null", "unknown", "?", "-", "inf", "-inf")
)
PLAIN_NUMBER = re.compile(r"-?[0-9]++(?:\.[0-9]++)?+(?:[eE][+-]?[0-9]+)?+|")
"""Or an empty cell."""
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_OTHER_MARK = {".": ",", ",": "."}
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
_POINT_TAKEN_FOR_THOUSANDS = re.compile(r"-?\d,\d+E\+\d\d")
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_UNPADDED_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_NUMBER_IN_SHORTEST_FORM = re.compile(r"^[-.0-9]++(?<=[1-9])$", re.MULTILINE)

# Excel's and LibreOffice's errors in any language, and what C++, Python and R print for no number.
_ERROR = re.compile(
    r"#\S{1,15}[!?]|#N[/.]?[VDB]|#+|Err:\d+|[-+]?(nan(\(\w+\))?|1\.#[A-Z]+0*|inf(inity)?)|None|\.",
    re.IGNORECASE,
)
_WRAPPED = re.compile(r"(?:array|np\.float\d+)?[(\[]+([^,]*?)(?:, dtype=\w+)?[)\]]+")
_IMAGINARY_SHARE = 1e-6

_TIME_OF_DAY = re.compile(r"[T ]\s*\d{1,2}:\d\d.*")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_WITH_MONTH_NAME = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that these cells' numbers are sure to use: ".", ",", or "" for neither or both."""
    marks = {_only_mark(_plain(cell)) for cell in cells if "." in cell or "," in cell} - {""}
    return marks.pop() if len(marks) == 1 else ""


def parse_number(cell: str, mark: str) -> float:
    """The cell's number, NaN if it says that there is none. `mark` settles cells such as 1,234."""
    text = _plain(cell)
    if text.casefold() in MISSING_WORDS:
        return math.nan
    if not mark and _EITHER_MARK.fullmatch(text):
        raise ValueError(
            f"{cell} may be {text.replace(',', '.')} or {re.sub('[.,]', '', text)}; save the "
            "table as xlsx, or with commas between the cells and points in the numbers"
        )
    if mark != "," and _POINT_TAKEN_FOR_THOUSANDS.fullmatch(text):
        raise ValueError(
            f"{cell} stands among numbers with decimal points, as when a spreadsheet has taken "
            "such a point for a thousands separator; go back to the file as it was first written"
        )
    own_mark = _only_mark(text) or mark or "."
    if _WRITTEN_WITH[own_mark].fullmatch(text):
        digits = re.sub(f"[{_OTHER_MARK[own_mark]} ']", "", text).replace(",", ".")
        if re.match(r"[+-]?\.?\d", digits) and math.isfinite(number := float(digits)):
            return number
    raise ValueError(f"{cell[:40]!r} is not a number; write the number alone, or leave it empty")


def mended_number(cell: str) -> float | None:
    """A program's complex number or array of one number; NaN for its error; else None."""
    if _ERROR.fullmatch(cell):
        return math.nan
    wrapped = _WRAPPED.fullmatch(cell)
    text = re.sub(r" ?([-+]) ?", r"\1", wrapped[1] if wrapped else cell).replace("i", "j")
    # An accountant's (5) is minus five.
    if not (re.search(r"\dj$", text) or (wrapped and not cell.startswith("("))) or "_" in text:
        return None
    try:
        number = complex(text)
    except ValueError:
        return None
    is_real = abs(number.imag) <= _IMAGINARY_SHARE * max(abs(number.real), 1)
    return number.real if is_real and math.isfinite(number.real) else math.nan


def one_spelling(cells: list[str]) -> list[str]:
    """In a column of categories, THICK among thick and 2.0 among 2 become the commoner spelling."""
    counts = Counter(cells)
    # Two numbers that both end in 1 to 9 differ if their spellings do, so measurements stop here.
    if len(_NUMBER_IN_SHORTEST_FORM.findall("\n".join(counts))) > len(cells) / 2:
        return cells
    commonest: dict[str | Decimal, str] = {}
    spelling = {
        cell: commonest.setdefault(_meaning(cell), cell) for cell, _ in counts.most_common()
    }
    # Where few cells repeat, they may be codes in which letter case counts.
    is_mixed = len(commonest) < len(counts) and len(commonest) <= len(cells) / 2
    return [spelling[cell] for cell in cells] if is_mixed else cells


def day_comes_first(cells: Sequence[str]) -> bool | None:
    """Whether a column's dates such as 01/02/2024 lead with the day; None if it does not show."""
    orders = set()
    for cell in cells:
        if parts := _YEAR_LAST.fullmatch(_date_part(cell)):
            if parts[2] == "." or int(parts[1]) > 12:
                orders.add(True)
            elif int(parts[3]) > 12:
                orders.add(False)
    return orders.pop() if len(orders) == 1 else None


def parse_date(cell: str, day_first: bool | None) -> str:
    """The date as 2024-01-31, or "" if the cell says that there is none."""
    text = _date_part(cell)
    if text.casefold() in MISSING_WORDS:
        return ""
    if parts := _YEAR_FIRST.fullmatch(text):
        text, layouts = " ".join(filter(None, parts.groups())), ["%Y %m %d"]
    elif parts := _YEAR_LAST.fullmatch(text):
        if day_first is None and int(parts[1]) != int(parts[3]):
            raise ValueError(f"{cell} may lead with the day or the month; write it as 2024-01-31")
        year = "%Y" if len(parts[4]) == 4 else "%y"
        text, layouts = (
            " ".join(parts.group(1, 3, 4)),
            [("%d %m " if day_first else "%m %d ") + year],
        )
    else:
        text, layouts = re.sub(r"[-.,\s]+", " ", text), list(_WITH_MONTH_NAME)
    for layout in layouts:
        try:
            return datetime.datetime.strptime(text, layout).date().isoformat()
        except ValueError:
            continue
    raise ValueError(f"{cell[:40]!r} is not a date; write it as 2024-01-31, or leave it empty")


def parse_dates(cells: Sequence[str]) -> tuple[list[str], dict[int, str]]:
    """A column's dates, and by row why a cell that is no date has become empty."""
    distinct = list(set(cells))
    day_first, dates, causes = day_comes_first(distinct), {}, {}
    for cell in distinct:
        try:
            dates[cell] = parse_date(cell, day_first)
        except ValueError as error:
            causes[cell] = str(error)
    refused = {row: causes[cell] for row, cell in enumerate(cells) if cell in causes}
    return [dates.get(cell, "") for cell in cells], refused


def _plain(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_SIGNS)


def _meaning(cell: str) -> str | Decimal:
    if _UNPADDED_NUMBER.fullmatch(cell):
        return Decimal(cell)
    return " ".join(_plain(cell).casefold().rstrip(".").split()) or cell


def _only_mark(text: str) -> str:
    """The decimal mark that this number holds, if it cannot be a thousands separator."""
    for mark, written_with in _WRITTEN_WITH.items():
        if mark in text and text != mark and written_with.fullmatch(text):
            return "" if _EITHER_MARK.fullmatch(text) else mark
    return ""


def _date_part(cell: str) -> str:
    return _TIME_OF_DAY.sub("", _plain(cell)).strip()
