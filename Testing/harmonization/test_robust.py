"""The robust method on nodules whose true values are known."""

import json
from dataclasses import replace

import numpy as np
import pytest

from nodulekit.errors import InputError
from nodulekit.features.table import SliceTable
from nodulekit.harmonization.checks import NO_SIZE, fit_warnings
from nodulekit.harmonization.estimators import FeatureHarmonizer, NestedComBat
from nodulekit.harmonization.fitting import fit_harmonizer
from nodulekit.harmonization.harmonizer import Harmonizer
from nodulekit.harmonization.settings import HarmonizationSettings
from Testing.harmonization.tables import as_frame, paired, with_cells, with_columns

ONTO_A = HarmonizationSettings(("site",), reference=(("site", "a"),))
TABLE, TRUTH = paired(400)
NEW, NEW_TRUTH = paired(200, seed=1)


@pytest.fixture(scope="module")
def harmonizer():
    return fit_harmonizer(TABLE, ONTO_A).harmonizer


def error_left(harmonizer, table=NEW, truth=NEW_TRUTH):
    """As a share of the raw error, over the values that a protocol changed."""
    changed = table.values != truth
    raw, harmonized = (
        np.nanmedian(np.abs(each / truth - 1)[changed])
        for each in (table.values, harmonizer.apply(table).table.values)
    )
    return harmonized / raw


def test_it_is_the_default_unless_a_setting_of_combat_is_named():
    assert HarmonizationSettings(("site",)).is_robust
    for choice in ({"mode": "collective"}, {"engine": "neurocombat"}):
        assert HarmonizationSettings(("site",), **choice).method == "combat"
        with pytest.raises(InputError, match="is a setting of ComBat"):
            HarmonizationSettings(("site",), method="robust", **choice)


def test_unseen_nodules_come_near_the_truth_where_combat_takes_size_for_a_scanner(harmonizer):
    combat = fit_harmonizer(TABLE, replace(ONTO_A, method="combat")).harmonizer
    assert error_left(harmonizer) < 0.3 < error_left(combat)
    of_a = NEW.column("site") == "a"
    assert np.array_equal(harmonizer.apply(NEW).table.values[of_a], NEW.values[of_a])


@pytest.mark.parametrize("count", [30, 60, 400])
def test_without_an_effect_nothing_changes(count):
    tables = [paired(count, seed=seed, strength=0)[0] for seed in range(10)]
    same = [np.array_equal(fit_harmonizer(t, ONTO_A).table.values, t.values) for t in tables]
    assert sum(same) >= 9


@pytest.mark.parametrize("site", ["b", "unseen"])
def test_filtered_features_are_corrected_and_leave_the_others_correction_as_it_is(site):
    def with_filtered(table):
        names = tuple(f"wavelet-LLH_glcm_F{n}" for n in range(len(table.names)))
        values = np.hstack([table.values, table.values**2])
        return replace(table, names=table.names + names, values=values)

    def harmonized(training, table):
        stored = json.dumps(fit_harmonizer(training, ONTO_A).harmonizer.to_dict())
        return Harmonizer.from_dict(json.loads(stored)).with_sites_of(table).apply(table).table

    rows = NEW.column("site") == "b"
    new, count = with_cells(NEW, "site", np.flatnonzero(rows), site), len(NEW.names)
    alone = harmonized(TABLE, new).values
    both = harmonized(with_filtered(TABLE), with_filtered(new)).values
    np.testing.assert_allclose(both[:, :count], alone, rtol=1e-9)
    left, raw = (np.abs(each / NEW_TRUTH**2 - 1)[rows] for each in (both[:, count:], NEW.values**2))
    assert left.mean() < 0.6 * raw.mean()


def test_without_a_size_it_still_helps_and_says_what_that_costs():
    table = TABLE.without_columns("volume_mm3")
    assert error_left(fit_harmonizer(table, ONTO_A).harmonizer) < 0.7
    assert (fit_warnings(table, ONTO_A), fit_warnings(TABLE, ONTO_A)) == ([NO_SIZE], [])


def test_missing_cells_stay_missing_and_spoil_nothing():
    gaps = np.random.default_rng(0).random(TABLE.values.shape) < 0.15
    gaps[:, 0] = True
    table = with_cells(
        replace(TABLE, values=np.where(gaps, np.nan, TABLE.values)), "volume_mm3", [3], ""
    )
    fit = fit_harmonizer(table, ONTO_A)
    assert np.array_equal(np.isnan(fit.table.values), gaps)
    assert error_left(fit.harmonizer) < 0.4
    assert "volume_mm3 is missing" in fit.remarks[table.case_ids[3]]


