"""Write docs/api.md from the docstrings: python scripts/write_api_reference.py"""

import inspect
import re
import textwrap
from pathlib import Path
from typing import Any

from jaxspec import api, networks

PAGE = Path(__file__).parents[1] / "docs/api.md"

_INTRODUCTION = """# API reference

The public names of `jaxspec.api` and `jaxspec.networks`. [The Python API](python.md) introduces
them. The examples assume `from jaxspec import api`, with `np`, `jnp`, `nnx` and `Path` as usual.
`scripts/write_api_reference.py` writes this page from the docstrings, and the tests run them.
"""
_METHODS = {"Model": ("predict", "apply"), "Shot": ("of",)}


def reference() -> str:
    """Return the page."""
    sections = [_INTRODUCTION]
    for module in (api, networks):
        sections.append(f"## {module.__name__}\n")
        for name in sorted(module.__all__, key=str.lower):
            value = getattr(module, name)
            sections.append(_entry(name, value))
            for method in _METHODS.get(name, ()):
                sections.append(_entry(f"{name}.{method}", getattr(value, method)))
    return "\n".join(sections)


def _entry(name: str, value: Any) -> str:
    if not callable(value):
        settings = "".join(f"    {key!r}: {one!r},\n" for key, one in value.items())
        return f"### {name}\n\n```\n{{\n{settings}}}\n```\n"
    description, *sections = re.split(r"^(\w+):\n", inspect.getdoc(value) or "", flags=re.MULTILINE)
    parts = [f"### {name}", _signature(name, value), description.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        text = textwrap.dedent(body).strip()
        if title == "Example":
            parts.append(f"```pycon\n{text}\n```")
        elif title == "Returns":
            parts.append(f"**Returns:** {text}")
        else:
            parts.append(re.sub(r"^(\w[\w, ]*):", r"- `\1`:", text, flags=re.MULTILINE))
    return "\n\n".join(filter(None, parts)) + "\n"


def _signature(name: str, value: Any) -> str:
    function = value.__init__ if inspect.isclass(value) else value
    if not inspect.isfunction(inspect.unwrap(getattr(function, "__func__", function))):
        return ""
    parameters = [
        one.replace(annotation=inspect.Parameter.empty)
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]
    text = re.sub(r"<class '[\w.]*?(\w+)'>", r"\1", str(inspect.Signature(parameters)))
    return f"`{name}{text}`"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
