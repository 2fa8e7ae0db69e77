"""Installing runs real pip, offline, on tiny wheels made here, into a folder of the test's own."""

import importlib
import shutil
import subprocess
import sys
import tarfile
import tomllib
import types
import zipfile

import numpy
import pytest
import slicer

from nodulekit.errors import MissingPackageError
from nodulekit.panel import packages
from nodulekit.panel.headless import first_values
from nodulekit.panel.install import ensure_packages
from nodulekit.scene.commands import Job
from Testing.host.host import CHECKOUT

PROBE = packages.Package("nodulekit_probe", "nodulekit-probe>=1")


def write_wheel(folder, name, version, requires=""):
    folder.mkdir(exist_ok=True)
    about = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        header = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{about}/METADATA", header + (requires and f"Requires-Dist: {requires}\n"))
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{about}/RECORD", "")
    return folder


def put_in_slicer(tmp_path, name, version, requires=""):
    """As another extension might have."""
    [wheel] = write_wheel(tmp_path / f"{name} {version}", name, version, requires).iterdir()
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")


@pytest.fixture
def offline_pip(host, monkeypatch, tmp_path):
    """Stands in for `slicer.util.pip_install`, and lists the keywords of each call."""
    calls, site, new = [], tmp_path / "site", tmp_path / "new"
    site.mkdir()

    def pip_install(arguments, **manner):
        calls.append(manner)
        if "--no-index" not in arguments:
            raise subprocess.CalledProcessError(1, "pip")
        # --target starts from nothing and uninstalls nothing, so what it replaces goes here.
        pip = [sys.executable, "-m", "pip", "--isolated", "install", "--target", new]
        subprocess.run([*pip, *arguments], check=True, capture_output=True)
        for module in new.glob("*.py"):
            for former in site.glob(f"{module.stem}-*.dist-info"):
                shutil.rmtree(former)
        shutil.copytree(new, site, dirs_exist_ok=True)
        shutil.rmtree(new)

    monkeypatch.setattr(slicer.util, "pip_install", pip_install)
    monkeypatch.setattr(packages, "COHORT", (PROBE,))
    monkeypatch.syspath_prepend(site)
    monkeypatch.delenv("NODULEKIT_WHEELS", raising=False)
    return calls


def test_the_requirements_are_those_of_the_pip_package():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    bundled = ("numpy", "scipy", "SimpleITK", "pydicom", "pillow", "charset-normalizer")
    beyond_slicer = {each for each in project["dependencies"] if not each.startswith(bundled)}
    assert {
        package.requirement for package in (*packages.COHORT, *packages.DICOM_OUTPUT, packages.YAML)
    } == beyond_slicer
    extras = project["optional-dependencies"]
    networks = [each.partition(";")[0] for each in extras["networks"]]
    assert [packages.TORCH.requirement, packages.NUMPY_1.requirement] == networks
    assert [packages.DASK.requirement] == extras["cluster"]
    assert [packages.NEUROCOMBAT.requirement] == extras["neurocombat"]


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train study --out o", ""),
        ("train study --model ffn", "torch"),
        ("train study --preset=screening-paper", "torch"),
        ("train study --preset screening-paper --model lasso-svm", ""),
        ("train study --preset=model-7", "torch"),
        ("verify study --batch kvp", "neuroCombat"),
        ("verify cases.csv", "pyradiomics"),
        ("predict cases.csv --model model-3.json", ""),
        ("search study --scheduler address", "torch, dask"),
        ("harmonize study --engine neurocombat", "neuroCombat"),
        ("extract cases.csv --engine pyradiomics", "pyradiomics"),
    ],
)
def test_a_command_asks_only_for_what_it_uses(command, extra, monkeypatch):
    monkeypatch.setattr(packages, "IS_INTEL_MAC", False)
    needed = packages.packages_for(command.split()[0], first_values(command.split()))
    assert packages.names(needed[len(packages.COHORT) :]) == extra


def test_nothing_is_installed_when_the_user_declines(host, probe, offline_pip):
    host.answers.append(False)
    probe.run_job("Training", Job("train", {}, pytest.fail))
    assert "nodulekit-probe" in host.questions[0]
    assert not offline_pip
    assert not probe.jobs.running


def test_offline_the_user_is_told_what_to_do_and_can_pick_wheels(host, offline_pip, tmp_path):
    host.answers.extend([True, True, write_wheel(tmp_path / "my wheels", "nodulekit_probe", "1.0")])
    assert ensure_packages([PROBE])
    assert 'pip download --dest wheels "nodulekit-probe>=1"' in host.questions[1]
    assert ensure_packages([PROBE])
    assert len(offline_pip) == 2


def test_a_package_that_would_replace_slicers_numpy_is_not_installed(offline_pip, tmp_path):
    wheels = write_wheel(tmp_path / "wheels", "nodulekit_probe", "1.0", requires="numpy>=99")
    write_wheel(wheels, "numpy", "99.0")
    with pytest.raises(MissingPackageError, match=f"numpy=={numpy.__version__}"):
        packages.install([PROBE], wheels)
    assert not list((tmp_path / "site").iterdir())


