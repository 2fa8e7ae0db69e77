"""A cohort's figures on the panel: a row for each group, and each value over its interval."""

from collections.abc import Sequence
from typing import Any

from slicer.i18n import tr as _

from nodulekit.commands.result import Figure
from nodulekit.panel.display import fill_grid, say, stretch_column


def show_figures(title: Any, grid: Any, figures: Sequence[Figure]) -> None:
    names = {
        "auc": _("AUC"),
        "size_auc": _("Size alone"),
        "weighted_accuracy": _("Balanced acc."),
        "sensitivity": _("Sensitivity"),
        "specificity": _("Specificity"),
    }
    figures = [figure for figure in figures if figure.name in names]
    shown = [name for name in names if any(figure.name == name for figure in figures)]
    kinds = list(dict.fromkeys(figure.evaluation for figure in figures))
    rows: dict[str, dict[str, str]] = {}
    for figure in figures:
        cell = f"{figure.value:.2f}\n{figure.low:.2f}\N{EN DASH}{figure.high:.2f}"
        rows.setdefault(_row_title(figure, has_two_kinds=len(kinds) > 1), {})[figure.name] = cell
    grid.columnCount = 1 + len(shown)
    grid.setHorizontalHeaderLabels(["", *(names[name] for name in shown)])
    stretch_column(grid, 0)
    fill_grid(grid, [[row, *(cells.get(n, "") for n in shown)] for row, cells in rows.items()])
    heading = _("{evaluations}, with 95% intervals:")
    both = _(" and ").join(map(_title, kinds)).capitalize()
    say(title, heading.format(evaluations=both) if kinds else "")


def show_parts(grid: Any, figures: Sequence[Figure]) -> None:
    """The clinical, radiomic and combined models, if there are clinical variables."""
    found = _overall(figures)
    titles = {
        "clinical_auc": _("Clinical model"),
        "radiomic_auc": _("Radiomic model"),
        "auc": _("Combined model"),
        "auc_minus_clinical": _("Combined minus clinical"),
        "auc_minus_radiomic": _("Combined minus radiomic"),
    }
    rows = [[title, with_interval(found[name])] for name, title in titles.items() if name in found]
    grid.columnCount = 2
    grid.setHorizontalHeaderLabels(["", _("AUC (95% interval)")])
    stretch_column(grid, 0)
    fill_grid(grid, rows if len(rows) > 1 else [])


def balanced_point(figures: Sequence[Figure]) -> str:
    found = _overall(figures)
    rates = [found.get(f"balanced_{name}") for name in ("sensitivity", "specificity")]
    text = _("At the balanced threshold, sensitivity is {} and specificity {}.")
    return text.format(*map(with_interval, filter(None, rates))) if all(rates) else ""


def with_interval(figure: Figure) -> str:
    """A difference has its sign, and a third decimal, as it is often under 0.01."""
    is_difference = figure.name.startswith(("auc_minus", "auc_difference"))
    numbers = (figure.value, figure.low, figure.high)
    return _("{} ({} to {})").format(
        *(f"{n:+.3f}" if is_difference else f"{n:.2f}" for n in numbers)
    )


def _overall(figures: Sequence[Figure]) -> dict[str, Figure]:
    """Those of all nodules in the first evaluation, which is the test set if there is one."""
    overall = [each for each in figures if each.rows == "all"]
    return {each.name: each for each in overall if each.evaluation == overall[0].evaluation}


def headline(figures: Sequence[Figure]) -> str:
    """The AUC over all nodules, beside size alone. A study has one for each arm."""
    found = _overall(figures)
    if (auc := found.get("auc")) is None:
        arms = [f"{each.rows} {each.value:.2f}" for each in figures if each.name == "auc"]
        return _("Mean AUC on early scans: {arms}.").format(arms=", ".join(arms)) if arms else ""
    text = _("{title}: AUC {value:.2f} ({low:.2f} to {high:.2f}).").format(
        title=_title(auc.evaluation), **vars(auc)
    )
    if size := found.get("size_auc"):
        text += " " + _("Size alone: {value:.2f}.").format(value=size.value)
    if gain := found.get("auc_minus_clinical"):
        text += " " + _("The image adds {value}.").format(value=with_interval(gain))
    return text


def _title(kind: str) -> str:
    return {
        "cross-validation": _("Cross-validation by patient"),
        "nested": _("Nested cross-validation by patient"),
        "test": _("Held-out test set"),
        "external": _("External validation"),
        "overlapping": _("Validation that includes training patients"),
        "unchecked": _("Validation, independence not checked"),
        "study": _("Means over the trials, on early scans"),
    }[kind]


def _row_title(figure: Figure, has_two_kinds: bool) -> str:
    if figure.evaluation == "study":
        return figure.rows.capitalize()
    is_early = figure.rows == "early"
    if has_two_kinds:
        kind = _("Test set") if figure.evaluation == "test" else _("Cross-validation")
        return f"{kind}\n{_('early') if is_early else _('all')} ({figure.nodules})"
    return f"{_('Early scans') if is_early else _('All nodules')}\n({figure.nodules})"
