"""nodulekit risk: guidelines and cancer risks for described nodules, with no images."""

from nodulekit.commands.options import common
from nodulekit.commands.options.reading import Option, Options, inputs
from nodulekit.commands.result import FAILED, Result
from nodulekit.progress import Progress
from nodulekit.workflows.risk import risk

OPTIONS = [
    inputs("table", "TABLE", "one row per nodule on each scan, as in findings.csv"),
    *common.result_options("FILE.csv", "the same rows, with the results"),
    common.SHEET,
    Option("keep_columns", str, "COL", "your own columns to copy to the output", count="+"),
]


def run(options: Options, progress: Progress) -> Result:
    out = options.out
    reading = options.given("sheet", "keep_columns")
    summary = risk(options.table, out, progress=progress, **reading, **common.protection(options))
    counts = {
        f"Lung-RADS {category}" if category else "without a category": count
        for category, count in sorted(summary.categories.items())
    } | ({FAILED: len(summary.failures)} if summary.failures else {})
    counted = ", ".join(f"{count} {name}" for name, count in counts.items())
    return Result(
        headline=(f"{out}: {counted}",),
        notes=summary.notes,
        counts=counts,
        failures=summary.failures,
        failure_list=str(out),
        is_clean=not summary.failures,
    )
