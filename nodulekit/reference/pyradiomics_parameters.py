"""A user's PyRadiomics parameter file: whether it can be run, and which columns it gives."""

import functools
import json
from typing import Any

import numpy as np
import SimpleITK as sitk

from nodulekit.errors import InputError
from nodulekit.imaging.files.images import to_itk
from nodulekit.imaging.volume import Volume
from nodulekit.reference.pyradiomics_calls import execute, quiet, radiomics, require_pyradiomics

# These would refuse the trial image or make it large, and none of them adds or drops a column.
_SETTINGS_FOR_REAL_SCANS = ("resampledPixelSpacing", "resegmentRange", "minimumROISize", "preCrop")
_NEEDS = {
    "LoG": "a list of sigma values in mm",
    "LBP2D": "the scikit-image package",
    "LBP3D": "the trimesh package, and a SciPy older than 1.17",
}


def columns_of(
    parameters: dict[str, Any], name: object = "the stored parameters"
) -> tuple[str, ...]:
    """The features that the content of a parameter file asks for, whatever the nodule."""
    require_pyradiomics()
    try:
        with quiet():
            return _tried(json.dumps(parameters, allow_nan=False))
    except Exception as error:  # The schema, its rules and the filters each raise their own.
        cause = " ".join(str(getattr(error, "msg", None) or error).split()).rstrip(".")
        raise InputError(
            f"PyRadiomics cannot use {name}: {cause}. Correct that setting."
        ) from error


@functools.lru_cache(maxsize=4)
def _tried(parameters_json: str) -> tuple[str, ...]:
    """The columns of a trial run: PyRadiomics leaves out what it cannot compute, and only logs."""
    from pykwalify.core import Core

    trial, (schema, rules) = json.loads(parameters_json), radiomics().getParameterValidationFiles()
    Core(source_data=trial, schema_files=[schema], extensions=[rules]).validate()
    setting = trial.setdefault("setting", {})
    spacing = setting.get("resampledPixelSpacing")
    if spacing and len(spacing) != 3:
        raise ValueError("resampledPixelSpacing needs three numbers; 0 keeps an axis as it is")
    for unsuited in _SETTINGS_FOR_REAL_SCANS:
        setting.pop(unsuited, None)
    images = _trial_images()
    for image_type, own in trial.get("imageType", {}).items():
        filtered = getattr(radiomics("imageoperations"), f"get{image_type}Image")
        if next(filtered(*images, **setting | (own or {})), None) is None:
            raise ValueError(f"{image_type} needs {_NEEDS.get(image_type, 'other settings')}")
    # Only a mask of one slice has these, and then they come as further columns.
    trial.get("featureClass", {}).pop("shape2D", None)
    return tuple(execute(images, trial))


def _trial_images() -> tuple[sitk.Image, sitk.Image]:
    """A few voxels, so wide that the widest LoG filter fits."""
    values = np.arange(6**3, dtype=np.int16).reshape(6, 6, 6) % 7
    mask = np.pad(np.ones((4, 4, 4), bool), 1)
    return to_itk(Volume.axial(values, 100.0)), to_itk(Volume.axial(mask, 100.0))
