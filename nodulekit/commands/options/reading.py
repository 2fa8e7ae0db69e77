"""From keywords, or the words of a command line, to a command's checked options."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from nodulekit.cohort.tables.conditions import condition, conditions_of
from nodulekit.errors import InputError
from nodulekit.settings import require_choice

_COLUMN = re.compile(r"(?![!~]).*[^!<>~^*|&+$:/-]")
_REMEDIES: dict[object, str] = {int: "give a whole number", float: "give a number"}


@dataclass(frozen=True)
class Option:
    """
    kind: reads one value from its text. `bool` is a switch, which can also be turned off if its
        default is None. `pair` takes COL=VALUE, any number of times, and `condition` also
        takes other operators.
    help: without it, the option is only for programs, and has no flag.
    count: how many values it takes, or "+" for one or more.
    is_positional: typed without its name. Such an option is required.
    """

    name: str
    kind: Callable[[str], Any]
    metavar: str | tuple[str, ...] | None = None
    help: str = ""
    choices: Collection[Any] = ()
    default: Any = None
    count: int | str | None = None
    is_required: bool = False
    is_positional: bool = False
    group: str = ""

    @property
    def is_collected(self) -> bool:
        """A second file or column is passed on to be refused, as it would replace the first."""
        return self.kind in (pair, condition) or (
            self.metavar in ("FILE", "COL") and not self.count
        )


class Options(SimpleNamespace):
    """Each option by its name. One that is not given has its default, or no values."""

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that have a value."""
        return {name: value for name in names if (value := vars(self).get(name)) not in (None, ())}

    def refuse_both(self, one: str, other: str) -> None:
        if sum(value is not False for value in self.given(one, other).values()) == 2:
            raise InputError(f"`{one}=` is not allowed with `{other}=`; give one of them")


def switch(name: str, summary: str, default: bool | None = False) -> Option:
    return Option(name, bool, help=summary, default=default)


def choice(name: str, choices: Collection[str], summary: str, default: Any = None) -> Option:
    return Option(name, str, help=summary, choices=choices, default=default)


def conditions(name: str, summary: str, metavar: str = "COL=VALUE") -> Option:
    return Option(name, pair, metavar, f"{summary}; may be repeated")


def row_filter(name: str, summary: str) -> Option:
    how = "also with !=, <, <=, > or >=, in quotation marks; may be repeated"
    return Option(name, condition, "COL=VALUE", f"{summary}; {how}")


def inputs(name: str, metavar: str, summary: str, count: str | None = None) -> Option:
    return Option(name, Path, metavar, summary, count=count, is_positional=True)


def grouped(title: str, *options: Option) -> list[Option]:
    return [replace(option, group=title) for option in options]


def flag(name: str, value: str = "") -> str:
    """A setting as it is typed on the command line."""
    option = "--" + (f"no_{name}" if value == "False" else name).replace("_", "-")
    return option if value in ("", "True", "False") else f"{option} {value}"


def pair(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not (equals and _COLUMN.fullmatch(column.strip())) or "=" in value:
        raise InputError("write it as COL=VALUE, with no other operator")
    return column.strip(), value.strip()


def read_options(declared: Sequence[Option], keywords: Mapping[str, Any]) -> Options:
    """None and empty values count as not given. So does False, unless the option is a switch."""
    left = {name: value for name, value in keywords.items() if value is not None}
    values = {}
    for option in declared:
        value = left.pop(option.name, None)
        if option.kind is bool and option.default is None and left.pop(f"no_{option.name}", False):
            value = False
        values[option.name] = _read(option, value)
    if left:
        raise InputError(f"there is no option `{next(iter(left))}=` here; check its spelling")
    return Options(**values)


def as_list(value: Any) -> list[Any]:
    is_several = isinstance(value, Collection) and not isinstance(value, str)
    return list(value) if is_several else [value]


def _read(option: Option, value: Any) -> Any:
    name = f"`{option.name}=`"
    if option.kind is bool:
        require_choice(name, value, (True, False, *([None] if value is None else [])))
        return option.default if value is None else bool(value)
    if option.kind is condition:
        try:
            return conditions_of(value)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    values = tuple(_read_one(option, text) for text in _texts(option, value))
    if not values and (option.is_required or option.is_positional):
        raise InputError(f"{option.metavar} is missing; give it")
    if option.kind is pair and len({column.casefold() for column, _ in values}) < len(set(values)):
        raise InputError(f"{name} has two values for one column; give it one")
    if option.count == "+" or option.kind is pair:
        return values
    if values and len(values) != (option.count or 1):
        raise InputError(f"{name} takes {option.count or 'one'}, not {len(values)} values")
    return (values if option.count else values[0]) if values else option.default


def _texts(option: Option, value: Any) -> list[str]:
    """As they would be typed. `{"site": ["A", "B"]}` is site=A and site=B."""
    if value is None or (value is False and not option.name.endswith("_label")):
        return []
    if option.kind is not pair:
        return list(filter(None, map(str, as_list(value))))
    return [
        text
        for each in (value.items() if isinstance(value, Mapping) else as_list(value))
        for text in ([each] if isinstance(each, str) else _pair_texts(option, *each))
        if text
    ]


def _pair_texts(option: Option, column: str, cells: Any) -> list[str]:
    texts = list(map(str, as_list(cells)))
    is_one_list = option.name == "cut_points"
    return [f"{column}={text}" for text in ([",".join(texts)] if is_one_list else texts)]


def _read_one(option: Option, text: str) -> Any:
    try:
        value = option.kind(text)
    except ValueError as error:
        remedy = _REMEDIES.get(option.kind, str(error))
        raise InputError(f"`{option.name}=` cannot be {text!r}; {remedy}") from None
    if option.choices:
        require_choice(f"`{option.name}=`", value, option.choices)
    return value
