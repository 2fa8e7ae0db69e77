"""Case lists: a row is one nodule on one scan."""

import functools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from nodulekit.cohort.fingerprints import Identity
from nodulekit.cohort.luna import as_case_list
from nodulekit.cohort.tables.cells import MISSING_WORDS
from nodulekit.cohort.tables.columns import find_column, first_few
from nodulekit.cohort.tables.naming import UNNAMED, Naming, read_case_table
from nodulekit.cohort.tables.user_tables import UserTable
from nodulekit.errors import InputError
from nodulekit.features.names import is_feature_name
from nodulekit.features.roles import BOX_COLUMNS, PATH_COLUMNS, ROW_KEY, SOURCE_COLUMNS
from nodulekit.imaging.box import Box
from nodulekit.imaging.point import Mark, Point

UNNAMED_ROW = "(row "
_RAS_COLUMNS = ("center_r", "center_a", "center_s", "size_r", "size_a", "size_s")
_HOW_TO_MARK = (
    f"a point ({', '.join(BOX_COLUMNS[:3])}), a box (those and {', '.join(BOX_COLUMNS[3:])}), "
    "a roi file or a mask"
)


@dataclass(frozen=True, eq=False)
class Case:
    """One nodule on one scan. It is `mask` if there is one, else `roi`, else its `mark`.

    `columns` holds the row's other cells, such as patient_id and label. `problem` says why the row
    cannot be used; such a case fails alone when it is loaded.

    A study's case loads only on a scan that its `identities` know. If the study has moved, and
    the scan beside it is another, the `former` image, roi and mask are tried.
    """

    case_id: str
    image: Path | None = None
    series: str = ""
    box: Box | None = None
    roi: Path | None = None
    mask: Path | None = None
    segment: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    problem: str = ""
    identities: tuple[Identity, ...] = ()
    former: Mapping[str, Path | None] = field(default_factory=dict)
    point: Point | None = None

    @property
    def mark(self) -> Mark | None:
        return self.box or self.point

    @property
    def is_unmarked(self) -> bool:
        """A sound row that names only a scan."""
        return not (self.mark or self.roi or self.mask or self.problem)

    def with_mark(self, mark: Mark | None) -> Self:
        if isinstance(mark, Point):
            return replace(self, box=None, point=mark)
        return replace(self, box=mark, point=None)

    def with_mask(self, mask: Path) -> Self:
        former = self.former and {**self.former, "mask": mask}
        return replace(self, mask=mask, segment="", former=former)

    def at_former_place(self) -> Self:
        image, roi, mask = (self.former[name] for name in PATH_COLUMNS)
        return replace(self, image=image, roi=roi, mask=mask, former={})


def read_cases(path: Path, naming: Naming = UNNAMED) -> list[Case]:
    """The cases of a CSV, TSV or xlsx file, with absolute paths."""
    return cases_from_table(read_case_table(Path(path), naming), Path(path).parent)


def cases_from_table(table: UserTable, folder: Path, allow_unmarked: bool = False) -> list[Case]:
    """The cases of a table whose paths are relative to `folder`.

    With `allow_unmarked`, a row may name only a scan, and then needs no case_id.
    """
    table = as_case_list(table, folder)
    mark_columns = _check_columns(table)
    ids = table.text("case_id")
    table.require_unique("case_id", ids)
    folder = folder.resolve()
    located = functools.cache(functools.partial(_located, folder=folder))
    images, rois, masks = (map(located, table.text(name)) for name in PATH_COLUMNS)
    files = zip(images, table.text("series"), rois, masks, table.text("segment"), strict=True)
    carried = {
        name: table.text(name)
        for name in table.columns
        if name not in ("case_id", ROW_KEY, *SOURCE_COLUMNS) and not is_feature_name(name)
    }
    rows = zip(*carried.values(), strict=True) if carried else [()] * len(table)
    unmarked = _unmarked_rows(table) if allow_unmarked else set()
    # Most cells were parsed when the file was split, which is much faster than one by one.
    parsed = [table.plain_numbers(name).tolist() for name in mark_columns]
    numbers = zip(*parsed, strict=True) if parsed else [()] * len(table)
    cases = []
    for index, ((scan, series, roi, mask, segment), cells, plain) in enumerate(
        zip(files, rows, numbers, strict=True)
    ):
        mark, problem = None, ""
        try:
            if not (scan and index in unmarked):
                if not (ids[index] and scan):
                    name = "image" if ids[index] else "case_id"
                    raise table.error(index, name, "empty; fill it in")
                if not (mask or roi):
                    mark = _mark(table, index, mark_columns, plain)
        except InputError as error:
            problem = str(error)
        case_id = ids[index] or f"{UNNAMED_ROW}{table.rows[index]})"
        box, point = (None, mark) if isinstance(mark, Point) else (mark, None)
        own = dict(zip(carried, cells, strict=True))
        cases.append(
            Case(case_id, scan, series, box, roi, mask, segment, own, problem, point=point)
        )
    return cases


