import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from jaxspec.io.cubes.reading import Hints, open_cube
from jaxspec.spectra.colour_tables import colour_science
from tests import photographs as simulated


def test_the_tutorial(run, studio, tmp_path):
    shutil.copytree(studio, tmp_path, dirs_exist_ok=True)
    text = (Path(__file__).parents[2] / "docs/tutorial-photographs.md").read_text(encoding="utf-8")
    commands = re.findall(r"^jaxspec (.*)", text.replace("\\\n", ""), re.MULTILINE)
    assert len(commands) >= 5
    for command in commands:
        assert run(*shlex.split(command, comments=True))[::2] == (0, ""), command

    colour = colour_science()
    light, spectrum = (
        colour.SDS_ILLUMINANTS["A"],
        colour.SpectralDistribution(simulated.painting()[300, 400], simulated.BANDS),
    )
    xyz = colour.sd_to_XYZ(spectrum, illuminant=light) / 100
    expected = 255 * colour.XYZ_to_sRGB(xyz, [0.44757, 0.40745], "Bradford").clip(0, 1)
    np.testing.assert_allclose(np.array(Image.open("tungsten.png"))[300, 400], expected, atol=8)


def test_a_folder_of_ordinary_photographs_renders_back(run, tmp_path, rng):
    (tmp_path / "in").mkdir()
    pixels = rng.integers(30, 226, (12, 20, 3), np.uint8)
    Image.fromarray(pixels).save("in/plain.png")
    adobe = colour_science().RGB_to_RGB(
        pixels / 255, "sRGB", "Adobe RGB (1998)", apply_cctf_decoding=True, apply_cctf_encoding=True
    )
    Image.fromarray(np.uint8(np.round(255 * adobe))).save(
        "in/adobe.png", icc_profile=imagecodecs.cms_profile("adobergb")
    )
    status, out, _ = run("reconstruct", "in", "--out", "cubes", "--format", "tif")
    assert (status, out.count("uncalibrated estimate")) == (0, 2)
    for name, tolerance in {"plain": 0.2, "adobe": 1}.items():
        assert run("render", f"cubes/{name}.tif", "--out", f"{name}.png")[0] == 0
        assert np.abs(np.array(Image.open(f"{name}.png"), int) - pixels).mean() < tolerance


def test_a_folder_resumes_unless_its_photographs_or_options_have_changed(run):
    Path("in").mkdir()
    for name in "ab":
        Image.new("RGB", (4, 4), "teal").save(f"in/{name}.png")
    command = "reconstruct", "in", "--out", "cubes"
    run(*command)
    written = Path("cubes/a.img").stat().st_mtime_ns
    Image.new("RGB", (4, 4), "red").save("in/c.png")
    assert "2 of the 3 cubes are already written" in run(*command)[1]
    assert (Path("cubes/a.img").stat().st_mtime_ns, Path("cubes/c.hdr").exists()) == (written, True)
    assert "--overwrite" in run(*command, "--scale", "0.5")[2]
    Image.new("RGB", (4, 4), "blue").save("in/b.png")
    assert "b.hdr exists, from another" in run(*command)[2]


def test_a_bad_photograph_spares_the_rest_and_strangers_files_stay(run):
    for folder in ("in", "masters"):
        Path(folder).mkdir()
    for name, mode in {"in/a.png": "L", "in/b.png": "RGB", "masters/b.tif": "RGB"}.items():
        Image.new(mode, (4, 4)).save(name)
    status, _, err = run("reconstruct", "in", "--out", "cubes")
    assert (status, "1 of 2" in err, Path("cubes/b.hdr").exists()) == (1, True, True)
    err = run("reconstruct", "in/b.png", "--out", "masters", "--format", "tif", "--overwrite")[2]
    assert "not a reconstruction" in err
    assert Image.open("masters/b.tif").mode == "RGB"


def test_one_wavelength_and_a_colour_cast(run):
    np.save("a.npy", np.tile(np.float32([0.2, 0.2, 0.2, 0.2, 0.8]), (2, 3, 1)))
    command = "render", "a.npy", "--wavelengths", "400,800,100", "--out", "a.png", "--overwrite"
    assert run(*command, "--wavelength", 750)[0] == 0
    assert np.unique(Image.open("a.png")).tolist() == [188]
    assert run(*command, "--illuminant", "A", "--no-adapt")[0] == 0
    red, green, blue = np.array(Image.open("a.png"), int)[0, 0]
    assert red > green + 20 > blue + 40


