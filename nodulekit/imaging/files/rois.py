"""Boxes and points as Slicer saves them: markups (.mrk.json) and the older annotations (.acsv)."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.box import Box
from nodulekit.imaging.files.errors import naming, reading
from nodulekit.imaging.point import Mark, Point
from nodulekit.imaging.volume import RAS_TO_LPS, Floats

ROI_SUFFIXES = (".mrk.json", ".acsv")
MARK_SUFFIXES = (".json", ".acsv")
"""What a file that is named as a mark may end in."""
MAX_ROI_FILE_BYTES = 16 << 20

_OTHER_MARKUPS = {
    "Fiducial": "a list of points",
    "Line": "a ruler",
    "Angle": "an angle",
    "Curve": "a curve",
    "ClosedCurve": "a closed curve",
    "Plane": "a plane",
}
_UNIT_MM = {"mm": 1.0, "um": 0.001, "cm": 10.0, "m": 1000.0}
_DRAW_A_BOX = "draw an ROI round the nodule in Slicer, and save that"


def read_mark(path: Path) -> Mark:
    """The file's box, or else its only point."""
    path = Path(path)
    with naming(path), reading(path), np.errstate(all="ignore"):
        if not path.name.lower().endswith(MARK_SUFFIXES):
            raise InputError(f"it is not a Slicer .mrk.json or .acsv file; {_DRAW_A_BOX}")
        if path.stat().st_size > MAX_ROI_FILE_BYTES:
            raise InputError(f"it is far too large to be a box; {_DRAW_A_BOX}")
        if path.suffix.lower() == ".acsv":
            return _annotation_box(path.read_text("utf-8-sig", errors="replace"))
        return _markups_mark(json.loads(path.read_bytes()))


def _markups_mark(document: dict[str, Any]) -> Mark:
    markups = document["markups"]
    if [markup["type"] for markup in markups] == ["Fiducial"]:
        points = markups[0].get("controlPoints", [])
        placed = [each for each in points if each.get("positionStatus", "defined") == "defined"]
        if len(placed) == 1:
            return Point((_to_lps_mm(markups[0]) @ [*_numbers(placed[0]["position"], 3), 1])[:3])
    boxes = [markup for markup in markups if markup["type"] == "ROI"]
    if not boxes:
        held = _OTHER_MARKUPS.get(markups[0]["type"], "another markup") if markups else "nothing"
        raise InputError(f"it holds {held}, not a box; {_DRAW_A_BOX}")
    if len(boxes) > 1:
        raise InputError(f"it holds {len(boxes)} boxes; save each to a file of its own")
    (markup,) = boxes
    if absent := [key for key in ("center", "size") if markup.get(key) is None]:
        raise InputError(
            f"it is an ROI saved with no {' or '.join(absent)}, as Slicer 5.0.3 wrote them, so "
            "the box is lost; draw it again in a newer Slicer"
        )
    matrix = np.eye(4)
    matrix[:3, :3] = _numbers(markup.get("orientation", np.eye(3).ravel()), 9).reshape(3, 3)
    matrix[:3, 3] = _numbers(markup["center"], 3)
    return Box.from_matrix(_to_lps_mm(markup) @ matrix, _numbers(markup["size"], 3))


def _to_lps_mm(markup: dict[str, Any]) -> Floats:
    # Units are a word, or a code such as ["mm", "UCUM", "millimeter"].
    units = markup.get("coordinateUnits", "mm")
    unit_mm = _UNIT_MM[units if isinstance(units, str) else units[0]]
    to_lps = {"LPS": np.eye(4), "RAS": RAS_TO_LPS}[markup.get("coordinateSystem", "LPS")]
    return to_lps @ np.diag([unit_mm, unit_mm, unit_mm, 1.0])


def _annotation_box(text: str) -> Box:
    """Two points in RAS: the centre, and half of each edge."""
    rows = [line.strip().split("|") for line in text.splitlines()]
    points = [_numbers(row[1:4], 3) for row in rows if row[0] == "point"]
    if not points:
        raise ValueError("no points")
    if re.search(r"^(# *)?ruler", text, re.M):
        raise InputError(f"it holds a ruler, not a box; {_DRAW_A_BOX}")
    if len(points) != 2:
        held = "a point" if len(points) == 1 else f"{len(points)} points"
        raise InputError(f"it holds {held}, not a box; {_DRAW_A_BOX}")
    return Box(RAS_TO_LPS[:3, :3] @ points[0], 2 * points[1])


def _numbers(values: Any, count: int) -> Floats:
    return np.array(values, dtype=np.float64).reshape(count)
