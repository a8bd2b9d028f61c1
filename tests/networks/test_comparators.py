from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec.errors import InputError
from jaxspec.networks.build import build_network, parameter_count
from jaxspec.networks.spatial_sharding import run_shared
from jaxspec.runs.configs import load_config
from jaxspec.training.config import check_config
from tests.networks.comparing import apply, assert_close, shaken, weights_of
from tests.references import comparators

COUNTS = {
    "hscnn_r": 19_551_263,
    "hscnn_d": 4_925_983,
    "pdfn": 6_947_229,
    "awan": 17_461_521,
    "hdran": 19_698_637,
    "mstpp": 1_619_625,
}
NARROW = {"channels": 4, "blocks": 2, "towers": 2, "reduction": 2, "stages": 2}
NARROW |= {"volume_channels": 4, "volume_blocks": 2}


def narrow(name, rng, precision="float32"):
    config = load_config(f"configs/{name}.py:paper", {"precision": precision}).to_dict()
    config["network"] = {key: NARROW.get(key, size) for key, size in config["network"].items()}
    return build_network(config, 5, rng)


@pytest.mark.parametrize("name", COUNTS)
def test_the_paper_variant_has_the_authors_parameters(name, rng):
    config = load_config(f"configs/{name}.py:paper")
    assert parameter_count(build_network(config.to_dict(), 31, rng)) == COUNTS[name]


@pytest.mark.parametrize("name", COUNTS)
def test_a_network_matches_its_description_whole_or_shared(name, rng):
    network, images = shaken(narrow(name, rng), rng), rng.random((2, 17, 10, 3), np.float32)
    expected = [getattr(comparators, name)(weights_of(network), image) for image in images]
    assert_close(apply(network, images), np.array(expected))
    if network.shares_rows:
        shared = jax.jit(partial(run_shared, devices=jax.devices("cpu")))
        assert_close(shared(jax.device_get(network), images), np.array(expected))


@pytest.mark.parametrize("name", COUNTS)
def test_bfloat16_stays_inside_and_any_size_passes(name, rng):
    traced = apply.trace(narrow(name, rng, "bfloat16"), jnp.zeros((1, 1, 3, 3)))
    assert "bf16" in str(traced.jaxpr)
    assert (traced.out_info.shape, traced.out_info.dtype) == ((1, 1, 3, 5), jnp.float32)


def test_another_networks_name_alone_is_refused():
    config = load_config("configs/drnda.py", {"network.name": "awan"})
    with pytest.raises(InputError, match=r"configs/awan\.py"):
        check_config(config)
