"""What the guidelines and risk models read: one nodule on one scan, and facts of the patient.

The field names are column names. An unknown value is None, or an empty word.
"""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from nodulekit.errors import InputError
from nodulekit.features.spellings import SPELLINGS, YES_OR_NO, choices, number_of, word_of

Value = float | bool | str | None

LARGEST_NODULE_MM = 30.0
SOLID_PART = ("solid_size_mm", "solid_short_axis_mm")
UNCERTAIN = "uncertain"
"""The `change` of a nodule that may or may not be on the earlier scan."""
# By column: the unit, and the least and the greatest value that can be true.
NUMBERS = {
    "long_axis_mm": ("mm", 0.1, 400),
    "short_axis_mm": ("mm", 0.1, 400),
    "solid_size_mm": ("mm", 0, 400),
    "solid_short_axis_mm": ("mm", 0, 400),
    "nodule_count": ("", 0, 1000),
    "doubling_time_days": ("days", -math.inf, math.inf),
    "diameter_growth_mm": ("mm", -400, 400),
    "solid_growth_mm": ("mm", -400, 400),
    "diameter_bias_mm": ("mm", -400, 400),
    "solid_bias_mm": ("mm", -400, 400),
    "days_since_earlier": ("days", 0, 40_000),
    "days_stable": ("days", 0, 40_000),
    "age": ("years", 1, 120),
}
_ALLOWED = {
    column: {True, False} if spellings is YES_OR_NO else {"", *choices(column)}
    for column, spellings in SPELLINGS.items()
}


def rounded(size_mm: float, digits: int = 1) -> float:
    """Halves go up, as on paper: 5.95 is 6.0, although the nearest float lies below it."""
    scale = 10.0**digits
    return math.floor(size_mm * scale + 0.5 + 1e-7) / scale


@dataclass(frozen=True)
class _Cells:
    def __post_init__(self) -> None:
        for column, value in vars(self).items():
            if value is None:
                continue
            if column in NUMBERS:
                if not NUMBERS[column][1] <= value <= NUMBERS[column][2]:
                    raise _refusal(column, value, _range_of(column))
            elif value not in _ALLOWED[column]:
                allowed = ", ".join(sorted(map(repr, _ALLOWED[column])))
                raise _refusal(column, value, f"choose from {allowed}")

    @classmethod
    def from_cells(cls, cells: Mapping[str, object]) -> Self:
        """From a table's row. Other columns are passed over, and a bad cell is named."""
        values: dict[str, Any] = {
            column: value_of(column, str(cell))
            for column in cls.__dataclass_fields__
            if (cell := cells.get(column)) is not None and cell != ""
        }
        return cls(**values)

    def cells(self) -> dict[str, str]:
        """As text, which `from_cells` reads back."""
        return {column: text_of(value) for column, value in vars(self).items()}


@dataclass(frozen=True)
class Description(_Cells):
    """One nodule on one scan. `history.with_history` fills in the last six fields."""

    long_axis_mm: float | None = None
    short_axis_mm: float | None = None
    solid_size_mm: float | None = None
    nodule_type: str = ""
    margin: str = ""
    lobe: str = ""
    nodule_count: int | None = None
    change: str = ""
    doubling_time_days: float | None = None
    # Complete, central, popcorn or laminated calcium, or fat.
    benign_calcification: bool | None = None
    # On the pleura or a fissure, smooth, and oval, lens-shaped or triangular.
    juxtapleural: bool | None = None
    solid_short_axis_mm: float | None = None
    # How much of the difference in size since the last scan comes from another way of outlining.
    diameter_bias_mm: float | None = None
    solid_bias_mm: float | None = None
    diameter_growth_mm: float | None = None
    solid_growth_mm: float | None = None
    # Counted from the first of the scans on which the nodule had its earlier category.
    days_since_earlier: float | None = None
    # Counted from its first scan, or from the last on which it was growing.
    days_stable: float | None = None
    earlier_lung_rads: str = ""
    slow_growth: bool | None = None

    @property
    def longest_mm(self) -> float | None:
        """The long axis, also if the two axes were typed in each other's column."""
        if self.long_axis_mm is None:
            return None
        return max(self.long_axis_mm, self.short_axis_mm or 0.0)

    @property
    def mean_diameter_mm(self) -> float | None:
        """Not rounded. The long axis stands in for an unknown short axis."""
        if self.long_axis_mm is None:
            return None
        return (self.long_axis_mm + (self.short_axis_mm or self.long_axis_mm)) / 2

    @property
    def solid_mean_mm(self) -> float:
        """The solid part's mean diameter, likewise. It is 0 if the part's size is unknown."""
        long_mm = self.solid_size_mm or 0.0
        return long_mm and (long_mm + (self.solid_short_axis_mm or long_mm)) / 2

    @property
    def in_upper_lobe(self) -> bool | None:
        return self.lobe in ("RUL", "LUL") if self.lobe else None

    @property
    def is_spiculated(self) -> bool | None:
        return self.margin == "spiculated" if self.margin else None


@dataclass(frozen=True)
class PatientFacts(_Cells):
    """`family_history` is of lung cancer. `smoking` is "ever" if former or current is not known."""

    age: float | None = None
    sex: str = ""
    family_history: bool | None = None
    emphysema: bool | None = None
    smoking: str = ""
    prior_cancer: bool | None = None


@functools.lru_cache(maxsize=4096)
def value_of(column: str, cell: str) -> Value:
    try:
        if column not in NUMBERS:
            word = word_of(column, cell)
            return {"yes": True, "no": False}.get(word) if SPELLINGS[column] is YES_OR_NO else word
        unit, least, greatest = NUMBERS[column]
        number = number_of(cell, unit)
    except ValueError as error:
        raise _refusal(column, cell[:40], str(error)) from None
    # Tables give an axis of 0 for a nodule that has gone or was not measured.
    if number is None or (number == 0 and column.endswith("axis_mm")):
        return None
    if not least <= number <= greatest:
        raise _refusal(column, cell[:40], _range_of(column))
    if column == "nodule_count" and not number.is_integer():
        raise _refusal(column, cell[:40], "write a whole number, or nothing")
    return int(number) if column == "nodule_count" else number


def text_of(value: Value) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value).removesuffix(".0")


def _range_of(column: str) -> str:
    return "give a number from {1} to {2}, or nothing".format(*NUMBERS[column])


def _refusal(column: str, value: object, remedy: str) -> InputError:
    # What is no age may be a date of birth, which no message may repeat.
    return InputError(f"{column} cannot be {'that' if column == 'age' else repr(value)}; {remedy}")
