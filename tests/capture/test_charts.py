import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from jaxspec.capture.charts import Chart, ChartError, locate
from jaxspec.capture.greys import find_known_chart
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph, read_photograph
from jaxspec.io.tables.reading import read_table
from jaxspec.spectra.containers import Spectra
from tests import photographs as simulated

CLASSIC = Chart.of("classic", simulated.classic(), None)


@pytest.fixture(scope="module")
def pixels():
    return simulated.photograph(simulated.chart_scene(simulated.classic()))


def expected_readings():
    return (0.8 * simulated.linear_image(simulated.classic().values)) ** (1 / 2.2)


def rotated(pixels, degrees):
    side = int(np.hypot(*pixels.shape[:2]))
    matrix = cv2.getRotationMatrix2D((pixels.shape[1] / 2, pixels.shape[0] / 2), degrees, 1)
    matrix[:, 2] += (side - np.array(pixels.shape[1::-1])) / 2
    return cv2.warpAffine(pixels, matrix, (side, side)), matrix


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 35, 90, 180])
def test_a_chart_is_found_any_way_round(pixels, degrees, mirrored):
    turned, _ = rotated(pixels[:, ::-1].copy() if mirrored else pixels, degrees)
    seen = locate(Photograph("", turned), CLASSIC, None)
    np.testing.assert_allclose(seen.readings, expected_readings(), atol=0.004)


@pytest.mark.parametrize("first_corner", range(4))
def test_any_corner_may_come_first_and_the_reference_may_run_down_columns(pixels, first_corner):
    order = np.arange(24).reshape(4, 6).T.ravel()
    chart = replace(CLASSIC, colours=CLASSIC.colours[order])
    seen = locate(Photograph("", pixels), chart, np.roll(simulated.CORNERS, first_corner, 0))
    np.testing.assert_allclose(seen.readings, expected_readings()[order], atol=0.004)


def test_any_grid_is_found_given_its_layout():
    spectra = Spectra(simulated.library()[220:255], simulated.BANDS, ("",) * 35)
    photo = Photograph("", simulated.photograph(simulated.chart_scene(spectra, (5, 7))))
    seen = locate(photo, Chart.of("mine", spectra, (5, 7)), None)
    np.testing.assert_allclose(seen.outlines.mean(1)[[0, 6, 34, 28]], simulated.CORNERS, atol=2)
    with pytest.raises(InputError, match="give --layout"):
        Chart.of("mine", spectra, None)


def test_dust_and_a_patchs_edge_do_not_count(pixels):
    dusty = pixels.copy()
    dusty[148:153] = 255
    seen = locate(Photograph("", dusty), CLASSIC, simulated.CORNERS + 15)
    np.testing.assert_allclose(seen.readings, expected_readings(), atol=0.004)


@pytest.mark.parametrize("corners", [None, simulated.CORNERS])
def test_another_charts_reference_is_refused(pixels, corners):
    with pytest.raises(ChartError, match="no one order"):
        locate(Photograph("", pixels), Chart.of("other", simulated.other_chart(), None), corners)


@pytest.mark.parametrize(
    ("corners", "message"),
    [(simulated.CORNERS[[0, 1, 3, 2]], "go round"), (2 * simulated.CORNERS, "outside")],
)
def test_impossible_corners(pixels, corners, message):
    with pytest.raises(InputError, match=message):
        locate(Photograph("", pixels), CLASSIC, corners)


def test_a_classic_is_known_without_a_reference_and_a_painting_is_not(pixels):
    assert find_known_chart(Photograph("", pixels), []).chart.name == "a ColorChecker Classic"
    assert find_known_chart(Photograph("", simulated.photograph(simulated.painting())), []) is None


@pytest.mark.parametrize(
    "name",
    ["d5600_classic.jpg", "d5600_sg.jpg", "z7ii_classic.jpg", "z7ii_sg.jpg", "passport.dng"],
)
def test_real_charts_are_found_turned_and_tinted(real_data, name):
    (labelled,) = json.loads((real_data / "charts/corners.json").read_bytes())[name]
    rows, columns = map(int, labelled["layout"].split("x"))
    photo = read_photograph(real_data / "charts" / name)
    factor = 2000 / photo.pixels.shape[1]
    small = cv2.resize(photo.pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    for degrees, tint in [(0, [1, 1, 1]), (115, [1, 0.8, 0.55]), (-20, [0.6, 0.8, 1])]:
        turned, matrix = rotated((small * tint).astype(small.dtype), degrees)
        seen = find_known_chart(replace(photo, pixels=turned), [])
        centres = seen.outlines.mean(1)
        assert len(centres) == rows * columns
        for corner in factor * np.array(labelled["corners"]) @ matrix[:, :2].T + matrix[:, 2]:
            assert np.linalg.norm(centres - corner, axis=1).min() < 8


@pytest.mark.parametrize("name", ["spyder", "passport_video", "sg"])
def test_real_lookalikes_are_not_taken_for_a_classic(real_data, name):
    photo = read_photograph(real_data / f"charts/d5600_{name}.jpg")
    reference = read_table(real_data / "charts/reference_classic.csv").spectra
    with pytest.raises(ChartError):
        locate(photo, Chart.of("classic", reference, None), None)
    assert name == "sg" or find_known_chart(photo, []) is None
