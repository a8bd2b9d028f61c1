import shutil
import subprocess
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jaxspec.errors import InputError
from jaxspec.io import limits
from jaxspec.io.lamps import load_light
from jaxspec.io.tables import writing
from jaxspec.io.tables.reading import read_table
from jaxspec.spectra.colour_tables import colour_science
from jaxspec.spectra.containers import Pairs, Spectra, wavelength_range
from tests.builders import smooth_spectra
from tests.io.test_tables import CLEAN, TURNED

VALUES = [[0.1, 0.2, 0.9], [0.5, 0.5, 0.25]]
NAMES = ("dark skin", "grey")


def cgats(fields, rows, keywords="", first="CGATS.17"):
    return (
        f"{first}\n{keywords}\nBEGIN_DATA_FORMAT\n{fields}\nEND_DATA_FORMAT\n"
        f"NUMBER_OF_SETS 2\nBEGIN_DATA\n{rows}\nEND_DATA\n"
    )


PLAIN = cgats("SAMPLE_ID SAMPLE_NAME nm400 nm500 nm600", '1 "dark skin" .1 .2 .9\n2 grey .5 .5 .25')


def cxf(*conditions, prologue=""):
    objects = "".join(
        f'<Object Name="{name}" Id="{name}"><Private/><ColorValues><ReflectanceSpectrum '
        f'ColorSpecification="s{index}">{" ".join(str(v / (index + 1)) for v in row)}'
        "</ReflectanceSpectrum></ColorValues></Object>"
        for index in range(len(conditions))
        for name, row in zip(NAMES, VALUES, strict=True)
    )
    specifications = "".join(
        f'<ColorSpecification Id="s{index}"><MeasurementSpec><WavelengthRange StartWL="400" '
        f'Increment="100"/><Device><DeviceIllumination>{light}</DeviceIllumination></Device>'
        "</MeasurementSpec></ColorSpecification>"
        for index, light in enumerate(conditions)
    )
    return (
        f'{prologue}<CxF xmlns="http://colorexchangeformat.com/CxF3-core"><Resources>'
        f'<ObjectCollection><Object Name="no spectrum"/>{objects}</ObjectCollection>'
        f"<ColorSpecificationCollection>{specifications}</ColorSpecificationCollection>"
        "</Resources></CxF>\n\0\0"
    )


def read(tmp_path, text, name="a.txt", **options):
    (tmp_path / name).write_text(text)
    return read_table(tmp_path / name, **options)


def assert_clean(spectra):
    assert (spectra.names, spectra.wavelengths.tolist()) == (NAMES, [400, 500, 600])
    np.testing.assert_allclose(spectra.values, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.removeprefix("CGATS.17").lower().replace(" .", " 0,"),
        PLAIN.replace('"', "").replace("nm", "SPECTRAL_NM_").replace(".25", ".25 # the last"),
        PLAIN.replace(".2 .9", ".2\n.9").replace(" nm500", "\nnm500"),
        cgats(
            "SampleID\tNote\tSAMPLE_NAME\tRGB_R\tRGB_G\tRGB_B\tSPECTRAL_400\tSPECTRAL_500\tSPECTRAL_600",
            "1\ta b\tdark skin\t9\t8\t7\t10\t20\t90\n2\t\tgrey\t1\t2\t3\t50\t50\t25",
        ),
        cgats(
            "SAMPLE_NAME" + " SPECTRAL_NM SPECTRAL_PCT" * 3,
            '"dark skin" 400 10 500 20 600 90\ngrey 400 50 500 50 600 25',
        ),
        cgats(
            "SAMPLE_ID SAMPLE_LOC SPEC_400 SPEC_500 SPEC_600",
            '1 "dark skin" 1 2 9\n2 "grey" 5 5 2.5',
            'SPECTRAL_NORM "10"',
            "CTI3",
        )
        + cgats("RGB_I RGB_R", "0 0\n1 1", first="CAL"),
    ],
)
def test_the_dialects_of_cgats(tmp_path, text):
    pairs = read(tmp_path, text)
    assert_clean(pairs.spectra)
    assert not pairs.readings


