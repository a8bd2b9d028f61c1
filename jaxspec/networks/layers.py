"""Layers shared by the networks. They start as PyTorch's do, since the papers used PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float
from numpy.random import Generator
from numpy.typing import ArrayLike

from jaxspec.networks.direct_conv import channels_last_conv, plain_conv
from jaxspec.networks.spatial_sharding import with_halo
from jaxspec.networks.winograd import SIZES, winograd_conv
from jaxspec.runs.devices import on_cpu

Features = Float[Array, "batch height width channels"]
Outputs = Float[Array, "batch height width outputs"]

EXACT = lax.Precision.HIGHEST
"""For a network's first and last layers, whose float32 a GPU would otherwise round to 10 bits."""

# With fewer channels the transforms cost more than the multiplications that they save.
_WINOGRAD_CHANNELS = 32


@dataclass(frozen=True)
class Compute:
    """How a network is evaluated. No choice changes its weights or, rounding aside, its output.

    The defaults are the plain path, against which the fast ones are tested.
    """

    dtype: DTypeLike = jnp.float32
    """Type of the activations in a network's trunk. Weights are always float32."""
    cpu_convolutions: bool = False
    """Use `winograd_conv` where it wins on a CPU, and `channels_last_conv` elsewhere."""
    rolled: bool = False
    """Compile repeated blocks once, as a loop."""

    @classmethod
    def fastest(cls, channels: int, dtype: DTypeLike) -> "Compute":
        """Return the fastest choices on this machine for a network that is ``channels`` wide."""
        # A Winograd convolution takes five times as long to compile as XLA's own.
        rolled = on_cpu() and channels >= _WINOGRAD_CHANNELS
        return cls(dtype, cpu_convolutions=on_cpu(), rolled=rolled)


class Network(nnx.Module):
    """A map from images to cubes. Its last layer is ``output``, or it has its own `silence`."""

    shares_rows = True
    """Whether it looks beyond a pixel only through `jaxspec.networks.spatial_sharding`."""
    output: "Conv"

    def silence(self) -> None:
        """Make the output start at zero, or at what a long skip brings."""
        self.output.zeroed()

    def __call__(self, rgb: Features) -> Outputs:
        raise NotImplementedError


def parameter(values: ArrayLike) -> nnx.Param:
    """Make float32 weights. Layers draw theirs with NumPy: JAX would compile once a shape."""
    return nnx.Param(jax.device_put(np.asarray(values, np.float32)))


class Conv(nnx.Module):
    """A square convolution of stride 1, padded with zeros or by reflection, in its input's type."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        compute: Compute,
        rng: Generator,
        bias: bool = True,
        reflect: bool = False,
    ) -> None:
        bound = (size * size * inputs) ** -0.5
        self.kernel = parameter(rng.uniform(-bound, bound, (size, size, inputs, outputs)))
        self.bias = parameter(rng.uniform(-bound, bound, outputs)) if bias else None
        self.on_cpu, self.reflect = compute.cpu_convolutions, reflect

    def zeroed(self) -> "Conv":
        """Set the weights to zero, so that the branch which this layer ends starts switched off."""
        self.kernel = parameter(np.zeros(self.kernel.shape))
        if self.bias is not None:
            self.bias = parameter(np.zeros(self.bias.shape))
        return self

    def __call__(self, x: Features, precision: lax.PrecisionLike = None) -> Outputs:
        kernel = self.kernel[...].astype(x.dtype)
        size, _, inputs, outputs = kernel.shape
        if size == 1:
            y = jnp.matmul(x.reshape(-1, inputs), kernel[0, 0], precision=precision)
            y = y.reshape(*x.shape[:-1], outputs)
        elif self.reflect:
            halo = size // 2
            padded = jnp.pad(x, [(0, 0), (halo, halo), (halo, halo), (0, 0)], "reflect")
            y = self._convolve(padded, kernel, precision)[:, halo:-halo, halo:-halo]
        else:
            y = with_halo(lambda x: self._convolve(x, kernel, precision), x, size // 2)
        return y if self.bias is None else y + self.bias[...].astype(x.dtype).reshape(1, 1, 1, -1)

    def _convolve(self, x: Features, kernel: Array, precision: lax.PrecisionLike) -> Array:
        if not self.on_cpu:
            return plain_conv(x, kernel, precision)
        wide = min(kernel.shape[2:]) >= _WINOGRAD_CHANNELS
        if wide and len(kernel) in SIZES and x.dtype == jnp.float32:
            return winograd_conv(x, kernel)
        return channels_last_conv(x, kernel)


class PReLU(nnx.Module):
    """``x`` where positive, else ``slope * x``, with one learned slope that starts at 0.25."""

    def __init__(self) -> None:
        self.slope = parameter(0.25)

    def __call__(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return jnp.where(x >= 0, x, self.slope[...].astype(x.dtype) * x)


class Gate(nnx.Module):
    """The excitation of channel attention: from pooled features, a factor in (0, 1) a channel."""

    def __init__(
        self, channels: int, reduction: int, compute: Compute, rng: Generator, bias: bool = True
    ) -> None:
        narrow = max(1, channels // reduction)
        self.squeeze = Conv(channels, narrow, 1, compute, rng, bias)
        self.activation = PReLU()
        self.excite = Conv(narrow, channels, 1, compute, rng, bias)

    def __call__(self, pooled: Features) -> Float[Array, "batch 1 1 channels"]:
        return jax.nn.sigmoid(self.excite(self.activation(self.squeeze(pooled))))


class Chain(nnx.Module):
    """Blocks of one shape, each fed by the one before, with their weights stacked."""

    def __init__(self, build: Callable[[], nnx.Module], count: int, compute: Compute) -> None:
        self.count = count
        self.rolled = compute.rolled
        links = [build() for _ in range(count)]
        self.links = jax.tree.map(lambda *arrays: jax.device_put(np.stack(arrays)), *links)

    def __call__(self, x: Features) -> list[Features]:
        """Return every block's output, in order."""
        if self.rolled:
            return list(lax.scan(lambda x, link: (link(x),) * 2, x, self.links)[1])
        outputs = []
        for index in range(self.count):
            x = self._link(index)(x)
            outputs.append(x)
        return outputs

    def _link(self, index: int) -> Any:
        return jax.tree.map(lambda stacked: stacked[index], self.links)
