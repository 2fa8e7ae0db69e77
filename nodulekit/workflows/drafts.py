"""Pages wait in a hidden folder until it is known that they replace no other result."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from nodulekit.cohort.store.records import case_key
from nodulekit.pages import unless_path
from nodulekit.parallel.resume import fingerprint
from nodulekit.storage import DRAFT_PREFIX, atomic_path, remove_folder, when_free


def page_name(name: str, suffix: str = ".html") -> str:
    """The key keeps apart ids that differ only in what a file name cannot hold."""
    return f"{re.sub(r'[^A-Za-z0-9-]+', '_', unless_path(name))[:60]}_{case_key(name)[:6]}{suffix}"


@contextlib.contextmanager
def drafts_in(folder: Path, result: Path) -> Iterator[Path]:
    """The next run for the same `result` clears what a killed one has left."""
    drafts = folder.absolute() / (DRAFT_PREFIX + fingerprint(str(result.resolve()))[:12])
    remove_folder(drafts)
    try:
        yield drafts
    finally:
        remove_folder(drafts)


def publish(draft: Path, path: Path) -> None:
    with atomic_path(path) as beside:
        when_free(draft.replace, beside)
