"""What the models from ``train`` share: their preprocessing, and weights in a checkpoint."""

from abc import abstractmethod
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from jaxspec.datasets.input_scaling import MIN_MAX, InputScaling, unit_range
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.io.tables.reading import Readings
from jaxspec.models.base import Model, ModelInfo, hash_of_leaves
from jaxspec.models.default import default_model
from jaxspec.models.preprocessing import Encoder, Preprocessing
from jaxspec.models.runs import RunMetadata
from jaxspec.spectra.containers import RGB, interpolation
from jaxspec.spectra.recipes import ARAD_1K, SIMULATED

_PROBE_PIXELS = 64
_PIXELS_AT_ONCE = 2**20

Trees = dict[str, Any]
"""Named trees of arrays, as a checkpoint holds them."""

MODEL_TREES = ("weights", "buffers")
"""Those of a checkpoint's trees that are the model."""


class SceneCamera(Preprocessing):
    """Takes images like those of the training scenes, or converts ordinary photographs to such.

    ``input_scaling`` is as in a config. ``encoding`` is ``native``, ``srgb``, or None if the
    user has not said which a file is.
    """

    flags = ("flip",)

    def __init__(
        self, metadata: RunMetadata, input_scaling: str, encoding: str | None = None
    ) -> None:
        self.encoding = "srgb" if encoding == "srgb" else metadata.encoding
        super().__init__(RGB if self.takes_srgb else tuple(metadata.channels))
        self._metadata, self._input_scaling, self._stated = metadata, input_scaling, encoding
        self._simulator = metadata.simulator
        self.camera_matrix = self._simulator.matrix if self._simulator else None

    def with_encoding(self, encoding: str) -> Preprocessing:
        return SceneCamera(self._metadata, self._input_scaling, encoding)

    def camera_facts(self) -> dict[str, Any]:
        facts = super().camera_facts() | {"kind of RGB": self._metadata.encoding}
        camera = self._simulator
        if camera is None or self._metadata.encoding != SIMULATED:
            is_unknown = self._metadata.imported and not self._metadata.track
            return facts if is_unknown else facts | {"track": self._metadata.track or "none"}
        recipe = f"{camera.recipe}, noise {camera.noise:g}, JPEG {camera.jpeg}"
        return facts | {"recipe": recipe, "simulated sensitivities": camera.matrix}

    def for_array(self, stored: Shaped[np.ndarray, "... channels"]) -> Encoder:
        if self.takes_srgb:
            return self._from_srgb(default_model().preprocessing.for_array(stored), stored)
        return Encoder(
            InputScaling.of(stored, self._input_scaling).apply, notes={"encoding": "native"}
        )

    def for_photograph(self, photo: Photograph) -> Encoder:
        if self._file_encoding(has_profile=bool(photo.profile)) == "native":
            return self.for_array(photo.pixels)
        return self._from_srgb(default_model().preprocessing.for_photograph(photo), photo.pixels)

    def read_table(
        self, table: Readings, full_scale: float | None
    ) -> Shaped[np.ndarray, "samples channels"]:
        self._file_encoding(has_profile=False)
        values = super().read_table(table, full_scale)
        # Bytes are read as in an image, with the half step that truncation took.
        levels = np.round(255 * values)
        are_bytes = 0 <= values.min() <= values.max() <= 1 and np.allclose(255 * values, levels)
        return levels.astype(np.uint8) if are_bytes else values

    def _file_encoding(self, has_profile: bool) -> str:
        if self._stated:
            return self._stated
        if len(self.channels) != len(RGB):
            return "native"
        self._check_convertible()
        if has_profile:
            return "srgb"
        raise InputError(
            "say what the image is: --encoding srgb for an ordinary photograph, or "
            "--encoding native for linear readings as from simulate, on which the model trained"
        )

    def _check_convertible(self) -> None:
        camera = self._simulator if self._metadata.encoding == SIMULATED else None
        # ARAD 1K's recipe exposes each image by its mean, which one strip cannot know.
        if camera is None or camera.recipe == ARAD_1K:
            raise InputError(
                "the model takes only images from the camera of its training scenes, to which an "
                "sRGB photograph cannot be converted; if this is from it, pass --encoding native"
            )

    def _from_srgb(self, to_linear_srgb: Encoder, stored: Shaped[np.ndarray, "... 3"]) -> Encoder:
        """Make the image that the training's simulation would make of a plausible reflectance."""
        self._check_convertible()
        guesser, bands = default_model(), self._metadata.bands
        matrix = interpolation(guesser.info.wavelengths, bands, hold_ends=True) @ self.camera_matrix

        def encode(values: np.ndarray) -> np.ndarray:
            return np.asarray(guesser.apply(to_linear_srgb.encode(values)).spectra) @ matrix

        scaling = InputScaling()
        if self._input_scaling == MIN_MAX:
            pixels = stored.reshape(-1, stored.shape[-1])
            parts = np.array_split(pixels, 1 + len(pixels) // _PIXELS_AT_ONCE)
            extremes = [(x.min(), x.max()) for x in map(encode, map(unit_range, parts))]
            scaling = InputScaling.of(np.array(extremes), MIN_MAX)
        return Encoder(lambda values: scaling.apply(encode(values)), notes={"encoding": "srgb"})


class TrainedModel(Model):
    """A model that ``train`` makes. A subclass's constructor gives the untrained one."""

    def __init__(self, metadata: RunMetadata, kind: str, spatial: bool) -> None:
        self.metadata = metadata
        self.name = metadata.config["network"]["name"]
        self.preprocessing = SceneCamera(metadata, metadata.config["input_scaling"])
        source = "synthetic scenes only" if metadata.synthetic else "scenes"
        origin = f"learned from {source}"
        if metadata.imported:
            origin = f"was imported from {metadata.imported['file']}"
        self.info = ModelInfo(
            wavelengths=metadata.bands,
            channels=tuple(metadata.channels),
            quantity=metadata.quantity,
            encoding=metadata.encoding,
            spatial=spatial,
            label=f"estimate of {kind} that {origin}",
            synthetic=metadata.synthetic,
        )

    @property
    def sha256(self) -> str:
        return hash_of_leaves(self.trees())

    def probe(self) -> Float[np.ndarray, "pixels bands"]:
        """Return some of its output for a fixed image, by which edited code can be checked."""
        side, channels = self.metadata.config["patch_size"], len(self.metadata.channels)
        shape = (side, side, channels) if self.info.spatial else (_PROBE_PIXELS, channels)
        image = np.random.default_rng(0).uniform(0.05, 0.6, shape)
        spectra = np.asarray(self.apply(image).spectra, np.float32)
        return np.resize(spectra, (_PROBE_PIXELS, len(self.info.wavelengths)))

    @abstractmethod
    def trees(self) -> Trees:
        """Return its ``weights`` and, if it has any such as BatchNorm's, its ``buffers``."""

    @abstractmethod
    def with_trees(self, trees: Trees) -> "TrainedModel":
        """Return the same model with other `trees`. Any further ones are ignored."""

    @abstractmethod
    def traced(self, size: tuple[int, int]) -> Any:
        """Return the jaxpr of its plain form on an image of this size, to count its operations."""
