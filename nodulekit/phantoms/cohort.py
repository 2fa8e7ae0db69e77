"""A labelled cohort of phantoms, as scans and a case list."""

from pathlib import Path

import numpy as np

from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.features.table import LABELS
from nodulekit.imaging.files.images import write_image
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import KINDS, PhantomSettings
from nodulekit.settings import DEFAULT_SEED

EARLY_BELOW_MM = 10.0


def cohort_settings(
    count: int, seed: int = DEFAULT_SEED, scanners: str = "ABC"
) -> list[tuple[PhantomSettings, str]]:
    """Phantoms with their labels. Malignant ones tend to be larger and more irregular.

    The `scanners` take turns.
    """
    random, cohort = np.random.default_rng(seed), []
    for index in range(count):
        malignant = index % 2
        diameter = random.lognormal(np.log(13.5 if malignant else 8.5), 0.3)
        settings = PhantomSettings(
            kind=KINDS[index // 2 % len(KINDS)],
            diameter_mm=float(np.clip(diameter, 5, 26)),
            irregularity=random.uniform(0.6, 1) if malignant else random.uniform(0, 0.35),
            calcified=not malignant and index // 2 % len(KINDS) != 1 and random.random() < 0.3,
            contrast=random.random() < 0.5,
            scanner=scanners[index % len(scanners)],
            seed=int(random.integers(2**31)),
        )
        cohort.append((settings, LABELS[malignant]))
    return cohort


def cohort_files(folder: Path, count: int, seed: int = DEFAULT_SEED) -> list[Path]:
    """The case list, and then the scans."""
    names = (f"synthetic-{seed}-{number:03d}.nrrd" for number in range(1, count + 1))
    return [folder / "cases.csv", *(folder / "scans" / name for name in names)]


def write_cohort(folder: Path, count: int, seed: int = DEFAULT_SEED, scanners: str = "ABC") -> Path:
    """Write `count` scans, each of its own patient, and return the path of their case list."""
    rows, (case_list, *scans) = [], cohort_files(folder, count, seed)
    for scan, (settings, label) in zip(scans, cohort_settings(count, seed, scanners), strict=True):
        phantom, name = make_phantom(settings), scan.stem
        write_image(phantom.scan, scan)
        row: dict[str, str | float] = {
            "case_id": name,
            "patient_id": name,
            "image": f"scans/{name}.nrrd",
        }
        for prefix, vector in (("center", phantom.box.center_mm), ("size", phantom.box.size_mm)):
            row |= {f"{prefix}_{a}": round(float(v), 2) for a, v in zip("lps", vector, strict=True)}
        stage = "early" if settings.diameter_mm < EARLY_BELOW_MM else "later"
        row |= {"label": label, "stage": stage, **phantom.acquisition}
        row |= _invented_facts(label == LABELS[1], settings.seed)
        rows.append(row | {"phantom_kind": settings.kind, "synthetic": "yes"})
    write_rows(case_list, list(rows[0]), [list(row.values()) for row in rows])
    return case_list


def _invented_facts(is_malignant: bool, seed: int) -> dict[str, str | float]:
    """Patients with a malignant nodule tend to be older, and to smoke."""
    random = np.random.default_rng(seed)
    smoking_shares = (0.15, 0.35, 0.5) if is_malignant else (0.45, 0.35, 0.2)
    return {
        "age": round(random.normal(67 if is_malignant else 60, 7)),
        "sex": str(random.choice(["female", "male"])),
        "smoking": str(random.choice(["never", "former", "current"], p=smoking_shares)),
    }
