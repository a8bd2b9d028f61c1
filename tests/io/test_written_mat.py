"""A written .mat file, opened by the calls that the challenges' toolkits make."""

import h5py
import numpy as np
import pytest
import scipy.io

from jaxspec.io.cubes import mat_writing
from jaxspec.io.cubes.reading import read_cube


def write(path, shape, label="an estimate"):
    cube = np.random.default_rng(0).random(shape, np.float32)
    bands = np.linspace(400, 700, shape[2])
    with mat_writing.writer(path, shape[:2], bands, label) as add:
        for rows in np.array_split(cube, min(2, len(cube))):
            add(rows)
    return cube, bands


def check_with_h5py(path, cube, bands, label="an estimate"):
    with h5py.File(path) as file:
        assert set(file) == {"cube", "bands", "wavelengths", "norm_factor", "label"}
        np.testing.assert_array_equal(file["cube"][()].T, cube, strict=True)
        for name in ("bands", "wavelengths"):
            np.testing.assert_array_equal(file[name], bands[:, None])
        assert file["norm_factor"][()].tolist() == [[1.0]]
        assert file["label"][()].tobytes().decode("utf-16-le") == label


# HDF5 places small arrays otherwise than large ones, and v5 pads an odd number of values.
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 7), (31, 31, 31), (40, 50, 31), (2, 3, 901)])
@pytest.mark.parametrize("label", ["an estimate", "a, é", "long " * 999])
def test_scipy_and_h5py_read_the_same_file(shape, label, tmp_path):
    cube, bands = write(path := tmp_path / "a.mat", shape, label)
    check_with_h5py(path, cube, bands, label)
    found = scipy.io.loadmat(path)
    np.testing.assert_array_equal(found["cube"], cube, strict=True)
    for name in ("bands", "wavelengths"):
        np.testing.assert_array_equal(found[name], bands[None])
    assert (found["norm_factor"].item(), found["label"].item()) == (1.0, label)


def test_the_values_are_stored_once(tmp_path):
    cube, _ = write(path := tmp_path / "a.mat", (100, 100, 31))
    assert path.stat().st_size < 1.03 * cube.nbytes


def test_a_large_cube_is_version_7_3_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(mat_writing, "LARGEST_V5_BYTES", 100)
    cube, bands = write(path := tmp_path / "a.mat", (21, 8, 5))
    assert scipy.io.matlab.matfile_version(path) == (2, 0)
    check_with_h5py(path, cube, bands)
    np.testing.assert_array_equal(read_cube(path).values, cube)


def test_a_copy_that_scipy_saved_does_not_pass_for_hdf5(tmp_path):
    cube, _ = write(tmp_path / "a.mat", (21, 8, 5))
    found = {name: x for name, x in scipy.io.loadmat(tmp_path / "a.mat").items() if name[0] != "_"}
    scipy.io.savemat(tmp_path / "b.mat", found | {"cube": cube.astype(np.float64) / 2})
    assert not h5py.is_hdf5(tmp_path / "b.mat")
    np.testing.assert_array_equal(read_cube(tmp_path / "b.mat").values, cube / 2)


def test_we_read_what_ntire_2022_saves_without_bands(tmp_path):
    """hdf5storage writes None as an empty array, for which v7.3 stores the sizes instead."""
    cube = np.random.default_rng(0).random((6, 8, 31), np.float32)
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["cube"] = cube.T
        for name in ("bands", "norm_factor"):
            file[name] = np.array([1, 0], np.uint64)
            file[name].attrs.update(MATLAB_empty=np.uint8(1), MATLAB_class=np.bytes_("double"))
    with path.open("r+b") as start:
        start.write(b"MATLAB 7.3 MAT-file")
    np.testing.assert_array_equal(read_cube(path, (400, 700, 10)).values, cube)
