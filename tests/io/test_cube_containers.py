"""Cubes among named arrays, the units of their wavelengths, and scales that are in doubt."""

import json
from itertools import permutations

import h5py
import numpy as np
import pytest
import scipy.io
import spectral
import tifffile
from PIL import Image

from jaxspec import api
from jaxspec.errors import InputError
from jaxspec.io.cubes.reading import Hints, open_cube

BANDS = np.array([420.0, 470, 520, 570, 620, 670])
# As wide as it has bands, so that only the names of the axes tell them apart.
VALUES = np.random.default_rng(0).uniform(0.05, 0.9, (4, 6, 6)).astype("f4")
WIDE = np.random.default_rng(1).uniform(0.05, 0.9, (4, 5, 6)).astype("f4")
AS_A_SCENE = Hints(BANDS + 1, assumed=True, prefix="--config.data.")


def check(path, values=WIDE, **options):
    cube = api.read_cube(path, **options)
    np.testing.assert_allclose(cube.values, values, atol=1e-4)
    np.testing.assert_allclose(cube.wavelengths, BANDS, rtol=0, atol=1e-9)


def hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def netcdf3(path, values, axes, **attributes):
    with scipy.io.netcdf_file(path, "w") as file:
        file._attributes["mode"] = "line scan"
        for axis, size in zip(axes, values.shape, strict=True):
            file.createDimension(axis, size)
        file.createVariable("x", "f4", ("x",))[:] = 300 + np.arange(file.dimensions["x"])
        bands = file.createVariable("centres", "f4", ("k",))
        bands[:], bands.units = BANDS / 1000, "micrometers"
        cube = file.createVariable("rho", values.dtype, axes)
        cube[:] = values
        for key, value in attributes.items():
            setattr(cube, key, value)
    return path


def netcdf4(path, values, axes, **attributes):
    with h5py.File(path, "w") as file:
        file["rho"], file["k"] = values, 10 * BANDS
        file["k"].attrs["units"] = "Angstrom"
        file["rho"].attrs.update(attributes)
        for index, axis in enumerate(axes):
            if axis != "k":
                file[axis] = 300.0 + np.arange(values.shape[index])
            file[axis].make_scale(axis)
            file["rho"].dims[index].attach_scale(file[axis])
    return path


def envi(folder, values=WIDE, **metadata):
    spectral.envi.save_image(str(folder / "a.hdr"), values, metadata=metadata)
    return folder / "a.hdr"


@pytest.mark.parametrize("write", [netcdf3, netcdf4])
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_named_axes_may_be_in_any_order(write, order, tmp_path):
    axes = ("time", *("yxk"[axis] for axis in order))
    check(write(tmp_path / "a.nc", VALUES.transpose(order)[None], axes), VALUES)


@pytest.mark.parametrize("write", [netcdf3, netcdf4])
@pytest.mark.parametrize(
    ("gap", "stated"),
    [
        (-9999, {"_FillValue": np.int16(-9999)}),
        (-7000, {"missing_value": np.int16([-6000, -7000])}),
        (30000, {"valid_range": np.int16([-5000, 5000])}),
        (-32767, {}),
    ],
)
def test_packed_values_and_their_gaps(write, gap, stated, tmp_path):
    packed, expected = np.round((VALUES - 0.5) * 1e4).astype("i2"), VALUES.copy()
    packed[1, 2, 3], expected[1, 2, 3] = gap, np.nan
    path = write(tmp_path / "a.nc", packed, "yxk", scale_factor=1e-4, add_offset=0.5, **stated)
    np.testing.assert_allclose(open_cube(path, Hints()).rows(slice(None)), expected, atol=1e-4)


@pytest.mark.parametrize("write", [netcdf3, netcdf4])
def test_other_stated_scales(write, tmp_path):
    check(write(tmp_path / "a.nc", 100 * VALUES, "yxk", units="%"), VALUES)
    signed = np.round(VALUES * 6e4).astype("u2").view("i2")
    check(write(tmp_path / "b.nc", signed, "yxk", _Unsigned="true", scale_factor=1 / 6e4), VALUES)
    divisor = write(tmp_path / "c.nc", np.int16(1e4 * VALUES), "yxk", scale_factor=1e4)
    check(divisor, VALUES, white=10000)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
