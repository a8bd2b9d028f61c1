"""The type and the algebra of formulas that run both in NumPy and under `jax.jit`."""

import numpy as np
from jaxtyping import Array, Float

AnyArray = np.ndarray | Array


def solve_3x3(
    matrices: Float[AnyArray, "*pixels 3 3"], b: Float[AnyArray, "*pixels 3"], damping: float = 0.0
) -> Float[AnyArray, "*pixels 3"]:
    """Solve systems of positive determinant by Cramer's rule, which fuses where LAPACK loops."""
    xp = b.__array_namespace__()
    u, v, w = (matrices[..., column] for column in range(3))
    cofactors = xp.cross(v, w), xp.cross(w, u), xp.cross(u, v)
    determinant = xp.abs((u * cofactors[0]).sum(-1, keepdims=True))
    return xp.stack([(row * b).sum(-1) for row in cofactors], -1) / (determinant + damping)
