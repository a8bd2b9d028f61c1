import json

import h5py
import numpy as np
import pytest
import scipy.io
import spectral
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from jaxspec.errors import InputError
from jaxspec.io.cubes.reading import Hints, cube_shape, open_cube
from jaxspec.spectra.containers import wavelength_range

ASSUMED = wavelength_range(400, 620, 20)
STATED = ASSUMED + 5
COUNTS = np.random.default_rng(0).integers(0, 65536, (5, 8, 12), np.uint16)
VALUES = COUNTS / 65535


def read_cube(path, assumed=ASSUMED):
    return open_cube(path, Hints(assumed, None, True, "--config.data.")).whole()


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


def as_plain_hdf5(folder):
    with h5py.File(folder / "a.mat", "w") as file:
        file["cube"], file["bands"] = VALUES, STATED
    return folder / "a.mat"


def as_band_images(folder, names=STATED):
    for band, name in enumerate(names):
        Image.fromarray(COUNTS[..., band]).save(folder / f"a_{name:g}.png")
    return folder


def as_npz(folder):
    np.savez_compressed(folder / "a.npz", hsi=np.moveaxis(VALUES, 2, 0), microns=STATED / 1000)
    return folder / "a.npz"


def as_imagej_stack(folder):
    labels = {"Labels": [f"band {n} ({nm} nm)" for n, nm in enumerate(STATED)], "axes": "CYX"}
    tifffile.imwrite(folder / "a.tif", np.moveaxis(COUNTS, 2, 0), imagej=True, metadata=labels)
    return folder / "a.tif"


def as_gdal_tiff(folder):
    items = "".join(
        f'<Item name="wavelength" sample="{n}">{nm}</Item>' for n, nm in enumerate(STATED)
    )
    options = {"planarconfig": "separate", "compression": "zlib", "photometric": "minisblack"}
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", True)]
    planes = np.moveaxis(COUNTS, 2, 0)
    tifffile.imwrite(folder / "a.tif", planes, metadata=None, extratags=tags, **options)
    return folder / "a.tif"


def as_envi(folder, values=COUNTS, **options):
    metadata = {"wavelength": STATED.tolist()} | options.pop("metadata", {})
    spectral.envi.save_image(str(folder / "a.hdr"), values, metadata=metadata, **options)
    return folder / "a.hdr"


WRITERS = [
    as_npy,
    as_npz,
    as_mat5,
    as_mat73,
    as_plain_hdf5,
    as_band_images,
    as_imagej_stack,
    as_gdal_tiff,
    as_envi,
]


@pytest.mark.parametrize("write", WRITERS)
def test_every_format_gives_the_same_cube(write, tmp_path):
    path = write(tmp_path)
    cube = read_cube(path, ASSUMED)
    assert sorted(cube_shape(path)) == [5, 8, 12]
    np.testing.assert_allclose(cube.values, VALUES, atol=1e-7)
    np.testing.assert_array_equal(cube.wavelengths, STATED)


@pytest.mark.parametrize("write", WRITERS)
def test_a_file_cut_short_is_named(write, tmp_path):
    path = write(tmp_path)
    victim = next(path.iterdir()) if path.is_dir() else path
    victim = victim.with_suffix(".img") if write is as_envi else victim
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
        (np.uint16(10000 * VALUES), "10000"),
        (np.where(VALUES < 0.1, -9999, VALUES), "mark gaps"),
        (VALUES.T, "bands seem to come first"),
        (VALUES[..., 1:], "data.wavelengths"),
        (np.array([{}]), "not a .npy array of numbers"),
    ],
)
def test_doubtful_values_are_refused(values, message, tmp_path):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(InputError, match=message):
        read_cube(tmp_path / "a.npy", ASSUMED)


@given(
    interleave=st.sampled_from(["bsq", "bil", "bip"]),
    byteorder=st.sampled_from([0, 1]),
    dtype=st.sampled_from([np.uint8, np.int16, np.uint16, np.int32, np.float32, np.float64]),
    unit=st.sampled_from([1, 1000]),
    order=st.permutations(range(12)),
)
def test_envi_as_spy_writes_it(tmp_path_factory, interleave, byteorder, dtype, unit, order):
    values = (COUNTS >> 9).astype(dtype)
    metadata = {"wavelength": (STATED[order] / unit).tolist(), "reflectance scale factor": 128}
    options = {"interleave": interleave, "byteorder": byteorder, "metadata": metadata}
    cube = read_cube(as_envi(tmp_path_factory.mktemp("envi"), values[..., order], **options))
    np.testing.assert_allclose(cube.values, values / 128)
    np.testing.assert_array_equal(cube.wavelengths, STATED)


