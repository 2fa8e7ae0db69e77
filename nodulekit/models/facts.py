"""Clinical variables: from cells as people type them to a model's numbers. Needs numpy alone.

A model file holds only a variable's categories, means and rounded range, never a patient's value.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nodulekit.errors import InputError
from nodulekit.features.roles import OLDEST_YEARS, clinical_key, column_key
from nodulekit.features.spellings import SPELLINGS, UNKNOWN, choices, number_of, word_of
from nodulekit.features.table import FeatureTable, Texts
from nodulekit.imaging.volume import Floats
from nodulekit.settings import Settings

# A word that fewer patients share may be a name, and teaches nothing.
PATIENTS_A_CATEGORY = 3
# Any column of yes and no is spelt as this one is.
_YES_OR_NO = "emphysema"
_VOCABULARIES = (_YES_OR_NO, "sex", "smoking")
_NO_VALUE = {column_key(word) for word in UNKNOWN.split(",")}


@dataclass(frozen=True)
class Fact(Settings):
    """One clinical variable that a model needs.

    categories: empty for a number. The first is the reference, and each other one has a term.
    means: of each term in the training data. They stand in for a missing value.
    low, high: a number's training range, rounded outwards.
    vocabulary: the key of `SPELLINGS` by which its words are read, if any.
    """

    name: str
    categories: tuple[str, ...] = ()
    means: tuple[float, ...] = ()
    low: float = 0.0
    high: float = 1.0
    vocabulary: str = ""

    def __post_init__(self) -> None:
        fits = len(self.means) in ((len(self.categories) - 1,) if self.categories else (0, 1))
        is_finite = np.isfinite([*self.means, self.low, self.high]).all()
        if not (fits and is_finite and self.vocabulary in ("", *SPELLINGS)):
            raise InputError(f"its clinical variable {self.name} is damaged")

    @property
    def kind(self) -> str:
        return "category" if self.categories else "number"

    @property
    def terms(self) -> tuple[str, ...]:
        """The model's columns, such as age or sex=male. A variable that did not vary has none."""
        names = [f"{self.name}={each}" for each in self.categories[1:]] or [self.name]
        return tuple(names[: len(self.means)])

    @classmethod
    def of(cls, table: FeatureTable, name: str) -> Self:
        """Learned from these rows alone. No label is read."""
        cells = cells_of(table, name)
        if cells is None:
            raise InputError(
                f"{table.source} has no column {name}; check its spelling, or bring it from "
                "another file with `join=`. Names and birth dates are never read."
            )
        filled = [cell for cell in np.unique(cells).tolist() if not is_unknown(cell)]
        numbers = np.array([_number(name, cell) for cell in filled])
        vocabulary, readable = _vocabulary(name, filled), set(numbers[~np.isnan(numbers)].tolist())
        is_coded = column_key(name) in map(column_key, SPELLINGS) or (
            len(readable) == len(filled) == 2 and readable <= {0, 1, 2}
        )
        if not (vocabulary or is_coded) and 2 * np.isnan(numbers).sum() < len(filled):
            low, high = _rounded_outwards(min(readable), max(readable))
            fact = cls(name, means=(0.0,) * (len(readable) > 1), low=low, high=high)
        else:
            fact = cls(name, vocabulary=vocabulary)
            categories = fact._shared_words(cells, table.patient_or_case_ids)
            fact = replace(fact, categories=categories, means=(0.0,) * (len(categories) - 1))
        if not fact.terms:
            return fact
        return replace(fact, means=tuple(np.nanmean(fact.read(table)[0], axis=0).tolist()))

    def read(self, table: FeatureTable) -> tuple[Floats, Texts]:
        """Rows by terms, NaN where the value is unknown, and the cells that could not be read."""
        cells = cells_of(table, self.name)
        distinct, rows = np.unique([""] * len(table) if cells is None else cells, False, True)
        values = np.array([self._terms_of(cell) for cell in distinct.tolist()])
        values = values.reshape(len(distinct), len(self.terms))
        is_filled = np.array([not is_unknown(cell) for cell in distinct.tolist()], dtype=bool)
        return values[rows], np.where(np.isnan(values).any(axis=1) & is_filled, distinct, "")[rows]

    def shown(self, values: Floats) -> str:
        """One row of `read` in words."""
        if not self.categories:
            return f"{values[0]:g}"
        return self.categories[int(values @ np.arange(1, len(self.categories)))]

    @property
    def expected(self) -> str:
        if self.categories:
            return f"the model knows {', '.join(self.categories)}"
        return f"the model was trained on numbers from {self.low:g} to {self.high:g}"

    def _terms_of(self, cell: str) -> list[float]:
        if not self.categories:
            return [_number(self.name, cell)] * len(self.terms)
        keys, key = list(map(_key, self.categories)), _key(self._word(cell))
        return [float(each == key) if key in keys else math.nan for each in keys[1:]]

    def _word(self, cell: str) -> str:
        if is_unknown(cell):
            return ""
        if word := _word_in(self.vocabulary, cell):
            return word
        number = _number("", cell)
        return " ".join(cell.casefold().split()) if math.isnan(number) else f"{number:g}"

    def _shared_words(self, cells: Texts, patients: Texts) -> tuple[str, ...]:
        """Our own words in their usual order, and the others from the commonest down."""
        words = {cell: self._word(cell) for cell in np.unique(cells).tolist()}
        spelling = {_key(word): word for word in words.values()}
        spelt = {cell: spelling[_key(word)] for cell, word in words.items()}
        pairs = set(zip(map(spelt.get, cells.tolist()), patients.tolist(), strict=True))
        counts = Counter(word for word, _ in pairs if word)
        ours = choices(self.vocabulary) if self.vocabulary else ()
        ours = tuple(sorted(ours)) if "no" in ours else ours
        shared = [w for w in sorted(counts) if counts[w] >= PATIENTS_A_CATEGORY and w not in ours]
        if not all(map(str.isdigit, shared)):
            shared.sort(key=lambda word: -counts[word])
        return (*(word for word in ours if word in counts), *shared)