def test_far_more_features_than_nodules():
    table, truth = paired(300, features=1100)
    harmonizer = fit_harmonizer(table.rows(np.arange(200)), ONTO_A).harmonizer
    assert error_left(harmonizer, table.rows(np.arange(200, 300)), truth[200:]) < 0.4


def test_values_keep_their_bounds_zeros_and_constants():
    def awkward(table):
        values = table.values.copy()
        values[:, 0] = np.maximum(values[:, 0] - np.quantile(TABLE.values[:, 0], 0.7), 0)
        values[:, 1], values[:, 2] = 1 / (1 + values[:, 1]), 7
        return replace(table, values=values)

    new = awkward(NEW)
    values = fit_harmonizer(awkward(TABLE), ONTO_A).harmonizer.apply(new).table.values
    assert (values[new.values[:, 0] == 0, 0] == 0).all()
    assert (values[:, 1] != new.values[:, 1]).any()
    assert (values.min(), values[:, 1].max() < 1, set(values[:, 2])) == (0, True, {7})


def test_a_thickness_needs_no_cut_points_and_numbered_sites_are_no_quantity():
    def by_thickness(table, truth):
        thickness = np.random.default_rng(len(table)).uniform(1, 5, len(table))
        values = truth * np.exp(np.outer(thickness - 1, np.resize([0.2, -0.1, 0.1], 30)))
        return with_columns(replace(table, values=values), slice_thickness=thickness.astype(str))

    settings = HarmonizationSettings(("slice_thickness",), reference=(("slice_thickness", "1"),))
    harmonizer = fit_harmonizer(by_thickness(TABLE, TRUTH), settings).harmonizer
    assert error_left(harmonizer, by_thickness(NEW, NEW_TRUTH)) < 0.35
    numbered = with_columns(TABLE, site=(np.arange(400) % 5).astype(str))
    correction = fit_harmonizer(numbered, HarmonizationSettings(("site",))).harmonizer.correction
    assert not correction.columns["site"].knots


def test_any_number_of_columns_also_two_that_coincide():
    random = np.random.default_rng(0)
    others = {f"column{n}": random.choice(["x", "y"], 400) for n in range(7)}
    table = with_columns(TABLE, twin=TABLE.column("site"), **others)
    reference = (("site", "a"), ("twin", "a"))
    settings = HarmonizationSettings(("site", "twin", *others), reference=reference)
    assert error_left(fit_harmonizer(table, settings).harmonizer, table, TRUTH) < 0.35


@pytest.mark.parametrize("kept", [{"covariates": ("sex",)}, {"group": "sex"}])
def test_a_covariate_or_group_keeps_its_effect(kept):
    table, truth = paired(400, strength=0)
    is_male = np.random.default_rng(0).random(400) < np.where(table.column("site") == "a", 0.2, 0.8)
    values = truth * np.where(is_male[:, None], np.resize([2, 0.5, 1], 30), 1)
    table = with_columns(replace(table, values=values), sex=np.where(is_male, "m", "f"))
    assert not np.array_equal(fit_harmonizer(table, ONTO_A).table.values, values)
    assert np.array_equal(fit_harmonizer(table, replace(ONTO_A, **kept)).table.values, values)


