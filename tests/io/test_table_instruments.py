"""Tables as spectrometers' programs write them."""

import json
from functools import partial

import numpy as np
import pytest

from jaxspec.capture.charts import in_grid_order
from jaxspec.errors import InputError
from jaxspec.io.cameras import read_camera
from jaxspec.io.lamps import load_light
from jaxspec.io.tables.reading import is_table, open_spectra, pairs_of, read_table
from jaxspec.spectra.containers import Spectra
from tests.builders import table_lines

NM = np.arange(400, 701, 10)


def ramp(nm):
    return np.clip(nm / 1000 - 0.3, 0.05, 0.7)


lines = partial(table_lines, between="\t")


@pytest.fixture
def save(tmp_path):
    def save(text, name="table.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def check(path, factors=(1,), span=(400, 700), **options):
    spectra = read_table(path, **options).spectra
    assert tuple(spectra.wavelengths[[0, -1]]) == pytest.approx(span)
    np.testing.assert_allclose(spectra.values, np.outer(factors, ramp(spectra.wavelengths)), 1e-4)
    return spectra.names


R = ramp(NM)
COUNTS = (NM, 50 + 4000 * R, 50, 4050)
ONE_SAMPLE = {
    "sources": "Wave ;Sample ;Dark ;Reference;Reflectance\n[nm] ;[counts];[counts];[counts];[%]\n\n"
    + lines(*COUNTS, 100 * R, between=";"),
    "letters": "W\tS\tD\tR\tP\n" + lines(*COUNTS, 100 * R),
    "radiance": "Wvl\tChan.#\tIrrad. (Ref.)\tIrrad. (Target)\tTgt./Ref. %\n"
    + lines(NM, np.arange(31), 0.5, R / 2, 100 * R),
    "fraction": "Wvl\tNorm. DN (Ref.)\tNorm. DN (Target)\tReflect. [1.0]\n"
    + lines(NM, 9, 9 * R, R),
    "unit of another column": "nm\tReflectance\tError\n\t-\t%\n" + lines(NM, R, 3),
    "svc": "/*** Spectra Vista SIG Data ***/\nscans= 110, 520, 730\nlamp= 1, 1, 1\ndata=\n"
    + lines(NM, 800, 800 * R, 100 * R, between="  "),
    "micrometres": "X Units: microns\n\n" + lines(NM[::-1] / 1000, 100 * R[::-1]),
    "micrometres across": "id\t" + lines(*NM[:, None] / 1000) + "a\t" + lines(*R[:, None]),
    "long without a header": lines(7, NM, R, between=","),
    "settings like bands": "PE UV\n1\n319.2\n860.8\n100\n#GR\nNM\n%R\n900.0\n#DATA\n"
    + lines(NM, 100 * R),
    "wide brackets": "nm\tDark\tReflectance \uff08%\uff09\n" + lines(NM, 3, 100 * R),
    "lower case": "nm\tdark_counts\twhite_ref\treflectance_pct\n" + lines(NM, 3, 900, 100 * R),
    "long with an index": "\tid\tnm\tvalue\n" + lines(np.arange(31), 7, NM, R),
    "a sample called A": "nm\tA\n" + lines(NM, 100 * R),
    "title in Japanese": "測定、結果\n".encode("shift_jis") + lines(NM, R).encode(),
    "jcamp": "##TITLE=a\n##JCAMP-DX=4.24\n##XUNITS=MICROMETERS\n##YUNITS=REFLECTANCE\n"
    "##YFACTOR=0.001\n##FIRSTX=0.4\n##LASTX=0.7\n##NPOINTS=4\n##XYDATA=(X++(Y..Y))\n"
    "0.4 100 200\n0.6 300 400\n##END=\n",
    "jcamp counts": "##TITLE=all\n##DATA TYPE=LINK\n"
    + "".join(
        f"##TITLE={kind} SPECTRUM\n##XUNITS=NANOMETERS\n##XYPOINTS=(XY..XY)\n{lines(NM, y)}##END=\n"
        for kind, y in zip(("PROCESSED", "DARK", "REFERENCE"), COUNTS[1:], strict=True)
    ),
}


@pytest.mark.parametrize("kind", ONE_SAMPLE)
def test_only_the_reflectance_is_read(save, kind):
    check(save(ONE_SAMPLE[kind]))


@pytest.mark.parametrize("white", [1, 100])
@pytest.mark.parametrize("noise", [3.1, -1.2, np.nan])
def test_unsound_ends_are_left_out_with_a_notice(save, caplog, white, noise):
    nm = np.arange(300, 1501, 10)
    values = np.where(np.isin(nm, (300, 320, 1400)), noise, ramp(nm))
    check(save(lines(nm, white * values)), span=(330, 1390))
    assert "only 330-1390 nm is read" in caplog.text


def test_a_visible_spike_does_not_set_the_scale(save):
    with pytest.raises(InputError, match=r"column 2: 30 is a reflectance neither.*--white"):
        read_table(save(lines(NM, np.where(NM == 500, 30, R))))


def test_of_overlapping_detectors_the_first_counts(save, caplog):
    nm, again = np.arange(400, 1001, 10), np.array([985, 1000])
    text = lines(nm, ramp(nm)) + lines(again, 0.2) + lines(again + 100, 0.7)
    check(save(text), span=(400, 1100))
    assert "2 bands where detectors overlap" in caplog.text


@pytest.mark.parametrize("values", [0.5 + 2 * R, 0.3 + R + (NM > 600), 17 * R**2])
def test_dark_samples_that_may_be_in_percent_are_asked_about(save, values):
    path = save(lines(NM, values))
    with pytest.raises(InputError, match=r"could be in percent or not.*--white"):
        read_table(path)
    np.testing.assert_allclose(read_table(path, white=100).spectra.values, [values / 100])


@pytest.mark.parametrize("values", [0.9 + 0.4 * (NM < 470), 0.05 + 1.4 * (abs(NM - 610) < 30)])
def test_fluorescent_samples_are_not(save, values):
    np.testing.assert_allclose(read_table(save(lines(NM, values))).spectra.values, [values])


def test_a_lamp_keeps_its_bright_end(save):
    nm = np.arange(400, 901, 10)
    pairs, _ = pairs_of(open_spectra(save(lines(nm, (nm / 560) ** 3))), 1, or_lamp=True)
    assert pairs.spectra.wavelengths[-1] == 900


@pytest.mark.parametrize(
    "text",
    [
        "nm\tA\n" + lines(NM, R),
        "Scan of clay_Absorbance_07\n" + lines(NM, R),
        "#GR\nNM\nA\n1.0\n#DATA\n" + lines(NM, R),
        "Wave\tSample\tDark\tReference\tAbsorbance\n" + lines(*COUNTS, R),
        "a\t\tb\n" + "Wavelength (nm)\tAbs\t" * 2 + "\n" + lines(NM, R, NM, R),
        "Absorbance\nid,400,500,600\na,.1,.2,.3\n",
        ONE_SAMPLE["jcamp"].replace("REFLECTANCE", "ABSORBANCE"),
    ],
    ids=range(7),
)
def test_absorbance_is_refused_by_name(save, text):
    with pytest.raises(InputError, match="holds absorbance"):
        read_table(save(text))


def test_where_no_column_is_the_result_the_user_chooses(save):
    path = save("nm\tSample\tDark\tReference\n" + lines(NM, R, 0.01, 0.9))
    with pytest.raises(InputError, match="--condition one of 'Sample', 'Dark', 'Reference', or"):
        read_table(path)
    check(path, condition="sample")
    path = save("nm\tDark current\ta\tb\n" + lines(NM, 0.01, R, R / 2))
    with pytest.raises(InputError, match="one of 'Dark current', 'samples', or"):
        read_table(path)
    assert check(path, (1, 0.5), condition="samples") == ("a", "b")
    check(save(lines(NM, 3000, R)), condition="column 3")
    assert len(check(save("nm\twhite\tdark skin\n" + lines(NM, R, R)), (1, 1))) == 2


def test_radiance_is_a_lamp_but_no_reflectance(save):
    path = save("nm\tRadiance (W/sr/m2)\n" + lines(NM, R))
    np.testing.assert_allclose(load_light(path).values, [R])
    with pytest.raises(InputError, match="radiance or counts"):
        read_table(path)


def test_spectra_side_by_side_are_read_over_their_shared_range(save, caplog):
    columns = [lines(nm, 100 * k * ramp(nm), between=",") for nm, k in ((NM, 9), (NM + 0.02, 1))]
    columns.append(lines(NM[:21], 50 * R[:21], between=",") + ",\n" * 10)
    body = "\n".join(map(",".join, zip(*map(str.splitlines, columns), strict=True)))
    text = f"Baseline 100%T,,a,,b,\n{'Wavelength (nm),%R,' * 3}\n{body}\n\na\nStart (nm),400\n"
    spectra = read_table(save(text)).spectra
    assert (spectra.names, spectra.wavelengths.tolist()) == (("a", "b"), NM[:21].tolist())
    np.testing.assert_allclose(spectra.values, [R[:21], R[:21] / 2], atol=1e-4)
    assert "400-600 nm" in caplog.text


@pytest.mark.parametrize("by_band", [False, True])
def test_the_long_form(save, by_band):
    rows = [
        f"{nm},{k * ramp(nm)},{name}\n" for name, k in (("white", 1), ("dark", 0.5)) for nm in NM
    ]
    rows = sorted(rows, key=lambda row: row[:3]) if by_band else rows
    assert check(save("wavelength,reflectance,sample\n" + "".join(rows)), (1, 0.5)) == (
        "white",
        "dark",
    )


def test_a_misspelt_name_in_the_long_form_is_pointed_out(save):
    rows = "".join(f"{name},{nm},0.5\n" for name in ("clay", "moss") for nm in NM)
    with pytest.raises(InputError, match="line 3: 'Clay' has under three values"):
        read_table(save("id,wavelength,value\n-,-,-\n" + rows.replace("clay", "Clay", 1)))


def test_of_two_value_columns_in_the_long_form_the_user_chooses(save):
    path = save("id\tnm\twet\tdry\n" + lines(1, NM, R / 2, R) + lines(2, NM, R / 4, R / 2))
    with pytest.raises(InputError, match="one of 'wet', 'dry'"):
        read_table(path)
    assert check(path, (1, 0.5), condition="dry") == ("1", "2")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["45°", "Écru", "€É", "a\u2013b", "Größe ± 1 µm"])
