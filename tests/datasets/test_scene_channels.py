from dataclasses import replace

import numpy as np
import pytest
import tifffile

from jaxspec.datasets import folders, tfds_records
from jaxspec.datasets.augmentation import Augmentation
from jaxspec.datasets.cache import Preparation, load_scenes
from jaxspec.datasets.checks import check_pair, check_splits
from jaxspec.datasets.patches import PatchSampler, sample_pixels
from jaxspec.datasets.simulated import fit_simulator
from jaxspec.datasets.tfds_builder import SpectralScenes
from jaxspec.errors import InputError
from jaxspec.io.cubes.reading import read_cube
from jaxspec.io.tables.reading import read_table
from jaxspec.spectra.containers import RGB, default_channels
from jaxspec.spectra.recipes import ARAD_1K, PAIRED, REAL_WORLD, Simulator, readings
from jaxspec.workflows.convert import convert
from jaxspec.workflows.simulate import Simulation, simulate, simulate_pictures, simulate_table
from tests.builders import WAVELENGTHS, smooth_spectra, write_scenes, write_table

SIX = Simulation(camera="nikon_5100+canon_5d_mark_ii")


@pytest.fixture
def folder(tmp_path):
    write_scenes(tmp_path / "data" / "cubes", 5)
    return tmp_path / "data"


def load(folder):
    scenes = load_scenes(
        folders.find_scenes(folder), Preparation((400, 700, 10)), folder.parent / "c"
    )
    return [replace(one, channels=default_channels(one.open()[0].shape[2])) for one in scenes]


@pytest.mark.parametrize(
    "name", ["cubes/{}.tif", "cubes/{}_camera.tiff", "cubes/{}_rgb.npy", "rgb/{}.tif", "rgb/{}.npy"]
)
def test_an_array_named_for_a_cube_is_its_image(name, folder):
    expected = []
    (folder / "rgb").mkdir()
    for cube in sorted(folder.glob("cubes/*.npy")):
        expected.append(np.load(cube)[..., :5])
        path = folder / name.format(cube.stem)
        (np.save if path.suffix == ".npy" else tifffile.imwrite)(path, expected[-1])
    if name.startswith("rgb"):
        (folder / "cubes/scene_0_4.npy").unlink()
        expected.pop()
    np.testing.assert_array_equal([scene.open()[0] for scene in load(folder)], expected)


def test_cubes_with_like_names_stay_cubes(folder):
    cube = folder / "cubes/scene_0_0.npy"
    np.save(cube.with_stem("scene_0_0_clean"), np.load(cube))
    convert(cube, folder / "fewer.tif", resample=WAVELENGTHS[:5])
    (folder / "fewer.tif").rename(cube.with_suffix(".tif"))
    assert [scene.image for scene in folders.find_scenes(folder)] == [None] * 7


def test_six_simulated_channels_are_read_back_sampled_and_prepared(folder, tmp_path):
    simulate_pictures(folder / "cubes", folder / "images", SIX)
    scenes = load(folder)
    check_splits({"train": scenes})
    expected = readings(simulate(read_cube(folder / "cubes/scene_0_0.npy"), SIX))
    assert (scenes[0].encoding, expected.shape[2]) == (PAIRED, 6)
    np.testing.assert_array_equal(scenes[0].open()[0], expected)

    camera = fit_simulator(*sample_pixels(scenes, 500, seed=0))
    settings = {"cameras": ["sigma_sdmerill+nikon_5100"], "exposure": 1.0, "noise": 0.01}
    for augment in (None, Augmentation.of(settings, camera, WAVELENGTHS)):
        assert PatchSampler(scenes, 4, 8, 0, True, augment).batch(0)[0].shape == (4, 8, 8, 6)
    with pytest.raises(InputError, match="nikon_5100: a camera of 3 channels"):
        Augmentation.of(settings | {"cameras": ["nikon_5100"]}, camera, WAVELENGTHS)

    prepared = SpectralScenes({"train": scenes}, tmp_path / "set").prepare()
    record = tfds_records.find_splits(prepared)["train"][0]
    np.testing.assert_array_equal(record.read_image(), expected)
    with pytest.raises(InputError, match="scene_0_0 has an image of 3 channels, where most have 6"):
        check_splits({"train": [replace(scenes[0], channels=RGB), *scenes[1:]]})


def test_other_channels_may_come_in_any_order_but_must_show_their_cube(folder):
    cube = read_cube(folder / "cubes/scene_0_0.npy")
    image = cube.values[..., :4]
    check_pair("a", image, cube)
    with pytest.raises(InputError, match="turned or mirrored"):
        check_pair("a", image[::-1], cube)
    with pytest.raises(InputError, match="does not resemble"):
        check_pair("a", np.roll(image, 5, 0), cube)


def test_a_simulated_table_holds_joined_cameras_as_one(tmp_path, rng):
    spectra = write_table(tmp_path / "a.csv", smooth_spectra(rng, (4,)))
    written = simulate_table(spectra, tmp_path / "b.csv", SIX)
    nikon = simulate(written.spectra, Simulation(camera="nikon_5100"))
    pairs = read_table(tmp_path / "b.csv")
    assert pairs.channels == {"camera": default_channels(6)}
    np.testing.assert_array_equal(pairs.readings["camera"][:, :3], nikon)


@pytest.mark.parametrize(("recipe", "message"), [(REAL_WORLD, "mosaic"), (ARAD_1K, "--jpeg 0")])
def test_mosaic_and_jpeg_need_three_channels(recipe, message):
    with pytest.raises(InputError, match=message):
        replace(SIX, recipe=recipe).simulator(WAVELENGTHS)


@pytest.mark.parametrize("channels", [RGB, (*RGB, "NIR"), ("C1", "C2")])
def test_a_simulator_is_saved_with_its_channels(channels):
    saved = Simulator(np.ones((7, len(channels))), channels=channels).to_json()
    assert Simulator.from_json(saved).channels == channels
