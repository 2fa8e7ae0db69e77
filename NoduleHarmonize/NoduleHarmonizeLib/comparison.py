"""A harmonized table beside its raw values, and the charts that compare the two."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from nodulekit.cohort.feature_tables import TableSource, read_feature_table
from nodulekit.cohort.tables.harmonized import raw_table
from nodulekit.errors import InputError
from nodulekit.features.names import is_feature_name
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.dependence import ALPHA, comparison_groups
from nodulekit.harmonization.groups import EVERYONE
from nodulekit.harmonization.harmonizer import Harmonizer
from nodulekit.harmonization.protocols import compared_protocols, count_cells, in_reading_order
from nodulekit.progress import long_step
from nodulekit.scene.plots import COLOURS, Series, draw_bars, draw_chart, set_ranges
from nodulekit.scene.protocols import column_title, dependence_on, feature_title

PROTOCOLS_DRAWN = 5
# A few extreme nodules would otherwise squeeze all curves into one corner.
SHOWN_QUANTILES = (0.02, 0.98)


@dataclass(frozen=True, eq=False)
class Comparison:
    """`raw` and `harmonized` have the same rows."""

    harmonizer: Harmonizer
    raw: FeatureTable
    harmonized: FeatureTable

    @classmethod
    @long_step
    def read(cls, folder: Path) -> Self:
        harmonizer = Harmonizer.load(folder / "harmonizer.json")
        named = () if all(map(is_feature_name, harmonizer.names)) else harmonizer.names
        harmonized = read_feature_table(TableSource((str(folder),), features=named))
        return cls(harmonizer, raw_table(harmonized, [folder])[0], harmonized)

    @long_step
    def most_affected(self, column: str) -> list[str]:
        """All features, those whose raw values differ most between the protocols first."""
        tests = dependence_on(self.raw, column, self.harmonizer.settings)
        smallest = np.fmin.reduce(tests.p_values[:, 0], axis=0, initial=1.0)
        return [tests.names[index] for index in np.argsort(smallest, kind="stable")]

    @staticmethod
    def draw_shares(chart: Any, before: Mapping[str, float], after: Mapping[str, float]) -> None:
        if not before:
            raise InputError("there are too few scans of different protocols to compare")
        places = range(len(before))
        series = [
            Series(name, places, [100 * shares[column] for column in before], colour=colour)
            for name, shares, colour in (
                ("Before", before, (0.6, 0.6, 0.6)),
                ("After", after, COLOURS[0]),
            )
        ]
        names, title = list(map(column_title, before)), "Scanner effects (chance gives 5%)"
        draw_bars(chart, names, series, title, "Features affected (%)")
        top = 110 * max(2 * ALPHA, *before.values(), *after.values())
        set_ranges(chart, (-0.6, len(before) - 0.4), (0, top))

    def draw_feature(self, chart: Any, column: str, feature: str) -> None:
        """Cumulative curves, within one biological group, so that only the scanner parts them."""
        settings = self.harmonizer.settings
        groups = comparison_groups(self.raw, settings)
        sizes = count_cells(groups[groups != ""])
        group = max(sizes, key=sizes.__getitem__, default="")
        raw, harmonized = self.raw.numbers(feature), self.harmonized.numbers(feature)
        drawn = (groups == group) & np.isfinite(raw) & np.isfinite(harmonized)
        if not drawn.any():
            raise InputError(f"{feature} has no values to draw; choose another feature")
        protocols = compared_protocols(self.raw, column, settings)
        counts = count_cells(protocols[drawn])
        common = sorted(counts, key=counts.__getitem__, reverse=True)[:PROTOCOLS_DRAWN]
        series = []
        for name, colour in zip(in_reading_order(common), COLOURS, strict=False):
            rows = drawn & (protocols == name)
            steps = np.repeat(np.linspace(100, 0, rows.sum() + 1), 2)[1:-1]
            before, after = (np.repeat(np.sort(values[rows]), 2) for values in (raw, harmonized))
            series.append(Series(f"{name}, before", before, steps, True, colour))
            series.append(Series(f"{name}, after", after, steps, False, colour))
        whose = "" if group in (EVERYONE, "") else f" ({group} nodules)"
        title = column_title(column) + whose
        draw_chart(chart, series, title, feature_title(feature), "Nodules above this value (%)")
        low, high = np.quantile([raw[drawn], harmonized[drawn]], SHOWN_QUANTILES, method="nearest")
        set_ranges(chart, (low, high) if low < high else (low - 1, high + 1), (0, 100))