def test_names_are_whole_in_each_encoding(save, encoding, name):
    assert check(save(f"nm\t{name}\r\n{lines(NM, R)}".encode(encoding))) == (name,)


def test_a_folder_of_one_file_a_sample(save, tmp_path, caplog):
    save(lines(NM, 100 * R), "s10.txt")
    save(lines(NM[::2], 50 * R[::2], between=","), "s2.csv")
    save("Measured in May", "notes.txt")
    assert is_table(tmp_path)
    assert check(tmp_path, (0.5, 1)) == ("s2", "s10")
    assert "notes.txt holds no spectra" in caplog.text
    for name in "abcd":
        save(lines(NM, R if name == "d" else 100 * R), f"{name}.txt")
    with pytest.raises(InputError, match="neither in"):
        read_table(tmp_path)
    save("nm\tA\n" + lines(NM, R), "d.txt")
    with pytest.raises(InputError, match=r"d\.txt: .* absorbance"):
        read_table(tmp_path)
    save(b"", "band_400.png")
    assert not is_table(tmp_path)


def test_qtx_standards_and_batches(save):
    bands = "{0}_REFLPOINTS=4,\n{0}_REFLINTERVAL=100,\n{0}_REFLLOW=400,\n".format
    text = f"[STANDARD_DATA 0]\nSTD_NAME=a\n{bands('STD')}STD_R=10,20,\n30,40,\n"
    text += f"[BATCH_DATA 0]\nSTD_NAME=a\nBAT_NAME=b\n{bands('BAT')}BAT_R=0.1,0.2,0.3,0.4\n"
    assert check(save(text, "a.qtx"), (1, 0.01)) == ("a", "b")
    with pytest.raises(InputError, match=r"section 2: .* its 3 values"):
        read_table(save(text[:-5], "a.qtx"))


