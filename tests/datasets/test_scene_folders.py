import mmap
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from jaxspec.datasets import folders, layout
from jaxspec.datasets.cache import Preparation, load_scenes
from jaxspec.datasets.checks import check_splits
from jaxspec.datasets.division import divide
from jaxspec.datasets.sources import SceneFiles
from jaxspec.errors import InputError
from jaxspec.spectra.recipes import PAIRED, SIMULATED
from jaxspec.training.defaults import scene_config
from tests.builders import write_scenes

PREPARATION = Preparation((400, 700, 10))
SETTINGS = scene_config().data.to_dict() | {"held_out": 0.2}


@pytest.fixture
def folder(tmp_path):
    return write_scenes(tmp_path / "data", 2)


def load(folder, preparation=PREPARATION):
    return load_scenes(folders.find_scenes(folder), preparation, folder.parent / "cache")


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({".": 10}, [6, 2, 2]),
        ({"train": 10}, [6, 2, 2]),
        ({"Train": 10, "TEST": 3}, [8, 2, 3]),
        ({"train": 10, "val": 1}, [10, 1, 0]),
    ],
)
def test_missing_splits_come_out_of_the_training_scenes(counts, expected, tmp_path):
    for seed, (name, count) in enumerate(counts.items()):
        write_scenes(tmp_path / name, count, seed)
    splits = divide(tmp_path, SETTINGS, SETTINGS)
    assert [len(splits[split]) for split in layout.SPLITS] == expected
    assert len({scene.cube for scenes in splits.values() for scene in scenes}) == sum(expected)


def test_too_few_scenes(folder):
    with pytest.raises(InputError, match="too few"):
        divide(folder, SETTINGS, SETTINGS)


def test_cave_as_downloaded(tmp_path):
    inner = tmp_path / "toy_ms" / "toy_ms"
    inner.mkdir(parents=True)
    for band in range(1, 6):
        Image.new("L", (4, 4)).save(inner / f"toy_ms_{band:02}.png")
    Image.new("RGB", (4, 4)).save(inner / "toy_RGB.bmp")
    assert folders.find_scenes(tmp_path) == [SceneFiles("toy_ms", inner)]


def test_the_cache_is_mapped_reused_and_keyed_by_files_and_settings(folder):
    first = load(folder)
    assert isinstance(first[0].open()[1].values.base, mmap.mmap)
    written = {path: path.stat().st_mtime_ns for path in folder.parent.glob("cache/*/*.npy")}
    load(folder)
    assert {
        path: path.stat().st_mtime_ns for path in folder.parent.glob("cache/*/*.npy")
    } == written

    halved = load(folder, Preparation((400, 700, 10), white=2.0))
    np.testing.assert_array_equal(2 * halved[0].open()[1].values, first[0].open()[1].values)

    path = folder / "scene_0_0.npy"
    before = path.stat()
    np.save(path, np.load(path)[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    edited = load(folder)
    np.testing.assert_array_equal(edited[0].open()[1].values, np.load(path))
    assert [a.cube_hash == b.cube_hash for a, b in zip(first, edited, strict=True)] == [False, True]


def test_free_disk_is_checked_before_anything_is_written(folder, monkeypatch):
    needed = 2 * 14 * 18 * (7 + 3) * 4
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=needed - 1))
    with pytest.raises(InputError, match="--cache"):
        load(folder)
    assert not list(folder.parent.glob("cache/*/*.npy"))


def test_a_cubes_own_image_is_used_but_not_mixed_with_simulated_ones(folder):
    Image.new("RGB", (18, 14), (255, 51, 0)).save(folder / "scene_0_0_clean.png")
    scenes = load(folder)
    assert [scene.encoding for scene in scenes] == [PAIRED, SIMULATED]
    np.testing.assert_allclose(scenes[0].open()[0][0, 0], np.array([255.5, 51.5, 0.5]) / 255, 1e-6)
    with pytest.raises(InputError, match="scene_0_1 has no RGB"):
        check_splits({"train": scenes})
    assert load(folder, Preparation((400, 700, 10), simulate=True))[0].encoding == SIMULATED


def test_a_transposed_image_is_named(folder):
    Image.new("RGB", (14, 18), "red").save(folder / "scene_0_0.png")
    with pytest.raises(InputError, match=r"scene_0_0: .*14x18, is transposed"):
        load(folder)


def test_a_copy_in_another_split_is_refused(folder):
    shutil.copy(folder / "scene_0_0.npy", folder / "scene_0_1.npy")
    original, copy = load(folder)
    with pytest.raises(InputError, match=r"scene_0_1 \(test\) is a copy of scene_0_0"):
        check_splits({"train": [original], "test": [copy]})


@pytest.mark.parametrize("form", ["{split}/{kind}", "{kind}/{split}", "{split}_{kind}"])
def test_images_in_a_folder_of_their_own_pair_by_name_and_split(form, tmp_path):
    for split in ("train", "test"):
        cubes = write_scenes(tmp_path / form.format(split=split, kind="cubes"), 5)
        (rgb := tmp_path / form.format(split=split, kind="RGB")).mkdir(parents=True)
        for path in cubes.glob("*.npy"):
            Image.new("RGB", (18, 14)).save(rgb / f"{path.stem.title()}.png")
    splits = layout.find_splits(tmp_path, SETTINGS)
    assert {split: len(scenes) for split, scenes in splits.items()} == {"train": 5, "test": 5}
    for scene in splits["test"]:
        assert scene.image == rgb / f"{scene.cube.stem.title()}.png"


def test_every_faulty_scene_is_named_at_once(tmp_path):
    folder = write_scenes(tmp_path / "data", 6, size=(16, 16))
    paths = sorted(folder.glob("*.npy"))
    for index, path in enumerate(paths):
        image = (255 * np.load(path)[..., [5, 3, 1]]).astype(np.uint8)
        spoilt = {0: image.swapaxes(0, 1), 3: np.roll(image, 5, 0), 4: image[..., ::-1]}
        Image.fromarray(spoilt.get(index, image)).save(path.with_suffix(".png"))
    paths[1].write_bytes(paths[1].read_bytes()[:500])
    np.save(paths[2], 100 * np.load(paths[2]))
    with pytest.raises(InputError) as refusal:
        load(folder)
    faults = [
        "0_0: its image is transposed",
        "0_1.npy is damaged or cut short",
        "0_2.npy has values up to",
    ]
    faults += ["0_3: its image does not resemble", "0_4: its image has red and blue"]
    for line, fault in zip(str(refusal.value).splitlines(), faults, strict=True):
        assert fault in line


def test_a_scene_on_a_smaller_scale_is_named(tmp_path):
    folder = write_scenes(tmp_path / "data", 3)
    np.save(folder / "scene_0_1.npy", np.load(folder / "scene_0_1.npy") / 100)
    with pytest.raises(InputError, match=r"^scene_0_1 reaches 0\.00"):
        check_splits({"train": load(folder)})
