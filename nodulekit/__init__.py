"""Lung nodule radiomics: from a click on a CT scan to an outline, features and a score.

One nodule: `analyze`, `assess` and `feature_maps`.
Cohorts, as pandas DataFrames: `extract`, `read_table`, `harmonize`, `train`, `search`, `study`,
`predict`, `compare`, `robustness`, `report` and `risk`.
Each name is imported on first use.
"""

import importlib

__version__ = "0.2.0.dev0"

_HOMES = {
    "api.nodule": ("analyze", "assess", "feature_maps"),
    "api.cohort": (
        "extract",
        "read_table",
        "harmonize",
        "train",
        "search",
        "study",
        "predict",
        "report",
        "risk",
    ),
    "api.comparing": ("compare", "robustness"),
    "imaging.box": ("Box",),
    "imaging.point": ("Point",),
    "imaging.outline": ("Outline",),
    "imaging.volume": ("Volume",),
    "models.model": ("Model",),
    "models.estimators": (
        "KernelRegressionClassifier",
        "LogisticRegressionClassifier",
        "LassoSvmClassifier",
        "SliceNetworkClassifier",
    ),
    "harmonization.estimators": ("FeatureHarmonizer",),
    "errors": ("NodulekitError",),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