def test_hdf5_in_groups_with_other_vectors(order, tmp_path):
    arrays = {"site/data": WIDE.transpose(order), "site/meta/Wavelength": BANDS}
    others = {"site/band": np.arange(6), "site/wavelength_fwhm": BANDS / 99, "site/t": BANDS + 9}
    check(hdf5(tmp_path / "a.H5", arrays | others))


def test_wavelengths_in_an_attribute(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["data"] = WIDE
        file["data"].attrs.update(wavelength=BANDS * 1e-9, wavelength_units="m")
    check(tmp_path / "a.hdf5")


def test_each_cube_takes_the_wavelengths_nearest_to_it(tmp_path):
    arrays = {"vis/cube": WIDE, "vis/wl": BANDS, "nir/cube": WIDE / 2, "nir/wl": BANDS + 500}
    check(hdf5(tmp_path / "a.h5", arrays), variable="/vis/cube")
    with pytest.raises(InputError, match=r"--variable to one of nir/cube .*vis/cube"):
        api.read_cube(tmp_path / "a.h5", variable="cube")


def test_two_lists_of_wavelengths_are_a_question(tmp_path):
    np.savez(tmp_path / "a.npz", cube=WIDE, wl_old=BANDS + 3, wl_new=BANDS)
    with pytest.raises(InputError, match="wl_old and wl_new"):
        open_cube(tmp_path / "a.npz", AS_A_SCENE)
    check(tmp_path / "a.npz", wavelengths=BANDS)


def test_matlabs_structs(tmp_path):
    scan = {"name": "leaf", "data": WIDE, "info": {"lambda": BANDS, "notes": np.array([{}])}}
    scipy.io.savemat(tmp_path / "a.mat", {"scan": scan})
    check(tmp_path / "a.mat", variable="scan.data")
    arrays = {"scan/data": WIDE.T, "scan/info/lambda": BANDS[:, None], "#refs#/a": WIDE}
    check(hdf5(tmp_path / "b.mat", arrays))


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_no_other_file_is_read(kind, tmp_path):
    other = str(hdf5(tmp_path / "other.h5", {"cube": WIDE}))
    WIDE.tofile(tmp_path / "raw")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["wavelengths"] = BANDS
        if kind == "link":
            file["group/cube"] = h5py.ExternalLink(other, "cube")
        elif kind == "storage":
            file.create_dataset("cube", WIDE.shape, "f4", external=str(tmp_path / "raw"))
        else:
            layout = h5py.VirtualLayout(WIDE.shape, "f4")
            layout[:] = h5py.VirtualSource(other, "cube", WIDE.shape)
            file.create_virtual_dataset("cube", layout)
    with pytest.raises(InputError, match="links, cells"):
        api.read_cube(tmp_path / "a.h5")


def test_a_size_past_the_limit_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", (30000, 30000, 6), "u1", chunks=True)
    with pytest.raises(InputError, match="over 500,000,000 pixels"):
        api.read_cube(tmp_path / "a.h5")


@pytest.mark.parametrize("write", [netcdf3, netcdf4])
def test_a_netcdf_file_cut_short_is_named(write, tmp_path):
    path = write(tmp_path / "a.nc", VALUES, "yxk")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"a\.nc is damaged or cut short"):
        api.read_cube(path)


@pytest.mark.parametrize("line", ["convert {} b.npy", "render {} --out b.png", "view {}"])
def test_a_command_asks_which_array(run, line):
    scipy.io.savemat("a.mat", {"noisy": WIDE / 2, "clean": WIDE, "bands": BANDS})
    words = line.format("a.mat").split()
    assert "set --variable to one of noisy (4x5x6), clean" in run(*words)[2]
    assert "no cube called bands" in run(*words, "--variable", "bands")[2]
    assert run(*words, "--variable", "clean")[0] == 0


def test_simulate_takes_the_array_that_is_named(run):
    np.savez("a.npz", dark=WIDE / 2, light=WIDE, bands=BANDS)
    assert run("simulate", "a.npz", "--out", "a.png", "--variable", "light")[0] == 0
    np.testing.assert_array_equal(Image.open("a.png"), api.simulate(api.Cube(WIDE, BANDS)))


def test_a_variable_is_never_ignored(tmp_path):
    with pytest.raises(InputError, match="omit --variable"):
        api.read_cube(envi(tmp_path, wavelength=list(BANDS)), variable="cube")


