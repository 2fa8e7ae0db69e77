"""Copies of a patient, a leaking column and a confounded scanner never pass for skill."""

import json
from dataclasses import replace

import numpy as np
import pytest

from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.evaluation.duplicates import with_patients_linked
from nodulekit.evaluation.shortcuts import shortcut_warnings
from nodulekit.features.table import SliceTable
from Testing.commands import nodulekit
from Testing.models.tables import risk_table, saved

pytestmark = pytest.mark.usefixtures("undrawn_figures")


def noise(count=80, features=30, seed=0):
    return risk_table(count, features, signal=0, seed=seed, nodules_a_patient=1)


def repeated(table, times=2, jitter=0.0):
    """Every row several times, each under unrelated ids."""
    many = table.rows(np.tile(np.arange(len(table)), times))
    ids = np.char.add("id", np.arange(len(many)).astype(str))
    factors = 1 + jitter * np.random.default_rng(1).normal(size=many.values.shape)
    many = many.with_columns({"case_id": ids, "patient_id": ids})
    return replace(many, values=many.values * factors)


@pytest.mark.parametrize(
    ("features", "times", "jitter"), [(3, 2, 0), (8, 2, 0.01), (30, 5, 0.05), (100, 2, 0.2)]
)
def test_copies_and_only_copies_become_one_patient(features, times, jitter):
    table, notes = with_patients_linked(repeated(noise(60, features), times, jitter))
    assert table.patient_ids.tolist() == [f"id{row}" for row in range(60)] * times
    assert f"{60 * times} nodules have the same or nearly the same" in notes[0]


def test_ids_that_differ_only_in_spelling_are_one_patient():
    ids = ["LIDC-0007", "lidc_7", "LIDC 7", "Zoë1", "Zoe-1", "12.0", "12", "1-23", "12-3", "123"]
    table, notes = with_patients_linked(noise(10).with_columns({"patient_id": ids}))
    assert table.patient_ids.tolist() == [ids[0]] * 3 + [ids[3]] * 2 + [ids[5]] * 2 + ids[7:]
    assert "LIDC-0007 and lidc_7" in notes[0]


def test_coarse_values_gaps_and_a_rare_scanner_are_no_copies():
    table = noise(100)
    far, gaps = table.values.copy(), table.values.copy()
    far[:4] += 50 * far.std(axis=0)
    gaps[:5] = np.nan
    codes = np.random.default_rng(0).integers(0, 3, (100, 4)).astype(float)
    for values in (far, gaps, np.tile(codes, 8)[:, :30], np.ones((100, 30))):
        assert with_patients_linked(replace(table, values=values))[1] == []


