import os
import sys

import pytest

from nodulekit.errors import InputError
from nodulekit.panel.choices import choose, chosen
from nodulekit.panel.job_bar import time_left
from nodulekit.scene.commands import Job

WORDS = 'a;b %3B "é" <b>&amp; = 1'


@pytest.fixture(autouse=True)
def sleeper(monkeypatch):
    monkeypatch.setattr("nodulekit.panel.child.CHILD_MODULE", "Testing.panel.sleeper")


def fill_in(ui):
    ui.path.currentPath, ui.words.text, ui.flag.checked = "C:\\my study", WORDS, True
    ui.count.value, ui.share.value = 7, 0.123456789012
    choose(ui.method, "screening-paper")


def shown(ui):
    texts = (ui.path.currentPath, ui.words.text, chosen(ui.method))
    return (*texts, ui.flag.checked, ui.count.value, ui.share.value)


def test_closing_resets_the_controls_and_reopening_restores_them(host, probe, tmp_path):
    untouched = shown(probe.ui)
    fill_in(probe.ui)
    entered = ("C:\\my study", WORDS, "screening-paper", True, 7, 0.123456789012)
    assert shown(probe.ui) == entered
    assert host.scene.Commit(str(tmp_path / "scene.mrml"))

    host.scene.Clear(0)
    assert shown(probe.ui) == untouched
    host.scene.SetURL(str(tmp_path / "scene.mrml"))
    host.scene.Import()
    assert shown(probe.ui) == entered


def test_the_console_can_drive_the_panel_through_the_parameter_node(probe):
    probe.logic.getParameterNode().SetParameter("count", "11")
    assert probe.ui.count.value == 11


def test_a_long_path_does_not_widen_the_panel(probe):
    probe.ui.path.currentPath = "/a/long/way/down" * 20
    assert probe.ui.path.minimumSizeHint.width() < 200


def test_a_disabled_button_says_what_is_missing(probe):
    ui = probe.ui
    fill_in(ui)
    assert (ui.button.enabled, ui.button.toolTip, ui.hint.visible) == (True, "Runs it.", False)
    ui.words.text = ""
    assert not ui.button.enabled
    assert ui.button.toolTip == ui.hint.text == "Type a word."


@pytest.mark.parametrize(
    ("error", "sentence"),
    [
        (InputError("the case <b> is empty"), "The case <b> is empty."),
        (InputError("a.csv lacks a label"), "a.csv lacks a label."),
        (
            InputError("use `join=` or `mode='separate'`"),
            "Use “Labels or facts” or “Correction: Separate”.",
        ),
        (KeyError("x"), "Something unexpected went wrong: 'x'. Please report the details."),
    ],
)
def test_an_error_is_a_plain_sentence(host, probe, error, sentence):
    def fail():
        raise error

    probe.guarded(fail)
    assert host.take_error() == sentence


def test_a_job_with_failed_cases_still_hands_over_its_results(host, probe):
    results = []
    probe.run_job("Counting", Job("finish", {}, results.append))
    host.wait_for_job(probe)
    assert [result.failures for result in results] == [(("é", "Report: none.\nprogress 1 2"),)]


@pytest.mark.parametrize(
    ("behaviour", "said"),
    [
        ("refuse", "the case <b>é</b> is listed twice"),
        ("crash", "it ended unexpectedly"),
        ("be killed", "it ended unexpectedly"),
    ],
)
def test_a_failed_job_says_why_and_hands_over_nothing(host, probe, behaviour, said):
    probe.run_job("Counting", Job(behaviour, {}, pytest.fail))
    host.wait_for_job(probe)
    assert host.take_error().startswith(f"Counting failed: {said}")
    assert said in probe.jobs.message.text


def is_alive(process_id):
    """Zombies count as ended: a container may have nothing that reaps them."""
    with os.popen(f"ps -o stat= -p {process_id}") as listing:
        return listing.read().strip()[:1] not in ("", "Z")


@pytest.mark.skipif(sys.platform == "win32", reason="looks for processes with ps")
@pytest.mark.parametrize("ending", ["cancel", "quit"])
def test_a_job_shows_the_time_left_and_ends_with_its_workers(host, probe, tmp_path, ending):
    fill_in(probe.ui)
    probe.run_job("Counting", Job("hang", {"out": tmp_path / "ids"}, pytest.fail))
    assert probe.ui.button.toolTip == "Wait for the running job, or cancel it."
    host.wait_until(lambda: "minutes left" in probe.jobs.progress.text)
    assert 0 < probe.jobs.progress.value < probe.jobs.progress.maximum == 3000
    process_ids = (tmp_path / "ids").read_text("utf-8").split()
    host.scene.Clear(0)
    assert probe.jobs.running
    assert all(map(is_alive, process_ids))

    if ending == "cancel":
        host.click(probe.jobs.cancel_button)
    else:
        probe.cleanup()
    assert not probe.jobs.running
    host.wait_until(lambda: not any(map(is_alive, process_ids)), seconds=5)


def test_the_time_left_is_rounded_to_what_a_person_needs():
    assert [time_left(seconds) for seconds in (2, 43, 600, 8000)] == [
        "nearly done",
        "about 45 seconds left",
        "about 10 minutes left",
        "about 2 hours left",
    ]
