"""Whether a nodule holds calcium, and whether that lies in a benign pattern.

The limits were chosen on LIDC-IDRI's ratings. Popcorn and laminated calcium are not named, as only
5 of 2,119 training ratings gave them.
"""

import numpy as np

from nodulekit.features.findings.sections import Sections, core_of
from nodulekit.features.planes import mean_over, ramp, spread

BLUR_MM = 0.7
# Contrast takes a nodule, or a vessel in it, to 300 HU and more. Calcium is seldom under 600.
DOUBTFUL_HU, CERTAIN_HU = 400.0, 550.0
# Over the diameter squared: what the lung takes from the peak of a small nodule.
DILUTION_HU_MM2 = 1500.0
EVEN_BONUS_HU = 100.0
# In radii of the nodule, and in shares of its volume.
ECCENTRIC, CENTRAL = 0.4, 0.26
SPECK_SHARE, NIDUS_SHARE = 0.01, 0.03
SPECK_MM2, NIDUS_MM2 = 4.5, 7.0
# The share of the nodule's tissue that is calcified, from "in part" to "throughout".
TISSUE_HU, CALCIUM_HU, PARTLY, THROUGHOUT = -100.0, 250.0, 0.45, 0.65
LEAST_BENIGN, LEAST_WITH_RIM_MM = 0.25, 6.0


def calcification(nodule: Sections) -> tuple[str, float]:
    """The pattern, and from 0 to 1 how clearly it is a benign one: diffuse or central."""
    mask, hu = nodule.mask, nodule.blurred(nodule.hu, BLUR_MM)
    peak_hu = hu[mask].max()
    dilution_hu = DILUTION_HU_MM2 / max(nodule.axial_diameter_mm, 3) ** 2
    if peak_hu + max(dilution_hu, EVEN_BONUS_HU) <= DOUBTFUL_HU:
        return "none", 0.0
    lung = (hu < -600) & (nodule.inside == 0)
    noise_hu = 1.5 * np.abs(nodule.hu - hu)[lung].mean() if lung.any() else 0.0
    # Noise cannot raise a mean, so an evenly dense nodule need not reach as high.
    even_hu = mean_over(core_of(mask, nodule.inside), nodule.areas_mm2)(hu) + EVEN_BONUS_HU
    certainty = ramp(max(peak_hu - noise_hu + dilution_hu, even_hu), DOUBTFUL_HU, CERTAIN_HU)
    if not certainty:
        return "none", 0.0

    calcium = mask * ramp(hu, 0.4 * peak_hu, 0.6 * peak_hu)
    share = calcium.sum() / mask.sum()
    (centre, covariance), (middle, scatter) = (
        spread(each, nodule.spacing_mm) for each in (mask, calcium)
    )
    per_radius, offset = np.linalg.inv(5 * covariance[:2, :2]), middle - centre
    # Within a slice, nothing tells how high the calcium lies.
    height = max(abs(offset[2]) - nodule.spacing_mm[2] / 4, 0) ** 2 / (5 * covariance[2, 2])
    # Specks on opposite sides have their middle at the centre, but lie too far apart for one ball.
    too_far = max(np.trace(per_radius @ scatter[:2, :2]) - 0.6 * share ** (2 / 3), 0)
    eccentricity = np.sqrt(offset[:2] @ per_radius @ offset[:2] + height + too_far)
    is_central = ramp(eccentricity, ECCENTRIC, CENTRAL) * ramp(share, SPECK_SHARE, NIDUS_SHARE)
    may_have_rim = nodule.axial_diameter_mm >= LEAST_WITH_RIM_MM
    if may_have_rim:
        area_mm2 = calcium.sum(axis=(1, 2)).max() * nodule.spacing_mm[:2].prod()
        is_central *= ramp(area_mm2, SPECK_MM2, NIDUS_MM2)
    calcified_share = (hu[mask] > CALCIUM_HU).sum() / max((hu[mask] > TISSUE_HU).sum(), 1)
    is_diffuse = ramp(calcified_share, PARTLY, THROUGHOUT) * ramp(share, 0.1, 0.2)
    if benign := float(ramp(certainty * max(is_central, is_diffuse), LEAST_BENIGN, 1)):
        return "central" if may_have_rim and calcified_share < PARTLY else "diffuse", benign
    return "eccentric" if eccentricity > CENTRAL and certainty == 1 else "indeterminate", 0.0