def test_slices_are_harmonized_as_their_nodule_is():
    slices = SliceTable(np.arange(800) // 2, np.zeros(800), TABLE.names, TABLE.values.repeat(2, 0))
    fit = fit_harmonizer(replace(TABLE, slices=slices), ONTO_A, slices=True)
    expected = fit_harmonizer(TABLE, ONTO_A).table.values
    assert np.median(np.abs(fit.table.slices.values[::2] / expected - 1)) < 0.01


def test_no_label_order_or_neighbour_changes_a_value(harmonizer):
    blind = TABLE.without_columns("label").rows(np.arange(400)[::-1])
    values = harmonizer.apply(NEW).table.values
    other = fit_harmonizer(blind, ONTO_A).harmonizer
    np.testing.assert_allclose(other.apply(NEW).table.values, values, rtol=1e-6)
    np.testing.assert_allclose(
        harmonizer.apply(NEW.rows([7])).table.values, values[[7]], rtol=1e-12
    )


def test_a_new_site_is_mapped_from_its_own_rows_and_a_few_are_left_as_they_are():
    harmonizer = fit_harmonizer(TABLE.rows(TABLE.column("site") != "b"), ONTO_A).harmonizer
    rows = np.flatnonzero(NEW.column("site") == "b")
    site = NEW.rows(rows)
    assert error_left(harmonizer, site, NEW_TRUTH[rows]) < 0.4
    whole = harmonizer.apply(site)
    assert f"from {len(rows)} unlabelled scans" in whole.remarks[site.case_ids[0]]
    few = harmonizer.apply(site.rows([0, 1]))
    assert np.array_equal(few.table.values, site.values[:2])
    assert set(few.remarks.values()) == {"not harmonized for site b, which has too few scans"}
    saved = Harmonizer.from_dict(json.loads(json.dumps(harmonizer.with_sites_of(site).to_dict())))
    np.testing.assert_allclose(saved.apply(site.rows([0])).table.values, whole.table.values[:1])


def test_an_empty_protocol_is_asked_for(harmonizer):
    result = harmonizer.apply(with_cells(NEW, "site", [0], ""))
    assert "site is unknown: fill it in" in result.refused[NEW.case_ids[0]]
    assert np.isnan(result.table.values).any(axis=1).tolist() == [True] + [False] * 199


@pytest.mark.parametrize("part", ["expected", "distances", "variations", "columns", "scores"])
def test_a_damaged_correction_is_refused(harmonizer, part):
    stored = harmonizer.to_dict()
    damaged = stored["correction"][part]
    damaged.popitem() if isinstance(damaged, dict) else damaged.pop()
    with pytest.raises(InputError, match="damaged"):
        Harmonizer.from_dict(stored)


def test_the_transformer_is_robust_and_warns_of_a_new_site(harmonizer):
    frame, new = (as_frame(with_columns(each, kvp="120")) for each in (TABLE, NEW))
    for transformer in (FeatureHarmonizer("site"), NestedComBat("site", method="robust")):
        transformer.set_params(reference={"site": "a"}).fit(frame)
        np.testing.assert_allclose(transformer.transform(new), harmonizer.apply(NEW).table.values)
    with pytest.warns(UserWarning, match="site z was not in the training data"):
        transformer.transform(new.assign(site="z"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_any_table_gives_finite_values_in_bounds_or_a_message(seed):
    random = np.random.default_rng(seed)
    count, features = random.choice([1, 4, 7, 20, 90]), random.choice([1, 2, 5, 40])
    table = paired(2 * count, features, seed, strength=random.choice([0, 1, 8]))[0]
    values = table.values * random.choice([1e-30, 1, -1, 1e30], features)
    values = np.where(random.random(features) < 0.2, np.round(table.values), values)
    values[random.random(values.shape) < random.choice([0, 0.3]) * random.random(features)] = np.nan
    table = with_columns(
        replace(table, values=values),
        kvp=random.choice(["120", "100", "80", "135", ""][: random.integers(1, 6)], 2 * count),
        site=table.column("site") if seed % 4 else "a",
    ).without_columns("volume_mm3" * (seed % 2))
    settings = HarmonizationSettings(("site", "kvp"), accept_unknown=True)
    try:
        fitted = fit_harmonizer(table.rows(np.arange(count)), settings).harmonizer
    except InputError:
        assert count < 20
        return
    new = with_cells(table, "site", slice(count, None), "new")
    harmonized = Harmonizer.from_dict(fitted.to_dict()).apply(new).table.values
    assert np.array_equal(np.isfinite(harmonized), np.isfinite(values))
    assert not (harmonized < np.fmin.reduce(values)).any()
    assert not (harmonized > np.fmax.reduce(values)).any()


def test_a_mostly_zero_feature_of_either_sign_keeps_its_zero():
    values = TABLE.values.copy()
    is_zero = np.random.default_rng(0).random(400) < 0.7
    values[:, 0] = np.where(is_zero, 0, np.log(values[:, 0]) + 3 * (TABLE.column("site") == "b"))
    harmonized = fit_harmonizer(replace(TABLE, values=values), ONTO_A).table.values[:, 0]
    assert not harmonized[is_zero].any()
    assert (harmonized != values[:, 0]).any()


def test_a_number_beyond_the_range_is_said_to_count_as_its_end():
    table = with_columns(TABLE, slice_thickness=np.where(TABLE.column("site") == "b", "2", "1"))
    harmonizer = fit_harmonizer(table, HarmonizationSettings(("slice_thickness",))).harmonizer
    end, far = (harmonizer.apply(with_columns(NEW.rows([0]), slice_thickness=mm)) for mm in "25")
    assert np.array_equal(far.table.values, end.table.values)
    assert "but for the nearest slice_thickness" in far.remarks[NEW.case_ids[0]]


def test_one_row_is_too_few_to_fit():
    with pytest.raises(InputError, match="too few scans to fit"):
        fit_harmonizer(TABLE.rows([0]), HarmonizationSettings(("site",)))
