"""A module for testing the panel base and the host."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

from nodulekit.panel.base import Panel
from nodulekit.panel.choices import fill_methods


class Probe(ScriptedLoadableModule):
    pass


class ProbeLogic:
    def getParameterNode(self):
        node = slicer.mrmlScene.GetSingletonNode("Probe", "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag("Probe")
            node = slicer.mrmlScene.AddNode(node)
        return node


class ProbeWidget(Panel):
    def build(self):
        self.logic = ProbeLogic()
        fill_methods(self.ui.method)
        for name in ("path", "words", "flag", "count", "share", "method"):
            self.bind(getattr(self.ui, name), name)

    def refresh(self):
        missing = "" if self.ui.words.text else "Type a word."
        self.require(self.ui.button, missing or self.busy(), self.ui.hint)
