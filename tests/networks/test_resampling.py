from functools import partial

import jax
import numpy as np
import pytest
from flax import nnx

from jaxspec.networks import resampling
from jaxspec.networks.resampling import StridedConv, TransposedConv
from tests.networks.comparing import apply, assert_close, weights_of
from tests.references import resampling as reference

FUNCTIONS = {
    "pixel_shuffle": partial(reference.shuffle, factor=2),
    "pixel_unshuffle": partial(reference.unshuffle, factor=2),
    "bilinear_halve": partial(reference.bilinear, scale=0.5),
    "bilinear_double": partial(reference.bilinear, scale=2),
    "blur_pool": reference.blur_pool,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_matches_its_description(name, rng):
    images = rng.random((2, 2, 6, 8), np.float32)
    expected = np.array([FUNCTIONS[name](image) for image in images])
    assert_close(jax.jit(getattr(resampling, name))(images), expected, 1e-6)


@pytest.mark.parametrize(
    ("build", "described"),
    [
        (StridedConv, reference.strided),
        (partial(TransposedConv, size=2), reference.transposed),
        (partial(TransposedConv, size=3, bias=False), reference.transposed),
    ],
)
def test_a_convolution_matches_its_description(build, described, rng):
    layer = build(3, 5, rngs=nnx.Rngs(0))
    images = rng.random((2, 4, 6, 3), np.float32)
    expected = np.array([described(weights_of(layer), image) for image in images])
    assert_close(apply(layer, images), expected, 1e-6)


def test_a_transposed_convolution_of_another_size_is_refused():
    with pytest.raises(ValueError, match="2 or 3, not 4"):
        TransposedConv(3, 5, 4, rngs=nnx.Rngs(0))


@pytest.mark.parametrize("size", [(1, 3), (8, 11)])
def test_mirroring_is_numpys_and_cropping_undoes_it_even_at_a_symbolic_size(size, rng):
    @jax.jit
    def there_and_back(images):
        mirrored = resampling.mirror_to_multiple(images, 8)
        return mirrored, resampling.crop_like(mirrored, images)

    free = jax.ShapeDtypeStruct(jax.export.symbolic_shape("1, height, width, 2"), np.float32)
    images = rng.random((1, *size, 2), np.float32)
    for function in (there_and_back, jax.export.export(there_and_back)(free).call):
        mirrored, cropped = function(images)
        np.testing.assert_array_equal(mirrored[0], reference.mirror(images[0], 8))
        np.testing.assert_array_equal(cropped, images)
