"""Many decimal numbers at once, each exactly as `float` would give it, in a fifth of the time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodulekit.imaging.volume import Floats

Places = NDArray[np.intp]

UNREAD = 255
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # The exact ones.
_LARGEST_DIGITS = 2**62
_SPLITTER = 2.0**27 + 1


@dataclass(frozen=True, eq=False)
class Decimals:
    """For each cell its number, NaN if it is empty, and the code of its decimal mark or 0.

    The mark is `UNREAD` for any cell that is not a plain number such as -12.5, and for the few
    whose rounding is in doubt. Their values mean nothing.
    """

    values: Floats
    marks: NDArray[np.uint8]


def read_decimals(codes: NDArray[np.uint8], ends: Places, signs: Places, cells: Places) -> Decimals:
    """`ends` are the places in `codes` of the cells' separators. `signs` are those of all else but
    digits, and `cells` says which cell each of these is in.
    """
    starts = np.concatenate([[0], ends[:-1] + 1])
    is_negative, found = codes[starts] == ord("-"), codes[signs]
    at = np.flatnonzero((found == ord(".")) | (found == ord(",")))
    marked, mark_places, lengths = cells[at], signs[at], ends - starts
    marks, decimals = np.zeros(len(ends), np.uint8), np.zeros(len(ends), np.intp)
    marks[marked], decimals[marked] = found[at], ends[marked] - mark_places - 1
    sign_counts = np.bincount(cells, minlength=len(ends))
    is_plain = (sign_counts - is_negative == (marks > 0)) & (lengths > sign_counts)
    is_plain &= (decimals < lengths - is_negative - 1) & (decimals > 0) | (marks == 0)

    # Without its mark, and with 0 for any other sign, each cell is one whole number.
    digits = codes.copy()
    digits[signs], digits[ends] = ord("0"), ord(" ")
    digits[mark_places[is_plain[marked]]] = ord(".")
    is_filled, whole = lengths > 0, np.zeros(len(ends), np.uint64)
    if is_filled.any():
        whole[is_filled] = np.fromstring(digits.tobytes().replace(b".", b""), np.uint64, sep=" ")
    is_plain &= (whole < np.uint64(_LARGEST_DIGITS)) & (decimals < len(_POWERS_OF_TEN))

    powers = _POWERS_OF_TEN.take(decimals, mode="clip")
    values, is_sure = _quotients(whole.view(np.int64) * is_plain, powers)
    values *= 1.0 - 2.0 * is_negative
    values[~is_filled] = np.nan
    marks[is_filled & ~(is_plain & is_sure)] = UNREAD
    return Decimals(values, marks)


def _quotients(whole: NDArray[np.int64], divisors: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Correctly rounded, unless one lies too near the middle of two floats to be sure.

    17 digits do not fit in a float, so the first quotient is corrected by its exact remainder
    (Dekker 1971, "A floating-point technique for extending the available precision").
    """
    rounded = whole.astype(np.float64)
    first = rounded / divisors
    product = first * divisors
    (a, b), (c, d) = _halves(first), _halves(divisors)
    product_error = a * c - product + a * d + b * c + b * d
    correction = (rounded - product + (whole - rounded.astype(np.int64)) - product_error) / divisors
    low, high = (first + correction * scale for scale in (1 - 1e-9, 1 + 1e-9))
    return low, low == high


def _halves(numbers: Floats) -> tuple[Floats, Floats]:
    """Two parts of 26 bits each, whose products are exact."""
    scaled = numbers * _SPLITTER
    high = scaled - (scaled - numbers)
    return high, numbers - high
