"""One nodule, from mark to score. The commands and the Slicer logics all come through here."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from nodulekit.display import Displayed
from nodulekit.errors import InputError
from nodulekit.features.anchored import anchored_features
from nodulekit.features.anchored_names import FINE_FEATURES, LOBULATION, SPICULATION
from nodulekit.features.descriptions import describe_feature
from nodulekit.features.engine import FeatureEngine, OwnEngine
from nodulekit.features.findings.findings import Findings, find, steady_features
from nodulekit.features.maps import feature_maps
from nodulekit.features.names import is_steady_feature
from nodulekit.features.parameters import padding
from nodulekit.features.roles import is_confirmed
from nodulekit.features.settings import FeatureSettings, SliceSettings
from nodulekit.features.table import FeatureTable, SliceTable
from nodulekit.features.values import FeatureValues, SliceValues
from nodulekit.harmonization.protocols import as_number
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Mark
from nodulekit.imaging.shear import squared
from nodulekit.imaging.volume import Volume
from nodulekit.models.model import Model, Prediction
from nodulekit.models.score_warnings import FlagWarning
from nodulekit.models.training_range import OUTLINE_COLUMN
from nodulekit.progress import long_step
from nodulekit.segmentation.faults import FAULTS_COLUMN, Fault, faults_cell
from nodulekit.segmentation.given import checked
from nodulekit.segmentation.measurements import Measurements, measure
from nodulekit.segmentation.scan_checks import scan_faults
from nodulekit.segmentation.segment import Segmentation, segment, touches_scan_edge
from nodulekit.segmentation.settings import SegmenterSettings
from nodulekit.settings import PAPER_PRESETS, Settings, differences, require_choice
from nodulekit.threads import one_blas_thread

ENGINES = ("nodulekit", "pyradiomics")
# The screening paper's section 3.2: (thickest slice, widest pixel) in mm. Either pair will do.
SCAN_QUALITY_RULE = ((2.5, 0.71), (1.5, 0.86))
NO_SURROUNDINGS = "the outline is flat or leaves no surroundings"


@dataclass(frozen=True)
class ExtractionSettings(Settings):
    """`parameters` is the content of a PyRadiomics parameter file, and replaces `features`."""

    segmenter: SegmenterSettings = field(default_factory=SegmenterSettings)
    features: FeatureSettings = field(default_factory=FeatureSettings)
    slices: SliceSettings = field(default_factory=SliceSettings)
    engine: str = ENGINES[0]
    parameters: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        require_choice("the feature engine", self.engine, ENGINES)
        if self.parameters is not None and self.features.filters:
            raise InputError("the parameter file sets the filters; drop `filters=`")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ExtractionSettings):
            return NotImplemented
        return vars(self) == vars(other) and self.has_file(other.parameters)

    def has_file(self, parameters: dict[str, Any] | None) -> bool:
        """Whether it has the same parameter file, however it reads a scan's padding."""
        return not differences(*(p and padding.unmarked(p) for p in (self.parameters, parameters)))

    def to_dict(self) -> dict[str, Any]:
        parameters = None if self.parameters is None else padding.to_store(self.parameters)
        return super().to_dict() | {"parameters": parameters}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        if isinstance(parameters := stored.get("parameters"), dict):
            stored = stored | {"parameters": padding.from_store(parameters)}
        return super().from_dict(stored)


def extraction_preset(name: str | None) -> ExtractionSettings:
    """The paper's choices, or with None the recommended ones. Only the segmenter differs."""
    require_choice("the preset", name, (None, *PAPER_PRESETS))
    if name == "screening-paper":
        return ExtractionSettings(SegmenterSettings("otsu"))
    return ExtractionSettings()


def meets_scan_quality_rule(stated_thickness: str, pixel_mm: float, spacing_mm: float) -> bool:
    """The paper gives its limits to two decimals, so a pixel of 0.7109 mm counts as 0.71."""
    thickness_mm = as_number(stated_thickness) or spacing_mm
    return any(
        round(thickness_mm, 2) <= thickest and round(pixel_mm, 2) <= widest
        for thickest, widest in SCAN_QUALITY_RULE
    )


