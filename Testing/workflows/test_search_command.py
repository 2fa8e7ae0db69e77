"""nodulekit search, from a study to its files: in one process, in several, and after a stop."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from nodulekit.cli.main import main
from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.cohort.tables.files import write_feature_table
from nodulekit.errors import InputError
from nodulekit.evaluation.search import selection
from nodulekit.evaluation.search.settings import Grid, SearchSettings
from nodulekit.features.settings import SliceSettings
from nodulekit.models.model import Model
from nodulekit.models.settings import TrainingSettings
from nodulekit.parallel import resume as parallel_resume
from nodulekit.parallel.tasks import Workers
from nodulekit.phantoms.cohort import write_cohort
from nodulekit.workflows.search import search
from nodulekit.workflows.search_binning import rebinned_tables
from Testing.cohort.loopback import loopback_cluster
from Testing.cohort.small_cohort import read_csv
from Testing.models.slice_tables import slice_table
from Tools.validation.search_kills import results_in

ONE = Workers(1)
GRID = Grid((1, 2), (6,), ("t-test",), ("kaiming", "xavier"), epochs=(20, 40))
HALVED = SearchSettings(GRID, training=TrainingSettings(folds=4), outer_folds=2)
FEW = "--architecture 1 --width 6 --embedding none --initializer xavier --optimizer Adam --jobs 1"
FEW_RUNS = [*FEW.split(), "--learning-rate", "0.01", "0.001", "--epochs", "30"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    table, folder = slice_table(16, 20, 150, signal=4), tmp_path_factory.mktemp("study")
    sites = np.where(np.arange(len(table)) % 4 == 0, "<b>north", "south")
    write_feature_table(table.with_columns({"site": sites}), folder)
    return folder


@pytest.fixture(scope="module")
def unbroken(study, tmp_path_factory):
    out, steps = tmp_path_factory.mktemp("unbroken"), []
    summary = search(study, out, HALVED, ONE, lambda done, total: steps.append(done / total))
    return out, summary, steps


def test_every_setting_has_a_row_and_the_model_is_the_first(unbroken):
    out, summary, _ = unbroken
    rows, network = read_csv(out / "results.csv"), Model.load(out / "model.json").settings.network
    assert len({tuple(row[axis] for axis in GRID.to_dict()) for row in rows}) == GRID.size == 72
    assert [row["status"] for row in rows].count("winner") == 1
    assert all(rows[0][axis] == str(getattr(network, axis)) for axis in GRID.to_dict())
    assert [row["round"] for row in rows].count("2") == 48
    assert {(row["round"], row["folds"]) for row in rows} == {("1", "3"), ("2", "4")}
    assert summary.model.nodules == 36


def test_the_headline_is_the_performance_on_unseen_patients(unbroken):
    out, summary, _ = unbroken
    metrics, predictions = (
        json.loads((out / "metrics.json").read_text("utf-8")),
        read_csv(out / "cv_predictions.csv"),
    )
    assert metrics["evaluation"] == "nested"
    assert metrics["auc"]["value"] > 0.8
    assert [float(row["score"]) for row in predictions] == pytest.approx(
        summary.result.outcomes.scores
    )
    page = (out / "report.html").read_text(encoding="utf-8")
    parts = ("Of 72 settings", "Nested cross-validation", "How the winner was chosen", "Methods")
    assert sorted(parts, key=page.index) == list(parts)


def test_progress_rises_to_the_end_and_nothing_is_left_to_resume(unbroken):
    out, _, steps = unbroken
    assert steps == sorted(steps)
    assert (steps[0], steps[-1]) == (0, 1)
    assert steps[-2] == pytest.approx(1, abs=0.001)
    assert not (out / parallel_resume.FOLDER_NAME).exists()


def test_a_search_stopped_after_every_task_redoes_none_and_ends_the_same(
    study, unbroken, tmp_path, monkeypatch
):
    run_tasks, ran = parallel_resume.run_tasks, []

    def one_task_then_stop(function, tasks, *arguments, **options):
        for index, result in run_tasks(function, tasks, *arguments, **options):
            ran.append(tasks[index])
            yield index, result
            raise KeyboardInterrupt

    monkeypatch.setattr(parallel_resume, "run_tasks", one_task_then_stop)
    for _ in unbroken[2][1:-1]:
        with pytest.raises(KeyboardInterrupt):
            search(study, tmp_path, HALVED, ONE)
        assert not (tmp_path / "model.json").exists()
    search(study, tmp_path, HALVED, ONE)
    assert len(set(ran)) == len(ran) > 6
    assert results_in(tmp_path) == results_in(unbroken[0])


def test_two_workers_and_smaller_tasks_change_no_result(study, unbroken, tmp_path, monkeypatch):
    monkeypatch.setitem(selection.WORK_A_SECOND, "cpu", 60_000)
    search(study, tmp_path, HALVED, Workers(2))
    assert results_in(tmp_path) == results_in(unbroken[0])


def test_a_cluster_that_loses_a_worker_midway_changes_no_result(study, unbroken, tmp_path):
    with loopback_cluster() as (cluster, workers):

        def kill_one(done, total):
            if done:
                workers[0].kill()

        search(study, tmp_path, HALVED, Workers(scheduler=cluster.scheduler_address), kill_one)
        assert len(cluster.scheduler.workers) == 1
    assert results_in(tmp_path) == results_in(unbroken[0])


@pytest.mark.usefixtures("undrawn_figures")
def test_a_test_set_replaces_the_outer_folds(study, tmp_path, capsys):
    (tmp_path / "cv_predictions.csv").write_text("of an earlier run", "utf-8")
    options = ["--test-where", "site=<b>north", "--batch", "manufacturer", *FEW_RUNS]
    assert main(["search", str(study), "--out", str(tmp_path), "--overwrite", *options]) == 0
    assert "Held-out test set" in capsys.readouterr().out
    model, table = Model.load(tmp_path / "model.json"), read_feature_table(study)
    assert (model.nodules, model.harmonizer.settings.batch) == (27, ("manufacturer",))
    scores = [float(row["score"]) for row in read_csv(tmp_path / "test_predictions.csv")]
    assert scores == pytest.approx(model.score(table).scores[::4])
    assert not (tmp_path / "cv_predictions.csv").exists()


@pytest.mark.usefixtures("undrawn_figures")
def test_the_papers_preset_is_exhaustive_and_lists_what_the_user_changed(study, tmp_path):
    options = ["--preset", "screening-paper", "--rank-by", "auc", "--outer-folds", "2", *FEW_RUNS]
    assert main(["search", str(study), "--out", str(tmp_path), *options]) == 0
    assert {row["folds"] for row in read_csv(tmp_path / "results.csv")} == {"leave-one-out"}
    [departures] = re.findall("Departures from.*", (tmp_path / "report.html").read_text("utf-8"))
    assert "grid width: 6," in departures
    assert "ranked by AUC" in departures
    assert "scores the winner on the folds that chose it" in (tmp_path / "report.html").read_text(
        "utf-8"
    )
    assert "halving" not in departures


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--width", *map(str, range(6, 200))], "the limit is 200,000"),
        (["--outer-folds", "3", "--test-where", "site=south"], "replaces the outer folds"),
        (["--slice-bin-count", "32"], "reads the scans again"),
        (["--where", "label=benign"], "0 malignant"),
    ],
)
def test_bad_usage_is_explained_and_writes_nothing(study, tmp_path, capsys, options, cause):
    assert main(["search", str(study), "--out", str(tmp_path / "out"), *options]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_table_without_slices_is_refused(tmp_path):
    with pytest.raises(InputError, match="no features by slice"):
        search(replace(slice_table(), slices=None), tmp_path, HALVED, ONE)


@pytest.mark.usefixtures("undrawn_figures")
def test_the_winner_keeps_its_binning_and_scores_scans_with_it(tmp_path):
    cases, study, out = write_cohort(tmp_path / "cohort", 10), tmp_path / "study", tmp_path / "out"
    assert main(["extract", str(cases), "--out", str(study), "--segmenter=otsu", "--jobs=1"]) == 0
    table, binnings = (
        read_feature_table(study),
        [SliceSettings(), SliceSettings("count", bin_count=8)],
    )
    same, coarse = rebinned_tables(table, study, binnings, ONE)
    np.testing.assert_allclose(same.slices.matrix(table.slices.names), table.slices.values, 1e-9)

    options = ["--slice-bin-count", "8", "--outer-folds", "2", *FEW_RUNS]
    assert main(["search", str(study), "--out", str(out), *options]) == 0
    assert {row["binning"] for row in read_csv(out / "results.csv")} == {"8 bins"}
    model, scores = out / "model.json", tmp_path / "scores.csv"
    assert (
        main(["predict", str(cases), "--model", str(model), "--out", str(scores), "--jobs=1"]) == 0
    )
    expected = Model.load(model).score(coarse).scores
    assert [float(row["score"]) for row in read_csv(scores)] == pytest.approx(expected, abs=1e-9)
