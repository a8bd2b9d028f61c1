import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jaxspec.errors import InputError
from jaxspec.io.tables import read_table
from tests.builders import write_table

CLEAN = "id,R,G,B,400,500,600\nred,200,20,10,0.1,0.2,0.9\ngrey,90,91,92,0.5,0.5,0.25\n"


def read(tmp_path, text, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, **options)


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
        (CLEAN.replace("600", "500"), "two columns for 500 nm"),
        (CLEAN.replace("B,", "X,"), "needs R, G and B"),
        ("id,400,45O,500,600\na,0.1,0.2,0.3,0.4\n", "column 3 .* '45O' is not a wavelength"),
        ("id,,450,500,600\na,0.1,0.2,0.3,0.4\n", "column 2 .* '' is not a wavelength"),
        ("id,#DIV/0!,450,500,600\na,0.1,0.2,0.3,0.4\n", "column 2 .* is not a wavelength"),
        (CLEAN.splitlines()[0], "no samples"),
        ("", "no header"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_white_sets_the_scale(tmp_path):
    pairs = read(tmp_path, "id,400,500,600\na,0,500,1000\n", white=1000.0)
    assert pairs.spectra.values.tolist() == [[0, 0.5, 1]]


@given(arrays(float, st.tuples(st.integers(1, 5), st.just(7)), elements=st.floats(0, 1.5)))
def test_any_reflectances_come_back(tmp_path_factory, values):
    pairs = read_table(write_table(tmp_path_factory.mktemp("table") / "t.csv", values))
    np.testing.assert_allclose(pairs.spectra.values, values, atol=1e-6)
    assert not pairs.readings


def test_real_pairs(real_data):
    pairs = read_table(real_data / "pairs/two_cameras_216.csv")
    assert list(pairs.readings) == ["D5600", "Z7ii"]
    assert pairs.spectra.values.shape == (216, 31)
    assert pairs.spectra.values[0, 0] == 0.1933