def test_jcamp_that_is_cut_short(save):
    with pytest.raises(InputError, match="JCAMP-DX whose values are missing"):
        read_table(save(ONE_SAMPLE["jcamp"].replace("0.6 300 400\n", "")))


@pytest.mark.parametrize(("unit", "nm"), [("Micrometers", 1000), ("Angstroms", 0.1)])
def test_an_envi_library(save, unit, nm):
    data = save(b"skip" + np.round([R * 1e4, R * 5e3]).astype(">i2").tobytes(), "a.sli")
    header = save(
        "ENVI\nsamples = 31\nlines = 2\nbands = 1\nheader offset = 4\ndata type = 2\n"
        "file type = ENVI Spectral Library\ninterleave = bsq\nbyte order = 1\n"
        f"reflectance scale factor = 10000\nspectra names = {{a, b}}\nwavelength units = {unit}\n"
        f"wavelength = {{{', '.join(map(str, NM / nm))}}}\n",
        "a.hdr",
    )
    assert is_table(header)
    assert check(data, (1, 0.5)) == check(header, (1, 0.5)) == ("a", "b")


def test_a_tm27_lamp(save):
    data = "".join(f'<SpectralData wavelength="{nm}">{ramp(nm)}</SpectralData>' for nm in NM)
    text = f'<IESTM2714 xmlns="x"><SpectralDistribution>{data}</SpectralDistribution></IESTM2714>'
    np.testing.assert_allclose(load_light(save(text, "a.spdx")).values, [R])


