import numpy as np
import pytest

from jaxspec.errors import InputError
from jaxspec.io import limits
from jaxspec.io.cameras import read_camera
from jaxspec.io.lamps import load_light
from jaxspec.io.tables.pairing import TwoTables, read_pairs
from jaxspec.io.tables.reading import TableHints, read_readings, read_table

CLEAN = "id,R,G,B,400,500,600\nred,200,20,10,0.1,0.2,0.9\ngrey,90,91,92,0.5,0.5,0.25\n"
TURNED = "id,red,grey\nR,200,90\nG,20,91\nB,10,92\n400,0.1,0.5\n500,0.2,0.5\n600,0.9,0.25\n"


def save(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def read(tmp_path, text, **options):
    return read_table(save(tmp_path, text), **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "Measured in May\n\n" + CLEAN.replace("grey", ",,,\ngrey") + "\n\n",
        CLEAN.replace("R,G,B,400,500,600", "r,g,b,400nm,NM500,600.0 nm"),
        CLEAN.replace("400,500,600", "4.00E+02,5.000000e+02,6e2"),
        "id,600,500,400,B,G,R\nred,90,20,10,10,20,200\ngrey,25,50,50,92,91,90\n",
        CLEAN.replace(",", "  "),
        CLEAN.replace("R,G,B,400,500,600", "Red,Green,Blue,X400,500\xa0nm,600 [nm]"),
        CLEAN.replace("id,", "").replace(",", " "),
        CLEAN.replace("400,500,600", "X400.nm,R(500),X600..nm."),
        "# " + CLEAN.replace(",", " "),
        ",swatch,R457,std_R,std_G,std_B,R,G,B,400,500,600\n0,red,.8,1,1,1,200,20,10,.1,.2,.9\n"
        "1,grey,.7,1,1,1,90,91,92,.5,.5,.25\n",
        TURNED.replace("id,", "").replace(",", " ").replace(".", ",").replace("00 0", "00,0 0"),
        CLEAN.replace("600\n", "600\n,DN,DN,DN,-,-,-\n") + "Measured twice\n",
        b"Observer 2\xb0\n" + CLEAN.encode(),
        ",Name,L,a,b,R,G,B,400,500,600\n0,red,4.1,5.2,6,200,20,10,10%,20%,90%\n"
        "1,grey,5.5,0.1,0,90,91,92,50 %,50 %,25 %\n",
        TURNED,
        "Chart,mine\n\n" + TURNED.replace("id,", "Wavelength (nm),").replace("\n5", "\n\n5"),
        TURNED.replace(",", ";").replace(".", ",").replace("00;0", "00 nm;0"),
        "nm,red,grey\n600,90,25\n400,10,50\n500,20,50\nR,200,90\nG,20,91\nB,10,92\n",
    ],
)
def test_ordinary_ways_of_saving_give_the_same_pairs(tmp_path, text):
    pairs = read(tmp_path, text)
    assert pairs.spectra.names == ("red", "grey")
    assert pairs.spectra.wavelengths.tolist() == [400, 500, 600]
    np.testing.assert_allclose(pairs.spectra.values, [[0.1, 0.2, 0.9], [0.5, 0.5, 0.25]])
    assert pairs.readings["camera"].tolist() == [[200, 20, 10], [90, 91, 92]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.25", "NaN"), "line 3, column 600: 'NaN'"),
        (CLEAN.replace(",0.25", ""), "line 3, column 600: an empty cell"),
        (CLEAN.replace("0.25", "0,25"), "line 3: 8 cells"),
        (CLEAN.replace("0.25", "25"), "line 3: 25 is a reflectance neither"),
        (CLEAN.replace("200,", '"1,200",'), "ambiguous"),
        (CLEAN.replace("600", "500"), "two values of each sample for 500 nm"),
        (CLEAN.replace("B,", "X,"), "needs R, G and B"),
        ("id,400,45O,500,600\na,0.1,0.2,0.3,0.4\n", "column 45O: .* is not a wavelength"),
        ("id,,450,500,600\na,0.1,0.2,0.3,0.4\n", "column 2: .* '' is not a wavelength"),
        ("id,#DIV/0!,450,500,600\na,0.1,0.2,0.3,0.4\n", "is not a wavelength"),
        (CLEAN.splitlines()[0], "no samples"),
        ("", "no spectra"),
        ("id,R,G,B\na,200,210,220\n", "no spectra"),
        (CLEAN + "Total,290,111,102,0.6,0.7,1.15\n", "line 4: 'Total' seems to sum up"),
        (CLEAN + "Std.Dev.,1,1,1,0.1,0.1,0.1\n", "seems to sum up"),
        (CLEAN.replace("0.25", "-999"), "line 3: a value far below 0"),
        ("nm,Abs\n400,0.1\n500,0.2\n600,0.3\n", "export reflectance instead"),
        (CLEAN.replace("0.25", "25%"), "only some of its values end in %"),
        ("%R\nid,400,500,600\n" + "a,0.1,0.5,0.9\n" * 6, "every sample is black"),
        ("id,400,500,600\nblack,1.4,1.5,1.6\n", "could be in percent or not"),
        ("id;R;G;B;400;500;600\na;1.200;3;4;0,1;0,2;0,3\n", "'1.200' is ambiguous"),
        (",400,500,600\n450,0.1,0.1,0.1\n500,0.1,0.1,0.1\n650,0.1,0.1,0.1\n", "both line 1 and"),
        (TURNED.replace("0.25", "nan"), "column 3, line 7: 'nan'"),
        (TURNED + "7OO,0.1,0.2\n", "line 8: .* '7OO' is not a wavelength"),
        ("nm,a\n400,0,1\n500,0,2\n600,0,3\n", "line 1: 2 cells where most have 3"),
        (bytes(range(256)), "not a text table"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_rs_numbered_rows_of_wavelengths(tmp_path):
    text = '"wavelength" "a" "b"\n"1" 400 0.1 0.4\n"2" 500 0.2 0.5\n"3" 600 0.3 0.6\n'
    spectra = read(tmp_path, text).spectra
    assert (spectra.names, spectra.wavelengths.tolist()) == (("a", "b"), [400, 500, 600])
    assert spectra.values.tolist() == [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]]


@pytest.mark.parametrize("heading", ["2024", "x_1964"])
def test_a_year_is_no_band(tmp_path, heading):
    text = f"id,{','.join(map(str, range(400, 701, 20)))},{heading}\na{',0.5' * 17}\n"
    with pytest.raises(InputError, match=f"{heading}' is far from the other wavelengths"):
        read(tmp_path, text)


def test_merged_cells_name_each_row_beside_them(tmp_path):
    rows = "".join(f"{name},.1,.2,.3\n" for name in ("A,1", ",2", "B,1", ",2"))
    names = read(tmp_path, "row,col,400,500,600\n" + rows).spectra.names
    assert names == ("A 1", "A 2", "B 1", "B 2")


def test_white_sets_the_scale(tmp_path):
    pairs = read(tmp_path, "id,400,500,600\na,0,500,1000\n", white=1000.0)
    assert pairs.spectra.values.tolist() == [[0, 0.5, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "Reflectance (%)\nid,400,500,600\nblack,0.4,0.5,1.6\n",
        "id,400,500,600\n,%,%,%\nblack,0.4,0.5,1.6\n",
        "nm,%R\n400,0.4\n500,0.5\n600,1.6\n",
        "nm,Sample,Dark,Reflectance [%]\n400,900,3,0.4\n500,900,3,0.5\n600,900,3,1.6\n",
        "nm,100%\n400,0.004\n500,0.005\n600,0.016\n",
        "nm,18% reflectance grey\n400,0.004\n500,0.005\n600,0.016\n",
    ],
)
def test_percent_is_taken_from_the_file_where_it_says_so(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text).spectra.values, [[0.004, 0.005, 0.016]])


