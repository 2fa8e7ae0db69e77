"""A nomogram: each variable gives points, and their sum gives the logistic model's own score."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from scipy.special import logit

from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.facts import Fact
from nodulekit.models.linear import LinearTerms
from nodulekit.reports.figures import BLUE, PAGE_INCHES, as_columns, journal_figure, literal

SCORES = np.array([0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999])
# The width of one character, and the least gap between two labels, on the scale of 100 points.
CHARACTER_POINTS, GAP_POINTS = 1.45, 1.8
ROW_INCHES, CHARACTER_INCHES = 0.36, 0.062
MOST_CHARACTERS = 36


@dataclass(frozen=True, eq=False)
class Axis:
    """`points` belong to `ticks`, and `unknown` to a missing value.

    Between two ticks, points rise in proportion to the value or to its logarithm, as `scale` says.
    """

    name: str
    scale: str
    ticks: tuple[str, ...]
    points: Floats
    unknown: float


@dataclass(frozen=True, eq=False)
class Nomogram:
    """The score's log odds are `base` plus `per_point` times the total points."""

    axes: tuple[Axis, ...]
    base: float
    per_point: float

    @classmethod
    def of(
        cls, terms: LinearTerms, intercept: float, facts: Sequence[Fact], rows: FeatureTable
    ) -> Self:
        """The axes cover `rows`, the training rows as the classifier read them."""
        of_facts = {term for fact in facts for term in fact.terms}
        parts = [_of_fact(terms, fact) for fact in facts]
        for index, name in enumerate(terms.names):
            if name not in of_facts:
                values = rows.numbers(name)
                parts.append(_of_number(terms, index, np.nanmin(values), np.nanmax(values)))
        per_point = max(float(np.ptp(each.points)) for each in parts) / 100
        axes = tuple(
            Axis(a.name, a.scale, a.ticks, (a.points - low) / per_point, -low / per_point)
            for a in parts
            for low in [float(a.points.min())]
        )
        return cls(axes, intercept - per_point * sum(axis.unknown for axis in axes), per_point)

    def totals_for(self, scores: Floats) -> Floats:
        return np.asarray((logit(scores) - self.base) / self.per_point)


def write_nomogram(stem: Path, nomogram: Nomogram) -> None:
    most = sum(axis.points.max() for axis in nomogram.axes)
    totals = nomogram.totals_for(SCORES)
    ends = np.clip(totals[[0, -1]], 0, most)
    steps = _round_ticks(ends[0], ends[1], most=10)
    shown = (totals >= steps[0]) & (totals <= steps[-1])
    tens = np.arange(0, 101, 10.0)

    def placed(points: Floats) -> Floats:
        return np.asarray(100 * (points - steps[0]) / (steps[-1] - steps[0]))

    lines = [
        ("Points", _written(tens), tens),
        *((axis.name, axis.ticks, axis.points) for axis in nomogram.axes),
        ("Total points", _written(steps), placed(steps)),
        ("Score", _written(SCORES[shown]), placed(totals[shown])),
    ]
    names = [_wrapped(name) for name, _, _ in lines]
    size = ROW_INCHES * len(lines) + 0.1, PAGE_INCHES
    margins = (CHARACTER_INCHES * max(map(len, "\n".join(names).splitlines())) + 0.1, 0.02)
    with journal_figure(stem, _numbers(nomogram), *size, margins=margins) as axes:
        strokes = []
        categories = [n for n, axis in enumerate(nomogram.axes, 1) if axis.scale == "category"]
        for row, (name, (_, ticks, places)) in enumerate(zip(names, lines, strict=True)):
            axes.text(-6, row, literal(name), ha="right", va="center", fontsize=7)
            strokes += _draw_line(axes, row, ticks, places, row in categories)
        axes.add_collection(LineCollection(strokes, colors="black", linewidths=0.6))
        unknown = [axis.unknown for axis in nomogram.axes]
        axes.plot(unknown, range(1, len(unknown) + 1), "o", color=BLUE, markersize=2.5)
        axes.set(xlim=(-6, 103), ylim=(len(lines) - 0.4, -0.6))
        axes.set_axis_off()


