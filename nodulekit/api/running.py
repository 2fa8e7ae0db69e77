"""Running a command for a caller who has DataFrames and models, and no files."""

import contextlib
import re
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import pandas as pd

from nodulekit.api.frames import indexed_like, write_frame, write_joined
from nodulekit.cohort.tables.copies import SCRATCH_PREFIX
from nodulekit.cohort.training_patients import FILE_NAME as PATIENTS_FILE
from nodulekit.commands.registry import run_command
from nodulekit.commands.result import Result
from nodulekit.errors import NodulekitError
from nodulekit.models.model import Model
from nodulekit.progress import no_progress

Table: TypeAlias = pd.DataFrame | Path | str
Tables: TypeAlias = Table | list[Table]
Out = Path | str | None

# A model's file names no patient, yet a validation must know those that it learned from.
PATIENTS_OF = WeakKeyDictionary[Model, bytes]()


def with_failures(frame: pd.DataFrame, result: Result) -> pd.DataFrame:
    frame.attrs["failures"] = dict(result.failures)
    if result.failures:
        case_id, cause = result.failures[0]
        text = f"Left out: {len(result.failures)}. The first is {case_id}: {cause}"
        warnings.warn(text, stacklevel=3)
    return frame


def with_figures(frame: pd.DataFrame, result: Result) -> pd.DataFrame:
    """The notes say how far the figures can be trusted, so they become warnings."""
    frame.attrs["figures"] = [figure.to_dict() for figure in result.figures]
    for note in result.notes:
        warnings.warn(note, stacklevel=3)
    return frame


class Run:
    """Commands read and write files, so frames pass through a folder that is deleted after."""

    def __init__(self, scratch: Path, id_column: str) -> None:
        self.scratch, self._id_column = scratch, id_column
        self._only_frame: pd.DataFrame | None = None

    @classmethod
    @contextlib.contextmanager
    def started(cls, options: dict[str, Any]) -> Iterator["Run"]:
        with tempfile.TemporaryDirectory(
            prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True
        ) as folder:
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
            write_frame(table, self.new_folder(), self._id_column)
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
        if model in PATIENTS_OF:
            saved.with_name(PATIENTS_FILE).write_bytes(PATIENTS_OF[model])
        return saved

    def indexed(self, result: pd.DataFrame) -> pd.DataFrame:
        given = self._only_frame
        return result if given is None else indexed_like(result, given, self._id_column)

    def keywords(self, options: dict[str, Any], **more: Any) -> dict[str, Any]:
        for name, write in (("join", write_joined), ("repeats", write_frame)):
            given = options.get(name)
            more[name] = (
                [
                    write(each, self.new_folder()) if isinstance(each, pd.DataFrame) else each
                    for each in (given if isinstance(given, list | tuple) else [given])
                ]
                if given is not None
                else None
            )
        return options | more

    def command(self, name: str, out: Out, options: dict[str, Any], **inputs: Any) -> Result:
        options = self.keywords(options, **inputs, out=out or self.scratch / "out")
        progress = options.pop("progress", no_progress)
        result = run_command(name, options, progress)
        for warning in result.warnings:
            warnings.warn(warning, stacklevel=3)
        failures = ((i, self.without_scratch(why, self.scratch)) for i, why in result.failures)
        return replace(result, failures=tuple(failures))

    def new_folder(self) -> Path:
        return self.scratch / f"frame{len(list(self.scratch.iterdir()))}"
