"""Start-up, box to score, training and reports, from Python and as commands."""

import functools
import tempfile
from pathlib import Path

from nodulekit.cohort.case_batches import load_case
from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.imaging.point import Point
from nodulekit.models.model import Model
from nodulekit.models.settings import MODEL_FAMILIES, TrainingSettings
from nodulekit.parallel.tasks import Workers
from nodulekit.pipeline import assess
from nodulekit.reports.patient import write_nodule_report
from nodulekit.workflows.extract import extract
from nodulekit.workflows.train import train
from Tools.benchmarks.timing import Timing, best_seconds, command_seconds

NODULES = {
    "LIDC-IDRI-0012_R_2": "a 6 mm",
    "LIDC-IDRI-0001_R_1": "a 30 mm",
    "Lung_Dx-A0002": "an 8 cm",
}
SERIAL = Workers(jobs=1)


def run(data: Path) -> list[Timing]:
    with tempfile.TemporaryDirectory() as folder:
        return [*one_nodule(data, Path(folder)), *cohorts(data, Path(folder))]


def one_nodule(data, folder):
    yield Timing("`nodulekit --help`", command_seconds("--help"))
    cases = {case.case_id: case for case in read_cases(data / "dicom" / "cases.csv")}
    for case_id, size in NODULES.items():
        case = load_case(cases[case_id])
        for name, mark in (("box", case.region), ("click", Point(case.region.center_mm))):
            seconds = best_seconds(functools.partial(assess, case.scan, mark))
            yield Timing(f"{name} to score on a loaded scan, {size} nodule", seconds)
    result, page = assess(case.scan, case.region), folder / "nodule.html"
    seconds = best_seconds(lambda: write_nodule_report(page, case.scan, result, Model.load()))
    yield Timing("a nodule's report", seconds)
    seconds = command_seconds("predict", data / "dicom" / "cases.csv", "--out", folder / "s.csv")
    yield Timing(
        "`predict`, 12 boxes on 5 DICOM series", seconds, note="with its validation report"
    )
    for name, size in (("dicom", "12 boxes on 5 DICOM series"), ("lidc", "707 boxes on crops")):
        words = ("report", data / name / "cases.csv", "--out", folder / name)
        yield Timing(f"`report`, {size}", command_seconds(*words, repeats=1))


def cohorts(data, folder):
    extract(data / "lidc" / "cases_with_masks.csv", folder / "study")
    table, out = read_feature_table(folder / "study"), folder / "model"
    for family in MODEL_FAMILIES:
        settings = TrainingSettings(family)
        seconds = best_seconds(
            lambda s=settings: train(table, out, s, workers=SERIAL, overwrite=True), 2
        )
        yield Timing(f"train {family} from Python, 707 nodules", seconds, note="5 folds and report")
        words = ("train", folder / "study", "--model", family, "--out", out, "--overwrite")
        yield Timing(f"`train --model {family}`, 707 nodules", command_seconds(*words, repeats=1))
    seconds = command_seconds("predict", folder / "study", "--out", folder / "s707.csv", repeats=1)
    yield Timing("`predict`, a table of 707 nodules", seconds, note="with its validation report")
