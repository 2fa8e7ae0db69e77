"""What the three entry files share. Slicer runs this at start-up, so it imports next to nothing.

It must also load in a Slicer that is too old, to be able to say so.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _

OLDEST_SLICER = (5, 10)
FILE_OF_CLASS = {"Logic": "logic", "Widget": "widget", "Test": "selftest"}


def version_problem() -> str:
    """Why this Slicer cannot run the extension, or "" if it can."""
    version = (slicer.app.majorVersion, slicer.app.minorVersion)
    if version >= OLDEST_SLICER:
        return ""
    return _(
        "The lung nodule modules need 3D Slicer {needed} or newer, and this is {found}. "
        "Install the current release from download.slicer.org, then add the extension there."
    ).format(needed="{}.{}".format(*OLDEST_SLICER), found="{}.{}".format(*version))


def describe(parent: Any, title: str, help_text: str) -> None:
    """Fill in what Slicer shows in its module list and under Help & Acknowledgement."""
    parent.title = title
    parent.categories = [_("Lung Nodules")]
    parent.contributors = ["The nodulekit authors"]
    parent.helpText = help_text
    parent.acknowledgementText = _(
        "The outlining network and the ready model were trained on LIDC-IDRI "
        "(Armato et al. 2011, The Cancer Imaging Archive, CC BY 3.0)."
    )


def classes_on_demand(module_name: str) -> Callable[[str], type]:
    """An entry file's `__getattr__`: imports its Logic, Widget or Test when first needed."""
    # Reload runs the entry file again, while the panel that it is to replace still exists.
    if hasattr(getattr(slicer, "modules", None), f"{module_name}Widget"):
        for loaded in [name for name in sys.modules if name.split(".")[0] == f"{module_name}Lib"]:
            del sys.modules[loaded]

    def imported(role: str) -> type:
        if problem := version_problem():
            if role != "Widget":
                raise RuntimeError(problem)
            return _notice_panel(module_name + role, problem)
        if role == "Widget":
            from nodulekit.panel.waiting import patiently

            # That takes most of a second and uses no Qt, so another thread may do it.
            patiently(lambda: importlib.import_module(f"{module_name}Lib.logic"))
        source = importlib.import_module(f"{module_name}Lib.{FILE_OF_CLASS[role]}")
        return getattr(source, module_name + role)

    def find(name: str) -> type:
        role = name.removeprefix(module_name)
        if role == name or role not in FILE_OF_CLASS:
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        if role == "Widget":
            # Slicer asks for this class at start-up, before other modules have loaded, and takes
            # any error for "no panel". So the import waits until the panel is made.
            return type(name, (), {"__new__": lambda _cls, parent=None: imported(role)(parent)})
        return imported(role)

    return find


def _notice_panel(class_name: str, text: str) -> type:
    import qt
    from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

    def setup(self: Any) -> None:
        self.notice = qt.QLabel(text)
        self.notice.wordWrap = True
        self.layout.addWidget(self.notice)
        self.layout.addStretch(1)

    return type(class_name, (ScriptedLoadableModuleWidget,), {"setup": setup})
