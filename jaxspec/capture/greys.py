"""The known greys in an object's frame: a ramp, a measured chart, or any Classic or SG."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxspec.capture.charts import LAYOUTS, Chart, Detection, recognise
from jaxspec.capture.grid import Grid
from jaxspec.capture.tones import fit_tones
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.spectra.colorimetry import xyz_to_srgb
from jaxspec.spectra.colour_tables import colour_science

# Of full scale, within a ramp's patch: more than noise, and less than most steps.
_LARGEST_SPREAD = 0.06
_NOMINAL = {
    "a ColorChecker SG": "ColorCheckerSG - After November 2014",
    "a ColorChecker Classic": "ColorChecker24 - After November 2014",
}


@dataclass(frozen=True)
class Ramp:
    """A row of evenly spaced grey patches."""

    ends: Float[np.ndarray, "2 2"]
    """The pixels (x, y) at the centres of the first and the last."""
    colours: Float[np.ndarray, "patches 3"]
    """Their linear sRGB under D65, which for a true grey is its reflectance three times."""

    def detect(self, photo: Photograph) -> Detection:
        """Sample the ramp, from whichever end matches its colours."""
        count = len(self.colours)
        if count < 3 or np.array_equal(*self.ends):
            raise InputError("a ramp needs two different ends, and at least three patches")
        grid = Grid.from_line(count, self.ends)
        readings, outlines = grid.sample(photo), grid.outlines()
        if grid.spreads(photo).max() > _LARGEST_SPREAD:
            raise InputError(
                f"--ramp does not fall on {count} even patches in {photo.name}; give the centres "
                "of its end patches, and a reflectance for every patch"
            )
        if (readings[-1].sum() > readings[0].sum()) != (self.colours[-1, 1] > self.colours[0, 1]):
            readings, outlines = readings[::-1], outlines[::-1]
        chart, clipped = Chart("the ramp", (1, count), self.colours), photo.clips(readings)
        rises = np.diff(readings[np.argsort(self.colours[:, 1])].mean(1))
        if rises.min() < -0.02 or fit_tones(readings, self.colours, clipped) is None:
            raise InputError(
                f"--ramp does not follow {count} greys of those reflectances in {photo.name}; "
                "it needs three unclipped greys, from dark to light"
            )
        return Detection(chart, outlines, readings, 0.0, clipped)


def find_known_chart(photo: Photograph, measured: Sequence[Chart]) -> Detection | None:
    """Look for one of the measured charts, then for a Classic or an SG of nominal colours."""
    return recognise(photo, [*measured, *_nominal_charts()])


def _nominal_charts() -> list[Chart]:
    colour, charts = colour_science(), []
    for name, key in _NOMINAL.items():
        table = colour.CCS_COLOURCHECKERS[key]
        xyz = colour.xyY_to_XYZ(np.array(list(table.data.values())))
        colours = xyz_to_srgb(xyz, colour.xy_to_XYZ(table.illuminant))
        charts.append(Chart(name, LAYOUTS[len(xyz)], colours))
    return charts
