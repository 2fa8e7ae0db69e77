"""Which optional packages a command needs, and installing versions that fit Slicer's own."""

import contextlib
import importlib
import importlib.metadata
import importlib.util
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer
from packaging.requirements import InvalidRequirement, Requirement

from nodulekit.errors import MissingPackageError
from nodulekit.features.parameters.files import is_yaml

# Also true on Apple silicon, where Slicer is an Intel program under Rosetta.
IS_INTEL_MAC = (sys.platform, platform.machine()) == ("darwin", "x86_64")
SLICERS_OWN = ("numpy", "scipy", "SimpleITK", "pydicom", "pillow", "charset-normalizer", "vtk")


class RestartNeededError(MissingPackageError):
    """Installing worked, but this process has loaded a package that it replaced."""


@dataclass(frozen=True)
class Package:
    import_name: str
    requirement: str
    extension: str = ""
    """The Slicer extension that supplies it, where pip is not the way."""

    @property
    def name(self) -> str:
        return Requirement(self.requirement).name


DICOM_OUTPUT = (Package("highdicom", "highdicom>=0.22"),)
"""Slicer 5.12 has it. On 5.10, pip settles on 0.22, the last that works with its pydicom 2.4."""
OPENPYXL = Package("openpyxl", "openpyxl>=3.1")
COHORT: tuple[Package, ...] = (
    Package("sklearn", "scikit-learn>=1.6"),
    Package("pandas", "pandas>=2.2"),
    Package("matplotlib", "matplotlib>=3.9"),
    Package("threadpoolctl", "threadpoolctl>=3.5"),
    Package("jinja2", "Jinja2>=3.1"),
    Package("tqdm", "tqdm>=4.66"),
    OPENPYXL,
)
TORCH = Package("torch", "torch>=2.2", extension="PyTorch")
NUMPY_1 = Package("numpy", "numpy<2")
"""torch for Intel Macs ends at 2.2.2, which cannot exchange arrays with numpy 2."""
PYRADIOMICS = Package("radiomics", "pyradiomics", extension="SlicerRadiomics")
NEUROCOMBAT = Package("neuroCombat", "neuroCombat==0.2.12")
YAML = Package("ruamel", "ruamel.yaml>=0.17")
H5PY = Package("h5py", "h5py>=3.11")
DASK = Package("distributed", "dask[distributed]>=2024.8")


def packages_for(command: str, options: Mapping[str, Any]) -> list[Package]:
    """What the command imports with these options, beyond what Slicer bundles."""
    is_network_preset = (options.get("preset") or "").startswith(("screening-paper", "model-"))
    model = options.get("model") or ("ffn" if is_network_preset else "")
    verifies_combat = command == "verify" and bool(options.get("batch"))
    verifies_features = command == "verify" and not verifies_combat
    needs_torch = (command, model) == ("train", "ffn") or command in ("search", "train-segmenter")
    wanted = {
        TORCH: needs_torch,
        NUMPY_1: needs_torch and IS_INTEL_MAC,
        PYRADIOMICS: options.get("engine") == "pyradiomics" or verifies_features,
        NEUROCOMBAT: options.get("engine") == "neurocombat" or verifies_combat,
        DICOM_OUTPUT[0]: command == "report" and bool(options.get("dicom")),
        YAML: bool(options.get("params")) and is_yaml(options["params"]),
        H5PY: command == "scenes",
        DASK: bool(options.get("scheduler")),
    }
    usual = (OPENPYXL,) * bool(options.get("workbook")) if command == "report" else COHORT
    return [*usual, *(package for package, needed in wanted.items() if needed)]


def missing(packages: Sequence[Package]) -> list[Package]:
    """Those that are absent, in the wrong version, or at odds with a package that they need."""
    importlib.invalidate_caches()
    return [each for each in packages if not _is_usable(each)]


def names(packages: Sequence[Package]) -> str:
    """With the wanted version where another is there, so that the list does not look wrong."""
    return ", ".join(each.name if _version_fits(each) else each.requirement for each in packages)


def wheels_folder() -> Path | None:
    """Where an administrator has put the packages for computers that are offline."""
    folder = os.environ.get("NODULEKIT_WHEELS")
    return Path(folder) if folder else None


def check_extensions(packages: Sequence[Package], wheels: Path | None = None) -> None:
    """Refuse, before anything is installed, what has to come from another Slicer extension."""
    for package in packages:
        has_installer = package == TORCH and (wheels or importlib.util.find_spec("PyTorchUtils"))
        if package.extension and not has_installer:
            raise MissingPackageError(
                f"this needs {package.name}, which comes with the {package.extension} extension. "
                "Install that in Slicer's Extensions Manager, restart Slicer, and try again."
            )