@dataclass(frozen=True, eq=False, repr=False)
class Nodule(Displayed):
    """All that is known of an outlined nodule. `spacing_mm` runs along L, P and S."""

    segmentation: Segmentation
    source: str
    touches_scan_edge: bool
    spacing_mm: tuple[float, ...]
    measurements: Measurements
    findings: Findings
    features: FeatureValues
    slices: SliceValues
    settings: ExtractionSettings
    thumbnail: bytes = b""
    faults: tuple[Fault, ...] = ()

    def __post_init__(self) -> None:
        # Scenes and studies keep the segmenter's doubt among its flags, so the fault follows them.
        others = tuple(fault for fault in self.faults if fault is not Fault.DOUBTFUL)
        doubt = (Fault.DOUBTFUL,) * self.segmentation.is_doubtful
        object.__setattr__(self, "faults", doubt + others)

    @property
    def outline(self) -> Outline:
        return self.segmentation.outline

    @property
    def review(self) -> tuple[str, ...]:
        flags = (*self.segmentation.review, *(fault.flag for fault in self.faults))
        return tuple(dict.fromkeys(flags))

    def columns(self, acquisition: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Its cells in features.csv, apart from the features."""
        pixel_mm, spacing_mm = max(self.spacing_mm[:2]), self.spacing_mm[2]
        stated = (acquisition or {}).get("slice_thickness", "")
        return {
            OUTLINE_COLUMN: self.source,
            "review": "; ".join(self.review),
            FAULTS_COLUMN: faults_cell(self.faults),
            "touches_scan_edge": self.touches_scan_edge,
            **asdict(self.measurements),
            **asdict(self.findings),
            "pixel_mm": pixel_mm,
            "slice_spacing_mm": spacing_mm,
            "scan_quality_rule": meets_scan_quality_rule(stated, pixel_mm, spacing_mm),
            "skipped_slices": self.slices.skipped,
            "missing": self.why_missing(),
        }

    def facts(self) -> dict[str, str]:
        found = self.measurements
        kind = found.nodule_type + " mass" * found.is_mass
        return {
            "Size": f"{found.long_axis_mm:.1f} x {found.short_axis_mm:.1f} mm, {kind}",
            "Longest in any plane": f"{found.longest_diameter_mm:.1f} mm",
            "Volume": f"{found.volume_mm3:,.0f} mm³",
            "Core density": f"{found.core_hu:.0f} HU",
            **{f"{name} (estimated)": said for name, said in self.estimates().items() if said},
            "Outline": self.source,
            "Please check": "; ".join(
                [*self.review, *["it touches the scan's edge"] * self.touches_scan_edge]
            ),
            "Features": str(len(self.features.values)),
            "Not computed": self.why_missing(),
        }

    def estimates(self) -> dict[str, str]:
        """The findings in words. One that could not be estimated is empty."""
        spiculation, lobulation = (
            "" if math.isnan(rating) else describe_feature(name).shown(rating)
            for name in (SPICULATION, LOBULATION)
            for rating in [self.features.values[name]]
        )
        return {
            "Margin": self.findings.margin,
            "Spiculation": spiculation,
            "Lobulation": lobulation,
            "Calcification": self.findings.calcification_pattern,
            "Pleural contact": _text(self.findings.pleural_contact),
        }

    def png(self) -> bytes:
        return self.thumbnail

    def why_missing(self) -> str:
        names_by_reason = defaultdict(list)
        for name, reason in self.features.missing.items():
            names_by_reason[reason].append(name)
        return "; ".join(
            f"{', '.join(names) if len(names) <= 3 else f'{len(names)} features'}: {reason}"
            for reason, names in names_by_reason.items()
        )

    def as_table(self, columns: Mapping[str, str] | None = None) -> FeatureTable:
        """A table of one row. `columns` are the case's own, such as its acquisition parameters."""
        cells = {"case_id": "nodule", **(columns or {}), **self.columns(columns)}
        values, slices = self.features.values, self.slices
        owner = np.zeros(len(slices.position_mm), dtype=np.int64)
        return FeatureTable(
            {name: np.array([_text(cell)]) for name, cell in cells.items()},
            tuple(values),
            np.array([list(values.values())], dtype=np.float64),
            SliceTable(owner, slices.position_mm, slices.names, slices.values),
            self.settings.to_dict(),
            source="the nodule",
        )


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Displayed):
    """`score_range` spans the scores from slightly changed boxes; None if there was no box."""

    nodule: Nodule
    prediction: Prediction
    score_range: tuple[float, float] | None

    def facts(self) -> dict[str, str]:
        """Without a prediction no score is shown, since it would be read as one."""
        said = self.prediction
        return {
            "Prediction": said.word or "none",
            "Score": _never_certain(said.score) if said.word and said.score is not None else "",
            "Reasons": "; ".join(said.reasons),
            "Warnings": "; ".join(said.warnings),
        } | self.nodule.facts()

    def png(self) -> bytes:
        return self.nodule.png()


