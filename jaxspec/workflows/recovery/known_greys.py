"""The chart or the ramp that the user says is in the frame."""

from collections.abc import Callable
from functools import partial

import numpy as np

from jaxspec.capture.charts import Chart, Detection, locate
from jaxspec.capture.greys import Ramp
from jaxspec.capture.plan import parse_corners, parse_layout
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.io.tables.reading import read_table
from jaxspec.spectra.colorimetry import daylight_srgb
from jaxspec.workflows.recovery.job import Options

Finder = Callable[[Photograph], Detection]


def finder(options: Options) -> Finder | None:
    """Return what finds it in a photograph, or None if the options name none."""
    greys, reference = options.greys, None
    if options.reference:
        reference = read_table(options.reference, options.white, options.condition).spectra
    if not options.match and (reference or options.ramp is not None):
        raise InputError("--reference and --ramp are for matching, which --no-match turns off")
    if options.ramp is not None:
        if (greys is None) == (reference is None) or np.size(options.ramp) != 4:
            raise InputError("--ramp takes X,Y,X,Y, and needs either --greys or --reference")
        colours = daylight_srgb(reference) if reference else np.outer(np.array(greys), np.ones(3))
        if reference is None and not 0 < colours.min() <= colours.max() <= 1.1:
            raise InputError("--greys are reflectances in 0..1")
        return Ramp(np.array(options.ramp, float).reshape(2, 2), colours).detect
    if greys is not None:
        raise InputError("--greys goes only with --ramp")
    corners = None if options.corners is None else parse_corners(options.corners)
    if reference:
        chart = Chart.of(str(options.reference), reference, parse_layout(options.layout))
        return partial(locate, chart=chart, corners=corners)
    if options.layout or corners is not None:
        raise InputError("--layout and --corners go only with --reference")
    return None
