"""Which scenes a model has learned from, and so which of its folds may be scored on a scene."""

from jaxspec.datasets.scenes import Scene, is_copy, resembles_any
from jaxspec.models.base import Model
from jaxspec.models.runs import RunMetadata


def has_seen(run: RunMetadata, scene: Scene) -> bool:
    """Say whether a run trained or validated on a scene, which is known by its content."""
    if any(is_copy(scene, *seen) for seen in run.fingerprints.items()):
        return True
    if run.init is None:
        return False
    # The models before it may have seen the scene at other bands.
    own = run.scenes["train"] | run.scenes["valid"]
    earlier = [thumbnail for key, thumbnail in run.thumbnails.items() if key not in own]
    return scene.name in run.init["names"] or resembles_any(scene, earlier)


def is_fold(model: Model) -> bool:
    """Say whether a model is one run of a cross-validation."""
    return bool(model.run and model.run.metadata.fold)


def scored_members(model: Model, scene: Scene) -> list[Model]:
    """Return a model's members, less the folds that have seen a scene."""
    return [one for one in model.members if not (is_fold(one) and _saw(one, scene))]


def is_unseen(model: Model, scene: Scene) -> bool:
    """Say whether a scene is a fair test of a model, or of those of its folds that hold it out."""
    members = scored_members(model, scene)
    return bool(members) and not any(_saw(member, scene) for member in members)


def _saw(model: Model, scene: Scene) -> bool:
    return model.run is not None and has_seen(model.run.metadata, scene)
