# ruff: noqa: F811 (tests take the imported fixture `host` as an argument)

import json

import pytest

from nodulekit.cohort.tables.csv_files import read_rows, write_rows
from nodulekit.commands.options.reading import read_options
from nodulekit.commands.registry import command_module
from Testing.host.fixtures import host  # noqa: F401
from Testing.host.host import cells_of
from Testing.NoduleTrain import cohorts
from Testing.NoduleTrain.test_panel import panel, run  # noqa: F401

pytestmark = pytest.mark.usefixtures("undrawn_figures")


def test_from_robustness_to_a_combined_model_its_comparison_and_a_score(host, panel, tmp_path):
    import qt

    from NoduleRadiomicsLib.logic import NoduleRadiomicsLogic

    ui, study = panel.ui, cohorts.study()
    ui.tabs.currentIndex = 3
    assert ui.robustnessHint.text.startswith("Add a study")
    panel.measuring.tables.set_sources([study])
    ui.copiesSpin.value, ui.robustnessPath.currentPath = 1, str(tmp_path / "icc")
    run(host, panel, ui.robustnessButton)
    icc = [float(row["icc"]) for row in read_rows(tmp_path / "icc" / "icc.csv") if row["icc"]]
    assert cells_of(ui.robustnessGrid)[0][1] == str(sum(value >= 0.9 for value in icc))
    assert panel.logic.iccTable().GetNumberOfRows() >= len(icc)

    host.click(ui.useIccButton)
    host.choose(ui.familyCombo, "logistic")
    host.choose(ui.foldsCombo, "3")
    for row in (0, 1):
        ui.clinicalGrid.item(row, 0).setCheckState(qt.Qt.Checked)
    ui.prevalenceSpin.value, ui.outPath.currentPath = 5, str(tmp_path / "model")
    run(host, panel, ui.trainButton)
    command = json.loads((tmp_path / "model" / "provenance.json").read_bytes())["command"]
    for words in ("--clinical age sex", "--min-icc 0.8", "--prevalence 0.05", "--model logistic"):
        assert words in command
    found = {each.name: each.value for each in panel.logic.trainingResult().figures}
    shown = dict(cells_of(ui.partsGrid))
    gain = found["auc"] - found["clinical_auc"]
    assert shown["Combined minus clinical"].startswith(f"{gain:+.3f}")
    assert f"The image adds {gain:+.3f}" in ui.headline.text
    assert f"specificity {found['balanced_specificity']:.2f}" in ui.balancedLabel.text
    host.click(ui.picturesButton)
    assert host.opened[-1].endswith("figures")

    host.click(ui.toCompareButton)
    ui.comparePath.currentPath = str(tmp_path / "compared")
    run(host, panel, ui.compareButton)
    assert [row[0] for row in cells_of(ui.compareGrid)][:2] == ["model", "Size alone"]
    assert ui.compareHeadline.text.startswith("model minus Size alone")
    assert panel.logic.plotComparison().GetNumberOfPlotSeriesNodes() == 2

    panel.predict_with(str(tmp_path / "model"))
    nodule = cohorts.add_nodule(host.scene)
    host.wait_until(lambda: ui.scoreButton.enabled)
    host.click(ui.scoreButton)
    unknown = panel.logic.currentScore()
    assert "age" in " ".join(unknown.warnings)
    fields = panel.predicting.facts.fields
    fields["age"].insert("75")
    assert (nodule.state.columns["age"], panel.logic.currentScore()) == ("75", None)
    host.click(ui.scoreButton)
    assert panel.logic.currentScore().score != pytest.approx(unknown.score, rel=1e-9)
    sibling = NoduleRadiomicsLogic(host.scene).process(nodule.volume, cohorts.first_case()[2])
    panel.logic.setColumns(sibling, age=76)
    assert nodule.state.columns["age"] == "76"
    cohorts.add_nodule(host.scene)
    host.wait_until(lambda: fields["age"].text == "")


def test_facts_are_joined_and_a_table_is_vouched_for_only_until_it_changes(host, panel, tmp_path):
    ui, tables, jobs = panel.ui, panel.predicting.tables, []
    write_rows(facts := tmp_path / "facts.csv", ("case_id", "age"), [("a", 60)])
    tables.set_sources([tmp_path / "first.csv"])
    tables.ui.joinPath.currentPath, ui.trustCheck.checked = str(facts), True
    panel.start = lambda _title, job, _section: jobs.append(job)
    host.click(ui.cohortButton)
    tables.set_sources([tmp_path / "second.csv"])
    host.click(ui.cohortButton)
    given = [read_options(command_module("predict").OPTIONS, job.keywords) for job in jobs]
    assert [(each.join, each.trust_features) for each in given] == [(facts, True), (facts, False)]
