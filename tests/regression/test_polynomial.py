import jax
import numpy as np
import pytest

from jaxspec.regression.polynomial import feasible_degrees, fit_polynomial, term_count


def test_recovers_a_quintic_from_bytes(rng):
    def quintic(x):
        r, g, b = x.T / 255
        return np.stack([r**5 - 2 * r * g**2 * b + 0.3, g * b**4 - r], -1)

    x, unseen = rng.uniform(0, 255, (2, 200, 3))
    np.testing.assert_allclose(
        fit_polynomial(x, quintic(x), 5)(unseen), quintic(unseen), atol=1e-10
    )
    assert not jax.config.jax_enable_x64


def test_weights_match_numpy(rng):
    x, y, weights = rng.random((30, 1)), rng.random((30, 2)), rng.random((30, 2))
    fitted = fit_polynomial(x, y, 2, weights)(x)
    for band in range(2):
        expected = np.polynomial.Polynomial.fit(x[:, 0], y[:, band], 2, w=weights[:, band])
        np.testing.assert_allclose(fitted[:, band], expected(x[:, 0]))


def test_a_constant_reading_does_no_harm(rng):
    x = np.column_stack([rng.random(20), np.full(20, 7.0)])
    np.testing.assert_allclose(fit_polynomial(x, 2 * x[:, :1], 2)(x), 2 * x[:, :1])


@pytest.mark.parametrize(
    ("inputs", "highest"), [(3, [15, 12, 9, 8, 7]), (6, [5, 4, 4, 3, 3]), (9, [4, 3, 3, 2, 2])]
)
def test_highest_degrees_of_the_paper(inputs, highest):
    assert [feasible_degrees(inputs, n)[-1] for n in (820, 455, 273, 182, 136)] == highest


def test_coefficient_counts_of_table_3():
    assert [36 * term_count(inputs, 4) for inputs in (3, 6, 9)] == [1260, 7560, 25_740]
