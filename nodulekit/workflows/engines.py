"""The feature engine that settings name. The core is handed one, and never imports PyRadiomics."""

from pathlib import Path
from typing import Any

from nodulekit.errors import InputError
from nodulekit.features.engine import FeatureEngine, OwnEngine
from nodulekit.features.parameters.files import read_parameters
from nodulekit.features.parameters.recipe import Recipe
from nodulekit.pipeline import ENGINES, ExtractionSettings


def feature_engine(settings: ExtractionSettings) -> FeatureEngine:
    if settings.engine == "pyradiomics":
        from nodulekit.reference.pyradiomics_engine import PyRadiomicsEngine

        return PyRadiomicsEngine(settings.parameters)
    if settings.parameters is not None:
        _require_usable(settings.parameters, "the stored parameters")
    return OwnEngine(settings.parameters)


def read_parameter_file(path: Path, engine: str = ENGINES[0]) -> dict[str, Any]:
    """The content of a PyRadiomics parameter file, if this engine can run all of it."""
    parameters = read_parameters(Path(path))
    if engine == "pyradiomics":
        from nodulekit.reference.pyradiomics_parameters import columns_of

        columns_of(parameters, path)
    else:
        _require_usable(parameters, path)
    return parameters


def _require_usable(parameters: dict[str, Any], name: object) -> None:
    try:
        Recipe.of(parameters)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
