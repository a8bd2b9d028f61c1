"""A model of scenes as StableHLO programs, from a stored image of any size to its cube."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.errors import InconclusiveDimensionOperation
from jaxtyping import Array, Float, Shaped

from jaxspec.datasets.input_scaling import scale_input
from jaxspec.errors import InputError, JaxspecError
from jaxspec.models.network import NetworkModel
from jaxspec.models.pixel_fits import PixelFit
from jaxspec.networks.symbolic import map_blocks
from jaxspec.runs.user_code import located

PLATFORMS = ("cpu", "cuda", "tpu")
IMAGE_TYPES = ("uint8", "uint16", "float32")
"""Each has its own program, since the type decides how the values are scaled."""

Exportable = NetworkModel | PixelFit

# JAX must prove every slice valid, which for mirrored edges or pooling takes a least size.
_SMALLEST_SIDES = (1, 2, 4, 8, 16, 32, 64)
_PIXELS_A_BLOCK = 2**12
# One side is odd and one even, as code may branch on either.
_TRIAL_SIZE = (21, 32)
# Of the largest value. A GPU's rounding stays below the first, and bfloat16's below the second.
_TOLERANCE, _BFLOAT16_TOLERANCE = 5e-3, 5e-2
_CURE = "a network must be made of JAX's operations, and must not branch on the image's size"


def export_programs(model: Exportable) -> tuple[dict[str, bytes], int]:
    """Return a serialised `jax.export.Exported` for each image type, and the least side they take.

    The weights are inside. A model that then gives another cube is refused.
    """
    subject = f"{model.name} cannot be exported with a free image size"
    if isinstance(model, NetworkModel):
        model = model.with_portable_precision()
    try:
        programs, smallest_side = _export_for_smallest_side(model)
    except (JaxspecError, MemoryError):
        raise
    except Exception as error:  # A user's code, and JAX on its behalf, raise errors of every type.
        cause = located(error) or str(error).partition("\n")[0]
        raise InputError(f"{subject}: {cause}; {_CURE}") from error
    if not _gives_same_cube(model, programs["uint8"], smallest_side):
        raise InputError(f"{subject}, as it then gives another cube; {_CURE}")
    return programs, smallest_side


def _export_for_smallest_side(model: Exportable) -> tuple[dict[str, bytes], int]:
    for side in _SMALLEST_SIDES[:-1]:
        try:
            return _export(model, side), side
        except (InconclusiveDimensionOperation, TypeError, ValueError):
            continue
    return _export(model, _SMALLEST_SIDES[-1]), _SMALLEST_SIDES[-1]


def _export(model: Exportable, smallest_side: int) -> dict[str, bytes]:
    constraints = [f"{side} >= {smallest_side}" for side in ("height", "width")]
    size = jax.export.symbolic_shape("height, width", constraints=constraints)
    shape = (*size, len(model.info.channels))
    # Jitted on its own, so that it is traced once for all the types.
    apply = jax.jit(_image_function(model))

    @jax.jit
    def reconstruct(
        image: Shaped[Array, "height width channels"],
    ) -> Float[Array, "height width bands"]:
        inputs = scale_input(image, model.metadata.config["input_scaling"])
        return jnp.maximum(apply(inputs.astype(jnp.float32)), 0).astype(jnp.float32)

    export = jax.export.export(reconstruct, platforms=PLATFORMS)
    # By default a GPU would round the factors of a product to 10 bits, and a TPU to 7. The terms
    # of a polynomial of high degree cancel by more than float32 can hold.
    with jax.default_matmul_precision("highest"), jax.enable_x64(isinstance(model, PixelFit)):
        return {
            name: bytes(export(jax.ShapeDtypeStruct(shape, np.dtype(name))).serialize())
            for name in IMAGE_TYPES
        }


def _image_function(model: Exportable) -> Callable[[Array], Array]:
    """Return the function from a scaled image to its spectra."""

    def apply(inputs: Array) -> Any:
        if isinstance(model, NetworkModel):
            return model.apply_plain(inputs)
        return model.forward(inputs.astype(jnp.float64)).spectra

    def apply_in_blocks(image: Array) -> Array:
        height, width, channels = image.shape
        spectra = map_blocks(apply, image.reshape(height * width, channels), _PIXELS_A_BLOCK)
        return spectra.reshape(height, width, spectra.shape[1])

    return apply if model.info.spatial else apply_in_blocks


def _gives_same_cube(model: Exportable, program: bytes, smallest_side: int) -> bool:
    """Try one image. A test such as ``height == 32`` raises nothing on a symbolic size."""
    height, width = (side + smallest_side // 2 * 2 for side in _TRIAL_SIZE)
    shape = height, width, len(model.info.channels)
    image = np.random.default_rng(0).integers(10, 150, shape, np.uint8)
    expected = np.asarray(model.predict(image).spectra)
    cube = np.asarray(jax.export.deserialize(bytearray(program)).call(image))
    is_coarse = model.metadata.config.get("precision") == "bfloat16"
    allowed = (_BFLOAT16_TOLERANCE if is_coarse else _TOLERANCE) * expected.max()
    # Not the largest error, as rounding may decide which of two atoms codes a pixel.
    return cube.shape == expected.shape and bool(np.quantile(abs(cube - expected), 0.99) <= allowed)
