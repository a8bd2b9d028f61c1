import numpy as np
import pytest

from jaxspec import api
from jaxspec.models import tiling


class AddsItsMean(api.Model):
    """Like pooling, it depends on all that it is shown."""

    info = api.ModelInfo(np.arange(3.0), spatial=True)

    def __init__(self, weight):
        self.weight = weight

    def apply(self, inputs):
        return api.Prediction(inputs + self.weight * inputs.mean())


def tiled(model, image):
    return model.predict(image, tile=32).spectra


def test_an_image_goes_through_whole_unless_it_is_too_large(rng, monkeypatch):
    image = rng.random((600, 40, 3), np.float32) * np.linspace(0, 1, 600)[:, None, None]
    whole = image + image.mean()
    np.testing.assert_allclose(AddsItsMean(1).predict(image).spectra, whole, atol=1e-6)
    monkeypatch.setattr(tiling, "MAX_PIXELS", 600 * 40 - 1)
    spectra = AddsItsMean(1).predict(image).spectra
    np.testing.assert_array_equal(spectra, AddsItsMean(1).predict(image, tile=512).spectra)
    assert np.abs(spectra - whole).max() > 0.01


@pytest.mark.parametrize("size", [(5, 7), (32, 33), (57, 20), (100, 131)])
def test_tiles_cover_each_pixel_once(size, rng):
    image = rng.random((*size, 3), np.float32)
    np.testing.assert_allclose(tiled(AddsItsMean(0), image), image, atol=1e-6)


def test_tiles_that_disagree_leave_no_seam():
    image = np.indices((80, 80, 3), np.float32)[:2].sum(0) / 160
    offsets = 160 * (tiled(AddsItsMean(1), image) - image)
    # Neighbouring tiles differ by 24, which a cut would show as one step.
    assert np.ptp(offsets) > 90
    assert max(np.abs(np.diff(offsets, axis=axis)).max() for axis in (0, 1)) < 24 / 2.4
