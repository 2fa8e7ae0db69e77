"""The flow of nodules from the table to each analysis, with every exclusion."""

import textwrap
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

import numpy as np

from nodulekit.features.table import LABELS, FeatureTable
from nodulekit.reports.figures import COLUMN_INCHES, as_columns, journal_figure, literal
from nodulekit.reports.findings import Findings, set_title

LINE_INCHES, GAP_INCHES, LETTERS_A_LINE = 0.122, 0.2, 36
SPINE_INCHES, ASIDE_INCHES = 0.6, 1.05
COUNTS = ("nodules", "patients", *LABELS)


@dataclass(frozen=True)
class Step:
    """A box of the diagram. `excluded` left before it, and `remarks` count some of its own."""

    title: str
    counts: tuple[int, ...]
    excluded: dict[str, int] = field(default_factory=dict)
    remarks: dict[str, int] = field(default_factory=dict)

    def lines(self) -> list[str]:
        counted = [f"{count:,} {name}" for name, count in zip(COUNTS, self.counts, strict=False)]
        pairs = filter(None, (", ".join(counted[:2]), ", ".join(counted[2:])))
        remarks = (f"{count:,} {text}" for text, count in self.remarks.items())
        return [self.title, *pairs, *remarks]


def flow_of(findings: Findings) -> tuple[list[Step], list[Step]]:
    """The steps that all nodules take, and the sets into which they are then split."""
    table, left_out = findings.basis.table, findings.left_out
    sets = findings.sets
    unscored = {set_title(each.kind): each.overall.unscored for each in findings.evaluations}
    used = np.isin(table.case_ids, np.concatenate([rows.case_ids for rows in sets.values()]))

    absent = set(left_out).difference(table.case_ids.tolist())
    before = Counter({"Could not be measured": findings.basis.failed + len(absent)})
    for each in table.filters:
        if each.option == "where":
            before[f"Outside the filter {each.condition}"] += each.nodules - each.matched
    causes = Counter(
        left_out.get(case, "no label") for case in table.case_ids[~used & (table.labels >= 0)]
    )
    after = {"No label": int((~used & (table.labels < 0)).sum())}
    after |= {cause[0].upper() + cause[1:]: count for cause, count in causes.items()}
    excluded = {cause: count for cause, count in {**before, **after}.items() if count}
    steps = [
        Step("Nodules considered", (len(table) + sum(before.values()),)),
        Step("Included", _counts(table.rows(used))[:2], excluded),
    ]
    return steps, [_set(name, rows, unscored.get(name, 0), findings) for name, rows in sets.items()]


def write_flow(stem: Path, findings: Findings) -> None:
    steps, sets = flow_of(findings)
    rows: list[tuple[Any, ...]] = []
    for step in (*steps, *sets):
        rows += [(f"Excluded: {cause}", count) for cause, count in step.excluded.items()]
        rows += [(step.title, *step.counts)]
        rows += [(f"{step.title}: {text}", count) for text, count in step.remarks.items()]
    filled = ((*row, *[None] * (1 + len(COUNTS) - len(row))) for row in rows)
    numbers = as_columns(("step", *COUNTS), filled)

    first, included = (step.lines() for step in steps)
    causes = [f"{cause}: {count:,}" for cause, count in steps[1].excluded.items()]
    aside = [f"Excluded: {sum(steps[1].excluded.values()):,}", *chain(*map(_wrapped, causes))]
    last = [step.lines() for step in sets]
    heights = [
        LINE_INCHES * (len(each) + 1) for each in (first, aside, included, max(last, key=len))
    ]
    tops = (np.cumsum([0.03, *heights]) + GAP_INCHES * np.array([0, 0.5, 1, 2, 2.2])).tolist()
    with journal_figure(stem, numbers, height=tops[-1], margins=(0, 0)) as axes:
        axes.set(position=(0, 0, 1, 1), xlim=(0, COLUMN_INCHES), ylim=(tops[-1], 0))
        axes.set_axis_off()
        left, right, bottoms = 0.03, COLUMN_INCHES - 0.03, np.add(tops[:4], heights)
        _box(axes, first, left, right, tops[0], bottoms[0])
        _box(axes, aside, ASIDE_INCHES, right, tops[1], bottoms[1])
        _box(axes, included, left, right, tops[2], bottoms[2])
        _arrow(axes, SPINE_INCHES, bottoms[0], 0, tops[2] - bottoms[0])
        _arrow(axes, SPINE_INCHES, tops[1] + heights[1] / 2, ASIDE_INCHES - SPINE_INCHES, 0)
        share = COLUMN_INCHES / len(last)
        for place, lines in enumerate(last):
            start = place * share
            _box(axes, lines, start + left, start + share - left, tops[3], bottoms[3])
            _arrow(axes, start + SPINE_INCHES, bottoms[2], 0, tops[3] - bottoms[2])


def _set(title: str, rows: FeatureTable, unscored: int, findings: Findings) -> Step:
    remarks = {
        "with a target but no label": int((rows.labels < 0).sum()),
        "not in the final fit": int(np.isin(rows.case_ids, list(findings.left_out)).sum()),
        "without a score": unscored,
    }
    return Step(title, _counts(rows), remarks={text: n for text, n in remarks.items() if n})


def _counts(table: FeatureTable) -> tuple[int, ...]:
    classes = (int((table.labels == label).sum()) for label in (0, 1))
    return len(table), len(set(table.patient_or_case_ids.tolist())), *classes


def _wrapped(text: str) -> list[str]:
    wide = sum(letter.isupper() or east_asian_width(letter) == "W" for letter in text) / len(text)
    return textwrap.wrap(text, int(LETTERS_A_LINE / (1 + wide)), subsequent_indent="   ")


def _box(axes: Any, lines: list[str], left: float, right: float, top: float, bottom: float) -> None:
    across, down = [left, right, right, left], [top, top, bottom, bottom]
    axes.fill(across, down, facecolor="white", edgecolor="black", linewidth=0.6, linestyle="-")
    for row, line in enumerate(lines, start=1):
        place, weight = (left + 0.06, top + LINE_INCHES * (row + 0.3)), "bold" if row == 1 else None
        axes.text(*place, literal(line), fontsize=7, fontweight=weight)


def _arrow(axes: Any, x: float, y: float, across: float, down: float) -> None:
    shape = {"width": 0.006, "head_width": 0.05, "head_length": 0.06, "length_includes_head": True}
    axes.arrow(x, y, across, down, color="black", linewidth=0, **shape)
