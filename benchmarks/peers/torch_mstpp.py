"""MST++ as one would write it in PyTorch, with its weights taken from a jaxspec network."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.torch_layers import Weights, conv, listed, parameter


def _linear(weights: Weights) -> nn.Linear:
    matrix = weights["kernel"][0, 0]
    layer = nn.Linear(*matrix.shape)
    layer.weight = parameter(matrix.T)
    layer.bias = parameter(weights["bias"]) if "bias" in weights else None
    return layer


def _depthwise(weights: Weights) -> nn.Conv2d:
    channels = weights["kernel"].shape[1]
    layer = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
    layer.weight = parameter(np.reshape(weights["kernel"].T, (channels, 1, 3, 3)))
    return layer


class _Attention(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.maps = nn.ModuleList(_linear(weights[name]) for name in ("key", "query", "value"))
        self.scales = parameter(weights["scales"][:, None, None])
        self.output = _linear(weights["output"])
        first, second = map(_depthwise, listed(weights["position"]))
        self.position = nn.Sequential(first, nn.GELU(), second)

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.permute(0, 2, 3, 1)
        maps = [layer(pixels) for layer in self.maps]
        # Batch x heads x depth x pixels.
        keys, queries, values = (
            one.flatten(1, 2).unflatten(2, (len(self.scales), -1)).permute(0, 2, 3, 1)
            for one in maps
        )
        cosines = functional.normalize(keys, dim=-1) @ functional.normalize(queries, dim=-1).mT
        mixed = (self.scales * cosines).softmax(-1) @ values
        attended = self.output(mixed.permute(0, 3, 1, 2).reshape(pixels.shape))
        return attended.permute(0, 3, 1, 2) + self.position(maps[2].permute(0, 3, 1, 2))


class _Block(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.attention = _Attention(weights["attention"])
        self.norm = nn.LayerNorm(len(weights["gain"]))
        self.norm.weight, self.norm.bias = parameter(weights["gain"]), parameter(weights["shift"])
        spread = nn.GELU(), _depthwise(weights["spread"]), nn.GELU()
        self.feed = nn.Sequential(conv(weights["widen"]), *spread, conv(weights["narrow"]))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(x)
        return x + self.feed(self.norm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2))


def _halve(weights: Weights) -> nn.Conv2d:
    outputs = weights["conv"]["kernel"].shape[-1]
    layer = nn.Conv2d(outputs // 2, outputs, 4, 2, 1, bias=False)
    kernel = np.reshape(weights["conv"]["kernel"], (4, 4, -1, outputs))
    layer.weight = parameter(kernel.transpose(3, 2, 0, 1))
    return layer


def _double(weights: Weights) -> nn.ConvTranspose2d:
    outputs = len(weights["bias"])
    layer = nn.ConvTranspose2d(2 * outputs, outputs, 2, 2)
    kernel = np.reshape(weights["conv"]["kernel"], (-1, 2, 2, outputs))
    layer.weight, layer.bias = parameter(kernel.transpose(0, 3, 1, 2)), parameter(weights["bias"])
    return layer


class _Stage(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.first, self.last = conv(weights["first"]), conv(weights["last"])
        self.down = nn.ModuleList(map(_Block, listed(weights["down"])))
        self.halve = nn.ModuleList(map(_halve, listed(weights["halve"])))
        self.bottom = _Block(weights["bottom"])
        self.enlarge = nn.ModuleList(map(_double, listed(weights["double"])))
        self.join = nn.ModuleList(conv(one["join"]) for one in listed(weights["double"]))
        self.up = nn.ModuleList(map(_Block, listed(weights["up"])))

    def forward(self, start: Tensor) -> Tensor:
        x, skips = self.first(start), []
        for block, halve in zip(self.down, self.halve, strict=True):
            skips.append(block(x))
            x = halve(skips[-1])
        x = self.bottom(x)
        for double, join, block in zip(self.enlarge, self.join, self.up, strict=True):
            x = block(join(torch.cat([double(x), skips.pop()], 1)))
        return start + self.last(x)


class TorchMSTPlusPlus(nn.Module):
    """Takes and returns batch x channels x height x width."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.first, self.output = conv(weights["first"]), conv(weights["output"])
        self.stages = nn.Sequential(*map(_Stage, listed(weights["stages"])))
        self.to(memory_format=torch.channels_last)

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[2:]
        first = self.first(functional.pad(image, (0, -width % 8, 0, -height % 8), "reflect"))
        return (first + self.output(self.stages(first)))[..., :height, :width]
