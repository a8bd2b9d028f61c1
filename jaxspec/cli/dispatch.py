"""Which function runs a command. Only its module is imported, since each takes seconds to load."""

from argparse import Namespace
from pkgutil import resolve_name

from jaxspec.errors import InputError
from jaxspec.models.description import DESCRIPTION, NETWORK, read_description
from jaxspec.runs.devices import tune_process

_MODULES = {
    **dict.fromkeys(("train", "grid"), "run_commands"),
    **dict.fromkeys(("simulate", "prepare"), "scene_commands"),
    **dict.fromkeys(("calibrate", "reconstruct"), "photo_commands"),
    **dict.fromkeys(("render", "view", "convert"), "file_commands"),
}


def run(args: Namespace) -> None:
    """Run the parsed command."""
    tune_process()
    resolve_name(f"jaxspec.cli.{_module(args)}:{args.command}")(args)


def _module(args: Namespace) -> str:
    if args.command == "report":
        return "scene_commands" if (args.workdirs[0] / DESCRIPTION).exists() else "run_commands"
    if args.command != "evaluate":
        return _MODULES[args.command]
    kinds = {read_description(folder)["kind"] for folder in args.models}
    if len(kinds) > 1:
        raise InputError(
            "models from train are scored on scenes, and calibrations on charts; give one kind"
        )
    return "scene_commands" if kinds == {NETWORK} else "photo_commands"
