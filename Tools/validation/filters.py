"""Our filtered features beside PyRadiomics' own, which reads the same files for itself.

    python -m Tools.validation.filters CACHE [--whole] [--every N] [PARAMETER_FILE...]

Without a file, it takes every filter after B-spline resampling to 1 mm. It compares the LIDC crops,
or with --whole the nodules on whole scans. PyRadiomics' answers are kept in CACHE.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

from nodulekit.cohort.case_batches import Failure, run_cases
from nodulekit.cohort.cases import Case, read_cases
from nodulekit.features.engine import OwnEngine
from nodulekit.features.parameters.recipe import parameters_for
from nodulekit.features.settings import FILTERS, FeatureSettings
from nodulekit.imaging.files.images import to_itk
from nodulekit.imaging.outline import Outline
from nodulekit.parallel.tasks import Workers
from nodulekit.reference.pyradiomics_calls import quiet
from nodulekit.reference.pyradiomics_comparison import Comparison, combined, compare_values
from nodulekit.segmentation.segment import segment
from nodulekit.segmentation.settings import SegmenterSettings
from nodulekit.workflows.engines import read_parameter_file

EVERY_FILTER = FeatureSettings(interpolator="bspline", range_hu=None, filters=FILTERS)


def compared(loaded, shared):
    parameters, file, cache = shared
    case, scan, outline = loaded.case, loaded.scan, loaded.region
    if not isinstance(outline, Outline):
        outline = segment(scan, outline, SegmenterSettings("otsu")).outline
    if 2 in scan.size:
        # There ITK's B-spline reads stray memory, and PyRadiomics' values change from run to run.
        setting = parameters["setting"] | {"interpolator": "sitkLanczosWindowedSinc"}
        parameters, file = parameters | {"setting": setting}, None
    ours = OwnEngine(parameters).volume_features(scan, outline, EVERY_FILTER).values
    kept = cache / f"{case.case_id}.json"
    if not kept.exists():
        kept.write_text(json.dumps(theirs(case, scan, outline, file or parameters)))
    other = json.loads(kept.read_text())
    assert list(other) == [name for name in ours if name in other], "the columns differ"
    rows = list(ours.values()), [other.get(name, np.nan) for name in ours]
    return combined([compare_values(list(ours), *rows, case.case_id), Comparison(nodules=1)])


def theirs(case, scan, outline, parameters):
    if Path(case.image).is_dir():
        image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(case.image)))
    else:
        image = sitk.ReadImage(case.image)
    mask = to_itk(outline.on_grid_of(scan))
    mask.CopyInformation(image)
    with quiet():
        values = RadiomicsFeatureExtractor(parameters, additionalInfo=False).execute(image, mask)
    return {name: float(np.real(value)) for name, value in values.items()}


def whole_scans(data):
    [scan] = (data / "chests").glob("QIN-LSC-0014.*")
    [tumour] = (data / "chests").glob("QIN-LSC-0014_tumour.*")
    return [*read_cases(data / "dicom" / "cases.csv"), Case("QIN-LSC-0014", scan, mask=tumour)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("cache", type=Path)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--every", type=int, default=1)
    options, data = parser.parse_intermixed_args(), Path(os.environ["NODULEKIT_TEST_DATA"])
    cases = whole_scans(data) if options.whole else read_cases(data / "lidc/cases_with_masks.csv")
    for file in options.files or [None]:
        parameters = read_parameter_file(file) if file else parameters_for(EVERY_FILTER)
        name = file.name if file else "every filter"
        cache = options.cache / ("whole" if options.whole else "crops") / name
        cache.mkdir(parents=True, exist_ok=True)
        shared = parameters, file and str(file), cache
        results = [r for _, r in run_cases(compared, cases[:: options.every], Workers(1), shared)]
        comparison = combined(each for each in results if not isinstance(each, Failure))
        failures = [f"{each.case_id}: {each.cause}" for each in results if type(each) is Failure]
        print(name, *comparison.lines(), *failures, sep="\n", flush=True)
