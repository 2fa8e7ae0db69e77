"""A PyRadiomics parameter file, in YAML or JSON, as plain JSON data."""

import json
from pathlib import Path
from typing import Any

from nodulekit.errors import InputError, MissingPackageError, cannot_read
from nodulekit.text import decoded


def read_parameters(path: Path) -> dict[str, Any]:
    """Its settings are not checked here, as that depends on the engine."""
    try:
        content = decoded(path.read_bytes(), path)
        parameters = _yaml(content) if is_yaml(path) else json.loads(content)
        parameters = json.loads(json.dumps(parameters, default=str))
    except OSError as error:
        raise cannot_read(path, error) from error
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read: {cause}. Correct that line.") from error
    if not parameters or not isinstance(parameters, dict):
        raise InputError(f"{path} holds no settings; give a PyRadiomics parameter file")
    return parameters


def is_yaml(path: Path | str) -> bool:
    return Path(path).suffix.lower() != ".json"


def _yaml(content: str) -> Any:
    """By PyRadiomics' own parser. PyYAML takes 1e-3 for text, and drops a repeated key."""
    try:
        from ruamel.yaml import YAML, YAMLError
    except ImportError as error:
        raise MissingPackageError(
            "a parameter file in YAML needs the package ruamel.yaml; install it, or give the "
            "parameters as JSON"
        ) from error
    try:
        return YAML(typ="safe", pure=True).load(content)
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise ValueError(f"{problem} (line {mark.line + 1})" if mark else problem) from error