def test_only_an_input_devices_rgb_is_readings(tmp_path):
    fields = "SAMPLE_ID RGB_R RGB_G RGB_B SPEC_400 SPEC_500 SPEC_600"
    text = cgats(fields, "A1 50 20 10 1 1 1\nA2 5 5 5 1 1 1", 'DEVICE_CLASS "INPUT"')
    pairs = read(tmp_path, text)
    assert (pairs.readings["camera"][0].tolist(), pairs.spectra.values[0, 0]) == (
        [0.5, 0.2, 0.1],
        0.01,
    )
    assert not read(tmp_path, text.replace("INPUT", "OUTPUT")).readings


def test_argylls_lamp_has_its_exact_wavelengths_and_is_no_reflectance(tmp_path):
    keywords = 'SPECTRAL_START_NM "400"\nSPECTRAL_END_NM "701"\nSPECTRAL_NORM "100"'
    text = cgats("SPEC_400 SPEC_500 SPEC_601 SPEC_701", "30 40 50 60", keywords, "SPECT")
    with pytest.raises(InputError, match="if it is no lamp"):
        read(tmp_path, text.replace("SETS 2", "SETS 1"))
    np.testing.assert_allclose(load_light(tmp_path / "a.txt").wavelengths, np.linspace(400, 701, 4))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("END_DATA\n", ""), "cut short"),
        (PLAIN.replace("SETS 2", "SETS 3"), "has 2 samples, but its NUMBER_OF_SETS is 3"),
        (PLAIN.replace(" .9", ""), "line 8: it has not one cell for each"),
        (PLAIN.replace(".25", ".25 .3"), "line 9: it has not one cell for each"),
        (PLAIN.replace(".25", "NaN"), "line 9, column nm600: 'NaN'"),
        (cgats("SAMPLE_ID LAB_L LAB_A LAB_B", "A1 1 2 3\nA2 4 5 6"), "holds no spectra"),
        (PLAIN + PLAIN, "one of 'table 1', 'table 2'"),
    ],
)
def test_faults_in_cgats(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_cxf_and_its_conditions(tmp_path):
    assert_clean(read(tmp_path, cxf("M0_Incandescent"), "a.CxF").spectra)
    with pytest.raises(InputError, match="no one condition or sheet 'M2'; it has 'M0'"):
        read_table(tmp_path / "a.CxF", condition="M2")
    with pytest.raises(InputError, match="--condition one of 'M0 s0', 'M2 s1'"):
        read(tmp_path, cxf("M0_Incandescent", "M2_UVExcluded"), "a.cxf")
    assert read_table(tmp_path / "a.cxf", condition="m2").spectra.values[0, 0] == 0.05


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (cxf("M0_Incandescent")[:300], "cut short"),
        (cxf("M0_Incandescent").replace("0.25", "n/a"), "object 3, column 600: 'n/a'"),
        (cxf("M0_Incandescent", prologue='<!DOCTYPE CxF [<!ENTITY a "b">]>'), "XML entities"),
    ],
)
def test_faults_in_cxf(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, "a.cxf")


