"""The report of `nodulekit harmonize`."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.features.table import FeatureTable, Texts
from nodulekit.harmonization.checks import HeldOut, verdict
from nodulekit.harmonization.dependence import Dependence, comparison_groups, measure_dependence
from nodulekit.harmonization.harmonizer import Harmonizer
from nodulekit.harmonization.protocols import compared_protocols, in_reading_order
from nodulekit.reports.harmonization_figures import distributions, p_value_map
from nodulekit.reports.methods import robust_description
from nodulekit.reports.page import write_page
from nodulekit.reports.provenance import software_versions


@dataclass(frozen=True, eq=False)
class Findings:
    """`raw` has every row, and `harmonized` those not left out."""

    harmonizer: Harmonizer
    raw: FeatureTable
    harmonized: FeatureTable
    left_out: dict[str, str]
    warnings: tuple[str, ...]
    is_new_fit: bool = False
    orders: dict[str, dict[tuple[str, ...], int]] = field(default_factory=dict)
    held_out: HeldOut | None = None
    control: tuple[float, ...] = ()
    departures: tuple[str, ...] = ()

    @cached_property
    def kept(self) -> FeatureTable:
        return self.raw.rows(~np.isin(self.raw.case_ids, list(self.left_out)))

    @cached_property
    def groups(self) -> Texts:
        return comparison_groups(self.kept, self.harmonizer.settings)

    @cached_property
    def before(self) -> Dependence:
        return measure_dependence(self.kept, self.harmonizer.settings, self.groups)

    @cached_property
    def after(self) -> Dependence:
        return measure_dependence(self.harmonized, self.harmonizer.settings, self.groups)

    @property
    def headline(self) -> str:
        """A fit is judged on patients that it never saw, as its own flatter it."""
        before, after = self.before.rejected_share, self.after.rejected_share
        if self.held_out:
            return verdict(self.held_out.raw, self.held_out.held_out, "unseen patients")
        if before is None or after is None:
            return "It is unknown whether harmonizing helps: no two protocols can be compared."
        if self.is_new_fit:
            return "It is unknown whether harmonizing helps: too few patients to test on others."
        caution = (
            "That is too hopeful if the harmonizer was fitted to, or mapped from, any of them."
        )
        return f"{verdict(before, after, 'these nodules')} {caution}"

    @property
    def by_column(self) -> dict[str, tuple[float, float]]:
        """The headline's shares, before and after, for each column that has them."""
        if self.is_new_fit:
            return self.held_out.by_column if self.held_out else {}
        shares = {
            column: [each.of_column(column).rejected_share for each in (self.before, self.after)]
            for column in self.harmonizer.batch
        }
        return {name: (a, b) for name, (a, b) in shares.items() if a is not None and b is not None}


def write_harmonization_report(findings: Findings, path: Path) -> None:
    kept, harmonized = findings.kept, findings.harmonized
    context: dict[str, Any] = {"map": None}
    if findings.before.rejected_share is not None:
        group, shown = _most_dependent(findings)
        context = {
            "map": p_value_map({"Before": findings.before, "After": findings.after}),
            "distributions": distributions(kept, harmonized, shown),
            "drawn_group": group,
        }
    if correction := findings.harmonizer.correction:
        context["description"] = robust_description(correction)
        context["unchanged"] = correction.unchanged_columns
    write_page(
        "harmonization.html",
        path,
        findings=findings,
        settings=findings.harmonizer.settings,
        protocols=_protocol_rows(findings),
        labelled=bool((findings.raw.labels >= 0).any()),
        group_sizes=[int((findings.groups == name).sum()) for name in findings.before.groups],
        incomplete=int(np.isnan(kept.values).any(axis=1).sum()),
        versions=software_versions(),
        synthetic=findings.raw.is_synthetic,
        **context,
    )


def _protocol_rows(findings: Findings) -> dict[str, list[dict[str, Any]]]:
    raw, settings = findings.raw, findings.harmonizer.settings
    left_out, labels = np.isin(raw.case_ids, list(findings.left_out)), raw.labels
    rows: dict[str, list[dict[str, Any]]] = {}
    for column in settings.batch:
        if column.casefold() not in map(str.casefold, raw.columns):
            continue
        protocols = compared_protocols(raw, column, settings)
        rows[column] = [
            {
                "name": name,
                "nodules": int((own := protocols == name).sum()),
                "benign": int((labels[own] == 0).sum()),
                "malignant": int((labels[own] == 1).sum()),
                "left_out": int(left_out[own].sum()),
            }
            for name in in_reading_order(set(protocols.tolist()))
        ]
    return rows


def _most_dependent(findings: Findings) -> tuple[str, dict[str, tuple[str, Texts]]]:
    """In the largest group that can be tested, each column's most dependent raw feature."""
    before, settings = findings.before, findings.harmonizer.settings
    testable = ~np.isnan(before.dependent_shares)
    sizes = np.array([(findings.groups == name).sum() for name in before.groups])
    group = int(np.argmax(sizes * testable.any(axis=1)))
    inside = findings.groups == before.groups[group]
    return before.groups[group], {
        column: (
            before.names[np.nanargmin(before.p_values[group, index])],
            np.where(inside, compared_protocols(findings.kept, column, settings), ""),
        )
        for index, column in enumerate(before.columns)
        if testable[group, index]
    }
