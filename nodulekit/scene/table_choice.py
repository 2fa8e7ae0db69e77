"""The tables that a logic works on: study folders, files and table nodes, in any mix."""

import functools
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nodulekit.cohort.feature_tables import TableSource, read_feature_table
from nodulekit.cohort.tables.conditions import conditions_of
from nodulekit.cohort.tables.copies import SCRATCH_PREFIX
from nodulekit.cohort.tables.files import write_feature_table
from nodulekit.cohort.tables.filters import selected
from nodulekit.cohort.tables.harmonized import raw_table, with_raw_paths
from nodulekit.cohort.tables.naming import UNNAMED, Naming
from nodulekit.commands.options.common import JOIN_SHEET, NAMING, naming
from nodulekit.commands.options.reading import as_list, conditions, read_options
from nodulekit.errors import InputError
from nodulekit.features.roles import known_name
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.protocols import fill_unknown
from nodulekit.progress import long_step
from nodulekit.scene.tables import places_of_node, table_from_node
from nodulekit.settings import Settings

Conditions = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Fill(Settings):
    """A value for the rows in which `column` is unknown, and that meet `where`."""

    column: str
    value: str
    where: Conditions = ()


@dataclass(frozen=True)
class TableChoice:
    """`sources` are paths and table nodes. The other fields are the commands' table options."""

    sources: tuple[Any, ...]
    join: str = ""
    where: Conditions = ()
    features: tuple[str, ...] = ()
    rows_are_patients: bool = False
    fills: tuple[Fill, ...] = ()
    naming: Naming = UNNAMED

    @classmethod
    def of(cls, tables: Any, options: dict[str, Any]) -> "TableChoice":
        """From a logic call's arguments. Takes the table options out of `options`."""
        if isinstance(tables, cls):
            return tables
        only = conditions_of(options.pop("fill_where", None))
        fills = read_options([conditions("fill", "")], {"fill": options.pop("fill", None)}).fill
        names = {name: options.pop(name, None) for name in vars(UNNAMED)}
        return cls(
            tuple(Path(each) if isinstance(each, str) else each for each in as_list(tables)),
            str(options.pop("join", None) or ""),
            conditions_of(options.pop("where", None)),
            tuple(as_list(options.pop("features", None) or ())),
            options.pop("rows_are_patients", False),
            tuple(Fill(column, value, only) for column, value in fills),
            naming(read_options([*NAMING, JOIN_SHEET], names)),
        )

    @property
    def paths(self) -> list[Path]:
        return [each.absolute() for each in self.sources if isinstance(each, Path)]

    def read(self) -> FeatureTable:
        """With raw values, as every command goes back to those."""
        return self.narrowed(raw_table(self.read_whole(), self.paths)[0])

    def read_whole(self) -> FeatureTable:
        """As stored, and before `where` and `fills`."""
        paths, join = tuple(self._readable_paths()), self.join or None
        return read_feature_table(
            TableSource(paths, join, (), self.features, self.rows_are_patients, (), self.naming)
        )

    def narrowed(self, table: FeatureTable) -> FeatureTable:
        if self.where:
            rows, table = selected(table, self.where, "where")
            table = table.rows(rows)
        for fill in self.fills:
            pair = (known_name(fill.column) or fill.column, fill.value)
            rows, table = selected(table, fill.where, "fill_where")
            table = fill_unknown(table, [pair], rows)
        return table

    @long_step
    def keywords(self) -> dict[str, Any]:
        """For a command, which reads copies of table nodes and of tables with filled-in values."""
        join = self.join and Path(self.join).absolute()
        if self.fills:
            table = self.narrowed(self.read_whole())
            copy = _copy(with_raw_paths(table, self.paths), Path(table.source).name)
            return {"tables": [copy], "features": self.features, "keep_columns": table.named}
        reading = {name: getattr(self, name) for name in ("where", "features", "rows_are_patients")}
        return {"tables": self._readable_paths(), "join": join, **reading, **vars(self.naming)}

    def writing_to(self, out: Path | str) -> dict[str, Any]:
        """The keywords for a command that writes, and must spare the originals of any copies."""
        return self.keywords() | {"out": Path(out).absolute(), "keep": [*self.paths, self.join]}

    def stamp(self) -> tuple[Any, ...]:
        """Changes when `read_whole` may give something else, and reads no table."""
        sources = [*self.sources, *([Path(self.join)] if self.join else [])]
        return (replace(self, where=(), fills=()), *map(_changed_at, sources))

    def _readable_paths(self) -> list[str]:
        if not self.sources:
            raise InputError("no table is given; name a study folder, a file or a table node")
        return [
            str(each.absolute() if isinstance(each, Path) else self._copy_of_node(each))
            for each in self.sources
        ]

    def _copy_of_node(self, node: Any) -> Path:
        if not (hasattr(node, "IsA") and node.IsA("vtkMRMLTableNode")):
            raise InputError("a table is a study folder, a file or a table node; give one of those")
        table = with_raw_paths(
            table_from_node(node, self.features, self.naming), places_of_node(node)
        )
        return _copy(table, node.GetName())


def without_copy_folders(message: str) -> str:
    """A copy has its table's name, and the user knows nothing of the folder that it lies in."""
    return re.sub(re.escape(_copies().name) + r"[/\\]\w+[/\\]", "", message)


def _changed_at(source: Any) -> object:
    if not isinstance(source, Path):
        return source.GetMTime(), source.GetTable().GetMTime()
    try:
        files = sorted(source.iterdir()) if source.is_dir() else [source]
        return [(each.name, each.stat().st_mtime_ns) for each in files]
    except OSError:
        return None


def _copy(table: FeatureTable, name: str) -> Path:
    """Always a new folder, as a running job may be reading an earlier one."""
    safe_name = re.sub(r"[^\w ()-]+", "_", name)[:60].strip() or "table"
    folder = Path(tempfile.mkdtemp(dir=_copies().name)) / safe_name
    write_feature_table(table, folder)
    return folder


@functools.cache
def _copies() -> tempfile.TemporaryDirectory[str]:
    """Removed when Python ends."""
    return tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX)
