"""What a table says about its acquisition before any fit: for choosing what to harmonize over."""

import dataclasses
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from nodulekit.features.findings.findings import Findings
from nodulekit.features.roles import (
    CLINICAL_COLUMNS,
    CONFIRMED,
    ID_COLUMNS,
    ROW_KEY,
    SOURCE_COLUMNS,
)
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.dependence import Dependence, measure_dependence
from nodulekit.harmonization.protocols import MIN_SCANS, UNKNOWN, as_number, protocol_counts
from nodulekit.harmonization.settings import PAPER_BATCH, HarmonizationSettings
from nodulekit.imaging.acquisition import ACQUISITION_COLUMNS
from nodulekit.segmentation.measurements import Measurements

Found = TypeVar("Found")

MAX_LEVELS = 20
NOT_FOR_GROUPING = {
    *(*ID_COLUMNS, *SOURCE_COLUMNS, ROW_KEY, "label", "scan_date", "synthetic"),
    *("review", "faults", "missing", "skipped_slices", "pixel_mm", "slice_spacing_mm"),
    *(each.name for each in dataclasses.fields(Measurements) if each.type is float),
}
NO_PROTOCOLS = (
    *("stage", "nodule_type", "outline_source", "touches_scan_edge", CONFIRMED),
    *CLINICAL_COLUMNS,
    *(each.name for each in dataclasses.fields(Findings)),
)
COLUMN_TITLES = {
    "manufacturer": "Manufacturer",
    "model": "Scanner model",
    "kvp": "Tube voltage",
    "focal_spot": "Focal spot",
    "kernel": "Kernel",
    "slice_thickness": "Slice thickness",
    "contrast": "Contrast",
    "source_table": "Study",
}


@dataclass(frozen=True)
class Protocols:
    """One column's scans by protocol, and the share of features that differ between protocols.

    By chance that share is about 5%. It is None where there is nothing to compare.
    """

    column: str
    counts: dict[str, int]
    dependent_share: float | None

    @property
    def unknown(self) -> int:
        return self.counts.get(UNKNOWN, 0)

    @property
    def known(self) -> list[str]:
        return [name for name in self.counts if name != UNKNOWN]

    @property
    def varies(self) -> bool:
        """Whether two known protocols have enough scans for a fit."""
        return sum(self.counts[name] >= MIN_SCANS for name in self.known) > 1


def column_title(column: str) -> str:
    """As panels and charts call it. A column of the user's own keeps its name."""
    return COLUMN_TITLES.get(column, column)


def feature_title(feature: str) -> str:
    return feature.removeprefix("original_")


def _once_a_table(find: Callable[[FeatureTable], Found]) -> Callable[[FeatureTable], Found]:
    """The panels ask again after every click."""
    found = weakref.WeakKeyDictionary[FeatureTable, Found]()
    return lambda table: found[table] if table in found else found.setdefault(table, find(table))


@_once_a_table
def grouping_columns(table: FeatureTable) -> dict[str, list[str]]:
    """The columns that sort rows into a few groups, each with its values."""
    levels = {
        name: [value for value in np.unique(cells).tolist() if value]
        for name, cells in table.columns.items()
        if name not in NOT_FOR_GROUPING
    }
    most = min(MAX_LEVELS, len(table) // 2)
    return {name: values for name, values in levels.items() if 0 < len(values) <= most}


@_once_a_table
def target_columns(table: FeatureTable) -> list[str]:
    """The user's own numeric columns, such as a mean rating."""
    others = {*NOT_FOR_GROUPING, *ACQUISITION_COLUMNS}
    values = {
        n: set(cells.tolist()) - {""} for n, cells in table.columns.items() if n not in others
    }
    return [n for n, each in values.items() if len(each) > 1 and None not in map(as_number, each)]


def survey(
    table: FeatureTable, group: str | None, cut_points: Mapping[str, Sequence[float]]
) -> dict[str, Protocols]:
    """The acquisition columns, then any of the user's own that may name a site or protocol."""
    others = (*ACQUISITION_COLUMNS, *NO_PROTOCOLS, "scan_quality_rule", group)
    own = [n for n, values in grouping_columns(table).items() if n not in others and values[1:]]
    columns = [name for name in ACQUISITION_COLUMNS if name in table.columns] + own
    settings = {column: _one_column(column, group, cut_points) for column in columns}
    counts = {column: protocol_counts(table, settings[column])[column] for column in columns}
    shares: dict[str, float | None] = {}
    # Ranking the features is most of the work, and columns that have the same groups share it.
    for within in {each.group for each in settings.values()}:
        if tested := [c for c in columns if settings[c].group == within and len(counts[c]) > 1]:
            cuts = tuple(cut for column in tested for cut in settings[column].cut_points)
            together = HarmonizationSettings(tuple(tested), group=within, cut_points=cuts)
            tests = measure_dependence(table, together)
            shares |= {column: tests.of_column(column).rejected_share for column in tested}
    return {column: Protocols(column, counts[column], shares.get(column)) for column in columns}


def dependence_on(table: FeatureTable, column: str, settings: HarmonizationSettings) -> Dependence:
    return measure_dependence(table, _one_column(column, settings.group, dict(settings.cut_points)))


def unknown_count(table: FeatureTable, column: str) -> int:
    return protocol_counts(table, HarmonizationSettings((column,)))[column].get(UNKNOWN, 0)


def usual_batch(surveyed: Iterable[Protocols]) -> list[str]:
    """Those of the paper's columns that are ready for a fit; failing that, the first that is."""
    varying = [each for each in surveyed if each.varies and each.column in ACQUISITION_COLUMNS]
    ready = [each.column for each in varying if not each.unknown] or [e.column for e in varying[:1]]
    return [column for column in PAPER_BATCH if column in ready] or ready[:1]


def _one_column(
    column: str, group: str | None, cut_points: Mapping[str, Sequence[float]]
) -> HarmonizationSettings:
    cuts = ((column, tuple(cut_points[column])),) if column in cut_points else ()
    group = None if group == column else group
    return HarmonizationSettings((column,), group=group, cut_points=cuts)
