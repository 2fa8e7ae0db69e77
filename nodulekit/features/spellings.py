"""The words and numbers that people type for a nodule or a patient, and what each means."""

import re
import unicodedata
from collections.abc import Mapping

UNKNOWN = (
    "nan, na, n/a, #n/a, <na>, null, unknown, unk, undetermined, indeterminate, missing, "
    "not known, not recorded, not available, not applicable"
)
YES_OR_NO = {
    "yes": "y, true, t, 1, present, positive",
    "no": "n, false, f, 0, none, absent, negative",
}
_YES_OR_NO_COLUMNS = (
    "benign_calcification",
    "juxtapleural",
    "slow_growth",
    "confirmed_match",
    "family_history",
    "emphysema",
    "prior_cancer",
)
# By column: each value, and its other spellings. Those under "" leave the value unknown.
SPELLINGS: dict[str, dict[str, str]] = {
    "nodule_type": {
        "solid": "soft tissue",
        "part-solid": "partly solid, partially solid, semi-solid, mixed, psn, mggn, "
        "mixed ground glass",
        "non-solid": "ground glass, pure ground glass, ground glass opacity, "
        "ground glass nodule, ggn, ggo, pggn, pggo, nsn",
        "": "other, subsolid",
    },
    "margin": {
        "smooth": "well-defined, circumscribed, well-circumscribed, sharp, regular",
        "spiculated": "spiculation, spiculate, spiculations, stellate",
        "ill-defined": "poorly defined, indistinct, blurred",
        "lobulated": "lobulation, lobular, lobulate",
        "": "other, irregular",
    },
    "lobe": {
        "RUL": "right upper, right upper lobe, upper right",
        "RML": "right middle, right middle lobe, middle, middle lobe",
        "RLL": "right lower, right lower lobe, lower right",
        "LUL": "left upper, left upper lobe, upper left, lingula, lingular",
        "LLL": "left lower, left lower lobe, lower left",
        "": "other",
    },
    "change": {
        "new": "incident",
        "growing": "grown, grew, growth, larger, enlarged, enlarging, increased, increasing",
        "stable": "unchanged, no change, same",
        "shrinking": "shrunk, shrank, smaller, decreased, decreasing",
        "not found": "resolved, gone, disappeared, not seen",
        "uncertain": "",
        "": "baseline, first",
    },
    "earlier_lung_rads": {"1": "", "2": "", "3": "", "4A": "", "4B": "4X", "": "0"},
    "sex": {"female": "f, woman, w", "male": "m, man", "": "o, other"},
    "smoking": {
        "never": "never smoker, never smoked, non-smoker, no",
        "former": "former smoker, ex, ex-smoker, past, quit, previous",
        "current": "current smoker, active, active smoker",
        "ever": "ever smoker, ever smoked, smoker, yes",
    },
    **dict.fromkeys(_YES_OR_NO_COLUMNS, YES_OR_NO),
}
_NUMBER_AND_UNIT = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*([a-z]*)")
_UNITS = {
    "mm": {"": 1.0, "mm": 1.0, "cm": 10.0},
    "days": {"": 1.0, "d": 1.0, "day": 1.0, "days": 1.0},
    "years": dict.fromkeys(("", "y", "yr", "yrs", "year", "years"), 1.0),
    "": {"": 1.0},
}


def _key(text: str) -> str:
    """Without the letter case, spaces and punctuation in which spellings differ."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def _meanings(spellings: Mapping[str, str]) -> dict[str, str]:
    return (
        dict.fromkeys(map(_key, UNKNOWN.split(",")), "")
        | {
            _key(word): value
            for value, others in spellings.items()
            for word in (value, *others.split(","))
        }
        | {"": ""}
    )


_MEANINGS = {column: _meanings(spellings) for column, spellings in SPELLINGS.items()}
_NO_NUMBER = {*_meanings({}), "none", "inf"}


def choices(column: str) -> tuple[str, ...]:
    return tuple(value for value in SPELLINGS[column] if value)


def word_of(column: str, cell: str) -> str:
    """One of the column's `choices`, or "" if the cell says that the value is unknown."""
    meaning = _MEANINGS[column].get(_key(re.sub(r"(?<=\d)[.,]0\s*$", "", cell)))
    # A sign is no punctuation: + may be yes, and -1 is not 1.
    if meaning is None or re.fullmatch(r"\s*(\+|-\s*\d.*)\s*", cell):
        raise ValueError(f"write {', '.join(choices(column))} or nothing")
    return meaning


def number_of(cell: str, unit: str) -> float | None:
    """The number in this unit, from cells such as 7.5, 7,5, 7.5 mm or DICOM's 062Y."""
    text = unicodedata.normalize("NFKC", cell).casefold().replace("\u2212", "-").strip()
    if (parts := _NUMBER_AND_UNIT.fullmatch(text)) and parts[2] in _UNITS[unit]:
        if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", parts[1]):
            raise ValueError("write it without the comma, which has two meanings here")
        return float(parts[1].replace(",", ".")) * _UNITS[unit][parts[2]]
    if _key(text) in _NO_NUMBER:
        return None
    raise ValueError(f"write one number{' of ' + unit if unit else ''}, or nothing")
