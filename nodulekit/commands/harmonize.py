"""nodulekit harmonize: fit a harmonizer, or apply a saved one."""

from pathlib import Path

from nodulekit.cohort.feature_tables import TableSource
from nodulekit.cohort.tables.filters import selected
from nodulekit.cohort.tables.harmonized import read_training_table
from nodulekit.commands.options import common
from nodulekit.commands.options.harmonization import (
    HARMONIZATION,
    column_name,
    harmonization_settings,
    paper_batch,
)
from nodulekit.commands.options.reading import Option, Options, conditions, grouped, row_filter
from nodulekit.commands.result import Result
from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.harmonizer import Harmonizer
from nodulekit.harmonization.protocols import fill_unknown
from nodulekit.progress import Progress

OPTIONS = [
    *common.table_options(),
    *common.result_options(),
    Option("apply", Path, "HARMONIZER", "apply this saved harmonizer.json"),
    *HARMONIZATION,
    *grouped(
        "unknown values",
        conditions("fill", "use this value where the column is unknown"),
        row_filter("fill_where", "fill only these rows"),
    ),
    common.PRESET,
    common.SEED,
    *common.RUNNING,
]


def run(options: Options, progress: Progress) -> Result:
    # Imported here, so that the help does not wait for matplotlib.
    from nodulekit.workflows.harmonize import EXCLUDED_FILE, apply_harmonizer, harmonize, source_for

    source, out, protection = common.table_source(options), options.out, common.protection(options)
    protection["call"] = options.call
    settings = harmonization_settings(options, paper_batch(options))
    if bool(settings) == bool(options.apply):
        raise InputError("give either `batch=` to fit a harmonizer, or `apply=` to use one")
    if settings:
        raw = _filled_table(source, options)
        done = harmonize(raw, out, settings, progress, options.seed, options.preset, **protection)
    else:
        harmonizer = Harmonizer.load(options.apply)
        raw = _filled_table(source_for(harmonizer, source), options)
        done = apply_harmonizer(raw, harmonizer, out, **protection)
    table, method = done.table, done.harmonizer.settings.method_name
    return Result(
        headline=(done.headline,),
        dependence={column: list(shares) for column, shares in done.by_column.items()},
        notes=(
            f"Harmonized {len(table.names)} features of {len(table)} nodules by {method}.",
            *raw.remarks,
        ),
        report=str(done.report),
        counts={"harmonized": len(table)},
        warnings=done.warnings,
        failures=tuple(done.left_out.items()),
        failure_list=str(out / EXCLUDED_FILE),
        is_clean=not (options.apply and done.left_out),
    )


def _filled_table(source: TableSource, options: Options) -> FeatureTable:
    if options.fill_where and not options.fill:
        raise InputError("`fill_where=` has no effect without `fill=`; add that, or drop it")
    table, _ = read_training_table(source)
    fills = [(column_name(name), value) for name, value in options.fill]
    rows, table = selected(table, options.fill_where, "fill_where")
    return fill_unknown(table, fills, rows)
