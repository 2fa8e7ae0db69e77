"""Errors that say which file they are about."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from nodulekit.errors import InputError, NoNoduleError, cannot_read


def existing(path: Path) -> Path:
    """Says why there is no such file, which may also be that its name is too long."""
    try:
        Path(path).stat()
    except (OSError, ValueError) as error:
        raise cannot_read(path, error) from error
    return Path(path)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Parsers raise errors of every kind on a damaged file. Each becomes one plain InputError."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise cannot_read(path, error) from None
        # A library's own words are left out, as they may quote the file's header.
        cause = "is damaged, cut short, or not in the format that its name says"
        remedy = "copy or export it again"
        if isinstance(error, MemoryError) or "allocate memory" in str(error):
            cause, remedy = "does not fit in memory", "close other programs, or crop it"
        raise InputError(f"{path} {cause}; {remedy}") from None


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before any error that lacks it."""
    try:
        yield
    except InputError as error:
        if str(path) in str(error):
            raise
        cause = str(error).removeprefix(str(NoNoduleError("")))
        raise type(error)(f"{path}: {cause}") from None
