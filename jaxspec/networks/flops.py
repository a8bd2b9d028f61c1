"""The arithmetic that a traced function really does in products and factorisations."""

import math
from typing import Any

from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params


def count_flops(jaxpr: Jaxpr) -> float:
    """Count two operations a multiply-add. Elementwise work counts as nothing."""
    return sum(_own(equation) + _nested(equation) for equation in jaxpr.eqns)


def _nested(equation: JaxprEqn) -> float:
    times = equation.params["length"] if equation.primitive.name == "scan" else 1
    if equation.primitive.name == "shard_map":
        times = equation.params["mesh"].size
    return times * sum(map(count_flops, jaxprs_in_params(equation.params)))


def _own(equation: Any) -> float:
    match equation.primitive.name:
        case "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            terms = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
        case "conv_general_dilated":
            kernel = equation.invars[1].aval
            terms = kernel.size / kernel.shape[equation.params["dimension_numbers"].rhs_spec[0]]
        case "cholesky":
            terms = equation.invars[0].aval.shape[-1] / 6
        case _:
            return 0
    return 2 * terms * equation.outvars[0].aval.size
