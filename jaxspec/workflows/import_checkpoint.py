"""Make a model folder of a checkpoint that somebody's PyTorch code saved."""

from pathlib import Path

from jaxspec.datasets.input_scaling import INPUT_SCALINGS
from jaxspec.errors import InputError
from jaxspec.models import store
from jaxspec.models.base import Model
from jaxspec.models.runs import RunMetadata
from jaxspec.runs import part_settings
from jaxspec.runs.checksums import sha256
from jaxspec.runs.configs import shipped_config
from jaxspec.spectra.containers import Bands, as_wavelengths, default_channels, wavelength_range
from jaxspec.spectra.recipes import PAIRED
from jaxspec.training.config import QUANTITIES
from jaxspec.training.protocols import TRACKS


def import_checkpoint(
    file: str | Path,
    out: str | Path,
    input_scaling: str | None = None,
    wavelengths: Bands | None = None,
    track: str | None = None,
    quantity: str = "unstated",
    overwrite: bool = False,
) -> Model:
    """Recognise a checkpoint's network and sizes from its tensors, and write it as a model.

    Args:
        file: A ``.pth`` file, which needs the extra ``torch``, or a ``.safetensors`` file. None of
            its code is run. docs/published.md lists the networks.
        out: The model's folder.
        input_scaling: ``min_max``, ``unit`` or ``half_step``; by default that of the code whose
            network it is.
        wavelengths: Its bands in nm; by default 400-700 by 10, if it has 31.
        track: The challenge that it was trained for, such as ``arad_1k``. Its scoring is then the
            default, and a report keeps the model with that track's.
        quantity: ``reflectance``, ``radiance`` or ``unstated``: a label for its cubes.
        overwrite: Replace the imported model that ``out`` holds.

    Returns:
        The model, as `load_model` opens it.

    Example:
        >>> model = api.import_checkpoint("edsr.safetensors", "edsr", track="arad_1k")
        >>> model.predict(np.zeros((4, 6, 3), np.uint8)).spectra.shape
        (4, 6, 31)
    """
    # Flax takes a second to import, which the rest of the API need not wait for.
    from jaxspec.importing.checkpoint import read_checkpoint

    file, out = Path(file), Path(out)
    for flag, value, choices in (
        ("input-scaling", input_scaling, INPUT_SCALINGS),
        ("track", track, TRACKS),
        ("quantity", quantity, QUANTITIES),
    ):
        if value is not None and value not in choices:
            raise InputError(f"--{flag} is one of {', '.join(choices)}, not {value!r}")
    store.check_import_target(out, overwrite)
    file_hash = sha256(file)
    checkpoint = read_checkpoint(file)

    config = shipped_config(checkpoint.config + (f"+{track}" if track else ""))
    with config.unlocked():
        config.network.update(checkpoint.network)
    part_settings.add_defaults(config)
    config.input_scaling = input_scaling or checkpoint.input_scaling
    config.data.quantity = quantity
    # So that a GPU gives the authors' output too.
    config.precision = "float32"
    bands = as_wavelengths(wavelengths)
    bands = wavelength_range(*config.data.wavelengths) if bands is None else bands
    if len(bands) != checkpoint.bands:
        raise InputError(
            f"{file} gives {checkpoint.bands} bands, not {len(bands)}; state them with "
            "--wavelengths FIRST,LAST,STEP"
        )
    metadata = RunMetadata(
        wavelengths=bands.tolist(),
        quantity=quantity,
        channels=list(default_channels(checkpoint.inputs)),
        encoding=PAIRED,
        track=track or "",
        camera=None,
        synthetic=False,
        config=config.to_dict(),
        steps=0,
        scenes={"train": {}, "valid": {}, "test": {}},
        fingerprints={},
        baseline=[],
        imported={
            "file": file.name,
            "sha256": file_hash,
            "source": checkpoint.source,
            "config": checkpoint.config,
        },
    )
    model = store.untrained_model(metadata)
    checkpoint.load_into(model.network)
    store.save_import(out, model)
    return store.load_model(out)
