"""Features of many nodules, as harmonizers and models take them. Needs numpy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nodulekit.errors import InputError
from nodulekit.features.anchored_names import FINE_FEATURES, STEADY_FEATURES
from nodulekit.features.columns import Columns
from nodulekit.features.columns import Texts as Texts
from nodulekit.features.names import pyradiomics_spelling
from nodulekit.features.repeats import Repeats
from nodulekit.features.selection import Selection
from nodulekit.imaging.volume import Floats

LABELS = ("benign", "malignant")


@dataclass(frozen=True, eq=False)
class SliceTable:
    """One row per axial slice. `owner` is its nodule's row in the `FeatureTable`, sorted."""

    owner: NDArray[np.int64]
    position_mm: Floats
    names: tuple[str, ...]
    values: Floats

    def matrix(self, names: Sequence[str]) -> Floats:
        return self.values[:, _positions(self.names, names, "the slice table")]

    def of_rows(self, rows: NDArray[np.int64]) -> "SliceTable":
        """The slices of those nodules, with owners numbered as in `rows`."""
        start = np.searchsorted(self.owner, rows)
        counts = np.searchsorted(self.owner, rows, side="right") - start
        owner = np.repeat(np.arange(len(rows)), counts)
        picked = np.arange(len(owner)) + (start - (np.cumsum(counts) - counts))[owner]
        return SliceTable(owner, self.position_mm[picked], self.names, self.values[picked])


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """One row per nodule.

    `values` holds the features, NaN where one is missing. `columns` holds all else as it was
    written, empty where unknown: `case_id`, and usually `patient_id`, `label` (benign or
    malignant), `stage` and the acquisition parameters. `typed` has their numbers too. `extraction`
    is how the features were made, if that is known, and `harmonized_with` the harmonization
    settings, if the values are no longer raw. `named` are the columns of the user's own that may
    go into files which people pass on. `filters` picked the rows, and `notes` say what the reader
    chose or mended. `repeats` are further measurements, by case id.
    """

    columns: Mapping[str, Texts]
    names: tuple[str, ...]
    values: Floats
    slices: SliceTable | None = None
    extraction: dict[str, Any] | None = None
    harmonized_with: dict[str, Any] | None = None
    source: str = "the table"
    named: tuple[str, ...] = ()
    filters: tuple[Selection, ...] = ()
    notes: tuple[str, ...] = ()
    repeats: Repeats | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", self.typed)
        if self.values.shape != (len(self.case_ids), len(self.names)):
            raise InputError(f"{self.source} needs one value for each case and feature")

    def __len__(self) -> int:
        return len(self.values)

    @property
    def typed(self) -> Columns:
        return self.columns if isinstance(self.columns, Columns) else Columns(self.columns)

    @property
    def remarks(self) -> list[str]:
        """What every result says of how its table was read and filtered."""
        return [*self.notes, *map(str, self.filters)]

    @property
    def case_ids(self) -> Texts:
        return self.column("case_id")

    @property
    def patient_ids(self) -> Texts:
        ids = self.cells("patient_id")
        if (ids == "").any():
            raise InputError(
                f"{self.source} has no patient_id for {(ids == '').sum()} of its {len(self)} rows "
                f"(such as {self.case_ids[ids == ''][0]}), so a patient could end up on both sides "
                "of a split. Fill it in, or set `rows_are_patients=True` if each row is another "
                "patient."
            )
        return ids

    @property
    def patient_or_case_ids(self) -> Texts:
        """For where a row without a patient may count as a patient of its own."""
        stated = self.cells("patient_id")
        return np.where(stated == "", self.case_ids, stated)

    @property
    def is_synthetic(self) -> bool:
        return bool((self.cells("synthetic") == "yes").any())

    @property
    def labels(self) -> NDArray[np.int64]:
        """1 for malignant, 0 for benign, -1 where there is no label."""
        words = self.cells("label")
        return np.select([words == LABELS[1], words == LABELS[0]], [1, 0], -1)

    @property
    def predates_steady_features(self) -> bool:
        """Whether any row has our fine features and no steady one, as release 0.1.0 made them."""
        fine, steady = (
            ~np.isnan(self.values[:, [name in kind for name in self.names]]).all(axis=1)
            for kind in (FINE_FEATURES, STEADY_FEATURES)
        )
        return bool((fine & ~steady).any())

    def cells(self, name: str) -> Texts:
        """A column that may be absent, and is then empty in every row."""
        return self.columns.get(name, np.full(len(self), ""))

    def column(self, name: str) -> Texts:
        return self.columns[self._spelt(name)]

    def numbers(self, name: str) -> Floats:
        """A feature or any other column as numbers, NaN where it is empty."""
        if name in self.names:
            return self.values[:, self.names.index(name)]
        if (numbers := self.typed.numbers(self._spelt(name))) is None:
            cells = self.column(name).tolist()
            cell = next(each for each in cells if Columns({name: [each]}).numbers(name) is None)
            raise InputError(
                f"{self.source}: {name} must hold numbers, not {cell!r}; correct such cells, or "
                "leave them empty"
            )
        return numbers.copy()

    def matrix(self, names: Sequence[str]) -> Floats:
        """Those features. A model may name other columns among them, such as age."""
        present, values = self.names, self.values
        if absent := set(names).difference(present):
            # A model of release 0.1.0 may know a feature by the name that R gave it.
            spelt = {name: pyradiomics_spelling(name) for name in absent}
            names = [
                each if (each := spelt.get(name)) and each in present else name for name in names
            ]
            columns = set(map(str.casefold, self.columns))
            others = [name for name in absent if name.casefold() in columns]
            present = (*present, *others)
            values = np.column_stack([values, *map(self.numbers, others)])
        return values[:, _positions(present, names, self.source)]

    def rows(self, which: ArrayLike) -> "FeatureTable":
        """The rows picked by index or by a boolean mask, with their slices."""
        rows = np.arange(len(self))[np.asarray(which)]
        return replace(
            self,
            columns=self.typed.rows(rows),
            values=self.values[rows],
            slices=self.slices.of_rows(rows) if self.slices else None,
        )

    def with_features(self, names: Sequence[str]) -> "FeatureTable":
        return replace(self, names=tuple(names), values=self.matrix(names))

    def with_columns(self, columns: Mapping[str, Texts]) -> "FeatureTable":
        return replace(self, columns=self.typed.changed_to({**self.columns, **columns}))

    def without_columns(self, *names: str) -> "FeatureTable":
        kept = {name: cells for name, cells in self.columns.items() if name not in names}
        return replace(self, columns=self.typed.changed_to(kept))

    def _spelt(self, name: str) -> str:
        if name in self.columns:
            return name
        alike = [other for other in self.columns if other.casefold() == name.casefold()]
        if len(alike) != 1:
            raise InputError(
                f"{self.source} has no column {name}; it has {', '.join(self.columns)}. "
                "Add it, or bring it from another file with `join=`."
            )
        return alike[0]


def _positions(present: Sequence[str], wanted: Sequence[str], source: str) -> list[int]:
    position = {name: index for index, name in enumerate(present)}
    absent = [name for name in wanted if name not in position]
    if absent:
        more = f" and {len(absent) - 3} more" if len(absent) > 3 else ""
        raise InputError(
            f"{source} lacks {', '.join(absent[:3])}{more}; "
            "add the columns, or extract the features with the same settings as in training"
        )
    return [position[name] for name in wanted]
