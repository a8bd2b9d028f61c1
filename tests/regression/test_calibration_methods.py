import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import gamma, kv

from jaxspec.registry import METHODS
from jaxspec.regression import kernel, linear
from jaxspec.regression.methods import fit_method
from jaxspec.regression.readings import Examples, encode, estimate_gamma, group_duplicates
from jaxspec.regression.selection import select
from tests import photographs as simulated


@pytest.fixture(scope="module")
def examples():
    y = simulated.library()
    return Examples(simulated.linear_image(y), y, group_duplicates(y), simulated.BANDS)


@pytest.mark.parametrize("name", list(METHODS))
def test_every_method_predicts_unseen_colours(name, examples):
    held = examples.groups % 4 == 0
    predicted = fit_method(name, examples.rows(~held))(examples.x[held])
    guess = simulated.rmse(examples.y.mean(0), examples.y[held])
    assert simulated.rmse(predicted, examples.y[held]) < guess / 3


@pytest.mark.parametrize("fit", [linear.fit_pseudo_inverse, linear.fit_pca, linear.fit_wiener])
def test_linear_methods_recover_spectra_of_three_dimensions(fit, rng):
    y = rng.random((400, 3)) @ simulated.classic().values[12:15]
    x = simulated.linear_image(y)
    np.testing.assert_allclose(fit(Examples(x, y, np.arange(400)))(x), y, atol=0.01)


def test_a_root_polynomial_scales_with_exposure(examples):
    model = linear.fit_root_polynomial(examples)
    assert len(model.matrix) == {2: 6, 3: 13}[model.degree]
    np.testing.assert_allclose(model(0.3 * examples.x), 0.3 * model(examples.x), atol=1e-9)


def test_the_kernels_leave_one_out_equals_refitting_with_materns_formula(examples):
    part = examples.rows(np.arange(190, 214))
    trials = kernel._leave_one_out(part, kernel._unfitted(part))
    error, form, ridge = min(trials, key=lambda trial: trial[0])
    r = np.sqrt(5) * cdist(encode(part.x), encode(part.x)) / form.length + 1e-12
    gram, targets = 2**-1.5 / gamma(2.5) * r**2.5 * kv(2.5, r), np.sqrt(part.y)
    mean, predicted = targets.mean(0), []
    for rest in ~np.eye(24, dtype=bool):
        solved = np.linalg.solve(gram[rest][:, rest] + ridge * np.eye(23), targets[rest] - mean)
        predicted.append((mean + gram[~rest][0, rest] @ solved) ** 2)
    assert error == pytest.approx(np.mean((predicted - part.y) ** 2), rel=1e-3)


def test_the_shape_kernel_reaches_colours_brighter_than_it_saw(examples):
    dark = examples._replace(x=0.4 * examples.x, y=0.4 * examples.y)
    plain, shape = (
        simulated.rmse(fit_method(name, dark)(examples.x), examples.y)
        for name in ("kernel", "shape-kernel")
    )
    assert shape < 0.75 * plain


def test_duplicates_do_not_flatter_cross_validation(rng):
    y = simulated.classic().values
    errors = []
    for spectra in (y, np.tile(y, (4, 1)) + rng.normal(0, 0.001, (96, 16))):
        selection = select(
            Examples(
                simulated.linear_image(spectra), spectra, group_duplicates(spectra), simulated.BANDS
            ),
            "kernel",
        )
        errors.append(simulated.rmse(selection.held_out["kernel"], spectra))
    assert errors[1] == pytest.approx(errors[0], rel=0.15)


@pytest.mark.parametrize("encoding", [1, 1.8, 2.2])
def test_the_encoding_is_estimated(encoding, examples):
    assert estimate_gamma(examples.x ** (1 / encoding), examples.y) == pytest.approx(
        encoding, rel=0.06
    )
