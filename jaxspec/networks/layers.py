"""Layers shared by the networks. They start as PyTorch's do, since the papers used PyTorch."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array, Float
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from jaxspec.networks.convolutions import WINOGRAD_CHANNELS, cpu_conv, plain_conv
from jaxspec.networks.spatial_sharding import with_halo
from jaxspec.runs.devices import on_cpu

Features = Float[Array, "batch height width channels"]
Outputs = Float[Array, "batch height width outputs"]

EXACT = lax.Precision.HIGHEST
"""For a network's first and last layers, whose float32 a GPU would otherwise round to 10 bits."""

# Part of the key of jit's cache, so that a function traced on one path is not reused on the other.
_plain = jax.make_user_context(default_value=False)


@contextmanager
def plain_layers() -> Iterator[None]:
    """Trace networks with XLA's own convolution and with their repeated blocks unrolled.

    Outside this context, layers on a CPU take faster paths that differ only in rounding. The plain
    path is the one to count a network's operations on, and it allows forward-mode derivatives.
    """
    with _plain(True):
        yield


def use_cpu_paths() -> bool:
    """Say whether a layer that is being traced should take its path for a CPU."""
    return on_cpu() and not _plain.value


def apart(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keep XLA from fusing a function with its neighbours, which would repeat its work in each.

    On a CPU, an optimization barrier is removed before the fusion.
    """

    def call(*arguments: Any) -> Any:
        return set_xla_metadata(jax.jit(function)(*arguments), inlineable="false")

    return call


def parameter(values: ArrayLike) -> nnx.Param:
    """Make float32 weights of the given values."""
    return nnx.Param(jax.device_put(np.asarray(values, np.float32)))


def uniform_parameter(shape: tuple[int, ...], bound: float, *, rngs: nnx.Rngs) -> nnx.Param:
    """Draw float32 weights between ``-bound`` and ``bound``.

    NumPy draws them, as JAX would compile once for each shape. The key of the ``params`` stream
    seeds the generator, and the stream's count is the position in it. So ``nnx.Rngs(seed)`` gives
    the numbers of ``np.random.default_rng(seed)``.
    """
    return _random_parameter(shape, lambda generator: generator.uniform(-bound, bound, shape), rngs)


def normal_parameter(
    shape: tuple[int, ...], deviation: float, *, rngs: nnx.Rngs, cut: float = 6.0
) -> nnx.Param:
    """Draw float32 weights from a normal distribution that is truncated at ``cut`` deviations."""

    def sample(generator: np.random.Generator) -> np.ndarray:
        # By the inverse of the distribution function, which takes one random number a weight.
        return deviation * ndtri(generator.uniform(ndtr(-cut), ndtr(cut), shape))

    return _random_parameter(shape, sample, rngs)


def _random_parameter(
    shape: tuple[int, ...], sample: Callable[[np.random.Generator], np.ndarray], rngs: nnx.Rngs
) -> nnx.Param:
    def draw(key_data: ArrayLike, position: ArrayLike) -> np.ndarray:
        # A key holds its seed's high word first, and NumPy wants it last.
        bits = np.random.PCG64(np.asarray(key_data)[::-1].tolist())
        bits.advance(np.asarray(position).item())
        return sample(np.random.Generator(bits)).astype(np.float32)

    stream = rngs.params
    state = jax.random.key_data(stream.key[...]), stream.count[...]
    stream.count[...] += math.prod(shape)
    if _is_traced(*state):
        result = jax.ShapeDtypeStruct(shape, jnp.float32)
        return nnx.Param(jax.pure_callback(draw, result, *state, vmap_method="sequential"))
    return parameter(draw(*state))


def _is_traced(*arrays: Array) -> bool:
    return any(isinstance(array, jax.core.Tracer) for array in arrays)


class Conv(nnx.Module):
    """A square convolution of stride 1, padded with zeros or by reflection, in its input's type."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        *,
        rngs: nnx.Rngs,
        bias: bool = True,
        reflect: bool = False,
    ) -> None:
        bound = (size * size * inputs) ** -0.5
        self.kernel = uniform_parameter((size, size, inputs, outputs), bound, rngs=rngs)
        self.bias = uniform_parameter((outputs,), bound, rngs=rngs) if bias else None
        self.reflect = reflect

    def zero_output(self) -> None:
        """Set the weights to zero, so that the branch which this layer ends starts switched off."""
        self.kernel = parameter(np.zeros(self.kernel.shape))
        if self.bias is not None:
            self.bias = parameter(np.zeros(self.bias.shape))

    def draw_normal(self, deviation: float, *, rngs: nnx.Rngs, cut: float = 6.0) -> None:
        """Draw the kernel anew as a `normal_parameter`, and set the bias to zero."""
        self.zero_output()
        self.kernel = normal_parameter(self.kernel.shape, deviation, rngs=rngs, cut=cut)

    def __call__(self, x: Features, precision: lax.PrecisionLike = None) -> Outputs:
        kernel = self.kernel[...].astype(x.dtype)
        size, _, inputs, outputs = kernel.shape
        halo = size // 2

        def convolve(x: Array) -> Array:
            return cpu_conv(x, kernel) if use_cpu_paths() else plain_conv(x, kernel, precision)

        if size == 1:
            y = jnp.matmul(x.reshape(-1, inputs), kernel[0, 0], precision=precision)
            y = y.reshape(*x.shape[:-1], outputs)
        elif self.reflect:
            padded = jnp.pad(x, [(0, 0), (halo, halo), (halo, halo), (0, 0)], "reflect")
            y = convolve(padded)[:, halo:-halo, halo:-halo]
        else:
            y = with_halo(convolve, x, halo)
        if self.bias is None:
            return y
        return y + self.bias[...].astype(x.dtype).reshape(1, 1, 1, -1)


