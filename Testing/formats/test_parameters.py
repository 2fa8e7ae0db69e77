"""Stored parameter files read a scan's padding as they did when they were stored.

Release 0.1.0 made parameters-v1 from `write_padded`'s files, with `--engine pyradiomics --params`.
Its contact sheet was deleted. parameters-with-padding.json is a later study's settings.json.
"""

import json
import shutil
from pathlib import Path

import pytest

import nodulekit
from nodulekit.cohort.store.files import read_extraction, settings_differences
from Testing.cohort.small_cohort import ball, read_csv, run_extract
from Testing.features.padded import by_pyradiomics, padded_scan, write_padded

STORED = Path(__file__).with_name("parameters-v1")
OLD, NEW = STORED / "settings.json", STORED.with_name("parameters-with-padding.json")
VARIANCE = "original_firstorder_Variance"


def test_each_gives_its_own_numbers_and_the_two_are_not_mixed(tmp_path):
    write_padded(tmp_path)
    rows = {OLD: read_csv(STORED / "features.csv")[0], NEW: by_pyradiomics(tmp_path)}
    for path, row in rows.items():
        settings = read_extraction(path)
        assert settings.to_dict() == json.loads(path.read_text("utf-8"))["extraction"]
        values = nodulekit.analyze(padded_scan(), ball(3), settings).features.values
        assert values[VARIANCE] == pytest.approx(float(row[VARIANCE]), rel=1e-9)
    assert "padding_as_air" in str(settings_differences(*map(read_extraction, rows)))


def test_the_old_command_still_continues_the_old_study(tmp_path):
    (cases, file), study = write_padded(tmp_path), shutil.copytree(STORED, tmp_path / "study")
    assert run_extract(cases, study, "--engine", "pyradiomics", "--params", file) == 0
    [before], [after] = (read_csv(each / "features.csv") for each in (STORED, study))
    assert float(after[VARIANCE]) == pytest.approx(float(before[VARIANCE]), rel=1e-9)
