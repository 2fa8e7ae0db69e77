"""The augmentation study: its splits, trials, files and resumption."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.errors import InputError
from nodulekit.evaluation.augmentation.results import Results
from nodulekit.evaluation.augmentation.settings import ARMS, AugmentationSettings
from nodulekit.evaluation.augmentation.splits import draw_splits, read_splits, write_splits
from nodulekit.evaluation.augmentation.trials import Materials, Run, run_trial
from nodulekit.features.anchored_names import ANCHORED_FEATURES
from nodulekit.harmonization.combat import fit_step
from nodulekit.harmonization.groups import LATER_GROUPS, stage_groups
from nodulekit.harmonization.settings import MODES, HarmonizationSettings
from nodulekit.models.lasso_svm.classifier import LassoSvmSettings
from nodulekit.models.model import Model
from nodulekit.parallel.tasks import Workers
from nodulekit.workflows.study import study
from Testing.commands import nodulekit
from Testing.harmonization.tables import BATCH, simulated, with_cells
from Testing.models.tables import saved

SIZE = "original_shape_Maximum2DDiameterSlice"
TABLE = simulated(count=200, features=8, signal=1.5)
TABLE = replace(TABLE, names=(SIZE, min(ANCHORED_FEATURES), *TABLE.names[2:]))
SMALL = AugmentationSettings(HarmonizationSettings(BATCH), folds=3, repeats=1, fractions=(5, 100))
SMALL_OPTIONS = ("--folds", 3, "--repeats", 1, "--fractions", 5, 100)


def trial(split, table=TABLE, settings=SMALL):
    materials = Materials(table, settings, settings.harmonization, fit_step)
    return [Run(**each) for each in run_trial(split, materials)]


def files_of(folder):
    """The report's list of software depends on what was imported, and its command on the call."""
    paths = [path for path in folder.iterdir() if path.suffix != ".receipt"]
    varying = r'<th>Software.*|src=\S+|<h2>How to repeat(?s:.*)|"command"(?s:.*)"table"'
    return {path.name: re.sub(varying, "", path.read_text("utf-8")) for path in paths}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    table = saved(TABLE, folder / "table.csv")
    assert nodulekit("study", table, "--batch", *BATCH, *SMALL_OPTIONS, "--out", folder / "s") == 0
    return folder


def test_the_papers_design_tests_each_early_scan_once_a_repeat_and_never_trains_on_its_patient():
    splits, groups = draw_splits(TABLE, AugmentationSettings()), stage_groups(TABLE)
    assert len({split.test.tobytes() for split in splits}) == 50
    assert np.array_equal(sum(split.test for split in splits), 10 * (groups == "early"))
    for split in splits:
        of_test_patient = np.isin(TABLE.patient_ids, TABLE.patient_ids[split.test])
        assert np.array_equal(split.training(100), ~of_test_patient)
        assert set(groups[split.training(0)]) == {"early"}
        for group in LATER_GROUPS:
            own = (groups == group) & ~of_test_patient
            for percent in AugmentationSettings().fractions:
                assert abs(split.training(percent)[own].sum() - own.sum() * percent / 100) <= 0.5


def test_stored_splits_read_back_and_are_refused_if_they_leak_or_are_of_other_cases(tmp_path):
    splits, path = draw_splits(TABLE, SMALL), tmp_path / "splits.csv"
    write_splits(path, TABLE, splits)
    for read, drawn in zip(read_splits(path, TABLE), splits, strict=True):
        assert np.array_equal([read.test, read.from_percent], [drawn.test, drawn.from_percent])
    with pytest.raises(InputError, match="trains on a test patient"):
        read_splits(path, with_cells(TABLE, "patient_id", slice(60), "one"))
    with pytest.raises(InputError, match=r"not the splits\.csv"):
        read_splits(path, TABLE.rows(np.arange(150)))


def test_changing_a_trials_other_test_rows_and_all_test_labels_changes_no_score():
    split = draw_splits(TABLE, SMALL)[0]
    outside = ~split.training(100)
    other = with_cells(TABLE, "label", outside, "malignant")
    outside[np.argmax(split.test)] = False
    other = replace(other, values=TABLE.values * np.where(outside, 5, 1)[:, None])
    pairs = [pair for pair in zip(trial(split), trial(split, other), strict=True) if pair[0].scores]
    assert {one.arm for one, _ in pairs} == set(ARMS)
    for one, two in pairs:
        assert (one.selected, one.scores[0]) == (two.selected, two.scores[0])
        assert one.scores[1] != two.scores[1]


