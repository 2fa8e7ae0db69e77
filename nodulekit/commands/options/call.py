"""Checked options as the command line that gives them, whoever made the call."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nodulekit.commands.options.reading import Option, Options, condition, flag, pair
from nodulekit.features.roles import Role, role_of
from nodulekit.reports.provenance import Call, Private

# These say where and how fast a result is made, and change nothing in it.
_NO_EFFECT = ("out", "overwrite", "keep", "jobs", "scheduler", "reports")


def call_of(command: str, declared: Sequence[Option], options: Options) -> Call:
    words: list[str | Private] = [command]
    for option in sorted(declared, key=lambda option: not option.is_positional):
        value = getattr(options, option.name)
        if option.name not in _NO_EFFECT and value not in (option.default, ()):
            words += _words(option, value)
    if not (out := getattr(options, "out", None)):
        return Call(tuple(words))
    is_file = any(each.name == "out" and each.metavar == "FILE.csv" for each in declared)
    words += [flag("out"), "repeated.csv" if is_file else "repeated"]
    return Call(tuple(words), out, f"{out.stem}." if is_file else "")


def _words(option: Option, value: Any) -> Iterator[str | Private]:
    if option.kind is bool:
        yield flag(option.name, str(value))
        return
    lead = flag(option.name)
    values = value if option.count or option.kind in (pair, condition) else (value,)
    name = (option.name.removesuffix("s") if option.is_positional else option.name).upper()
    words = [
        _word(option, each, f"{name}_{number}" if len(values) > 1 else name)
        for number, each in enumerate(values, start=1)
    ]
    # After a flag, a value that starts with a hyphen would be taken for another flag.
    has_hyphen = option.kind not in (int, float) and any(str(w).startswith("-") for w in words)
    if option.is_positional:
        yield from words
    elif option.kind in (pair, condition) or has_hyphen:
        for word in words:
            yield from [f"{lead}={word}"] if str(word).startswith("-") else [lead, word]
    else:
        yield from (lead, *words)


def _word(option: Option, value: Any, name: str) -> str | Private:
    if isinstance(value, Path):
        is_ready_model = option.name == "model" and not value.exists()
        return str(value) if is_ready_model else Private(name, value)
    if option.kind in (pair, condition) and role_of(value[0]) is Role.PRIVATE:
        return Private(name)
    return "=".join(value) if option.kind is pair else str(value)
