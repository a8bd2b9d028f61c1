import h5py
import numpy as np
import pytest
import spectral
import tifffile

from jaxspec.errors import InputError
from jaxspec.io.cubes import writing
from jaxspec.io.cubes.reading import Hints, open_cube

BANDS = np.array([400, 450.5, 500, 600, 700])
VALUES = np.random.default_rng(0).random((21, 8, 5), np.float32)
MASK = VALUES[..., 0] > 0.5


def write(path, layers=("clipped",), fail=False):
    with writing.write_cube(writing.Target(path, (21, 8), BANDS, layers), {"label": "x"}) as add:
        for rows in (np.s_[:17], np.s_[17:]):
            add(VALUES[rows], {"clipped": MASK[rows]})
            if fail:
                raise KeyboardInterrupt
    return path


def with_spy(path):
    image = spectral.open_image(str(path))
    return np.array(image.open_memmap()), image.bands.centers


def with_tifffile(path):
    with tifffile.TiffFile(path) as file:
        return file.asarray(), file.shaped_metadata[0]["wavelengths"]


def with_h5py(path):
    with h5py.File(path) as file:
        return file["cube"][()].T, file["wavelengths"][()].ravel()


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        ("hdr", with_spy),
        ("tif", with_tifffile),
        ("mat", with_h5py),
        ("npz", lambda p: (np.load(p)["cube"], np.load(p)["wavelengths"])),
        ("npy", lambda p: (np.load(p), BANDS)),
    ],
)
def test_others_and_we_read_what_we_write(suffix, read, tmp_path):
    path = write(tmp_path / f"a.{suffix}")
    ours = open_cube(path, Hints())
    for values, wavelengths in (read(path), (ours.values, ours.wavelengths)):
        np.testing.assert_array_equal(values, VALUES)
        np.testing.assert_array_equal(wavelengths, BANDS)
    np.testing.assert_array_equal(ours.layers["clipped"], 255 * MASK)


@pytest.mark.parametrize("suffix", ["hdr", "tif", "mat", "npy", "npz"])
def test_an_interrupted_write_changes_nothing(suffix, tmp_path):
    path = write(tmp_path / f"a.{suffix}")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(KeyboardInterrupt):
        write(path, fail=True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_replaced_cube_keeps_no_old_layer(tmp_path):
    write(tmp_path / "a.npy")
    assert not open_cube(write(tmp_path / "a.npy", layers=()), Hints()).layers


def test_another_files_name_is_never_taken(tmp_path):
    (tmp_path / "a.img").touch()
    with pytest.raises(InputError, match="belongs to something else"):
        writing.check_target(tmp_path / "a.hdr", overwrite=True)


def test_a_cube_too_large_for_the_disk(tmp_path):
    with pytest.raises(InputError, match="make room"):
        writing.Target(tmp_path / "new/a.hdr", (10**8, 10**8), BANDS, ()).check_room()
