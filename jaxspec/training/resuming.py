"""What a run that goes on takes over from its workdir."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxspec.datasets.input_scaling import HALF_STEP
from jaxspec.errors import InputError
from jaxspec.models import store
from jaxspec.models.restoring import restore
from jaxspec.models.runs import RunMetadata
from jaxspec.models.trained import TrainedModel
from jaxspec.runs import checkpoints
from jaxspec.runs.records import flatten
from jaxspec.runs.workdir import START_AGAIN
from jaxspec.training.published import DRNDA_RECIPE

logger = logging.getLogger(__name__)


def continued(model: TrainedModel, wanted: RunMetadata, workdir: Path) -> RunMetadata:
    """Return a run's metadata with the history of the run that the workdir holds, if any."""
    saved = store.read_run_metadata(workdir)
    if saved is None:
        return wanted
    if saved.imported:
        raise InputError(f"{workdir} was imported; give it as --init, with another --workdir")
    stored = checkpoints.Checkpoints(workdir)
    reached = max(stored.sound_steps(), default=None)
    if not reached:
        if saved.init and not wanted.init:
            raise InputError(f"{workdir} has saved nothing yet; give it its --init again")
        return wanted
    if wanted.init and wanted.init["hash"] != (saved.init or {}).get("hash"):
        start = f"other weights, of {saved.init['name']}" if saved.init else "random weights"
        raise InputError(
            f"{workdir} holds a run that started from {start}; omit --init to resume it, or "
            f"{START_AGAIN}"
        )
    if saved.config["input_scaling"] == HALF_STEP != wanted.config["input_scaling"]:
        raise InputError(
            f"{workdir} holds a run with other settings: input_scaling was {HALF_STEP}; if it is a "
            f"paper run of jaxspec 0.1.0, resume it as the variant {DRNDA_RECIPE}; or {START_AGAIN}"
        )
    if wanted.steps < saved.steps:
        raise InputError(
            f"{workdir} holds a run with other settings: steps was {saved.steps} and is now "
            f"{wanted.steps}, but may only grow; {START_AGAIN}"
        )
    if wanted.microbatch != saved.microbatch:
        raise InputError(
            f"{workdir} holds a run with other settings: microbatch was {saved.microbatch}, which "
            f"with BatchNorm or Dropout changes the result; {START_AGAIN}"
        )
    if "network" in saved.parts and _same_network(saved, wanted):
        restore(model, stored, reached, saved)
    extension = [[reached, saved.steps]] if wanted.steps > saved.steps else []
    return replace(
        wanted,
        init=saved.init,
        fingerprints=saved.fingerprints | wanted.fingerprints,
        thumbnails=saved.thumbnails | wanted.thumbnails,
        earlier_steps=saved.earlier_steps + extension,
        parts=_code_history(saved, wanted) if reached < wanted.steps else saved.parts,
    )


def _same_network(saved: RunMetadata, wanted: RunMetadata) -> bool:
    """Say whether only the code can differ. Other settings are refused later, by name."""
    old, new = (json.loads(json.dumps(flatten(one.config))) for one in (saved, wanted))
    same = all(old[key] == new.get(key) for key in old if key.startswith(("network.", "head.")))
    return same and (saved.channels, saved.wavelengths) == (wanted.channels, wanted.wavelengths)


def added_keys(wanted: RunMetadata, workdir: Path) -> list[str]:
    """Name the settings that a user's parts have gained since the workdir's run began."""
    saved = store.read_run_metadata(workdir)
    if saved is None or saved.parts == wanted.parts:
        return []
    return list(set(flatten(wanted.config)) - set(flatten(saved.config)))


def _code_history(saved: RunMetadata, wanted: RunMetadata) -> dict[str, dict[str, Any]]:
    """Record a part whose code was edited during the run, so that no report pools it."""
    parts = {}
    for kind, part in wanted.parts.items():
        before = saved.parts.get(kind, part)
        earlier = before.get("earlier_hashes", [])
        if before["source_hash"] != part["source_hash"] and before["name"] == part["name"]:
            logger.warning(
                "the code of the %s %s has changed since the run began", kind, part["name"]
            )
            earlier = [*earlier, before["source_hash"]]
        parts[kind] = part | {"earlier_hashes": earlier} if earlier else part
    return parts
