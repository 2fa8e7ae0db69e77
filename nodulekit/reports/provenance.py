"""What a result was made from, and the command that repeats it. Needs numpy alone.

Results are passed on, and a path may hold a patient's name. So the command has a variable in place
of each path, and the input is known by its hash.
"""

import datetime
import functools
import importlib.metadata
import platform
import shlex
import sys
from collections.abc import Container
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from nodulekit import __version__
from nodulekit.cohort.tables.copies import can_copy, copy_without_names, is_scratch
from nodulekit.features.selection import Selection
from nodulekit.features.table import FeatureTable
from nodulekit.outputs import read_with, sha256_of
from nodulekit.parallel.resume import fingerprint
from nodulekit.storage import as_document, remove_stale, write_json

FILE_NAME, COPIES_FOLDER = "provenance.json", "provenance-inputs"
KIND, FORMAT_VERSION = "provenance", 1
_READ_FROM_RESULTS = ("cv_predictions.csv", "test_predictions.csv", "metrics.json", "repeats.csv")
DISTRIBUTIONS = {
    "numpy": "numpy",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "SimpleITK": "SimpleITK",
    "torch": "torch",
    "radiomics": "pyradiomics",
    "neuroCombat": "neuroCombat",
}


@dataclass(frozen=True)
class Private:
    """A word of a command that only its `name` stands for: a path, or a filter on paths."""

    name: str
    path: Path | None = None

    def files(self) -> list[Path]:
        if self.path is None:
            return []
        of_result = [self.path / name for name in _READ_FROM_RESULTS]
        return list(filter(Path.is_file, dict.fromkeys([*read_with(self.path), *of_result])))


@dataclass(frozen=True)
class Call:
    """`words` follow "nodulekit" on a command line, and write to a new place beside `out`.

    `prefix` starts the names of the files that lie beside `out`, if that is a file.
    """

    words: tuple[str | Private, ...]
    out: Path | None = None
    prefix: str = ""

    @property
    def inputs(self) -> list[Private]:
        return [word for word in self.words if isinstance(word, Private) and word.path]


@dataclass(frozen=True)
class Provenance:
    """
    hashes: for each input, the SHA-256 of its files. A folder's files go by their names.
    copied: the inputs that only this run had, such as a DataFrame, and that the result keeps.
    table: a hash of the values as they were read, which for a case list covers its scans.
    """

    call: Call | None
    hashes: dict[str, dict[str, str]] = field(default_factory=dict)
    copied: tuple[Private, ...] = ()
    table: str | None = None
    filters: tuple[Selection, ...] = ()

    @classmethod
    def of(cls, call: Call | None, table: FeatureTable | None = None) -> Self:
        inputs = call.inputs if call else []
        hashes = {
            each.name: {
                "file" if file == each.path else file.name: sha256_of(file) for file in each.files()
            }
            for each in inputs
        }
        is_kept = bool(call and call.out and not is_scratch(call.out))
        copied = tuple(each for each in inputs if is_kept and each.path and can_copy(each.path))
        return cls(call, hashes, copied).with_table(table)

    def with_table(self, table: FeatureTable | None) -> Self:
        if table is None:
            return self
        return replace(self, table=fingerprint(replace(table, source="")), filters=table.filters)

    @property
    def command(self) -> str | None:
        """For a POSIX shell, in the folder of the result."""
        return " ".join(["nodulekit", *map(self._typed, self.call.words)]) if self.call else None

    def to_dict(self) -> dict[str, Any]:
        tests = [each.to_dict() for each in self.filters if each.option == "test_where"]
        return {
            "command": self.command,
            "inputs": self.hashes,
            "table": self.table,
            "filters": [each.to_dict() for each in self.filters if each.option != "test_where"],
            "test_set": tests[0] if tests else None,
            "versions": software_versions(DISTRIBUTIONS),
            "system": f"{platform.system()} {platform.machine()}",
            "date": str(datetime.date.today()),
        }

    def files(self, folder: Path, prefix: str = "") -> list[Path]:
        """All that `write` writes or deletes."""
        earlier = (folder / f"{prefix}{COPIES_FOLDER}").glob("*/*")
        copies = (self._copy(each, folder) / f.name for each in self.copied for f in each.files())
        return [folder / f"{prefix}{FILE_NAME}", *sorted({*earlier, *copies})]

    def write(self, folder: Path, prefix: str = "") -> None:
        record, *copies = self.files(folder, prefix)
        remove_stale(*copies)
        named = [word for word in (self.call.words if self.call else ()) if isinstance(word, str)]
        for each in self.copied:
            for file in each.files():
                copy_without_names(file, self._copy(each, folder) / file.name, named)
        write_json(record, as_document(KIND, FORMAT_VERSION, self.to_dict()))

    def _copy(self, source: Private, folder: Path) -> Path:
        prefix = self.call.prefix if self.call else ""
        return folder / f"{prefix}{COPIES_FOLDER}" / source.name.lower()

    def _typed(self, word: str | Private) -> str:
        if isinstance(word, str):
            return shlex.quote(word)
        if word not in self.copied or word.path is None:
            return f'"${word.name}"'
        copy = self._copy(word, Path())
        return shlex.quote((copy / word.path.name if word.path.is_file() else copy).as_posix())


def software_versions(modules: Container[str] = sys.modules) -> dict[str, str]:
    """Of Python, nodulekit and those libraries; by default the ones that this process has used."""
    versions = {"nodulekit": __version__, "Python": platform.python_version()}
    found = {name: _version(module) for module, name in DISTRIBUTIONS.items() if module in modules}
    return versions | {name: version for name, version in found.items() if version}


@functools.cache
def _version(module: str) -> str:
    try:
        return importlib.metadata.version(DISTRIBUTIONS[module])
    except importlib.metadata.PackageNotFoundError:
        # Slicer and its extensions ship some packages without pip's records.
        return str(getattr(sys.modules.get(module), "__version__", ""))
