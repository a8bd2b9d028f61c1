"""XLA's own convolution, with a gradient that stays fast inside a loop on a CPU."""

import jax
from jax import lax
from jaxtyping import Array, Float

_Images = Float[Array, "batch height width inputs"]
_Outputs = Float[Array, "batch height width outputs"]
_Kernel = Float[Array, "size size inputs outputs"]
_LAYOUT = ("NHWC", "HWIO", "NHWC")


def plain_conv(x: _Images, kernel: _Kernel, precision: lax.PrecisionLike = None) -> _Outputs:
    """Cross-correlate with stride 1 and zero padding."""
    return lax.conv_general_dilated(
        x, kernel, (1, 1), "SAME", dimension_numbers=_LAYOUT, precision=precision
    )


@jax.custom_vjp
def channels_last_conv(x: _Images, kernel: _Kernel) -> _Outputs:
    """Return `plain_conv` for a kernel of odd size, with both gradients in the same layout.

    Autodiff's gradients use other layouts. Inside a loop, XLA's CPU backend does not convert them,
    and falls back on code that is about fifty times slower.
    """
    return plain_conv(x, kernel)


def _forward(x: _Images, kernel: _Kernel) -> tuple[_Outputs, tuple[_Images, _Kernel]]:
    return plain_conv(x, kernel), (x, kernel)


def _backward(saved: tuple[_Images, _Kernel], dy: _Outputs) -> tuple[_Images, _Kernel]:
    x, kernel = saved
    # The barriers stop XLA from folding the transposes back into the layouts.
    dx = plain_conv(dy, lax.optimization_barrier(kernel[::-1, ::-1].swapaxes(2, 3)))
    images, window = lax.optimization_barrier((x.swapaxes(0, 3), dy.transpose(1, 2, 0, 3)))
    padding = [(len(kernel) // 2,) * 2] * 2
    dkernel = lax.conv_general_dilated(images, window, (1, 1), padding, dimension_numbers=_LAYOUT)
    return dx, lax.optimization_barrier(dkernel).transpose(1, 2, 0, 3)


channels_last_conv.defvjp(_forward, _backward)
