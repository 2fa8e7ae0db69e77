"""Settings are frozen dataclasses that check themselves when built and travel as plain JSON."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Collection, Iterator
from typing import Any, Self

from nodulekit.errors import InputError

DEFAULT_SEED = 0
PAPER_PRESETS = ("screening-paper", "harmonization-paper")


_type_hints: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Fields may be numbers, text, None, tuples, plain dictionaries and other `Settings`."""

    def to_dict(self) -> dict[str, Any]:
        return {field.name: _plain(getattr(self, field.name)) for field in dataclasses.fields(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        hints = _type_hints(cls)
        unknown = sorted(set(stored) - {field.name for field in dataclasses.fields(cls)})
        if unknown:
            raise InputError(f"unknown setting {', '.join(unknown)}; a newer nodulekit may read it")
        return cls(**{name: _typed(value, hints[name], name) for name, value in stored.items()})


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{name} cannot be {value!r}; choose from {', '.join(map(str, choices))}")


def differences(one: Any, other: Any) -> list[str]:
    """Where two stored settings differ, by their keys: "features.bin_width_hu (25 and 10)"."""
    return [
        f"{'.'.join(keys) or 'the settings'} ({str(first)[:24]} and {str(second)[:24]})"
        for keys, first, second in _unequal(one, other, only_expected_keys=False)
    ]


def departures(used: Any, expected: Any) -> list[str]:
    """Where stored settings are not those expected, in words: "network epochs: 500, not 1500"."""
    return [
        f"{' '.join(keys).replace('_', ' ')}: {_shown(found)}, not {_shown(wanted)}"
        for keys, found, wanted in _unequal(used, expected, only_expected_keys=True)
    ]


def _unequal(
    found: Any, expected: Any, only_expected_keys: bool, keys: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if isinstance(found, dict) and isinstance(expected, dict):
        for key in expected if only_expected_keys else found | expected:
            yield from _unequal(found.get(key), expected.get(key), only_expected_keys, (*keys, key))
    # A LoG sigma of 1 names its columns otherwise than one of 1.0, as in PyRadiomics.
    elif found != expected or (keys[-1:] == ("sigma",) and str(found) != str(expected)):
        yield keys, found, expected


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " + ".join(map(_shown, value)) or "none"
    if isinstance(value, dict):
        return "set"
    return "none" if value is None else str(value)[:40]


def _plain(value: Any) -> Any:
    if isinstance(value, Settings):
        return value.to_dict()
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value


def _typed(value: Any, hint: Any, name: str) -> Any:
    """The stored value as the field's type, so that settings read back equal those written."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        options = [option for option in arguments if option is not types.NoneType]
        if value is None and len(options) < len(arguments):
            return None
        return _typed(value, options[0], name) if len(options) == 1 else value
    if origin is tuple and isinstance(value, list | tuple):
        hints = arguments[:1] * len(value) if arguments[-1] is Ellipsis else arguments
        if len(hints) == len(value):
            return tuple(_typed(item, each, name) for item, each in zip(value, hints, strict=True))
    elif origin is None and isinstance(hint, type) and issubclass(hint, Settings):
        if isinstance(value, dict):
            return hint.from_dict(value)
    else:
        accepted = int | float if hint is float else origin or hint
        if hint is Any or origin is typing.Literal or isinstance(value, accepted):
            return value
    raise InputError(f"the setting {name} cannot be {value!r}")
