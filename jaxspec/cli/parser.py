"""The commands and their flags."""

import argparse
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from jaxspec.cli import file_parser, photo_parser, scene_parser
from jaxspec.errors import InputError

_OVERRIDE = "--config."
# Only the module of the command that is run is imported, since each takes seconds to load.
_MODULES = {
    **dict.fromkeys(("train", "grid"), "run_commands"),
    **dict.fromkeys(("evaluate", "report"), "score_commands"),
    **dict.fromkeys(("simulate", "prepare"), "scene_commands"),
    **dict.fromkeys(("calibrate", "reconstruct"), "photo_commands"),
    **dict.fromkeys(("render", "view", "convert"), "file_commands"),
    "export": "export_command",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Return the flags, with every ``--config.KEY=VALUE`` gathered in ``overrides``."""
    words, rest, overrides = iter(argv), [], {}
    for word in words:
        if word.startswith(_OVERRIDE):
            key, equals, value = word.removeprefix(_OVERRIDE).partition("=")
            overrides[key] = value if equals else next(words, "")
        elif word.startswith("config.") and "=" in word:
            raise InputError(f"{word} needs two dashes in front: --{word}")
        else:
            rest.append(word)
    args = _build().parse_args(rest)
    if overrides and args.command not in ("train", "grid", "evaluate", "report", "prepare"):
        raise InputError(f"{args.command} takes no --config.KEY; see its --help")
    args.overrides = overrides
    return args


def _build() -> argparse.ArgumentParser:
    parser = _Parser(prog="jaxspec", description="Spectra from RGB.")
    parser.add_argument("--version", action="version", version=version("jaxspec"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own.set_defaults(function=f"jaxspec.cli.{_MODULES[name]}:{name}", imports=[])
        if _MODULES[name] != "file_commands" and name != "simulate":
            own.add_argument(
                "--import",
                dest="imports",
                action="append",
                metavar="FILE_OR_MODULE",
                help="run code that registers your own parts; repeatable",
            )
        return own

    train = command("train", "Train a model on scenes. Run it again to resume.")
    _add_run_flags(train, "configs/drnda.py:small")
    scene_parser.add_data(train, "a folder of scenes (default: built-in synthetic ones)")
    train.add_argument("--init", type=Path, metavar="MODEL", help="fine-tune this model's weights")
    train.add_argument("--process", type=_part, metavar="I/N", help="of several, counted from 0")
    train.add_argument("--coordinator", default="", metavar="HOST:PORT", help="of process 0")

    grid = command(
        "grid", "Compare small networks and polynomials on chips. Run it again to resume."
    )
    _add_run_flags(grid, "configs/munsell.py")
    grid.add_argument(
        "--data", type=Path, metavar="TABLE", help="spectra or pairs (default: the Munsell chips)"
    )
    grid.add_argument(
        "--shard", type=_part, default=(0, 1), metavar="I/N", help="fit only part I of N"
    )
    grid.add_argument("--dry-run", action="store_true", help="count the models, and fit none")

    report = command("report", "Write the figures and tables of a grid, or of training runs.")
    report.add_argument(
        "workdirs", type=Path, nargs="+", metavar="WORKDIR", help="of runs, a grid, or its shards"
    )
    report.add_argument("--out", type=Path, metavar="PAGE", help="default: WORKDIR/report.html")
    report.add_argument("--figures", type=Path, metavar="DIR", help="also write each as SVG here")
    scene_parser.add_comparison(report)
    report.add_argument("--overwrite", action="store_true", help="replace --out and the figures")

    evaluate = command("evaluate", "Score models on scenes, on a second chart or on a table.")
    add = evaluate.add_argument
    add("models", type=Path, nargs="+", metavar="MODEL", help="several are also scored as one")
    scene_parser.add_data(
        evaluate, "a folder of scenes; or a chart's photograph, a .toml file or a pairs table"
    )
    add("--json", type=Path, metavar="FILE", help="also write the scores here")
    scene_parser.add_scoring(evaluate)
    add("--robustness", action="store_true", help="also change exposure, noise, JPEG and camera")
    add("--other-camera", metavar="NAME_OR_FILE", help="for that (default: canon_5d_mark_ii)")
    add("--overwrite", action="store_true", help="replace the --json file")
    photo_parser.add_chart(evaluate, "the second chart's spectra")
    photo_parser.add_encoding(evaluate)
    photo_parser.add_views(evaluate)

    photo_parser.add_calibrate(command("calibrate", "Fit a model to a chart, or to a pairs table."))
    photo_parser.add_reconstruct(
        command("reconstruct", "Turn photographs or readings into spectra.")
    )
    file_parser.add_render(command("render", "Show a cube under a light, or at one wavelength."))
    file_parser.add_view(command("view", "Write a page in which to explore a cube."))
    file_parser.add_convert(command("convert", "Write spectra or a cube in another format."))
    scene_parser.add_simulate(command("simulate", "Make RGB from cubes or spectra."))
    scene_parser.add_prepare(command("prepare", "Write scenes as a TensorFlow data set (TFDS)."))

    add = command("export", "Write a model as safetensors and StableHLO.").add_argument
    add("model", type=Path, metavar="MODEL", help="a folder from train or import")
    add("--out", type=Path, metavar="DIR", help="default: exports/NAME, by the model's folder")
    add("--overwrite", action="store_true", help="replace the export that DIR holds")
    return parser


def _part(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)):
        raise argparse.ArgumentTypeError(f"takes I/N, such as 0/4, not {text!r}")
    return int(match[1]), int(match[2])


def _add_run_flags(parser: argparse.ArgumentParser, example: str) -> None:
    parser.epilog = "Change any key of the config with --config.KEY=VALUE."
    parser.add_argument("--config", required=True, metavar="FILE[:VARIANT]", help=f"e.g. {example}")
    parser.add_argument("--workdir", type=Path, metavar="DIR", help="default: runs/CONFIG-VARIANT")
    parser.add_argument("--overwrite", action="store_true", help="discard the workdir's run")