def convolutions_in(network: nnx.Module) -> list[Conv]:
    """Return every `Conv` of a network. One in a `Chain` stands for all of that chain's blocks."""
    return [layer for _, layer in nnx.iter_graph(network) if isinstance(layer, Conv)]


def draw_he_by_fan_out(network: nnx.Module, *, rngs: nnx.Rngs) -> None:
    """Draw every `Conv`'s kernel anew with a variance of 2 / fan-out (He et al., 2015)."""
    for conv in convolutions_in(network):
        *_, size, _, outputs = shape = conv.kernel.shape
        conv.kernel = normal_parameter(shape, math.sqrt(2 / (size * size * outputs)), rngs=rngs)


class PReLU(nnx.Module):
    """``x`` where positive, else ``slope * x``, with one learned slope that starts at 0.25."""

    def __init__(self) -> None:
        self.slope = parameter(0.25)

    def __call__(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return jnp.where(x >= 0, x, self.slope[...].astype(x.dtype) * x)


class Gate(nnx.Module):
    """The excitation of channel attention: from pooled features, a factor in (0, 1) a channel."""

    def __init__(self, channels: int, reduction: int, *, rngs: nnx.Rngs, bias: bool = True) -> None:
        narrow = max(1, channels // reduction)
        self.squeeze = Conv(channels, narrow, 1, rngs=rngs, bias=bias)
        self.activation = PReLU()
        self.excite = Conv(narrow, channels, 1, rngs=rngs, bias=bias)

    def __call__(self, pooled: Features) -> Float[Array, "batch 1 1 channels"]:
        return jax.nn.sigmoid(self.excite(self.activation(self.squeeze(pooled))))


class Chain(nnx.Module):
    """Blocks of one shape, each fed by the one before, with their weights stacked.

    The blocks must not change their own state, as BatchNorm and Dropout do.
    """

    def __init__(self, build_block: Callable[[], nnx.Module], count: int) -> None:
        self.count = count
        self.links = jax.tree.map(_stack, *(build_block() for _ in range(count)))

    def __call__(self, x: Features) -> list[Features]:
        """Return every block's output, in order."""
        # A Winograd convolution takes five times as long to compile as XLA's own, so blocks that
        # are wide enough for it are compiled once, as a loop.
        if use_cpu_paths() and x.shape[-1] >= WINOGRAD_CHANNELS:
            _, stacked = lax.scan(_apply_link, x, self.links)
            return list(stacked)
        outputs = []
        for index in range(self.count):
            x = self._link(index)(x)
            outputs.append(x)
        return outputs

    def _link(self, index: int) -> Any:
        return jax.tree.map(lambda stacked: stacked[index], self.links)


def _stack(*arrays: Array) -> Array:
    # In NumPy where possible, which compiles nothing.
    return jnp.stack(arrays) if _is_traced(*arrays) else jax.device_put(np.stack(arrays))


def _apply_link(x: Features, link: Any) -> tuple[Features, Features]:
    y = link(x)
    return y, y
