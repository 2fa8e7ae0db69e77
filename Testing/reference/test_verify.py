import re

import numpy as np
import pytest

from nodulekit.cli.main import main
from nodulekit.features.names import VOLUME_FEATURES
from nodulekit.features.standard import stack_features
from nodulekit.features.standard.texture import ngtdm
from nodulekit.phantoms.cohort import write_cohort
from nodulekit.reference.pyradiomics_comparison import relative_differences
from nodulekit.workflows.verify import verify_cases
from Testing.commands import nodulekit


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("verify"), 2)


def test_the_largest_difference_of_each_class_is_printed(cases, capsys):
    assert nodulekit("verify", cases) == 0
    title, *classes, verdict = capsys.readouterr().out.splitlines()
    assert "over 2 nodules" in title
    assert {line.split()[0] for line in classes} == {name.split("_")[1] for name in VOLUME_FEATURES}
    assert sum("by slice" in line for line in classes) == 4
    assert verdict == "The values agree to 1e-06."


def test_a_formula_that_is_slightly_off_is_caught_and_named(cases, capsys, monkeypatch):
    def slightly_off(grey):
        features = ngtdm.ngtdm_features(grey)
        return features | {"Strength": features["Strength"] * 1.00001}

    monkeypatch.setattr(stack_features, "ngtdm_features", slightly_off)
    assert nodulekit("verify", cases) == 1
    out = capsys.readouterr().out
    assert "1e-05    original_ngtdm_Strength of synthetic" in out
    assert "DIFFER" in out


def test_a_study_is_verified_on_its_own_outlines_and_settings(cases, tmp_path, capsys):
    assert main(["extract", str(cases), "--out", str(tmp_path), "--bin-count", "1"]) == 0
    comparison = verify_cases(tmp_path)
    assert (comparison.agrees, comparison.nodules) == (True, 2)
    # With one grey level, every voxel equals its neighbours and NGTDM has nothing to round.
    assert comparison.largest["ngtdm"].relative == 0 < verify_cases(cases).largest["ngtdm"].relative
    capsys.readouterr()
    assert nodulekit("verify", tmp_path, "--voxel-size", "2") == 0
    assert re.search(r"ngtdm +0\b", capsys.readouterr().out), "the study's bin count still holds"


def test_a_case_that_cannot_be_read_is_named_and_the_rest_is_compared(cases, capsys):
    broken = cases.with_name("broken.csv")
    broken.write_text(cases.read_text("utf-8").replace("001.nrrd", "absent.nrrd"), "utf-8")
    assert nodulekit("verify", broken) == 1
    out, err = capsys.readouterr()
    assert "over 1 nodule:" in out
    assert "001: not compared" in err


def test_a_table_is_compared_with_neurocombat_once_its_batches_are_named(tmp_path, capsys):
    values = np.random.default_rng(0).normal(np.arange(30)[:, None] % 3, size=(30, 5))
    lines = [",".join(["case_id", "manufacturer", *VOLUME_FEATURES[:5]])]
    lines += [",".join([f"c{n}", "ABC"[n % 3], *map(str, row)]) for n, row in enumerate(values)]
    table = tmp_path / "table.csv"
    table.write_text("\n".join(lines), "utf-8")
    assert nodulekit("verify", table) == 2
    assert "add --batch" in capsys.readouterr().err
    assert nodulekit("verify", table, "--batch", "manufacturer") == 0
    assert "from neuroCombat, over 30 rows" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("ours", "theirs", "difference"),
    [(1.5, 2, 0.25), (0, 3e-8, 0), (2e-7, 1e-7, 1), (np.nan, 1, np.inf), (1, 0, np.inf)],
)
def test_only_rounding_about_zero_is_forgiven(ours, theirs, difference):
    assert relative_differences(np.array([ours]), np.array([theirs], float)) == difference
