"""AWAN, the adaptive weighted attention network (Li et al., 2020), which won NTIRE 2020 Clean.

Its camera loss is ``config.camera_loss``.
"""

from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxspec.networks.attention import attend
from jaxspec.networks.layers import EXACT, Conv, Features, Gate, Outputs, PReLU
from jaxspec.networks.registration import check_sizes, register_network

_conv = partial(Conv, bias=False, reflect=True)
_BANDS_PER_KEY = 8


class AWCA(nnx.Module):
    """Adaptive weighted channel attention, which pools by a learned softmax over the pixels."""

    def __init__(self, channels: int, reduction: int, *, rngs: nnx.Rngs) -> None:
        self.score = _conv(channels, 1, 1, rngs=rngs)
        self.gate = Gate(channels, reduction, rngs=rngs, bias=False)

    def __call__(self, x: Features) -> Features:
        weights = jax.nn.softmax(self.score(x).astype(jnp.float32), axis=(1, 2))
        return x * self.gate((weights * x).sum((1, 2), keepdims=True)).astype(x.dtype)


class DualResidualBlock(nnx.Module):
    """Advances the main stream ``x`` and the ``side`` stream."""

    def __init__(self, channels: int, reduction: int, *, rngs: nnx.Rngs) -> None:
        self.convs = nnx.List([_conv(channels, channels, size, rngs=rngs) for size in (3, 3, 5, 3)])
        self.activations = nnx.List([PReLU() for _ in range(4)])
        self.attention = AWCA(channels, reduction, rngs=rngs)

    def __call__(self, x: Features, side: Features) -> tuple[Features, Features]:
        conv = self.convs
        prelu = self.activations
        inner = prelu[1](x + conv[1](prelu[0](conv[0](x))))
        side = prelu[2](conv[2](inner) + side)
        return prelu[3](x + conv[3](self.attention(side))), side


class PSNL(nnx.Module):
    """Patch-level second-order non-local attention, within each quadrant of the image."""

    def __init__(self, bands: int, *, rngs: nnx.Rngs, dtype: DTypeLike) -> None:
        # One channel would have no covariance.
        depth = max(2, bands // _BANDS_PER_KEY)
        self.dtype = jnp.dtype(dtype)
        self.key = _conv(bands, depth, 1, rngs=rngs)
        self.value = _conv(bands, depth, 1, rngs=rngs)
        self.restore = _conv(depth, bands, 1, rngs=rngs)
        self.restore.zero_output()

    def __call__(self, x: Features) -> Features:
        _, height, width, _ = x.shape
        attended = jnp.zeros_like(x, shape=(*x.shape[:3], self.value.kernel.shape[-1]))
        for (top, rows), (left, columns) in product(_halves(height), _halves(width)):
            corner = (0, top, left, 0)
            quadrant = lax.dynamic_slice(x, corner, (len(x), rows, columns, x.shape[-1]))
            part = self._attend(quadrant).astype(x.dtype)
            attended = lax.dynamic_update_slice(attended, part, corner)
        return x + self.restore(attended)

    def _attend(self, x: Features) -> Float[Array, "batch height width depth"]:
        batch, height, width, _ = x.shape
        keys = self.key(x).reshape(batch, height * width, -1)
        values = self.value(x).reshape(batch, height * width, -1)
        # Times the keys, these give each pair of pixels' covariance over the channels.
        centred = (keys - keys.mean(-1, keepdims=True)) / keys.shape[-1]
        parts = (part.astype(self.dtype) for part in (centred, keys, values))
        return attend(*parts).reshape(batch, height, width, -1)


def _halves(length: Any) -> list[tuple[Any, Any]]:
    """Return the start and the size of each non-empty half of a side, which may be symbolic."""
    # JAX could not prove that an area with a side of length - length // 2 is positive.
    halves = [(0, length // 2), (length // 2, (length + 1) // 2)]
    return [(start, size) for start, size in halves if size != 0]


@register_network("awan")
class AWAN(nnx.Module):
    """AWAN: dual residual blocks inside one long skip, then `PSNL`. The defaults are the paper's.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width of every feature map.
        blocks: The number of dual residual blocks.
        reduction: By which channel attention narrows.
        dtype: The type of the blocks' activations. Weights and the output are always float32.

    Example:
        >>> network = AWAN(3, 5, rngs=nnx.Rngs(0), channels=4, blocks=1)
        >>> network(jnp.ones((1, 8, 8, 3))).shape
        (1, 8, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        channels: int = 200,
        blocks: int = 8,
        reduction: int = 16,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, blocks=blocks, reduction=reduction)
        self.dtype = jnp.dtype(dtype)
        self.head = nnx.List([_conv(width, channels, 3, rngs=rngs) for width in (inputs, channels)])
        self.blocks = nnx.List(
            [DualResidualBlock(channels, reduction, rngs=rngs) for _ in range(blocks)]
        )
        self.tail = _conv(channels, channels, 3, rngs=rngs)
        self.activations = nnx.List([PReLU(), PReLU()])
        self.output = _conv(channels, bands, 3, rngs=rngs)
        self.psnl = PSNL(bands, rngs=rngs, dtype=dtype)

    def zero_output(self) -> None:
        """Set the last convolution to zero. `PSNL` adds nothing to that."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        head = self.head[1](self.activations[0](self.head[0](image, EXACT)), EXACT)
        x = side = head.astype(self.dtype)
        for block in self.blocks:
            x, side = block(x, side)
        x = self.activations[1](head + self.tail(x).astype(head.dtype))
        return self.psnl(self.output(x, EXACT))
