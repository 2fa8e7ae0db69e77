"""The figures of Docs/segmentation.md on checks: false alarms, and simulated faults caught.

python -m Tools.validation.mask_checks
"""

import os
import time
from collections import Counter
from pathlib import Path

import numpy as np

from nodulekit.cohort.case_batches import load_cases
from nodulekit.cohort.cases import read_cases
from nodulekit.features.findings.findings import find
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.files.images import read_image
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.volume import Volume
from nodulekit.models.model import Model
from nodulekit.segmentation.faults import Fault
from nodulekit.segmentation.given import checked
from nodulekit.segmentation.measurements import measure
from nodulekit.segmentation.scan_checks import scan_faults
from nodulekit.segmentation.segment import segment
from Testing.segmentation import spoilt

WINDOWS = [(-1350, 150), (-1200, 600), (-1000, 400), (-160, 240), (-450, 1050), (-900, 3000)]
MARKS = {
    "a voxel 3 mm away": (3, (0, 0)),
    "a voxel 8 mm away": (8, (0, 0)),
    "a stroke 3 mm away": (3, (10, 2)),
    "a stroke from the nodule": (0, (12, 2)),
}


def loaded(path):
    return [each for _, each in load_cases(read_cases(path))]


def readers(data, cases):
    for each in cases:
        bits = read_image(next((data / "lidc" / "readers").glob(f"{each.case.case_id}.*"))).array
        for mask in (bits >> bit & 1 for bit in range(8)):
            if mask.any():
                yield each.scan, Outline(mask, each.scan.ijk_to_lps).tight()


def false_alarms(name, pairs):
    flags, flagged, changed, start = Counter(), 0, 0, time.process_time()
    for scan, outline in pairs:
        found, faults = checked(scan, outline)
        own = [*found.review, *(f.word for f in faults + scan_faults(scan, found.outline))]
        flags.update(own)
        flagged += bool(own)
        changed += found.outline.array.sum() != outline.array.sum()
    each_ms = 1000 * (time.process_time() - start) / len(pairs)
    print(f"{name}: {flagged} of {len(pairs)} flagged, {changed} changed, {each_ms:.1f} ms each")
    print("   ", dict(flags))


def share(name, outcomes):
    print(f"{name}: {sum(outcomes)} of {len(outcomes)}, {np.mean(outcomes or [np.nan]):.0%}")


def is_high(scan, outline):
    values, model = find(scan, outline)[1], Model.load()
    table = FeatureTable({"case_id": ["a"]}, tuple(values), np.array([list(values.values())]))
    return model.score(table).scores[0] >= model.classifier.threshold


def is_misplaced(scan, outline):
    return Fault.MISPLACED in checked(scan, outline)[1]


def marks(pairs):
    for name, mark in MARKS.items():
        told, right = [], []
        for scan, outline in pairs:
            marked, true_mm = spoilt.with_mark(scan, outline, *mark), measure(scan, outline)
            if measure(scan, marked).long_axis_mm > true_mm.long_axis_mm + 1:
                found, faults = checked(scan, marked)
                told.append(bool(found.review or faults))
                right.append(measure(scan, found.outline).long_axis_mm <= true_mm.long_axis_mm + 1)
        share(f"{name}, flagged", told)
        share(f"{name}, long axis within 1 mm", right)


def misplaced(data, pairs):
    for part in (0.25, 0.5, 1):
        moved = [(s, spoilt.shifted(s, o, [round(part * o.size[0]), 0, 0])) for s, o in pairs]
        inside = [(s, o) for s, o in moved if o.offset_in(s)[0] + o.size[0] <= s.size[0]]
        share(f"shifted by {part} of its width", [is_misplaced(*each) for each in inside])
    random, outcomes = np.random.default_rng(1), []
    for path in sorted((data / "chests").glob("LIDC*")):
        [chest] = read_scan(path).runs
        chest = Volume(chest.array, chest.ijk_to_lps)
        for _, outline in pairs:
            at = (chest.size * random.uniform([0.2, 0.3, 0.2], [0.75, 0.7, 0.6])).astype(int)
            outcomes.append(is_misplaced(chest, Outline(outline.array, chest.matrix_from(at))))
    share("anywhere in another chest", outcomes)


def spoilt_scans(pairs):
    highs = [is_high(*each) for each in pairs]
    kinds = {f"cut to {kept}": [spoilt.cut(*p, kept) for p in pairs] for kept in (0.25, 0.5, 0.75)}
    kinds["cut to 0.5 along x"] = [spoilt.cut(*each, 0.5, axis=0) for each in pairs]
    kinds["half outside the field of view"] = [spoilt.padded(*each) for each in pairs]
    kinds |= {f"window {w}": [(spoilt.windowed(s, *w), o) for s, o in pairs] for w in WINDOWS}
    for name, changed in kinds.items():
        caught = [bool(scan_faults(*each)) or is_misplaced(*each) for each in changed]
        flips = [is_high(*each) != high for each, high in zip(changed, highs, strict=True)]
        share(name, caught)
        share("    of those whose prediction flips", np.array(caught)[flips].tolist())


def main(data):
    cases = loaded(data / "lidc" / "cases_with_masks.csv")
    pairs = [(each.scan, each.region) for each in cases]
    false_alarms("consensus outlines", pairs)
    false_alarms("single readers", list(readers(data, cases)))
    false_alarms("cubes", [(each.scan, each.region) for each in loaded(data / "cubes/cases.csv")])
    series = loaded(data / "dicom" / "cases.csv")
    false_alarms(
        "series", [(each.scan, segment(each.scan, each.region).outline) for each in series]
    )
    marks(pairs)
    share("two nodules", [Fault.SEVERAL in checked(*spoilt.doubled(*each))[1] for each in pairs])
    share("touching", [bool(checked(*spoilt.touching(*each))[0].review) for each in pairs])
    misplaced(data, pairs)
    spoilt_scans(pairs)


if __name__ == "__main__":
    main(Path(os.environ["NODULEKIT_TEST_DATA"]))
