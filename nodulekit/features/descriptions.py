"""What each feature measures, in words for a physician."""

import functools
import re
from dataclasses import dataclass
from typing import Any

from nodulekit.features.anchored_names import ANCHORED_FEATURES
from nodulekit.features.names import feature_class


@dataclass(frozen=True)
class Description:
    theme: str
    label: str
    unit: str = ""

    def shown(self, value: float) -> str:
        if self.unit == "%":
            return f"{value:.0%}"
        if self.unit == "of 5":
            return f"{value:.1f} of 5"
        number = f"{value:,.0f}" if abs(value) >= 100 or self.unit == "HU" else f"{value:.3g}"
        return f"{number} {self.unit}".strip()


_SHORT_FORMS = {
    "Id": "inverse difference",
    "Idm": "inverse difference moment",
    "Idmn": "normalized inverse difference moment",
    "Idn": "normalized inverse difference",
    "Imc1": "first informational correlation",
    "Imc2": "second informational correlation",
    "MCC": "maximal correlation coefficient",
    "10Percentile": "10th percentile",
    "90Percentile": "90th percentile",
}
_IN_HU = re.compile(r"\d+Percentile|M(ax|in)imum|Mean|Median|.*Range|.*Deviation|RootMeanSquared")


def is_in_hu(extraction: dict[str, Any] | None) -> bool:
    """Whether these stored settings leave the densities in HU, and do not normalize them."""
    parameters = (extraction or {}).get("parameters") or {}
    return not (parameters.get("setting") or {}).get("normalize")


@functools.cache
def describe_feature(name: str, in_hu: bool = True) -> Description:
    """Any other column is its own theme, under its own name."""
    if name == "long_axis_mm":
        return Description("Size", "the long axis", "mm")
    kind = feature_class(name)
    if kind is None:
        return Description(*ANCHORED_FEATURES.get(name, (name, "its value")))
    image, _, feature = name.split("_")
    words = _SHORT_FORMS.get(feature) or " ".join(re.findall(r"\dD|[A-Z][a-z]*", feature)).lower()
    words = re.sub(r"(\d)d", r"\1D", words)
    after_filter = "" if image == "original" else f" after the {image} filter"
    if kind.startswith("shape"):
        units = {"Length": "mm", "Diameter": "mm", "Volume$": "mm³", "SurfaceArea": "mm²"}
        unit = next((unit for form, unit in units.items() if re.search(form, feature)), "")
        return Description("Size" if unit else "Shape", f"the {words}", unit)
    if kind == "firstorder":
        unit = "HU" if in_hu and _IN_HU.fullmatch(feature) and not after_filter else ""
        # The other filters take the density away, and leave its changes from voxel to voxel.
        if re.fullmatch(r"log-.*|lbp-.*|gradient|wavelet.*H.*", image):
            return Description("Texture", f"the {words}{after_filter}")
        return Description("Density", f"the {words} of the densities{after_filter}", unit)
    return Description("Texture", f"the {kind.upper()} {words}{after_filter}")
