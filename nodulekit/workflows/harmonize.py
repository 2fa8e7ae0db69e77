"""Fit a harmonizer to a table, or apply a saved one, and write the results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.feature_tables import AnyTable, TableSource, as_source
from nodulekit.cohort.tables.columns import first_few
from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.cohort.tables.files import (
    FEATURES_FILE,
    SETTINGS_FILE,
    SLICES_FILE,
    write_feature_table,
)
from nodulekit.cohort.tables.harmonized import RAW_FILE, as_raw_table, keep_raw_values
from nodulekit.cohort.tables.privacy import harmless_columns, public_columns
from nodulekit.errors import InputError
from nodulekit.features.names import feature_class, is_feature_name
from nodulekit.features.roles import image_features
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.checks import (
    confounding_warnings,
    fit_warnings,
    held_out_check,
    outcome_warnings,
)
from nodulekit.harmonization.dependence import same_protocol_control
from nodulekit.harmonization.fitting import fit_harmonizer
from nodulekit.harmonization.harmonizer import Harmonizer, counted_remarks
from nodulekit.harmonization.paper import PAPER_SETTINGS, as_far_as_recorded, as_in_paper
from nodulekit.harmonization.robust.columns import with_size_kept
from nodulekit.harmonization.settings import HarmonizationSettings
from nodulekit.models.training_range import SIZE_COLUMNS
from nodulekit.progress import Progress, no_progress
from nodulekit.reference.neurocombat import step_fitter
from nodulekit.reports.harmonization import Findings, write_harmonization_report
from nodulekit.reports.provenance import Call, Provenance
from nodulekit.settings import DEFAULT_SEED, departures, differences
from nodulekit.workflows.table_outputs import files_of, table_outputs

HARMONIZER_FILE, EXCLUDED_FILE, REPORT_FILE = "harmonizer.json", "excluded.csv", "report.html"
TABLE_FILES = (FEATURES_FILE, SLICES_FILE, SETTINGS_FILE, RAW_FILE)
FILES = (HARMONIZER_FILE, *TABLE_FILES, EXCLUDED_FILE, REPORT_FILE)
LONG_AXIS = "long_axis_mm"


@dataclass(frozen=True, eq=False)
class HarmonizeSummary:
    """`table` is what features.csv holds, and `left_out` says why other cases are not in it.

    `headline` says whether harmonizing helps, and `by_column` has its figures: the shares of
    Kruskal-Wallis tests that reject, before and after. The independent shares are of features that
    no test finds dependent in this table, which flatters a fit to it.
    """

    table: FeatureTable
    harmonizer: Harmonizer
    left_out: dict[str, str]
    warnings: tuple[str, ...]
    independent_before: float
    independent_after: float
    report: Path
    headline: str
    by_column: dict[str, tuple[float, float]]


def harmonize(
    table: AnyTable,
    out: Path,
    settings: HarmonizationSettings,
    progress: Progress = no_progress,
    seed: int = DEFAULT_SEED,
    preset: str | None = None,
    *,
    overwrite: bool = False,
    keep: Sequence[Path] = (),
    call: Call | None = None,
) -> HarmonizeSummary:
    """`seed` draws the report's checks; the fit has no random step."""
    progress(0, 3)
    out, (raw, _), keep = Path(out), as_raw_table(table), [*files_of(table), *keep]
    provenance = Provenance.of(call, raw)
    outputs = table_outputs(out, FILES, provenance, (settings, seed, preset), overwrite, keep)
    if preset:
        settings = as_far_as_recorded(as_in_paper(settings), raw)
        raw = raw.with_features([name for name in raw.names if feature_class(name)] or raw.names)
    fitter = step_fitter(settings)
    fit = fit_harmonizer(raw, settings, step_fitter=fitter)
    settings, kept = fit.harmonizer.settings, raw.rows(~np.isin(raw.case_ids, list(fit.excluded)))
    progress(1, 3)
    held_out = held_out_check(raw, settings, seed, fitter)
    findings = Findings(
        fit.harmonizer.remembering(kept, fit.groups),
        raw,
        fit.table,
        fit.excluded,
        (
            *fit_warnings(raw, settings),
            *counted_remarks(fit.remarks),
            *outcome_warnings(raw, fit.table),
        ),
        is_new_fit=True,
        orders=fit.orders,
        held_out=held_out,
        control=tuple(same_protocol_control(kept, settings, seed)),
        departures=tuple(
            departures(settings.to_dict(), PAPER_SETTINGS.to_dict()) if preset else ()
        ),
    )
    progress(2, 3)
    with outputs.writing():
        provenance.write(out)
        summary = _write(findings, out)
    progress(3, 3)
    return summary


