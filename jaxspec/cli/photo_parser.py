"""The flags of the commands that work on photographs."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from jaxspec.cli.file_parser import add_condition
from jaxspec.cli.flag_types import numbers, positive

_METHODS = (
    "auto (default), pseudo-inverse, wiener, pca, polynomial, root-polynomial, kernel, "
    "wiener-kernel, shape-kernel, network, ensemble, prior, or a registered one"
)


def add_calibrate(parser: ArgumentParser) -> None:
    """Add the flags of ``calibrate``."""
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="a photograph, a table, or a .toml file")
    add("--out", type=Path, required=True, metavar="MODEL", help="the model folder to write")
    add("--method", default="auto", metavar="NAME", help=_METHODS)
    add_chart(parser, "the measured spectra of the chart or the readings")
    add("--check", type=Path, metavar="PHOTO", help="a second chart, which refines the interval")
    add("--check-reference", type=Path, metavar="SPECTRA", help="the second chart's spectra")
    add("--flat", type=Path, metavar="PHOTO", help="an even white card, to correct uneven light")
    add("--overwrite", action="store_true", help="replace the calibration in --out")


def add_chart(parser: ArgumentParser, reference: str) -> None:
    """Add the flags that describe a chart, or a table in its place."""
    add = parser.add_argument
    add("--reference", type=Path, metavar="SPECTRA", help=reference)
    add("--layout", metavar="ROWSxCOLS", help="for a chart that is no Classic or SG")
    add("--corners", **numbers("X,Y,X,Y,X,Y,X,Y"), help="centres of the corner patches, in turn")
    add("--white", type=positive, help="the spectra's value for a reflectance of 1, such as 100")
    add_condition(parser)
    add("--full-scale", type=positive, metavar="N", help="a table's largest possible reading")


def add_views(parser: ArgumentParser) -> None:
    """Add the flags for the photographs that a calibration is applied to."""
    add = parser.add_argument
    add(
        "--view", type=_view, action="append", default=[], metavar="CAMERA=PHOTO", help="repeatable"
    )
    add("--no-match", action="store_true", help="do not look for a chart in the frame")


def add_encoding(parser: ArgumentParser) -> None:
    """Add ``--encoding``."""
    meaning = "for a model from train: its own kind of image, or an ordinary one"
    parser.add_argument("--encoding", choices=("native", "srgb"), help=meaning)


def add_tile(parser: ArgumentParser) -> None:
    """Add ``--tile``."""
    meaning = "for a network (default: whole up to 2.1 megapixels, else 512)"
    parser.add_argument("--tile", type=int, metavar="PIXELS", help=meaning)


def add_reconstruct(parser: ArgumentParser) -> None:
    """Add the flags of ``reconstruct``."""
    add = parser.add_argument
    add("inputs", type=Path, nargs="*", metavar="INPUT", help="photographs, folders, or a table")
    add("--model", type=Path, action="append", help="a model folder; several are averaged")
    parser.epilog = "Without --model, the result is an uncalibrated estimate."
    add("--out", type=Path, required=True, help="a cube, such as .hdr; a folder; or a table")
    add(
        "--format",
        choices=("hdr", "tif", "mat", "npy", "npz"),
        help="of the cubes in a folder (hdr)",
    )
    add("--crop", **numbers("X,Y,WIDTH,HEIGHT", int), help="only this part, in pixels")
    add("--scale", type=positive, default=1.0, help="reduce by this factor, such as 0.25")
    add_encoding(parser)
    add_tile(parser)
    add("--flip", action="store_true", help="for a network: average with the image upside down")
    add_views(parser)
    add("--aligned", action="store_true", help="the views need no registration")
    add_chart(parser, "the spectra of a chart or a ramp in the frame")
    add("--ramp", **numbers("X,Y,X,Y"), help="centres of the end patches of a grey ramp")
    add("--greys", **numbers("V,V,..."), help="the ramp's reflectances, in place of --reference")
    add("--flat", type=Path, metavar="PHOTO", help="a flat field in place of the calibration's")
    add("--overwrite", action="store_true", help="replace the output")


def _view(text: str) -> tuple[str, Path]:
    camera, _, photo = text.partition("=")
    if not camera or not photo:
        raise ArgumentTypeError(f"takes CAMERA=PHOTO, not {text!r}")
    return camera, Path(photo)
