import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxspec.errors import InputError
from jaxspec.networks import DRNDA
from jaxspec.networks.build import build_network
from jaxspec.networks.registration import register_network
from jaxspec.registry import NETWORKS
from tests.networks.comparing import gaussian_camera

NO_HEAD = {"name": "none", "pixel_width": 4, "equivariant": False, "project": False}
EVERY_HEAD = {"name": "ratio", "pixel_width": 4, "equivariant": True, "project": True}


class Stateful(nnx.Module):
    def __init__(self, inputs, bands, *, rngs, width=8):
        self.first = nnx.Conv(inputs, width, (3, 3), rngs=rngs)
        self.norm = nnx.BatchNorm(width, rngs=rngs)
        self.dropout = nnx.Dropout(0.5, rngs=rngs)
        self.last = nnx.Linear(width, bands, rngs=rngs)

    def __call__(self, x):
        return self.last(self.dropout(nnx.relu(self.norm(self.first(x)))))


class Typed(nnx.Module):
    def __init__(self, inputs, bands, *, rngs, dtype=None):
        self.dtype = dtype


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(NETWORKS, "_entries", dict(NETWORKS._entries))
    register_network("test_stateful")(Stateful)
    register_network("test_typed")(Typed)


def build(name, head=NO_HEAD, precision="float32", camera=None, **settings):
    config = {"network": {"name": name, **settings}, "head": head, "precision": precision}
    return build_network(config, 4, 7, nnx.Rngs(0), camera)


def test_with_no_head_the_result_is_the_users_module():
    network = build("test_stateful", precision="auto", width=5)
    assert type(network) is Stateful
    direct = Stateful(4, 7, rngs=nnx.Rngs(0), width=5)
    np.testing.assert_array_equal(network.first.kernel[...], direct.first.kernel[...])


def test_heads_pass_state_and_modes_to_a_users_module(rng):
    camera = gaussian_camera(4, bands=7)
    network = build("test_stateful", EVERY_HEAD, camera=camera)
    body = network.body.body.body
    images = jnp.asarray(rng.uniform(0.2, 1, (2, 4, 4, 7)) @ camera, jnp.float32)
    call = nnx.jit(lambda network: network(images))

    gradient = nnx.jit(nnx.grad(lambda network: network(images).var()))(network)
    assert gradient["body"]["body"]["body"]["first"]["kernel"][...].any()
    assert body.norm.mean[...].any()
    assert not np.allclose(call(network), call(network))

    network.eval()
    mean = np.array(body.norm.mean[...])
    np.testing.assert_array_equal(call(network), call(network))
    np.testing.assert_array_equal(body.norm.mean[...], mean)
    np.testing.assert_allclose(np.asarray(call(network)) @ camera, images, rtol=1e-4)


def test_heads_can_be_built_abstractly():
    camera = gaussian_camera(4, bands=7)
    network = nnx.eval_shape(lambda: build("test_stateful", EVERY_HEAD, camera=camera))
    assert network.body.body.body.first.kernel.shape == (3, 3, 5, 8)
    assert all(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in jax.tree.leaves(network))


def test_precision_reaches_a_constructor_that_names_dtype_unless_the_config_sets_that():
    assert build("test_typed", precision="bfloat16").dtype == jnp.bfloat16
    assert build("test_typed", precision="bfloat16", dtype="float16").dtype == "float16"


def test_bfloat16_is_refused_for_a_network_that_would_ignore_it():
    with pytest.raises(InputError, match="'test_stateful' takes no dtype"):
        build("test_stateful", precision="bfloat16")


def test_what_is_no_module_is_refused():
    register_network("test_function")(lambda inputs, bands, *, rngs: jnp.sin)
    with pytest.raises(InputError, match=r"must be a flax\.nnx\.Module"):
        build("test_function")


@pytest.mark.parametrize(
    ("change", "message"), [({"name": "ration"}, "head.name"), ({"project": True}, "camera")]
)
def test_a_head_that_cannot_be_built_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        build("mlp", NO_HEAD | change)


def test_a_subclass_does_not_inherit_spatial_sharding():
    @register_network("test_subclass")
    class Subclass(DRNDA):
        pass

    assert NETWORKS["drnda"].options["spatial_sharding"]
    assert NETWORKS["test_subclass"].options == {
        "spatial": True,
        "multiple_of": 1,
        "spatial_sharding": False,
    }
