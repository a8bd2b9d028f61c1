"""PyTorch's layers, made from the weights of jaxspec's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

Weights = Mapping[Any, Any]


def parameter(values: Any) -> nn.Parameter:
    """Return a trainable copy of an array."""
    return nn.Parameter(torch.tensor(np.ascontiguousarray(values)))


def conv(weights: Weights, stride: int = 1) -> nn.Conv2d:
    """Return the counterpart of a `jaxspec.networks.layers.Conv`."""
    size, _, inputs, outputs = weights["kernel"].shape
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    layer.weight = parameter(np.transpose(weights["kernel"], (3, 2, 0, 1)))
    layer.bias = parameter(weights["bias"]) if "bias" in weights else None
    return layer


def listed(weights: Weights) -> list[Weights]:
    """Return the weights of each module of an ``nnx.List``."""
    return [weights[index] for index in range(len(weights))]
