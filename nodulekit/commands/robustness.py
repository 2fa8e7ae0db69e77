"""nodulekit robustness: each feature's ICC, between readers or under perturbation."""

from nodulekit.commands.options import common
from nodulekit.commands.options.reading import Option, Options, grouped
from nodulekit.commands.result import Figure, Result
from nodulekit.evaluation.robustness.perturbation import KINDS, Perturbation
from nodulekit.progress import Progress

_USUAL = Perturbation()
_PERTURBING = grouped(
    "perturbing one study",
    Option("perturb", str, "KIND", f"any of {', '.join(KINDS)} (default: all)", KINDS, count="+"),
    Option("copies", int, "N", f"perturbed copies of each nodule (default: {_USUAL.copies})"),
    Option("outline_mm", float, "SD", f"how far the edge moves (default: {_USUAL.outline_mm:g})"),
    Option("noise_hu", float, "SD", f"the added noise (default: {_USUAL.noise_hu:g})"),
)
OPTIONS = [
    *common.table_options("STUDY"),
    *common.result_options(),
    Option("plot", str, "FEATURE", "the features that get Bland-Altman plots", count="+"),
    *_PERTURBING,
    common.SEED,
    *common.RUNNING,
]


def run(options: Options, progress: Progress) -> Result:
    # Imported here, so that the help does not wait for matplotlib.
    from nodulekit.workflows.robustness import LEFT_OUT_FILE, robustness

    given = options.given(*(each.name for each in _PERTURBING))
    is_perturbed = given or len(options.tables) == 1
    summary = robustness(
        common.table_source(options),
        options.out,
        Perturbation(**given, seed=options.seed) if is_perturbed else None,
        options.plot,
        common.workers(options),
        progress,
        call=options.call,
        **common.protection(options),
    )
    repeats, counts, dice = summary.measured.repeats, summary.counts, summary.dice
    nodules, failures = len(repeats.case_ids), summary.measured.left_out if is_perturbed else {}
    headline = (
        f"ICC(2,1) of {len(repeats.names)} features in {nodules} nodules, from {repeats.source}:",
        "  " + ", ".join(f"{count} {grade}" for grade, count in counts.items()),
    )
    return Result(
        figures=(Figure("robustness", "all", nodules, "dice", **vars(dice)),) if dice else (),
        counts=counts,
        headline=(*headline, f"  mean Dice {dice:.3f}") if dice else headline,
        notes=summary.notes,
        report=str(summary.report),
        failures=tuple(failures.items()),
        failure_list=str(options.out / LEFT_OUT_FILE),
        is_clean=not failures,
    )
