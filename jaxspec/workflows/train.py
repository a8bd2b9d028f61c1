"""Train a model on scenes."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from jaxspec.datasets.augmentation import Augmentation
from jaxspec.datasets.patches import PatchSampler, sample_pixels
from jaxspec.datasets.scenes import Scene, content_hash
from jaxspec.datasets.simulated import build_simulator, fit_simulator
from jaxspec.errors import InputError
from jaxspec.io.cameras import load_camera
from jaxspec.models.affine import AffineModel
from jaxspec.models.description import DESCRIPTION
from jaxspec.models.network import check_size
from jaxspec.models.network_folder import Description
from jaxspec.networks.build import parameter_count
from jaxspec.runs import checkpoints, processes
from jaxspec.runs.workdir import REPORT, claim_workdir
from jaxspec.spectra.containers import Spectra, describe_bands
from jaxspec.spectra.recipes import SIMULATED, Simulator
from jaxspec.training import metric_writer
from jaxspec.training.config import FREE_KEYS, check_config, needs_camera
from jaxspec.training.loop import train_network
from jaxspec.workflows.scene_data import training_splits

_BASELINE_PIXELS = 200_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """A finished run. Its workdir is a model folder, standing for the best step."""

    best_step: int
    valid_mrae: float
    test_scenes: int
    """How many scenes were kept for `jaxspec.workflows.evaluate.evaluate`."""


def train(
    config: ConfigDict,
    workdir: str | Path,
    data: str | Path | None = None,
    cache: str | Path | None = None,
    overwrite: bool = False,
) -> Trained:
    """Run or resume training.

    Args:
        config: See ``configs/drnda.py``.
        workdir: Receives the model's description, its checkpoints and its metrics.
        data: A folder of scenes; by default the built-in synthetic ones.
        cache: Where decoded scenes are kept; by default in the user's cache folder.
        overwrite: Discard the run that the workdir holds.
    """
    check_config(config)
    workdir = Path(workdir)
    splits = training_splits(config.data.to_dict(), data, cache)
    for scene in splits["valid"]:
        check_size(scene.name, *scene.size)
    first = splits["train"][0]
    pixels = sample_pixels(splits["train"], _BASELINE_PIXELS, config.data.seed)
    camera = _camera(config, first, pixels)
    sampler = _sampler(config, splits["train"], camera)
    steps = config.steps or math.ceil(
        config.epochs * sampler.patches_per_epoch() / config.batch_size
    )
    description = Description(
        wavelengths=first.wavelengths.tolist(),
        quantity=config.data.quantity,
        encoding=first.encoding,
        track=first.track,
        camera=camera.to_json() if camera else None,
        synthetic=first.synthetic,
        config=config.to_dict(),
        steps=steps,
        scenes={split: {s.cube_hash: s.name for s in scenes} for split, scenes in splits.items()},
        sketches={s.cube_hash: list(s.fingerprint) for s in [*splits["train"], *splits["valid"]]},
        baseline=AffineModel.fit(*pixels, config.loss_floor).matrix.tolist(),
    )
    network = description.build(config.seed)
    claim = claim_workdir(
        workdir,
        command="train",
        config=config.to_dict(),
        data=_identity(config, splits),
        free_keys=FREE_KEYS,
        outputs=(
            checkpoints.FOLDER,
            DESCRIPTION,
            REPORT,
            metric_writer.LINES,
            metric_writer.EVENTS,
        ),
        overwrite=overwrite,
    )
    with processes.by_the_leader(claim):
        logger.info("%s", _summary(config, splits))
        size, device = parameter_count(network), jax.devices()[0].device_kind
        logger.info("%s parameters, %s steps, on %s", f"{size:,}", f"{steps:,}", device)
        if processes.is_leader():
            description.save(workdir)
        matrix = camera.matrix if camera else None
        best = train_network(config, steps, network, matrix, sampler, splits["valid"], workdir)
    return Trained(*best, test_scenes=len(splits["test"]))


def _camera(
    config: ConfigDict, scene: Scene, pixels: tuple[np.ndarray, Spectra]
) -> Simulator | None:
    if scene.encoding == SIMULATED:
        return build_simulator(config.data.rgb.to_dict(), scene.wavelengths)
    camera = fit_simulator(*pixels)
    if camera is None and (uses := needs_camera(config)):
        raise InputError(
            f"{uses[0]} needs a known camera, but no one linear camera gives these scenes' "
            "images; go without it, or pass --config.data.simulate=True"
        )
    return camera


def _sampler(config: ConfigDict, scenes: list[Scene], camera: Simulator | None) -> PatchSampler:
    augment = None
    if camera and any(config.augment.values()):
        augment = Augmentation.of(config.augment.to_dict(), camera, scenes[0].wavelengths)
    sizes = config.batch_size, config.patch_size
    return PatchSampler(scenes, *sizes, config.seed, config.flips, augment)


def _identity(config: ConfigDict, splits: dict[str, list[Scene]]) -> dict[str, str]:
    """Return a hash of each piece of data on which the weights depend."""
    scenes = {
        f"{split}/{scene.name}": f"{scene.cube_hash} {scene.rgb_hash}"
        for split in ("train", "valid")
        for scene in splits[split]
    }
    cameras = {name: content_hash(load_camera(name).values) for name in config.augment.cameras}
    bands = " ".join(f"{nm:g}" for nm in splits["train"][0].wavelengths)
    return scenes | cameras | {"the list of wavelengths": bands}


def _summary(config: ConfigDict, splits: dict[str, list[Scene]]) -> str:
    first = splits["train"][0]
    counts = ", ".join(f"{len(scenes)} {split}" for split, scenes in splits.items())
    simulated = f"simulated ({config.data.rgb.recipe})"
    return (
        f"{counts} {'synthetic ' * first.synthetic}scenes; {describe_bands(first.wavelengths)}; "
        f"RGB {simulated if first.encoding == SIMULATED else 'from their images'}"
    )
