"""The manual's pictures, on LIDC-IDRI (Armato et al. 2011, TCIA, CC BY 3.0)."""

from pathlib import Path

from nodulekit.workflows.extract import extract
from Testing.desktop.follow_up import on_a_real_chest
from Testing.desktop.tutorial import real_cases, real_data


def take(user, out):
    user.window.findChild("ctkCollapsibleButton", "DataProbeCollapsibleWidget").collapsed = True
    ui, case = user.ui, real_cases("0001_R_1")[0]
    user.load_dicom(case.image).SetName("Chest CT")
    user.point_at(case.box.center_mm)
    user.click(ui.scoreButton)
    user.photograph(Path(out, "NoduleRadiomics.png"))
    user.click(ui.scoreButton)
    user.unfold(ui.featuresSection)
    user.pick(ui.mapChoice, "firstorder_Entropy")
    user.wait()
    user.photograph(Path(out, "NoduleRadiomicsMap.png"))
    user.pick(ui.mapChoice, "")
    ui.featuresSection.collapsed = True
    panel = user.go_to("NoduleTrain")
    user.click(panel.ui.scoreButton)
    user.photograph(Path(out, "NoduleTrain.png"))

    user.go_to("NoduleRadiomics")
    user.close_scene()
    on_a_real_chest(user)
    user.photograph(Path(out, "NoduleRadiomicsFollowUp.png"))
    ui.followSection.collapsed = True
    user.close_scene()
    extract(real_cases("LIDC"), user.folder / "screening-study")
    # A relative path keeps this computer's folders out of the picture.
    user.type_path(ui.studyFolder, "screening-study")
    user.open_tab(ui.casesPage)
    for _step in range(7):
        user.click(ui.nextButton)
    user.panel.scroll_to(ui.studySection)
    user.wait()
    user.pause(0.3)
    user.photograph(Path(out, "NoduleRadiomicsReview.png"))

    user.type_path(ui.studyFolder, "lidc")
    user.open_tab(ui.batchPage)
    user.click(ui.runListButton, real_data() / "lidc" / "cases_with_masks.csv")
    user.wait_until(lambda: user.panel.jobs.running)
    user.wait_for_job(user.panel)
    harmonize(user, out)

    panel = user.go_to("NoduleTrain")
    user.open_tab(panel.ui.trainTab, panel.ui.tabs)
    user.pick(panel.ui.meaningCombo, "suspicion")
    user.click(panel.ui.trainButton)
    user.wait_for_job(panel)
    user.photograph(Path(out, "NoduleTrainResult.png"))


def harmonize(user, out, table=None):
    panel = user.go_to("NoduleHarmonize")
    if table:
        panel.tables.set_sources([table])
    panel.protocols.set_ticked(["manufacturer", "contrast", "slice_thickness"])
    user.click(panel.ui.harmonizeButton)
    user.wait_for_job(panel)
    user.photograph(Path(out, "NoduleHarmonize.png"))
    return panel
