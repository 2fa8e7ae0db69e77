"""Features that are missing in the same scans are computed together, on the scans that remain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats


@dataclass(frozen=True, eq=False)
class Block:
    """A part of a features-by-scans matrix with no missing value."""

    features: NDArray[np.int64]
    scans: NDArray[np.int64]

    def of(self, values: Floats) -> Floats:
        if values.shape == (len(self.features), len(self.scans)):
            return values
        return values[self.features].take(self.scans, axis=1)


def feature_rows(table: FeatureTable, names: tuple[str, ...], slices: bool) -> tuple[Floats, Any]:
    """The values to harmonize, and for each of their rows its row in the table."""
    if not slices:
        values = table.values if names == table.names else table.matrix(names)
        owner = np.arange(len(table))
    elif table.slices is None:
        raise InputError(f"{table.source} has no slice features; give a study folder")
    else:
        values, owner = table.slices.matrix(names), table.slices.owner
    return np.where(np.isfinite(values), values, np.nan), owner


def complete_blocks(values: Floats) -> list[Block]:
    """Each feature is in one block, unless it has no value at all."""
    present = ~np.isnan(values)
    alike: dict[bytes, list[int]] = {}
    for feature, pattern in enumerate(present):
        alike.setdefault(pattern.tobytes(), []).append(feature)
    return [
        Block(np.array(features), np.flatnonzero(present[features[0]]))
        for features in alike.values()
        if present[features[0]].any()
    ]
