"""Finding a column by its name, and one spelling for its cells and ids."""

import functools
import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from nodulekit.cohort.tables.cells import MISSING_WORDS, day_comes_first, parse_date
from nodulekit.cohort.tables.csv_files import cell_text
from nodulekit.cohort.tables.privacy import is_private
from nodulekit.errors import InputError
from nodulekit.features.names import is_feature_name
from nodulekit.features.roles import CONFIRMED, ROW_KEY, SOURCE_COLUMNS, column_key, known_name
from nodulekit.features.table import LABELS
from nodulekit.imaging.acquisition import ACQUISITION_COLUMNS, normalize_protocol

_WORDS = {
    "label": {
        word: label
        for label, words in zip(LABELS, ("0 0.0 0,0 false", "1 1.0 1,0 true"), strict=True)
        for word in (label, *words.split())
    },
    "stage": {"early": "early", "later": "later"},
    CONFIRMED: dict(
        zip(("yes", "no", "true", "false", "1", "0", "y", "n"), ("yes", "no") * 4, strict=True)
    ),
}
_SIGNS = frozenset("!<>=~^*?|&+$\u2260\u2264\u2265\u00ac")
_NO_WORD = ("", "na", "n/a", "#n/a", "nan")


def composed(text: str) -> str:
    """macOS stores an accent as a character of its own, and the word is still the same."""
    return unicodedata.normalize("NFC", text)


def id_key(text: str) -> str:
    """What is left of an id that a spreadsheet or a typist has spoilt: 007 is 7, and A1 is a1."""
    return text.casefold().lstrip("0")


def patient_key(text: str) -> str:
    """One key for LIDC-0007, lidc_7 and "LIDC 7", but not for 1-23 and 12-3."""
    parts = re.findall(r"\d+|\D+", re.sub(r"(?<=\d)[.,]0$", "", text))
    keys = ((part.lstrip("0") or "0") if part.isdigit() else column_key(part) for part in parts)
    return " ".join(filter(None, keys)) or text


def id_for_path(text: str) -> str:
    """An id for a case that is known only by a file's name, which may be a patient's."""
    return "case-" + hashlib.sha256(ascii(text).encode()).hexdigest()[:10]


def find_column(name: str, present: Iterable[str]) -> str:
    """The spelling among `present` that the user means by `name`, or else `name` itself.

    Punctuation does not count, but a sign does: "site~" or "!site" asks for something else.
    """
    key, signs = column_key(name), _SIGNS.intersection(name)
    alike = [other for other in present if column_key(other) == key and signs <= set(other)]
    return alike[0] if len(alike) == 1 else name


def has_standard_cells(column: str) -> bool:
    return column in _WORDS or column in ACQUISITION_COLUMNS


@functools.lru_cache(maxsize=4096)
def standard_cell(column: str, cell: str) -> str:
    """One spelling for each label, stage and protocol. Anything else stays as it is."""
    if column in ("patient_id", "nodule_id") and cell.casefold() in MISSING_WORDS:
        return ""
    if column in _WORDS:
        word = unicodedata.normalize("NFKC", cell).casefold().rstrip(". ").strip()
        return "" if word in _NO_WORD else _WORDS[column].get(word, cell)
    return normalize_protocol(column, cell) if column in ACQUISITION_COLUMNS else cell


def check_words(column: str, cells: Sequence[str], places: Iterable[str], source: object) -> None:
    """Refuse a label or stage that is neither empty nor one of its two words."""
    words = tuple(dict.fromkeys(_WORDS.get(column, {}).values()))
    if not words or set(cells) <= {"", *words}:
        return
    pairs = zip(cells, places, strict=True)
    unknown = [f"{cell[:40]!r} in {place}" for cell, place in pairs if cell not in ("", *words)]
    if unknown:
        other = ", or name a table's own words with `positive_label=`" if column == "label" else ""
        raise InputError(
            f"{source}: {column} cannot be {first_few(unknown)}; "
            f"write {' or '.join(words)}, or leave it empty{other}"
        )


def checked_cells(cells: Mapping[str, object]) -> dict[str, str]:
    """One case's own columns, as a panel or script gives them, in standard spelling."""
    checked = {}
    for typed_name, value in cells.items():
        name, cell = (
            known_name(typed_name) or typed_name.strip(),
            composed(cell_text(value).strip()),
        )
        if is_private(name, [cell]):
            raise InputError(f"the column {name} may hold a name or birth date; use a pseudonym")
        if name in ("", "case_id", ROW_KEY, *SOURCE_COLUMNS) or is_feature_name(name):
            raise InputError(f"the column {name!r} cannot be set; choose another name for yours")
        try:
            cell = parse_date(cell, day_comes_first([cell])) if name == "scan_date" else cell
        except ValueError as error:
            raise InputError(f"{name}: {error}") from error
        checked[name] = standard_cell(name, cell)
        check_words(name, [checked[name]], ["the case"], "the study")
    return checked


def first_few(items: Sequence[str], count: int = 5) -> str:
    more = f" and {len(items) - count} more" if len(items) > count else ""
    return ", ".join(items[:count]) + more