@pytest.mark.parametrize("bands", [[400, 700, 100], [400, 500, 600, 700]])
def test_a_dcamprof_camera(save, bands):
    curves = {"red_ssf": [0, 0, 1, 2], "green_ssf": [0, 3, 1, 0], "blue_ssf": [4, 1, 0, 0]}
    text = "// measured\n" + json.dumps({"camera_name": "a//b", "ssf_bands": bands, **curves})
    camera = read_camera(save(text, "a.json"))
    assert camera.values.tolist() == list(curves.values())
    assert camera.wavelengths.tolist() == [400, 500, 600, 700]


def test_names_under_a_heading_of_several_words(save):
    text = "No,Book,Shade name,400,500,600\n1,x,clay,.1,.2,.3\n2,x,moss,.1,.2,.3\n"
    assert read_table(save(text)).spectra.names == ("clay", "moss")


@pytest.mark.parametrize("prefix", ["", "patch "])
def test_numbered_patches_are_sorted_only_out_of_the_order_of_text(prefix):
    def order(numbers):
        names = tuple(f"{prefix}{number}" for number in numbers)
        spectra = Spectra(np.array(numbers, float)[:, None], np.array([550.0]), names)
        return in_grid_order(spectra).values[:, 0].tolist()

    assert order(sorted(range(1, 13), key=str)) == list(range(1, 13))
    assert order([1, 3, 2, 4]) == [1, 3, 2, 4]


def test_instruments_files(real_data):
    one = ["fibre_*", "field_*", "avantes_*", "jaz_*", "svc_*", "library_*", "jcamp_*", "id_*"]
    three = ["excel_*", "cary_[br]*", "*.qtx", "envi_library.*", "names_*", "one_file_a_sample"]
    for patterns, right in ((one, [0.35]), (three, [0.12, 0.2, 0.35])):
        for pattern in patterns:
            paths = list((real_data / "failing").glob(pattern))
            assert paths
            for path in paths:
                values = read_table(path).spectra.resample(np.array([550.0])).values
                assert sorted(values[:, 0]) == pytest.approx(right, abs=1e-3), path
