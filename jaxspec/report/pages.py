"""Filling the HTML templates. Every value is escaped, so users' names stay text."""

from typing import Any

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxspec.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def fill(template: str, **values: Any) -> str:
    """Return a page."""
    return _TEMPLATES.get_template(template).render(values)
