"""Messages name settings as keywords, and each interface puts those in its own words."""

import ast
import re
from pathlib import Path

import nodulekit
from nodulekit.cli.main import main
from nodulekit.cli.parser import COMMANDS
from nodulekit.commands.options.reading import flag
from nodulekit.errors import SETTING, reworded

PACKAGE = Path(nodulekit.__file__).parent
# These are command lines themselves, or give pip's.
WITH_FLAGS = ("cli", "headless.py", "self_tests.py", "packages.py", "pyradiomics_calls.py")


def texts():
    for path in [*PACKAGE.rglob("*.py"), *PACKAGE.parent.glob("Nodule*/**/*.py")]:
        if not set(path.relative_to(PACKAGE.parent).parts) & set(WITH_FLAGS):
            nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            nodes = [node for node in nodes if node not in docstrings]
            values = (node.value for node in nodes if isinstance(node, ast.Constant))
            yield from ((path.name, value) for value in values if isinstance(value, str))


def test_nothing_below_the_command_line_names_a_flag():
    assert [each for each in texts() if re.search(r"(?<![-\w])--[a-z]", each[1])] == []


def test_every_setting_that_a_message_names_is_an_option_of_a_command(capsys):
    for command in COMMANDS:
        main([command, "--help"])
    options = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    named = {flag(name) for _, text in texts() for name, _ in SETTING.findall(text)}
    assert len(named) > 20
    assert named - options == set()


def test_the_command_line_words_settings_as_flags():
    said = "use `cut_points=`, `mode='separate'`, `accept_unknown=True` or `drop_dependent=False`"
    assert reworded(f"{said} for `series`", flag) == (
        "use --cut-points, --mode separate, --accept-unknown or --no-drop-dependent for `series`"
    )


def test_a_crash_has_an_exit_status_of_its_own(monkeypatch, capsys):
    monkeypatch.setattr("nodulekit.cli.demo.run", lambda *arguments: 1 / 0)
    assert main(["demo"]) == 3
    assert "ZeroDivisionError" in capsys.readouterr().err
