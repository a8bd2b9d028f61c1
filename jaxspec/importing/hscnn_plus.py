"""The HSCNN+ of MST++'s zoo, which is one tower of HSCNN-D without biases."""

from collections.abc import Iterator

import numpy as np

from jaxspec.importing.mapping import (
    CONV,
    Architecture,
    Layout,
    Shapes,
    Sizes,
    Weight,
    conv,
    nested,
    repeated,
    zoo,
)


def _fork(ours: str) -> Iterator[Weight]:
    for index, path in enumerate(("up", "down")):
        yield from conv(f"conv_{path}1", f"{ours}.wide.{index}")
        yield from conv(f"conv_{path}2", f"{ours}.narrow.{index}")


def _after_fork(wide: int, narrow: int) -> Layout:
    """Return the layout of a convolution whose inputs start with a fork's four maps.

    They join those as (wide, narrow, wide, narrow), and we as (wide, wide, narrow, narrow).
    """

    def reorder(kernel: np.ndarray) -> np.ndarray:
        parts = np.split(kernel, np.cumsum([wide, narrow, wide]), axis=2)
        return np.concatenate([parts[0], parts[2], parts[1], parts[3]], axis=2)

    return CONV._replace(reorder=reorder)


def _sizes(shapes: Shapes) -> Sizes:
    return {
        "inputs": shapes.inputs("ddfn.conv_up1"),
        "bands": shapes.outputs("conv_out"),
        "channels": shapes.outputs("ddfn.conv_up1"),
        "blocks": shapes.count("ddfn.dfus_blocks.{}."),
        "towers": 1,
        "bias": False,
    }


def _weights(sizes: Sizes) -> Iterator[Weight]:
    growth = sizes["channels"]
    after_stem = _after_fork(growth, growth)
    block = [
        *conv("conv1", "first", after_stem),
        *_fork("fork"),
        *conv("conv_fution", "last", _after_fork(growth, max(1, growth // 2))),
    ]
    yield from nested("ddfn", "towers.0", _fork("stem"))
    yield from repeated("ddfn.dfus_blocks", "towers.0.blocks", sizes["blocks"], block)
    yield from conv("conv_out", "output", after_stem)


ARCHITECTURE = Architecture("HSCNN+", "hscnn_d", _sizes, _weights, zoo("hscnn_d.py:zoo"))
