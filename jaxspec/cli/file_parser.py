"""The flags of the commands that show or convert a file."""

from argparse import ArgumentParser
from pathlib import Path

from jaxspec.cli.flag_types import numbers, positive

BAND_RANGE = numbers("FIRST,LAST,STEP", positive)


def add_render(parser: ArgumentParser) -> None:
    """Add the flags of ``render``."""
    _add_cube(parser)
    parser.add_argument("--out", type=Path, required=True, help="a .png, .jpg or .tif file")
    light = parser.add_mutually_exclusive_group().add_argument
    light("--illuminant", default="D65", help="A, D50, D65 (default), F2, ..., or a lamp's file")
    light("--wavelength", type=positive, metavar="NM", help="show this wavelength alone")
    parser.add_argument("--no-adapt", action="store_true", help="keep the light's colour cast")


def add_view(parser: ArgumentParser) -> None:
    """Add the flags of ``view``."""
    _add_cube(parser)
    add = parser.add_argument
    add("--out", type=Path, metavar="PAGE", help="default: the cube's name with .html")
    add("--illuminant", action="append", default=[], help="add a name or a lamp's file to the menu")


def add_convert(parser: ArgumentParser) -> None:
    """Add the flags of ``convert``."""
    parser.epilog = (
        "Tables are written as .csv, .tsv, .xlsx, .txt (CGATS), .ti3, .cie, .sp or .cxf, and cubes "
        "as .hdr (ENVI), .tif, .mat, .npy or .npz."
    )
    parser.add_argument("source", type=Path, metavar="IN", help="a table, a cube, or band images")
    parser.add_argument("out", type=Path, metavar="OUT", help="its ending gives the format")
    parser.add_argument("--resample", **BAND_RANGE, help="interpolate to these bands, in nm")
    add_condition(parser)
    add_reading(parser)


def add_condition(parser: ArgumentParser) -> None:
    """Add ``--condition``."""
    parser.add_argument("--condition", metavar="NAME", help="of a table with several, such as M0")


def add_reading(parser: ArgumentParser, assumed: str = "") -> None:
    """Add the flags that say what a cube's file does not, and ``--overwrite``."""
    add = parser.add_argument
    add("--white", type=positive, help="the stored value that stands for 1")
    add("--wavelengths", **BAND_RANGE, help=f"if a cube states none{assumed}")
    add("--variable", metavar="NAME", help="the cube, in a file that holds several arrays")
    add("--overwrite", action="store_true", help="replace the output")


def _add_cube(parser: ArgumentParser) -> None:
    kinds = "a .hdr, .tif, .mat, .npy, .npz, .h5 or .nc file, or band images"
    parser.add_argument("cube", type=Path, metavar="CUBE", help=kinds)
    add_reading(parser)
