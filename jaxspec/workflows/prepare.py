"""Write a set of scenes as a TensorFlow data set (TFDS)."""

import shutil
from pathlib import Path

from ml_collections import ConfigDict

from jaxspec.datasets.layout import Data
from jaxspec.datasets.tfds_builder import SpectralScenes
from jaxspec.datasets.tfds_records import INFO
from jaxspec.errors import InputError
from jaxspec.runs.atomic import TEMPORARY_PREFIX, atomic_files, expect_unchanged, finish_interrupted
from jaxspec.training.config import check_data
from jaxspec.workflows.scene_data import training_splits


def prepare(
    config: ConfigDict,
    data: Data,
    out: str | Path,
    cache: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, int]:
    """Check and divide scenes as ``train`` would, and write them as a TFDS data set.

    Args:
        config: Its ``data`` says how they are read.
        data: Scenes, as for `train`. Only images that came with the cubes are stored.
        out: The data set's folder, for ``--data`` or ``tfds.builder_from_directory``.
        cache: Where decoded scenes are kept; by default in the user's cache folder.
        overwrite: Replace the data set that ``out`` holds.

    Returns:
        The number of scenes in each split.

    Example:
        >>> values = np.random.default_rng(0).random((3, 8, 8, 31))
        >>> cubes = [api.Cube(one, api.wavelength_range(400, 700, 10)) for one in values]
        >>> api.prepare(api.load_config("configs/mlp.py"), cubes, "prepared")
        {'train': 1, 'valid': 1, 'test': 1}
    """
    check_data(config)
    out = Path(out)
    if isinstance(data, str | Path) and out.resolve().is_relative_to(Path(data).resolve()):
        raise InputError(f"inside {data}, the data set would hide the scenes; give --out elsewhere")
    finish_interrupted(out / INFO)
    expect_unchanged(out / INFO)
    is_taken = any(not entry.name.startswith(TEMPORARY_PREFIX) for entry in out.glob("*"))
    if out.is_file() or (is_taken and not (out / INFO).exists()):
        raise InputError(f"{out} holds something else; give --out a new folder")
    if (out / INFO).exists() and not overwrite:
        raise InputError(f"{out} holds a data set; choose another folder or pass --overwrite")
    splits = training_splits(config.data.to_dict(), data, cache)
    with atomic_files(out, INFO) as temporary:
        built = SpectralScenes(splits, temporary / "work").prepare()
        for file in built.iterdir():
            shutil.move(file, temporary)
        shutil.rmtree(temporary / "work")
        fresh = {file.name for file in temporary.iterdir()}
    for shard in out.glob(f"{SpectralScenes.name}-*.array_record-*"):
        if shard.name not in fresh:
            shard.unlink()
    return {split: len(scenes) for split, scenes in splits.items()}
