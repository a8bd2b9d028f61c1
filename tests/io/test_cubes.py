import json

import cv2
import h5py
import numpy as np
import pytest
import scipy.io
from PIL import Image

from jaxspec.errors import InputError
from jaxspec.io.cubes import cube_shape, read_cube
from jaxspec.io.images import read_colour
from jaxspec.spectra.containers import wavelength_range

ASSUMED = wavelength_range(400, 620, 20)
STATED = ASSUMED + 5
COUNTS = np.random.default_rng(0).integers(0, 65536, (5, 8, 12), np.uint16)
VALUES = COUNTS / 65535


def as_npy(folder):
    np.save(folder / "a.npy", VALUES)
    (folder / "a.json").write_text(json.dumps({"wavelengths": STATED.tolist()}))
    return folder / "a.npy"


def as_mat5(folder):
    scipy.io.savemat(folder / "a.mat", {"x": VALUES, "rgb": VALUES[..., :3], "bands": STATED})
    return folder / "a.mat"


def as_mat73(folder):
    with h5py.File(folder / "a.mat", "w", userblock_size=512) as file:
        file["cube"], file["bands"] = VALUES.T, STATED[:, None]
    return folder / "a.mat"


def as_band_images(folder, names=STATED):
    for band, name in enumerate(names):
        Image.fromarray(COUNTS[..., band]).save(folder / f"a_{name:g}.png")
    return folder


@pytest.mark.parametrize("write", [as_npy, as_mat5, as_mat73, as_band_images])
def test_every_format_gives_the_same_cube(write, tmp_path):
    path = write(tmp_path)
    cube = read_cube(path, ASSUMED)
    assert cube_shape(path) == (5, 8, 12)
    np.testing.assert_allclose(cube.values, VALUES, atol=1e-7)
    np.testing.assert_array_equal(cube.wavelengths, STATED)


@pytest.mark.parametrize("write", [as_npy, as_mat5, as_mat73, as_band_images])
def test_a_file_cut_short_is_named(write, tmp_path):
    path = write(tmp_path)
    victim = next(path.iterdir()) if path.is_dir() else path
    victim.write_bytes(victim.read_bytes()[: victim.stat().st_size // 2])
    with pytest.raises(InputError, match=victim.name):
        read_cube(path, ASSUMED)


def test_counted_bands_are_in_numerical_order_and_all_there(tmp_path):
    cube = read_cube(as_band_images(tmp_path, range(1, 13)), ASSUMED)
    np.testing.assert_allclose(cube.values, VALUES, atol=1e-7)
    np.testing.assert_array_equal(cube.wavelengths, ASSUMED)
    (tmp_path / "a_7.png").unlink()
    with pytest.raises(InputError, match="band 7"):
        read_cube(tmp_path, ASSUMED)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (VALUES * 4095, "data.white"),
        (COUNTS.astype(np.int32), "data.white"),
        (VALUES * np.nan, "NaN"),
        (COUNTS >> 4, "fewer bits"),
        (VALUES.T, "bands seem to come first"),
        (VALUES[..., 1:], "data.wavelengths"),
        (np.array([{}]), "not a .npy array of numbers"),
    ],
)
def test_doubtful_values_are_refused(values, message, tmp_path):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(InputError, match=message):
        read_cube(tmp_path / "a.npy", ASSUMED)


def test_caves_rgba_scene(real_data):
    cube = read_cube(
        real_data / "files/watercolors_ms/watercolors_ms", wavelength_range(400, 700, 10)
    )
    assert cube.values.shape == (40, 48, 31)
    assert cube.values[20, 30, 15] == pytest.approx(1 / 255)


def test_pictures_keep_16_bits_and_their_channel_order(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), COUNTS[..., [2, 1, 0, 3]])
    np.testing.assert_array_equal(read_colour(tmp_path / "a.png"), COUNTS[..., :3])


def test_pictures_are_turned_as_exif_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 5), "red").save(tmp_path / "a.jpg", exif=exif)
    assert read_colour(tmp_path / "a.jpg").shape == (8, 5, 3)


def test_a_grey_picture_is_refused(tmp_path):
    Image.new("L", (8, 5)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="grey"):
        read_colour(tmp_path / "a.png")
