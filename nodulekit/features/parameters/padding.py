"""Whether the features of a parameter file see a scan's padding, as PyRadiomics itself does.

They do, but release 0.1.0 read it as air, and its studies and models keep their numbers. What it
stored has no mark. So new parameters are marked when stored, and old ones when loaded.
"""

from collections.abc import Mapping
from typing import Any

from nodulekit.imaging.volume import Volume

_AS_AIR = "padding_as_air"


def scan_for(parameters: Mapping[str, Any] | None, scan: Volume) -> Volume:
    return scan.with_padding if sees_padding(parameters) else scan


def sees_padding(parameters: Mapping[str, Any] | None) -> bool:
    return parameters is not None and not parameters.get(_AS_AIR)


def unmarked(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {section: content for section, content in parameters.items() if section != _AS_AIR}


def to_store(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return unmarked(parameters) | ({_AS_AIR: False} if sees_padding(parameters) else {})


def from_store(stored: Mapping[str, Any]) -> dict[str, Any]:
    return unmarked(stored) | ({_AS_AIR: True} if stored.get(_AS_AIR, True) else {})
