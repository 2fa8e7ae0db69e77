"""Starts a desktop Slicer on one scenario, and says whether it came through."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from subprocess import DEVNULL

import psutil

CHECKOUT = Path(__file__).resolve().parents[2]
MODULES = ("NoduleRadiomics", "NoduleHarmonize", "NoduleTrain")
FULL_HD, LAPTOP = (1920, 1080), (1366, 768)


def packaged(build):
    """The folder that Slicer would load the modules from, once the extension is installed."""
    stub = CHECKOUT / "Testing" / "extension" / "SlicerStub"
    subprocess.run(["cmake", "-S", CHECKOUT, "-B", build, f"-DSlicer_DIR={stub}"], check=True)
    return build / "qt-scripted-modules"


def run_scenario(slicer, name, folder, screen=FULL_HD, seconds=600, installed=False, **options):
    """`name` is `file.function`. A second run in one `folder` is a restart, and keeps settings.

    With `installed=None`, Slicer is given no module paths.
    """
    paths = [packaged(folder / "build")] if installed else [CHECKOUT / each for each in MODULES]
    log, finished = folder / f"{name}.log", folder / f"{name}.passed"
    finished.unlink(missing_ok=True)
    (stack_file := folder / "stacks.log").write_text("")
    is_restart = (folder / "started").exists()
    (folder / "started").touch()
    task = {"name": name, "folder": str(folder), "screen": screen, "python": sys.executable}
    task |= {"theme": "Light Slicer", "module": MODULES[0]}
    task["code"] = str(paths[0] if installed else CHECKOUT)
    command = [
        *(slicer, "--no-splash", "--ignore-slicerrc", "--disable-settings"),
        *["--keep-temporary-settings"] * is_restart,
        *["--additional-module-paths", *paths] * (installed is not None),
        *("--python-script", Path(__file__).with_name("inside.py")),
    ]
    with _screen(screen) as display, log.open("ab") as output:
        environment = _environment(folder) | display
        environment["NODULEKIT_SCENARIO"] = json.dumps(task | options)
        process = psutil.Popen(command, env=environment, cwd=folder, stdout=output, stderr=output)
        try:
            status = process.wait(seconds)
        except psutil.TimeoutExpired:
            status = f"none: it was still running after {seconds} s"
            for each in [*process.children(recursive=True), process]:
                each.kill()
    left = _end_jobs_in(folder)
    said, stacks = (each.read_text("utf-8", "replace") for each in (log, stack_file))
    is_clean = status == 0 and finished.exists() and "Traceback (most recent" not in said
    assert is_clean, (
        f"Slicer's exit status is {status}. The end of {log}:\n{said[-5000:]}{stacks[:3000]}"
    )
    assert not left, f"jobs outlived Slicer: {left}"


def run_from_the_manual(slicer, folder, containing, **replaced):
    """Run the command in Docs/slicer.md that has these words, and return its status and output."""
    page = (CHECKOUT / "Docs" / "slicer.md").read_text("utf-8")
    [command] = [
        each for each in re.findall("```console\n(.*?)```", page, re.S) if containing in each
    ]
    for old, new in replaced.items():
        command = command.replace(old, new)
    for name in ("nodulekit", *MODULES):
        if not (folder / name).exists():
            (folder / name).symlink_to(CHECKOUT / name)
    environment = _environment(folder)
    environment["PATH"] = os.pathsep.join([str(Path(slicer).parent), environment["PATH"]])
    command = "xvfb-run -a " * (sys.platform == "linux") + command
    done = subprocess.run(
        ["bash", "-c", command], env=environment, cwd=folder, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def _end_jobs_in(folder):
    """The jobs that a Slicer started there, and that still ran."""
    jobs = [
        each
        for each in psutil.process_iter(["cwd", "cmdline"])
        if each.info["cwd"] == str(folder) and "nodulekit.commands.handover" in each.info["cmdline"]
    ]
    for job in jobs:
        job.kill()
    return jobs


def _environment(folder):
    environment = os.environ | {"XDG_CONFIG_HOME": str(folder / "settings")}
    environment.pop("PYTHONPATH", None)  # It could hide the installed extension.
    (runtime := folder / "runtime").mkdir(mode=0o700, exist_ok=True)
    return {"XDG_RUNTIME_DIR": str(runtime)} | environment


@contextlib.contextmanager
def _screen(size):
    """On Linux a screen of its own, with a window manager. Elsewhere the user's screen."""
    if sys.platform != "linux":
        yield {}
        return
    server = ["Xvfb", "-displayfd", "1", "-screen", "0", "{}x{}x24".format(*size)]
    with subprocess.Popen(server, stdout=subprocess.PIPE, stderr=DEVNULL) as screen:
        display = {"DISPLAY": f":{int(screen.stdout.readline())}", "QT_QPA_PLATFORM": "xcb"}
        with subprocess.Popen("openbox", env=os.environ | display, stdout=DEVNULL, stderr=DEVNULL):
            time.sleep(0.5)
            try:
                yield display
            finally:
                screen.terminate()
