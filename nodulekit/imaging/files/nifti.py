"""The header and voxels of a NIfTI-1 file, or of a .hdr and .img pair.

ITK's reader takes a file that is cut short or damaged without a word: cut to 70%, a scan came back
with 31% of its voxels wrong. Given a.nii.gz, it also reads the voxels of an a.nii beside it. So ITK
is given at most the header, for the geometry, and the voxels are streamed here.
"""

import contextlib
import functools
import gzip
import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.imaging.rescale import keeps_whole, rescale_into
from nodulekit.imaging.shear import SQUARE_WITHIN
from nodulekit.imaging.volume import RAS_TO_LPS, Floats, shear_of

HEADER_BYTES = 348
_CHUNK_VOXELS = 1 << 20
_SCANNER, _ALIGNED = 1, 2
"""Codes of a transform. Higher ones lead to a template, and not to the patient."""
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_ITK_SQUARE_WITHIN = 3e-5
_PLAIN_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2"}


@dataclass(frozen=True)
class NiftiHeader:
    content: bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        with _opened(path) as file:
            content = file.read(HEADER_BYTES)
        if content[4:7] in (b"n+2", b"ni2"):
            raise InputError(f"{path} is a NIfTI-2 file; save it as NIfTI-1 or NRRD")
        if content[344:] in (b"n+1\0", b"ni1\0"):
            return cls(content)
        if ".hdr" not in path.name.lower() or cls(content).values("i", 0) != (HEADER_BYTES,):
            raise ValueError("not NIfTI-1")
        # Analyze 7.5 has other fields where NIfTI keeps its intercept, units and transforms.
        return cls(content[:116] + bytes(8) + content[124:252] + bytes(96))

    @property
    def order(self) -> str:
        return "<" if struct.unpack_from("<i", self.content)[0] == HEADER_BYTES else ">"

    @property
    def _unit_mm(self) -> float:
        return _MM_PER_UNIT.get(self.content[123] & 7, 1.0)

    def values(self, kinds: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack_from(self.order + kinds, self.content, offset)

    def plain_layout(self) -> tuple[tuple[int, ...], np.dtype[Any], Floats] | None:
        """Size, type and matrix of the usual file, whose axes lie along the patient's, in mm.

        All programs read such a file alike. Asking ITK would take longer than reading a crop.
        """
        dimensions, *size = self.values("4h", 40)
        kind, bits = self.values("2h", 70)
        matrices, edges = list(self.transforms.values()), self.values("3f", 80)
        is_plain = (
            dimensions == 3
            and min(size) > 0
            and kind in _PLAIN_TYPES
            and bits == 8 * np.dtype(_PLAIN_TYPES[kind]).itemsize
            and self._unit_mm == 1
            and 0 < len(matrices) == sum(code != 0 for code in self.values("2h", 252))
            and (matrices[0] == matrices[-1]).all()
            and (np.abs(matrices[0][:3, :3]) == np.diag(edges)).all()
        )
        return (tuple(size), np.dtype(_PLAIN_TYPES[kind]), matrices[0]) if is_plain else None

    def for_itk(self) -> bytes:
        """A file with no extensions, no scaling to hide its type, and no sform to misread."""
        header = bytearray(self.content[:344] + b"n+1" + bytes(5))
        struct.pack_into(self.order + "3f", header, 108, len(header), 0, 0)
        if self.sform_that_itk_misreads is not None:
            header[254:256] = bytes(2)
        return bytes(header)

    @functools.cached_property
    def transforms(self) -> dict[str, Floats]:
        """The sform and the qform, to LPS mm, as far as the file has them."""
        found = {}
        for name, read, offset in (("sform", self._sform, 254), ("qform", self._qform, 252)):
            if self.values("h", offset)[0] <= 0:
                continue
            with np.errstate(all="ignore"):
                matrix = read()
                matrix[:3] *= self._unit_mm
                if np.abs(matrix).max() < 1e9 and abs(np.linalg.det(matrix)) >= 1e-12:
                    found[name] = RAS_TO_LPS @ matrix
        return found

    def _sform(self) -> Floats:
        return np.array([*self.values("12f", 280), 0, 0, 0, 1], np.float64).reshape(4, 4)

    def _qform(self) -> Floats:
        qform = np.eye(4)
        handedness, *edges = self.values("4f", 76)
        b, c, d, *qform[:3, 3] = self.values("6f", 256)
        # As in the standard's own library, a first part that is nearly 0 is a rounding error.
        a = math.sqrt(rest) if (rest := 1 - b * b - c * c - d * d) > 1e-7 else 0.0
        cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
        qform[:3, :3] += 2 * (a * cross + cross @ cross) / (1 - rest + a * a)
        qform[:3, :3] *= np.abs(edges) * (1, 1, -1 if handedness < 0 else 1)
        return qform

    @functools.cached_property
    def sform_that_itk_misreads(self) -> Floats | None:
        """ITK drops or refuses a sheared sform, and takes no voxel size from any sform.

        In all other cases its choice stands, because boxes are drawn where Slicer shows the scan.
        """
        if (sform := self.transforms.get("sform")) is None:
            return None
        code, shear = self.values("h", 254)[0], shear_of(sform)
        if "qform" not in self.transforms:
            is_misread = shear > _ITK_SQUARE_WITHIN or not self._sform_has_stated_size
        elif self._sform_has_stated_size:
            is_misread = shear > SQUARE_WITHIN and code <= _ALIGNED
        else:
            is_misread = code == _SCANNER
        return sform if is_misread else None

    @property
    def shown(self) -> Floats | None:
        """What Slicer makes of an sform that it misreads. It opens no tilt without a qform."""
        if (sform := self.sform_that_itk_misreads) is None:
            return None
        if shear_of(sform) > _ITK_SQUARE_WITHIN:
            return self.transforms.get("qform")
        matrix, edges = sform.copy(), np.abs(self.values("3f", 80))
        matrix[:3, :3] *= edges * self._unit_mm / np.linalg.norm(sform[:3, :3], axis=0)
        return matrix if np.isfinite(edges).all() and edges.min() > 1e-4 else None

    def has_two_voxel_sizes(self) -> bool:
        """Whether the sform may as well be a registration that resizes, as the true geometry."""
        is_aligned = len(self.transforms) == 2 and self.values("h", 254) == (_ALIGNED,)
        return is_aligned and not self._sform_has_stated_size

    @functools.cached_property
    def _sform_has_stated_size(self) -> bool:
        """Of tilted slices, writers state the spacing either along the table or across them."""
        axes = self.transforms["sform"][:3, :3] / self._unit_mm
        stated, along = np.abs(self.values("3f", 80)), np.linalg.norm(axes, axis=0)
        if (np.abs(along - stated) <= 0.002 * along).all():
            return True
        across = np.abs(np.diag(np.linalg.qr(axes)[1]))
        return bool((np.abs(across - stated) <= 0.002 * across).all())


def read_voxels(
    header: NiftiHeader,
    parts: Sequence[Path],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    rescale: bool = True,
) -> NDArray[Any]:
    """`parts` is the file, or the pair. One that ends early raises EOFError."""
    with _opened(parts[-1]) as file, np.errstate(all="ignore"):
        stored = np.dtype(header.order + dtype.str[1:])
        offset, slope, intercept = header.values("3f", 108)
        # By the standard a slope of 0 means no scaling; some writers say the same with NaN.
        if slope == 0 or not (rescale and math.isfinite(slope)):
            slope, intercept = 1.0, 0.0
        intercept = intercept if math.isfinite(intercept) else 0.0
        is_scaled = (slope, intercept) != (1.0, 0.0)
        is_whole = stored.kind in "iu" and keeps_whole(slope, intercept)
        scaled_type = np.int16 if is_whole else np.float32
        # Python scripts often save 8 bytes a voxel, which neither HU nor labels need.
        plain_type = np.float32 if stored.itemsize == 8 else stored.newbyteorder("=")
        voxels = np.zeros(math.prod(shape), scaled_type if is_scaled else plain_type)
        file.seek(max(int(offset), HEADER_BYTES + 4 if len(parts) == 1 else 0))
        for start in range(0, voxels.size, _CHUNK_VOXELS):
            target = voxels[start : start + _CHUNK_VOXELS]
            values = np.frombuffer(file.read(target.size * stored.itemsize), stored)
            if values.size < target.size:
                raise EOFError
            if is_scaled:
                rescale_into(target, values, slope, intercept)
            elif values.any():  # Pages left untouched take no memory, and a mask is mostly 0.
                target[...] = values
        # gzip compares its checksum only on reaching the end.
        while file.read(_CHUNK_VOXELS):
            pass
    return voxels.reshape(shape)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    with path.open("rb") as file:
        is_packed = file.peek(2)[:2] == b"\x1f\x8b" and path.suffix.lower() != ".img"
        with gzip.GzipFile(fileobj=file) if is_packed else file as content:
            yield content
