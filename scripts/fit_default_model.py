"""Fit the model that ``reconstruct`` uses when it is given none, and write it into the package.

    uv run python scripts/fit_default_model.py

The data is the reflectances that colour-science ships (the rawtoaces training patches, Ohta's
ColorChecker and the CIE 2017 test colours) and the University of Eastern Finland's matte Munsell
chips. Only weights are written, and no spectrum.
"""

import json
from pathlib import Path

import numpy as np

from jaxspec.datasets.chips import MUNSELL_BANDS, munsell_chips
from jaxspec.models import default
from jaxspec.regression.ensemble import fit_ensemble
from jaxspec.regression.readings import Examples, group_duplicates
from jaxspec.spectra.colorimetry import xyz_matrix
from jaxspec.spectra.colour_tables import colour_science, illuminant, measured_reflectances
from jaxspec.spectra.containers import wavelength_range

CREDIT = (
    "Fitted to the reflectances of colour-science (rawtoaces, N. Ohta, CIE 224:2017) and to the "
    "matte Munsell chips measured by the University of Eastern Finland."
)


def main() -> None:
    """Fit and write."""
    colour, wavelengths = colour_science(), wavelength_range(*MUNSELL_BANDS)
    library = measured_reflectances(wavelengths).values
    spectra = np.vstack([library, munsell_chips().resample(wavelengths).values])
    # Hunt-Pointer-Estevez cone responses are positive for every real colour.
    cones = colour.appearance.hunt.MATRIX_XYZ_TO_HPE.T
    sensitivity = xyz_matrix(wavelengths, illuminant("D65")) @ cones
    to_wide = colour.RGB_COLOURSPACES["sRGB"].matrix_RGB_to_XYZ.T @ cones
    sensitivity, to_wide = sensitivity / sensitivity.sum(0), to_wide / to_wide.sum(0)
    guess = fit_ensemble(Examples(spectra @ sensitivity, spectra, group_duplicates(spectra)), 8)
    saved = {
        "credit": CREDIT,
        "wavelengths": wavelengths.tolist(),
        "to_wide": to_wide.round(8).tolist(),
        "sensitivity": sensitivity.round(8).tolist(),
        "layers": [layer.astype(float).round(5).tolist() for layer in guess.layers],
    }
    Path(default.__file__).with_name(default.WEIGHTS).write_text(json.dumps(saved) + "\n")


if __name__ == "__main__":
    main()
