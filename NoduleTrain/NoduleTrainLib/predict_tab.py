"""The Predict tab: the model, the current nodule's score, and a cohort's."""

from collections.abc import Callable
from pathlib import Path

import slicer
import vtk
from slicer.i18n import tr as _

from nodulekit.commands.result import FAILED, OUTSIDE, Result
from nodulekit.errors import NodulekitError
from nodulekit.models.model import Model
from nodulekit.models.network.classifier import MAJORITY
from nodulekit.panel.base import Panel
from nodulekit.panel.choices import choose, chosen, fill_choices
from nodulekit.panel.dialogs import ask_file, ask_report_path, for_panel, open_file
from nodulekit.panel.display import bullets, fill_grid, say, score_details, stretch_column
from nodulekit.panel.tables_part import TablesPart, leave_to_write
from nodulekit.scene import result_views
from nodulekit.scene.nodules import MODULE_NAME, SceneNodule
from nodulekit.scene.protocols import column_title
from nodulekit.scene.state import parameter_node
from nodulekit.scene.watcher import Watcher
from NoduleTrainLib.clinical import FactsForm
from NoduleTrainLib.figures import show_figures
from NoduleTrainLib.logic import NoduleTrainLogic
from NoduleTrainLib.scoring import NoduleScore

CONTENT_EVENTS = (
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointModifiedEvent,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkSegmentation.SourceRepresentationModified,
)


