"""Find and remove scanner effects in nodule features."""

import sys
from pathlib import Path

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# Installed, nodulekit lies beside this file. In a checkout it lies one folder up.
CHECKOUT = Path(__file__).resolve().parent.parent
if (CHECKOUT / "nodulekit").is_dir() and str(CHECKOUT) not in sys.path:
    sys.path.insert(0, str(CHECKOUT))

from nodulekit.panel.entry import classes_on_demand, describe  # noqa: E402

# NoduleHarmonizeLogic, NoduleHarmonizeWidget and NoduleHarmonizeTest, from NoduleHarmonizeLib.
__getattr__ = classes_on_demand("NoduleHarmonize")


class NoduleHarmonize(ScriptedLoadableModule):
    def __init__(self, parent: object) -> None:
        super().__init__(parent)
        help_text = _(
            "Features differ between scanners and protocols. Add your studies, tick the "
            "acquisition parameters to see how much they matter, and press Harmonize to remove "
            "their effect. The saved harmonizer applies to new cases."
        )
        describe(parent, _("Nodule Harmonize"), help_text)
