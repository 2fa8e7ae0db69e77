"""The warnings that a panel or a page must tell apart. To a user's program each is plain text."""

from collections.abc import Collection, Iterable
from typing import Self

from nodulekit.segmentation.faults import Fault


class FaultWarning(str):
    """Says that a fault withholds the prediction, and what to do."""

    fault: Fault

    @classmethod
    def of(cls, fault: Fault) -> Self:
        warning = cls(fault.remedy)
        warning.fault = fault
        return warning


class FlagWarning(str):
    """Repeats a flag of the outline."""

    flag: str

    @classmethod
    def of(cls, flag: str) -> Self:
        warning = cls(f"check the outline: {flag}")
        warning.flag = flag
        return warning


def without_flags(warnings: Iterable[str], shown: Collection[str]) -> list[str]:
    """For a place where the flags in `shown` already stand beside the score."""
    return [each for each in warnings if not (isinstance(each, FlagWarning) and each.flag in shown)]
