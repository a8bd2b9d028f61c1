import jax
import numpy as np
import pytest

from jaxspec.spectra.colorimetry import xyz_matrix
from jaxspec.spectra.colour_difference import ciede2000, cielab
from jaxspec.spectra.colour_tables import colour_science, illuminant
from jaxspec.spectra.containers import wavelength_range

# Table 1 of Sharma, Wu and Dalal (2005): two CIELAB colours, and their difference.
SHARMA = np.array(
    [
        [50, 2.6772, -79.7751, 50, 0, -82.7485, 2.0425],
        [50, 3.1571, -77.2803, 50, 0, -82.7485, 2.8615],
        [50, 2.8361, -74.0200, 50, 0, -82.7485, 3.4412],
        [50, -1.3802, -84.2814, 50, 0, -82.7485, 1.0000],
        [50, -1.1848, -84.8006, 50, 0, -82.7485, 1.0000],
        [50, -0.9009, -85.5211, 50, 0, -82.7485, 1.0000],
        [50, 0, 0, 50, -1, 2, 2.3669],
        [50, -1, 2, 50, 0, 0, 2.3669],
        [50, 2.49, -0.001, 50, -2.49, 0.0009, 7.1792],
        [50, 2.49, -0.001, 50, -2.49, 0.0010, 7.1792],
        [50, 2.49, -0.001, 50, -2.49, 0.0011, 7.2195],
        [50, 2.49, -0.001, 50, -2.49, 0.0012, 7.2195],
        [50, -0.001, 2.49, 50, 0.0009, -2.49, 4.8045],
        [50, -0.001, 2.49, 50, 0.0010, -2.49, 4.8045],
        [50, -0.001, 2.49, 50, 0.0011, -2.49, 4.7461],
        [50, 2.5, 0, 50, 0, -2.5, 4.3065],
        [50, 2.5, 0, 73, 25, -18, 27.1492],
        [50, 2.5, 0, 61, -5, 29, 22.8977],
        [50, 2.5, 0, 56, -27, -3, 31.9030],
        [50, 2.5, 0, 58, 24, 15, 19.4535],
        [50, 2.5, 0, 50, 3.1736, 0.5854, 1.0000],
        [50, 2.5, 0, 50, 3.2972, 0, 1.0000],
        [50, 2.5, 0, 50, 1.8634, 0.5757, 1.0000],
        [50, 2.5, 0, 50, 3.2592, 0.3350, 1.0000],
        [60.2574, -34.0099, 36.2677, 60.4626, -34.1751, 39.4387, 1.2644],
        [63.0109, -31.0961, -5.8663, 62.8187, -29.7946, -4.0864, 1.2630],
        [61.2901, 3.7196, -5.3901, 61.4292, 2.2480, -4.9620, 1.8731],
        [35.0831, -44.1164, 3.7933, 35.0232, -40.0716, 1.5901, 1.8645],
        [22.7233, 20.0904, -46.6940, 23.0331, 14.9730, -42.5619, 2.0373],
        [36.4612, 47.8580, 18.3852, 36.2715, 50.5065, 21.2231, 1.4146],
        [90.8027, -2.0831, 1.4410, 91.1528, -1.6435, 0.0447, 1.4441],
        [90.9257, -0.5406, -0.9208, 88.6381, -0.8985, -0.7239, 1.5381],
        [6.7747, -0.2908, -2.4247, 5.8714, -0.0985, -2.2286, 0.6377],
        [2.0776, 0.0795, -1.1350, 0.9033, -0.0636, -0.5514, 0.9082],
    ]
)


@pytest.fixture(params=[lambda function: function, jax.jit], ids=["NumPy", "JAX"])
def library(request):
    with jax.enable_x64():
        yield request.param


def test_sharmas_pairs_either_way_round(library):
    first, second, expected = SHARMA[:, :3], SHARMA[:, 3:6], SHARMA[:, 6]
    np.testing.assert_allclose(library(ciede2000)(first, second), expected, atol=5e-5)
    np.testing.assert_allclose(library(ciede2000)(second, first), expected, atol=5e-5)


def test_a_batch_of_models_matches_colour_science(library, rng):
    colour, matrix = colour_science(), xyz_matrix(wavelength_range(400, 700, 75), illuminant("A"))
    truth, predictions = rng.random((1, 500, 5)) ** 3, rng.uniform(-0.3, 1, (4, 500, 5))
    white = colour.XYZ_to_xy(matrix.sum(0))
    labs = [colour.XYZ_to_Lab(spectra @ matrix, white) for spectra in (truth, predictions)]
    np.testing.assert_allclose(library(cielab)(predictions, matrix), labs[1], atol=1e-9)
    expected = colour.difference.delta_E_CIE2000(*labs)
    np.testing.assert_allclose(library(ciede2000)(*labs), expected, rtol=1e-9)
