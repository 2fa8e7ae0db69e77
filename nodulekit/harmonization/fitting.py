"""Fit a harmonizer to training rows: groups, exclusions, and either method's fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nodulekit.errors import InputError
from nodulekit.features.roles import image_features
from nodulekit.features.table import FeatureTable, Texts
from nodulekit.harmonization.cells import Cells
from nodulekit.harmonization.chain import GROUP, Chain, covariate_terms
from nodulekit.harmonization.combat import StepFitter, fit_step
from nodulekit.harmonization.covariates import Covariate, covariate_cells, is_numeric
from nodulekit.harmonization.design import Design
from nodulekit.harmonization.groups import (
    EVERYONE,
    leak_error,
    naming_a_diagnosis,
    training_groups,
    with_mode,
)
from nodulekit.harmonization.harmonizer import Harmonizer
from nodulekit.harmonization.missing import feature_rows
from nodulekit.harmonization.nested import try_orders
from nodulekit.harmonization.protocols import (
    MIN_SCANS,
    Mask,
    level_codes,
    protocols_of,
    rare_protocol_rows,
    rare_reference_error,
    reference_protocols,
    require_known,
)
from nodulekit.harmonization.robust.columns import size_column
from nodulekit.harmonization.robust.correction import Scans
from nodulekit.harmonization.robust.fitting import fit_correction
from nodulekit.harmonization.settings import HarmonizationSettings
from nodulekit.imaging.volume import Floats
from nodulekit.threads import one_blas_thread

NAMING_A_CASE = ("case_id", "patient_id", "nodule_id", "image", "series", "roi", "mask")


@dataclass(frozen=True, eq=False)
class HarmonizationFit:
    """`table` holds the kept rows, harmonized, and `groups` the group of each.

    `excluded` says why the others were left out, by case id. `orders` gives, for each chain, the
    number of dependent (feature, column) pairs that each order of the steps leaves.
    `remarks` are on rows that were kept, but not fully harmonized.
    """

    harmonizer: Harmonizer
    table: FeatureTable
    excluded: dict[str, str]
    groups: Texts
    orders: dict[str, dict[tuple[str, ...], int]]
    remarks: dict[str, str]


@one_blas_thread()
def fit_harmonizer(
    table: FeatureTable,
    settings: HarmonizationSettings,
    *,
    slices: bool = False,
    step_fitter: StepFitter | None = None,
) -> HarmonizationFit:
    """With `slices`, the slice features are harmonized in place of the nodule's.

    For ComBat, a scan without a stage, or a later one without a label, has no group. It takes no
    part in the fit, and is harmonized as a new case is. Clinical features pass through.
    """
    if step_fitter is None and settings.engine != "nodulekit":
        raise InputError(f"pass step_fitter=nodulekit.reference.{settings.engine}.fit_step")
    _refuse_columns_that_name_cases(settings)
    settings = with_mode(settings, table)
    names = table.slices.names if slices and table.slices else ()
    names = names or image_features(table, settings.covariates)
    values, owner = feature_rows(table, names, slices)
    if not values.size:
        raise InputError(f"{table.source} has no image features to harmonize; check its columns")
    groups = training_groups(table, settings)
    texts = _checked_protocols(table, settings)
    numeric = {column for column in settings.covariates if is_numeric(table, column)}
    texts |= {column: covariate_cells(table, column) for column in settings.covariates}
    texts[GROUP] = groups.of_rows

    usable = np.isin(np.arange(len(table)), owner[~np.isnan(values).all(axis=1)])
    for column in (*settings.covariates, GROUP):
        usable &= texts[column] != ""
    harmonizer = Harmonizer(settings, names, {}, groups.of_new_cases, slices, table.extraction)
    orders, rare = dict[str, dict[tuple[str, ...], int]](), dict[int, str]()
    if settings.is_robust:
        harmonizer = _with_correction(harmonizer, table, texts, numeric, usable)
    else:
        members = _chain_members(texts, usable, settings, table.source)
        for name, (kept, reasons) in members.items():
            rare |= reasons
            rows = np.flatnonzero(kept[owner])
            own_texts = {column: each[owner[rows]] for column, each in texts.items()}
            try:
                harmonizer.chains[name], orders[name] = _fit_chain(
                    values[rows], own_texts, numeric, settings, step_fitter or fit_step
                )
            except InputError as error:
                raise InputError(f"{_naming(table.source, name)}: {error}") from error
        fitted = np.any([kept for kept, _ in members.values()], axis=0)
        if groups.of_new_cases and groups.of_new_cases not in groups.of_rows[fitted]:
            raise InputError(
                f"{table.source}: no {groups.of_new_cases} scan is left to fit, and new cases are "
                "harmonized as such. Add scans, name fewer batch columns, or use "
                "`mode='collective'`."
            )
    row_groups = np.where(groups.of_rows == "", groups.of_new_cases or "", groups.of_rows)
    result = harmonizer.apply(table, row_groups)
    causes = result.refused | {str(table.case_ids[row]): why for row, why in rare.items()}
    kept = ~np.isin(table.case_ids, list(causes))
    excluded = {case: causes[case] for case in table.case_ids[~kept].tolist()}
    harmonized = result.table.rows(kept)
    if not slices and harmonized.names != table.names:
        harmonized = harmonized.with_features(table.names)
    return HarmonizationFit(
        harmonizer, harmonized, excluded, row_groups[kept], orders, result.remarks
    )


def _with_correction(
    harmonizer: Harmonizer,
    table: FeatureTable,
    texts: Mapping[str, Texts],
    numeric: set[str],
    usable: Mask,
) -> Harmonizer:
    settings, table, size = harmonizer.settings, table.rows(usable), size_column(table)
    texts = {column: cells[usable] for column, cells in texts.items()}
    if harmonizer.new_case_group is None:
        texts[str(settings.group)] = texts[GROUP]
    covariates = tuple(
        Covariate(column, () if column in numeric else tuple(np.unique(texts[column]).tolist()))
        for column in harmonizer.needed_columns[len(settings.batch) :]
    )
    scans = Scans.of(table, harmonizer.names, harmonizer.reads_slices, texts, size)
    try:
        correction = fit_correction(scans, harmonizer.names, settings, size, covariates)
    except InputError as error:
        raise InputError(f"{table.source}: {error}") from error
    return replace(harmonizer, correction=correction)


def _refuse_columns_that_name_cases(settings: HarmonizationSettings) -> None:
    for column in (*settings.batch, *settings.covariates, settings.group or ""):
        if column.casefold() in NAMING_A_CASE:
            raise InputError(
                f"{column} cannot be a batch column, group or covariate: its values name a case, "
                "and would be saved in the harmonizer. Name a column such as the site or scanner."
            )


def _checked_protocols(table: FeatureTable, settings: HarmonizationSettings) -> dict[str, Texts]:
    protocols = {column: protocols_of(table, column, settings) for column in settings.batch}
    for column, cells in protocols.items():
        if telling := naming_a_diagnosis(cells):
            raise leak_error(table, column, telling)
    if not settings.accept_unknown:
        require_known(protocols, table.source)
    return protocols


def _chain_members(
    texts: Mapping[str, Texts], usable: Mask, settings: HarmonizationSettings, source: str
) -> dict[str, tuple[Mask, dict[int, str]]]:
    """For each chain, the rows to fit, and those dropped for a rare protocol."""
    candidates = {EVERYONE: usable}
    if settings.mode == "separate" and usable.any():
        names = np.unique(texts[GROUP][usable]).tolist()
        candidates = {name: usable & (texts[GROUP] == name) for name in names}
    protocols = {column: texts[column] for column in settings.batch}
    members = {}
    for name, rows in candidates.items():
        reasons = rare_protocol_rows(protocols, rows)
        kept = rows & ~np.isin(np.arange(len(rows)), list(reasons))
        if not kept.any():
            raise InputError(
                f"{_naming(source, name)} is too small to fit: of its {rows.sum()} usable scans, "
                f"none is left once protocols with fewer than {MIN_SCANS} are dropped. Add scans, "
                "name fewer batch columns, group numbers with `cut_points=`, or use another mode."
            )
        suffix = "" if name == EVERYONE else f" in the {name} group"
        members[name] = kept, {row: reason + suffix for row, reason in reasons.items()}
    if sum(len(reasons) for _, reasons in members.values()) > usable.sum() / 2:
        widest = max(protocols, key=lambda column: len(np.unique(protocols[column])))
        raise InputError(
            f"{source}: most scans have a protocol with fewer than {MIN_SCANS} scans, and {widest} "
            f"has {len(np.unique(protocols[widest]))} different values. Group numbers with "
            "`cut_points=`, or leave that column out."
        )
    return members


def _fit_chain(
    values: Floats,
    texts: Mapping[str, Texts],
    numeric: set[str],
    settings: HarmonizationSettings,
    fitter: StepFitter,
) -> tuple[Chain, dict[tuple[str, ...], int]]:
    levels = {column: tuple(np.unique(each).tolist()) for column, each in texts.items()}
    covariates = tuple(
        Covariate(column, () if column in numeric else levels[column])
        for column in (*([GROUP] if settings.mode == "covariate" else []), *settings.covariates)
    )
    terms = covariate_terms(covariates, texts, len(values))
    codes = {column: level_codes(texts[column], levels[column]) for column in settings.batch}
    cells = Cells(np.ascontiguousarray(values.T), np.vstack([*codes.values(), terms.T]))
    references = {}
    for column, name in reference_protocols(settings).items():
        if name not in levels[column]:
            raise rare_reference_error(column, name, levels[column])
        references[column] = levels[column].index(name)
    designs = [
        Design(column, codes[column], terms, cells, references.get(column))
        for column in settings.batch
        if len(levels[column]) > 1
    ]
    orders = list(try_orders(cells, designs, fitter))
    protocols = {column: levels[column] for column in settings.batch}
    chain = Chain(protocols, covariates, min(orders, key=lambda each: each.dependent_pairs).steps)
    return chain, {tuple(order.steps): order.dependent_pairs for order in orders}


def _naming(source: str, chain: str) -> str:
    return source if chain == EVERYONE else f"the {chain} group of {source}"
