"""One step of the package torch-levenberg-marquardt."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch_levenberg_marquardt as tlm
from torch import nn


def make_step(
    weights: Sequence[np.ndarray], x: np.ndarray, y: np.ndarray, mu: float, device: str
) -> Callable[[], list[np.ndarray]]:
    """Return a function that takes one step from ``weights``, and returns the new ones."""
    layers = [nn.Linear(len(layer) - 1, layer.shape[1], device=device) for layer in weights]
    for linear, layer in zip(layers, weights, strict=True):
        linear.weight.data = torch.tensor(layer[:-1].T.copy(), device=device)
        linear.bias.data = torch.tensor(layer[-1], device=device)
    network = nn.Sequential(*[part for linear in layers for part in (linear, nn.Tanh())][:-1])
    # It divides J'J by the number of samples before it adds the damping.
    damping = tlm.damping.StandardDampingStrategy(starting_value=mu / len(x))
    trainer = tlm.training.LevenbergMarquardtModule(
        network, damping_strategy=damping, attempts_per_step=1, solve_method="cholesky"
    )
    start = trainer.flat_params.clone()
    inputs, targets = torch.tensor(x, device=device), torch.tensor(y, device=device)

    def step() -> list[np.ndarray]:
        trainer.flat_params.copy_(start)
        trainer.reset()
        trainer.training_step(inputs, targets)
        return [torch.vstack([one.weight.T, one.bias]).numpy(force=True) for one in layers]

    return step
