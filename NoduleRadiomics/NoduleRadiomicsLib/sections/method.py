"""The advanced choices: method, feature engine, and the check against PyRadiomics."""

import contextlib
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from nodulekit.errors import NodulekitError
from nodulekit.features.parameters.files import is_yaml
from nodulekit.features.settings import FILTERS as ALL_FILTERS
from nodulekit.panel.choices import choose, fill_choices, fill_feature_engines, fill_methods
from nodulekit.panel.display import say
from nodulekit.panel.install import ensure_packages
from nodulekit.panel.packages import PYRADIOMICS, YAML
from nodulekit.pipeline import ExtractionSettings, Nodule
from NoduleRadiomicsLib.nodule_logic import ENGINE, FILTERS, METHOD, OWN_SETTINGS, PARAMETER_FILE
from NoduleRadiomicsLib.sections.base import Section


class MethodSection(Section):
    def build(self) -> None:
        ui, panel = self.ui, self.panel
        self._compared: tuple[Nodule | None, str] = (None, "")
        fill_methods(ui.methodChoice)
        fill_feature_engines(ui.engineChoice)
        fill_choices(ui.filterChoice, _filter_choices())
        panel.bind(ui.filterChoice, FILTERS)
        panel.bind(ui.methodChoice, METHOD)
        panel.bind(ui.engineChoice, ENGINE)
        panel.bind(ui.parameterFile, PARAMETER_FILE)
        ui.parameterFile.connect("currentPathChanged(QString)", self._take_file)
        panel.act(ui.verifyButton, self._verify)

    def refresh(self) -> None:
        ui, of_study = self.ui, None
        with contextlib.suppress(NodulekitError):  # Each nodule then shows the cause.
            of_study = self.logic.studySettings()
        ui.methodFields.visible = of_study is None
        say(ui.methodNote, _describe(of_study) if of_study else "")
        is_own = self.panel.parameters.GetParameter(METHOD) == OWN_SETTINGS
        if is_own and ui.methodChoice.findData(OWN_SETTINGS) < 0:
            ui.methodChoice.addItem(_("As set in the Python console"), OWN_SETTINGS)
            choose(ui.methodChoice, OWN_SETTINGS)
        filters = self.panel.parameters.GetParameter(FILTERS)
        if filters and ui.filterChoice.findData(filters) < 0:
            fill_choices(ui.filterChoice, _filter_choices() | {filters: filters.replace(" ", ", ")})
            choose(ui.filterChoice, filters)
        ui.engineChoice.enabled = ui.parameterFile.enabled = not is_own
        ui.filterChoice.enabled = not is_own and bool(filters or not ui.parameterFile.currentPath)

        result = self.panel.follower.result_of(self.logic.currentNodule())
        self.panel.require(ui.verifyButton, "" if result else _("Add a nodule first."))
        compared, text = self._compared
        say(ui.comparison, text if compared is result else "")

    def _take_file(self, path: str) -> None:
        """It names its own filters."""
        if Path(path).is_file():
            self.panel.parameters.SetParameter(FILTERS, "")
            self.panel.guarded(lambda: ensure_packages([YAML] * is_yaml(path)))

    def _verify(self) -> None:
        if ensure_packages([PYRADIOMICS]):
            with slicer.util.WaitCursor():
                comparison = self.logic.verify(self.nodule())
            lines = comparison.lines()
            if comparison.agrees:
                each = (
                    f"{name} {worst.relative:.0e}" for name, worst in comparison.largest.items()
                )
                lines = [lines[-1], _("Largest relative differences: {}.").format(", ".join(each))]
            self._compared = self.logic.result(self.nodule()), "\n".join(lines)


def _filter_choices() -> dict[str, str]:
    return {
        "": _("None"),
        "wavelet log": _("Wavelet and LoG (1, 2 and 3 mm)"),
        "wavelet": _("Wavelet"),
        "log": _("LoG (1, 2 and 3 mm)"),
        " ".join(ALL_FILTERS): _("All seven filters"),
    }


def _describe(settings: ExtractionSettings) -> str:
    is_otsu = settings.segmenter.method == "otsu"
    return _(
        "The study's own settings apply, so that its cases stay comparable: outlines by "
        "{segmenter}, and features by {engine}."
    ).format(
        segmenter=_("Otsu's method") if is_otsu else _("the learned segmenter"),
        engine="PyRadiomics" if settings.engine == "pyradiomics" else _("the built-in engine"),
    )
