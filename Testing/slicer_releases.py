"""Runs the one-nodule path and the modules' logic with what each Slicer release bundles.

    python -m Testing.slicer_releases [RELEASE...] [pytest options]

Each release gets a Python 3.12 environment in build/, without torch and without Qt. "5.12-mac" is
that release once torch has brought numpy 1.26, as it does on a Mac.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
NEWEST = ("scipy==1.17.1", "SimpleITK==2.5.5", "pydicom==3.0.2", "highdicom==0.27.0")
BUNDLED = {
    # Another extension may have left the oldest scikit-learn that we accept.
    "5.10": (
        *("numpy==2.0.2", "scipy==1.13.1", "SimpleITK==2.5.2", "pydicom==2.4.4"),
        "scikit-learn==1.6.1",
        "highdicom==0.22.0",
    ),
    "5.12": ("numpy==2.4.6", *NEWEST),
    "5.12-mac": ("numpy==1.26.4", *NEWEST),
}
TEST_TOOLS = ("h5py", "hypothesis", "pytest", "slicer-core")
CORE_TESTS = (
    *("**/test_pipeline.py", "**/test_annotator*.py", "test_numpy_names.py", "test_threads.py"),
    *("screening/test_dicom_output.py", "evaluation/test_cross_validation.py"),
    "formats/test_*_v1.py",
)
# All logics meet 5.12's numpy in `make pytest`. Fewer run twice, to keep CI short.
LOGIC_TESTS = {
    "5.10": ("scene/test_*.py", "**/test_*logic*.py"),
    "5.12": (),
    "5.12-mac": ("NoduleHarmonize/test_logic.py", "NoduleTrain/test_logic.py"),
}
# scikit-learn announces in this way what it will remove.
NO_DEPRECATED_CALLS = ("-W", "error::FutureWarning")


def python_312():
    """An interpreter from the PATH or pyenv. Given the bare version, uv finds or fetches one."""
    if command := shutil.which("python3.12"):
        asked = subprocess.run(
            [command, "-c", "import sys; print(sys.executable)"],
            env=os.environ | {"PYENV_VERSION": "3.12"},
            capture_output=True,
            text=True,
        )
        if asked.returncode == 0:
            return asked.stdout.strip()
    return "3.12"


def prepare(release):
    """Make or update the release's environment, and return its interpreter."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    tools = [
        requirement
        for requirement in project["optional-dependencies"]["test"]
        if re.split("[<=>]", requirement)[0] in TEST_TOOLS
    ]
    folder = CHECKOUT / "build" / f"slicer-{release}"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    uv = [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", python_312(), folder], check=True)
    requirements = [*BUNDLED[release], *project["dependencies"], *tools]
    subprocess.run([*uv, "pip", "install", "--python", python, *requirements], check=True)
    return python


def passes(release, options):
    patterns = CORE_TESTS + LOGIC_TESTS[release]
    tests = sorted({path for pattern in patterns for path in (CHECKOUT / "Testing").glob(pattern)})
    pytest = [
        prepare(release),
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        *NO_DEPRECATED_CALLS,
    ]
    run = subprocess.run([*pytest, *options, *tests], cwd=CHECKOUT, capture_output=True, text=True)
    print(f"Slicer {release}: {' '.join(BUNDLED[release])}\n{run.stdout}{run.stderr}", flush=True)
    return run.returncode == 0


def main(words):
    releases = [word for word in words if word in BUNDLED] or list(BUNDLED)
    options = [word for word in words if word not in BUNDLED]
    with ThreadPoolExecutor() as side_by_side:
        passed = side_by_side.map(lambda release: passes(release, options), releases)
    failed = [release for release, ok in zip(releases, passed, strict=True) if not ok]
    return f"failed with the packages of Slicer {' and '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
