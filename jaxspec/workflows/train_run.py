"""One training run: its scenes, its model, its workdir and its loop."""

import logging
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from jaxspec.datasets.augmentation import Augmentation
from jaxspec.datasets.layout import Data
from jaxspec.datasets.patches import PatchSampler, sample_pixels
from jaxspec.datasets.scenes import Scene, content_hash
from jaxspec.datasets.simulated import build_simulator, fit_simulator
from jaxspec.errors import InputError
from jaxspec.evaluation.scenes import Scoring
from jaxspec.evaluation.seen import has_seen
from jaxspec.io.cameras import load_camera
from jaxspec.models import store
from jaxspec.models.base import Model
from jaxspec.models.network import SplitNetwork
from jaxspec.models.pixel_fits import AffineBaseline
from jaxspec.models.runs import RunMetadata
from jaxspec.models.trained import TrainedModel
from jaxspec.runs import checkpoints, part_settings, processes
from jaxspec.runs.records import METADATA
from jaxspec.runs.workdir import REPORT, REPORT_TABLES, claim_workdir, discard_run
from jaxspec.spectra.containers import RGB, Spectra, describe_bands, same_bands
from jaxspec.spectra.recipes import SIMULATED, Simulator
from jaxspec.training import metric_writer
from jaxspec.training.config import FREE_KEYS, LENGTH_KEYS, needs_camera
from jaxspec.training.fine_tuning import Source, initialised_from
from jaxspec.training.learners import build_learner
from jaxspec.training.loop import train_model
from jaxspec.training.preflight import try_parts
from jaxspec.training.resuming import added_keys, continued
from jaxspec.workflows.scene_data import training_splits

_BASELINE_PIXELS = 200_000
# For a run whose own loss has none. Least squares cannot do without.
_BASELINE_FLOOR = 1e-3
_OUTPUTS = (
    checkpoints.FOLDER,
    METADATA,
    REPORT,
    REPORT_TABLES,
    metric_writer.LINES,
    metric_writer.EVENTS,
)

_Splits = dict[str, list[Scene]]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """A finished run. Its workdir is a model folder, standing for the best step."""

    best_step: int
    valid_mrae: float
    test_scenes: int
    """How many scenes were kept for `jaxspec.workflows.evaluate.evaluate`."""
    synthetic: bool
    """Whether the scenes were made up."""
    folds: dict[str, "Trained"] = field(default_factory=dict)
    """A cross-validation's runs. The fields above are then their latest step, mean and sum."""


def train_run(
    config: ConfigDict,
    workdir: Path,
    data: Data | None,
    cache: str | Path | None,
    overwrite: bool,
    init: str | Path | Model | None,
    discarded: list[Path],
) -> Trained:
    """Run or resume a checked config. The runs ``discarded`` go once this one is sure to start."""
    source = None if init is None else _source(init, workdir)
    splits = training_splits(config.data.to_dict(), data, cache)
    validated = _validated(config, splits)
    pixels = sample_pixels(splits["train"], _BASELINE_PIXELS, seed=0)
    camera = _camera(config, splits["train"][0], pixels)
    sampler = _sampler(config, splits["train"], camera)
    steps = config.steps or math.ceil(
        config.epochs * sampler.patches_per_epoch() / config.batch_size
    )
    metadata = _metadata(config, splits, steps, camera, pixels)
    model = store.untrained_model(metadata)
    if model.network is not None and SplitNetwork.of(model.network).stateful:
        metadata = replace(metadata, microbatch=config.microbatch)
    if source:
        model = initialised_from(model, source)
        metadata = _started_from(metadata, source, splits)
    model.metadata = metadata if overwrite else continued(model, metadata, workdir)
    learner = build_learner(model)
    try_parts(model, learner, sampler, validated)
    claim = claim_workdir(
        workdir,
        command="train",
        config=config.to_dict(),
        data=_identity(config, splits),
        free_keys=(*FREE_KEYS, *LENGTH_KEYS, *([] if overwrite else added_keys(metadata, workdir))),
        outputs=_OUTPUTS,
        overwrite=overwrite,
    )
    with processes.by_the_leader(claim):
        _announce(model, splits)
        if processes.is_leader():
            for folder in discarded:
                discard_run(folder, "train", _OUTPUTS)
            store.save_run_metadata(workdir, model.metadata)
        best_step, valid_mrae = train_model(model, learner, sampler, validated, workdir)
    return Trained(best_step, valid_mrae, len(splits["test"]), metadata.synthetic)


def _validated(config: ConfigDict, splits: _Splits) -> list[Scene]:
    """Return the scenes that choose the checkpoint."""
    if not config.data.validate_on_test:
        return splits["valid"]
    Scoring(border=config.scoring.border).check_sizes(splits["test"])
    return splits["test"]