def test_noise_with_scanner_shifts_scores_at_chance_in_every_arm():
    noise = simulated(count=500, features=30, signal=0, shift=4)
    settings = replace(SMALL, fractions=(100,), lasso=LassoSvmSettings(alpha=0.01))
    splits = draw_splits(noise, settings)
    results = Results(noise, settings, splits, [trial(each, noise, settings) for each in splits])
    for arm in ARMS:
        assert results.by_trial(arm, "auc").mean() == pytest.approx(0.5, abs=0.11), arm


def test_a_test_scan_with_an_unseen_protocol_is_left_out_and_the_rest_are_measured():
    split = draw_splits(TABLE, SMALL)[0]
    table = with_cells(TABLE, "kvp", [first := np.argmax(split.test)], "80")
    results = Results(table, SMALL, [split], [trial(split, table)])
    [run], labels = results.runs_of("covariate"), table.labels[split.test][1:]
    assert list(run.excluded) == [table.case_ids[first]]
    assert results.metrics_of(run, split)[0, :2] == pytest.approx(
        [roc_auc_score(labels, run.scores[1:]), balanced_accuracy_score(labels, run.positive[1:])]
    )


def test_every_arm_and_fraction_has_a_row_and_a_group_too_small_fails_only_its_own(done):
    rows = read_rows(done / "s" / "trials.csv")
    assert len(rows) == 3 * (1 + 2 * 5)
    failed = [row for row in rows if row["failure"]]
    assert {(row["arm"], row["percent"], row["auc"]) for row in failed} == {("separate", "5", "")}
    assert "too small to fit" in failed[0]["failure"]
    assert min(float(row["auc"]) for row in rows if row["arm"] == "early only") > 0.7


def test_the_report_has_the_papers_tables_and_figures_and_no_path(done):
    page = (done / "s" / "report.html").read_text("utf-8")
    parts = "Learning curves|Weighted accuracy|Wilcoxon|DeLong|Holm|Selected features|Held-out"
    assert all(part in page for part in (*parts.split("|"), "size alone", "harmonization failed"))
    assert page.count('src="data:image/png') == page.count("src=") == 3
    assert str(done) not in page
    assert not re.search(r"\b(nan|None)\b", re.sub(r"src=\S+", "", page))


@pytest.mark.parametrize("mode", MODES)
def test_each_modes_model_scores_a_new_table_and_leaves_out_our_own_features(done, tmp_path, mode):
    path, new = done / "s" / f"model-{mode}.json", TABLE.rows([0, 1]).without_columns("label")
    assert min(ANCHORED_FEATURES) not in Model.load(path).needed_features
    table = saved(with_cells(new, "kvp", [1], ""), tmp_path / "new.csv")
    assert nodulekit("predict", table, "--model", path, "--out", tmp_path / "scores.csv") == 1
    scored, asked = read_rows(tmp_path / "scores.csv")
    assert float(scored["score"]) == pytest.approx(Model.load(path).score(new).scores[0])
    assert (asked["score"], "kvp is unknown: fill it in" in asked["warnings"]) == ("", True)


@pytest.mark.usefixtures("undrawn_figures")
class TestReruns:
    def test_a_stopped_study_goes_on_and_ends_as_an_unbroken_one(self, done, tmp_path):
        def stop_after_two(finished, _):
            if finished == 2:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            study(done / "table.csv", tmp_path, SMALL, Workers(1), stop_after_two)
        assert len(list(tmp_path.glob(".resume/*/*.json"))) == 2
        (tmp_path / ".draft-0123.csv").write_text("half a file", "utf-8")
        study(done / "table.csv", tmp_path, SMALL, Workers(1))
        assert files_of(tmp_path) == files_of(done / "s")

    def test_stored_splits_give_the_same_trials_under_another_seed(self, done, tmp_path):
        options = ("--splits", done / "s" / "splits.csv", "--seed", 7, "--out", tmp_path)
        assert nodulekit("study", done / "table.csv", "--batch", *BATCH, *options) == 0
        assert files_of(tmp_path)["trials.csv"] == files_of(done / "s")["trials.csv"]

    def test_a_study_in_which_no_trial_gives_a_model_says_so(self, tmp_path):
        summary = study(TABLE, tmp_path, replace(SMALL, lasso=LassoSvmSettings(alpha=9)))
        assert (list(summary.aucs), summary.models) == (["size alone"], {})
        assert "no feature selected" in summary.report.read_text("utf-8")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.without_columns("stage"), "no column stage"),
        (TABLE.without_columns("patient_id"), "rows_are_patients"),
        (TABLE.rows(stage_groups(TABLE) != "later benign"), "no labelled later benign scan"),
        (with_cells(TABLE, "kvp", [0, 1], ""), "kvp is unknown in 2 of 200"),
    ],
)
def test_a_table_that_cannot_be_studied_is_refused_before_any_trial(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        study(table, tmp_path / "out", SMALL)
    assert not (tmp_path / "out").exists()
