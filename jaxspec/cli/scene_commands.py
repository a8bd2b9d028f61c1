"""The commands that write scenes and their images: flags to a workflow's arguments."""

from argparse import Namespace
from dataclasses import fields

from ml_collections import ConfigDict

from jaxspec.cli.flag_checks import cube_settings, refuse
from jaxspec.errors import InputError
from jaxspec.runs.configs import override
from jaxspec.training.defaults import scene_config


def prepare(args: Namespace) -> None:
    """Write a TFDS data set."""
    from jaxspec.workflows.prepare import prepare

    keys = ("name", "white", "wavelengths", "variable", "track", "simulate", "held_out", "seed")
    counts = prepare(data_config(args, keys), args.data, args.out, args.cache, args.overwrite)
    print(f"{args.out}: {', '.join(f'{count} {split}' for split, count in counts.items())} scenes")


def simulate(args: Namespace) -> None:
    """Write images, or a pairs table."""
    from jaxspec.io.cubes.formats import names_cube
    from jaxspec.io.tables.reading import is_table
    from jaxspec.workflows.simulate import Simulation, simulate_pictures, simulate_table

    simulation = Simulation(**{field.name: vars(args)[field.name] for field in fields(Simulation)})
    if all(names_cube(path) and not is_table(path) for path in args.inputs):
        refuse(args, ("condition",), "a table")
        written = simulate_pictures(args.inputs, args.out, simulation, **cube_settings(args))
        made = f"{len(written)} images" if written[1:] else "1 image"
    elif len(args.inputs) > 1:
        raise InputError("give cubes and folders, or one table on its own")
    else:
        refuse(args, ("wavelengths", "variable"), "cubes")
        options = args.white, args.condition, args.overwrite
        pairs = simulate_table(args.inputs[0], args.out, simulation, *options)
        made = f"readings of {len(pairs.spectra.names)} spectra"
    print(f"{args.out}: {made}, simulated by {args.recipe}; linear, with no gamma")


def data_config(args: Namespace, keys: tuple[str, ...]) -> ConfigDict:
    """Return a config with the overrides, which may name only these keys of its ``data``."""
    from jaxspec.training.config import check_data

    if others := sorted(set(args.overrides) - {f"data.{key}" for key in keys}):
        raise InputError(
            f"{args.command} takes no --config.{others[0]}, only data.{', data.'.join(keys)}"
        )
    config = override(scene_config(), args.overrides)
    check_data(config)
    return config