def test_an_envi_header_as_a_camera_writes_it(tmp_path):
    (tmp_path / "a.raw").write_bytes(b"skip" + COUNTS.astype("<u2").swapaxes(1, 2).tobytes())
    lines = ["ENVI", "; 5 \xb5m slit", "Samples = 8", "Lines = 5", "Bands = 12", "Data Type = 12"]
    lines += ["Interleave = BIL", "Header Offset = 4", "band names = {"]
    lines += [f"{nm} ({nm + 2})," for nm in STATED]
    (tmp_path / "a.raw.HDR").write_bytes("\r\n".join([*lines, "}"]).encode("latin-1"))
    cube = read_cube(tmp_path / "a.raw")
    np.testing.assert_allclose(cube.values, VALUES, atol=1e-7)
    np.testing.assert_array_equal(cube.wavelengths, STATED)


@pytest.mark.parametrize(
    ("line", "changed", "message"),
    [
        ("lines = 5", "lines = 6", "claims 1,152 bytes, but a.img holds 960"),
        ("samples = 8", "samples = 7", "the header is wrong"),
        ("data type = 12", "data type = 1", "the header is wrong"),
        ("lines = 5", "lines = 900000000", "over 500,000,000 pixels"),
        ("interleave = bip", "", "does not state its interleave"),
        ("405.0 ,", "", "lists 11 bands"),
        ("ENVI\n", "", "not an ENVI header"),
    ],
)
def test_a_wrong_envi_header(line, changed, message, tmp_path):
    header = as_envi(tmp_path)
    header.write_text(header.read_text().replace(line, changed))
    with pytest.raises(InputError, match=message):
        read_cube(header)


def test_stated_gains_and_offsets_apply(tmp_path):
    gains, order = np.linspace(1, 1.5, 12) / 1e5, np.s_[::-1]
    lines = {"data gain values": gains[order].tolist(), "data offset values": [0.01] * 12}
    path = as_envi(
        tmp_path, COUNTS[..., order], metadata=lines | {"wavelength": STATED[order].tolist()}
    )
    np.testing.assert_allclose(read_cube(path).values, COUNTS * gains + 0.01, atol=1e-6)


def test_given_wavelengths_are_never_ignored(tmp_path):
    with pytest.raises(InputError, match="states 12 bands, 405-625 nm; omit --wavelengths"):
        open_cube(as_npy(tmp_path), Hints(ASSUMED))
    counted = as_band_images(tmp_path, range(401, 413))
    np.testing.assert_array_equal(open_cube(counted, Hints(ASSUMED)).wavelengths, ASSUMED)


def test_envis_pixels_without_data_are_no_values(tmp_path):
    values = VALUES.copy()
    values[0, 0] = -9999
    path = as_envi(tmp_path, values, metadata={"data ignore value": -9999})
    assert np.isnan(open_cube(path, Hints()).rows(slice(1))[0, :2, 0]).tolist() == [True, False]


@pytest.mark.parametrize("how", ["as given", "bands first", "page by page"])
def test_a_tiff_without_wavelengths(how, tmp_path):
    planes = np.moveaxis(COUNTS, 2, 0)
    parts = {"as given": [COUNTS], "bands first": [planes], "page by page": planes}
    for part in parts[how]:
        tifffile.imwrite(tmp_path / "a.tif", part, append=True)
    np.testing.assert_allclose(read_cube(tmp_path / "a.tif").values, VALUES, atol=1e-7)


def test_two_cubes_in_one_file_are_named(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"raw": VALUES, "white": VALUES})
    with pytest.raises(InputError, match=r"raw \(5x8x12\), white"):
        read_cube(tmp_path / "a.mat")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize(("save", "name"), [(np.save, "a.npy"), (np.savez, "a.npz")])
def test_a_pickle_is_never_run(save, name, tmp_path):
    save(tmp_path / name, np.full((4, 4, 12), Trap(tmp_path / "ran")))
    with pytest.raises(InputError):
        read_cube(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_envis_bad_bands_are_left_out(tmp_path):
    good, gains = np.arange(12) % 5 > 0, np.linspace(1e-6, 1e-5, 12)
    stated = {"bbl": good.astype(int).tolist(), "data gain values": gains.tolist()}
    cube = read_cube(as_envi(tmp_path, metadata=stated))
    np.testing.assert_array_equal(cube.wavelengths, STATED[good])
    np.testing.assert_allclose(cube.values, (COUNTS * gains)[..., good], atol=1e-6)
