"""The script that Slicer runs for `launch.run_scenario`."""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path

import slicer

HERE = Path(__file__).resolve().parent


def main():
    # Slicer puts this folder on the path, where its files could hide other packages.
    sys.path[:] = [*(each for each in sys.path if Path(each) != HERE), str(HERE.parents[1])]
    from Testing.desktop.user import User

    task = json.loads(os.environ["NODULEKIT_SCENARIO"])
    name, folder = task.pop("name"), Path(task.pop("folder"))
    code = task.pop("code")
    file, function = name.split(".")
    user = User(folder, *map(task.pop, ("python", "screen", "theme", "module")))
    try:
        getattr(importlib.import_module(f"Testing.desktop.{file}"), function)(user, **task)
        user.settle()
        ours = (each for name, each in sys.modules.items() if name.lower().startswith("nodule"))
        elsewhere = [each for each in ours if not Path(each.__file__).is_relative_to(code)]
        assert not elsewhere, elsewhere
    except BaseException:
        user.photograph(folder / f"{name}.png")
        raise
    finally:
        user.leave()
    (folder / f"{name}.passed").touch()


if __name__ == "__main__":
    status = 1
    try:
        main()
        status = 0
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
    slicer.util.exit(status)
