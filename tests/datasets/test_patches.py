import numpy as np
import pytest

from jaxspec.datasets.patches import PatchSampler
from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError
from jaxspec.spectra.containers import Cube
from jaxspec.spectra.recipes import SIMULATED


def numbered_scene(height, width):
    """Every pixel holds its own index, in the image and in the cube."""
    values = np.arange(height * width, dtype=np.float32).reshape(height, width, 1).repeat(3, 2)
    cube = Cube(values, np.array([400.0, 500.0, 600.0]))
    size = height, width
    return Scene("numbers", cube.wavelengths, size, SIMULATED, "", "", lambda: (values, cube))


@pytest.mark.parametrize(("flips", "distinct"), [(False, 6), (True, 48)])
def test_every_crop_is_drawn_with_image_and_cube_aligned(flips, distinct):
    images, cubes = PatchSampler([numbered_scene(4, 5)], 600, 3, 0, flips).batch(0)
    np.testing.assert_array_equal(images, cubes)
    assert len(np.unique(images, axis=0)) == distinct


def test_a_batch_depends_on_seed_and_step_alone():
    used, fresh, other = (PatchSampler([numbered_scene(30, 30)], 4, 3, s, True) for s in (0, 0, 1))
    earlier = used.batch(6)[0]
    np.testing.assert_array_equal(used.batch(7)[0], fresh.batch(7)[0])
    assert not np.array_equal(used.batch(7)[0], earlier)
    assert not np.array_equal(used.batch(7)[0], other.batch(7)[0])


def test_an_epoch_is_the_crops_at_a_stride_of_32():
    expected = len(range(0, 482 - 63, 32)) * len(range(0, 512 - 63, 32))
    assert PatchSampler([numbered_scene(482, 512)], 1, 64, 0, False).patches_per_epoch() == expected


def test_a_scene_smaller_than_a_patch_is_named():
    with pytest.raises(InputError, match=r"numbers.*patch_size"):
        PatchSampler([numbered_scene(4, 50)], 1, 8, 0, False)