def apply_harmonizer(
    table: AnyTable,
    harmonizer: Harmonizer | Path,
    out: Path,
    *,
    overwrite: bool = False,
    keep: Sequence[Path] = (),
    call: Call | None = None,
) -> HarmonizeSummary:
    """A case that the harmonizer cannot place is left out, with the reason."""
    out, keep = Path(out), [*files_of(table), *keep]
    if not isinstance(harmonizer, Harmonizer):
        keep, harmonizer = [*keep, Path(harmonizer)], Harmonizer.load(harmonizer)
    if harmonizer.reads_slices:
        raise InputError("this harmonizer is a network's, for slices; use its model with predict")
    if not isinstance(table, FeatureTable):
        table = source_for(harmonizer, as_source(table))
    raw, _ = as_raw_table(table)
    _require_same_extraction(harmonizer, raw)
    provenance = Provenance.of(call, raw)
    outputs = table_outputs(out, FILES, provenance, harmonizer.to_dict(), overwrite, keep)
    lacking = set(image_features(raw, harmonizer.settings.covariates)) - set(harmonizer.names)
    harmonizer = harmonizer.with_sites_of(raw)
    result = harmonizer.apply(with_size_kept(raw, [n for n in raw.names if n not in lacking]))
    kept = result.table.rows(~np.isin(raw.case_ids, list(result.refused)))
    warnings = confounding_warnings(raw, harmonizer.settings) if len(kept) else []
    warnings += [*counted_remarks(result.remarks), *outcome_warnings(raw, kept)]
    if others := [name for name in raw.names if name not in kept.names]:
        warnings.append(f"Features that the harmonizer lacks are left out: {first_few(others, 3)}.")
    raw = raw.with_features(kept.names)
    with outputs.writing():
        provenance.write(out)
        return _write(Findings(harmonizer, raw, kept, result.refused, tuple(warnings)), out)


def source_for(harmonizer: Harmonizer, source: TableSource) -> TableSource:
    """Features that were named for the fit need not be named again."""
    if source.features or all(map(is_feature_name, harmonizer.names)):
        return source
    return replace(source, features=harmonizer.names)


def _require_same_extraction(harmonizer: Harmonizer, table: FeatureTable) -> None:
    if harmonizer.extraction is None or table.extraction is None:
        return
    # Outlines may come from anywhere, and slices are not harmonized here.
    anything = {"segmenter": None, "slices": None}
    if found := differences(harmonizer.extraction | anything, table.extraction | anything):
        raise InputError(
            f"the harmonizer and {table.source} have different feature settings: "
            f"{first_few(found, 3)}. Extract the features as they were for the fit."
        )


def _without_raw_features(table: FeatureTable) -> FeatureTable:
    """The diameter is kept for the size baseline, but under its name it would be learned."""
    for name in filter(is_feature_name, table.columns):
        if name in SIZE_COLUMNS and LONG_AXIS not in table.columns:
            table = table.with_columns({LONG_AXIS: table.columns[name]})
        table = table.without_columns(name)
    return table


def _write(findings: Findings, out: Path) -> HarmonizeSummary:
    harmonizer = findings.harmonizer
    table, settings = _without_raw_features(findings.harmonized), harmonizer.settings
    named = (*findings.raw.named, *settings.batch, *settings.covariates, settings.group or "")
    if harmonizer.correction:
        named += (harmonizer.correction.baseline.size_column or "",)
    public = public_columns(table.columns, (*named, *harmless_columns(findings.raw)))
    table = replace(table, columns={name: table.columns[name] for name in public})
    table = keep_raw_values(table, findings.raw, settings, out)
    write_feature_table(table, out)
    harmonizer.save(out / HARMONIZER_FILE)
    write_rows(out / EXCLUDED_FILE, ("case_id", "reason"), findings.left_out.items())
    write_harmonization_report(findings, out / REPORT_FILE)
    return HarmonizeSummary(
        table,
        harmonizer,
        findings.left_out,
        findings.warnings,
        findings.before.independent_share,
        findings.after.independent_share,
        out / REPORT_FILE,
        findings.headline,
        findings.by_column,
    )
