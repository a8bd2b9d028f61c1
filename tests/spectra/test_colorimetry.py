import numpy as np
import pytest
from skimage.color import deltaE_ciede2000

from jaxspec.evaluation.samples import SampleScores
from jaxspec.spectra import colorimetry, metrics
from jaxspec.spectra.colour_tables import colour_science, illuminant
from jaxspec.spectra.containers import Spectra, wavelength_range


def checker(step):
    table = colour_science().MultiSpectralDistributions(
        colour_science().SDS_COLOURCHECKERS["BabelColor Average"]
    )
    spectra = Spectra(table.values.T, table.wavelengths, tuple(table.labels))
    return spectra.resample(wavelength_range(380, 730, step))


@pytest.mark.parametrize(
    ("light", "white"),
    [("A", [1.0985, 1, 0.3558]), ("D65", [0.9504, 1, 1.0888]), ("f2", [0.9919, 1, 0.6739])],
)
def test_the_cies_white_points(light, white):
    matrix = colorimetry.xyz_matrix(wavelength_range(400, 700, 10), illuminant(light))
    np.testing.assert_allclose(matrix.sum(0), white, atol=1e-3)


def test_the_classics_published_srgb():
    encoded = 255 * colorimetry.srgb_encode(colorimetry.daylight_srgb(checker(10)))
    np.testing.assert_allclose(
        encoded[[0, 13, 21]], [[115, 82, 68], [70, 148, 73], [122, 122, 121]], atol=3
    )


def test_ciede2000_matches_scikit_image():
    spectra = checker(10)
    tilted = Spectra(spectra.values * np.linspace(0.9, 1.1, 36), spectra.wavelengths, spectra.names)
    labs = (colorimetry.srgb_to_lab(colorimetry.daylight_srgb(one)) for one in (spectra, tilted))
    actual = SampleScores(spectra, tilted.values).items["ciede2000_d65"]
    np.testing.assert_allclose(actual, deltaE_ciede2000(*labs), atol=0.01)


def test_gfc():
    truth = np.array([[1.0, 0], [1, 1], [1, 1]])
    assert metrics.gfc(truth, np.array([[1.0, 1], [3, 3], [0, 0]])) == pytest.approx(
        [0.5**0.5, 1, 0]
    )
