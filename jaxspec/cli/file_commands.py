"""The commands that show or convert a file: flags to a workflow's arguments."""

from argparse import Namespace

from jaxspec.cli.flag_checks import bands, cube_settings
from jaxspec.spectra.containers import describe_bands


def render(args: Namespace) -> None:
    """Write an image."""
    from jaxspec.workflows.visualize import render

    light = args.illuminant, args.out, args.wavelength, not args.no_adapt
    image = render(args.cube, *light, **cube_settings(args))
    shown = f"at {args.wavelength:g} nm" if args.wavelength else f"under {args.illuminant}"
    print(f"{args.out}: {image.shape[1]}x{image.shape[0]}, {shown}")


def view(args: Namespace) -> None:
    """Write a page."""
    from jaxspec.workflows.visualize import view

    out = args.out or args.cube.resolve().with_suffix(".html")
    view(args.cube, out, args.illuminant, **cube_settings(args))
    print(f"{out}: {out.stat().st_size / 1e6:.1f} MB; open it in a browser")


def convert(args: Namespace) -> None:
    """Write a table or a cube."""
    from jaxspec.workflows.convert import convert

    options = {"condition": args.condition, "resample": bands(args, "resample")}
    done = convert(args.source, args.out, **options, **cube_settings(args))
    size = "x".join(map(str, done.size[::-1]))
    things = "pixels" if len(done.size) > 1 else "spectrum" if done.size == (1,) else "spectra"
    scale = "values as stored" if done.white == 1 else f"values divided by {done.white:g}"
    print(f"{args.out}: {size} {things}, {describe_bands(done.wavelengths)}, {scale}")
