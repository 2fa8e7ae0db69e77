"""Slicer's saved scenes (.mrb), read without Slicer: a zip of one XML file and its nodes' files.

Slicer names nodes and files after patients, so no message here quotes a name.
"""

import contextlib
import hashlib
import posixpath
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import SimpleITK as sitk

from nodulekit.errors import InputError
from nodulekit.imaging.dicom.patient import DicomPatient
from nodulekit.imaging.files.itk_names import itk_folder
from nodulekit.imaging.volume import Floats
from nodulekit.storage import when_free

MAX_SCENE_XML_MB = 100
MAX_MEMBER_GB = 8
HARDEN = "In Slicer's Data module, right-click its transform icon and choose Harden transform"
ROUNDING_MM = 0.1
"""Slicer's DICOM loader warps a series even for the rounding of its slices' positions, from 0.001
mm up. A warp that moves nothing further than this is dropped, and the slices count as even."""
_MAX_ROUNDING_WARP_BYTES = 1 << 20
_SUFFIXES = (".seg.nrrd", ".mrk.json", ".nii.gz", ".nrrd", ".nii", ".mha", ".acsv", ".h5", ".tfm")
_UTF8_NAME = 0x800


def into_scan_frame(node_to_world: Floats, scan_to_world: Floats) -> Floats:
    """From a node's own frame to the one in which nodules on that scan are computed.

    A transform that only moves or turns the scan, as a registration does, changes no number: the
    scanner's frame is kept, and with it what "axial" means. One that resizes it is applied.
    """
    turn = scan_to_world[:3, :3]
    if not np.allclose(turn.T @ turn, np.eye(3), atol=1e-4):
        return node_to_world
    if np.array_equal(node_to_world, scan_to_world):
        return np.eye(4)
    return np.linalg.inv(scan_to_world) @ node_to_world


@dataclass(frozen=True, eq=False)
class SavedNode:
    """`kind` is its XML tag, such as Volume or MarkupsROI, and `fields` are its XML attributes."""

    kind: str
    fields: dict[str, str]

    @property
    def id(self) -> str:
        return self.fields.get("id", "")

    def attribute(self, name: str) -> str:
        return unquote(self._pairs("attributes").get(name, ""))

    def reference(self, role: str) -> str:
        """The id of the node that it refers to. Old releases have a field for some roles."""
        ids = self._pairs("references").get(role) or self.fields.get(f"{role}NodeRef", "")
        return ids.partition(" ")[0]

    def _pairs(self, field: str) -> dict[str, str]:
        return dict(pair.partition(":")[::2] for pair in self.fields.get(field, "").split(";"))


