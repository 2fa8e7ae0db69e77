"""The commands' options as flags, with their help."""

import argparse
import importlib
from types import ModuleType
from typing import Any

from nodulekit import __version__
from nodulekit.commands import registry
from nodulekit.commands.options.reading import Option, flag
from nodulekit.errors import reworded

COMMANDS = {"demo": "run the whole pipeline on synthetic scans", **registry.COMMANDS}


def module_of(command: str) -> ModuleType:
    if command == "demo":
        return importlib.import_module("nodulekit.cli.demo")
    return registry.command_module(command)


def command_parser(chosen: str | None) -> argparse.ArgumentParser:
    """It only sorts the words. `read_options` checks them, as it does the console's keywords."""
    parser = argparse.ArgumentParser(
        prog="nodulekit", description="Lung nodule radiomics, from a click on a CT scan to a score."
    )
    parser.add_argument("--version", action="version", version=f"nodulekit {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen command is imported, so that --help answers at once.
        if name == chosen:
            _add_options(command, module_of(name))
    return parser


def _add_options(parser: argparse.ArgumentParser, module: ModuleType) -> None:
    parser.epilog = reworded(getattr(module, "EPILOG", ""), flag)
    titles = dict.fromkeys([*(option.group for option in module.OPTIONS), "running"])
    groups = {title: parser.add_argument_group(title) if title else parser for title in titles}
    for option in (each for each in module.OPTIONS if each.help):
        name = option.name if option.is_positional else flag(option.name)
        groups[option.group].add_argument(name, **_details(option))
    groups["running"].add_argument(
        "--progress",
        choices=("bar", "lines", "none"),
        default="bar",
        help="'lines' prints 'progress DONE TOTAL' for another program to read",
    )


def _details(option: Option) -> dict[str, Any]:
    summary = option.help
    if option.kind is bool:
        action = argparse.BooleanOptionalAction if option.default is None else "store_true"
        return {"action": action, "help": summary}
    return {
        "action": "append" if option.is_collected else "extend" if option.count == "+" else "store",
        "nargs": option.count,
        "metavar": option.metavar or "{" + ",".join(map(str, option.choices)) + "}",
        "help": summary if option.default is None else f"{summary} (default: {option.default})",
        **({"required": True} if option.is_required else {}),
    }
