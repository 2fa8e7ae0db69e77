"""nodulekit train-segmenter: from outlines to weights."""

from pathlib import Path

from nodulekit.cohort.cases import read_cases
from nodulekit.commands.options.common import SEED, result_options
from nodulekit.commands.options.reading import Option, Options, inputs
from nodulekit.commands.result import Result
from nodulekit.progress import Progress
from nodulekit.workflows.train_segmenter import DEFAULT_STEPS, train_segmenter

OPTIONS = [
    inputs("cases", "CASES", "case lists with a mask for each nodule", "+"),
    *result_options("FILE.npz", "the weights to write"),
    Option("steps", int, "N", "training steps for each network", default=DEFAULT_STEPS),
    Option("start", Path, "FILE.npz", "start training from these weights"),
    Option("normal_scans", Path, "SCAN", "whole chests without a nodule", count="+"),
    SEED,
]


def run(options: Options, progress: Progress) -> Result:
    cases, out = [case for path in options.cases for case in read_cases(path)], options.out
    material = train_segmenter(
        cases,
        out,
        options.steps,
        options.seed,
        progress,
        options.overwrite,
        options.start,
        options.normal_scans,
    )
    return Result(
        notes=(
            f"Wrote {out}. Training outlines: {len(material.nodules)}. "
            f"Whole chests: {len(material.chests)}. "
            f"Cases that failed: {len(material.failures)}.",
            "To check it, run extract on other patients and give it as `segmenter_weights=`.",
        ),
        failures=tuple((each.case_id, each.cause) for each in material.failures),
        is_clean=not material.failures,
    )
