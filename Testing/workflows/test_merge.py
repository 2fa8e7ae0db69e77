import shutil

import pytest

from nodulekit.cli.main import main
from nodulekit.cohort.store.study import Study
from nodulekit.errors import InputError
from nodulekit.imaging.files.masks import write_outline
from nodulekit.workflows.extract import extract
from nodulekit.workflows.merge import merge
from Testing.cohort.small_cohort import (
    ball,
    column,
    results_of,
    run_extract,
    states_during,
    type_in,
    write_cohort,
)


@pytest.fixture
def study_of(tmp_path):
    def study_of(name, ids, *options):
        assert (
            run_extract(write_cohort(tmp_path / f"{name}-scans", ids), tmp_path / name, *options)
            == 0
        )
        return tmp_path / name

    return study_of


def test_merged_studies_hold_every_case_once_with_its_labels_and_scans(study_of, tmp_path):
    one, two, out = study_of("one", "ab"), study_of("two", "ac"), tmp_path / "all"
    type_in(two / "features.csv", 1, label="malignant")
    assert main(["merge", str(one), str(two), "--out", str(out)]) == 0
    assert (column(out, "case_id"), column(out, "label")) == ([*"abc"], ["", "", "malignant"])
    assert column(out, "mean_hu") == column(one, "mean_hu") + column(two, "mean_hu")[1:]
    for study in (one, two):
        shutil.rmtree(study)
    assert extract(out, out).reused == 3


def test_one_id_for_different_cases_is_named_and_nothing_is_written(study_of, tmp_path):
    studies = [study_of("one", "ab"), study_of("two", "ba")]
    with pytest.raises(InputError, match=r"a \(.*one and .*two differ in patient_id, outline"):
        merge(studies, tmp_path / "all")
    assert not (tmp_path / "all").exists()
    merge(studies, tmp_path / "all", prefix_ids=True)
    assert column(tmp_path / "all", "case_id") == ["one_a", "one_b", "two_b", "two_a"]
    assert column(tmp_path / "all", "patient_id") == ["one_p0", "one_p1", "two_p0", "two_p1"]


@pytest.mark.parametrize("together", [True, False])
def test_studies_of_one_name_get_prefixes_of_their_own(study_of, tmp_path, together):
    studies, out = [study_of("ann/study", "ab"), study_of("bob/study", "ba")], tmp_path / "all"
    for group in [studies] if together else [studies[:1], studies[1:]]:
        merge(group, out, prefix_ids=True)
    ann = "ann_study" if together else "study"
    patients = [f"{prefix}_p{number}" for prefix in (ann, "bob_study") for number in (0, 1)]
    assert column(out, "patient_id") == patients
    for again in (studies[:1], studies[1:], studies[::-1]):
        assert merge(again, out, prefix_ids=True).added == 0


def test_a_nodule_that_two_studies_give_to_different_patients_is_named(study_of, tmp_path, capsys):
    one, two = study_of("one", "ab"), study_of("two", "c")
    assert merge([one, two], tmp_path / "plain").twins == ()
    assert main(["merge", str(two), "--out", str(one), "--prefix-ids"]) == 0
    assert "two patient ids: two_c." in capsys.readouterr().err


def test_different_settings_are_named(study_of, tmp_path):
    studies = [study_of("one", "a"), study_of("two", "b", "--voxel-size", 2)]
    with pytest.raises(InputError, match=r"features.voxel_mm \(1.0 and 2.0\)"):
        merge(studies, tmp_path / "all")


def test_an_edited_outline_is_merged_without_its_old_numbers(study_of, tmp_path):
    one, out = study_of("one", "ab"), tmp_path / "all"
    write_outline(ball(2), one / "masks/a.seg.nrrd", "a")
    assert merge([one], out).failed == 1
    extract(out, out)
    assert Study(out).table().numbers("volume_mm3")[0] == ball(2).array.sum()


def test_a_merge_killed_at_any_moment_is_finished_by_a_rerun(study_of, tmp_path, monkeypatch):
    studies, out = [study_of("one", "a"), study_of("two", "b")], tmp_path / "all"
    for killed in states_during(lambda: merge(studies, out), out, monkeypatch):
        merge(studies, killed)
        assert results_of(killed) == results_of(out), killed.name
