"""nodulekit compare: the AUCs of several results on the same nodules."""

from pathlib import Path

from nodulekit.commands.options import common
from nodulekit.commands.options.reading import Option, Options, inputs
from nodulekit.commands.result import Figure, Result
from nodulekit.progress import Progress

OPTIONS = [
    inputs(
        "results",
        "RESULT",
        "folders from train or search, files from predict, or tables with case_id and score",
        "+",
    ),
    *common.result_options(),
    Option("names", str, "NAME", "what to call the results (default: their files)", count="+"),
    Option(
        "join",
        Path,
        "TABLE",
        "studies or tables with labels, patient ids, or the inputs of Brock and Mayo",
        count="+",
    ),
    Option("score_column", str, "COL", "the columns of scores (default: score)", count="+"),
    *common.NAMING,
    common.SEED,
    *common.RUNNING,
]


def run(options: Options, progress: Progress) -> Result:
    # Imported here, so that the help does not wait for matplotlib.
    from nodulekit.workflows.compare import compare

    summary = compare(
        options.results,
        options.out,
        options.names,
        options.join,
        options.score_column,
        common.naming(options),
        options.seed,
        common.workers(options),
        progress,
        call=options.call,
        **common.protection(options),
    )
    found = summary.comparison
    rows = [(each.name, found.nodules(each), "auc", found.aucs[each.name]) for each in found.scores]
    rows += [
        (f"{pair.first} minus {pair.second}", pair.nodules, "auc_difference", pair.difference)
        for pair in found.pairs
    ]
    total, width = len(found.labels), max(len(name) for name, *_ in rows)
    lines = (
        f"  {name:{width}}  {estimate:{'.3f' if kind == 'auc' else '+.3f'}}"
        + f" on {nodules} nodules" * (nodules < total)
        for name, nodules, kind, estimate in rows
    )
    return Result(
        figures=tuple(
            Figure("compare", name, nodules, kind, each.value, each.low, each.high)
            for name, nodules, kind, each in rows
        ),
        headline=(f"AUCs on the same {total} nodules, with 95% intervals:", *lines),
        notes=summary.notes,
        report=str(summary.report),
    )
