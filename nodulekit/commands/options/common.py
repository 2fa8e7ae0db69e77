"""Options that several commands share."""

from pathlib import Path
from typing import Any

from nodulekit.cohort.feature_tables import TableSource
from nodulekit.cohort.tables.naming import UNNAMED, Naming
from nodulekit.commands.options.reading import (
    Option,
    Options,
    choice,
    grouped,
    inputs,
    row_filter,
    switch,
)
from nodulekit.parallel.tasks import Workers
from nodulekit.settings import DEFAULT_SEED, PAPER_PRESETS

PRESET = choice("preset", PAPER_PRESETS, "make every choice as that paper made it")
SEED = Option("seed", int, "N", "the seed of the random steps", default=DEFAULT_SEED)
SHEET = Option("sheet", str, "NAME", "the workbook's sheet that holds the table")
OVERWRITE = switch("overwrite", "replace an existing result; inputs are never replaced")
RUNNING = grouped(
    "running",
    Option("jobs", int, "N", "the number of processes (default: all cores)"),
    Option("scheduler", str, "ADDRESS", "run on this Dask cluster"),
)


def out(metavar: str, summary: str) -> Option:
    return Option("out", Path, metavar, summary, is_required=True)


def result_options(metavar: str = "DIR", summary: str = "the results folder") -> list[Option]:
    return [
        out(metavar, summary),
        OVERWRITE,
        # For callers that give a copy as the table, so that its originals count as inputs too.
        Option("keep", Path, count="+"),
    ]


def protection(options: Options) -> dict[str, Any]:
    """A workflow's `overwrite`, and as `keep` every file that the command was given to read."""
    read = {name: value for name, value in vars(options).items() if name not in ("out", "reports")}
    values = [v for each in read.values() for v in (each if isinstance(each, tuple) else [each])]
    return {"overwrite": options.overwrite, "keep": [v for v in values if isinstance(v, Path)]}


NAMING = grouped(
    "the table's own names",
    SHEET,
    Option("id_column", str, "COL", "the column of case ids (default: case_id)"),
    Option("patient_column", str, "COL", "the column of patient ids (default: patient_id)"),
    Option("label_column", str, "COL", "the column of labels (default: label)"),
    Option("positive_label", str, "VALUE", "the malignant labels", count="+"),
    Option(
        "negative_label", str, "VALUE", "the benign labels (default: the other value)", count="+"
    ),
)
JOIN_SHEET = Option("join_sheet", str, "NAME", "the sheet of the joined workbook")


def naming(options: Options) -> Naming:
    return Naming(**options.given(*vars(UNNAMED)))


def table_options(metavar: str = "TABLE") -> list[Option]:
    features = "the feature columns; * and ? are wildcards (default: those with known names)"
    own = "columns of your own that may go into a harmonized table"
    reading = grouped(
        "reading the table",
        Option("join", Path, "FILE", "add this file's labels or other columns, matched by id"),
        JOIN_SHEET,
        row_filter("where", "keep only these rows"),
        Option("features", str, "COL", features, count="+"),
        switch(
            "rows_are_patients", "the table has no patient_id, and each row is a different patient"
        ),
        Option("keep_columns", str, "COL", own, count="+"),
    )
    return [inputs("tables", metavar, "study folders or tables", "+"), *reading, *NAMING]


def table_source(options: Options) -> TableSource:
    reading = options.given("join", "where", "features", "rows_are_patients", "keep_columns")
    return TableSource(options.tables, **reading, naming=naming(options))


def workers(options: Options) -> Workers:
    return Workers(options.jobs, options.scheduler)
