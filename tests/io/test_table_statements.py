"""What a table's titles and headings say of its axis and of its values."""

import logging

import numpy as np
import pytest

from jaxspec.errors import InputError
from jaxspec.io.cameras import read_camera
from jaxspec.io.lamps import load_light
from jaxspec.io.tables.reading import read_table
from tests.builders import table_lines as lines

NM = np.arange(400, 701, 10)
R = NM / 1000 - 0.3


@pytest.fixture
def save(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def check(path, values=(R,), **options):
    spectra = read_table(path, **options).spectra
    np.testing.assert_allclose(spectra.wavelengths, NM)
    np.testing.assert_allclose(spectra.values, values, 1e-6)
    return spectra.names


@pytest.mark.parametrize(
    "text",
    [
        "Wavelength [Ångström],clay\n" + lines(10 * NM, R),
        "lambda (A),clay\n" + lines(10 * NM[::-1], R[::-1]),
        "Wavelength,clay\nÅ,-\n" + lines(10 * NM, R),
        "Wavelength (Angstroms) clay\n" + lines(10 * NM, R, between=" "),
        "X units,Angstroms\n\n" + lines(10 * NM, R),
        "Wavelength in Å," + lines(*10 * NM[:, None]) + "clay," + lines(*R[:, None]),
        "id,wavelength (Å),value\n" + lines(7, 10 * NM, R),
        "Film of 900 Å\nnm,clay\n" + lines(NM, R),
        "Pixel,nm,clay\n" + lines(np.arange(400, 431), NM, R),
        "Pixels,2048\n" + lines(NM, R),
        "pixel," + lines(*NM[:, None]) + "1," + lines(*R[:, None]),
    ],
    ids=range(11),
)
def test_the_axis_is_read_in_its_stated_unit(save, text):
    check(save(text))


def test_angstroms_go_on_into_the_infrared(save):
    spectra = read_table(save("Å,clay\n" + lines(np.arange(4000, 20001, 500), 0.5))).spectra
    assert spectra.wavelengths[[0, -1]].tolist() == [400, 2000]


@pytest.mark.parametrize(
    "heading", ["1/cm", "cm^-1", "Wavenumbers", "f [THz]", "Pixel no", "Wavelength (cm-1)"]
)
def test_other_axes_are_refused_by_name(save, heading):
    with pytest.raises(InputError, match="has its bands in") as refusal:
        read_table(save(f"{heading},clay\n" + lines(NM, R)))
    assert heading in str(refusal.value)


@pytest.mark.parametrize(
    "text", ["XUNITS,1/CM\nN,31\n" + lines(NM, R), "cm-1,400,500,600\nclay,.1,.2,.3\n"], ids=[0, 1]
)
def test_so_are_those_in_a_title_or_along_a_row(save, text):
    with pytest.raises(InputError, match="has its bands in"):
        read_table(save(text))


@pytest.mark.parametrize("read", [read_table, load_light])
@pytest.mark.parametrize(
    "top",
    [f"nm,{name}" for name in ("A", "Absorption", "AU", "log10(1/R)", "Density", "KM")]
    + ["nm,Extinction", "Method: absorbance\nnm,Processed"],
)
def test_absorbance_is_neither_a_reflectance_nor_a_lamp(save, top, read):
    with pytest.raises(InputError, match="holds absorbance"):
        read(save(f"{top}\n" + lines(NM, R)))


def test_names_like_those_of_absorbance(save):
    assert len(read_camera(save("nm,A\n" + lines(NM, R))).values) == 1
    assert len(read_camera(save("nm,R,Cyan,Yellow\n" + lines(NM, R, R, R))).values) == 3
    assert check(save("nm,Au\n" + lines(NM, R))) == ("Au",)
    assert check(save("nm,KM,JB\n" + lines(NM, R, R)), (R, R)) == ("KM", "JB")
    load_light(save("nm,A\n" + lines(NM, 400 * R)))
    load_light(save("nm,Intensity\n-,AU\n" + lines(NM, R)))


@pytest.mark.parametrize(
    "top",
    [
        "desk_AbsoluteIrradiance_3",
        "Absolute irradiance under trees",
        "Reference Spectrum Present: No",
        "This scan is not compared to a white reference",
        "RAD-> Time:5ms",
        "Meter,X1\nLUX,412.5\nCCT,3000",
        "PPFD [umol],12",
        "Illuminance: 80 lx\nnm,value",
        "nm,Energy",
        "nm,Relative power (W)",
    ],
)
def test_a_lamp_needs_a_white_to_be_a_reflectance(save, top):
    path = save(f"{top}\n" + lines(NM, R))
    np.testing.assert_allclose(load_light(path).values, [R])
    with pytest.raises(InputError, match=r"radiance or counts.*--white"):
        read_table(path)
    check(path, white=1)


@pytest.mark.parametrize(
    "top",
    [
        "Illuminant,A\nnm,clay",
        "Illuminant,D65\nnm,clay",
        "Lamp,absolute irradiance standard\nnm,clay",
        "Measured under a high power LED at 500 lux\nnm,clay",
        "Illuminance,500\nnm,Reflectance",
        "Lamp power,20\nnm,clay",
    ],
)
def test_a_reflectance_may_name_its_lamp(save, top):
    check(save(f"{top}\n" + lines(NM, R)))


@pytest.mark.parametrize("top", ["nm,a,b,c,d", "nm,a (%),b,c,d"])
def test_a_colour_in_fractions_among_percentages_is_asked_about(save, top):
    path = save(f"{top}\n" + lines(NM, 100 * R, 90 * R, 80 * R, R))
    with pytest.raises(InputError, match=r"column 5: .* could be in 0\.\.1.*--white"):
        read_table(path)
    check(path, np.outer([1, 0.9, 0.8, 0.01], R), white=100)


@pytest.mark.parametrize("black", [0.6 + R / 2, 0.04 + 0.04 * np.sin(NM), 1.5 + 0 * R])
def test_a_black_among_percentages_is_not(save, black):
    check(save(lines(NM, 100 * R, 100 * R, 100 * R, black)), (R, R, R, black / 100))


@pytest.mark.parametrize("other", ["Temperature", "Photon energy (eV)", "Gain"])
@pytest.mark.parametrize("result", ["R", "R%", "Reflectance"])
def test_the_column_that_is_headed_as_reflectance_wins(save, caplog, other, result):
    with caplog.at_level(logging.INFO, "jaxspec"):
        assert check(save(f"nm,{other},{result}\n" + lines(NM, 21, 100 * R))) == (result,)
    assert f"{other!r} is left out" in caplog.text


@pytest.mark.parametrize(
    "top", ["Scan,Reflectance,fast\nnm,clay,moss", "nm,Reflectance,Reflectance 2", "nm,Q,R"]
)
def test_samples_beside_such_a_word_are_kept(save, top):
    check(save(f"{top}\n" + lines(NM, R, R)), (R, R))


@pytest.mark.parametrize(
    ("top", "between", "names"),
    [
        ("# Colour tiles, glazed\nnm clay moss", " ", ("clay", "moss")),
        ("# Two tiles, fired, glazed\nnm,clay,moss", ",", ("clay", "moss")),
        ("# Two tiles, fired, glazed", ",", ("1", "2")),
        ("# Colour of tiles\nnm clay moss", " ", ("clay", "moss")),
        ("# name,clay,moss\nnm,-,-", ",", ("clay", "moss")),
        ("# nm clay moss", " ", ("clay", "moss")),
    ],
)
def test_a_comment_is_no_header(save, top, between, names):
    assert check(save(f"{top}\n" + lines(NM, R, R, between=between)), (R, R)) == names


def test_jcamp_with_decimal_commas(save):
    points = "".join(f"{nm:.1f}; {r:.3f}\n" for nm, r in zip(NM, R, strict=True))
    text = "##TITLE=a\n##XUNITS=NANOMETERS\n##FIRSTX=400,0\n##NPOINTS=31\n##XYPOINTS=(XY..XY)\n"
    check(save(text + points.replace(".", ",").replace(";", ",") + "##END=\n"))


def test_a_mode_need_not_recur(save):
    header = "id,Mode," + lines(*NM[:, None])
    one, other = (f"leaf,{mode}," + lines(*R[:, None]) for mode in ("Reflectance", "Absorbance"))
    path = save(header + one + other)
    with pytest.raises(InputError, match="one of 'Reflectance', 'Absorbance'"):
        read_table(path)
    check(path, condition="Reflectance")
    for condition in ("Absorbance", "all"):
        with pytest.raises(InputError, match="line 3: it holds absorbance"):
            read_table(path, condition=condition)
    check(save(header + one), condition="Reflectance")
    with pytest.raises(InputError, match="it has 'Reflectance'"):
        read_table(path, condition="Transmittance")


def test_a_folder_gives_each_notice_once(save, tmp_path, caplog):
    for name in "abc":
        save("nm,Dark,Reflectance\n" + lines(NM, 3, R), f"{name}.csv")
    with caplog.at_level(logging.INFO, "jaxspec"):
        check(tmp_path, (R, R, R))
    (notice,) = caplog.messages
    assert "a.csv, column 2: 'Dark' is left out (and so in 2 more" in notice
