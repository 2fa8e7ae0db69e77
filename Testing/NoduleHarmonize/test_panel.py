# ruff: noqa: F811 (tests take the imported fixture `host` as an argument)

import sys
import threading

import numpy as np
import pandas as pd
import pytest

from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.harmonization.harmonizer import Harmonizer
from nodulekit.panel import packages
from nodulekit.progress import long_step
from nodulekit.scene import table_choice
from nodulekit.scene.state import parameter_node
from nodulekit.scene.tables import table_from_node, write_table_to_node
from Testing.host.fixtures import host  # noqa: F401
from Testing.host.host import cells_of
from Testing.NoduleHarmonize.sites import COUNT, command, own_workbook, results_in, saved, sites


@pytest.fixture
def panel(host, tmp_path):
    panel = host.open("NoduleHarmonize")
    host.answers.append(saved(sites(), tmp_path / "my study"))
    host.click(panel.tables.ui.addStudyButton)
    return panel


def tick(panel, column, ticked=True):
    import qt

    item = panel.protocols.ui.protocolGrid.item(list(panel.protocols.surveyed).index(column), 0)
    item.setCheckState(qt.Qt.Checked if ticked else qt.Qt.Unchecked)


def fill_contrast(host, panel):
    tick(panel, "contrast")
    host.choose(panel.protocols.ui.fillValueCombo, "no")
    host.click(panel.protocols.ui.fillButton)


def test_an_empty_panel_says_where_to_start(host):
    ui = host.open("NoduleHarmonize").ui
    assert not ui.harmonizeButton.enabled
    assert ui.harmonizeHint.text == "Add a study or a table first."


def test_it_starts_from_the_study_that_is_open_and_follows_its_changes(host, tmp_path):
    study = saved(sites(), tmp_path / "study")
    parameter_node(host.scene, "NoduleRadiomics").SetParameter("Study", str(study))
    panel = host.open("NoduleHarmonize")
    assert panel.tables.ui.summary.text == "96 nodules (48 benign, 48 malignant), 6 features."
    saved(sites(label=None).rows(np.arange(40)), study)
    host.open("NoduleHarmonize")
    assert panel.tables.ui.summary.text == "40 nodules without labels, 6 features."
    host.click(panel.tables.ui.removeButton)
    assert not panel.tables.sources()


def test_protocols_show_before_any_fit_and_gaps_must_be_filled(host, panel):
    ui = panel.protocols.ui
    maker, _, contrast = cells_of(ui.protocolGrid)
    assert maker == ["Manufacturer", "GE MEDICAL SYSTEMS (48), SIEMENS (48)", "100%"]
    assert contrast[1] == "unknown (24), yes (48), no (24)"
    assert panel.protocols.ticked() == ["kvp", "manufacturer"]
    assert panel.ui.outLabel.text == "The results go to the folder my study-harmonized."

    tick(panel, "contrast")
    assert panel.ui.harmonizeHint.text.startswith("Contrast is unknown for 24 nodules.")
    assert ui.fillButton.toolTip == "Choose or type the value."
    host.choose(ui.fillWhereCombo, "kvp=100")
    fill_contrast(host, panel)
    assert "unknown for 12 nodules" in panel.ui.harmonizeHint.text
    ui.unknownCheck.checked = True
    assert panel.ui.harmonizeButton.enabled
    host.click(ui.undoButton)
    assert cells_of(ui.protocolGrid)[2] == contrast

    for column in panel.protocols.ticked():
        tick(panel, column, False)
    assert panel.ui.harmonizeHint.text == "Tick at least one acquisition parameter."
    ui.cutEdit.text = "thin"
    assert "cut points as numbers" in panel.ui.harmonizeHint.text


def test_the_row_for_filling_in_opens_on_the_column_that_holds_the_fit_up(host, panel, tmp_path):
    panel.tables.set_sources([saved(sites(kernel=np.full(COUNT, "")), tmp_path / "no kernel")])
    ui = panel.protocols.ui
    fill_contrast(host, panel)
    assert ui.fillColumnCombo.currentText == "Kernel"
    host.click(ui.undoButton)
    assert ui.fillColumnCombo.currentText == "Contrast"


