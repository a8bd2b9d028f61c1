"""CIELAB and CIEDE2000 for any batch of colours, in NumPy or JAX. Use float64."""

import math

from jaxtyping import Float

from jaxspec.spectra.arrays import AnyArray

_KNEE = 6 / 29


def cielab(
    spectra: Float[AnyArray, "*samples bands"], matrix: Float[AnyArray, "bands 3"]
) -> Float[AnyArray, "*samples 3"]:
    """Return L*, a* and b* of reflectances, given their ``matrix`` to XYZ under some light."""
    xp = spectra.__array_namespace__()
    ratios = spectra @ (matrix / matrix.sum(0, keepdims=True))
    f = xp.where(ratios > _KNEE**3, xp.cbrt(ratios), ratios / (3 * _KNEE**2) + 4 / 29)
    x, y, z = xp.moveaxis(f, -1, 0)
    return xp.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def ciede2000(
    first: Float[AnyArray, "*#samples 3"], second: Float[AnyArray, "*#samples 3"]
) -> Float[AnyArray, "*samples"]:
    """Return the difference of CIELAB colours (Sharma, Wu and Dalal 2005, Eq. 2-22)."""
    xp = first.__array_namespace__()
    (l1, a1, b1), (l2, a2, b2) = (xp.moveaxis(lab, -1, 0) for lab in (first, second))

    def saturation(chroma: AnyArray) -> AnyArray:
        return xp.sqrt(chroma**7 / (chroma**7 + 25.0**7))

    stretch = 1.5 - saturation((xp.hypot(a1, b1) + xp.hypot(a2, b2)) / 2) / 2
    c1, c2 = xp.hypot(stretch * a1, b1), xp.hypot(stretch * a2, b2)
    h1, h2 = xp.atan2(b1, stretch * a1) % math.tau, xp.atan2(b2, stretch * a2) % math.tau
    # The shorter way round. Where a chroma is zero, the hues have no effect on the result.
    turn = h2 - h1
    turn = xp.where(abs(turn) > math.pi + 1e-12, turn - math.tau * xp.sign(turn), turn)
    hue, chroma, from_grey = (h1 + turn / 2) % math.tau, (c1 + c2) / 2, (l1 + l2) / 2 - 50

    waves = ((-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.20, 4, -63))
    t = 1 + sum(size * xp.cos(n * hue + math.radians(phase)) for size, n, phase in waves)
    blueness = xp.exp(-(((xp.degrees(hue) - 275) / 25) ** 2))
    rotation = -2 * saturation(chroma) * xp.sin(math.radians(60) * blueness)
    dl = (l2 - l1) / (1 + 0.015 * from_grey**2 / xp.sqrt(20 + from_grey**2))
    dc = (c2 - c1) / (1 + 0.045 * chroma)
    dh = 2 * xp.sqrt(c1 * c2) * xp.sin(turn / 2) / (1 + 0.015 * chroma * t)
    return xp.sqrt(dl**2 + dc**2 + dh**2 + rotation * dc * dh)
