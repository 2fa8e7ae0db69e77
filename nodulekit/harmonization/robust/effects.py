"""The effects of protocols on normal scores: measured by regression, and then shrunk.

An effect has three rows: the shift, how the shift grows with size, and the log of the scale.
"""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from nodulekit.features.names import is_filtered_feature
from nodulekit.harmonization.robust.shrinkage import Difference, Variation, real_effects
from nodulekit.harmonization.step import Codes
from nodulekit.imaging.volume import Floats

PATTERNS_FILE = Path(__file__).with_name("patterns.json")
SHIFT, BY_SIZE, LOG_SCALE = range(3)
# As if each term had so many scans more, with no effect. It parts columns that coincide, and
# keeps a small group's uncertain trend with size from hiding its shift.
RIDGE, BY_SIZE_RIDGE = 0.5, 8.0
FILLING_ROUNDS = 8
# For each row. Noise widens a few nodules' values a lot, and a scale would move all the others.
CAUTIONS = (3.0, 5.0, 8.0)


@dataclass(frozen=True, eq=False)
class Regression:
    """Of values on a baseline and on terms. `solver` turns values into the terms' `slopes`."""

    baseline: Floats
    slopes: Floats
    residuals: Floats
    solver: Floats

    @classmethod
    def of(
        cls, values: Floats, baseline: Floats, terms: Floats, ridge: Floats | float = RIDGE
    ) -> Self:
        design, kept = np.hstack([baseline, terms]), baseline.shape[1]
        ridge = np.r_[np.full(kept, 1e-6), np.full(terms.shape[1], ridge)]
        solver = np.linalg.solve(design.T @ design + np.diag(ridge), design.T)
        present = ~np.isnan(values)
        gappy = np.flatnonzero(~present.all(axis=0))
        present, slopes = present[:, gappy], solver @ values
        filled = np.where(present, values[:, gappy], 0)
        for _ in range(FILLING_ROUNDS):
            filled = np.where(present, filled, design @ (solver @ filled))
        slopes[:, gappy] = solver @ filled
        residuals = values - design @ slopes
        # Fewer values leave more to chance.
        shares = np.maximum(present.mean(axis=0), 0.05)
        residuals[:, gappy] = np.where(present, residuals[:, gappy], 0) / shares
        return cls(slopes[:kept], slopes[kept:], residuals, solver[kept:])

    def variation(self) -> Variation:
        used = len(self.baseline) + len(self.slopes)
        return Variation.of(self.residuals, max(len(self.residuals) - used, 1))

    def chances(self, variation: Variation, patients: Codes) -> Floats:
        """Each slope's variance over a nodule's. It grows where a patient's nodules are alike."""
        plain = np.square(self.solver).sum(axis=1)
        along = (self.residuals / variation.spread) @ variation.axes.T
        along /= np.sqrt(variation.variances[:-1])
        order = np.argsort(patients, kind="stable")
        starts, along = np.flatnonzero(np.diff(patients[order], prepend=-1)), along[order]
        sums = [np.add.reduceat(each[order, None] * along, starts) for each in self.solver]
        by_patient = np.array([np.square(each).sum() for each in sums])
        return np.maximum(plain, by_patient * len(along) / max(np.square(along).sum(), 1e-12))


@dataclass(frozen=True, eq=False)
class Measured:
    """The regressions of the scores, and of the size of what those leave, which gives the scale."""

    location: Regression
    scale: Regression
    effects: Floats

    @classmethod
    def of(cls, scores: Floats, baseline: Floats, terms: Floats, size: Floats) -> Self:
        """`effects` are terms by three rows by features, before any shrinking."""
        ridge = np.repeat([RIDGE, BY_SIZE_RIDGE], terms.shape[1])
        location = Regression.of(scores, baseline, np.hstack([terms, terms * size[:, None]]), ridge)
        distances = np.abs(location.residuals)
        distances /= np.maximum(distances.mean(axis=0), 1e-3)
        scale = Regression.of(np.where(np.isnan(scores), np.nan, distances), baseline, terms)
        usual = np.maximum(baseline.mean(axis=0) @ scale.baseline, 0.1)
        log_scales = np.log(np.clip(1 + scale.slopes / usual, 0.1, 10))
        return cls(location, scale, np.stack([*np.split(location.slopes, 2), log_scales], axis=1))


def shrunk(
    measured: Floats,
    chances: Sequence[float],
    variations: Sequence[Variation],
    patterns: Floats,
    has_size: bool,
) -> Floats:
    """One term's effect. `chances` and `variations` have an entry for each of its three rows."""
    rows = [SHIFT, BY_SIZE, LOG_SCALE] if has_size else [SHIFT, LOG_SCALE]
    effect = np.zeros_like(measured)
    effect[rows] = real_effects(
        [
            Difference(
                measured[r], variations[r], chances[r], patterns[:, r], r == SHIFT and not has_size
            )
            for r in rows
        ],
        [CAUTIONS[r] for r in rows],
    )
    return effect


def judged_together(names: Sequence[str]) -> list[Codes]:
    """The places of the unfiltered features, and of the filtered ones if there are any.

    The filtered ones have no patterns, and are often ten times as many. Judged with the others,
    they drown the patterns: on 60 simulated scans, 93% of the others' error stayed, and not 69%.
    """
    is_filtered = np.array(list(map(is_filtered_feature, names)), bool)
    return [np.flatnonzero(part) for part in (~is_filtered, is_filtered) if part.any()]


def patterns_of(names: Sequence[str]) -> Floats:
    """The main effects of simulated protocols. They are 0 for a feature that was not simulated."""
    known = _known_patterns()
    nothing = np.zeros_like(next(iter(known.values())))
    return np.stack([known.get(name, nothing) for name in names], axis=-1)


@functools.cache
def _known_patterns() -> dict[str, Floats]:
    stored = json.loads(PATTERNS_FILE.read_text(encoding="utf-8"))["features"]
    return {name: np.array(patterns) for name, patterns in stored.items()}
