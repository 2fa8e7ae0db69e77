"""One case's change reaches the tables without the other cases being read."""

import random
import shutil

import pytest

from nodulekit.cohort.store import patches
from nodulekit.cohort.store.files import StudyStore
from nodulekit.cohort.store.records import case_key
from nodulekit.cohort.store.study import Study
from nodulekit.errors import InputError
from nodulekit.pipeline import analyze
from nodulekit.workflows.extract import extract
from Testing.cohort.small_cohort import (
    add_ball,
    ball,
    ball_scan,
    column,
    delete_row,
    read_csv,
    type_in,
    write_cohort,
    write_csv,
)


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    study = Study(extract(write_cohort(folder), folder / "study").study)
    add_ball(study, "d", note="")
    return folder


@pytest.fixture
def study(original, tmp_path):
    study = Study(shutil.copytree(original, tmp_path / "site") / "study")
    study.publish()
    return study


def shown(study):
    rows = [
        row | {"study_row": row["study_row"].split("-")[:2]}
        for row in read_csv(study.folder / "features.csv")
    ]
    return rows, (study.folder / "slices.csv").read_bytes()


def test_patched_tables_show_what_tables_written_anew_show(study, monkeypatch):
    chance, ids = random.Random(0), ["a", "b", "c", "d"]
    with monkeypatch.context() as patch:
        patch.setattr(StudyStore, "records", None)
        for case_id in ["Müller", 'a,"b"', "0", "CON"]:
            assert add_ball(study, case_id, 3) == ""
            ids.append(case_id)
            notes = {
                each: {"note": "two\nlines" * chance.randrange(3)} for each in chance.sample(ids, 2)
            }
            assert study.set_many(notes) == study.accept(chance.choice(ids)) == ""
        assert (
            study.correct("0", analyze(ball_scan(3), ball(2), corrected=True), ball_scan(3)) == ""
        )
    assert column(study.folder, "case_id") == ids
    assert not study.store.tables.sheet_was_edited()
    patched = shown(study)
    study.publish()
    assert shown(study) == patched


@pytest.mark.parametrize("deleted", ["a", "b", "e", "f"])
def test_a_row_deleted_after_others_were_appended_is_deleted(study, deleted):
    add_ball(study, "e", 3)
    add_ball(study, "f", 3)
    delete_row(study.folder / "features.csv", deleted)
    assert study.publish().case_ids == [each for each in "abcdef" if each != deleted]


def test_a_row_can_be_deleted_in_a_sheet_that_stayed_open_while_the_tables_were_rewritten(study):
    add_ball(study, "e", 3)
    opened = read_csv(sheet := study.folder / "features.csv")
    study.publish()
    write_csv(sheet, [row for row in opened if row["case_id"] != "b"])
    assert study.publish().case_ids == list("acde")


def test_an_old_sheet_with_the_newest_row_pasted_in_deletes_nothing(study):
    sheet = study.folder / "features.csv"
    opened = read_csv(sheet)
    add_ball(study, "e", 3)
    add_ball(study, "f", 3)
    write_csv(sheet, [*opened, read_csv(sheet)[-1]])
    with pytest.raises(InputError, match="it lacks e"):
        study.publish()


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("written", [1, 12, 200, -1000, -3, None])
def test_a_kill_in_the_middle_of_a_row_costs_nothing(study, monkeypatch, written, is_saved_again):
    def append_part(files, lines):
        files[0].seek(0, 2)
        files[0].write(lines[0][:written])
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(patches, "_append_whole", append_part)
        add_ball(study, "e", 3, label="malignant")
    if is_saved_again:
        type_in(study.folder / "features.csv", -1, patient_id="typed")
    expected = list(analyze(ball_scan(3), ball(3)).features.values.values())
    assert study.table().values[-1].tolist() == expected
    assert study.set_columns("a", label="benign") == ""
    assert column(study.folder, "label")[-1] == "malignant"
    assert column(study.folder, "patient_id")[-1] == "typed" * is_saved_again
    assert column(study.folder, study.table().names[-1])[-1] == repr(expected[-1])
    assert {row["case_id"] for row in read_csv(study.folder / "slices.csv")} == set("abcde")


def test_a_full_disk_leaves_no_part_of_a_row(study):
    resource = pytest.importorskip("resource")
    before, limits = shown(study), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[1]) + 100, limits[1]))
    try:
        notice = add_ball(study, "e", 3)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "free space" in notice
    assert (shown(study)[1], "e" in study) == (before[1], True)
    assert study.publish().case_ids == list("abcde")


def test_a_case_whose_damaged_record_was_deleted_comes_back_with_one_row(study):
    (study.store.records_folder / f"{case_key('d')}.json").unlink()
    assert add_ball(study, "d", 3) == ""
    assert column(study.folder, "case_id") == list("abcd")
