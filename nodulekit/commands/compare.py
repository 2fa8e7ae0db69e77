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
    rows = [(one.name, "", found.nodules(one), found.aucs[one.name]) for one in found.scores]
    rows += [(pair.first, pair.second, pair.nodules, pair.difference) for pair in found.pairs]
    figures = tuple(
        Figure("compare", name, count, "auc_difference" if minus else "auc", *each.three, minus)
        for name, minus, count, each in rows
    )
    total, width = len(found.labels), max(len(figure.title) for figure in figures)
    lines = (
        f"  {figure.title:{width}}  {estimate:{'+.3f' if minus else '.3f'}}"
        + f" on {count} nodules" * (count < total)
        for figure, (_, minus, count, estimate) in zip(figures, rows, strict=True)
    )
    return Result(
        figures=figures,
        headline=(f"AUCs on the same {total} nodules, with 95% intervals:", *lines),
        notes=summary.notes,
        report=str(summary.report),
    )
