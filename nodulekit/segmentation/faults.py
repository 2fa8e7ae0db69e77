"""What makes a nodule's numbers unfit for a prediction, whichever model is asked."""

import enum
from collections.abc import Iterable

FAULTS_COLUMN = "faults"


class Fault(enum.Enum):
    """`word` stands in a table's `faults` column, `flag` in `review`, and `remedy` in a warning.

    Studies and scenes store the words and the flags, so those two never change.
    """

    DOUBTFUL = (
        "doubtful",
        "this may not be a nodule",
        "the mark is probably on a vessel or other anatomy. If it is on a nodule, confirm that "
        "(confirmed_nodule = yes), or give its outline",
    )
    MISPLACED = (
        "misplaced",
        "the outline does not lie on a nodule",
        "the outline lies on plain lung, in tissue or beside its nodule, as a mirrored or shifted "
        "mask does. Correct it, or if it is right, confirm the nodule (confirmed_nodule = yes)",
    )
    SEVERAL = (
        "several",
        "the outline holds several nodules, and only the largest was measured",
        "it is not known which nodule is meant. Give each one a segment of its own",
    )
    CUT = (
        "cut",
        "the scan's edge seems to cut the nodule",
        "only a part of the nodule is in this scan, and the whole may be larger and more "
        "suspicious. Give a scan that holds all of it",
    )
    CLIPPED = (
        "clipped",
        "the scan's values are clipped at the nodule",
        "the scan was clipped to a window, so its densities are wrong. Give the original CT",
    )

    def __init__(self, word: str, flag: str, remedy: str) -> None:
        self.word, self.flag, self.remedy = word, flag, remedy

    @property
    def denies_nodule(self) -> bool:
        """Then there is no score at all, until a reader confirms the nodule."""
        return self in (Fault.DOUBTFUL, Fault.MISPLACED)

    @property
    def spoils_size(self) -> bool:
        return self is not Fault.CLIPPED

    def withholds(self, is_high_score: bool) -> bool:
        """A cut lowers a score, so a high one stands, with its flag."""
        return not (self is Fault.CUT and is_high_score)


def unsettled(
    faults: Iterable[Fault], is_accepted: bool = False, is_confirmed: bool = False
) -> tuple[Fault, ...]:
    """A reader who accepts an outline settles the doubts about it, but not those about its scan."""
    return tuple(
        fault
        for fault in faults
        if not (fault.denies_nodule and (is_accepted or is_confirmed))
        and not (fault is Fault.SEVERAL and is_accepted)
    )


def faults_cell(faults: Iterable[Fault]) -> str:
    return "; ".join(fault.word for fault in faults)


def faults_in(cell: str, review: str | None, is_confirmed: bool) -> tuple[Fault, ...]:
    """The unsettled faults of a table's row. `review` is None if the table lacks that column.

    An emptied review accepts the outline. A study of format 1 names its doubts only in the review.
    """
    if not (cell or review):
        return ()
    words = cell.split("; ")
    named = (fault for fault in Fault if fault.word in words or fault.flag in (review or ""))
    return unsettled(named, review == "", is_confirmed)
