"""Write a set of scenes as a TensorFlow data set (TFDS)."""

import shutil
from pathlib import Path

from ml_collections import ConfigDict

from jaxspec.datasets.tfds_builder import SpectralScenes
from jaxspec.datasets.tfds_records import INFO
from jaxspec.errors import InputError
from jaxspec.runs.atomic import atomic_files
from jaxspec.training.config import check_data
from jaxspec.workflows.scene_data import training_splits


def prepare(
    config: ConfigDict,
    data: str | Path,
    out: str | Path,
    cache: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, int]:
    """Check and divide scenes as ``train`` would, write them, and count each split's.

    ``config.data`` says how they are read. ``out`` is then a folder for ``--data``, or for
    ``tfds.builder_from_directory``. Only images that came with the cubes are stored.
    """
    check_data(config)
    out = Path(out)
    if out.resolve().is_relative_to(Path(data).resolve()):
        raise InputError(f"inside {data}, the data set would hide the scenes; give --out elsewhere")
    if out.is_file() or (out.exists() and any(out.iterdir()) and not (out / INFO).exists()):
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
