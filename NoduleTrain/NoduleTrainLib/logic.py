"""All that the Nodule Train panel does, as calls for the Python console. No Qt here.

`tables` is a study folder, a file or a table node, or a list of those. `options` are those of the
command of the same name, as keywords: `model="lasso-svm", batch=["kvp"]`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.tables.columns import checked_cells
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.commands.options.reading import as_list
from nodulekit.commands.result import Result
from nodulekit.errors import InputError, NodulekitError
from nodulekit.models.model import Model, is_ready_model, model_file
from nodulekit.outputs import single_file
from nodulekit.scene import result_views, views
from nodulekit.scene.analysis import assessed
from nodulekit.scene.commands import Job
from nodulekit.scene.frames import world_point
from nodulekit.scene.nodules import (
    CURRENT,
    MODULE_NAME,
    NoduleInput,
    SceneNodule,
    all_nodules,
    current_nodule,
    nodule_input,
)
from nodulekit.scene.rois import box_from_node
from nodulekit.scene.scans import scan_of
from nodulekit.scene.state import (
    SceneLogic,
    parameter_node,
    read_state,
    referenced_node,
    write_state,
)
from nodulekit.scene.table_choice import TableChoice
from nodulekit.scene.tables import write_rows_to_node
from NoduleTrainLib import roc, scoring
from NoduleTrainLib.scoring import NoduleScore

MODEL = "Model"
SCORE, TRAINING, PREDICTION = "score", "training", "prediction"
COMPARISON, ROBUSTNESS = "comparison", "robustness"
DIFFERENCES, CURVES, ICC = "DifferencesTable", "ComparisonChart", "IccTable"
SCORED_NODULE = "ScoredNodule"
FIGURES, ROC, RANKING, SCORES = "FiguresTable", "RocChart", "RankingTable", "ScoresTable"
NODES_OF = {SCORE: (), TRAINING: (FIGURES, ROC, RANKING), PREDICTION: (SCORES,)}
NODES_OF |= {COMPARISON: (DIFFERENCES, CURVES), ROBUSTNESS: (ICC,)}
KEPT = ("command", "out", "figures", "notes", "report", "models", "counts")
SETTINGS_SHOWN = 200


class NoduleTrainLogic(SceneLogic):
    # The model that scores

    def setModel(self, path: Path | str | None = None) -> Model:
        """A model file, its folder or a ready model's name; with no path, the ready model."""
        is_file = path and not is_ready_model(path)
        file = str(model_file(path).absolute() if is_file else path or "")
        model = scoring.load_model(file)
        self._clear(PREDICTION)
        self.getParameterNode().SetParameter(MODEL, file)
        return model

    def modelPath(self) -> str:
        """Empty for the ready model."""
        return str(self.getParameterNode().GetParameter(MODEL))

    def model(self) -> Model:
        return scoring.load_model(self.modelPath())

    # One nodule

    def currentNodule(self) -> SceneNodule | None:
        """The one that is chosen in Nodule Radiomics."""
        return current_nodule(self.scene)

    def nodules(self) -> list[SceneNodule]:
        """Those on the current nodule's scan."""
        current = self.currentNodule()
        found = [each for each in all_nodules(self.scene) if not each.is_gone]
        return [each for each in found if current and each.volume is current.volume]

    def showNodule(self, nodule: SceneNodule, position_mm: float | None = None) -> None:
        """Make it the current one, and centre the views on it, or on one of its slices."""
        parameter_node(self.scene, MODULE_NAME).SetNodeReferenceID(CURRENT, nodule.node.GetID())
        center = np.mean(nodule_input(nodule).region.corners_mm(), axis=0)
        center[2] = center[2] if position_mm is None else position_mm
        views.jump_to(self.scene, world_point(center, nodule.volume))

    def scoreNodule(self, nodule: SceneNodule | None = None, /, **columns: str) -> NoduleScore:
        """By default the current one. `columns`, such as `contrast="no"`, stay with the nodule."""
        nodule = self._nodule(nodule)
        self._clear(SCORE)
        if columns:
            self.setColumns(nodule, **columns)
        score = scoring.score(nodule_input(nodule), self.modelPath())
        parameters = self.getParameterNode()
        parameters.SetNodeReferenceID(SCORED_NODULE, nodule.node.GetID())
        write_state(parameters, SCORE, score.to_dict())
        return score

    def setColumns(self, nodule: SceneNodule | None = None, /, **columns: str) -> None:
        """By default the current nodule's. Facts such as `age=62` go to all on its scan."""
        self._nodule(nodule).keep_columns(checked_cells(columns))

    def scoreBox(self, volumeNode: Any, roiNode: Any, /, **columns: str) -> NoduleScore:
        """Score what an ROI holds, and leave the scene as it is."""
        scan, box = scan_of(volumeNode), box_from_node(roiNode, volumeNode)
        cells = scan.acquisition | checked_cells(columns)
        given = NoduleInput(roiNode.GetName(), scan.volume, box, False, cells)
        return scoring.score(given, self.modelPath())

    def currentScore(self) -> NoduleScore | None:
        """The current nodule's score, unless its box, outline, scan or model has changed since."""
        parameters, nodule = self.getParameterNode(), self.currentNodule()
        score = read_state(parameters, SCORE, NoduleScore.from_dict)
        if not (score and nodule and nodule.node is parameters.GetNodeReference(SCORED_NODULE)):
            return None
        try:
            return score if score.holds_for(nodule_input(nodule), self.modelPath()) else None
        except NodulekitError:
            return None

    def writeReport(
        self, path: Path | str, nodule: SceneNodule | None = None, overwrite: bool = False
    ) -> None:
        """One HTML page: three views, measurements, and the score with its reasons."""
        from nodulekit.reports.patient import write_nodule_report

        given, model = nodule_input(self._nodule(nodule)), self.model()
        assessment = assessed(given, model)
        with single_file(path, overwrite) as draft:
            write_nodule_report(draft, given.scan, assessment, model, given.columns)

    # Cohorts

    def train(self, tables: Any, out: Path | str, **options: Any) -> Result:
        """Train a model, and evaluate its method by patient."""
        return self.trainingJob("train", tables, out, **options).run()

    def search(self, tables: Any, out: Path | str, **options: Any) -> Result:
        """Search the grid of networks, and evaluate the winner on patients that it never saw."""
        return self.trainingJob("search", tables, out, **options).run()

    def study(self, tables: Any, out: Path | str, **options: Any) -> Result:
        """Run the augmentation and harmonization study."""
        return self.trainingJob("study", tables, out, **options).run()

    def predict(self, tables: Any, out: Path | str, **options: Any) -> Result:
        """Score tables or a case list into the file `out`. With labels, validate as well."""
        return self.predictionJob(tables, out, **options).run()

    def compare(self, results: Any, out: Path | str, **options: Any) -> Result:
        """Compare the AUCs of results, folders or score files on the nodules that they share."""
        return self.comparisonJob(results, out, **options).run()

    def robustness(self, tables: Any, out: Path | str, **options: Any) -> Result:
        """Each feature's ICC, between readers' studies or by perturbing a single study."""
        return self.robustnessJob(tables, out, **options).run()

    # The same as jobs, which the panel runs in a child process.

    def trainingJob(
        self, command: str, tables: Any, out: Path | str, /, **options: Any
    ) -> Job[Result]:
        choice = TableChoice.of(tables, options)
        if options.get("min_icc") is not None and choice.fills and len(choice.sources) == 1:
            # The command reads a filled-in copy, which has no scans to perturb.
            options["repeats"] = options.get("repeats") or choice.paths
        keywords = choice.writing_to(out) | options
        return self._job(TRAINING, command, keywords, lambda: (self.figuresTable(), self.plotRoc()))

    def predictionJob(self, tables: Any, out: Path | str, **options: Any) -> Job[Result]:
        options.setdefault("model", self.modelPath())
        keywords = TableChoice.of(tables, options).writing_to(out) | options
        return self._job(
            PREDICTION, "predict", keywords, lambda: result_views.show_table(self.scoresTable())
        )

    def comparisonJob(self, results: Any, out: Path | str, **options: Any) -> Job[Result]:
        paths = [Path(each.out if isinstance(each, Result) else each) for each in as_list(results)]
        keywords = {"results": [path.absolute() for path in paths], "out": Path(out).absolute()}
        return self._job(COMPARISON, "compare", keywords | options, self.plotComparison)

    def robustnessJob(self, tables: Any, out: Path | str, **options: Any) -> Job[Result]:
        keywords = TableChoice.of(tables, options).writing_to(out)
        return self._job(
            ROBUSTNESS,
            "robustness",
            keywords | options,
            lambda: result_views.show_table(self.iccTable()),
        )

    # The last results. Their nodes are made again if they were deleted.

    def trainingResult(self) -> Result | None:
        return read_state(self.getParameterNode(), TRAINING, Result.from_dict)

    def predictionResult(self) -> Result | None:
        return read_state(self.getParameterNode(), PREDICTION, Result.from_dict)

    def comparisonResult(self) -> Result | None:
        return read_state(self.getParameterNode(), COMPARISON, Result.from_dict)

    def robustnessResult(self) -> Result | None:
        return read_state(self.getParameterNode(), ROBUSTNESS, Result.from_dict)

    def differencesTable(self) -> Any:
        """The last comparison's paired differences, as a table node."""
        rows = read_rows(Path(self._required(COMPARISON).out) / "differences.csv")
        return self._table(DIFFERENCES, "AUC differences", rows)

    def iccTable(self) -> Any:
        """Each feature's ICC from the last `robustness`, as a table node."""
        return self._table(ICC, "ICC", read_rows(Path(self._required(ROBUSTNESS).out) / "icc.csv"))

    def figuresTable(self) -> Any:
        """The last training's figures with their intervals, as a table node."""
        rows = [figure.to_dict() for figure in self._required(TRAINING).figures]
        rows = [{name: cell for name, cell in row.items() if name != "minus"} for row in rows]
        return self._table(FIGURES, "Performance", rows)

    def rankingTable(self) -> Any:
        """The last search's best settings. Their selection scores are not a performance."""
        rows = read_rows(Path(self._required(TRAINING).out) / "results.csv")
        return self._table(RANKING, "Search ranking", rows[:SETTINGS_SHOWN])

    def scoresTable(self) -> Any:
        """The last prediction's rows, as a table node."""
        node = self.getParameterNode().GetNodeReference(SCORES)
        return node or self._table(
            SCORES, "Scores", read_rows(Path(self._required(PREDICTION).out))
        )

    def plotRoc(self) -> Any:
        """Show the last training's ROC curves, and return the chart node."""
        return self._plot(TRAINING, ROC, "ROC", "ROC on unseen patients")

    def plotComparison(self) -> Any:
        """The same for the last comparison."""
        return self._plot(COMPARISON, CURVES, "Compared ROC", "ROC on the same nodules")

    def _plot(self, result: str, role: str, name: str, title: str) -> Any:
        parameters = self.getParameterNode()
        chart = parameters.GetNodeReference(role)
        if chart is None:
            curves = roc.roc_curves(self._required(result))
            chart = referenced_node(parameters, role, "vtkMRMLPlotChartNode", name)
            roc.draw_roc(chart, curves, title)
        result_views.show_chart(chart)
        return chart

    def _nodule(self, nodule: SceneNodule | None) -> SceneNodule:
        if (nodule := nodule or self.currentNodule()) is None or nodule.is_gone:
            raise InputError("there is no nodule; mark one in Nodule Radiomics")
        return nodule

    def _job(
        self, name: str, command: str, keywords: dict[str, Any], show: Callable[[], object]
    ) -> Job[Result]:
        def finish(result: Result) -> Result:
            self._keep(name, result)
            show()
            return result

        self._clear(name)
        return Job(command, keywords, finish)

    def _table(self, role: str, name: str, rows: list[dict[str, Any]]) -> Any:
        node = referenced_node(self.getParameterNode(), role, "vtkMRMLTableNode", name)
        write_rows_to_node(node, list(rows[0]) if rows else [], [row.values() for row in rows])
        node.SetLocked(True)
        return node

    def _keep(self, name: str, result: Result) -> None:
        self._clear(name)
        stored = {part: value for part, value in result.to_dict().items() if part in KEPT}
        write_state(self.getParameterNode(), name, stored)

    def _clear(self, name: str) -> None:
        parameters = self.getParameterNode()
        write_state(parameters, name, None)
        result_views.remove_results(parameters, *NODES_OF[name])

    def _required(self, name: str) -> Result:
        if (result := read_state(self.getParameterNode(), name, Result.from_dict)) is None:
            raise InputError(f"there is no {name} result yet; run one first")
        return result
