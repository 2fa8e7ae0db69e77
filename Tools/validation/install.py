"""Install from a wheel and from a git URL, outside the checkout and without torch, and use it.

python -m Tools.validation.install [PYTHON_FOR_THE_WHEEL [PYTHON_FOR_THE_URL]]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from nodulekit.cohort.tables.csv_files import read_rows

CHECKOUT = Path(__file__).resolve().parents[2]


def check(python, requirement, folder, cases):
    subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
    programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *words):
        command = [programs / program, *words]
        return subprocess.run(command, cwd=folder, env=clean, capture_output=True, text=True)

    for words in (
        ("pip", "install", requirement),
        ("nodulekit", "demo"),
        ("nodulekit", "predict", cases, "--out", "scores.csv", "--reports", "pages"),
    ):
        done = run(*words)
        assert done.returncode == 0, done.stderr
    network = run("nodulekit", "train", "demo/study", "--model", "ffn", "--out", "network")
    assert network.returncode == 2
    assert "torch" in network.stderr
    return [float(row["score"] or "nan") for row in read_rows(folder / "scores.csv")]


def main(data, wheel_python=sys.executable, url_python=sys.executable):
    with tempfile.TemporaryDirectory() as name:
        folder, cases = Path(name), data / "dicom" / "cases.csv"
        subprocess.run(["git", "clone", "--quiet", CHECKOUT, folder / "clone"], check=True)
        build = ["wheel", "--quiet", "--no-deps", "--wheel-dir", folder, folder / "clone"]
        subprocess.run([sys.executable, "-m", "pip", *build], check=True)
        [wheel] = folder.glob("*.whl")
        from_wheel = check(wheel_python, wheel, folder / "wheel", cases)
        from_url = check(url_python, f"git+{CHECKOUT.as_uri()}", folder / "git", cases)
        np.testing.assert_allclose(from_wheel, from_url, atol=1e-6)
        print(f"Both installs ran the demo and gave the same {len(from_wheel)} scores.")


if __name__ == "__main__":
    main(Path(os.environ["NODULEKIT_TEST_DATA"]).resolve(), *sys.argv[1:])
