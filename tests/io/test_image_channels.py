from itertools import product

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from jaxspec.errors import InputError
from jaxspec.io import images
from jaxspec.io.photographs import read_photograph
from jaxspec.spectra.containers import RGB, default_channels

COUNTS = np.random.default_rng(0).integers(0, 65536, (16, 24, 7), np.uint16)
BYTES = (COUNTS[..., :4] >> 8).astype(np.uint8)


def write_pages(path, pixels):
    for plane in np.moveaxis(pixels, 2, 0):
        tifffile.imwrite(path, plane, append=True)


def write_rgb_and_pages(path, pixels):
    tifffile.imwrite(path, pixels[..., :3])
    write_pages(path, pixels[..., 3:])


WRITERS = {
    "as tifffile does by default": tifffile.imwrite,
    "channels first": lambda path, x: tifffile.imwrite(path, np.moveaxis(x, 2, 0)),
    "interleaved": lambda path, x: tifffile.imwrite(
        path, x, photometric="minisblack", planarconfig="contig"
    ),
    "planar": lambda path, x: tifffile.imwrite(
        path, np.moveaxis(x, 2, 0), photometric="minisblack", planarconfig="separate"
    ),
    "imagej": lambda path, x: tifffile.imwrite(path, np.moveaxis(x, 2, 0), imagej=True),
    "pages": write_pages,
    "ours": lambda path, x: path.write_bytes(images.encode_image(x, ".tif")),
}


@pytest.mark.parametrize(("form", "count"), [*product(WRITERS, [2, 6]), ("pages", 1), ("ours", 1)])
def test_a_tiff_keeps_every_channel(form, count, tmp_path):
    WRITERS[form](path := tmp_path / "a.tif", COUNTS[..., :count])
    photo = read_photograph(path)
    np.testing.assert_array_equal(photo.pixels, COUNTS[..., :count], strict=True)
    assert photo.channels == default_channels(count)
    with pytest.raises(InputError, match=f"{count} channel.* takes 3"):
        photo.with_channels(3)


@pytest.mark.parametrize("extras", [None, [0], [0, 0, 0], [2, 0, 0]])
def test_channels_after_rgb(extras, tmp_path):
    pixels, path = COUNTS[..., : 3 + len(extras or [0])], tmp_path / "a.tif"
    if extras:
        tifffile.imwrite(path, pixels, photometric="rgb", extrasamples=extras)
    else:
        write_rgb_and_pages(path, pixels)
    photo = read_photograph(path)
    np.testing.assert_array_equal(photo.pixels, pixels)
    assert photo.channels[:4] == (*RGB, "C4")


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_an_alpha_that_is_an_image_is_never_lost_silently(suffix, tmp_path, caplog):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(BYTES).save(path := tmp_path / f"a.{suffix}", exif=exif)
    with path.open("rb") as file:
        expected = np.array(ImageOps.exif_transpose(Image.open(file)))
    photo = read_photograph(path)
    np.testing.assert_array_equal(photo.with_channels(4).pixels, expected)
    assert not caplog.text
    np.testing.assert_array_equal(photo.with_channels(3).pixels, expected[..., :3])
    assert "left out" in caplog.text
    np.testing.assert_array_equal(images.read_colour(path).pixels, expected)
    assert "read as channel 4" in caplog.text
    with pytest.raises(InputError, match="3 channels and an alpha, but the model takes 5"):
        photo.with_channels(5)


@pytest.mark.parametrize(("mode", "suffix"), [("RGBA", "png"), ("RGBA", "tif"), ("RGBX", "tif")])
def test_masks_and_padding_are_dropped_without_a_warning(mode, suffix, tmp_path, caplog):
    pixels = BYTES.copy()
    pixels[..., 3] = 255 if mode == "RGBX" else np.uint8([0] * 10 + [60, 190] + [255] * 12)
    Image.frombytes(mode, (24, 16), pixels.tobytes()).save(path := tmp_path / f"a.{suffix}")
    photo = read_photograph(path)
    for settled in (photo.with_channels(3), photo.with_likely_channels()):
        np.testing.assert_array_equal(settled.pixels, pixels[..., :3])
    assert "WARNING" not in caplog.text


def test_pages_that_are_no_channels_are_mentioned(tmp_path, caplog):
    tifffile.imwrite(path := tmp_path / "a.tif", COUNTS[..., :3])
    write_pages(path, COUNTS[:5, :, :1])
    assert read_photograph(path).channels == RGB
    assert "1 of its 2 pages" in caplog.text


def test_only_a_tiff_is_written_with_four_channels(tmp_path):
    names = (*RGB, "NIR")
    (path := tmp_path / "a.tif").write_bytes(images.encode_image(BYTES, ".tif", names))
    assert read_photograph(path).channels == names
    with pytest.raises(InputError, match=r"write a \.tif"):
        images.encode_image(BYTES, ".png")