class SavedScene:
    def __init__(self, archive: zipfile.ZipFile, scratch: Path) -> None:
        self._archive, self._scratch = archive, scratch
        self._members = {_member_name(info): info for info in archive.infolist()}
        self._unpacked: dict[str, Path] = {}
        xml_name = min((name for name in self._members if name.endswith(".mrml")), key=len)
        if self._members[xml_name].file_size > MAX_SCENE_XML_MB << 20:
            raise ValueError("too large")
        self._folder = posixpath.dirname(xml_name)
        text = archive.read(self._members[xml_name]).decode(errors="replace")
        root = ElementTree.fromstring(text)
        # Nodes further down are the copies that scene views keep.
        self.nodes = {node.id: node for node in (SavedNode(e.tag, e.attrib) for e in root)}
        items = root.iterfind("SubjectHierarchy//SubjectHierarchyItem")
        self._items = {item.get("id"): item.attrib for item in items}

    def of_kind(self, *kinds: str) -> list[SavedNode]:
        return [node for node in self.nodes.values() if node.kind in kinds]

    def referenced(self, node: SavedNode, role: str) -> SavedNode | None:
        return self.nodes.get(node.reference(role) or "no node")

    def file_of(self, node: SavedNode) -> Path:
        """The node's data, unpacked under the hash of its content."""
        if node.id not in self._unpacked:
            storage = self.referenced(node, "storage")
            name = unquote(storage.fields.get("fileName", "")) if storage else ""
            member = self._members.get(posixpath.normpath(posixpath.join(self._folder, name)))
            if member is None or member.file_size > MAX_MEMBER_GB << 30:
                raise InputError("a file of the scene is missing or too large; save it again")
            suffix = next((each for each in _SUFFIXES if name.lower().endswith(each)), "")
            draft, digest = self._scratch / "draft", hashlib.sha256()
            with self._archive.open(member) as source, draft.open("wb") as target:
                while block := source.read(1 << 20):
                    digest.update(block)
                    target.write(block)
            self._unpacked[node.id] = when_free(
                draft.replace, draft.with_name(digest.hexdigest() + suffix)
            )
        return self._unpacked[node.id]

    def to_world(self, node: SavedNode, what: str) -> Floats:
        """From the node's own LPS to the world's. A transform that bends is refused."""
        matrix = np.eye(4)
        for _ in self.nodes:
            parent = self.referenced(node, "transform")
            if parent is None:
                return matrix
            matrix, node = np.linalg.inv(self._from_parent(parent, what)) @ matrix, parent
        raise ValueError("its transforms refer to each other in a circle")

    def patient_of(self, node: SavedNode) -> DicomPatient:
        """The patient above the node in the Data module's tree."""
        item = next((each for each in self._items.values() if each.get("dataNode") == node.id), {})
        for _ in self._items:
            pairs = (pair.partition("^")[::2] for pair in item.get("attributes", "").split("|"))
            stated = {name.removeprefix("DICOM."): value for name, value in pairs}
            if stated.get("PatientID"):
                return DicomPatient.of(stated)
            item = self._items.get(item.get("parent", ""), {})
        return DicomPatient()

    def _from_parent(self, node: SavedNode, what: str) -> Floats:
        # The file has every digit, and the scene's XML only six.
        path, transform = self.file_of(node), None
        with contextlib.suppress(RuntimeError):  # Slicer has kinds of warp that ITK cannot read.
            transform = sitk.ReadTransform(str(path))
        if transform is None and _only_mends_rounding(path):
            return np.eye(4)
        if transform is None or not transform.IsLinear():
            raise InputError(f"{what} is under a non-linear transform. {HARDEN}, and save again.")
        origin, *ends = (transform.TransformPoint(p) for p in np.eye(4, 3, -1).tolist())
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = np.subtract(ends, origin).T, origin
        return matrix


@contextlib.contextmanager
def open_scene(path: Path) -> Iterator[SavedScene]:
    """Whatever goes wrong with the scene inside the block becomes an InputError."""
    try:
        with zipfile.ZipFile(path) as archive, itk_folder() as scratch:
            yield SavedScene(archive, scratch)
    except InputError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or cut short"
        raise InputError(f"the scene cannot be read: {cause}; copy or save it again") from None


def _only_mends_rounding(path: Path) -> bool:
    """Slicer saves the loader's warp under a type name of its own, which ITK does not read."""
    if path.suffix != ".h5" or path.stat().st_size > _MAX_ROUNDING_WARP_BYTES:
        return False
    try:
        import h5py
    except ImportError:
        raise InputError(
            "the scan is under a non-linear transform. Install the Python package h5py, which can "
            "tell whether it only mends rounding, or add the nodule in the Nodule Radiomics panel."
        ) from None
    with h5py.File(path) as file:
        return all(
            b"DisplacementField" in part["TransformType"][0]
            and np.abs(part["TransformParameters"][:]).max() <= ROUNDING_MM
            for part in file["TransformGroup"].values()
        )


def _member_name(info: zipfile.ZipInfo) -> str:
    """Decoded as the XML is. Without the flag, zipfile has taken the name's bytes for cp437."""
    name = info.filename
    return name if info.flag_bits & _UTF8_NAME else name.encode("cp437").decode(errors="replace")
