"""Fill a template and save it as one HTML file that needs nothing else."""

import functools
import math
from pathlib import Path
from typing import Any

import jinja2

from nodulekit.pages import document, unless_path
from nodulekit.storage import write_text

MISSING = "\N{EN DASH}"


def write_page(template: str, path: Path, **context: Any) -> None:
    """Templates extend base.html. All text is escaped, and an unknown name is an error."""
    write_text(path, _environment().get_template(template).render(context))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=number, percent=percent, p_value=p_value, unless_path=unless_path
    )
    environment.globals.update(document=document, synthetic=False)
    return environment


def number(value: Any, layout: str = ".3f") -> str:
    """A number, or an `Estimate` with its interval; a dash where there is none."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return MISSING
    return format(value, layout)


def percent(value: Any) -> str:
    return number(value, ".1%")


def p_value(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else number(value)