@pytest.mark.parametrize(("count", "warnings"), [(32, 0), (120, 1)])
def test_an_image_feature_that_separates_a_small_cohort_is_no_leak(count, warnings):
    table = noise(count).with_columns({"label": np.repeat(["benign", "malignant"], count // 2)})
    table.values[:, 0] = np.arange(count)
    assert len(shortcut_warnings(table, table.names)) == warnings


def test_copied_noise_scores_chance_and_no_copy_trains_for_a_test_set(tmp_path):
    table = repeated(noise(seed=1), jitter=0.01)
    table = table.with_columns({"part": np.where(np.arange(160) < 15, "test", "train")})
    path, out = saved(table, tmp_path / "table.csv"), tmp_path / "model"
    assert nodulekit("train", path, "--test-where", "part=test", "--out", out) == 0
    assert json.loads((out / "metrics.json").read_text("utf-8"))["auc"]["low"] < 0.5
    folds = [row["fold"] for row in read_rows(out / "cv_predictions.csv")]
    assert (len(folds), folds[:65]) == (130, folds[65:])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("manufacturer", lambda y, rows: np.where(y, "GE", "SIEMENS")),
        ("kernel", lambda y, rows: np.where(y ^ (rows % 6 == 0), "B30F", "")),
        ("pixel_mm", lambda y, rows: 0.6 + 0.2 * y + rows / 400),
        ("scan_date", lambda y, rows: [f"{year}-01-01" for year in 2010 + 5 * y + rows % 6]),
        ("Klinik", lambda y, rows: np.array(["a", "b", "c", "d"])[2 * y + rows % 2]),
        ("centre", lambda y, rows: 1 + y + 2 * (rows % 2)),
    ],
)
def test_a_column_that_is_confounded_with_the_label_is_named(name, cells):
    table = noise()
    table = table.with_columns({name: cells(table.labels, np.arange(80))})
    [warning] = shortcut_warnings(table, table.names)
    assert f"confounded with {name} (AUC" in warning


@pytest.mark.parametrize(
    "values",
    [
        lambda y, random: y + random.normal(0, 0.05, 80),
        lambda y, random: -y + random.normal(0, 0.4, 80),
        lambda y, random: np.where(y, random.choice([1, 3], 80), 2),
        lambda y, random: np.where(y, random.normal(size=80), np.nan),
    ],
)
def test_a_column_that_gives_the_label_away_is_named(values):
    table = noise()
    table = table.with_columns({"follow_up": values(table.labels, np.random.default_rng(0))})
    [warning] = shortcut_warnings(table, (*table.names, "follow_up"))
    assert "may leak" in warning
    assert "follow_up (AUC" in warning
    assert shortcut_warnings(table, table.names) == []


def test_a_network_is_checked_on_its_slices():
    table = noise(40)
    owner = np.repeat(np.arange(40), 3)
    slices = SliceTable(owner, owner * 1.0, ("by_slice",), table.labels[owner, None] + 0.5)
    [warning] = shortcut_warnings(replace(table, slices=slices), ["by_slice"], by_slice=True)
    assert "by_slice (AUC 1.000)" in warning


def test_honest_tables_get_no_warning():
    for seed in range(20):
        table = risk_table(20 + 10 * seed, 3 + seed, signal=1, seed=seed)
        assert shortcut_warnings(table, table.names) + with_patients_linked(table)[1] == []


def test_real_nodules_get_no_warning(real_data):
    table = read_feature_table(real_data / "lidc/pyradiomics.csv")
    assert shortcut_warnings(table, table.names) + with_patients_linked(table)[1] == []


@pytest.mark.parametrize("words", [["train"], ["study", "--batch", "site", "--repeats", "1"]])
def test_the_result_and_its_report_warn_without_being_asked(tmp_path, capsys, words):
    table = noise(60, 4)
    table.values[:, 0] = table.labels + np.arange(60) / 1000
    stages, makers = np.tile(["early", "early", "later"], 20), np.where(table.labels, "GE", "CANON")
    path = saved(table.with_columns({"stage": stages, "manufacturer": makers}), tmp_path / "t.csv")
    more = ["--where", "rating>0.5", *(["--fractions", "100"] if words[0] == "study" else [])]
    assert nodulekit(words[0], path, *words[1:], *more, "--folds", 2, "--out", tmp_path / "o") == 0
    page = (tmp_path / "o" / "report.html").read_text("utf-8")
    assert page.count('<p class="warning">Warning: the label') == 2
    assert page.count("rating&gt;0.5") == 3  # In a note, in Methods and in the command.
    assert (tmp_path / "o" / "filters.csv").exists() == (words[0] == "study")
    for text in (capsys.readouterr().out, page):
        assert "confounded with manufacturer (AUC 1.000" in text
        assert f"{table.names[0]} (AUC 1.000)" in text


def test_a_validation_knows_every_id_of_a_linked_patient(tmp_path):
    table = repeated(noise(20), jitter=0.01)
    assert nodulekit("train", saved(table, tmp_path / "t.csv"), "--out", tmp_path / "m") == 0
    copies, scores = saved(table.rows(range(20, 40)), tmp_path / "c.csv"), tmp_path / "s.csv"
    assert nodulekit("predict", copies, "--model", tmp_path / "m", "--out", scores) == 0
    assert json.loads((tmp_path / "s.metrics.json").read_bytes())["evaluation"] == "overlapping"


def test_a_kind_of_nodule_that_varies_in_few_ways_is_seldom_taken_for_copies():
    table, warned = noise(48, 40), 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        traits = random.normal(size=(48, 8))
        traits[:16] = traits[:16] * (np.arange(8) < 2) + 3 * (np.arange(8) == 0)
        values = traits @ random.normal(size=(8, 40)) + random.normal(0, 0.1, (48, 40))
        warned += bool(with_patients_linked(replace(table, values=values))[1])
        values[1] = values[0]
        assert len(set(with_patients_linked(replace(table, values=values))[0].patient_ids[:2])) == 1
    # With one dimension for the whole table, nearly all of them were.
    assert warned <= 5


def test_size_is_no_leak_where_it_is_the_best_measurement():
    table = risk_table(300, signal=4, nodules_a_patient=1)
    table = table.with_columns({"long_axis_mm": table.column("risk")})
    assert shortcut_warnings(table, ["long_axis_mm", table.names[1]]) == []
    assert "risk (AUC 0.9" in shortcut_warnings(table, ["risk", table.names[1]])[0]
