"""Cohorts, with DataFrames in and out. Each call runs the command of its name.

A table is a DataFrame, a study folder or a file, or a list of those. Keywords are the command's
options: `batch=["kvp"]`, `where={"site": "A"}`. Files are kept only if `out` says where.
"""

import contextlib
import html
import re
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import pandas as pd

from nodulekit.api.frames import frame_of, indexed_like, read_frame, write_frame, write_joined
from nodulekit.cohort.feature_tables import TableSource, read_feature_table
from nodulekit.cohort.training_patients import FILE_NAME as PATIENTS_FILE
from nodulekit.commands.options import common
from nodulekit.commands.options.reading import as_list, read_options
from nodulekit.commands.registry import run_command
from nodulekit.commands.result import Result
from nodulekit.errors import InputError, NodulekitError
from nodulekit.models.model import Model
from nodulekit.progress import no_progress
from nodulekit.screening.description import text_of
from nodulekit.screening.judgement import ESTIMATES
from nodulekit.workflows.report import FINDINGS_FILE
from nodulekit.workflows.risk import CATEGORY_COLUMNS

Table: TypeAlias = pd.DataFrame | Path | str
Tables: TypeAlias = Table | list[Table]
Out = Path | str | None

# A model's file names no patient, yet a validation must know those that it learned from.
_PATIENTS_OF = WeakKeyDictionary[Model, bytes]()


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """What `train`, `search` and `study` return. A notebook shows its report.

    figures: each figure with its 95% interval, from patients that the model did not learn from.
    notes: sentences that you should read.
    models: one, or from `study` one for each way of harmonizing.
    tables: the run's CSV files by name, such as "cv_predictions".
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
    with _Run.started(options) as run:
        result = run.command("extract", out, options, cases=run.paths(cases))
        if result.failures and not (result.counts["computed"] or result.counts["already done"]):
            raise InputError("no case could be computed. {}: {}".format(*result.failures[0]))
        return _with_failures(run.indexed(frame_of(read_feature_table(result.out))), result)


def read_table(tables: Tables, **options: Any) -> pd.DataFrame:
    """A study or a feature table as a DataFrame. Takes the options that read a table."""
    with _Run.started(options) as run:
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
    with _Run.started(options) as run:
        result = run.command("harmonize", out, options, tables=run.paths(tables))
        named = options.get("features") or ()
        source = TableSource((result.out,), features=tuple(as_list(named)))
        return _with_failures(run.indexed(frame_of(read_feature_table(source))), result)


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
    with _Run.started(options) as run:
        out, model = out or run.scratch / "scores.csv", run.file(model)
        result = run.command("predict", out, options, tables=run.paths(tables), model=model)
        for note in result.notes:
            warnings.warn(note, stacklevel=2)
        frame = run.indexed(read_frame(Path(result.out)))
        frame.attrs["figures"] = [figure.to_dict() for figure in result.figures]
        return frame


def report(
    cases: Table, out: Out = None, model: Model | Path | str | None = None, **options: Any
) -> pd.DataFrame:
    """Follow each patient's nodules over time. Returns one row per nodule on each scan.

    With `out`, a page on each patient is kept there, and the column `report` names it. A row that
    fails says why under `problem`, and is named in a warning.
    """
    if options.get("dicom") and not out:
        raise InputError("DICOM files carry the patient's identity; say where they go with `out=`")
    with _Run.started(options) as run:
        result = run.command("report", out, options, cases=run.paths(cases), model=run.file(model))
        frame = _judged_frame(Path(result.out, FINDINGS_FILE))
        return _with_failures(frame if out else frame.drop(columns="report"), result)


def risk(table: Table, out: Out = None, **options: Any) -> pd.DataFrame:
    """Lung-RADS, Fleischner's advice and the cancer risks of described nodules, row for row.

    A row that cannot be read says why under `problem`, and is named in a warning.
    """
    with _Run.started(options) as run:
        out = out or run.scratch / "risks.csv"
        result = run.command("risk", out, options, table=run.paths(table))
        frame = _judged_frame(Path(result.out))
        if isinstance(table, pd.DataFrame) and len(frame) == len(table):
            frame.index = table.index.set_names([None] * table.index.nlevels)
        return _with_failures(frame, result)


def _judged_frame(path: Path) -> pd.DataFrame:
    frame = read_frame(path)
    for name in frame.columns.intersection(CATEGORY_COLUMNS):
        # Without a 4A or 4B among them, the categories would pass for numbers.
        frame[name] = frame[name].map(text_of, na_action="ignore").astype(object)
    frame[list(ESTIMATES)] = frame[list(ESTIMATES)].astype(float)
    return frame


def _training(command: str, tables: Tables, out: Out, options: dict[str, Any]) -> Training:
    with _Run.started(options) as run:
        result = run.command(command, out, options, tables=run.paths(tables))
        models = tuple(map(Model.load, result.models))
        for model in models:
            _PATIENTS_OF[model] = Path(result.out, PATIENTS_FILE).read_bytes()
        return Training(
            pd.DataFrame([figure.to_dict() for figure in result.figures]),
            result.notes,
            models,
            {path.stem: read_frame(path) for path in sorted(Path(result.out).glob("*.csv"))},
            Path(result.report).read_text(encoding="utf-8"),
            result.headline,
        )


def _with_failures(frame: pd.DataFrame, result: Result) -> pd.DataFrame:
    frame.attrs["failures"] = dict(result.failures)
    if result.failures:
        case_id, cause = result.failures[0]
        text = f"Left out: {len(result.failures)}. The first is {case_id}: {cause}"
        warnings.warn(text, stacklevel=3)
    return frame


class _Run:
    """Commands read and write files, so frames pass through a folder that is deleted after."""

    def __init__(self, scratch: Path, id_column: str) -> None:
        self.scratch, self._id_column = scratch, id_column
        self._only_frame: pd.DataFrame | None = None

    @classmethod
    @contextlib.contextmanager
    def started(cls, options: dict[str, Any]) -> Iterator["_Run"]:
        with tempfile.TemporaryDirectory(prefix="nodulekit-", ignore_cleanup_errors=True) as folder:
            try:
                yield cls(Path(folder), options.get("id_column") or "")
            except NodulekitError as error:
                error.args = (cls.without_scratch(str(error), folder),)
                raise

    @staticmethod
    def without_scratch(text: str, folder: Path | str) -> str:
        return re.sub(
            re.escape(str(folder)) + r"[/\\]frame\d+([/\\]features.csv)?", "the DataFrame", text
        )

    def paths(self, tables: Tables) -> list[Path | str]:
        each = tables if isinstance(tables, list) else [tables]
        paths = [
            write_frame(table, self._new_folder(), self._id_column)
            if isinstance(table, pd.DataFrame)
            else table
            for table in each
        ]
        if isinstance(tables, pd.DataFrame):
            self._only_frame = tables
        return paths

    def file(self, model: Model | Path | str | None) -> Path | str | None:
        if not isinstance(model, Model):
            return model
        model.save(saved := self.scratch / "model.json")
        if model in _PATIENTS_OF:
            saved.with_name(PATIENTS_FILE).write_bytes(_PATIENTS_OF[model])
        return saved

    def indexed(self, result: pd.DataFrame) -> pd.DataFrame:
        given = self._only_frame
        return result if given is None else indexed_like(result, given, self._id_column)

    def keywords(self, options: dict[str, Any], **more: Any) -> dict[str, Any]:
        if isinstance(join := options.get("join"), pd.DataFrame):
            more["join"] = write_joined(join, self._new_folder())
        return options | more

    def command(self, name: str, out: Out, options: dict[str, Any], **inputs: Any) -> Result:
        options = self.keywords(options, **inputs, out=out or self.scratch / "out")
        progress = options.pop("progress", no_progress)
        result = run_command(name, options, progress)
        for warning in result.warnings:
            warnings.warn(warning, stacklevel=3)
        failures = ((i, self.without_scratch(why, self.scratch)) for i, why in result.failures)
        return replace(result, failures=tuple(failures))

    def _new_folder(self) -> Path:
        return self.scratch / f"frame{len(list(self.scratch.iterdir()))}"
