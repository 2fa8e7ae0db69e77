"""What a model has seen, so that it can decline a nodule that is unlike all of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nodulekit.features.regression import quantiles_of
from nodulekit.features.roles import CONFIRMED
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.protocols import as_number
from nodulekit.imaging.volume import Floats
from nodulekit.models.classifier import Classifier, nodule_means, stored_numbers
from nodulekit.models.facts import Fact
from nodulekit.segmentation.faults import FAULTS_COLUMN, Fault, faults_in

SIZE_COLUMNS = ("long_axis_mm", "original_shape_Maximum2DDiameterSlice")
THICKNESS_COLUMNS = ("slice_thickness", "slice_spacing_mm")
OUTLINE_COLUMN = "outline_source"
OUTLINE_KINDS = {
    "learned": "outlines from the learned segmenter",
    "otsu": "outlines from Otsu's threshold",
    "given": "ready-made outlines",
    "corrected": "outlines corrected by hand",
}
# A sample's extremes are not a population's, so a range reaches somewhat beyond them.
SIZE_SLACK = (0.75, 1.25)
THICKNESS_SLACK = (0.4, 1.25)
WIDEST_CT_PIXEL_MM = 1.0
"""A wider voxel in the axial plane comes from coronal or sagittal slices, or from resampling."""
ALWAYS_FINE_PIXEL_MM = 2.0
FEATURE_SLACK_SPANS = 1.0
MAX_STRAY_SHARE = 0.1

Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class TrainingRange:
    """`features` has three rows: the lowest, median and highest raw value of each input.

    `widest_pixel_mm` is in the axial plane. A file that does not give it is taken to be axial.
    """

    size_mm: Span | None
    slice_thickness_mm: Span | None
    outline_kinds: tuple[str, ...]
    features: Floats
    widest_pixel_mm: float = WIDEST_CT_PIXEL_MM

    @classmethod
    def of(cls, raw: FeatureTable, inputs: Floats) -> Self:
        kinds = set(raw.cells(OUTLINE_COLUMN).tolist()) & OUTLINE_KINDS.keys()
        features = quantiles_of(inputs, [0, 0.5, 1])
        spans = _span(sizes_mm(raw)), _span(thicknesses_mm(raw))
        widest_mm = float(np.nanmax(_pixels_mm(raw), initial=WIDEST_CT_PIXEL_MM))
        return cls(*spans, tuple(sorted(kinds)), features, widest_mm)

    def with_facts(self, facts: Sequence[Fact], names: Sequence[str]) -> Self:
        """The lowest and the highest age are two patients' own, so rounded ones replace them."""
        features = self.features.copy()
        for fact in facts:
            for term, mean in zip(fact.terms, fact.means, strict=True):
                features[:, [name == term for name in names]] = [[fact.low], [mean], [fact.high]]
        return replace(self, features=features)

    def objections(self, raw: FeatureTable, inputs: Floats) -> Iterator[tuple[int, str]]:
        """(row, why it lies outside) for each way in which a row does."""
        for what, values, span, slack in (
            ("the nodule measures", sizes_mm(raw), self.size_mm, SIZE_SLACK),
            ("the slices measure", thicknesses_mm(raw), self.slice_thickness_mm, THICKNESS_SLACK),
        ):
            if span:
                low, high = np.multiply(span, slack)
                seen = f"the model was trained on {span[0]:.3g} to {span[1]:.3g} mm"
                for row in np.flatnonzero((values < low) | (values > high)).tolist():
                    yield row, f"{what} {values[row]:.3g} mm, and {seen}"

        # Features are taken in axial sections, so thick axial slices vouch for no other plane.
        pixels_mm, limit_mm = _pixels_mm(raw), self.widest_pixel_mm * THICKNESS_SLACK[1]
        for row in np.flatnonzero(pixels_mm > max(limit_mm, ALWAYS_FINE_PIXEL_MM)).tolist():
            seen = f"the model was trained on axial pixels of up to {self.widest_pixel_mm:.3g} mm"
            yield row, f"the coronal or sagittal slices measure {pixels_mm[row]:.3g} mm, and {seen}"

        for row, kind in enumerate(raw.cells(OUTLINE_COLUMN).tolist()):
            if not self._accepts(kind):
                seen = " and ".join(OUTLINE_KINDS[each] for each in self.outline_kinds)
                yield row, f"the model was trained on {seen}, not on {OUTLINE_KINDS[kind]}"

        low, _, high = self.features
        reach = FEATURE_SLACK_SPANS * (high - low)
        strays = ((inputs < low - reach) | (inputs > high + reach)).sum(axis=1)
        for row in np.flatnonzero(strays > MAX_STRAY_SHARE * len(low)).tolist():
            count = f"{strays[row]} of the model's {len(low)} features"
            yield row, f"{count} lie far outside the values that it was trained on"

    def _accepts(self, kind: str) -> bool:
        if not self.outline_kinds or kind not in OUTLINE_KINDS:
            return True
        # A correction brings an outline nearer to the one that a radiologist would draw.
        return kind in self.outline_kinds or (
            kind == "corrected" and self.outline_kinds != ("otsu",)
        )

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"features": self.features.tolist()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], feature_count: int) -> Self:
        size, thickness = (
            None if stored[name] is None else _span(stored_numbers(stored, name, 2))
            for name in ("size_mm", "slice_thickness_mm")
        )
        kinds = tuple(stored["outline_kinds"])
        if not set(kinds) <= OUTLINE_KINDS.keys():
            raise ValueError("it names an unknown kind of outline")
        features = stored_numbers(stored, "features", 3, feature_count)
        widest_mm = float(stored.get("widest_pixel_mm", WIDEST_CT_PIXEL_MM))
        return cls(size, thickness, kinds, features, widest_mm)


