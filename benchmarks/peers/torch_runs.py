"""A network's training step and prediction in PyTorch.

Eager runs are in float32, as the paper's were. Compiled ones are in bfloat16 on a GPU.
"""

from typing import Any

import numpy as np
import torch
import torch._inductor.config
from ml_collections import ConfigDict

from benchmarks.harness import Machine, best_seconds
from benchmarks.peers.torch_drnda import TorchDRNDA
from benchmarks.peers.torch_layers import Weights
from benchmarks.peers.torch_mstpp import TorchMSTPlusPlus

# The whole batch needs over 16 GB on a CPU, where larger parts than this are no faster.
_CPU_PIXELS = 4 * 64 * 64
_NETWORKS: dict[str, Any] = {"drnda": TorchDRNDA, "mstpp": TorchMSTPlusPlus}


def time_training(
    config: ConfigDict,
    weights: Weights,
    machine: Machine,
    compiled: bool,
    images: np.ndarray,
    cubes: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Return the seconds of a step, and the first layer's gradient in the first step."""
    network = _prepare(config, weights, machine, compiled)
    optimizer = torch.optim.Adam(network.parameters(), config.optimizer.learning_rate, fused=True)
    size = max(1, _CPU_PIXELS // config.patch_size**2) if machine.on_cpu else len(images)
    parts = list(zip(*(_tensor(x, machine).split(size) for x in (images, cubes)), strict=True))

    def step() -> np.ndarray:
        optimizer.zero_grad()
        for rgb, truth in parts:
            with _precision(machine, compiled):
                output = network(rgb)
            loss = ((output - truth).abs() / truth.clamp(min=config.loss_floor)).mean()
            (loss / len(parts)).backward()
        optimizer.step()
        return network.first.weight.grad.permute(2, 3, 1, 0).numpy(force=True).copy()

    gradient = step()
    return best_seconds(step, machine.runs - 1), gradient


def time_image(
    config: ConfigDict, weights: Weights, machine: Machine, compiled: bool, image: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the seconds of a prediction, and the cube, clipped at 0."""
    # This lets the compiler prepack the weights and fuse operations into the convolutions.
    torch._inductor.config.freezing = True
    network = _prepare(config, weights, machine, compiled).eval()

    def predict() -> np.ndarray:
        with torch.no_grad(), _precision(machine, compiled):
            cube = network(_tensor(image[None], machine))[0]
        return cube.permute(1, 2, 0).float().clamp(min=0).numpy(force=True)

    cube = predict()
    return best_seconds(predict, machine.runs - 1), cube


def _prepare(config: ConfigDict, weights: Weights, machine: Machine, compiled: bool) -> Any:
    torch.backends.cudnn.benchmark = True
    network = _NETWORKS[config.network.name](weights).to("cpu" if machine.on_cpu else "cuda")
    if compiled:
        network.compile()
    return network


def _precision(machine: Machine, compiled: bool) -> torch.autocast:
    device = "cpu" if machine.on_cpu else "cuda"
    return torch.autocast(device, torch.bfloat16, enabled=compiled and not machine.on_cpu)


def _tensor(channels_last: np.ndarray, machine: Machine) -> torch.Tensor:
    tensor = torch.tensor(channels_last, device="cpu" if machine.on_cpu else "cuda")
    return tensor.permute(0, 3, 1, 2)
