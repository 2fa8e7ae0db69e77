"""The extension as CMake packages it, and as Slicer loads it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import slicer
from PIL import Image

from Testing.desktop.launch import packaged
from Testing.host.host import CHECKOUT, MODULES


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that Slicer would load the modules from."""
    if not shutil.which("cmake"):
        pytest.skip("needs cmake")
    return packaged(tmp_path_factory.mktemp("build é"))


@pytest.fixture(scope="module")
def self_tested(installed):
    command = [sys.executable, "-m", "Testing.extension.run_installed", "self-test", installed]
    finished = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout.splitlines()[-1]) | {"errors": finished.stderr}


def test_the_packaged_files_alone_open_every_panel_and_pass_its_self_test(installed, self_tested):
    assert self_tested["status with packages"] == 0, self_tested["errors"]
    assert all(Path(file).is_relative_to(installed) for file in self_tested["files"])
    assert sum(file.endswith("selftest.py") for file in self_tested["files"]) == len(MODULES)


def test_weights_and_templates_are_packaged_and_only_modules_lie_on_top(installed):
    def files(root):
        found = (path for path in (root / "nodulekit").rglob("*") if path.is_file())
        return {path.relative_to(root) for path in found if "__pycache__" not in path.parts}

    assert files(installed) == files(CHECKOUT)
    assert {".npz", ".html"} <= {path.suffix for path in files(installed)}
    assert {path.stem for path in installed.glob("*.py")} == set(MODULES)


def test_slicers_start_up_imports_none_of_the_science(self_tested):
    names = [name for name in self_tested["start-up"] if name not in sys.stdlib_module_names]
    assert not [name for name in names if not name.lower().startswith("nodule")]
    assert {name for name in names if name.startswith("nodulekit.")} <= {
        "nodulekit.panel",
        "nodulekit.panel.entry",
    }


def test_the_panels_open_and_score_with_only_what_slicer_bundles(self_tested):
    assert self_tested["status without packages"] == 0, self_tested["errors"]


@pytest.mark.parametrize("module", MODULES)
def test_an_entry_file_finds_nodulekit_in_a_plain_checkout(host, module, monkeypatch):
    monkeypatch.setattr(sys, "path", [each for each in sys.path if Path(each) != CHECKOUT])
    host.load(module)
    assert str(CHECKOUT) in sys.path
    assert len(getattr(slicer.modules, module.lower()).helpText) > 100


@pytest.mark.parametrize("module", MODULES)
def test_a_slicer_that_is_too_old_gets_one_clear_message(host, module):
    host.app.setProperty("minorVersion", 8)
    assert "need 3D Slicer 5.10 or newer, and this is 5.8" in host.open(module).notice.text
    with pytest.raises(RuntimeError, match=r"5\.10 or newer"):
        getattr(sys.modules[module], f"{module}Logic")


def test_the_catalog_entry_and_the_pictures_that_cmake_names_exist():
    cmake = (CHECKOUT / "CMakeLists.txt").read_text(encoding="utf-8")
    # The catalog's check reads the text, and expands no variable.
    name = re.search(r"project\((\w+)\)", cmake)[1]
    stated = dict(re.findall(r'set\(EXTENSION_(\w+) "([^"]+)"\)', cmake))
    url = stated["HOMEPAGE"]
    assert re.fullmatch(r"https://[^$]+/Slicer\w+", url)
    entry = json.loads((CHECKOUT / f"{name}.json").read_bytes())
    assert entry["scm_url"] == f"{url}.git"
    assert {"$schema", "category"} <= set(entry)
    addresses = [stated["ICONURL"], *stated["SCREENSHOTURLS"].split()]
    assert all(each.startswith(f"{url}/raw/main/") for each in addresses)
    icon, *screenshots = (each.partition("/raw/main/")[2] for each in addresses)
    assert len(screenshots) == len(MODULES)
    assert all((CHECKOUT / path).is_file() for path in screenshots)
    for path in (icon, *(f"{module}/Resources/Icons/{module}.png" for module in MODULES)):
        assert Image.open(CHECKOUT / path).size == (128, 128)