class PredictTab:
    def __init__(self, panel: Panel, logic: NoduleTrainLogic) -> None:
        self.panel, self.logic, self.ui = panel, logic, panel.ui
        ui = self.ui
        self.tables = TablesPart(panel, ui.cohortHolder, "cohort", lists=True)
        self.facts = FactsForm(ui.factsPanel, self._store_fact)
        self._watcher = Watcher(panel.update_soon)
        self._trusted: object = None
        stretch_column(ui.voteGrid, 2)
        panel.bind(ui.reportsCheck, "NoduleReports")
        panel.bind(ui.scoresPrevalenceSpin, "ScoresPrevalence")
        panel.bind(ui.scoresPath, "ScoresFolder")
        ui.noduleCombo.connect("activated(int)", lambda: panel.guarded(self._show_nodule))
        ui.voteGrid.connect("cellClicked(int,int)", self._on_vote_clicked)
        for button, action in (
            (ui.loadModelButton, self._load_model),
            (ui.readyModelButton, logic.setModel),
            (ui.drawButton, lambda: slicer.util.selectModule(MODULE_NAME)),
            (ui.scoreButton, self._score),
            (ui.neededButton, self._score_with_value),
            (ui.noduleReportButton, self._save_report),
            (ui.cohortButton, self._score_cohort),
            (ui.scoresButton, lambda: result_views.show_table(logic.scoresTable())),
            (ui.scoresFolderButton, lambda: self._open(lambda result: Path(result.out).parent)),
            (ui.validationButton, lambda: self._open(lambda result: Path(result.report))),
        ):
            panel.on_click(button, action)

    def list_choices(self) -> None:
        self.tables.read()

    def refresh(self) -> None:
        ui, panel, nodule = self.ui, self.panel, self.logic.currentNodule()
        model, no_model = self._draw_model()
        self.follow(nodule)
        names = {n.node.GetID(): f"{n.name} ({n.volume.GetName()})" for n in self.logic.nodules()}
        fill_choices(ui.noduleCombo, names)
        choose(ui.noduleCombo, nodule.node.GetID() if nodule else "")
        ui.noduleCombo.visible, ui.drawButton.visible = nodule is not None, nodule is None
        no_nodule = "" if nodule else _("Mark a nodule first.")
        if model and not model.extraction:
            no_nodule = _("This model was trained on a table alone, so it scores only tables.")
        panel.require(ui.scoreButton, no_model or no_nodule, ui.scoreHint)
        facts = model.needed_facts if model and not no_nodule else ()
        self.facts.show(facts, nodule.state.columns if nodule else {})
        score = self.logic.currentScore()
        ui.scorePanel.visible = ui.verdict.visible = bool(score and model)
        if score and model:
            self._draw_score(score, model)

        self.tables.refresh()
        self._draw_trust()
        no_cohort = self.tables.problem and _("Add a study, a case list or a table first.")
        panel.require(ui.cohortButton, panel.busy() or no_model or no_cohort, ui.cohortHint)
        result = self.logic.predictionResult()
        ui.cohortResult.visible = ui.cohortCounts.visible = result is not None
        if result is not None:
            self._draw_cohort(result)

    def _draw_trust(self) -> None:
        """The user vouches for one table and one model, and not for the next."""
        pair = (self.tables.choice().sources, self.logic.modelPath())
        if pair != self._trusted:
            self.ui.trustCheck.checked, self._trusted = False, pair
        self.ui.trustCheck.visible = bool(pair[0])

    def _draw_model(self) -> tuple[Model | None, str]:
        ui, path = self.ui, self.logic.modelPath()
        ui.readyModelButton.visible = bool(path)
        ui.modelName.text = _model_name(path)
        try:
            model = self.logic.model()
        except NodulekitError as error:
            say(ui.modelAbout, "")
            return None, for_panel(str(error))
        lines = [_("Trained on {nodules} nodules of {patients} patients.").format(**vars(model))]
        if model.needed_facts:
            names = ", ".join(fact.name for fact in model.needed_facts)
            lines.append(_("It also needs {names}.").format(names=names))
        if model.synthetic:
            lines.append(_("They were synthetic, so its scores say nothing about real nodules."))
        elif model.settings.label_meaning == "suspicion":
            lines.append(
                _(
                    "It learned radiologists' suspicion, not pathology: "
                    "its score is not a probability of cancer."
                )
            )
        say(ui.modelAbout, " ".join(lines))
        return model, ""

    def _draw_score(self, score: NoduleScore, model: Model) -> None:
        ui, details, votes = self.ui, "", []
        ui.verdict.text = score.word.capitalize() or _("No prediction")
        if score.word and score.score is not None:
            details = score_details(score.score, score.score_range, score.reasons, model)
            votes = [
                [f"{position:.1f}", f"{output:.2f}", model.words[output >= MAJORITY]]
                for position, output in score.votes
            ]
        say(ui.scoreDetails, details)
        fill_grid(ui.voteGrid, votes)
        tally = _("{count} of {total} slices vote {word}. Click one to see it.").format(
            count=sum(row[2] == model.words[1] for row in votes),
            total=len(votes),
            word=model.words[1],
        )
        say(ui.voteLabel, tally if votes else "")
        warnings = "\n".join(map(for_panel, score.warnings))
        ui.neededPanel.visible = bool(score.needed)
        for column, values in list(score.needed.items())[:1]:
            names = ", ".join(map(column_title, score.needed))
            warnings = _("Enter what the model needs and the scan does not give: {}.").format(names)
            ui.neededLabel.text = f"{column_title(column)}:"
            fill_choices(ui.neededCombo, {value: value for value in ["", *values]})
        say(ui.scoreWarning, warnings)

    def _draw_cohort(self, result: Result) -> None:
        ui = self.ui
        words = {OUTSIDE: _("without a prediction"), FAILED: _("could not be scored")}
        counts = [f"{count} {words.get(name, name)}" for name, count in result.counts.items()]
        ui.cohortCounts.text = _("Many nodules: {counts} ({model})").format(
            counts=", ".join(counts), model=_model_name(result.models[0])
        )
        show_figures(ui.validationTitle, ui.validationGrid, result.figures)
        notes = list(result.notes)
        if words.keys() & result.counts.keys():
            notes.append(_("The table's warnings column says why a nodule has no prediction."))
        say(ui.cohortNotes, bullets(notes))
        ui.validationButton.visible = bool(result.report)

    def follow(self, nodule: SceneNodule | None) -> None:
        """A score must go as soon as what it was computed from changes."""
        self._watcher.let_go()
        nodes = [parameter_node(self.logic.scene, MODULE_NAME)]
        if nodule is not None:
            nodes += [nodule.node, nodule.volume, nodule.markup, nodule.segmentation]
        self._watcher.watch(nodes, vtk.vtkCommand.ModifiedEvent, *CONTENT_EVENTS)

    def let_go(self) -> None:
        self._watcher.let_go()

    def _load_model(self) -> None:
        if path := ask_file(_("Choose a model"), "JSON (*.json)"):
            self.logic.setModel(path)

    def _show_nodule(self) -> None:
        self.logic.showNodule(
            SceneNodule(self.logic.scene.GetNodeByID(chosen(self.ui.noduleCombo)))
        )

    def _on_vote_clicked(self, row: int, _column: int) -> None:
        nodule, score = self.logic.currentNodule(), self.logic.currentScore()
        if nodule and score:
            self.panel.guarded(lambda: self.logic.showNodule(nodule, score.votes[row][0]))

    def _store_fact(self, name: str, cell: str) -> None:
        self.panel.guarded(lambda: self.logic.setColumns(**{name: cell}))

    def _score(self, **columns: str) -> None:
        if nodule := self.logic.currentNodule():
            # A field that was left empty says that the fact is unknown.
            columns |= {name: "" for name in self.facts.fields if name not in nodule.state.columns}
        with slicer.util.WaitCursor():
            self.logic.scoreNodule(**columns)
        self.panel.scroll_to(self.ui.noduleSection)
        result_views.close_charts_and_tables(self.logic.scene)

    def _score_with_value(self) -> None:
        if score := self.logic.currentScore():
            self._score(**{next(iter(score.needed)): self.ui.neededCombo.currentText})

    def _save_report(self) -> None:
        nodule = self.logic.currentNodule()
        if nodule and (path := ask_report_path(nodule)):
            with slicer.util.WaitCursor():
                self.logic.writeReport(path, overwrite=True)
            open_file(path)

    def _score_cohort(self) -> None:
        folder = self.tables.results_folder(self.ui.scoresPath.currentPath, "scores")
        if leave := leave_to_write(folder):
            options = {
                "reports": self.ui.reportsCheck.checked and folder / "nodules",
                "trust_features": self.ui.trustCheck.checked,
                "prevalence": self.ui.scoresPrevalenceSpin.value / 100 or None,
            }
            choice = self.tables.choice()
            job = self.logic.predictionJob(choice, folder / "scores.csv", **options, **leave)
            self.panel.start(_("Scoring"), job, self.ui.cohortResult)

    def _open(self, part: Callable[[Result], Path]) -> None:
        if result := self.logic.predictionResult():
            open_file(part(result))


def _model_name(path: str) -> str:
    return "/".join(Path(path).parts[-2:]) if path else _("Ready model")
