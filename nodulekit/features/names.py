"""The names of the feature columns, which are PyRadiomics' own and come in its order."""

import functools
import itertools
import re

from nodulekit.features.anchored_names import ANCHORED_FEATURES, STEADY_FEATURES


def column(feature_class: str, feature: str) -> str:
    return f"original_{feature_class}_{feature}"


def _columns(feature_class: str, features: str) -> tuple[str, ...]:
    return tuple(column(feature_class, feature) for feature in features.split())


SHAPE_FEATURES = _columns(
    "shape",
    """Elongation Flatness LeastAxisLength MajorAxisLength Maximum2DDiameterColumn
    Maximum2DDiameterRow Maximum2DDiameterSlice Maximum3DDiameter MeshVolume MinorAxisLength
    Sphericity SurfaceArea SurfaceVolumeRatio VoxelVolume""",
)
FIRST_ORDER_FEATURES = _columns(
    "firstorder",
    """10Percentile 90Percentile Energy Entropy InterquartileRange Kurtosis Maximum
    MeanAbsoluteDeviation Mean Median Minimum Range RobustMeanAbsoluteDeviation RootMeanSquared
    Skewness TotalEnergy Uniformity Variance""",
)
GLCM_FEATURES = _columns(
    "glcm",
    """Autocorrelation ClusterProminence ClusterShade ClusterTendency Contrast Correlation
    DifferenceAverage DifferenceEntropy DifferenceVariance Id Idm Idmn Idn Imc1 Imc2
    InverseVariance JointAverage JointEnergy JointEntropy MCC MaximumProbability SumAverage
    SumEntropy SumSquares""",
)
GLDM_FEATURES = _columns(
    "gldm",
    """DependenceEntropy DependenceNonUniformity DependenceNonUniformityNormalized
    DependenceVariance GrayLevelNonUniformity GrayLevelVariance HighGrayLevelEmphasis
    LargeDependenceEmphasis LargeDependenceHighGrayLevelEmphasis LargeDependenceLowGrayLevelEmphasis
    LowGrayLevelEmphasis SmallDependenceEmphasis SmallDependenceHighGrayLevelEmphasis
    SmallDependenceLowGrayLevelEmphasis""",
)
GLRLM_FEATURES = _columns(
    "glrlm",
    """GrayLevelNonUniformity GrayLevelNonUniformityNormalized GrayLevelVariance
    HighGrayLevelRunEmphasis LongRunEmphasis LongRunHighGrayLevelEmphasis
    LongRunLowGrayLevelEmphasis LowGrayLevelRunEmphasis RunEntropy RunLengthNonUniformity
    RunLengthNonUniformityNormalized RunPercentage RunVariance ShortRunEmphasis
    ShortRunHighGrayLevelEmphasis ShortRunLowGrayLevelEmphasis""",
)
GLSZM_FEATURES = _columns(
    "glszm",
    """GrayLevelNonUniformity GrayLevelNonUniformityNormalized GrayLevelVariance
    HighGrayLevelZoneEmphasis LargeAreaEmphasis LargeAreaHighGrayLevelEmphasis
    LargeAreaLowGrayLevelEmphasis LowGrayLevelZoneEmphasis SizeZoneNonUniformity
    SizeZoneNonUniformityNormalized SmallAreaEmphasis SmallAreaHighGrayLevelEmphasis
    SmallAreaLowGrayLevelEmphasis ZoneEntropy ZonePercentage ZoneVariance""",
)
NGTDM_FEATURES = _columns("ngtdm", "Busyness Coarseness Complexity Contrast Strength")

TEXTURE_FEATURES = GLCM_FEATURES + GLDM_FEATURES + GLRLM_FEATURES + GLSZM_FEATURES + NGTDM_FEATURES
VOLUME_FEATURES = SHAPE_FEATURES + FIRST_ORDER_FEATURES + TEXTURE_FEATURES
"""PyRadiomics' 107 default features."""

CLASS_FEATURES = {
    kind: tuple(name.split("_")[2] for name in columns)
    for kind, columns in itertools.groupby(VOLUME_FEATURES, lambda name: name.split("_")[1])
} | {
    "shape2D": (
        *("Elongation", "MajorAxisLength", "MaximumDiameter", "MeshSurface", "MinorAxisLength"),
        *("Perimeter", "PerimeterSurfaceRatio", "PixelSurface", "Sphericity"),
    )
}
"""What a parameter file gets for a class when it lists no feature."""
ON_REQUEST = {
    "firstorder": ("StandardDeviation",),
    "shape": ("Compactness1", "Compactness2", "SphericalDisproportion"),
    "shape2D": ("SphericalDisproportion",),
}
NEVER_COMPUTED = {
    "glcm": ("Dissimilarity", "Homogeneity1", "Homogeneity2", "SumVariance"),
    "gldm": ("DependencePercentage", "GrayLevelNonUniformityNormalized"),
}
"""PyRadiomics accepts these names and gives no column, as they repeat other features."""

