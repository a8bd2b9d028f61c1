import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from jaxspec.capture.profiles import linear_srgb
from jaxspec.errors import InputError
from jaxspec.io import limits
from jaxspec.io.photographs import read_photograph

COUNTS = np.random.default_rng(0).integers(0, 65536, (16, 24, 4), np.uint16)
BYTES = (COUNTS >> 8).astype(np.uint8)


def test_a_png_keeps_16_bits_and_its_channel_order(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), COUNTS[..., [2, 1, 0, 3]])
    np.testing.assert_array_equal(read_photograph(tmp_path / "a.png").pixels, COUNTS[..., :3])


@pytest.mark.parametrize("pixels", [BYTES, COUNTS, np.float32(COUNTS / 65535)])
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_a_tiff_keeps_its_values_and_profile_beside_its_alpha(pixels, planes, tmp_path):
    profile = imagecodecs.cms_profile("adobergb")
    stored = np.moveaxis(pixels, 2, 0) if planes == "separate" else pixels
    options = {
        "planarconfig": planes,
        "compression": "lzw",
        "byteorder": ">",
        "iccprofile": profile,
        "extrasamples": ["unassalpha"],
    }
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", **options)
    photo = read_photograph(tmp_path / "a.tif")
    np.testing.assert_array_equal(photo.pixels, pixels[..., :3], strict=True)
    assert photo.profile == profile


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_as_pillow_turns_them(suffix, orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(BYTES[..., :3]).save(path := tmp_path / f"a.{suffix}", exif=exif)
    with path.open("rb") as file:
        expected = np.array(ImageOps.exif_transpose(Image.open(file)), int)
    assert np.abs(read_photograph(path).pixels - expected).mean() < 1


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
def test_a_palette_gives_its_colours(suffix, tmp_path):
    (image := Image.fromarray(BYTES[..., :3]).quantize(16)).save(path := tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(read_photograph(path).pixels, image.convert("RGB"))


@pytest.mark.parametrize(
    ("mode", "suffix", "message"),
    [
        *((mode, suffix, "grey") for mode in ("L", "LA", "I;16") for suffix in ("png", "tif")),
        ("CMYK", "jpg", "CMYK"),
        ("CMYK", "tif", "CMYK"),
        ("LAB", "tif", "CIELAB"),
    ],
)
def test_what_is_not_rgb_is_refused(mode, suffix, message, tmp_path):
    Image.new(mode, (8, 5)).save(path := tmp_path / f"a.{suffix}")
    with pytest.raises(InputError, match=message):
        read_photograph(path).with_channels(3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp"])
def test_an_image_cut_short_is_refused(suffix, tmp_path):
    Image.fromarray(np.tile(BYTES[..., :3], (8, 8, 1))).save(path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: -path.stat().st_size // 5])
    with pytest.raises(InputError, match="cut short"):
        read_photograph(path)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_the_limit_on_pixels_is_ours_and_not_pillows(suffix, tmp_path, monkeypatch):
    Image.fromarray(BYTES).save(path := tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert (read_photograph(path).pixels.shape, Image.MAX_IMAGE_PIXELS) == ((16, 24, 3), 10)
    monkeypatch.setattr(limits, "PIXELS", 100)
    with pytest.raises(InputError, match="over 100 pixels"):
        read_photograph(path)


def test_a_tiffs_thumbnail_and_premultiplied_alpha(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(BYTES[:4, :4, :3], subfiletype=1)
        file.write(np.tile(np.uint8([10, 20, 30, 51]), (5, 6, 1)), extrasamples=["assocalpha"])
    assert read_photograph(tmp_path / "a.tif").pixels[4, 5].tolist() == [50, 100, 150]


def test_a_tiff_whose_page_leads_to_itself(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", BYTES, byteorder="<")
    with tifffile.TiffFile(path) as file:
        link, first = file.pages.next_page_offset, file.pages.first.offset
    content = bytearray(path.read_bytes())
    content[link : link + 4] = first.to_bytes(4, "little")
    path.write_bytes(content)
    with pytest.raises(InputError, match="in a circle"):
        read_photograph(path)


def test_a_pngs_own_gamma_is_its_profile(tmp_path):
    (chunks := PngImagePlugin.PngInfo()).add(b"gAMA", (100_000).to_bytes(4))
    Image.new("RGB", (2, 2)).save(tmp_path / "a.png", pnginfo=chunks)
    decoded = linear_srgb(np.full((1, 3), 0.5), read_photograph(tmp_path / "a.png"))
    np.testing.assert_allclose(decoded, 0.5, atol=1e-3)
