"""Where a finding's scan and mark are, kept so that the study can move with or without them."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from nodulekit.cohort.cases import Case
from nodulekit.features.roles import BOX_COLUMNS, FILE_COLUMNS, PATH_COLUMNS
from nodulekit.imaging.box import Box
from nodulekit.imaging.point import Point
from nodulekit.storage import relative


@dataclass
class Source:
    """Where the scan and mark are. Paths are relative to the study, which lay at `anchor`."""

    files: dict[str, str] = field(default_factory=dict)
    box: list[Any] | None = None
    anchor: str = ""
    point: list[Any] | None = None

    @property
    def mark(self) -> list[Any] | None:
        """A box's centre, size and axes, or a point's centre and diameter."""
        return self.box or self.point

    @classmethod
    def of(cls, case: Case, study: Path) -> Self:
        files = {name: getattr(case, name) or "" for name in FILE_COLUMNS}
        files |= {
            name: relative(path, study) for name in PATH_COLUMNS if (path := getattr(case, name))
        }
        parts = (case.box.center_mm, case.box.size_mm, case.box.axes) if case.box else ()
        box = [part.tolist() for part in parts] or None
        point = [case.point.center_mm.tolist(), case.point.diameter_mm] if case.point else None
        named = {name: text for name, text in files.items() if text}
        return cls(named, box, study.as_posix(), point)

    def case(self, case_id: str, columns: dict[str, str], study: Path) -> Case:
        """The case, whose files are found whether the study has moved with them or alone."""
        folders, former = [study], {}
        if self.anchor and self.anchor != study.as_posix():
            folders.append(Path(self.anchor))
            beside, earlier = (self.find("image", folder) for folder in folders)
            places = list(filter(os.path.exists, dict.fromkeys(filter(None, [beside, earlier]))))
            if places == [earlier]:
                folders.reverse()
            elif len(places) == 2:
                former = {name: self.find(name, *folders[::-1]) for name in PATH_COLUMNS}
        image, roi, mask = (self.find(name, *folders) for name in PATH_COLUMNS)
        box, point = self.box and Box(*self.box), self.point and Point(*self.point)
        series, segment = self.files.get("series", ""), self.files.get("segment", "")
        case = Case(case_id, image, series, None, roi, mask, segment, dict(columns), former=former)
        return case.with_mark(box or point or None)

    def find(self, name: str, *folders: Path | str) -> Path | None:
        if (file := self.files.get(name)) is None:
            return None
        # pathlib takes several times as long, and the panel lists every case.
        places = [os.path.normpath(os.path.join(at, file)) for at in folders]  # noqa: PTH118
        return Path(next(filter(os.path.exists, places), places[0]) if places[1:] else places[0])

    def cells(self) -> dict[str, str]:
        """As a case list has them. Its columns cannot hold a rotated box."""
        if self.point:
            return self.files | dict(zip(BOX_COLUMNS[:3], map(str, self.point[0]), strict=True))
        if not self.box or self.box[2] != [[1, 0, 0], [0, 1, 0], [0, 0, 1]]:
            return self.files
        return self.files | dict(zip(BOX_COLUMNS, map(str, self.box[0] + self.box[1]), strict=True))

    def check_mark(self) -> None:
        if self.box and [len(part) for part in self.box if isinstance(part, list)] != [3, 3, 3]:
            raise ValueError("its box is not a centre, a size and three axes")
        if self.point and not (len(self.point) == 2 and len([*map(float, self.point[0])]) == 3):
            raise ValueError("its point is not a centre and a diameter")
