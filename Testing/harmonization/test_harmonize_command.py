import json
from dataclasses import replace

import numpy as np
import pytest

from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.cohort.tables.files import write_feature_table
from nodulekit.cohort.tables.harmonized import as_raw_table, table_to_score
from nodulekit.features.anchored_names import ANCHORED_FEATURES
from nodulekit.features.table import SliceTable
from nodulekit.harmonization.harmonizer import Harmonizer
from nodulekit.models.training_range import sizes_mm
from Testing.commands import nodulekit
from Testing.harmonization.tables import BATCH, largest_gap_sd, simulated, with_cells, with_columns
from Testing.models.tables import saved

TABLE = simulated(count=120, features=5)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The folder of a fit to a table with markup in its texts, a rare protocol and a confounder."""
    folder = tmp_path_factory.mktemp("fitted")
    table = with_cells(TABLE, "manufacturer", [0], "<b>one $x^$")
    table = with_cells(table, "manufacturer", table.column("manufacturer") == "GE", "<i>$\\ge{$")
    table = with_cells(table, "case_id", [0], "=<b>1")
    table = with_cells(table, "kvp", np.flatnonzero(table.labels == 1)[8:], "120")
    saved(table, folder / "raw.csv")
    options = ("--batch", *BATCH, "--method", "combat", "--out", folder / "h")
    assert nodulekit("harmonize", folder / "raw.csv", *options) == 0
    return folder


def harmonize(table, tmp_path, *options):
    path = saved(table, tmp_path / "table.csv")
    return nodulekit("harmonize", path, "--out", tmp_path / "out", *options)


def test_the_report_stands_alone_and_keeps_users_text_as_text(fitted):
    page = (fitted / "h" / "report.html").read_text("utf-8")
    for part in ("Protocols", "On unseen patients", "Distributions", "kvp is confounded with the"):
        assert part in page
    assert page.count('src="data:image/png') == page.count("src=") == 2
    assert "=&lt;b&gt;1" in page
    assert not any(text in page.lower() for text in ("<b>", "<i>", str(fitted).lower()))
    [row] = read_rows(fitted / "h" / "excluded.csv")
    assert (row["case_id"], "1 of the 3" in row["reason"]) == ("=<b>1", True)


@pytest.mark.usefixtures("undrawn_figures")
@pytest.mark.parametrize("rows", [np.arange(1, 120), [2], [3, 9]])
def test_applying_to_any_of_the_training_rows_reproduces_the_fit(fitted, tmp_path, rows):
    table = read_feature_table(fitted / "raw.csv").rows(rows).without_columns("label", "stage")
    assert harmonize(table, tmp_path, "--apply", fitted / "h" / "harmonizer.json") == 0
    expected = read_feature_table(fitted / "h").values[np.array(rows) - 1]
    np.testing.assert_allclose(read_feature_table(tmp_path / "out").values, expected, rtol=1e-12)


@pytest.mark.usefixtures("undrawn_figures")
@pytest.mark.parametrize("rows", [[0], [0, 2]])
def test_an_unseen_protocol_fails_that_case_alone(fitted, tmp_path, capsys, rows):
    table = with_cells(read_feature_table(fitted / "raw.csv"), "manufacturer", [0], "Canon")
    assert harmonize(table.rows(rows), tmp_path, "--apply", fitted / "h" / "harmonizer.json") == 1
    assert "CANON was not in the training data (the harmonizer knows" in capsys.readouterr().err
    assert len(read_rows(tmp_path / "out" / "features.csv")) == len(rows) - 1


@pytest.mark.usefixtures("undrawn_figures")
class TestFitting:
    def test_neurocombat_writes_the_same_kind_of_file_with_its_name(self, fitted, tmp_path):
        table = read_feature_table(fitted / "raw.csv")
        assert harmonize(table, tmp_path, "--batch", *BATCH, "--engine", "neurocombat") == 0
        assert Harmonizer.load(tmp_path / "out/harmonizer.json").settings.engine == "neurocombat"
        theirs, ours = read_feature_table(tmp_path / "out"), read_feature_table(fitted / "h")
        assert 0 < largest_gap_sd(theirs.values, ours.values) < 1e-6

    def test_unknown_values_can_be_filled_in(self, tmp_path, capsys):
        table = with_columns(TABLE, contrast=np.where(TABLE.column("sex") == "f", "yes", ""))
        assert harmonize(table, tmp_path, "--batch", "Contrast") == 2
        assert "contrast is unknown in" in capsys.readouterr().err
        assert harmonize(table, tmp_path, "--batch", "Contrast", "--fill", "contrast=no") == 0
        assert set(read_feature_table(tmp_path / "out").column("contrast")) == {"yes", "no"}

    def test_the_preset_uses_the_papers_columns_and_features_as_far_as_it_can(self, tmp_path):
        table = replace(TABLE, names=(*TABLE.names[:-1], min(ANCHORED_FEATURES)))
        assert harmonize(table, tmp_path, "--preset", "harmonization-paper") == 0
        harmonizer = Harmonizer.load(tmp_path / "out" / "harmonizer.json")
        assert (harmonizer.batch, harmonizer.names) == (("kvp", "manufacturer"), TABLE.names[:-1])
        assert "Departures from the paper" in (tmp_path / "out" / "report.html").read_text("utf-8")

    def test_only_the_named_features_come_out_as_features_and_the_size_stays(self, tmp_path):
        table = replace(TABLE, names=("original_shape_Maximum2DDiameterSlice", *TABLE.names[1:]))
        assert harmonize(table, tmp_path, "--batch", "kvp", "--features", *TABLE.names[1:3]) == 0
        written = read_feature_table(tmp_path / "out")
        assert written.names == TABLE.names[1:3]
        assert np.array_equal(sizes_mm(written), TABLE.values[:, 0])

    def test_a_new_site_is_mapped_onto_a_study_and_scored_as_mapped(self, tmp_path):
        new = with_columns(TABLE, case_id=np.char.add("new-", TABLE.case_ids), label="")
        new = replace(new, values=1.5 * TABLE.values + 4 * TABLE.values.std(axis=0))
        tables = [saved(TABLE, tmp_path / "old.csv"), saved(new, tmp_path / "new.csv")]
        options = ["--batch", "source_table", "--reference", "source_table=old"]
        options += ["--mode", "collective", "--out", tmp_path / "out"]
        assert nodulekit("harmonize", *tables, *options) == 0
        mapped = read_feature_table(tmp_path / "out")
        assert np.array_equal(mapped.values[:120], TABLE.values)
        assert largest_gap_sd(mapped.values[120:], TABLE.values) < 0.3
        nodulekit("train", tables[0], "--model", "lasso-svm", "--folds", 2, "--out", tmp_path / "m")
        model = ("--model", tmp_path / "m" / "model.json", "--out", tmp_path / "scores.csv")
        assert nodulekit("predict", tmp_path / "out", *model) == 0
        scores = np.array([float(row["score"]) for row in read_rows(tmp_path / "scores.csv")])
        assert largest_gap_sd(scores[120:], scores[:120]) < 0.3
        corrected_twice = table_to_score(mapped, (), ["source_table"])
        assert np.array_equal(corrected_twice.values[120:], new.values)

    def test_the_output_leads_back_to_the_raw_values_and_slices_after_a_move(self, tmp_path):
        owner = np.arange(240) // 2
        slices = SliceTable(owner, np.arange(240.0), TABLE.names, TABLE.values[owner] * 2)
        write_feature_table(replace(TABLE, slices=slices), tmp_path / "raw")
        nodulekit("harmonize", tmp_path / "raw", "--batch", "kvp", "--out", tmp_path / "out")
        raw, settings = as_raw_table((tmp_path / "out").rename(tmp_path / "moved"))
        assert (settings.batch, settings.mode) == (("kvp",), None)
        assert np.array_equal(raw.values, TABLE.values)
        assert np.array_equal(raw.slices.values, slices.values)

    def test_features_made_with_other_settings_are_refused(self, tmp_path, capsys):
        for name, width in (("old", 25), ("new", 10)):
            extraction = {"features": {"bin_width": width}}
            write_feature_table(replace(TABLE, extraction=extraction), tmp_path / name)
        nodulekit("harmonize", tmp_path / "old", "--batch", "kvp", "--out", tmp_path / "h")
        apply = ("--apply", tmp_path / "h" / "harmonizer.json", "--out", tmp_path / "out")
        assert nodulekit("harmonize", tmp_path / "new", *apply) == 2
        assert "bin_width (25 and 10)" in capsys.readouterr().err


def test_raw_features_are_never_overwritten(tmp_path, capsys):
    before = saved(TABLE, tmp_path / "features.csv").read_bytes()
    assert nodulekit("harmonize", tmp_path, "--batch", "kvp", "--out", tmp_path) == 2
    assert "is one of the inputs" in capsys.readouterr().err
    assert (tmp_path / "features.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "either --batch"),
        (("--batch", "kvp", "--apply", "h.json"), "either --batch"),
        (("--apply", "h.json", "--mode", "separate"), "--mode has no effect"),
        (("--apply", "absent.json"), "cannot read absent.json"),
        (("--batch", "kvp", "--cut-points", "kvp=low"), "COL=1.25,2.5"),
        (("--preset", "screening-paper"), "does not harmonize"),
    ],
)
def test_bad_usage_is_explained(tmp_path, capsys, options, message):
    assert harmonize(TABLE, tmp_path, *options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_harmonizer_is_plain_json_with_a_version(fitted):
    stored = json.loads((fitted / "h" / "harmonizer.json").read_text("utf-8"))
    assert (stored["format"], stored["format_version"]) == ("nodulekit-harmonizer", 2)
