"""The EDSR of MST++'s zoo."""

from collections.abc import Iterator

from jaxspec.importing.mapping import Architecture, Shapes, Sizes, Weight, conv, repeated, zoo

_BLOCK = [*conv("body.0", "first", bias=True), *conv("body.2", "second", bias=True)]


def _sizes(shapes: Shapes) -> Sizes:
    return {
        "inputs": shapes.inputs("head.0"),
        "bands": shapes.outputs("tail.0"),
        "channels": shapes.outputs("head.0"),
        "blocks": shapes.count("body.{}.body."),
    }


def _weights(sizes: Sizes) -> Iterator[Weight]:
    yield from conv("head.0", "first", bias=True)
    yield from repeated("body", "blocks", sizes["blocks"], _BLOCK)
    yield from conv(f"body.{sizes['blocks']}", "middle", bias=True)
    yield from conv("tail.0", "output", bias=True)


ARCHITECTURE = Architecture("EDSR", "edsr", _sizes, _weights, zoo("edsr.py:paper"))
