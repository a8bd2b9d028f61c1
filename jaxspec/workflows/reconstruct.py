"""Turn photographs into cubes."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Shaped

from jaxspec.capture.options import Options
from jaxspec.errors import InputError
from jaxspec.inference import LazyCube, check_options, predict_photographs
from jaxspec.io import photographs
from jaxspec.io.cubes import writing
from jaxspec.io.cubes.formats import FORMATS, read_notes
from jaxspec.io.photographs import Photograph, read_photograph
from jaxspec.models.base import Model
from jaxspec.models.prediction import Prediction, concatenate
from jaxspec.models.store import Models, load_model
from jaxspec.runs.progress import progress
from jaxspec.spectra.containers import UNNAMED_CAMERA, Cube, Wavelengths, describe_bands
from jaxspec.workflows import provenance

Image = str | Path | Shaped[np.ndarray, "..."]
Images = Image | Mapping[str, Image]
"""A file, or height x width x channels of integers or floats in 0..1; or one for each camera."""

_MOSTLY = 0.5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reconstruction(Cube):
    """A cube, with those of ``uncertainty``, ``clipped`` and ``outside_gamut`` that apply."""

    layers: dict[str, Shaped[np.ndarray, "height width"]] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)


def reconstruct(
    picture: Images, model: Models = None, encoding: str | None = None, **options: Any
) -> Reconstruction:
    """Return an image's spectra, in memory.

    Args:
        picture: A photograph's file or array, or a mapping from each camera's name to its view of
            one object.
        model: A `Model` or its folder, or several to be averaged; by default the model for sRGB
            photographs.
        encoding: For a model from ``train``, ``native`` or ``srgb``.
        options: The command's other flags, with numbers as numbers: ``crop=(x, y, width,
            height)``, ``scale``, ``tile``, ``flip``, ``aligned``, and ``match=False`` for
            ``--no-match``. ``flat`` and ``reference`` are files, the latter with any ``white``,
            ``condition``, ``layout=(rows, columns)`` and ``corners``, which are X and Y of each of
            four patches. ``ramp=(x, y, x, y)`` takes a ``reference``, or reflectances as ``greys``.

    Returns:
        A `Cube` that also has ``layers``, such as ``uncertainty``, and ``notes``.

    Example:
        >>> cube = api.reconstruct(np.full((20, 30, 3), 128, np.uint8), scale=0.5)
        >>> cube.values.shape, list(cube.layers)
        ((10, 15, 36), ['clipped'])
    """
    model, settings, shared = _open(model, encoding, options)
    with _started(model, picture, settings, shared) as cube:
        whole = concatenate(list(cube.strips))
    spectra = np.asarray(whole.spectra)
    return Reconstruction(spectra, model.info.wavelengths, whole.layers, cube.notes)


def reconstruct_to_files(
    pictures: Mapping[str, Images] | Mapping[Path, Images],
    model: Models = None,
    overwrite: bool = False,
    encoding: str | None = None,
    **options: Any,
) -> None:
    """Write cubes strip by strip, in memory that their size does not set.

    An image that is refused does not stop the others. Of several cubes, one that an earlier call
    made from the same photograph, model and options is kept, so the same call resumes.

    Args:
        pictures: By the path of each cube, its photograph as for `reconstruct`. The path's ending
            gives the format: ``.hdr`` for ENVI, ``.tif``, ``.mat``, ``.npy`` or ``.npz``.
        model: As for `reconstruct`.
        overwrite: Replace those files.
        encoding: As for `reconstruct`.
        options: As for `reconstruct`.

    Example:
        >>> api.reconstruct_to_files({"grey.hdr": np.full((20, 30, 3), 128, np.uint8)})
        >>> api.read_cube("grey.hdr").values.shape
        (20, 30, 36)
    """
    inputs = {Path(one).resolve() for given in pictures.values() for one in _files(given)}
    earlier = set()
    for out in map(Path, pictures):
        if out.resolve() in inputs:
            raise InputError(f"{out} is one of the photographs; choose another --out")
        if len(pictures) > 1 and not overwrite and out.is_file():
            earlier.add(out)
        else:
            writing.check_target(out, overwrite)
    model, settings, shared = _open(model, encoding, options)
    left = {}
    for name, images in pictures.items():
        if Path(name) not in earlier:
            left[Path(name)] = images
        elif not _is_made_from(Path(name), images, shared):
            raise InputError(
                f"{name} exists, from another photograph, model or options; choose another --out "
                "or pass --overwrite"
            )
    if earlier:
        logger.info("%d of the %d cubes are already written", len(earlier), len(pictures))
    refusals = []
    for out, images in left.items():
        try:
            with _started(model, images, settings, shared) as cube:
                _write(cube, model.info.wavelengths, out)
        except InputError as error:
            if len(pictures) == 1:
                raise
            logger.info("%s is not written: %s", out, error)
            refusals.append(error)
    if refusals:
        raise InputError(
            f"{len(refusals)} of {len(pictures)} were not written; first, {refusals[0]}"
        )


def name_outputs(inputs: Sequence[Path], out: Path, suffix: str) -> dict[Path, Path]:
    """Name the cube of each photograph: ``out`` for a single file, else a file inside ``out``."""
    if len(inputs) == 1 and not inputs[0].is_dir() and not out.is_dir():
        return {out: inputs[0]}
    if out.suffix.lower() in FORMATS or out.is_file():
        raise InputError(f"for several photographs --out is a folder, with --format; not {out}")
    files = [
        file for path in inputs for file in (_photographs_in(path) if path.is_dir() else [path])
    ]
    if twice := [stem for stem, n in Counter(file.stem.lower() for file in files).items() if n > 1]:
        raise InputError(f"two photographs are called {twice[0]}; give them in separate commands")
    if out.resolve() in {path.resolve() for path in inputs}:
        raise InputError("--out must be another folder than that of the photographs")
    named = {out / f"{file.stem}{suffix}": file for file in files}
    # The user never typed these names, so not even --overwrite may replace another's file.
    if taken := [path for path in named if writing.is_foreign_file(path)]:
        raise InputError(f"{taken[0]} exists and is not a reconstruction; choose another --out")
    return named


def _photographs_in(folder: Path) -> list[Path]:
    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    if not (found := [path for path in files if path.suffix.lower() in photographs.SUFFIXES]):
        raise InputError(f"{folder} holds no photographs")
    return found


def _open(
    models: Models, encoding: str | None, options: Mapping[str, Any]
) -> tuple[Model, Options, dict[str, Any]]:
    """Return the model, the options, and what every cube records of both."""
    with provenance.recorded_warnings() as warnings:
        model, settings = load_model(models, encoding), Options(**options)
    check_options(model, settings)
    return model, settings, provenance.of_model(model, settings) | {"warnings": warnings}


@contextmanager
def _started(
    model: Model, images: Images, settings: Options, shared: dict[str, Any]
) -> Iterator[LazyCube]:
    """Yield a cube whose notes have its provenance, and gain each warning as it is given."""
    with provenance.recorded_warnings(shared["warnings"]) as warnings:
        cube = predict_photographs(model, _read(images), settings)
        cube.notes.update(shared, source=_source(images), warnings=warnings)
        yield replace(cube, strips=_strips_then_warning(cube))


def _source(images: Images) -> list[dict[str, Any]]:
    return [provenance.of_image(image, camera) for camera, image in _named(images).items()]


def _is_made_from(cube: Path, images: Images, shared: dict[str, Any]) -> bool:
    notes, settings = read_notes(cube), shared["settings_sha256"]
    is_alike = settings is not None and notes.get("settings_sha256") == settings
    is_whole = all(file.is_file() for file in writing.value_files(cube))
    return is_alike and is_whole and notes.get("source") == _source(images)


def _strips_then_warning(cube: LazyCube) -> Iterator[Prediction]:
    yield from cube.strips
    if (outside := cube.notes["masked"].get("outside_gamut", 0)) > _MOSTLY:
        logger.warning("%.0f %% of the pixels are outside the calibration's colours", 100 * outside)


def _write(cube: LazyCube, wavelengths: Wavelengths, out: Path) -> None:
    target = writing.Target(out, cube.size, wavelengths, cube.layers)
    target.check_room(", or use --crop or --scale")
    height, width = cube.size
    bands, size = describe_bands(wavelengths), f"{target.bytes / 1e6:,.1f} MB"
    logger.info("%s: %dx%d, %s, %s; %s", out, width, height, bands, size, cube.notes["label"])
    rows = 0
    with writing.write_cube(target, cube.notes) as write, progress("rows", height) as report:
        for strip in cube.strips:
            write(np.asarray(strip.spectra), strip.layers)
            rows += len(strip.spectra)
            report(rows)
    masks = [
        f"{share:.1%} {n.replace('_', ' ')}" for n, share in sorted(cube.notes["masked"].items())
    ]
    error = cube.notes["expected_rmse"] and f"expected RMSE {cube.notes['expected_rmse']:.3f}"
    logger.info(
        "%s", "; ".join(filter(None, [", ".join(masks), error, cube.notes.get("interval")]))
    )


def _files(given: Images) -> list[str | Path]:
    return [one for one in _named(given).values() if not isinstance(one, np.ndarray)]


def _named(given: Images) -> Mapping[str, Image]:
    return given if isinstance(given, Mapping) else {UNNAMED_CAMERA: given}


def _read(given: Images) -> dict[str, Photograph]:
    def read(image: Image) -> Photograph:
        if not isinstance(image, np.ndarray):
            return read_photograph(Path(image))
        pixels = image.astype(np.float32) if image.dtype.kind == "f" else image
        if pixels.ndim != 3 or not pixels.size or not np.isfinite(pixels).all():
            raise InputError("the image must be height x width x channels, and finite")
        if pixels.dtype not in (np.uint8, np.uint16, np.float32):
            raise InputError(f"the image must be uint8, uint16 or floats, not {pixels.dtype}")
        return Photograph("the image", np.ascontiguousarray(pixels))

    return {name: read(image) for name, image in _named(given).items()}
