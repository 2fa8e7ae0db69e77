"""nodulekit demo: the other commands in turn on synthetic scans, as a user would type them."""

import contextlib
import io
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodulekit.cohort.tables.csv_files import read_rows, write_rows
from nodulekit.commands.options.common import OVERWRITE, RUNNING
from nodulekit.commands.options.reading import Option, read_options
from nodulekit.outputs import Outputs
from nodulekit.pages import Html, document, tag
from nodulekit.phantoms.cohort import cohort_files, write_cohort
from nodulekit.phantoms.follow_up import follow_up_files, write_follow_up
from nodulekit.storage import atomic_path

# The number of scans and their seed, by folder.
COHORTS = {"cohort": (48, 0), "new-patients": (8, 1)}
CLICK_LIST = "new-patients/click.csv"
CLICK_COLUMNS = ("case_id", "image", "center_l", "center_p", "center_s", "synthetic")
OPTIONS = [Option("out", Path, "DIR", "for the results", default=Path("demo")), OVERWRITE, *RUNNING]


@dataclass(frozen=True)
class Step:
    """`command` runs in the demo's folder. `links` maps a caption to the pattern of its files."""

    title: str
    command: str
    links: dict[str, str]


STEPS = (
    Step(
        "One click gives an outline, measurements and a score",
        f"predict {CLICK_LIST} --out click/score.csv --reports click",
        {"The nodule's page": "click/*.html"},
    ),
    Step(
        "A second scan gives growth, Lung-RADS and cancer risk",
        "report follow-up/cases.csv --out report",
        {"The patient's report": "report/*.html", "Findings table": "report/findings.csv"},
    ),
    Step(
        "A cohort gives a table of features",
        "extract cohort/cases.csv --out study",
        {"All outlines": "study/contact_sheet.html", "Feature table": "study/features.csv"},
    ),
    Step(
        "The features are checked for scanner effects",
        "harmonize study --batch manufacturer --out harmonized",
        {"Harmonization report": "harmonized/report.html"},
    ),
    Step(
        "A model is trained and evaluated",
        "train study --batch manufacturer --clinical age sex smoking --out model",
        {"Evaluation report": "model/report.html"},
    ),
    Step(
        "The model scores new patients",
        "predict new-patients/cases.csv --model model --out scores.csv",
        {"Validation report": "scores.report.html", "Scores": "scores.csv"},
    ),
)


def run(keywords: dict[str, Any], progress_style: str, main: Callable[[list[str]], int]) -> int:
    options = read_options(OPTIONS, keywords)
    out, index = options.out, options.out / "index.html"
    page = Outputs([index], COHORTS, options.overwrite)
    _write_scans(out, options.overwrite)
    given = options.given("jobs", "scheduler") | {"progress": progress_style}
    running = [f"--{name}={value}" for name, value in given.items()]
    sections = []
    for step in STEPS:
        words = shlex.split(step.command)
        print(f"\n{step.title}\n$ nodulekit {step.command}", flush=True)
        # A study is added to, and never replaced.
        words += ["--overwrite"] * (options.overwrite and words[0] != "extract")
        with contextlib.chdir(out), contextlib.redirect_stdout(io.StringIO()) as said:
            status = main([*words, *running])
        print(said.getvalue(), end="")
        if status:
            return status
        sections.append(_section(step, said.getvalue(), out))
    with page.writing(), atomic_path(index) as draft:
        draft.write_text(document("nodulekit demo", sections, synthetic=True), "utf-8")
    print("\nThese scans are synthetic: the figures show that the software runs, and nothing more.")
    print(f"Open {index} to see all results.")
    return 0


def _write_scans(out: Path, overwrite: bool) -> None:
    count = sum(size for size, _ in COHORTS.values())
    print(f"Making {count} synthetic scans and a follow-up. The commands below run in {out}.")
    files = [file for name, made in COHORTS.items() for file in cohort_files(out / name, *made)]
    files += [*follow_up_files(out / "follow-up"), out / CLICK_LIST]
    with Outputs(files, COHORTS, overwrite).writing():
        _cohort, new = (write_cohort(out / name, *made) for name, made in COHORTS.items())
        write_follow_up(out / "follow-up")
        clicked = read_rows(new)[1]
        write_rows(out / CLICK_LIST, CLICK_COLUMNS, [[clicked[name] for name in CLICK_COLUMNS]])


def _section(step: Step, said: str, out: Path) -> Html:
    links = (
        tag("a", caption, href=file.relative_to(out).as_posix())
        for caption, pattern in step.links.items()
        for file in sorted(out.glob(pattern))
    )
    printed = tag("pre", tag("b", f"$ nodulekit {step.command}\n"), said)
    return tag("section", tag("h2", step.title), tag("p.links", links), printed)
