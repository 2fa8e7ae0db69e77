"""Conditions such as slice_thickness<=2.5, as users write them. The help imports this."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from nodulekit.errors import InputError

_OPERATORS = ("=", "!=", "<", "<=", ">", ">=")
HOW_TO_WRITE = "write it as COL=VALUE, or with !=, <, <=, > or >="
# A column's name may hold < or >, so those are the operator only where there is no equals sign.
_CONDITION = re.compile(r"([^=]*?)([!<>]?\s*=|[<>](?=[^=]*$))(.*)", re.DOTALL)


class Condition(NamedTuple):
    column: str
    operator: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


def condition(text: str) -> Condition:
    parts = _CONDITION.fullmatch(text)
    if not (parts and parts[1].strip()):
        raise InputError(HOW_TO_WRITE)
    return Condition(parts[1].strip(), "".join(parts[2].split()), parts[3].strip())


def conditions_of(given: Any) -> tuple[Condition, ...]:
    """From "kvp>100", ("kvp", ">", 100), ("site", "A"), a list of those, or {"kvp>": 100}."""
    items = given.items() if isinstance(given, Mapping) else _several(given or ())
    found = []
    for item in items:
        try:
            found += [condition(item)] if isinstance(item, str) else _of_parts(*item)
        except (InputError, TypeError):
            raise InputError(f"{item!r} is not a condition; {HOW_TO_WRITE}") from None
    return tuple(found)


def _several(value: Any) -> list[Any]:
    is_one = isinstance(value, str | Condition) or not isinstance(value, Collection)
    return [value] if is_one else list(value)


def _of_parts(*parts: Any) -> list[Condition]:
    if len(parts) == 2:
        column = str(parts[0]).rstrip("!<>= ")
        parts = (column, str(parts[0])[len(column) :].strip() or "=", parts[1])
    if len(parts) != 3 or parts[1] not in _OPERATORS or not _several(parts[2]):
        raise InputError(HOW_TO_WRITE)
    return [
        Condition(parts[0], parts[1], "" if value is None else str(value).strip())
        for value in _several(parts[2])
    ]