def _unmarked_rows(table: UserTable) -> set[int]:
    numbers = zip(*map(table.cells, BOX_COLUMNS + _RAS_COLUMNS), strict=True)
    rows = zip(table.text("roi"), table.text("mask"), numbers, strict=True)
    return {
        index
        for index, (roi, mask, cells) in enumerate(rows)
        if not (roi + mask).strip('"') and MISSING_WORDS.issuperset(map(str.casefold, cells))
    }


def _check_columns(table: UserTable) -> Sequence[str]:
    """Refuse a table that cannot be a case list, and return the columns of its marks."""
    present = set(table.columns)
    for name in ("case_id", "image"):
        if name not in present:
            raise InputError(
                f"{table.source} has no column {name}; a case list needs case_id, image, "
                f"and {_HOW_TO_MARK}"
            )
    if not len(table):
        raise InputError(f"{table.source} has no rows under its header; add a row for each nodule")
    is_ras = bool(present & {"center_r", "center_a"})
    if is_ras and present & {"center_l", "center_p"}:
        raise InputError(
            f"{table.source} mixes LPS (center_l, center_p) and RAS (center_r, center_a); keep one"
        )
    # An edge is as long in LPS as in RAS, so either name will do for a size.
    own, other = (_RAS_COLUMNS, BOX_COLUMNS) if is_ras else (BOX_COLUMNS, _RAS_COLUMNS)
    wanted = [
        b if a not in present and b in present else a for a, b in zip(own, other, strict=True)
    ]
    absent = [name for name in wanted if name not in present]
    if absent == wanted[3:]:
        return wanted[:3]
    if absent and not present & {"roi", "mask"}:
        raise InputError(
            f"{table.source} lacks {first_few(absent, 6)}; each nodule needs {_HOW_TO_MARK}"
        )
    return () if absent else wanted


def _mark(table: UserTable, index: int, columns: Sequence[str], numbers: Sequence[float]) -> Mark:
    """`numbers` are NaN where a cell is not a plain number."""
    empty = []
    if math.isnan(sum(numbers)):
        numbers = [table.number(name, index) for name in columns]
        empty = [name for name, number in zip(columns, numbers, strict=True) if math.isnan(number)]
    if len(empty) == len(columns):
        raise table.error(index, "the nodule", f"not marked; give {_HOW_TO_MARK}")
    center_mm = np.array(numbers[:3])
    if columns[0] == "center_r":
        center_mm[:2] *= -1
    if empty == list(columns[3:]):
        name = find_column("diameter_mm", table.columns)
        diameter_mm = table.number(name, index) if name in table.columns else math.nan
        # LUNA16 writes -1 where the diameter is not known.
        return Point(center_mm, diameter_mm if diameter_mm > 0 else None)
    if empty:
        cause = "no number; a point needs all three of the centre, and a box all six"
        raise table.error(index, ", ".join(empty), cause)
    return Box(center_mm, np.array(numbers[3:]))


def _located(cell: str, folder: Path) -> Path | None:
    """Windows users write backslashes, and "Copy as path" adds quotation marks."""
    text = cell.strip('"').replace("\\", "/")
    # pathlib's join takes several times as long.
    return Path(os.path.normpath(os.path.join(folder, text))) if text else None  # noqa: PTH118
