"""The ICC, the perturbations, and `robustness` and `min_icc` from end to end."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nodulekit as api
from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.errors import InputError
from nodulekit.evaluation.cross_validation import cross_validate
from nodulekit.evaluation.metrics import auc
from nodulekit.evaluation.robustness.agreement import icc_of, limits_of_agreement
from nodulekit.evaluation.robustness.perturbation import Perturbation
from nodulekit.features.repeats import Repeats
from nodulekit.imaging.files.images import read_image, write_image
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Volume
from nodulekit.models.settings import TrainingSettings
from nodulekit.parallel.tasks import Workers
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.pipeline import ExtractionSettings, analyze
from nodulekit.progress import no_progress
from nodulekit.workflows.engines import feature_engine
from nodulekit.workflows.repeats import (
    between_readers,
    by_perturbation,
    features_named,
    reading_of,
)
from nodulekit.workflows.stable_features import with_repeats
from Testing.cohort.small_cohort import ball, read_csv, run_extract, write_cohort, write_mask
from Testing.commands import nodulekit
from Testing.models.tables import risk_table, saved

SHROUT_AND_FLEISS = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7.0]]
)
VOLUME = "original_shape_VoxelVolume"
ALONE = (Workers(1), no_progress)


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    """The second reader draws 1 mm wider, and has the ids of the first two nodules swapped."""
    folder = tmp_path_factory.mktemp("readers")
    cases = pd.read_csv(write_cohort(folder, "abcde"))
    cases.to_csv(folder / "ann.csv", index=False)
    for name in cases["mask"]:
        radius_mm = np.ptp(np.nonzero(read_image(folder / name).array)[0]) / 2
        write_mask(ball(radius_mm + 1), folder / f"wide-{name.replace('/', '-')}")
    wide = cases.assign(mask="wide-" + cases["mask"].str.replace("/", "-"))
    wide.assign(case_id=list("bacde"))[:4].to_csv(folder / "bob.csv", index=False)
    for name in ("ann", "bob"):
        assert run_extract(folder / f"{name}.csv", folder / name) == 0
    return folder / "ann", folder / "bob"


def test_the_icc_is_that_of_shrout_and_fleiss_and_of_pingouin():
    icc = icc_of(SHROUT_AND_FLEISS[..., None])
    assert icc.value[0].round(2) == 0.29
    assert [icc.value[0], icc.low[0], icc.high[0]] == pytest.approx(
        [0.289763779528, 0.018786513375, 0.761084369649], abs=1e-9
    )


def test_each_feature_uses_its_own_complete_nodules_or_says_why_it_has_no_icc():
    ratings = np.vstack([SHROUT_AND_FLEISS, [1, np.nan, 9, 9]])
    sparse = np.where(np.arange(7)[:, None] < 2, ratings, np.nan)
    exact = np.repeat(ratings[:, :1], 4, axis=1)
    icc = icc_of(np.stack([ratings * 1e3 + 1e9, np.full((7, 4), 0.1), sparse, exact], axis=2))
    assert icc.value[0] == pytest.approx(0.289763779528)
    assert icc.nodules.tolist() == [6, 7, 2, 7]
    assert icc.grades == ["poor", "", "", "excellent"]
    assert [reason[:10] for reason in icc.reasons] == ["", "it is the ", "fewer than", ""]
    assert [icc.low[3], icc.high[3]] == pytest.approx([1, 1])


def test_the_interval_covers_the_true_icc():
    random, features = np.random.default_rng(0), 2000
    parts = [(2, (40, 1, features)), (0.3, (1, 3, features)), (1, (40, 3, features))]
    icc, true = icc_of(sum(random.normal(0, sd, shape) for sd, shape in parts)), 4 / 5.09
    assert 0.93 < np.mean((icc.low < true) & (true < icc.high)) < 0.97


def test_even_three_nodules_of_noise_get_an_interval_round_their_icc():
    icc = icc_of(np.random.default_rng(0).normal(size=(3, 2, 500)))
    assert ((icc.low <= icc.value) & (icc.value <= icc.high)).all()


def test_limits_of_agreement_leave_out_missing_values():
    found = limits_of_agreement(np.array([[1], [2], [3], [np.nan]]), np.array([[2], [4], [6], [0]]))
    assert np.ravel(found) == pytest.approx([2, 2 - 1.96, 2 + 1.96])


@pytest.mark.parametrize("kind", ["outline", "noise", "position"])
def test_each_perturbation_changes_only_its_own_part(kind):
    phantom = make_phantom(PhantomSettings(diameter_mm=12))
    scan, outline = Perturbation((kind,)).apply(
        phantom.scan, phantom.outline, np.random.default_rng(3)
    )
    before = phantom.outline.with_scan(phantom.scan, 4)[0].array
    change = phantom.outline.with_scan(scan, 4)[0].array - before
    assert change.any() == (kind != "outline")
    assert 0.8 < outline.dice(phantom.outline) <= 1
    if kind == "noise":
        assert outline.dice(phantom.outline) == 1
        assert change.std() == pytest.approx(20, rel=0.1)
    assert kind != "outline" or outline.dice(phantom.outline) < 1


def test_scan_and_outline_shift_together_and_the_smallest_nodule_stays():
    distance = np.linalg.norm(np.indices((21,) * 3) - 10, axis=0)
    soft = Volume.axial(np.rint(1000 * np.exp(-(distance**2) / 18)))
    for seed in range(3):
        shift = np.random.default_rng(seed).random(3) - 0.5
        scan, outline = Perturbation(("position",)).apply(
            soft, Outline(distance < 6, np.eye(4)), np.random.default_rng(seed)
        )
        middle = (np.indices(soft.array.shape) * scan.array).sum(axis=(1, 2, 3)) / scan.array.sum()
        assert middle - 10 == pytest.approx(shift, abs=0.04)
        drawn = np.argwhere(outline.on_grid_of(soft).array).mean(axis=0)
        assert (drawn - 10) @ shift > 0
        speck = Outline(distance == 0, np.eye(4))
        assert Perturbation().apply(soft, speck, np.random.default_rng(seed))[1].array.any()


def test_a_copy_without_changes_has_the_features_of_the_study_with_its_settings():
    phantom, usual = make_phantom(PhantomSettings(diameter_mm=9)), ExtractionSettings()
    settings = replace(usual, features=replace(usual.features, voxel_mm=1.3))
    expected = analyze(phantom.scan, phantom.outline, settings).features.values
    copy = Perturbation(()).apply(phantom.scan, phantom.outline, np.random.default_rng(0))
    found = features_named(*copy, list(expected), settings, feature_engine(settings))
    assert found == pytest.approx(expected, rel=1e-9, nan_ok=True)


@pytest.mark.usefixtures("undrawn_figures")
def test_readers_are_matched_by_their_nodules_and_not_by_swapped_ids(readers, tmp_path):
    assert nodulekit("robustness", *readers, "--plot", VOLUME, "--out", tmp_path) == 0
    ann, bob = (read_feature_table(each).numbers(VOLUME)[:4] for each in readers)
    [row] = [each for each in read_csv(tmp_path / "icc.csv") if each["feature"] == VOLUME]
    assert float(row["icc"]) == pytest.approx(icc_of(np.c_[ann, bob][..., None]).value[0])
    dice = [float(each["dice"]) for each in read_csv(tmp_path / "dice.csv")]
    inner, outer = (read_feature_table(each).numbers("volume_mm3")[:4] for each in readers)
    assert dice == pytest.approx(2 * inner / (inner + outer))
    assert [each["case_id"] for each in read_csv(tmp_path / "left_out.csv")] == ["e"]
    plotted = read_csv(tmp_path / "figures" / "bland_altman_1.csv")
    assert [float(each["difference"]) for each in plotted] == pytest.approx(bob - ann)
    assert "bob" not in (tmp_path / "report.html").read_text("utf-8").split("<img")[0]

    table, settings = read_feature_table(readers[0]), TrainingSettings(min_icc=0.1)
    stored, named = (
        with_repeats(table, readers[0], repeats, settings, *ALONE)[0].repeats
        for repeats in ([tmp_path], readers[1:])
    )
    assert np.array_equal(stored.values, named.values)
    assert stored.case_ids.tolist() == list("abcd")


def test_readers_must_differ_and_share_their_settings(readers):
    with pytest.raises(InputError, match="very same values"):
        api.robustness(readers[0], api.read_table(readers[0]))
    with pytest.raises(InputError, match="only a single study is perturbed"):
        api.robustness(list(readers), copies=2)
    with pytest.raises(InputError, match="without scans"):
        api.robustness(api.read_table(readers[0]))
    ann, bob = (reading_of(read_feature_table(each), [each]) for each in readers)
    bob.table.extraction["features"]["voxel_mm"] = 2.0
    with pytest.raises(InputError, match="different settings"):
        between_readers(ann, [ann, bob], [VOLUME])


def test_rows_are_never_paired_by_their_order(tmp_path):
    for seed in (0, 1):
        pd.DataFrame({VOLUME: np.random.default_rng(seed).random(5), "site": "A"}).to_csv(
            tmp_path / f"{seed}.csv", index=False
        )
    with pytest.raises(InputError, match="has no case ids"):
        api.robustness(tmp_path / "0.csv", tmp_path / "1.csv")


@pytest.mark.usefixtures("undrawn_figures")
def test_a_lost_scan_fails_alone_and_changes_no_other_nodule(readers, tmp_path):
    folder = shutil.copytree(readers[0].parent, tmp_path / "copy")
    cases = pd.read_csv(folder / "ann.csv")
    study = folder / "again"
    assert run_extract(folder / "ann.csv", study) == 0
    table, names = read_feature_table(study), [VOLUME, "original_firstorder_Mean"]
    whole = by_perturbation(table, [study], names, Perturbation(copies=2), *ALONE)
    (folder / cases.image[0]).unlink()
    with pytest.warns(UserWarning, match="(?i)left out: 1|ICCs are uncertain"):
        icc = api.robustness(study, copies=2, features=names, plot=VOLUME)
    assert list(icc.attrs["failures"]) == ["a"]
    assert str(folder) not in icc.attrs["failures"]["a"]
    assert icc.icc.tolist() == pytest.approx(icc_of(whole.repeats.values[1:]).value)
    other = by_perturbation(table, [study], names, Perturbation(copies=2, seed=1), *ALONE)
    assert not np.array_equal(other.repeats.values, whole.repeats.values[1:])


def test_plain_min_icc_perturbs_only_the_training_rows(readers):
    table = read_feature_table(readers[0]).rows([0, 2, 4])
    found, [note] = with_repeats(table, readers[0], (), TrainingSettings(min_icc=0.8), *ALONE)
    assert found.repeats.case_ids.tolist() == ["a", "c", "e"]
    assert "in 3 training nodules" in note


def _with_second_reading(table, noise):
    values = np.stack([table.values, table.values + noise], axis=1)
    return replace(table, repeats=Repeats(table.case_ids, table.names, values, "two readers"))


def test_no_fold_sees_the_repeats_of_its_test_rows():
    table, settings = risk_table(80, 4), TrainingSettings(model="lasso-svm", min_icc=0.8)
    noise = np.random.default_rng(0).normal(0, 0.1, table.values.shape) * table.values.std(axis=0)
    before, folds = cross_validate(_with_second_reading(table, noise), settings, None, Workers(1))
    noise[folds == 0, 0] *= 100
    after, _ = cross_validate(_with_second_reading(table, noise), settings, None, Workers(1))
    assert np.array_equal(before.fold_scores[folds == 0], after.fold_scores[folds == 0])
    assert not np.allclose(before.fold_scores[folds > 0], after.fold_scores[folds > 0])


def test_noise_scores_chance_behind_the_filter():
    aucs = []
    for seed in range(4):
        table = risk_table(100, 40, signal=0, seed=seed)
        noise = np.random.default_rng(seed).normal(0, 0.7, (100, 40)) * table.values.std(axis=0)
        settings = TrainingSettings(min_icc=0.8)
        found, _ = cross_validate(_with_second_reading(table, noise), settings, None, Workers(1))
        aucs.append(auc(found.table.labels, found.scores))
    assert abs(np.mean(aucs) - 0.5) < 0.07


def test_a_bland_altman_plot_of_one_value_states_no_limits(tmp_path):
    table = risk_table(8, 2)
    first = saved(table, tmp_path / "first.csv")
    values = table.values * 1.1
    values[1:, 0] = np.nan
    second = saved(replace(table, values=values), tmp_path / "second.csv")
    assert nodulekit("robustness", first, second, "--plot", table.names[0], "--out", tmp_path) == 0
    plot = (tmp_path / "figures" / "bland_altman_1.svg").read_text("utf-8")
    assert "too few values" in plot
    assert not re.search(r"\bnan\b", plot)


@pytest.mark.usefixtures("undrawn_figures")
def test_train_leaves_out_what_its_training_readers_disagree_on(tmp_path):
    table = risk_table(60, 4)
    is_test = np.arange(60) >= 40
    table = table.with_columns({"site": np.where(is_test, "B", "A")})
    noise = np.random.default_rng(0).normal(size=(60, 4)) * table.values.std(axis=0)
    # The readers disagree on the second feature at site A, and on the first only at site B.
    noise *= np.c_[is_test * 9, ~is_test * 9, np.full((60, 2), 0.01)]
    second = saved(replace(table, values=table.values + noise), tmp_path / "second.csv")
    first = saved(table, tmp_path / "first.csv")
    options = {"test_where": {"site": "B"}, "folds": 2, "jobs": 1}
    model = api.train(first, min_icc=0.8, repeats=pd.read_csv(second), **options).model
    assert set(model.classifier.feature_names) == set(table.names) - {table.names[1]}
    with pytest.raises(InputError, match="`repeats=`"):
        api.train(first, min_icc=0.8)
    with pytest.raises(InputError, match="no feature has an ICC of 1 or more"):
        api.train(first, min_icc=1, repeats=second)


def test_four_radiologists_agree_on_size_more_than_on_shape(real_data, tmp_path):
    lidc = real_data / "lidc"
    cases = pd.read_csv(lidc / "cases_with_masks.csv")
    voxels = pd.read_csv(lidc / "readers.csv").pivot(index="case_id", columns="bit").n_voxels
    cases = cases[cases.case_id.isin(voxels.dropna().index)].iloc[::55]
    for bit in range(4):
        masks = [tmp_path / f"{case}-{bit}.nrrd" for case in cases.case_id]
        for case, mask in zip(cases.case_id, masks, strict=True):
            drawn = read_image(lidc / "readers" / f"{case}.nii.gz")
            write_image(Volume((drawn.array >> bit & 1).astype(np.uint8), drawn.ijk_to_lps), mask)
        own = cases.assign(image=[lidc / each for each in cases.image], mask=masks)
        api.extract(own, tmp_path / f"reader{bit}", jobs=1)
    studies = [tmp_path / f"reader{bit}" for bit in range(4)]
    readings = [reading_of(read_feature_table(each), [each]) for each in studies]
    measured = between_readers(readings[0], readings, [VOLUME, "original_shape_Sphericity"])
    volume, sphericity = icc_of(measured.repeats.values).value
    assert volume > 0.9 > sphericity
    assert 0.7 < measured.mean_dice(cases.patient_id.to_numpy()).value < 0.85