@pytest.mark.parametrize("first", [1, 101])
@pytest.mark.parametrize("turned", [False, True])
def test_numbered_samples_are_not_taken_for_wavelengths(tmp_path, first, turned):
    values = np.random.default_rng(0).random((650 if first == 1 else 24, 3)).round(3)
    cells = np.array([["id", 400, 550, 700], *([n, *row] for n, row in enumerate(values, first))])
    spectra = read(tmp_path, "\n".join(map(",".join, cells.T if turned else cells))).spectra
    np.testing.assert_array_equal(spectra.values, values)
    assert spectra.names[0] == str(first)


@pytest.mark.parametrize(
    "text",
    [
        "id,port,400,500,600\na,SCI,.1,.1,.1\na,SCE,.2,.2,.2\nb,SCI,.3,.3,.3\nb,SCE,.4,.4,.4\n",
        ",SCI,SCE,SCI,SCE\nnm,a,a,b,b\n400,.1,.2,.3,.4\n500,.1,.2,.3,.4\n600,.1,.2,.3,.4\n",
        ",SCI,,SCE,\nnm,a,b,a,b\n400,.1,.3,.2,.4\n500,.1,.3,.2,.4\n600,.1,.3,.2,.4\n",
        "nm,a SCI,a SCE,b SCI,b SCE\n400,.1,.2,.3,.4\n500,.1,.2,.3,.4\n600,.1,.2,.3,.4\n",
    ],
)
def test_two_conditions_are_asked_for(tmp_path, text):
    with pytest.raises(InputError, match="--condition one of 'SCI', 'SCE', or all"):
        read(tmp_path, text)
    assert read(tmp_path, text, condition="sce").spectra.values[:, 0].tolist() == [0.2, 0.4]
    assert len(read(tmp_path, text, condition="all").spectra.names) == 4


