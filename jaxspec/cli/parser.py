"""The commands and their flags."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from jaxspec.cli import file_parser, photo_parser, run_parser, scene_parser
from jaxspec.errors import InputError

_OVERRIDE = "--config."
_TAKE_OVERRIDES = ("train", "sweep", "grid", "evaluate", "score", "report", "prepare")
# Only the module of the command that is run is imported, since each takes seconds to load.
_MODULES = {
    **dict.fromkeys(("train", "grid"), "run_commands"),
    **dict.fromkeys(("evaluate", "score", "report"), "score_commands"),
    "sweep": "sweep_command",
    "import": "import_command",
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
    if overrides and args.command not in _TAKE_OVERRIDES:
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
        if _MODULES[name] != "file_commands" and name not in ("simulate", "import"):
            own.add_argument(
                "--import",
                dest="imports",
                action="append",
                metavar="FILE_OR_MODULE",
                help="run code that registers your own parts; repeatable",
            )
        return own

    run_parser.add_train(command("train", "Train a model on scenes. Run it again to resume."))
    run_parser.add_sweep(command("sweep", "Train configs with every combination of some values."))
    run_parser.add_grid(
        command("grid", "Compare small networks and polynomials on chips. Run it again to resume.")
    )
    importer = command("import", "Make a model of a checkpoint from MST++'s zoo, AWAN or HDRAN.")
    importer.set_defaults(function="jaxspec.cli.import_command:import_checkpoint")
    run_parser.add_import(importer)

    report = command("report", "Write the figures and tables of a grid, or of training runs.")
    kinds = "of runs, a sweep, a grid or its shards; or a folder of predicted cubes"
    report.add_argument("workdirs", type=Path, nargs="+", metavar="WORKDIR", help=kinds)
    report.add_argument("--out", type=Path, metavar="PAGE", help="default: WORKDIR/report.html")
    report.add_argument("--figures", type=Path, metavar="DIR", help="also write each as SVG here")
    scene_parser.add_comparison(report)
    report.add_argument("--overwrite", action="store_true", help="replace --out, tables, figures")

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

    scene_parser.add_score(command("score", "Score cubes that any program has predicted."))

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
