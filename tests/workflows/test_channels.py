"""More channels than three, from training or calibrating to a cube."""

import logging

import numpy as np
import pytest
import tifffile

from jaxspec import api
from jaxspec.io.photographs import read_photograph
from tests import photographs as simulated
from tests.builders import WAVELENGTHS, write_table


def test_six_channels_recover_what_three_cannot(run, tmp_path):
    errors = {}
    for camera in ("nikon_5100", "nikon_5100+sigma_sdmerill"):
        settings = {"batch_size": 5000, "data.rgb.camera": camera, "network.degree": 2}
        api.train(api.load_config("configs/polynomial.py", settings), camera)
        errors[camera] = api.evaluate(camera).model.mean["rmse"]
    assert errors[camera] < 0.9 * errors["nikon_5100"]

    truth = np.linspace(0.2, 0.6, 31) * np.ones((12, 12, 1))
    np.save("cube.npy", truth)
    assert run("simulate", "cube.npy", "--camera", camera, "--out", "six.tif")[0] == 0
    assert np.abs(api.reconstruct("six.tif", camera).values - truth).mean() < 0.05
    with pytest.raises(api.InputError, match="has 6 channels, but the model takes 3"):
        api.reconstruct("six.tif", "nikon_5100", "native")


def test_an_nir_column_is_used_in_whatever_order(tmp_path, rng):
    readings = rng.uniform(0.1, 0.9, (60, 4))
    spectra = readings[:, [2, 2, 1, 1, 0, 0, 3]]
    columns = dict(zip(["R", "G", "B", "NIR"], readings.T, strict=True))
    table = write_table(tmp_path / "pairs.csv", spectra, columns, WAVELENGTHS)
    model = api.calibrate(table, tmp_path / "model", "pseudo-inverse").model
    assert model.info.channels == ("R", "G", "B", "NIR")
    (new := tmp_path / "new.csv").write_text("id,NIR,B,G,R\na,0.8,0.2,0.3,0.4\n")
    expected = [0.2, 0.2, 0.3, 0.3, 0.4, 0.4, 0.8]
    np.testing.assert_allclose(api.reconstruct_table(new, model).values[0], expected, atol=0.01)
    new.write_text("id,B,G,R\na,0.2,0.3,0.4\n")
    with pytest.raises(api.InputError, match="takes the channels R, G, B, NIR"):
        api.reconstruct_table(new, model)


@pytest.mark.parametrize("count", [1, 4, 6])
def test_a_photographed_chart_of_any_channels(count, tmp_path):
    camera = simulated.filter_camera(count)
    charts = {"chart": simulated.classic(), "second": simulated.other_chart()}
    for name, spectra in charts.items():
        simulated.save_spectra(tmp_path / f"{name}.csv", spectra)
        pixels = simulated.photograph(simulated.chart_scene(spectra), camera)
        options = {"photometric": "minisblack", "planarconfig": "contig"} if count > 1 else {}
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels.squeeze(), **options)
    chart, second = (api.Shot.of(tmp_path / f"{n}.tif", tmp_path / f"{n}.csv") for n in charts)
    api.calibrate(api.Plan([chart]), tmp_path / "model", "wiener")
    error = api.evaluate_calibration(tmp_path / "model", api.Plan([second])).scores.mean["rmse"]
    assert error < {1: 0.2, 4: 0.05, 6: 0.03}[count]
    cube = api.reconstruct(tmp_path / "second.tif", tmp_path / "model", scale=0.1)
    assert set(cube.layers) == {"uncertainty", "outside_gamut", "clipped"}


def test_channels_that_could_be_taken_for_something_else(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("jaxspec"), "propagate", True)
    (table := tmp_path / "a.csv").write_text(
        "id,R,G,B,850nm,400,550,700\na,1,2,3,0.4,0.1,0.2,0.3\n"
    )
    with pytest.raises(api.InputError, match="850 nm could be a channel or a band"):
        api.read_table(table)
    table.write_text("id,R,G,B,C,M,Y,name,400,550,700\na,1,2,3,4,5,6,b,0.1,0.2,0.3\n")
    api.read_table(table)
    assert "not read as channels: 'C', 'M', 'Y'" in caplog.text
    pixels = np.random.default_rng(0).integers(256, size=(6, 5, 4), dtype=np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=["assocalpha"])
    np.testing.assert_array_equal(
        read_photograph(tmp_path / "a.tif").with_channels(4).pixels, pixels
    )


def test_a_model_of_two_cameras_takes_the_table_that_simulate_writes_for_both(tmp_path):
    spectra = api.Spectra(simulated.library()[:40], simulated.BANDS, ("",) * 40)
    both = api.simulate(spectra, api.Simulation(camera="nikon_5100+sigma_sdmerill")).astype(float)
    readings = {"nikon": both[:, :3], "sigma": both[:, 3:]}
    model = api.calibrate(api.Pairs(spectra, readings), tmp_path, "wiener").model
    joined, named = (api.reconstruct_table(one, model).values for one in (both, readings))
    np.testing.assert_array_equal(joined, named)
