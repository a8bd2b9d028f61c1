"""The terms in which an architecture's module says how its authors' tensors become our weights."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxspec.errors import InputError

Shape = tuple[int, ...]
Sizes = dict[str, Any]
"""``inputs``, ``bands`` and the settings of the network's constructor."""


class Layout(NamedTuple):
    """How PyTorch stores a weight. Its tensor is transposed by ``axes``, then given our shape."""

    their_shape: Callable[..., Shape]
    """From the sides of our weight, as arguments."""
    axes: tuple[int, ...] | None = None
    reorder: Callable[[np.ndarray], np.ndarray] | None = None
    """Applied last, where their channels are in another order than ours."""

    def convert(self, tensor: np.ndarray, shape: Shape) -> np.ndarray:
        """Return their tensor as our weight of ``shape``."""
        values = tensor.transpose(self.axes or range(tensor.ndim)).reshape(shape)
        return self.reorder(values) if self.reorder else values


SAME = Layout(lambda *sides: sides)
SCALAR = Layout(lambda: (1,))
PER_HEAD = Layout(lambda heads: (heads, 1, 1))
CONV = Layout(lambda rows, columns, inputs, outputs: (outputs, inputs, rows, columns), (2, 3, 1, 0))
TRANSPOSED = Layout(
    lambda rows, columns, inputs, outputs: (inputs, outputs, rows, columns), (2, 3, 0, 1)
)
LINEAR = Layout(lambda _rows, _columns, inputs, outputs: (outputs, inputs), (1, 0))
DEPTHWISE = Layout(
    lambda taps, channels: (channels, 1, math.isqrt(taps), math.isqrt(taps)), (2, 3, 1, 0)
)


class Weight(NamedTuple):
    """One tensor of a checkpoint. Tensors that go to the same weight must be equal."""

    theirs: str
    ours: str | None
    """A path such as ``blocks.3.first.kernel``, also into a `Chain`; None if nothing uses it."""
    layout: Layout = SAME
    optional: bool = False
    """For an unused tensor that only some versions of PyTorch save."""


def conv(theirs: str, ours: str, layout: Layout = CONV, *, bias: bool = False) -> list[Weight]:
    """Map a convolution, or a linear layer, to a layer with a ``kernel`` and perhaps a ``bias``."""
    kernel = Weight(f"{theirs}.weight", f"{ours}.kernel", layout)
    return [kernel, Weight(f"{theirs}.bias", f"{ours}.bias")] if bias else [kernel]


def prelu(theirs: str, ours: str) -> list[Weight]:
    """Map a PReLU with one slope."""
    return [Weight(f"{theirs}.weight", f"{ours}.slope", SCALAR)]


def gate(squeeze: str, activation: str, excite: str, ours: str) -> list[Weight]:
    """Map two linear layers without bias, and the PReLU between them, to a `Gate`."""
    return [
        *conv(squeeze, f"{ours}.squeeze", LINEAR),
        *prelu(activation, f"{ours}.activation"),
        *conv(excite, f"{ours}.excite", LINEAR),
    ]


def nested(theirs: str, ours: str, weights: Iterable[Weight]) -> Iterator[Weight]:
    """Put a module's weights under its name on each side."""
    for weight in weights:
        path = None if weight.ours is None else f"{ours}.{weight.ours}"
        yield weight._replace(theirs=f"{theirs}.{weight.theirs}", ours=path)


def repeated(theirs: str, ours: str, count: int, weights: list[Weight]) -> Iterator[Weight]:
    """Put a block's weights under ``theirs.0`` and ``ours.0``, and so on for ``count`` blocks."""
    for index in range(count):
        yield from nested(f"{theirs}.{index}", f"{ours}.{index}", weights)


class Shapes:
    """The shapes of a checkpoint's tensors, from which an architecture reads its sizes."""

    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        self._shapes = shapes

    def __contains__(self, name: str) -> bool:
        return name in self._shapes

    def side(self, name: str, axis: int) -> int:
        """Return the length of one axis of a tensor."""
        if name not in self._shapes:
            raise InputError(f"missing: {name}")
        shape = self._shapes[name]
        if axis >= len(shape) or 0 in shape:
            raise InputError(f"wrong shape: {name} is {shape}")
        return shape[axis]

    def inputs(self, layer: str) -> int:
        """Return the input channels of a convolution or a linear layer."""
        return self.side(f"{layer}.weight", 1)

    def outputs(self, layer: str) -> int:
        """Return the output channels of a convolution or a linear layer."""
        return self.side(f"{layer}.weight", 0)

    def count(self, prefix: str, at_least: int = 1) -> int:
        """Count the modules whose tensors' names start with ``prefix``, where ``{}`` is an index.

        A gap counts, so that its tensors are reported as missing, unless it is wider than what
        comes before it.
        """
        pattern = re.compile(r"(\d{1,9})".join(map(re.escape, prefix.split("{}"))))
        indices = sorted({int(found[1]) for name in self._shapes if (found := pattern.match(name))})
        counts = [index + 1 for rank, index in enumerate(indices) if index <= 2 * rank + 1]
        return max([at_least, *counts])

    def levels(self, prefix: str) -> int:
        """Return `count` for modules of which each is twice as wide as the one before."""
        levels = self.count(prefix)
        widest = max(max(shape, default=1) for shape in self._shapes.values())
        if 2 ** (levels - 1) > widest:
            raise InputError(f"no tensor is wide enough for {levels} levels of {prefix}")
        return levels

    def reduction(self, squeeze: str, usual: int) -> int:
        """Return the divisor by which a layer narrows, rounding down: ``usual`` if that fits."""
        wide, narrow = self.inputs(squeeze), self.outputs(squeeze)
        return usual if wide // usual == narrow else max(1, wide // narrow)


class Origin(NamedTuple):
    """Who trained a checkpoint, and how. `Checkpoint` explains the fields."""

    source: str
    input_scaling: str
    config: str


def zoo(config: str) -> Origin:
    """Return the origin of a network trained by MST++'s toolbox."""
    return Origin("MST++'s zoo", "min_max", config)


@dataclass(frozen=True)
class Architecture:
    """One network as its authors' code names and stores it.

    Attributes:
        title: Its name in messages.
        network: The registered network that takes its weights.
        sizes: Reads the sizes from a checkpoint's shapes.
        weights: Yields every tensor of a checkpoint of the given sizes, one at a time. It is also
            called with the network's defaults, to learn what the names look like.
        origin: Who trained it, or a function that tells from the sizes.
        by_position: For authors who load tensors in order, whatever their names. From a file's
            shapes it gives the names that they take, or None if they are not this network's.
    """

    title: str
    network: str
    sizes: Callable[[Shapes], Sizes]
    weights: Callable[[Sizes], Iterable[Weight]]
    origin: Origin | Callable[[Sizes], Origin]
    by_position: Callable[[list[Shape]], list[str] | None] | None = None
