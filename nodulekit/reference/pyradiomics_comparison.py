"""How far our feature values lie from PyRadiomics', class by class."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nodulekit.features.engine import OwnEngine
from nodulekit.features.names import feature_class
from nodulekit.features.settings import FeatureSettings, SliceSettings
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.reference.pyradiomics_engine import PyRadiomicsEngine

TOLERANCE = 1e-6
ROUNDED_ZERO = 1e-6
"""PyRadiomics gives up to about 1e-7 for a true 0, as it takes roots of rounding errors."""


@dataclass(frozen=True)
class Difference:
    """Relative to PyRadiomics' value. Infinite where only PyRadiomics has a value."""

    relative: float
    feature: str
    case_id: str


@dataclass(frozen=True)
class Comparison:
    """`largest` has an entry for each class and filter, such as "glcm by slice" and "wavelet".

    `unchecked` counts values that we have and PyRadiomics has not, as for a single voxel.
    `failures` are (case id, cause) of the cases that could not be compared.
    """

    largest: dict[str, Difference] = field(default_factory=dict)
    nodules: int = 0
    unchecked: int = 0
    failures: tuple[tuple[str, str], ...] = ()

    @property
    def agrees(self) -> bool:
        return bool(self.largest) and all(d.relative <= TOLERANCE for d in self.largest.values())

    def lines(self) -> list[str]:
        """A plain-text table, and the verdict."""
        if not self.largest:
            return ["No value could be compared with PyRadiomics."]
        nodules = f"{self.nodules} nodule{'s' * (self.nodules != 1)}"
        lines = [f"Largest relative difference from PyRadiomics, over {nodules}:"]
        for name, worst in self.largest.items():
            place = f"{worst.feature} of {worst.case_id}" if worst.relative else ""
            lines.append(f"  {name:<20} {worst.relative:<8.2g} {place}".rstrip())
        if self.unchecked:
            lines.append(f"{self.unchecked} values are unchecked, as PyRadiomics gives none.")
        verdict = "The values agree to" if self.agrees else "The values DIFFER by more than"
        return [*lines, f"{verdict} {TOLERANCE:g}."]


def combined(comparisons: Iterable[Comparison]) -> Comparison:
    parts = list(comparisons)
    largest: dict[str, Difference] = {}
    for name, difference in (entry for part in parts for entry in part.largest.items()):
        if name not in largest or difference.relative > largest[name].relative:
            largest[name] = difference
    return Comparison(
        largest,
        sum(part.nodules for part in parts),
        sum(part.unchecked for part in parts),
        tuple(failure for part in parts for failure in part.failures),
    )


def compare_with_pyradiomics(
    scan: Volume,
    outline: Outline,
    features: FeatureSettings,
    slices: SliceSettings,
    case_id: str = "the nodule",
    parameters: dict[str, Any] | None = None,
) -> Comparison:
    engines = OwnEngine(parameters), PyRadiomicsEngine(parameters)
    ours, theirs = (engine.volume_features(scan, outline, features).values for engine in engines)
    names = list(ours | theirs)
    own_row, other_row = (
        [values.get(name, math.nan) for name in names] for values in (ours, theirs)
    )
    volume = compare_values(names, own_row, other_row, case_id)
    own, other = (engine.slice_features(scan, outline, slices) for engine in engines)
    if np.array_equal(own.position_mm, other.position_mm):
        by_slice = compare_values(own.names, own.values, other.values, case_id, " by slice")
    else:
        by_slice = Comparison({"slices": Difference(math.inf, "the skipped slices", case_id)})
    return combined([volume, by_slice, Comparison(nodules=1)])


def compare_values(
    names: Sequence[str], ours: ArrayLike, theirs: ArrayLike, case_id: str, suffix: str = ""
) -> Comparison:
    """Values in one row or in several, with a column for each name."""
    own, other = np.atleast_2d(ours), np.atleast_2d(theirs)
    worst = relative_differences(own, other).max(axis=0, initial=0.0)
    largest: dict[str, Difference] = {}
    for index in np.flatnonzero(~np.isnan(other).all(axis=0)).tolist():
        image = names[index].partition("_")[0].partition("-")[0]
        key = f"{feature_class(names[index])}{suffix}" if image == "original" else image
        if key not in largest or worst[index] > largest[key].relative:
            largest[key] = Difference(float(worst[index]), names[index], case_id)
    return Comparison(largest, unchecked=int((np.isnan(other) & ~np.isnan(own)).sum()))


def relative_differences(ours: Floats, theirs: Floats) -> Floats:
    """0 where PyRadiomics has none or both are 0 but for rounding; infinite where we have none."""
    with np.errstate(divide="ignore", invalid="ignore"):
        relative = np.abs(ours - theirs) / np.abs(theirs)
    both_zero = np.maximum(np.abs(ours), np.abs(theirs)) < ROUNDED_ZERO
    relative[both_zero & (np.minimum(np.abs(ours), np.abs(theirs)) < 1e-9)] = 0.0
    return np.where(np.isnan(theirs), 0.0, np.where(np.isnan(ours), np.inf, relative))
