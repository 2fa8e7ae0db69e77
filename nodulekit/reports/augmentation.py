"""The report of `nodulekit study`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.evaluation.augmentation.comparisons import Comparison, compare, delong_counts
from nodulekit.evaluation.augmentation.intervals import mean_of_known, poisson_interval, t_interval
from nodulekit.evaluation.augmentation.results import METRICS, Results
from nodulekit.evaluation.augmentation.settings import (
    ARMS,
    HARMONIZED,
    UNHARMONIZED,
    AugmentationSettings,
)
from nodulekit.harmonization.checks import fit_warnings
from nodulekit.harmonization.dependence import Dependence, same_protocol_control
from nodulekit.harmonization.groups import EARLY, LATER_GROUPS, stage_groups
from nodulekit.harmonization.paper import PAPER_SETTINGS
from nodulekit.harmonization.protocols import protocol_counts, protocols_of
from nodulekit.harmonization.settings import MODES, ROBUST, HarmonizationSettings
from nodulekit.reports.augmentation_figures import learning_curves, learning_figure, roc_figure
from nodulekit.reports.departures import COMBAT_READINGS
from nodulekit.reports.harmonization_figures import p_value_map
from nodulekit.reports.page import write_page
from nodulekit.reports.provenance import Provenance, software_versions
from nodulekit.settings import departures

GROUPS = (EARLY, *LATER_GROUPS)
AUGMENTED = (UNHARMONIZED, *HARMONIZED)
FEATURES_FIRST = 12


def write_augmentation_report(
    results: Results,
    harmonization: HarmonizationSettings,
    notes: Sequence[str],
    provenance: Provenance,
    path: Path,
) -> None:
    table, curves = results.table, learning_curves(results)
    between_modes = {name: compare(results, name) for name in (*METRICS, "independent_share")}
    baselines = [arm for arm in results.arms if arm not in HARMONIZED]
    against_baselines = compare(results, "auc", [(a, b) for b in baselines for a in MODES])
    robust = compare(results, "auc", [(ROBUST, arm) for arm in (*MODES, *baselines)])
    write_page(
        "augmentation.html",
        path,
        results=results,
        settings=results.settings,
        harmonization=harmonization,
        notes=notes,
        warnings=fit_warnings(table, harmonization),
        departures=_departures(results),
        cohort=_cohort(results),
        protocols=_protocols(results, harmonization),
        later_groups=LATER_GROUPS,
        roc=roc_figure(results),
        curves=curves,
        learning=learning_figure(results, curves),
        between_modes=between_modes,
        against_baselines=against_baselines,
        robust=robust,
        ranked=sorted((auc.value, arm) for arm, auc in results.aucs.items()),
        beaten=_beaten([*between_modes["auc"], *against_baselines, *robust]),
        delong=delong_counts(results),
        dependence={arm: _dependence(results, arm) for arm in AUGMENTED},
        map=_first_trial_map(results, harmonization),
        control=same_protocol_control(table, harmonization, results.settings.seed),
        selected_counts={arm: _selected_count(results, arm) for arm in ARMS},
        features=_feature_rows(results),
        features_first=FEATURES_FIRST,
        failures=_failures(results),
        excluded={arm: _excluded(results, arm) for arm in ARMS},
        readings=COMBAT_READINGS if results.settings.preset else (),
        provenance=provenance,
        versions=software_versions(),
        synthetic=table.is_synthetic,
    )


def _beaten(comparisons: Sequence[Comparison]) -> dict[str, list[str]]:
    """For each arm, those whose AUC is clearly lower."""
    beaten: dict[str, list[str]] = {}
    for each in comparisons:
        if each.is_clear:
            higher, lower = each.pair if each.difference > 0 else reversed(each.pair)
            beaten.setdefault(higher, []).append(lower)
    return beaten


def _departures(results: Results) -> list[str]:
    used = results.settings
    if not used.preset:
        return []
    paper = AugmentationSettings(
        replace(PAPER_SETTINGS, mode=None),
        seed=used.seed,
        label_meaning=used.label_meaning,
        preset=used.preset,
    )
    return departures(used.to_dict(), paper.to_dict())


def _cohort(results: Results) -> dict[str, dict[str, int]]:
    table, groups = results.table, stage_groups(results.table)
    return {
        name: {
            "scans": int((own := groups == name).sum()),
            "patients": len(set(table.patient_ids[own])),
            "malignant": int(table.labels[own].sum()),
        }
        for name in GROUPS
    }


def _protocols(results: Results, settings: HarmonizationSettings) -> list[tuple[str, list[int]]]:
    table, groups, rows = results.table, stage_groups(results.table), []
    for column, counts in protocol_counts(table, settings).items():
        protocols = protocols_of(table, column, settings)
        for name in counts:
            sizes = [int(((protocols == name) & (groups == group)).sum()) for group in GROUPS]
            rows.append((f"{column}: {name}", sizes))
    return rows


def _dependence(results: Results, arm: str) -> dict[str, Any]:
    shares = [run.dependent_shares for run in results.runs_of(arm) if run.dependent_shares]
    return {
        "trials": len(shares),
        "shares": mean_of_known(shares).tolist() if shares else [],
        "independent": t_interval(results.by_trial(arm, "independent_share")),
        "fitted": float(mean_of_known(results.by_trial(arm, "rejected_fitted"))),
        "held_out": float(mean_of_known(results.by_trial(arm, "rejected_held_out"))),
    }


def _first_trial_map(results: Results, settings: HarmonizationSettings) -> str | None:
    panels = {
        arm.capitalize(): Dependence(LATER_GROUPS, settings.batch, results.table.names, np.array(p))
        for arm in AUGMENTED
        if (p := results.runs_of(arm)[0].p_values)
    }
    return p_value_map(panels) if panels else None


def _selected_count(results: Results, arm: str) -> Any:
    return poisson_interval([len(run.selected) for run in results.runs_of(arm) if run.selected])


def _feature_rows(results: Results) -> list[dict[str, Any]]:
    """Every feature, the most often selected first."""
    names = results.table.names
    selected = {
        arm: Counter(name for run in results.runs_of(arm) for name in run.selected) for arm in ARMS
    }
    flags = {arm: [r.dependent for r in results.runs_of(arm) if r.dependent] for arm in AUGMENTED}
    dependent = {arm: mean_of_known(each or [[np.nan] * len(names)]) for arm, each in flags.items()}
    rows = [
        {
            "name": name,
            "selected": {arm: counts[name] for arm, counts in selected.items()},
            "dependent": {arm: float(shares[index]) for arm, shares in dependent.items()},
        }
        for index, name in enumerate(names)
    ]
    totals = sum(selected.values(), Counter[str]())
    return sorted(rows, key=lambda row: -totals[str(row["name"])])


def _failures(results: Results) -> list[tuple[str, str, str]]:
    """(arm, cause, how many trials at which fraction)"""
    counts: dict[tuple[str, str], Counter[int]] = {}
    for runs in results.runs:
        for run in runs:
            if run.failure:
                counts.setdefault((run.arm, run.failure), Counter())[run.percent] += 1
    return [
        (arm, cause, ", ".join(f"{n} at {percent}%" for percent, n in sorted(each.items())))
        for (arm, cause), each in sorted(counts.items())
    ]


def _excluded(results: Results, arm: str) -> tuple[float, float]:
    """The mean number of training scans, and of test scans, that a trial left out."""
    counts = []
    for run, split in zip(results.runs_of(arm), results.splits, strict=True):
        in_test = np.isin(results.table.case_ids[split.test], list(run.excluded)).sum()
        counts.append((len(run.excluded) - in_test, in_test))
    training, test = np.mean(counts, axis=0).tolist()
    return training, test
