import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import spectral
from PIL import Image

from tests.builders import smooth_spectra, write_table


@pytest.mark.parametrize(
    ("pattern", "flags", "count", "bands", "at_550"),
    [
        ("Pro1000*", "", 522, 36, 0.0032),
        ("X-Rite*", "", 10, 36, 0.0072),
        ("CC_Avg30*", "", 24, 36, 0.08429),
        ("CC_Avg20*", "", 24, 36, 0.084),
        ("cc24_ref.cie", "", 24, 71, 0.08429),
        ("Spectral*", "--condition included", 24, 31, 0.0884),
        ("BC_17*", "--condition M0", 905, 36, 0.063253),
        ("PAR_*", "", 12, 31, 0.0456908),
        ("Gepe*", "", 1, 106, 31.6212),
        ("INDIGO*", "", 1, 401, 0.009458),
    ],
)
def test_real_tables(run, real_data, pattern, flags, count, bands, at_550):
    [path] = (real_data / "files").glob(pattern)
    assert run("convert", path, "a.csv", *flags.split())[0] == 0
    table = pd.read_csv("a.csv", index_col="id")
    assert (table.shape, table.index.is_unique) == ((count, bands), True)
    assert table["550"].iloc[0] == pytest.approx(at_550, rel=1e-4)
    if flags:
        assert "--condition" in run("convert", path, "b.csv")[2]


@pytest.mark.parametrize("name", ["A70.ti3", "ColorChecker.cie"])
def test_real_files_without_spectra(run, real_data, name):
    assert "holds no spectra" in run("convert", real_data / "files" / name, "a.csv")[2]


@pytest.mark.parametrize(
    ("name", "shape", "pixel", "nm", "value"),
    [
        ("corn-kernel-hyperspectral.hdr", (31, 43, 580), (0, 0), 549.908, 121),
        ("toy.hdr", (167, 150, 4), (0, 0), 549.73, 2794),
        ("watercolors_ms", (40, 48, 31), (20, 30), 550, 1 / 255),
    ],
)
def test_real_cubes(run, real_data, name, shape, pixel, nm, value):
    assert run("convert", real_data / "files" / name, "a.npy")[0] == 0
    cube, bands = np.load("a.npy"), json.loads(Path("a.json").read_text())["wavelengths"]
    assert (cube.shape, cube[pixel][bands.index(nm)]) == (shape, pytest.approx(value))


def test_a_reconstruction_keeps_its_layers_under_any_name(run):
    Image.new("RGB", (6, 4), "white").save("photo.png")
    run("reconstruct", "photo.png", "--out", "a.npy")
    notes = Path("a.json").read_bytes()
    assert run("convert", "a.npy", "a.hdr")[0] == 0
    np.testing.assert_array_equal(spectral.open_image("a.hdr").open_memmap(), np.load("a.npy"))
    assert Path("a.json").read_bytes() == notes
    assert run("convert", "a.img", "b.npz", "--resample", "385,705,80")[0] == 0
    expected = (np.load("a.npy")[..., 0:33:8] + np.load("a.npy")[..., 1:34:8]) / 2
    np.testing.assert_allclose(np.load("b.npz")["cube"], expected, rtol=1e-6)
    assert np.all(Image.open("b.clipped.tif"))
    assert "uncalibrated" in Path("b.json").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.csv a.csv --overwrite", "input itself"),
        ("a.npy a.npy --overwrite", "input itself"),
        ("a.csv kept.csv", "--overwrite"),
        ("a.csv b.hdr", "a table is written as"),
        ("a.npy b.csv", "a cube is written as"),
        ("a.npy b.hdr", "--wavelengths"),
        ("a.csv b.csv --resample 400,700,10", "not extrapolated"),
        ("a.npy b.hdr --wavelengths 400,700,100 --resample 380,700,10", "not extrapolated"),
        ("a.csv b.csv --resample 420,680,1e-9", "over 10,000 bands"),
        ("a.csv b.cxf", "--resample"),
    ],
)
def test_a_refusal_changes_nothing(run, line, message, tmp_path, rng):
    write_table(tmp_path / "a.csv", smooth_spectra(rng, (3,)))
    np.save("a.npy", rng.random((2, 3, 4)))
    Path("kept.csv").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run("convert", *line.split())[2]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