def test_a_filled_in_value_reaches_training_but_never_another_study(host, panel, tmp_path):
    host.run_jobs_here()
    fill_contrast(host, panel)
    host.click(panel.ui.harmonizeButton)
    host.wait_for_job(panel)
    host.click(panel.ui.trainButton)
    training = host.open("NoduleTrain")
    assert training.ui.trainButton.enabled
    assert set(training.training.protocols.table.columns["contrast"]) == {"yes", "no"}

    host.answers.append(saved(sites(1), tmp_path / "other site"))
    host.click(panel.tables.ui.addStudyButton)
    assert panel.ui.harmonizeHint.text.startswith("Contrast is unknown for 48 nodules.")


def test_the_whole_workflow_gives_the_commands_numbers_and_survives_reopening(
    host,
    panel,
    tmp_path,
):
    ui, out = panel.ui, tmp_path / "my study-harmonized"
    fill_contrast(host, panel)
    host.choose(panel.protocols.ui.modeCombo, "separate")
    host.click(ui.harmonizeButton)
    assert ui.harmonizeButton.toolTip == "Wait for the running job, or cancel it."
    host.wait_for_job(panel)

    words = ["--batch", "kvp", "manufacturer", "contrast", "--mode", "separate"]
    command(
        "harmonize", tmp_path / "my study", *words, "--fill=contrast=no", "--out", tmp_path / "c"
    )
    expected = read_feature_table(tmp_path / "c").values
    np.testing.assert_array_equal(table_from_node(panel.logic.harmonizedTable()).values, expected)
    shown = cells_of(ui.resultGrid)
    assert shown[1][:2] == ["Manufacturer", "100%"]
    assert "by separate ComBat" in ui.notes.text

    host.choose(ui.columnCombo, "manufacturer")
    assert "SIEMENS, after" in results_in(host.scene)
    host.click(ui.reportButton)
    assert host.opened == [str(out / "report.html")]
    host.answers.append(tmp_path / "kept.json")
    host.click(ui.saveButton)
    assert Harmonizer.load(tmp_path / "kept.json").settings.mode == "separate"

    assert host.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    host.scene.Clear(0)
    assert not any([ui.resultSection.visible, ui.harmonizeButton.enabled])
    assert host.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert cells_of(ui.resultGrid) == shown
    assert panel.protocols.options()["mode"] == "separate"
    assert panel.protocols.ui.filledLabel.text == "Filled in: Contrast = no."
    np.testing.assert_array_equal(table_from_node(panel.logic.harmonizedTable()).values, expected)

    for name in ("Harmonized features", "Harmonization"):
        host.scene.RemoveNode(host.scene.GetFirstNodeByName(name))
    host.click(ui.tableButton)
    host.click(ui.overviewButton)
    assert {"Harmonized features", "Before", "After"} <= set(results_in(host.scene))

    host.click(ui.trainButton)
    assert host.selected_modules[-1] == "NoduleTrain"
    assert "done again inside each fold" in host.open("NoduleTrain").ui.harmonizedNote.text


def test_the_papers_method_and_engine_then_applying_and_a_failure(host, panel, tmp_path):
    ui = panel.ui
    host.run_jobs_here()
    host.choose(ui.methodCombo, "harmonization-paper")
    host.choose(panel.protocols.ui.modeCombo, "combat")
    host.choose(panel.protocols.ui.engineCombo, "neurocombat")
    assert panel.protocols.ticked() == ["kvp", "manufacturer", "contrast"]
    panel.protocols.ui.unknownCheck.checked = True
    host.click(ui.harmonizeButton)
    host.wait_for_job(panel)
    harmonizer = tmp_path / "my study-harmonized" / "harmonizer.json"
    settings, before = Harmonizer.load(harmonizer).settings, harmonizer.read_bytes()
    assert (settings.mode, settings.engine) == ("covariate", "neurocombat")

    host.click(ui.verifyButton)
    host.wait_for_job(panel)
    assert "The values agree" in panel.jobs.message.text

    ui.outPath.currentPath = str(harmonizer.parent)
    host.answers.append(False)
    host.click(ui.harmonizeButton)
    assert "holds earlier results" in host.questions[-1]
    assert not panel.jobs.running
    ui.outPath.currentPath = ""

    makers = np.where(np.arange(COUNT) < 2, "PHILIPS", sites().columns["manufacturer"])
    panel.tables.set_sources([saved(sites(1, manufacturer=makers), tmp_path / "new")])
    host.answers.append(harmonizer)
    host.click(ui.applyButton)
    host.wait_for_job(panel)
    assert ui.leftOutButton.text == "2 left out: see why"
    assert harmonizer.read_bytes() == before

    host.answers.append(tmp_path / "new" / "settings.json")
    host.click(ui.applyButton)
    host.wait_for_job(panel)
    assert "is not a nodulekit harmonizer file" in host.take_error()
    assert not ui.resultSection.visible
    assert not results_in(host.scene)


