"""Scenes from a prepared TensorFlow data set (TFDS), read without TensorFlow."""

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Shaped

from jaxspec.datasets.sources import SPLIT_NAMES, stamp
from jaxspec.errors import InputError
from jaxspec.io.cubes.reading import Hints, checked
from jaxspec.io.cubes.stored import Stored
from jaxspec.spectra.containers import Cube

INFO, _FEATURES = "dataset_info.json", "features.json"
_IMAGES = ("rgb", "image")
# A TFRecord is a length, its checksum, the bytes, and their checksum.
_HEADER, _FOOTER = struct.Struct("<QI"), 4


@dataclass(frozen=True)
class Record:
    """One example, as a `jaxspec.datasets.sources.Source`."""

    name: str
    files: Any
    """The stamps of its split's files."""
    size: int
    """The mean bytes of an example."""
    image_key: str | None
    example: Callable[[int], dict[str, Any]]
    index: int
    scaled: bool
    """Whether jaxspec prepared it, and so has divided by its white already."""
    track: str
    synthetic = False

    def cube_stamp(self) -> Any:
        """Identify the cube."""
        return [self.files, self.index]

    def image_stamp(self) -> Any:
        """Identify the image, or return None if there is none."""
        return self.image_key

    def bytes_needed(self) -> int:
        """Return its share of the files, which is too little if they are compressed."""
        return self.size

    def read_cube(self, hints: Hints) -> tuple[Cube, str]:
        """Return the cube, and the example's ``name`` if it has one."""
        example = self.example(self.index)
        hints = replace(hints, white=1.0) if self.scaled else hints
        stated = np.array(example["wavelengths"], float) if "wavelengths" in example else None
        name = example.get("name", "")
        name = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
        cube = checked(Path(name or self.name), Stored(example["cube"], stated), hints)
        return cube.whole(), name

    def read_image(self) -> Shaped[np.ndarray, "height width channels"]:
        """Return the image's stored values."""
        pixels = self.example(self.index)[str(self.image_key)]
        if pixels.ndim not in (2, 3) or not pixels.size or not np.isfinite(pixels).all():
            raise InputError(
                f"{self.name}: {self.image_key} is not finite height x width x channels"
            )
        return np.atleast_3d(pixels)


def find_prepared(root: Path) -> Path | None:
    """Return the one data set at or a little below ``root``, as in NAME/CONFIG/VERSION."""
    found = [info.parent for depth in range(4) for info in root.glob("*/" * depth + INFO)]
    found = [one for one in found if (one / _FEATURES).exists() and "incomplete" not in one.name]
    if len(found) > 1:
        raise InputError(f"{root} holds several TFDS data sets; name one, such as {found[0]}")
    return found[0] if found else None


def find_splits(folder: Path) -> dict[str, list[Record]]:
    """Return the examples of the splits with the usual names. They need a feature ``cube``."""
    import tensorflow_datasets as tfds

    # TFDS would import any module that this file names.
    text = (folder / _FEATURES).read_text(encoding="utf-8")
    if "\\u" in text or re.search(
        r'"(?:python_?[cC]lass_?[nN]ame|type)"\s*:\s*"(?!tensorflow_datasets\.core\.features\.)',
        text,
    ):
        raise InputError(f"{folder} has a custom feature, whose code jaxspec will not run")
    try:
        builder = tfds.builder_from_directory(folder)
    except Exception as error:  # Its errors for a damaged folder are of many types.
        raise InputError(f"{folder} cannot be read as a TFDS data set: {error}") from error
    if "cube" not in builder.info.features:
        raise InputError(f"{folder} has no feature called cube, only {list(builder.info.features)}")
    names = {name: split for split, names in SPLIT_NAMES.items() for name in names}
    splits = {names[n]: _records(builder, n) for n in builder.info.splits if n in names}
    if not splits:
        raise InputError(f"{folder} has no split called train, validation or test")
    return splits


def _records(builder: Any, split: str) -> list[Record]:
    info, features = builder.info.splits[split], builder.info.features
    paths = [Path(path) for path in info.filepaths]
    stamps = [stamp(path) for path in paths]
    # TFDS gives random access to its other formats, but reads its default one with TensorFlow.
    by_hand = builder.info.file_format is None or builder.info.file_format.value == "tfrecord"
    spans = list(_tfrecord_spans(paths)) if by_hand else []

    source = cache(lambda: builder.as_data_source(split))

    @lru_cache(maxsize=1)
    def example(index: int) -> dict[str, Any]:
        try:
            if not by_hand:
                return source()[index]
            path, start, length = spans[index]
            content = np.fromfile(path, np.uint8, length, offset=start).tobytes()
            return features.deserialize_example_np(content)
        except Exception as error:  # As above.
            raise InputError(f"example {index} of {split} cannot be read: {error}") from error

    image = next((key for key in _IMAGES if key in features), None)
    ours = builder.name == "spectral_scenes"
    track = str((builder.info.metadata or {}).get("track", "")) if ours else ""
    size = sum(path.stat().st_size for path in paths) // max(1, info.num_examples)
    return [
        Record(f"{split}_{index:05}", stamps, size, image, example, index, ours, track)
        for index in range(info.num_examples)
    ]


def _tfrecord_spans(paths: Sequence[Path]) -> Iterator[tuple[Path, int, int]]:
    """Yield each record's file, start and length."""
    for path in paths:
        with path.open("rb") as file:
            while len(header := file.read(_HEADER.size)) == _HEADER.size:
                start, length = file.tell(), _HEADER.unpack(header)[0]
                if start + length > path.stat().st_size:
                    raise InputError(f"{path} is cut short, or is not a TFRecord file")
                yield path, start, length
                file.seek(length + _FOOTER, 1)
