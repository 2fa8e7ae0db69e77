"""nodulekit extract: from a case list to a study."""

from nodulekit.cohort.store.tables import FAILURES_FILE
from nodulekit.commands.options.common import NAMING, RUNNING, naming, out, workers
from nodulekit.commands.options.extraction import ENGINE, EXTRACTION, extraction_settings
from nodulekit.commands.options.reading import Option, Options, inputs
from nodulekit.commands.result import Result
from nodulekit.progress import Progress
from nodulekit.workflows.extract import ExtractSummary, extract

STUDY_OPTIONS = [
    out("STUDY", "a new study, or one to finish"),
    Option("keep_columns", str, "COL", "columns of your own to store and to show", count="+"),
    *EXTRACTION,
    *ENGINE,
    *RUNNING,
]
OPTIONS = [
    inputs("cases", "CASES", "a case list (CSV, TSV or xlsx), or a study"),
    *STUDY_OPTIONS,
    *NAMING,
]
HOW_TO_KEEP = (
    ". To keep one that holds neither, run again and name it with `keep_columns=`. If its heading "
    "suggests a name or a birth date, change that first."
)


def run(options: Options, progress: Progress) -> Result:
    settings, named = extraction_settings(options, options.cases), options.given("keep_columns")
    named["naming"] = naming(options)
    summary = extract(options.cases, options.out, settings, workers(options), progress, **named)
    return result_of(summary)


def result_of(summary: ExtractSummary, *more_notes: str) -> Result:
    counts = {"computed": summary.computed, "already done": summary.reused}
    counts["failed"] = len(summary.failures)
    left_out = summary.private_columns and ", ".join(summary.private_columns) + HOW_TO_KEEP
    notes = {
        "Corrected outlines that were kept": summary.corrected,
        "In the study but not in this list, and kept": summary.unlisted,
        "Deleted from the study, as features.csv no longer had their rows": summary.deleted,
        "In this list but removed from the study, and not added again": summary.removed,
        "Columns left out, as they may hold names or birth dates": left_out,
        "Columns kept in the study's records, and not shown in features.csv": ", ".join(
            summary.unnamed_columns
        ),
    }
    return Result(
        counts=counts,
        headline=(f"{summary.study}: " + ", ".join(f"{n} {word}" for word, n in counts.items()),),
        notes=(
            *(f"{note}: {value}" for note, value in notes.items() if value),
            f"Check the outlines ({summary.flagged} flagged) in {summary.contact_sheet}",
            *more_notes,
        ),
        failures=tuple((each.case_id, each.cause) for each in summary.failures),
        failure_list=str(summary.study / FAILURES_FILE),
        is_clean=not summary.failures,
    )
