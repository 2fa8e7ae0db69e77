"""No run destroys its inputs, a file that it did not write, or a different result.

A run leaves a hidden receipt beside its first file. It holds only hashes: of what was run, and of
each file's name and content. So the same run can be repeated or resumed without asking.
"""

import contextlib
import hashlib
import io
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from nodulekit import __version__
from nodulekit.errors import InputError, ResultExistsError, cannot_read
from nodulekit.parallel.resume import fingerprint
from nodulekit.storage import atomic_path, relative, when_free, write_json

# What is read with a folder that is given as a table or a model, or with its features.csv.
TABLE_FILES = ("features.csv", "slices.csv", "failures.csv", "settings.json", "raw_values.npz")
MODEL_FILES = ("model.json", "training_patients.csv")
BEING_WRITTEN = "being written"


class Outputs:
    """The files that a run may write or delete. Building it refuses those that must stay.

    `run` is all that decides the result, such as the table and the settings. `keep` are the run's
    inputs, which not even `overwrite` destroys.
    """

    def __init__(
        self, files: Sequence[Path], run: Any, overwrite: bool, keep: Iterable[Path] = ()
    ) -> None:
        first = files[0]
        self._receipt = first.with_name(f".{first.name}.receipt")
        self._files = {fingerprint(relative(file, first.parent)): file for file in files}
        self._run, self._overwrite = fingerprint(__version__, run), overwrite
        _refuse_inputs(files, keep)
        for folder in filter(os.path.isfile, {file.parent for file in files}):
            raise InputError(f"{folder} is a file, where a folder is needed; choose another name")
        self._earlier_files()

    @contextlib.contextmanager
    def writing(self, parts: Iterable[Any] = ()) -> Iterator[None]:
        """`parts`, such as rows, are for a result that `run` does not settle.

        An earlier result is replaced only by one that has all its parts, so that nothing is lost.
        """
        hashes = set(map(fingerprint, parts))
        earlier = self._earlier_files(hashes)
        receipt: dict[str, Any] = {"run": self._run, "parts": sorted(hashes)}
        # A run that is killed here must find that the files are its own.
        receipt["files"] = earlier | dict.fromkeys(self._files, BEING_WRITTEN)
        write_json(self._receipt, receipt, indent=None)
        try:
            yield
        finally:
            written = {key: _digest(file) for key, file in self._files.items() if file.exists()}
            write_json(self._receipt, receipt | {"files": earlier | written}, indent=None)

    def written_earlier(self, files: Iterable[Path]) -> list[Path]:
        """Those of the files that the last run here wrote, and that nobody has changed since."""
        digests, _ = self._read_receipt()
        keys = {file: fingerprint(relative(file, self._receipt.parent)) for file in files}
        return [f for f, key in keys.items() if digests.get(key) in (BEING_WRITTEN, _digest(f))]

    @property
    def repeats_last_run(self) -> bool:
        return self._read_receipt()[1]

    def _read_receipt(self, parts: set[str] | None = None) -> tuple[dict[str, str], bool]:
        try:
            receipt = json.loads(when_free(self._receipt.read_bytes))
            digests = dict(receipt["files"])
            is_same = receipt["run"] == self._run and (
                parts is None or parts.issuperset(receipt["parts"])
            )
        except (OSError, ValueError, LookupError, TypeError):
            return {}, False
        return digests, is_same

    def _earlier_files(self, parts: set[str] | None = None) -> dict[str, str]:
        """Their digests, if they are this run's."""
        digests, is_same = self._read_receipt(parts)
        for key, file in () if self._overwrite else self._files.items():
            if not os.path.lexists(file):
                continue
            if key not in digests:
                raise ResultExistsError(f"{file} exists, and this run did not write it")
            if digests[key] not in (BEING_WRITTEN, _digest(file)):
                raise ResultExistsError(f"{file} was changed after it was written")
            if not is_same:
                raise ResultExistsError(f"{file} holds the result of other data or settings")
        return digests if is_same else {}


@contextlib.contextmanager
def single_file(path: Path | str, overwrite: bool) -> Iterator[Path]:
    """Yield a draft to write to. Unasked, it replaces only a file with the very same content."""
    path = Path(path)
    _refuse_inputs([path], ())
    with atomic_path(path) as draft:
        yield draft
        if not overwrite and path.exists() and _digest(path) != _digest(draft):
            raise ResultExistsError(f"{path} exists, and holds something else")


def _refuse_inputs(files: Iterable[Path], keep: Iterable[Path]) -> None:
    """Files are compared as the system knows them, so links and other spellings count too."""
    inputs = {_identity(each) for path in keep for each in read_with(path)} - {None}
    for file in files:
        if file.name.lower() in TABLE_FILES and (file.parent / "records").is_dir():
            raise InputError(f"{file} is part of a study; choose another name")
        if (identity := _identity(file)) in inputs:
            raise InputError(f"{file} is one of the inputs; choose another name")
        if identity and file.is_dir():
            raise InputError(f"{file} is a folder, where a file is needed; choose another name")


def read_with(path: Path) -> list[Path]:
    """The files that may be read where this path is given as a table or a model."""
    if _identity(path) and path.is_dir():
        is_table = (path / TABLE_FILES[0]).exists()
        return [path / name for name in (TABLE_FILES if is_table else MODEL_FILES)]
    names = {TABLE_FILES[0]: TABLE_FILES, MODEL_FILES[0]: MODEL_FILES}.get(path.name, ())
    return [path, *(path.parent / name for name in names)]


def _identity(path: Path) -> object:
    """None if there is no such file. Some network drives give every file the number 0."""
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return None
    return (stat.st_dev, stat.st_ino) if stat.st_ino else os.path.normcase(path.resolve())


def _digest(path: Path) -> str:
    return sha256_of(path)[:20]


def sha256_of(path: Path) -> str:
    try:
        with when_free(io.FileIO, path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise cannot_read(path, error) from error
