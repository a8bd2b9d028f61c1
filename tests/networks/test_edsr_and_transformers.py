"""EDSR and the networks with attention. tests/importing compares their outputs with references."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxspec.errors import InputError
from jaxspec.networks import AWAN, EDSR, MST, MSTPlusPlus, Restormer
from jaxspec.networks.layers import plain_layers
from jaxspec.networks.spatial_sharding import apply_sharded
from tests.networks.comparing import apply, assert_close, shaken

NARROW = {
    "edsr": partial(EDSR, channels=4, blocks=2),
    "mst": partial(MST, blocks=(1, 1), expansion=1),
    "restormer": partial(Restormer, channels=4, blocks=(1, 1), heads=(1, 2), refinement_blocks=0),
    "awan": partial(AWAN, channels=4, blocks=1),
    "mstpp": partial(MSTPlusPlus, stages=1, levels=1, expansion=1),
}


@pytest.mark.parametrize("name", NARROW)
def test_any_size_traces_symbolically_and_bfloat16_stays_inside(name):
    network = NARROW[name](3, 5, rngs=nnx.Rngs(0), dtype=jnp.bfloat16)
    # AWAN's 5x5 mirrors two pixels.
    least = ["height >= 3", "width >= 3"] if name == "awan" else []
    height, width = jax.export.symbolic_shape("height, width", constraints=least)
    with plain_layers():
        traced = apply.trace(network, jax.ShapeDtypeStruct((1, height, width, 3), jnp.float32))
    assert "bf16" in str(traced.jaxpr)
    assert (traced.out_info.shape, traced.out_info.dtype) == ((1, height, width, 5), jnp.float32)


@pytest.mark.parametrize("name", ["edsr", "mst", "restormer"])
def test_a_zero_output_leaves_only_the_long_skip_even_of_one_pixel(name, rng):
    network = NARROW[name](4, 5, rngs=nnx.Rngs(0))
    network.zero_output()
    pixel = rng.random(4, np.float32)
    expected = np.zeros(5)
    if name == "mst":
        # The pixel is mirrored down and to the right, with zeros above and to the left.
        expected = jax.nn.leaky_relu(pixel @ network.first.kernel[1:, 1:].sum((0, 1)), 0.1)
    np.testing.assert_allclose(
        apply(network, pixel[None, None, None])[0, 0, 0], expected, atol=1e-6
    )


def test_edsr_gives_the_same_sharded(rng):
    network = jax.device_get(shaken(NARROW["edsr"](3, 5, rngs=nnx.Rngs(0)), rng))
    images = rng.random((1, 17, 6, 3), np.float32)
    sharded = jax.jit(partial(apply_sharded, devices=jax.devices("cpu")))
    assert_close(sharded(network, images), np.asarray(apply(network, images)))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("mst", {"blocks": (2,)}, "blocks must be two or more numbers"),
        ("mst", {"blocks": [2, 0]}, "blocks must be at least 1"),
        ("restormer", {"channels": 5}, "channels must be even"),
        ("restormer", {"heads": (1, 3)}, r"heads must divide each level's width, \(4, 8\)"),
        ("restormer", {"heads": (1, 2, 4)}, "heads must divide"),
        ("restormer", {"expansion": 0.2}, "expansion must be at least 1 / 4"),
    ],
)
def test_settings_that_do_not_fit_are_refused_by_their_key(name, settings, message):
    with pytest.raises(InputError, match=rf"network\.{message}"):
        NARROW[name](3, 5, rngs=nnx.Rngs(0), **settings)
