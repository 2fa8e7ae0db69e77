"""State that is saved with the scene: a module's parameter node, and versioned data on any node."""

from collections.abc import Callable
from typing import Any, TypeVar

import slicer

from nodulekit.cohort.scene_nodules import STATE_PREFIX, parse_state, state_text
from nodulekit.scene.editor import release_from_editor

Parsed = TypeVar("Parsed")

PART = "nodulekit.part"
"""The role of a node that exists only for the one that refers to it."""
PREVIEW = "nodulekit.preview"


class SceneLogic:
    """Stands for `ScriptedLoadableModuleLogic`, which needs Qt and knows only the one scene."""

    def __init__(self, scene: Any = None) -> None:
        self.scene = slicer.mrmlScene if scene is None else scene
        self.moduleName = type(self).__name__.removesuffix("Logic")

    def getParameterNode(self) -> Any:
        return parameter_node(self.scene, self.moduleName)


def parameter_node(scene: Any, module_name: str) -> Any:
    """The module's one parameter node, as Slicer's own scripted modules make and find it."""
    node = scene.GetSingletonNode(module_name, "vtkMRMLScriptedModuleNode")
    if node is None:
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag(module_name)
        node.SetName(module_name)
        node = scene.AddNode(node)
    # Closing a scene empties the node, attributes included.
    if node.GetAttribute("ModuleName") != module_name:
        node.SetAttribute("ModuleName", module_name)
    return node


def write_state(node: Any, name: str, content: dict[str, Any] | None) -> None:
    """Keep plain data on `node` with every digit, NaN included. None removes it."""
    node.SetAttribute(STATE_PREFIX + name, None if content is None else state_text(name, content))


def stored_state(node: Any, name: str) -> str:
    """Not parsed, which is enough to tell whether it has changed."""
    return node.GetAttribute(STATE_PREFIX + name) or ""


def has_state(node: Any, name: str) -> bool:
    return bool(stored_state(node, name))


def read_state(node: Any, name: str, parse: Callable[[Any], Parsed]) -> Parsed | None:
    """`parse` of what `write_state` kept, or None. Damaged or newer state is refused by name."""
    text, source = stored_state(node, name), f"what the scene holds on {node.GetName()}"
    return parse_state(text, name, parse, source) if text else None


def nodes_of(scene: Any, class_name: str) -> list[Any]:
    """`slicer.util.getNodesByClass` ignores the scene that it is given."""
    count = scene.GetNumberOfNodesByClass(class_name)
    return [scene.GetNthNodeByClass(index, class_name) for index in range(count)]


def referenced_node(owner: Any, role: str, class_name: str, name: str) -> Any:
    """The node that `owner` refers to as `role`, added to the scene if there is none yet."""
    node = owner.GetNodeReference(role)
    if node is None:
        scene = owner.GetScene()
        node = scene.AddNewNodeByClass(class_name, scene.GenerateUniqueName(name))
        owner.SetNodeReferenceID(role, node.GetID())
    return node


def remove_referenced(owner: Any, *roles: str) -> None:
    """Take results out of the scene, so that a failure leaves nothing that looks like success."""
    for role in roles:
        while (node := owner.GetNodeReference(role)) is not None:
            owner.RemoveNthNodeReferenceID(role, 0)
            remove_node(node)


def release_active_markup(scene: Any, only: Any = None) -> None:
    """Slicer's Markups logic lets go of the active markup only if it is told before that is gone.

    Otherwise it takes the next markup at that address for one that it observes already.
    """
    selection = scene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
    if selection and (only is None or selection.GetActivePlaceNodeID() == only.GetID()):
        selection.SetActivePlaceNodeID(None)


def remove_node(node: Any) -> None:
    """Remove a node with what exists only for it, which a scene by itself leaves behind.

    The node goes first. While views show it, they replace a display node that it loses, for ever,
    or go on using one that is gone.
    """
    if (scene := node.GetScene()) is None:
        return
    parts = [
        node.GetNthNodeReference(role, index)
        for role in ("display", "storage", "plotSeries", PART, PREVIEW)
        for index in range(node.GetNumberOfNodeReferences(role))
    ]
    release_from_editor(node)
    release_active_markup(scene, node)
    scene.RemoveNode(node)
    for part in filter(None, parts):
        remove_node(part)
