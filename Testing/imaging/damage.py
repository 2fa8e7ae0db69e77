"""Small good files of every kind that we read, and seeded ways to damage them."""

import gzip
import re
import shutil
import struct
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import uid

from nodulekit.cohort.discovery.scene_cases import cases_in_scene
from nodulekit.errors import InputError
from nodulekit.imaging.box import Box
from nodulekit.imaging.files.images import to_itk
from nodulekit.imaging.files.masks import read_outlined, write_outline
from nodulekit.imaging.files.rois import read_mark
from nodulekit.imaging.scan import read_scan
from Testing.imaging import dicom_builders as dicom
from Testing.imaging.files import list_segments, write_any_image, write_box
from Testing.imaging.shapes import small_chest

SCENE = Path(__file__).parents[1] / "formats" / "scene-v1.mrb"
_NUMBER = re.compile(rb"-?\d+\.?\d*")
_ODD_NUMBERS = (b"0", b"-1", b"1e9", b"1e308", b"1e-9", b"nan", b"inf", b"65535", b"999999", b"")
_ODD_BYTES = (b"\0\0\0\0", b"\xff\xff", b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\1\0")
_ODD_BYTES += tuple(struct.pack("<f", value) for value in (np.nan, np.inf, 1e30, 1e-30))


def damaged(content, random):
    """One to three changes: most of them in the header, and many of them to its numbers."""
    if content.startswith(b"\x1f\x8b") and random.random() < 0.7:
        return gzip.compress(damaged(gzip.decompress(content), random), 1, mtime=0)
    content = bytearray(content)
    for _ in range(random.integers(1, 4)):
        reach = min(len(content), random.choice([352, 1200, 1 << 30]))
        at, kind = random.integers(reach + 1), random.integers(8)
        numbers = list(_NUMBER.finditer(bytes(content[:reach])))
        if kind < 3 and numbers:
            start, stop = numbers[random.integers(len(numbers))].span()
            odd = _ODD_NUMBERS[random.integers(len(_ODD_NUMBERS))]
            # DICOM states each value's length, so a change that keeps it gets further.
            content[start:stop] = odd.ljust(stop - start)[: stop - start] if kind else odd
        elif kind < 5:
            odd = _ODD_BYTES[random.integers(len(_ODD_BYTES))]
            content[at & ~1 : (at & ~1) + len(odd)] = odd
        elif kind < 7:
            content[at : at + 1] = random.bytes(1)
        else:
            content[at : at + random.choice([1, 20, 1 << 30])] = b""
    return bytes(content)


def targets(top):
    """For each kind of input, the file to damage and the function that reads it."""
    volume, cube = small_chest()
    slices = dicom.slices_of(volume)
    for each in slices:
        each.update(dict.fromkeys(("PatientSex", "AccessionNumber", "StudyID"), ""))
        each.update({"StudyDate": "", "StudyTime": "", "SliceThickness": 2, "KVP": 120})
    scan = read_scan(dicom.save(slices, top / "clean"))

    def use_scan(path):
        for run in read_scan(path.parent if path.suffix == ".dcm" else path).runs:
            assert np.isfinite(run.array).all()

    def use_mask(path):
        for name in list_segments(path) or [None]:
            grid, outline = read_outlined(path, scan, name)
            outline.with_scan(grid)

    def use_box(path):
        read_mark(path).voxel_bounds(volume)

    found = {}
    for suffix in ("nrrd", "nii", "nii.gz", "mha"):
        write_any_image(volume, top / f"scan.{suffix}")
        found[suffix] = top / f"scan.{suffix}", use_scan
    sitk.WriteImage(to_itk(volume), str(top / "packed.mha"), True)
    found["packed mha"] = top / "packed.mha", use_scan
    syntaxes = {"DICOM": uid.ExplicitVRLittleEndian, "implicit": uid.ImplicitVRLittleEndian}
    for name, syntax in (syntaxes | {kind: kind for kind in ("RLE", "JPEG", "JPEG2000")}).items():
        three = dicom.slices_of(volume.crop((0, 0, 0), (99, 99, 3)))
        three[1] = dicom.with_syntax(three[1], syntax)
        found[name] = dicom.save(three, top / name) / "001.dcm", use_scan
    found["enhanced"] = dicom.save([dicom.enhanced(slices)], top / "e") / "000.dcm", use_scan

    write_outline(cube, top / "a.seg.nrrd", "nodule")
    write_any_image(cube, top / "mask.nii.gz")
    found |= {"seg.nrrd": (top / "a.seg.nrrd", use_mask), "mask": (top / "mask.nii.gz", use_mask)}
    seg = dicom.segmentation(slices, {"nodule": cube.on_grid_of(volume).array}, "BINARY")
    rings = [dicom.circle(volume.to_lps([12, 10, k]), 3, 6) for k in (3, 4, 5)]
    for name, dataset in {
        "SEG": seg,
        "RTSTRUCT": dicom.structure_set(slices, {"a": rings}),
    }.items():
        found[name] = dicom.save([dataset], top / name) / "000.dcm", use_mask

    write_box(Box((10, 7, 8), (8, 8, 8)), top / "R.mrk.json")
    (top / "R.acsv").write_text("# Name = R\npoint|-10|-7|8|1|1\npoint|4|4|4|1|1\n", "utf-8")
    found |= {name: (top / f"R.{name}", use_box) for name in ("mrk.json", "acsv")}
    return found | _scene_targets(top)


def _scene_targets(top):
    """A saved scene's archive, and the description of its nodes within."""
    shutil.copy(SCENE, top / "a.mrb")
    shutil.unpack_archive(SCENE, top / "scene", "zip")

    def use_scene(path):
        with tempfile.TemporaryDirectory() as study:
            assert cases_in_scene(path, "a", Path(study))

    def use_description(path):
        use_scene(Path(shutil.make_archive(top / "packed", "zip", top / "scene")))

    [description] = (top / "scene").rglob("*.mrml")
    return {"mrb": (top / "a.mrb", use_scene), "mrml": (description, use_description)}


def fault_of(path, read):
    """What is wrong with the way that the file was read or refused; as a rule, nothing."""
    try:
        read(path)
    except InputError as error:
        is_bad = re.search(f"Zymurgy|Quenby|{dicom.BIRTH_DATE}|fit in memory", str(error))
        return str(error) if is_bad else ""
    except Exception as error:
        return repr(error)
    return ""
