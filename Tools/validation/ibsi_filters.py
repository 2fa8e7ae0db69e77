"""Our LoG and wavelet images beside the reference response maps of IBSI 2.

The folders are copies of github.com/theibsi/data_sets and theibsi/ibsi_2_reference_data.

    python -m Tools.validation.ibsi_filters DATA_SETS REFERENCE_DATA
"""

import sys
from pathlib import Path

import numpy as np

from nodulekit.features.standard.filters.laplacian import laplacian_of_gaussian
from nodulekit.features.standard.filters.wavelet import band_names, wavelet_bands
from nodulekit.imaging.files.images import read_image
from nodulekit.imaging.volume import Volume


def whole(image):
    return np.zeros(3, int), image.size


def log(image, sigma_mm, mirrored=0):
    """Without PyRadiomics' factor, the square of sigma in voxels. IBSI may mirror the edges."""
    padded = Volume.axial(np.pad(image.array, mirrored, "symmetric"), image.spacing_mm)
    box = tuple(end + mirrored for end in whole(image))
    return laplacian_of_gaussian(padded, box, sigma_mm) / (sigma_mm / image.spacing_mm[0]) ** 2


def band(image, wavelet, name):
    bands = wavelet_bands(image, whole(image), wavelet, [2, 1, 0], 0, 1)
    return bands[band_names(3, 1).index(f"wavelet-{name}")]


TESTS = (
    ("2_a", "impulse", "LoG of 3 mm / sigma^2", lambda image: log(image, 3)),
    ("2_b", "checkerboard", "LoG of 5 mm / sigma^2", lambda image: log(image, 5)),
    ("2_b", "checkerboard", "the same with mirrored edges", lambda image: log(image, 5, 32)),
    ("5_a_1", "impulse", "db2 LHL", lambda image: band(image, "db2", "LHL")),
    ("6_a_1", "sphere", "coif1 HHL", lambda image: band(image, "coif1", "HHL")),
)

if __name__ == "__main__":
    phantoms, maps = map(Path, sys.argv[1:])
    print("The largest difference, as a share of the reference's range. IBSI allows 1%.")
    for test, phantom, what, respond in TESTS:
        file = phantoms / f"ibsi_2_digital_phantom/nifti/{phantom}/image/{phantom}.nii.gz"
        reference = read_image(maps / f"reference_response_maps/{test}-ValidCRM.nii").array
        worst = np.abs(respond(read_image(file)) - reference).max() / np.ptp(reference)
        print(f"  {test:<6} {what:<30} {worst:.3%}")
