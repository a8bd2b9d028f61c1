import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec.regression import mlp
from jaxspec.regression.batched_training import train_networks
from jaxspec.regression.levenberg_marquardt import LevenbergMarquardt
from jaxspec.regression.lm_step import linearize, solve
from jaxspec.regression.solver import Stop
from tests.references.dense_lm import dense_step, network
from tests.regression.problems import member, problems, relative_distance


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64():
        yield


@pytest.mark.parametrize("sizes", [(3, 24, 36), (3, 12, 24, 36), (9, 7, 4, 5), (1, 1, 1, 1)])
def test_the_step_equals_the_dense_step(sizes):
    weights, (x, y), _ = member(problems(1, sizes, samples=120), 0)
    sums = jax.jit(linearize)(weights, x, y)
    for mu in jnp.array([1e-3, 1.0, 1e6]):
        expected, descent = dense_step(weights, x.T, y.T, mu)
        assert relative_distance(jax.jit(solve)(weights, sums, mu), expected) < 1e-8
    assert sums.gradient_norm() == pytest.approx(np.linalg.norm(descent), rel=1e-10)


@pytest.mark.parametrize("sizes", [(3, 8, 6), (3, 5, 7, 6)])
def test_five_steps_in_a_batch_match_five_steps_alone(sizes):
    batch, rules = problems(5, sizes), LevenbergMarquardt(max_epochs=5)
    together = train_networks(*batch, rules, batch_size=3)
    assert together.epochs.tolist() == [5] * 5
    assert len(set(together.trials.tolist())) > 1, "the networks should not move in lockstep"
    for index in range(5):
        alone = member(train_networks(*member(batch, np.s_[index : index + 1]), rules), 0)
        assert relative_distance(member(together.weights, index), alone.weights) < 1e-6
        assert together.trials[index] == alone.trials


@pytest.mark.parametrize("batch_size", [1, 2])
def test_threads_change_no_bit(batch_size):
    batch = jax.tree.map(lambda x: x.astype(jnp.float32), problems(5, (3, 8, 6)))
    one, three = (
        train_networks(*batch, LevenbergMarquardt(), batch_size, threads) for threads in (1, 3)
    )
    jax.tree.map(np.testing.assert_array_equal, one, three)


def test_whole_runs_match_a_plain_loop_over_the_dense_step():
    batch = problems(3, (2, 6, 3), noise=0.3)
    state = train_networks(*batch, LevenbergMarquardt(), batch_size=2)
    assert state.stop.tolist() == [Stop.VALIDATION] * 3

    @jax.jit
    def error(weights, samples):
        return jnp.sum((jax.vmap(network, (None, 0))(weights, samples.x.T) - samples.y.T) ** 2)

    for index in range(3):
        weights, training, validation = member(batch, index)
        (x, y), best, mu, epochs, stale = training, weights, 1e-3, 0, 0
        while stale < 6:
            tried = jax.tree.map(jnp.add, weights, dense_step(weights, x.T, y.T, mu)[0])
            if error(tried, training) >= error(weights, training):
                mu *= 10
                continue
            weights, mu, epochs, stale = tried, mu / 10, epochs + 1, stale + 1
            if error(weights, validation) < error(best, validation):
                best, stale = weights, 0
        assert state.epochs[index] == epochs
        assert relative_distance(member(state.best_weights, index), best) < 1e-6


@pytest.mark.parametrize(("sizes", "hidden"), [((2, 5, 3), (2, 6)), ((2, 3, 4, 3), (2, 6, 6))])
def test_padded_networks_train_as_the_narrow_ones(sizes, hidden):
    def padded(stacked):
        networks = [mlp.pad_neurons(member(jax.device_get(stacked), i), hidden) for i in range(2)]
        return tuple(jnp.asarray(np.stack(layer)) for layer in zip(*networks, strict=True))

    weights, *samples = problems(2, sizes)
    narrow = train_networks(weights, *samples, LevenbergMarquardt(max_epochs=8))
    wide = train_networks(padded(weights), *samples, LevenbergMarquardt(max_epochs=8))
    assert wide.trials.tolist() == narrow.trials.tolist()
    np.testing.assert_allclose(wide.error, narrow.error, rtol=1e-8)
    assert relative_distance(wide.weights, padded(narrow.weights)) < 1e-6


def test_a_failed_step_is_rejected_and_spares_the_other_lanes():
    weights, training, validation = problems(2, (2, 6, 3))
    spoilt = training._replace(y=training.y.at[0, 0, 0].set(jnp.nan))
    state = train_networks(weights, spoilt, validation, LevenbergMarquardt())
    assert state.stop.tolist() == [Stop.STUCK, Stop.VALIDATION]
    assert relative_distance(member(state.best_weights, 0), member(weights, 0)) == 0


def test_a_perfect_fit_stops_on_its_gradient():
    weights, training, validation = problems(2, (2, 6, 3))
    solved = training._replace(y=jax.vmap(mlp.forward)(weights, training.x))
    state = train_networks(weights, solved, validation, LevenbergMarquardt())
    assert state.stop.tolist() == [Stop.GRADIENT] * 2
    assert state.epochs.tolist() == [0, 0]


def test_nguyen_widrow_lengths(rng):
    hidden, _ = mlp.nguyen_widrow((3, 8, 4), rng)
    np.testing.assert_allclose(np.linalg.norm(hidden[:-1], axis=0), 1.4)
    np.testing.assert_allclose(np.abs(hidden[-1]), np.abs(np.linspace(-1.4, 1.4, 8)))