def test_a_cancelled_job_leaves_no_result(host, panel):
    host.click(panel.ui.harmonizeButton)
    host.click(panel.jobs.cancel_button)
    assert panel.ui.harmonizeButton.enabled
    assert not any([panel.jobs.running, panel.logic.result(), results_in(host.scene)])


def test_a_job_that_ends_behind_another_module_leaves_the_views_alone(host, panel):
    layout = host.scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    host.panel("NoduleRadiomics")  # Its imports may take longer than the job.
    host.click(panel.ui.harmonizeButton)
    host.open("NoduleRadiomics")
    host.scene.Clear(0)
    host.wait_for_job(panel)
    assert layout.GetViewArrangement() == layout.SlicerLayoutFourUpView
    host.open("NoduleHarmonize")
    assert panel.ui.headline.text.startswith("Harmonizing helps. On unseen patients")
    host.click(panel.ui.overviewButton)
    assert layout.GetViewArrangement() == layout.SlicerLayoutOneUpPlotView
    host.open("NoduleRadiomics")
    assert layout.GetViewArrangement() == layout.SlicerLayoutFourUpView


def test_a_table_node_can_be_added_edited_and_deleted(host, panel):
    ui, name = panel.tables.ui, "<b>../x"
    node = write_table_to_node(host.scene.AddNewNodeByClass("vtkMRMLTableNode", name), sites(1))
    host.pick(ui.tableSelector, node)
    assert ui.sourceList.item(1).text() == "<b>../x (in the scene)"
    assert ui.summary.text.startswith("192 nodules")
    assert cells_of(panel.protocols.ui.protocolGrid)[-1][0] == "Study"

    node.SetCellText(0, 0, "s0-0")
    host.open("NoduleHarmonize")
    assert "case ids are in more than one table" in panel.ui.harmonizeHint.text
    host.scene.RemoveNode(node)
    host.wait_until(lambda: ui.sourceList.count == 1)
    assert ui.summary.text.startswith("96 nodules")


def test_a_file_of_other_columns_is_explained_in_the_panels_words(host, tmp_path):
    panel, path = host.open("NoduleHarmonize"), tmp_path / "mine.csv"
    rows = [f"c{n};{n % 2};{n},5;{n * n}" for n in range(12)]
    path.write_text("\n".join(["case_id;site;first one;second", *rows]))
    host.answers.append([path])
    host.click(panel.tables.ui.addFileButton)
    assert panel.ui.harmonizeHint.text.endswith("name its features with “Feature columns”.")
    panel.tables.ui.featuresEdit.text = "first one, second"
    tick(panel, "site")
    host.run_jobs_here()
    host.click(panel.ui.harmonizeButton)
    host.wait_for_job(panel)
    assert table_from_node(panel.logic.harmonizedTable()).names == ("first one", "second")


