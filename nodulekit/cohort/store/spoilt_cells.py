"""What a spreadsheet does to a cell that nobody has typed in."""

import contextlib
import math
import re
from collections import Counter
from decimal import Decimal

from nodulekit.cohort.tables.cells import parse_date
from nodulekit.cohort.tables.columns import composed

_MONTH = "(jan)|(feb)|(m[aä]r|mrz)|(apr)|(ma[yi])|(jun)|(jul)|(aug)|(sep)|(o[ck]t)|(nov)|(de[cz])"
_TAKEN_FOR_A_DATE = re.compile(rf"\d{{1,4}}([-/.:]\d{{1,4}}){{1,2}}|({_MONTH})[a-z]*[- ]?\d+", re.I)
_SHOWN_AS_A_DATE = re.compile(
    r"\d+\.?[- /]\s*[^\W\d_]{3,}\.?([- /]\d+)?|[^\W\d_]{3,}\.?[- ]\d+|\d+([-/.:]\d+){2}"
)
_TRUTHS = ({"true", "wahr", "vrai", "verdadero"}, {"false", "falsch", "faux", "falso"})


def same_in_a_spreadsheet(cell: str, stored: str) -> bool:
    """Whether opening `stored` in a spreadsheet and saving it can give `cell`."""
    stored = composed(stored)
    if cell == stored or not (cell and stored):
        return cell == stored
    if not stored.isascii():
        lossy = "".join(c if c.isascii() else f"(?:{c}|[?\ufffd]+)" for c in re.escape(stored))
        misread = stored.encode().decode("cp1252", errors="replace")
        return cell == misread or bool(re.fullmatch(lossy, cell))
    if any({cell.casefold(), stored.casefold()} <= words for words in _TRUTHS):
        return True
    # Short numbers are shown in full, so 61.5 that has become 62 was typed.
    may_be_rounded = "e" in cell.lower() or (len(stored) > 11 and not stored.isdigit())
    return _is_shown_as_date(cell, stored) or is_rounded(cell, stored, 6e-3 * may_be_rounded)


def is_rounded(cell: str, stored: str, tolerance: float = 6e-3) -> bool:
    """Spreadsheets keep 3 digits of a number with an exponent, and at least 5 of any other."""
    if cell == stored:
        return True
    # Where a comma is the decimal mark, 19.640450922259717 comes back as 19.640.450.922.259.700.
    if cell.count(".") > 1 and stored.count(".") == 1:
        return cell.replace(".", "").lstrip("-")[:14] == stored.replace(".", "").lstrip("-0")[:14]
    try:
        shown, true = Decimal(cell.replace(",", ".")), float(stored)
        half_a_digit = 0.5 * 10.0 ** int(shown.as_tuple().exponent)
    except (ArithmeticError, ValueError):
        return False
    is_near = math.isclose(shown, true, rel_tol=tolerance, abs_tol=1e-9 if tolerance else 0)
    return is_near and abs(float(shown) - true) <= half_a_digit + 1e-12 * abs(true)


def date_in(cell: str, day_first: bool | None) -> str:
    """The date as 2024-01-31; empty if the cell is none."""
    with contextlib.suppress(ValueError):
        return parse_date(cell, day_first)
    return ""


def _is_shown_as_date(cell: str, stored: str) -> bool:
    """1-2 comes back as 02-Jan, and 1.5 as 01.05.2024: the same numbers, or one more."""
    if not (_TAKEN_FOR_A_DATE.fullmatch(stored) and _SHOWN_AS_A_DATE.fullmatch(cell)):
        return False
    shown, given = _date_numbers(cell), _date_numbers(stored)
    if re.sub(r"\d+", "0", cell) == re.sub(r"\d+", "0", stored):
        return shown == given
    return Counter(shown) <= Counter(given) or Counter(given) <= Counter(shown)


def _date_numbers(text: str) -> list[int]:
    months = [month.lastindex or 0 for month in re.finditer(_MONTH, text, re.I)]
    return [int(part[-2:]) for part in re.findall(r"\d+", text)] + months
