"""The ``import`` command: flags to its workflow's arguments, and its result as text."""

import shlex
from argparse import Namespace

from jaxspec.cli.flag_checks import bands
from jaxspec.networks.build import parameter_count
from jaxspec.runs.configs import shipped_config
from jaxspec.spectra.containers import describe_bands
from jaxspec.workflows import import_checkpoint as workflow


def import_checkpoint(args: Namespace) -> None:
    """Write a model folder, and say what it holds and how to fine-tune it."""
    options = args.input_scaling, bands(args, "wavelengths"), args.track, args.quantity
    model = workflow.import_checkpoint(args.file, args.out, *options, args.overwrite)
    assert model.run is not None
    config, origin = model.run.metadata.config, model.run.metadata.imported or {}
    sizes = dict(config["network"])
    name, _ = sizes.pop("name"), sizes.pop("initialisation", None)
    listed = ", ".join(f"{key} {value}" for key, value in sizes.items())
    print(f"{args.out}: {name} ({listed}), as in {origin['source']}")
    print(
        f"{parameter_count(model.network):,} parameters; {describe_bands(model.info.wavelengths)}; "
        f"input scaling {config['input_scaling']}"
    )
    usual = shipped_config(origin["config"])
    changes = {f"network.{key}": value for key, value in config["network"].items()}
    changes["input_scaling"] = config["input_scaling"]
    spec = origin["config"] + (f"+{args.track}" if args.track else "")
    command = ["jaxspec", "train", "--config", f"configs/{spec}"]
    command += [f"--config.{key}={x}" for key, x in changes.items() if usual[key] != x]
    print(f"to fine-tune it: {shlex.join([*command, '--init', str(args.out)])} --data DIR")
