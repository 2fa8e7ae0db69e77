"""From a folder of scans, boxes and outlines to a case list for the user to check and label."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nodulekit.cohort.discovery.folders import (
    FoundNodule,
    FoundScan,
    LeftOut,
    examine,
    grid_key,
    places_to_examine,
)
from nodulekit.cohort.discovery.pairs import Pairing, ScanIndex
from nodulekit.cohort.discovery.patients import UNCONFIRMED, believed_ids, guessed_patients
from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.errors import InputError
from nodulekit.features.roles import FILE_COLUMNS, ID_COLUMNS
from nodulekit.imaging.point import Point
from nodulekit.outputs import Outputs
from nodulekit.parallel.tasks import Workers, results_in_order
from nodulekit.progress import Progress, no_progress
from nodulekit.storage import relative, remove_stale

SECONDS_A_FILE = 0.02
COLUMNS = (*ID_COLUMNS[:2], "label", *FILE_COLUMNS, "paired_by")


@dataclass(frozen=True)
class DiscoverSummary:
    """`left_out_list` names the files and scans that are in no case; None if there are none.

    Of the cases that have a scan, `unconfirmed` have a guess for a patient id, and
    `without_patient` have none.
    """

    case_list: Path
    cases: int
    patients: int
    unpaired: int
    left_out: int
    left_out_list: Path | None
    unconfirmed: int
    without_patient: int


@dataclass(frozen=True)
class _Row:
    pairing: Pairing
    roi: FoundNodule | None = None
    mask: FoundNodule | None = None


def discover(
    folder: Path,
    out: Path,
    prefix: str | None = None,
    workers: Workers | None = None,
    progress: Progress = no_progress,
    overwrite: bool = False,
) -> DiscoverSummary:
    """Write the case list `out`. Ids count up from `prefix`, and come from no name or header."""
    folder, out = Path(folder).resolve(), Path(out).resolve()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the one that holds the scans and ROIs")
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out} must be a .csv file, such as cases.csv")
    reasons_file = out.with_name(f"{out.stem}-left-out.csv")
    outputs = Outputs([out, reasons_file], "discover", overwrite)
    places = places_to_examine(folder)
    by_place = results_in_order(
        examine, places, workers, None, progress, SECONDS_A_FILE, lambda *crash: [LeftOut(*crash)]
    )
    findings = [each for found in by_place for each in found]
    scans = [each for each in findings if isinstance(each, FoundScan)]
    index = ScanIndex(scans, folder)
    pairs = [(index.pair(each), each) for each in findings if isinstance(each, FoundNodule)]
    rows = list(_rows(pairs))

    used = {row.pairing.scan for row in rows}
    left_out = [each for each in findings if isinstance(each, LeftOut)]
    left_out += [LeftOut(scan.path, _unused(scan)) for scan in scans if scan not in used]
    left_out_list = reasons_file if left_out else None
    ids = list(_ids(rows, folder, prefix or _default_prefix(scans, pairs)))
    cells = [(*own, "", *_cells(row, out)) for own, row in zip(ids, rows, strict=True)]
    with outputs.writing(cells):
        remove_stale(reasons_file)
        if left_out:
            listed = [(relative(each.path, out.parent), each.reason) for each in left_out]
            write_rows(reasons_file, ("file", "reason"), listed)
        if rows:
            write_rows(out, COLUMNS, cells)
    if not rows:
        raise InputError(
            f"found {len(scans)} scans, but no point, box or outline; save each nodule's markup "
            "(.mrk.json) or segmentation beside its scan"
            + (f". {left_out_list.name} says what each file is." if left_out_list else "")
        )
    patients = len({patient for _, patient in ids} - {""})
    unpaired = sum(row.pairing.scan is None for row in rows)
    return DiscoverSummary(
        out,
        len(rows),
        patients,
        unpaired,
        len(left_out),
        left_out_list,
        unconfirmed=sum(patient.endswith(UNCONFIRMED) for _, patient in ids),
        without_patient=sum(not patient for _, patient in ids) - unpaired,
    )


def _rows(pairs: Sequence[tuple[Pairing, FoundNodule]]) -> Iterator[_Row]:
    """A mark and the one outline that it means are one nodule, and share a row."""
    by_scan = defaultdict(list)
    for pairing, nodule in pairs:
        by_scan[pairing.scan].append((pairing, nodule))
    for scan, own in sorted(by_scan.items(), key=lambda item: item[0] is None):
        rois = [nodule for _, nodule in own if nodule.mark and scan]
        masks = [nodule for _, nodule in own if not nodule.mark]
        meant = [(roi, mask) for roi in rois for mask in masks if _means(roi, mask)]
        counts = Counter(nodule for pair in meant for nodule in pair)
        roi_of = {mask: roi for roi, mask in meant if counts[roi] == counts[mask] == 1}
        for pairing, nodule in own:
            if not nodule.mark:
                yield _Row(pairing, roi_of.get(nodule), nodule)
            elif nodule not in roi_of.values():
                yield _Row(pairing, nodule)


def _means(roi: FoundNodule, mask: FoundNodule) -> bool:
    """A neighbour in a loose box does not hold the box's centre. A click may be off the centre."""
    return _holds(mask, roi) and (isinstance(roi.mark, Point) or _holds(roi, mask))


def _holds(one: FoundNodule, other: FoundNodule) -> bool:
    low, high = one.corners_mm.min(axis=0), one.corners_mm.max(axis=0)
    return bool(((low <= other.center_mm) & (other.center_mm <= high)).all())


def _ids(rows: Sequence[_Row], folder: Path, prefix: str) -> Iterator[tuple[str, str]]:
    """Case and patient. Where nothing tells the patient, it is left for the user to fill in."""
    scans = {row.pairing.scan for row in rows if row.pairing.scan}
    known = believed_ids({scan: scan.patient for scan in scans})
    guessed = guessed_patients({scan: scan.path.relative_to(folder) for scan in scans}, known)
    numbers: dict[object, int] = {}
    nodules = Counter[str]()
    for row in rows:
        stem, patient = f"{prefix}-unpaired", ""
        if scan := row.pairing.scan:
            person = known.get(scan) or guessed.get(scan, scan)
            stem = f"{prefix}-{numbers.setdefault(person, len(numbers) + 1):03d}"
            patient = stem if scan in known else stem + UNCONFIRMED if scan in guessed else ""
        nodules[stem] += 1
        yield f"{stem}-N{nodules[stem]}", patient


def _default_prefix(
    scans: Sequence[FoundScan], pairs: Sequence[tuple[Pairing, FoundNodule]]
) -> str:
    """Differs between folders, so that two annotators' first patients do not merge into one."""
    places = [grid_key(scan.size, scan.ijk_to_lps) for scan in scans]
    places += [tuple(nodule.center_mm.round(1).tolist()) for _, nodule in pairs]
    return "P" + hashlib.sha256(repr(sorted(places)).encode()).hexdigest()[:4].upper()


def _cells(row: _Row, out: Path) -> tuple[str, ...]:
    scan, mask = row.pairing.scan, row.mask
    image, roi, outline = (
        relative(each.path, out.parent) if each else "" for each in (scan, row.roi, mask)
    )
    series, segment = scan.series if scan else "", mask.segment if mask else ""
    return image, series, roi, outline, segment, row.pairing.reason


def _unused(scan: FoundScan) -> str:
    what = f"CT series {scan.series}" if scan.series else "a CT scan"
    return f"{what} with which no mark or outline was paired"
