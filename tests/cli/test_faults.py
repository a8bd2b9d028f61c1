import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from jaxspec.datasets.patches import PatchSampler
from jaxspec.io.cubes.reading import StoredCube
from jaxspec.runs.atomic import atomic_files
from jaxspec.runs.preemption import handling
from tests import photographs as simulated
from tests.builders import TINY, flags, write_table


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def edit(**changes):
    def change(folder):
        path = folder / "model.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes | {"sha256": None}))

    return change


def cut_arrays(folder):
    for path in folder.rglob("d/*"):
        path.write_bytes(path.read_bytes()[:20])


@pytest.mark.parametrize("kind", ["calibration", "network"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "does not exist"),
        (lambda folder: (folder / "model.json").write_text('{"format'), "damaged"),
        (cut_arrays, "damaged"),
        (edit(format_version=3), "format version 3; upgrade"),
        (edit(wavelengths=[400, 500]), "damaged"),
        (edit(model={}, config={}), "damaged"),
    ],
)
def test_a_spoilt_model_folder(run, kind, spoil, message, studio, fitted, tmp_path):
    spoil(shutil.copytree(studio / "model" if kind == "calibration" else fitted, tmp_path / "m"))
    Image.new("RGB", (4, 4)).save("a.png")
    status, _, err = run(
        "reconstruct", "a.png", "--model", "m", "--encoding", "native", "--out", "a.npy"
    )
    assert (status, len(err.splitlines()), Path("a.npy").exists()) == (1, 1, False)
    assert message in err


@pytest.mark.parametrize(
    "command", ["convert pairs.csv out.xlsx", "calibrate pairs.csv --out out --method pca"]
)
def test_a_full_disk_gets_one_line_and_leaves_nothing(command, tmp_path):
    spectra = simulated.library()[:40]
    readings = dict(zip("RGB", simulated.linear_image(spectra).T, strict=True))
    write_table(tmp_path / "pairs.csv", spectra, readings, simulated.BANDS)
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))"
    program = f"{limited}; import jaxspec.cli.main as cli; cli.console()"
    words = [sys.executable, "-B", "-c", program, *command.split()]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    [line] = result.stderr.splitlines()
    assert line.startswith("jaxspec: out")
    assert os.strerror(errno.EFBIG) in line
    assert [path.name for path in tmp_path.iterdir()] == ["pairs.csv"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_the_earlier_output_whole(run, number, status, tmp_path, monkeypatch):
    np.save("a.npy", np.ones((2, 3, 4)))
    command = "convert", "a.npy", "b.hdr", "--wavelengths", "400,700,100", "--overwrite"
    run(*command)
    before = contents(tmp_path)
    monkeypatch.setattr(StoredCube, "rows", lambda *_: signal.raise_signal(number))
    # A shell's background job starts with Ctrl-C ignored.
    with handling([signal.SIGINT], signal.default_int_handler):
        assert run(*command, "--white", "2")[0] == status
    assert contents(tmp_path) == before


@pytest.mark.parametrize("failing", range(4))
def test_an_interrupted_exchange_of_files_is_undone(failing, tmp_path, monkeypatch):
    calls = itertools.count()

    def replace_both():
        with atomic_files(tmp_path, last="a") as temporary:
            for name in "ab":
                (temporary / name).write_text("new")

    def rename(source, target, real=Path.rename):
        if next(calls) == failing:
            raise KeyboardInterrupt
        return real(source, target)

    for name in "ab":
        (tmp_path / name).write_text("old")
    before = contents(tmp_path)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt):
        replace_both()
    assert contents(tmp_path) == before


def test_ctrl_c_saves_the_step_in_hand(run, scene_folder, monkeypatch):
    def interrupting(sampler, step, batch=PatchSampler.batch):
        if step == 6:
            os.kill(os.getpid(), signal.SIGINT)
        return batch(sampler, step)

    monkeypatch.setattr(PatchSampler, "batch", interrupting)
    config = "--config", "configs/drnda.py:small", *flags(TINY)
    status, _, err = run("train", *config, "--data", scene_folder, "--workdir", "run")
    [saved] = Path("run/checkpoints").iterdir()
    assert (status, f"step {saved.name} is saved" in err) == (130, True)


@pytest.mark.parametrize(("command", "name"), [("train", "mlp"), ("grid", "munsell")])
def test_a_key_mistyped_in_a_config_file(run, command, name):
    Path("mine.py").write_text(
        "from jaxspec.runs.configs import shipped_config\n"
        "def get_config(variant):\n"
        f"    (config := shipped_config('{name}.py').unlock()).sede = 1\n"
        "    return config\n"
    )
    assert (
        "sets sede, which is no setting; did you mean seed?"
        in run(command, "--config", "mine.py")[2]
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("layers=2", "layer=2", "network.layer, which is no setting; did you mean network.layers"),
        ('"head.pixel_width"', '"haed.pixel_width"', "mine.py, line 23: KeyError"),
        ("def get_config", "df get_config", "SyntaxError"),
    ],
)
def test_a_slip_in_a_copied_config(run, old, new, message):
    original = (Path(__file__).parents[2] / "configs/mlp.py").read_text()
    Path("mine.py").write_text(original.replace(old, new))
    assert message in run("train", "--config", "mine.py")[2]


def test_another_colour_space_than_the_calibrations(run, studio):
    for space in ("srgb", "adobergb"):
        Image.new("RGB", (4, 4)).save(f"{space}.png", icc_profile=imagecodecs.cms_profile(space))
    command = "reconstruct", "--model", studio / "model", "--out", "a.npy"
    assert "another colour space" in run(*command, "adobergb.png")[2]
    assert run(*command, "srgb.png")[0] == 0


def test_a_tuple_without_its_comma(run):
    original = (Path(__file__).parents[2] / "configs/munsell.py").read_text()
    Path("mine.py").write_text(original.replace("percents = (50,)", "percents = (50)"))
    assert "write (50,) with the comma" in run("grid", "--config", "mine.py", "--dry-run")[2]