def model_inputs(classifier: Classifier, table: FeatureTable) -> Floats:
    return nodule_values(table, classifier.feature_names, classifier.reads_slices)


def nodule_values(table: FeatureTable, names: Sequence[str], by_slice: bool) -> Floats:
    """One row per nodule. Features of slices are averaged over the nodule."""
    if not (by_slice and table.slices):
        return table.matrix(names)
    columns, owner = table.slices.matrix(names).T, table.slices.owner
    return np.column_stack([nodule_means(column, owner, len(table)) for column in columns])


def sizes_mm(table: FeatureTable) -> Floats:
    """The largest axial diameter of each nodule; NaN where the table does not tell."""
    measured, feature = (_plain_numbers(table, name) for name in SIZE_COLUMNS)
    return np.where(np.isnan(measured), feature, measured)


def thicknesses_mm(table: FeatureTable) -> Floats:
    """The larger of the stated slice thickness and the distance between slices, in any plane."""
    axial = np.fmax(*(_plain_numbers(table, name) for name in THICKNESS_COLUMNS))
    pixels = _pixels_mm(table)
    return np.where(pixels > WIDEST_CT_PIXEL_MM, np.maximum(axial, pixels), axial)


def faults_of(table: FeatureTable) -> list[tuple[Fault, ...]]:
    """For each row. A table from before the checks, or from another program, has none."""
    has_review = "review" in table.columns
    columns = (table.cells(name).tolist() for name in (FAULTS_COLUMN, "review", CONFIRMED))
    return [
        faults_in(cell, review if has_review else None, confirmed == "yes")
        for cell, review, confirmed in zip(*columns, strict=True)
    ]


def _pixels_mm(table: FeatureTable) -> Floats:
    return _plain_numbers(table, "pixel_mm")


def _plain_numbers(table: FeatureTable, name: str) -> Floats:
    """NaN for an absent column, and for a cell such as "thin" or "<6"."""
    if name in table.names:
        return table.numbers(name)
    distinct, rows = np.unique(table.cells(name), return_inverse=True)
    return np.array([as_number(cell) for cell in distinct.tolist()], dtype=np.float64)[rows]


def _span(values: Floats) -> Span | None:
    known = values[~np.isnan(values)]
    return (float(known.min()), float(known.max())) if len(known) else None