def with_terms(table: FeatureTable, facts: Sequence[Fact]) -> FeatureTable:
    """The facts' terms join the features, with the training mean for each unknown value."""
    if not (terms := [term for fact in facts for term in fact.terms]):
        return table
    values = np.hstack([fact.read(table)[0] for fact in facts])
    filled = np.where(np.isnan(values), [mean for fact in facts for mean in fact.means], values)
    table = as_columns(table, terms)
    return replace(table, names=(*table.names, *terms), values=np.hstack([table.values, filled]))


def as_columns(table: FeatureTable, names: Iterable[str]) -> FeatureTable:
    """Those that were read as features become plain columns, which nothing harmonizes."""
    keys = set(map(clinical_key, names))
    if not (moved := [name for name in table.names if clinical_key(name) in keys]):
        return table
    cells = {name: table.numbers(name).astype(np.str_) for name in moved}
    return table.with_features([n for n in table.names if n not in moved]).with_columns(cells)


def is_term(name: str, clinical: Iterable[str]) -> bool:
    return any(name == each or name.startswith(f"{each}=") for each in clinical)


def cells_of(table: FeatureTable, name: str) -> Texts | None:
    """The column under any spelling of its name; None if the table lacks it."""
    columns = as_columns(table, [name]).columns
    keys = (column_key, clinical_key)
    alike = [other for key in keys for other in columns if key(other) == key(name)]
    return columns[name if name in columns else alike[0]] if alike else None


def is_unknown(cell: str) -> bool:
    return cell.strip() != "+" and column_key(cell) in ("", *_NO_VALUE)


def describe(offered: Sequence[str], kept: Sequence[Fact]) -> str:
    """Their sentences in a report's Methods. A LASSO may keep only some of those `offered`."""
    references = {fact.name: fact.categories[0] for fact in kept if fact.categories}
    listed = (f"{n} (reference: {references[n]})" if n in references else n for n in offered)
    dropped = [name for name in offered if name not in [fact.name for fact in kept]]
    return (
        f"The clinical variables were {', '.join(listed)}. They were not harmonized. Each category "
        "but the reference had an indicator, and a missing value took the mean of the training "
        "fold." + f" The final model did not keep {', '.join(dropped)}." * bool(dropped)
    )


def _number(name: str, cell: str) -> float:
    """NaN for anything but a number. No age is 999 or -1, as tables write for "unknown"."""
    key = clinical_key(name)
    unit = "years" if re.search(r"^age|years?$", key) else "mm" if key.endswith("mm") else ""
    try:
        number = number_of(cell, unit)
    except ValueError:
        return math.nan
    is_possible = number is not None and (key != "age" or 0 < number <= OLDEST_YEARS)
    return number if is_possible and number is not None and math.isfinite(number) else math.nan


def _vocabulary(name: str, cells: Sequence[str]) -> str:
    """The one that reads every cell, or else the name's own. What sex 0 and 1 mean is unknown."""
    own = [each for each in SPELLINGS if column_key(each) == column_key(name)]
    has_digits = any(re.search(r"\d", cell) for cell in cells)
    for vocabulary in own if own and has_digits else [*own, *_VOCABULARIES]:
        if cells and all(_word_in(vocabulary, cell) for cell in cells):
            return vocabulary
    if own and has_digits:
        return ""
    most = (v for v in _VOCABULARIES if sum(bool(_word_in(v, c)) for c in cells) > len(cells) / 2)
    return own[0] if own else "" if has_digits else next(most, "")


def _word_in(vocabulary: str, cell: str) -> str:
    try:
        return word_of(vocabulary, cell) if vocabulary else ""
    except ValueError:
        return ""


def _key(word: str) -> str:
    """Without letter case and spacing, but with signs: A+ is not A-, and <30 is not >30."""
    text = unicodedata.normalize("NFKC", word).casefold()
    return re.sub(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])|\.$", "", text)


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """To a step of 1, 2 or 5 times a power of ten, the largest within half of the range."""
    half = (high - low) / 2 or 1
    digits = -math.floor(math.log10(half))
    power = 10.0**-digits
    step = power * max((n for n in (2, 5) if n * power <= half), default=1)
    low, high = math.floor(low / step) * step, math.ceil(high / step) * step
    return round(low, digits), round(high, digits)
