"""What a study knows about one finding. These records are the study; its tables show them."""

import base64
import functools
import hashlib
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from nodulekit.cohort.fingerprints import Fingerprint
from nodulekit.cohort.store.sources import Source
from nodulekit.cohort.tables.columns import composed
from nodulekit.cohort.tables.csv_files import cell_text, number_line
from nodulekit.cohort.tables.privacy import public_columns
from nodulekit.pipeline import Nodule, meets_scan_quality_rule

Cells = dict[str, str]

RECORD_FORMAT = 2
CORRECTED = "corrected"
OVERRULABLE = ("nodule_type", "review")
"""The results that are opinions, which a reader may change."""
NUMBERS = ""
"""In a revision, the name that stands for the mark and all that was computed."""
FIRST_ADDED = 10**9
"""The position of the first case that was added by itself, and not from a list."""
_IN_NUMBERS = b"0123456789+-.e,"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


public_names = functools.lru_cache(public_columns)


def checksum(cell: str) -> str:
    """Recognizes a cell without keeping its text, which a user may erase."""
    return cell and digest(cell.encode(errors="backslashreplace"))[:8]


def case_key(case_id: str) -> str:
    """A name that suits any file system, and that no spreadsheet takes for a number."""
    return "c" + digest(composed(case_id).encode(errors="backslashreplace"))


@dataclass
class Values:
    """All that was computed for a nodule. Numbers are kept as the lines that the tables show.

    `is_copied_correction` says that the outline was corrected in a scene or another study.
    """

    columns: Cells
    names: str
    features: str
    slice_names: str
    slices: list[str]
    thumbnail: str
    is_copied_correction: bool = False

    @classmethod
    def of(cls, nodule: Nodule, thumbnail: bytes) -> Self:
        features, slices = nodule.features.values, nodule.slices
        rows = zip(slices.position_mm.tolist(), slices.values.tolist(), strict=True)
        return cls(
            {name: cell_text(value) for name, value in nodule.columns().items()},
            ",".join(features),
            number_line(map(float, features.values())),
            ",".join(slices.names),
            [number_line([position, *row]) for position, row in rows],
            base64.b64encode(thumbnail).decode(),
        )

    def meets_quality_rule(self, stated_thickness: str) -> bool:
        sizes_mm = (float(self.columns[name]) for name in ("pixel_mm", "slice_spacing_mm"))
        return meets_scan_quality_rule(stated_thickness, *sizes_mm)

    def check(self) -> None:
        """Raises what using the damaged part would raise later."""
        "".join(self.columns.values()).encode()
        float(self.columns["long_axis_mm"] or 0)
        self.meets_quality_rule("")
        base64.b64decode(self.thumbnail)
        commas = self.slice_names.count(",") + 1
        if (
            self.features.count(",") != self.names.count(",")
            or any(row.count(",") != commas for row in self.slices)
            or "".join([self.features, *self.slices]).encode().translate(None, _IN_NUMBERS)
        ):
            raise ValueError("its numbers do not match their names")


@dataclass
class FailedRun:
    """`public_cause` names no path. If `is_outdating`, the case's numbers leave the tables."""

    cause: str
    public_cause: str
    is_outdating: bool = True


