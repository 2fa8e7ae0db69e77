"""nodulekit predict: score a case list or a table."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from nodulekit.commands.options import common
from nodulekit.commands.options.evaluation import REPORTING, reporting_of
from nodulekit.commands.options.reading import Option, Options, switch
from nodulekit.commands.result import FAILED, OUTSIDE, Result, evaluated
from nodulekit.progress import Progress
from nodulekit.workflows.predict import predict

OPTIONS = [
    *common.table_options("CASES|TABLE"),
    *common.result_options("FILE.csv", "the scores to write"),
    Option("model", Path, "MODEL.json", "a trained model, or ready-1 (default: the ready model)"),
    Option("reports", Path, "DIR", "write a one-page report on each nodule there"),
    switch(
        "trust_features",
        "give predictions for a table that does not record its feature settings; use this only if "
        "they were the model's",
    ),
    *REPORTING,
    *common.RUNNING,
]


def run(options: Options, progress: Progress) -> Result:
    source, out, workers = common.table_source(options), options.out, common.workers(options)
    summary = predict(
        source,
        out,
        options.model,
        options.reports,
        workers,
        progress,
        reporting=reporting_of(options),
        trust_features=options.trust_features,
        **common.protection(options),
    )
    counts = Counter(
        FAILED if each.score is None else each.word or OUTSIDE for each in summary.predictions
    ).most_common()
    why = "without a prediction" if summary.has_unknown_settings else "outside the model's range"
    words = {OUTSIDE: why}
    counted = ", ".join(f"{count} {words.get(name, name)}" for name, count in counts)
    result = evaluated(summary.evaluation)
    return replace(
        result,
        headline=(f"{out}: {counted}", *result.headline),
        notes=result.notes + summary.notes,
        report=str(summary.validation or ""),
        models=(summary.model,),
        counts=dict(counts),
        failures=tuple((each.case_id, "; ".join(each.warnings)) for each in summary.failures),
        failure_list=str(out),
        is_clean=not summary.failures,
    )
