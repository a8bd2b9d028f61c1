import jax.numpy as jnp
import numpy as np

from jaxspec.regression.sparse_coding import improve_dictionary, pursue


def unit(values):
    return (values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.float32)


def test_pursuit_matches_the_textbook(rng):
    atoms, signals = unit(rng.normal(size=(40, 9))), unit(rng.normal(size=(20, 9)))
    results = pursue(jnp.asarray(signals), jnp.asarray(atoms), 4)
    for signal, chosen, weights in zip(signals, *results, strict=True):
        support, residual = [], signal
        for _ in range(4):
            support.append(np.argmax(np.abs(atoms @ residual)))
            expected = np.linalg.lstsq(atoms[support].T, signal)[0]
            residual = signal - expected @ atoms[support]
        assert chosen.tolist() == support
        np.testing.assert_allclose(weights, expected, atol=1e-5)


def test_an_exact_fit_and_black_need_no_further_atoms():
    signals = jnp.array([[0.0, 2, 0], [0, 0, 0]])
    chosen, weights = pursue(signals, jnp.eye(3), 3)
    np.testing.assert_array_equal((weights[..., None] * jnp.eye(3)[chosen]).sum(1), signals)


def test_k_svd_recovers_the_atoms_that_made_the_signals(rng):
    truth, atoms = unit(rng.normal(size=(12, 20))), np.zeros((16, 20), np.float32)
    for _ in range(25):
        codes = rng.normal(size=(600, 2, 1)) * truth[rng.integers(12, size=(600, 2))]
        atoms = improve_dictionary(unit(codes.sum(1)), atoms, 2)
    assert np.abs(truth @ atoms.T).max(1).min() > 0.99
