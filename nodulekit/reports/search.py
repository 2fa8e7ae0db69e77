"""What a search leaves: a row for every setting, and the evaluation report with its own tables."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.evaluation.search.nested import SearchResult
from nodulekit.evaluation.search.ranking import SelectionScores, Trial
from nodulekit.evaluation.search.rounds import best_of_each_kind
from nodulekit.evaluation.search.settings import Grid, SearchSettings
from nodulekit.evaluation.summary import Evaluation
from nodulekit.features.settings import SliceSettings
from nodulekit.models.network.settings import OPTIMIZER_NAMES
from nodulekit.reports.departures import SEARCH_READINGS
from nodulekit.reports.evaluation import evaluation_context
from nodulekit.reports.figures import BLUE, GREY, VERMILION, journal_figure, picture
from nodulekit.reports.findings import RANKING_FILE, SELECTION_FIGURE, Findings
from nodulekit.reports.page import write_page
from nodulekit.settings import departures

BEST_SHOWN = 10
AXES = tuple(axis.name for axis in fields(Grid))
SCORES = tuple(score.name for score in fields(SelectionScores))


def result_rows(result: SearchResult, settings: SearchSettings) -> list[dict[str, Any]]:
    """The best first. Every score's name says that it is a selection score."""
    won = result.ranked.index(result.choice.winner)
    rows = []
    for position, trial in enumerate(result.ranked):
        status = "winner" if position == won else _status(trial, len(result.rounds))
        if position < won and status == "finished":
            status = "unusable when trained on all patients"
        scores = asdict(trial.scores) if trial.scores else dict.fromkeys(SCORES)
        rows.append(
            {
                "rank": position + 1,
                "status": status,
                **_setting(trial, settings),
                "round": trial.round,
                "folds": result.rounds[trial.round - 1].folds or "leave-one-out",
                "epochs_run": trial.epochs_run,
                **{f"selection_{name}": value for name, value in scores.items()},
            }
        )
    return rows


def write_search_report(
    result: SearchResult, settings: SearchSettings, path: Path, folder: Path, findings: Findings
) -> None:
    model, [evaluation] = findings.model, findings.evaluations
    context = evaluation_context(folder, findings, _method(result, settings))
    if model.settings.preset:
        context["departures"] = _departures(context["departures"], settings)
        context["readings"] += SEARCH_READINGS
    rows = result_rows(result, settings)
    write_rows(path.with_name(RANKING_FILE), list(rows[0]), (row.values() for row in rows))
    row_of = dict(zip(result.ranked, rows, strict=True))
    kinds = [row_of[trial] for trial in best_of_each_kind(result.ranked)]
    write_page(
        "search.html",
        path,
        **context,
        search=settings,
        rounds=result.rounds,
        winner=row_of[result.choice.winner],
        kinds=sorted(kinds, key=lambda row: (row["architecture"], row["embedding"])),
        best=rows[:BEST_SHOWN],
        outer=[_setting(choice.winner, settings) for choice in result.outer],
        diverged=sum(trial.scores is None for trial in result.ranked),
        optimizer_names=OPTIMIZER_NAMES,
        optimism=_optimism_figure(folder / SELECTION_FIGURE, result, evaluation),
    )


def _setting(trial: Trial, settings: SearchSettings) -> dict[str, Any]:
    network, binnings = trial.candidate.network, settings.binnings
    return {
        **({"binning": _binning(binnings[trial.candidate.binning])} if binnings else {}),
        **{axis: getattr(network, axis) for axis in AXES},
        "layers": " ".join(map(str, (trial.inputs, *network.hidden_sizes, 2))),
        "parameters": trial.parameters,
    }


def _binning(binning: SliceSettings) -> str:
    by_width = binning.binning == "width"
    return f"{binning.bin_width_hu:g} HU" if by_width else f"{binning.bin_count} bins"


def _status(trial: Trial, rounds: int) -> str:
    if trial.scores is None:
        return "diverged"
    if trial.scores.one_class:
        return "one class"
    return "finished" if trial.round == rounds else "dropped early"


def _method(result: SearchResult, settings: SearchSettings) -> str:
    axes = {axis.replace("_", " "): getattr(settings.grid, axis) for axis in AXES}
    if settings.binnings:
        axes["binning"] = tuple(map(_binning, settings.binnings))
    grid = "; ".join(f"{name} {', '.join(map(str, values))}" for name, values in axes.items())
    folds = result.rounds[-1].folds
    sentences = [
        f"The network was chosen from {settings.size:,} settings ({grid}) by "
        f"{f'{folds}-fold' if folds else 'leave-one-out'} cross-validation by patient: highest "
        f"{'AUC, then ' if settings.rank_by == 'auc' else ''}sensitivity, then specificity, then "
        "slice diagnostic index, then fewest parameters. Settings that gave every nodule one "
        "class came last."
    ]
    if len(result.rounds) > 1:
        counts = ", ".join(f"{each.runs:,}" for each in result.rounds)
        sentences.append(
            f"Successive halving on fewer folds and epochs thinned the grid ({counts} runs)."
        )
    if result.outer:
        sentences.append(f"There were {len(result.outer)} outer folds.")
        if settings.exhaustive:
            sentences.append("Their own searches used successive halving.")
    return " ".join(sentences)


def _departures(of_training: Sequence[str], settings: SearchSettings) -> list[str]:
    """The paper's network came out of its search, so another winner is no departure."""
    lines = [line for line in of_training if not line.startswith("network ")]
    lines += departures({"grid": settings.grid.to_dict()}, {"grid": Grid().to_dict()})
    if settings.rank_by != "cascade":
        lines.append("ranked by AUC, not by the cascade")
    return lines + ([] if settings.exhaustive else ["successive halving, not every setting"])


def _optimism_figure(stem: Path, result: SearchResult, evaluation: Evaluation) -> str:
    last_round = [trial for trial in result.ranked if trial.round == len(result.rounds)]
    groups = {
        "Settings run in full (selection scores)": (last_round, GREY, "."),
        "The winner (selection score)": ([result.choice.winner], VERMILION, "o"),
    }
    points = {
        name: sorted({(t.scores.specificity, t.scores.sensitivity) for t in trials if t.scores})
        for name, (trials, *_) in groups.items()
    }
    across, up = evaluation.overall.specificity, evaluation.overall.sensitivity
    unseen = "On unseen patients (performance)"
    points[unseen] = [(across.value, up.value)] if across and up else []
    rows = [(name, *point) for name, each in points.items() for point in each]
    numbers = dict(
        zip(("point", "specificity", "sensitivity"), zip(*rows, strict=True), strict=False)
    )
    with journal_figure(stem, numbers, height=3.6, margins=(0.5, 1.0)) as axes:
        for name, (_, colour, marker) in groups.items():
            x, y = np.reshape(points[name], (-1, 2)).T
            axes.plot(x, y, marker, color=colour, markersize=5, label=name)
        if across and up:
            axes.plot(across.value, up.value, "s", color=BLUE, label=unseen)
            axes.hlines(up.value, across.low, across.high, color=BLUE)
            axes.vlines(across.value, up.low, up.high, color=BLUE)
        axes.plot([0, 1], [1, 0], ":", color=GREY)
        limits = (-0.03, 1.03)
        axes.set(xlabel="Specificity", ylabel="Sensitivity", xlim=limits, ylim=limits)
        axes.figure.legend(loc="lower center")
    return picture(stem)