def test_the_sheet_with_spectra_is_found_or_asked_for(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active.append(["Notes", 2024])
    sheet = book.create_sheet("Before")
    for row in [["Job"], [], ["nm", *NAMES], *zip((400, 500, 600), *VALUES, strict=True)]:
        sheet.append([None, *row])
    book.save(path := tmp_path / "a.xlsx")
    assert_clean(read_table(path).spectra)
    book.copy_worksheet(sheet).title = "After"
    book.save(path)
    with pytest.raises(InputError, match="one of 'Before', 'After'"):
        read_table(path)
    assert_clean(read_table(path, condition="after").spectra)

    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding.xml", bytes(10**6))
    monkeypatch.setattr(limits, "TABLE_BYTES", 10**5)
    with pytest.raises(InputError, match="when unpacked"):
        read_table(path)


AWKWARD = (
    st.text(list("aB7é名 ,;'\"=+-@#<&|%."), min_size=1, max_size=8).map(str.strip).filter(bool)
)


@pytest.mark.parametrize("suffix", writing.SUFFIXES)
@given(
    names=st.lists(AWKWARD, min_size=2, max_size=2, unique=True),
    values=arrays(float, (2, 5), elements=st.floats(-0.01, 1.05)),
    readings=arrays(float, (2, 3), elements=st.floats(0.01, 1)),
    step=st.integers(1, 80),
)
def test_what_is_written_is_read_back(tmp_path_factory, suffix, names, values, readings, step):
    bands = 380.0 + step * np.arange(5)
    path = tmp_path_factory.mktemp("table") / f"a{suffix}"
    writing.write_pairs(path, Pairs(Spectra(values, bands, tuple(names)), {"camera": readings}))
    pairs = read_table(path)
    assert pairs.spectra.names == tuple(names)
    np.testing.assert_array_equal(pairs.spectra.wavelengths, bands)
    np.testing.assert_allclose(pairs.spectra.values, values, atol=1e-9)
    if suffix in writing.WITH_READINGS:
        np.testing.assert_allclose(pairs.readings["camera"], readings, atol=1e-9)


def test_names_are_no_formulas(tmp_path):
    spectra = Spectra(np.array(VALUES), np.array([400.0, 500, 600]), ("=1+1", "a;@b"))
    for name in ("a.xlsx", "a.csv"):
        writing.write_pairs(tmp_path / name, Pairs(spectra, {"=x": np.ones((2, 3))}))
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [(sheet[at].value, sheet[at].data_type) for at in ("A2", "B1")] == [
        ("=1+1", "s"),
        ("=x_R", "s"),
    ]
    starts = [line[:9] for line in (tmp_path / "a.csv").read_text().splitlines()]
    assert starts == ["id,'=x_R,", "'=1+1,1,1", "a;'@b,1,1"]


with_argyll = pytest.mark.skipif(not shutil.which("spec2cie"), reason="ArgyllCMS is not installed")


@with_argyll
def test_argyll_reads_our_cxf(tmp_path):
    spectra = Spectra(np.array(VALUES), np.array([400.0, 500, 600]), NAMES)
    writing.write_pairs(tmp_path / "a.cxf", Pairs(spectra, {}))
    subprocess.run(["cxf2ti3", "a.cxf", "b"], check=True, cwd=tmp_path)
    assert_clean(read_table(tmp_path / "b.cie").spectra)


@with_argyll
@pytest.mark.parametrize("suffix", [".ti3", ".cie", ".sp", ".txt"])
def test_argyll_finds_the_colours_of_what_is_written(suffix, tmp_path, rng):
    bands = wavelength_range(380, 730, 10)
    spectra = Spectra(smooth_spectra(rng, (2,), bands), bands, NAMES)
    writing.write_pairs(path := tmp_path / f"a{suffix}", Pairs(spectra, {}))
    if suffix == ".txt":
        subprocess.run(["txt2ti3", path, tmp_path / "b"], check=True)
        path = tmp_path / "b.ti3"
    subprocess.run(["spec2cie", "-n", path, tmp_path / "out"], check=True)
    text = (tmp_path / "out").read_text()
    fields, row = (
        text.split(f"{key}\n")[1].split("\n")[0] for key in ("DATA_FORMAT", "BEGIN_DATA")
    )
    found = dict(zip(fields.split()[::-1], row.split()[::-1], strict=False))
    colour = colour_science()
    light, first = (
        colour.SDS_ILLUMINANTS["D50"],
        colour.SpectralDistribution(spectra.values[0], bands),
    )
    xyz = [float(found[f"XYZ_{axis}"]) for axis in "XYZ"]
    np.testing.assert_allclose(xyz, colour.sd_to_XYZ(first, illuminant=light), atol=0.1)


@pytest.mark.parametrize(("text", "name"), [(PLAIN, "a.txt"), (CLEAN, "a.csv"), (TURNED, "a.csv")])
@given(data=st.data())
def test_a_spoilt_table_is_read_or_refused(tmp_path_factory, text, name, data):
    start = data.draw(st.integers(0, len(text)))
    inserted = data.draw(st.text(list('\n\t ,;"#%.-e059\0'), max_size=4))
    spoilt = text[:start] + inserted + text[start + data.draw(st.integers(0, 12)) :]
    with suppress(InputError):
        spectra = read(tmp_path_factory.mktemp("table"), spoilt, name).spectra
        assert np.isfinite(spectra.values).all()
        assert spectra.values.max() <= 2
