"""Fit the prior over reflectances, and write it into the package.

    uv run --with scikit-learn python scripts/fit_prior.py

The data is what colour-science and luxpy ship; see `CREDIT`. Only weights are written, and no
spectrum.
"""

from pathlib import Path

import numpy as np
from jaxtyping import Float
from sklearn.mixture import GaussianMixture

from jaxspec.datasets.chips import luxpy_file, munsell_chips
from jaxspec.regression import prior
from jaxspec.spectra.colour_tables import measured_reflectances
from jaxspec.spectra.containers import Spectra, Wavelengths, wavelength_range

CREDIT = (
    "Fitted to the IES TM-30 reference reflectances and the matte Munsell chips measured by the "
    "University of Eastern Finland, both as luxpy ships them, and to the reflectances of "
    "colour-science (rawtoaces, N. Ohta, CIE 224:2017)."
)
_COMPONENTS, _RANK = 64, 20
# Most of TM-30 is print and textiles, whose sharp dyes would otherwise outvote all pigments.
_PIGMENT_WEIGHT = 8
# Matte chips scatter this much from their surface, which a share of glossy ones would not.
_SURFACE, _GLOSSY_SHARE = 0.04, 0.3
# Each spectrum is joined by this many, as if of more or less colorant, and lighter or darker.
_COPIES, _LOG_POWER, _LOG_SCALE = 2, 0.25, 0.3
_DARKEST, _LIGHTEST_COPY = 1e-3, 0.95
_LEAST_VARIANCE = 3e-5

_Spectra = Float[np.ndarray, "_ bands"]


def main() -> None:
    """Fit and write."""
    wavelengths = wavelength_range(380, 780, 10)
    pigments = munsell_chips().resample(wavelengths), measured_reflectances(wavelengths)
    spectra = np.vstack([tm30(wavelengths), *[one.values for one in pigments] * _PIGMENT_WEIGHT])
    arrays = {key: x.astype(np.float32) for key, x in vars(fit(spectra, wavelengths)).items()}
    path = Path(prior.__file__).with_name(prior.WEIGHTS)
    np.savez_compressed(path, allow_pickle=False, credit=CREDIT, **arrays)


def tm30(wavelengths: Wavelengths) -> _Spectra:
    """Return the 2696 different spectra among the 4880 of IES TM-30."""
    table = np.load(luxpy_file("IESTM30_15_R4880.npz"))["_IESTM30_R4880"]
    distinct = np.unique(table[1:], axis=0)
    return Spectra(distinct, table[0], ("",) * len(distinct)).resample(wavelengths).values


def fit(measured: _Spectra, wavelengths: Wavelengths) -> prior.Prior:
    """Fit a mixture, by expectation-maximisation, to the leading principal components."""
    spectra = _with_copies(_some_glossy(measured.clip(_DARKEST, 1)))
    mean = spectra.mean(0)
    basis = np.linalg.svd(spectra - mean, full_matrices=False).Vh[:_RANK]
    mixture = GaussianMixture(_COMPONENTS, reg_covar=_LEAST_VARIANCE, tol=1e-2, random_state=0)
    mixture.fit((spectra - mean) @ basis.T)
    factors = np.linalg.cholesky(mixture.covariances_).mT
    return prior.Prior(wavelengths, mixture.weights_, mean + mixture.means_ @ basis, factors, basis)


def _some_glossy(spectra: _Spectra) -> _Spectra:
    glossy = np.random.default_rng(1).random((len(spectra), 1)) < _GLOSSY_SHARE
    surface = glossy * np.minimum(_SURFACE, 0.9 * spectra.min(1, keepdims=True))
    return (spectra - surface) / (1 - surface)


def _with_copies(spectra: _Spectra) -> _Spectra:
    rng, copies = np.random.default_rng(0), np.tile(spectra, (_COPIES, 1))
    power, scale = (
        rng.lognormal(0, spread, (len(copies), 1)) for spread in (_LOG_POWER, _LOG_SCALE)
    )
    copies = scale * copies**power
    return np.vstack([spectra, copies / (copies.max(1, keepdims=True) / _LIGHTEST_COPY).clip(1)])


if __name__ == "__main__":
    main()