def install(
    packages: Sequence[Package], wheels: Path | None = None, unattended: bool = False
) -> None:
    """Install from the package index, or offline from a folder of `wheels`. Main thread only."""
    check_extensions(packages, wheels)
    if NUMPY_1 in packages:
        # pip changes only what it is told of, and the newest pandas and contourpy need numpy 2.
        packages = list(dict.fromkeys([*COHORT, *packages]))
    by_pip = [package for package in packages if wheels or package != TORCH]
    loaded = {
        each.name: _version(each.name) for each in packages if each.import_name in sys.modules
    }
    try:
        if by_pip:
            _pip_install(by_pip, wheels, unattended)
        if len(by_pip) < len(packages):
            # That extension picks the build that suits the graphics card.
            logic = importlib.import_module("PyTorchUtils").PyTorchUtilsLogic()
            logic.installTorch(
                torchVersionRequirement=str(Requirement(TORCH.requirement).specifier)
            )
    except subprocess.CalledProcessError as error:
        raise MissingPackageError(_failure(packages, wheels)) from error
    if absent := missing(packages):
        raise MissingPackageError(_failure(absent, wheels))
    if replaced := [name for name, version in loaded.items() if _version(name) != version]:
        raise RestartNeededError(
            f"the packages are installed, but Slicer still has the former {', '.join(replaced)} "
            "in memory. Save your work, restart Slicer, and try again."
        )


def _is_usable(package: Package) -> bool:
    if importlib.util.find_spec(package.import_name) is None or not _version_fits(package):
        return False
    # What an extension has installed, it may have installed without its declared needs.
    return bool(package.extension) or _needs_are_met(Requirement(package.requirement), set())


def _version_fits(package: Package) -> bool:
    """An extension may supply a package with no record of its version."""
    version = _version(package.name)
    return version is None or _allows(Requirement(package.requirement), version)


def _needs_are_met(requirement: Requirement, seen: set[str]) -> bool:
    """A later install may have changed numpy, say, under a package that needs the former one."""
    for need in _needs(requirement):
        if str(need) not in seen:
            seen.add(str(need))
            version = _version(need.name)
            if version is None or not (_allows(need, version) and _needs_are_met(need, seen)):
                return False
    return True


def _needs(requirement: Requirement) -> Iterator[Requirement]:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError, InvalidRequirement):
        for need in map(Requirement, importlib.metadata.requires(requirement.name) or ()):
            extras = ({"extra": extra} for extra in requirement.extras or [""])
            if need.marker is None or any(map(need.marker.evaluate, extras)):
                yield need


def _allows(requirement: Requirement, version: str) -> bool:
    return requirement.specifier.contains(version, prereleases=True)


def _version(name: str) -> str | None:
    found = next(iter(importlib.metadata.distributions(name=name)), None)
    return found.version if found else None


def _pip_install(packages: Sequence[Package], wheels: Path | None, unattended: bool) -> None:
    # Slicer 5.12 shows a dialog, which after a failure would wait for ever. 5.10 has neither.
    has_dialog = (slicer.app.majorVersion, slicer.app.minorVersion) >= (5, 12)
    manner = {"show_progress": False} if unattended and has_dialog else {}
    # neuroCombat comes as source. Offline, pip must build it with the setuptools in Slicer.
    source = ["--no-index", "--no-build-isolation", "--find-links", str(wheels)] if wheels else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        constraints = Path(folder) / "constraints.txt"
        constraints.write_text("\n".join(_pins(SLICERS_OWN, packages)), encoding="utf-8")
        requirements = [package.requirement for package in packages]
        slicer.util.pip_install(
            [*requirements, *source, "--constraint", str(constraints)], **manner
        )


def _pins(own: Sequence[str], wanted: Sequence[Package]) -> list[str]:
    """Slicer's own packages at their present versions, so that pip replaces none unasked."""
    kept = (name for name in own if name not in [package.name for package in wanted])
    return [f"{name}=={version}" for name in kept if (version := _version(name))]


def _failure(packages: Sequence[Package], wheels: Path | None) -> str:
    quoted = [f'"{package.requirement}"' for package in packages]
    words = " ".join([*quoted, *_pins(("numpy", "scipy"), packages)])
    where = f"from {wheels}" if wheels else "from the internet"
    return (
        f"could not install {names(packages)} {where}. If this computer is offline, run this on "
        "one that is online and has the same system and Slicer release, and bring the folder "
        f"here:\n\nPythonSlicer -m pip download --dest wheels {words}"
    )
