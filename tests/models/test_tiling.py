import numpy as np
import pytest

from jaxspec.models.interface import Model
from jaxspec.models.tiling import predict_in_tiles
from jaxspec.spectra.containers import Cube


class AddsItsMean(Model):
    """Like pooling, it depends on all that it is shown."""

    def __init__(self, weight):
        self.weight = weight

    def predict(self, image):
        return Cube(image + self.weight * image.mean(), np.arange(3.0))


def tiled(model, image):
    strips = predict_in_tiles(model, lambda top, bottom: image[top:bottom], image.shape[:2], 32)
    return np.concatenate(list(strips))


@pytest.mark.parametrize("size", [(5, 7), (32, 33), (57, 20), (100, 131)])
def test_tiles_cover_each_pixel_once(size, rng):
    image = rng.random((*size, 3), np.float32)
    np.testing.assert_allclose(tiled(AddsItsMean(0), image), image, atol=1e-6)


def test_tiles_that_disagree_leave_no_seam():
    image = np.indices((80, 80, 3), np.float32)[:2].sum(0)
    offsets = tiled(AddsItsMean(1), image) - image
    # Neighbouring tiles differ by 24, which a cut would show as one step.
    assert np.ptp(offsets) > 90
    assert max(np.abs(np.diff(offsets, axis=axis)).max() for axis in (0, 1)) < 24 / 2.4
