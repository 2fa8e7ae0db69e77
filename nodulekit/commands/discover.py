"""nodulekit discover: from a folder to a case list."""

from nodulekit.commands.options.common import RUNNING, result_options, workers
from nodulekit.commands.options.reading import Option, Options, inputs
from nodulekit.commands.result import Result
from nodulekit.progress import Progress
from nodulekit.workflows.discover import discover

OPTIONS = [
    inputs("folder", "FOLDER", "the folder with the scans, marks and outlines"),
    *result_options("FILE.csv", "the case list to write"),
    Option("prefix", str, "TEXT", "the start of every id (default: a code for this folder)"),
    *RUNNING,
]


def run(options: Options, progress: Progress) -> Result:
    found = discover(
        options.folder, options.out, options.prefix, workers(options), progress, options.overwrite
    )
    # Counts only: the folders' names may be patients' names.
    notes = [f"Wrote {found.case_list.name}. Nodules: {found.cases}. Patients: {found.patients}."]
    if found.unpaired:
        notes.append(f"Nodules with no scan: {found.unpaired}. Fill in their image and patient_id.")
    if found.unconfirmed:
        notes.append(f"Nodules whose patient_id is a guess from the paths: {found.unconfirmed}.")
    if count := found.without_patient:
        notes.append(f"Nodules whose patient is in doubt: {count}. Fill in patient_id.")
    if listed := found.left_out_list:
        notes.append(f"Left out: {found.left_out}, listed with reasons in {listed.name}.")
    notes += [
        "Check each pair and patient_id, fill in label, then extract the list's nodules.",
        "Keep the list with the scans: its paths hold the folders' names.",
    ]
    return Result(notes=tuple(notes), is_clean=not found.unpaired)
