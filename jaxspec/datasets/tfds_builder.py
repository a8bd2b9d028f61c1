"""The TFDS builder that prepares any set of scenes."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from jaxspec.datasets.scenes import Scene
from jaxspec.spectra.recipes import PAIRED


class SpectralScenes(tfds.core.GeneratorBasedBuilder):
    """Cubes in about 0..1, with their wavelengths in nm and any images that came with them."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, splits: Mapping[str, Sequence[Scene]], data_dir: Path) -> None:
        self._splits = splits
        super().__init__(data_dir=data_dir, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        first = self._splits["train"][0]
        bands = len(first.wavelengths)

        def image(channels: int) -> tfds.features.Tensor:
            shape = (None, None, channels)
            return tfds.features.Tensor(shape=shape, dtype=np.float32, encoding="bytes")

        features = {
            "name": tfds.features.Text(),
            "wavelengths": tfds.features.Tensor(shape=(bands,), dtype=np.float64, encoding="bytes"),
            "cube": image(bands),
        }
        if first.encoding == PAIRED:
            features["rgb"] = image(first.open()[0].shape[2])
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            disable_shuffling=True,
            metadata=tfds.core.MetadataDict(track=first.track),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {
            "validation" if split == "valid" else split: self._generate_examples(scenes)
            for split, scenes in self._splits.items()
            if scenes
        }

    def _generate_examples(self, scenes: Sequence[Scene]) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, scene in enumerate(scenes):
            image, cube = scene.open()
            example = {"name": scene.name, "wavelengths": cube.wavelengths, "cube": cube.values}
            yield index, example | ({"rgb": image} if scene.encoding == PAIRED else {})

    def prepare(self) -> Path:
        """Write the data set, with no use of the network, and return its folder."""
        offline = tfds.download.DownloadConfig(try_download_gcs=False)
        # TFDS would speak of downloads and of the temporary folder, with bars even in a log.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            self.download_and_prepare(download_config=offline)
        return Path(self.data_dir)