def test_a_table_that_needs_packages_offers_them_until_they_are_there(host, tmp_path, monkeypatch):
    panel, absent = host.open("NoduleHarmonize"), pytest.MonkeyPatch()
    monkeypatch.setattr(packages, "install", lambda needed, wheels: absent.undo())
    book = tmp_path / "mine.xlsx"
    pd.read_csv(saved(sites(), tmp_path / "mine") / "features.csv").to_excel(book, index=False)
    host.answers.extend([[book], False, True])
    try:
        absent.setitem(sys.modules, "openpyxl", None)
        host.click(panel.tables.ui.addFileButton)
        assert "openpyxl" in host.questions[-1]
        assert "needs more packages" in panel.ui.harmonizeHint.text
        host.click(panel.tables.ui.installButton)
    finally:
        absent.undo()
    assert panel.ui.harmonizeButton.enabled
    assert not panel.tables.ui.installButton.visible


def test_every_control_that_a_message_names_is_there(host, tmp_path):
    panel, path = host.open("NoduleHarmonize"), tmp_path / "mine.xlsx"
    ui = panel.tables.ui
    host.answers.append([own_workbook(path)])
    host.click(ui.addFileButton)
    assert "“Sheet”" in panel.ui.harmonizeHint.text
    assert ui.sheetEdit.visible
    assert not ui.readingSection.collapsed
    ui.sheetEdit.text, ui.labelColumnEdit.text = "new", "Dx"
    assert "“Malignant values”" in panel.ui.harmonizeHint.text
    ui.positiveLabelEdit.text, ui.negativeLabelEdit.text = "adeno, squamous", "scar"
    ui.idColumnEdit.text, ui.patientColumnEdit.text = "Key", "Person"
    assert ui.summary.text.startswith("48 nodules (16 benign, 32 malignant)")
    host.run_jobs_here()
    host.click(panel.ui.harmonizeButton)
    host.wait_for_job(panel)
    table = table_from_node(panel.logic.harmonizedTable())
    assert (table.case_ids[3], table.column("patient_id")[3], table.labels[3]) == ("k3", "p1", 1)


@pytest.fixture
def gate(monkeypatch, panel):
    """Tables are read in the background, and only once it is set."""
    gate, read = threading.Event(), table_choice.read_feature_table
    monkeypatch.setattr("nodulekit.panel.waiting.UNNOTICED_SECONDS", 0)
    monkeypatch.setattr(table_choice, "read_feature_table", lambda s: gate.wait(60) and read(s))
    return gate


def test_the_panel_works_on_while_a_table_is_read_and_shows_the_last_one(
    host, panel, gate, tmp_path
):
    for name, count in (("first", COUNT - 1), ("second", COUNT - 2)):
        panel.tables.set_sources([saved(sites().rows(np.arange(count)), tmp_path / name)])
        host.settle()
        assert panel.tables.ui.summary.text == "Reading the tables…"
        assert not panel.ui.harmonizeButton.enabled
    gate.set()
    host.wait_until(lambda: panel.ui.harmonizeButton.enabled)
    assert panel.tables.ui.summary.text.startswith(f"{COUNT - 2} nodules")
    assert sum(panel.protocols.surveyed["contrast"].counts.values()) == COUNT - 2


def test_a_table_that_changes_while_it_is_read_is_read_again(host, panel, tmp_path, monkeypatch):
    read, counts = table_choice.read_feature_table, [COUNT - 1]

    def read_and_change(source):
        table = read(source)
        if counts:
            saved(sites().rows(np.arange(counts.pop())), tmp_path / "table")
        return table

    monkeypatch.setattr(table_choice, "read_feature_table", read_and_change)
    panel.tables.set_sources([saved(sites(), tmp_path / "table")])
    host.wait_until(lambda: panel.ui.harmonizeButton.enabled)
    assert panel.tables.ui.summary.text.startswith(f"{COUNT - 1} nodules")


def test_during_a_long_step_the_window_is_drawn_and_our_timers_wait(host, panel, gate):
    import qt

    from nodulekit.panel.waiting import one_shot_timer

    order = []
    ours = one_shot_timer(lambda: order.append("timer"))
    ours.start(0)
    qt.QTimer.singleShot(50, gate.set)
    panel.guarded(lambda: order.append(long_step(gate.wait)(20)))
    host.wait_until(lambda: len(order) == 2)
    assert order == [True, "timer"]
