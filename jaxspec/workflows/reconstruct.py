"""Turn a picture into a cube with a saved model."""

import logging
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxspec.datasets.scenes import SIMULATED
from jaxspec.errors import InputError
from jaxspec.io import images, npy
from jaxspec.models.folder import load_model
from jaxspec.runs.atomic import check_replaceable
from jaxspec.spectra.containers import Cube

logger = logging.getLogger(__name__)


def reconstruct(
    picture: str | Path | Float[np.ndarray, "..."],
    model: str | Path,
    encoding: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Cube:
    """Return the spectra of a picture.

    Args:
        picture: A PNG, JPEG, TIFF or BMP file, or height x width x 3 values in 0..1.
        model: A model folder, such as the workdir of a training run.
        encoding: Must be ``native``, to confirm that the picture is of the kind that the model was
            trained on. Any other picture would give plausible but wrong spectra.
        out: A ``.npy`` file to write, with the wavelengths in a JSON file beside it.
        overwrite: Replace those files if they exist.
    """
    if out is not None:
        _check_output(Path(out), overwrite)
    rgb = picture if isinstance(picture, np.ndarray) else images.read_rgb(Path(picture))
    if rgb.ndim != 3 or rgb.shape[2] != 3 or not 0 <= rgb.min() <= rgb.max() <= 1:
        raise InputError("the picture must be height x width x 3, with values in 0..1")
    saved = load_model(Path(model))
    about = saved.description
    if encoding != "native":
        kind = (
            "linear XYZ, as in NTIRE 2020 Clean" if about.encoding == SIMULATED else "its camera's"
        )
        raise InputError(
            f"{model} takes only pictures of the kind that it was trained on ({kind}), and an sRGB "
            "photograph is not converted; if this one is of that kind, pass --encoding native"
        )
    if about.synthetic:
        logger.info("%s learned from synthetic scenes only", model)
    cube = saved.model.predict(rgb)
    if out is not None:
        npy.write(Path(out), cube, quantity=about.quantity, trained_on_synthetic=about.synthetic)
    return cube


def _check_output(out: Path, overwrite: bool) -> None:
    if out.suffix.lower() != ".npy":
        raise InputError(f"--out must name a .npy file, not {out}")
    sidecar = npy.sidecar(out)
    if sidecar.exists() and not out.exists():
        raise InputError(f"{sidecar} exists and belongs to no cube; choose another name for --out")
    check_replaceable(out, overwrite)
