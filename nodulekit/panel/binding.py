"""Keeping a control and an entry of the parameter node equal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nodulekit.panel.choices import choose, chosen


@dataclass(frozen=True)
class Kind:
    """How one kind of control signals a change, and gives and takes its value as text."""

    signals: Sequence[str]
    read: Callable[[Any], str]
    write: Callable[[Any, str], None]


def _property(name: str, *signals: str, parse: Callable[[str], Any] = str) -> Kind:
    return Kind(
        signals,
        lambda control: str(getattr(control, name)),
        lambda control, text: setattr(control, name, parse(text)),
    )


KINDS = {
    # An emptied field gives only the second signal.
    "ctkPathLineEdit": _property(
        "currentPath", "currentPathChanged(QString)", "validInputChanged(bool)"
    ),
    "QLineEdit": _property("text", "textChanged(QString)"),
    "QAbstractButton": _property("checked", "toggled(bool)", parse=lambda text: text == "True"),
    "QSpinBox": _property("value", "valueChanged(int)", parse=int),
    "QDoubleSpinBox": _property("value", "valueChanged(double)", parse=float),
    "QTabWidget": _property("currentIndex", "currentChanged(int)", parse=int),
    "QComboBox": Kind(["currentIndexChanged(int)"], chosen, choose),
}


class Binding:
    """Until the user changes it, the entry is absent, and the control keeps its first value."""

    def __init__(self, control: Any, name: str) -> None:
        self.control, self.name = control, name
        self.kind = next(kind for base, kind in KINDS.items() if control.inherits(base))
        self._default = self.kind.read(control)

    def store(self, parameters: Any) -> None:
        parameters.SetParameter(self.name, self.kind.read(self.control))

    def restore(self, parameters: Any) -> None:
        is_stored = parameters.HasParameter(self.name)
        value = parameters.GetParameter(self.name) if is_stored else self._default
        # Writing an equal text would move the cursor of someone who is typing.
        if value != self.kind.read(self.control):
            self.kind.write(self.control, value)
