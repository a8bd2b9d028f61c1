import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from jaxspec.io.cubes.reading import StoredCube
from jaxspec.report import viewer
from jaxspec.spectra.containers import Pairs
from jaxspec.workflows.calibrate import calibrate
from jaxspec.workflows.reconstruct import Reconstruction
from jaxspec.workflows.visualize import render, view
from tests import photographs as simulated

MARKUP = "</script><img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        page, errors = (
            playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page(),
            [],
        )
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda sent: sent.url.startswith("http") and errors.append(sent.url))
        yield page
    assert not errors


def canvas(page):
    read = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
    return np.reshape(page.eval_on_selector("#image", read), (4, 6, 4))[..., :3]


def test_the_viewer(page, tmp_path):
    values = simulated.classic().values.reshape(4, 6, -1)
    layers = {"uncertainty": np.full((4, 6), 0.05), "clipped": values[..., 8] > 0.8}
    cube = Reconstruction(values, simulated.BANDS, layers, {"label": MARKUP})
    view(cube, tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_selector("body[data-ready]")
    assert MARKUP in page.inner_text("body")
    np.testing.assert_allclose(canvas(page), render(cube), atol=1)
    page.select_option("#light", "F2")
    np.testing.assert_allclose(canvas(page), render(cube, "F2"), atol=1)
    page.fill("#band", "10")
    np.testing.assert_allclose(canvas(page)[..., 0], render(cube, wavelength=600), atol=1)
    page.check("#clipped")
    assert np.argwhere((canvas(page) == [255, 0, 255]).all(2)).tolist() == [[3, 0]]

    box = page.locator("#image").bounding_box()

    def move(column, row):
        page.mouse.move(
            box["x"] + (column + 0.5) * box["width"] / 6, box["y"] + (row + 0.5) * box["height"] / 4
        )

    move(2, 1)
    assert f"{values[1, 2, 10]:.3f} ± 0.050 at 600 nm" in page.inner_text("#readout")
    assert page.locator("#plot polygon").count() == 1
    page.mouse.down()
    move(4, 2)
    page.mouse.up()
    with page.expect_download() as download:
        page.click("#download")
    (row,) = csv.DictReader(download.value.path().read_text().splitlines())
    assert [row[key] for key in ("x", "y", "width", "height")] == ["2", "1", "3", "2"]
    assert float(row["500"]) == pytest.approx(values[1:3, 2:5, 5].mean(), abs=1e-4)


@pytest.mark.parametrize("shape", [(1301, 1400, 31), (200, 300, 580)])
def test_the_page_of_a_large_cube_stays_under_30_mb(shape):
    values, wavelengths = np.broadcast_to(np.float32(0.5), shape), np.linspace(400, 700, shape[2])
    page = viewer.build_page(StoredCube("a", values, wavelengths, 1.0), {})
    assert 10e6 < len(page.encode()) < 30e6


def test_names_stay_text_in_the_report(page, tmp_path):
    spectra = replace(simulated.classic(), names=(MARKUP,) * 24)
    calibrate(Pairs(spectra, {"a": simulated.linear_image(spectra.values)}), tmp_path / "m", "pca")
    page.goto((tmp_path / "m/report.html").as_uri())
    assert page.locator("img").count() == 0
    assert page.locator("figcaption b").all_inner_texts() == [MARKUP] * (8 + 24)
