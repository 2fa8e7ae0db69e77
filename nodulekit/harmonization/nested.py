"""Optimized permutation nested ComBat (Horng et al., 2022): a step a column, in the best order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nodulekit.harmonization.cells import Adjusted, Cells
from nodulekit.harmonization.combat import StepFitter
from nodulekit.harmonization.design import Design
from nodulekit.harmonization.rank_tests import AndersonDarling
from nodulekit.harmonization.step import Step

ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Order:
    """`dependent_pairs` counts the (feature, column) pairs that still differ between protocols."""

    steps: dict[str, Step]
    dependent_pairs: int


def try_orders(cells: Cells, designs: Sequence[Design], fit_step: StepFitter) -> Iterator[Order]:
    """Every order, as `itertools.permutations` lists them. Orders that begin alike share steps."""
    test = AndersonDarling([design.codes[cells.of_scans] for design in designs], cells.blocks)

    def extend(current: Adjusted, steps: dict[str, Step]) -> Iterator[Order]:
        remaining = [design for design in designs if design.column not in steps]
        if not remaining:
            yield Order(steps, int((test.p_values(current.values()) < ALPHA).sum()))
        for design in remaining:
            step = fit_step(current, design)
            adjusted = current.after(step, design.codes, design.covariates)
            yield from extend(adjusted, steps | {design.column: step})

    return extend(Adjusted.raw(cells), {})
