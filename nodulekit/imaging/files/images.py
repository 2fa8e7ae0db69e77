"""NRRD, NIfTI and MetaImage files, and SimpleITK images."""

import contextlib
import functools
import gzip
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.imaging.files import metaimage, nifti
from nodulekit.imaging.files.errors import reading
from nodulekit.imaging.files.itk_names import itk_can_open, itk_folder, temporary_file
from nodulekit.imaging.hounsfield import not_ct
from nodulekit.imaging.lazy_volume import empty_grid
from nodulekit.imaging.limits import require_size_within_limit
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.storage import atomic_path

_NRRD, _NIFTI, _META = "NrrdImageIO", "NiftiImageIO", "MetaImageIO"
_READERS = {
    ".nrrd": _NRRD,
    ".nhdr": _NRRD,
    ".nii": _NIFTI,
    ".nii.gz": _NIFTI,
    ".hdr": _NIFTI,
    ".hdr.gz": _NIFTI,
    ".mha": _META,
    ".mhd": _META,
}
IMAGE_SUFFIXES = tuple(_READERS)

_is_file = os.path.isfile  # Path.is_file raises an error if the name is too long.
_BEST_DEFLATE_RATIO = 1032
_DATA_FILE = re.compile(rb"^((?:data ?file *:|ElementDataFile *=) *)([^\r\n]*\S)", re.I | re.M)
_NOT_ONE_FILE = re.compile(rb"^(LIST|(?i:LOCAL))( |$)|%\d*d.* \d")


@dataclass(frozen=True, eq=False)
class ImageHeader:
    """What a file says before its voxels are read. `layers` counts the values in each voxel.

    `transforms` are a NIfTI file's sform and qform, which may disagree. `grid` follows one of them.
    `shown` is the matrix that Slicer and ITK take, if that is another than the grid's.
    """

    grid: Volume
    layers: int
    fields: dict[str, str]
    dtype: np.dtype[Any]
    transforms: dict[str, Floats] = field(default_factory=dict)
    has_two_voxel_sizes: bool = False
    shown: Floats | None = None
    stored: nifti.NiftiHeader | None = None


def is_image_file(path: Path) -> bool:
    return header_file(path).name.lower().endswith(IMAGE_SUFFIXES)


def header_file(path: Path) -> Path:
    """The .hdr file that stands for a .img file. Without one, a .img file may be DICOM."""
    header = _other_half(path, "img", "hdr")
    return header if header and _is_file(header) else path


def read_image(path: Path, header: ImageHeader | None = None) -> Volume:
    """A 3D image with one value in each voxel, whatever the values mean."""
    header = header or read_header(path)
    if header.layers > 1:
        raise not_ct(path, f"it has {header.layers} values in each voxel, as a colour image has")
    return Volume(read_voxels(path, header), header.grid.ijk_to_lps)


def read_header(path: Path) -> ImageHeader:
    path = header_file(Path(path))
    require_parts(path)
    with reading(path):
        own = nifti.NiftiHeader.read(path) if _format(path) == _NIFTI else None
        if own and (layout := own.plain_layout()):
            size, dtype, matrix = layout
            _require_room(path, size, 1)
            return ImageHeader(empty_grid(size, matrix), 1, {}, dtype, own.transforms, stored=own)
    with reading(path), _itk_reader(path, own) as reader:
        reader.ReadImageInformation()
        size, layers = reader.GetSize(), reader.GetNumberOfComponents()
        if len(size) != 3:
            raise InputError(
                f"{path} is a {len(size)}D image, so not a CT in HU or a mask of one; "
                "give one 3D volume"
            )
        _require_room(path, size, layers)
        keys = reader.GetMetaDataKeys() if _format(path) == _NRRD else ()
        fields = {key: reader.GetMetaData(key) for key in keys if key.isascii()}
        sform, dtype = own.sform_that_itk_misreads if own else None, _dtype(reader.GetPixelID())
        grid = empty_grid(size, _matrix(reader) if sform is None else sform)
        if own:
            has_two_sizes = own.has_two_voxel_sizes()
            return ImageHeader(
                grid, layers, {}, dtype, own.transforms, has_two_sizes, own.shown, own
            )
        return ImageHeader(grid, layers, fields, dtype)


def _require_room(path: Path, size: tuple[int, ...], layers: int) -> None:
    """In memory, and in the file."""
    require_size_within_limit((*size, layers) if layers > 1 else size, path)
    stored_bytes = sum(file.stat().st_size for file in image_parts(path))
    if math.prod(size) * layers > stored_bytes * _BEST_DEFLATE_RATIO:
        raise EOFError


def read_voxels(path: Path, header: ImageHeader, rescale: bool = True) -> NDArray[Any]:
    """Indexed [k, j, i], and then by layer if there are several. Only NIfTI has a rescaling."""
    path = header_file(Path(path))
    shape, dtype = header.grid.array.shape, header.dtype
    with reading(path):
        if header.stored:
            return nifti.read_voxels(header.stored, image_parts(path), shape, dtype, rescale)
        if _format(path) == _META:
            unpacked = metaimage.read_packed(path, image_parts(path)[-1], shape, dtype)
            if unpacked is not None:
                return unpacked
        with _itk_reader(path) as reader:
            return voxels_of(reader.Execute())


def voxels_of(image: sitk.Image) -> NDArray[Any]:
    """The image's own memory as an array, not a copy of it."""
    return np.asarray(_ImageMemory(image))