def _source(init: str | Path | Model, workdir: Path) -> Source:
    source = Source.of(init)
    if source.folder and source.folder.resolve() == workdir.resolve():
        raise InputError(
            f"--init is the workdir itself; fine-tune in another --workdir, or to go on with "
            f"{workdir}, omit --init and raise --config.steps"
        )
    return source


def _metadata(
    config: ConfigDict,
    splits: _Splits,
    steps: int,
    camera: Simulator | None,
    pixels: tuple[np.ndarray, Spectra],
) -> RunMetadata:
    first, seen = splits["train"][0], [*splits["train"], *splits["valid"]]
    readings, spectra = pixels
    return RunMetadata(
        wavelengths=first.wavelengths.tolist(),
        quantity=config.data.quantity,
        channels=list(first.channels),
        encoding=first.encoding,
        track=first.track,
        camera=camera.to_json() if camera else None,
        synthetic=all(scene.synthetic for scene in seen),
        config=config.to_dict(),
        steps=steps,
        scenes={split: {s.cube_hash: s.name for s in scenes} for split, scenes in splits.items()},
        fingerprints={scene.cube_hash: list(scene.fingerprint) for scene in seen},
        thumbnails={scene.cube_hash: list(scene.thumbnail) for scene in seen},
        baseline=AffineBaseline.fit(
            readings, spectra.values, config.loss_floor or _BASELINE_FLOOR
        ).tolist(),
        parts=part_settings.provenance(config.to_dict()),
    )


def _started_from(metadata: RunMetadata, source: Source, splits: _Splits) -> RunMetadata:
    """Record where the weights came from, and every scene that shaped them."""
    before = source.metadata
    names = list((before.init or {}).get("names", []))
    if before.chosen_on_test:
        names += before.scenes["test"].values()
    if not same_bands(before.bands, metadata.bands):
        # Format 1 has no thumbnails, so at other bands its scenes are known only by name.
        scenes = before.scenes["train"] | before.scenes["valid"]
        names += [name for cube_hash, name in scenes.items() if cube_hash not in before.thumbnails]
    if before.config["input_scaling"] != metadata.config["input_scaling"]:
        logger.warning(
            "%s learned from input scaled otherwise; to keep that, pass --config.input_scaling=%s",
            source.name,
            before.config["input_scaling"],
        )
    metadata = replace(
        metadata,
        init={
            "name": Path(source.name).name,
            "hash": source.weights_hash(),
            "imported": before.has_unknown_scenes,
            "names": names,
        },
        fingerprints=before.fingerprints | metadata.fingerprints,
        thumbnails=before.thumbnails | metadata.thumbnails,
    )
    if seen := [scene.name for scene in splits["test"] if has_seen(metadata, scene)]:
        logger.warning(
            "%s has seen these, so they are no fair test: %s", source.name, ", ".join(seen)
        )
    return metadata


def _camera(
    config: ConfigDict, scene: Scene, pixels: tuple[np.ndarray, Spectra]
) -> Simulator | None:
    if scene.encoding == SIMULATED:
        return build_simulator(config.data.rgb.to_dict(), scene.wavelengths)
    camera = fit_simulator(*pixels, scene.channels)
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
    return PatchSampler(
        scenes, *sizes, config.seed, config.flips, augment, config.input_scaling, config.turns
    )


def _identity(config: ConfigDict, splits: _Splits) -> dict[str, str]:
    """Return a hash of each piece of data on which the weights depend."""
    scenes = {
        f"{split}/{scene.name}": f"{scene.cube_hash} {scene.rgb_hash}"
        for split in ("train", "test" if config.data.validate_on_test else "valid")
        for scene in splits[split]
    }
    cameras = {name: content_hash(load_camera(name).values) for name in config.augment.cameras}
    bands = " ".join(f"{nm:g}" for nm in splits["train"][0].wavelengths)
    return scenes | cameras | {"the list of wavelengths": bands}


def _announce(model: TrainedModel, splits: _Splits) -> None:
    metadata = model.metadata
    counts = ", ".join(f"{len(scenes)} {split}" for split, scenes in splits.items())
    kind = "synthetic scenes" if metadata.synthetic else "scenes"
    inputs = "RGB" if model.info.channels == RGB else f"{len(metadata.channels)} channels"
    source = "from their images"
    if metadata.encoding == SIMULATED:
        source = f"simulated ({metadata.config['data']['rgb']['recipe']})"
    logger.info("%s %s; %s; %s %s", counts, kind, describe_bands(metadata.bands), inputs, source)
    if metadata.chosen_on_test:
        logger.warning("the test scenes choose the checkpoint, so they are no fair test")
    size = sum(array.size for array in jax.tree.leaves(model.trees()["weights"]))
    device = jax.devices()[0].device_kind
    logger.info("%s parameters, %s steps, on %s", f"{size:,}", f"{metadata.steps:,}", device)
