"""How a network, built in or a user's, gets the name that configs and model folders know it by."""

from collections.abc import Callable
from numbers import Integral

from jaxspec.errors import InputError
from jaxspec.registry import NETWORKS, Part


def register_network(
    name: str, *, spatial: bool = True, multiple_of: int = 1, spatial_sharding: bool = False
) -> Callable[[Part], Part]:
    """Make a Flax module available as ``config.network.name``.

    Its constructor is ``(inputs, bands, *, rngs, **settings)``, where the settings are the other
    keys of ``config.network``. It maps ``[batch, height, width, inputs]`` to
    ``[batch, height, width, bands]``.

    Two things are optional. A ``dtype`` argument of the constructor receives ``config.precision``.
    A ``zero_output()`` method, which sets the last layer to zero, is called by the ratio head.

    Args:
        name: What configs and model folders call it.
        spatial: False if it treats each pixel alone.
        multiple_of: What an image's sides must divide by, as for a U-net. Others are mirrored out
            at the bottom and the right, and the cube is cut back.
        spatial_sharding: Let prediction split one image's rows among CPU devices. This is right
            only if the network looks beyond a pixel solely through `jaxspec.networks.layers.Conv`
            with zero padding and `jaxspec.networks.spatial_sharding.all_gather_rows`.

    Returns:
        A decorator that registers the class and returns it unchanged.

    Example:
        >>> @api.register_network("per_pixel_linear", spatial=False)
        ... class PerPixelLinear(nnx.Module):
        ...     def __init__(self, inputs, bands, *, rngs, bias=True):
        ...         self.layer = nnx.Linear(inputs, bands, use_bias=bias, rngs=rngs)
        ...
        ...     def __call__(self, x):
        ...         return self.layer(x)
        >>> PerPixelLinear(3, 31, rngs=nnx.Rngs(0))(jnp.ones((1, 4, 4, 3))).shape
        (1, 4, 4, 31)
    """
    if multiple_of < 1:
        raise InputError(f"multiple_of must be at least 1, not {multiple_of}")
    return NETWORKS.register(
        name, spatial=spatial, multiple_of=multiple_of, spatial_sharding=spatial_sharding
    )


def check_sizes(*, at_least: int = 1, **sizes: object) -> None:
    """Refuse a size that is not a whole number or is too small, naming its key in a config."""
    for key, size in sizes.items():
        if isinstance(size, bool) or not isinstance(size, Integral):
            raise InputError(f"network.{key} must be a whole number, not {size!r}")
        if int(size) < at_least:
            raise InputError(f"network.{key} must be at least {at_least}, not {size}")


def check_choice(key: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse a setting that is none of its choices, naming its key in a config."""
    if value not in choices:
        raise InputError(f"network.{key} must be one of {', '.join(choices)}, not {value!r}")


def check_size_per_level(key: str, sizes: object) -> None:
    """Refuse a setting that is not a size for each of a U-net's two or more levels."""
    if not isinstance(sizes, tuple | list) or len(sizes) < 2:
        raise InputError(f"network.{key} must be two or more numbers, as (2, 2), not {sizes!r}")
    for size in sizes:
        check_sizes(at_least=1, **{key: size})