_FAILED_T_TEST = _columns("glcm", "Contrast DifferenceAverage DifferenceVariance Idmn Idn")
T_TEST_FEATURES = tuple(name for name in GLCM_FEATURES if name not in _FAILED_T_TEST)
"""The 19 of the screening paper's Table 3."""

REPRODUCIBLE_FEATURES = (
    _columns("firstorder", "Entropy TotalEnergy Uniformity")
    + _columns("glcm", "Id Idm JointEnergy JointEntropy MaximumProbability")
    + _columns(
        "gldm", "DependenceNonUniformityNormalized DependenceVariance LargeDependenceEmphasis"
    )
    + _columns("glrlm", "RunLengthNonUniformityNormalized RunPercentage ShortRunEmphasis")
)
"""The 14 of the screening paper's Table 5."""

SLICE_FEATURES = tuple(dict.fromkeys(GLCM_FEATURES + REPRODUCIBLE_FEATURES))

# The image types that PyRadiomics has, such as wavelet2-LLH, log-sigma-1-5-mm-3D and lbp-3D-m1.
_PYRADIOMICS_NAME = re.compile(
    r"(original|wavelet\d*-[LH]{2,3}|log-sigma-[\de-]+-mm-3D|square|squareroot|logarithm"
    r"|exponential|gradient|lbp-2D|lbp-3D-(?:k|m\d+))"
    r"_(?P<feature_class>shape|shape2D|firstorder|glcm|gldm|glrlm|glszm|ngtdm)_[A-Z\d][A-Za-z\d]*"
)


def feature_class(name: str) -> str | None:
    """The class in a PyRadiomics-style name: "glcm" for wavelet-LLH_glcm_Contrast."""
    match = _PYRADIOMICS_NAME.fullmatch(name)
    return match["feature_class"] if match else None


def is_filtered_feature(name: str) -> bool:
    return feature_class(name) is not None and not name.startswith("original_")


def is_anchored_feature(name: str) -> bool:
    """Whether it is one of our own `nodule_*` features, which PyRadiomics does not have."""
    return name in ANCHORED_FEATURES


def is_steady_feature(name: str) -> bool:
    return name in STEADY_FEATURES


def is_feature_name(name: str) -> bool:
    """Whether a column is a feature, and so not an id, label, measurement or diagnostic."""
    return feature_class(name) is not None or is_anchored_feature(name)


_MANGLED_NAME = re.compile(
    r"(?:(?P<plain>original|squareroot|square|logarithm|exponential|gradient)"
    r"|wavelet(?P<level>\d*) ?(?P<bands>[LH]{2,3})"
    r"|log ?sigma(?P<sigma> \d+(?: \d+)?|\d+ \d+|\d\d?) ?mm ?3 ?D"
    r"|lbp ?(?P<lbp>2 ?D|3 ?D ?(?:k|m ?\d+)))"
    r" ?(?P<kind>shape(?:2 ?D)?|first ?order|glcm|gldm|glrlm|glszm|ngtdm) ?(?P<feature>.+)",
    re.IGNORECASE,
)
_SPELLING = {name.rpartition("_")[2].lower(): name.rpartition("_")[2] for name in VOLUME_FEATURES}
# LIFEx starts a name with its family. CaPTk puts the modality and the region's label before that.
_OF_OTHER_TOOLS = re.compile(
    r"(MORPHOLOGICAL|(LOCAL.)?INTENSITY.?(BASED|HISTOGRAM)(.?RIM)?|CONVENTIONAL|DISCRETIZED|HISTO"
    r"|SHAPE|GLCM|GLRLM|GLSZM|GLZLM|NGTDM|NGLDM)_.+"
    r"|(?i:[^_]+_.+_(Intensity|Histogram|Volumetric|Morphologic"
    r"|GLCM|GLRLM|GLSZM|NGTDM|NGLDM|LBP)_.+)"
)


@functools.lru_cache(maxsize=2**15)
def pyradiomics_spelling(name: str) -> str | None:
    """wavelet-LLH_glcm_Idm for R's wavelet.LLH_glcm_Idm, or janitor's wavelet_llh_glcm_idm."""
    parts = _MANGLED_NAME.fullmatch(re.sub(r"[\W_]+", " ", name).strip())
    if not parts:
        return None
    part = {key: (text or "").replace(" ", "").lower() for key, text in parts.groupdict().items()}
    if part["bands"]:
        image = f"wavelet{part['level']}-{part['bands'].upper()}"
    elif sigma := parts["sigma"]:
        image = f"log-sigma-{'-'.join(sigma.split() if ' ' in sigma else sigma)}-mm-3D"
    else:
        image = part["plain"] or f"lbp-{part['lbp'][0]}D-{part['lbp'][2:]}".rstrip("-")
    # A feature that we do not compute keeps its letter case, and must have come through whole.
    feature = _SPELLING.get(part["feature"], parts["feature"])
    spelt = f"{image}_{part['kind'].replace('2d', '2D')}_{feature}"
    return spelt if feature_class(spelt) else None


def is_other_tools_feature(name: str) -> bool:
    """Whether LIFEx or CaPTk names a feature so."""
    return bool(_OF_OTHER_TOOLS.fullmatch(name))
