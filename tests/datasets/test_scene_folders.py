import mmap
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from jaxspec.datasets import layout
from jaxspec.datasets.cache import Preparation, load_scenes
from jaxspec.datasets.scenes import PAIRED, SIMULATED, check_splits
from jaxspec.errors import InputError
from tests.builders import write_scenes

PREPARATION = Preparation((400, 700, 10))


@pytest.fixture
def folder(tmp_path):
    return write_scenes(tmp_path / "data", 2)


def load(folder, preparation=PREPARATION):
    return load_scenes(layout.find_scenes(folder), preparation, folder.parent / "cache")


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ({".": 10}, [6, 2, 2]),
        ({"train": 10}, [6, 2, 2]),
        ({"Train": 10, "TEST": 3}, [8, 2, 3]),
        ({"train": 10, "val": 1}, [10, 1, 0]),
    ],
)
def test_missing_splits_come_out_of_the_training_scenes(folders, expected, tmp_path):
    for seed, (name, count) in enumerate(folders.items()):
        write_scenes(tmp_path / name, count, seed)
    splits = layout.divide(tmp_path, 0.2, seed=0)
    assert [len(splits[split]) for split in layout.SPLITS] == expected
    assert len({scene.cube for scenes in splits.values() for scene in scenes}) == sum(expected)


def test_too_few_scenes(folder):
    with pytest.raises(InputError, match="too few"):
        layout.divide(folder, 0.2, seed=0)


def test_cave_as_downloaded(tmp_path):
    inner = tmp_path / "toy_ms" / "toy_ms"
    inner.mkdir(parents=True)
    for band in range(1, 6):
        Image.new("L", (4, 4)).save(inner / f"toy_ms_{band:02}.png")
    Image.new("RGB", (4, 4)).save(inner / "toy_RGB.bmp")
    assert layout.find_scenes(tmp_path) == [layout.SceneFiles("toy_ms", inner)]


def test_the_cache_is_mapped_reused_and_keyed_by_files_and_settings(folder):
    first = load(folder)
    assert isinstance(first[0].open()[1].values.base, mmap.mmap)
    written = {path: path.stat().st_mtime_ns for path in folder.parent.glob("cache/*/*")}
    load(folder)
    assert {path: path.stat().st_mtime_ns for path in folder.parent.glob("cache/*/*")} == written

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
    assert not list(folder.parent.glob("cache/*"))


def test_a_cubes_own_picture_is_used_but_not_mixed_with_simulated_ones(folder):
    Image.new("RGB", (18, 14), (255, 51, 0)).save(folder / "scene_0_0_clean.png")
    scenes = load(folder)
    assert [scene.encoding for scene in scenes] == [PAIRED, SIMULATED]
    np.testing.assert_allclose(scenes[0].open()[0][0, 0], [1, 0.2, 0])
    with pytest.raises(InputError, match="scene_0_1 has none"):
        check_splits({"train": scenes})
    assert load(folder, Preparation((400, 700, 10), simulate=True))[0].encoding == SIMULATED


def test_a_transposed_picture_is_named(folder):
    Image.new("RGB", (14, 18), "red").save(folder / "scene_0_0.png")
    with pytest.raises(InputError, match=r"scene_0_0\.png"):
        load(folder)


def test_a_copy_in_another_split_is_refused(folder):
    shutil.copy(folder / "scene_0_0.npy", folder / "scene_0_1.npy")
    original, copy = load(folder)
    with pytest.raises(InputError, match=r"scene_0_1 \(test\) is a copy of scene_0_0"):
        check_splits({"train": [original], "test": [copy]})
