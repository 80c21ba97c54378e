"""The templates of the generated code, which every back end loads in the same way."""

from __future__ import annotations

from functools import cache
from importlib import resources
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2


def template_text(name: str) -> str:
    """A file of `templates/`, such as `cuda/support.cu`."""
    return (resources.files("gatec.templates") / name).read_text()


@cache
def template(name: str) -> jinja2.Template:
    import jinja2  # slow to import, and `inspect` never renders code

    return jinja2.Template(
        template_text(name), trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
