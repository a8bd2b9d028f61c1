import json

import numpy as np
import pytest

from jaxspec.errors import InputError
from jaxspec.io.cameras import load_camera
from jaxspec.io.tables import writing
from jaxspec.io.tables.pairing import TwoTables, read_pairs
from jaxspec.io.tables.reading import TableHints, read_readings, read_table
from jaxspec.spectra.containers import RGB, Pairs, Spectra, default_channels, wavelength_range
from jaxspec.spectra.simulation import response

SPECTRA = Spectra(np.full((2, 3), 0.5), np.array([400.0, 500, 600]), ("a", "b"))


def save(folder, text, name="table.csv"):
    (folder / name).write_text(text)
    return folder / name


def table(folder, headings, turned=False, spectra=True):
    """Each reading is 400 and its column's number, and so could pass for a wavelength."""
    header = ["id", *headings.split(","), *["400", "500", "600"] * spectra]
    values = [str(400 + n) for n in range(headings.count(",") + 1)] + ["0.5"] * 3 * spectra
    cells = np.array([header, ["a", *values], ["b", *values]])
    return save(folder, "\n".join(map(",".join, cells.T if turned else cells)))


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    ("headings", "camera", "names", "columns"),
    [
        ("R,G,B,NIR", "camera", "R G B NIR", [0, 1, 2, 3]),
        ("uv,near infrared,B,G,R", "camera", "R G B NIR UV", [4, 3, 2, 1, 0]),
        ("a_R,a_G,a_B,A_red edge", "a", "R G B RED_EDGE", [0, 1, 2, 3]),
        ("Green,Red,RE,NIR", "camera", "R G NIR RED_EDGE", [1, 0, 3, 2]),
        ("IR (940 nm),ir_850", "camera", "IR850 IR940", [1, 0]),
        ("ch10,Channel 2,C01", "camera", "C1 C2 C10", [2, 1, 0]),
        ("cam_C4,cam_R,cam_G,cam_B", "cam", "R G B C4", [1, 2, 3, 0]),
        ("F1,F2,Clear,NIR", "camera", "CLEAR F1 F2 NIR", [2, 0, 1, 3]),
        ("band 1", "camera", "C1", [0]),
    ],
)
def test_channels_are_named_and_ordered(headings, camera, names, columns, turned, tmp_path):
    pairs = read_table(table(tmp_path, headings, turned))
    alone = read_readings(table(tmp_path, headings, turned, spectra=False))
    assert pairs.channels == alone.channels == {camera: tuple(names.split())}
    assert pairs.spectra.names == alone.names == ("a", "b")
    for values in (pairs.readings, alone.values):
        assert (values[camera] - 400).tolist() == [columns] * 2


@pytest.mark.parametrize(
    "others", ["L*,a*,b*", "X,Y,Z", "x,y", "C,M,Y,K", "LAB_L,XYZ_X", "row,col", "R_std", "dE2000"]
)
def test_other_quantities_are_no_channels_and_need_no_notice(others, tmp_path, caplog):
    assert read_table(table(tmp_path, f"R,G,B,{others}")).channels == {"camera": RGB}
    assert not caplog.text


@pytest.mark.parametrize(
    ("headings", "cure"),
    [("R,G,B,amber", "C4"), ("R,G,B,C", "C4"), ("R,G,B,G2", "C4"), ("a_R,a_G,a_B,NIR", "a_C4")],
)
def test_a_column_that_could_be_a_channel_is_named(headings, cure, tmp_path, caplog):
    assert list(read_table(table(tmp_path, headings)).channels.values()) == [RGB]
    assert repr(headings.split(",")[-1]) in caplog.text
    assert f"such as {cure}" in caplog.text


