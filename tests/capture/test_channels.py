import json
from dataclasses import replace

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import Chart, ChartError, locate
from jaxspec.capture.flat_field import FlatField
from jaxspec.capture.frame import Frame, View
from jaxspec.capture.observations import observe, read_patches
from jaxspec.capture.plan import Shot
from jaxspec.capture.profiles import colour_space
from jaxspec.capture.registration import register
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph, read_photograph
from jaxspec.io.tables.reading import TableHints, read_table
from jaxspec.report.overlay import draw_overlay
from jaxspec.spectra.containers import RGB
from tests import photographs as simulated

CLASSIC = Chart.of("classic", simulated.classic(), None)


@pytest.fixture(scope="module")
def scene():
    return simulated.chart_scene(simulated.classic())


def shoot(scene, count, **options):
    return Photograph("a", simulated.photograph(scene, simulated.filter_camera(count), **options))


@pytest.mark.parametrize("count", [1, 2, 5, 24])
def test_a_chart_is_found_ordered_and_matched_by_its_greys(count, scene):
    photo = shoot(scene[::-1, ::-1], count)
    seen = locate(photo, CLASSIC, None)
    linear = simulated.linear_image(simulated.classic().values, simulated.filter_camera(count))
    np.testing.assert_allclose(seen.readings, (0.8 * linear) ** (1 / 2.2), atol=0.01)
    assert draw_overlay(photo, seen).startswith(b"\xff\xd8")
    with pytest.raises(ChartError):
        locate(
            photo,
            Chart.of("other", simulated.other_chart(), None),
            seen.outlines.mean(1)[[0, 5, 23, 18]],
        )

    saved = json.loads(json.dumps(Camera.of(photo, None).by_charts(photo, [seen], None).to_json()))
    camera, darker = Camera.from_json(saved), shoot(scene, count, exposure=0.4, gamma=1.8)
    again = locate(darker, CLASSIC, simulated.CORNERS)
    later = camera.by_charts(darker, [again], camera.readings(seen.readings)[:, :5])
    assert camera.channels == photo.channels
    expected = camera.readings(seen.readings)
    np.testing.assert_allclose(later.readings(again.readings), expected, atol=0.02)


def test_greys_that_are_not_grey_to_a_channel_are_not_used(scene):
    photo = shoot(scene, 5)
    seen = locate(photo, CLASSIC, simulated.CORNERS)
    readings = seen.readings.copy()
    readings[21, 4] = readings[18, 4]
    assert Camera.of(photo, None).by_charts(photo, [replace(seen, readings=readings)], None) is None


def test_a_camera_saved_without_channels_is_rgb_and_refuses_others():
    saved = Camera(255.0).to_json()
    del saved["channels"]
    camera = Camera.from_json(saved)
    assert camera.channels == RGB
    with pytest.raises(InputError, match="has 4 channels, but the calibration has 3"):
        camera.check(Photograph("a", np.zeros((2, 2, 4))))


def test_grey_profiles_are_compared():
    def space(gamma):
        profile = imagecodecs.cms_profile("gray", gamma=gamma)
        return colour_space(Photograph("a", np.zeros((1, 1, 1)), profile=profile))

    np.testing.assert_allclose(np.array(space(2.0)) ** 0.5, space(1.0), atol=0.01)


def test_a_charts_fourth_channel_is_taken_from_its_alpha(scene, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", shoot(scene, 4).pixels)
    reference = simulated.save_spectra(tmp_path / "a.csv", simulated.classic())
    shots = [Shot.of(tmp_path / "a.tif", reference, corners=simulated.CORNERS)]
    for counts, channels in ((None, (*RGB, "C4")), ({"camera": 3}, RGB)):
        seen = observe(shots, TableHints(), counts)
        pairs = read_patches(seen, {})[1].checked()
        assert pairs.channels == {"camera": channels}


@pytest.mark.parametrize("count", [1, 2, 4, 5, 9])
def test_a_frame_treats_each_channel_as_it_would_in_rgb(count, rng):
    pixels = rng.integers(0, 256, (60, 90, count), np.uint8)
    card = rng.integers(120, 200, pixels.shape, np.uint8)

    def values(channels, flat):
        photo = Photograph("", np.ascontiguousarray(pixels[..., channels]))
        field = FlatField.of(Photograph("", card[..., channels])) if flat else None
        frame = Frame([View(photo, np.eye(3), field)], photo, (5, 3, 70, 50), 0.7)
        strip = frame.strip(0, frame.size[0])
        return strip.values[strip.index]

    for flat in (False, True):
        each = np.dstack([values([channel] * 3, flat)[..., 0] for channel in range(count)])
        np.testing.assert_allclose(values(list(range(count)), flat), each, atol=0.01)


def test_a_grey_camera_is_registered_to_one_of_six_channels():
    shift = np.array([[1, 0, 7.0], [0, 1, -4], [0, 0, 1]])
    moved = cv2.warpPerspective(shoot(simulated.painting(), 1).pixels, shift, (800, 600))
    found = register(shoot(simulated.painting(), 6), Photograph("b", moved[..., None]))
    np.testing.assert_allclose(found.matrix, shift, atol=0.3)


def test_a_real_chart_is_found_by_one_channel(real_data):
    photo = read_photograph(real_data / "charts/d5600_classic.jpg")
    chart = Chart.of("", read_table(real_data / "charts/reference_classic.csv").spectra, None)
    green = locate(Photograph("", photo.pixels[..., [1]]), chart, None)
    np.testing.assert_allclose(
        green.readings, locate(photo, chart, None).readings[:, [1]], atol=0.01
    )
