"""Cohorts, with DataFrames in and out. Each call runs the command of its name.

A table is a DataFrame, a study folder or a file, or a list of those. Keywords are the command's
options: `batch=["kvp"]`, `where={"site": "A"}`. Files are kept only if `out` says where.
"""

import html
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from nodulekit.api.frames import frame_of, read_frame
from nodulekit.api.running import PATIENTS_OF, Out, Run, Table, Tables, with_failures, with_figures
from nodulekit.cohort.feature_tables import TableSource, read_feature_table
from nodulekit.cohort.training_patients import FILE_NAME as PATIENTS_FILE
from nodulekit.commands.options import common
from nodulekit.commands.options.reading import as_list, read_options
from nodulekit.errors import InputError
from nodulekit.models.model import Model
from nodulekit.reports.findings import FIGURES_FOLDER
from nodulekit.screening.description import text_of
from nodulekit.screening.judgement import ESTIMATES
from nodulekit.workflows.report import FINDINGS_FILE
from nodulekit.workflows.risk import CATEGORY_COLUMNS


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """What `train`, `search` and `study` return. A notebook shows its report.

    figures: each figure with its 95% interval, from patients that the model did not learn from.
    notes: sentences that you should read.
    models: one, or from `study` one for each way of harmonizing.
    tables: the run's CSV files by name, such as "cv_predictions" or "table1".
    report: the HTML page.
    """

    figures: pd.DataFrame
    notes: tuple[str, ...]
    models: tuple[Model, ...]
    tables: dict[str, pd.DataFrame]
    report: str
    headline: tuple[str, ...]

    @property
    def model(self) -> Model:
        if len(self.models) != 1:
            raise InputError(f"this run made {len(self.models)} models; take one from .models")
        return self.models[0]

    def __repr__(self) -> str:
        return "\n".join([*self.headline, *self.notes])

    def _repr_html_(self) -> str:
        style = "width:100%; height:40em; border:0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.report)}"></iframe>'


def extract(cases: Table, out: Out = None, **options: Any) -> pd.DataFrame:
    """Outline, measure and describe each nodule of a case list. Returns one row per nodule.

    A DataFrame's paths are relative to the working folder. With `out`, a study is kept there, and
    all its cases are returned. A case that fails has no row: it is named in a warning, and in the
    result's `attrs["failures"]`.
    """
    with Run.started(options) as run:
        result = run.command("extract", out, options, cases=run.paths(cases))
        if result.failures and not (result.counts["computed"] or result.counts["already done"]):
            raise InputError("no case could be computed. {}: {}".format(*result.failures[0]))
        return with_failures(run.indexed(frame_of(read_feature_table(result.out))), result)


def read_table(tables: Tables, **options: Any) -> pd.DataFrame:
    """A study or a feature table as a DataFrame. Takes the options that read a table."""
    with Run.started(options) as run:
        given = read_options(
            common.table_options(), run.keywords(options, tables=run.paths(tables))
        )
        table = read_feature_table(common.table_source(given))
        for note in table.notes:
            warnings.warn(note, stacklevel=2)
        return run.indexed(frame_of(table))


def harmonize(tables: Tables, out: Out = None, **options: Any) -> pd.DataFrame:
    """Remove the effect of the `batch` columns, or `apply` a saved harmonizer. Returns the rows.

    To train a model, give `train` the raw rows and `batch`: it harmonizes inside each fold.
    Nodules that are left out are named in a warning, and in the result's `attrs["failures"]`.
    """
    with Run.started(options) as run:
        result = run.command("harmonize", out, options, tables=run.paths(tables))
        named = options.get("features") or ()
        source = TableSource((result.out,), features=tuple(as_list(named)))
        return with_failures(run.indexed(frame_of(read_feature_table(source))), result)


def train(tables: Tables, out: Out = None, **options: Any) -> Training:
    """Train a model on labelled nodules, and evaluate its method by patient.

    `model` is "kernel" (the default), "logistic", "lasso-svm" or "ffn".
    """
    return _training("train", tables, out, options)


def search(tables: Tables, out: Out = None, **options: Any) -> Training:
    """Search the grid of small networks, and evaluate the winner on patients that it never saw."""
    return _training("search", tables, out, options)


def study(tables: Tables, out: Out = None, **options: Any) -> Training:
    """Run the augmentation and harmonization study over the `batch` columns."""
    return _training("study", tables, out, options)


def predict(
    tables: Tables, model: Model | Path | str | None = None, out: Out = None, **options: Any
) -> pd.DataFrame:
    """Score a feature table or a case list. Returns one row per nodule, in the same order.

    With no `model`, the ready model scores. A nodule without a prediction says why under
    `warnings`. If the nodules have labels, `attrs["figures"]` has the validation.
    """
    with Run.started(options) as run:
        out, model = out or run.scratch / "scores.csv", run.file(model)
        result = run.command("predict", out, options, tables=run.paths(tables), model=model)
        return with_figures(run.indexed(read_frame(Path(result.out))), result)


def report(
    cases: Table, out: Out = None, model: Model | Path | str | None = None, **options: Any
) -> pd.DataFrame:
    """Follow each patient's nodules over time. Returns one row per nodule on each scan.

    With `out`, a page on each patient is kept there, and the column `report` names it. A row that
    fails says why under `problem`, and is named in a warning.
    """
    if options.get("dicom") and not out:
        raise InputError("DICOM files carry the patient's identity; say where they go with `out=`")
    with Run.started(options) as run:
        result = run.command("report", out, options, cases=run.paths(cases), model=run.file(model))
        frame = _judged_frame(Path(result.out, FINDINGS_FILE))
        return with_failures(frame if out else frame.drop(columns="report"), result)


def risk(table: Table, out: Out = None, **options: Any) -> pd.DataFrame:
    """Lung-RADS, Fleischner's advice and the cancer risks of described nodules, row for row.

    A row that cannot be read says why under `problem`, and is named in a warning.
    """
    with Run.started(options) as run:
        out = out or run.scratch / "risks.csv"
        result = run.command("risk", out, options, table=run.paths(table))
        frame = _judged_frame(Path(result.out))
        if isinstance(table, pd.DataFrame) and len(frame) == len(table):
            frame.index = table.index.set_names([None] * table.index.nlevels)
        return with_failures(frame, result)


def _judged_frame(path: Path) -> pd.DataFrame:
    frame = read_frame(path)
    for name in frame.columns.intersection(CATEGORY_COLUMNS):
        # Without a 4A or 4B among them, the categories would pass for numbers.
        frame[name] = frame[name].map(text_of, na_action="ignore").astype(object)
    frame[list(ESTIMATES)] = frame[list(ESTIMATES)].astype(float)
    return frame


def _tables_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.csv"), *(folder / FIGURES_FOLDER).glob("*.csv")])


def _training(command: str, tables: Tables, out: Out, options: dict[str, Any]) -> Training:
    with Run.started(options) as run:
        result = run.command(command, out, options, tables=run.paths(tables))
        models = tuple(map(Model.load, result.models))
        for model in models:
            PATIENTS_OF[model] = Path(result.out, PATIENTS_FILE).read_bytes()
        return Training(
            pd.DataFrame([figure.to_dict() for figure in result.figures]),
            result.notes,
            models,
            {path.stem: read_frame(path) for path in _tables_in(Path(result.out))},
            Path(result.report).read_text(encoding="utf-8"),
            result.headline,
        )