def image_parts(path: Path) -> list[Path]:
    """The file, and the data file that belongs to a detached header (.nhdr, .mhd, .hdr)."""
    path = header_file(path)
    return [path, *filter(_is_file, _data_files(path))]


def other_halves(path: Path) -> list[Path]:
    """The files without which this one is no image, whether they are there or not."""
    return list(filter(None, [*_data_files(path), _other_half(path, "img", "hdr")]))


def require_parts(path: Path) -> None:
    """Half of a pair is often copied alone."""
    for part in other_halves(path):
        if _is_file(path) and not _is_file(part):
            raise InputError(
                f"{path} is only half of an image, and the other half, {part.name}, is missing; "
                "copy that file too, under this name"
            )


def _data_files(path: Path) -> list[Path]:
    if voxels := _other_half(path, "hdr", "img"):
        return [voxels]
    if path.suffix.lower() in (".nhdr", ".mhd"):
        with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
            names = [name for _, name in _DATA_FILE.findall(file.read(1 << 20))]
            return [path.parent / os.fsdecode(n) for n in names if not _NOT_ONE_FILE.search(n)]
    return []


def _other_half(path: Path, own: str, other: str) -> Path | None:
    """Of a NIfTI or Analyze pair, in either letter case and packed or not."""
    found = own in path.name.lower() and re.fullmatch(rf"(.*\.){own}(\.gz)?", path.name, re.I)
    if not found:
        return None
    ends = other, other.upper(), f"{other}.gz", f"{other}.gz".upper()
    names = [path.with_name(found[1] + end) for end in ends]
    return next(filter(_is_file, names), names[0])


def write_image(
    volume: Volume, path: Path, fields: Mapping[str, str] | None = None, compress: bool = True
) -> None:
    """A NRRD file. Written here and not by ITK, which is slower and does not report a full disk."""
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    kind = {"float32": "float", "float64": "double"}.get(array.dtype.name, array.dtype.name)
    *axes, origin = (f"({x!r},{y!r},{z!r})" for x, y, z in volume.ijk_to_lps[:3].T.tolist())
    lines = [
        "NRRD0004",
        f"type: {kind}",
        "dimension: 3",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, volume.size))}",
        f"space directions: {' '.join(axes)}",
        "kinds: domain domain domain",
        "endian: little",
        f"encoding: {'gzip' if compress else 'raw'}",
        f"space origin: {origin}",
        *(f"{key}:={_nrrd_text(value)}" for key, value in (fields or {}).items()),
    ]
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode(errors="replace"))
        content = array.reshape(-1).view(np.uint8).data
        file.write(gzip.compress(content, 1, mtime=0) if compress else content)


def from_itk(image: sitk.Image, name: str) -> Volume:
    """A copy, as the caller may change the image afterwards."""
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError(f"{name} is a 2D, 4D or colour image; give one 3D volume")
    return Volume(sitk.GetArrayFromImage(image), _matrix(image))


def to_itk(volume: Volume) -> sitk.Image:
    array = volume.array
    image = sitk.GetImageFromArray(array.view(np.uint8) if array.dtype == bool else array)
    image.SetSpacing(volume.spacing_mm.tolist())
    image.SetOrigin(volume.origin_mm.tolist())
    image.SetDirection(volume.direction.ravel().tolist())
    return image


class _ImageMemory:
    """Lends an image's voxels to numpy without a copy, and keeps the image alive meanwhile."""

    def __init__(self, image: sitk.Image) -> None:
        self._image, self._view = image, sitk.GetArrayViewFromImage(image)
        interface = self._view.__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


@functools.cache
def _dtype(itk_pixel_type: int) -> np.dtype[Any]:
    return voxels_of(sitk.Image(1, 1, 1, itk_pixel_type)).dtype


def _matrix(image: Any) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    matrix[:3, 3] = image.GetOrigin()
    if not ((np.abs(matrix) < 1e9).all() and abs(np.linalg.det(matrix)) >= 1e-12):
        raise ValueError("no geometry")
    return matrix


def _format(path: Path) -> str:
    for suffix, reader in _READERS.items():
        if path.name.lower().endswith(suffix):
            return reader
    raise InputError(f"{path} is not a NRRD, NIfTI or MetaImage file; save it as one of these")


@contextlib.contextmanager
def _itk_reader(path: Path, own: nifti.NiftiHeader | None = None) -> Iterator[sitk.ImageFileReader]:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(_format(path))
    if _format(path) == _META:
        metaimage.require_plausible(path)
    source: contextlib.AbstractContextManager[Path]
    if own:
        source = temporary_file(own.for_itk(), ".nii")
    elif all(map(itk_can_open, image_parts(path))):
        path.open("rb").close()  # Names a missing or locked file, as ITK's error does not.
        source = contextlib.nullcontext(path)
    else:
        source = _copy_for_itk(path)
    with source as readable:
        reader.SetFileName(str(readable))
        yield reader


@contextlib.contextmanager
def _copy_for_itk(path: Path) -> Iterator[Path]:
    """The image under a plain name. A detached header is given its data file's copy."""
    with itk_folder() as folder:
        copy = folder / f"image{path.suffix.lower()}"
        shutil.copyfile(path, copy)
        for data_file in image_parts(path)[1:]:
            shutil.copyfile(data_file, folder / "voxels")
            copy.write_bytes(_DATA_FILE.sub(rb"\1voxels", copy.read_bytes()))
        yield copy


def _nrrd_text(text: str) -> str:
    return re.sub(r"[\x00-\x1f]", " ", text).replace("\\", "\\\\")