@long_step
@one_blas_thread()
def analyze(
    scan: Volume,
    region: Mark | Outline | Segmentation,
    settings: ExtractionSettings | None = None,
    engine: FeatureEngine | None = None,
    corrected: bool = False,
    confirmed: bool = False,
) -> Nodule:
    """Outline the box or check the outline, then measure. A `Segmentation` is taken as it is."""
    settings = settings or ExtractionSettings()
    if engine is None and settings.engine != ENGINES[0]:
        raise InputError("pass engine=nodulekit.workflows.engines.feature_engine(settings)")
    engine = engine or OwnEngine(settings.parameters)
    faults: tuple[Fault, ...] = ()
    if isinstance(region, Mark):
        segmentation = segment(scan, region, settings.segmenter, confirmed)
        source = settings.segmenter.method
    else:
        segmentation, faults = (
            checked(scan, region) if isinstance(region, Outline) else (region, ())
        )
        source = "corrected" if corrected else "given"
    outline = segmentation.outline
    square = squared(scan, outline)
    usual = engine.volume_features(*square, settings.features)
    findings, steady = find(*square)
    return Nodule(
        segmentation,
        source,
        touches_scan_edge(scan, outline),
        tuple(square[1].in_lps_order().spacing_mm.round(6).tolist()),
        measure(scan, outline),
        findings,
        usual | _explained(anchored_features(*square) | steady),
        engine.slice_features(*square, settings.slices),
        settings,
        faults=faults + scan_faults(scan, outline),
    )


def maps_of(
    scan: Volume,
    region: Mark | Outline | Segmentation,
    features: Iterable[str] | str,
    radius: int | None,
    settings: ExtractionSettings,
) -> dict[str, Volume]:
    """Feature maps inside the outline that `analyze` would describe."""
    if isinstance(region, Mark):
        region = segment(scan, region, settings.segmenter)
    elif isinstance(region, Outline):
        region, _ = checked(scan, region)
    options = (settings.features, settings.parameters)
    return feature_maps(scan, region.outline, features, radius, *options)


def extraction_of(model: Model) -> ExtractionSettings:
    """How to outline and describe a nodule for this model."""
    if model.extraction is None:
        raise InputError(
            "this model was trained on a table that does not say how its features were made, so "
            "it scores tables, not images. Give it such a table, or train on a study from extract."
        )
    return ExtractionSettings.from_dict(model.extraction)


@long_step
@one_blas_thread()
def assess(
    scan: Volume,
    region: Mark | Outline,
    model: Model | None = None,
    columns: Mapping[str, str] | None = None,
    engine: FeatureEngine | None = None,
    corrected: bool = False,
) -> Assessment:
    """Analyze a nodule as the model's training nodules were, and score it."""
    model = model or Model.load()
    confirmed = is_confirmed(columns or {})
    nodule = analyze(scan, region, extraction_of(model), engine, corrected, confirmed)
    return assess_nodule(scan, nodule, model, columns, engine)


@long_step
@one_blas_thread()
def assess_nodule(
    scan: Volume,
    nodule: Nodule,
    model: Model,
    columns: Mapping[str, str] | None = None,
    engine: FeatureEngine | None = None,
) -> Assessment:
    """Score a nodule whose features were computed as the model's were."""
    [prediction] = model.predict(nodule.as_table(columns))
    warnings = [*prediction.warnings, *map(FlagWarning.of, nodule.review)]
    if prediction.score is None:
        warnings += filter(None, [nodule.why_missing()])
        return Assessment(nodule, replace(prediction, warnings=tuple(warnings)), None)

    scores = [prediction.score]
    for outline in nodule.segmentation.alternatives:
        if all(map(is_steady_feature, set(model.needed_features) - {"long_axis_mm"})):
            other = replace(nodule, features=_explained(steady_features(*squared(scan, outline))))
            if "long_axis_mm" in model.needed_features:
                other = replace(other, measurements=measure(scan, outline))
        elif set(model.needed_features) <= FINE_FEATURES.keys():
            other = replace(nodule, features=_explained(anchored_features(*squared(scan, outline))))
        else:
            other = analyze(scan, Segmentation(outline), nodule.settings, engine)
        scores.append(float(model.score(other.as_table(columns)).scores[0]))
    low, high = float(np.nanmin(scores)), float(np.nanmax(scores))
    if prediction.word and low < model.classifier.threshold <= high:
        warnings.append("a slightly different outline gives the other prediction")
    score_range = (low, high) if len(scores) > 1 else None
    return Assessment(nodule, replace(prediction, warnings=tuple(warnings)), score_range)


def _never_certain(score: float) -> str:
    return "above 0.999" if 0.999 < score < 1 else f"{score:.3g}"


def _explained(values: dict[str, float]) -> FeatureValues:
    undefined = [name for name, value in values.items() if math.isnan(value)]
    return FeatureValues(values, dict.fromkeys(undefined, NO_SURROUNDINGS))


def _text(cell: object) -> str:
    return ("yes" if cell else "no") if isinstance(cell, bool) else str(cell)
