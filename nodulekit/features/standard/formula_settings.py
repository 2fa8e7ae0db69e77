"""The settings that reach inside the first-order and texture formulas."""

from dataclasses import dataclass

import numpy as np

from nodulekit.imaging.volume import Floats, Integers

INTENSITY_CLASSES = ("firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")

WEIGHTING_NORMS = {"manhattan": 1.0, "euclidean": 2.0, "infinity": np.inf}
"""Besides these, "no_weighting" adds up the matrices of all directions as they are."""


@dataclass(frozen=True)
class FormulaSettings:
    """With PyRadiomics' defaults and meanings. Whoever builds one checks the values.

    `flat_axis` is force2Ddimension (0 is k) where force2D is on, `shift` is voxelArrayShift, and
    `weighting` is weightingNorm. `extra` adds deprecated features (StandardDeviation), and
    `skipped` leaves out features, which saves the most for MCC.
    """

    bin_width: float = 25.0
    bin_count: int | None = None
    classes: tuple[str, ...] = INTENSITY_CLASSES
    distances: tuple[int, ...] = (1,)
    flat_axis: int | None = None
    shift: float = 0.0
    gldm_alpha: int = 0
    symmetric_glcm: bool = True
    weighting: str | None = None
    extra: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()

    def run_weights(self, directions: Integers, spacing_mm: Floats) -> Floats | None:
        """The length of each step. None where features are averaged over directions instead."""
        if self.weighting not in WEIGHTING_NORMS:
            return np.ones(len(directions)) if self.weighting else None
        steps_mm = directions * spacing_mm[::-1]
        return np.asarray(np.linalg.norm(steps_mm, WEIGHTING_NORMS[self.weighting], axis=1))

    def pair_weights(self, directions: Integers, spacing_mm: Floats) -> Floats | None:
        """Near pairs count the most."""
        lengths_mm = self.run_weights(directions, spacing_mm)
        return None if lengths_mm is None else np.exp(-(lengths_mm**2))