def test_patches_titles_and_settings_are_no_channels(tmp_path):
    text = "Channel 1\nid,UV,R,G,B,400,500,600\nC1,cut,1,2,3,.1,.1,.1\nC2,cut,1,2,3,.1,.1,.1\n"
    assert read_table(save(tmp_path, text)).channels == {"camera": RGB}
    assert read_readings(save(tmp_path, text)).names == ("C1", "C2")
    for text in ("id,400,500,600\nC1,.1,.1,.1\nC2,.1,.1,.1", "nm,A1,C1\n400,.1,.1\n500,.1,.1"):
        with pytest.raises(InputError, match="no readings"):
            read_readings(save(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "message"),
    [("id,R,G,B,C4,ch4\na,1,2,3,4,5", "once"), ("id,R,G,B,NIR\na,1,2,3,4\nb,1,2,3,", "NIR")],
)
def test_a_faulty_channel_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_readings(save(tmp_path, text))


def test_the_header_of_few_channels_is_told_from_a_title(tmp_path):
    assert read_readings(save(tmp_path, "id,ch1\n,DN\na,7")).values["camera"].tolist() == [[7]]
    with pytest.raises(InputError, match="line 2, column ch2"):
        read_readings(save(tmp_path, "id,ch1,ch2\na,1,n/a\nb,1,2"))
    titled = save(tmp_path, "Sample,C1\nYear,2020\nid,R,G,B,400,500,600\na,1,2,3,.1,.1,.1")
    assert read_table(titled).channels == read_readings(titled).channels == {"camera": RGB}


def test_two_tables_keep_the_channels(tmp_path):
    reference = save(tmp_path, "id,400,500,600\nb,.1,.1,.1\na,.2,.2,.2", "reference.csv")
    readings = table(tmp_path, "NIR,R,G,B", spectra=False)
    pairs = read_pairs(TwoTables(readings, reference), TableHints())
    assert pairs.channels == {"camera": (*RGB, "NIR")}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".txt"])
def test_every_channel_is_written_and_read_back(suffix, tmp_path, rng):
    channels = {"camera": (*RGB, "RED_EDGE"), "mono": ("NIR",), "many": default_channels(12)}
    readings = {name: rng.random((2, len(names))) for name, names in channels.items()}
    writing.write_pairs(path := tmp_path / f"a{suffix}", Pairs(SPECTRA, readings, False, channels))
    pairs = read_table(path)
    assert pairs.channels == channels
    for name, values in readings.items():
        np.testing.assert_allclose(pairs.readings[name], values, atol=1e-9)


@pytest.mark.parametrize(("name", "last"), [("a.ti3", "NIR"), ("a.csv", "amber")])
def test_channels_that_would_be_lost_are_not_written(name, last, tmp_path):
    pairs = Pairs(SPECTRA, {"a": np.ones((2, 4))}, channels={"a": (*RGB, last)}).checked()
    with pytest.raises(InputError, match=last):
        writing.write_pairs(tmp_path / name, pairs)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("headings", "names", "first"),
    [
        ("NIR,B,G,R", (*RGB, "NIR"), [4, 3, 2, 1]),
        ("w,x,y,z", ("C1", "C2", "C3", "C4"), [1, 2, 3, 4]),
    ],
)
def test_a_cameras_file_holds_any_number_of_curves(headings, names, first, tmp_path):
    rows = {"400": [1, 2, 3, 4], "600": [1, 1, 1, 1], "900": [0, 0, 0, 0]}
    lines = [f"nm,{headings}", *(",".join(map(str, [nm, *row])) for nm, row in rows.items())]
    content = {"spectral_data": {"index": {"main": headings.split(",")}, "data": {"main": rows}}}
    for path in (save(tmp_path, "\n".join(lines)), save(tmp_path, json.dumps(content), "a+b.json")):
        camera = load_camera(path)
        assert (camera.names, camera.values[:, 0].tolist()) == (names, first)


def test_joined_cameras_read_as_each_does_alone(tmp_path):
    infrared = save(tmp_path, "nm,NIR\n752,1\n850,1\n950,0.2")
    bands = wavelength_range(370, 900, 1)
    for parts, names in {
        ("nikon_5100", "canon_5d_mark_ii"): default_channels(6),
        ("sigma_sdmerill", str(infrared)): (*RGB, "NIR"),
    }.items():
        camera = load_camera("+".join(parts))
        assert camera.names == names
        alone = np.hstack([response(load_camera(part), bands) for part in parts])
        np.testing.assert_allclose(response(camera, bands), alone, atol=1e-12)
