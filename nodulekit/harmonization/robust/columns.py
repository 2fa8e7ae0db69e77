"""The columns that the robust method reads: protocols, as names or as numbers, and the size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nodulekit.errors import InputError
from nodulekit.features.anchored_names import STEADY_DIAMETER
from nodulekit.features.roles import column_key
from nodulekit.features.table import FeatureTable, Texts
from nodulekit.harmonization.protocols import (
    MIN_SCANS,
    Mask,
    are_mostly_rare,
    as_number,
    count_cells,
    is_quantity,
    numbers_of,
)
from nodulekit.imaging.volume import Floats

# The best first. Only their order counts, so a diameter serves as a volume does.
SIZE_COLUMNS = (
    *("original_shape_MeshVolume", "original_shape_VoxelVolume", "nodule_diameter_mm"),
    *(STEADY_DIAMETER, "volume_mm3", "volume"),
    *("mean_diameter_mm", "diameter_mm", "diameter", "long_axis_mm"),
    *("original_shape_Maximum3DDiameter", "original_shape_Maximum2DDiameterSlice"),
    *("original_shape_MajorAxisLength", "size_mm", "size"),
)
MAX_KNOTS, MAX_DEGREE = 8, 3
# How far a number may lie beyond those of the fit, as a share of their range.
RANGE_SLACK = 0.25


@dataclass(frozen=True, eq=False)
class BatchColumn:
    """The protocols that have a correction. One that is a number may also lie between `knots`."""

    knots: tuple[float, ...]
    names: tuple[str, ...]

    @classmethod
    def of(cls, column: str, cells: Texts) -> Self:
        counts = count_cells(cells)
        common = [name for name, count in counts.items() if count >= MIN_SCANS]
        if is_quantity(column, cells):
            numbers = np.sort(numbers_of(cells))
            numbers = numbers[~np.isnan(numbers)]
            # One or two scans at an end say too little of the range there.
            inner = numbers[MIN_SCANS - 1 : len(numbers) - MIN_SCANS + 1]
            knots = np.unique(inner)
            if len(knots) > MAX_KNOTS:
                knots = knots[np.linspace(0, len(knots) - 1, MAX_KNOTS).round().astype(int)]
            return cls(tuple(knots.tolist()), tuple(n for n in common if as_number(n) is None))
        if len(counts) > 1 and are_mostly_rare(cells):
            raise InputError(
                f"most scans have a protocol with fewer than {MIN_SCANS} scans, and "
                f"{column} has {len(counts)} different values. Add scans, or leave that column out."
            )
        return cls((), tuple(common))

    @property
    def protocols(self) -> tuple[str, ...]:
        return (*(f"{knot:.12g}" for knot in self.knots), *self.names)

    def weights(self, cells: Texts) -> Floats:
        """Scans by protocols. A number beyond the range counts as its end, and a new name as 0."""
        named = cells[:, None] == np.array(self.names, dtype=np.str_)
        numbers = numbers_of(cells)
        between = [np.interp(numbers, self.knots, each) for each in np.eye(len(self.knots))]
        return np.column_stack([*(np.where(np.isnan(numbers), 0, each) for each in between), named])

    def knows(self, cells: Texts) -> Mask:
        known = np.isin(cells, self.protocols)
        if self.knots:
            numbers, slack = numbers_of(cells), RANGE_SLACK * (self.knots[-1] - self.knots[0])
            known |= (numbers >= self.knots[0] - slack) & (numbers <= self.knots[-1] + slack)
        return known

    def contrasts(self, counts: Floats, reference: str) -> Floats:
        """Protocols by terms, all 0 at the reference. Numbers share a polynomial's few terms."""
        contrasts, knots = np.eye(len(counts)), len(self.knots)
        at_reference = self.weights(np.array([reference]))[0]
        if knots:
            centred = np.array(self.knots) - np.mean(self.knots)
            powers = np.vander(centred, min(knots, MAX_DEGREE + 1), increasing=True)
            root = np.sqrt((counts[:knots] + 1) / (counts[:knots] + 1).sum())[:, None]
            # Uncorrelated over the scans, and with the spread of two equal groups at 0 and 1.
            curves = np.linalg.qr(powers * root)[0][:, 1:] / root / 2
            smooth = contrasts[:, :knots] @ np.column_stack([np.ones(knots), curves])
            contrasts = np.hstack([smooth, contrasts[:, knots:]])
        dropped = 0 if at_reference[:knots].any() else at_reference.argmax() - len(counts)
        contrasts = np.delete(contrasts, dropped, axis=1)
        return contrasts - at_reference @ contrasts


def size_column(table: FeatureTable) -> str | None:
    """A feature goes before any other column, since every new case brings the features."""
    for names in (table.names, tuple(table.columns)):
        present = {column_key(name): name for name in names}
        for name in filter(None, (present.get(column_key(each)) for each in SIZE_COLUMNS)):
            sizes = sizes_of(table, name)
            known = sizes[~np.isnan(sizes)]
            if 2 * len(known) > len(table) and len(np.unique(known)) > MAX_DEGREE:
                return name
    return None


def with_size_kept(table: FeatureTable, names: Sequence[str]) -> FeatureTable:
    """With those features alone. A size among the others stays, as a plain column."""
    dropped = [name for name in table.names if name in SIZE_COLUMNS and name not in names]
    sizes = {name: table.numbers(name).astype(np.str_) for name in dropped}
    return table.with_features(names).with_columns(sizes)


def sizes_of(table: FeatureTable, column: str | None) -> Floats:
    if column in table.names:
        return np.where(np.isfinite(sizes := table.numbers(str(column))), sizes, np.nan)
    alike = (name for name in table.columns if column and column_key(name) == column_key(column))
    return numbers_of(table.cells(next(alike, "")))
