import cv2
import imagecodecs
import numpy as np
import pytest

from jaxspec.capture.frame import Frame, View
from jaxspec.capture.preview import transform
from jaxspec.capture.profiles import linear_srgb
from jaxspec.capture.registration import register
from jaxspec.capture.tones import fit_tones
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.spectra.colour_tables import colour_science
from tests import photographs as simulated


def whole(frame):
    strips = [frame.strip(top, min(top + 7, frame.size[0])) for top in range(0, frame.size[0], 7)]
    return np.concatenate([strip.values[strip.index] for strip in strips])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_strips_crops_and_scales_give_the_stored_values(dtype, rng):
    top = np.iinfo(dtype).max
    photo = Photograph("", rng.integers(0, top + 1, (24, 36, 3), dtype))
    views, values = [View(photo, np.eye(3))], photo.pixels / top
    np.testing.assert_allclose(whole(Frame(views, photo, None, 1)), values, atol=1e-7)
    cropped = whole(Frame(views, photo, (5, 3, 20, 11), 1))
    np.testing.assert_allclose(cropped, values[3:14, 5:25], atol=1e-7)
    means = values[4:20, 8:].reshape(4, 4, 7, 4, 3).mean((1, 3))
    np.testing.assert_allclose(
        whole(Frame(views, photo, (8, 4, 28, 16), 0.25)), means, atol=0.51 / top
    )
    with pytest.raises(InputError, match="36x24"):
        Frame(views, photo, (20, 0, 17, 5), 1)


def test_two_cameras_are_registered_to_a_fraction_of_a_pixel():
    truth = np.array([[0.9, 0.12, 30], [-0.1, 0.93, 20], [2e-5, 4e-5, 1]])
    first = Photograph("a", simulated.photograph(simulated.painting()))
    other = simulated.photograph(simulated.painting(), "sigma_sdmerill", 0.6)
    other = Photograph("b", cv2.warpPerspective(other, truth, (700, 560)))
    (matrix, error), points = register(first, other), simulated.CORNERS
    assert 0.05 < error < 1
    assert np.abs(transform(matrix, points) - transform(truth, points)).max() < 0.3
    unseen = (
        Frame([View(first, np.eye(3)), View(other, matrix)], first, None, 1).strip(0, 600).unseen
    )
    assert [unseen[300, 400], unseen[0, 799]] == [False, True]
    with pytest.raises(InputError, match="cannot be aligned"):
        register(
            first, Photograph("c", simulated.photograph(simulated.chart_scene(simulated.classic())))
        )


@pytest.mark.parametrize("gamma", [1, 2.2])
def test_greys_undo_a_tone_curve(gamma):
    def camera(levels):
        return (levels * [0.9, 0.7, 0.4]) ** (1 / gamma)

    greys = np.outer([0.03, 0.1, 0.2, 0.4, 0.8], np.ones(3))
    others = np.outer([0, 0.01, 0.15, 0.6, 1], np.ones(3))
    np.testing.assert_allclose(
        fit_tones(camera(greys), greys).linearize(camera(others)), others, atol=1e-3
    )
    assert fit_tones(camera(greys[:2]), greys[:2]) is None


@pytest.mark.parametrize(("name", "space"), [(None, "sRGB"), ("adobergb", "Adobe RGB (1998)")])
def test_profiles_match_colour_science(name, space, rng):
    values = np.vstack([np.eye(3), rng.random((50, 3))])
    photo = Photograph("", np.zeros((1, 1, 3)), profile=name and imagecodecs.cms_profile(name))
    expected = colour_science().RGB_to_RGB(values, space, "sRGB", apply_cctf_decoding=True)
    np.testing.assert_allclose(linear_srgb(values, photo), expected, atol=2e-3)
