"""nodulekit merge: several studies into one."""

from nodulekit.cohort.store.tables import FAILURES_FILE
from nodulekit.cohort.tables.columns import first_few
from nodulekit.commands.options.common import out
from nodulekit.commands.options.reading import Options, inputs, switch
from nodulekit.commands.result import Result
from nodulekit.progress import Progress
from nodulekit.workflows.merge import merge

OPTIONS = [
    inputs("studies", "STUDY", "study folders", "+"),
    out("STUDY", "a new study, or one to add to"),
    switch(
        "prefix_ids",
        "put each study's folder name before its case and patient ids; "
        "only for studies that share no patient",
    ),
]


def run(options: Options, progress: Progress) -> Result:
    summary = merge(options.studies, options.out, options.prefix_ids, progress)
    notes = [f"{summary.study} holds {summary.cases} nodules; {summary.added} cases were copied."]
    if summary.repeated:
        notes.append(f"{summary.repeated} were the same in several studies, and are kept once.")
    if summary.failed:
        notes.append(f"{summary.failed} cases have no result; see {summary.study / FAILURES_FILE}")
    warning = (
        f"The same nodule has two patient ids: {first_few(summary.twins)}. "
        "Give each such patient one id, or remove one of the two cases."
    )
    return Result(notes=tuple(notes), warnings=(warning,) if summary.twins else ())
