"""nodulekit demo: the other commands in turn on synthetic scans, as a user would type them."""

import contextlib
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nodulekit.cli.demo_steps import CLICK_LIST, STEPS, Step
from nodulekit.cohort.tables.csv_files import read_rows, write_rows
from nodulekit.commands.options.common import OVERWRITE, RUNNING
from nodulekit.commands.options.reading import Option, read_options
from nodulekit.commands.result import Result
from nodulekit.outputs import Outputs
from nodulekit.pages import Html, document, tag
from nodulekit.phantoms.cohort import cohort_files, write_cohort
from nodulekit.phantoms.follow_up import follow_up_files, write_follow_up
from nodulekit.storage import write_text

# The number of scans and their seed, by folder. With fewer, half of the cohort would be too small
# to learn the scanners' effect from, and so to show it on the other half.
COHORTS = {"cohort": (96, 0), "new-patients": (8, 1)}
# Sharp, thin slices and smooth, thick ones. In runs of six, each scanner sees all kinds of nodule.
SCANNERS = 6 * "B" + 6 * "C"
CLICK_COLUMNS = ("case_id", "image", "center_l", "center_p", "center_s", "synthetic")
MOST_FIGURES = 4
OPTIONS = [Option("out", Path, "DIR", "for the results", default=Path("demo")), OVERWRITE, *RUNNING]
INTRODUCTION = (
    "The scans, the patients and the two scanners are all simulated. Every picture and number "
    "below was computed in this run, by the command under it."
)


def run(keywords: dict[str, Any], progress_style: str, main: Callable[[list[str]], Result]) -> bool:
    """Returns whether every step was clean. `main` runs a command, and prints its result."""
    options = read_options(OPTIONS, keywords)
    out, index = options.out, options.out / "index.html"
    page = Outputs([index], COHORTS, options.overwrite)
    _write_scans(out, options.overwrite)
    given = options.given("jobs", "scheduler") | {"progress": progress_style}
    running = [f"--{name}={value}" for name, value in given.items()]
    sections = [tag("p", INTRODUCTION)]
    for step in STEPS:
        words = shlex.split(step.command)
        print(f"\n{step.title}\n$ nodulekit {step.command}", flush=True)
        # A study is added to, and never replaced.
        words += ["--overwrite"] * (options.overwrite and words[0] != "extract")
        with contextlib.chdir(out):
            if not (result := main([*words, *running])).is_clean:
                return False
            sections.append(_section(step, result))
    with page.writing():
        write_text(index, document("nodulekit demo", sections, synthetic=True))
    print("\nThese scans are synthetic: the figures show that the software runs, and nothing more.")
    print(f"Open {index} to see all results.")
    return True


def _write_scans(out: Path, overwrite: bool) -> None:
    count = sum(size for size, _ in COHORTS.values())
    print(f"Making {count} synthetic scans and a follow-up. The commands below run in {out}.")
    files = [file for name, made in COHORTS.items() for file in cohort_files(out / name, *made)]
    files += [*follow_up_files(out / "follow-up"), out / CLICK_LIST]
    with Outputs(files, COHORTS, overwrite).writing():
        _, new = (write_cohort(out / name, *made, SCANNERS) for name, made in COHORTS.items())
        write_follow_up(out / "follow-up")
        clicked = read_rows(new)[1]
        write_rows(out / CLICK_LIST, CLICK_COLUMNS, [[clicked[name] for name in CLICK_COLUMNS]])


def _section(step: Step, result: Result) -> Html:
    files = {caption: next(Path().glob(pattern)) for caption, pattern in step.links.items()}
    page = next(iter(files.values())).read_text("utf-8")
    figures = [Html(each) for each in re.findall("<figure.*?</figure>", page, re.DOTALL)]
    shown = [each for each in figures if re.search(step.figures, each)][:MOST_FIGURES]
    links = (tag("a", caption, href=file.as_posix()) for caption, file in files.items())
    return tag(
        "section.step",
        tag("h2", step.title),
        tag("p.lead", step.key_result(result)),
        tag("div.patient", shown),
        tag("pre", f"$ nodulekit {step.command}"),
        tag("p.links", links),
    )
