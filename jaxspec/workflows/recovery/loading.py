"""The recovery that some model folders, of any kinds, stand for."""

from collections.abc import Sequence
from pathlib import Path

from jaxspec.errors import InputError
from jaxspec.models.description import CALIBRATION, distinct_folders, read_description
from jaxspec.workflows.recovery.job import Member, Options, Recovery
from jaxspec.workflows.recovery.mixture import averaged
from jaxspec.workflows.recovery.pixels import by_calibration, by_default_model

_FOR_CALIBRATIONS = ("reference", "layout", "corners", "ramp", "greys", "flat")

Models = str | Path | Sequence[str | Path] | None
"""A model folder, several to be averaged, or None for the default model."""


def load_recovery(model: Models, options: Options) -> Recovery:
    """Open model folders, or the default model, once for any number of objects."""
    folders = [] if model is None else distinct_folders(model)
    calibrations = [one for one in folders if read_description(one)["kind"] == CALIBRATION]
    networks = [one for one in folders if one not in calibrations]
    _check_options(options, calibrations, networks)
    members: list[Member] = [(by_calibration(folder, options), [folder]) for folder in calibrations]
    if networks:
        # Flax takes a second to import, which the other models need not wait for.
        from jaxspec.workflows.recovery.networks import by_networks

        members += by_networks(networks, options)
    if len(members) > 1:
        return averaged(members)
    return members[0][0] if members else by_default_model(options)


def _check_options(options: Options, calibrations: list[Path], networks: list[Path]) -> None:
    if options.encoding not in (None, "native", "srgb"):
        raise InputError(f"--encoding is native or srgb, not {options.encoding}")
    if options.flip and not networks:
        raise InputError("--flip is for models from train")
    given = [name for name in _FOR_CALIBRATIONS if getattr(options, name) is not None]
    if given and not calibrations:
        raise InputError(f"--{given[0]} needs a --model from calibrate")
    if options.encoding == "srgb" and calibrations and not networks:
        raise InputError(
            f"{calibrations[0]} takes its own camera's photographs as they are; omit --encoding"
        )