def _draw_line(
    axes: Any, row: int, ticks: Sequence[str], places: Floats, is_category: bool
) -> list[Any]:
    """Label the ticks above the line, or below it where there is no room. Returns the strokes.

    A number without room is left out. Categories without room are listed with their points.
    """
    sides, free_from = dict[int, int](), {-1: -np.inf, 1: -np.inf}
    rising = np.argsort(places, kind="stable").tolist()
    for index in rising:
        half = CHARACTER_POINTS * len(ticks[index]) / 2
        if side := next((s for s in (-1, 1) if places[index] - half >= free_from[s]), 0):
            sides[index], free_from[side] = side, places[index] + half + GAP_POINTS
    texts = [(places[i], side, ticks[i], "center") for i, side in sides.items()]
    if is_category and len(sides) < len(ticks):
        listed = ", ".join(f"{ticks[index]} = {places[index]:.0f}" for index in rising)
        sides, texts = dict.fromkeys(rising, -1), [(0, 1, f"{listed} points", "left")]
    for place, side, text, anchor in texts:
        axes.text(place, row + 0.27 * side, literal(text), ha=anchor, va="center", fontsize=6.5)
    line = [(place, row) for place in places[rising]]
    return [line] * bool(line) + [
        [(places[index], row), (places[index], row + 0.1 * side)] for index, side in sides.items()
    ]


def _numbers(nomogram: Nomogram) -> dict[str, tuple[Any, ...]]:
    rows: list[tuple[str, str, str, float]] = []
    for axis in nomogram.axes:
        pairs = zip((*axis.ticks, "unknown"), (*axis.points.tolist(), axis.unknown), strict=True)
        rows += [(axis.name, axis.scale, tick, points) for tick, points in pairs]
    totals = zip(_written(SCORES), nomogram.totals_for(SCORES).tolist(), strict=True)
    rows += [("score", "logit", score, total) for score, total in totals]
    return as_columns(("variable", "scale", "value", "points"), rows)


def _of_fact(terms: LinearTerms, fact: Fact) -> Axis:
    """As `_of_number`, its points are still log odds."""
    if not fact.categories:
        return _of_number(terms, terms.names.index(fact.name), fact.low, fact.high)
    log_odds = np.zeros(len(fact.categories))
    for place, term in enumerate(fact.terms, start=1):
        if term in terms.names:
            index, is_it = terms.names.index(term), np.arange(len(log_odds)) == place
            log_odds += (is_it - terms.mean[index]) / terms.scale[index] * terms.weights[index]
    return Axis(fact.name, "category", fact.categories, log_odds, 0)


def _of_number(terms: LinearTerms, index: int, low: float, high: float) -> Axis:
    if floor := terms.floors[index]:
        powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        ticks = np.outer(powers, (1, 2, 5) if high > 20 * low else (1, 1.5, 2, 3, 4, 5, 7)).ravel()
        ticks = ticks[max(np.searchsorted(ticks, low, "right") - 1, 0) :]
        ticks = ticks[: np.searchsorted(ticks, high) + 1]
    else:
        ticks = _round_ticks(low, high, most=8)
    read = np.log2(np.maximum(ticks, floor)) if floor else ticks
    log_odds = (read - terms.mean[index]) / terms.scale[index] * terms.weights[index]
    return Axis(terms.names[index], "log" if floor else "linear", _written(ticks), log_odds, 0)


def _wrapped(name: str) -> str:
    """A long name breaks at its last underscore, so that the filter's name stays whole."""
    start, mark, end = name.rpartition("_")
    return f"{start}{mark}\n{end}" if mark and len(name) > MOST_CHARACTERS else name


def _round_ticks(low: float, high: float, most: int) -> Floats:
    return np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high))


def _written(ticks: Floats) -> tuple[str, ...]:
    rounded = np.where(np.abs(ticks) < 1e-9 * np.ptp(ticks) if len(ticks) > 1 else False, 0, ticks)
    return tuple(f"{tick:.8g}" for tick in rounded)
