"""Are two crops with one nodule_id compared when they show one nodule, and only then?

python -m Tools.validation.crops [--part development]

NODULEKIT_TEST_DATA names the data. The limits were chosen on the development part, and raised once
after a run on the held-out part with another seed.
"""

import argparse
import datetime
import itertools
from collections import defaultdict
from types import SimpleNamespace

import numpy as np

from nodulekit.imaging.files.images import read_image
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.simulation import SimulatedProtocol
from nodulekit.phantoms.later import Visit, later_scan
from nodulekit.screening.patient import Exam, Finding
from nodulekit.screening.ties import false_ties
from nodulekit.segmentation.regions import center_and_radius_mm
from Testing.held_out import is_held_out
from Tools.validation.follow_up_pairs import CHESTS, DATA, KERNELS, rows

MOST_NODULES_A_PATIENT = 5


def exam_of(scan, outline, year):
    finding = Finding(SimpleNamespace(outline=outline), "N1")
    return Exam(scan, datetime.date(year, 1, 1), findings=[finding])


def two_years(case_id, random):
    """The real crop, and the same after another position, breath and protocol, and some growth."""
    scan, mask = (read_image(DATA / f"lidc/{kind}/{case_id}.nii.gz") for kind in ("image", "mask"))
    outline, ratio = Outline(mask.array, mask.ijk_to_lps).tight(), random.choice([1, 1, 1.5, 2.5])
    kernel = KERNELS[random.choice(list(KERNELS))]
    visit = Visit(
        shift_mm=tuple(random.uniform(-1, 1, 3) * (40, 200, 1000)),
        turn_degrees=tuple(random.uniform(-1, 1, 3) * (5, 5, 10)),
        breath_mm=random.uniform(-0.08, 0.08) * np.ptp(scan.corners_mm()[:, 2]),
        ripple_mm=0.7,
        protocol=SimulatedProtocol(random.choice([0, 0, 2.5]), random.uniform(0.6, 0.95), **kernel),
    )
    changed = [(outline, ratio)] * int(ratio != 1)
    later = later_scan(scan, visit, changed=changed, seed=random.integers(2**31))
    center_mm, moved = center_and_radius_mm(outline)[0], outline.ijk_to_lps.copy()
    moved[:3, 3] += later.place_of(center_mm) - center_mm
    return exam_of(scan, outline, 2024), exam_of(later.scan, Outline(outline.array, moved), 2025)


def is_compared(earlier, later):
    return not any(false_ties([earlier, later]))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--part", choices=CHESTS, default="held-out")
    is_wanted, of_patient = parser.parse_args().part == "held-out", defaultdict(list)
    for row in rows("lidc/cases.csv"):
        if is_held_out(row["patient_id"]) == is_wanted:
            of_patient[row["patient_id"]].append(row["case_id"])
    random, same, different = np.random.default_rng(2), [], []
    for case_ids in of_patient.values():
        nodules = [two_years(each, random) for each in case_ids[:MOST_NODULES_A_PATIENT]]
        same += itertools.starmap(is_compared, nodules)
        different += (is_compared(a[0], b[1]) for a, b in itertools.permutations(nodules, 2))
    print(f"one nodule, and compared: {sum(same)} of {len(same)}")
    print(f"two nodules of one patient, and compared: {sum(different)} of {len(different)}")


if __name__ == "__main__":
    main()
