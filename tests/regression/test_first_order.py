from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import rosen

from jaxspec.regression.batched_training import train_networks
from jaxspec.regression.first_order import GradientDescent, ScaledConjugateGradient
from jaxspec.regression.solver import Stop
from tests.regression.problems import member, problems, relative_distance


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64():
        yield


def minimise(solver, objective, start, trials):
    """Returns the last point, and how many trials were rejected."""
    point, step, rejected = jnp.asarray(start), jax.jit(partial(solver.try_step, objective)), 0
    error, memory = objective(point), solver.first_memory(jax.grad(objective)(point))
    for _ in range(trials):
        trial = step(point, error, memory)
        if trial.stuck or trial.gradient_norm < 1e-10:
            break
        memory, rejected = trial.memory, rejected + (not trial.accepted)
        if trial.accepted:
            point, error = trial.weights, trial.error
    return np.asarray(point), rejected


@pytest.fixture
def quadratic(rng):
    root, b = rng.normal(size=(8, 6)), rng.normal(size=6)
    a = root.T @ root + np.eye(6)
    return a, b, lambda x: x @ a @ x / 2 - b @ x


def test_scg_solves_a_quadratic_in_as_many_steps_as_it_has_unknowns(quadratic):
    a, b, objective = quadratic
    distances = [
        np.linalg.norm(minimise(ScaledConjugateGradient(), objective, np.zeros(6), n)[0] - x)
        for n, x in dict.fromkeys((4, 6), np.linalg.solve(a, b)).items()
    ]
    assert distances[1] < 1e-4 < 1e-3 < distances[0]


@pytest.mark.parametrize("start", [[-1.2, 1.0], [0.0, 3.0], [1.3, 0.7, 0.8, 1.9, 1.2]])
def test_scg_finds_rosenbrocks_minimum(start):
    def objective(x):
        return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    assert objective(np.array(start)) == pytest.approx(rosen(start))
    np.testing.assert_allclose(
        minimise(ScaledConjugateGradient(), objective, start, 500)[0], 1, 1e-5
    )


def test_scg_descends_from_negative_curvature_and_survives_an_overflow():
    def objective(x):
        return jnp.where(abs(x).max() > 1.5, jnp.nan, jnp.sum(x**4 / 4 - x**2 / 2))

    point, rejected = minimise(ScaledConjugateGradient(), objective, [0.55, -0.55], 100)
    np.testing.assert_allclose(point, [1, -1], atol=1e-6)
    assert rejected > 0


def test_scg_leaves_a_direction_along_which_float32_shows_no_gain():
    def objective(x):
        return 1 + x @ x

    solver, point = ScaledConjugateGradient(), jnp.array([1e-5, 1], jnp.float32)
    memory = solver.first_memory(2 * point)._replace(p=jnp.array([1, 0], jnp.float32))
    for _ in range(3):
        trial = solver.try_step(objective, point, objective(point), memory)
        point, memory = trial.weights if trial.accepted else point, trial.memory
    assert abs(point[1]) < 0.6


def test_gd_follows_its_formula(quadratic):
    a, b, objective = quadratic
    x, v = np.zeros(6), np.zeros(6)
    for _ in range(10):
        v = 0.8 * v - 0.2 * 0.03 * (a @ x - b)
        x = x + v
    solver = GradientDescent(rate=0.03, momentum=0.8, adaptive=False)
    np.testing.assert_allclose(minimise(solver, objective, np.zeros(6), 10)[0], x)


@pytest.mark.parametrize("rate", [1e-6, 1e3])
def test_an_adaptive_rate_recovers_from_a_bad_start(quadratic, rate):
    a, b, objective = quadratic
    solver = GradientDescent(rate=rate, largest_rise=1.0 + 1e-9)
    point, _ = minimise(solver, lambda x: objective(x) + 100, np.zeros(6), 1500)
    np.testing.assert_allclose(point, np.linalg.solve(a, b), atol=1e-3)


@pytest.mark.parametrize("kind", [ScaledConjugateGradient, GradientDescent])
def test_networks_in_lanes_train_as_they_do_alone(kind):
    batch, solver = problems(3, (3, 5, 4)), kind(max_epochs=20, patience=20)
    together, apart = (train_networks(*batch, solver, batch_size) for batch_size in (2, 1))
    assert together.stop.tolist() == [Stop.EPOCHS] * 3
    assert relative_distance(together.best_weights, apart.best_weights) < 1e-6
    start = solver.prepare(*member(batch[:2], 0))[0]
    assert together.error[0] < 0.95 * start


def test_a_fixed_rate_that_diverges_stops_with_the_best_weights():
    batch = problems(1, (3, 5, 4))
    state = train_networks(*batch, GradientDescent(patience=10**6, rate=1e6, adaptive=False))
    assert state.stop.tolist() == [Stop.STUCK]
    assert relative_distance(state.best_weights, batch[0]) == 0