@pytest.mark.parametrize(
    ("key", "unit", "factor"),
    [
        ("wavelengths", "Unknown", 1),
        ("wavelength", "Angstroms", 10),
        ("band names", "Angstroms", 10),
        ("wavelength", "Millimeters", 1e-6),
        ("wavelength", "Micrometers", 1),
    ],
)
def test_envis_units(key, unit, factor, tmp_path):
    check(envi(tmp_path, **{key: (factor * BANDS).tolist(), "wavelength units": unit}))


@pytest.mark.parametrize(("unit", "factor"), [("Unknown", 10), ("Wavenumber", 1)])
def test_wavelengths_in_doubt_are_not_assumed(unit, factor, tmp_path):
    path = envi(tmp_path, **{"wavelength": (factor * BANDS).tolist(), "wavelength units": unit})
    with pytest.raises(InputError, match="no clear unit"):
        open_cube(path, AS_A_SCENE)
    check(path, wavelengths=BANDS)
    (tmp_path / "a.json").write_text(json.dumps({"wavelengths": BANDS.tolist()}))
    check(path)


@pytest.mark.parametrize(
    ("item", "factor"),
    [
        ('<Item domain="IMAGERY" sample="{0}" name="CENTRAL_WAVELENGTH_UM">{1}</Item>', 1e-3),
        (
            '<Item name="wavelength" sample="{0}">{1}</Item>'
            '<Item name="wavelength_units" sample="{0}">Angstroms</Item>',
            10,
        ),
    ],
)
def test_gdals_items_in_any_order(item, factor, tmp_path):
    items = "".join(item.format(n, factor * BANDS[n]) for n in (3, 0, 1, 5, 4, 2))
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", True)]
    layout = {"photometric": "minisblack", "planarconfig": "contig", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", WIDE, extratags=tags, **layout)
    check(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("kind", "white", "glint"),
    [("u2", 10000, np.s_[0, 0]), ("u2", 4095, np.s_[0, 1, 2]), ("u1", 100, np.s_[0, 0])],
)
def test_a_glint_does_not_decide_the_scale(run, kind, white, glint, tmp_path):
    values = (white * WIDE).astype(kind)
    values[glint], values[3, :3] = 0.9 * np.iinfo(kind).max, np.iinfo(kind).max
    path = envi(tmp_path, values, wavelength=BANDS.tolist())
    assert "set --white" in run("render", path, "--out", "a.png")[2]
    assert "set --white" in run("convert", path, "b.npy")[1]
    np.testing.assert_array_equal(np.load("b.npy"), values)


def test_a_glint_does_not_overrule_a_given_white(tmp_path):
    values = WIDE.copy()
    values[0, 0] = 500
    check(envi(tmp_path, values, wavelength=BANDS.tolist()), values, white=1)


def test_percent_on_a_black_ground_is_a_question(tmp_path):
    values = np.zeros_like(WIDE)
    values[0, 0] = 15
    with pytest.raises(InputError, match="set --white"):
        api.read_cube(envi(tmp_path, values, wavelength=BANDS.tolist()))


def test_caves_dark_scenes_open_unasked(tmp_path):
    for band in range(1, 32):
        Image.fromarray(np.full((4, 5), 900, "u2")).save(tmp_path / f"dark_ms_{band:02}.png")
    np.testing.assert_allclose(api.read_cube(tmp_path).values, 900 / 65535, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cube.h5", {}),
        ("cube.nc", {}),
        ("cube_in_struct.mat", {}),
        ("cube_two_arrays.mat", {"variable": "label_"}),
        ("gdal_central_wavelength.tif", {}),
        ("envi_wavelengths_key.hdr", {}),
        ("envi_x10000_with_glint.hdr", {"white": 10000}),
    ],
)
def test_the_forms_of_real_exports(real_data, name, options):
    cube = api.read_cube(real_data / "failing" / name, **options)
    assert (cube.values.shape, cube.wavelengths[15]) == ((4, 5, 31), 550)
    assert cube.values[0, 0, 15] == pytest.approx(0.35, abs=1e-3)
    for key in options:
        with pytest.raises(InputError, match=f"set --{key}"):
            api.read_cube(real_data / "failing" / name)
