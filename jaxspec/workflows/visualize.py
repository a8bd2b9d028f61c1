"""Visualize a cube: as an image under some light, or as a page to explore."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from jaxspec.errors import InputError
from jaxspec.io import images
from jaxspec.io.cubes.formats import source_files
from jaxspec.io.cubes.reading import Hints, StoredCube, open_cube
from jaxspec.io.lamps import load_light
from jaxspec.report import rendering, viewer
from jaxspec.runs.atomic import atomic_path, check_replaceable
from jaxspec.runs.workdir import as_paths
from jaxspec.spectra.containers import Bands, Cube, as_wavelengths, check_unit_range


def render(
    cube: str | Path | Cube,
    illuminant: str | Path = "D65",
    out: str | Path | None = None,
    wavelength: float | None = None,
    adapt: bool = True,
    white: float | None = None,
    wavelengths: Bands | None = None,
    overwrite: bool = False,
    variable: str | None = None,
) -> UInt8[np.ndarray, "height width *channels"]:
    """Return a cube of reflectances as an 8-bit sRGB image.

    Args:
        cube: A cube or its file.
        illuminant: A CIE illuminant's name, or a lamp's file.
        out: A PNG, JPEG, TIFF or BMP file to write.
        wavelength: In nm. Show this alone, in grey, and no illuminant.
        adapt: Show the scene to an eye that is used to the light, so that white stays white.
        white: The stored value that stands for 1; by default 1, or an integer type's largest.
        wavelengths: The bands, in nm, of a file that states none.
        overwrite: Replace ``out``.
        variable: The cube's name, in a MATLAB, NumPy, HDF5 or NetCDF file that holds several.

    Returns:
        Height x width x 3 bytes, or height x width for one wavelength.

    Example:
        >>> grey = api.Cube(np.full((4, 6, 31), 0.5), api.wavelength_range(400, 700, 10))
        >>> api.render(grey, "A", out="tungsten.png").shape
        (4, 6, 3)
    """
    if out is not None:
        _check_out(Path(out), cube, images.SUFFIXES, overwrite)
    stored = _open(cube, white, wavelengths, variable)
    if wavelength is None:
        image = rendering.relit(stored, load_light(illuminant), adapt)
    else:
        image = rendering.one_wavelength(stored, wavelength)
    if out is not None:
        with atomic_path(Path(out)) as temporary:
            temporary.write_bytes(images.encode_image(image, temporary.suffix.lower()))
    return image


def view(
    cube: str | Path | Cube,
    out: str | Path,
    illuminants: str | Path | Sequence[str | Path] = (),
    white: float | None = None,
    wavelengths: Bands | None = None,
    overwrite: bool = False,
    variable: str | None = None,
) -> None:
    """Write one HTML page, under 30 MB, in which to explore a cube.

    Args:
        cube: A cube or its file.
        out: The ``.html`` file to write.
        illuminants: Further CIE illuminants' names, or lamps' files, for the page's menu.
        white: The stored value that stands for 1; by default 1, or an integer type's largest.
        wavelengths: The bands, in nm, of a file that states none.
        overwrite: Replace ``out``.
        variable: The cube's name, in a MATLAB, NumPy, HDF5 or NetCDF file that holds several.

    Example:
        >>> grey = api.Cube(np.full((4, 6, 31), 0.5), api.wavelength_range(400, 700, 10))
        >>> api.view(grey, "grey.html", illuminants=["F11"])
        >>> Path("grey.html").exists()
        True
    """
    _check_out(Path(out), cube, (".html", ".htm"), overwrite)
    names: list[str | Path] = [*viewer.LIGHTS, *as_paths(illuminants)]
    lights = {Path(name).name: load_light(name) for name in names}
    page = viewer.build_page(_open(cube, white, wavelengths, variable), lights)
    with atomic_path(Path(out)) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _check_out(
    out: Path, cube: str | Path | Cube, suffixes: Sequence[str], overwrite: bool
) -> None:
    if out.suffix.lower() not in suffixes:
        raise InputError(f"--out must end in one of {', '.join(suffixes)}, but is {out}")
    inputs = [] if isinstance(cube, Cube) else source_files(Path(cube))
    if out.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{out} is the cube itself, or part of it; choose another --out")
    check_replaceable(out, overwrite)


def _open(
    cube: str | Path | Cube, white: float | None, wavelengths: Bands | None, variable: str | None
) -> StoredCube:
    if not isinstance(cube, Cube):
        return open_cube(Path(cube), Hints(as_wavelengths(wavelengths), white, variable=variable))
    if variable:
        raise InputError("variable goes only with a file")
    check_unit_range(cube.values, "the cube", white)
    # A `Reconstruction` has both.
    layers, notes = getattr(cube, "layers", {}), getattr(cube, "notes", {})
    return StoredCube("cube", cube.values, cube.wavelengths, white or 1.0, (), layers, notes)
