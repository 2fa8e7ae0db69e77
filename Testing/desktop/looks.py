"""What a user must be able to see, whatever the size of the window."""

import slicer

PINNED = (
    *("addButton", "nextButton", "acceptButton", "headline", "verdict", "checkFlag"),
    *("harmonizeButton", "trainButton", "scoreButton", "cohortButton", "cohortCounts"),
    *("compareButton", "compareHeadline", "robustnessButton", "robustnessHeadline"),
)
# Main actions in NoduleTrain. NoduleRadiomics has lesser buttons of these names.
NAMESAKES = {"scoreButton", "compareButton"}


def check_in_view(user, panel):
    """The main action, the headline and a job's progress need no scrolling, and no text is cut."""
    controls = vars(panel.ui)
    names = set(PINNED) - (NAMESAKES if panel.moduleName == "NoduleRadiomics" else set())
    pinned = [controls[name] for name in names & set(controls)]
    for control in [*pinned, panel.jobs.progress, panel.jobs.cancel_button, panel.jobs.message]:
        if control.visible:
            assert control.visibleRegion().boundingRect() == control.rect, control.objectName
    outer = user.window.findChild("qSlicerModulePanel").findChild("QScrollArea", "ScrollArea")
    assert outer.verticalScrollBar().maximum == 0, "the whole panel scrolls"
    for control in slicer.util.findChildren(panel.parent, className="Q*"):
        if control.inherits("QLabel") and control.visible and control.text:
            _check_label(control)
        elif control.inherits("QLineEdit") and control.visible:
            assert control.height >= control.fontMetrics().height(), control.objectName


def _check_label(label):
    if label.wordWrap:
        assert label.height >= label.heightForWidth(label.width), f"squashed: {label.text}"
    else:
        assert label.width >= label.sizeHint.width(), f"cut off: {label.text}"
