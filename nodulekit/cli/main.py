"""Run a command, and turn its result or its error into lines of text and an exit status."""

import contextlib
import importlib.util
import io
import sys
import traceback
from collections.abc import Iterator, Sequence

from nodulekit.cli.parser import command_parser, module_of
from nodulekit.commands.options.reading import flag
from nodulekit.commands.registry import run_command
from nodulekit.commands.result import Result
from nodulekit.errors import NodulekitError, reworded
from nodulekit.progress import Progress, no_progress, progress_lines

EXIT_DONE, EXIT_SOME_FAILED, EXIT_BAD_INPUT, EXIT_CRASHED, EXIT_INTERRUPTED = 0, 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns its exit status."""
    # Windows redirects output in its code page, which cannot hold every id or path.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        result = _run(list(sys.argv[1:] if argv is None else argv))
        return EXIT_DONE if result.is_clean else EXIT_SOME_FAILED
    except SystemExit as stop:
        return int(stop.code or EXIT_DONE)
    except NodulekitError as error:
        print(f"nodulekit: {reworded(str(error), flag)}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except BrokenPipeError:  # Whoever read our output, such as `head`, has had enough.
        return EXIT_INTERRUPTED
    except KeyboardInterrupt:
        print("nodulekit: stopped; run the same command again to finish", file=sys.stderr)
        return EXIT_INTERRUPTED
    except Exception:
        traceback.print_exc()
        print("nodulekit: an unexpected error; please report the lines above", file=sys.stderr)
        return EXIT_CRASHED


@contextlib.contextmanager
def shown_progress(style: str) -> Iterator[Progress]:
    # Slicer lacks tqdm, and `report` needs nothing else that it lacks.
    if style != "bar" or not importlib.util.find_spec("tqdm"):
        yield progress_lines() if style == "lines" else no_progress
        return
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"
    with tqdm(bar_format=layout, total=1, disable=None, leave=False) as bar:

        def update(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield update


def _run(words: list[str]) -> Result:
    keywords = vars(command_parser(words[0] if words else None).parse_args(words))
    command, style = words[0], keywords.pop("progress")
    if command == "demo":
        return Result(is_clean=module_of(command).run(keywords, style, _run))
    with shown_progress(style) as progress:
        result = run_command(command, keywords, progress)
    for lines, stream in ((result.lines(), sys.stdout), (result.problem_lines(), sys.stderr)):
        for line in lines:
            print(reworded(line, flag), file=stream)
    return result
