"""A ball at the edge of the field of view, and PyRadiomics' own values from its files."""

import json

import numpy as np
from radiomics.featureextractor import RadiomicsFeatureExtractor

from nodulekit.imaging.volume import Volume
from Testing.cohort.small_cohort import ball, ball_scan, write_cohort
from Testing.imaging.files import write_any_image

FEW = {"firstorder": ["Mean", "Variance"], "glcm": ["Contrast"]}
NORMALIZED = {"setting": {"normalize": True, "normalizeScale": 100}, "featureClass": FEW}


def padded_scan(value=-3024):
    array = ball_scan(3).array
    array[:, :, :6] = value
    return Volume(array, ball(3).ijk_to_lps)


def write_padded(folder, parameters=NORMALIZED):
    """The paths of the case list and the parameter file, beside scan0.nrrd and mask0.nrrd."""
    cases = write_cohort(folder, "a")
    write_any_image(padded_scan(), folder / "scan0.nrrd")
    (folder / "params.json").write_text(json.dumps(parameters))
    return cases, folder / "params.json"


def by_pyradiomics(folder, scan="scan0.nrrd", mask="mask0.nrrd", **mode):
    extractor = RadiomicsFeatureExtractor(str(folder / "params.json"))
    found = extractor.execute(str(folder / scan), str(folder / mask), **mode)
    values = {name: value for name, value in found.items() if "diagnostics" not in name}
    return values if mode else {name: float(np.real(value)) for name, value in values.items()}