def test_samples_that_each_have_their_wavelengths(tmp_path):
    rows = "".join(f"{nm},10,{nm},20,\n" for nm in (400, 500, 600))
    spectra = read(tmp_path, f"a,,b,,\nWavelength (nm),%R,Wavelength (nm),%R,\n{rows}").spectra
    assert (spectra.names, spectra.values[:, 0].tolist()) == (("a", "b"), [0.1, 0.2])


def test_patches_called_m1_and_m2_are_no_conditions(tmp_path):
    assert read(tmp_path, CLEAN.replace("red", "M1").replace("grey", "M2")).spectra.names[1] == "M2"


@pytest.mark.parametrize(
    "text", [CLEAN, "id,red,grey,green,blue\nR,200,90,1,1\nG,20,91,1,1\nB,10,92,1,1"]
)
def test_readings_either_way_round(tmp_path, text):
    names, readings, _ = read_readings(save(tmp_path, text))
    assert names[:2] == ("red", "grey")
    assert readings["camera"][:2].tolist() == [[200, 20, 10], [90, 91, 92]]


def test_two_tables_pair_by_name_or_else_in_order(tmp_path):
    rows = "1,A01,.1,.1,.1\n2,A02,.2,.2,.2\n3,B10,.3,.3,.3\n"
    reference = save(tmp_path, f"id,name,400,500,600\n{rows}", "reference.csv")

    def paired(text):
        pairs = read_pairs(TwoTables(save(tmp_path, text), reference), TableHints())
        return pairs.spectra.values[:, 0].tolist()

    assert paired("id,R,G,B\nb10,3,3,3\nA:1,1,1,1\n") == [0.3, 0.1]
    assert paired("id,R,G,B\n3,3,3,3\n2,2,2,2\n") == [0.3, 0.2]
    assert paired("R,G,B\n1,1,1\n2,2,2\n3,3,3\n") == [0.1, 0.2, 0.3]
    with pytest.raises(InputError, match=r"line 3: .* no sample called 'B1'"):
        paired("id,name,R,G,B\n1,A1,1,1,1\n2,B1,2,2,2\n")
    with pytest.raises(InputError, match="has 2 samples"):
        paired("R,G,B\n1,1,1\n2,2,2\n")


@pytest.mark.parametrize(
    "text",
    [
        "nm,power\n400,0.5\n550,2\n700,1e-1\n",
        "Lamp\r\n700;0,1\r\n550;2,0\r\n400;0,5\r\n",
        "400 nm\t0.5\n550 nm\t2\n700 nm\t0.1\n",
        "Wavelength (nm)   Spectral power\n 400  0.5\n 550  2\n 700  0.1\n",
        "band,wavelength,power\n1,400,0.5\n2,550,2\n3,700,0.1\n",
        "nm,power,note\n400,0.5,checked\n550,2,checked\n700,0.1,\n",
        "id,400,550,700\nlamp,0.5,2,0.1\n",
    ],
)
def test_lamp_files(text, tmp_path):
    lamp = load_light(save(tmp_path, text, "lamp"))
    assert (lamp.wavelengths.tolist(), lamp.values.tolist()) == ([400, 550, 700], [[0.5, 2, 0.1]])


def test_of_a_lamp_at_two_steps_the_finer_counts(tmp_path):
    lines = [f"Spectral Data {nm}[nm],{step}" for step in (100, 50) for nm in range(400, 701, step)]
    lamp = load_light(save(tmp_path, "\n".join(["CRI Ra,82.7", *lines, "bin1,0.9,0.2"])))
    assert lamp.values.tolist() == [[50] * 7]


@pytest.mark.parametrize("last", ["700,n/a", "700,0.1,0.2", "700,"])
def test_a_lamps_bad_line_is_not_skipped(last, tmp_path):
    with pytest.raises(InputError, match="line 4"):
        load_light(save(tmp_path, f"400,0.5\n500,1\n690,1\n{last}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "wavelength,R,G,B\n450,0,100,900\n550,200,800,100\n650,700,0,0\n",
        ",Lambda,,Blue,Green,Red\n,nm,,-,-,-\n,450,,900,100,0\n,550,,100,800,200\n,650,,0,0,700\n",
        "450 900 100 0\n550 100 800 200\n650 0 0 700\n",
        "channel,450,550,650\nG,100,800,0\nR,0,200,700\nB,900,100,0\n",
    ],
)
def test_camera_files(text, tmp_path):
    camera = read_camera(save(tmp_path, text))
    assert camera.values.tolist() == [[0, 200, 700], [100, 800, 0], [900, 100, 0]]


@pytest.mark.parametrize("limit", ["ROWS", "CELLS", "BANDS", "TABLE_BYTES"])
def test_a_table_beyond_a_limit(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="over 2 "):
        read(tmp_path, CLEAN)
