"""What a user should know of a harmonization: confounding, and how it does on unseen scans."""

from dataclasses import dataclass

import numpy as np

from nodulekit.errors import InputError
from nodulekit.features.names import feature_class, is_feature_name
from nodulekit.features.roles import image_features
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.combat import StepFitter
from nodulekit.harmonization.dependence import (
    ALPHA,
    Dependence,
    comparison_groups,
    measure_dependence,
)
from nodulekit.harmonization.fitting import fit_harmonizer
from nodulekit.harmonization.groups import stages_of, training_groups, with_mode
from nodulekit.harmonization.protocols import MIN_SCANS, compared_protocols, count_cells
from nodulekit.harmonization.rank_tests import kruskal_wallis
from nodulekit.harmonization.robust.columns import size_column
from nodulekit.harmonization.settings import HarmonizationSettings

CONFOUNDING_ALPHA = 0.01
HALVINGS = 3
LEAST_GAIN = 0.01
MOST_NAMED = 8
NO_SIZE = (
    "The table has no size column, so a protocol's effect cannot be told as well from the sizes "
    "of the nodules that it saw. Less of it is removed, and some real difference may go with it. "
    "Add volume_mm3 or diameter_mm."
)


@dataclass(frozen=True)
class HeldOut:
    """Shares of tests that reject. All three are of half the patients, for equal power."""

    raw: float
    fitted: float
    held_out: float
    halves: int
    by_column: dict[str, tuple[float, float]]
    """Raw and held out, for each column that can be tested."""


def verdict(before: float, after: float, whom: str) -> str:
    """What became of the share of tests that find a difference between protocols."""
    if after < before - max(LEAST_GAIN, before / 10):
        opening = "Harmonizing helps"
    elif after > before + max(LEAST_GAIN, before / 10):
        opening = "Harmonizing does not help, and adds dependence"
    elif before < ALPHA + 2 * LEAST_GAIN:
        opening = "Harmonizing does not help, as there is little to remove"
    else:
        opening = "Harmonizing does not help"
    return (
        f"{opening}. On {whom}, {before:.1%} of tests found a difference between protocols "
        f"before, and {after:.1%} after; chance gives about {ALPHA:.0%}."
    )


def fit_warnings(table: FeatureTable, settings: HarmonizationSettings) -> list[str]:
    """What a user should know of a fit to this table."""
    warnings = confounding_warnings(table, settings)
    unstaged = (stages_of(table) == "").sum()
    if settings.is_robust:
        if size_column(table) is None:
            warnings.append(NO_SIZE)
    elif unstaged and not settings.group and with_mode(settings, table).mode != "collective":
        warnings.append(
            f"{unstaged} of {len(table)} nodules have no stage. They took no part in fitting the "
            "harmonizer, and were harmonized as new cases are."
        )
    of_image = image_features(table, settings.covariates)
    if clinical := [name for name in table.names if name not in of_image]:
        warnings.append(f"Not image features, and so not harmonized: {', '.join(clinical)}.")
    if own := [name for name in of_image if not is_feature_name(name)]:
        more = f" and {len(own) - MOST_NAMED} more" if len(own) > MOST_NAMED else ""
        warnings.append(
            f"Taken for image features, and harmonized: {', '.join(own[:MOST_NAMED])}{more}. If "
            "one is clinical, start its name with clinical_, or name it as a covariate."
        )
    return warnings


def confounding_warnings(table: FeatureTable, settings: HarmonizationSettings) -> list[str]:
    """One for each batch column whose protocols differ in their share of malignant nodules."""
    labelled = table.rows(table.labels >= 0)
    warnings = []
    for column in settings.batch:
        protocols = compared_protocols(labelled, column, settings)
        common = {name: n for name, n in count_cells(protocols).items() if n >= MIN_SCANS}
        rows = np.isin(protocols, list(common))
        # On a yes-or-no value, Kruskal-Wallis is the chi-square test of the counts.
        codes = np.unique(protocols[rows], return_inverse=True)[1]
        malignant = labelled.labels[None, rows].astype(np.float64)
        if kruskal_wallis(malignant, [codes])[0, 0] < CONFOUNDING_ALPHA:
            share = {name: labelled.labels[protocols == name].mean() for name in common}
            low, *_, high = sorted(share, key=share.__getitem__)
            warnings.append(
                f"{column} is confounded with the label: {share[high]:.0%} of the nodules with "
                f"{column} {high} are malignant, and {share[low]:.0%} of those with {low}. "
                "Removing its effect may remove real signal too, and leaving it lets a model learn "
                "the protocol."
            )
    return warnings


def outcome_warnings(raw: FeatureTable, harmonized: FeatureTable) -> list[str]:
    """What a user would not expect of the harmonized values."""
    warnings = []
    sizes = [name for name in harmonized.names if feature_class(name) == "shape"]
    negative = (harmonized.matrix(sizes) < 0) & ~(raw.matrix(sizes) < 0).any(axis=0)
    if negative.any():
        worst = sizes[negative.sum(axis=0).argmax()]
        warnings.append(
            f"After ComBat, {negative.any(axis=1).sum()} of {len(harmonized)} nodules "
            f"now have a negative shape feature, such as {worst}. Harmonized values are inputs "
            "for a model; take measurements from the raw table."
        )
    return warnings


def held_out_check(
    table: FeatureTable, settings: HarmonizationSettings, seed: int, step_fitter: StepFitter
) -> HeldOut | None:
    """Fit to half of the patients and test the other half. None if halves are too small to fit.

    Only scans that a new case could be are tested, as the others' groups come from their labels.
    """
    groups = training_groups(table, settings)
    tested = comparison_groups(table, settings)
    if groups.of_new_cases:
        tested = np.where(groups.of_rows == groups.of_new_cases, tested, "")
    group_of = dict(zip(table.case_ids.tolist(), tested.tolist(), strict=True))

    def tests(part: FeatureTable) -> Dependence:
        own = np.array([group_of[case] for case in part.case_ids.tolist()], dtype=np.str_)
        return measure_dependence(part, settings, own)

    patients, owner = np.unique(table.patient_or_case_ids, return_inverse=True)
    random, halves = np.random.default_rng(seed), []
    for _ in range(HALVINGS):
        side = (random.permutation(len(patients)) % 2)[owner]
        for half in (side == 0, side == 1):
            try:
                fit = fit_harmonizer(table.rows(half), settings, step_fitter=step_fitter)
            except InputError:
                continue
            others = table.rows(~half)
            result = fit.harmonizer.apply(others)
            raw = others.rows(~np.isin(others.case_ids, list(result.refused)))
            halves.append([tests(raw), tests(fit.table), tests(result.table)])
    usable = [half for half in halves if all(each.rejected_share is not None for each in half)]
    if not usable:
        return None
    shares = np.mean([[each.rejected_share or 0 for each in half] for half in usable], axis=0)
    by_column = {}
    for column in settings.batch:
        pairs = [[each.of_column(column).rejected_share for each in half[::2]] for half in usable]
        if pairs := [pair for pair in pairs if None not in pair]:
            by_column[column] = tuple(np.array(pairs).mean(axis=0).tolist())
    raw_share, fitted_share, held_out_share = shares.tolist()
    return HeldOut(raw_share, fitted_share, held_out_share, len(usable), by_column)
