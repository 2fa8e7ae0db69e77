"""The demo, and the manual's examples in the folder that it writes."""

import functools
import json
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from nodulekit.cli.demo_steps import STEPS
from nodulekit.cli.main import main
from nodulekit.cli.parser import command_parser, module_of
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.commands.options.reading import read_options
from nodulekit.phantoms import cohort

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "Docs").glob("*.md"))]
RELEASED = CHECKOUT / "Testing" / "formats" / "python-api-v1.md"
# Their examples are for Slicer's console, and run with the modules' tests.
SLICER_PAGES = re.compile("tutorial|slicer|nodule-.*")
ON_REAL_SCANS = {"paper"}
OWN_CASES, STUDY_CASES, WRITTEN_BY = 16, 48, ("--out", "--reports")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def commands(page, language):
    lines = "".join(blocks(page, language)).replace("\\\n", " ").splitlines()
    ours = (line for line in lines if line.startswith("nodulekit ") and "--help" not in line)
    return [shlex.split(line, comments=True)[1:] for line in ours]


def keep_first_rows(table, count):
    table.write_bytes(b"".join(table.read_bytes().splitlines(keepends=True)[: count + 1]))


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        # A second run then need not draw its scans again.
        patch.setattr(cohort, "make_phantom", functools.cache(cohort.make_phantom))
        assert main(["demo", "--out", str(folder), "--jobs=1"]) == 0
        yield folder


def test_the_demo_learns_its_phantoms_and_says_that_they_are_synthetic(demo):
    assert json.loads((demo / "model" / "metrics.json").read_text("utf-8"))["auc"]["value"] > 0.8
    assert {row["prediction"] for row in read_rows(demo / "scores.csv")} >= {"benign", "malignant"}
    assert "nearly the same" not in (demo / "scores.report.html").read_text("utf-8")
    changes = {row["change"] for row in read_rows(demo / "report" / "findings.csv")}
    assert changes == {"", "growing", "stable", "not found", "new"}
    pages = list(demo.rglob("*.html"))
    assert len(pages) > 6
    assert all("These scans are synthetic" in page.read_text("utf-8") for page in pages)


def test_the_demos_index_shows_and_links_every_result(demo):
    index = (demo / "index.html").read_text("utf-8")
    assert ["<figure" in each for each in index.split("<section")[1:]] == [True] * len(STEPS)
    auc = json.loads((demo / "model" / "metrics.json").read_text("utf-8"))["auc"]["value"]
    for said in ("N1 is growing", "Harmonizing helps", f"the AUC is {auc:.2f}"):
        assert said in index
    links = re.findall(r'<a href="([^"]+)"', index)
    assert len(links) == sum(len(step.links) for step in STEPS)
    assert all((demo / link).is_file() for link in links)
    assert read_rows(demo / "click" / "score.csv")[0]["prediction"].endswith("suspicion")


def test_the_demo_can_be_run_again(demo, monkeypatch):
    """Without its two slowest steps, whose reruns have tests of their own."""
    quick = [step for step in STEPS if not step.command.startswith(("report", "train"))]
    monkeypatch.setattr("nodulekit.cli.demo.STEPS", quick)
    scores = (demo / "scores.csv").read_bytes()
    assert main(["demo", "--out", str(demo), "--jobs=1"]) == 0
    assert (demo / "scores.csv").read_bytes() == scores


@each_page(
    [
        p
        for p in [RELEASED, *PAGES]
        if blocks(p, "python")
        and not SLICER_PAGES.fullmatch(p.stem)
        and p.stem not in ON_REAL_SCANS
    ]
)
def test_python_examples_run(page, demo, monkeypatch):
    monkeypatch.chdir(demo)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


@each_page([page for page in PAGES if commands(page, "sh") and page.stem not in ON_REAL_SCANS])
def test_shell_examples_run(page, demo, tmp_path, monkeypatch):
    """The reader has a case list, and whatever of the demo's a command reads and has not made."""
    monkeypatch.chdir(tmp_path)
    for name in ("cohort", "new-patients"):
        shutil.copytree(demo / name, name)
    rows = (demo / "cohort" / "cases.csv").read_text("utf-8").splitlines()[: OWN_CASES + 1]
    Path("cases.csv").write_text("\n".join(rows).replace("scans/", "cohort/scans/"), "utf-8")
    for words in commands(page, "sh"):
        read = {word.split("/")[0] for flag, word in pairwise(words) if flag not in WRITTEN_BY}
        for path in demo.iterdir():
            if path.name in read and not Path(path.name).exists():
                (shutil.copytree if path.is_dir() else shutil.copy)(path, path.name)
                if path.name == "study":
                    keep_first_rows(Path("study", "features.csv"), STUDY_CASES)
        has_jobs = any(option.name == "jobs" for option in module_of(words[0]).OPTIONS)
        assert main(words + ["--jobs=1"] * has_jobs) == 0, shlex.join(words)


@each_page([page for page in PAGES if commands(page, "console")])
def test_commands_that_need_the_readers_own_files_have_the_options_shown(page):
    for words in commands(page, "console"):
        keywords = vars(command_parser(words[0]).parse_args(words)) | {"progress": None}
        assert read_options(module_of(words[0]).OPTIONS, keywords)


@each_page(PAGES)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"Docs/{page.name}" not in readme] == []
