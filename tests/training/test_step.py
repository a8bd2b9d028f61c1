import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from jaxspec.networks.layers import Compute, Conv
from jaxspec.runs.configs import load_config
from jaxspec.training.optimizer import build_optimizer, build_schedule
from jaxspec.training.step import make_step, microbatch_size


@pytest.mark.parametrize("microbatch", [1, 2, 6])
def test_a_step_descends_the_whole_batchs_mrae_and_donates_its_state(microbatch, rng):
    graph, state = nnx.split(Conv(3, 4, 1, Compute(), rng))
    weights = nnx.to_pure_dict(state)
    kernel, bias = np.array(weights["kernel"][0, 0]), np.array(weights["bias"])
    x, y = rng.random((6, 2, 2, 3), np.float32), rng.random((6, 2, 2, 4), np.float32)
    optimizer = optax.sgd(1.0)
    step = make_step(graph, optimizer, 0.3, microbatch)
    new, loss = step({"weights": weights, "optimizer": optimizer.init(weights)}, x, y)

    relative = (x @ kernel + bias - y) / np.maximum(y, 0.3)
    slope = np.sign(relative) / np.maximum(y, 0.3) / y.size
    assert loss == pytest.approx(np.abs(relative).mean(), rel=1e-5)
    expected = kernel - np.einsum("nhwi,nhwo->io", x, slope)
    np.testing.assert_allclose(new["weights"]["kernel"][0, 0], expected, atol=1e-5)
    assert weights["kernel"].is_deleted()


def test_microbatches_divide_the_batch():
    assert [microbatch_size(12, 64, limit) for limit in (1, 5, 12, 99)] == [1, 4, 12, 12]
    assert microbatch_size(12, 4096, None) == 1


def test_the_papers_recipe():
    settings = load_config("configs/drnda.py:paper").config.optimizer
    schedule = build_schedule(settings, 100)
    assert [schedule(step) for step in (0, 75, 100)] == pytest.approx([1e-4, 1e-4 / 8, 0])
    optimizer, weights = build_optimizer(settings, schedule), jnp.ones(2)
    update, _ = jax.jit(optimizer.update)(jnp.array([3.0, -1e-8]), optimizer.init(weights), weights)
    np.testing.assert_allclose(update, [-1e-4, 0.5e-4], rtol=1e-4)
