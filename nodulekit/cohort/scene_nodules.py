"""What a Slicer scene keeps about each nodule. The panel writes it, and batches read it too."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import UNIT_CORNERS, Floats, Volume
from nodulekit.screening.patient import Presence
from nodulekit.settings import Settings
from nodulekit.storage import as_document, parse_document

Parsed = TypeVar("Parsed")

SCENE_FORMAT = 2
STATE_PREFIX = "nodulekit."
NODULE_STATE, GRID_STATE, DIAMETER_STATE = "nodule", "grid", "diameter"
TILT_STATE = "tilt"
"""On a tilted scan that Slicer stacked squarely: the matrix from the shown LPS to the true one."""
SCAN, MARK, OUTLINE, TABLE = "Scan", "Box", "Outline", "Table"
"""The roles in which a nodule's node refers to other nodes. Its mark is a box or a point."""
SAME_GRID_VOXELS = 0.005


def state_text(name: str, content: dict[str, Any]) -> str:
    return json.dumps(as_document("scene", SCENE_FORMAT, {name: content}))


def parse_state(text: str, name: str, parse: Callable[[Any], Parsed], source: str) -> Parsed:
    try:
        document = json.loads(text)
    except ValueError as error:
        raise InputError(f"{source} is damaged ({error}); restore a copy of the scene") from error
    return parse_document(document, "scene", SCENE_FORMAT, lambda read: parse(read[name]), source)


@dataclass(frozen=True)
class Origin(Settings):
    """How the outline came about, before anybody edited it.

    If the segment no longer has these `voxels`, a person has corrected it. If `inputs` (a hash) or
    `places` (of scan, mark and outline) are no longer so, it belongs to an older mark.
    """

    source: str = ""
    review: tuple[str, ...] = ()
    voxels: str = ""
    inputs: str = ""
    places: tuple[float, ...] = ()
    is_accepted: bool = False


@dataclass(frozen=True)
class StudyLink(Settings):
    """The case that the nodule is in a study, as it was when last opened or saved.

    `is_behind` says that the study's features are older than its outline's file.
    """

    folder: str
    case_id: str
    outline: str
    columns: dict[str, str]
    was_opened: bool = False
    is_behind: bool = False


@dataclass(frozen=True)
class NoduleState(Settings):
    """`own_roles` are the nodes that were made for it, and go with it.

    If it was looked for from another scan, `presence` and `note` say what came of that, until the
    user confirms the match or marks it again. `sought_mm` is where it lay on the other scan when
    it was found, or when the user insisted on the match.
    """

    segment_id: str = ""
    own_roles: tuple[str, ...] = ()
    origin: Origin = field(default_factory=Origin)
    columns: dict[str, str] = field(default_factory=dict)
    link: StudyLink | None = None
    presence: str = ""
    note: str = ""
    sought_mm: tuple[float, ...] = ()

    @property
    def is_unseen(self) -> bool:
        """Its point is then only the place where the nodule would be."""
        return self.presence in (Presence.ABSENT.value, Presence.UNKNOWN.value)


def grid_state(ijk_to_lps: Floats) -> dict[str, Any]:
    return {"ijk_to_lps": ijk_to_lps.tolist()}


def parse_grid(state: Any) -> Floats:
    return np.array(state["ijk_to_lps"], dtype=np.float64).reshape(4, 4)


def parse_diameter(state: Any) -> float:
    return float(state["mm"])


def parse_tilt(state: Any) -> Floats:
    return np.array(state["to_true_lps"], dtype=np.float64).reshape(4, 4)


def on_exact_grid(volume: Volume, candidates: Iterable[Floats]) -> Volume:
    """The same voxels in the same places, on the first of these grids that holds them so.

    Whenever Slicer reads or writes a scan, it changes the last bits of its geometry, and it may
    reverse its slices. Either can move PyRadiomics' 1 mm grid across voxels, and features with it
    by a tenth. Where no grid is known, rounding finds the decimals that the scanner gave.
    """
    reversal = np.diag([1.0, 1.0, -1.0, 1.0])
    reversal[2, 3] = volume.size[2] - 1
    orders = volume, Volume(volume.array[::-1], volume.ijk_to_lps @ reversal)
    corners = UNIT_CORNERS * volume.size
    for matrix in candidates:
        for each in orders:
            exact = Volume(each.array, matrix)
            if np.abs(each.to_ijk(exact.to_lps(corners)) - corners).max() < SAME_GRID_VOXELS:
                return exact
    return Volume(volume.array, volume.ijk_to_lps.round(11))


def voxels_key(outline: Outline | None, scan: Volume | None = None) -> str:
    """A hash of the outline's shape, however it is stored; with `scan`, also of its place there."""
    if outline is None:
        return ""
    tight = outline.tight().in_lps_order()
    place = tight.offset_in(scan.in_lps_order()).tolist() if scan else []
    head = json.dumps([tight.size.tolist(), place]).encode()
    return hashlib.sha256(head + np.packbits(tight.array).tobytes()).hexdigest()[:20]
