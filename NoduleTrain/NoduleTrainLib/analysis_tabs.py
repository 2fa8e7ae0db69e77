"""The Compare and Robustness tabs: a list of inputs, one button, and a grid of results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from nodulekit.commands.result import Result
from nodulekit.panel.base import Panel
from nodulekit.panel.choices import typed_words
from nodulekit.panel.dialogs import open_file
from nodulekit.panel.display import bullets, fill_grid, say, stretch_column
from nodulekit.panel.tables_part import TablesPart, leave_to_write, show_folder
from nodulekit.reports.findings import FIGURES_FOLDER
from nodulekit.scene import result_views
from nodulekit.scene.commands import Job
from NoduleTrainLib.figures import with_interval
from NoduleTrainLib.logic import NoduleTrainLogic

MOST_ROWS = 20


class _AnalysisTab:
    """Its controls' names start with `command`, as in compareButton."""

    command: str
    tables: TablesPart

    def __init__(self, panel: Panel, logic: NoduleTrainLogic, table: Callable[[], Any]) -> None:
        self.panel, self.logic, self.ui = panel, logic, panel.ui
        panel.bind(self._control("Path"), f"{self.command}Folder")
        for name, action in (
            ("Button", self._start),
            ("TableButton", lambda: result_views.show_table(table())),
            ("ReportButton", lambda: self._open("report.html")),
            ("FiguresButton", lambda: self._open(FIGURES_FOLDER)),
        ):
            panel.on_click(self._control(name), action)

    def result(self) -> Result | None:
        raise NotImplementedError

    def job(self, folder: Path, **options: Any) -> tuple[str, Job[Result]]:
        """With its title."""
        raise NotImplementedError

    def missing(self) -> str:
        raise NotImplementedError

    def shown(self, result: Result) -> tuple[str, list[str], list[list[str]]]:
        """The headline, and the grid's headings and rows."""
        raise NotImplementedError

    def list_choices(self) -> None:
        self.tables.read()

    def refresh(self) -> None:
        self.tables.refresh()
        missing, result, grid = self.missing(), self.result(), self._control("Grid")
        self.panel.require(self._control("Button"), self.panel.busy() or missing)
        say(self._control("Hint"), missing)
        planned = None if missing else self._folder()
        show_folder(self._control("FolderLabel"), planned, result.out if result else None)
        self._control("Result").visible = result is not None
        headline, headings, rows = self.shown(result) if result else ("", [], [])
        say(self._control("Headline"), headline)
        if result:
            grid.columnCount = len(headings)
            grid.setHorizontalHeaderLabels(headings)
            stretch_column(grid, 0)
            fill_grid(grid, rows, MOST_ROWS)
            say(self._control("Notes"), bullets(result.notes))

    def _control(self, name: str) -> Any:
        return getattr(self.ui, self.command + name)

    def _folder(self) -> Path:
        return self.tables.results_folder(self._control("Path").currentPath, self.command)

    def _start(self) -> None:
        if leave := leave_to_write(folder := self._folder()):
            self.panel.start(*self.job(folder, **leave), self._control("Result"))

    def _open(self, name: str) -> None:
        if result := self.result():
            open_file(Path(result.out, name))


class CompareTab(_AnalysisTab):
    command = "compare"

    def __init__(self, panel: Panel, logic: NoduleTrainLogic) -> None:
        super().__init__(panel, logic, logic.differencesTable)
        ui = self.ui
        self.tables = TablesPart(panel, ui.compareHolder, "compared", lists=True)
        self.joined = TablesPart(panel, ui.baselineHolder, "baselines", lists=True)
        for part in (self.tables, self.joined):
            part.starts_with_study = False
            # It would read a node as a table of features.
            part.ui.tableSelector.visible = False
        self.tables.ui.addStudyButton.text = _("Add folder…")
        self.tables.ui.addStudyButton.toolTip = _("A folder from training or scoring.")
        self.tables.ui.joinLabel.visible = self.tables.ui.joinPath.visible = False
        self.joined.ui.readingSection.visible = False
        panel.on_click(ui.compareRocButton, logic.plotComparison)
        panel.bind(ui.scoreColumnEdit, "ScoreColumn")

    def refresh(self) -> None:
        self.joined.refresh()
        super().refresh()

    def result(self) -> Result | None:
        return self.logic.comparisonResult()

    def missing(self) -> str:
        return "" if self.tables.sources() else _("Add the results that you want to compare.")

    def job(self, folder: Path, **options: Any) -> tuple[str, Job[Result]]:
        options |= {
            name: value for name, value in vars(self.tables.choice().naming).items() if value
        }
        options |= {"join": self.joined.sources()}
        options |= {"score_column": typed_words(self.ui.scoreColumnEdit)}
        return _("Comparing"), self.logic.comparisonJob(self.tables.sources(), folder, **options)

    def shown(self, result: Result) -> tuple[str, list[str], list[list[str]]]:
        rows = [
            [
                f"{each.rows}\n\N{MINUS SIGN} {each.minus}" if each.minus else each.rows,
                str(each.nodules),
                with_interval(each).replace(" ", "\n", 1),
            ]
            for each in result.figures
        ]
        differences = [each for each in result.figures if each.name != "auc"]
        first = (differences or result.figures)[0]
        headline = _("{name}: AUC {value}.").format(name=first.title, value=with_interval(first))
        return headline, ["", _("Nodules"), _("AUC (95% interval)")], rows


class RobustnessTab(_AnalysisTab):
    command = "robustness"

    def __init__(
        self, panel: Panel, logic: NoduleTrainLogic, train_with: Callable[[str], None]
    ) -> None:
        super().__init__(panel, logic, logic.iccTable)
        self.tables = TablesPart(panel, self.ui.robustnessHolder, "readers", lists=True)
        panel.bind(self.ui.copiesSpin, "Copies")
        panel.on_click(self.ui.useIccButton, lambda: train_with(getattr(self.result(), "out", "")))

    def refresh(self) -> None:
        self.ui.copiesLabel.visible = self.ui.copiesSpin.visible = self._perturbs()
        super().refresh()

    def result(self) -> Result | None:
        return self.logic.robustnessResult()

    def missing(self) -> str:
        return "" if self.tables.sources() else _("Add a study, or one study for each reader.")

    def job(self, folder: Path, **options: Any) -> tuple[str, Job[Result]]:
        options |= {"copies": self.ui.copiesSpin.value} if self._perturbs() else {}
        return _("Measuring"), self.logic.robustnessJob(self.tables.choice(), folder, **options)

    def shown(self, result: Result) -> tuple[str, list[str], list[list[str]]]:
        counts = result.counts
        grades = {
            "excellent": _("Excellent: 0.9 or more"),
            "good": _("Good: 0.75 to 0.9"),
            "moderate": _("Moderate: 0.5 to 0.75"),
            "poor": _("Poor: below 0.5"),
        }
        headline = _("{count} of {total} features have an ICC of 0.75 or more.").format(
            count=counts["excellent"] + counts["good"], total=sum(counts.values())
        )
        for dice in result.figures:
            headline += " " + _("Mean Dice: {value}.").format(value=with_interval(dice))
        rows = [[title, str(counts[grade])] for grade, title in grades.items()]
        return headline, [_("ICC"), _("Features")], rows

    def _perturbs(self) -> bool:
        return len(self.tables.sources()) < 2
