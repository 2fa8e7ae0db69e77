"""All that the Nodule Harmonize panel does, as calls for the Python console. No Qt here.

`tables` is a study folder, a file or a table node, or a list of those. `options` are those of
`nodulekit harmonize`, as keywords: `batch=["kvp"], fill={"contrast": "no"}`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from NoduleHarmonizeLib.comparison import Comparison
from nodulekit.commands.result import Result
from nodulekit.errors import InputError
from nodulekit.outputs import single_file
from nodulekit.scene import result_views
from nodulekit.scene.commands import Job
from nodulekit.scene.protocols import Protocols, survey
from nodulekit.scene.state import SceneLogic, read_state, referenced_node, write_state
from nodulekit.scene.table_choice import TableChoice
from nodulekit.scene.tables import write_rows_to_node, write_table_to_node
from nodulekit.settings import Settings

RESULT = "result"
TABLE, LEFT_OUT, CHART = "HarmonizedTable", "LeftOutTable", "Chart"


@dataclass(frozen=True)
class HarmonizeResult(Settings):
    """`before` and `after` hold, by column, the share of features that differ between protocols.

    After a fit, they are measured on patients that it never saw. `headline` sums them up.
    `left_out` says, by case id, why a case is not among the `nodules`.
    """

    folder: str
    nodules: int
    left_out: dict[str, str]
    before: dict[str, float]
    after: dict[str, float]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    report: str
    headline: str = ""


@dataclass(frozen=True)
class Verdict:
    agrees: bool
    text: str


class NoduleHarmonizeLogic(SceneLogic):
    _comparison: tuple[HarmonizeResult, Comparison] | None = None

    def diagnose(
        self,
        tables: Any,
        group: str | None = None,
        cut_points: dict[str, list[float]] | None = None,
        **options: Any,
    ) -> dict[str, Protocols]:
        """For each acquisition column, its protocols and how many features depend on them."""
        choice = TableChoice.of(tables, options)
        if options:
            raise InputError(f"diagnose takes no {', '.join(options)}; leave it out")
        return survey(choice.read(), group, cut_points or {})

    def harmonize(self, tables: Any, out: Path | str, **options: Any) -> HarmonizeResult:
        """Fit a harmonizer. The results go to the folder `out`, and into the scene."""
        return self.harmonizeJob(tables, out, **options).run()

    def apply(
        self, tables: Any, harmonizer: Path | str, out: Path | str, **options: Any
    ) -> HarmonizeResult:
        """Harmonize new cases with a saved harmonizer."""
        return self.harmonize(tables, out, apply=Path(harmonizer).absolute(), **options)

    def verify(self, tables: Any, **options: Any) -> Verdict:
        """Fit with our ComBat and with neuroCombat, and compare."""
        return self.verifyJob(tables, **options).run()

    # The same as jobs, which the panel runs in a child process.

    def harmonizeJob(self, tables: Any, out: Path | str, **options: Any) -> Job[HarmonizeResult]:
        self.clearResult()
        choice = TableChoice.of(tables, options)
        return Job("harmonize", choice.writing_to(out) | options, self._load)

    def verifyJob(self, tables: Any, **options: Any) -> Job[Verdict]:
        if not options.get("batch"):
            raise InputError("name the acquisition columns to harmonize over, with batch=[...]")
        keywords = TableChoice.of(tables, options).keywords() | options
        return Job("verify", keywords, lambda run: Verdict(run.is_clean, "\n".join(run.lines())))

    # The last result

    def result(self) -> HarmonizeResult | None:
        return read_state(self.getParameterNode(), RESULT, HarmonizeResult.from_dict)

    def requiredResult(self) -> HarmonizeResult:
        if (result := self.result()) is None:
            raise InputError("there is no result yet; harmonize first")
        return result

    def clearResult(self) -> None:
        """From the scene. Its folder stays."""
        parameters = self.getParameterNode()
        write_state(parameters, RESULT, None)
        result_views.remove_results(parameters, TABLE, LEFT_OUT, CHART)

    def harmonizedTable(self) -> Any:
        """The table node, made when first asked for. Training goes back to its raw values."""
        node = self.getParameterNode().GetNodeReference(TABLE)
        if node is None:
            table = self.comparison().harmonized
            node = write_table_to_node(self._node(TABLE, "Table", "Harmonized features"), table)
        return node

    def leftOutTable(self) -> Any:
        rows = self.requiredResult().left_out.items()
        node = self._node(LEFT_OUT, "Table", "Cases left out")
        return write_rows_to_node(node, ("case_id", "reason"), rows)

    def plotDependence(self) -> Any:
        """Show the share of affected features by column, before and after. Returns the chart."""
        result, chart = self.requiredResult(), self._node(CHART, "PlotChart", "Harmonization")
        Comparison.draw_shares(chart, result.before, result.after)
        result_views.show_chart(chart)
        return chart

    def plotFeature(self, column: str, feature: str | None = None) -> Any:
        """Show a feature by protocol, before and after; by default the most affected one."""
        comparison = self.comparison()
        feature = feature or comparison.most_affected(column)[0]
        chart = self._node(CHART, "PlotChart", "Harmonization")
        comparison.draw_feature(chart, column, feature)
        result_views.show_chart(chart)
        return chart

    def saveHarmonizer(self, path: Path | str, overwrite: bool = False) -> None:
        with single_file(path, overwrite) as draft:
            self.comparison().harmonizer.save(draft)

    def comparison(self) -> Comparison:
        """The result's harmonizer and its tables before and after, from its folder."""
        return self.comparisonOf(self.requiredResult())

    def comparisonOf(self, result: HarmonizeResult) -> Comparison:
        """It does not look at the scene, so any thread may call it."""
        kept = self._comparison
        if kept is None or kept[0] != result:
            kept = self._comparison = (result, Comparison.read(Path(result.folder)))
        return kept[1]

    def _load(self, run: Result) -> HarmonizeResult:
        nodules, left_out = run.counts["harmonized"], dict(run.failures)
        if not nodules:
            raise InputError(f"no case could be harmonized: {next(iter(left_out.values()))}")
        before, after = ({name: each[at] for name, each in run.dependence.items()} for at in (0, 1))
        result = HarmonizeResult(
            run.out,
            nodules,
            left_out,
            before,
            after,
            run.notes,
            run.warnings,
            run.report,
            *run.headline,
        )
        self.clearResult()
        self._comparison = None
        write_state(self.getParameterNode(), RESULT, result.to_dict())
        if before:
            self.plotDependence()
        return result

    def _node(self, role: str, kind: str, name: str) -> Any:
        return referenced_node(self.getParameterNode(), role, f"vtkMRML{kind}Node", name)
