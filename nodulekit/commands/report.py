"""nodulekit report: the screening read of each patient, as a table and a page."""

from pathlib import Path

from nodulekit.commands.options import common
from nodulekit.commands.options.reading import Option, Options, inputs, switch
from nodulekit.commands.result import Result
from nodulekit.progress import Progress
from nodulekit.workflows.report import DICOM_FOLDER, FINDINGS_FILE, report

OPTIONS = [
    inputs("cases", "CASES|STUDY", "a case list (CSV, TSV or xlsx), or a study"),
    *common.result_options("DIR", f"the folder for {FINDINGS_FILE} and a page on each patient"),
    switch("dicom", "also write a SEG and an SR for each scan, which carry the patient's identity"),
    Option("model", Path, "MODEL.json", "the model for the image score (default: the ready model)"),
    *(each for each in common.NAMING if "label" not in each.name),
    *common.RUNNING,
]


def run(options: Options, progress: Progress) -> Result:
    out, naming, workers = options.out, common.naming(options), common.workers(options)
    protection = common.protection(options)
    summary = report(
        options.cases, out, options.model, options.dicom, naming, workers, progress, **protection
    )
    counts = {
        f"Lung-RADS {category}" if category else "without a category": count
        for category, count in sorted(summary.categories.items(), reverse=True)
    }
    counted = ", ".join(f"{count} {name}" for name, count in counts.items())
    pages = [out / name for name in summary.files if name.suffix == ".html"]
    notes = [f"A page on each patient is in {out}"] * (len(pages) > 1)
    if len(summary.files) > len(pages):
        notes.append(
            f"The files in {out / DICOM_FOLDER} carry the patients' names and birth dates."
        )
    if private := ", ".join(summary.private_columns):
        notes.append(f"Columns left out, as they may hold names or birth dates: {private}")
    return Result(
        headline=(f"{out / FINDINGS_FILE}: patients by their latest scan: {counted}",),
        notes=tuple(notes),
        report=str(pages[0]) if len(pages) == 1 else "",
        counts=counts,
        warnings=(*summary.warnings, *(": ".join(each) for each in summary.not_in_dicom)),
        failures=tuple((each.case_id, each.cause) for each in summary.failures),
        failure_list=str(out / FINDINGS_FILE),
        is_clean=not (summary.failures or summary.not_in_dicom),
    )
