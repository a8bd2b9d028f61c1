"""The type of formulas that run in NumPy, to fit and to check, and under `jax.jit`, for speed."""

import numpy as np
from jaxtyping import Array

AnyArray = np.ndarray | Array
