"""Train an image network on scenes."""

import logging
import math
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from jaxspec.datasets import layout
from jaxspec.datasets.patches import PatchSampler, sample_pixels
from jaxspec.datasets.scenes import SIMULATED, Scene, check_splits
from jaxspec.models.affine import AffineModel
from jaxspec.models.description import DESCRIPTION
from jaxspec.models.folder import Description
from jaxspec.models.network import check_size
from jaxspec.networks.build import build_network, parameter_count
from jaxspec.runs import checkpoints, processes
from jaxspec.runs.workdir import claim_workdir
from jaxspec.spectra.containers import describe_bands
from jaxspec.training import journal
from jaxspec.training.config import FREE_KEYS, check_config
from jaxspec.training.loop import train_network
from jaxspec.workflows.scene_data import built_in_splits, cached_scenes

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
    splits = (
        built_in_splits(config.data.to_dict()) if data is None else _load(config, Path(data), cache)
    )
    first = splits["train"][0]
    sampler = PatchSampler(
        splits["train"], config.batch_size, config.patch_size, config.seed, config.flips
    )
    steps = config.steps or math.ceil(
        config.epochs * sampler.patches_per_epoch() / config.batch_size
    )
    rng = np.random.default_rng(config.seed)
    network = build_network(config.to_dict(), len(first.wavelengths), rng)
    hashes = {
        f"{split}/{scene.name}": f"{scene.cube_hash} {scene.rgb_hash}"
        for split in ("train", "valid")
        for scene in splits[split]
    }
    hashes["the list of wavelengths"] = " ".join(f"{nm:g}" for nm in first.wavelengths)
    claim = claim_workdir(
        workdir,
        command="train",
        config=config.to_dict(),
        data=hashes,
        free_keys=FREE_KEYS,
        outputs=(checkpoints.FOLDER, DESCRIPTION, journal.LINES, journal.EVENTS),
        overwrite=overwrite,
    )
    with processes.by_the_leader(claim):
        logger.info(
            "%s %sscenes; %s; RGB %s",
            ", ".join(f"{len(scenes)} {split}" for split, scenes in splits.items()),
            "synthetic " if first.synthetic else "",
            describe_bands(first.wavelengths),
            "simulated (NTIRE 2020 Clean)"
            if first.encoding == SIMULATED
            else "from their pictures",
        )
        size, device = parameter_count(network), jax.devices()[0].device_kind
        logger.info("%s parameters, %s steps, on %s", f"{size:,}", f"{steps:,}", device)
        if processes.is_leader():
            _describe(config, splits).save(workdir)
        best = train_network(config, steps, network, sampler, splits["valid"], workdir)
    return Trained(*best, test_scenes=len(splits["test"]))


def _load(config: ConfigDict, root: Path, cache: str | Path | None) -> dict[str, list[Scene]]:
    files = layout.divide(root, config.data.held_out, config.data.seed)
    sources = [source for split in files.values() for source in split]
    scenes = iter(cached_scenes(sources, config.data.to_dict(), cache))
    splits = {split: list(islice(scenes, len(listed))) for split, listed in files.items()}
    check_splits(splits)
    for scene in splits["valid"]:
        check_size(scene.name, *scene.size)
    return splits


def _describe(config: ConfigDict, splits: dict[str, list[Scene]]) -> Description:
    first = splits["train"][0]
    pixels = sample_pixels(splits["train"], _BASELINE_PIXELS, config.data.seed)
    return Description(
        wavelengths=first.wavelengths.tolist(),
        quantity=config.data.quantity,
        encoding=first.encoding,
        synthetic=first.synthetic,
        config=config.to_dict(),
        scenes={split: {s.cube_hash: s.name for s in scenes} for split, scenes in splits.items()},
        baseline=AffineModel.fit(*pixels, config.loss_floor).matrix.tolist(),
    )
