import h5py
import numpy as np
import pytest
import scipy.io
import spectral
import tifffile

from jaxspec.errors import InputError
from jaxspec.io import cube_sets
from jaxspec.io.lamps import load_light

BANDS = np.array([400, 450.5, 500, 600, 700])
VALUES = np.random.default_rng(0).random((21, 8, 5), np.float32)
MASK = VALUES[..., 0] > 0.5


def write(path, layers=("clipped",), fail=False):
    with cube_sets.write_cube_set(
        cube_sets.Target(path, (21, 8), BANDS, layers), {"label": "x"}
    ) as add:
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
    assert scipy.io.matlab.matfile_version(path) == (2, 0)
    with h5py.File(path) as file:
        return file["cube"][()].T, file["wavelengths"][()].ravel()


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        ("hdr", with_spy),
        ("tif", with_tifffile),
        ("mat", with_h5py),
        ("npy", lambda p: (np.load(p), BANDS)),
    ],
)
def test_others_and_we_read_what_we_write(suffix, read, tmp_path):
    path = write(tmp_path / f"a.{suffix}")
    ours = cube_sets.open_cube_set(path)
    for values, wavelengths in (read(path), (ours.values, ours.wavelengths)):
        np.testing.assert_array_equal(values, VALUES)
        np.testing.assert_array_equal(wavelengths, BANDS)
    np.testing.assert_array_equal(ours.layers["clipped"], 255 * MASK)


@pytest.mark.parametrize("suffix", ["hdr", "tif", "mat", "npy"])
def test_an_interrupted_write_changes_nothing(suffix, tmp_path):
    path = write(tmp_path / f"a.{suffix}")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(KeyboardInterrupt):
        write(path, fail=True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_replaced_cube_keeps_no_old_layer(tmp_path):
    write(tmp_path / "a.npy")
    assert not cube_sets.open_cube_set(write(tmp_path / "a.npy", layers=())).layers


def test_another_files_name_is_never_taken(tmp_path):
    (tmp_path / "a.img").touch()
    with pytest.raises(InputError, match="belongs to something else"):
        cube_sets.check_target(tmp_path / "a.hdr", overwrite=True)


def test_a_cube_too_large_for_the_disk(tmp_path):
    with pytest.raises(InputError, match="use --crop"):
        cube_sets.Target(tmp_path / "new/a.hdr", (10**8, 10**8), BANDS, ()).check_room()


@pytest.mark.parametrize(
    "text",
    [
        "nm,power\n400,0.5\n550,2\n700,1e-1\n",
        "Lamp\r\n700;0,1\r\n550;2,0\r\n400;0,5\r\n",
        "400 nm\t0.5\n550 nm\t2\n700 nm\t0.1\n",
        "id,400,550,700\nlamp,0.5,2,0.1\n",
        'SPECT\nSPECTRAL_START_NM "400.0"\nSPECTRAL_END_NM "700.0"\nBEGIN_DATA\n0.5 2 0.1\n',
    ],
)
def test_lamp_files(text, tmp_path):
    (tmp_path / "lamp").write_bytes(text.encode())
    lamp = load_light(tmp_path / "lamp")
    assert (lamp.wavelengths.tolist(), lamp.values.tolist()) == ([400, 550, 700], [[0.5, 2, 0.1]])


@pytest.mark.parametrize("last", ["700,n/a", "700,0.1,0.2", "700,"])
def test_a_lamps_bad_line_is_not_skipped(last, tmp_path):
    (tmp_path / "lamp").write_text(f"400,0.5\n500,1\n690,1\n{last}\n")
    with pytest.raises(InputError, match="line 4"):
        load_light(tmp_path / "lamp")


@pytest.mark.parametrize(("pattern", "value"), [("Gepe*", 31.6212), ("INDIGO*", 0.009458)])
def test_real_lamps(real_data, pattern, value):
    lamp = load_light(next((real_data / "files").glob(pattern)))
    assert lamp.resample(np.array([550.0])).values.item() == pytest.approx(value, rel=1e-4)
