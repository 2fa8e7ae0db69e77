"""Docs/slicer.md by mouse: adding the module paths, and finding the modules after a restart."""

from pathlib import Path

import qt
import slicer

from nodulekit.panel.self_tests import MODULES

CHECKOUT = Path(__file__).resolve().parents[2]


def adding_the_module_paths(user):
    assert not hasattr(slicer.modules, "noduleradiomics")
    dialog = slicer.app.settingsDialog()

    def fill_in():
        try:
            user.wait_until(lambda: dialog.visible)
            pages = dialog.findChild("QTreeWidget", "SettingsTreeWidget")
            [modules] = pages.findItems("Modules", qt.Qt.MatchExactly)
            user.click(pages.viewport(), at=pages.visualItemRect(modules).center())
            user.click(dialog.findChild("QToolButton", "AdditionalModulePathMoreButton"))
            add = dialog.findChild("QPushButton", "AddAdditionalModulePathButton")
            for name in MODULES:
                user.click(add, CHECKOUT / name)
            user.photograph(user.folder / "settings.png")
            buttons = dialog.findChild("QDialogButtonBox", "SettingsButtonBox")
            # Slicer offers to restart, but the test has to start it, to give it a scenario.
            user.click(buttons.button(qt.QDialogButtonBox.Ok), False)
        finally:
            dialog.hide()

    bar, edit = user.window.menuBar(), user.window.findChild("QMenu", "EditMenu")
    user.click(bar, at=bar.actionGeometry(edit.menuAction()).center())
    # The dialog keeps the scenario waiting, so the rest runs inside its event loop.
    qt.QTimer.singleShot(3000, fill_in)
    _click_entry(user, edit, "Application Settings")


def finding_the_modules(user):
    selector = user.window.moduleSelector()
    for name in MODULES:
        user.click(selector.findChild("ctkMenuComboBox"))
        category = _click_entry(user, selector.modulesMenu(), "Lung Nodules").menu()
        user.wait_until(lambda: category.visible, seconds=20)  # noqa: B023
        user.photograph(user.folder / "category.png")
        _click_entry(user, category, slicer.util.getModule(name).title)
        user.wait_until(lambda: user.module == name, seconds=60)  # noqa: B023
        user.photograph(user.folder / f"{name}.png")


def _click_entry(user, menu, text):
    user.wait_until(lambda: menu.visible, seconds=20)
    [action] = [each for each in menu.actions() if each.text.replace("&", "") == text]
    user.click_at(menu.mapToGlobal(menu.actionGeometry(action).center()))
    return action