def test_a_grey_ramp_corrects_the_exposure(run, studio):
    scene, greys = simulated.painting()[:200, :300].copy(), [0.8, 0.4, 0.2, 0.05]
    scene[:40, :160] = np.repeat(greys, 40)[:, None]
    simulated.save_photo("a.jpg", simulated.photograph(scene, exposure=0.4), "One", 0.005)
    command = "reconstruct", "a.jpg", "--model", studio / "model", "--out", "a.npy"
    assert "-1.0 stops" in run(*command)[2]
    assert "3 even patches" in run(*command, "--ramp", "140,20,20,20", "--greys", "0.8,0.4,0.05")[2]
    assert run(*command, "--ramp", "140,20,20,20", "--greys", "0.8,0.4,0.2,0.05")[0] == 0
    assert simulated.rmse(np.load("a.npy"), scene) < 0.035


def test_a_table_of_readings_keeps_its_names_as_text(run, studio):
    Path("a.csv").write_text('id;R;G;B\n=1+1;110;110;110\n"a, b";20;200;20\n')
    assert run("reconstruct", "a.csv", "--model", studio / "model", "--out", "b.csv")[0] == 0
    spectra, intervals = (
        list(csv.DictReader(Path(n).read_text().splitlines()))
        for n in ("b.csv", "b.uncertainty.csv")
    )
    assert [row["id"] for row in spectra] == ["'=1+1", "a, b"]
    assert float(spectra[0]["560"]) == pytest.approx((110 / 255) ** 2.2 / 0.8, abs=0.02)
    assert [row["outside_gamut"] for row in intervals] == ["0", "1"]


def test_evaluate_writes_a_charts_scores(run, studio):
    command = "evaluate", studio / "model", "--reference", studio / "second.csv", "--json", "a.json"
    assert run(*command, "--data", studio / "second.jpg")[0] == 0
    scores = json.loads(Path("a.json").read_text())
    assert scores["rmse"] == pytest.approx(np.mean([item["rmse"] for item in scores["items"]]))
    assert (len(scores["items"]), scores["matched"]) == (24, False)


def test_a_network_takes_an_ordinary_photograph_in_tiles(run, trained):
    Image.new("RGB", (70, 40), (150, 150, 150)).save("grey.png")
    command = "reconstruct", "grey.png", "--model", trained, "--out", "a.mat", "--tile", 32
    assert run(*command, "--encoding", "srgb")[0] == 0
    cube = open_cube(Path("a.mat"), Hints())
    assert (cube.values.shape, cube.notes["tile"]) == ((40, 70, 7), 32)
    assert cube.values.mean() == pytest.approx(0.305, rel=0.2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("calibrate S/chart.jpg --out m", "--reference"),
        ("calibrate S/chart.csv --out m", "no readings"),
        ("calibrate S/chart.csv --out m --method magic", "choose auto"),
        ("calibrate S/chart.jpg --reference S/chart.csv --layout 5x5 --out m", "has 24 spectra"),
        ("calibrate S/chart.jpg --reference S/chart.csv --corners 1,2 --out m", "takes X,Y"),
        ("calibrate S/painting.jpg --reference S/chart.csv --out m", "give --corners"),
        ("evaluate S/model --data S/chart.jpg --reference S/chart.csv", "this very data"),
        ("evaluate S/model --data S/second.jpg --json S/second.csv --overwrite", "another name"),
        ("reconstruct S/painting.jpg --out a.png", ".hdr"),
        ("reconstruct S/painting.jpg --out a.hdr --crop 0,0,900,10", "800x600"),
        ("reconstruct S/painting.jpg --out a.hdr --flat S/chart.jpg", "from calibrate"),
        ("reconstruct S/painting.jpg --out a.hdr --model S/model --encoding srgb", "as they are"),
        ("reconstruct missing.jpg --out a.hdr", "No such file"),
        ("render S/chart.jpg --out a.png", "is no cube"),
        ("view missing.hdr", "No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(run, studio, line, message, tmp_path):
    status, _, err = run(*(word.replace("S/", f"{studio}/") for word in line.split()))
    assert (status, len(err.splitlines())) == (1, 1)
    assert message in err
    assert not list(tmp_path.iterdir())