@dataclass
class Record:
    """One nodule on one scan. Another scan or nodule under its id gets a new record."""

    case_id: str

    # Which finding it is. Only a record of format 1 has values and no fingerprint.
    fingerprint: Fingerprint | None = None
    token: str = ""
    """Tells its row from that of an earlier finding with its id. It never changes."""

    # Its scan, which the tables never name.
    source: Source = field(default_factory=Source)
    header: Cells = field(default_factory=dict)

    # What people have said: patient_id, scan_date, nodule_id, the label and so on.
    columns: Cells = field(default_factory=dict)
    named: list[str] = field(default_factory=list)
    """The columns that nodulekit does not know, and that the user wants in features.csv."""
    overruled: Cells = field(default_factory=dict)

    # Checksums, which tell a changed cell from one that the user has left alone.
    origin: str = ""
    position: int = 0
    listed: Cells = field(default_factory=dict)
    """Of what the case list (`origin`) and the header last gave."""
    revisions: list[Cells] = field(default_factory=list)
    """Of each version of its row in features.csv, the current one last."""

    # What was computed, and from which `inputs`.
    inputs: str = ""
    mask: str = ""
    mask_digest: str = ""
    former_mask_digest: str = ""
    values: Values | None = None
    failure: FailedRun | None = None

    @property
    def patient_id(self) -> str:
        return self.columns.get("patient_id", "")

    @property
    def key(self) -> str:
        return case_key(self.case_id) + self.token

    @property
    def has_row(self) -> bool:
        return self.values is not None and not (self.failure and self.failure.is_outdating)

    @property
    def results(self) -> Cells:
        """Measurements and flags. The quality rule follows a slice thickness typed later."""
        if not self.values:
            return {}
        meets = self.values.meets_quality_rule(self.columns.get("slice_thickness", ""))
        return self.values.columns | {"scan_quality_rule": cell_text(meets)} | self.overruled

    @property
    def reasons(self) -> list[str]:
        """Why the outline deserves a look."""
        found = self.values.columns.get("review", "") if self.values else ""
        return list(filter(None, self.overruled.get("review", found).split("; ")))

    @property
    def place(self) -> tuple[str, int, str]:
        """The order of the rows: list by list, as each has them, then the cases added singly."""
        is_added = not self.origin and self.position >= FIRST_ADDED
        return chr(sys.maxunicode) if is_added else self.origin, self.position, self.case_id

    @property
    def corrected(self) -> bool:
        return bool(self.values and self.values.columns.get("outline_source") == CORRECTED)

    @property
    def is_typed(self) -> bool:
        """Whether a person has given the finding something that its list cannot give again."""
        cells = {name: checksum(cell) for name, cell in self.columns.items()}
        return bool(self.overruled) or any(
            cells.get(name, "") != self.listed.get(name, "") for name in {*cells, *self.listed}
        )

    def heading(self, name: str) -> str:
        """The user's own volume_mm3 stands beside ours as given_volume_mm3."""
        return f"given_{name}" if self.values and name in self.values.columns else name

    def own_cells(self, private: bool = False) -> Cells:
        names = self.columns if private else public_names((*self.columns,), (*self.named,))
        return {self.heading(name): self.columns[name] for name in names}

    def editable_cells(self) -> Cells:
        results = self.results
        return self.own_cells() | {name: results[name] for name in OVERRULABLE if name in results}

    def set_columns(self, cells: Mapping[str, str]) -> None:
        """Whoever gives a column to the study itself has named it."""
        self.columns |= cells
        self.named = list(dict.fromkeys([*self.named, *cells]))

    def set_values(self, values: Values, fingerprint: Fingerprint) -> None:
        if self.values is None:
            self.token = fingerprint.voxels[:6]
        elif self.values.thumbnail != values.thumbnail:
            self.overruled.pop("review", None)  # Nobody has looked at the new outline.
        self.values, self.fingerprint, self.failure, self.inputs = values, fingerprint, None, ""

    def revision(self) -> Cells:
        computed = self.values and (self.values.features, self.values.columns)
        cells = self.editable_cells() | {NUMBERS: ascii((computed, self.source.mark))}
        return {name: checksum(cell) for name, cell in cells.items()}

    def note_revision(self) -> None:
        if self.values and [revision := self.revision()] != self.revisions[-1:]:
            self.revisions.append(revision)

    def to_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in _PARTS}
        return vars(self) | {name: part and vars(part) for name, part in parts.items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        fields = {name: stored[name] for name in cls.__dataclass_fields__}
        parts = {n: kind(**fields[n]) for n, kind in _PARTS.items() if fields[n] is not None}
        record = cls(**fields | parts)
        for name, kind in _TYPES.items():
            if type(getattr(record, name)) is not kind:
                raise ValueError(f"its {name} has the wrong form")
        _check_cells(record.columns, record.overruled, record.listed, record.header)
        _check_cells(*record.revisions, {"named": "".join(record.named)})
        _check_cells(record.source.files, {"anchor": record.source.anchor})
        record.source.check_mark()
        "".join(record.overruled.values()).encode()
        if record.failure:
            _check_cells({"cause": record.failure.cause, "public": record.failure.public_cause})
        if not re.fullmatch("[0-9a-f]*", record.token):
            raise ValueError("its token has the wrong form")
        if record.values:
            record.values.check()
            if not (record.revisions and re.fullmatch(r"[^/\\:\0]+\.seg\.nrrd", record.mask)):
                raise ValueError("it lacks its columns or the name of its outline")
        return record


_TYPES = {name: type(value) for name, value in vars(Record("")).items() if value is not None}
_PARTS: dict[str, type] = {
    "fingerprint": Fingerprint,
    "source": Source,
    "values": Values,
    "failure": FailedRun,
}


def _check_cells(*groups: Cells) -> None:
    for cells in groups:
        "".join(cells.values())  # Raises unless each is text.
