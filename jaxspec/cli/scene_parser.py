"""The flags of the commands that work on scenes."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

from jaxspec.cli import file_parser, photo_parser
from jaxspec.cli.flag_types import numbers, positive

_RECIPES = ("ntire2020_clean", "ntire2020_real_world", "ntire2022", "float")


def add_data(parser: ArgumentParser, data_help: str) -> None:
    """Add ``--data`` and ``--cache``."""
    parser.add_argument("--data", type=Path, metavar="PATH", help=data_help)
    _add_cache(parser)


def add_scoring(parser: ArgumentParser) -> None:
    """Add the flags that change a score on scenes."""
    parser.epilog = "--config.data.white, .wavelengths, .variable, .track and .name describe files."
    add = parser.add_argument
    _add_metric_flags(parser)
    add("--flip", action=BooleanOptionalAction, help="average with the image upside down")
    photo_parser.add_tile(parser)
    add("--allow-seen", action="store_true", help="accept scenes used in training or validation")


def add_score(parser: ArgumentParser) -> None:
    """Add the flags of ``score``."""
    parser.epilog = "--config.data.white, .wavelengths, .variable and .name describe the truth."
    add = parser.add_argument
    add("predictions", type=Path, metavar="PREDICTIONS", help="cubes named for their scenes")
    add("--data", type=Path, required=True, metavar="TRUTH", help="a folder of scenes, or a cube")
    _add_cache(parser)
    _add_metric_flags(parser)
    add("--white", type=positive, help="the stored value that stands for 1 in the predictions")
    add("--variable", metavar="NAME", help="the prediction, in files that hold several arrays")
    add("--json", type=Path, metavar="FILE", help="also write the scores here")
    add("--overwrite", action="store_true", help="replace the --json file")


def add_comparison(parser: ArgumentParser) -> None:
    """Add the flags of ``report`` for training runs."""
    add = parser.add_argument
    add("--data", type=Path, action="append", metavar="DIR", help="the scenes to score; repeatable")
    _add_cache(parser)
    add_scoring(parser)
    add("--scene", metavar="NAME", help="for the error maps and spectra (default: the first)")
    add("--point", **numbers("X,Y", int), action="append", default=[], help="a spectrum to show")


def add_prepare(parser: ArgumentParser) -> None:
    """Add the flags of ``prepare``."""
    parser.epilog = "--config.data.KEY=VALUE says how the scenes are read and divided, as in train."
    add = parser.add_argument
    add("data", type=Path, metavar="DIR", help="a challenge's download, or a folder of scenes")
    add("--out", type=Path, required=True, metavar="DIR", help="the data set's folder")
    _add_cache(parser)
    add("--overwrite", action="store_true", help="replace the data set in --out")


def add_simulate(parser: ArgumentParser) -> None:
    """Add the flags of ``simulate``."""
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="INPUT", help="cubes, folders, or a spectra table")
    add("--out", type=Path, required=True, help="an image, a folder, or a table")
    add("--recipe", choices=_RECIPES, default=_RECIPES[0], help="default: ntire2020_clean")
    add(
        "--camera",
        metavar="NAME_OR_FILE",
        help="default: CIE 1964 if Clean or float, else nikon_5100",
    )
    add("--illuminant", metavar="NAME_OR_FILE", help="the light on reflectances (default: flat)")
    add("--noise", type=float, default=0.0, help="a Gaussian deviation, where white is 1")
    add("--jpeg", type=int, metavar="QUALITY", help="0 for none (default: the recipe's)")
    add("--gain", type=positive, default=1.0, help="multiply the exposure, such as by 2")
    add("--seed", type=int, default=0, help="of the noise")
    file_parser.add_condition(parser)
    file_parser.add_reading(parser, " (default: 400,700,10)")


def _add_metric_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--protocol", metavar="NAME", help="score as arad_1k or cave_two_fold does, for instance")
    add("--peak", type=float, default=1.0, help="for PSNR and SSIM (default: 1)")
    add("--border", type=int, metavar="PIXELS", help="leave these out on every side")
    add("--clip", type=positive, metavar="LARGEST", help="clip the predictions to 0..this")
    add("--rmse-scale", type=positive, metavar="N", help="multiply the RMSE, such as by 255")


def _add_cache(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cache", type=Path, metavar="DIR", help="for decoded scenes (default: the user's cache)"
    )
