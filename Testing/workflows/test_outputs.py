"""No command destroys an input, a file that it did not write, or a different result."""

import os
import shutil

import pytest

from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.errors import InputError, ResultExistsError
from nodulekit.outputs import Outputs, single_file
from nodulekit.phantoms.cohort import write_cohort
from nodulekit.workflows.train import train
from Testing.commands import nodulekit
from Testing.NoduleHarmonize.sites import saved, sites

pytestmark = pytest.mark.usefixtures("undrawn_figures")

QUICK = {
    "harmonize": ["--batch", "kvp"],
    "train": ["--model", "lasso-svm", "--folds", "2"],
    "study": ["--batch", "kvp", "--folds", "2", "--repeats", "1", "--fractions", "100"],
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(folder, capsys, said, *words):
    before = contents(folder)
    assert nodulekit(*words) == 2
    assert said in capsys.readouterr().err
    assert contents(folder) == before


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return saved(sites(), tmp_path_factory.mktemp("table"))


@pytest.fixture(scope="module")
def results(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for command, options in QUICK.items():
        assert nodulekit(command, table, *options, "--out", folder / command) == 0
    model = ["--model", folder / "train"]
    assert nodulekit("predict", table, *model, "--out", folder / "predict" / "s.csv") == 0
    return folder


def words_of(command, table, results, out):
    if command == "predict":
        return [command, table, "--model", results / "train", "--out", out / "s.csv"]
    return [command, table, *QUICK[command], "--out", out]


@pytest.mark.parametrize("command", [*QUICK, "predict"])
def test_every_file_that_a_command_writes_is_spared_if_it_is_the_users(
    command, table, results, tmp_path, capsys
):
    written = (results / command).rglob("[!.]*")
    # A figure's three files are listed together, so one stands for them.
    paths = [tmp_path / path.relative_to(results / command) for path in written]
    assert len(paths) >= 3
    for path in sorted(path for path in paths if path.suffix not in (".svg", ".png")):
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
        assert_refused(tmp_path, capsys, path.name, *words_of(command, table, results, tmp_path))
        path.unlink()


@pytest.mark.parametrize("command", [*QUICK, "predict"])
def test_a_run_can_be_repeated_after_a_move_but_another_must_be_asked_for(
    command, table, results, tmp_path, capsys
):
    out, moved = tmp_path / "out", shutil.copytree(table, tmp_path / "moved")
    shutil.copytree(results / command, out)
    assert nodulekit(*words_of(command, moved, results, out)) == 0
    other = words_of(command, saved(sites(1), tmp_path / "other"), results, out)
    assert_refused(
        out, capsys, "other data or settings; choose another name, or add --over", *other
    )
    before = contents(out)
    assert nodulekit(*other, "--overwrite") == 0
    assert contents(out) != before


def test_other_settings_and_an_edited_result_are_spared(table, results, tmp_path, capsys):
    out = shutil.copytree(results / "train", tmp_path / "model")
    words = words_of("train", table, results, out)
    assert_refused(out, capsys, "model.json holds the result of other", *words, "--seed", "1")
    with pytest.raises(ResultExistsError, match="`overwrite=True`"):
        train(table, out)
    (out / "cv_predictions.csv").write_text("with my remarks")
    assert_refused(out, capsys, "was changed after it was written", *words)


def test_not_even_overwrite_destroys_an_input(table, results, tmp_path, capsys):
    own, model = shutil.copytree(table, tmp_path / "t"), tmp_path / "model"
    fitted = shutil.copytree(results / "harmonize", tmp_path / "h")
    shutil.copytree(results / "train", model)
    labels = tmp_path / "labels.csv"
    labels.write_text("case_id,label\ns0-0,benign\n")
    os.link(labels, tmp_path / "link.csv")
    predict = ["predict", own, "--model", model]
    for words in (
        [*predict, "--join", labels, "--out", tmp_path / "link.csv"],
        [*predict, "--out", model / "training_patients.csv"],
        ["harmonize", own, "--batch", "kvp", "--out", own],
        ["harmonize", own / "features.csv", "--batch", "kvp", "--out", own],
        ["harmonize", own, "--apply", fitted / "harmonizer.json", "--out", fitted],
    ):
        assert_refused(tmp_path, capsys, "is one of the inputs", *words, "--overwrite")


def test_a_study_may_be_repeated_from_its_own_splits(table, results, tmp_path):
    out = shutil.copytree(results / "study", tmp_path / "out")
    splits = ["--splits", out / "splits.csv"]
    assert nodulekit("study", table, "--batch", "kvp", *splits, "--out", out) == 0
    assert nodulekit(*words_of("study", table, results, out)) == 0


def test_scoring_a_study_spares_its_case_list_and_its_tables(tmp_path, capsys):
    cases, study = write_cohort(tmp_path, 1), tmp_path / "study"
    assert nodulekit("extract", cases, "--out", study) == 0
    assert_refused(tmp_path, capsys, "did not write it", "predict", study, "--out", cases)
    harmonize = ["harmonize", saved(sites(), tmp_path / "t"), "--batch", "kvp", "--overwrite"]
    assert_refused(tmp_path, capsys, "is part of a study", *harmonize, "--out", study)


def test_a_rerun_adds_the_cases_that_failed_but_changes_no_score_or_page(tmp_path, capsys):
    cases, out = write_cohort(tmp_path / "scans", 2), tmp_path / "out"
    first, second = sorted(cases.parent.glob("scans/*"))
    words = ["predict", cases, "--out", out / "scores.csv", "--reports", out / "pages"]
    second.rename(tmp_path / "away")
    assert nodulekit(*words) == 1
    (tmp_path / "away").rename(second)
    assert nodulekit(*words) == 0
    assert all(row["score"] for row in read_rows(out / "scores.csv"))
    assert [path.suffix for path in (out / "pages").iterdir()] == [".html"] * 2

    shutil.copy(second, first)
    assert_refused(out, capsys, "holds the result of other data", *words)
    words[3] = out / "more.csv"
    assert_refused(out, capsys, ".html exists, and this run did not write it", *words)


def test_the_demo_spares_a_case_list_of_the_users(tmp_path, capsys):
    (tmp_path / "cohort").mkdir()
    (tmp_path / "cohort" / "cases.csv").write_text("mine")
    assert_refused(tmp_path, capsys, "cases.csv exists", "demo", "--out", tmp_path)


def test_a_run_that_was_killed_while_writing_goes_on_and_no_other_does(tmp_path):
    files = [tmp_path / "run" / "a", tmp_path / "run" / "b"]
    with Outputs(files, "this", False).writing():
        files[0].write_text("written")
        killed = shutil.copytree(tmp_path / "run", tmp_path / "killed")
    with pytest.raises(ResultExistsError):
        Outputs([killed / "a", killed / "b"], "another", False)
    with Outputs([killed / "a", killed / "b"], "this", False).writing():
        (killed / "b").write_text("written")


def test_a_file_that_appears_during_a_long_run_is_spared(tmp_path):
    outputs = Outputs([tmp_path / "a"], "run", False)
    (tmp_path / "a").write_text("mine")
    with pytest.raises(InputError, match="did not write it"), outputs.writing():
        pytest.fail("it went on")


def test_a_single_file_is_replaced_only_by_its_like_or_when_asked(tmp_path):
    def save(text, overwrite=False):
        with single_file(tmp_path / "page.html", overwrite) as draft:
            draft.write_text(text)

    save("one")
    save("one")
    with pytest.raises(ResultExistsError):
        save("two")
    assert contents(tmp_path) == {tmp_path / "page.html": b"one"}
    save("two", overwrite=True)
    assert contents(tmp_path) == {tmp_path / "page.html": b"two"}
