"""How well are nodules found again, and their growth judged, on real chests made into later scans?

python -m Tools.validation.follow_up [--part development] [--pairs 12] [--first-seed 100]

NODULEKIT_TEST_DATA names the data. Every limit was chosen on the development part.
"""

import argparse
import datetime
import itertools
import resource
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd

from nodulekit.imaging.box import Box
from nodulekit.screening.growth import GROWING, Sighting, growth
from nodulekit.screening.matching import find_again
from nodulekit.screening.registration import DifferentChestsError, register
from nodulekit.screening.sampling import covers
from nodulekit.segmentation.measurements import measure
from nodulekit.segmentation.regions import center_and_radius_mm
from nodulekit.segmentation.segment import segment, touches_scan_edge
from nodulekit.segmentation.settings import SegmenterSettings
from Tools.validation.follow_up_pairs import CHESTS, chest_of, make_pair

WITHIN_MM = 3.0


def sighting(pair, which, found):
    """Of a nodule without its features, which growth does not read and which take longest."""
    scan, outline = pair.scans[which], found.outline
    nodule = SimpleNamespace(
        outline=outline,
        measurements=measure(scan, outline),
        spacing_mm=tuple(scan.spacing_mm),
        touches_scan_edge=touches_scan_edge(scan, outline),
    )
    date = datetime.date(2024, 1, 1) + datetime.timedelta(which * pair.days)
    return Sighting.of(nodule, scan, date, pair.acquisitions[which])


def follow(pair, registration, planted, segmenter):
    """A box marks the nodule on the earlier scan, or an added one on the later."""
    own = int(planted.fate == "added")
    other, place_mm = 1 - own, planted.places_mm[1 - own]
    if not covers(pair.scans[own], planted.places_mm[own]):
        return None
    box = Box(planted.places_mm[own], 1.1 * planted.extents_mm[own])
    marked = segment(pair.scans[own], box, segmenter, confirmed=True)
    started = time.process_time()
    match = find_again(registration.reversed() if own else registration, marked.outline, segmenter)
    reach_mm = np.outer((-1, 1), (0, 0, max(planted.diameters_mm) / 2))
    row = {
        "fate": planted.fate,
        "site": planted.site,
        "size_mm": planted.diameters_mm[own],
        "slice_mm": pair.scans[1].spacing_mm[2],
        "seconds": time.process_time() - started,
        "covered": covers(pair.scans[other], place_mm + reach_mm).mean(),
        "outside": match.is_outside,
        "found": match.mark is not None,
        "note": match.note,
        "doubtful": match.mark is not None and bool(match.note),
        "expected_mm": np.linalg.norm(match.expected_mm - place_mm),
    }
    if match.mark is None:
        return row
    found = segment(pair.scans[other], match.mark, segmenter)
    row["off_mm"] = np.linalg.norm(center_and_radius_mm(found.outline)[0] - place_mm)
    row["wrong"] = row["off_mm"] > max(WITHIN_MM, planted.diameters_mm[other] / 2)
    if all(planted.diameters_mm) and not row["doubtful"]:
        grown = growth(sighting(pair, 0, marked), sighting(pair, 1, found))
        row |= {"change": grown.change, "judged_by": grown.judged_by}
        if planted.fate == "grown":
            row["true_ratio"] = np.divide(*planted.diameters_mm[::-1]) ** 3
            true_days = pair.days / np.log2(row["true_ratio"])
            low, high = grown.doubling_time_interval_days or (np.inf, np.inf)
            row["time_error"] = abs((grown.doubling_time_days or np.inf) / true_days - 1)
            row["in_interval"] = low <= true_days <= high
    return row


def share(flags):
    return f"{flags.sum():.0f} of {len(flags)} ({flags.mean():.1%})"


def report(table):
    print("beyond the scan, and said to be:", share(table[table.covered == 0].outside))
    table = table[table.covered == 1]
    is_gone = table.fate.isin(["removed", "added"])
    there, gone = table[~is_gone], table[is_gone]
    print(
        "expected place, median and 98th centile:", table.expected_mm.quantile([0.5, 0.98]).values
    )
    print("matched within 3 mm:", share(there.off_mm <= WITHIN_MM))
    print("  doubtful:", share(there.doubtful), " not found:", share(~there.found))
    is_wrong = table.found & (is_gone | table.wrong.eq(True))
    print("wrong structure, as a sure match:", share(is_wrong & ~table.doubtful))
    print("wrong structure, as a doubtful match:", share(is_wrong & table.doubtful))
    print("gone or not yet there, but matched:", share(gone.found))
    sure = there[there.found & ~there.doubtful]
    print("unchanged called growing:", share(sure[sure.fate == "unchanged"].change == GROWING))
    grown = sure[sure.fate == "grown"]
    for ratios, rows in grown.groupby(pd.cut(grown.true_ratio, [1, 1.5, 2, 99]), observed=True):
        print(f"true volume ratio {ratios}, called growing:", share(rows.change == GROWING))
    by_size = grown.groupby(pd.cut(grown.size_mm, [0, 6, 10, 99]), observed=True)
    for sizes, rows in (("all", grown), *by_size):
        print(f"-- {sizes} mm: doubling time's median error {rows.time_error.median():.1%}")
        print("true time within the range:", share(rows.in_interval.eq(True)))
    print(f"a nodule: {table.seconds.mean():.2f} s")


def refused(first, second):
    try:
        register(first, second)
    except DifferentChestsError:
        return True
    return False


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--part", choices=CHESTS, default="held-out")
    parser.add_argument("--pairs", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=100, help="faults were studied on 0-11")
    parser.add_argument("--weights")
    parser.add_argument("--out", help="a CSV file for the row of each nodule")
    given = parser.parse_args()
    segmenter = SegmenterSettings.with_weights(given.weights) if given.weights else None
    rows, seconds, likeness = [], [], []
    for seed in range(given.first_seed, given.first_seed + given.pairs):
        pair, started = make_pair(given.part, seed), time.process_time()
        registration = register(*pair.scans)
        seconds.append(time.process_time() - started)
        likeness.append(registration.likeness)
        for number, planted in enumerate(pair.nodules):
            if row := follow(pair, registration, planted, segmenter):
                rows.append({"pair": seed, "nodule": number} | row)
        if given.out:
            pd.DataFrame(rows).to_csv(given.out, index=False)
    report(pd.DataFrame(rows))
    print(f"registration: {np.median(seconds):.1f} s, at most {max(seconds):.1f} s")
    print(f"likeness: {min(likeness):.2f} to {max(likeness):.2f}")
    print(f"memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB in all")
    strangers = itertools.combinations(map(chest_of, CHESTS[given.part]), 2)
    print("other people refused:", share(np.array([refused(*two) for two in strangers])))


if __name__ == "__main__":
    main()
