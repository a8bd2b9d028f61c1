import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from jaxspec.models.network import SplitNetwork
from jaxspec.networks.build import build_network
from jaxspec.networks.layers import Conv
from jaxspec.runs.configs import load_config
from jaxspec.runs.devices import on_cpu
from jaxspec.training.losses import build_loss
from jaxspec.training.optimizer import build_optimizer, build_schedule
from jaxspec.training.step import BatchSharding, make_step, start_state

pytestmark = pytest.mark.core


def loss_of(camera=None, **changes):
    return build_loss(
        {"loss": "mrae", "loss_floor": 1e-3, "camera_loss": 0.0} | changes, np.arange(7.0), camera
    )


@pytest.mark.parametrize(
    ("size", "limit", "devices"), [(2, 1, 1), (2, 2, 1), (2, 6, 1), (48, 1, 2), (48, 3, 2)]
)
def test_a_step_descends_the_whole_batchs_mrae_and_donates_its_state(size, limit, devices, rng):
    network = SplitNetwork.of(Conv(3, 4, 1, rngs=nnx.Rngs(0)))
    weights = network.weights
    kernel, bias = np.array(weights["kernel"][0, 0]), np.array(weights["bias"])
    x, y = (rng.random((6, size, size, channels), np.float32) for channels in (3, 4))
    optimizer = optax.sgd(1.0)
    sharding = BatchSharding.of(6, size, limit)
    assert sharding.mesh.size == devices or not on_cpu()
    old = start_state({"weights": weights}, optimizer, sharding)
    new, loss = make_step(network, optimizer, loss_of(loss_floor=0.3), sharding)(old, x, y, 0)

    relative = (x @ kernel + bias - y) / np.maximum(y, 0.3)
    slope = np.sign(relative) / np.maximum(y, 0.3) / y.size
    assert loss == pytest.approx(np.abs(relative).mean(), rel=1e-5)
    expected = kernel - np.einsum("nhwi,nhwo->io", x, slope)
    np.testing.assert_allclose(new["weights"]["kernel"][0, 0], expected, atol=1e-5)
    assert old["weights"]["kernel"].is_deleted()


def test_microbatches_divide_the_batch():
    assert [BatchSharding.of(12, 8, limit).microbatches for limit in (1, 5, 12, 99)] == [
        12,
        3,
        1,
        1,
    ]
    assert BatchSharding.of(12, 4096, None).microbatches == 6


def test_the_gpus_step_computes_in_bfloat16_around_float32_ends(monkeypatch, rng):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    settings = {"precision": "bfloat16", "network.drbs": "0", "network.drabs": "1"}
    config = load_config("configs/drnda.py:paper", settings)
    network = SplitNetwork.of(build_network(config.to_dict(), 3, 31, nnx.Rngs(0)))
    optimizer, sharding = optax.sgd(1.0), BatchSharding.of(1, 8, None)
    state = start_state({"weights": network.weights}, optimizer, sharding)
    batch = (np.ones((1, 8, 8, channels), np.float32) for channels in (3, 31))
    traced = make_step(network, optimizer, loss_of(), sharding).trace(state, *batch, 0)
    lines = traced.lower(lowering_platforms=("cuda",)).as_text().splitlines()

    convolutions = [line for line in lines if "stablehlo.convolution" in line]
    ends = [line for line in convolutions if "x3xf32>)" in line or "x31xf32>" in line]
    assert len(ends) >= 3
    assert all("HIGHEST" in line for line in ends)
    # Nine MRBs, the merges, the joins and the fusion, each with two gradients: no Winograd.
    assert sum("bf16" in line for line in convolutions) == 3 * (9 * 7 + 3 + 3 + 1)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(traced.out_info)} == {"float32"}


def test_the_papers_recipe():
    settings = load_config("configs/drnda.py:paper").optimizer.to_dict()
    schedule = build_schedule(settings, 100)
    assert [schedule(step) for step in (0, 75, 100)] == pytest.approx([1e-4, 1e-4 / 8, 0])
    optimizer, weights = build_optimizer(settings, schedule), jnp.ones(2)
    update, _ = jax.jit(optimizer.update)(jnp.array([3.0, -1e-8]), optimizer.init(weights), weights)
    np.testing.assert_allclose(update, [-1e-4, 0.5e-4], rtol=1e-4)


def test_the_other_losses(rng):
    rgb, truth, guess = (rng.random((3, 4, 5, n), np.float32) for n in (3, 7, 7))
    camera, error, batch = rng.random((7, 3)), guess - truth, jax.device_put((guess, truth, rgb))
    rmse = np.sqrt((error**2).mean((1, 2, 3))).mean()
    assert loss_of(loss="rmse")(*batch) == pytest.approx(rmse, rel=1e-5)
    both = np.abs(error).mean() + 10 * np.abs(guess @ camera - rgb).mean()
    assert loss_of(camera, loss="l1", camera_loss=10.0)(*batch) == pytest.approx(both, rel=1e-5)


def test_averaged_weights_follow_those_of_plain_descent(rng):
    network = SplitNetwork.of(Conv(3, 4, 1, rngs=nnx.Rngs(0)))
    weights = jax.device_get(network.weights)
    batch = [rng.random((2, 2, 2, channels), np.float32) for channels in (3, 4)]
    optimizer, sharding = optax.sgd(0.1), BatchSharding.of(2, 2, None)
    plain, averaged = (
        start_state({"weights": weights}, optimizer, sharding, one) for one in (False, True)
    )
    steps = [make_step(network, optimizer, loss_of(), sharding, decay) for decay in (0.0, 0.3)]
    expected = weights["bias"]
    for count in range(1, 9):
        plain, averaged = steps[0](plain, *batch, 0)[0], steps[1](averaged, *batch, 0)[0]
        expected = expected + max(0.7, 10 / (9 + count)) * (plain["weights"]["bias"] - expected)
    np.testing.assert_allclose(averaged["weights"]["bias"], expected, atol=1e-6)
    assert not np.allclose(expected, plain["weights"]["bias"], atol=1e-4)
