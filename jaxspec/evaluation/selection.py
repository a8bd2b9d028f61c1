"""Which scenes a saved model may fairly be scored on."""

from collections.abc import Sequence

from jaxspec.datasets.scenes import Scene, is_copy
from jaxspec.errors import InputError
from jaxspec.models.network_folder import Description
from jaxspec.spectra.containers import describe_bands, same_bands
from jaxspec.spectra.recipes import PAIRED


def seen_names(description: Description, scenes: Sequence[Scene]) -> list[str]:
    """Name the scenes that the model trained or validated on, known by their content."""
    seen = description.sketches.items()
    return [scene.name for scene in scenes if any(is_copy(scene, *one) for one in seen)]


def set_aside(description: Description, scenes: Sequence[Scene]) -> list[Scene]:
    """Return the unseen scenes of a folder that training divided, or all those of any other."""
    if not any(scene.cube_hash in description.scenes["test"] for scene in scenes):
        return list(scenes)
    return [scene for scene in scenes if not seen_names(description, [scene])]


def check_fit(description: Description, scenes: Sequence[Scene]) -> None:
    """Refuse scenes whose bands or kind of RGB are not the model's."""
    wavelengths = description.bands
    for scene in scenes:
        if not same_bands(scene.wavelengths, wavelengths):
            raise InputError(
                f"{scene.name} ({describe_bands(scene.wavelengths)}) has other bands than the "
                f"model ({describe_bands(wavelengths)})"
            )
        if description.encoding == PAIRED != scene.encoding:
            raise InputError(
                f"the model learned from images that came with its cubes, but {scene.name} has "
                "none; put its image beside it"
            )