def test_a_package_that_is_too_old_is_upgraded(host, offline_pip, monkeypatch, tmp_path):
    put_in_slicer(tmp_path, "nodulekit_probe", "0.9")
    monkeypatch.setenv("NODULEKIT_WHEELS", str(write_wheel(tmp_path / "w", "nodulekit_probe", "1")))
    host.answers.append(True)
    assert ensure_packages([PROBE])
    assert "nodulekit-probe>=1" in host.questions[0]
    assert importlib.metadata.version("nodulekit_probe") == "1"


@pytest.mark.parametrize(
    ("requires", "is_usable"),
    [
        ("numpy>=1", True),
        ("numpy>=99", False),
        ("absent_package", False),
        ("numpy>=99; extra == 'fast'", True),
        ("nodulekit_probe", True),
    ],
)
def test_a_package_is_only_as_usable_as_what_it_needs(offline_pip, tmp_path, requires, is_usable):
    put_in_slicer(tmp_path, "nodulekit_probe", "1", "nodulekit_part")
    put_in_slicer(tmp_path, "nodulekit_part", "1", requires)
    assert packages.missing([PROBE]) == ([] if is_usable else [PROBE])


def test_on_a_mac_torch_brings_numpy_1_and_what_fits_it(host, offline_pip, monkeypatch, tmp_path):
    monkeypatch.setattr(packages, "IS_INTEL_MAC", True)
    assert packages.NUMPY_1 in packages.packages_for("search", {})
    assert packages.NUMPY_1 not in packages.packages_for("harmonize", {})

    monkeypatch.setattr(packages, "NUMPY_1", packages.Package("arrays", "arrays<2"))
    monkeypatch.setattr(packages, "SLICERS_OWN", ("arrays",))
    monkeypatch.setitem(sys.modules, "arrays", numpy)
    put_in_slicer(tmp_path, "arrays", "2.4")
    put_in_slicer(tmp_path, "nodulekit_probe", "3.1", "arrays>=2")
    wheels = write_wheel(tmp_path / "wheels", "arrays", "1.26")
    write_wheel(wheels, "nodulekit_probe", "3.1", "arrays>=2")
    write_wheel(wheels, "nodulekit_probe", "3.0", "arrays>=1.26")
    monkeypatch.setenv("NODULEKIT_WHEELS", str(wheels))
    host.answers.append(True)
    with pytest.raises(MissingPackageError, match=r"former arrays in memory.*restart Slicer"):
        ensure_packages([PROBE, packages.NUMPY_1])
    [question] = host.questions
    assert "will replace Slicer's own numpy" in question
    assert importlib.metadata.version("nodulekit_probe") == "3.0"
    assert not packages.missing([PROBE, packages.NUMPY_1])


def test_a_package_that_comes_as_source_installs_offline(offline_pip, tmp_path):
    (source := tmp_path / "nodulekit_probe-1.0").mkdir()
    (source / "nodulekit_probe.py").touch()
    setup = "setup(name='nodulekit_probe', version='1.0', py_modules=['nodulekit_probe'])"
    (source / "setup.py").write_text(f"from setuptools import setup; {setup}", "utf-8")
    (wheels := tmp_path / "wheels").mkdir()
    with tarfile.open(wheels / f"{source.name}.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)
    packages.install([PROBE], wheels)
    assert (tmp_path / "site" / "nodulekit_probe.py").exists()


def test_torch_comes_through_its_extension(host, offline_pip, monkeypatch, tmp_path):
    torch = packages.Package("absent_torch", "absent-torch>=2.2", extension="PyTorch")
    monkeypatch.setattr(packages, "TORCH", torch)
    with pytest.raises(MissingPackageError, match="the PyTorch extension"):
        ensure_packages([PROBE, torch])
    assert not host.questions

    def install_torch(torchVersionRequirement):
        assert torchVersionRequirement == ">=2.2"
        (tmp_path / "site" / "absent_torch.py").touch()

    extension = types.ModuleType("PyTorchUtils")
    extension.__spec__ = types.SimpleNamespace()
    extension.PyTorchUtilsLogic = lambda: types.SimpleNamespace(installTorch=install_torch)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", extension)
    host.answers.append(True)
    assert ensure_packages([torch])
    assert not offline_pip


def test_a_headless_run_installs_only_when_told_to(run_headless, offline_pip, tmp_path, capsys):
    assert run_headless("--", "merge", "--help") == 2
    assert "Add --install-missing" in capsys.readouterr().err
    assert not offline_pip
    wheels = write_wheel(tmp_path / "wheels", "nodulekit_probe", "1.0")
    assert run_headless("--", "merge", "--install-missing", "--wheels", wheels, "--help") == 0
    assert not packages.missing([PROBE])


@pytest.mark.parametrize(("release", "keywords"), [(10, {}), (12, {"show_progress": False})])
def test_a_headless_install_that_fails_waits_for_no_dialog(
    host, run_headless, offline_pip, release, keywords
):
    host.app.setProperty("minorVersion", release)
    assert run_headless("--", "merge", "--install-missing") == 2
    assert offline_pip == [keywords]
