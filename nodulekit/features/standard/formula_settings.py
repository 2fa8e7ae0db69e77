"""The settings that reach inside the first-order and texture formulas."""

from dataclasses import dataclass

INTENSITY_CLASSES = ("firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")

WEIGHTING_NORMS = {"manhattan": 1.0, "euclidean": 2.0, "infinity": float("inf")}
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
