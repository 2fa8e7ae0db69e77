"""What was last written into a study's tables, row by row.

It tells whether features.csv was edited since, and lets one row be added or changed without
making all the others again.
"""

import contextlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from nodulekit.cohort.store.records import digest
from nodulekit.cohort.tables.files import FEATURES_FILE, RECORDS_FOLDER, SLICES_FILE
from nodulekit.storage import file_stamp, when_free, write_text

INDEX_FILE = "tables-index"
HEADER = "header"
TABLES = (FEATURES_FILE, SLICES_FILE)


class Part(NamedTuple):
    """The bytes that one finding, or the header, has in one table."""

    size: int
    digest: str

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(len(data), digest(data)[:12])


@dataclass
class RowIndex:
    """`rows` has the header and then the findings' keys, in the tables' order.

    Their parts stay text until they are needed, as most changes need one or two.
    `failed` are the keys of the cases in failures.csv, and `stamps` those of the two tables.
    """

    edition: str
    text_names: list[str]
    names: list[str]
    slice_names: list[str]
    failed: list[str]
    next_position: int
    stamps: list[list[int]] = field(default_factory=list)
    rows: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None if it is absent or damaged. The tables are then made anew, and it with them."""
        with contextlib.suppress(FileNotFoundError, ValueError):
            text = when_free((folder / RECORDS_FOLDER / INDEX_FILE).read_text, "ascii")
            check, content = text.split("\n", 1)
            if check == digest(content.encode()):
                head, *words = content.split("\n")
                return cls(**json.loads(head), rows=dict(zip(words[::2], words[1::2], strict=True)))
        return None

    def write(self, folder: Path) -> None:
        head: dict[str, Any] = {name: each for name, each in vars(self).items() if name != "rows"}
        content = "\n".join([json.dumps(head), *map("\n".join, self.rows.items())])
        write_text(folder / RECORDS_FOLDER / INDEX_FILE, f"{digest(content.encode())}\n{content}")

    @property
    def keys(self) -> list[str]:
        return list(self.rows)[1:]

    def note(self, key: str, row: bytes, slices: bytes) -> None:
        self.note_parts(key, Part.of(row), Part.of(slices))

    def note_parts(self, key: str, *parts: Part) -> None:
        self.rows[key] = " ".join(f"{size} {found}" for size, found in parts)

    def part(self, key: str, table: int) -> Part:
        """`table` is a place in `TABLES`."""
        words = self.rows[key].split()
        return Part(int(words[2 * table]), words[2 * table + 1])

    def disown(self, keys: set[str]) -> None:
        """Those rows' findings have left the study, and another may take such a key."""
        self.rows = {"gone-" * (key in keys) + key: parts for key, parts in self.rows.items()}

    def is_untouched(self, folder: Path) -> bool:
        """By the files' sizes and times alone. A copied study is not, until it is written to."""
        return self.stamps == stamps_of(folder)

    def describes(self, path: Path, unfinished: bytes) -> bool:
        """Whether features.csv has these rows, and at most the start of an `unfinished` one."""
        with when_free(lambda: path.open("rb")) as file:
            parts = (self.part(key, 0) for key in self.rows)
            is_same = all(Part.of(file.read(part.size)) == part for part in parts)
            return is_same and unfinished.startswith(file.read(len(unfinished) + 1))


def stamps_of(folder: Path) -> list[list[int]]:
    """Empty for a table that is missing or locked."""
    stamps: list[list[int]] = [[] for _ in TABLES]
    for stamp, name in zip(stamps, TABLES, strict=True):
        with contextlib.suppress(OSError):
            stamp += file_stamp(folder / name)
    return stamps
