"""What every kind of mask file gives: named segments, each read when it is asked for."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.dicom.contours import PlanarContours
from nodulekit.imaging.files.images import ImageHeader
from nodulekit.imaging.outline import EMPTY_OUTLINE, Outline


@dataclass(frozen=True)
class Segment:
    """`key` is its id or number. `uids` are the DICOM series and frames of reference it names.

    `header` is that of its image file.
    """

    key: str
    name: str
    read: Callable[[], Outline | PlanarContours]
    label: str = ""
    uids: frozenset[str] = frozenset()
    header: ImageHeader | None = None


def segment_names(segments: Sequence[Segment]) -> list[str]:
    """What picks each one: its name, or its key if the name is empty or could mean another."""
    counts = Counter(text for each in segments for text in {each.name, each.key})
    return [each.name if each.name and counts[each.name] == 1 else each.key for each in segments]


def choose_segment(segments: Sequence[Segment], wanted: str | None) -> Segment:
    """The only segment, or the one with this name, id or label value."""
    if not segments:
        raise NoNoduleError(EMPTY_OUTLINE)
    names = segment_names(segments)
    wanted = (wanted or "").strip()
    if not wanted and len(segments) == 1:
        return segments[0]
    loose = re.sub(r"^(\d+)[.,]0$", r"\1", wanted).casefold()
    for matches in (
        [each for each, name in zip(segments, names, strict=True) if name == wanted],
        [each for each in segments if loose in (each.name.casefold(), each.key.casefold())],
        [each for each in segments if loose == each.label],
    ):
        if wanted and len(matches) == 1:
            return matches[0]
        if matches:
            break
    cause = f"no single segment {wanted!r}, but" if wanted else f"{len(segments)} segments:"
    listed = ", ".join(map(repr, names[:20])) + (" and more" if len(names) > 20 else "")
    raise InputError(
        f"it holds {cause} {listed}; give each its own row, and name it in a `segment` column"
    )
