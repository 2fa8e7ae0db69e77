"""`make desktop-test SLICER=path` runs these. Each starts a desktop Slicer of its own."""

import os

import pytest

from Testing.desktop import cohorts
from Testing.desktop.launch import FULL_HD, LAPTOP, run_from_the_manual, run_scenario

LIGHT, DARK = "Light Slicer", "Dark Slicer"
FAULTS = (
    "removing_after_saving_and_reopening",
    "marks_that_follow_deleted_ones",
    "removing_what_segment_editor_held",
    "hasty_keys",
    "a_green_view_alone",
    "a_chart_in_a_saved_scene",
    "reloading_and_self_tests",
    "text_after_coming_back",
    "tick_boxes",
    "a_saved_and_a_cancelled_map",
    "a_workbook_of_ones_own",
    "the_square_view_of_a_tilted_scan",
)


@pytest.fixture
def run(tmp_path):
    return lambda name, **options: run_scenario(os.environ["SLICER"], name, tmp_path, **options)


@pytest.mark.parametrize(
    ("scans", "screen", "theme", "installed"),
    [
        ("the_phantom", FULL_HD, LIGHT, False),
        ("the_phantom", LAPTOP, LIGHT, True),
        ("real_chests", FULL_HD, DARK, True),
        ("real_chests", LAPTOP, DARK, False),
    ],
)
def test_the_tutorial(run, request, scans, screen, theme, installed):
    if scans == "real_chests":
        request.getfixturevalue("real_data")
    run(f"tutorial.on_{scans}", screen=screen, theme=theme, installed=installed)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_stays_cured(run, real_data, name):
    run(f"faults.{name}", screen=LAPTOP, theme=DARK)


def test_a_batch_outlasts_the_scene_and_its_study_a_restart(run, real_data):
    run("faults.batches_and_the_scene")
    run("faults.after_a_restart", module="Welcome")


def test_a_random_walk(run):
    seed, steps = int(os.environ.get("WALK_SEED", 1)), int(os.environ.get("WALK_STEPS", 300))
    run("faults.random_walk", seconds=120 + 5 * steps, seed=seed, steps=steps)


@pytest.mark.parametrize(
    ("fault", "said"),
    [("traceback", "ZeroDivisionError"), ("hang", "Timeout"), ("crash", "Fatal Python error")],
)
def test_a_planted_fault_fails_the_run(run, fault, said):
    with pytest.raises(AssertionError, match=said):
        run("planted.fault", kind=fault)


def test_the_readers_page_on_the_phantoms(run):
    run("reading.the_whole_page", screen=LAPTOP, theme=DARK, is_real=False, seconds=1500)


def test_the_readers_page_on_real_chests(run, real_data):
    run("reading.the_whole_page", installed=True, is_real=True, seconds=1500)


@pytest.mark.parametrize(
    ("is_real", "screen", "theme"), [(False, LAPTOP, DARK), (True, FULL_HD, LIGHT)]
)
def test_the_research_pages(run, request, tmp_path, is_real, screen, theme):
    """On real nodules only the main steps run, unless ALL_STEPS is set."""
    is_short = is_real and not os.environ.get("ALL_STEPS")
    if is_real:
        cohorts.write_real(tmp_path, request.getfixturevalue("real_data"))
    else:
        cohorts.write_phantoms(tmp_path)
    second_reader = [{"cases": "second", "study": "second"}] * (is_real and not is_short)
    for names in ({}, *second_reader):
        status, said = run_from_the_manual(os.environ["SLICER"], tmp_path, "extract", **names)
        assert status == 0, said
    options = {"screen": screen, "theme": theme, "installed": is_real, "seconds": 1200}
    run("research.both_pages", is_real=is_real, is_short=is_short, **options)


def test_setting_up(run, tmp_path):
    for step in ("adding_the_module_paths", "finding_the_modules"):
        run(f"setting_up.{step}", screen=LAPTOP, installed=None, module="Welcome")
    status, said = run_from_the_manual(os.environ["SLICER"], tmp_path, "self-test")
    assert (status, said.count(": passed")) == (0, 3), said
