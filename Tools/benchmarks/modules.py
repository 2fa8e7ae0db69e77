"""Loading the three modules, and the Harmonize and Train panels and logics on the test host."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from nodulekit.cli.main import main
from nodulekit.cohort.cases import read_cases
from nodulekit.imaging.files.images import read_image
from nodulekit.scene.volumes import add_volume_node
from Testing.host.host import CHECKOUT, Host
from Tools.benchmarks.timing import Timing, best_seconds

BATCH = ["manufacturer", "contrast"]


def run(data):
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as name:
        folder, host = Path(name), Host(patch, name)
        cases = data / "lidc" / "cases_with_masks.csv"
        main(["extract", str(cases), "--out", str(folder / "study"), "--progress", "none"])
        rows = [*_loading(), _one_nodule(host, data), *_panels(host, folder)]
        host.close()
    return rows


def _loading():
    command = [sys.executable, "-m", "Testing.extension.run_installed", "start-up"]
    output = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=True)
    seconds = json.loads(output.stdout.splitlines()[-1])["seconds"]
    yield Timing("load the three modules at Slicer's start", seconds["start-up"])
    yield Timing("open the three panels for the first time", seconds["panels"], note="imports")


def _one_nodule(host, data):
    case = read_cases(data / "lidc" / "cases.csv")[0]
    volume = add_volume_node(host.scene, read_image(case.image), "Scan")
    host.load("NoduleRadiomics").NoduleRadiomicsLogic().process(volume, case.box)
    panel = host.open("NoduleTrain")
    seconds = best_seconds(lambda: host.click(panel.ui.scoreButton))
    return Timing("Score the nodule, click to result", seconds, note="with its range and reasons")


def _panels(host, folder):
    harmonizing, training = host.open("NoduleHarmonize"), host.open("NoduleTrain")
    harmonizing.tables.set_sources([folder / "study"])
    yield Timing("redraw the panel after a click, 707 nodules", best_seconds(harmonizing.update))

    study, logic = folder / "study", harmonizing.logic
    training.train_on(study)
    for task, panel, button, call in (
        (
            "harmonize",
            harmonizing,
            harmonizing.ui.harmonizeButton,
            lambda: logic.harmonize(study, folder / "h", batch=BATCH),
        ),
        (
            "train",
            training,
            training.ui.trainButton,
            lambda: training.logic.train(study, folder / "t"),
        ),
    ):
        yield Timing(f"{task} 707 nodules from the console", best_seconds(call, 2))
        seconds = best_seconds(partial(_run_job, host, panel, button), 1)
        yield Timing(f"{task} 707 nodules from the panel", seconds, note="a child process")


def _run_job(host, panel, button):
    host.click(button)
    host.wait_for_job(panel)
